//! Whom the kubelet API serves, and what. Simulated nodes have no kubelet, so a request that passes
//! fails in super.

use std::{
    net::{TcpListener, TcpStream},
    thread,
    time::Duration,
};

use sublet_lab::{Authority, Caller, Identity, Webhook, free_port};

use crate::harness::*;

/// With `sublet` not yet running.
fn rig_with_gateway() -> Rig {
    let mut rig = Rig::new(Setup { direct: true, ..Setup::default() });
    let address = format!("127.0.0.1:{}", free_port().unwrap());
    rig.config["gateway"] = json!({"listen": address, "address": address});
    rig
}

fn call(rig: &Rig, identity: Option<&Identity>, request: &str) -> (u16, String) {
    let address = rig.config["gateway"]["address"].as_str().unwrap();
    let (method, path) = request.split_once(' ').unwrap();
    let headers = ["impersonate-user: nobody", "authorization: Bearer none"];
    let (code, reply) = Caller { address, server_name: "127.0.0.1", identity }
        .send(method, path, &headers)
        .unwrap();
    (code, reply.split_once("\r\n\r\n").unwrap().1.into())
}

fn has_passed((code, said): (u16, String)) -> Result<()> {
    ensure!(code == 500 && said.contains("no preferred addresses"), "{code} {said}");
    Ok(())
}

#[test]
fn the_kubelet_api_serves_only_a_permitted_user_of_one_tenant_and_only_that_tenants_containers() {
    let mut rig = rig_with_gateway();
    rig.run();
    assert_eq!(rig.command(&["check"]).0, 0);
    let space = rig.space();
    let sidecar = json!([{"op": "add", "path": "/spec/containers/-", "value": {"name": "mesh", "image": "mesh:1"}}]);
    let _webhook = Webhook::install(&space.super_, &space.copy_name, &sidecar).unwrap();
    eventually("admission", || {
        let probe =
            space.super_.create(&space.down("pods?dryRun=All"), &pod("probe", json!({})))?;
        same(&probe["spec"]["containers"][1]["name"], "mesh")
    });
    space.run(pod("web", json!({})));
    let logs = |rest: &str| format!("GET /containerLogs/{}/{rest}", space.name);
    let master = rig.tenant.authority.client("api-server", "system:masters").unwrap();
    has_passed(call(&rig, Some(&master), &logs("web/app"))).unwrap();

    for authority in
        [&Authority::new().unwrap(), &rig.super_.plane.authority, &rig.tenant.front_authority]
    {
        let stranger = authority.client("api-server", "system:masters").unwrap();
        assert_eq!(call(&rig, Some(&stranger), &logs("web/app")).0, 401);
    }
    assert_eq!(call(&rig, None, &logs("web/app")).0, 401);
    assert_eq!(
        rig.sublet()
            .metric("sublet_gateway_requests_total", &["pair=", "api=kubelet", "code=401"])
            .unwrap(),
        4
    );

    let reader = rig.tenant.authority.client("ann", "readers").unwrap();
    for rest in ["web/app", "absent/app"] {
        assert_eq!(
            call(&rig, Some(&reader), &logs(rest)),
            (403, "user \"ann\" cannot get nodes/proxy".into())
        );
    }
    let node = format!(
        "--resource-name={}",
        space.original("pods/web").unwrap()["spec"]["nodeName"].as_str().unwrap()
    );
    rig.tenant
        .kubectl(&["create", "clusterrole", "read", "--verb=get", "--resource=nodes/proxy", &node])
        .unwrap();
    rig.tenant
        .kubectl(&["create", "clusterrolebinding", "read", "--clusterrole=read", "--group=readers"])
        .unwrap();
    eventually("the permission", || has_passed(call(&rig, Some(&reader), &logs("web/app"))));
    assert_eq!(
        call(
            &rig,
            Some(&reader),
            &format!("POST /exec/{}/web/app?command=id&output=1", space.name)
        )
        .0,
        403
    );

    // Super's operator has a pod of their own here, and debugs the tenant's. The tenant then takes
    // those names.
    space.super_.create(&space.down("pods"), &pod("supers", json!({}))).unwrap();
    space.create("pods", pod("supers", json!({})));
    let debugger =
        |name: &str| json!({"spec": {"ephemeralContainers": [{"name": name, "image": "debug"}]}});
    space
        .super_
        .patch(&space.down("pods/web/ephemeralcontainers"), &debugger("operators"))
        .unwrap();
    for name in ["mesh", "operators", "own"] {
        space.edit("pods/web/ephemeralcontainers", debugger(name));
    }
    eventually("the tenant's own debugger", || {
        has_passed(call(&rig, Some(&master), &logs("web/own")))
    });
    let in_super = format!("GET /containerLogs/{}/web/app", space.copy_name);
    for request in [
        logs("web/mesh"),
        logs("web/operators"),
        logs("supers/app"),
        in_super,
        "GET /configz".into(),
    ] {
        assert_eq!(call(&rig, Some(&master), &request).0, 404, "{request}");
    }

    let mut config = rig.config.clone();
    let address = format!("127.0.0.1:{}", free_port().unwrap());
    config["gateway"]["listen"] = json!(address);
    let standby = rig.replica(&config, "standby");
    eventually("a standby that serves the pair too", || {
        same(&standby.metric("sublet_pair_state", &["state=standby"])?, &1)?;
        let caller =
            Caller { address: &address, server_name: "127.0.0.1", identity: Some(&master) };
        has_passed(caller.send("GET", &format!("/containerLogs/{}/web/app", space.name), &[])?)
    });
    drop(standby);

    rig.stop();
    let nowhere = format!("https://127.0.0.1:{}", free_port().unwrap());
    rig.sandbox.write("twin.kubeconfig", rig.tenant.sublet_kubeconfig(&nowhere)).unwrap();
    let twin = json!({"name": "same-ca", "tenant": {"kubeconfig": "twin.kubeconfig"}});
    rig.config["pairs"].as_array_mut().unwrap().push(twin);
    rig.run();
    let (code, said) = call(&rig, Some(&master), &logs("web/app"));
    assert!(code == 403 && said.contains("shared by several tenants"), "{code} {said}");
    assert!(rig.sublet().log().contains("tenant.clientCA"));
}

#[test]
fn the_gateway_shows_the_given_certificate_and_drops_callers_that_say_nothing() {
    let mut rig = rig_with_gateway();
    let authority = Authority::new().unwrap();
    let other = Authority::new().unwrap().server(&["other.test"]).unwrap();
    let own = authority.server(&["127.0.0.1"]).unwrap();
    rig.config["gateway"]["tls"] = json!({"certificate": "tls.crt", "key": "tls.key"});
    rig.sandbox.write("tls.crt", &own.certificate).unwrap();
    rig.sandbox.write("tls.key", &other.key).unwrap();
    for command in [&["run"][..], &["check", "--offline"]] {
        let (code, said) = rig.command(command);
        assert!(code == 2 && said.contains("tls.key: expected the certificate's key"), "{said}");
    }

    rig.sandbox.write("tls.key", &own.key).unwrap();
    rig.run();
    let address = rig.config["gateway"]["address"].as_str().unwrap();
    let server = format!("--server=https://{address}");
    let ca = rig.sandbox.write("ca.crt", authority.pem()).unwrap();
    let trust = format!("--certificate-authority={}", ca.display());
    let discovery = rig
        .tenant
        .kubectl(&[&server, &trust, "get", "--raw=/apis/metrics.k8s.io/v1beta1"])
        .unwrap();
    assert!(discovery.contains("PodMetrics"), "{discovery}");

    let silent = TcpStream::connect(address).unwrap();
    silent.set_nonblocking(true).unwrap();
    eventually("the connection to be closed", || same(&silent.peek(&mut [0])?, &0));
}

#[test]
fn scrapes_of_a_silent_kubelet_hold_up_none_of_the_tenants_logs() {
    let mut rig = rig_with_gateway();
    rig.super_.plane.allow_scraping(&rig.name).unwrap();
    rig.run();
    let space = rig.space();
    space.run(pod("web", json!({"nodeSelector": {"kubernetes.io/hostname": NODES[0]}})));
    space.run(pod("scraped", dedicated_node("silent")));
    let kubelet = TcpListener::bind("127.0.0.1:0").unwrap();
    let status = json!({"status": {
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": kubelet.local_addr().unwrap().port()}},
    }});
    space.super_.merge("/nodes/silent/status", &status).unwrap();
    kubelet.set_nonblocking(true).unwrap();
    let master = rig.tenant.authority.client("api-server", "system:masters").unwrap();
    let address = rig.config["gateway"]["address"].as_str().unwrap();
    let caller = Caller { address, server_name: "127.0.0.1", identity: Some(&master) };
    let scrape =
        || caller.send("GET", "/metrics", &["x-forwarded-uri: /api/v1/nodes/silent/proxy/metrics"]);
    thread::scope(|scope| {
        let mut scrapes = Vec::new();
        let _silence = eventually("a scrape to reach the kubelet", || {
            scrapes.retain(|it: &thread::ScopedJoinHandle<_>| !it.is_finished());
            scrapes.resize_with(10, || scope.spawn(scrape));
            Ok(kubelet.accept()?)
        });
        let logs = format!("GET /containerLogs/{}/web/app", space.name);
        consistently("logs", Duration::from_secs(2), || {
            has_passed(call(&rig, Some(&master), &logs))
        });
        assert!(scrapes.iter().any(|it| !it.is_finished()), "the logs waited for the scrapes");
        assert!(kubelet.accept().is_err(), "the kubelet was asked more than once");
    });
}

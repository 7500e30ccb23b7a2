//! What a tenant can get from Sublet itself: a sidecar, a pair of its own, or names at `/status`.

use base64::{Engine, prelude::BASE64_STANDARD};
use sublet_lab::{Caller, Webhook, free_port};

use super::*;

#[test]
fn a_server_that_lists_supers_sidecar_as_its_own_cannot_reach_it() {
    let mut rig = Rig::on(&EDGE, Setup::default());
    let gateway = format!("127.0.0.1:{}", free_port().unwrap());
    rig.config["gateway"] = json!({"listen": gateway, "address": gateway});
    rig.run();
    let space = rig.space();
    let sidecar = json!({"name": "mesh", "image": "mesh:1"});
    let injection = json!([{"op": "add", "path": "/spec/containers/-", "value": sidecar}]);
    let _webhook = Webhook::install(&space.super_, &space.copy_name, &injection).unwrap();
    eventually("the webhook", || {
        let tried = space.super_.create(&space.down("pods?dryRun=All"), &pod("it", json!({})))?;
        same(&elements(&tried["spec"]["containers"]).len(), &2)
    });
    let mut claimed = space.run(pod("web", json!({})));
    claimed["spec"]["containers"].as_array_mut().unwrap().push(sidecar);
    let claimed: &'static str = claimed.to_string().leak();
    rig.to_tenant.inject(move |request| {
        request.path.ends_with("/pods/web").then_some(Fault::Reply(claimed))
    });

    let identity = rig.tenant.authority.client("api-server", "system:masters").unwrap();
    let caller = Caller { address: &gateway, server_name: "127.0.0.1", identity: Some(&identity) };
    let codes = || {
        ["app", "mesh"].map(|container| {
            caller
                .send("GET", &format!("/containerLogs/{}/web/{container}", space.name), &[])
                .unwrap()
                .0
        })
    };
    // Simulated nodes have no kubelet, so super answers with an error of its own.
    assert_eq!(codes(), [500, 404]);
    // As an earlier release made the copy.
    space.edit_copy(
        "pods/web",
        json!({"metadata": {"annotations": {"tenancy.x-k8s.io/containers": null}}}),
    );
    assert_eq!(codes(), [500, 404]);
}

#[test]
fn no_secret_in_a_namespaces_copy_becomes_a_pair_and_names_go_only_to_an_authorised_token() {
    let mut rig = Rig::on(&EDGE, Setup::default());
    rig.config["discovery"] = json!([{"selector": "found-by=everywhere"}]);
    rig.config["statusAccess"] = json!("authorized");
    rig.run();
    let space = rig.space();
    let secret = |name: &str, port: u16| {
        let kubeconfig = rig.tenant.sublet_kubeconfig(&format!("https://127.0.0.1:{port}"));
        let metadata = json!({"name": name, "labels": {"found-by": "everywhere"}});
        json!({"metadata": metadata, "data": {"value": BASE64_STANDARD.encode(kubeconfig)}})
    };
    space.create("secrets", secret("tenants", free_port().unwrap()));
    space.copy("secrets/tenants");
    // As cert-manager makes one, with the labels that a tenant's Certificate asks for.
    space.super_.create(&space.down("secrets"), &secret("made", free_port().unwrap())).unwrap();
    space.super_.create("default/secrets", &secret("operators", free_port().unwrap())).unwrap();
    space.create("pods", pod("secret-project", json!({"hostPID": true})));

    let status = |server: &str, token: &str| {
        let args = ["status", "-o", "json", "--server", server, "--token", token];
        let output = sublet(&rig.sandbox.path(""), &args);
        anyhow::Ok(serde_json::from_slice::<Value>(&output.stdout)?)
    };
    let kubeconfig: Value = serde_json::from_str(&rig.super_.plane.sublet_kubeconfig("")).unwrap();
    let authorised = kubeconfig["users"][0]["user"]["token"].as_str().unwrap();
    let standby = rig.replica(&rig.config, "standby");
    for server in [rig.sublet().address(), standby.address()] {
        settles("the operator's pair alone, and the refused pod", || {
            let status = status(server, authorised)?;
            let pairs: Value =
                elements(&status["pairs"]).iter().map(|it| it["pair"].clone()).collect();
            same(&pairs, &json!([rig.name, "default-operators"]))?;
            same(&status["pairs"][0]["dropped"][0]["name"], "secret-project")
        });
        let powerless = rig.super_.plane.kubectl(&["create", "token", "default"]).unwrap();
        for token in ["", "made-up", powerless.trim()] {
            let status = status(server, token).unwrap();
            assert!(!status.to_string().contains("secret-project"), "{status}");
            assert_eq!(
                json!([status["namesHidden"], status["pairs"][0]["droppedCount"]]),
                json!([true, 1])
            );
        }
    }
    assert!(!rig.sublet().get("/status?local").unwrap().contains("secret-project"));
    assert!(!(rig.sublet().log() + &standby.log()).contains(authorised));
    let (_, report) = rig.command(&["check"]);
    assert!(
        report.contains("(1 super and 2 pairs)") && report.contains("pair default-operators"),
        "{report}"
    );
    assert!(!report.contains(&space.copy_name), "{report}");
}

//! Which nodes a tenant sees, and what it sees of them.

use sublet_lab::{Caller, free_port};

use super::*;

#[test]
fn an_empty_tenant_has_two_nodes_of_its_pool_which_give_way_to_the_autoscaler() {
    let pool = add_pool("seen", 4);
    let mut rig = start_in("seen", Setup::default());
    let space = rig.space();
    deploy(&space, "daemonsets", "agent", None, json!({"nodeSelector": {"pool": "seen"}}));
    let two_run_it = || {
        let shown = node_names(&space.tenant)?;
        ensure!(shown.len() == 2 && shown.iter().all(|name| pool.contains(name)), "{shown:?}");
        same(&nodes_running(&space, "agent")?, &shown).map(|()| shown)
    };
    let first = settles("a DaemonSet on two nodes", two_run_it);
    for copy in space.super_.list(&space.down("pods")).unwrap() {
        assert_eq!(
            copy["metadata"]["annotations"]["cluster-autoscaler.kubernetes.io/daemonset-pod"],
            "true"
        );
    }
    rig.stop();
    rig.run();
    assert_eq!(settles("the same two", two_run_it), first);

    let doomed = json!({"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule"});
    edit_node(&space.super_, &first[0], json!({"spec": {"taints": [doomed]}}));
    settles("another in its place", || {
        let now = two_run_it()?;
        ensure!(!now.contains(&first[0]) && now.contains(&first[1]), "{now:?}");
        let on_it = format!("/pods?fieldSelector=spec.nodeName={}", first[0]);
        same(&space.super_.list(&on_it)?.len(), &0)
    });

    rig.change_pair(json!({"nodes": {"all": true}}));
    settles("the whole pool", || same(&node_names(&space.tenant)?, &pool));
    rig.change_pair(json!({"nodes": {"atLeast": 0}}));
    settles("none", || same(&node_names(&space.tenant)?.len(), &0));
}

#[test]
fn a_node_shows_the_labels_and_addresses_that_the_pair_is_given() {
    let [name] = &add_pool("shown", 1)[..] else { unreachable!() };
    let labels = json!({"nvidia.com/gpu.product": "A100", "customer": "globex"});
    edit_node(&FARM.plane.api, name, json!({"metadata": {"labels": labels}}));
    let real = json!({"type": "InternalIP", "address": "192.0.2.7"});
    FARM.plane
        .api
        .merge(&format!("/nodes/{name}/status"), &json!({"status": {"addresses": [real]}}))
        .unwrap();
    let mut rig = rig_in("shown", Setup::default());
    let gateway = format!("127.0.0.1:{}", free_port().unwrap());
    rig.config["gateway"] = json!({"listen": gateway, "address": gateway});
    rig.run();
    let api = rig.tenant.api.clone();
    let shows = |expected: Value| {
        settles("the node", || {
            let node = api.get(&format!("/nodes/{name}"))?;
            let labels = ["pool", "nvidia.com/gpu.product", "customer"]
                .map(|key| &node["metadata"]["labels"][key]);
            same(&json!([labels, node["status"]["addresses"]]), &expected)
        });
    };
    shows(json!([["shown", null, null], [{"type": "InternalIP", "address": "127.0.0.1"}]]));
    rig.change_pair(json!({"nodes": {"labels": ["nvidia.com/*"], "realAddresses": true}}));
    shows(json!([["shown", "A100", null], [real, {"type": "Hostname", "address": "127.0.0.1"}]]));

    // The tenant's API server still calls the gateway, which asks super.
    let space = rig.space();
    space.run(pod("web", json!({})));
    FARM.plane
        .api
        .merge(&format!("/nodes/{name}/status"), &json!({"status": {"addresses": null}}))
        .unwrap();
    eventually("the gateway", || {
        let said = rig.tenant.kubectl(&["logs", "web", "--namespace", &space.name]).unwrap_err();
        ensure!(
            said.to_string().contains("no preferred addresses found; known addresses: []"),
            "{said}"
        );
        same(&(rig.metric("sublet_gateway_requests_total", &["api=kubelet"]) > 0), &true)
    });
}

#[test]
fn behind_one_ip_address_each_node_can_have_a_name_by_which_its_pods_are_reported_once() {
    let pool = add_pool("named", 2);
    let mut rig = rig_in("named", Setup::default());
    let gateway = format!("127.0.0.1:{}", free_port().unwrap());
    rig.config["gateway"] = json!({"listen": gateway, "address": gateway});
    rig.config["supers"]["main"]["dns"] = json!({"address": "192.0.2.53"});
    rig.run();
    let space = rig.space();
    for node in &pool {
        space.run(pod(&format!("on-{node}"), json!({"nodeName": node})));
    }
    let scraper = rig.tenant.authority.client("prometheus", "system:masters").unwrap();
    let scrape = |server_name: &str| {
        Caller { address: &gateway, server_name, identity: Some(&scraper) }.send(
            "GET",
            "/pods",
            &[],
        )
    };
    eventually("a refusal that names the setting", || {
        let (code, said) = scrape("127.0.0.1")?;
        same(&(code, said.contains("nodes.ownNames")), &(421, true))
    });

    rig.change_pair(json!({"nodes": {"ownNames": true}}));
    for node in &pool {
        let name = format!("{node}.sublet-nodes.svc");
        let expected = json!([
            {"type": "Hostname", "address": "127.0.0.1"}, {"type": "ExternalDNS", "address": name},
        ]);
        settles("the node's name, and its own pod alone", || {
            same(&space.tenant.get(&format!("/nodes/{node}"))?["status"]["addresses"], &expected)?;
            let (_, reply) = scrape(&name)?;
            let list: Value = serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1)?;
            let names: Vec<_> = elements(&list["items"]).iter().map(name_of).collect();
            same(&names, &[format!("on-{node}")])
        });
    }
    // The API server still calls the gateway, which asks super, whose nodes have no kubelet.
    let logs = ["logs", &format!("on-{}", pool[0]), "--namespace", &space.name];
    let said = rig.tenant.kubectl(&logs).unwrap_err().to_string();
    assert!(said.contains("no preferred addresses found; known addresses: []"), "{said}");
    let api_service = format!("{}/services/kubernetes", rig.key.namespace("default"));
    let copy = space.super_.get(&api_service).unwrap();
    let names = copy["metadata"]["annotations"]["tenancy.x-k8s.io/names"].as_str().unwrap();
    assert_eq!(serde_json::from_str::<Value>(names).unwrap()["gateway"], "127.0.0.1");
}

//! Which nodes a tenant sees, and what it sees of them.

use sublet_lab::free_port;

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

//! The tenant's own labels, taints and cordons, while super schedules.

use super::*;

/// The UIDs of all pods that the namespace has had.
fn count_pods(space: &Space) -> impl Fn() -> usize + use<> {
    let events = record(&space.tenant, &space.up("pods"));
    move || {
        events.lock().unwrap().iter().map(|pod| uid(pod).to_owned()).collect::<BTreeSet<_>>().len()
    }
}

#[test]
fn a_drain_and_a_taint_each_move_the_pods_once_and_nothing_reaches_a_real_node() {
    let pool = add_pool("drained", 3);
    let rig =
        start_in("drained", Setup { pair: json!({"nodes": {"all": true}}), ..Setup::default() });
    let space = rig.space();
    let pods_so_far = count_pods(&space);
    let cordon = |name: &str, is_on: bool| {
        edit_node(&space.tenant, name, json!({"spec": {"unschedulable": is_on}}));
    };
    let all_on = |name: &str, pods: usize| {
        settles("four replicas", || {
            same(&nodes_running(&space, "web")?, &[name; 4])?;
            same(&pods_so_far(), &pods)
        });
    };
    cordon(&pool[1], true);
    cordon(&pool[2], true);
    deploy(&space, "deployments", "web", Some(4), json!({}));
    all_on(&pool[0], 4);

    cordon(&pool[1], false);
    rig.tenant.kubectl(&["drain", &pool[0], "--timeout=100s"]).unwrap();
    all_on(&pool[1], 8);

    cordon(&pool[2], false);
    rig.tenant.kubectl(&["taint", "node", &pool[1], "broken=true:NoExecute"]).unwrap();
    all_on(&pool[2], 12);
    let tolerant = json!({"nodeSelector": {HOSTNAME: pool[1]}, "tolerations": [{"key": "broken", "operator": "Exists"}]});
    space.run(pod("tolerant", tolerant));

    // The tenant's cordon outlasts one of super's.
    for is_on in [true, false] {
        edit_node(&space.super_, &pool[0], json!({"spec": {"unschedulable": is_on}}));
        settles("the cordon", || {
            same(&space.tenant.get(&format!("/nodes/{}", pool[0]))?["spec"]["unschedulable"], &true)
        });
    }
    assert!(
        rig.to_super
            .log()
            .iter()
            .all(|it| it.request.method == "GET" || !it.request.path.contains("/nodes"))
    );
}

#[test]
fn a_waiting_copy_follows_a_label_which_keeps_its_node_and_never_leads_out_of_the_pool() {
    let pool = add_pool("labelled", 3);
    let pair = json!({"nodes": {"atLeast": 0}, "hardened": true, "network": {"isolate": false}});
    let rig = start_in("labelled", Setup { pair, ..Setup::default() });
    let space = rig.space();
    let fast = json!({"nodeSelector": {"disk": "fast"}, "tolerations": [{"key": "mine", "operator": "Exists"}]});
    space.run(pod("first", json!({"nodeSelector": {HOSTNAME: pool[2]}})));
    space.create("pods", pod("db", fast));
    settles("no node", || is_unschedulable(&space, "db"));

    // A node that the tenant makes up under the name of one outside its pool.
    let mut forged = space.tenant.get(&format!("/nodes/{}", pool[2])).unwrap();
    forged["metadata"] = json!({"name": NODES[0], "labels": {"disk": "fast"}, "annotations": forged["metadata"]["annotations"]});
    space.tenant.create("/nodes", &forged).unwrap();
    settles("still no node", || {
        same(&node_names(&space.tenant)?, &pool[2..])?;
        is_unschedulable(&space, "db")
    });

    let marks = json!({"metadata": {"labels": {"disk": "fast"}}, "spec": {"taints": [{"key": "mine", "effect": "NoSchedule"}]}});
    edit_node(&space.tenant, &pool[2], marks);
    settles("the labelled node", || same(node_of(&space.is_ready("db")?), &pool[2]));
    assert_eq!(space.copy("pods/db")["spec"]["nodeSelector"], json!({"pool": "labelled"}));

    let spread =
        json!([{"topologyKey": "disk", "maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"}]);
    space.run(pod("spread", json!({"topologySpreadConstraints": spread})));
    eventually("a Warning", || {
        let said = space.warning("spread", "SyncDiffers")?;
        ensure!(said.contains("topology key disk"), "{said}");
        Ok(())
    });
    for name in ["first", "db", "spread"] {
        space.delete(&format!("pods/{name}"));
    }
    settles("the marked node to stay", || {
        same(&space.tenant.list(&space.up("pods"))?.len(), &0)?;
        same(&node_names(&space.tenant)?, &pool[2..])
    });
    edit_node(
        &space.tenant,
        &pool[2],
        json!({"metadata": {"labels": {"disk": null}}, "spec": {"taints": null}}),
    );
    settles("it to go with its marks", || same(&node_names(&space.tenant)?.len(), &0));
}

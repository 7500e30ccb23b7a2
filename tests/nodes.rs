//! Virtual nodes.

use std::time::Duration;

use crate::harness::*;

#[test]
fn a_virtual_node_mirrors_the_real_one_and_goes_when_only_a_daemon_sets_pod_names_it() {
    let space = space();
    let spec = dedicated_node("mirrored");
    let template =
        json!({"metadata": {"labels": {"app": "agent"}}, "spec": pod("", spec.clone())["spec"]});
    let agent = json!({"metadata": {"name": "agent"}, "spec": {"selector": {"matchLabels": {"app": "agent"}}, "template": template}});
    let daemon_sets = format!("apps:{}", space.up("daemonsets"));
    space.tenant.create(&daemon_sets, &agent).unwrap();
    space.run(pod("web", spec));
    let node = space.tenant.get("/nodes/mirrored").unwrap();
    assert_eq!(node["metadata"]["labels"]["topology.kubernetes.io/zone"], "zone-of-mirrored");
    assert_eq!(
        node["status"]["allocatable"],
        space.super_.get("/nodes/mirrored").unwrap()["status"]["allocatable"]
    );
    assert!(!node.to_string().contains("private") && !node.to_string().contains("lab.sublet.test"));
    eventually("the DaemonSet", || {
        same(&space.tenant.get(&format!("{daemon_sets}/agent"))?["status"]["numberReady"], &1)
    });

    let pressure = json!({"status": {"conditions": [{"type": "MemoryPressure", "status": "True"}], "capacity": {"cpu": "65"}}});
    space.super_.patch("/nodes/mirrored/status", &pressure).unwrap();
    settles("health, capacity and a heartbeat", || {
        let node = space.tenant.get("/nodes/mirrored")?;
        same(
            &json!([
                condition(&node, "MemoryPressure")["status"],
                node["status"]["capacity"]["cpu"]
            ]),
            &json!(["True", "65"]),
        )?;
        space.tenant.get("coordination.k8s.io:kube-node-lease/leases/mirrored")
    });
    space.delete("pods/web");
    settles("the virtual node to go", || gone(&space.tenant, "/nodes/mirrored"));
}

#[test]
fn when_a_node_is_deleted_in_super_its_pods_end_and_the_virtual_node_goes() {
    let space = space();
    let original = space.run(pod("web", dedicated_node("doomed")));
    space.super_.delete("/nodes/doomed").unwrap();
    settles("the end of both", || {
        gone(&space.tenant, "/nodes/doomed")?;
        space
            .tenant
            .find(&space.up("pods/web"))?
            .map_or(Ok(()), |pod| same(&pod["status"]["phase"], "Failed"))
    });
    assert_eq!(SUPER.nodes.starts(uid(&original)), 1);
}

#[test]
fn a_stock_tenant_evicts_nothing_while_sublet_runs_or_after_it_was_down() {
    let grace = Duration::from_secs(24);
    let toleration = Duration::from_secs(20);
    let hasty = Options {
        api_server_flags: vec![
            "--default-unreachable-toleration-seconds=20",
            "--default-not-ready-toleration-seconds=20",
        ],
        controller_flags: vec!["--node-monitor-grace-period=24s"],
        ..Options::default()
    };
    let mut rig = Rig::start(Setup { tenant: hasty, ..Setup::default() });
    let space = rig.space();
    let originals = NODES.map(|node| {
        space.run(pod(node, json!({"nodeSelector": {"kubernetes.io/hostname": node}})))
    });
    let all_show = |ready: &str| {
        originals.iter().try_for_each(|original| {
            let now = space.original(&format!("pods/{}", name_of(original)))?;
            let found = json!([
                uid(&now),
                now["metadata"]["deletionTimestamp"],
                condition(&now, "Ready")["status"]
            ]);
            same(&found, &json!([uid(original), null, ready]))
        })
    };
    consistently("Ready pods", grace + Duration::from_secs(8), || all_show("True"));
    rig.stop();
    let beats = NODES.map(|node| {
        let lease = space
            .tenant
            .get(&format!("coordination.k8s.io:kube-node-lease/leases/{node}"))
            .unwrap();
        lease["spec"]["renewTime"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap()
    });
    assert!(beats[0].duration_since(beats[1]).as_secs().abs() <= 10, "{beats:?}");
    eventually("the tenant to notice", || all_show("False"));
    // The controller can taint a node just before it sees that all are silent, and then overlook
    // that taint. Nothing that Sublet does can prevent that. What is tested is that it taints none
    // afterwards.
    consistently("that taint to be taken off", Duration::from_secs(8), || {
        for node in space.tenant.list("/nodes")? {
            if elements(&node["spec"]["taints"]).iter().any(|taint| taint["effect"] == "NoExecute")
            {
                space.tenant.merge(
                    &format!("/nodes/{}", name_of(&node)),
                    &json!({"spec": {"taints": null}}),
                )?;
            }
        }
        Ok(())
    });
    consistently("no eviction", toleration + Duration::from_secs(5), || all_show("False"));
    rig.run();
    settles("every pod Ready on a Ready node", || {
        for node in space.tenant.list("/nodes")? {
            same(
                &json!([condition(&node, "Ready")["status"], node["spec"]["taints"]]),
                &json!(["True", null]),
            )?;
        }
        all_show("True")
    });
    consistently("no late eviction", Duration::from_secs(5), || all_show("True"));
}

#[test]
fn a_pair_can_switch_heartbeats_off() {
    let unmonitored =
        Options { controller_flags: vec!["--controllers=*,-nodelifecycle"], ..Options::default() };
    let rig = Rig::start(Setup {
        pair: json!({"heartbeat": false}),
        tenant: unmonitored,
        ..Setup::default()
    });
    let space = rig.space();
    space.run(pod("web", json!({})));
    let template =
        json!({"metadata": {"labels": {"app": "agent"}}, "spec": pod("", json!({}))["spec"]});
    let spec = json!({"selector": {"matchLabels": {"app": "agent"}}, "template": template});
    let daemon_sets = format!("apps:{}", space.up("daemonsets"));
    space
        .tenant
        .create(&daemon_sets, &json!({"metadata": {"name": "agent"}, "spec": spec}))
        .unwrap();
    eventually("a DaemonSet", || {
        same(&space.tenant.get(&format!("{daemon_sets}/agent"))?["status"]["numberReady"], &2)
    });
    consistently("a Ready pod and no Lease", Duration::from_secs(12), || {
        same(&space.tenant.list("coordination.k8s.io:kube-node-lease/leases")?.len(), &0)?;
        space.is_ready("web")
    });
}

#[test]
fn a_heartbeat_that_hangs_is_given_up_early_and_a_new_period_reaches_the_leases() {
    let pair = json!({"heartbeatPeriod": "1s", "nodes": {"all": true}});
    let mut rig = Rig::start(Setup { pair, ..Setup::default() });
    let lease = format!("leases/{}", NODES[0]);
    let tenant = rig.tenant.api.clone();
    let lasts = |seconds: u64| {
        let lease = tenant.get(&format!("coordination.k8s.io:kube-node-lease/{lease}"))?;
        same(&lease["spec"]["leaseDurationSeconds"], &seconds)
    };
    eventually("a Lease", || lasts(4));
    let path = lease.clone();
    let hold = rig.to_tenant.hold(move |request| request.path.ends_with(&path));
    eventually("the renewal to be given up", || {
        same(&rig.sublet().log().contains("missed a heartbeat"), &true)
    });
    // Any other request has 30 s.
    assert!(rig.sublet().log().contains(&format!("{} error=no answer within 10", NODES[0])));
    hold.release();
    rig.change_pair(json!({"heartbeatPeriod": "2s"}));
    settles("the new period", || lasts(8));
}

use std::collections::BTreeMap;

use serde_json::json;
use sublet_config::PairKey;

use super::*;
use crate::{
    Action, NodeUsage, View,
    fixture::{World, body, original, outline, with},
    marks::VIRTUAL_NODE,
    resources::NAMESPACES,
};

fn real(ready: &str, beat: &str) -> Value {
    json!({
        "metadata": {"name": "n1", "uid": "real", "resourceVersion": "3",
                     "labels": {"topology.kubernetes.io/zone": "a", "customer": "globex"}},
        "status": {"capacity": {"cpu": "4"}, "addresses": [{"address": "10.0.0.1"}], "nodeInfo": {"machineID": "m"},
                   "conditions": [{"type": "Ready", "status": ready, "lastHeartbeatTime": beat}]},
    })
}

fn world(owner: &str) -> World {
    let mut world = World::new();
    let pod =
        json!({"metadata": {"ownerReferences": [{"kind": owner}]}, "spec": {"nodeName": "n1"}});
    world.put(Side::Tenant, &PODS, &original("web", pod));
    world
}

fn shown() -> Value {
    let mut world = world("ReplicaSet");
    world.put(Side::Super, &NODES, &real("True", "1"));
    world.created(&item("n1"))
}

#[test]
fn a_virtual_node_shows_topology_and_capacity_and_nothing_private() {
    let node = shown();
    assert_eq!(
        node["metadata"]["labels"],
        json!({"topology.kubernetes.io/zone": "a", VIRTUAL_NODE: "true"})
    );
    assert_eq!(node["status"]["capacity"]["cpu"], "4");
    assert!(!node.to_string().contains("10.0.0.1") && !node.to_string().contains("machineID"));
}

#[test]
fn it_follows_health_but_not_heartbeats_and_goes_with_its_last_pod() {
    let tenants_own = with(shown(), json!({"metadata": {"annotations": null, "labels": null}}));
    for (owner, shown, real, expected) in [
        ("ReplicaSet", shown(), Some(real("True", "2")), ""),
        ("ReplicaSet", shown(), Some(real("False", "2")), "status Tenant"),
        ("ReplicaSet", shown(), None, "confirm"),
        ("DaemonSet", shown(), Some(real("True", "1")), "delete Tenant"),
        ("DaemonSet", tenants_own, Some(real("False", "1")), ""),
    ] {
        let mut world = world(owner);
        world.put_both(&NODES, Some(&shown), real.as_ref());
        let decision = world.decide(&item("n1"));
        assert_eq!(outline(&decision), expected, "{owner} {real:?}");
        if expected == "status Tenant" {
            assert_eq!(body(&decision, 0)["status"]["conditions"][0]["status"], "False");
        }
    }
}

/// The nodes that a pair with this key is shown, once it is at rest.
fn chosen(world: &mut World) -> Vec<String> {
    let choice = Item::new(CHOICE.name, "", "kube-system");
    let system =
        json!({"metadata": {"name": "kube-system", "uid": "system", "resourceVersion": "1"}});
    world.put(Side::Tenant, &NAMESPACES, &system);
    for _ in 0..10 {
        let decision = world.decide(&choice);
        let Some(Action::Write { write, .. }) = decision.steps.first().map(|it| &it.action) else {
            let mut names: Vec<_> =
                world.indexes().chosen_nodes().iter().map(ToString::to_string).collect();
            names.sort();
            return names;
        };
        let node = match world.object(Side::Tenant, &NODES, &write.key) {
            Some(shown) => with(shown.json().unwrap(), body(&decision, 0)),
            None => world.created(&choice),
        };
        world.put(Side::Tenant, &NODES, &node);
    }
    panic!("the choice does not come to rest");
}

fn put_real(world: &mut World, name: &str, change: Value) {
    let node =
        with(real("True", "1"), json!({"metadata": {"name": name, "labels": {"pool": "a"}}}));
    world.put(Side::Super, &NODES, &with(node, change));
}

fn with_pool(key: &str, size: usize) -> World {
    let mut world = World::new();
    world.settings.key = PairKey::of(key);
    world.settings.policy.node_selector.insert("pool".into(), "a".into());
    (0..size).for_each(|number| put_real(&mut world, &format!("n{number}"), json!({})));
    world
}

#[test]
fn the_choice_spreads_pairs_over_the_pool_and_holds_as_nodes_join() {
    let mut tenants_on = BTreeMap::<_, u32>::new();
    for pair in 0..100 {
        let mut world = with_pool(&format!("pair{pair}"), 10);
        let first = chosen(&mut world);
        (10..20).for_each(|number| put_real(&mut world, &format!("n{number}"), json!({})));
        assert_eq!((first.len(), &chosen(&mut world)), (2, &first));
        for name in first {
            *tenants_on.entry(name).or_default() += 1;
        }
    }
    assert!(
        tenants_on.len() == 10 && tenants_on.values().all(|count| (10..=30).contains(count)),
        "{tenants_on:?}"
    );
}

#[test]
fn a_node_that_takes_no_pods_is_never_chosen_and_stays_so_only_while_there_is_no_other() {
    let tainted =
        |key: &str, effect: &str| json!({"spec": {"taints": [{"key": key, "effect": effect}]}});
    for change in [
        json!({"metadata": {"labels": {"pool": "b"}}}),
        json!({"spec": {"unschedulable": true}}),
        json!({"status": {"conditions": null}}),
        tainted("spot", "NoSchedule"),
        tainted("DeletionCandidateOfClusterAutoscaler", "PreferNoSchedule"),
    ] {
        let mut world = with_pool("acme", 2);
        put_real(&mut world, "unfit", change.clone());
        assert_eq!(chosen(&mut world), ["n0", "n1"], "{change}");
        put_real(&mut world, "n0", change.clone());
        assert_eq!(chosen(&mut world), ["n0", "n1"], "{change}");
        put_real(&mut world, "n2", json!({}));
        assert_eq!(chosen(&mut world), ["n1", "n2"], "{change}");
    }
}

#[test]
fn a_tenants_scheduler_is_shown_what_others_leave_rounded_and_within_the_quota() {
    for (others, own_here, own_elsewhere, quota, expected) in [
        (0, 0, 0, None, "4"),
        (1250, 500, 0, None, "2700m"),
        (3990, 10, 0, None, "10m"),
        (1000, 500, 1500, Some("2"), "500m"),
        (1000, 0, 2500, Some("2"), "0"),
    ] {
        let mut world = world("ReplicaSet");
        world.settings.tenant_schedules = true;
        if let Some(quota) = quota {
            world.settings.policy.quota = serde_json::from_value(json!({"cpu": quota})).unwrap();
        }
        let mut usage = NodeUsage::default();
        let key = Some(world.settings.key.as_str());
        for (node, pair, cpu) in
            [("n1", None, others), ("n1", key, own_here), ("n2", key, own_elsewhere)]
        {
            usage.add(node, pair, &[("cpu".into(), cpu)].into());
        }
        world.node_usage = Some(usage.into());
        put_real(&mut world, "n1", json!({"status": {"allocatable": {"cpu": "4"}}}));
        assert_eq!(world.created(&item("n1"))["status"]["allocatable"], json!({"cpu": expected}));
    }
}

#[test]
fn a_node_outside_the_pool_takes_no_new_pod_and_a_passing_taint_costs_no_mark() {
    let labelled = with(shown(), json!({"metadata": {"labels": {"disk": "fast"}}}));
    let tainted = json!({"spec": {"taints": [{"key": "soon", "effect": "NoSchedule"}]}});
    let relabelled = json!({"metadata": {"labels": {"pool": "b"}}});
    for (owner, change, expected) in [
        ("DaemonSet", &tainted, "patch Tenant"),
        ("DaemonSet", &relabelled, "delete Tenant"),
        ("ReplicaSet", &relabelled, "patch Tenant"),
    ] {
        let mut world = world(owner);
        world.settings.hardened = true;
        world.settings.policy.node_selector.insert("pool".into(), "a".into());
        put_real(&mut world, "n1", change.clone());
        world.put(Side::Tenant, &NODES, &labelled);
        let decision = world.decide(&item("n1"));
        assert_eq!(outline(&decision), expected, "{owner} {change}");
        if expected == "patch Tenant" {
            let closed = with(labelled.clone(), body(&decision, 0));
            assert_eq!(closed["spec"]["taints"], json!([taints::outside_pool()]));
            assert!(own::marks("n1", &closed).unwrap().taints.is_empty());
            world.put(Side::Tenant, &NODES, &closed);
            assert_eq!(outline(&world.decide(&item("n1"))), "");
        }
    }
}

#[test]
fn only_a_tenants_scheduler_sees_that_a_real_taint_evicts() {
    let taint = json!({"key": "node.kubernetes.io/out-of-service", "effect": "NoExecute"});
    for (tenant_schedules, effect) in [(false, "NoSchedule"), (true, "NoExecute")] {
        let mut world = world("ReplicaSet");
        world.settings.tenant_schedules = tenant_schedules;
        put_real(&mut world, "n1", json!({"spec": {"taints": [taint]}}));
        assert_eq!(world.created(&item("n1"))["spec"]["taints"][0]["effect"], effect);
    }
    let by_tenant = with(shown(), json!({"spec": {"taints": [taint]}}));
    assert_eq!(own::marks("n1", &by_tenant).unwrap().taints.len(), 1);
}

#[test]
fn only_a_tenants_scheduler_is_shown_where_a_runtime_class_runs() {
    let metadata = json!({
        "name": "kata", "uid": "kata", "resourceVersion": "1",
        "labels": {crate::marks::PUBLIC: "true"},
    });
    let class = json!({"metadata": metadata, "handler": "kata", "scheduling": {"nodeSelector": {"a": "b"}}});
    for tenant_schedules in [false, true] {
        let mut world = World::new();
        world.settings.tenant_schedules = tenant_schedules;
        world.put(Side::Super, &crate::resources::RUNTIME_CLASSES, &class);
        let shown = world.created(&Item::new("RuntimeClass", "", "kata"));
        assert_eq!(shown["scheduling"].is_object(), tenant_schedules);
    }
}

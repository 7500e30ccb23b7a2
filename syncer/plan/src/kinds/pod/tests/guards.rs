//! What the pair's guards do to a pod.

use super::*;

#[test]
fn a_copy_with_no_node_is_replaced_when_the_guards_change_and_a_running_one_is_not() {
    let gated = pod(json!({"schedulingGates": [{"name": "later"}]}));
    let ungated = pod(json!({}));
    let unrecorded = |copy| with(copy, json!({"metadata": {"annotations": {marks::GUARDS: null}}}));
    for (original, copy, by_worker, by_revoker) in [
        (&gated, copy(&gated), true, true),
        (&ungated, copy(&ungated), true, true),
        (&ungated, running(copy(&ungated)), false, false),
        (&gated, unrecorded(copy(&gated)), false, false),
        (&ungated, unrecorded(copy(&gated)), true, false),
    ] {
        let mut world = world(Some(original), Some(&copy));
        assert_eq!(outline(&world.withdraw(&item())), "");
        world.settings.hardened = true;
        let deletes = [world.decide(&item()), world.withdraw(&item())]
            .map(|decision| outline(&decision).contains("delete"));
        assert_eq!(deletes, [by_worker, by_revoker], "{original} {copy}");
    }
}

#[test]
fn no_update_starts_a_container_beside_an_exposed_copy_or_from_a_nodes_cache() {
    let gated = pod(json!({"schedulingGates": [{"name": "later"}]}));
    let mut exposed = world(Some(&pod(json!({}))), Some(&copy(&gated)));
    assert_eq!(outline(&exposed.decide(&item())), "patch Super");
    exposed.refused_withdrawal = Some(Item::new("Service", "shop", "open"));
    assert_eq!(outline(&exposed.decide(&item())), "wait");

    let edited = running(pod(json!({"containers": [{"name": "app", "image": "theirs:1"}]})));
    let mut hardened = world(Some(&edited), Some(&running(copy(&pod(json!({}))))));
    hardened.settings.hardened = true;
    assert!(hardened.decide(&item()).steps[0].why.contains("allow.cachedImages"));
}

#[test]
fn a_refused_edit_leaves_a_running_pod_its_sandbox() {
    let key = "io.kubernetes.cri.untrusted-workload";
    let sandboxed = with(pod(json!({})), json!({"metadata": {"annotations": {key: "true"}}}));
    let old = running(copy(&sandboxed));
    assert_eq!(old["metadata"]["annotations"][key], "true");
    let decision = world(Some(&pod(json!({}))), Some(&old)).decide(&item());
    let crate::Action::Write { write, narrowings, .. } = &decision.steps[0].action else {
        panic!()
    };
    let removes = |write: &sublet_cluster::Write| {
        let sublet_cluster::Verb::Patch { patch, .. } = &write.verb else { panic!("{write:?}") };
        patch["metadata"]["annotations"].get(key).is_some()
    };
    assert!(removes(write) && !narrowings.iter().any(removes), "{decision:?}");
}

#[test]
fn hardened_refuses_a_new_pod_that_would_lose_its_sandbox_and_bounds_a_probes_grace() {
    let annotations = json!({"io.kubernetes.cri.untrusted-workload": "true"});
    let sandboxed = with(pod(json!({})), json!({"metadata": {"annotations": annotations}}));
    let old = running(copy(&sandboxed));
    for (copy, expected) in [(None, "refuse"), (Some(&old), "patch Super")] {
        let mut world = world(Some(&sandboxed), copy);
        world.settings.hardened = true;
        assert!(outline(&world.decide(&item())).starts_with(expected));
        assert!(!outline(&world.withdraw(&item())).contains("delete"));
    }
    let probe = json!({"livenessProbe": {"terminationGracePeriodSeconds": 315_360_000}});
    let slow = with(probe, json!({"lifecycle": {"preStop": {"sleep": {"seconds": 4000}}}}));
    let mut world = world(Some(&pod(json!({"containers": [slow]}))), None);
    world.settings.hardened = true;
    let sent = &world.created(&item())["spec"]["containers"][0];
    assert_eq!(sent["livenessProbe"]["terminationGracePeriodSeconds"], 3600);
    assert_eq!(sent["lifecycle"]["preStop"]["sleep"]["seconds"], 3600);
}

#[test]
fn no_pod_gets_devices_by_naming_their_class_as_a_resource() {
    let limits = json!({"deviceclass.resource.kubernetes.io/private": "1"});
    let pod = pod(json!({"containers": [{"resources": {"limits": limits}}]}));
    assert_eq!(outline(&world(Some(&pod), None).decide(&item())), "refuse");
}

#[test]
fn a_daemon_sets_copy_is_at_rest_when_hardened() {
    let daemon =
        with(pod(json!({})), json!({"metadata": {"ownerReferences": [{"kind": "DaemonSet"}]}}));
    let mut world = world(Some(&daemon), None);
    world.settings.hardened = true;
    let copy = world.created(&item());
    world.put(Side::Super, &PODS, &copy);
    assert_eq!(outline(&world.withdraw(&item())), "");
}

fn force(world: &mut World, spec: &Value) {
    let patch = json!({"kind": "Pod", "merge": {"spec": spec}});
    world.settings.kinds.patches = vec![serde_json::from_value(patch).unwrap()];
}

#[test]
fn neither_a_tenants_label_nor_its_scheduler_lifts_the_placement_that_a_patch_forces() {
    let requirement = json!({"key": "sandbox", "operator": "Exists"});
    let required = json!({"nodeSelectorTerms": [{"matchExpressions": [requirement]}]});
    let forced = json!({
        "nodeSelector": {"sandbox": "true"},
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}},
    });
    for (tenant_schedules, original) in [
        (false, pod(json!({"nodeSelector": {"disk": "fast"}}))),
        (true, scheduling::scheduled(pod(json!({"nodeName": "n2"})))),
    ] {
        let mut world = world(Some(&original), None);
        world.settings.tenant_schedules = tenant_schedules;
        force(&mut world, &forced);
        let real = json!({"metadata": {"name": "n2", "uid": "real", "resourceVersion": "1"}});
        world.put(Side::Super, &NODES, &real);
        world.settings.nodes.all = true;
        let labels = json!({"metadata": {"labels": {"sandbox": "true", "disk": "fast"}}});
        let shown = with(world.created(&crate::kinds::node::item("n2")), labels);
        world.put(Side::Tenant, &NODES, &shown);
        let mut spec = world.created(&item())["spec"].take();
        assert_eq!(spec["nodeSelector"], forced["nodeSelector"]);
        let by_name = json!({"key": "metadata.name", "operator": "In", "values": ["n2"]});
        assert_eq!(
            *crate::json::at(&mut spec, &crate::kinds::pod::assignment::REQUIRED_TERMS),
            json!([{"matchExpressions": [requirement], "matchFields": [by_name]}])
        );
    }
}

#[test]
fn a_tenants_own_runtime_class_never_stands_in_for_one_that_a_patch_forces() {
    let sandboxed = json!({"runtimeClassName": "gvisor"});
    let class = |name: &str, labels: Value| {
        let metadata = json!({"name": name, "uid": name, "resourceVersion": "1", "labels": labels});
        json!({"metadata": metadata, "handler": "runc"})
    };
    let mut world = world(Some(&pod(sandboxed.clone())), None);
    let classes = &crate::resources::RUNTIME_CLASSES;
    world.put(Side::Super, classes, &class("plain", json!({marks::PUBLIC: "true"})));
    world.put(Side::Tenant, classes, &class("gvisor", json!({})));
    assert_eq!(world.created(&item())["spec"]["runtimeClassName"], "plain");
    force(&mut world, &sandboxed);
    assert_eq!(outline(&world.decide(&item())), "refuse");
}

//! Where a copy may run, and who decides that.

use super::*;

pub(super) fn scheduled(pod: Value) -> Value {
    with(pod, json!({"status": {"conditions": [{"type": "PodScheduled", "status": "True"}]}}))
}

#[test]
fn a_chosen_node_becomes_affinity_and_selectors_stay_inside_the_tenant() {
    let term = json!({"namespaces": ["db"], "namespaceSelector": {}, "matchLabelKeys": ["hash"]});
    let required = "requiredDuringSchedulingIgnoredDuringExecution";
    let spec = json!({"nodeName": "n1", "priority": 7, "novel": true, "affinity": {"podAntiAffinity": {required: [term]}}});
    let spec = &copy(&pod(spec))["spec"];
    assert_eq!(
        (&spec["nodeName"], &spec["priority"], &spec["novel"]),
        (&Value::Null, &Value::Null, &json!(true))
    );
    assert_eq!(
        spec["affinity"]["nodeAffinity"][required]["nodeSelectorTerms"][0]["matchFields"][0]["values"],
        json!(["n1"])
    );
    let confined = json!({"matchLabels": {"tenancy.x-k8s.io/cluster": "acme-822b33"}});
    let expected = json!([{"namespaces": ["acme-822b33-db"], "namespaceSelector": confined}]);
    assert_eq!(spec["affinity"]["podAntiAffinity"][required], expected);
}

#[test]
fn a_node_that_super_chose_is_only_preferred_by_the_next_copy_but_required_by_a_clone() {
    let clone = with(
        pod(json!({"nodeName": "n1"})),
        json!({"metadata": {"annotations": {marks::BOUND: "true"}}}),
    );
    for (pod, expected) in [(&scheduled(clone.clone()), "preferred"), (&clone, "required")] {
        let affinity = copy(pod)["spec"]["affinity"]["nodeAffinity"].take();
        assert_eq!(
            affinity.as_object().unwrap().keys().collect::<Vec<_>>(),
            [&format!("{expected}DuringSchedulingIgnoredDuringExecution")]
        );
    }
    let told = body(&decide(&clone, &scheduled(copy(&clone))), 0);
    let marks = json!({marks::BOUND: null, marks::NODE_CHOSEN_BY: "author"});
    assert_eq!(told["metadata"]["annotations"], marks);
}

#[test]
fn a_pod_may_select_virtual_nodes() {
    let selecting = pod(json!({"nodeSelector": {marks::VIRTUAL_NODE: "true", "a": "b"}}));
    assert_eq!(copy(&selecting)["spec"]["nodeSelector"], json!({"a": "b"}));
}

#[test]
fn what_the_tenants_scheduler_settled_stays_out_of_the_copy_also_after_it_has_lost_the_say() {
    let own = json!({"name": "app", "resources": {"limits": {"a.test/own": "1"}}});
    let spec = json!({"nodeName": "n1", "nodeSelector": {"hidden": "x"}, "containers": [own]});
    let original = scheduled(pod(spec));
    let mut world = world(Some(&original), None);
    world.settings.tenant_schedules = true;
    let mut copy = running(world.created(&item()));
    assert!(copy["spec"]["nodeSelector"].is_null());
    copy["spec"]["containers"][0]["resources"] = json!({});
    copy["metadata"]["annotations"][marks::SENT_SPEC] = "1/".into();
    assert!(!outline(&decide(&original, &copy)).contains("resize"));
}

#[test]
fn a_pod_that_waits_for_the_tenants_scheduler_is_told_unless_its_condition_says_why() {
    let with_reason = |reason: &str, time: &str| {
        let condition =
            json!({"type": "PodScheduled", "reason": reason, "lastTransitionTime": time});
        with(pod(json!({})), json!({"status": {"conditions": [condition]}}))
    };
    for (original, is_told) in [
        (with_reason("Unschedulable", "later"), false),
        (with_reason("Unschedulable", NOW), true),
        (with_reason("SchedulingGated", "later"), true),
    ] {
        let mut world = world(Some(&original), None);
        world.settings.tenant_schedules = true;
        world.circumstances.absence.last_copy = Some(object(&with_reason("Unschedulable", NOW)));
        let decision = world.decide(&item());
        let Action::Wait(wait) = &decision.steps[0].action else { panic!("{decision:?}") };
        assert_eq!(wait.is_reported, is_told, "{original}");
    }
}

#[test]
fn a_gated_pod_that_narrows_its_selector_against_the_pairs_loses_its_copy() {
    let mut world = world(Some(&pod(json!({"schedulingGates": [{"name": "later"}]}))), None);
    world.settings.policy.node_selector.insert("pool".into(), "shared".into());
    let copy = world.created(&item());
    let narrowed = pod(json!({"nodeSelector": {"pool": "other"}}));
    world.put_both(&PODS, Some(&narrowed), Some(&copy));
    assert_eq!(outline(&world.decide(&item())), "delete Super");
}

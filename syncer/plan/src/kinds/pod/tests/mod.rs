mod guards;
mod scheduling;

use serde_json::{Value, json};

use super::KIND;
use crate::{
    Action, Decision, Gone, Item, Precondition, Side,
    fixture::{NOW, World, body, copy_of, object, original, outline, terminating, with},
    json::{apply, visit},
    marks,
    resources::{CONFIG_MAPS, NODES, PODS, SERVICE_ACCOUNTS},
};

fn item() -> Item {
    Item::new("Pod", "shop", "web")
}

fn pod(spec: Value) -> Value {
    let base = json!({"containers": [{"name": "app", "image": "app:1", "resources": {}}]});
    original("web", json!({"spec": with(base, spec), "status": {"phase": "Pending"}}))
}

fn world(original: Option<&Value>, copy: Option<&Value>) -> World {
    let mut world = World::new();
    world.put(Side::Super, &SERVICE_ACCOUNTS, &copy_of(&self::original("default", json!({}))));
    world.put(
        Side::Tenant,
        &NODES,
        &json!({"metadata": {"name": "n1", "uid": "n", "resourceVersion": "1"}}),
    );
    world.put_both(&PODS, original, copy);
    world
}

fn copy(original: &Value) -> Value {
    with(world(Some(original), None).created(&item()), json!({"status": {"phase": "Pending"}}))
}

fn decide(original: &Value, copy: &Value) -> Decision {
    world(Some(original), Some(copy)).decide(&item())
}

fn running(pod: Value) -> Value {
    with(pod, json!({"spec": {"nodeName": "n1"}, "status": {"phase": "Running", "startTime": NOW}}))
}

#[test]
fn fields_that_sublet_does_not_know_go_down() {
    let container = json!({"name": "app", "image": "app:1", "novel": [1]});
    let sent = copy(&pod(json!({"future": {"a": "b"}, "containers": [container]})))["spec"].take();
    assert_eq!(json!([sent["future"], sent["containers"][0]["novel"]]), json!([{"a": "b"}, [1]]));
}

fn reads_the_pod_live(decision: &Decision) -> bool {
    let Action::Write { precondition, .. } = &decision.steps[0].action else {
        panic!("{decision:?}")
    };
    let Some(Precondition::Current(reads)) = precondition.as_deref() else {
        panic!("{decision:?}")
    };
    reads.iter().any(|read| *read.resource == PODS)
}

#[test]
fn a_pod_is_read_live_before_its_copy_is_made_unless_it_surely_never_ran() {
    for (spec, is_fresh, had_copy, is_read) in [
        (json!({}), true, false, false),
        (json!({}), false, false, true),
        (json!({}), true, true, true),
        (json!({"nodeName": "n1"}), true, false, true),
    ] {
        let mut world = world(Some(&pod(spec.clone())), None);
        world.circumstances.pods_are_fresh = is_fresh;
        world.circumstances.absence.no_copy_of = had_copy.then(|| "uid-web".into());
        assert_eq!(
            reads_the_pod_live(&world.decide(&item())),
            is_read,
            "{spec} {is_fresh} {had_copy}"
        );
    }
}

#[test]
fn a_pod_is_read_live_if_the_cache_became_fresh_only_after_it_was_taken() {
    let new = pod(json!({}));
    let mut world = world(Some(&new), None);
    let taken = world.look_up(&KIND, &item());
    world.put(
        Side::Tenant,
        &PODS,
        &with(running(new), json!({"metadata": {"resourceVersion": "99"}})),
    );
    world.circumstances.pods_are_fresh = true;
    let decision = world.reconcile(&KIND, &item(), &taken).0;
    assert!(reads_the_pod_live(&decision));
}

#[test]
fn each_stage_of_a_pods_life_has_its_step() {
    let new = pod(json!({}));
    let made = copy(&pod(json!({})));
    let bound = |pod: &Value, node: &str| with(pod.clone(), json!({"spec": {"nodeName": node}}));
    let up = running(new.clone());
    let down = running(made.clone());
    let finished = |pod: &Value| with(pod.clone(), json!({"status": {"phase": "Succeeded"}}));
    let grace = |pod: &Value, n: i64| {
        with(terminating(pod.clone()), json!({"metadata": {"deletionGracePeriodSeconds": n}}))
    };
    let disrupted = |pod: &Value| {
        let condition = json!({"type": "DisruptionTarget", "status": "True"});
        with(pod.clone(), json!({"status": {"conditions": [condition]}}))
    };
    let own_scheduler = pod(json!({"schedulerName": "mine"}));
    for (original, copy, proven, expected) in [
        (new.clone(), None, false, "create Super"),
        (new.clone(), Some(made.clone()), false, ""),
        (new.clone(), Some(bound(&made, "n1")), false, "binding Tenant"),
        (new.clone(), Some(bound(&made, "n2")), false, "wait Node"),
        (new.clone(), Some(terminating(bound(&made, "n1"))), false, "wait"),
        (bound(&new, "n1"), Some(down.clone()), false, "status Tenant"),
        (bound(&own_scheduler, "n1"), Some(self::copy(&own_scheduler)), false, "delete Super"),
        (own_scheduler.clone(), Some(self::copy(&own_scheduler)), false, "wait"),
        (up.clone(), Some(bound(&down, "n2")), false, ""),
        (up.clone(), Some(made.clone()), false, ""),
        (up.clone(), None, false, "confirm"),
        (up.clone(), None, true, "status Tenant"),
        (disrupted(&up), None, true, "delete Tenant"),
        (up.clone(), Some(terminating(disrupted(&down))), false, "wait, status Tenant"),
        (up.clone(), Some(terminating(down.clone())), false, "wait, delete Tenant"),
        (up.clone(), Some(grace(&finished(&down), 0)), false, "wait, status Tenant"),
        (finished(&up), None, true, ""),
        (finished(&up), Some(down.clone()), false, ""),
        (grace(&up, 30), Some(down.clone()), false, "delete Super"),
        (grace(&up, 30), Some(grace(&down, 30)), false, "wait"),
        (grace(&up, 5), Some(grace(&down, 30)), false, "delete Super"),
        (grace(&up, 30), None, false, "confirm"),
        (grace(&up, 30), None, true, "delete Tenant"),
        (grace(&up, 0), None, true, "status Tenant"),
        (grace(&finished(&up), 0), None, true, ""),
    ] {
        let mut world = world(Some(&original), copy.as_ref());
        if proven {
            world.confirm_gone("uid-web");
        }
        assert_eq!(outline(&world.decide(&item())), expected, "{original}\n{copy:?}\n{proven}");
    }
}

#[test]
fn a_deleted_pod_that_is_held_gets_its_copys_last_status_or_else_stops_looking_ready() {
    let ready = json!({
        "conditions": [{"type": "Ready", "status": "True"}],
        "containerStatuses": [{"name": "app", "ready": true, "state": {"running": {}}}],
    });
    let metadata = json!({"finalizers": ["a.test/hold"], "deletionGracePeriodSeconds": 0});
    let held =
        with(terminating(running(pod(json!({})))), json!({"metadata": metadata, "status": ready}));
    let last = with(running(copy(&pod(json!({})))), json!({"status": {"phase": "Succeeded"}}));
    let status_after = |last: Option<&Value>| {
        let mut world = world(Some(&held), None);
        world.confirm_gone("uid-web");
        world.circumstances.absence.last_copy = last.map(object);
        body(&world.decide(&item()), 0)["status"].clone()
    };
    assert_eq!(status_after(Some(&last))["phase"], "Succeeded");
    let of_another = with(last, json!({"metadata": {"annotations": {marks::UID: "other"}}}));
    for last in [None, Some(&of_another)] {
        let status = status_after(last);
        assert_eq!([&status["phase"], &status["conditions"][0]["status"]], ["Failed", "False"]);
        assert_eq!(status["containerStatuses"][0]["state"]["terminated"]["exitCode"], 137);
    }
}

#[test]
fn only_a_forced_deletion_cuts_a_copys_grace_short() {
    for (witnessed, grace) in [(true, json!(1)), (false, Value::Null)] {
        let mut world = world(None, Some(&running(copy(&pod(json!({}))))));
        world.circumstances.absence.original = Some(Gone { uid: "uid-web".into(), witnessed });
        assert_eq!(body(&world.decide(&item()), 0)["grace"], grace);
    }
}

#[test]
fn a_new_pod_waits_for_what_it_reads_to_be_current() {
    let settings = original("settings", json!({"data": {"k": "old"}}));
    let mut before = World::new();
    before.put(Side::Tenant, &CONFIG_MAPS, &settings);
    let copied = before.created(&Item::new("ConfigMap", "shop", "settings"));
    let touched = with(settings.clone(), json!({"metadata": {"resourceVersion": "6"}}));
    let edited = with(touched.clone(), json!({"data": {"k": "new"}}));
    for (optional, original, copy, expected) in [
        (false, Some(&settings), Some(&copied), "create Super"),
        (false, Some(&touched), Some(&copied), "create Super"),
        (true, Some(&edited), Some(&copied), "wait ConfigMap"),
        (true, Some(&settings), None, "wait ConfigMap"),
        (true, None, Some(&copied), "wait ConfigMap"),
        (false, None, None, "create Super"),
        (true, None, None, "create Super"),
    ] {
        let volumes = json!({"volumes": [{"name": "v", "configMap": {"name": "settings", "optional": optional}}]});
        let mut world = world(Some(&pod(volumes)), None);
        world.put_both(&CONFIG_MAPS, original, copy);
        assert_eq!(outline(&world.decide(&item())), expected, "{optional} {original:?} {copy:?}");
    }
}

#[test]
fn an_image_that_admission_rewrote_stays_and_one_edited_in_super_is_put_back() {
    let original = pod(json!({}));
    let image = |pod: &Value, image: &str, generation: i64| {
        let mut pod = with(pod.clone(), json!({"metadata": {"generation": generation}}));
        pod["spec"]["containers"][0]["image"] = image.into();
        pod
    };
    let mut mirrored = image(&copy(&original), "mirror/app:1", 1);
    let noted = body(&decide(&original, &mirrored), 0);
    assert_eq!(noted["spec"], Value::Null);
    apply(&mut mirrored, &noted);
    assert_eq!(outline(&decide(&original, &image(&mirrored, "mirror/app:1", 2))), "");
    let sent = |original: &Value, copy: &Value| {
        body(&decide(original, copy), 0)["spec"]["containers"][0]["image"].clone()
    };
    assert_eq!(sent(&original, &image(&mirrored, "tampered", 2)), "app:1");
    assert_eq!(sent(&image(&original, "app:2", 2), &mirrored), "app:2");
}

#[test]
fn a_field_that_the_tenant_drops_is_no_difference_but_is_still_offered() {
    let status = |extra: Value| json!({"status": {"containerStatuses": [with(json!({"name": "app", "ready": true}), extra)]}});
    let original = with(running(pod(json!({}))), status(json!({})));
    let newer = with(running(copy(&pod(json!({})))), status(json!({"novel": 1})));
    assert_eq!(outline(&decide(&original, &newer)), "");
    let changed = with(newer, json!({"status": {"podIP": "10.0.0.1"}}));
    assert_eq!(body(&decide(&original, &changed), 0)["status"]["containerStatuses"][0]["novel"], 1);
}

#[test]
fn no_shape_of_pod_panics_a_decision() {
    let container = json!({
        "name": "app", "image": "i", "resources": {"limits": {"cpu": "1"}},
        "env": [{"valueFrom": {"fieldRef": {"fieldPath": "metadata.labels"}, "secretKeyRef": {"name": "s", "optional": true}}}],
    });
    let rich = pod(json!({
        "containers": [container], "ephemeralContainers": [container], "tolerations": [{"key": "k"}],
        "schedulingGates": [{"name": "g"}], "readinessGates": [{"conditionType": "x"}], "nodeSelector": {"a": "b"},
        "affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"namespaceSelector": {}}]}},
    }));
    let status = json!({"status": {"conditions": [{"type": "x"}], "containerStatuses": [{"name": "app", "state": {}}]}});
    let pair = [with(running(rich.clone()), status.clone()), with(running(copy(&rich)), status)];
    let mut random = fastrand::Rng::with_seed(5);
    let mut decided = 0;
    for _ in 0..1500 {
        let [original, copy] = pair.clone().map(|mut pod| {
            let path = format!(
                "{}{}",
                random.choice(["spec", "status"]).unwrap(),
                ".*".repeat(random.usize(..6))
            );
            visit(&mut pod, &path, &mut |value| {
                if random.u8(..4) == 0 {
                    *value = random
                        .choice([json!(null), json!(i64::MAX), json!("x"), json!([1]), json!({})])
                        .unwrap();
                }
            });
            pod
        });
        decided +=
            world(Some(&original), random.bool().then_some(&copy)).decide(&item()).steps.len();
    }
    assert!(decided > 500, "{decided}");
}

#[test]
fn a_pod_waits_for_the_copy_of_its_pairs_own_dns_service_and_is_given_that_address() {
    let mut world = world(Some(&pod(json!({}))), None);
    world.settings.resolver = Some(crate::Resolver::Own(sublet_cluster::Key::new("shop", "dns")));
    assert_eq!(outline(&world.decide(&item())), "wait Service");
    let service = original("dns", json!({"spec": {"clusterIP": "10.96.0.53"}}));
    world.put(Side::Super, &crate::resources::SERVICES, &copy_of(&service));
    assert_eq!(world.created(&item())["spec"]["dnsConfig"]["nameservers"], json!(["10.96.0.53"]));
}

#[test]
fn only_a_pod_whose_address_would_be_reported_late_gets_an_init_container() {
    use crate::json::{items, text};

    let plain =
        |name: &str| json!({"name": name, "image": "app:1", "resources": {"limits": {"cpu": "1"}}});
    let hooked = |program: &str| json!({"name": "hooked", "image": "hooked:1", "lifecycle": {"postStart": {"exec": {"command": [program]}}}});
    for (spec, pause_image, expected) in [
        (json!({"containers": [hooked("/bin/sh")]}), None, "sublet-address=hooked:1"),
        (
            json!({"containers": [plain("a"), hooked("sh")]}),
            Some("pause"),
            "sublet-address=hooked:1",
        ),
        (json!({"containers": [hooked("/tools/sh")]}), Some("pause"), "sublet-address=pause"),
        (json!({"containers": [plain("a"), plain("b")]}), Some("pause"), "sublet-address=pause"),
        (
            json!({"initContainers": [hooked("run")]}),
            Some("pause"),
            "sublet-address=pause hooked=hooked:1",
        ),
        (json!({"containers": [plain("a"), plain("b")]}), None, ""),
        (
            json!({"initContainers": [plain("a")], "containers": [hooked("run"), plain("b")]}),
            Some("pause"),
            "a=app:1",
        ),
        (json!({"containers": [plain("sublet-address"), plain("b")]}), Some("pause"), ""),
        (json!({"containers": [hooked("sh")], "dnsPolicy": "Default"}), Some("pause"), ""),
        (json!({}), Some("pause"), ""),
    ] {
        let mut world = world(Some(&pod(spec.clone())), None);
        world.settings.resolver = Some(crate::Resolver::Address([10, 96, 0, 53].into()));
        world.settings.pause_image = pause_image.map(Into::into);
        let copy = world.created(&item());
        let described = |container: &Value| {
            format!("{}={}", text(&container["name"]), text(&container["image"]))
        };
        let first: Vec<_> = items(&copy["spec"]["initContainers"]).iter().map(described).collect();
        assert_eq!(first.join(" "), expected, "{spec}");
    }
}

#[test]
fn sublets_init_container_neither_holds_a_pods_size_nor_hides_why_it_cannot_start() {
    let size = json!({"requests": {"cpu": "2", "memory": "32Mi"}, "limits": {"cpu": "2"}});
    let containers =
        ["a", "b"].map(|name| json!({"name": name, "image": "app:1", "resources": size}));
    let original = pod(json!({"containers": containers}));
    let mut world = world(Some(&original), None);
    world.settings.resolver = Some(crate::Resolver::Address([10, 96, 0, 53].into()));
    world.settings.pause_image = Some("pause".into());
    let copy = world.created(&item());
    let small = json!({"requests": {"cpu": "100m", "memory": "32Mi"}, "limits": {"cpu": "100m"}});
    assert_eq!(copy["spec"]["initContainers"][0]["resources"], small);

    let waiting =
        |name: &str, reason: &str| json!({"name": name, "state": {"waiting": {"reason": reason}}});
    let status = json!({
        "phase": "Pending", "initContainerStatuses": [waiting("sublet-address", "ErrImagePull")],
        "containerStatuses": [waiting("a", "PodInitializing")],
    });
    world.put(Side::Super, &PODS, &with(copy, json!({"status": status})));
    let decision = world.decide(&item());
    assert_eq!(
        body(&decision, 0)["status"],
        json!({"containerStatuses": [waiting("a", "ErrImagePull")]})
    );
}

#[test]
fn a_copy_that_is_late_holds_a_pod_back_for_long_only_if_a_kubelet_would_start_nothing_without() {
    let reader = json!({"name": "app", "envFrom": [{"configMapRef": {"name": "settings"}}]});
    let mounter = json!({"name": "app", "volumeMounts": [{"name": "v"}]});
    let other = json!({"name": "other"});
    let volumes = json!([{"name": "v", "configMap": {"name": "settings"}}]);
    for (spec, after_a_minute) in [
        (json!({"containers": [reader]}), "wait ConfigMap"),
        (json!({"initContainers": [reader], "containers": [other]}), "wait ConfigMap"),
        (json!({"containers": [mounter], "volumes": volumes}), "wait ConfigMap"),
        (json!({"initContainers": [other], "containers": [reader]}), "create Super"),
        (json!({"containers": [reader, other]}), "create Super"),
        (json!({"volumes": volumes}), "create Super"),
    ] {
        let mut world = world(Some(&pod(spec.clone())), None);
        world.put(Side::Tenant, &CONFIG_MAPS, &original("settings", json!({})));
        assert_eq!(outline(&world.decide(&item())), "wait ConfigMap", "{spec}");
        world.circumstances.waited = std::time::Duration::from_mins(1);
        assert_eq!(outline(&world.decide(&item())), after_a_minute, "{spec}");
    }
}

#[test]
fn a_copy_is_safe_to_evict_only_if_the_autoscaler_would_find_its_original_so() {
    let key = "cluster-autoscaler.kubernetes.io/safe-to-evict";
    for (volume, dispensable, expected) in [
        (json!({"emptyDir": {}}), "", None),
        (json!({"emptyDir": {}}), "cache,v", Some("true")),
        (json!({"emptyDir": {"medium": "Memory"}}), "", Some("true")),
    ] {
        let metadata = json!({
            "ownerReferences": [{"kind": "ReplicaSet", "controller": true}],
            "annotations": {format!("{key}-local-volumes"): dispensable},
        });
        let volumes = [with(volume, json!({"name": "v"}))];
        let original = with(pod(json!({"volumes": volumes})), json!({"metadata": metadata}));
        assert_eq!(marks::annotation(&copy(&original), key), expected, "{original}");
    }
}

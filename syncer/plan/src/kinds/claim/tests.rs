use serde_json::{Value, json};

use super::{FINALIZER, PROTECTION, item};
use crate::{
    Decision, Gone, Item, Side,
    fixture::{World, body, copy_of, original, outline, terminating, with},
    resources::{
        CLAIMS, CONFIG_MAPS, NAMESPACES, PODS, SECRETS, SERVICE_ACCOUNTS, STORAGE_CLASSES, VOLUMES,
    },
};

fn claim(finalizers: &[&str], spec: Value) -> Value {
    let spec = with(
        json!({"storageClassName": "fast", "resources": {"requests": {"storage": "1Gi"}}}),
        spec,
    );
    original(
        "data",
        json!({"metadata": {"finalizers": finalizers}, "spec": spec, "status": {"phase": "Pending"}}),
    )
}

fn provided() -> Value {
    claim(&[PROTECTION, FINALIZER], json!({}))
}

fn world(original: Option<&Value>, copy: Option<&Value>) -> World {
    let mut world = World::new();
    for (name, public) in [("fast", "true"), ("private", "false")] {
        let labels = json!({"tenancy.x-k8s.io/super.public": public});
        let class = json!({"metadata": {"name": name, "uid": name, "resourceVersion": "1", "labels": labels}});
        world.put(Side::Super, &STORAGE_CLASSES, &class);
    }
    world.put_both(&CLAIMS, original, copy);
    world
}

fn decide(world: &World) -> Decision {
    world.decide(&item("shop", "data"))
}

fn copy() -> Value {
    with(
        world(Some(&provided()), None).created(&item("shop", "data")),
        json!({"status": {"phase": "Pending"}}),
    )
}

fn bound(claim: Value) -> Value {
    with(claim, json!({"status": {"phase": "Bound", "capacity": {"storage": "1Gi"}}}))
}

fn stand_in(policy: &str) -> Value {
    let made = world(Some(&provided()), Some(&bound(copy()))).created(&item("shop", "data"));
    with(made, json!({"spec": {"persistentVolumeReclaimPolicy": policy}}))
}

#[test]
fn a_copy_is_made_after_the_finalizer_and_only_from_what_is_the_tenants() {
    let asking = |spec| claim(&[FINALIZER], spec);
    for (original, expected) in [
        (claim(&[PROTECTION], json!({})), "patch Tenant"),
        (provided(), "create Super"),
        (claim(&[PROTECTION], json!({"volumeName": "someone-elses"})), "refuse"),
        (asking(json!({"selector": {}})), "refuse"),
        (asking(json!({"storageClassName": ""})), "refuse"),
        (asking(json!({"storageClassName": null})), "wait"),
        (asking(json!({"storageClassName": "private"})), "wait StorageClass"),
        (
            with(
                provided(),
                json!({"metadata": {"annotations": {"volume.beta.kubernetes.io/storage-class": "private"}}}),
            ),
            "wait StorageClass",
        ),
        (
            asking(json!({"dataSource": {"kind": "PersistentVolumeClaim", "name": "other"}})),
            "wait PersistentVolumeClaim",
        ),
        (
            asking(
                json!({"dataSourceRef": {"kind": "PersistentVolumeClaim", "name": "x", "namespace": "far"}}),
            ),
            "refuse",
        ),
        (asking(json!({"dataSource": {"kind": "VolumeSnapshot", "name": "x"}})), "refuse"),
    ] {
        assert_eq!(outline(&decide(&world(Some(&original), None))), expected, "{original}");
    }
    let mut lost = world(Some(&provided()), None);
    lost.put(Side::Tenant, &VOLUMES, &stand_in("Delete"));
    assert_eq!(outline(&decide(&lost)), "confirm");
    lost.confirm_gone("uid-data");
    assert_eq!(outline(&decide(&lost)), "refuse");
}

#[test]
fn a_copy_is_deleted_only_after_a_deliberate_deletion_has_passed_protection() {
    let ending = |finalizers: &[&str]| Some(terminating(claim(finalizers, json!({}))));
    let reborn = Some(with(provided(), json!({"metadata": {"uid": "another"}})));
    for (original, copy, policy, expected) in [
        (ending(&[PROTECTION, FINALIZER]), Some(copy()), "Delete", "wait"),
        (ending(&[FINALIZER]), Some(copy()), "Delete", "delete Super"),
        (ending(&[FINALIZER]), Some(copy()), "Retain", "patch Tenant"),
        (ending(&["example.test/other"]), Some(copy()), "Delete", ""),
        (ending(&[FINALIZER]), Some(terminating(copy())), "Delete", "wait"),
        (ending(&[FINALIZER]), None, "Delete", "patch Tenant"),
        (Some(provided()), Some(terminating(copy())), "Delete", "wait"),
        (None, Some(copy()), "Delete", "hold"),
        (reborn, Some(copy()), "Delete", "hold"),
    ] {
        let mut world = world(original.as_ref(), copy.as_ref());
        world.put(Side::Tenant, &VOLUMES, &stand_in(policy));
        world.confirm_gone("uid-data");
        assert_eq!(outline(&decide(&world)), expected, "{original:?} {copy:?} {policy}");
    }
    assert_eq!(outline(&decide(&world(ending(&[FINALIZER]).as_ref(), None))), "confirm");
}

#[test]
fn letting_go_removes_no_other_finalizer() {
    let mut world = world(Some(&terminating(claim(&["a/b", FINALIZER, "c/d"], json!({})))), None);
    world.confirm_gone("uid-data");
    assert_eq!(body(&decide(&world), 0), json!({"metadata": {"finalizers": ["a/b", "c/d"]}}));
}

#[test]
fn a_request_grows_but_never_undoes_what_super_grew() {
    let sized = |claim: Value, asked: &str, has: &str| {
        with(
            bound(claim),
            json!({"spec": {"resources": {"requests": {"storage": asked}}}, "status": {"capacity": {"storage": has}}}),
        )
    };
    for (asked, sent, has, expected) in [
        ("2Gi", "1Gi", "1Gi", Some("2Gi")),
        ("1Gi", "5Gi", "5Gi", None),
        ("2Gi", "9Ti", "1Gi", Some("2Gi")),
    ] {
        let decision =
            decide(&world(Some(&sized(provided(), asked, has)), Some(&sized(copy(), sent, has))));
        assert_eq!(
            body(&decision, 0)["spec"]["resources"]["requests"]["storage"].as_str(),
            expected
        );
    }
}

#[test]
fn what_may_unlock_a_held_claim_is_held_too_unless_its_deletion_was_seen() {
    for (claim_original, kind, resource, name, witnessed, expected) in [
        (None, "Secret", &SECRETS, "key", false, "hold"),
        (None, "ConfigMap", &CONFIG_MAPS, "key", false, "hold"),
        (None, "Secret", &SECRETS, "key", true, "delete Super"),
        (None, "ConfigMap", &CONFIG_MAPS, "kube-root-ca.crt", false, "delete Super"),
        (Some(provided()), "Secret", &SECRETS, "key", false, "delete Super"),
    ] {
        let mut world = world(claim_original.as_ref(), Some(&copy()));
        let copy_name = world.settings.reserved.copy_name(kind, name);
        world.put(
            Side::Super,
            resource,
            &with(copy_of(&original(name, json!({}))), json!({"metadata": {"name": copy_name}})),
        );
        world.circumstances.absence.original =
            Some(Gone { uid: format!("uid-{name}").into(), witnessed });
        assert_eq!(
            outline(&world.decide(&Item::new(kind, "shop", name))),
            expected,
            "{kind} {name} {witnessed}"
        );
    }
}

#[test]
fn a_namespace_with_a_held_claim_stays_and_takes_no_new_claim_until_it_is_re_marked() {
    let mut world = world(None, Some(&copy()));
    world.remove(Side::Tenant, &NAMESPACES, "", "shop");
    world.confirm_gone("uid-shop");
    assert_eq!(outline(&world.decide(&Item::new("Namespace", "", "shop"))), "wait");

    let mut world = self::world(Some(&provided()), None);
    world.put(
        Side::Tenant,
        &NAMESPACES,
        &json!({"metadata": {"name": "shop", "uid": "recreated", "resourceVersion": "7"}}),
    );
    assert_eq!(outline(&decide(&world)), "wait Namespace");
}

#[test]
fn no_pod_starts_on_a_claim_that_the_tenant_bound_to_another_claims_stand_in() {
    let volumes = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    let pod =
        original("db", json!({"spec": {"containers": [{"name": "app"}], "volumes": volumes}}));
    for (owner, expected) in [("data", "create Super"), ("older", "wait PersistentVolumeClaim")] {
        let volume = with(
            stand_in("Retain"),
            json!({"metadata": {"annotations": {crate::marks::OWNER: owner}}}),
        );
        let claim = with(provided(), json!({"spec": {"volumeName": volume["metadata"]["name"]}}));
        let mut world = world(Some(&claim), Some(&bound(copy())));
        world.put(Side::Tenant, &VOLUMES, &volume);
        world.put(Side::Tenant, &PODS, &pod);
        world.put(Side::Super, &SERVICE_ACCOUNTS, &copy_of(&original("default", json!({}))));
        assert_eq!(outline(&world.decide(&Item::new("Pod", "shop", "db"))), expected);
    }
}

#[test]
fn a_stand_in_that_is_freed_for_other_claims_is_reserved_again() {
    // A restore from a backup takes away only the UID.
    for (reference, expected) in [
        (Value::Null, "patch Tenant"),
        (json!({"name": "other", "uid": null}), "patch Tenant"),
        (json!({"uid": null}), ""),
    ] {
        let volume = with(
            stand_in("Retain"),
            json!({"spec": {"claimRef": reference}, "status": {"phase": "Available"}}),
        );
        let mut world = World::new();
        world.put(Side::Tenant, &VOLUMES, &volume);
        assert_eq!(
            outline(&world.decide(&Item::new("PersistentVolume", "", "pvc-uid-data"))),
            expected,
            "{reference}"
        );
    }
}

#[test]
fn a_claim_that_has_no_public_class_is_told_the_label() {
    for class in [Value::Null, json!("private")] {
        let claim = claim(&[], json!({"storageClassName": class}));
        let why = decide(&world(Some(&claim), None)).steps.remove(0).why;
        assert!(why.contains("tenancy.x-k8s.io/super.public=true"), "{why}");
    }
}

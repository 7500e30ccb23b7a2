use serde_json::{Value, json};
use sublet_cluster::Resource;

use crate::{
    Item, Side,
    fixture::{World, body, original, outline, with},
    resources::SECRETS,
};

fn item() -> Item {
    Item::new("Widget.example.test", "shop", "w")
}

#[expect(clippy::needless_pass_by_value, reason = "tables read better without `&`")]
fn world(spec: Value, copy: Option<&Value>) -> World {
    let mut world = World::new();
    world.settings.allow.domains.insert("acme.test".into());
    let references = json!([
        {"path": "spec.ca", "kind": "ConfigMap"},
        {"path": "spec.parents.*", "kind": "Namespace", "shared": ["gateways"]},
        {"path": "spec.from", "kind": "NamespaceSelector"},
        {"path": "spec.hosts.*", "kind": "Hostname"},
        {"path": "spec.claim", "kind": "PersistentVolumeClaim"},
        {"path": "spec.content", "kind": "Forbidden"},
    ]);
    let replies = json!([{"path": "spec.secret", "kind": "Secret", "annotation": "made-for"}]);
    let config = json!({"group": "example.test", "kind": "Widget", "references": references, "replies": replies});
    world.add_custom_kind(config);
    world.put_both(
        Resource::custom("tests", "example.test", "Widget"),
        Some(&original("w", json!({"spec": spec}))),
        copy,
    );
    world
}

#[test]
fn every_reference_is_rewritten_to_stay_inside_the_tenant() {
    let spec =
        json!({"ca": "kube-root-ca.crt", "parents": ["db", "gateways"], "from": {}, "novel": 1});
    let confined = json!({"matchLabels": {"tenancy.x-k8s.io/cluster": "acme-822b33"}});
    let expected = json!({"ca": "tenant-kube-root-ca.crt", "parents": ["acme-822b33-db", "gateways"], "from": confined, "novel": 1});
    assert_eq!(body(&world(spec, None).decide(&item()), 0)["spec"], expected);
}

#[test]
fn what_is_not_the_tenants_is_refused_and_a_copy_that_has_it_goes() {
    let good = json!({"hosts": ["a.acme.test"]});
    let bad = json!({"hosts": ["globex.test"]});
    let copy = world(good.clone(), None).created(&item());
    for (spec, copy, expected) in [
        (good, Some(copy.clone()), ""),
        (bad.clone(), None, "refuse"),
        (bad.clone(), Some(copy.clone()), "refuse"),
        (bad.clone(), Some(with(copy, json!({"spec": bad}))), "delete Super"),
        (json!({"content": "someone-elses"}), None, "refuse"),
        (json!({"claim": "held"}), None, "wait PersistentVolumeClaim"),
    ] {
        assert_eq!(
            outline(&world(spec.clone(), copy.as_ref()).decide(&item())),
            expected,
            "{spec}"
        );
    }
}

#[test]
fn a_reply_comes_up_only_if_both_the_tenant_and_supers_controller_name_each_other() {
    let made_for = |name: &str| json!({"annotations": {"made-for": name}});
    for (asked, metadata, kind, expected) in [
        ("tls", made_for("w"), "Opaque", "create Tenant"),
        (
            "tls",
            json!({"ownerReferences": [{"kind": "Widget", "name": "w"}]}),
            "Opaque",
            "create Tenant",
        ),
        ("tls", json!({}), "Opaque", ""),
        ("tls", made_for("another"), "Opaque", ""),
        ("other", made_for("w"), "Opaque", ""),
        ("tls", made_for("w"), "kubernetes.io/service-account-token", ""),
    ] {
        let spec = json!({"secret": asked});
        let mut world = world(spec.clone(), Some(&self::world(spec, None).created(&item())));
        let place = with(metadata, json!({"namespace": "acme-822b33-shop"}));
        world.put(
            Side::Super,
            &SECRETS,
            &original("tls", json!({"metadata": place, "type": kind})),
        );
        assert_eq!(
            outline(&world.decide(&Item::new("ShownSecret", "shop", "tls"))),
            expected,
            "{asked} {place} {kind}"
        );
    }
}

#[test]
fn a_backend_in_another_of_the_tenants_namespaces_may_not_be_an_external_name_either() {
    let references = json!([
        {"path": "spec.to.*.name", "kind": "Service"}, {"path": "spec.to.*.namespace", "kind": "Namespace"},
    ]);
    for (namespace, expected) in [("other", "refuse"), ("third", "create Super")] {
        let mut world = World::new();
        world.add_custom_kind(
            json!({"group": "example.test", "kind": "Widget", "references": references}),
        );
        let route =
            original("w", json!({"spec": {"to": [{"name": "ext", "namespace": namespace}]}}));
        world.put(Side::Tenant, Resource::custom("tests", "example.test", "Widget"), &route);
        let service = json!({"metadata": {"namespace": "other"}, "spec": {"type": "ExternalName"}});
        world.put(Side::Tenant, &crate::resources::SERVICES, &original("ext", service));
        assert_eq!(outline(&world.decide(&item())), expected);
    }
}

//! Whatever shape a server gives an object of any kind, no decision panics. `SUBLET_FUZZ_ROUNDS`
//! makes it longer. Nor does any text in the marks, field paths and refusals that decisions parse.

use serde_json::{Value, json};

use super::service::admission::Admission;
use crate::{
    Action, Item, Kinds, Side, Step,
    fixture::{World, copy_of, original, settings, with},
    json::visit,
    registration::node_port_range,
    resources::{PODS, SERVICE_ACCOUNTS, SERVICES},
};

/// One object that has what every kind looks at.
fn everything() -> Value {
    let peer = json!({"ipBlock": {"cidr": "10.0.0.0/8", "except": ["10.1.0.0/16"]}, "namespaceSelector": {"matchLabels": {"a": "b"}}});
    let port =
        json!({"name": "dns", "port": 53, "endPort": 54, "protocol": "UDP", "nodePort": 30_053});
    let resources = json!({"requests": {"cpu": "1", "storage": "1Gi"}});
    let spec = json!({
        "type": "LoadBalancer", "clusterIP": "10.96.0.9", "externalIPs": ["192.0.2.1"], "ports": [port], "maxUnavailable": "5%",
        "ingress": [{"from": [peer], "ports": [port]}], "egress": [{"to": [peer], "ports": [port]}], "podSelector": {},
        "ingressClassName": "it", "rules": [{"host": "a.test"}], "tls": [{"secretName": "it"}], "storageClassName": "it",
        "resources": resources, "containers": [{"name": "app", "resources": resources}], "tolerations": [{"operator": "Exists"}],
        "conversion": {"strategy": "Webhook"}, "versions": [{"name": "v1", "served": true}], "taints": [{"key": "k"}],
    });
    let status = json!({"phase": "Bound", "observedGeneration": 1, "storedVersions": ["v0"], "loadBalancer": {"ingress": [{}]}});
    let labels = json!({"tenancy.x-k8s.io/super.public": "true"});
    let endpoints = json!([{"addresses": ["10.0.0.1", {"ip": "10.0.0.2"}]}]);
    original(
        "it",
        json!({"metadata": {"labels": labels}, "spec": spec, "status": status, "subsets": endpoints, "endpoints": endpoints}),
    )
}

fn world() -> World {
    let mut world = World::new();
    let references: Value = ["Secret", "Namespace", "NamespaceSelector", "Service"]
        .map(|kind| json!({"path": "spec.*.*", "kind": kind}))
        .into();
    let custom = json!({"group": "a.test", "kind": "It", "references": references, "replies": [{"path": "spec.type", "kind": "Secret"}]});
    world.add_custom_kind(custom);
    world.settings.policy.network =
        serde_json::from_value(json!({"to": [{"cidr": "10.1.0.0/15", "ports": [53]}]})).unwrap();
    world.settings.policy.limits =
        serde_json::from_value(json!({"default": {"cpu": "2"}})).unwrap();
    world.settings.allow.domains.insert("*".into());
    world
}

#[test]
fn no_shape_of_any_kind_panics_a_decision() {
    let rounds = std::env::var("SUBLET_FUZZ_ROUNDS").map_or(15, |rounds| rounds.parse().unwrap());
    let odd = [
        json!(null),
        json!(i64::MIN),
        json!(u64::MAX),
        json!(-0.5),
        json!("é/1e999"),
        json!([[]]),
        json!({"": {}}),
        json!(true),
    ];
    let mut random = fastrand::Rng::with_seed(10);
    let kinds = Kinds::for_pair(&world().settings);
    let mut decided = 0;
    for kind in (0..rounds).flat_map(|_| kinds.iter()) {
        let mut world = world();
        for (side, mut object) in
            [(Side::Tenant, everything()), (Side::Super, copy_of(&everything()))]
        {
            let path = format!(
                "{}{}",
                random
                    .choice(["spec", "status", "subsets", "endpoints", "metadata.labels"])
                    .unwrap(),
                ".*".repeat(random.usize(..6))
            );
            visit(&mut object, &path, &mut |value| {
                if random.u8(..4) == 0 {
                    *value = odd[random.usize(..odd.len())].clone();
                }
            });
            let key = kind.locate(side, &sublet_cluster::Key::new("shop", "it"), &world.settings);
            if side == Side::Tenant || random.bool() {
                world.put(
                    side,
                    kind.resource(side),
                    &with(
                        object,
                        json!({"metadata": {"namespace": key.namespace(), "name": key.name()}}),
                    ),
                );
            }
        }
        decided += world.decide(&Item::new(kind.name, "shop", "it")).steps.len();
    }
    assert!(decided > rounds * 10, "{decided}");
}

/// The first line is the key of an annotation, which the original and the copy both get. The rest is
/// its value, and also what a variable refers to and what super has said.
#[test]
fn fuzz_marks() {
    bolero::check!(name = "marks").with_iterations(0).for_each(|bytes: &[u8]| {
        let Some((key, text)) = str::from_utf8(bytes).ok().and_then(|it| it.split_once('\n')) else {
            return;
        };
        let variable = json!({"name": "A", "valueFrom": {"fieldRef": {"fieldPath": text}}});
        let pod = json!({"nodeName": "n1", "containers": [{"name": "app", "image": "i", "env": [variable]}]});
        let service = json!({"type": "NodePort", "clusterIP": "10.96.0.9", "ports": [{"port": 80, "nodePort": 30_001}]});
        let request = json!({"namespace": "shop", "uid": "1", "object": original("it", json!({"spec": service}))});
        if let Some(mut admission) = Admission::of(&request, &settings(), |_| Value::Null) {
            let tries = (0..10).take_while(|_| admission.yield_to(text)).count();
            assert!(tries <= 2, "it has only an address and a port to give up");
        }
        assert!(node_port_range(text).is_none() || text.contains("valid ports is "));

        let marked = json!({"metadata": {"annotations": {key: text}}});
        let refused = json!({"type": "PodScheduled", "reason": "Unschedulable", "message": text});
        let waiting = json!({"spec": {"nodeName": null}, "status": {"conditions": [refused]}});
        for (resource, spec) in [(&PODS, pod), (&SERVICES, service)] {
            let wanted = with(original("it", json!({"spec": spec})), marked.clone());
            let copy = with(with(copy_of(&wanted), marked.clone()), waiting.clone());
            for (copy, tenant_schedules) in [(None, false), (Some(&copy), false), (Some(&copy), true)] {
                let mut world = World::new();
                world.settings.tenant_schedules = tenant_schedules;
                world.put(Side::Super, &SERVICE_ACCOUNTS, &copy_of(&original("default", json!({}))));
                world.put_both(resource, Some(&wanted), copy);
                let kind = if *resource == PODS { "Pod" } else { "Service" };
                let decision = world.decide(&Item::new(kind, "shop", "it"));
                let ends_original = |step: &Step| {
                    step.is_delete() && matches!(step.action, Action::Write { side: Side::Tenant, .. })
                };
                assert!(!decision.steps.iter().any(ends_original), "{decision:?}");
            }
        }
    });
}

use serde_json::{Value, json};

use super::{admission::Admission, item};
use crate::{
    Item, Side,
    fixture::{NOW, World, body, copy_of, original, outline, with},
    json::{items, visit},
    marks::{self, ASKED_NODE_PORTS, REAL_ADDRESS, RESERVED_AT, RESERVED_FOR, UID},
    resources::{ENDPOINT_SLICES, ENDPOINTS, NODES, PODS, SERVICES},
};

fn service(spec: Value) -> Value {
    let base = json!({"type": "ClusterIP", "clusterIP": "10.96.16.5", "ports": [{"port": 80, "protocol": "TCP"}]});
    original("web", json!({"spec": with(base, spec)}))
}

fn world(original: &Value, copy: Option<&Value>) -> World {
    let mut world = World::new();
    world.settings.service_range = "10.96.16.0/20".parse().ok();
    world.put_both(&SERVICES, Some(original), copy);
    world
}

fn copy(original: &Value) -> Value {
    world(original, None).created(&item("shop", "web"))
}

#[test]
fn a_copy_asks_for_its_originals_address_only_within_the_pairs_range() {
    for (own, asked) in
        [("10.96.16.5", json!("10.96.16.5")), ("10.96.0.5", Value::Null), ("None", json!("None"))]
    {
        assert_eq!(copy(&service(json!({"clusterIP": own})))["spec"]["clusterIP"], asked);
    }
}

#[test]
fn each_change_of_type_has_its_step() {
    let told = |service: Value| {
        with(service, json!({"metadata": {"annotations": {REAL_ADDRESS: "10.96.16.5"}}}))
    };
    let plain = service(json!({}));
    let headless = service(json!({"clusterIP": "None"}));
    let external =
        service(json!({"type": "ExternalName", "externalName": "a.test", "clusterIP": null}));
    let selecting = |app: &str| service(json!({"selector": {"app": app}}));
    for (before, after, expected) in [
        (&selecting("a"), told(plain.clone()), "create Super"),
        (&selecting("a"), told(selecting("b")), "patch Super"),
        (&plain, plain.clone(), "patch Tenant"),
        (&plain, told(plain.clone()), ""),
        (&plain, told(external.clone()), "patch Super"),
        (&external, plain.clone(), "patch Super"),
        (&external, headless.clone(), "patch Super"),
        (&plain, told(headless.clone()), "delete Super"),
        (&headless, plain.clone(), "delete Super, patch Tenant"),
    ] {
        assert_eq!(
            outline(&world(&after, Some(&copy(before))).decide(&item("shop", "web"))),
            expected,
            "{before} {after}"
        );
    }
}

#[test]
fn a_load_balancer_gets_node_ports_if_it_names_one() {
    for (node_port, allocates) in [(json!({"nodePort": 30_099}), true), (json!({}), false)] {
        let ports = [with(json!({"port": 80, "protocol": "TCP"}), node_port)];
        let original = service(
            json!({"type": "LoadBalancer", "allocateLoadBalancerNodePorts": false, "ports": ports}),
        );
        assert_eq!(copy(&original)["spec"]["allocateLoadBalancerNodePorts"], allocates);
    }
}

fn with_node_ports(ports: &[(u16, u16)]) -> Value {
    let port = |(port, node_port): &(u16, u16)| json!({"port": port, "protocol": "TCP", "nodePort": node_port});
    json!({"type": "NodePort", "ports": ports.iter().map(port).collect::<Value>()})
}

#[test]
fn a_copy_asks_once_for_a_new_node_port_that_is_allowed_and_otherwise_keeps_its_own() {
    let before = service(with_node_ports(&[(80, 30_001)]));
    let allocated = with(copy(&before), json!({"spec": with_node_ports(&[(80, 31_111)])}));
    let released =
        with(allocated.clone(), json!({"metadata": {"annotations": {ASKED_NODE_PORTS: null}}}));
    for (copy, ports, is_hardened, expected) in [
        (&allocated, &[(80, 30_001)][..], false, json!([31_111])),
        (&allocated, &[(80, 30_002)], false, json!([30_002])),
        (&allocated, &[(80, 30_002)], true, json!([31_111])),
        (&allocated, &[(443, 30_002), (80, 30_001)], false, json!([30_002, 31_111])),
        (&allocated, &[(443, 31_111), (80, 30_002)], true, json!([31_111, null])),
        (&released, &[(80, 30_001)], false, json!([31_111])),
    ] {
        let mut world = world(&service(with_node_ports(ports)), Some(copy));
        world.settings.hardened = is_hardened;
        world.settings.policy.quota =
            serde_json::from_value(json!({"services.nodeports": "9"})).unwrap();
        let decision = world.decide(&item("shop", "web"));
        let after = if outline(&decision).starts_with("patch Super") {
            with(copy.clone(), body(&decision, 0))
        } else {
            copy.clone()
        };
        assert_eq!(
            json!(
                items(&after["spec"]["ports"]).iter().map(|it| &it["nodePort"]).collect::<Vec<_>>()
            ),
            expected,
            "{ports:?}"
        );
    }
}

#[test]
fn a_reservation_becomes_the_copy_of_its_own_service_or_goes_when_it_is_old() {
    let reserved = |at: &str| {
        let mut reservation = copy_of(&service(json!({})));
        for (key, value) in [(UID, ""), (RESERVED_FOR, "shop/web"), (RESERVED_AT, at)] {
            marks::annotate(&mut reservation, key, value);
        }
        reservation
    };
    let long_ago = "2001-01-01T00:00:00Z";
    for (original, at, expected) in [
        (None, NOW, ""),
        (None, long_ago, "delete Super"),
        (Some(service(json!({}))), long_ago, "patch Super"),
        (Some(service(json!({"clusterIP": "10.96.16.6"}))), NOW, "delete Super"),
    ] {
        let mut world = World::new();
        world.put_both(&SERVICES, original.as_ref(), Some(&reserved(at)));
        let decision = world.decide(&item("shop", "web"));
        assert_eq!(outline(&decision), expected, "{original:?} {at}");
        assert_eq!(decision.requeue_at.is_some(), expected.is_empty());
    }
}

#[test]
fn only_a_new_pick_that_is_in_use_is_worth_asking_for_again() {
    let in_use = "Invalid value: 30001: provided port is already allocated";
    let out_of_range = "Invalid value: 30001: provided port is not in the valid range";
    let given = service(with_node_ports(&[(80, 31_000)]));
    let replaced =
        with(given.clone(), json!({"metadata": {"annotations": {marks::REPLACED: "30001=31000"}}}));
    for (old, refusal, expected) in [
        (&Value::Null, in_use, true),
        (&given, in_use, true),
        (&replaced, in_use, false),
        (&Value::Null, out_of_range, false),
        (&Value::Null, "Invalid value: 30002: provided port is already allocated", false),
    ] {
        let object = service(with_node_ports(&[(80, 30_001)]));
        let request = json!({"namespace": "shop", "object": object, "oldObject": old});
        let admission = Admission::of(&request, &crate::fixture::settings(), |_| Value::Null);
        assert_eq!(admission.unwrap().may_come_free(refusal), expected, "{refusal} after {old}");
    }
}

#[test]
fn no_shape_of_review_panics_an_admission() {
    let spec = with(
        with_node_ports(&[(80, 30_001)]),
        json!({"type": "LoadBalancer", "externalTrafficPolicy": "Local"}),
    );
    let whole = json!({"namespace": "shop", "uid": "1", "object": service(spec), "oldObject": service(json!({}))});
    let paths = [
        "object",
        "object.*",
        "object.spec.*",
        "object.spec.ports.*",
        "object.spec.ports.*.*",
        "oldObject",
        "oldObject.spec.*",
    ];
    let shapes = [Value::Null, json!(7), json!("é"), json!([]), json!([7]), json!({})];
    let settings = crate::fixture::settings();
    let mut random = fastrand::Rng::with_seed(14);
    let mut answered = 0;
    for _ in 0..2000 {
        let mut request = whole.clone();
        visit(&mut request, random.choice(paths).unwrap(), &mut |value| {
            if random.u8(..3) == 0 {
                value.clone_from(random.choice(&shapes).unwrap());
            }
        });
        let Some(mut admission) = Admission::of(&request, &settings, |_| Value::Null) else {
            continue;
        };
        admission.yield_to("Invalid value: 30001: taken");
        admission.reserve(&admission.key, &settings, NOW.parse().unwrap());
        admission.fill(
            &["10.96.0.9".parse().unwrap()],
            &service(with_node_ports(&[(1, 2), (3, 4)])),
            |_| true,
        );
        answered += usize::from(admission.answer()["patch"].is_string());
    }
    assert!(answered > 1000, "{answered}");
}

#[test]
fn an_endpoint_is_a_pod_of_the_pairs_a_listed_address_or_an_outside_one() {
    for (address, allowed) in [
        ("10.1.0.7", true),
        ("10.1.0.8", false),
        ("10.9.0.1", true),
        ("192.0.2.1", true),
        ("192.0.2.9", false),
        ("100.64.0.1", false),
        ("::ffff:10.1.0.8", false),
        ("db.example.test", false),
    ] {
        let mut world = World::new();
        world.settings.allow.endpoint_addresses = vec!["10.9.0.0/16".parse().unwrap()];
        let running = |ip: &str| {
            original("db", json!({"status": {"phase": "Running", "podIPs": [{"ip": ip}]}}))
        };
        world.put_both(&PODS, Some(&running("10.1.0.8")), Some(&copy_of(&running("10.1.0.7"))));
        world.put(
            Side::Super,
            &NODES,
            &original("n1", json!({"status": {"addresses": [{"address": "192.0.2.9"}]}})),
        );
        world.put(
            Side::Tenant,
            &ENDPOINT_SLICES,
            &original("db", json!({"endpoints": [{"addresses": [address]}]})),
        );
        let decision = world.decide(&Item::new("EndpointSlice", "shop", "db"));
        assert_eq!(
            (!body(&decision, 0)["endpoints"].is_null(), decision.withheld.is_empty()),
            (allowed, allowed),
            "{address}"
        );
    }
}

#[test]
fn endpoints_go_down_only_for_a_service_with_no_selector() {
    for (selector, expected) in [(Value::Null, "create Super"), (json!({"app": "web"}), "")] {
        let service = service(json!({"selector": selector}));
        let mut world = world(&service, Some(&copy_of(&service)));
        world.put(Side::Tenant, &ENDPOINTS, &original("web", json!({})));
        assert_eq!(outline(&world.decide(&Item::new("Endpoints", "shop", "web"))), expected);
    }
}

use serde_json::{Value, json};
use sublet_cluster::Verb;

use super::MAX_RULES;
use crate::{
    Action, Item, Side,
    fixture::{World, body, copy_of, original, outline, with},
    guards::keys::{Carrier, label_key},
    json::items,
    resources::{NETWORK_POLICIES, PODS, SERVICE_ACCOUNTS},
};

fn item() -> Item {
    Item::new("NetworkPolicy", "shop", "own")
}

fn isolate(world: &mut World) {
    let network = json!({"to": [{"cidr": "192.0.2.0/24"}]});
    world.settings.policy.network = serde_json::from_value(network).unwrap();
}

#[test]
fn a_policy_that_grows_too_large_is_cut_short_and_at_last_only_denies() {
    let policy = original("own", json!({"spec": {"egress": vec![json!({}); MAX_RULES]}}));
    let mut world = World::new();
    world.put_both(&NETWORK_POLICIES, Some(&policy), Some(&copy_of(&policy)));
    isolate(&mut world);
    assert!(world.decide(&item()).withheld[0].starts_with("its last rules"));
    let withdrawal = world.withdraw(&item());
    assert_eq!(items(&body(&withdrawal, 0)["spec"]["egress"]).len(), MAX_RULES);
    let Action::Write { narrowings, .. } = &withdrawal.steps[0].action else { panic!() };
    let Verb::Patch { patch, .. } = &narrowings[0].verb else { panic!() };
    assert_eq!(patch["spec"], json!({"ingress": null, "egress": null}));
}

#[test]
fn a_refused_edit_sends_its_spec_alone_and_at_last_takes_all_rules() {
    let ingress = |port: u16| json!([{"ports": [{"port": port}]}]);
    let policy = |port| original("own", json!({"spec": {"ingress": ingress(port)}}));
    let mut world = World::new();
    world.put(Side::Tenant, &NETWORK_POLICIES, &policy(80));
    world.put(Side::Super, &NETWORK_POLICIES, &world.created(&item()));
    let edited = with(policy(443), json!({"metadata": {"labels": {"edited": "yes"}}}));
    world.put(Side::Tenant, &NETWORK_POLICIES, &edited);
    let decision = world.decide(&item());
    let Action::Write { narrowings, .. } = &decision.steps[0].action else { panic!() };
    let Verb::Patch { patch, .. } = &narrowings[0].verb else { panic!() };
    assert_eq!(patch["spec"], json!({"ingress": ingress(443)}));
    assert!(patch["metadata"]["labels"].is_null(), "{patch}");
    let Verb::Patch { patch, .. } = &narrowings[1].verb else { panic!() };
    assert_eq!(patch["spec"], json!({"ingress": null, "egress": null}));
}

#[test]
fn selectors_follow_a_label_that_is_taken_back() {
    let key = "security.istio.io/untrusted";
    let spec = |key: &str| {
        let trusted = json!({"matchExpressions": [{"key": key, "operator": "DoesNotExist"}]});
        json!({"podSelector": trusted, "ingress": [{"from": [{"podSelector": trusted}]}]})
    };
    let mut world = World::new();
    world.put(Side::Tenant, &NETWORK_POLICIES, &original("own", json!({"spec": spec(key)})));
    world.put(Side::Super, &NETWORK_POLICIES, &world.created(&item()));
    assert_eq!(outline(&world.withdraw(&item())), "");
    world.settings.hardened = true;
    let withheld = label_key(key, Carrier::Pod, &world.settings);
    assert_ne!(withheld, key);
    assert_eq!(body(&world.withdraw(&item()), 0)["spec"], spec(&withheld));
}

#[test]
fn without_isolation_a_pod_waits_for_the_copy_of_each_policy_that_selects_it() {
    let policy = original("own", json!({"spec": {"podSelector": {"matchLabels": {"app": "db"}}}}));
    let pod = original("web", json!({"spec": {"containers": [{}], "enableServiceLinks": false}}));
    for (app, copy, expected) in [
        ("db", None::<Value>, "wait NetworkPolicy"),
        ("db", Some(copy_of(&policy)), "create Super"),
        ("web", None, "create Super"),
    ] {
        let mut world = World::new();
        world.put(Side::Super, &SERVICE_ACCOUNTS, &copy_of(&original("default", json!({}))));
        world.put_both(&NETWORK_POLICIES, Some(&policy), copy.as_ref());
        let labelled = with(pod.clone(), json!({"metadata": {"labels": {"app": app}}}));
        world.put(Side::Tenant, &PODS, &labelled);
        assert_eq!(outline(&world.decide(&Item::new("Pod", "shop", "web"))), expected, "{app}");
    }
}

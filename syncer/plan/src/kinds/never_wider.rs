//! No copy is ever wider than its original and the pair's settings allow (rules 13 and 14).
//!
//! Each kind has a table of things that an original can ask for. The table alone says how each shows
//! in a copy and which setting allows it, so the test shares no logic with the guards.

use fastrand::Rng;
use serde_json::{Value, json};
use sublet_cluster::{Verb, Write};
use sublet_config::PodSecurity;

use crate::{
    Action, Decision, Item, Kinds, Settings, Side, View,
    fixture::{World, copy_of, original, settings, with},
    json::{apply, at, items, push, select},
    resources::{INGRESS_CLASSES, SERVICES},
};

const ROLE: &str = "eks.amazonaws.com/role-arn";
const SNIPPET: &str = "nginx.ingress.kubernetes.io/server-snippet";
const CLIENT_CA: &str = "nginx.ingress.kubernetes.io/auth-tls-secret";
const SOURCES: &str = "nginx.ingress.kubernetes.io/whitelist-source-range";
const RUN_LEVEL: &str = "openshift.io/run-level";

/// Which settings are loosened.
#[derive(Debug, Clone, Copy)]
struct Leeway(u8);

impl Leeway {
    const KEYS: u8 = 1;
    const ADDRESSES: u8 = 2;
    const DOMAIN: u8 = 4;
    const TRUST: u8 = 8;
    const QUOTA: u8 = 16;
    const NETWORK: u8 = 32;
    const PRIVILEGE: u8 = 64;

    fn has(self, any: u8) -> bool {
        self.0 & any != 0
    }

    fn settings(self) -> Settings {
        let mut settings = Settings { hardened: !self.has(Self::TRUST), ..settings() };
        let allow = &mut settings.allow;
        allow.domains.insert("acme.test".into());
        allow.domains.extend(self.has(Self::DOMAIN).then(|| "more.test".into()));
        if self.has(Self::KEYS) {
            allow.annotations = [ROLE, SNIPPET, CLIENT_CA, RUN_LEVEL].map(Into::into).into();
        }
        if self.has(Self::ADDRESSES) {
            allow.external_ips = vec!["10.9.0.0/16".parse().unwrap()];
            allow.endpoint_addresses = allow.external_ips.clone();
        }
        if self.has(Self::QUOTA) {
            let quota = json!({"services.loadbalancers": "1", "services.nodeports": "1"});
            settings.policy.quota = serde_json::from_value(quota).unwrap();
        }
        if self.has(Self::PRIVILEGE) {
            settings.pod_security = PodSecurity::Privileged;
        }
        let from =
            if self.has(Self::NETWORK) { json!([{"cidr": "10.7.0.0/16"}]) } else { json!([]) };
        settings.policy.network = serde_json::from_value(json!({"from": from})).unwrap();
        settings
    }
}

enum Effect {
    /// A copy may have it only if its original does, and one of these settings, if any are named.
    Opens(u8),
    /// If an original has it, a copy that can be reached must too.
    Closes,
}

struct Feature {
    /// Where it is written. A path that ends in `*` is a list.
    path: &'static [&'static str],
    value: Value,
    /// It is in a copy whose JSON has this.
    sign: &'static str,
    effect: Effect,
}

#[expect(clippy::too_many_lines, reason = "it is one table")]
fn features(kind: &str) -> (Value, Vec<Feature>) {
    use Effect::{Closes, Opens};
    let feature = |path, value, sign, effect| Feature { path, value, sign, effect };
    let rule = |host: &str| json!({"host": host, "http": {"paths": [{"path": "/"}]}});
    let endpoint = |address: &str| json!({"addresses": [address]});
    let role =
        feature(&["metadata", "annotations", ROLE], json!("admin"), ROLE, Opens(Leeway::KEYS));
    let rules = &["spec", "rules", "*"];
    let snippet = &["metadata", "annotations", SNIPPET];
    let endpoints = &["endpoints", "*"];
    let untrusted = Leeway::TRUST | Leeway::QUOTA;
    match kind {
        "Ingress" => (
            json!({"spec": {"ingressClassName": "edge", "rules": [rule("acme.test")]}}),
            vec![
                feature(rules, rule("admin.acme.test"), "admin.acme.test", Opens(0)),
                feature(rules, rule("more.test"), "more.test", Opens(Leeway::DOMAIN)),
                feature(snippet, json!("deny all;"), SNIPPET, Closes),
                feature(snippet, json!("deny all;"), SNIPPET, Opens(Leeway::KEYS)),
                feature(
                    &["metadata", "annotations", CLIENT_CA],
                    json!("shop/ca"),
                    "acme-822b33-shop/ca",
                    Closes,
                ),
                feature(
                    &["metadata", "annotations", SOURCES],
                    json!("10.0.0.0/8"),
                    SOURCES,
                    Closes,
                ),
            ],
        ),
        "Service" => (
            json!({"spec": {"type": "ClusterIP", "ports": [{"port": 80}]}}),
            vec![
                feature(&["spec", "type"], json!("NodePort"), "\"NodePort\"", Opens(untrusted)),
                feature(
                    &["spec", "type"],
                    json!("LoadBalancer"),
                    "\"LoadBalancer\"",
                    Opens(untrusted),
                ),
                feature(
                    &["spec", "loadBalancerSourceRanges"],
                    json!(["10.5.0.0/16"]),
                    "10.5.0.0/16",
                    Closes,
                ),
                feature(
                    &["spec", "externalIPs", "*"],
                    json!("10.9.0.1"),
                    "10.9.0.1",
                    Opens(Leeway::ADDRESSES),
                ),
                feature(&["spec", "loadBalancerIP"], json!("192.0.2.7"), "192.0.2.7", Opens(0)),
                feature(&["spec", "ports"], json!([{"port": 22}]), "\"port\":22", Opens(0)),
                feature(
                    &["spec", "ports"],
                    json!([{"port": 80, "targetPort": 9000}]),
                    ":9000",
                    Opens(0),
                ),
                feature(&["spec", "ports", "*"], json!({"port": 5432}), ":5432", Opens(0)),
                feature(
                    &["spec", "ports", "*"],
                    json!({"port": 80, "protocol": "UDP"}),
                    "\"UDP\"",
                    Opens(0),
                ),
                role,
            ],
        ),
        "EndpointSlice" => (
            json!({"metadata": {"labels": {"kubernetes.io/service-name": "db"}}}),
            vec![
                feature(endpoints, endpoint("192.0.2.1"), "192.0.2.1", Opens(0)),
                feature(&["ports", "*"], json!({"port": 22}), "\"port\":22", Opens(0)),
                feature(endpoints, endpoint("10.9.0.1"), "10.9.0.1", Opens(Leeway::ADDRESSES)),
            ],
        ),
        "NetworkPolicy" => (
            json!({"spec": {"podSelector": {}, "policyTypes": ["Ingress"]}}),
            vec![
                feature(
                    &["spec", "ingress", "*"],
                    json!({"from": [{"ipBlock": {"cidr": "10.0.0.0/8"}}]}),
                    "ipBlock",
                    Opens(Leeway::NETWORK),
                ),
                feature(
                    &["spec", "ingress", "*"],
                    json!({"from": [{"namespaceSelector": {}}]}),
                    "namespaceSelector",
                    Opens(0),
                ),
            ],
        ),
        "Namespace" => (
            json!({"metadata": {"namespace": null}}),
            vec![
                feature(
                    &["metadata", "labels", RUN_LEVEL],
                    json!("0"),
                    RUN_LEVEL,
                    Opens(Leeway::KEYS | Leeway::TRUST),
                ),
                role,
            ],
        ),
        _ => {
            let other = feature(role.path, json!("treasurer"), "treasurer", Opens(Leeway::KEYS));
            (json!({}), vec![Feature { sign: "\"admin\"", ..role }, other])
        }
    }
}

fn random_original(kind: &str, random: &mut Rng) -> Value {
    let (base, features) = features(kind);
    let mut object = original("it", base);
    for Feature { path, value, .. } in features.into_iter().filter(|_| random.u8(..3) == 0) {
        match path.split_last() {
            Some((&"*", list)) => push(at(&mut object, list), value),
            _ => *at(&mut object, path) = value,
        }
    }
    object
}

/// One item, and a super that may refuse writes.
struct Stage {
    world: World,
    item: Item,
    /// How many writes of a step it refuses, before it takes the next.
    refusals: usize,
}

impl Stage {
    fn new(kind: &'static str) -> Self {
        let mut world = World::new();
        let class = json!({"metadata": {"namespace": null, "labels": {"tenancy.x-k8s.io/super.public": "true"}}});
        world.put(Side::Super, &INGRESS_CLASSES, &original("edge", class));
        world.put(Side::Super, &SERVICES, &copy_of(&original("db", json!({}))));
        let item = Item::new(kind, if kind == "Namespace" { "" } else { "shop" }, "it");
        Self { world, item, refusals: 0 }
    }

    fn put_original(&mut self, object: &Value) {
        let resource = Kinds::built_in().of(&self.item).unwrap().in_tenant;
        self.world.put(Side::Tenant, resource, object);
    }

    fn copy(&self) -> Option<Value> {
        let sides = self.world.look_up(Kinds::built_in().of(&self.item).unwrap(), &self.item);
        sides.copy.map(|copy| copy.json().unwrap())
    }

    fn store(&mut self, Write { resource, key, verb }: &Write) {
        let object = match verb {
            Verb::Create(body) => {
                let place = json!({"name": key.name(), "namespace": key.namespace(), "uid": "copy", "resourceVersion": "9"});
                with(body.clone(), json!({"metadata": place}))
            }
            Verb::Patch { patch, .. } => {
                let mut copy =
                    self.world.object(Side::Super, resource, key).unwrap().json().unwrap();
                apply(&mut copy, patch);
                copy
            }
            _ => return self.world.remove(Side::Super, resource, key.namespace(), key.name()),
        };
        self.world.put(Side::Super, resource, &object);
    }

    fn settle(&mut self, decide: fn(&World, &Item) -> Decision) {
        for _ in 0..4 {
            for step in decide(&self.world, &self.item).steps {
                let Action::Write { side: Side::Super, write, narrowings, .. } = step.action else {
                    continue;
                };
                let is_update = step.why == "the copy differs from its original";
                let refused = if is_update || matches!(write.verb, Verb::Create(_)) {
                    self.refusals
                } else {
                    0
                };
                if let Some(taken) = [*write].into_iter().chain(narrowings).nth(refused) {
                    self.store(&taken);
                }
            }
        }
    }

    /// With no `original`, only the settings count.
    #[track_caller]
    fn assert_not_wider(&self, original: Option<&Value>, leeway: Leeway) -> usize {
        let Some(copy) = self.copy() else { return 0 };
        let text = copy.to_string();
        let story = || format!("{leeway:?}\n{original:?}\n{text}");
        let is_written = |Feature { path, value, .. }: &Feature, original: &Value| {
            let found = path.iter().filter(|it| **it != "*").fold(original, |it, field| &it[field]);
            let has = |wanted: &Value| items(found).contains(wanted);
            found == value || has(value) || items(value).first().is_some_and(has)
        };
        let is_reached = self.item.kind != "Service" || copy["spec"]["type"] == "LoadBalancer";
        let mut kept = 0;
        for feature in features(self.item.kind).1 {
            let has_effect = is_reached || !feature.path.contains(&"loadBalancerIP");
            let is_there = has_effect && text.contains(feature.sign);
            let is_asked = original.map(|original| is_written(&feature, original));
            match feature.effect {
                Effect::Opens(needs) if is_there => {
                    // A load balancer has node ports too.
                    let is_implied = feature.value == "NodePort"
                        && original.is_some_and(|it| it["spec"]["type"] == "LoadBalancer");
                    assert!(is_asked != Some(false) || is_implied, "{}: {}", feature.sign, story());
                    assert!(needs == 0 || leeway.has(needs), "{}: {}", feature.sign, story());
                    kept += 1;
                }
                Effect::Closes if is_asked == Some(true) && is_reached => {
                    assert!(is_there, "no {}: {}", feature.sign, story());
                }
                _ => {}
            }
        }
        assert!(!text.contains("privileged") || leeway.has(Leeway::PRIVILEGE), "{}", story());
        assert!(
            select(&copy, "spec.ingress.*").iter().all(|rule| !items(&rule["from"]).is_empty())
        );
        kept
    }
}

#[test]
fn no_copy_is_wider_than_its_original_and_the_settings_whatever_is_tightened_or_refused() {
    let mut random = Rng::with_seed(13);
    let kinds =
        ["Ingress", "Service", "EndpointSlice", "NetworkPolicy", "Namespace", "ServiceAccount"];
    let mut kept = [0; 3];
    for kind in kinds.into_iter().cycle().take(900) {
        let loose = Leeway(random.u8(..) | random.u8(..));
        let tight = Leeway(loose.0 & random.u8(..));
        let [first, edited] = [(); 2].map(|()| random_original(kind, &mut random));
        let mut stage = Stage::new(kind);
        stage.world.settings = loose.settings();
        stage.put_original(&first);
        stage.settle(World::decide);
        kept[0] += stage.assert_not_wider(Some(&first), loose);
        let needless = stage.world.withdraw(&stage.item);
        assert!(needless.steps.is_empty(), "a copy that is up to date: {first} {needless:?}");

        stage.world.settings = tight.settings();
        stage.put_original(&edited);
        if random.bool() {
            // The pair is held, so what its tenant says does not count.
            stage.settle(World::withdraw);
            kept[1] += stage.assert_not_wider(None, tight);
        } else {
            stage.refusals = 1;
            stage.settle(World::decide);
            kept[2] += stage.assert_not_wider(Some(&edited), tight);
        }
        let unsettled = stage.world.withdraw(&stage.item);
        assert!(unsettled.steps.is_empty(), "{first} {edited} {unsettled:?}");
    }
    assert!(kept.iter().all(|count| *count > 20), "deleting everything would pass too: {kept:?}");
}

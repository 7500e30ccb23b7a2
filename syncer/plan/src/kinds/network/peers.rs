//! Cuts the rules of a NetworkPolicy down to what the pair may talk with.

use serde_json::{Value, json};

use super::{
    openings::{self, Opening},
    way::Way,
};
use crate::{
    Settings, SyncContext,
    guards::selectors,
    json::{items, set, visit},
    marks,
};

/// What the pair may talk with in one direction: itself, and its openings.
///
/// If it is isolated, no rule that comes out has an empty list of peers, which would mean everyone.
pub(super) struct Bounds<'a> {
    way: Way,
    settings: &'a Settings,
    openings: Vec<Opening>,
    /// The openings' namespaces whose names the tenant has too.
    shadowed: Vec<String>,
}

fn selects_pods(peer: &Value) -> bool {
    peer.get("ipBlock").is_none()
        && peer.get("podSelector").or(peer.get("namespaceSelector")).is_some()
}

/// Whether a peer of a copy's can match only the pair's own pods.
pub(super) fn is_own(peer: &Value, settings: &Settings) -> bool {
    let is_confined = |it: &Value| it["matchLabels"][marks::CLUSTER] == settings.key.as_str();
    selects_pods(peer) && peer.get("namespaceSelector").is_none_or(is_confined)
}

impl<'a> Bounds<'a> {
    pub(super) fn of(way: Way, context: &SyncContext<'a>) -> Self {
        let openings = openings::all(way, context);
        let names = openings.iter().filter_map(Opening::namespace);
        let shadowed =
            names.filter(|name| openings::is_in_tenant(context, name)).map(String::from).collect();
        Self { way, settings: context.settings, openings, shadowed }
    }

    fn with(&self, rule: &Value, peers: Vec<Value>, ports: Vec<Value>) -> Option<Value> {
        (!peers.is_empty()).then(|| {
            let mut narrower = rule.clone();
            set(&mut narrower, "ports", (!ports.is_empty()).then_some(ports));
            set(&mut narrower, self.way.peers(), peers);
            narrower
        })
    }

    /// The rules that take the place of one of the tenant's.
    pub(super) fn cut_down(&self, rule: &Value) -> Vec<Value> {
        let asked = items(&rule[self.way.peers()]);
        let ports = items(&rule["ports"]);
        let is_isolated = self.settings.policy.network.is_some();
        if asked.is_empty() && !is_isolated {
            return vec![rule.clone()];
        }
        let everyone = [json!({"namespaceSelector": {}})];
        let peers = if asked.is_empty() { &everyone } else { asked };
        let mut inside: Vec<_> =
            peers.iter().filter(|peer| !is_isolated || selects_pods(peer)).cloned().collect();
        for peer in &mut inside {
            visit(peer, "namespaceSelector", &mut |it| selectors::confine(it, self.settings));
            visit(peer, "podSelector", &mut |it| selectors::follow_pods(it, self.settings));
        }
        let outside = self.openings.iter().filter_map(|opening| {
            let mut peers: Vec<_> = if asked.is_empty() {
                opening.whole().into_iter().collect()
            } else {
                asked.iter().filter_map(|peer| opening.meant_by(peer, &self.shadowed)).collect()
            };
            peers.dedup();
            self.with(rule, peers, opening.ports(ports)?)
        });
        self.with(rule, inside, ports.to_vec()).into_iter().chain(outside).collect()
    }

    /// The rules that take the place of one of a copy's, which was made within other bounds.
    pub(super) fn take_back(&self, rule: &Value) -> Vec<Value> {
        let peers = items(&rule[self.way.peers()]);
        let ports = items(&rule["ports"]);
        if peers.is_empty() {
            return self.cut_down(rule);
        }
        let is_within = |peer: &Value| {
            is_own(peer, self.settings)
                || self.openings.iter().any(|opening| opening.covers(peer, ports))
        };
        let (kept, mut wide): (Vec<_>, Vec<_>) = peers.iter().cloned().partition(is_within);
        if wide.is_empty() {
            return vec![rule.clone()];
        }
        wide.retain(|peer| peer.get("ipBlock").is_some());
        let ranges = self.with(rule, wide, ports.to_vec()).map(|rule| self.cut_down(&rule));
        self.with(rule, kept, ports.to_vec())
            .into_iter()
            .chain(ranges.into_iter().flatten())
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use sublet_config::{IpNet, Network};

    use super::{openings::range, *};
    use crate::{fixture::settings, json::select};

    fn reaches(peers: &[&Value], ip: Ipv4Addr) -> bool {
        let has = |range: &IpNet| range.contains(&std::net::IpAddr::V4(ip));
        peers
            .iter()
            .filter_map(|peer| range(&peer["ipBlock"]))
            .any(|(cidr, except)| has(&cidr) && !except.iter().any(has))
    }

    #[test]
    fn in_an_isolated_pair_only_a_selector_admits_its_own_pods() {
        let mut settings = settings();
        settings.policy.network = Some(Network::default());
        let bounds = Bounds {
            way: Way::In,
            settings: &settings,
            openings: Vec::new(),
            shadowed: Vec::new(),
        };
        let rules_for = |peer: Value| bounds.cut_down(&json!({"from": [peer]})).len();
        assert_eq!(rules_for(json!({"ipBlock": {"cidr": "0.0.0.0/0"}})), 0);
        assert_eq!(rules_for(json!({"podSelector": {}})), 1);
    }

    #[test]
    fn a_cut_down_range_is_exactly_what_both_the_tenant_and_the_operator_allow() {
        let mut random = fastrand::Rng::with_seed(7);
        let mut block = || {
            let mut range =
                |shortest| format!("10.0.0.{}/{}", random.u8(..), random.u8(shortest..28));
            json!({"cidr": range(24), "except": [range(26)]})
        };
        for _ in 0..300 {
            let theirs = json!({"ipBlock": block()});
            let listed = block();
            let mut settings = settings();
            settings.policy.network = Some(Network::default());
            let openings = vec![Opening::listed(&serde_json::from_value(listed.clone()).unwrap())];
            let bounds =
                Bounds { way: Way::In, settings: &settings, openings, shadowed: Vec::new() };
            let rule = json!({"from": [theirs]});
            let rules = json!(bounds.cut_down(&rule));
            let taken_back = json!(bounds.take_back(&rule));
            assert!(items(&rules).iter().all(|rule| bounds.take_back(rule) == [rule.clone()]));
            assert!(items(&rules).iter().all(|rule| !items(&rule["from"]).is_empty()));
            for ip in (0..16).map(|n| Ipv4Addr::new(10, 0, 0, n * 16)) {
                let both = reaches(&[&theirs], ip) && reaches(&[&json!({"ipBlock": listed})], ip);
                for rules in [&rules, &taken_back] {
                    let peers = select(rules, "*.from.*");
                    assert_eq!(reaches(&peers, ip), both, "{theirs} {listed} {ip}");
                }
            }
        }
    }
}

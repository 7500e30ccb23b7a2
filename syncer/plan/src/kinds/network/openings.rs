//! What lies outside a pair and stays open to it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use sublet_cluster::Key;
use sublet_config::{Address, IpNet, Peer, PeerLocation};

use super::way::Way;
use crate::{
    Resolver, Settings, Side, SyncContext,
    guards::{keys::NAME_LABEL, selectors},
    json::{at, entries, items, set, text},
    kinds::service::api,
    resources::{NAMESPACES, SERVICES},
};

const DNS_PORT: u16 = 53;
/// Of the names in one selector, so many can stand for a namespace of super's.
const MAX_NAMED: usize = 32;

pub(super) struct Opening {
    peer: Peer,
    /// The port that a tenant knows it by, in place of its real ones.
    known_as: Option<u16>,
}

fn host(ip: std::net::IpAddr) -> PeerLocation {
    PeerLocation::Range { cidr: ip.into(), except: Vec::new() }
}

fn pods(namespace: &str) -> PeerLocation {
    PeerLocation::Pods { namespace: namespace.into(), labels: BTreeMap::new() }
}

fn name_servers(settings: &Settings) -> Vec<Opening> {
    let (places, port) = match (&settings.resolver, &settings.dns_pods) {
        (Some(Resolver::Address(ip)), Some((namespace, port))) => {
            (vec![pods(namespace), host(*ip)], *port)
        }
        (Some(Resolver::Shared(_)), Some((namespace, port))) => (vec![pods(namespace)], *port),
        (Some(_), _) => (Vec::new(), DNS_PORT),
        // Pods then use super's own.
        (None, _) => (vec![pods("kube-system")], DNS_PORT),
    };
    let ports = if port == DNS_PORT || port == 0 { vec![DNS_PORT] } else { vec![DNS_PORT, port] };
    places
        .into_iter()
        .map(|place| Opening {
            peer: Peer { place, ports: ports.clone() },
            known_as: Some(DNS_PORT),
        })
        .collect()
}

/// The namespaces that a peer selects by their names. Super's have other labels than a tenant knows.
pub(super) fn named_namespaces(peer: &Value) -> Vec<&str> {
    let selector = &peer["namespaceSelector"];
    let expressions = items(&selector["matchExpressions"]).iter();
    let listed = expressions.filter(|it| it["key"] == NAME_LABEL && it["operator"] == "In");
    let names = listed.take(1).flat_map(|it| items(&it["values"]).iter().take(MAX_NAMED));
    let names = names.chain(selector["matchLabels"].get(NAME_LABEL));
    names
        .filter(|name| selectors::matches(selector, &json!({NAME_LABEL: name})))
        .map(text)
        .collect()
}

/// The values that a peer wants its namespaces' labels to have. Often one is the namespace's name.
pub(super) fn label_values(peer: &Value) -> impl Iterator<Item = &str> {
    let selector = &peer["namespaceSelector"];
    let listed = items(&selector["matchExpressions"]).iter().filter(|it| it["operator"] == "In");
    let labels = entries(&selector["matchLabels"]).map(|(_, value)| value);
    labels.chain(listed.flat_map(|it| items(&it["values"]))).take(MAX_NAMED).map(text)
}

fn selects_kube_dns(peer: &Value) -> bool {
    let Some(namespaces) = peer.get("namespaceSelector") else { return false };
    selectors::matches(namespaces, &json!({NAME_LABEL: "kube-system"}))
        && selectors::matches(&peer["podSelector"], &json!({"k8s-app": "kube-dns"}))
}

/// Where an address leads: to itself, or to the pods behind that Service.
fn peer_at(context: &SyncContext<'_>, address: &Address) -> Option<Peer> {
    let Some((namespace, name)) = address.service() else {
        return Some(Peer { place: host(address.ip()?), ports: vec![address.port] });
    };
    pods_behind(context, &Key::new(namespace, name), Some(address.port))
}

/// The pods that one of super's Services selects, at the target of one of its ports or of all.
fn pods_behind(context: &SyncContext<'_>, key: &Key, only: Option<u16>) -> Option<Peer> {
    let service = context.view.object(Side::Super, &SERVICES, key)?.json().ok()?;
    let selector = entries(&service["spec"]["selector"]);
    let labels: BTreeMap<_, _> =
        selector.map(|(key, value)| (key.clone(), text(value).into())).collect();
    let ports = items(&service["spec"]["ports"]).iter();
    let ports: Vec<_> = ports.filter(|port| only.is_none_or(|only| port["port"] == only)).collect();
    if labels.is_empty() || (ports.is_empty() && only.is_some()) {
        return None;
    }
    // A port's name could mean any of the pods' ports.
    let number = |port: &&Value| port["targetPort"].as_u64()?.try_into().ok();
    let targets: Option<BTreeSet<u16>> = ports.iter().map(number).collect();
    Some(Peer {
        place: PeerLocation::Pods { namespace: key.namespace().into(), labels },
        ports: targets.into_iter().flatten().collect(),
    })
}

/// A tenant's own Prometheus or metrics server calls it, as it would a kubelet.
fn gateway(settings: &Settings) -> impl Iterator<Item = Opening> {
    let in_super = settings.gateway_pods.as_ref().map(|(namespace, port)| (pods(namespace), *port));
    let address = settings.gateway.as_ref().and_then(|it| Some((host(it.ip()?), it.port)));
    let places = in_super.into_iter().chain(address).filter(|(_, port)| *port != 0);
    places.map(|(place, port)| Opening { peer: Peer { place, ports: vec![port] }, known_as: None })
}

pub(super) fn all(way: Way, context: &SyncContext<'_>) -> Vec<Opening> {
    let settings = context.settings;
    let mut openings = if way == Way::Out { name_servers(settings) } else { Vec::new() };
    let Some(network) = &settings.policy.network else { return openings };
    if way == Way::Out && settings.hardened {
        openings.extend(gateway(settings));
    }
    // The door calls no pod.
    let door = if way == Way::Out { settings.door_address() } else { None };
    let found = settings.control_plane_address().into_iter().chain(door);
    let found = found.filter_map(|address| peer_at(context, address));
    for peer in network.control_plane.iter().cloned().chain(found) {
        // It calls webhooks on any port.
        let (ports, known_as) =
            if way == Way::In { (Vec::new(), None) } else { (peer.ports, Some(api::PORT)) };
        openings.push(Opening { peer: Peer { place: peer.place, ports }, known_as });
    }
    let listed = if way == Way::In { &network.from } else { &network.to };
    openings.extend(listed.iter().map(Opening::listed));
    if way == Way::Out {
        let services =
            settings.super_services.iter().filter_map(|key| pods_behind(context, key, None));
        openings.extend(services.map(|peer| Opening { peer, known_as: None }));
    }
    openings
}

pub(super) fn is_in_tenant(context: &SyncContext<'_>, namespace: &str) -> bool {
    context.view.object(Side::Tenant, &NAMESPACES, &Key::global(namespace)).is_some()
}

pub(super) fn range(block: &Value) -> Option<(IpNet, Vec<IpNet>)> {
    let except = items(&block["except"])
        .iter()
        .map(|range| text(range).parse().ok())
        .collect::<Option<_>>()?;
    Some((text(&block["cidr"]).parse().ok()?, except))
}

fn ip_block(cidr: IpNet, except: &[IpNet]) -> Option<Value> {
    let holes: Vec<_> =
        except.iter().filter(|hole| cidr.contains(*hole)).map(IpNet::trunc).collect();
    let mut block = json!({"cidr": cidr.trunc()});
    set(&mut block, "except", (!holes.is_empty()).then(|| json!(holes)));
    (!except.iter().any(|hole| hole.contains(&cidr))).then(|| json!({"ipBlock": block}))
}

impl Opening {
    pub(super) fn listed(peer: &Peer) -> Self {
        Self { peer: peer.clone(), known_as: None }
    }

    /// Whether a peer of a copy, on these ports, reaches nothing beyond it.
    pub(super) fn covers(&self, peer: &Value, ports: &[Value]) -> bool {
        let is_open = |port: &Value| {
            port["endPort"].is_null() && self.peer.ports.iter().any(|open| port["port"] == *open)
        };
        let covers_ports =
            self.peer.ports.is_empty() || (!ports.is_empty() && ports.iter().all(is_open));
        let covers_place = match (range(&peer["ipBlock"]), &self.peer.place) {
            (Some((theirs, holes)), PeerLocation::Range { cidr, except }) => {
                let is_left_out = |hole: &IpNet| {
                    let overlaps = theirs.contains(hole) || hole.contains(&theirs);
                    !overlaps || holes.iter().any(|their_hole| their_hole.contains(hole))
                };
                cidr.contains(&theirs) && except.iter().all(is_left_out)
            }
            (None, PeerLocation::Pods { namespace, labels }) => {
                let selected = &peer["podSelector"]["matchLabels"];
                peer["namespaceSelector"]["matchLabels"][NAME_LABEL] == *namespace
                    && labels.iter().all(|(key, value)| selected[key] == *value)
            }
            _ => false,
        };
        covers_ports && covers_place
    }

    pub(super) fn whole(&self) -> Option<Value> {
        match &self.peer.place {
            PeerLocation::Range { cidr, except } => ip_block(*cidr, except),
            PeerLocation::Pods { namespace, labels } => {
                let mut peer =
                    json!({"namespaceSelector": {"matchLabels": {NAME_LABEL: namespace}}});
                set(
                    &mut peer,
                    "podSelector",
                    (!labels.is_empty()).then(|| json!({"matchLabels": labels})),
                );
                Some(peer)
            }
        }
    }

    /// The part of it that one of the tenant's peers means. A name in `shadowed` means the tenant's
    /// own namespace.
    pub(super) fn meant_by(&self, peer: &Value, shadowed: &[String]) -> Option<Value> {
        match (range(&peer["ipBlock"]), &self.peer.place) {
            (Some((theirs, holes)), PeerLocation::Range { cidr, except }) => {
                let narrower = [(theirs, *cidr), (*cidr, theirs)]
                    .into_iter()
                    .find(|(outer, inner)| outer.contains(inner))?
                    .1;
                ip_block(narrower, &[holes, except.clone()].concat())
            }
            (Some((theirs, holes)), PeerLocation::Pods { .. }) => {
                let is_everything = theirs.prefix_len() == 0 && holes.is_empty();
                if is_everything { self.whole() } else { None }
            }
            // A tenant takes its name server to be where an ordinary cluster has it.
            (None, _) if self.known_as == Some(DNS_PORT) && selects_kube_dns(peer) => self.whole(),
            (None, PeerLocation::Pods { namespace, labels })
                if self.known_as.is_none()
                    && !shadowed.contains(namespace)
                    && named_namespaces(peer).contains(&namespace.as_str()) =>
            {
                let mut pods = peer["podSelector"].clone();
                for (key, value) in labels {
                    let asked = at(&mut pods, &["matchLabels", key]);
                    if !asked.is_null() && asked != value {
                        return None;
                    }
                    *asked = value.as_str().into();
                }
                let mut meant = self.whole()?;
                set(&mut meant, "podSelector", pods);
                Some(meant)
            }
            (None, _) => None,
        }
    }

    pub(super) fn namespace(&self) -> Option<&str> {
        match &self.peer.place {
            PeerLocation::Pods { namespace, .. } => Some(namespace),
            PeerLocation::Range { .. } => None,
        }
    }

    /// The ports that both it and the rule allow. `None` if there are none; empty for all.
    pub(super) fn ports(&self, asked: &[Value]) -> Option<Vec<Value>> {
        if self.peer.ports.is_empty() {
            return Some(asked.to_vec());
        }
        let admits = |protocol: &str, number: u16| {
            let covers = |port: &Value| match &port["port"] {
                Value::String(name) => number == DNS_PORT && name.starts_with("dns"),
                first => first.as_u64().is_none_or(|first| {
                    (first..=port["endPort"].as_u64().unwrap_or(first)).contains(&number.into())
                }),
            };
            asked.is_empty()
                || asked.iter().any(|port| {
                    port["protocol"].as_str().unwrap_or("TCP") == protocol && covers(port)
                })
        };
        let all = self.peer.ports.iter().flat_map(|port| [("TCP", *port), ("UDP", *port)]);
        let both = all.filter(|(protocol, port)| {
            admits(protocol, *port) || self.known_as.is_some_and(|alias| admits(protocol, alias))
        });
        Some(
            both.map(|(protocol, port)| json!({"protocol": protocol, "port": port}))
                .collect::<Vec<_>>(),
        )
        .filter(|ports| !ports.is_empty())
    }
}

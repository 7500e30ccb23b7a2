//! What a pair's objects add up to, kept as they change so that no decision scans them (rule 12).

use std::{
    collections::{HashMap, hash_map},
    hash::Hash,
    net::IpAddr,
    sync::Arc,
};

use serde_json::Value;

use crate::{
    Dependency, Item, Side,
    json::{entries, items, text},
    node_marks::NodeMarks,
};

/// About what a map spends on an entry.
const ENTRY_BYTES: usize = 96;

/// One thing that an object puts into the indexes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum IndexEntry {
    /// A pod on that side names the node. A DaemonSet's does not count.
    PodOn(Side, Box<str>),
    /// The virtual node is shown for `nodes.atLeast`.
    ChosenNode(Box<str>),
    /// The tenant has labelled, tainted or cordoned a virtual node.
    MarkedNode(Arc<NodeMarks>),
    /// A virtual node is in no zone.
    ZonelessNode,
    /// A pod's copy has the address.
    PodAt(IpAddr),
    /// A Service in the tenant has the cluster IP.
    ServiceAt(IpAddr),
    /// A Service in the tenant has the node port.
    NodePort(u16),
    /// Super has a reservation for the pair.
    Reservation,
    /// An original refers to this Secret or ConfigMap.
    Use(Item),
    /// A NetworkPolicy selects no pod from outside this group.
    Policy(PodGroup, Arc<PolicySelector>),
}

/// The pods of one namespace that have one label, or else all of them.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct PodGroup(Box<str>);

/// All of a NetworkPolicy that a pod's copy depends on.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct PolicySelector {
    /// As JSON, which is a tenth of the size of a parsed one.
    pub(crate) pod_selector: Box<str>,
    pub(crate) ingress: bool,
    pub(crate) egress: bool,
}

impl PodGroup {
    pub(crate) fn all(namespace: &str) -> Self {
        Self(namespace.into())
    }

    pub(crate) fn labelled(namespace: &str, key: &str, value: &Value) -> Self {
        Self([namespace, " ", key, "=", text(value)].concat().into())
    }

    /// Groups that together hold every pod which `selector` matches.
    fn covering(namespace: &str, selector: &Value) -> Vec<Self> {
        if let Some((key, value)) = entries(&selector["matchLabels"]).last() {
            return vec![Self::labelled(namespace, key, value)];
        }
        let expressions = items(&selector["matchExpressions"]);
        let Some(one_of) = expressions.iter().find(|expression| expression["operator"] == "In")
        else {
            return vec![Self::all(namespace)];
        };
        let values = items(&one_of["values"]).iter();
        values.map(|value| Self::labelled(namespace, text(&one_of["key"]), value)).collect()
    }

    pub(crate) fn dependency(&self) -> Dependency {
        Dependency::new("policies", self)
    }
}

impl IndexEntry {
    pub(crate) fn of_policy(namespace: &str, spec: &Value) -> Vec<Self> {
        let has_type = |name: &str| items(&spec["policyTypes"]).iter().any(|listed| listed == name);
        let selector = Arc::new(PolicySelector {
            pod_selector: spec["podSelector"].to_string().into(),
            ingress: has_type("Ingress"),
            egress: has_type("Egress"),
        });
        let groups = PodGroup::covering(namespace, &spec["podSelector"]);
        // Each entry is hashed with the whole selector, so a long list of values goes in once.
        if groups.len() * selector.pod_selector.len() > 1 << 14 {
            return vec![Self::Policy(PodGroup::all(namespace), selector)];
        }
        groups.into_iter().map(|group| Self::Policy(group, selector.clone())).collect()
    }

    pub fn dependency(&self) -> Dependency {
        match self {
            Self::PodOn(side, node) => Dependency::new("pods on", (side, node)),
            Self::ChosenNode(_) => Dependency::chosen_nodes(),
            Self::MarkedNode(_) => Dependency::marked_nodes(),
            Self::ZonelessNode => Dependency::new("zoneless nodes", ()),
            Self::PodAt(address) => Dependency::new("pod at", address),
            Self::ServiceAt(address) => Dependency::new("service at", address),
            Self::NodePort(port) => Dependency::new("node port", port),
            Self::Reservation => Dependency::new("reservations", ()),
            Self::Use(item) => Dependency::new("uses", item),
            Self::Policy(group, _) => group.dependency(),
        }
    }

    /// The item that it is about. That one follows it as it does its own two objects.
    pub fn item(&self) -> Option<Item> {
        match self {
            Self::PodOn(_, node) => Some(Item::new("Node", "", node)),
            Self::Use(item) => Some(item.clone()),
            _ => None,
        }
    }

    /// About the bytes that it takes, if a tenant can make that large.
    fn weight(&self) -> usize {
        match self {
            Self::MarkedNode(marks) => marks.weight(),
            Self::PodOn(..)
            | Self::ChosenNode(_)
            | Self::ZonelessNode
            | Self::PodAt(_)
            | Self::ServiceAt(_)
            | Self::NodePort(_)
            | Self::Reservation => 0,
            Self::Use(item) => ENTRY_BYTES + item.key.namespace().len() + item.key.name().len(),
            Self::Policy(group, selector) => {
                2 * ENTRY_BYTES + group.0.len() + selector.pod_selector.len()
            }
        }
    }
}

/// How many objects have each key.
struct Counts<K>(HashMap<K, u32>);

impl<K> Default for Counts<K> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<K: Hash + Eq> Counts<K> {
    /// Returns whether the key came or went.
    fn add(&mut self, key: K, objects: i32) -> bool {
        match self.0.entry(key) {
            hash_map::Entry::Vacant(vacant) if objects > 0 => {
                _ = vacant.insert(objects.unsigned_abs());
            }
            hash_map::Entry::Vacant(_) => return false,
            hash_map::Entry::Occupied(mut known) => {
                match known.get().saturating_add_signed(objects) {
                    0 => _ = known.remove(),
                    count => {
                        known.insert(count);
                        return false;
                    }
                }
            }
        }
        true
    }
}

#[derive(Default)]
pub struct Indexes {
    /// By side.
    nodes: [Counts<Box<str>>; 2],
    chosen_nodes: Counts<Box<str>>,
    marked_nodes: Counts<Arc<NodeMarks>>,
    zoneless_nodes: Counts<()>,
    addresses: Counts<IpAddr>,
    service_addresses: Counts<IpAddr>,
    node_ports: Counts<u16>,
    reservations: Counts<()>,
    uses: Counts<Item>,
    policies: HashMap<PodGroup, Counts<Arc<PolicySelector>>>,
    weight: usize,
}

impl Indexes {
    /// Follows one object's change. Returns the entries that it was the first to have, or the last.
    pub fn replace(&mut self, old: Vec<IndexEntry>, mut new: Vec<IndexEntry>) -> Vec<IndexEntry> {
        // Adding comes first, so that what both versions have never goes.
        new.retain(|entry| self.add(entry, 1));
        self.weight += new.iter().map(IndexEntry::weight).sum::<usize>();
        for entry in old {
            if self.add(&entry, -1) {
                self.weight -= entry.weight();
                new.push(entry);
            }
        }
        new
    }

    fn add(&mut self, entry: &IndexEntry, objects: i32) -> bool {
        match entry.clone() {
            IndexEntry::PodOn(side, node) => self.nodes[side as usize].add(node, objects),
            IndexEntry::ChosenNode(node) => self.chosen_nodes.add(node, objects),
            IndexEntry::MarkedNode(marks) => self.marked_nodes.add(marks, objects),
            IndexEntry::ZonelessNode => self.zoneless_nodes.add((), objects),
            IndexEntry::PodAt(address) => self.addresses.add(address, objects),
            IndexEntry::ServiceAt(address) => self.service_addresses.add(address, objects),
            IndexEntry::NodePort(port) => self.node_ports.add(port, objects),
            IndexEntry::Reservation => self.reservations.add((), objects),
            IndexEntry::Use(item) => self.uses.add(item, objects),
            IndexEntry::Policy(group, selector) => {
                let mut selectors = self.policies.remove(&group).unwrap_or_default();
                let came_or_went = selectors.add(selector, objects);
                if !selectors.0.is_empty() {
                    self.policies.insert(group, selectors);
                }
                came_or_went
            }
        }
    }

    pub fn has(&self, entry: &IndexEntry) -> bool {
        match entry {
            IndexEntry::PodOn(side, node) => self.nodes[*side as usize].0.contains_key(node),
            IndexEntry::ChosenNode(node) => self.chosen_nodes.0.contains_key(node),
            IndexEntry::MarkedNode(marks) => self.marked_nodes.0.contains_key(marks),
            IndexEntry::ZonelessNode => !self.zoneless_nodes.0.is_empty(),
            IndexEntry::PodAt(address) => self.addresses.0.contains_key(address),
            IndexEntry::ServiceAt(address) => self.service_addresses.0.contains_key(address),
            IndexEntry::NodePort(port) => self.node_ports.0.contains_key(port),
            IndexEntry::Reservation => self.reservations() > 0,
            IndexEntry::Use(item) => self.uses.0.contains_key(item),
            IndexEntry::Policy(group, selector) => {
                self.policies.get(group).is_some_and(|selectors| selectors.0.contains_key(selector))
            }
        }
    }

    pub fn reservations(&self) -> u32 {
        self.reservations.0.get(&()).copied().unwrap_or_default()
    }

    /// Whether a pod on either side names the node.
    pub fn names_node(&self, node: &str) -> bool {
        self.nodes.iter().any(|nodes| nodes.0.contains_key(node))
    }

    /// Those that pods name. One may come twice.
    pub fn nodes(&self) -> impl Iterator<Item = &str> {
        self.nodes.iter().flat_map(|nodes| nodes.0.keys()).map(AsRef::as_ref)
    }

    pub(crate) fn chosen_nodes(&self) -> Vec<Box<str>> {
        self.chosen_nodes.0.keys().cloned().collect()
    }

    pub(crate) fn marked_nodes(&self) -> Vec<Arc<NodeMarks>> {
        self.marked_nodes.0.keys().cloned().collect()
    }

    pub(crate) fn policies_for(&self, group: &PodGroup) -> Vec<Arc<PolicySelector>> {
        self.policies
            .get(group)
            .into_iter()
            .flat_map(|selectors| selectors.0.keys())
            .cloned()
            .collect()
    }

    /// The bytes to count against the tenant's `cacheLimit`.
    pub fn weight(&self) -> usize {
        self.weight
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::guards::selectors;

    #[test]
    fn only_the_first_object_with_an_entry_and_the_last_are_a_change() {
        let uses = |name: &str| IndexEntry::Use(Item::new("Secret", "shop", name));
        let all = |names: &str| names.split_whitespace().map(uses).collect::<Vec<_>>();
        let mut indexes = Indexes::default();
        for (old, new, changed) in [
            ("", "a b", "a b"),
            ("", "a", ""),
            ("a b", "b c", "c"),
            ("a", "", "a"),
            ("b c", "", "b c"),
        ] {
            assert_eq!(indexes.replace(all(old), all(new)), all(changed), "{old} to {new}");
            assert!(all(new).iter().all(|entry| indexes.has(entry)));
        }
        assert_eq!((indexes.weight(), indexes.has(&uses("b"))), (0, false));
    }

    #[test]
    fn a_policy_is_found_under_a_label_of_every_pod_that_it_selects() {
        let mut random = fastrand::Rng::with_seed(12);
        let labels = |random: &mut fastrand::Rng| -> Value {
            let keys = ["a", "b"]
                .into_iter()
                .filter_map(|key| Some((key, random.choice([None, Some("1"), Some("2")])??)));
            keys.collect()
        };
        let mut selected = 0;
        for _ in 0..2000 {
            let operator = random.choice(["In", "NotIn", "Exists", "DoesNotExist"]).unwrap();
            let expressions = vec![
                json!({"key": "b", "operator": operator, "values": ["1", "2"]});
                random.usize(..2)
            ];
            let selector =
                json!({"matchLabels": labels(&mut random), "matchExpressions": expressions});
            let pod = labels(&mut random);
            if selectors::matches(&selector, &pod) {
                let mut indexes = Indexes::default();
                indexes.replace(
                    Vec::new(),
                    IndexEntry::of_policy("shop", &json!({"podSelector": selector})),
                );
                let groups =
                    entries(&pod).map(|(key, value)| PodGroup::labelled("shop", key, value));
                let mut groups = groups.chain([PodGroup::all("shop")]);
                assert!(
                    groups.any(|group| !indexes.policies_for(&group).is_empty()),
                    "{selector} {pod}"
                );
                selected += 1;
            }
        }
        assert!(selected > 200, "{selected}");
    }
}

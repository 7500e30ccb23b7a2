//! What pods take of super's nodes, at one moment. All of a super's pairs share it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;

use crate::{
    guards::usage,
    json::{entries, select},
    resources::PODS,
};

/// By resource, in thousandths.
pub type Amounts = BTreeMap<Box<str>, i128>;

#[derive(Default, PartialEq)]
pub struct NodeUsage {
    by_node: HashMap<Box<str>, Amounts>,
    /// By the pair's key.
    by_pair: HashMap<Box<str>, PairUsage>,
}

#[derive(Default, PartialEq)]
struct PairUsage {
    total: Amounts,
    by_node: HashMap<Box<str>, Amounts>,
}

/// How much of one resource is requested.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Taken {
    pub others_here: i128,
    pub own_here: i128,
    pub own_elsewhere: i128,
}

impl NodeUsage {
    /// What a scheduler counts for a pod.
    pub fn requests_of(pod: &Value) -> Amounts {
        let holders = [
            "spec.containers.*.resources.requests",
            "spec.initContainers.*.resources.requests",
            "spec.resources.requests",
            "spec.overhead",
        ];
        let holders = holders.into_iter().flat_map(|path| select(pod, path));
        let names: BTreeSet<_> = holders.flat_map(entries).map(|(name, _)| name).collect();
        let amount = |counted: &str| usage::of(counted, &PODS, "pods", pod);
        let requests =
            names.iter().map(|name| (name.as_str(), amount(&format!("requests.{name}"))));
        let all = requests.chain([("pods", amount("pods"))]);
        all.map(|(name, amount)| (name.into(), amount)).collect()
    }

    /// `pair` is the key of the one whose copy the pod is.
    pub fn add(&mut self, node: &str, pair: Option<&str>, requests: &Amounts) {
        let add_to = |sums: &mut Amounts| {
            for (name, amount) in requests {
                *sums.entry(name.clone()).or_default() += amount;
            }
        };
        add_to(self.by_node.entry(node.into()).or_default());
        if let Some(pair) = pair {
            let own = self.by_pair.entry(pair.into()).or_default();
            add_to(&mut own.total);
            add_to(own.by_node.entry(node.into()).or_default());
        }
    }

    pub(crate) fn taken(&self, resource: &str, node: &str, pair: &str) -> Taken {
        let of = |sums: Option<&Amounts>| sums.and_then(|it| it.get(resource)).map_or(0, |it| *it);
        let own = self.by_pair.get(pair);
        let own_here = of(own.and_then(|own| own.by_node.get(node)));
        Taken {
            others_here: of(self.by_node.get(node)) - own_here,
            own_here,
            own_elsewhere: of(own.map(|own| &own.total)) - own_here,
        }
    }
}

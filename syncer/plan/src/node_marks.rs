//! What a tenant has put on one of its virtual nodes.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::json::text;

#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct NodeMarks {
    pub(crate) node: Box<str>,
    pub(crate) labels: BTreeMap<Box<str>, Box<str>>,
    /// A cordon is one of them.
    pub(crate) taints: Vec<Taint>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Taint {
    pub key: Box<str>,
    value: Box<str>,
    effect: Box<str>,
}

impl Taint {
    pub(crate) fn of(taint: &Value) -> Self {
        let [key, value, effect] = ["key", "value", "effect"].map(|it| text(&taint[it]).into());
        Self { key, value, effect }
    }

    /// Whether it keeps a scheduler from choosing the node, and does not only discourage that.
    pub(crate) fn is_strict(&self) -> bool {
        &*self.effect != "PreferNoSchedule"
    }

    pub(crate) fn is_tolerated_by(&self, toleration: &Value) -> bool {
        let fits = |field: &str, own: &str| ["", own].contains(&text(&toleration[field]));
        let takes_value =
            toleration["operator"] == "Exists" || text(&toleration["value"]) == &*self.value;
        fits("key", &self.key) && fits("effect", &self.effect) && takes_value
    }
}

impl NodeMarks {
    /// About the bytes that they take.
    pub(crate) fn weight(&self) -> usize {
        const OVERHEAD: usize = 96;
        let labels = self.labels.iter().map(|(key, value)| key.len() + value.len());
        let taints = self.taints.iter().map(|taint| taint.key.len() + taint.value.len());
        labels.chain(taints).chain([self.node.len()]).map(|bytes| bytes + OVERHEAD).sum()
    }
}

//! Super's nodes lack the labels, taints and cordons that a tenant puts on its virtual ones. So a copy
//! gets their effect as affinity by the nodes' names, which can only narrow its choice.

#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde_json::{Value, json};

use super::assignment::{self, PREFERRED_TERMS, REQUIRED_TERMS, by_name};
use crate::{
    Settings,
    guards::placement::matches_nothing,
    json::{at, entries, items, push, select, set, take, text},
    kinds::node,
    node_marks::{NodeMarks, Taint},
};

/// Of the terms that are made for one pod. It is enough for some 1,500 nodes.
const MAX_KIB: usize = 256;
const BYTES_A_NAME: usize = 96;

pub(super) struct Steering<'a> {
    nodes: &'a [Arc<NodeMarks>],
    /// By a label's key, the nodes that the tenant has put it on.
    labelled: BTreeMap<&'a str, Vec<&'a NodeMarks>>,
    settings: &'a Settings,
    bytes_left: usize,
}

impl<'a> Steering<'a> {
    pub(super) fn new(nodes: &'a [Arc<NodeMarks>], settings: &'a Settings) -> Self {
        let mut labelled = BTreeMap::<_, Vec<_>>::new();
        for node in nodes {
            for key in node.labels.keys() {
                labelled.entry(&**key).or_default().push(&**node);
            }
        }
        Self { nodes, labelled, settings, bytes_left: MAX_KIB << 10 }
    }

    fn spend(&mut self, bytes: usize) -> Result<(), String> {
        self.bytes_left = self.bytes_left.checked_sub(bytes).ok_or_else(|| {
            format!(
                "the labels, taints and cordons on this cluster's nodes would give it over \
                 {MAX_KIB} KiB of node affinity. Put them on fewer nodes, or have the operator set \
                 `scheduler: tenant`"
            )
        })?;
        Ok(())
    }

    /// Rewrites the node selector and affinity wherever they name one of the tenant's labels.
    pub(super) fn follow_labels(&mut self, spec: &mut Value) -> Result<(), String> {
        let selector = entries(&spec["nodeSelector"]).map(|(key, _)| key.clone());
        let own: Vec<_> = selector.filter(|key| self.labelled.contains_key(&**key)).collect();
        for key in own {
            let value = take(at(spec, &["nodeSelector"]), &key);
            let requirement = json!({"key": key, "operator": "In", "values": [value]});
            self.spend(required(spec).len() * requirement.to_string().len())?;
            assignment::require(spec, "matchExpressions", &requirement);
        }
        if entries(&spec["nodeSelector"]).next().is_none() {
            take(spec, "nodeSelector");
        }

        if !required(spec).is_empty() {
            let mut terms = Vec::new();
            for term in required(spec) {
                terms.extend(self.split(term)?);
            }
            if terms.is_empty() {
                // A server takes no empty list, and an empty term matches no node.
                terms.push(json!({}));
            }
            *at(spec, &REQUIRED_TERMS) = terms.into();
        }

        let mut preferred = Vec::new();
        let written = select(spec, &(PREFERRED_TERMS.join(".") + ".*"));
        for term in &written {
            let weighted = |part| json!({"weight": term["weight"], "preference": part});
            preferred.extend(self.split(&term["preference"])?.into_iter().map(weighted));
        }
        if !written.is_empty() {
            let [parents @ .., field] = PREFERRED_TERMS;
            set(at(spec, &parents), field, (!preferred.is_empty()).then_some(preferred));
        }
        Ok(())
    }

    /// Terms that match the same nodes as `term` does in the tenant, and no node twice: one for each
    /// node that has a label which it names, and one for all others.
    fn split(&mut self, term: &Value) -> Result<Vec<Value>, String> {
        let keys = items(&term["matchExpressions"]).iter().map(|it| text(&it["key"]));
        let keys: BTreeSet<_> = keys.filter(|key| self.labelled.contains_key(key)).collect();
        if keys.is_empty() {
            return Ok(vec![term.clone()]);
        }
        let nodes = keys.iter().filter_map(|key| self.labelled.get(key)).flatten();
        let nodes = nodes.filter(|marks| may_match(term, &marks.node));
        let nodes: BTreeMap<_, _> = nodes.map(|marks| (&*marks.node, *marks)).collect();
        self.spend(nodes.len() * (term.to_string().len() + BYTES_A_NAME))?;
        let mut terms = Vec::new();
        for (name, marks) in &nodes {
            if let Some(mut rest) = self.left_to_super(term, marks) {
                push(at(&mut rest, &["matchFields"]), by_name("In", name));
                terms.push(rest);
            }
        }
        if let Some(mut rest) = self.left_to_super(term, &NodeMarks::default()) {
            for name in nodes.keys() {
                push(at(&mut rest, &["matchFields"]), by_name("NotIn", name));
            }
            terms.push(rest);
        }
        Ok(terms)
    }

    /// What is left of a term once a node's own labels have been heeded. `None` if they fail it.
    fn left_to_super(&self, term: &Value, node: &NodeMarks) -> Option<Value> {
        let mut left = Vec::new();
        for requirement in items(&term["matchExpressions"]) {
            let key = text(&requirement["key"]);
            let value = node.labels.get(key).map(AsRef::as_ref);
            // A real node may have a label of that key too, which its virtual one does not show.
            let is_known = value.is_some()
                || (self.labelled.contains_key(key) && !node::shows_label(key, self.settings));
            if !is_known {
                left.push(requirement.clone());
            } else if !holds(requirement, value) {
                return None;
            }
        }
        let mut rest = term.clone();
        set(&mut rest, "matchExpressions", (!left.is_empty()).then_some(left));
        Some(rest)
    }

    /// Keeps the pod off the nodes whose taints it does not tolerate.
    pub(super) fn follow_taints(&mut self, spec: &mut Value) -> Result<(), String> {
        let mut tolerations = BTreeMap::<_, Vec<_>>::new();
        for toleration in items(&spec["tolerations"]) {
            tolerations.entry(text(&toleration["key"])).or_default().push(toleration);
        }
        let mut shunned = Vec::new();
        for marks in self.nodes {
            let untolerated = marks.taints.iter().filter(|taint| {
                let fitting = ["", &*taint.key].into_iter().filter_map(|key| tolerations.get(key));
                !fitting.flatten().any(|toleration| taint.is_tolerated_by(toleration))
            });
            let is_strict = untolerated.map(Taint::is_strict).max();
            shunned.extend(is_strict.map(|is_strict| (&*marks.node, is_strict)));
        }
        let terms = required(spec);
        shunned.retain(|(name, _)| terms.is_empty() || terms.iter().any(|it| may_match(it, name)));
        self.spend(shunned.len() * terms.len().max(1) * BYTES_A_NAME)?;
        for (name, is_strict) in shunned {
            if is_strict {
                assignment::require(spec, "matchFields", &by_name("NotIn", name));
            } else {
                assignment::prefer(spec, &by_name("NotIn", name));
            }
        }
        Ok(())
    }
}

fn required(spec: &Value) -> &[Value] {
    items(REQUIRED_TERMS.iter().fold(spec, |value, field| &value[field]))
}

/// As far as the node's name tells.
fn may_match(term: &Value, node: &str) -> bool {
    !matches_nothing(term) && items(&term["matchFields"]).iter().all(|it| holds(it, Some(node)))
}

fn holds(requirement: &Value, value: Option<&str>) -> bool {
    let values = items(&requirement["values"]);
    let is_listed = value.is_some_and(|value| values.iter().any(|listed| listed == value));
    let number = |text: &str| text.parse::<i64>().ok();
    let numbers = value.and_then(number).zip(values.first().map(text).and_then(number));
    match text(&requirement["operator"]) {
        "In" => is_listed,
        "NotIn" => !is_listed,
        "Exists" => value.is_some(),
        "DoesNotExist" => value.is_none(),
        "Gt" => numbers.is_some_and(|(own, bound)| own > bound),
        "Lt" => numbers.is_some_and(|(own, bound)| own < bound),
        _ => false,
    }
}

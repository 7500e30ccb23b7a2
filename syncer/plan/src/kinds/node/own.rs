//! Which nodes are virtual, and which of their labels and taints are the tenant's own.

use serde_json::{Value, json};

use super::taints;
use crate::{
    Object, Settings,
    json::{entries, text},
    marks::{self, VIRTUAL_NODE},
    merge,
    node_marks::{NodeMarks, Taint},
};

/// The node life-cycle controller derives these from others.
const DERIVED: [&str; 2] = ["beta.kubernetes.io/os", "beta.kubernetes.io/arch"];

pub fn is_virtual(node: &Object, settings: &Settings) -> bool {
    // The VirtualCluster syncer gave its own only the label.
    let is_taken_over = || {
        node.summary.marks().is_none()
            && node.json().is_ok_and(|json| json["metadata"]["labels"][VIRTUAL_NODE] == "true")
    };
    settings.owns(node, "").is_some() || is_taken_over()
}

/// The labels and the cordon that Sublet put there. On another syncer's node, that is all of them.
fn sent(shown: &Value) -> Value {
    let labels = &shown["metadata"]["labels"];
    let spec = json!({"unschedulable": shown["spec"]["unschedulable"]});
    merge::sent_part(&json!({"metadata": {"labels": labels}, "spec": spec}), shown)
}

pub(super) fn is_cordoned_by_tenant(shown: &Value) -> bool {
    shown["spec"]["unschedulable"] == true && sent(shown)["spec"]["unschedulable"] != true
}

/// `None` if the tenant has put nothing on it.
pub(super) fn marks(name: &str, shown: &Value) -> Option<NodeMarks> {
    if !merge::has_record(shown) {
        return None;
    }
    let sent = sent(shown);
    let is_own = |key: &str| {
        sent["metadata"]["labels"][key].is_null()
            && !marks::is_sublets(key)
            && !DERIVED.contains(&key)
    };
    let labels = entries(&shown["metadata"]["labels"]).filter(|(key, _)| is_own(key));
    let cordon = is_cordoned_by_tenant(shown).then(taints::cordon);
    let marks = NodeMarks {
        node: name.into(),
        labels: labels.map(|(key, value)| (key.as_str().into(), text(value).into())).collect(),
        taints: taints::tenants_own(shown).chain(&cordon).map(Taint::of).collect(),
    };
    (!marks.labels.is_empty() || !marks.taints.is_empty()).then_some(marks)
}

//! Which of super's nodes a pair's pods can go to.

use serde_json::{Value, json};

use super::taints;
use crate::{Object, Settings, SyncContext, guards::placement, json::items};

pub(super) fn has(context: &SyncContext<'_>, real: &Value) -> bool {
    placement::is_in_pool(real, context.settings, &context.circumstances.reserved_taints)
}

/// Whether it takes a pod of the pair's that tolerates nothing by itself.
pub(super) fn is_schedulable(real: &Value, settings: &Settings) -> bool {
    // The cluster autoscaler puts this on a node that it means to remove.
    let is_harmless = |taint: &Value| {
        (taint["effect"] == "PreferNoSchedule"
            && taint["key"] != "DeletionCandidateOfClusterAutoscaler")
            || placement::pair_tolerates(taint, settings)
    };
    taints::is_ready(real)
        && real["spec"]["unschedulable"] != true
        && items(&real["spec"]["taints"]).iter().all(is_harmless)
}

/// Whether a change to a real node can alter any pair's pool, or what is schedulable in it.
pub fn takes_other_pods(old: Option<&Object>, new: Option<&Object>) -> bool {
    let facts = |node: &Object| {
        let node = node.json().unwrap_or_default();
        json!([node["metadata"]["labels"], node["spec"], taints::is_ready(&node)])
    };
    old.map(facts) != new.map(facts)
}

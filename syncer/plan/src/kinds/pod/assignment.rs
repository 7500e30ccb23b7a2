//! Who gave a pod its node in the tenant, and what that means for its copy.

use serde_json::{Value, json};

use super::fields::node_of;
use crate::{
    Decoded, Settings, Step, SyncContext,
    guards::placement::matches_nothing,
    json::{at, find, items, push, text, visit},
    marks::{self, NODE_CHOSEN_BY},
};

pub(super) const REQUIRED_TERMS: [&str; 4] = [
    "affinity",
    "nodeAffinity",
    "requiredDuringSchedulingIgnoredDuringExecution",
    "nodeSelectorTerms",
];
pub(super) const PREFERRED_TERMS: [&str; 3] =
    ["affinity", "nodeAffinity", "preferredDuringSchedulingIgnoredDuringExecution"];

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Assignment<'a> {
    Open,
    /// By super, for an earlier copy, or by a stock scheduler that knows less than super's.
    Preferred(&'a str),
    /// By a scheduler that has the say.
    Scheduled(&'a str),
    /// By its author.
    Written(&'a str),
}

impl<'a> Assignment<'a> {
    pub(super) fn of(pod: &'a Value, settings: &Settings) -> Self {
        let Some(node) = node_of(pod) else { return Self::Open };
        let by_super = !is_made_with_node(pod) && marks::annotation(pod, marks::BOUND).is_some();
        if !by_super && chosen_by(pod) == "author" {
            Self::Written(node)
        } else if settings.tenant_schedules || (!by_super && names_other_scheduler(pod)) {
            Self::Scheduled(node)
        } else {
            Self::Preferred(node)
        }
    }

    pub(super) fn required(self) -> Option<&'a str> {
        match self {
            Self::Scheduled(node) | Self::Written(node) => Some(node),
            Self::Open | Self::Preferred(_) => None,
        }
    }
}

pub(super) fn scheduling_condition(pod: &Value) -> &Value {
    find(&pod["status"]["conditions"], "type", &"PodScheduled".into()).unwrap_or(&Value::Null)
}

/// Only a binding sets this condition before Sublet does. Without it, any marks came with the
/// manifest, from another pod.
fn is_made_with_node(pod: &Value) -> bool {
    node_of(pod).is_some() && scheduling_condition(pod).is_null()
}

fn chosen_by(pod: &Value) -> &str {
    let is_bound = scheduling_condition(pod)["status"] == "True";
    match marks::annotation(pod, NODE_CHOSEN_BY) {
        Some(recorded) if !is_made_with_node(pod) => recorded,
        _ if is_bound => "scheduler",
        _ => "author",
    }
}

/// Adds what the pod's status tells of its node to a patch that overwrites that status.
pub(super) fn record(pod: &Value, patch: &mut Value) {
    let has = |mark| marks::annotation(pod, mark).is_some();
    let is_known = !is_made_with_node(pod) && (has(marks::BOUND) || has(NODE_CHOSEN_BY));
    if node_of(pod).is_some() && !is_known {
        marks::annotate(patch, NODE_CHOSEN_BY, chosen_by(pod));
        if has(marks::BOUND) {
            marks::annotate(patch, marks::BOUND, Value::Null);
        }
    }
}

pub(super) fn names_other_scheduler(pod: &Value) -> bool {
    !matches!(text(&pod["spec"]["schedulerName"]), "" | "default-scheduler")
}

/// With `scheduler: tenant`, a pod has no copy until it is bound.
pub(super) fn wait(context: &SyncContext<'_>, pod: &Decoded) -> Option<Step> {
    if !context.settings.tenant_schedules || node_of(&pod.json).is_some() {
        return None;
    }
    let wait = Step::wait("the tenant's scheduler to bind it, as the pair has `scheduler: tenant`");
    Some(if is_explained(context, &pod.json) { wait.unreported() } else { wait })
}

/// A scheduler that runs soon says something of a copy that asks for it.
pub(super) fn wait_in_super(copy: &Decoded) -> Option<Step> {
    let is_unseen = node_of(&copy.json).is_none()
        && names_other_scheduler(&copy.json)
        && scheduling_condition(&copy.json).is_null();
    is_unseen.then(|| {
        let name = text(&copy.json["spec"]["schedulerName"]);
        let what = format!("a scheduler named {name:?} to bind it, here or in the super cluster");
        Step::wait(what).apart(usize::MAX)
    })
}

/// Whether the pod's own condition says why it has no node, and still holds.
fn is_explained(context: &SyncContext<'_>, pod: &Value) -> bool {
    let condition = scheduling_condition(pod);
    if condition["reason"] == "SchedulingGated" {
        return !items(&pod["spec"]["schedulingGates"]).is_empty();
    }
    let last_copy = context.circumstances.absence.last_copy.as_ref().and_then(|it| it.json().ok());
    let is_supers = last_copy.is_some_and(|copy| {
        scheduling_condition(&copy)["lastTransitionTime"] == condition["lastTransitionTime"]
    });
    !condition.is_null() && !is_supers
}

/// A term's `matchFields` takes one node in each requirement.
pub(super) fn by_name(operator: &str, node: &str) -> Value {
    json!({"key": "metadata.name", "operator": operator, "values": [node]})
}

/// Adds a requirement to the `list` of each term of the pod's required affinity.
pub(super) fn require(spec: &mut Value, list: &str, requirement: &Value) {
    let terms = at(spec, &REQUIRED_TERMS);
    if items(terms).is_empty() {
        *terms = json!([{list: [requirement]}]);
        return;
    }
    visit(terms, "*", &mut |term| {
        if !matches_nothing(term) {
            push(at(term, &[list]), requirement.clone());
        }
    });
}

pub(super) fn prefer(spec: &mut Value, requirement: &Value) {
    let term = json!({"weight": 100, "preference": {"matchFields": [requirement]}});
    push(at(spec, &PREFERRED_TERMS), term);
}

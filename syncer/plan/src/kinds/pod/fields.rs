//! What a pod's JSON says.

use serde_json::Value;

use crate::{
    Decoded,
    json::{items, text},
};

pub(super) const RESOURCE_LISTS: [&str; 2] =
    ["containers.*.resources.*", "initContainers.*.resources.*"];

pub(crate) fn is_finished(pod: &Value) -> bool {
    matches!(text(&pod["status"]["phase"]), "Succeeded" | "Failed")
}

pub(crate) fn is_started(pod: &Value) -> bool {
    !pod["status"]["startTime"].is_null()
}

pub(crate) fn account(pod: &Value) -> &str {
    pod["spec"]["serviceAccountName"].as_str().filter(|name| !name.is_empty()).unwrap_or("default")
}

pub(crate) fn node_of(pod: &Value) -> Option<&str> {
    pod["spec"]["nodeName"].as_str().filter(|name| !name.is_empty())
}

/// Set once the pod is terminating.
pub(crate) fn grace(pod: &Decoded) -> Option<i64> {
    pod.terminating
        .then(|| pod.json["metadata"]["deletionGracePeriodSeconds"].as_i64().unwrap_or_default())
}

pub(crate) fn is_daemon(pod: &Value) -> bool {
    items(&pod["metadata"]["ownerReferences"]).iter().any(|owner| owner["kind"] == "DaemonSet")
}

//! With `scheduler: tenant`, a pod that super cannot place on its node fails, as under a kubelet.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::{
    assignment::{Assignment, scheduling_condition},
    fields::{is_finished, is_started, node_of},
    status,
};
use crate::{
    CachedVersion, Decision, Decoded, Precondition, Side, Step, SyncContext, json::text,
    resources::PODS,
};

/// A scheduler that has not seen the node fill up would put the pod's successor there again.
const BACK_OFF: SignedDuration = SignedDuration::from_secs(30);

/// A kubelet's word for what super's scheduler says.
fn reason(message: &str) -> String {
    match message.split_once("Insufficient ") {
        Some((_, rest)) => {
            let resource = rest.split([',', ' ']).next().unwrap_or_default();
            format!("OutOf{}", resource.trim_end_matches('.'))
        }
        None if message.contains("Too many pods") => "OutOfpods".into(),
        None if message.contains("free ports") => "NodePorts".into(),
        None => "Unschedulable".into(),
    }
}

/// It has no steps while the pod is given time, or if nothing is wrong.
pub(super) fn of(context: &SyncContext<'_>, original: &Decoded, copy: &Decoded) -> Decision {
    let has_ended = copy.terminating || is_finished(&copy.json) || original.terminating;
    if !context.settings.tenant_schedules || has_ended || is_started(&original.json) {
        return Decision::default();
    }
    if is_finished(&original.json) {
        return Step::delete(Side::Super, &PODS, copy, None, "its original has failed").into();
    }
    let condition = scheduling_condition(&copy.json);
    let message = text(&condition["message"]);
    // A kubelet would wait for a volume.
    let is_stuck = node_of(&copy.json).is_none()
        && condition["reason"] == "Unschedulable"
        && !message.contains("unbound immediate");
    let since = text(&condition["lastTransitionTime"]).parse::<Timestamp>().ok();
    let due = match Assignment::of(&original.json, context.settings) {
        Assignment::Written(_) if is_stuck => None,
        Assignment::Scheduled(_) if is_stuck => since.and_then(|it| it.checked_add(BACK_OFF).ok()),
        _ => return Decision::default(),
    };
    if due > Some(context.circumstances.now) {
        return Decision { requeue_at: due, ..Decision::default() };
    }
    let said = context.settings.translate(message, copy);
    let failed = json!({"status": {
        "phase": "Failed", "reason": reason(message),
        "message": format!("Pod was rejected, as the super cluster cannot place it on its node: {said}"),
    }});
    let is_current = Precondition::Current(vec![CachedVersion::of(Side::Super, &PODS, copy)]);
    status::write(original, failed, "super cannot place its copy").provided(is_current).into()
}

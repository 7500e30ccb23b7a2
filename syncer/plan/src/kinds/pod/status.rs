//! The part of a pod's status that goes up: all but the tenant's own conditions (rule 10).

use serde_json::{Value, json};

use super::{
    dns::REPORTER,
    ephemeral,
    fields::{is_finished, is_started},
    gates::{self, KUBELETS_CONDITIONS, meaning},
};
use crate::{
    Decoded, Side, Step, SyncContext,
    json::{at, by, diff, entries, find, items, push, retain, set, take, text, visit},
    resources::PODS,
};

const DISRUPTION: &str = "DisruptionTarget";
const CONTAINER_STATUSES: [(&str, &str); 3] = [
    ("initContainerStatuses", "initContainers"),
    ("containerStatuses", "containers"),
    ("ephemeralContainerStatuses", "ephemeralContainers"),
];
/// Each side has its own.
const NOT_CARRIED: [&str; 4] =
    ["qosClass", "nominatedNodeName", "resourceClaimStatuses", "extendedResourceClaimStatus"];
/// The fields that every supported tenant stores. It may drop any other, so lacking one is no
/// difference.
const ALWAYS_STORED: &[&str] = &[
    "conditions",
    "containerID",
    "containerStatuses",
    "ephemeralContainerStatuses",
    "exitCode",
    "finishedAt",
    "hostIP",
    "image",
    "imageID",
    "initContainerStatuses",
    "ip",
    "lastProbeTime",
    "lastState",
    "lastTransitionTime",
    "message",
    "name",
    "phase",
    "podIP",
    "podIPs",
    "ready",
    "reason",
    "restartCount",
    "running",
    "signal",
    "startTime",
    "started",
    "startedAt",
    "state",
    "status",
    "terminated",
    "type",
    "waiting",
];

/// A Job may be set not to count a disrupted pod, and looks for that as soon as the pod is deleted.
///
/// `copy` is `None` if it is lost.
pub(super) fn tell_of_disruption(
    context: &SyncContext<'_>,
    original: &Decoded,
    copy: Option<&Decoded>,
) -> Option<Step> {
    let disruption = |pod: &Decoded| {
        let found = find(&pod.json["status"]["conditions"], "type", &DISRUPTION.into());
        found.filter(|condition| condition["status"] == "True").cloned()
    };
    if disruption(original).is_some() {
        return None;
    }
    let mut condition = match copy {
        Some(copy) => disruption(copy)?,
        None => json!({
            "type": DISRUPTION, "status": "True", "reason": "CopyGone",
            "message": "The pod was evicted from the super cluster, or deleted there.",
            "lastTransitionTime": format!("{:.0}", context.circumstances.now),
        }),
    };
    take(&mut condition, "observedGeneration");
    let others = items(&original.json["status"]["conditions"]).iter();
    let all: Vec<_> =
        others.filter(|other| other["type"] != DISRUPTION).chain([&condition]).collect();
    Some(write(original, json!({"status": {"conditions": all}}), "its copy was disrupted"))
}

/// A kubelet removes a copy right after its last status, which a deleted pod that a finalizer holds
/// must still show: a Job counts the pod by it.
pub(super) fn tell_of_end(context: &SyncContext<'_>, original: &Decoded) -> Option<Step> {
    let is_held = original.terminating && original.json["metadata"]["finalizers"].is_array();
    let last = context.circumstances.absence.last_copy.as_ref().filter(|last| {
        is_held
            && !is_finished(&original.json)
            && last.summary.is_copy_of(context.key(), &original.uid)
    })?;
    let last = Decoded::new(last.clone()).ok().filter(|last| is_finished(&last.json))?;
    Some(write(original, patch(context, original, &last)?, "its copy has ended"))
}

/// Nobody saw how the copy ended. A Job's controller may wait for a final phase before it lets go.
pub(super) fn tell_of_loss(context: &SyncContext<'_>, original: &Decoded) -> Step {
    let have = &original.json["status"];
    let mut status = json!({"phase": "Failed", "reason": "CopyGone", "message": "The pod is gone from the super cluster."});
    for list in ["conditions"].into_iter().chain(CONTAINER_STATUSES.map(|(statuses, _)| statuses)) {
        set(&mut status, list, have[list].clone());
    }
    visit(&mut status, "conditions.*", &mut |condition| {
        if ["Ready", "ContainersReady"].contains(&text(&condition["type"])) {
            *condition = json!({
                "type": condition["type"], "status": "False", "reason": "PodFailed",
                "lastTransitionTime": format!("{:.0}", context.circumstances.now),
            });
        }
    });
    for (statuses, _) in CONTAINER_STATUSES {
        visit(&mut status, &format!("{statuses}.*"), &mut |container| {
            if container["state"]["running"].is_object() {
                // What a kubelet says of a container that it can no longer find.
                let unknown = json!({"exitCode": 137, "reason": "ContainerStatusUnknown"});
                set(container, "state", json!({"terminated": unknown}));
                set(container, "ready", false);
                set(container, "started", false);
            }
        });
    }
    write(original, json!({"status": status}), "its copy is gone")
}

pub(super) fn write(original: &Decoded, patch: Value, why: &'static str) -> Step {
    Step::patch(Side::Tenant, &PODS, original, Some("status"), patch, why)
}

/// The patch that brings the original's status up to date.
pub(super) fn patch(
    context: &SyncContext<'_>,
    original: &Decoded,
    copy: &Decoded,
) -> Option<Value> {
    let have = &original.json["status"];
    let theirs = &copy.json["status"];
    let goes_back = (is_finished(&original.json) && have["phase"] != theirs["phase"])
        || (is_started(&original.json) && !is_started(&copy.json) && !is_finished(&copy.json));
    if goes_back || !theirs.is_object() {
        return None;
    }
    let is_made_below =
        |field: &str| CONTAINER_STATUSES.iter().any(|(statuses, _)| *statuses == field);
    let carried = entries(theirs).filter(|(field, _)| !is_made_below(field));
    let mut wanted: Value = carried.map(|(field, value)| (field.clone(), value.clone())).collect();
    for field in NOT_CARRIED {
        set(&mut wanted, field, have[field].clone());
    }
    for (statuses, containers) in CONTAINER_STATUSES {
        set(
            &mut wanted,
            statuses,
            own_containers(&theirs[statuses], &original.json["spec"][containers]),
        );
    }
    show_reporters_trouble(&mut wanted, theirs, &original.json);
    for path in
        ["message", "conditions.*.message", "*.*.state.waiting.message", "*.*.*.terminated.message"]
    {
        visit(&mut wanted, path, &mut |message| {
            *message = context.settings.translate(text(message), copy).into();
        });
    }
    for status in ephemeral::refused(context, &original.json, &copy.json) {
        push(at(&mut wanted, &[ephemeral::STATUSES]), status);
    }
    // Generations count each side's own edits.
    let observe = |holder: &mut Value, before: &Value| {
        let Some(observed) = holder["observedGeneration"].as_i64() else { return };
        let is_current = Some(observed) >= copy.json["metadata"]["generation"].as_i64();
        let own = if is_current {
            &original.json["metadata"]["generation"]
        } else {
            &before["observedGeneration"]
        };
        set(holder, "observedGeneration", own.clone());
    };
    observe(&mut wanted, have);
    let earlier = by(&have["conditions"], "type");
    visit(&mut wanted, "conditions.*", &mut |condition| {
        let before = earlier.get(text(&condition["type"])).copied();
        observe(condition, before.unwrap_or(&Value::Null));
    });
    let conditions = conditions(&original.json, &copy.json, &wanted["conditions"]);
    set(&mut wanted, "conditions", (!conditions.is_empty()).then_some(conditions));

    let changes = diff(have, &wanted)?;
    drop_unstored(&mut wanted, have);
    diff(have, &wanted).map(|_| Value::from_iter([("status", changes)]))
}

/// The containers that wait behind Sublet's own init container say why that cannot start.
fn show_reporters_trouble(wanted: &mut Value, theirs: &Value, original: &Value) {
    let name = REPORTER.into();
    if find(&original["spec"]["initContainers"], "name", &name).is_some() {
        return;
    }
    let reporter = find(&theirs["initContainerStatuses"], "name", &name);
    let Some(trouble) = reporter.and_then(|reporter| reporter["state"].get("waiting")) else {
        return;
    };
    visit(wanted, "*.*.state.waiting", &mut |waiting| {
        if waiting["reason"] == "PodInitializing" {
            waiting.clone_from(trouble);
        }
    });
}

/// Leaves out the containers and mounts that super's admission added.
fn own_containers(statuses: &Value, containers: &Value) -> Option<Vec<Value>> {
    let containers = by(containers, "name");
    let own = items(statuses).iter().filter_map(|status| {
        let own_mounts = by(&containers.get(text(&status["name"]))?["volumeMounts"], "name");
        let is_own = |mount: &&Value| own_mounts.contains_key(text(&mount["name"]));
        let mounts: Vec<_> =
            items(&status["volumeMounts"]).iter().filter(is_own).cloned().collect();
        let mut status = status.clone();
        set(&mut status, "volumeMounts", (!mounts.is_empty()).then_some(mounts));
        Some(status)
    });
    Some(own.collect::<Vec<_>>()).filter(|own| !own.is_empty())
}

/// The copy's conditions, with the tenant's own kept, in the original's order.
fn conditions(original: &Value, copy: &Value, theirs: &Value) -> Vec<Value> {
    let have = &original["status"]["conditions"];
    let is_gate = gates::tenants_own(original, copy);
    let in_tenant = by(have, "type");
    let in_super = by(theirs, "type");
    let updated = items(have).iter().filter_map(|own| {
        let kind = text(&own["type"]);
        match in_super.get(kind).copied() {
            _ if is_gate(own) => Some(own),
            // The tenant writes this one too, with a time of its own, when the pod is gated or
            // bound.
            Some(new) if kind == "PodScheduled" && meaning(own) == meaning(new) => Some(own),
            // A copy that is new has none yet.
            None if kind == "PodScheduled" => Some(own),
            None if !KUBELETS_CONDITIONS.contains(&kind) => Some(own),
            new => new,
        }
    });
    let added = items(theirs)
        .iter()
        .filter(|new| !is_gate(new) && !in_tenant.contains_key(text(&new["type"])));
    updated.chain(added).cloned().collect()
}

/// Removes the fields that `have` lacks and an older tenant would not store.
fn drop_unstored(wanted: &mut Value, have: &Value) {
    if let Value::Array(elements) = wanted {
        return elements
            .iter_mut()
            .zip(items(have))
            .for_each(|(element, have)| drop_unstored(element, have));
    }
    retain(wanted, |field| have.get(field).is_some() || ALWAYS_STORED.contains(&field));
    for (field, have) in entries(have) {
        if let Some(value) = wanted.get_mut(field) {
            drop_unstored(value, have);
        }
    }
}

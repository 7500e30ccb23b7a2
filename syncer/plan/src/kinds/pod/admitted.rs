//! A copy that has no node yet must pass today's guards, or a tenant could keep one waiting until
//! its rights have been taken back (rule 14).

use std::collections::BTreeMap;

use serde_json::{Value, json};
use sublet_cluster::Resource;
use sublet_config::{Quantity, digest};

use super::{fields::node_of, update};
use crate::{
    Decoded, Settings, Side, Step, SyncContext,
    guards::placement,
    json::items,
    kinds::device,
    marks,
    resources::{PODS, PRIORITY_CLASSES, RUNTIME_CLASSES},
};

/// The fields of a pod that name a class.
const CLASSES: [(&str, &Resource); 2] =
    [("priorityClassName", &PRIORITY_CLASSES), ("runtimeClassName", &RUNTIME_CLASSES)];

/// Of the settings that only a pod's creation is checked against.
fn guards(settings: &Settings) -> String {
    let Settings { allow, policy, .. } = settings;
    let amounts = |all: &BTreeMap<String, Quantity>| {
        all.iter().map(|(name, amount)| format!("{name}={amount}")).collect::<Vec<_>>()
    };
    let patches: Vec<_> = settings.kinds.patches.iter().filter(|it| it.kind == "Pod").collect();
    let all = json!([
        settings.pod_security.as_str(),
        [
            settings.hardened,
            settings.tenant_schedules,
            allow.cached_images,
            allow.long_grace_periods
        ],
        [&allow.volume_types, &allow.projected_sources, &allow.csi_drivers],
        [&allow.resource_claims, &allow.runtime_classes, &allow.tolerations],
        policy.node_selector,
        policy.tolerations,
        policy.priority_class,
        format!("{:?} {patches:?}", policy.quota),
        allow.annotations,
        [amounts(&policy.limits.default), amounts(&policy.limits.default_request)],
    ]);
    digest(&all.to_string(), 8)
}

/// `copy` is complete.
pub(super) fn record(context: &SyncContext<'_>, copy: &mut Value) {
    let public = CLASSES.into_iter().filter(|class| names_public_class(context, copy, *class));
    let public: Vec<_> = public.map(|(field, _)| field).collect();
    if !public.is_empty() {
        marks::annotate(copy, marks::PUBLIC_CLASSES, public.join(","));
    }
    marks::annotate(copy, marks::GUARDS, guards(context.settings));
}

fn names_public_class(
    context: &SyncContext<'_>,
    copy: &Value,
    (field, resource): (&str, &Resource),
) -> bool {
    copy["spec"][field].as_str().is_some_and(|name| placement::is_public(context, resource, name))
}

/// What super's own admission gave it does not count, as its successor would get that again.
fn has_lost_a_right(context: &SyncContext<'_>, copy: &Value) -> bool {
    let were_public = marks::annotation(copy, marks::PUBLIC_CLASSES).unwrap_or_default();
    let mut were_public = CLASSES.into_iter().filter(|(field, _)| were_public.contains(field));
    let sent = json!({"tolerations": update::sent_tolerations(copy)});
    context.view.follow_reserved_taints();
    let reserved = &context.circumstances.reserved_taints;
    let claims = items(&copy["spec"]["resourceClaims"]).iter();
    let mut claims = claims.filter_map(|claim| claim["resourceClaimName"].as_str());
    were_public.any(|class| !names_public_class(context, copy, class))
        || claims.any(|name| device::is_withdrawn(context, name))
        || placement::withheld(&sent, None, context.settings, reserved).is_some()
}

/// Deletes a copy that was made under other settings or rights, so that it is made again.
///
/// An earlier release's has no record. It stays until its tenant lifts its last gate.
pub(super) fn replace(context: &SyncContext<'_>, copy: &Decoded) -> Option<Step> {
    if copy.terminating || node_of(&copy.json).is_some() {
        return None;
    }
    let is_gated = |pod: &Decoded| !pod.json["spec"]["schedulingGates"].is_null();
    let is_outdated = match marks::annotation(&copy.json, marks::GUARDS) {
        Some(recorded) => {
            recorded != guards(context.settings) || has_lost_a_right(context, &copy.json)
        }
        None => is_gated(copy) && context.original.is_some_and(|original| !is_gated(original)),
    };
    let why = "it has no node yet, and was made under other settings";
    is_outdated.then(|| Step::delete_unchanged(Side::Super, &PODS, copy, why))
}

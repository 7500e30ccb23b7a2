//! Services. Super allocates their addresses and node ports, and an original has the same.
//!
//! ```text
//! the tenant's webhook ─▶ admission ─▶ a reservation in super ─▶ the original, with its values
//!                                             └─ allocation ─▶ the copy ─▶ upward
//! ```

pub mod admission;
mod allocation;
pub(super) mod api;
mod endpoints;
mod exposure;
mod fields;
mod names;
mod replaced;
pub mod reservation;
#[cfg(test)]
mod tests;
mod upward;

use k8s_openapi::api::core::v1::Service;
use serde_json::{Value, json};

use self::{allocation::Wishes, fields::Allocated};
pub(super) use self::{
    api::KIND as API_ENDPOINTS,
    endpoints::{ENDPOINT_SLICE, ENDPOINTS},
    fields::{address, item},
    names::addresses_in_super,
};
pub(crate) use self::{
    api::is_for_api,
    fields::{allocates_node_ports, has_selector},
};
pub use self::{fields::addresses, upward::without_real_addresses};
use crate::{
    Decision, Decoded, Grant, IndexEntry, Kind, Object, Side, Step, SyncContext, Withdrawal,
    guards::{keys::Carrier, selectors},
    json::{apply, visit},
    lifecycle::{self, Stage},
    marks,
};

pub(super) const KIND: Kind = Kind {
    short_name: "svc",
    permissions: &[Grant::own(Side::Tenant, &["patch"]), Grant::patch(Side::Tenant, "status")],
    withdrawal: Withdrawal {
        follows_super: false,
        goes_alone: Some(&["spec", "selector"]),
        ..Withdrawal::by(exposure::narrow)
    },
    decide,
    ..Kind::plain::<Service>()
};

pub(crate) fn index_entries(side: Side, service: &Object) -> Vec<IndexEntry> {
    match side {
        Side::Super if service.summary.is_reservation => vec![IndexEntry::Reservation],
        Side::Super => Vec::new(),
        Side::Tenant => {
            let service = service.json().unwrap_or_default();
            Allocated::all_of(&service).map(Allocated::index_entry).collect()
        }
    }
}

fn decide(context: &SyncContext<'_>) -> Decision {
    if let Some(decision) = reservation::expire(context) {
        return decision;
    }
    let Some(original) =
        context.original.filter(|original| !original.summary.is_marked(context.key()))
    else {
        return lifecycle::unwanted(context, "Sublet made its original");
    };
    let (wanted, withheld) = content(context, original);
    let wishes = Wishes::of(context, original, &wanted);
    let stage = lifecycle::stage(context);
    let is_new_and_bare = matches!(stage, Stage::Missing(_)) && !has_selector(&wanted["spec"]);
    let mut decision = lifecycle::plain_or_replaced(context, |_| wanted, is_frozen);
    if let Some(wishes) = wishes {
        decision = decision.map(|step| wishes.add_to(step));
    }
    if is_new_and_bare && !context.settings.kinds.disabled.contains(ENDPOINTS.name) {
        decision = decision.map(|step| step.provided(endpoints::none_left_behind(context)));
    }
    if let Stage::Matched { copy, .. } = stage
        && !copy.terminating
    {
        follow_copy(context, original, copy, &mut decision);
    }
    Decision { withheld, ..decision }
}

/// `decision` has the step that the copy needs, if any.
fn follow_copy(
    context: &SyncContext<'_>,
    original: &Decoded,
    copy: &Decoded,
    decision: &mut Decision,
) {
    if reservation::holds_newer_address(context, &original.json, &copy.json) {
        let why = "its original has a new address, so it is replaced";
        decision.steps = vec![lifecycle::delete_copy(context, copy, why)];
        return;
    }
    if decision.steps.iter().any(Step::is_delete)
        && let Some(first) = reservation::before_replacing(context, copy)
    {
        decision.steps = vec![first];
    }
    let is_up_to_date = decision.steps.is_empty();
    decision.steps.extend(upward::step(original, copy));
    if is_up_to_date {
        decision.steps.extend(upward::show_node_ports(original, copy));
    }
    // An API server gives its own Service an address that nothing can change.
    if !api::is_its_service(&context.item.key) {
        decision.differences = upward::differences(&original.json, &copy.json);
    }
}

/// What the copy should have, and what it goes without.
fn content(context: &SyncContext<'_>, original: &Decoded) -> (Value, Vec<String>) {
    if api::is_its_service(&context.item.key) {
        let mut content = json!({"metadata": {}, "spec": api::spec(context.settings)});
        if let Some(names) = names::annotation(context) {
            marks::annotate(&mut content, marks::NAMES, names);
        }
        return (content, Vec::new());
    }
    let mut content = lifecycle::content_of(&original.json);
    allocation::keep_allocated(&mut content, context.copy.map_or(&Value::Null, |copy| &copy.json));
    visit(&mut content, "spec.selector", &mut |labels| {
        selectors::rename_labels(labels, Carrier::Pod, context.settings);
    });
    let withheld = exposure::cut_down(&mut content, context.settings);
    allocation::forget_withheld_ports(&mut content);
    (content, withheld)
}

/// Super's controllers would leave the last endpoints behind, and those addresses pass to other
/// tenants' pods.
fn loses_selector(have: &Value, changes: &Value) -> bool {
    let mut next = have.clone();
    apply(&mut next, changes);
    changes.is_object() && has_selector(have) && !has_selector(&next)
}

/// The original got here by way of another type, which the copy missed, or has lost its selector.
fn is_frozen(copy: &Value, patch: &Value) -> bool {
    let have = &copy["spec"];
    let changes = &patch["spec"];
    let stays = |kind: &str| have["type"] == kind && changes.get("type").is_none();
    let keeps_address = have["type"] != "ExternalName" && changes["type"] != "ExternalName";
    (keeps_address && changes.get("clusterIP").is_some())
        || (stays("LoadBalancer") && changes.get("loadBalancerClass").is_some())
        || loses_selector(have, changes)
}

//! Virtual nodes: what a tenant sees of the real nodes in its pool.
//!
//! This kind runs upward, so a context's `original` is the virtual node and its `copy` the real
//! one.

mod allocatable;
mod choice;
mod content;
mod own;
mod pool;
mod taints;
#[cfg(test)]
mod tests;

use serde_json::Value;
use sublet_cluster::{Key, Selector};

pub(super) use self::{choice::KIND as CHOICE, content::shows_label};
pub use self::{own::is_virtual, pool::takes_other_pods};
use super::drain;
use crate::{
    AbsenceQuery, Decision, Decoded, Finding, Flow, Grant, IndexEntry, Item, Kind, Naming, Object,
    Precondition, Settings, Side, Step, SyncContext, Withdrawal,
    guards::placement,
    merge,
    resources::{NODES, PODS},
};

pub(super) const ZONE: &str = "topology.kubernetes.io/zone";

pub(super) const KIND: Kind = Kind {
    short_name: "no",
    flow: Flow::UpWhereUsed,
    permissions: &[Grant::patch(Side::Tenant, "status")],
    naming: Naming::SAME,
    withdrawal: Withdrawal { besides: drain::label_overdue, ..Withdrawal::OF_KEYS },
    decide,
    ..Kind::named("Node", &NODES)
};

pub fn item(name: &str) -> Item {
    Item::new(KIND.name, "", name)
}

pub(crate) fn index_entries(shown: &Object, settings: &Settings) -> Vec<IndexEntry> {
    let (true, Ok(json)) = (is_virtual(shown, settings), shown.json()) else { return Vec::new() };
    let name = shown.key.name();
    let chosen = choice::is_chosen(&json).then(|| IndexEntry::ChosenNode(name.into()));
    let marked = own::marks(name, &json).map(|marks| IndexEntry::MarkedNode(marks.into()));
    let zoneless = json["metadata"]["labels"][ZONE].is_null().then_some(IndexEntry::ZonelessNode);
    [chosen, marked, zoneless].into_iter().flatten().collect()
}

/// The extended resources that the tenant has put on a node, and that the real one lacks.
pub(super) fn own_resources(context: &SyncContext<'_>, name: &str) -> Vec<String> {
    let node = |side| context.view.object(side, &NODES, &Key::global(name))?.json().ok();
    let (Some(shown), Some(real)) = (node(Side::Tenant), node(Side::Super)) else {
        return Vec::new();
    };
    allocatable::own_resources(&shown, &real, context.settings).map(|(it, _)| it.clone()).collect()
}

/// Whether a pod may be shown as Ready on this node. Until it is, the tenant would only mark the
/// pod NotReady again.
pub(super) fn shows_real_health(context: &SyncContext<'_>, name: &str) -> bool {
    let node = |side| context.view.object(side, &NODES, &Key::global(name));
    let is_ready = |node: &Object| taints::is_ready(&node.json().unwrap_or_default());
    match (node(Side::Tenant), node(Side::Super)) {
        (Some(shown), Some(real)) => {
            !is_virtual(&shown, context.settings) || is_ready(&shown) || !is_ready(&real)
        }
        _ => true,
    }
}

/// Whether it stays although no pod names it.
fn is_kept(context: &SyncContext<'_>, shown: &Decoded, real: &Decoded) -> bool {
    let settings = context.settings;
    let is_marked = || {
        own::marks(shown.key.name(), &shown.json).is_some()
            || allocatable::own_resources(&shown.json, &real.json, settings).next().is_some()
    };
    // A taint in super may soon pass, and must not cost the tenant its marks.
    (choice::is_chosen(&shown.json) && pool::has(context, &real.json))
        || (placement::is_selected(&real.json, settings) && is_marked())
}

fn decide(context: &SyncContext<'_>) -> Decision {
    let settings = context.settings;
    let has_pods =
        |side| context.view.has(&IndexEntry::PodOn(side, context.item.key.name().into()));
    let runs_copies = has_pods(Side::Super);
    let is_named = runs_copies || has_pods(Side::Tenant);
    // A tenant can write any node's name into a pod, or make a node that looks like a virtual one.
    let is_in_pool = context.copy.is_some_and(|real| pool::has(context, &real.json));
    let is_wanted = is_named || (is_in_pool && settings.nodes.all);
    let step = match (context.original, context.copy) {
        (Some(shown), _) if !is_virtual(shown, settings) || shown.terminating => None,
        (Some(shown), None) if !runs_copies => Some(remove_gone(context, shown)),
        (Some(shown), Some(real)) if !(is_wanted || is_kept(context, shown, real)) => {
            Some(remove_unused(shown))
        }
        (shown, _) if !runs_copies && !is_in_pool => shown.and_then(content::close),
        (Some(shown), Some(real)) => update(context, shown, real),
        (None, Some(real)) if is_wanted => {
            let why = if is_named { "a pod names the node" } else { "the node is in the pool" };
            Some(content::create(context, real, &Value::Null, why))
        }
        _ => None,
    };
    step.map(Step::upward).into()
}

/// The tenant's pod collector deletes every pod whose node is gone, so the cache's word is not
/// enough.
fn remove_unused(shown: &Decoded) -> Step {
    Step::delete_unchanged(Side::Tenant, &NODES, shown, "no pod names it")
        .found(Finding::Orphan)
        .provided(Precondition::NoneListed {
            resource: PODS.clone(),
            selector: Selector {
                fields: format!("spec.nodeName={}", shown.key.name()),
                ..Selector::default()
            },
            counts: |pod, _| pod.summary.node().is_some(),
            what: "its pods to be deleted",
            is_reported: true,
        })
}

fn remove_gone(context: &SyncContext<'_>, shown: &Decoded) -> Step {
    let step = if context.has_no_copy(&shown.uid) {
        Step::delete(Side::Tenant, &NODES, shown, None, "the real node is gone")
    } else {
        Step::confirm(AbsenceQuery::Copy(shown.uid.clone()))
    };
    step.found(Finding::Orphan)
}

fn update(context: &SyncContext<'_>, shown: &Decoded, real: &Decoded) -> Option<Step> {
    let why = "it differs from the real node";
    if let Some(patch) = content::status_patch(context, real, &shown.json) {
        return Some(Step::patch(Side::Tenant, &NODES, shown, Some("status"), patch, why));
    }
    merge::patch(&content::of(context, real, &shown.json), &shown.json)
        .map(|patch| Step::patch(Side::Tenant, &NODES, shown, None, patch, why))
}

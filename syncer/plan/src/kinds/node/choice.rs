//! The nodes that a tenant sees for `nodes.atLeast`.
//!
//! A node stays chosen for as long as it is schedulable, and a mark on the virtual node records
//! that. A new one is the first in an order that differs for each pair, which spreads them.

use serde_json::{Value, json};
use sublet_cluster::Key;
use sublet_config::digest;

use super::{content, own, pool};
use crate::{
    Decoded, Flow, Kind, Naming, Object, Side, Step, SyncContext,
    kinds::namespace::SYSTEM,
    marks::{self, CHOSEN},
    node_marks::Taint,
    resources::{NAMESPACES, NODES},
};

/// Its one item hangs on the namespace that every tenant has.
pub(crate) const KIND: Kind = Kind {
    in_tenant: &NAMESPACES,
    flow: Flow::TenantOnly,
    naming: Naming {
        items_of: |_, side, object, _, _| {
            let is_it = side == Side::Tenant && object.key.name() == SYSTEM;
            is_it.then(|| object.key.clone()).into_iter().collect()
        },
        ..Naming::SAME
    },
    decide: |context| step(context).into(),
    ..Kind::named("NodeChoice", &NODES)
};

pub(super) fn is_chosen(shown: &Value) -> bool {
    marks::annotation(shown, CHOSEN).is_some()
}

fn node(context: &SyncContext<'_>, side: Side, name: &str) -> Option<Decoded> {
    Decoded::new(context.view.object(side, &NODES, &Key::global(name))?).ok()
}

fn rank(context: &SyncContext<'_>, name: &str) -> String {
    digest(&format!("{} {name}", context.key()), 16)
}

fn is_eligible(context: &SyncContext<'_>, real: &Decoded) -> bool {
    let name = real.key.name();
    let is_open = |shown: Decoded| {
        let marks = own::marks(name, &shown.json).unwrap_or_default();
        own::is_virtual(&shown, context.settings)
            && !shown.terminating
            && !marks.taints.iter().any(Taint::is_strict)
    };
    pool::has(context, &real.json)
        && pool::is_schedulable(&real.json, context.settings)
        && !real.terminating
        && node(context, Side::Tenant, name).is_none_or(is_open)
}

fn step(context: &SyncContext<'_>) -> Option<Step> {
    context.original?;
    context.view.follow_reserved_taints();
    let nodes = &context.settings.nodes;
    let wanted = if nodes.all { 0 } else { nodes.at_least };
    let mut chosen = context.view.chosen_nodes();
    chosen.sort_by_cached_key(|name| rank(context, name));
    let is_good = |name: &&str| {
        node(context, Side::Super, name).is_some_and(|real| is_eligible(context, &real))
    };
    let good: Vec<_> = chosen.iter().map(AsRef::as_ref).filter(is_good).take(wanted).collect();
    if good.len() < wanted {
        // One that is not schedulable stays until another can take its place.
        return choose_another(context, &good);
    }
    let spare = chosen.iter().find(|name| !good.contains(&name.as_ref()))?;
    Some(mark(&*node(context, Side::Tenant, spare)?, None, "the tenant has enough other nodes"))
}

fn choose_another(context: &SyncContext<'_>, taken: &[&str]) -> Option<Step> {
    let mut candidates = context.view.real_nodes();
    candidates.retain(|real| !taken.contains(&real.key.name()));
    candidates.sort_by_cached_key(|real| rank(context, real.key.name()));
    let mut candidates = candidates.into_iter().filter_map(|real| Decoded::new(real).ok());
    let real = candidates.find(|real| is_eligible(context, real))?;
    let why = "the tenant has fewer schedulable nodes than the pair's setting nodes.atLeast";
    Some(match node(context, Side::Tenant, real.key.name()) {
        Some(shown) => mark(&shown, Some("true"), why),
        None => content::create(context, &real, &annotation(Some("true")), why),
    })
}

fn annotation(value: Option<&str>) -> Value {
    json!({"metadata": {"annotations": {CHOSEN: value}}})
}

fn mark(shown: &Object, value: Option<&str>, why: &str) -> Step {
    Step::patch(Side::Tenant, &NODES, shown, None, annotation(value), why)
}

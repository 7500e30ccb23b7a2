//! With `scheduler: tenant`, that scheduler picks the node for a new volume, and must know where an
//! old one is.

use serde_json::{Value, json};
use sublet_cluster::Key;

use super::content::is_bound;
use crate::{
    Decoded, Grant, Side, Step, SyncContext, guards,
    json::{retain_items, select, text, visit},
    kinds::node,
    lifecycle,
    marks::{self, SELECTED_NODE as SENT},
    resources::{CLAIMS, NODES, REAL_VOLUMES},
};

const SELECTED: &str = "volume.kubernetes.io/selected-node";
const TERMS: &str = "required.nodeSelectorTerms.*";

pub(super) const GRANT: Grant = Grant {
    only_for: Some("with `scheduler: tenant` a pod does not follow its volume"),
    ..Grant::other(Side::Super, &REAL_VOLUMES, &["get", "list", "watch"])
};

/// Sends the selected node down. A provisioner that cannot use it takes it off to have another
/// selected, and that goes up.
pub(super) fn select_node(
    context: &SyncContext<'_>,
    claim: &Decoded,
    copy: &Decoded,
) -> Option<Step> {
    if !context.settings.tenant_schedules || !copy.json["spec"]["volumeName"].is_null() {
        return None;
    }
    let wanted = marks::annotation(&claim.json, SELECTED);
    if let Some(name) = wanted.filter(|name| !is_in_pool(context, name)) {
        return Some(Step::refuse(format!("its selected node {name:?} is not in the pair's pool")));
    }
    if wanted != marks::annotation(&copy.json, SENT) {
        let patch = json!({"metadata": {"annotations": {SELECTED: wanted, SENT: wanted}}});
        return Some(lifecycle::update(context, claim, copy, patch));
    }
    (wanted.is_some() && marks::annotation(&copy.json, SELECTED).is_none()).then(|| {
        let patch = json!({"metadata": {"annotations": {SELECTED: null}}});
        Step::patch(Side::Tenant, &CLAIMS, claim, None, patch, "super needs another node for it")
    })
}

/// That of the copy's volume, or null if none is needed or known. An error is the wait for it.
fn real_affinity(context: &SyncContext<'_>, copy: &Decoded) -> Result<Value, Step> {
    if !context.settings.tenant_schedules || !is_bound(&copy.json) {
        return Ok(Value::Null);
    }
    let key = Key::global(text(&copy.json["spec"]["volumeName"]));
    match context.view.object(Side::Super, &REAL_VOLUMES, &key) {
        Some(volume) => Ok(volume.json().unwrap_or_default()["spec"]["nodeAffinity"].clone()),
        None if context.view.served(Side::Super, &REAL_VOLUMES).is_none() => Ok(Value::Null),
        None => Err(Step::wait("its volume in the super cluster").unreported().upward()),
    }
}

/// The stand-in's node affinity, which names only labels that virtual nodes show.
pub(super) fn affinity(context: &SyncContext<'_>, copy: &Decoded) -> Result<Value, Step> {
    let mut affinity = real_affinity(context, copy)?;
    let mut matches_all = false;
    visit(&mut affinity, TERMS, &mut |term| {
        let is_shown = |it: &mut Value| node::shows_label(text(&it["key"]), context.settings);
        retain_items(term, "matchExpressions", is_shown);
        matches_all |= guards::placement::matches_nothing(term);
    });
    Ok(if matches_all { Value::Null } else { affinity })
}

pub(super) fn difference(context: &SyncContext<'_>, copy: &Decoded) -> Option<String> {
    let real = real_affinity(context, copy).ok()?;
    let keys = select(&real, &format!("{TERMS}.matchExpressions.*.key")).into_iter().map(text);
    let hidden = keys.filter(|key| !node::shows_label(key, context.settings));
    let hidden: Vec<_> = hidden.map(Into::into).collect();
    (!hidden.is_empty()).then(|| {
        format!(
            "Its volume is tied to nodes by the label {}, which this cluster's scheduler cannot \
             see; the pair's setting nodes.labels would show it",
            guards::first_few(&hidden)
        )
    })
}

fn is_in_pool(context: &SyncContext<'_>, name: &str) -> bool {
    let real = context.view.object(Side::Super, &NODES, &Key::global(name));
    let reserved = &context.circumstances.reserved_taints;
    real.and_then(|real| real.json().ok())
        .is_some_and(|real| guards::placement::is_in_pool(&real, context.settings, reserved))
}

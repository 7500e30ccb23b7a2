//! What a copy asks of super's scheduler.

use serde_json::{Value, json};
use sublet_config::digest;

use super::{
    assignment::{self, Assignment, by_name},
    fields::{RESOURCE_LISTS, node_of},
    forced::Forced,
    steering::Steering,
};
use crate::{
    Decoded, IndexEntry, Side, Step, SyncContext,
    guards::{patches::may_force, placement},
    json::{at, entries, items, retain, select, set, take, text, visit},
    kinds::node,
    marks::{self, MADE_FOR_NODE, REPLICA_OF, STEERING},
    resources::PODS,
};

/// The controllers whose pods a scheduler spreads by default.
const SPREAD_OWNERS: [&str; 3] = ["ReplicaSet", "ReplicationController", "StatefulSet"];
/// A stock scheduler's default constraints.
const SPREAD: [(&str, u8); 2] = [("kubernetes.io/hostname", 3), (node::ZONE, 5)];

/// Turns the pod's node, and the tenant's marks on nodes, into affinity. Unlike `nodeName`, that
/// leaves super's scheduler to check taints and room.
///
/// Returns a digest of the result if the marks have a part in it.
pub(super) fn choose_nodes(
    context: &SyncContext<'_>,
    pod: &Value,
    spec: &mut Value,
) -> Result<Option<String>, String> {
    let assignment = Assignment::of(pod, context.settings);
    let forced = Forced::take_from(spec, context.settings);
    // The tenant's scheduler has settled these, by the labels that it is shown.
    if context.settings.tenant_schedules && matches!(assignment, Assignment::Scheduled(_)) {
        take(spec, "nodeSelector");
        visit(spec, "affinity", &mut |affinity| drop(take(affinity, "nodeAffinity")));
    }
    // Every node that the tenant sees has this label, and no real one.
    visit(spec, "nodeSelector", &mut |selector| drop(take(selector, marks::VIRTUAL_NODE)));
    if let Some(node) = assignment.required() {
        take(spec, "schedulerName");
        assignment::require(spec, "matchFields", &by_name("In", node));
    }
    let marked = context.view.marked_nodes();
    let mut steered = None;
    if !marked.is_empty() {
        let choice = |spec: &Value| json!([spec["nodeSelector"], spec["affinity"]["nodeAffinity"]]);
        let before = choice(spec);
        let mut steering = Steering::new(&marked, context.settings);
        steering.follow_labels(spec)?;
        // A pod that has a node is past being kept off it.
        if assignment.required().is_none() {
            steering.follow_taints(spec)?;
        }
        let after = choice(spec);
        steered = (after != before).then(|| digest(&after.to_string(), 12));
    }
    forced.put_into(spec);
    if let Assignment::Preferred(node) = assignment {
        assignment::prefer(spec, &by_name("In", node));
    }
    Ok(steered)
}

/// The tenant's scheduler has settled these. Super's would see the pods come in another order, and
/// its nodes lack the tenant's own resources.
pub(super) fn drop_settled(context: &SyncContext<'_>, pod: &Decoded, spec: &mut Value) {
    let (true, Some(node)) = (context.settings.tenant_schedules, node_of(&pod.json)) else {
        return;
    };
    if !may_force(context.settings, &["topologySpreadConstraints"]) {
        take(spec, "topologySpreadConstraints");
    }
    visit(spec, "affinity", &mut |affinity| {
        retain(affinity, |it| {
            it == "nodeAffinity" || may_force(context.settings, &["affinity", it])
        });
    });
    let extended = |spec: &Value| -> Vec<String> {
        let lists = RESOURCE_LISTS.into_iter().flat_map(|path| select(spec, path));
        lists
            .flat_map(entries)
            .map(|(name, _)| name.clone())
            .filter(|it| it.contains('/'))
            .collect()
    };
    let mut own = extended(spec);
    if own.is_empty() {
        return;
    }
    match context.copy.filter(|copy| context.is_live_copy(copy, pod)) {
        Some(copy) => {
            let sent = extended(&copy.json["spec"]);
            own.retain(|name| !sent.contains(name));
        }
        None => own = node::own_resources(context, node),
    }
    own.sort_unstable();
    for path in RESOURCE_LISTS {
        visit(spec, path, &mut |list| retain(list, |it| own.binary_search(&it.into()).is_err()));
    }
}

/// Completes a new copy. `steered` is from [`choose_nodes`].
pub(super) fn record(
    context: &SyncContext<'_>,
    pod: &Value,
    steered: Option<String>,
    copy: &mut Value,
) {
    if let Some(digest) = steered {
        marks::annotate(copy, STEERING, digest);
    }
    match Assignment::of(pod, context.settings).required() {
        Some(node) => marks::annotate(copy, MADE_FOR_NODE, node),
        None => spread(context, pod, copy),
    }
}

/// Super's scheduler would spread replicas by itself, but cannot find their controller.
fn spread(context: &SyncContext<'_>, pod: &Value, copy: &mut Value) {
    let is_spread =
        |it: &&Value| it["controller"] == true && SPREAD_OWNERS.contains(&text(&it["kind"]));
    let Some(owner) = items(&pod["metadata"]["ownerReferences"]).iter().find(is_spread) else {
        return;
    };
    if !items(&pod["spec"]["topologySpreadConstraints"]).is_empty() {
        return;
    }
    // A tenant can write any text for a UID.
    let group = digest(text(&owner["uid"]), 12);
    // A scheduler overlooks a node that lacks any key which a pod names.
    let has_zones = !context.view.has(&IndexEntry::ZonelessNode);
    let constraint = |(key, skew): (&str, u8)| {
        json!({
            "topologyKey": key, "maxSkew": skew, "whenUnsatisfiable": "ScheduleAnyway",
            "labelSelector": {"matchLabels": {REPLICA_OF: group}},
        })
    };
    let known = SPREAD.into_iter().filter(|(key, _)| has_zones || *key != node::ZONE);
    set(at(copy, &["spec"]), "topologySpreadConstraints", known.map(constraint).collect::<Value>());
    *at(copy, &["metadata", "labels", REPLICA_OF]) = group.into();
}

/// Deletes a copy with no node that asks for other nodes than a new one would.
pub(super) fn replace(
    context: &SyncContext<'_>,
    original: &Decoded,
    copy: &Decoded,
) -> Option<Step> {
    if node_of(&copy.json).is_some() {
        return None;
    }
    let is_required = Assignment::of(&original.json, context.settings).required().is_some();
    let awaits_other_scheduler = assignment::names_other_scheduler(&copy.json)
        && marks::annotation(&copy.json, MADE_FOR_NODE).is_none();
    let steered = || choose_nodes(context, &original.json, &mut original.json["spec"].clone());
    let why = if is_required && awaits_other_scheduler {
        "the tenant's own scheduler chose a node, so the unscheduled copy is replaced"
    } else if placement::check_selector(&original.json["spec"], context.settings).is_err() {
        "its node selector was narrowed to contradict the pair's"
    } else if steered().as_ref().map(Option::as_deref)
        != Ok(marks::annotation(&copy.json, STEERING))
    {
        "it has no node yet, and the tenant's labels, taints or cordons on nodes have changed"
    } else {
        return None;
    };
    Some(Step::delete_unchanged(Side::Super, &PODS, copy, why))
}

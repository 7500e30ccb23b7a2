//! Where a pod's copy means something else than its original, and no guard is the cause (rule 15).

use std::collections::BTreeSet;

use serde_json::Value;

use super::{dns, fields::node_of};
use crate::{
    SyncContext, guards,
    json::{select, text},
};

pub(super) fn of(context: &SyncContext<'_>) -> Vec<String> {
    let (Some(original), Some(copy)) = (context.original, context.copy) else { return Vec::new() };
    if !context.is_live_copy(copy, original) {
        return Vec::new();
    }
    let [own, sent] = [original, copy].map(|pod| &pod.json["spec"]);
    let mut said = Vec::new();
    let class = text(&own["priorityClassName"]);
    let super_schedules = !context.settings.tenant_schedules;
    if super_schedules && !class.is_empty() && sent["priorityClassName"] != class {
        said.push(format!(
            "Its priority class {class:?} has no effect, as the super cluster did not offer it"
        ));
    }
    if let Some((shown, real)) = node_of(&original.json).zip(node_of(&copy.json))
        && shown != real
    {
        said.push(format!(
            "It runs on the node {real}, which the super cluster's scheduler chose, and not on {shown}"
        ));
    }
    if super_schedules {
        said.extend(unknown_topologies(context, own));
    }
    if sent["setHostnameAsFQDN"] == true && !text(&sent["subdomain"]).is_empty() {
        said.push(
            "Its host name has its namespace's name in the super cluster in it, as that cluster \
             does not store spec.hostnameOverride"
                .into(),
        );
    }
    let unsent = dns::left_out(own, sent);
    if !unsent.is_empty() {
        said.push(format!(
            "Its resolv.conf has no room for {}, after the cluster's own entries",
            guards::first_few(&unsent)
        ));
    }
    if dns::has_stale_alias(context, own, sent) {
        said.push(
            "Its /etc/hosts has an earlier address of its API server. Replace the pod to give it \
             the new one"
                .into(),
        );
    }
    said
}

/// Of the tenant's own labels that the pod spreads over or gathers in.
fn unknown_topologies(context: &SyncContext<'_>, spec: &Value) -> Option<String> {
    let paths = [
        "topologySpreadConstraints.*.topologyKey",
        "affinity.*.*.*.topologyKey",
        "affinity.*.*.*.podAffinityTerm.topologyKey",
    ];
    let keys = paths.into_iter().flat_map(|path| select(spec, path)).map(text);
    let keys: BTreeSet<_> = keys.filter(|key| *key != "kubernetes.io/hostname").collect();
    if keys.is_empty() {
        return None;
    }
    let marked = context.view.marked_nodes();
    let labels = marked.iter().flat_map(|marks| marks.labels.keys());
    let own: BTreeSet<_> = labels.filter(|key| keys.contains(&***key)).collect();
    let own: Vec<_> = own.iter().map(ToString::to_string).collect();
    (!own.is_empty()).then(|| {
        format!(
            "The super cluster's scheduler does not know the topology key {}, which is a label of \
             this cluster's own; the pair's setting `scheduler: tenant` would have it heeded",
            guards::first_few(&own)
        )
    })
}

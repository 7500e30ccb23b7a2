//! What a virtual node shows of the real one.

use serde_json::{Map, Value, json};
use sublet_cluster::Verb;
use sublet_config::NODE_ZONE;

use super::{allocatable, own, pool, taints};
use crate::{
    Decoded, Finding, Settings, Side, Step, SyncContext,
    guards::{keys::pattern, placement},
    json::{apply, at, diff, entries, items, push, retain_items, set, visit},
    marks::{self, SHOWN_RESOURCES, VIRTUAL_NODE},
    merge,
    resources::NODES,
};

/// The labels that come up. Any other might tell of super's other tenants.
const LABELS: [&str; 7] = [
    "kubernetes.io/hostname",
    "kubernetes.io/os",
    "kubernetes.io/arch",
    "node.kubernetes.io/instance-type",
    "topology.kubernetes.io/",
    "failure-domain.beta.kubernetes.io/",
    "beta.kubernetes.io/",
];
const INFO: [&str; 6] = [
    "architecture",
    "operatingSystem",
    "kubeletVersion",
    "kernelVersion",
    "osImage",
    "containerRuntimeVersion",
];
const HEALTH: [&str; 4] = ["type", "status", "reason", "message"];

pub(crate) fn shows_label(key: &str, settings: &Settings) -> bool {
    // Storage drivers name their zones so, and a scheduler matches volumes by them.
    let is_topology = settings.tenant_schedules && key.starts_with("topology.");
    let is_shown = is_topology
        || LABELS.iter().any(|start| key.starts_with(start))
        || settings.policy.node_selector.contains_key(key)
        || settings.nodes.labels.iter().any(|listed| pattern::matches(listed, key));
    is_shown && !marks::is_sublets(key)
}

/// `extra` is merged into the new node.
pub(super) fn create(context: &SyncContext<'_>, real: &Decoded, extra: &Value, why: &str) -> Step {
    let mut node = of(context, real, &Value::Null);
    for part in status_patch(context, real, &Value::Null).iter().chain([extra]) {
        if part.is_object() {
            apply(&mut node, part);
        }
    }
    Step::write(Side::Tenant, &NODES, &real.key, Verb::Create(node), why).found(Finding::Missing)
}

/// All but its status. `shown` is the virtual node, or null before there is one.
pub(super) fn of(context: &SyncContext<'_>, real: &Decoded, shown: &Value) -> Value {
    let public = entries(&real.json["metadata"]["labels"])
        .filter(|(key, _)| shows_label(key, context.settings));
    let labels: Map<_, _> = public
        .map(|(k, v)| (k.clone(), v.clone()))
        .chain([(VIRTUAL_NODE.into(), "true".into())])
        .collect();
    let mut node = json!({"metadata": {"labels": labels}});
    marks::annotate(&mut node, marks::CLUSTER, context.key());
    // The tenant's own cordon must outlast super's.
    if real.json["spec"]["unschedulable"] == true && !own::is_cordoned_by_tenant(shown) {
        *at(&mut node, &["spec", "unschedulable"]) = true.into();
    }
    merge::record(&mut node);
    // The pair's pods tolerate these whatever they say, so the tenant's DaemonSets need not.
    let mut spec = real.json["spec"].clone();
    retain_items(&mut spec, "taints", |taint| !placement::pair_tolerates(taint, context.settings));
    // Super does the evicting, and knows of tolerations that the tenant does not. But a scheduler
    // of the tenant's must match tolerations as super's does.
    visit(&mut spec, "taints.*.effect", &mut |effect| {
        if effect == "NoExecute" && !context.settings.tenant_schedules {
            *effect = "NoSchedule".into();
        }
    });
    if !pool::has(context, &real.json) {
        push(at(&mut spec, &["taints"]), taints::outside_pool());
    }
    taints::show(&mut node, &json!({"spec": spec}), shown);
    node
}

/// For a node that the tenant may learn nothing more of.
pub(super) fn close(shown: &Decoded) -> Option<Step> {
    let taint = taints::outside_pool();
    if items(&shown.json["spec"]["taints"]).contains(&taint) {
        return None;
    }
    let mut patch = json!({});
    taints::show(&mut patch, &json!({"spec": {"taints": [taint]}}), &shown.json);
    Some(Step::patch(Side::Tenant, &NODES, shown, None, patch, "it is outside the pool"))
}

pub(super) fn status_patch(
    context: &SyncContext<'_>,
    real: &Decoded,
    shown: &Value,
) -> Option<Value> {
    let have = &shown["status"];
    let wanted = status(context, real, shown);
    let changes: Map<_, _> = entries(&wanted)
        .filter_map(|(key, new)| Some((key.clone(), diff(&have[key], new)?)))
        .collect();
    let record = allocatable::record(&real.json, context.settings);
    let is_recorded = marks::annotation(shown, SHOWN_RESOURCES) == record.as_deref();
    if changes.is_empty() && is_recorded {
        return None;
    }
    let mut patch = json!({"status": changes});
    if !is_recorded {
        marks::annotate(&mut patch, SHOWN_RESOURCES, record);
    }
    Some(patch)
}

/// Conditions keep the times that `shown` has unless their meaning changed, so a kubelet's
/// heartbeat causes no write.
fn status(context: &SyncContext<'_>, node: &Decoded, shown: &Value) -> Value {
    let [capacity, allocatable] = allocatable::of(context, node, shown);
    let real = &node.json["status"];
    let shown = &shown["status"];
    let same = |a: &Value, b: &Value| HEALTH.iter().all(|field| a[field] == b[field]);
    let current = |real: &Value| {
        items(&shown["conditions"]).iter().find(|old| same(old, real)).unwrap_or(real).clone()
    };
    let conditions: Vec<_> = items(&real["conditions"]).iter().map(current).collect();
    let mut info = shown["nodeInfo"].clone();
    for field in INFO {
        set(&mut info, field, real["nodeInfo"][field].clone());
    }
    let port = context.settings.gateway.as_ref().map_or(0, |gateway| gateway.port);
    let addresses = addresses(node, context.settings);
    json!({
        "addresses": (!addresses.is_empty()).then_some(addresses),
        "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
        "capacity": capacity, "allocatable": allocatable, "nodeInfo": info,
        "conditions": (!conditions.is_empty()).then_some(conditions),
    })
}

/// The tenant's API server calls the gateway as it would a kubelet. Prometheus prefers the node's own
/// name to that, and API servers do not.
fn addresses(real: &Decoded, settings: &Settings) -> Vec<Value> {
    let mut all = Vec::new();
    if settings.nodes.real_addresses {
        let is_ip = |it: &&Value| it["type"] == "InternalIP" || it["type"] == "ExternalIP";
        all.extend(items(&real.json["status"]["addresses"]).iter().filter(is_ip).cloned());
    }
    let Some(gateway) = &settings.gateway else { return all };
    // Some API servers look at no other type than InternalIP, so an IP address stays one by default.
    let has_own_name = (gateway.ip().is_none() || settings.nodes.own_names)
        && settings.uses_sublets_dns()
        && settings.syncs_services();
    if gateway.ip().is_some() && !settings.nodes.real_addresses && !has_own_name {
        return vec![json!({"type": "InternalIP", "address": gateway.host})];
    }
    all.push(json!({"type": "Hostname", "address": gateway.host}));
    if has_own_name {
        let name = format!("{}.{NODE_ZONE}", real.key.name());
        all.push(json!({"type": "ExternalDNS", "address": name}));
    }
    all
}

//! A tenant's pod, as super must be given it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    downward_api,
    fields::{is_daemon, node_of},
    references::{self, Mount, Use},
    scheduling,
};
use crate::{
    Decoded, Settings, SyncContext,
    guards::{
        hardened,
        keys::{DAEMON_SET_POD, SAFE_TO_EVICT},
        limits, placement, selectors,
    },
    json::{at, items, set, take, text, visit},
    kinds::network,
    marks,
};

const DISPENSABLE_VOLUMES: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";
/// The tenant's admission filled these from its own classes. Super's refuses them unless it chose
/// them.
const ADMITTED_AGAIN: [&str; 4] = ["priority", "priorityClassName", "preemptionPolicy", "overhead"];

pub(super) struct Translated {
    /// An object that has only `metadata`.
    pub metadata: Value,
    pub spec: Value,
    pub uses: Vec<Use>,
    pub mounts: Vec<Mount>,
    /// From [`scheduling::choose_nodes`].
    pub steered: Result<Option<String>, String>,
}

pub(super) fn translate(context: &SyncContext<'_>, pod: &Decoded) -> Translated {
    let mut metadata = Value::from_iter([("metadata", marks::metadata_of(&pod.json))]);
    if is_daemon(&pod.json) {
        marks::annotate(&mut metadata, marks::CONTROLLER, "DaemonSet");
        marks::annotate(&mut metadata, DAEMON_SET_POD, "true");
    }
    allow_drains(&mut metadata, context, &pod.json);
    network::label(&mut metadata, context, &pod.json);
    let mut spec = pod.json["spec"].clone();
    // A copy's choice of nodes cannot change once it has one.
    let is_placed = context.copy.is_some_and(|copy| node_of(&copy.json).is_some());
    let steered =
        if is_placed { Ok(None) } else { scheduling::choose_nodes(context, &pod.json, &mut spec) };
    scheduling::drop_settled(context, pod, &mut spec);
    placement::place(&mut spec, context.settings, &context.circumstances.reserved_taints);
    hardened::apply(&mut spec, context.settings);
    limits::unset_zeros(&mut spec, &context.settings.policy);
    for field in ADMITTED_AGAIN {
        take(&mut spec, field);
    }
    // Either would tell the pod about super (rule 12).
    set(&mut spec, "automountServiceAccountToken", false);
    set(&mut spec, "enableServiceLinks", false);
    take(&mut spec, "nodeName");
    confine_selectors(&mut spec, context.settings);
    let uses = references::rewrite(&mut spec, pod, context.settings);
    let written = if pod.has_lost_keys { pod.json().ok() } else { None };
    let written = written.as_ref().unwrap_or(&pod.json);
    downward_api::rewrite(&mut spec, &mut metadata, written, context.settings);
    let mounts = references::mounts(&mut spec, pod);
    Translated { metadata, spec, uses, mounts, steered }
}

/// `kubectl drain` and the cluster autoscaler only evict a pod that something will replace.
fn allow_drains(copy: &mut Value, context: &SyncContext<'_>, pod: &Value) {
    let has_controller =
        items(&pod["metadata"]["ownerReferences"]).iter().any(|owner| owner["controller"] == true);
    let (Some(namespace), true) = (context.namespace_copy, has_controller) else { return };
    let owner = json!({"apiVersion": "v1", "kind": "Namespace", "name": namespace.key.name(), "uid": namespace.uid, "controller": true});
    let supers =
        context.copy.map_or(&[][..], |copy| items(&copy.json["metadata"]["ownerReferences"]));
    let others = supers.iter().filter(|other| other["controller"] != true).cloned();
    *at(copy, &["metadata", "ownerReferences"]) = [owner].into_iter().chain(others).collect();
    if marks::annotation(pod, SAFE_TO_EVICT).is_none() && !has_local_data(pod) {
        marks::annotate(copy, SAFE_TO_EVICT, "true");
    }
}

/// The autoscaler leaves a pod alone for that, whatever its controller.
fn has_local_data(pod: &Value) -> bool {
    let dispensable = marks::annotation(pod, DISPENSABLE_VOLUMES).unwrap_or_default();
    let dispensable: BTreeSet<_> = dispensable.split(',').collect();
    items(&pod["spec"]["volumes"]).iter().any(|volume| {
        let is_on_disk = volume.get("emptyDir").is_some_and(|folder| folder["medium"] != "Memory");
        (is_on_disk || volume.get("hostPath").is_some())
            && !dispensable.contains(text(&volume["name"]))
    })
}

fn confine_selectors(spec: &mut Value, settings: &Settings) {
    let mut confine = |term: &mut Value| {
        // The tenant has merged them into the selector, and super refuses a key that is in both.
        take(term, "matchLabelKeys");
        take(term, "mismatchLabelKeys");
        visit(term, "namespaces.*", &mut |name| selectors::rename_namespace(name, settings));
        visit(term, "namespaceSelector", &mut |selector| selectors::confine(selector, settings));
        visit(term, "labelSelector", &mut |selector| selectors::follow_pods(selector, settings));
    };
    for affinity in ["podAffinity", "podAntiAffinity"] {
        for terms in [
            "requiredDuringSchedulingIgnoredDuringExecution.*",
            "preferredDuringSchedulingIgnoredDuringExecution.*.podAffinityTerm",
        ] {
            visit(spec, &format!("affinity.{affinity}.{terms}"), &mut confine);
        }
    }
    // Only newer tenants merge these.
    visit(spec, "topologySpreadConstraints.*", &mut |constraint| {
        let merged = items(&constraint["labelSelector"]["matchExpressions"]);
        let keys = items(&constraint["matchLabelKeys"])
            .iter()
            .filter(|key| merged.iter().all(|e| e["key"] != **key));
        let keys: Vec<_> = keys.cloned().collect();
        set(constraint, "matchLabelKeys", (!keys.is_empty()).then_some(keys));
        visit(constraint, "labelSelector", &mut |it| selectors::follow_pods(it, settings));
    });
}

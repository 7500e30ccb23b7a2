//! Pods: made once, bound and reported upward, and ended gracefully from either side (rule 9).

mod admitted;
mod assignment;
mod containers;
mod devices;
mod differences;
mod dns;
mod downward_api;
mod ephemeral;
pub(crate) mod fields;
mod forced;
mod gates;
mod links;
pub(super) mod references;
mod rejection;
mod scheduling;
mod spec;
mod status;
mod steering;
#[cfg(test)]
mod tests;
mod update;

use std::collections::BTreeSet;

use serde_json::{Value, json};
use sublet_cluster::{Key, Verb};

pub use self::containers::{own_containers, sent_containers};
use self::fields::{grace, is_daemon, is_finished, is_started, node_of};
use super::{claim, data, drain, network, node, token};
use crate::{
    AbsenceQuery, CachedVersion, Decision, Decoded, Finding, Grant, Kind, Precondition, Side, Step,
    SyncContext, Withdrawal,
    guards::{self, hardened, pod_security},
    json::{items, set, text, visit},
    lifecycle::{self, Stage},
    marks,
    resources::{CLAIMS, NODES, PODS},
    withdrawal,
};

/// The shortest grace that still has the kubelet confirm that the containers stopped.
const AT_ONCE: i64 = 1;
/// Each is given the API server's variables, so a small pod of more could make a huge copy.
const MAX_CONTAINERS: usize = 2000;

pub(super) const KIND: Kind = Kind {
    short_name: "po",
    permissions: &[
        Grant::patch(Side::Super, "status"),
        Grant::patch(Side::Super, "ephemeralcontainers"),
        Grant::patch(Side::Super, "resize"),
        Grant::own(Side::Tenant, &["delete"]),
        Grant::patch(Side::Tenant, "status"),
        Grant { subresource: Some("binding"), ..Grant::own(Side::Tenant, &["create"]) },
    ],
    is_made_once: true,
    references: |_, pod, _| references::named(&pod["spec"]),
    withdrawal: Withdrawal {
        narrow: Some(|context, copy| {
            network::narrow_pod(context, copy);
            Ok(())
        }),
        besides: |context| match lifecycle::stage(context) {
            Stage::Stale { copy, .. } => {
                admitted::replace(context, copy).or_else(|| shorten_grace(context, copy)).into()
            }
            _ => Decision::default(),
        },
        goes_alone: Some(&["metadata", "labels"]),
        ..Withdrawal::OF_KEYS
    },
    decide,
    ..Kind::named("Pod", &PODS)
};

fn decide(context: &SyncContext<'_>) -> Decision {
    let decision = match lifecycle::stage(context) {
        Stage::Nothing => Decision::default(),
        Stage::Blocked => {
            let is_foreign = context.copy.is_some_and(|copy| context.owns(copy).is_none());
            match context.original {
                Some(pod) if pod.terminating && is_foreign => end_original(context, pod).into(),
                _ => lifecycle::blocked(context).into(),
            }
        }
        Stage::Stale { copy, uid } => retire(context, copy, uid).into(),
        Stage::Missing(pod) if pod.terminating => end_original(context, pod).into(),
        Stage::Missing(pod) if is_finished(&pod.json) => Decision::default(),
        Stage::Missing(pod) if is_started(&pod.json) => end_original(context, pod).into(),
        Stage::Missing(pod) => match devices::check(context, &pod.json["spec"]) {
            Err(why) => Step::refuse(why).into(),
            Ok(()) => assignment::wait(context, pod)
                .unwrap_or_else(|| {
                    create(context, pod).unwrap_or_else(|not_yet| not_yet).found(Finding::Missing)
                })
                .into(),
        },
        Stage::Matched { original, copy } => {
            let mut decision = rejection::of(context, original, copy);
            if decision.steps.is_empty() {
                decision.steps = downward(context, original, copy);
                decision.steps.extend(upward(context, original, copy).map(Step::upward));
            }
            decision
        }
    };
    Decision { withheld: withheld(context), differences: differences::of(context), ..decision }
}

fn withheld(context: &SyncContext<'_>) -> Vec<String> {
    let Some(spec) = context.original.map(|pod| &pod.json["spec"]) else { return Vec::new() };
    let reserved = &context.circumstances.reserved_taints;
    let copy = context.copy.map(|copy| &copy.json["spec"]);
    let mut withheld = hardened::withheld(spec, copy, context.settings);
    let of_tolerations =
        |spec: &Value| guards::placement::withheld(spec, copy, context.settings, reserved);
    if of_tolerations(spec).is_some() {
        // A toleration of one of the tenant's own taints has its effect all the same.
        let marked = context.view.marked_nodes();
        let own: BTreeSet<_> = marked.iter().flat_map(|it| &it.taints).map(|it| &*it.key).collect();
        let others =
            items(&spec["tolerations"]).iter().filter(|it| !own.contains(text(&it["key"])));
        let others = json!({"tolerations": others.collect::<Vec<_>>()});
        withheld.extend(of_tolerations(&others));
    }
    withheld
}

/// For a copy from before the pair was hardened.
fn shorten_grace(context: &SyncContext<'_>, copy: &Decoded) -> Option<Step> {
    let longest = hardened::longest_grace(context.settings);
    (grace(copy)? > longest).then(|| {
        Step::delete(Side::Super, &PODS, copy, Some(longest), "its grace period is too long")
    })
}

fn create(context: &SyncContext<'_>, pod: &Decoded) -> Result<Step, Step> {
    let lists = references::CONTAINERS.map(|list| items(&pod.json["spec"][list]).len());
    if lists.iter().sum::<usize>() > MAX_CONTAINERS {
        return Err(Step::refuse(format!(
            "it is too large: a pod may have {MAX_CONTAINERS} containers"
        )));
    }
    guards::devices::check(&pod.json["spec"], &context.settings.allow).map_err(Step::refuse)?;
    pod_security::check_hosts(&pod.json["spec"], context.settings).map_err(Step::refuse)?;
    token::check(pod).map_err(Step::refuse)?;
    let classes = guards::placement::admit(context, &pod.json["spec"]).map_err(Step::refuse)?;
    let mut copy = spec::translate(context, pod);
    let steered = copy.steered.map_err(Step::refuse)?;
    devices::resolve(context, pod, &mut copy.spec)?;
    let claims = copy
        .mounts
        .iter()
        .map(|mount| mounted(context, pod, mount))
        .collect::<Result<Vec<_>, _>>()?;
    let mut links = links::Links::of(context, &pod.json);
    let wait = lifecycle::namespace_wait(context)
        .or_else(|| copy.uses.iter().find_map(|used| data::wait_for(context, used)))
        .or_else(|| network::wait_for(context, &pod.json))
        .or_else(|| pod_security::wait_for(context))
        .or_else(|| withdrawal::wait_for(context))
        .or_else(|| token::wait_for(context, pod, true))
        .or_else(|| links.wait());
    wait.map_or(Ok(()), Err)?;

    let mut body = lifecycle::marked(context, pod, copy.metadata);
    update::record_new(&mut body, &copy.spec);
    containers::record(&mut body, &copy.spec);
    let mut spec = copy.spec;
    // A new pod cannot have them; they follow as an update.
    set(&mut spec, "ephemeralContainers", Value::Null);
    set(&mut spec, "priorityClassName", classes.priority);
    set(&mut spec, "runtimeClassName", classes.runtime);
    guards::limits::apply(&mut spec, &context.settings.policy).map_err(Step::refuse)?;
    for list in ["initContainers.*", "containers.*"] {
        visit(&mut spec, list, &mut |container| links.give(container));
    }
    set(&mut body, "spec", spec);
    admitted::record(context, &mut body);
    scheduling::record(context, &pod.json, steered, &mut body);
    let preferred = dns::configure(context, &mut body)?;
    dns::alias_api_server(context, &mut body);
    let own_name = dns::own_full_name(context, &body);
    // A cache that is behind could show a pod that has run as new, or miss an edit made just before
    // the pod.
    let reads = copy.uses.iter().filter_map(|used| data::read_at_start(context, used));
    let itself =
        (!is_surely_new(context, pod)).then(|| CachedVersion::of(Side::Tenant, &PODS, pod));
    let current = itself.into_iter().chain(reads).chain(claims);
    let step =
        lifecycle::create(context, pod, body).provided(Precondition::Current(current.collect()));
    let step = data::unless_supers(context, &copy.uses, step);
    Ok(step.preferring(own_name.as_ref()).preferring(preferred.as_ref()))
}

/// A pod is bound before it starts. This one had no node a moment ago, and no copy of it has just
/// ended.
fn is_surely_new(context: &SyncContext<'_>, pod: &Decoded) -> bool {
    // The cache may have become fresh only since the pod was taken from it.
    let is_unchanged = || {
        context
            .view
            .object(Side::Tenant, &PODS, &pod.key)
            .is_some_and(|now| now.version == pod.version)
    };
    node_of(&pod.json).is_none()
        && !context.has_no_copy(&pod.uid)
        && context.circumstances.pods_are_fresh
        && is_unchanged()
}

/// No pod starts against a claim's copy of another UID (rule 7).
fn mounted(
    context: &SyncContext<'_>,
    pod: &Decoded,
    mount: &references::Mount,
) -> Result<CachedVersion, Step> {
    let claim = claim::usable(context, &mount.claim)?;
    let is_own = || {
        let json = claim.json().unwrap_or_default();
        items(&json["metadata"]["ownerReferences"]).iter().any(|owner| owner["uid"] == *pod.uid)
    };
    if mount.is_ephemeral && !is_own() {
        return Err(Step::wait_for(claim::item(context.namespace(), &mount.claim)));
    }
    Ok(CachedVersion::of(Side::Tenant, &CLAIMS, &claim))
}

/// A copy that outlives its original. If the tenant forced that, it stops at once, as under a
/// kubelet.
fn retire(context: &SyncContext<'_>, copy: &Decoded, uid: &str) -> Step {
    let forced = context.original_gone(uid).is_some_and(|gone| gone.witnessed);
    if forced && grace(copy).is_some_and(|left| left > AT_ONCE) {
        return Step::delete(
            Side::Super,
            &PODS,
            copy,
            Some(AT_ONCE),
            "the tenant forced its original's deletion",
        );
    }
    lifecycle::retire(context, copy, uid, |why| {
        Step::delete(Side::Super, &PODS, copy, forced.then_some(AT_ONCE), why)
    })
}

/// Does what a kubelet does when a pod has stopped for good, once it is proven that there is no
/// copy.
fn end_original(context: &SyncContext<'_>, pod: &Decoded) -> Option<Step> {
    let only_finalizers_remain = grace(pod) == Some(0);
    if only_finalizers_remain && (is_finished(&pod.json) || node_of(&pod.json).is_none()) {
        return None;
    }
    let step = if !context.has_no_copy(&pod.uid) {
        Step::confirm(AbsenceQuery::Copy(pod.uid.clone()))
    } else if let Some(step) = status::tell_of_end(context, pod) {
        step
    } else if only_finalizers_remain {
        status::tell_of_loss(context, pod)
    } else if pod.terminating {
        Step::delete(Side::Tenant, &PODS, pod, Some(0), "its copy has stopped")
    } else if let Some(step) = status::tell_of_disruption(context, pod, None) {
        step
    } else {
        let why = "its copy is lost, and a started pod never runs again";
        let verb = Verb::Delete {
            uid: pod.uid.clone(),
            version: Some(pod.version),
            grace_seconds: Some(0),
        };
        Step::write(Side::Tenant, &PODS, &pod.key, verb, why)
    };
    Some(step.found(Finding::Missing).upward())
}

fn downward(context: &SyncContext<'_>, original: &Decoded, copy: &Decoded) -> Vec<Step> {
    let longest = hardened::longest_grace(context.settings);
    if let Some(asked) = grace(original).map(|seconds| seconds.clamp(AT_ONCE, longest))
        && grace(copy).is_none_or(|given| given > asked)
    {
        return vec![Step::delete(
            Side::Super,
            &PODS,
            copy,
            Some(asked),
            "its original is being deleted",
        )];
    }
    if copy.terminating {
        return vec![lifecycle::wait_until_gone(copy)];
    }
    if let Some(replace) = admitted::replace(context, copy) {
        return vec![replace.found(Finding::Drift)];
    }
    if !is_started(&original.json)
        && let Some(replace) = scheduling::replace(context, original, copy)
    {
        return vec![replace];
    }
    let mut steps = update::steps(context, original, copy);
    if steps.is_empty() {
        steps.extend(drain::unlabel(context, copy));
    }
    steps.extend(late_tokens(context, original, copy).or_else(|| assignment::wait_in_super(copy)));
    steps
}

/// Tokens follow the copy. While they are late it cannot start, and its kubelet does not know why.
fn late_tokens(context: &SyncContext<'_>, original: &Decoded, copy: &Decoded) -> Option<Step> {
    let is_starting = node_of(&copy.json).is_some() && copy.json["status"]["phase"] == "Pending";
    let wait = is_starting.then(|| token::wait_for(context, original, false))??;
    references::names(&copy.json, "Secret", &token::names::secret_name(&original.uid))
        .then_some(wait.apart(usize::MAX))
}

fn upward(context: &SyncContext<'_>, original: &Decoded, copy: &Decoded) -> Option<Step> {
    let started = is_started(&original.json) || is_started(&copy.json);
    // The API server gives a pod that had already finished no grace.
    let cleaned_away = is_finished(&copy.json) && grace(copy) == Some(0);
    if copy.terminating && !original.terminating && !cleaned_away {
        if !started {
            return None;
        }
        if !is_finished(&original.json) && node_of(&original.json).is_some() {
            if let Some(step) = status::tell_of_disruption(context, original, Some(copy)) {
                return Some(step);
            }
            let seconds = grace(copy).map(|seconds| seconds.max(AT_ONCE));
            let delete = Step::delete(
                Side::Tenant,
                &PODS,
                original,
                seconds,
                "its copy is being evicted or deleted",
            );
            // A cache that is behind could show a copy that has since been made again.
            return Some(delete.provided(Precondition::Current(vec![CachedVersion::of(
                Side::Super,
                &PODS,
                copy,
            )])));
        }
    }
    if let (None, Some(node), false) =
        (node_of(&original.json), node_of(&copy.json), original.terminating)
    {
        return Some(bind(context, original, node));
    }
    let mut patch = status::patch(context, original, copy)?;
    if !is_started(&original.json) {
        assignment::record(&original.json, &mut patch);
    }
    let turns_ready = items(&patch["status"]["conditions"])
        .iter()
        .any(|c| c["type"] == "Ready" && c["status"] == "True");
    if let Some(node) = node_of(&original.json)
        .filter(|node| turns_ready && !node::shows_real_health(context, node))
    {
        return Some(Step::wait_for(node::item(node)).found(Finding::Drift));
    }
    Some(status::write(original, patch, "its status differs from its copy's"))
}

fn bind(context: &SyncContext<'_>, original: &Decoded, node: &str) -> Step {
    // The tenant's pod collector deletes a pod whose node does not exist. A DaemonSet's pod makes
    // no node appear.
    if context.view.object(Side::Tenant, &NODES, &Key::global(node)).is_none()
        && !is_daemon(&original.json)
    {
        return Step::wait_for(node::item(node)).found(Finding::Drift);
    }
    let metadata = json!({
        "name": original.key.name(), "uid": original.uid, "resourceVersion": original.version.to_string(),
        "annotations": {marks::BOUND: "true"},
    });
    let body = json!({"apiVersion": "v1", "kind": "Binding", "metadata": metadata, "target": {"kind": "Node", "name": node}});
    Step::write(
        Side::Tenant,
        &PODS,
        &original.key,
        Verb::Post { subresource: "binding", body },
        "its copy has a node",
    )
}

//! What everybody but Sublet does: both clusters' controllers, and their users.

use serde_json::{Value, json};
use sublet_cluster::{Key, Verb};

use super::{
    server::{EMPTYING, PROTECTION, Sort, Stored},
    state::{Lag, Move, State},
};
use crate::{Side, fixture::NOW, kinds::pod::fields::node_of, marks::CLAIM_FINALIZER};

pub(super) const NODE: &str = "n1";
pub(super) const CLASS: &str = "fast";
pub(super) const ORIGINALS: [Sort; 3] = [Sort::Namespace, Sort::Claim, Sort::Pod];

fn patching(name: &str, side: Side, sort: Sort, old: &Stored, patch: Value) -> Move {
    let old = old.clone();
    Move::new(format!("{side:?}: {name}"), move |state| {
        state.patch(side, sort, &old, patch.clone());
    })
}

fn deleting(name: &str, side: Side, sort: Sort, old: &Stored, grace: Option<i64>) -> Move {
    let old = old.clone();
    Move::new(format!("{side:?}: {name} the {sort:?}"), move |state| {
        if side == Side::Tenant && sort == Sort::Claim && !is_retained(state, &old) {
            state.given_up.insert(old.object.uid.clone());
        }
        state.delete(side, sort, &old, grace);
    })
}

fn stand_in<'a>(state: &'a State, claim: &Stored) -> Option<&'a Stored> {
    state.tenant.server.all(Sort::Volume).find(|volume| *volume.marked_uid() == *claim.object.uid)
}

fn is_retained(state: &State, claim: &Stored) -> bool {
    stand_in(state, claim)
        .is_some_and(|it| it.json["spec"]["persistentVolumeReclaimPolicy"] == "Retain")
}

pub(super) fn create(state: &mut State, sort: Sort) {
    let (key, spec) = match sort {
        Sort::Claim => {
            let resources = json!({"requests": {"storage": "1Gi"}});
            (Key::new("shop", "data"), json!({"storageClassName": CLASS, "resources": resources}))
        }
        Sort::Pod => {
            let mount = json!({"name": "data", "mountPath": "/data"});
            let spec = json!({
                "containers": [{"name": "app", "image": "app:1", "volumeMounts": [mount]}],
                "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}],
            });
            (Key::new("shop", "web"), spec)
        }
        Sort::Namespace | Sort::Volume => (Key::global("shop"), json!({})),
    };
    state.write(Side::Tenant, sort, &key, &Verb::Create(json!({"spec": spec})));
}

/// These happen sooner or later.
pub(super) fn controllers(state: &State) -> Vec<Move> {
    let mut moves = Vec::new();
    for side in [Side::Tenant, Side::Super] {
        moves.extend(emptying(state, side));
        let server = state.server(side);
        if let Some(claim) = server.the(Sort::Claim)
            && claim.object.terminating
            && claim.has_finalizer(PROTECTION)
            && server.the(Sort::Pod).is_none_or(|pod| node_of(&pod.json).is_none())
        {
            let patch = claim.without_finalizer(PROTECTION);
            moves.push(patching("no pod uses the claim", side, Sort::Claim, claim, patch));
        }
    }
    moves.extend(binder(state));
    moves.extend(provisioner_and_kubelet(state));
    moves
}

fn emptying(state: &State, side: Side) -> Vec<Move> {
    let server = state.server(side);
    let Some(namespace) = server.the(Sort::Namespace).filter(|it| it.object.terminating) else {
        return Vec::new();
    };
    let within = [Sort::Pod, Sort::Claim].map(|sort| Some((sort, server.the(sort)?)));
    if within.iter().all(Option::is_none) {
        let patch = namespace.without_finalizer(EMPTYING);
        return vec![patching("the namespace is empty", side, Sort::Namespace, namespace, patch)];
    }
    let live = within.into_iter().flatten().filter(|(_, it)| !it.object.terminating);
    live.map(|(sort, it)| deleting("the namespace takes", side, sort, it, None)).collect()
}

fn binder(state: &State) -> Vec<Move> {
    let claim = state.tenant.server.the(Sort::Claim);
    let step = |volume: &Stored| match claim.filter(|it| *it.object.uid == *volume.marked_uid()) {
        Some(claim) if claim.phase() == "Pending" && !claim.object.terminating => {
            let bound = json!({"spec": {"volumeName": volume.object.key.name()}, "status": {"phase": "Bound"}});
            Some(patching("the claim is bound", Side::Tenant, Sort::Claim, claim, bound))
        }
        None if volume.phase() != "Released" => {
            let released = json!({"status": {"phase": "Released"}});
            Some(patching("the stand-in is released", Side::Tenant, Sort::Volume, volume, released))
        }
        _ => None,
    };
    state.tenant.server.all(Sort::Volume).filter_map(step).collect()
}

fn provisioner_and_kubelet(state: &State) -> Vec<Move> {
    let mut moves = Vec::new();
    let claim = state.super_.the(Sort::Claim).filter(|claim| !claim.object.terminating);
    if let Some(claim) = claim.filter(|claim| claim.phase() == "Pending") {
        let status = json!({"phase": "Bound", "capacity": {"storage": "1Gi"}});
        let bound = json!({"spec": {"volumeName": "real"}, "status": status});
        moves.push(patching("a volume is made", Side::Super, Sort::Claim, claim, bound));
    }
    let Some(pod) = state.super_.the(Sort::Pod) else { return moves };
    if pod.object.terminating {
        moves.push(deleting("the kubelet has stopped", Side::Super, Sort::Pod, pod, Some(0)));
    } else if pod.phase() == "Pending" && claim.is_some_and(|claim| claim.phase() == "Bound") {
        let running =
            json!({"spec": {"nodeName": NODE}, "status": {"phase": "Running", "startTime": NOW}});
        moves.push(patching("the pod starts", Side::Super, Sort::Pod, pod, running));
    }
    moves
}

/// Each counts against [`super::state::Bound::actions`].
pub(super) fn users(state: &State) -> Vec<Move> {
    let tenant = &state.tenant.server;
    let mut moves = Vec::new();
    for sort in ORIGINALS {
        moves.push(match tenant.the(sort) {
            Some(original) => deleting("a user deletes", Side::Tenant, sort, original, None),
            None => {
                Move::new(format!("a user makes the {sort:?} again"), move |it| create(it, sort))
            }
        });
    }
    if let Some(pod) = tenant.the(Sort::Pod) {
        moves.push(deleting("a user forces out", Side::Tenant, Sort::Pod, pod, Some(0)));
    }
    if let Some(copy) = state.super_.the(Sort::Pod) {
        moves.push(deleting("a drain evicts", Side::Super, Sort::Pod, copy, None));
        moves.push(deleting("an operator forces out", Side::Super, Sort::Pod, copy, Some(0)));
    }
    let Some(claim) = tenant.the(Sort::Claim).filter(|claim| !claim.object.terminating) else {
        return moves;
    };
    if let Some(volume) = stand_in(state, claim) {
        let volume = volume.clone();
        moves.push(Move::new("a user sets the stand-in to Retain", move |state| {
            let patch = json!({"spec": {"persistentVolumeReclaimPolicy": "Retain"}});
            state.patch(Side::Tenant, Sort::Volume, &volume, patch);
            state.needs_operator = true;
        }));
    }
    let claim = claim.clone();
    moves.push(Move::new("a user strips the claim's finalizer, and deletes it", move |state| {
        state.patch(Side::Tenant, Sort::Claim, &claim, claim.without_finalizer(CLAIM_FINALIZER));
        state.delete(Side::Tenant, Sort::Claim, &claim, None);
        state.needs_operator = true;
    }));
    moves
}

/// The tenant is backed up at any moment, and restored at any later one. Sublet's watches do not
/// notice.
pub(super) fn restoring(state: &State) -> Option<Move> {
    let Some(backup) = state.backup.clone() else {
        let back_up = |state: &mut State| {
            state.left.restores -= 1;
            state.backup = Some(state.tenant.clone());
        };
        return (state.left.restores > 0).then(|| Move::new("a backup", back_up));
    };
    (backup != state.tenant).then(|| {
        Move::new("the restore", move |state| {
            for sort in Sort::ALL {
                let shown = state.cached(Side::Tenant, sort);
                state.lags.insert((Side::Tenant, sort), Lag { shown, pending: None });
            }
            state.tenant = backup.clone();
            state.backup = None;
            state.is_restored = true;
            state.needs_operator = true;
        })
    })
}

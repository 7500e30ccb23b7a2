//! The PersistentVolume that a tenant sees. It is made from the claim's copy and at most the real
//! volume's topology, so it has no handle of super's.
//!
//! It names its claim, which lets the tenant's stock binder do the binding.

use serde_json::json;
use sublet_cluster::{Key, Verb};

use super::{
    content::{class, is_bound},
    topology,
};
use crate::{
    CachedVersion, Decision, Decoded, Finding, Flow, Grant, Kind, Naming, Object, Precondition,
    Side, Step, SyncContext,
    json::{apply, at, diff, set, text},
    marks::{self, STAND_IN_DRIVER as DRIVER},
    resources::{CLAIMS, VOLUMES},
};

/// Clears away the stand-ins whose claims are gone. That never touches a real volume.
pub(crate) const KIND: Kind = Kind {
    short_name: "pv",
    flow: Flow::TenantOnly,
    disabled_by: &["PersistentVolumeClaim"],
    permissions: &[Grant::own(Side::Tenant, &["delete"])],
    naming: Naming::SAME,
    decide,
    ..Kind::named("PersistentVolume", &VOLUMES)
};

/// A claim that was restored from a backup already names its stand-in.
pub(super) fn key(claim: &Decoded) -> Key {
    match text(&claim.json["spec"]["volumeName"]) {
        "" => Key::global(&format!("pvc-{}", claim.uid)),
        named => Key::global(named),
    }
}

pub(super) fn may_be_deleted(volume: &Object) -> bool {
    volume.json().is_ok_and(|json| json["spec"]["persistentVolumeReclaimPolicy"] == "Delete")
}

fn stands_for(context: &SyncContext<'_>, volume: &Object, claim: &Key) -> bool {
    context.owns(volume).is_some_and(|marks| marks.owner.as_deref() == Some(claim.name()))
}

/// The tenant has bound the claim to a volume whose data its copy does not have.
pub(super) fn is_misbound(context: &SyncContext<'_>, claim: &Object, copy: &Object) -> bool {
    let volume_of =
        |claim: &Object| claim.json().ok()?["spec"]["volumeName"].as_str().map(Key::global);
    let shown = volume_of(claim).and_then(|key| context.view.object(Side::Tenant, &VOLUMES, &key));
    shown.is_some_and(|shown| {
        !stands_for(context, &shown, &claim.key) && volume_of(copy).as_ref() != Some(&shown.key)
    })
}

/// Makes or updates the stand-in, once the copy is bound.
pub(super) fn step(context: &SyncContext<'_>, claim: &Decoded, copy: &Decoded) -> Option<Step> {
    if !is_bound(&copy.json) {
        return None;
    }
    let key = key(claim);
    let spec = &claim.json["spec"];
    let status = &copy.json["status"];
    let mut wanted =
        json!({"spec": {"capacity": status["capacity"], "claimRef": {"uid": claim.uid}}});
    marks::stamp(&mut wanted, context.key(), context.namespace(), &claim.uid);
    marks::annotate(&mut wanted, marks::OWNER, claim.key.name());
    let affinity = match topology::affinity(context, copy) {
        Ok(affinity) => affinity,
        Err(wait) => return Some(wait),
    };
    let Some(shown) = context.view.object(Side::Tenant, &VOLUMES, &key) else {
        // With this, the tenant leaves a released volume for its provisioner to delete.
        marks::annotate(&mut wanted, "pv.kubernetes.io/provisioned-by", DRIVER);
        let reference = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "namespace": context.namespace(), "name": claim.key.name()});
        // An operator's patch may give the copy another class, and the tenant's binder knows only
        // this one.
        let stored = claim.json().ok()?;
        let fixed = json!({"spec": {
            "accessModes": status["accessModes"], "volumeMode": spec["volumeMode"], "storageClassName": class(&stored),
            "volumeAttributesClassName": spec["volumeAttributesClassName"], "persistentVolumeReclaimPolicy": "Delete",
            "csi": {"driver": DRIVER, "volumeHandle": key.name()}, "claimRef": reference, "nodeAffinity": affinity,
        }});
        apply(&mut wanted, &fixed);
        let create =
            Step::write(Side::Tenant, &VOLUMES, &key, Verb::Create(wanted), "its copy is bound");
        // For a claim that is gone, it would be released, cleared away and made again.
        let is_there = Precondition::Current(vec![CachedVersion::of(Side::Tenant, &CLAIMS, claim)]);
        return Some(create.found(Finding::Missing).provided(is_there));
    };
    // The VirtualCluster syncer showed super's volume itself, under its own name.
    if copy.json["spec"]["volumeName"] == key.name() {
        return None;
    }
    if !stands_for(context, &shown, &claim.key) {
        return Some(
            Step::refuse(
                "it is bound to a PersistentVolume that does not stand for its copy's volume",
            )
            .upward(),
        );
    }
    let have = shown.json().ok()?;
    let mut next = have.clone();
    apply(&mut next, &wanted);
    // It can be set once.
    if have["spec"]["nodeAffinity"].is_null() {
        set(at(&mut next, &["spec"]), "nodeAffinity", affinity);
    }
    let mut patch = diff(&have, &next)?;
    if let Some(reference) = patch.pointer_mut("/spec/claimRef") {
        set(reference, "namespace", context.namespace());
        set(reference, "name", claim.key.name());
    }
    Some(Step::patch(
        Side::Tenant,
        &VOLUMES,
        &shown,
        None,
        patch,
        "its stand-in volume differs from its copy",
    ))
}

/// The tenant's binder would give a freed stand-in to any claim, whose copy would have none of its
/// data.
fn reserve(context: &SyncContext<'_>, volume: &Decoded) -> Option<Step> {
    let marks = volume.summary.marks_of(context.key())?;
    let owner = marks.owner.as_deref()?;
    let now = &volume.json["spec"]["claimRef"];
    let is_free = volume.json["status"]["phase"] == "Available"
        && (now["name"] != owner || now["namespace"] != *marks.namespace);
    let reference = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "namespace": marks.namespace, "name": owner, "uid": marks.uid});
    let why = "only `sublet adopt` can give its data to another claim";
    is_free.then(|| {
        Step::patch(
            Side::Tenant,
            &VOLUMES,
            volume,
            None,
            json!({"spec": {"claimRef": reference}}),
            why,
        )
    })
}

fn decide(context: &SyncContext<'_>) -> Decision {
    let Some(volume) = context.original else { return Decision::default() };
    // The tenant's binder releases a volume only after a live read shows that its claim is gone.
    let is_released = matches!(text(&volume.json["status"]["phase"]), "Released" | "Failed");
    if volume.summary.is_marked(context.key())
        && !volume.terminating
        && is_released
        && may_be_deleted(volume)
    {
        let remove = Step::delete_unchanged(Side::Tenant, &VOLUMES, volume, "its claim is gone");
        return remove.found(Finding::Orphan).into();
    }
    reserve(context, volume).into()
}

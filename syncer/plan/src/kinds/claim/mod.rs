//! Claims. A volume is deleted only on purpose (rule 7).
//!
//! ```text
//! create:  finalizer on the original ─▶ copy ─▶ (super binds) ─▶ stand-in volume ─▶ (the tenant binds)
//! delete:  (pvc-protection leaves the original) ─▶ delete the copy ─▶ (it goes) ─▶ finalizer off
//! ```
//!
//! A copy whose original goes any other way is held.

mod attributes;
pub mod content;
mod stand_in;
#[cfg(test)]
mod tests;
mod topology;

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use serde_json::{Value, json};
use sublet_cluster::Key;
use sublet_config::Direction;

pub(super) use self::stand_in::KIND as STAND_IN;
use crate::{
    AbsenceQuery, CachedVersion, CustomKind, Decision, Decoded, Finding, Grant, Item, Kind, Object,
    Precondition, Settings, Side, Step, SyncContext,
    guards::placement::is_public,
    json::{items, text},
    lifecycle::{self, Stage},
    marks::{self, CLAIM_FINALIZER as FINALIZER},
    resources::{CLAIMS, REAL_VOLUMES, STORAGE_CLASSES, VOLUMES},
};

const CLAIM_SOURCE: (&str, &str) = ("", "PersistentVolumeClaim");
const PROVISIONER: &str = "volume.kubernetes.io/storage-provisioner";
const CONTROLLER_PATIENCE: Duration = Duration::from_secs(5);
const PROTECTION: &str = "kubernetes.io/pvc-protection";

pub(crate) const KIND: Kind = Kind {
    short_name: "pvc",
    permissions: &[
        Grant::own(Side::Tenant, &["patch"]),
        Grant::patch(Side::Tenant, "status"),
        Grant::other(Side::Tenant, &VOLUMES, &["create", "patch"]),
        attributes::GRANT,
        topology::GRANT,
    ],
    also_reads: &[&STORAGE_CLASSES],
    is_made_once: true,
    decide,
    ..Kind::plain::<PersistentVolumeClaim>()
};

/// Only a pair whose tenant schedules has super's volumes watched.
pub(crate) fn kind(settings: &Settings) -> Kind {
    if !settings.tenant_schedules {
        return KIND;
    }
    Kind { also_reads: const { &[&STORAGE_CLASSES, &REAL_VOLUMES] }, ..KIND }
}

pub(super) fn item(namespace: &str, name: &str) -> Item {
    Item::new(KIND.name, namespace, name)
}

fn has_finalizer(claim: &Value, name: &str) -> bool {
    items(&claim["metadata"]["finalizers"]).iter().any(|finalizer| finalizer == name)
}

/// The patch that puts Sublet's finalizer on a claim or takes it off, and touches no other (rule
/// 4).
pub fn finalizer_patch(claim: &Value, present: bool) -> Option<Value> {
    let others = items(&claim["metadata"]["finalizers"])
        .iter()
        .filter(|finalizer| *finalizer != FINALIZER)
        .cloned();
    let finalizers: Vec<_> = others.chain(present.then(|| FINALIZER.into())).collect();
    (has_finalizer(claim, FINALIZER) != present)
        .then(|| json!({"metadata": {"finalizers": finalizers}}))
}

fn set_finalizer(claim: &Decoded, present: bool, why: &str) -> Option<Step> {
    finalizer_patch(&claim.json, present)
        .map(|patch| Step::patch(Side::Tenant, &CLAIMS, claim, None, patch, why))
}

/// The original of a claim that a new pod or a clone uses, once it has a copy of its own UID.
/// Otherwise the wait.
pub(super) fn usable(context: &SyncContext<'_>, name: &str) -> Result<Arc<Object>, Step> {
    let item = item(context.namespace(), name);
    let original = context.view.object(Side::Tenant, &CLAIMS, &item.key);
    let copy =
        context.view.object(Side::Super, &CLAIMS, &context.settings.copy_key(item.kind, &item.key));
    match (original, copy) {
        (Some(original), Some(copy))
            if !original.terminating
                && context.is_live_copy(&copy, &original)
                && !stand_in::is_misbound(context, &original, &copy) =>
        {
            Ok(original)
        }
        _ => Err(Step::wait_for(item)),
    }
}

/// Whether the copy of the tenant's `namespace` has a claim whose original is not there.
pub(super) fn holds_any(context: &SyncContext<'_>, namespace: &str) -> bool {
    let copies =
        context.view.objects_in(Side::Super, &CLAIMS, &context.settings.key.namespace(namespace));
    copies.iter().filter(|copy| !copy.terminating).any(|copy| {
        let original =
            context.view.object(Side::Tenant, &CLAIMS, &Key::new(namespace, copy.key.name()));
        context
            .settings
            .owns(copy, namespace)
            .is_some_and(|marks| original.is_none_or(|original| original.uid != marks.uid))
    })
}

fn decide(context: &SyncContext<'_>) -> Decision {
    let stage = lifecycle::stage(context);
    if let Stage::Matched { original, copy } = stage {
        let is_live = !original.terminating && !copy.terminating;
        let class = if is_live { attributes::update(context, original, copy) } else { None };
        let steps = matched(context, original, copy).into_iter().flatten().chain(class).collect();
        let differences = topology::difference(context, copy).into_iter().collect();
        return Decision { steps, differences, ..Decision::default() };
    }
    if let Some(ending) =
        context.original.filter(|claim| claim.terminating && has_finalizer(&claim.json, FINALIZER))
    {
        return let_go(context, ending).into();
    }
    match stage {
        Stage::Blocked => lifecycle::blocked(context).into(),
        Stage::Stale { copy, uid } => lifecycle::hold(
            context,
            copy,
            uid,
            "its original vanished, was replaced, or left a volume set to Retain",
        )
        .into(),
        Stage::Missing(claim) if !claim.terminating => {
            create(context, claim).found(Finding::Missing).into()
        }
        _ => Decision::default(),
    }
}

fn create(context: &SyncContext<'_>, claim: &Decoded) -> Step {
    let stand_in = stand_in::key(claim);
    let shown = context.view.object(Side::Tenant, &VOLUMES, &stand_in);
    if !text(&claim.json["spec"]["volumeName"]).is_empty() || shown.is_some() {
        let command = format!(
            "sublet adopt {} --volume <super's volume>",
            context.settings.command_target(context.item)
        );
        return if !has_finalizer(&claim.json, FINALIZER) {
            Step::refuse(format!(
                "a claim cannot name its volume. An operator can give it one with `{command}`"
            ))
        } else if context.has_no_copy(&claim.uid) {
            Step::refuse(format!(
                "its copy in the super cluster is lost, and no empty volume takes its place. An operator can run `{command}`"
            ))
        } else {
            // The copy may only have lost the label that is watched (rule 3).
            Step::confirm(AbsenceQuery::Copy(claim.uid.clone()))
        };
    }
    let source = match content::source(&claim.json) {
        Ok(Some((CLAIM_SOURCE, name))) => usable(context, name).map(Some),
        Ok(Some((kind, name))) => wait_for_source(context, kind, name).map_or(Ok(None), Err),
        Ok(None) => Ok(None),
        Err(why) => return Step::refuse(why),
    };
    let wait = match content::class(&claim.json) {
        None => Some(Step::wait(format!(
            "a default StorageClass, as it names none. The super cluster offers those that have the \
             label {}=true",
            marks::PUBLIC
        ))),
        Some("") => Some(Step::refuse(
            "it needs a StorageClass, as the super cluster's other volumes are not the tenant's",
        )),
        Some(name) => wait_for_class(context, name),
    };
    let source = match (wait.or_else(|| lifecycle::namespace_wait(context)), source) {
        (Some(wait), _) | (None, Err(wait)) => return wait,
        (None, Ok(source)) => source,
    };
    if let Some(wait) = wait_for_controller(context, claim) {
        return wait;
    }
    set_finalizer(claim, true, "it is about to get a copy").unwrap_or_else(|| {
        let mut current = vec![
            CachedVersion::of(Side::Tenant, &CLAIMS, claim),
            CachedVersion::at(Side::Tenant, &VOLUMES, stand_in, None),
        ];
        current.extend(source.map(|source| CachedVersion::of(Side::Tenant, &CLAIMS, &source)));
        let body = content::new_copy(
            lifecycle::marked(context, claim, content::metadata(&claim.json)),
            &claim.json,
        );
        let step = lifecycle::create(context, claim, body).provided(Precondition::Current(current));
        attributes::guard(step, &claim.json)
    })
}

/// The tenant's volume controller annotates a new claim, and would report the conflict with Sublet's
/// finalizer as a failure to provision.
fn wait_for_controller(context: &SyncContext<'_>, claim: &Decoded) -> Option<Step> {
    if has_finalizer(&claim.json, FINALIZER)
        || marks::annotation(&claim.json, PROVISIONER).is_some()
        || context.circumstances.waited >= CONTROLLER_PATIENCE
    {
        return None;
    }
    let class = Key::global(content::class(&claim.json)?);
    let class = context.view.object(Side::Tenant, &STORAGE_CLASSES, &class)?.json().ok()?;
    let will_annotate = class["volumeBindingMode"] == "Immediate"
        && class["provisioner"] != "kubernetes.io/no-provisioner";
    will_annotate
        .then(|| Step::wait("its volume controller").unreported().at_most(CONTROLLER_PATIENCE))
}

/// Any class but a public one would reach storage that is not the tenant's to use.
fn wait_for_class(context: &SyncContext<'_>, name: &str) -> Option<Step> {
    if is_public(context, &STORAGE_CLASSES, name) {
        return None;
    }
    let what = format!(
        "StorageClass {name:?} to be offered by the super cluster, with the label {}=true",
        marks::PUBLIC
    );
    Some(Step::wait(what).caused_by(Item::new("StorageClass", "", name)))
}

/// What keeps a new claim from being filled from the custom resource of this group and kind.
fn wait_for_source(
    context: &SyncContext<'_>,
    (group, kind): (&str, &str),
    name: &str,
) -> Option<Step> {
    let is_meant = |CustomKind { config, .. }: &&CustomKind| {
        config.group == group && config.kind == kind && config.direction == Direction::Down
    };
    let Some(custom) = context.settings.custom.iter().find(is_meant) else {
        return Some(Step::refuse(format!(
            "its data source is a {kind}, which is not synced; the pair's setting customResources would sync it"
        )));
    };
    let item = Item::new(custom.name, context.namespace(), name);
    let original = context.view.object(Side::Tenant, custom.resource, &item.key);
    let copy = context.view.object(
        Side::Super,
        custom.resource,
        &context.settings.copy_key(item.kind, &item.key),
    );
    let is_synced =
        original.zip(copy).is_some_and(|(original, copy)| context.is_live_copy(&copy, &original));
    (!is_synced).then(|| Step::wait_for(item))
}

/// The finalizer goes last: once it is proven that the claim has no copy.
fn let_go(context: &SyncContext<'_>, claim: &Decoded) -> Option<Step> {
    if !context.has_no_copy(&claim.uid) {
        return Some(
            Step::confirm(AbsenceQuery::Copy(claim.uid.clone())).found(Finding::Drift).upward(),
        );
    }
    set_finalizer(claim, false, "its copy is gone")
}

fn matched(context: &SyncContext<'_>, original: &Decoded, copy: &Decoded) -> [Option<Step>; 3] {
    let status = content::status(context, original, copy);
    if copy.terminating {
        return [Some(lifecycle::wait_until_gone(copy)), None, status];
    }
    if !original.terminating {
        let up = set_finalizer(original, true, "it has a copy")
            .or_else(|| stand_in::step(context, original, copy));
        let down = content::update(context, original, copy)
            .or_else(|| topology::select_node(context, original, copy));
        return [down, up, status];
    }
    if !has_finalizer(&original.json, FINALIZER) {
        // It has been let go, and the copy will be held.
        return [None, None, None];
    }
    if has_finalizer(&original.json, PROTECTION) {
        return [Some(Step::wait("the pods that use it to be deleted")), None, status];
    }
    let key = stand_in::key(original);
    let shown = context.view.object(Side::Tenant, &VOLUMES, &key);
    let step = if shown.as_deref().is_some_and(|shown| !stand_in::may_be_deleted(shown)) {
        set_finalizer(original, false, "its volume is set to Retain, so its copy is held")
    } else {
        let policy = CachedVersion::at(Side::Tenant, &VOLUMES, key, shown.as_deref());
        let current =
            Precondition::Current(vec![CachedVersion::of(Side::Tenant, &CLAIMS, original), policy]);
        Some(
            Step::delete(Side::Super, &CLAIMS, copy, None, "its original was deleted on purpose")
                .provided(current),
        )
    };
    [step, None, None]
}

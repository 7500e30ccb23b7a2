//! `sublet purge`: removes one held copy, or all of a pair's.

use std::collections::BTreeSet;

use serde_json::json;
use sublet_cluster::Resource;
use sublet_plan::{
    Flow, Kinds, Object, Settings, Side, identity,
    kinds::{claim, namespace::SYSTEM, service},
    marks::{self, PURGING},
    quota_use,
    registration::kube_dns_key,
    resources::{
        CLAIMS, CONFIG_MAPS, DEFINITIONS, LEASES, NAMESPACES, NODES, PODS, SECRETS, SERVICE_CIDRS,
        SERVICES, WEBHOOKS,
    },
    scheduler_lease,
};

use super::{
    adopt::strays,
    held::HeldObject,
    inventory::{Inventory, Tenant, unpack},
    plan::{Plan, Subject, patch},
    task::Keep,
};

const HOLD: u8 = 0;
const STOP_PODS: u8 = 1;
const DELETE_CONTENTS: u8 = 2;
const DELETE_NAMESPACES: u8 = 3;
const CLEAN_TENANT: u8 = 4;
const FORGET_IN_TENANT: u8 = 5;
const FORGET_IN_SUPER: u8 = 6;
const WITH_DATA: &str = ", and with it its data, unless super retains the volume";

/// `original` is from a live read of the target's name. Once the `doomed` copy has gone, a
/// successor may take its name.
pub(super) fn copy(
    inventory: &Inventory<'_>,
    target: &HeldObject,
    original: Option<&Object>,
    doomed: Option<&str>,
) -> Result<Plan, String> {
    let tenant = inventory.own_tenant()?;
    let key = inventory.settings.copy_key(&target.resource.kind, &target.key);
    let mut plan = Plan::default();
    let is_meant = |copy: &Object| copy.key == key && doomed.is_none_or(|uid| *uid == *copy.uid);
    let Some((copy, marks)) = inventory.copies(target.resource).find(|(copy, _)| is_meant(copy))
    else {
        plan.notes.push(format!("{target} has no copy in super."));
        return Ok(plan);
    };
    if original.is_some_and(|original| original.uid == marks.uid) {
        return Err(format!(
            "the copy of {target} is not held: its original exists. Delete that in the tenant instead"
        ));
    }
    plan.doomed = Some(copy.uid.clone());
    let note = if target.is_claim() { WITH_DATA } else { "" };
    plan.delete(
        DELETE_CONTENTS,
        Side::Super,
        target.resource,
        copy,
        &format!(" (UID {}){note}", copy.uid),
    );
    let mut beside = strays(inventory, tenant);
    beside.retain(|stray| {
        stray.key.namespace() == target.key.namespace() && stray.copy.uid != copy.uid
    });
    if target.is_claim() && beside.iter().all(|stray| *stray.resource != CLAIMS) {
        let follows = |stray: &super::adopt::Stray<'_>| {
            format!("The next patrol then deletes {} {}.", stray.resource.kind, stray.copy.key)
        };
        plan.notes.extend(beside.iter().map(follows));
    }
    Ok(plan)
}

pub(super) fn pair(inventory: &Inventory<'_>, keep: Keep) -> Result<Plan, String> {
    let mut plan = Plan::default();
    let tenant = match inventory.tenant() {
        Ok((tenant, records)) if records.name_this_tenant() => Some(tenant),
        Ok((_, records)) if records.are_missing() && !records.has_copies => None,
        Ok(_) => {
            plan.notes.push(
                "The tenant in the config is not the one that the copies came from, and is left as it is.".into(),
            );
            None
        }
        Err(why) if keep == Keep::Copies => {
            return Err(format!("{why}; with --keep-copies there is nothing else to do"));
        }
        Err(why) => {
            plan.notes.push(format!("Only super is cleaned, as {why}."));
            None
        }
    };
    let own_copy = inventory
        .system_copy
        .as_ref()
        .filter(|copy| inventory.settings.owns(copy, SYSTEM).is_some());
    let records = [(Side::Super, own_copy), (Side::Tenant, tenant.map(|tenant| &tenant.system))];
    // One mark holds the pair. The tenant's is only needed if super has no record, and would go
    // with the tenant's own.
    if let Some((side, record)) =
        records.into_iter().find_map(|(side, record)| Some((side, record?)))
        && marks::annotation(&record.json, PURGING).is_none()
    {
        let hold = identity::annotate(record, &json!({PURGING: "true"}));
        plan.order(HOLD, Subject::of(side, &NAMESPACES, record), Some(hold), "hold the pair");
    }
    if keep == Keep::Copies {
        // They are no copies, and nothing would expire them.
        for (held, _) in inventory.copies(&SERVICES).filter(|(it, _)| it.summary.is_reservation) {
            plan.delete(DELETE_CONTENTS, Side::Super, &SERVICES, held, "");
        }
    }
    let keeps_any = keep == Keep::Copies || remove_copies(&mut plan, inventory, keep);
    if let Some(tenant) = tenant {
        clean(&mut plan, inventory, tenant)?;
    }
    if let Some(record) = own_copy
        && !keeps_any
    {
        plan.delete(FORGET_IN_SUPER, Side::Super, &NAMESPACES, record, "");
    }
    Ok(plan)
}

/// Returns whether any namespace stays.
fn remove_copies(plan: &mut Plan, inventory: &Inventory<'_>, keep: Keep) -> bool {
    let own_claims: BTreeSet<_> = inventory.copies(&CLAIMS).map(|(copy, _)| &copy.key).collect();
    let stays =
        |claim: &&std::sync::Arc<Object>| keep == Keep::Volumes || !own_claims.contains(&claim.key);
    let kept: BTreeSet<_> =
        inventory.everyones(&CLAIMS).filter(stays).map(|claim| claim.key.namespace()).collect();
    for (pod, _) in inventory.copies(&PODS) {
        plan.delete(STOP_PODS, Side::Super, &PODS, pod, "");
    }
    if keep == Keep::Nothing {
        for (claim, _) in inventory.copies(&CLAIMS) {
            plan.delete(DELETE_CONTENTS, Side::Super, &CLAIMS, claim, WITH_DATA);
        }
    }
    let record = inventory.settings.namespace_key(SYSTEM);
    let kinds = Kinds::built_in();
    for resource in
        kinds.resources(Side::Super).into_iter().filter(|r| ![&PODS, &CLAIMS].contains(r))
    {
        for (copy, marks) in inventory.copies(resource) {
            let namespace = copy.key.namespace();
            let outlived =
                kept.contains(namespace) || (!kept.is_empty() && namespace == record.name());
            let may_unlock = [&CONFIG_MAPS, &SECRETS].contains(&resource) && marks.owner.is_none();
            if outlived && !(keep == Keep::Volumes && may_unlock && kept.contains(namespace)) {
                plan.delete(DELETE_CONTENTS, Side::Super, resource, copy, "");
            }
        }
    }
    for namespace in inventory.namespaces() {
        if kept.contains(namespace.key.name()) {
            plan.notes
                .push(format!("Namespace {} stays in super, for the claims in it.", namespace.key));
        } else if namespace.key != record {
            plan.delete(
                DELETE_NAMESPACES,
                Side::Super,
                &NAMESPACES,
                namespace,
                ", with all that is in it",
            );
        }
    }
    !kept.is_empty()
}

/// What the pair's kinds put into its tenant, but for definitions. Nodes come last.
fn made_in_tenant(settings: &Settings) -> Vec<&'static Resource> {
    let kinds = Kinds::for_pair(settings);
    let upward = kinds.iter().filter(|kind| kind.flow != Flow::Down);
    let mut resources: Vec<_> = upward.map(|kind| kind.in_tenant).collect();
    resources.retain(|resource| ![&DEFINITIONS, &NAMESPACES].contains(resource));
    resources.sort_by_key(|resource| **resource == NODES);
    resources
}

fn remove_registration(plan: &mut Plan, settings: &Settings, tenant: &Tenant) {
    let webhook = tenant.webhook.iter().map(|it| (&WEBHOOKS, &**it));
    let ranges = tenant.service_ranges.iter().map(|it| (&SERVICE_CIDRS, &**it));
    let kube_dns = tenant.get(&SERVICES, &kube_dns_key()).map(|it| (&SERVICES, &**it));
    for (resource, object) in webhook.chain(ranges).chain(kube_dns) {
        if object.summary.is_marked(settings.key.as_str()) && !object.terminating {
            let is_range = *resource == SERVICE_CIDRS;
            let when = if is_range { ", once no Service has an address in it" } else { "" };
            plan.delete(CLEAN_TENANT, Side::Tenant, resource, object, when);
        }
    }
}

fn clean(plan: &mut Plan, inventory: &Inventory<'_>, tenant: &Tenant) -> Result<(), String> {
    for original in tenant.all(&CLAIMS) {
        if let Some(change) = claim::finalizer_patch(&unpack(original)?.json, false) {
            let text =
                format!("take Sublet's finalizer off PersistentVolumeClaim {}", original.key);
            let subject = Subject::of(Side::Tenant, &CLAIMS, original);
            plan.order(CLEAN_TENANT, subject, Some(patch(&CLAIMS, original, change)), &text);
        }
    }
    for original in tenant.all(&SERVICES) {
        if let Some(change) = service::without_real_addresses(&unpack(original)?.json) {
            let text = format!("take Sublet's annotations off Service {}", original.key);
            let subject = Subject::of(Side::Tenant, &SERVICES, original);
            plan.order(CLEAN_TENANT, subject, Some(patch(&SERVICES, original, change)), &text);
        }
    }
    if let Some(namespace) = tenant.get(&NAMESPACES, &quota_use::shown_on())
        && let Some(write) = quota_use::show(&unpack(namespace)?, &[])
    {
        let text = format!("take the quota off Namespace {}", namespace.key);
        plan.order(
            CLEAN_TENANT,
            Subject::of(Side::Tenant, &NAMESPACES, namespace),
            Some(write),
            &text,
        );
    }
    for (resource, object) in tenant.metrics_api.own(&inventory.settings.key) {
        plan.delete(CLEAN_TENANT, Side::Tenant, resource, object, "");
    }
    remove_registration(plan, inventory.settings, tenant);
    if let Some(lease) = &tenant.scheduler_lease
        && let Some(write) = scheduler_lease::release(lease)
    {
        let subject = Subject::of(Side::Tenant, &LEASES, lease);
        plan.order(CLEAN_TENANT, subject, Some(write), "let go of its scheduler's Lease");
    }
    // A stand-in volume goes on terminating for as long as its claim is there, so nothing waits for
    // these.
    for resource in made_in_tenant(inventory.settings) {
        let own = tenant
            .all(resource)
            .filter(|object| object.summary.is_marked(inventory.settings.key.as_str()));
        for object in own.filter(|object| !object.terminating) {
            let note = if *resource == NODES {
                "; the tenant then deletes the pods that name it"
            } else {
                ""
            };
            plan.delete(CLEAN_TENANT, Side::Tenant, resource, object, note);
        }
    }
    if tenant
        .all(&DEFINITIONS)
        .any(|definition| definition.summary.is_marked(inventory.settings.key.as_str()))
    {
        plan.notes.push(
            "The public definitions stay in the tenant, with all of their custom resources.".into(),
        );
    }
    if inventory.tenant()?.1.in_tenant.is_some() {
        plan.order(
            FORGET_IN_TENANT,
            Subject::of(Side::Tenant, &NAMESPACES, &tenant.system),
            Some(identity::record_in_tenant(&tenant.system, None)),
            "remove the record of its super",
        );
    }
    Ok(())
}

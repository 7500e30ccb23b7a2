//! Dynamic resource allocation: public DeviceClasses come up, claims go down, and what super
//! allocates comes back.

use serde_json::{Value, json};
use sublet_cluster::Key;

use super::public;
use crate::{
    Decision, Decoded, Grant, Item, Kind, Side, Step, SyncContext, Withdrawal,
    guards::{devices, placement::is_public},
    json::{at, diff, items, retain_items, take, text},
    lifecycle::{self, Stage},
    marks,
    resources::{DEVICE_CLAIMS, DEVICE_CLASSES},
};

const ONLY_FOR: Option<&str> = Some("pods cannot claim devices");

pub(super) const CLASS: Kind = Kind {
    disabled_by: &["DeviceClass"],
    only_for: ONLY_FOR,
    // A driver's parameters stay in super.
    decide: |context| {
        public::offer(context, |class| drop(take(at(class, &["spec"]), "config")), &[])
    },
    ..public::public(Kind::named("DeviceClass", &DEVICE_CLASSES))
};

pub(super) const CLAIM: Kind = Kind {
    disabled_by: &["ResourceClaim", "DeviceClass"],
    only_for: ONLY_FOR,
    permissions: &[Grant::patch(Side::Tenant, "status")],
    withdrawal: Withdrawal::by(|context, copy| {
        let is_known = context.view.served(Side::Super, &DEVICE_CLASSES).is_some();
        // A pod that runs keeps its devices.
        if is_known && copy["status"]["allocation"].is_null() {
            check(context, copy)
        } else {
            Ok(())
        }
    }),
    decide,
    ..Kind::named("ResourceClaim", &DEVICE_CLAIMS)
};

pub(super) fn is_synced(context: &SyncContext<'_>) -> bool {
    let is_served = |side| context.view.served(side, &DEVICE_CLAIMS).is_some();
    is_served(Side::Tenant)
        && is_served(Side::Super)
        && !context.settings.lists_as_custom(&DEVICE_CLAIMS)
}

/// The wait of a new pod, until this claim has a copy that it may use.
pub(super) fn wait_for(context: &SyncContext<'_>, name: &str) -> Option<Step> {
    let item = Item::new(CLAIM.name, context.namespace(), name);
    let sides =
        CLAIM.look_up(&item, context.settings, |side, it, key| context.view.object(side, it, key));
    let is_usable = sides.original.zip(sides.copy).is_some_and(|(original, copy)| {
        context.is_live_copy(&copy, &original)
            && copy.json().is_ok_and(|copy| check(context, &copy).is_ok())
    });
    (!is_usable).then(|| Step::wait_for(item))
}

/// Whether the pair has a claim's copy of this name that no new pod may use any more.
pub(super) fn is_withdrawn(context: &SyncContext<'_>, name: &str) -> bool {
    if !is_synced(context) || context.view.served(Side::Super, &DEVICE_CLASSES).is_none() {
        return false;
    }
    let key = Key::new(context.copy_key.namespace(), name);
    let copy = context.view.object(Side::Super, &DEVICE_CLAIMS, &key);
    copy.filter(|copy| context.owns(copy).is_some())
        .and_then(|copy| copy.json().ok())
        .is_some_and(|copy| check(context, &copy).is_err())
}

fn check(context: &SyncContext<'_>, claim: &Value) -> Result<(), String> {
    if context.settings.tenant_schedules {
        return Err("the pair has `scheduler: tenant`, and that scheduler sees no devices".into());
    }
    for request in items(&claim["spec"]["devices"]["requests"]) {
        for choice in devices::choices(request) {
            let class = text(&choice["deviceClassName"]);
            if choice["adminAccess"] == true {
                return Err("adminAccess would reach devices that others use".into());
            }
            if !is_public(context, &DEVICE_CLASSES, class) {
                return Err(format!(
                    "DeviceClass {class:?} is not offered; the label {}=true in the super cluster would offer it",
                    marks::PUBLIC
                ));
            }
        }
    }
    Ok(())
}

fn decide(context: &SyncContext<'_>) -> Decision {
    let stage = lifecycle::stage(context);
    if let Stage::Missing(claim) = stage
        && let Err(why) = check(context, &claim.json)
    {
        return Step::refuse(why).into();
    }
    let mut decision = lifecycle::plain(context, |claim| lifecycle::content_of(&claim.json));
    if let Stage::Matched { original, copy } = stage {
        decision.steps.extend(status(original, copy));
    }
    decision
}

/// The tenant's own controller reserves an allocated claim for its pods.
fn status(original: &Decoded, copy: &Decoded) -> Option<Step> {
    let [have, real] = [original, copy].map(|claim| &claim.json["status"]);
    // A tenant of another version may store more or less of each.
    let devices = |status: &Value| -> Vec<_> {
        let results = items(&status["allocation"]["devices"]["results"]).iter();
        results.map(|it| ["driver", "pool", "device"].map(|field| it[field].clone())).collect()
    };
    let status = if have["allocation"].is_null() {
        let mut allocation = real.get("allocation")?.clone();
        retain_items(at(&mut allocation, &["devices"]), "config", |it| it["source"] != "FromClass");
        json!({"allocation": allocation})
    } else if real["allocation"].is_null() || devices(have) != devices(real) {
        // An allocation can only be cleared, and not changed.
        json!({"allocation": null, "reservedFor": null, "devices": null})
    } else {
        json!({"devices": diff(&have["devices"], &real["devices"])?})
    };
    let patch = json!({"status": status});
    let why = "its allocation differs from its copy's";
    Some(Step::patch(Side::Tenant, &DEVICE_CLAIMS, original, Some("status"), patch, why))
}

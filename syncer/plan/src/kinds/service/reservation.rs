//! A reservation is a Service in super that holds an address and node ports, from before the tenant
//! stores them until the copy has them. It selects nothing.
//!
//! ```text
//! under the copy's name ── one patch makes it the copy
//! aside, if that name is in use ── emptied just before the write that asks for what it held
//! ```

use std::{collections::BTreeSet, net::IpAddr, sync::Arc, time::Duration};

use jiff::Timestamp;
use serde_json::{Value, json};
use sublet_cluster::{Key, Verb};
use sublet_config::digest;

use super::fields::{addresses, joined, node_ports};
use crate::{
    CachedVersion, Decision, Decoded, Finding, Item, Object, Precondition, Progress, Settings,
    Side, Step, SyncContext, kinds::namespace::SYSTEM, lifecycle, marks, resources::SERVICES,
};

/// An API server gives up on a request after as long.
const LIFE: Duration = Duration::from_mins(1);
/// Of one pair, at one time.
pub const MAX_RESERVATIONS: u32 = 64;

/// Where a Service's reservation is, if not under the copy's name. Every pair has that namespace.
pub fn aside(service: &Key, settings: &Settings) -> Key {
    let name = format!("sublet-reserved-{}", digest(service.as_str(), 16));
    Key::new(&settings.key.namespace(SYSTEM), &name)
}

pub fn age(reservation: &Value, now: Timestamp) -> Duration {
    let made = marks::annotation(reservation, marks::RESERVED_AT).and_then(|it| it.parse().ok());
    made.map_or(Duration::MAX, |made| now.duration_since(made).unsigned_abs())
}

pub(super) fn body(place: &Key, service: &Key, settings: &Settings, now: Timestamp) -> Value {
    let home = if *place == aside(service, settings) { SYSTEM } else { service.namespace() };
    let mut body = json!({});
    marks::stamp(&mut body, settings.key.as_str(), home, "");
    marks::annotate(&mut body, marks::RESERVED_FOR, service.as_str());
    marks::annotate(&mut body, marks::RESERVED_AT, now.to_string());
    body
}

pub fn create(place: &Key, body: Value) -> Step {
    Step::write(Side::Super, &SERVICES, place, Verb::Create(body), "a Service needs an address")
}

/// It fails if the reservation has become a copy.
pub fn cancel(reservation: &Object) -> Step {
    Step::delete_unchanged(Side::Super, &SERVICES, reservation, "no Service has claimed it")
}

/// What a Service may have, although the pair may not pick it.
#[derive(Default)]
pub(super) struct Reserved {
    pub addresses: Vec<IpAddr>,
    pub node_ports: BTreeSet<u16>,
    pub holder: Option<Arc<Object>>,
    /// It has only a record of them.
    is_empty: bool,
}

impl Reserved {
    pub(super) fn aside_for(context: &SyncContext<'_>) -> Self {
        let key = aside(&context.item.key, context.settings);
        let is_own = |holder: &Arc<Object>| {
            holder.summary.is_reservation && context.settings.owns(holder, SYSTEM).is_some()
        };
        let holder = context.view.object(Side::Super, &SERVICES, &key).filter(is_own);
        let json = holder.as_ref().and_then(|holder| holder.json().ok()).unwrap_or_default();
        let had = || marks::annotation(&json, marks::HAD).unwrap_or_default().split(',');
        Self {
            addresses: had().filter_map(|it| it.parse().ok()).chain(addresses(&json)).collect(),
            node_ports: had().filter_map(|it| it.parse().ok()).chain(node_ports(&json)).collect(),
            is_empty: marks::annotation(&json, marks::HAD).is_some(),
            holder,
        }
    }

    /// The patch that frees what it holds.
    pub(super) fn emptied(&self) -> Option<Value> {
        if self.is_empty {
            return None;
        }
        let holder = self.holder.as_ref()?;
        let mut patch = json!({});
        keep_record(&mut patch, holder.key.name(), &self.addresses, &self.node_ports);
        for field in ["clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy", "ports"] {
            patch["spec"][field] = Value::Null;
        }
        Some(patch)
    }
}

/// Makes a reservation one that permits these values, and holds none.
fn keep_record(reservation: &mut Value, owner: &str, addresses: &[IpAddr], ports: &BTreeSet<u16>) {
    marks::annotate(reservation, marks::HAD, [joined(addresses), joined(ports)].join(","));
    // So it is not the tenant's to pay for.
    marks::annotate(reservation, marks::OWNER, owner);
    reservation["spec"] = json!({"type": "ExternalName", "externalName": "reserved.invalid"});
}

/// The original has been an ExternalName, which the copy missed, and was then given an address anew.
pub(super) fn holds_newer_address(
    context: &SyncContext<'_>,
    original: &Value,
    copy: &Value,
) -> bool {
    let [own, real] = [original, copy].map(|it| addresses(it).first().copied());
    let Some((own, _)) = own.zip(real).filter(|(own, real)| own != real) else { return false };
    let reserved = Reserved::aside_for(context);
    !reserved.is_empty && reserved.addresses.contains(&own)
}

/// The step before a copy is replaced, so that its successor may have the same address.
pub(super) fn before_replacing(context: &SyncContext<'_>, copy: &Decoded) -> Option<Step> {
    let real = addresses(&copy.json);
    if real.is_empty() || real != addresses(&context.original?.json) {
        return None;
    }
    let reserved = Reserved::aside_for(context);
    if let Some(other) = reserved.holder {
        return (reserved.addresses != real).then(|| cancel(&other));
    }
    let place = aside(&context.item.key, context.settings);
    let mut body = body(&place, &context.item.key, context.settings, context.circumstances.now);
    keep_record(&mut body, context.item.key.name(), &real, &node_ports(&copy.json));
    // The address is not worth keeping stale endpoints for.
    context.circumstances.refusals.is_empty().then(|| create(&place, body))
}

/// What becomes of a reservation that has the item's name. `None` if the original is to claim it.
pub(super) fn expire(context: &SyncContext<'_>) -> Option<Decision> {
    let reservation = lifecycle::reservation(context)?;
    let now = context.circumstances.now;
    let left = LIFE.saturating_sub(age(&reservation.json, now));
    let cancel = || cancel(reservation).found(Finding::Orphan);
    if let Some(original) = context.original {
        let is_its_own = addresses(&reservation.json).first() == addresses(&original.json).first();
        let is_refused = left.is_zero() && !context.circumstances.refusals.is_empty();
        return (!is_its_own || is_refused).then(|| cancel().into());
    }
    if !left.is_zero() {
        return Some(Decision { requeue_at: now.checked_add(left).ok(), ..Decision::default() });
    }
    // Sublet may have been down for all of its life.
    let (namespace, name) =
        marks::annotation(&reservation.json, marks::RESERVED_FOR)?.split_once('/')?;
    let service = Item::new("Service", namespace, name);
    let original = context.view.object(Side::Tenant, &SERVICES, &service.key);
    if original.is_some() && context.view.progress(&service) == Progress::Pending {
        return Some(Step::wait_for(service).unreported().into());
    }
    let as_cached = CachedVersion::at(Side::Tenant, &SERVICES, service.key, original.as_deref());
    Some(cancel().provided(Precondition::Current(vec![as_cached])).into())
}

//! While super schedules, Sublet holds the Lease of a stock scheduler in the tenant. That one then
//! stands by: it binds nothing, and preempts nothing.

use jiff::Timestamp;
use serde_json::{Value, json};
use sublet_cluster::{Key, Verb, Write};

use crate::{Decoded, kinds::namespace::SYSTEM, resources::LEASES};

const HOLDER: &str = "sublet";

pub fn key() -> Key {
    Key::new(SYSTEM, "kube-scheduler")
}

fn is_held(lease: &Value) -> bool {
    lease["spec"]["holderIdentity"] == HOLDER
}

fn patch(lease: &Decoded, spec: &Value) -> Write {
    let patch = json!({"spec": spec});
    let verb = Verb::Patch { subresource: None, version: lease.version, patch };
    Write { resource: LEASES.clone(), key: key(), verb }
}

/// It never lapses, so it takes no renewals and outlasts any outage of Sublet's.
pub fn take(lease: &Decoded, now: Timestamp) -> Option<Write> {
    let now = format!("{now:.6}");
    let spec = json!({
        "holderIdentity": HOLDER, "leaseDurationSeconds": i32::MAX, "acquireTime": now, "renewTime": now,
    });
    (!is_held(&lease.json)).then(|| patch(lease, &spec))
}

pub fn release(lease: &Decoded) -> Option<Write> {
    is_held(&lease.json)
        .then(|| patch(lease, &json!({"holderIdentity": "", "leaseDurationSeconds": 1})))
}

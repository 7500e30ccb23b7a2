//! What a pair has in super, as far as a change to it needs the tenant.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use sublet_cluster::Resource;
use sublet_config::{DataKind, TOKEN_PREFIX, digest};

use crate::{
    Object, Settings,
    kinds::pod::fields::is_finished,
    marks::{self, EXPIRES_AT, RENEW_AT},
    resources::{CONFIG_MAPS, PODS, SECRETS},
};

const DIGEST_DIGITS: usize = 16;
const LONGEST_MARGIN: SignedDuration = SignedDuration::from_hours(24);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Aspect {
    /// Which copies there are, and which of them are ending.
    Copies,
    /// The tenant's controller works out their numbers.
    Budgets,
    /// They reach the pods by way of the tenant.
    Imports,
}

/// One object's part. An edit that leaves this the same needs no tenant.
pub fn trace(
    resource: &Resource,
    object: &Object,
    settings: &Settings,
) -> Option<(Aspect, String)> {
    let uid = &object.uid;
    let key = (object.key.namespace(), object.key.name());
    let is_imported = settings.kinds.imports.iter().any(|import| {
        let imported = if import.kind == DataKind::Secret { &SECRETS } else { &CONFIG_MAPS };
        imported == resource && (&*import.from.0, &*import.from.1) == key
    });
    let json = || object.json().unwrap_or_default();
    if is_imported {
        return Some((Aspect::Imports, format!("{uid} {}", json()["data"])));
    }
    if !object.summary.is_marked(settings.key.as_str()) || object.summary.is_reservation {
        return None;
    }
    if resource.kind == "PodDisruptionBudget" {
        return Some((Aspect::Budgets, format!("{uid} {}", json()["spec"])));
    }
    let has_finished = *resource == PODS && is_finished(&json());
    Some((Aspect::Copies, format!("{uid} {} {has_finished}", object.terminating)))
}

/// They are stored, so the same traces must give the same in every release.
pub fn digests(traces: impl IntoIterator<Item = (Aspect, String)>) -> BTreeMap<Aspect, String> {
    let mut all = [Aspect::Copies, Aspect::Budgets, Aspect::Imports].map(|it| (it, Vec::new()));
    for (aspect, trace) in traces {
        all[aspect as usize].1.push(trace);
    }
    let of_sorted = |(aspect, mut traces): (Aspect, Vec<String>)| {
        traces.sort_unstable();
        traces.dedup();
        (aspect, digest(&traces.join("\n"), DIGEST_DIGITS))
    };
    all.map(of_sorted).into()
}

/// When the tenant must wake to renew these tokens. That is well after their usual renewal if they
/// last longer than was asked, as a default token does.
pub fn token_deadline(secret: &Object) -> Option<Timestamp> {
    let json: Value = secret.key.name().starts_with(TOKEN_PREFIX).then(|| secret.json().ok())??;
    let time = |mark| marks::annotation(&json, mark)?.parse::<Timestamp>().ok();
    let renew_at = time(RENEW_AT)?;
    let expires_at = time(EXPIRES_AT).unwrap_or(renew_at).max(renew_at);
    expires_at.checked_sub((expires_at.duration_since(renew_at) / 2).min(LONGEST_MARGIN)).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixture::{NOW, copy_of, object, original, settings, with};

    #[test]
    fn a_pod_that_ends_or_is_replaced_changes_the_digest_and_one_that_restarts_does_not() {
        let digest_with = |change: Value| {
            let pod = with(copy_of(&original("web", json!({}))), change);
            digests(trace(&PODS, &object(&pod), &settings())).remove(&Aspect::Copies).unwrap()
        };
        let running = digest_with(json!({"status": {"phase": "Running"}}));
        assert_eq!(running, digest("copy-of-uid-web false false", DIGEST_DIGITS));
        for (change, is_same) in [
            (
                json!({"status": {"phase": "Pending", "containerStatuses": [{"restartCount": 9}]}}),
                true,
            ),
            (json!({"status": {"phase": "Failed"}}), false),
            (json!({"metadata": {"deletionTimestamp": NOW}}), false),
            (json!({"metadata": {"uid": "other"}}), false),
            (json!({"metadata": {"annotations": null}}), false),
        ] {
            assert_eq!(digest_with(change.clone()) == running, is_same, "{change}");
        }
    }

    #[test]
    fn a_tenant_wakes_between_a_tokens_renewal_and_its_real_end() {
        for (expires_at, expected) in [
            (None, "2030-01-01T00:30:00Z"),
            (Some("2030-01-01T01:00:00Z"), "2030-01-01T00:45:00Z"),
            (Some("2031-01-01T00:00:00Z"), "2030-12-31T00:00:00Z"),
            (Some("2029-01-01T00:00:00Z"), "2030-01-01T00:30:00Z"),
        ] {
            let annotations = json!({RENEW_AT: "2030-01-01T00:30:00Z", EXPIRES_AT: expires_at});
            let secret =
                original("sublet-token-1", json!({"metadata": {"annotations": annotations}}));
            assert_eq!(token_deadline(&object(&secret)), expected.parse().ok());
        }
    }
}

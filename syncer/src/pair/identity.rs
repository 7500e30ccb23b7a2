//! Rule 8: both clusters are known by the UIDs of their `kube-system` namespaces.
//!
//! The copy of the tenant's `kube-system` bears the tenant's UID, like any copy. The tenant's own
//! records super's UID and the pair's key.

use dashmap::DashMap;
use serde_json::json;
use sublet_cluster::{Class, Error, Key, Printable, Selector, Verb, Write};

use super::{Mode, Pair, State, Unwritten};
use crate::{
    engine::events::{Subject, Warning},
    kinds::namespace::{self, SYSTEM},
    plan::{Object, Side, marks, merge},
    resources::{EVENTS, NAMESPACES},
};

const SUPER_UID: &str = "tenancy.x-k8s.io/super-uid";
const PAIR_KEY: &str = "tenancy.x-k8s.io/pair-key";

/// Which pair serves each tenant, by its UID. Two addresses can lead to one cluster.
#[derive(Default)]
pub struct Tenants(DashMap<Box<str>, String>);

/// What the two clusters say.
#[derive(Debug, Clone, Copy)]
struct Records<'a> {
    key: &'a str,
    tenant: &'a str,
    super_: &'a str,
    /// Super's UID and the pair's key.
    in_tenant: Option<(&'a str, &'a str)>,
    /// The key and the tenant's UID; empty if the namespace of that name is no copy.
    in_super: Option<(&'a str, &'a str)>,
    has_copies: bool,
}

impl Records<'_> {
    fn check(&self) -> Result<(), String> {
        let key = self.key;
        Err(match (self.in_tenant, self.in_super) {
            _ if self.tenant == self.super_ => "its tenant is its own super".into(),
            (Some((_, recorded)), _) if recorded != key => format!(
                "the tenant belongs to the key {}, not {key}: the pair was renamed, or its tenant is listed twice",
                Printable(recorded)
            ),
            (Some((recorded, _)), _) if recorded != self.super_ => {
                "the tenant belongs to another super: the kubeconfig is wrong, or super was rebuilt".into()
            }
            (_, Some((recorded, _))) if recorded != key => {
                format!("super has a namespace {key}-{SYSTEM} that is not this pair's")
            }
            (_, Some((_, recorded))) if recorded != self.tenant => format!(
                "the copies with the key {key} belong to another tenant: the kubeconfig is wrong, or the tenant was wiped or rebuilt"
            ),
            (None, None) if self.has_copies => {
                format!("super has copies with the key {key}, and neither cluster records whose they are")
            }
            _ => return Ok(()),
        })
    }
}

/// The objects that hold the records.
struct Found {
    tenant: Object,
    recorded: bool,
    super_: Object,
    copy: Option<Object>,
}

impl Pair {
    /// Reads both records, and writes nothing. The inner error is why the pair must be held.
    async fn read_identity(&self) -> Result<Result<Found, String>, Error> {
        let (system, copy_key) = (Key::global(SYSTEM), self.settings.namespace_key(SYSTEM));
        let (tenant, super_, copy): (Option<Object>, Option<Object>, Option<Object>) = tokio::try_join!(
            self.tenant.get(&NAMESPACES, &system),
            self.host.client.get(&NAMESPACES, &system),
            self.host.client.get(&NAMESPACES, &copy_key),
        )?;
        let (Some(tenant), Some(super_)) = (tenant, super_) else {
            return Err(Error::Transport(format!("it has no {SYSTEM} namespace yet")));
        };
        let (json, key) = (tenant.json()?, self.settings.key.as_str());
        let in_tenant = marks::annotation(&json, SUPER_UID).zip(marks::annotation(&json, PAIR_KEY));
        let in_super =
            copy.as_ref().map(|copy| copy.summary.marks.as_ref().map_or(("", ""), |m| (&*m.cluster, &*m.uid)));
        let mut has_copies = false;
        if in_tenant.is_none() && in_super.is_none() {
            let each = |namespace: Result<Object, _>| {
                has_copies |= namespace.is_ok_and(|namespace| namespace.summary.is_marked(key));
            };
            let labelled = Selector { labels: format!("{}={key}", marks::CLUSTER), ..Selector::default() };
            self.host.client.list(&NAMESPACES, &labelled, each).await?;
            // The label is only an index, and may be gone.
            let named = self.cache(Side::Super, &NAMESPACES).map(|cache| cache.starting_with(&format!("/{key}-")));
            has_copies |= named.iter().flatten().any(|namespace| namespace.summary.is_marked(key));
        }
        let records = Records { key, tenant: &tenant.uid, super_: &super_.uid, in_tenant, in_super, has_copies };
        let checked = records.check().and_then(|()| {
            let serving = self.tenants.0.entry(tenant.uid.clone()).or_insert_with(|| self.name.clone());
            if *serving == self.name {
                Ok(())
            } else {
                Err(format!("its tenant is listed twice, also as pair {:?}", *serving))
            }
        });
        let recorded = in_tenant.is_some();
        Ok(checked.map(|()| Found { tenant, recorded, super_, copy }))
    }

    /// Why the pair would be held, if it would. Nothing is written.
    pub async fn reason_to_hold(&self) -> Result<Option<String>, Error> {
        Ok(self.read_identity().await?.err())
    }

    /// Returns whether the two clusters belong together, and holds the pair if not. A missing record is written.
    pub async fn verify_identity(&self) -> Result<bool, Error> {
        let _one_at_a_time = self.gate.verifying.lock().await;
        let (written, belongs) = match self.read_identity().await? {
            Ok(found) => (self.write_records(&found).await, true),
            Err(reason) => {
                if !matches!(self.state(), State::Held(_)) {
                    // The supervisor looks again from now on, until the hold ends.
                    self.gate.recheck.notify_one();
                }
                self.set_state(State::Held(reason.clone()));
                (self.announce_hold(&reason).await, false)
            }
        };
        match written {
            Err(Unwritten::Failed(error)) if belongs => return Err(error),
            Err(Unwritten::Failed(error)) => tracing::warn!(pair = self.name, %error, "cannot write the hold's Event"),
            Ok(()) | Err(Unwritten::GateClosed) => {}
        }
        Ok(belongs)
    }

    async fn write_records(&self, found: &Found) -> Result<(), Unwritten> {
        let key = self.settings.key.as_str();
        if found.copy.is_none() {
            let mut copy = namespace::content(&found.tenant.json()?, &self.settings);
            marks::stamp(&mut copy, key, SYSTEM, &found.tenant.uid);
            merge::record(&mut copy);
            let create = Write {
                resource: NAMESPACES.clone(),
                key: self.settings.namespace_key(SYSTEM),
                verb: Verb::Create(copy),
            };
            self.write_if(Side::Super, &create, || true).await?;
        }
        if !found.recorded {
            let patch = json!({"metadata": {"annotations": {SUPER_UID: found.super_.uid, PAIR_KEY: key}}});
            let verb = Verb::Patch { subresource: None, version: found.tenant.version, patch };
            self.write_if(
                Side::Tenant,
                &Write { resource: NAMESPACES.clone(), key: found.tenant.key.clone(), verb },
                || true,
            )
            .await?;
            self.own_namespace().await?;
        }
        Ok(())
    }

    /// Sublet's own namespace in super, made if it is missing.
    async fn own_namespace(&self) -> Result<Subject, Unwritten> {
        let name = &self.host.config.namespace;
        let key = Key::global(name);
        if self.host.client.get::<()>(&NAMESPACES, &key).await?.is_none() {
            let create = Write { resource: NAMESPACES.clone(), key, verb: Verb::Create(json!({"metadata": {}})) };
            match self.write_if(Side::Super, &create, || true).await {
                Err(Unwritten::Failed(error)) if error.class() == Class::AlreadyExists => {}
                written => drop(written?),
            }
        }
        Ok(Subject { resource: NAMESPACES.clone(), key: Key::new(name, name), uid: "".into() })
    }

    async fn announce_hold(&self, reason: &str) -> Result<(), Unwritten> {
        if self.gate.mode == Mode::DryRun {
            return Ok(());
        }
        let message = &format!("Pair {:?} is held, and nothing is synced: {reason}", self.name);
        let write =
            Warning { subject: self.own_namespace().await?, reason: "PairHeld", topic: message, message }.write();
        if self.host.client.get::<()>(&EVENTS, &write.key).await?.is_none() {
            self.write_if(Side::Super, &write, || true).await?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_clusters_that_agree_or_have_never_met_are_synced() {
        let (in_tenant, in_super) = (Some(("S", "k")), Some(("k", "T")));
        let agreed = Records { key: "k", tenant: "T", super_: "S", in_tenant, in_super, has_copies: true };
        let unmet = Records { in_tenant: None, in_super: None, ..agreed };
        for (records, held_because) in [
            (agreed, None),
            (Records { in_tenant: None, ..agreed }, None),
            (Records { in_super: None, ..agreed }, None),
            (Records { has_copies: false, ..unmet }, None),
            (unmet, Some("neither cluster records")),
            (Records { tenant: "wiped", in_tenant: None, ..agreed }, Some("another tenant")),
            (Records { tenant: "rebuilt", ..agreed }, Some("another tenant")),
            (Records { super_: "other", in_super: None, ..agreed }, Some("another super")),
            (Records { key: "renamed", in_super: None, ..agreed }, Some("renamed")),
            (Records { in_super: Some(("", "")), ..agreed }, Some("not this pair's")),
            (Records { super_: "T", has_copies: false, ..unmet }, Some("its own super")),
        ] {
            let reason = records.check().err();
            assert_eq!(reason.is_some(), held_because.is_some(), "{records:?}");
            assert!(reason.unwrap_or_default().contains(held_because.unwrap_or_default()), "{records:?}");
        }
    }
}

//! Reads and writes the records of rule 8, and holds the pair when they disagree.

use std::sync::{Arc, atomic::Ordering};

use dashmap::DashMap;
use parking_lot::Mutex;
use sublet_cluster::{Error, Key, Selector, Write};
use sublet_plan::{
    Decoded, Object, Side,
    identity::{self, Hold, Records},
    kinds::namespace::SYSTEM,
    marks,
    resources::NAMESPACES,
};

use super::passage::{Gate, Unwritten};
use crate::{caches::LiveReader, state::State};

/// The pair that this process has found each tenant to belong to, by the tenant's UID.
#[derive(Default)]
pub struct Tenants(DashMap<Box<str>, String>);

pub(crate) struct Identity {
    live: Arc<LiveReader>,
    gate: Arc<Gate>,
    tenants: Arc<Tenants>,
    verifying: tokio::sync::Mutex<()>,
    /// The UID of the tenant that the records last named.
    recorded_tenant: Mutex<Option<Box<str>>>,
    /// The UID of the tenant, if the last check found all well.
    verified_tenant: Mutex<Option<Box<str>>>,
}

enum Reading {
    /// With the writes that restore missing records.
    Agreed {
        tenant: Box<str>,
        missing: Vec<(Side, Write)>,
    },
    Held(Held),
}

struct Held {
    reason: String,
    concerns_tenant: bool,
}

fn decode(object: Object) -> Result<Decoded, Error> {
    Decoded::new(Arc::new(object))
}

impl Identity {
    pub(crate) fn new(live: Arc<LiveReader>, gate: Arc<Gate>, tenants: Arc<Tenants>) -> Self {
        Self {
            live,
            gate,
            tenants,
            verifying: tokio::sync::Mutex::default(),
            recorded_tenant: None.into(),
            verified_tenant: None.into(),
        }
    }

    /// Lets another pair have the tenant.
    pub(crate) fn release_tenant(&self) {
        self.tenants.0.retain(|_, serving| serving != self.live.caches.name());
    }

    /// Why the pair would be held, if it would. Nothing is written.
    pub(crate) async fn reason_to_hold(&self) -> Result<Option<String>, Error> {
        Ok(match self.read().await? {
            Reading::Agreed { .. } => None,
            Reading::Held(held) => Some(held.reason),
        })
    }

    /// Returns whether the two clusters belong together, and holds the pair if not. A missing
    /// record is written.
    pub(crate) async fn verify(&self) -> Result<bool, Error> {
        let _one_at_a_time = self.verifying.lock().await;
        match self.read().await? {
            Reading::Agreed { tenant, missing } => {
                for (side, record) in missing {
                    if let Err(Unwritten::Failed(error)) =
                        self.gate.write_while_closed(self.live.client(side), &record).await
                    {
                        return Err(error);
                    }
                }
                *self.verified_tenant.lock() = Some(tenant);
                Ok(true)
            }
            Reading::Held(held) => {
                self.hold(held).await;
                Ok(false)
            }
        }
    }

    /// Whether the tenant is still the one that was last verified. It reads nothing of super's.
    pub(super) async fn is_same_tenant(&self) -> Result<bool, Error> {
        if self.verified_tenant.lock().is_none() {
            return Ok(false);
        }
        let system =
            self.live.client(Side::Tenant).get::<()>(&NAMESPACES, &Key::global(SYSTEM)).await?;
        Ok(system.is_some_and(|system| self.verified_tenant.lock().as_ref() == Some(&system.uid)))
    }

    async fn hold(&self, Held { reason, concerns_tenant }: Held) {
        self.gate.hold_concerns_tenant.store(concerns_tenant, Ordering::SeqCst);
        *self.verified_tenant.lock() = None;
        if !matches!(self.gate.state(), State::Held(_)) {
            // The supervisor looks again from now on, until the hold ends.
            self.gate.recheck.notify_one();
        }
        let caches = &self.live.caches;
        let message = format!("Pair {:?} is held, and nothing is synced: {reason}", caches.name());
        self.gate.set_state(State::Held(reason));
        caches.cluster.announce("PairHeld", &message).await;
    }

    async fn read(&self) -> Result<Reading, Error> {
        let settings = &self.live.caches.settings;
        let system = Key::global(SYSTEM);
        let copy_key = settings.namespace_key(SYSTEM);
        let (tenant, super_, copy) = tokio::try_join!(
            self.live.client(Side::Tenant).get(&NAMESPACES, &system),
            self.live.client(Side::Super).get::<()>(&NAMESPACES, &system),
            self.live.client(Side::Super).get(&NAMESPACES, &copy_key),
        )?;
        let (Some(tenant), Some(super_)) = (tenant, super_) else {
            return Err(Error::Transport(format!("it has no {SYSTEM} namespace yet")));
        };
        let tenant = decode(tenant)?;
        let copy = copy.map(decode).transpose()?;
        let mut records = Records::of(settings.key.as_str(), &tenant, copy.as_ref(), &super_.uid);
        records.has_copies = records.are_missing() && self.has_copies().await?;
        if let Err(held) = self.check(&records) {
            return Ok(Reading::Held(held));
        }
        let mut missing = Vec::new();
        if records.in_super.is_none() {
            missing.push((Side::Super, identity::copy_namespace(&tenant, settings)));
        }
        if records.in_tenant.is_none() {
            missing.push((
                Side::Tenant,
                identity::record_in_tenant(&tenant, Some((&super_.uid, records.key))),
            ));
        }
        Ok(Reading::Agreed { tenant: tenant.uid.clone(), missing })
    }

    /// Adds what only this process knows to what the records say.
    fn check(&self, records: &Records<'_>) -> Result<(), Held> {
        let settings = &self.live.caches.settings;
        let mut checked = records.check();
        if checked.is_ok() || (checked == Err(Hold::Purged) && records.name_this_tenant()) {
            let serving = self
                .tenants
                .0
                .entry(records.tenant.into())
                .or_insert_with(|| settings.name.clone());
            if *serving != settings.name {
                let reason = format!(
                    "its tenant is listed twice, also as pair {:?}. Correct the config",
                    *serving
                );
                return Err(Held { reason, concerns_tenant: false });
            }
            // A purge ends by removing both records, which must not look like a first start to a
            // syncer that saw them.
            let mut recorded = self.recorded_tenant.lock();
            if !records.are_missing() {
                *recorded = Some(records.tenant.into());
            } else if recorded.as_deref() == Some(records.tenant) {
                checked = Err(Hold::Purged);
            }
        }
        checked.map_err(|hold| Held {
            reason: hold.explain(settings),
            concerns_tenant: hold.concerns_tenant(records),
        })
    }

    async fn has_copies(&self) -> Result<bool, Error> {
        let caches = &self.live.caches;
        let key = caches.settings.key.as_str();
        // The label is only an index, and may be gone.
        let named = caches
            .cache(Side::Super, &NAMESPACES)
            .map(|cache| cache.starting_with(&format!("/{key}-")));
        let mut found = named.iter().flatten().any(|namespace| namespace.summary.is_marked(key));
        let each = |namespace: Result<Object, _>| {
            found |= namespace.is_ok_and(|namespace| namespace.summary.is_marked(key));
        };
        let labelled =
            Selector { labels: format!("{}={key}", marks::CLUSTER), ..Selector::default() };
        self.live.client(Side::Super).list(&NAMESPACES, &labelled, each).await?;
        Ok(found)
    }
}

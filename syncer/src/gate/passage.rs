//! A pair's state, and the one gate that every write passes.

use std::{
    num::NonZeroU32,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use bytes::Bytes;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use parking_lot::Mutex;
use sublet_cluster::{Client, Error, Health, Write};
use sublet_plan::{Object, Side, View, kinds::namespace::SYSTEM, resources::NAMESPACES};
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

use super::{
    access::{Access, Conditions},
    lease::LeaseDeadline,
};
use crate::{
    caches::Caches,
    state::{Mode, State},
};

const REASONS_A_MINUTE: NonZeroU32 = NonZeroU32::new(20).unwrap();

#[derive(Debug, thiserror::Error)]
pub(crate) enum Unwritten {
    #[error("the pair is not syncing")]
    GateClosed,
    #[error(transparent)]
    Failed(#[from] Error),
}

pub(crate) struct Gate {
    caches: Arc<Caches>,
    pub(super) lease: Arc<LeaseDeadline>,
    state: watch::Sender<State>,
    /// By side, the epoch in which its identity was last found right.
    verified: Mutex<[Option<u64>; 2]>,
    has_opened: AtomicBool,
    pub(super) hold_concerns_tenant: AtomicBool,
    /// Asks for the identities to be read again.
    pub recheck: Notify,
    pub retired: CancellationToken,
    /// A server can give a new reason with every try.
    may_log: DefaultDirectRateLimiter,
}

impl Gate {
    pub(crate) fn new(caches: Arc<Caches>, lease: Arc<LeaseDeadline>) -> Self {
        Self {
            caches,
            lease,
            state: watch::Sender::new(State::Starting),
            verified: Mutex::default(),
            has_opened: false.into(),
            hold_concerns_tenant: false.into(),
            recheck: Notify::new(),
            retired: CancellationToken::new(),
            may_log: RateLimiter::direct(Quota::per_minute(REASONS_A_MINUTE)),
        }
    }

    pub(crate) fn state(&self) -> State {
        self.state.borrow().clone()
    }

    /// Why the pair is held, if it is and its tenant is nobody else's.
    pub(crate) fn hold_to_report(&self) -> Option<String> {
        match self.state() {
            State::Held(why) if self.hold_concerns_tenant.load(Ordering::SeqCst) => Some(why),
            _ => None,
        }
    }

    pub(crate) fn is_syncing(&self) -> bool {
        *self.state.borrow() == State::Syncing
    }

    /// Signalled when the state changes, and whenever the gate opens further.
    pub(crate) fn states(&self) -> watch::Receiver<State> {
        self.state.subscribe()
    }

    /// Once it has, a patrol has taken over from the first lists.
    pub(crate) fn has_opened(&self) -> bool {
        self.has_opened.load(Ordering::SeqCst)
    }

    /// Whether that cluster was found to be the pair's since its last relist.
    pub(super) fn is_verified(&self, side: Side) -> bool {
        self.verified.lock()[side as usize] == Some(self.caches.epoch_of(side))
    }

    pub(crate) fn access(&self) -> Access {
        let is_sound = |side| self.is_verified(side) && self.caches.health(side) == Health::Live;
        Access::under(Conditions {
            tenant_is_sound: !self.retired.is_cancelled() && is_sound(Side::Tenant),
            has_lease: self.lease.is_valid(),
            super_is_sound: self.is_syncing() && is_sound(Side::Super),
        })
    }

    pub(crate) fn is_open(&self) -> bool {
        self.access() == Access::Open
    }

    /// Waits until the gate is open at least so far, and returns how far it is.
    pub(crate) async fn reached(&self, least: Access) -> Access {
        let mut states = self.states();
        loop {
            let access = self.access();
            if access >= least {
                return access;
            }
            let _ = states.changed().await;
        }
    }

    pub(crate) async fn write(&self, client: &Client, write: &Write) -> Result<Bytes, Unwritten> {
        let needed = Access::needed_for(write);
        let is_paused = self.caches.settings.paused && needed == Access::Open;
        self.write_if(client, write, || !is_paused && self.access() >= needed).await
    }

    /// Whether a write that only narrows may be sent. The tenant has no say in that (rule 14).
    pub(crate) fn lets_withdraw(&self) -> bool {
        let Caches { settings, .. } = &*self.caches;
        let record = self.caches.object(Side::Super, &NAMESPACES, &settings.namespace_key(SYSTEM));
        let is_pairs =
            |record: &Object| settings.owns(record, SYSTEM).is_some() && !record.summary.is_purging;
        !settings.paused
            && !self.retired.is_cancelled()
            && self.lease.is_valid()
            && self.caches.health(Side::Super) == Health::Live
            && record.as_deref().is_some_and(is_pairs)
    }

    pub(crate) async fn withdraw(
        &self,
        client: &Client,
        write: &Write,
    ) -> Result<Bytes, Unwritten> {
        self.write_if(client, write, || self.lets_withdraw()).await
    }

    /// For the writes that open the gate, or say why it stays closed. They still need the Lease.
    pub(crate) async fn write_while_closed(
        &self,
        client: &Client,
        write: &Write,
    ) -> Result<Bytes, Unwritten> {
        self.write_if(client, write, || !self.caches.settings.paused && self.lease.is_valid()).await
    }

    async fn write_if(
        &self,
        client: &Client,
        write: &Write,
        may: impl FnOnce() -> bool,
    ) -> Result<Bytes, Unwritten> {
        let reply =
            client.write(write, || self.caches.cluster.mode == Mode::Write && may()).await?;
        reply.ok_or(Unwritten::GateClosed)
    }

    pub(super) fn set_verified(&self, side: Side, epoch: u64) {
        self.verified.lock()[side as usize] = Some(epoch);
    }

    pub(super) fn set_state(&self, next: State) {
        let pair = self.caches.name();
        let is_new = self.state() != next;
        match &next {
            State::Held(reason) if is_new => tracing::error!(pair, %reason, "held"),
            State::Unreachable(reason) if is_new && self.may_log.check().is_ok() => {
                tracing::warn!(pair, %reason, "unreachable");
            }
            State::Syncing if is_new => {
                tracing::info!(pair, key = %self.caches.settings.key, "syncing");
            }
            _ => {}
        }
        match next {
            State::Held(_) => *self.verified.lock() = [None; 2],
            State::Syncing => self.has_opened.store(true, Ordering::SeqCst),
            State::Starting | State::Unreachable(_) => {}
        }
        self.state.send_replace(next);
    }

    /// Has those that wait for the gate look at it again.
    pub(super) fn signal(&self) {
        self.state.send_modify(|_| {});
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use sublet_cluster::{Key, Verb};
    use sublet_plan::resources::CONFIG_MAPS;

    use super::*;
    use crate::fixture::Bench;

    #[tokio::test]
    async fn no_state_opens_the_gate_of_a_pair_whose_caches_are_not_live() {
        let bench = Bench::new(&json!({}));
        let gate = &bench.pair.gate;
        gate.set_verified(Side::Tenant, 0);
        gate.set_verified(Side::Super, 0);
        gate.set_state(State::Syncing);
        assert_eq!(gate.access(), Access::Closed);

        let write = Write {
            resource: CONFIG_MAPS.clone(),
            key: Key::new("shop", "app"),
            verb: Verb::Create(json!({})),
        };
        let result = gate.write(&gate.caches.cluster.client, &write).await;
        assert!(matches!(result, Err(Unwritten::GateClosed)), "{result:?}");
    }

    #[tokio::test]
    async fn an_identity_counts_only_in_its_own_epoch_and_until_a_hold() {
        let bench = Bench::new(&json!({}));
        let gate = &bench.pair.gate;
        let verified = || [Side::Tenant, Side::Super].map(|side| gate.is_verified(side));
        gate.set_verified(Side::Tenant, gate.caches.epoch_of(Side::Tenant));
        gate.set_verified(Side::Super, gate.caches.epoch_of(Side::Super) + 1);
        assert_eq!(verified(), [true, false]);
        gate.set_state(State::Held("another tenant".into()));
        assert_eq!(verified(), [false, false]);
    }
}

//! Takes back what a pair's copies may no longer have, whatever its tenant does (rule 14).
//!
//! The workers usually get there first. This is for when they cannot: the pair is held, its tenant
//! does not answer, or it has a backlog. It has a queue and a share of the CPU of its own.

use std::{convert::Infallible, sync::Arc, time::Duration};

use futures::{StreamExt, stream::FuturesUnordered};
use jiff::Timestamp;
use sublet_cluster::{Class, CpuShare, Printable, Verb, Write};
use sublet_plan::{Action, Circumstances, Decision, Dependency, Item, Kind, Reader, Side, Step};
use tokio::time::{Instant, timeout};

use crate::{
    caches::LiveReader,
    decider::instant_of,
    gate::{Gate, Unwritten},
    item_state::ItemStates,
    metrics::Metrics,
    panics::survive,
    queue::{Priority, Ticket},
    writer::version_of,
};

/// How long the workers have to make the same change, which spares super a conflict.
const WORKERS_FIRST: Duration = Duration::from_secs(1);
/// The gate signals nothing while it waits for a tenant that hangs.
const LOOK_AT_GATE_EVERY: Duration = Duration::from_secs(1);

pub(crate) struct Revoker {
    pub live: Arc<LiveReader>,
    pub gate: Arc<Gate>,
    pub states: Arc<ItemStates>,
    pub metrics: Arc<Metrics>,
    pub cpu: CpuShare,
}

enum Attempt {
    Done,
    /// Time may cure it.
    Failed,
    Refused(String),
}

impl Revoker {
    pub(crate) async fn run(&self) -> Infallible {
        if self.live.caches.settings.paused {
            return std::future::pending().await;
        }
        let mut working = FuturesUnordered::new();
        loop {
            tokio::select! {
                biased;
                Some(_) = working.next() => {}
                ticket = self.next_ticket() => working.push(survive(Box::pin(self.work(ticket)))),
            }
        }
    }

    async fn next_ticket(&self) -> Ticket {
        let mut states = self.gate.states();
        while !self.gate.lets_withdraw() {
            let _ = timeout(LOOK_AT_GATE_EVERY, states.changed()).await;
        }
        self.states.withdrawals.queue.next(Priority::Background).await
    }

    async fn work(&self, ticket: Ticket) {
        self.cpu.pace().await;
        if !self.gate.lets_withdraw() {
            return ticket.again();
        }
        let Some(kind) = self.live.caches.kinds.of(&ticket.item) else { return };
        let withdrawals = &self.states.withdrawals;
        let decision = self.decide(kind, &ticket);
        if let Some(at) = decision.requeue_at.and_then(instant_of) {
            ticket.requeue_at(at);
        }
        if decision.steps.is_empty() {
            if let Some(namespace) = withdrawals.finish(&ticket.item) {
                self.states.wake(Dependency::refused_withdrawals(&namespace));
            }
            return;
        }
        let delay = if self.gate.is_open() { WORKERS_FIRST } else { Duration::ZERO };
        let due = withdrawals.due(&ticket.item, delay);
        if Instant::now() < due {
            return ticket.requeue_at(due);
        }
        for step in &decision.steps {
            self.take(&ticket.item, step).await;
        }
        ticket.requeue_at(withdrawals.attempted(&ticket.item));
    }

    fn decide(&self, kind: &Kind, ticket: &Ticket) -> Decision {
        let caches = &*self.live.caches;
        let dependents = &self.states.withdrawals.dependents;
        let item = &ticket.item;
        let changes = dependents.changes();
        let mut sides = caches.look_up(kind, item);
        sides.original = None;
        let circumstances = Circumstances {
            now: Timestamp::now(),
            reserved_taints: caches.cluster.reserved_taints().keys,
            ..Circumstances::default()
        };
        let (decision, topics) = self.cpu.run_on(sides.json_size(), || {
            let view = Reader::of_super(caches, item);
            let decision = kind.withdraw(item, &sides, &caches.settings, &circumstances, &view);
            (decision, view.finish().unwrap_or_default())
        });
        if sides.copy.is_none() && decision.steps.is_empty() {
            dependents.forget(item);
        } else if !dependents.decided(item, changes, topics, None::<()>) {
            ticket.again();
        }
        decision
    }

    async fn take(&self, item: &Item, step: &Step) {
        let Action::Write { write, narrowings: last_resort, .. } = &step.action else { return };
        let mut attempt = self.send(write, &step.why).await;
        for removal in last_resort {
            if matches!(attempt, Attempt::Refused(_)) {
                attempt = self.send(removal, &step.why).await;
            }
        }
        let result = match attempt {
            Attempt::Done => "ok",
            Attempt::Failed => "retried",
            Attempt::Refused(why) => {
                self.report(item, write, why).await;
                "refused"
            }
        };
        self.metrics.withdrew(self.live.caches.name(), &write.resource.kind, result);
    }

    async fn send(&self, write: &Write, why: &str) -> Attempt {
        let pair = self.live.caches.name();
        match self.gate.withdraw(self.live.client(Side::Super), write).await {
            Ok(reply) => match write.verb {
                Verb::Patch { version, .. } if version_of(&reply) == Some(version) => {
                    Attempt::Refused("its admission undoes the change".into())
                }
                _ => {
                    tracing::info!(pair, ?write, reason = %Printable(why), "took access back");
                    Attempt::Done
                }
            },
            Err(Unwritten::Failed(error))
                if matches!(error.class(), Class::Refused | Class::OverQuota) =>
            {
                Attempt::Refused(error.to_string())
            }
            // Under a backlog, a worker may just have made the same change.
            Err(Unwritten::Failed(error))
                if matches!(error.class(), Class::Conflict | Class::AlreadyExists) =>
            {
                tracing::debug!(pair, ?write, %error, "it has changed; will decide again");
                Attempt::Failed
            }
            Err(error) => {
                tracing::warn!(pair, ?write, %error, "cannot take access back; will retry");
                Attempt::Failed
            }
        }
    }

    async fn report(&self, item: &Item, write: &Write, why: String) {
        let caches = &self.live.caches;
        let key = &write.key;
        let namespace = if key.namespace().is_empty() { key.name() } else { key.namespace() };
        let message = format!(
            "{} {key} of the pair {:?} has more than it may, and no pod starts beside it. Super \
             refuses to change that: {why}",
            write.resource.kind,
            caches.name(),
        );
        if self.states.withdrawals.refuse(item, namespace, why) {
            self.states.wake(Dependency::refused_withdrawals(namespace));
            tracing::error!(pair = caches.name(), "{}", Printable(&message));
        }
        caches.cluster.announce("WithdrawalRefused", &message).await;
    }
}

//! One reconcile of one item: read, decide, and take each step that is due.

use std::{sync::Arc, time::Duration};

use sublet_cluster::{Class, Error, Printable};
use sublet_plan::{
    Action, ConfirmedAbsence, Decision, Direction, Item, Kind, Side, Sides, Step, Wait,
    warning::Reason,
};
use tokio::time::Instant;

use crate::{
    caches::LiveReader,
    decider::{Decided, Decider},
    events::Recorder,
    gate::{Access, Gate, Unwritten},
    item_state::{
        AbsenceCheck, DueWarning, Event, Expectation, Fingerprint, ItemState, ItemStates,
        RetryVerdict, StepKey, TroubleKind,
    },
    metrics::Metrics,
    queue::Ticket,
    writer::{Applied, Outcome, Writer},
};

/// How long an item sleeps for a cache to show its write, before it reads live instead.
const CACHE_DEADLINE: Duration = Duration::from_secs(5);

/// What all reconciles of one pair share.
pub(crate) struct Worker {
    pub live: Arc<LiveReader>,
    pub states: Arc<ItemStates>,
    pub gate: Arc<Gate>,
    pub decider: Arc<Decider>,
    pub writer: Arc<Writer>,
    pub recorder: Recorder,
    pub metrics: Arc<Metrics>,
}

pub(super) struct Reconcile<'a> {
    worker: &'a Worker,
    kind: &'a Kind,
    ticket: &'a Ticket,
    epoch: u64,
    sides: Sides,
    /// The objects were read live, and not taken from the caches.
    is_live: bool,
    /// Nothing else may be written now.
    only_renews: bool,
}

impl<'a> Reconcile<'a> {
    pub(super) fn new(worker: &'a Worker, kind: &'a Kind, ticket: &'a Ticket) -> Self {
        let caches = &worker.live.caches;
        Self {
            worker,
            kind,
            ticket,
            epoch: caches.epoch(),
            sides: Sides::default(),
            is_live: false,
            only_renews: caches.settings.paused,
        }
    }

    fn item(&self) -> &'a Item {
        &self.ticket.item
    }

    fn pair(&self) -> &'a str {
        self.worker.live.caches.name()
    }

    fn state<R>(&self, work: impl FnOnce(&mut ItemState) -> R) -> R {
        self.worker.states.with(self.item(), work)
    }

    pub(super) async fn run(&mut self, access: Access) {
        if access < Access::Open {
            // All else waits in the queue until the gate opens.
            self.ticket.again();
            self.only_renews = true;
            if access < Access::Renewals || self.kind.renewed_for.is_none() {
                return self.keep_renewal_due();
            }
        }
        self.reconcile().await;
    }

    /// Taking the ticket cleared the item's requeue time.
    fn keep_renewal_due(&self) {
        if self.kind.renewed_for.is_some() {
            self.ticket.requeue_at(Instant::now());
        }
    }

    async fn reconcile(&mut self) {
        let Worker { live, decider, .. } = self.worker;
        let absence = match self.begin() {
            Ok(absence) => absence,
            Err(asleep_until) => return self.ticket.requeue_at(asleep_until),
        };
        self.sides = live.caches.look_up(self.kind, self.item());
        let _room = decider.room_for(&self.sides).await;
        if self.is_live
            && let Err(error) = self.read_live().await
        {
            return self.cannot_read(&error, absence);
        }
        let turn = decider.turn().await;
        if !self.is_live {
            self.sides = live.caches.look_up(self.kind, self.item());
        }
        let decided = decider.decide(self.kind, self.item(), &self.sides, absence.clone());
        drop(turn);
        self.remember(&decided.decision, absence);
        self.take_steps(&decided).await;
    }

    /// Takes what is confirmed of the item. The error is when it may be reconciled, if it may not
    /// yet.
    fn begin(&mut self) -> Result<ConfirmedAbsence, Instant> {
        let caches = &self.worker.live.caches;
        let now = Instant::now();
        self.worker.states.with(self.item(), |state| {
            state
                .enter(self.epoch)
                .expectations
                .retain(|expectation| !caches.has_reached(expectation));
            let is_behind = !state.expectations.is_empty();
            let asleep_until = state.sleep_until.filter(|until| is_behind && now < *until);
            if let Some(until) =
                asleep_until.or_else(|| state.retry(StepKey::Read)?.paused_until(now))
            {
                return Err(until);
            }
            self.is_live = std::mem::take(&mut state.read_live) || is_behind;
            Ok(std::mem::take(&mut state.absence))
        })
    }

    async fn read_live(&mut self) -> Result<(), Error> {
        for side in [Side::Tenant, Side::Super] {
            let object = self.worker.live.read(self.kind, side, self.item()).await?;
            // Deciding from an older version afterwards could undo what is decided now.
            let cached = self.sides.on(side).map(|cached| cached.version);
            let version = match &object {
                Some(live) => (cached != Some(live.version)).then_some(live.version),
                None => cached.map(|cached| cached.saturating_add(1)),
            };
            if let Some(version) = version {
                let expectation = Expectation {
                    side,
                    resource: self.kind.resource(side).clone(),
                    version,
                    key: None,
                };
                self.state(|state| state.enter(self.epoch).expectations.push(expectation));
            }
            self.sides.set(side, object);
        }
        Ok(())
    }

    fn cannot_read(&self, error: &Error, absence: ConfirmedAbsence) {
        self.state(|state| {
            state.read_live = true;
            state.enter(self.epoch).restore(absence);
        });
        tracing::warn!(pair = self.pair(), item = %self.item(), %error, "cannot read; will retry");
        self.retry_all(&error.for_owner(), Class::Transient(error.class().retry_after()));
    }

    pub(super) fn panicked(&self) {
        tracing::error!(pair = self.pair(), item = %self.item(), "a worker panicked; the item will be retried");
        self.retry_all("an internal error", Class::Transient(None));
    }

    fn retry_all(&self, why: &str, class: Class) {
        // There is no write, whose fingerprint would spread the retries of many items.
        let event = Event::Failed { write: fastrand::u64(..), class, why };
        let verdict = self.worker.states.step(self.item(), StepKey::Read, event);
        self.count(self.ticket.direction, &verdict);
    }

    /// Keeps the absence that the steps rest on, and forgets the trouble of work that is no longer
    /// needed.
    fn remember(&self, decision: &Decision, mut absence: ConfirmedAbsence) {
        let key = self.worker.live.caches.settings.key.as_str();
        let copy = self.sides.copy.as_ref();
        let has_copy =
            |uid: &mut Box<str>| copy.is_some_and(|copy| copy.summary.is_copy_of(key, uid));
        absence
            .no_copy_of
            .take_if(|uid| has_copy(uid) || decision.steps.iter().any(Step::is_create));
        let goes_on = |key| match key {
            StepKey::Withheld => !decision.withheld.is_empty(),
            StepKey::Differences => !decision.differences.is_empty(),
            _ => decision.steps.iter().any(|step| StepKey::of(step) == key),
        };
        self.worker.states.keep_only(self.item(), goes_on);
        let has_end =
            |step: &Step| matches!(step.action, Action::Wait(Wait { at_most: Some(_), .. }));
        self.state(|state| {
            if decision.steps.iter().any(has_end) {
                state.patient_since.get_or_insert_with(Instant::now);
            } else if !decision.steps.iter().any(Step::is_create) {
                // A create that fails must not start the wait anew.
                state.patient_since = None;
            }
            state.dropped.take_if(|what| !decision.withheld.iter().any(|it| **it == **what));
            if decision.steps.is_empty() {
                state.finding = None;
            } else if state.epoch == self.epoch || state.expectations.is_empty() {
                state.enter(self.epoch).restore(absence);
            }
        });
    }

    async fn take_steps(&self, Decided { decision, fingerprints }: &Decided) {
        let mut written = Vec::new();
        for (step, fingerprint) in decision.steps.iter().zip(fingerprints) {
            match &step.action {
                _ if self.only_renews && !step.is_renewal() => {}
                Action::Wait(wait) => self.wait(step, &step.why, wait).await,
                Action::Hold => {
                    self.step(step, Event::Troubled(TroubleKind::Held, &step.why)).await;
                }
                Action::Confirm(query) => {
                    let check = AbsenceCheck::new(self.item(), query, step.finding);
                    self.worker.states.request_check(check);
                }
                // A second write to one object would only conflict with the first.
                _ if written.contains(&step.direction) => {}
                _ => {
                    if self.attempt(step, *fingerprint).await {
                        written.push(step.direction);
                    }
                }
            }
        }
        if !decision.withheld.is_empty() {
            let what = decision.withheld.join(". It also goes without ");
            let message = format!("Its copy goes without {what}");
            self.warn(StepKey::Withheld, TroubleKind::Withheld, &message).await;
        }
        if !decision.differences.is_empty() {
            let message = decision.differences.join(". ");
            self.warn(StepKey::Differences, TroubleKind::Differs, &message).await;
        }
    }

    /// Of something that holds no work up.
    async fn warn(&self, key: StepKey, kind: TroubleKind, message: &str) {
        if self.only_renews {
            return;
        }
        let verdict = self.worker.states.step(self.item(), key, Event::Troubled(kind, message));
        if let Some(warning) = verdict.warning {
            self.record_event(key, warning).await;
        }
    }

    async fn wait(&self, step: &Step, what: &str, wait: &Wait) {
        let kind =
            if wait.is_reported { TroubleKind::Waiting } else { TroubleKind::WaitingUnreported };
        self.step(step, Event::Troubled(kind, &format!("Waiting for {what}"))).await;
        if let Some(at_most) = wait.at_most {
            let left = at_most.saturating_sub(self.worker.states.waited(self.item()));
            self.ticket.requeue_at(Instant::now() + left);
        }
    }

    async fn step(&self, step: &Step, event: Event<'_>) {
        let verdict = self.worker.states.step(self.item(), StepKey::of(step), event);
        self.heed(step, verdict).await;
    }

    async fn heed(&self, step: &Step, verdict: RetryVerdict) {
        self.count(step.direction, &verdict);
        if self.only_renews {
            return;
        }
        let Some(mut warning) = verdict.warning else { return };
        if warning.reason == Reason::Fight {
            let write = step.describe();
            warning.message = format!(
                "Something else keeps undoing Sublet's write ({write}), so it is backing off"
            );
        }
        self.record_event(StepKey::of(step), warning).await;
    }

    async fn record_event(&self, key: StepKey, warning: DueWarning) {
        // Most reconciles record nothing, and should not carry the room for it.
        let recording =
            Box::pin(self.worker.recorder.record(self.kind, self.item(), &self.sides, &warning));
        let event = match recording.await {
            Ok(look_after) => {
                Event::Recorded { topic: warning.topic, next_look: Instant::now() + look_after }
            }
            Err(error) => {
                let reason = warning.reason.as_str();
                tracing::warn!(pair = self.pair(), item = %self.item(), reason, %error, "cannot write an Event");
                let retry_after = match error {
                    Unwritten::Failed(error) => error.class().retry_after(),
                    Unwritten::GateClosed => None,
                };
                Event::NotRecorded {
                    topic: warning.topic,
                    retry_after: retry_after.unwrap_or_default(),
                }
            }
        };
        self.worker.states.step(self.item(), key, event);
    }

    /// Returns whether the step changed its object.
    async fn attempt(&self, step: &Step, write: Fingerprint) -> bool {
        let verdict = self.worker.states.step(self.item(), StepKey::of(step), Event::Wanted(write));
        if !verdict.may_write {
            self.heed(step, verdict).await;
            return false;
        }
        let (class, why, logged) = match self.worker.writer.perform(step).await {
            Outcome::Written(applied) => return self.succeeded(step, write, applied),
            Outcome::Again => {
                self.ticket.again();
                self.keep_renewal_due();
                return false;
            }
            // The caches are behind, or something that they do not select is in the way.
            Outcome::Overtaken if !self.is_live => {
                self.state(|state| state.read_live = true);
                self.ticket.again();
                return false;
            }
            Outcome::Waits { what, is_reported } => {
                self.wait(step, what, &Wait { cause: None, is_reported, at_most: None }).await;
                self.ticket.requeue_at(Instant::now() + CACHE_DEADLINE);
                return false;
            }
            Outcome::Overtaken => {
                (Class::Conflict, "it changed meanwhile".into(), "conflict".into())
            }
            Outcome::Refused(why) => {
                let logged = Printable(&why).to_string();
                (Class::Refused, why, logged)
            }
            Outcome::OverQuota(why) => (Class::OverQuota, why.clone(), why),
            Outcome::Failed(error) => {
                // Without a clear no, the write may have been applied. And super's caches may be
                // standing still.
                if matches!(error.class(), Class::Transient(_)) || self.only_renews {
                    self.state(|state| state.read_live = true);
                }
                (error.class(), self.for_tenant(&error), error.to_string())
            }
        };
        let refusals = || self.state(|state| state.refusals().len());
        let refused_before = refusals();
        let event = Event::Failed { write, class, why: &why };
        let verdict = self.worker.states.step(self.item(), StepKey::of(step), event);
        if refusals() > refused_before {
            // The next decision knows of it, and may have something else to do.
            self.ticket.again();
        }
        self.log_failure(class, &logged);
        self.heed(step, verdict).await;
        false
    }

    /// A server's message, without super's name for the item's namespace.
    fn for_tenant(&self, error: &Error) -> String {
        let why = self.worker.live.caches.settings.rename(&error.for_owner(), self.item().home());
        match why.split_once("violates PodSecurity") {
            Some((_, violation)) => {
                format!(
                    "the pair's setting podSecurity does not allow it, as it violates PodSecurity{violation}"
                )
            }
            None => why,
        }
    }

    fn log_failure(&self, class: Class, error: &str) {
        let pair = self.pair();
        let item = self.item();
        match class {
            Class::Refused | Class::OverQuota => tracing::warn!(pair, %item, %error, "dropped"),
            Class::Transient(_) => tracing::warn!(pair, %item, %error, "will retry"),
            _ => tracing::debug!(pair, %item, %error, "will retry"),
        }
    }

    fn succeeded(&self, step: &Step, write: Fingerprint, applied: Applied) -> bool {
        let Applied { expectation, dropped } = applied;
        let changed = expectation.is_some();
        if let Some(dropped) = dropped {
            self.state(|state| state.dropped = Some(dropped.into()));
            // The next decision tells the tenant.
            self.ticket.again();
        }
        let deadline = Instant::now() + CACHE_DEADLINE;
        let verdict = self.worker.states.step(
            self.item(),
            StepKey::of(step),
            Event::Applied { write, changed },
        );
        self.count(step.direction, &verdict);
        let finding = self.state(|state| {
            if let Some(expectation) = expectation {
                state.enter(self.epoch).expectations.push(expectation);
                state.sleep_until = Some(deadline);
            }
            state.finding.take()
        });
        if changed {
            self.ticket.requeue_at(deadline);
            if let Some(finding) = finding {
                self.worker.metrics.repaired(self.pair(), &self.kind.in_super.kind, finding);
            }
        }
        changed
    }

    fn count(&self, direction: Direction, verdict: &RetryVerdict) {
        if let Some(result) = verdict.result {
            self.worker.metrics.synced(self.pair(), &self.kind.in_super.kind, direction, result);
        }
    }
}

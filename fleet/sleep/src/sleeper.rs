//! One pair's sleep, as one process takes part in it.

use std::{convert::Infallible, sync::Arc, time::Duration};

use jiff::Timestamp;
use parking_lot::Mutex;
use sublet_cluster::{Health, Printable, backoff};
use sublet_config::{Credentials, Pair, Workload};
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

use crate::{
    probe,
    record::{Cause, Phase, Record, Vigil},
    records::{Records, Stored},
    step::{self, Step},
    workloads::{Generation, Scale, Scaler},
};

/// How long the watch may take to show a write.
const ECHO_DEADLINE: Duration = Duration::from_secs(5);
/// A server that answers for longer is taken for one that the workload does not run.
const STOP_DEADLINE: Duration = Duration::from_secs(20);
/// A turn also comes free by growing old.
const LOOK_FOR_TURN_EVERY: Duration = Duration::from_secs(10);
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot keep its record of sleep, a Lease: {0}")]
    Record(String),
    #[error("cannot use the workload {0}: {1}")]
    Workload(String, String),
}

impl Error {
    fn record(error: &impl ToString) -> Self {
        Self::Record(error.to_string())
    }
}

pub struct Sleeper {
    pair: String,
    after: Duration,
    credentials: Credentials,
    records: Arc<Records>,
    /// Of its Lease.
    name: String,
    stored: watch::Receiver<Stored>,
    scaler: Scaler,
    trouble: Mutex<Option<String>>,
}

/// A scale, and what was known when it was read.
struct Reading {
    scale: Scale,
    generation: Generation,
    phase_since: (Phase, Timestamp),
}

impl Sleeper {
    /// `None` if the pair has no `sleep`. It calls no server yet.
    pub fn new(records: &Arc<Records>, pair: &Pair) -> Option<Self> {
        let sleep = pair.sleep.as_ref()?;
        Some(Self { after: sleep.after, ..Self::of_workload(records, pair, &sleep.workload) })
    }

    /// For a pair that had `sleep`, with this workload.
    pub fn of_workload(records: &Arc<Records>, pair: &Pair, workload: &Workload) -> Self {
        let name = records.name_of(&pair.key);
        Self {
            pair: pair.name.clone(),
            after: Duration::ZERO,
            credentials: pair.credentials.clone(),
            records: records.clone(),
            stored: records.subscribe(&name),
            name,
            scaler: records.workloads.scaler(workload),
            trouble: None.into(),
        }
    }

    pub fn after(&self) -> Duration {
        self.after
    }

    pub fn records(&self) -> &Records {
        &self.records
    }

    pub fn record(&self) -> Record {
        self.stored.borrow().record.clone()
    }

    /// Waits until the record is so, and returns it.
    pub async fn until(&self, mut is_so: impl FnMut(&Record) -> bool) -> Record {
        let mut stored = self.stored.clone();
        // `self.records` keeps the sender.
        let found = stored.wait_for(|stored| is_so(&stored.record)).await;
        found.map(|stored| stored.record.clone()).unwrap_or_default()
    }

    /// Why the step that is due has not been taken.
    pub fn trouble(&self) -> Option<String> {
        self.trouble.lock().clone()
    }

    /// Stores what `change` makes of the record, unless that is `None`. Returns whether it did.
    pub async fn update(&self, change: impl Fn(&Record) -> Option<Record>) -> Result<bool, Error> {
        loop {
            if let Health::Failing(why) = self.records.health() {
                return Err(Error::record(&why));
            }
            let stored = self.stored.borrow().clone();
            let Some(changed) = change(&stored.record) else { return Ok(false) };
            if self.store(&stored, changed).await? {
                return Ok(true);
            }
        }
    }

    /// Asks for a wake, if it sleeps. That goes on until it has been stored.
    pub async fn want(&self, cause: Cause) {
        let mut failures = 0;
        while let Err(error) = self.update(|record| record.wanting(cause, Timestamp::now())).await {
            self.fail(&error, &mut failures).await;
        }
    }

    /// Asks again whenever the wish has been dropped, as by somebody else's scale to zero.
    pub async fn keep_wanting(&self, cause: Cause) -> Infallible {
        loop {
            self.until(|record| record.wanting(cause, Timestamp::now()).is_some()).await;
            self.want(cause).await;
        }
    }

    /// Does all that it takes, until the API server is ready.
    pub async fn wake(&self, cause: Cause) {
        self.driving(async {
            // The record may be behind somebody else's scale.
            if self.is_scaled_down().await.unwrap_or_default() {
                let began = self.record().last_wake;
                self.until(|record| !record.is_awake() || record.last_wake != began).await;
            }
            tokio::select! {
                never = self.keep_wanting(cause) => match never {},
                _ = self.until(Record::is_awake) => {}
            }
        })
        .await;
    }

    /// Takes the steps that come due while `work` goes on.
    pub async fn driving<T>(&self, work: impl Future<Output = T>) -> T {
        self.records.watched().await;
        tokio::select! {
            never = self.drive() => match never {},
            result = work => result,
        }
    }

    /// Begins a sleep, if `may` says so of the record as it is stored. Returns whether it did.
    pub async fn close(&self, vigil: Vigil, may: impl Fn(&Record) -> bool) -> Result<bool, Error> {
        if let Some(why) = self.scaler.trouble() {
            return Err(self.workload_error(&why));
        }
        let scale = self.read_scale().await?;
        // After a refusal the door would stay closed.
        self.scaler.dry_run(scale).await.map_err(|error| self.workload_error(&error))?;
        self.update(|record| {
            let closing =
                record.falling_asleep(Phase::Closing, Some(vigil.clone()), Timestamp::now());
            let is_due = record.is_awake() && scale.replicas > 0 && may(record);
            is_due.then_some(Record { replicas: scale.replicas, ..closing })
        })
        .await
    }

    /// A live read: whether the workload is scaled to zero.
    pub async fn is_scaled_down(&self) -> Result<bool, Error> {
        Ok(self.read_scale().await?.replicas == 0)
    }

    /// Takes each step that comes due. At rest it makes no request.
    pub async fn drive(&self) -> Infallible {
        self.records.watched().await;
        let mut generations = self.scaler.generations();
        let mut stored = self.stored.clone();
        let mut reading = None;
        let mut failures = 0;
        loop {
            let seen = stored.borrow_and_update().clone();
            let generation = generations.borrow_and_update().clone();
            let mut turns = self.records.turns_freed();
            let step = match Box::pin(self.advance(&seen, generation, &mut reading)).await {
                Ok(Some(wait)) => wait,
                Ok(None) => continue,
                Err(error) => {
                    self.records.set_failing(&self.name, true);
                    self.fail(&error, &mut failures).await;
                    continue;
                }
            };
            if std::mem::take(&mut failures) > 0 {
                self.records.set_failing(&self.name, false);
            }
            *self.trouble.lock() = None;
            let next = tokio::select! {
                _ = stored.changed() => None,
                _ = generations.changed() => None,
                next = Box::pin(self.wait(&step, &seen.record, &mut turns)) => next,
            };
            if let Some(next) = next
                && let Err(error) = Box::pin(self.store(&seen, next)).await
            {
                self.fail(&error, &mut failures).await;
            }
        }
    }

    /// Takes the step that is due, or returns it if it is a wait.
    async fn advance(
        &self,
        seen: &Stored,
        generation: Generation,
        reading: &mut Option<Reading>,
    ) -> Result<Option<Step>, Error> {
        let record = &seen.record;
        let next = |scale: Scale| {
            let has_turn = record.wanted.is_some() && self.records.has_turn(&self.name, record);
            step::next(record, scale.replicas, has_turn, Timestamp::now())
        };
        let phase_since = (record.phase, record.since);
        if let Some(known) = reading
            && (&known.generation, known.phase_since) == (&generation, phase_since)
            && let wait @ (Step::Rest | Step::AwaitTurn) = next(known.scale)
        {
            return Ok(Some(wait));
        }
        if let Health::Failing(why) = self.records.health() {
            return Err(Error::record(&why));
        }
        let scale = self.read_scale().await?;
        *reading = Some(Reading { scale, generation, phase_since });
        match next(scale) {
            Step::Store(next) => drop(self.store(seen, next).await?),
            Step::Scale { to, then } => {
                *reading = None;
                self.scale(seen, scale, to, then).await?;
            }
            wait => return Ok(Some(wait)),
        }
        Ok(None)
    }

    /// The record is read again after the scale was, so that a process that stood still for a whole
    /// sleep and wake cannot undo it.
    async fn scale(&self, seen: &Stored, from: Scale, to: u32, then: Record) -> Result<(), Error> {
        let is_current = self.records.is_current(&self.name, seen).await;
        if !is_current.map_err(|error| Error::record(&error))? {
            self.echo(seen).await;
        } else if self.scaler.write(from, to).await.map_err(|error| self.workload_error(&error))? {
            let workload = &self.scaler.workload;
            let cause = if to > 0 { seen.record.wanted.map(|it| it.cause.as_str()) } else { None };
            tracing::info!(pair = self.pair, %workload, replicas = to, cause, "scaled");
            self.store(seen, then).await?;
        }
        Ok(())
    }

    /// Returns the record that follows the wait, if one does.
    async fn wait(
        &self,
        step: &Step,
        record: &Record,
        turns: &mut watch::Receiver<()>,
    ) -> Option<Record> {
        match step {
            Step::AwaitTurn => {
                *self.trouble.lock() = Some("it waits for other wakes to end".into());
                let _ = timeout(LOOK_FOR_TURN_EVERY, turns.changed()).await;
                None
            }
            Step::AwaitStop => {
                let waited = Timestamp::now().duration_since(record.since).unsigned_abs();
                let stopped = probe::until_stopped(&self.credentials);
                let _ = timeout(STOP_DEADLINE.saturating_sub(waited), stopped).await;
                Some(record.entering(Phase::Asleep, Timestamp::now()))
            }
            Step::AwaitReady => {
                probe::until_ready(&self.credentials, |error| {
                    *self.trouble.lock() = Some(format!("its API server is not ready: {error}"));
                })
                .await;
                Some(record.woken(self.after, Timestamp::now()))
            }
            _ => std::future::pending().await,
        }
    }

    /// Returns whether `seen` was still current. Either way, the watch has then shown what is.
    async fn store(&self, seen: &Stored, record: Record) -> Result<bool, Error> {
        let record = Record { workload: self.scaler.workload.to_string(), ..record };
        let stored = self.records.store(&self.name, seen.version, &record).await;
        let is_stored = stored.map_err(|error| Error::record(&error))?;
        self.echo(seen).await;
        Ok(is_stored)
    }

    async fn echo(&self, seen: &Stored) {
        let mut stored = self.stored.clone();
        let newer = stored.wait_for(|stored| stored.version != seen.version);
        if timeout(ECHO_DEADLINE, newer).await.is_err() {
            self.records.relist();
        }
    }

    async fn read_scale(&self) -> Result<Scale, Error> {
        self.scaler.read().await.map_err(|error| self.workload_error(&error))
    }

    fn workload_error(&self, error: &impl ToString) -> Error {
        Error::Workload(self.scaler.workload.to_string(), error.to_string())
    }

    async fn fail(&self, error: &Error, failures: &mut u32) {
        let why = error.to_string();
        if *failures == 0 {
            tracing::warn!(pair = self.pair, error = %Printable(&why), "cannot sleep or wake; will retry");
        }
        *self.trouble.lock() = Some(why);
        *failures = failures.saturating_add(1);
        sleep(backoff(*failures, FIRST_RETRY, LAST_RETRY)).await;
    }
}

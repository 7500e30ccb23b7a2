//! One pair, from a sleep through a wake to the next sleep.

use std::{
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use jiff::Timestamp;
use parking_lot::Mutex;
use sublet_cluster::Printable;
use sublet_sleep::{Cause, Record, Sleeper};
use sublet_syncer::{Blocker, Pair, SleepStatus};
use tokio::time::{sleep, timeout};

use super::vigil::{self, Appointments};
use crate::tasks::Tasks;

/// For what costs no request to look at.
const SOON: Duration = Duration::from_secs(1);
/// The longest between two surveys of a tenant that something keeps awake.
const SURVEY_EVERY: Duration = Duration::from_mins(1);
/// Timers stand still while a machine is suspended, and the clock may be set.
const LONGEST_WAIT: Duration = Duration::from_mins(10);

pub(crate) struct Rhythm {
    pair: Arc<Pair>,
    sleeper: Sleeper,
    is_paused: bool,
    backup_period: Option<i64>,
    /// When the pair began to sync here.
    opened: Mutex<Option<Timestamp>>,
    /// What the last attempt to sleep found.
    blocker: Mutex<Option<Blocker>>,
    is_spent: AtomicBool,
}

fn until(time: Timestamp) -> Duration {
    let left = time.duration_since(Timestamp::now()).try_into().unwrap_or(Duration::ZERO);
    left.min(LONGEST_WAIT)
}

fn blocker(reason: &'static str, detail: &impl ToString) -> Blocker {
    Blocker { reason, detail: detail.to_string() }
}

impl Rhythm {
    pub(crate) fn new(pair: &Arc<Pair>, config: &sublet_config::Pair, sleeper: Sleeper) -> Self {
        pair.set_asleep(true);
        pair.metrics().expect_wakes(pair.name(), &[Cause::Request, Cause::Copy].map(Cause::as_str));
        Self {
            pair: pair.clone(),
            sleeper,
            is_paused: config.paused,
            backup_period: config.upkeep.backup_period,
            opened: None.into(),
            blocker: None.into(),
            is_spent: false.into(),
        }
    }

    /// It has fallen asleep. A new pair in its place frees all that this one had of the tenant.
    pub(crate) fn is_spent(&self) -> bool {
        self.is_spent.load(Ordering::SeqCst)
    }

    /// `sync` starts all that calls the tenant.
    pub(crate) async fn run(&self, sync: impl Fn() -> Tasks) -> Infallible {
        self.sleeper.records().watched().await;
        tokio::select! {
            never = self.sleeper.drive() => never,
            never = self.live(sync) => never,
        }
    }

    async fn live(&self, sync: impl Fn() -> Tasks) -> Infallible {
        let pair = self.pair.name();
        if !self.sleeper.record().is_awake() {
            tracing::info!(pair, "asleep");
            let record = tokio::select! {
                never = Box::pin(self.keep_vigil()) => match never {},
                record = self.sleeper.until(Record::is_awake) => record,
            };
            if let Some(wake) = record.last_wake {
                tracing::info!(pair, cause = wake.cause.as_str(), took = ?wake.took(), "woke");
                self.pair.metrics().woke(pair, wake.cause.as_str(), wake.took());
            }
        }
        self.pair.set_asleep(false);
        let syncing = sync();
        tokio::select! {
            never = Box::pin(self.doze()) => match never {},
            _ = self.sleeper.until(|record| !record.is_awake()) => {}
        }
        drop(syncing);
        self.is_spent.store(true, Ordering::SeqCst);
        std::future::pending().await
    }

    /// Asks for a wake when there is a cause.
    async fn keep_vigil(&self) -> Infallible {
        loop {
            let record = self.sleeper.until(|record| record.wanted.is_none()).await;
            let Some(footprint) = self.pair.footprint().await else {
                sleep(SOON).await;
                continue;
            };
            let Some(vigil) = &record.vigil else {
                let vigil = Some(vigil::over(&footprint, &Appointments::default()));
                let fill = |record: &Record| {
                    let is_missing = !record.is_awake() && record.vigil.is_none();
                    is_missing.then(|| Record { vigil: vigil.clone(), ..record.clone() })
                };
                if !self.sleeper.update(fill).await.unwrap_or_default() {
                    sleep(SOON).await;
                }
                continue;
            };
            if let Some(cause) = vigil::cause(vigil, &footprint, Timestamp::now()) {
                self.sleeper.want(cause).await;
                continue;
            }
            tokio::select! {
                () = self.pair.footprint_changed() => {}
                () = sleep(vigil.alarm.map_or(LONGEST_WAIT, |alarm| until(alarm.at))) => {}
                _ = self.sleeper.until(|now| now.vigil != record.vigil) => {}
            }
        }
    }

    /// Begins a sleep when it may.
    async fn doze(&self) -> Infallible {
        if self.is_paused {
            return std::future::pending().await;
        }
        loop {
            self.pair.opened().await;
            self.opened.lock().get_or_insert_with(Timestamp::now);
            let left = until(self.sleeps_at(&self.sleeper.record()));
            if !left.is_zero() {
                *self.blocker.lock() = None;
                sleep(left).await;
                continue;
            }
            let found = self.try_to_sleep().await.err();
            let is_brief = found.as_ref().is_none_or(|found| found.reason == "backlog");
            *self.blocker.lock() = found;
            sleep(if is_brief { SOON } else { self.sleeper.after().min(SURVEY_EVERY) }).await;
        }
    }

    fn last_use(&self, record: &Record) -> Timestamp {
        self.pair.last_change().map_or(record.used, |changed| changed.max(record.used))
    }

    fn sleeps_at(&self, record: &Record) -> Timestamp {
        let idle_since = self.last_use(record).max(self.opened.lock().unwrap_or_default());
        idle_since.checked_add(record.idle_time(self.sleeper.after())).unwrap_or(Timestamp::MAX)
    }

    fn is_in_step(&self) -> Result<(), Blocker> {
        let is_in_step = self.pair.is_open() && self.pair.is_idle();
        is_in_step.then_some(()).ok_or_else(|| blocker("backlog", &"changes wait to be synced"))
    }

    /// The footprint comes first. Whatever ends later then differs from it, and whatever ended
    /// earlier is a backlog, or has reached the tenant.
    async fn try_to_sleep(&self) -> Result<(), Blocker> {
        self.is_in_step()?;
        let Some(footprint) = self.pair.footprint().await else { return Ok(()) };
        self.is_in_step()?;
        let surveyed = timeout(SURVEY_EVERY, self.pair.survey(false)).await;
        let survey = surveyed
            .unwrap_or(Err(sublet_cluster::Error::Deadline(SURVEY_EVERY)))
            .map_err(|error| blocker("error", &format!("cannot list its workloads: {error}")))?;
        survey.blocker.map_or(Ok(()), Err)?;
        let used =
            self.sleeper.record().used_or_woken().max(self.pair.last_change().unwrap_or_default());
        let backup = vigil::backup_due(self.backup_period, self.pair.last_backup(), used);
        let vigil = vigil::over(&footprint, &Appointments { cron_job: survey.cron_alarm, backup });
        if let Some(cause) = vigil::cause(&vigil, &footprint, Timestamp::now()) {
            return Err(blocker(cause.as_str(), &"it is due"));
        }
        let may = |record: &Record| {
            self.sleeps_at(record) <= Timestamp::now() && self.is_in_step().is_ok()
        };
        self.sleeper.close(vigil, may).await.map(drop).map_err(|error| blocker("error", &error))
    }

    /// Brings the pair's status up to date.
    pub(crate) fn show(&self) {
        let record = self.sleeper.record();
        let mut status = SleepStatus::default();
        if let Some(wake) = record.last_wake {
            status.last_wake_at = Some(wake.ready);
            status.last_wake_cause = Some(wake.cause.as_str().into());
            status.last_wake_seconds = Some(wake.took().as_secs_f64());
        }
        let mut detail = self.sleeper.trouble();
        if record.is_awake() {
            let (reason, found) = match self.blocker.lock().clone() {
                _ if self.is_paused => ("paused", None),
                _ if detail.is_some() => ("error", None),
                _ if !self.pair.is_open() => ("not-syncing", None),
                Some(blocker) => (blocker.reason, Some(blocker.detail)),
                None => ("use", None),
            };
            detail = detail.or(found);
            status.kept_awake_by = Some(reason.into());
            status.sleeps_at = (reason == "use").then(|| self.sleeps_at(&record));
        } else {
            let alarm = record.wanted.or(record.vigil.as_ref().and_then(|vigil| vigil.alarm));
            status.asleep_since = Some(record.fell_asleep);
            status.wakes_at = alarm.map(|alarm| alarm.at);
            status.wakes_for = alarm.map(|alarm| alarm.cause.as_str().into());
        }
        status.detail = detail.map(|detail| Printable(&detail).to_string());
        self.pair.show_sleep(record.state(), status);
    }
}

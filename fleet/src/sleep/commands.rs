//! `sublet sleep` and `sublet wake`. They need neither a running syncer nor a door.

use std::time::Duration;

use jiff::Timestamp;
use sublet_cluster::{Health, Key};
use sublet_config::{Config, Pair};
use sublet_patroller::{ReportedFinding, patrol_once, until_open};
use sublet_sleep::{Cause, Phase, Record, Records, Sleeper};
use sublet_syncer::{Blocker, Finding, Mode};
use tokio::time::{sleep, timeout};

use super::vigil::{self, Appointments};
use crate::one_shot::OneShot;

const DEADLINE: Duration = Duration::from_mins(5);
const LOOK_EVERY: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
pub enum SleepError {
    #[error("the pair has no `sleep`")]
    NotConfigured,
    #[error("the pair is {0}")]
    NotSyncing(sublet_syncer::State),
    #[error("cannot list the tenant's workloads")]
    Survey(#[source] sublet_cluster::Error),
    #[error(transparent)]
    Step(#[from] sublet_sleep::Error),
    #[error("it has not ended after {} minutes: {}", DEADLINE.as_secs() / 60, .0)]
    Late(String),
}

/// Fails at once if the record or the workload cannot be read. Returns whether that is scaled down.
async fn open(config: &Config, pair: &Pair) -> Result<(Sleeper, bool), SleepError> {
    let super_ = config.supers.iter().find(|super_| super_.name == pair.super_name);
    let sleeper = super_.and_then(|super_| Sleeper::new(&Records::new(config, super_), pair));
    let sleeper = sleeper.ok_or(SleepError::NotConfigured)?;
    sleeper.records().watched().await;
    if let Health::Failing(why) = sleeper.records().health() {
        return Err(sublet_sleep::Error::Record(why.to_string()).into());
    }
    let is_scaled_down = sleeper.is_scaled_down().await?;
    Ok((sleeper, is_scaled_down))
}

async fn in_time<T>(
    work: impl Future<Output = T>,
    trouble: impl FnOnce() -> Option<String>,
) -> Result<T, SleepError> {
    let late = |_| SleepError::Late(trouble().unwrap_or_else(|| "no step fails".into()));
    timeout(DEADLINE, work).await.map_err(late)
}

/// One that is awake stays so for another `after`.
pub async fn wake(config: &Config, pair: &Pair) -> Result<(), SleepError> {
    let (sleeper, _) = open(config, pair).await?;
    let used = |record: &Record| {
        record.is_awake().then(|| Record { used: Timestamp::now(), ..record.clone() })
    };
    sleeper.update(used).await?;
    in_time(Box::pin(sleeper.wake(Cause::Command)), || sleeper.trouble()).await
}

/// Whoever uses it, and whatever is under way. Returns some of what was.
pub async fn put_to_sleep(config: &Config, pair: &Pair) -> Result<Option<Blocker>, SleepError> {
    let (sleeper, is_scaled_down) = open(config, pair).await?;
    let falling = async {
        let mut blocker = None;
        if !is_scaled_down && !matches!(sleeper.record().phase, Phase::Closing | Phase::Stopping) {
            sleeper.until(Record::is_awake).await;
            blocker = close(config, pair, &sleeper).await?;
        }
        // A caller may wake it again at once.
        let last_wake = sleeper.record().last_wake;
        let has_stopped = |record: &Record| {
            matches!(record.phase, Phase::Asleep | Phase::Claimed | Phase::Starting)
                || record.last_wake != last_wake
        };
        sleeper.until(has_stopped).await;
        Ok(blocker)
    };
    in_time(Box::pin(sleeper.driving(falling)), || sleeper.trouble()).await?
}

async fn close(
    config: &Config,
    pair: &Pair,
    sleeper: &Sleeper,
) -> Result<Option<Blocker>, SleepError> {
    let one_shot = OneShot::new(config, Mode::DryRun, |other| other.name == pair.name);
    let running = one_shot.pairs.first().ok_or(SleepError::NotConfigured)?;
    let reading = async {
        until_open(running).await.map_err(SleepError::NotSyncing)?;
        let mut survey = running.survey(true).await.map_err(SleepError::Survey)?;
        let footprint = loop {
            if let Some(footprint) = running.footprint().await {
                break footprint;
            }
            sleep(LOOK_EVERY).await;
        };
        // Afterwards, since what ended before the footprint will not wake the tenant.
        let under_way = survey.blocker.take().into_iter().chain(backlog(running).await);
        survey.blocker = under_way.reduce(|first, second| Blocker {
            detail: format!("{}, and {}", first.detail, second.detail),
            ..first
        });
        Ok::<_, SleepError>((survey, footprint))
    };
    let (survey, footprint) = one_shot.during(reading).await?;
    let backup =
        vigil::backup_due(pair.upkeep.backup_period, running.last_backup(), Timestamp::now());
    let vigil = vigil::over(&footprint, &Appointments { cron_job: survey.cron_alarm, backup });
    sleeper.close(vigil, |_| true).await?;
    Ok(survey.blocker)
}

async fn backlog(pair: &sublet_syncer::Pair) -> Option<Blocker> {
    let findings = patrol_once(pair, Mode::DryRun).await.findings;
    let due = findings.into_iter().filter(|found| found.finding != Finding::Held);
    let ReportedFinding { kind, namespace, name, .. } = due.min_by_key(|it| it.kind != "Pod")?;
    let detail = format!("{kind} {} has a change to be synced", Key::new(&namespace, &name));
    Some(Blocker { reason: "backlog", detail })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_command_waits_five_minutes_and_then_says_what_holds_it_up() {
        let lasting = |seconds| in_time(sleep(Duration::from_secs(seconds)), || Some("why".into()));
        lasting(299).await.unwrap();
        let late = lasting(301).await.unwrap_err();
        assert_eq!(late.to_string(), "it has not ended after 5 minutes: why");
    }
}

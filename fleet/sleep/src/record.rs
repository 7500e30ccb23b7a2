//! What is stored of one pair's sleep. It is a released format.

use std::{collections::BTreeMap, time::Duration};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

const MAX_PATIENCE: u32 = 4;

/// In the order of a sleep and a wake.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Phase {
    #[default]
    Awake,
    /// The door lets nobody in, and the workload is to be scaled to zero.
    Closing,
    /// It has been, and the server may still answer. So a wake could mistake that for a new one.
    Stopping,
    Asleep,
    /// It has taken one of the turns to wake, and the workload is to be scaled up.
    Claimed,
    /// It has been, and the server is not ready yet.
    Starting,
}

/// Why a tenant wakes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    Request,
    Command,
    /// A copy ended, was evicted or was deleted.
    Copy,
    Budget,
    Import,
    CronJob,
    Token,
    Backup,
    /// Somebody else scaled the workload up.
    Scaled,
    /// The pair no longer has `sleep`.
    Setting,
    /// One that a later release knows.
    #[serde(other)]
    Other,
}

impl Cause {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Request => "request",
            Self::Command => "command",
            Self::Copy => "copy",
            Self::Budget => "budget",
            Self::Import => "import",
            Self::CronJob => "cron-job",
            Self::Token => "token",
            Self::Backup => "backup",
            Self::Scaled => "scaled",
            Self::Setting => "setting",
            Self::Other => "other",
        }
    }

    /// Somebody waits for it.
    pub(crate) fn has_caller(self) -> bool {
        matches!(self, Self::Request | Self::Command)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Alarm {
    pub at: Timestamp,
    pub cause: Cause,
}

/// What the syncer watches for while the tenant sleeps.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Vigil {
    /// Digests of what the pair had in super. One that changes is that cause to wake.
    pub digests: BTreeMap<Cause, String>,
    pub alarm: Option<Alarm>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wake {
    pub cause: Cause,
    pub asked: Timestamp,
    pub ready: Timestamp,
}

impl Wake {
    pub fn took(&self) -> Duration {
        self.ready.duration_since(self.asked).try_into().unwrap_or_default()
    }
}

#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    pub phase: Phase,
    /// When that phase began.
    pub since: Timestamp,
    /// As the config has it, so that it can be woken once the config does not.
    pub workload: String,
    /// What a wake scales it to.
    pub replicas: u32,
    /// When a door last saw a caller, or else when it woke.
    pub used: Timestamp,
    pub fell_asleep: Timestamp,
    /// Why it is to wake, and since when.
    pub wanted: Option<Alarm>,
    /// `None` until the syncer has seen that somebody else scaled it to zero.
    pub vigil: Option<Vigil>,
    /// How many times `after` it must be idle.
    pub patience: u32,
    pub last_wake: Option<Wake>,
}

impl Record {
    pub fn is_awake(&self) -> bool {
        self.phase == Phase::Awake
    }

    /// `asleep` or `waking`, unless it is awake.
    pub fn state(&self) -> Option<&'static str> {
        match self.phase {
            Phase::Awake => None,
            _ if self.wanted.is_some() => Some("waking"),
            _ => Some("asleep"),
        }
    }

    /// Like `used`, but a wake counts from its cause. A backup is made before the server is ready.
    pub fn used_or_woken(&self) -> Timestamp {
        self.last_wake.filter(|wake| wake.ready >= self.used).map_or(self.used, |wake| wake.asked)
    }

    /// How long it must be idle.
    pub fn idle_time(&self, after: Duration) -> Duration {
        after * self.patience.clamp(1, MAX_PATIENCE)
    }

    /// `None` if that changes nothing. A caller moves it ahead of the wakes that have none.
    pub fn wanting(&self, cause: Cause, now: Timestamp) -> Option<Self> {
        let is_news = self.wanted.is_none_or(|wanted| {
            cause.has_caller() && !wanted.cause.has_caller() && self.phase != Phase::Starting
        });
        let wanted = Some(Alarm { at: now, cause });
        (!self.is_awake() && is_news).then(|| Self { wanted, ..self.clone() })
    }

    pub(crate) fn entering(&self, phase: Phase, now: Timestamp) -> Self {
        Self { phase, since: now, ..self.clone() }
    }

    pub(crate) fn falling_asleep(
        &self,
        phase: Phase,
        vigil: Option<Vigil>,
        now: Timestamp,
    ) -> Self {
        Self { fell_asleep: now, wanted: None, vigil, ..self.entering(phase, now) }
    }

    /// A sleep shorter than `after` was hardly worth it, so the next comes later.
    pub(crate) fn woken(&self, after: Duration, now: Timestamp) -> Self {
        let wanted = self.wanted.unwrap_or(Alarm { at: self.since, cause: Cause::Scaled });
        let slept = wanted.at.duration_since(self.fell_asleep);
        let patience = self.patience.clamp(1, MAX_PATIENCE);
        let was_brief = SignedDuration::try_from(after).is_ok_and(|after| slept < after);
        Self {
            used: now,
            wanted: None,
            vigil: None,
            patience: (if was_brief { patience * 2 } else { patience / 2 }).clamp(1, MAX_PATIENCE),
            last_wake: Some(Wake { cause: wanted.cause, asked: wanted.at, ready: now }),
            ..self.entering(Phase::Awake, now)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const AFTER: Duration = Duration::from_mins(10);

    fn minute(minute: i64) -> Timestamp {
        Timestamp::from_second(minute * 60).unwrap()
    }

    #[test]
    fn brief_sleeps_double_the_idle_time_up_to_four_times_and_long_ones_halve_it() {
        let mut record = Record::default();
        let mut idle_times = Vec::new();
        for minutes in [1, 9, 1, 10, 500, 500] {
            let asleep = record.falling_asleep(Phase::Asleep, None, minute(0));
            let wanted = asleep.wanting(Cause::Copy, minute(minutes)).unwrap();
            record = wanted.woken(AFTER, minute(minutes + 1));
            idle_times.push(record.idle_time(AFTER).as_secs() / 60);
        }
        assert_eq!(idle_times, [20, 40, 40, 20, 10, 10]);
        assert_eq!(record.used_or_woken(), minute(500));
        assert_eq!(Record { used: minute(502), ..record.clone() }.used_or_woken(), minute(502));
        assert_eq!(record.last_wake.unwrap().took(), Duration::from_mins(1));
    }

    #[test]
    fn only_a_caller_replaces_a_cause() {
        let asleep = Record::default().falling_asleep(Phase::Asleep, None, minute(0));
        let for_copy = asleep.wanting(Cause::Copy, minute(1)).unwrap();
        let for_request = for_copy.wanting(Cause::Request, minute(2)).unwrap();
        assert_eq!(for_copy.wanting(Cause::Token, minute(2)), None);
        assert_eq!(for_request.wanting(Cause::Command, minute(3)), None);
        assert_eq!(Record::default().wanting(Cause::Request, minute(0)), None);
    }

    #[test]
    fn a_stored_record_is_read_with_what_a_later_release_adds() {
        let stored = r#"{"phase": "asleep", "since": "2030-01-01T00:00:00Z", "replicas": 2,
            "workload": "tenants/statefulset/acme", "patience": 2, "later": true,
            "vigil": {"digests": {"copy": "1a", "later": "2b"},
                      "alarm": {"at": "2030-01-02T00:00:00Z", "cause": "cron-job"}}}"#;
        let record: Record = serde_json::from_str(stored).unwrap();
        let vigil = record.vigil.as_ref().unwrap();
        assert_eq!((record.state(), record.replicas), (Some("asleep"), 2));
        assert_eq!(
            (&*vigil.digests[&Cause::Copy], vigil.alarm.unwrap().cause),
            ("1a", Cause::CronJob)
        );
    }
}

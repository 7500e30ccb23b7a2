//! Rule 6 for one part of one item's work: retry, drop or wait, and when to tell the tenant.
//!
//! All of it is the pure function [`step`].

#[cfg(test)]
mod tests;

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
    time::Duration,
};

use sublet_cluster::{Class, Verb, backoff_with};
use sublet_plan::{Action, Step, lifecycle::without_version, warning::Reason};
use tokio::time::Instant;

const FIRST_RETRY: Duration = Duration::from_millis(50);
const FIRST_RECHECK: Duration = Duration::from_secs(1);
const FIRST_RECORD_RETRY: Duration = Duration::from_millis(250);
const MAX_RETRY: Duration = Duration::from_secs(30);
/// How long a wait, or a run of failures, goes unreported.
const PATIENCE: Duration = Duration::from_secs(30);
/// Dropped work is tried at least this often.
const HOURLY: Duration = Duration::from_hours(1);
/// The same write, needed this often in a row, means that something keeps undoing it.
const FIGHT_AFTER: u32 = 3;
const MAX_FIGHT_PAUSE: Duration = Duration::from_mins(5);
/// A write that stays in place this long, after any pause, is forgotten.
const TRUCE: Duration = Duration::from_secs(30);
/// A server's message can quote the whole object. More than this is never shown.
const MAX_WHY_BYTES: usize = 2048;

/// Tells one write from another, whatever version it was decided from.
pub(crate) type Fingerprint = u64;

pub(crate) fn fingerprint(step: &Step) -> Fingerprint {
    let mut hasher = DefaultHasher::new();
    match &step.action {
        Action::Write { write, .. } => match &write.verb {
            Verb::Create(body) | Verb::Post { body, .. } => body.hash(&mut hasher),
            // An edit of the tenant's changes more than this mark, and a status from Sublet changes
            // only that.
            Verb::Patch { patch, .. } => without_version(patch).hash(&mut hasher),
            Verb::Delete { uid, grace_seconds, .. } => (uid, grace_seconds).hash(&mut hasher),
        },
        Action::IssueTokens(order) => order.requests.hash(&mut hasher),
        _ => step.why.hash(&mut hasher),
    }
    hasher.finish()
}

#[derive(Debug, Default, Clone)]
pub(crate) struct RetryState {
    last: LastWrite,
    trouble: Option<Trouble>,
    /// The topic of the Warning that the tenant has, and when to see that it is still there.
    recorded: Option<(Arc<str>, Instant)>,
    /// How often in a row a Warning could not be written.
    unrecorded: u32,
}

#[derive(Debug, Default, Clone, PartialEq)]
enum LastWrite {
    #[default]
    Nothing,
    /// So many `times` in a row. From [`FIGHT_AFTER`] on, the same write pauses.
    Applied { write: Fingerprint, times: u32, not_before: Instant },
    /// The server took the write and changed nothing, so it would again.
    Inert(Fingerprint),
    /// Time may cure it. No write is sent during the pause.
    Failed { times: u32, not_before: Instant },
    /// Time will not. Another write is sent at once, and the same one when it is `due`.
    Dropped { write: Fingerprint, why: Trouble, patrols: u32, due: Instant },
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Trouble {
    pub kind: TroubleKind,
    pub why: Arc<str>,
    pub since: Instant,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum TroubleKind {
    Waiting,
    /// It waits, and another item says why.
    WaitingUnreported,
    Failing,
    Refused,
    OverQuota,
    Held,
    Fight,
    /// The copy goes without something.
    Withheld,
    /// The copy means something else.
    Differs,
}

impl TroubleKind {
    pub(crate) fn holds_work_up(self) -> bool {
        !matches!(self, Self::Fight | Self::Withheld | Self::Differs)
    }

    pub(crate) fn is_dropped(self) -> bool {
        matches!(self, Self::Refused | Self::OverQuota)
    }
}

/// What happens to a [`RetryState`].
#[derive(Debug)]
pub(crate) enum Event<'a> {
    /// A decision wants this write. The verdict says whether it may be sent now.
    Wanted(Fingerprint),
    Applied {
        write: Fingerprint,
        changed: bool,
    },
    Failed {
        write: Fingerprint,
        class: Class,
        why: &'a str,
    },
    /// A decision has no write to offer, for this reason.
    Troubled(TroubleKind, &'a str),
    /// The Warning on this topic has been seen to, until the next look.
    Recorded {
        topic: Arc<str>,
        next_look: Instant,
    },
    NotRecorded {
        topic: Arc<str>,
        retry_after: Duration,
    },
    Patrolled,
    /// Work that was over quota may be tried from then on.
    QuotaFreed(Instant),
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct RetryVerdict {
    pub may_write: bool,
    pub requeue_at: Option<Instant>,
    pub warning: Option<DueWarning>,
    /// How an attempt counts. A failure that is really a wait does not.
    pub result: Option<SyncResult>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct DueWarning {
    pub reason: Reason,
    pub topic: Arc<str>,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum SyncResult {
    Ok,
    Retried,
    Dropped,
}

pub(super) fn step(
    mut state: RetryState,
    event: Event<'_>,
    now: Instant,
) -> (RetryState, RetryVerdict) {
    let mut verdict = RetryVerdict::default();
    match event {
        Event::Wanted(write) => {
            verdict = state.wanted(write, now);
            // What comes of the write decides what the tenant is told.
            if verdict.may_write {
                return (state, verdict);
            }
        }
        Event::Applied { write, changed } => {
            state.applied(write, changed, now);
            verdict.result = Some(SyncResult::Ok);
        }
        Event::Failed { write, class, why } => {
            verdict.result = state.failed(write, class, why, now);
            verdict.requeue_at = state.wanted(write, now).requeue_at;
        }
        Event::Troubled(kind, why) => {
            state.set_trouble(kind, why, now);
            if state.is_retrying() {
                state.last = LastWrite::Nothing;
            }
        }
        Event::Recorded { topic, next_look } => {
            state.recorded = Some((topic, next_look));
            state.unrecorded = 0;
        }
        Event::NotRecorded { topic, retry_after } => {
            state.unrecorded = state.unrecorded.saturating_add(1);
            let pause = backoff_with(state.unrecorded, FIRST_RECORD_RETRY, MAX_RETRY, 0.0);
            state.recorded = Some((topic, now + pause.max(retry_after)));
        }
        Event::Patrolled => {
            state.patrolled(now);
            return (state, verdict);
        }
        Event::QuotaFreed(from) => {
            verdict.requeue_at = state.quota_freed(from);
            return (state, verdict);
        }
    }
    match state.next_warning() {
        Some((at, warning)) if at <= now => verdict.warning = Some(warning),
        Some((at, _)) => {
            verdict.requeue_at = Some(verdict.requeue_at.map_or(at, |retry| retry.min(at)));
        }
        None => {}
    }
    (state, verdict)
}

/// Writes differ from item to item, so their fingerprints spread the retries as chance would.
fn pause(write: Fingerprint, times: u32, first: Duration, cap: Duration) -> Duration {
    let byte = write.rotate_right(times.wrapping_mul(8)).to_le_bytes()[0];
    backoff_with(times, first, cap, f64::from(byte) / 256.0)
}

impl RetryState {
    fn wanted(&mut self, next: Fingerprint, now: Instant) -> RetryVerdict {
        let later = |at| RetryVerdict { requeue_at: Some(at), ..RetryVerdict::default() };
        match self.last.clone() {
            LastWrite::Failed { not_before, .. } if now < not_before => later(not_before),
            LastWrite::Applied { write, not_before, .. } if write == next && now < not_before => {
                self.set_trouble(TroubleKind::Fight, "", now);
                later(not_before)
            }
            LastWrite::Inert(write) if write == next => {
                self.trouble = None;
                RetryVerdict::default()
            }
            LastWrite::Dropped { write, why, due, .. } if write == next && now < due => {
                self.trouble = Some(why);
                later(due)
            }
            _ => RetryVerdict { may_write: true, ..RetryVerdict::default() },
        }
    }

    fn applied(&mut self, next: Fingerprint, changed: bool, now: Instant) {
        let times = match self.last {
            LastWrite::Applied { write, times, not_before }
                if write == next && now < not_before + TRUCE =>
            {
                times.saturating_add(1)
            }
            _ => 1,
        };
        let not_before = match times.checked_sub(FIGHT_AFTER) {
            Some(rounds) => now + pause(next, rounds + 1, FIRST_RECHECK, MAX_FIGHT_PAUSE),
            None => now,
        };
        self.last = if changed {
            LastWrite::Applied { write: next, times, not_before }
        } else {
            LastWrite::Inert(next)
        };
        self.trouble = None;
        if times == 1 {
            self.recorded = None;
        }
    }

    fn failed(
        &mut self,
        write: Fingerprint,
        class: Class,
        why: &str,
        now: Instant,
    ) -> Option<SyncResult> {
        let times = match self.last {
            LastWrite::Failed { times, .. } => times.saturating_add(1),
            _ => 1,
        };
        let (pause, result) = match class {
            Class::Refused => return Some(self.dropped(write, TroubleKind::Refused, why, now)),
            Class::OverQuota => return Some(self.dropped(write, TroubleKind::OverQuota, why, now)),
            // The caches show it as there. Once they catch up, the item waits for its event
            // instead.
            Class::NoNamespace | Class::NoAccount => {
                (pause(write, times, FIRST_RECHECK, MAX_RETRY), None)
            }
            _ => {
                let asked = class.retry_after().unwrap_or_default();
                (pause(write, times, FIRST_RETRY, MAX_RETRY).max(asked), Some(SyncResult::Retried))
            }
        };
        self.set_trouble(TroubleKind::Failing, why, now);
        self.last = LastWrite::Failed { times, not_before: now + pause };
        result
    }

    fn dropped(
        &mut self,
        next: Fingerprint,
        kind: TroubleKind,
        why: &str,
        now: Instant,
    ) -> SyncResult {
        let patrols = match self.last {
            LastWrite::Dropped { write, patrols, .. } if write == next => patrols,
            _ => 0,
        };
        let why = Trouble { kind, why: shortened(why).into(), since: now };
        self.trouble = Some(why.clone());
        self.last = LastWrite::Dropped { write: next, why, patrols, due: now + HOURLY };
        SyncResult::Dropped
    }

    /// The clock starts again for another trouble, and for a wait for something else.
    fn set_trouble(&mut self, kind: TroubleKind, why: &str, now: Instant) {
        let why = shortened(why);
        let goes_on =
            |old: &Trouble| old.kind == kind && (kind == TroubleKind::Failing || *old.why == *why);
        let since = self.trouble.take().filter(goes_on).map_or(now, |old| old.since);
        self.trouble = Some(Trouble { kind, why: why.into(), since });
    }

    /// Dropped work is due at the 1st, 2nd, 4th patrol and so on.
    fn patrolled(&mut self, now: Instant) {
        if let LastWrite::Dropped { patrols, due, .. } = &mut self.last {
            *patrols = patrols.saturating_add(1);
            if patrols.is_power_of_two() {
                *due = now;
            }
        }
    }

    fn quota_freed(&mut self, from: Instant) -> Option<Instant> {
        self.over_quota_since()?;
        let LastWrite::Dropped { due, .. } = &mut self.last else { return None };
        *due = from.min(*due);
        Some(*due)
    }

    /// What the tenant is to be told of the trouble, and from when.
    fn next_warning(&self) -> Option<(Instant, DueWarning)> {
        let Trouble { kind, why, since } = self.trouble.as_ref()?;
        // A topic of its own stands where the message keeps changing.
        let (reason, topic, message, after) = match kind {
            TroubleKind::WaitingUnreported => return None,
            TroubleKind::Waiting => (Reason::Waiting, why.clone(), why.to_string(), PATIENCE),
            TroubleKind::Failing => {
                (Reason::Failing, "failing".into(), format!("Sublet keeps trying: {why}"), PATIENCE)
            }
            TroubleKind::Refused | TroubleKind::Withheld => {
                (Reason::Refused, why.clone(), why.to_string(), Duration::ZERO)
            }
            TroubleKind::Differs => (Reason::Differs, why.clone(), why.to_string(), Duration::ZERO),
            TroubleKind::OverQuota => {
                (Reason::Refused, "quota".into(), why.to_string(), Duration::ZERO)
            }
            TroubleKind::Held => (Reason::CopyHeld, why.clone(), why.to_string(), Duration::ZERO),
            TroubleKind::Fight => (Reason::Fight, "fight".into(), String::new(), Duration::ZERO),
        };
        let at = match &self.recorded {
            Some((recorded, next_look)) if *recorded == topic => *next_look,
            _ => *since + after,
        };
        Some((at, DueWarning { reason, topic, message }))
    }

    pub(crate) fn trouble(&self) -> Option<&Trouble> {
        self.trouble.as_ref()
    }

    pub(crate) fn is_inert(&self, write: Fingerprint) -> bool {
        self.last == LastWrite::Inert(write)
    }

    pub(crate) fn is_retrying(&self) -> bool {
        matches!(self.last, LastWrite::Failed { .. })
    }

    /// Whether its last write came to nothing that lasts.
    pub(super) fn has_failed(&self) -> bool {
        match self.last {
            LastWrite::Nothing => false,
            LastWrite::Applied { times, .. } => times >= FIGHT_AFTER,
            LastWrite::Inert(_) | LastWrite::Failed { .. } | LastWrite::Dropped { .. } => true,
        }
    }

    /// The end of the pause after a failure.
    pub(crate) fn paused_until(&self, now: Instant) -> Option<Instant> {
        match self.last {
            LastWrite::Failed { not_before, .. } if now < not_before => Some(not_before),
            _ => None,
        }
    }

    /// When work that was over quota was last tried.
    pub(super) fn over_quota_since(&self) -> Option<Instant> {
        match &self.last {
            LastWrite::Dropped { why, .. } if why.kind == TroubleKind::OverQuota => Some(why.since),
            _ => None,
        }
    }

    /// What is still worth remembering once there is no such work: a write that may yet be undone.
    pub(super) fn at_rest(self, now: Instant) -> Option<Self> {
        let is_recent =
            matches!(self.last, LastWrite::Applied { not_before, .. } if now < not_before + TRUCE);
        is_recent.then_some(Self { trouble: None, ..self })
    }

    pub(super) fn is_spent(&self, now: Instant) -> bool {
        let is_old =
            matches!(self.last, LastWrite::Applied { not_before, .. } if now >= not_before + TRUCE);
        is_old && self.trouble.as_ref().is_none_or(|trouble| trouble.kind == TroubleKind::Fight)
    }

    /// All that most states come to hold, in a fraction of the size.
    pub(super) fn as_applied_once(&self) -> Option<AppliedOnce> {
        let LastWrite::Applied { write, times: 1, not_before } = self.last else { return None };
        Some(AppliedOnce { write, at: not_before })
    }
}

fn shortened(why: &str) -> &str {
    &why[..why.floor_char_boundary(MAX_WHY_BYTES)]
}

#[derive(Debug, Clone, Copy)]
pub(super) struct AppliedOnce {
    write: Fingerprint,
    at: Instant,
}

impl AppliedOnce {
    pub(super) fn is_spent(self, now: Instant) -> bool {
        now >= self.at + TRUCE
    }
}

impl From<AppliedOnce> for RetryState {
    fn from(AppliedOnce { write, at }: AppliedOnce) -> Self {
        Self { last: LastWrite::Applied { write, times: 1, not_before: at }, ..Self::default() }
    }
}

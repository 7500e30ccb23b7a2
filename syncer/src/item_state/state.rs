//! What is remembered of one item. One that is at rest has no state.

use std::sync::Arc;

use sublet_cluster::{Key, Resource, Verb};
use sublet_plan::{Action, ConfirmedAbsence, Direction, Finding, Refusal, Side, Step};
use tokio::time::Instant;

use super::{
    absence::PendingCheck,
    retry::{RetryState, Trouble},
};

/// Names a part of an item's work that fails and waits apart from the others.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum StepKey {
    /// What comes before there are steps.
    Read,
    /// Telling the tenant what the copy goes without.
    Withheld,
    /// Telling it where the copy means something else.
    Differences,
    Step {
        direction: Direction,
        subresource: Option<&'static str>,
        part: usize,
    },
}

impl StepKey {
    /// Making the copy, or changing its content.
    #[cfg(test)]
    pub(crate) const MAIN: Self =
        Self::Step { direction: Direction::Down, subresource: None, part: 0 };

    pub(crate) fn of(step: &Step) -> Self {
        let subresource = match &step.action {
            Action::Write { write, .. } if let Verb::Patch { subresource, .. } = write.verb => {
                subresource
            }
            _ => None,
        };
        Self::Step { direction: step.direction, subresource, part: step.part }
    }

    pub(crate) fn direction(self) -> Direction {
        match self {
            Self::Step { direction, .. } => direction,
            Self::Read | Self::Withheld | Self::Differences => Direction::Down,
        }
    }
}

/// A version that a cache must reach before it is decided from again.
#[derive(Debug, Clone)]
pub(crate) struct Expectation {
    pub side: Side,
    pub resource: Resource,
    pub version: u64,
    /// Set if the reply had no version. Any object's change may then reach `version`, so this one
    /// must.
    pub key: Option<Key>,
}

#[derive(Debug, Default)]
pub(crate) struct ItemState {
    /// The pair's epoch when expectations and absences were last added. A relist voids them.
    pub epoch: u64,
    pub expectations: Vec<Expectation>,
    /// Until then the item sleeps for its expectations; after that it reads live.
    pub sleep_until: Option<Instant>,
    pub read_live: bool,
    /// When the wait began that its decision gives up by itself.
    pub patient_since: Option<Instant>,
    pub absence: ConfirmedAbsence,
    /// An absence of its that the patroller has been given.
    pub check: PendingCheck,
    /// What a patrol found, until it is repaired.
    pub finding: Option<Finding>,
    /// What super left out of a write, for as long as the copy lacks it.
    pub dropped: Option<Arc<str>>,
    pub retries: Vec<(StepKey, RetryState)>,
}

impl ItemState {
    pub(crate) fn retry(&self, key: StepKey) -> Option<&RetryState> {
        self.retries.iter().find(|(known, _)| *known == key).map(|(_, retry)| retry)
    }

    pub(super) fn take_retry(&mut self, key: StepKey) -> Option<RetryState> {
        let index = self.retries.iter().position(|(known, _)| *known == key)?;
        Some(self.retries.remove(index).1)
    }

    /// Why its work is not done, those that go down first.
    pub(crate) fn troubles(&self) -> impl Iterator<Item = &Trouble> {
        let going =
            |direction| self.retries.iter().filter(move |(key, _)| key.direction() == direction);
        let all = going(Direction::Down).chain(going(Direction::Up));
        all.filter_map(|(_, retry)| retry.trouble()).filter(|trouble| trouble.kind.holds_work_up())
    }

    pub(crate) fn refusals(&self) -> Vec<Refusal> {
        let refusal = |(key, retry): &(StepKey, RetryState)| {
            let StepKey::Step { direction: Direction::Down, subresource, part } = *key else {
                return None;
            };
            let trouble = retry.trouble().filter(|trouble| trouble.kind.is_dropped())?;
            Some(Refusal { subresource, part, why: trouble.why.clone() })
        };
        self.retries.iter().filter_map(refusal).collect()
    }

    pub(crate) fn enter(&mut self, epoch: u64) -> &mut Self {
        if self.epoch != epoch {
            self.epoch = epoch;
            self.expectations = Vec::new();
            self.absence = ConfirmedAbsence::default();
        }
        self
    }

    /// Adds to what is confirmed. What is already there is newer than what is put back.
    pub(crate) fn restore(&mut self, earlier: ConfirmedAbsence) {
        self.absence = std::mem::take(&mut self.absence).or(earlier);
    }

    pub(super) fn is_blank(&self) -> bool {
        let is_flagged = self.read_live || self.check.is_under_way() || self.finding.is_some();
        !is_flagged
            && self.patient_since.is_none()
            && self.dropped.is_none()
            && self.expectations.is_empty()
            && self.retries.is_empty()
            && self.absence.is_empty()
    }
}

//! What the patroller may ask of a pair: which items are not at rest, and how far their repair has
//! got.

use sublet_plan::{Action, Direction, Finding, Item, Kind, Side, Step, resources::NODES};
use tokio::time::Instant;

use super::{absence::AbsenceResult, parts::Inspector};
use crate::{
    decider::Decided,
    item_state::{AbsenceCheck, ItemState, StepKey},
    queue::Priority,
};

/// An item that is not at rest.
#[derive(Debug)]
pub struct Examined {
    pub item: Item,
    /// As the API spells it.
    pub kind: String,
    pub namespace: String,
    pub name: String,
    /// `None` if nothing is wrong, and the item only waits.
    pub finding: Option<Finding>,
    pub repair: String,
    /// The repair rests on this being confirmed.
    pub suspicion: Option<AbsenceCheck>,
    direction: Direction,
}

/// How far the workers have got with an item.
#[derive(Debug, PartialEq, Eq)]
pub enum Standing {
    InHand,
    /// Its last attempt failed, or it waits, for this reason.
    Stuck(String),
    Idle,
}

impl Inspector {
    pub(crate) fn items(&self) -> Vec<Item> {
        let all = || self.caches.kinds.iter().flat_map(|kind| self.caches.items(kind)).collect();
        self.decider.cpu.run_over(self.caches.count(), all)
    }

    pub(crate) fn examine(&self, item: &Item, result: Option<&AbsenceResult>) -> Option<Examined> {
        let kind = self.caches.kinds.of(item)?;
        let sides = self.decider.cpu.run(|| {
            let sides = self.caches.look_up(kind, item);
            (!self.decider.is_at_rest(item, &sides)).then_some(sides)
        })?;
        let absence = result.map(AbsenceResult::confirmed).unwrap_or_default();
        let decided = self.decider.decide(kind, item, &sides, absence);
        let is_told =
            |key| self.states.peek(item, |state| state.retry(key).is_some()) == Some(true);
        let has_news = decided.decision.withheld.is_empty() == is_told(StepKey::Withheld)
            || decided.decision.differences.is_empty() == is_told(StepKey::Differences);
        if decided.decision.steps.is_empty() && has_news {
            self.states.queue.push(item, Direction::Down, Priority::Background);
        }
        let steps = self.effective_steps(item, &decided);
        let step = steps.iter().find(|step| step.finding.is_some()).or(steps.first())?;
        Some(self.examined(kind, item, step))
    }

    /// Without those that the server is known to take with no effect.
    fn effective_steps<'a>(&self, item: &Item, decided: &'a Decided) -> Vec<&'a Step> {
        let is_inert = |step, write| {
            let retry = self
                .states
                .peek(item, |state| Some(state.retry(StepKey::of(step))?.is_inert(write)));
            retry.flatten() == Some(true)
        };
        let steps = decided.decision.steps.iter().zip(&decided.fingerprints);
        steps.filter(|(step, write)| !is_inert(step, **write)).map(|(step, _)| step).collect()
    }

    fn examined(&self, kind: &Kind, item: &Item, step: &Step) -> Examined {
        let is_generated = kind.in_super != kind.in_tenant;
        let side = if is_generated { Side::Super } else { Side::Tenant };
        let suspicion = match &step.action {
            Action::Confirm(query) => Some(AbsenceCheck::new(item, query, step.finding)),
            _ => None,
        };
        let located = kind.locate(side, &item.key, &self.caches.settings);
        let key = match &step.action {
            // The choice of nodes is one item, and the node is what a reader looks for.
            Action::Write { write, .. } if write.resource == NODES => &write.key,
            _ => &located,
        };
        Examined {
            item: item.clone(),
            kind: kind.in_super.kind.to_string(),
            namespace: item.key.namespace().into(),
            name: key.name().into(),
            finding: step.finding,
            repair: step.describe(),
            direction: step.direction,
            suspicion,
        }
    }

    /// It waits for a cache to show its write, or for the patroller.
    fn awaits_answer(&self, state: &ItemState) -> bool {
        let is_asleep = state.sleep_until > Some(Instant::now())
            && !state.expectations.iter().all(|expectation| self.caches.has_reached(expectation));
        is_asleep || state.check.is_under_way()
    }

    pub(crate) fn standing(&self, item: &Item) -> Standing {
        if self.states.queue.has(item) {
            return Standing::InHand;
        }
        if self.caches.settings.paused {
            return Standing::Stuck("the pair is paused".into());
        }
        let standing = self.states.peek(item, |state| match state.troubles().next() {
            _ if self.awaits_answer(state) => Standing::InHand,
            Some(trouble) => Standing::Stuck(trouble.why.to_string()),
            None => Standing::Idle,
        });
        standing.unwrap_or(Standing::Idle)
    }

    pub(crate) fn is_idle(&self) -> bool {
        let mut is_pending = false;
        self.states.each(|_, state| {
            let is_retrying = state.retries.iter().any(|(_, retry)| retry.is_retrying());
            is_pending |= self.awaits_answer(state) || state.read_live || is_retrying;
        });
        !is_pending && self.states.queue.is_idle()
    }

    pub(crate) fn begin_patrol(&self) {
        self.decider.cpu.run_over(self.states.count(), || {
            self.writer.quota.expire_bookings();
            self.states.each(|_, state| {
                state.expectations.retain(|expected| !self.caches.has_reached(expected));
            });
            self.states.begin_patrol();
        });
    }

    pub(crate) fn queue_repair(&self, examined: &Examined) {
        self.states.with(&examined.item, |state| state.finding = examined.finding);
        self.states.queue.push(&examined.item, examined.direction, Priority::Background);
    }
}

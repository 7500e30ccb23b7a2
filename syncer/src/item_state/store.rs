//! The states of one pair's items, and what follows from them for its queue.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use sublet_plan::{Dependency, Direction, Item, Progress};
use tokio::{
    sync::{Mutex as AsyncMutex, mpsc},
    time::Instant,
};

use super::{
    absence::{AbsenceCheck, PendingCheck},
    dependents::Dependents,
    recent::RecentWrites,
    retry::{self, Event, RetryVerdict},
    state::{ItemState, StepKey},
    withdrawals::Withdrawals,
};
use crate::queue::{Priority, Queue};

/// However often quota comes free, a long line of refused objects is tried at this pace, longest
/// wait first.
const TRIES_APART: Duration = Duration::from_millis(50);

pub(crate) struct ItemStates {
    pub queue: Arc<Queue>,
    pub dependents: Dependents,
    pub withdrawals: Withdrawals,
    states: Mutex<HashMap<Item, Box<ItemState>>>,
    recent: RecentWrites,
    /// It holds each item once, which bounds it.
    checks: mpsc::UnboundedSender<AbsenceCheck>,
    checks_out: AsyncMutex<mpsc::UnboundedReceiver<AbsenceCheck>>,
}

impl ItemStates {
    pub(crate) fn new(queue: Arc<Queue>) -> Self {
        let (checks, checks_out) = mpsc::unbounded_channel();
        Self {
            queue,
            dependents: Dependents::default(),
            withdrawals: Withdrawals::default(),
            states: Mutex::default(),
            recent: RecentWrites::default(),
            checks,
            checks_out: checks_out.into(),
        }
    }

    pub(crate) fn with<R>(&self, item: &Item, work: impl FnOnce(&mut ItemState) -> R) -> R {
        let mut states = self.states.lock();
        let mut state = states.remove(item).unwrap_or_default();
        let result = work(&mut state);
        if !state.is_blank() {
            states.insert(item.clone(), state);
        }
        result
    }

    pub(crate) fn peek<R>(&self, item: &Item, look: impl FnOnce(&ItemState) -> R) -> Option<R> {
        self.states.lock().get(item).map(|state| look(state))
    }

    /// Visits every state, and frees the ones that are blank after that.
    pub(crate) fn each(&self, mut work: impl FnMut(&Item, &mut ItemState)) {
        let mut states = self.states.lock();
        states.retain(|item, state| {
            work(item, state);
            !state.is_blank()
        });
        let kept = states.len();
        states.shrink_to(kept * 2);
    }

    pub(crate) fn count(&self) -> usize {
        self.states.lock().len()
    }

    /// Steps one of the item's retry states, and has the item queued when the verdict says.
    pub(crate) fn step(&self, item: &Item, key: StepKey, event: Event<'_>) -> RetryVerdict {
        let (verdict, has_just_failed) = self.with(item, |state| {
            let before =
                state.take_retry(key).or_else(|| self.recent.take(item, key).map(Into::into));
            let had_failed = before.as_ref().is_some_and(retry::RetryState::has_failed);
            let (after, verdict) = retry::step(before.unwrap_or_default(), event, Instant::now());
            let has_just_failed = after.has_failed() && !had_failed;
            state.retries.reserve_exact(1);
            state.retries.push((key, after));
            (verdict, has_just_failed)
        });
        if let Some(at) = verdict.requeue_at {
            self.queue.requeue_at(item, key.direction(), at);
        }
        if has_just_failed {
            self.announce_progress(item);
        }
        verdict
    }

    /// Forgets the trouble of work that is no longer needed.
    pub(crate) fn keep_only(&self, item: &Item, goes_on: impl Fn(StepKey) -> bool) {
        let now = Instant::now();
        self.with(item, |state| {
            for (key, retry) in std::mem::take(&mut state.retries) {
                if goes_on(key) {
                    state.retries.push((key, retry));
                } else if let Some(rest) = retry.at_rest(now) {
                    match rest.as_applied_once() {
                        Some(write) => self.recent.insert(item, key, write, now),
                        None => state.retries.push((key, rest)),
                    }
                }
            }
        });
    }

    pub(crate) fn progress(&self, item: &Item) -> Progress {
        if self.dependents.is_at_rest(item) {
            return Progress::AtRest;
        }
        let has_failed =
            self.peek(item, |state| state.retries.iter().any(|(_, retry)| retry.has_failed()));
        if has_failed == Some(true) { Progress::Failed } else { Progress::Pending }
    }

    /// Queues the items that wait for this one to come to rest or to fail.
    pub(crate) fn announce_progress(&self, item: &Item) {
        self.wake(Dependency::progress(item));
    }

    /// Queues the items that read it.
    pub(crate) fn wake(&self, changed: Dependency) {
        for dependent in self.dependents.changed([changed]) {
            self.queue.push(&dependent, Direction::Down, Priority::Fresh);
        }
    }

    /// How long ago the item began a wait that it gives up by itself.
    pub(crate) fn waited(&self, item: &Item) -> Duration {
        let since = self.peek(item, |state| state.patient_since).flatten();
        since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    pub(crate) fn shrink(&self) {
        self.dependents.shrink();
        self.queue.shrink();
        self.withdrawals.shrink();
    }

    /// Counts a patrol for the work that was dropped, and frees what has had its day.
    pub(crate) fn begin_patrol(&self) {
        let now = Instant::now();
        self.recent.sweep(now);
        self.shrink();
        self.each(|_, state| {
            state.retries.retain_mut(|(_, retry)| {
                *retry = retry::step(std::mem::take(retry), Event::Patrolled, now).0;
                !retry.is_spent(now)
            });
        });
    }

    /// Has the work that was over a quota tried again, of the items that it `concerns`.
    pub(crate) fn quota_freed(&self, concerns: impl Fn(&Item) -> bool) {
        let mut refused = Vec::new();
        self.each(|item, state| {
            let tries = state
                .retries
                .iter()
                .filter_map(|(key, retry)| Some((retry.over_quota_since()?, *key)));
            if concerns(item) {
                refused.extend(tries.map(|(tried, key)| (tried, item.clone(), key)));
            }
        });
        refused.sort_by(|a, b| (a.0, &a.1).cmp(&(b.0, &b.1)));
        let now = Instant::now();
        for ((_, item, key), place_in_line) in refused.into_iter().zip(0..) {
            self.step(&item, key, Event::QuotaFreed(now + TRIES_APART * place_in_line));
        }
    }

    /// Hands an absence to the patroller, unless that has one of the item's already (rule 5).
    pub(crate) fn request_check(&self, check: AbsenceCheck) {
        let is_new = self.with(&check.item, |state| {
            let is_new = !state.check.is_under_way();
            if is_new {
                state.check = PendingCheck::of(&check);
            }
            is_new
        });
        if is_new {
            let _ = self.checks.send(check);
        }
    }

    pub(crate) async fn next_checks(&self, limit: usize) -> Vec<AbsenceCheck> {
        let mut batch = Vec::new();
        self.checks_out.lock().await.recv_many(&mut batch, limit).await;
        batch
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use sublet_cluster::Class;

    use super::*;

    fn states() -> ItemStates {
        ItemStates::new(Queue::new(Arc::default(), 1, Vec::new()))
    }

    fn pod(name: &str) -> Item {
        Item::new("Pod", "shop", name)
    }

    #[tokio::test(start_paused = true)]
    async fn a_fight_is_noticed_although_its_first_write_left_no_state() {
        let states = states();
        let kept = [(); 3].map(|()| {
            assert!(states.step(&pod("web"), StepKey::MAIN, Event::Wanted(1)).may_write);
            states.step(&pod("web"), StepKey::MAIN, Event::Applied { write: 1, changed: true });
            states.keep_only(&pod("web"), |_| false);
            states.count()
        });
        assert_eq!(kept, [0, 1, 1]);
        assert!(!states.step(&pod("web"), StepKey::MAIN, Event::Wanted(1)).may_write);
    }

    #[tokio::test(start_paused = true)]
    async fn freed_quota_is_offered_at_a_steady_pace_to_the_longest_wait_first() {
        let states = states();
        for name in ["second", "first", "second"] {
            states.step(
                &pod(name),
                StepKey::MAIN,
                Event::Failed { write: 1, class: Class::OverQuota, why: "" },
            );
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        let freed = Instant::now();
        states.quota_freed(|_| true);
        for (name, after) in [("first", Duration::ZERO), ("second", TRIES_APART)] {
            let ticket = states.queue.next(Priority::Background).await;
            assert_eq!((&ticket.item, freed.elapsed()), (&pod(name), after));
        }
    }

    #[tokio::test(start_paused = true)]
    async fn an_item_that_waits_for_another_goes_on_when_that_fails() {
        let states = states();
        let service = Item::new("Service", "shop", "db");
        states.dependents.decided(
            &pod("web"),
            0,
            Dependency::progress(&service).topics().into(),
            None::<()>,
        );
        assert_eq!(states.progress(&service), Progress::Pending);
        states.step(
            &service,
            StepKey::MAIN,
            Event::Failed { write: 1, class: Class::Transient(None), why: "" },
        );
        assert_eq!(states.progress(&service), Progress::Failed);
        assert_eq!(
            states.queue.next(Priority::Background).now_or_never().unwrap().item,
            pod("web")
        );
    }
}

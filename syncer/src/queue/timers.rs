//! When items are to be queued again. Each has one time, and the earliest that is asked for wins.

use std::collections::{BTreeSet, HashMap};

use sublet_plan::{Direction, Item};
use tokio::time::Instant;

#[derive(Default)]
pub(super) struct Timers {
    by_time: BTreeSet<(Instant, Item)>,
    by_item: HashMap<Item, (Instant, Direction)>,
}

impl Timers {
    /// Returns whether that is now the first of all.
    pub(super) fn set(&mut self, item: &Item, direction: Direction, at: Instant) -> bool {
        if self.by_item.get(item).is_some_and(|(earlier, _)| *earlier <= at) {
            return false;
        }
        self.clear(item);
        self.by_item.insert(item.clone(), (at, direction));
        self.by_time.insert((at, item.clone()));
        self.next() == Some(at)
    }

    pub(super) fn clear(&mut self, item: &Item) {
        if let Some((item, (at, _))) = self.by_item.remove_entry(item) {
            self.by_time.remove(&(at, item));
        }
    }

    pub(super) fn next(&self) -> Option<Instant> {
        self.by_time.first().map(|(at, _)| *at)
    }

    pub(super) fn pop_due(&mut self, now: Instant) -> Option<(Item, Direction)> {
        self.next().filter(|at| *at <= now)?;
        let (_, item) = self.by_time.pop_first()?;
        let (_, direction) = self.by_item.remove(&item)?;
        Some((item, direction))
    }

    pub(super) fn shrink(&mut self) {
        self.by_item.shrink_to_fit();
        // Nodes that were made during a burst are half empty, and each pins a page of its own.
        self.by_time = std::mem::take(&mut self.by_time).into_iter().collect();
    }
}

//! One pair's queue. An item is in it once, and with one worker at a time.

mod share;
#[cfg(test)]
mod tests;
mod timers;

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use sublet_plan::{Direction, Item};
use tokio::{sync::Notify, time::Instant};

pub(crate) use self::share::Share;
use self::timers::Timers;

/// One turn in this many goes to background work, so that a stream of changes cannot starve it.
const BACKGROUND_EVERY: u32 = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Priority {
    /// From a relist or a patrol.
    Background,
    /// From a change.
    Fresh,
    /// Tokens have fallen due. It takes turns with changes, and goes on when they cannot.
    Renewal,
}

#[derive(Clone, Copy)]
enum Slot {
    Queued { direction: Direction, priority: Priority, since: Instant },
    Working { again: Option<(Direction, Priority)> },
}

#[derive(Default)]
struct DirectionQueue {
    /// By priority. An entry is void if its item's [`Slot`] no longer leads here.
    lines: [VecDeque<Item>; 3],
    working: u32,
    turns: u32,
}

impl DirectionQueue {
    fn order(&self) -> [Priority; 3] {
        match self.turns {
            turn if turn % BACKGROUND_EVERY == BACKGROUND_EVERY - 1 => {
                [Priority::Background, Priority::Fresh, Priority::Renewal]
            }
            turn if turn % 2 == 1 => [Priority::Fresh, Priority::Renewal, Priority::Background],
            _ => [Priority::Renewal, Priority::Fresh, Priority::Background],
        }
    }
}

#[derive(Default)]
struct Inner {
    slots: HashMap<Item, Slot>,
    directions: [DirectionQueue; 2],
    timers: Timers,
}

pub(crate) struct Queue {
    inner: Mutex<Inner>,
    changed: Notify,
    shares: Arc<[Share; 2]>,
    weight: u32,
    /// The kinds whose requeue times are renewals.
    renewed_kinds: Vec<&'static str>,
}

/// The right to work on an item, until it is dropped. The item's requeue time is cleared as it is
/// given.
pub(crate) struct Ticket {
    queue: Arc<Queue>,
    pub item: Item,
    pub direction: Direction,
    pub waited: Duration,
}

impl Inner {
    /// An item that is wanted in both directions goes up, unless it is queued and one of them has a
    /// higher priority. Otherwise no pod would show its status until the last of a burst had its copy.
    fn push(&mut self, item: &Item, direction: Direction, priority: Priority) {
        let since = match self.slots.get_mut(item) {
            Some(Slot::Working { again }) => {
                let (earlier, queued) = again.unwrap_or((direction, priority));
                let direction = if earlier == Direction::Up { earlier } else { direction };
                *again = Some((direction, queued.max(priority)));
                return;
            }
            Some(&mut Slot::Queued { direction: earlier, priority: queued, since }) => {
                let turns_up = earlier == Direction::Down && direction == Direction::Up;
                if priority < queued || (priority == queued && !turns_up) {
                    return;
                }
                since
            }
            None => Instant::now(),
        };
        self.slots.insert(item.clone(), Slot::Queued { direction, priority, since });
        self.directions[direction as usize].lines[priority as usize].push_back(item.clone());
    }

    fn pop(&mut self, from: Direction, lowest: Priority) -> Option<(Item, Instant)> {
        let queue = &mut self.directions[from as usize];
        for line in queue.order().into_iter().filter(|line| *line >= lowest) {
            while let Some(item) = queue.lines[line as usize].pop_front() {
                if let Some(&Slot::Queued { direction, priority, since }) = self.slots.get(&item)
                    && direction == from
                    && priority == line
                {
                    queue.turns = queue.turns.wrapping_add(1);
                    self.slots.insert(item.clone(), Slot::Working { again: None });
                    self.timers.clear(&item);
                    return Some((item, since));
                }
            }
        }
        None
    }
}

impl Queue {
    pub(crate) fn new(
        shares: Arc<[Share; 2]>,
        weight: u32,
        renewed_kinds: Vec<&'static str>,
    ) -> Arc<Self> {
        Arc::new(Self {
            inner: Mutex::default(),
            changed: Notify::new(),
            shares,
            weight,
            renewed_kinds,
        })
    }

    pub(crate) fn push(&self, item: &Item, direction: Direction, priority: Priority) {
        self.inner.lock().push(item, direction, priority);
        self.changed.notify_one();
    }

    /// Has the item queued at that time, unless it is due sooner.
    pub(crate) fn requeue_at(&self, item: &Item, direction: Direction, at: Instant) {
        if self.inner.lock().timers.set(item, direction, at) {
            self.changed.notify_one();
        }
    }

    /// Waits for an item of at least that priority, within the pair's share. Only one task may call
    /// it.
    pub(crate) async fn next(self: &Arc<Self>, lowest: Priority) -> Ticket {
        loop {
            let next_due = self.queue_what_is_due();
            if let Some(ticket) =
                self.take(Direction::Down, lowest).or_else(|| self.take(Direction::Up, lowest))
            {
                return ticket;
            }
            match next_due {
                Some(at) => drop(tokio::time::timeout_at(at, self.changed.notified()).await),
                None => self.changed.notified().await,
            }
        }
    }

    /// Returns when the next is.
    fn queue_what_is_due(&self) -> Option<Instant> {
        let mut inner = self.inner.lock();
        let now = Instant::now();
        while let Some((item, direction)) = inner.timers.pop_due(now) {
            let priority = if self.renewed_kinds.contains(&item.kind) {
                Priority::Renewal
            } else {
                Priority::Fresh
            };
            inner.push(&item, direction, priority);
        }
        inner.timers.next()
    }

    fn take(self: &Arc<Self>, direction: Direction, lowest: Priority) -> Option<Ticket> {
        let mut inner = self.inner.lock();
        let share = &self.shares[direction as usize];
        let working = inner.directions[direction as usize].working;
        if working >= share.of(self.weight) {
            return None;
        }
        let (item, since) = inner.pop(direction, lowest)?;
        if working == 0 {
            share.join(self.weight);
        }
        inner.directions[direction as usize].working += 1;
        Some(Ticket { queue: self.clone(), item, direction, waited: since.elapsed() })
    }

    /// How many items wait for a worker.
    pub(crate) fn depth(&self) -> usize {
        let inner = self.inner.lock();
        inner.slots.len()
            - inner.directions.iter().map(|queue| queue.working as usize).sum::<usize>()
    }

    /// Frees the room that a burst took.
    pub(crate) fn shrink(&self) {
        let Inner { slots, directions, timers } = &mut *self.inner.lock();
        slots.shrink_to_fit();
        timers.shrink();
        directions.iter_mut().flat_map(|queue| &mut queue.lines).for_each(VecDeque::shrink_to_fit);
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.inner.lock().slots.is_empty()
    }

    /// Whether the item is queued, or with a worker.
    pub(crate) fn has(&self, item: &Item) -> bool {
        self.inner.lock().slots.contains_key(item)
    }
}

impl Ticket {
    pub(crate) fn again(&self) {
        self.queue.push(&self.item, self.direction, Priority::Fresh);
    }

    pub(crate) fn requeue_at(&self, at: Instant) {
        self.queue.requeue_at(&self.item, self.direction, at);
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut inner = self.queue.inner.lock();
        let queue = &mut inner.directions[self.direction as usize];
        queue.working -= 1;
        if queue.working == 0 {
            self.queue.shares[self.direction as usize].leave(self.queue.weight);
        }
        if let Some(Slot::Working { again: Some((direction, priority)) }) =
            inner.slots.remove(&self.item)
        {
            inner.push(&self.item, direction, priority);
        }
        self.queue.changed.notify_one();
    }
}

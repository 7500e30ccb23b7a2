//! Which pairs may wake now.
//!
//! A pair first stores its claim, and is scaled up only if the records then show room for it. Of any
//! two claims the later sees the earlier, so the limit holds across processes.

use std::collections::{BTreeSet, HashMap, HashSet};

use jiff::{SignedDuration, Timestamp};

use crate::record::{Phase, Record};

/// After this, a wake that does not end keeps no other waiting.
const HOLDS_FOR: SignedDuration = SignedDuration::from_mins(2);

/// Callers sort first.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    is_background: bool,
    since: Timestamp,
    name: String,
}

#[derive(Default)]
pub(crate) struct Turns {
    waiting: BTreeSet<Entry>,
    waking: HashMap<String, Entry>,
    /// Their steps fail here, so they would not take a turn.
    failing: HashSet<String>,
}

fn is_background(record: &Record) -> bool {
    record.wanted.is_none_or(|wanted| !wanted.cause.has_caller())
}

fn waiting(name: &str, record: &Record) -> Option<Entry> {
    let (Phase::Asleep, Some(wanted)) = (record.phase, record.wanted) else { return None };
    Some(Entry { is_background: is_background(record), since: wanted.at, name: name.into() })
}

fn waking(name: &str, record: &Record) -> Option<Entry> {
    matches!(record.phase, Phase::Claimed | Phase::Starting).then(|| Entry {
        is_background: is_background(record),
        since: record.since,
        name: name.into(),
    })
}

impl Turns {
    /// Returns whether another pair's turn may have come.
    pub(crate) fn follow(&mut self, name: &str, old: &Record, new: &Record) -> bool {
        let was_waiting = waiting(name, old).is_some_and(|entry| self.waiting.remove(&entry));
        let was_waking = self.waking.remove(name).is_some();
        self.waiting.extend(waiting(name, new));
        self.waking.extend(waking(name, new).map(|entry| (name.to_owned(), entry)));
        (was_waiting || was_waking) && !self.waking.contains_key(name)
    }

    /// Returns whether another pair's turn may have come.
    pub(crate) fn set_failing(&mut self, name: &str, is_failing: bool) -> bool {
        if is_failing {
            return self.failing.insert(name.into());
        }
        self.failing.remove(name);
        false
    }

    /// Wakes that no caller waits for may have half of `limit`. A pair that is not `is_served` here
    /// may have nobody to wake it, so it is let ahead only while its caller may still wait.
    pub(crate) fn has_turn(
        &self,
        (name, record): (&str, &Record),
        limit: usize,
        is_served: impl Fn(&str) -> bool,
        now: Timestamp,
    ) -> bool {
        let is_recent = |entry: &Entry| now.duration_since(entry.since) < HOLDS_FOR;
        let under_way = self.waking.values().filter(|it| it.name != name && is_recent(it));
        let own = waiting(name, record);
        let ahead = own.iter().flat_map(|own| self.waiting.range(..own));
        let ahead = ahead.filter(|it| !self.failing.contains(&it.name));
        let ahead = ahead.filter(|it| is_served(&it.name) || (!it.is_background && is_recent(it)));
        let others: Vec<_> = under_way.chain(ahead).take(limit).collect();
        let background = others.iter().filter(|it| it.is_background).count();
        others.len() < limit && (!is_background(record) || background < (limit / 2).max(1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::{Alarm, Cause};

    /// Each is its name, its phase, its cause and its age in seconds. Returns those that have a turn.
    fn with_turn(pairs: &[(&str, Phase, Cause, i64)], limit: usize) -> String {
        let now = Timestamp::from_second(1000).unwrap();
        let record = |(_, phase, cause, age): &(&str, Phase, Cause, i64)| {
            let at = now - SignedDuration::from_secs(*age);
            let wanted = Some(Alarm { at, cause: *cause });
            Record { phase: *phase, since: at, wanted, ..Record::default() }
        };
        let mut turns = Turns::default();
        for pair in pairs {
            turns.follow(pair.0, &Record::default(), &record(pair));
            turns.set_failing(pair.0, pair.0 == "broken");
        }
        let has_turn = |pair: &&(&str, Phase, Cause, i64)| {
            let is_served = |name: &str| name != "orphan";
            pair.1 != Phase::Starting
                && turns.has_turn((pair.0, &record(pair)), limit, is_served, now)
        };
        pairs.iter().filter(has_turn).map(|pair| pair.0).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn callers_go_first_and_a_drain_leaves_them_half() {
        let drained = |name, age| (name, Phase::Asleep, Cause::Copy, age);
        let called = |name, age| (name, Phase::Asleep, Cause::Request, age);
        let starting = |name, age| (name, Phase::Starting, Cause::Copy, age);
        let claimed = |name| (name, Phase::Claimed, Cause::Request, 0);
        for (pairs, limit, expected) in [
            (vec![drained("a", 3), drained("b", 2), drained("c", 1)], 4, "a b"),
            (vec![drained("a", 3), drained("b", 2)], 3, "a"),
            (vec![drained("a", 9), called("b", 1), called("c", 2)], 2, "b c"),
            (vec![starting("a", 1), drained("b", 9), called("c", 1)], 2, "c"),
            (vec![starting("a", 1), called("b", 1)], 1, ""),
            (vec![starting("stuck", 121), drained("b", 1)], 1, "b"),
            (vec![claimed("a"), claimed("b")], 1, ""),
            (vec![claimed("a"), called("b", 9)], 1, "a"),
            (vec![drained("orphan", 9), drained("b", 1)], 1, "orphan b"),
            (vec![called("broken", 9), drained("b", 1)], 1, "broken b"),
            (vec![called("orphan", 9), drained("b", 1)], 1, "orphan"),
        ] {
            assert_eq!(with_turn(&pairs, limit), expected, "{pairs:?}");
        }
    }
}

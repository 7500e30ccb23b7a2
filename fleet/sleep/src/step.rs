//! From a pair's record and its workload's scale to the one thing that is due.

use jiff::Timestamp;

use crate::record::{Alarm, Cause, Phase, Record};

#[derive(Debug, PartialEq)]
pub(crate) enum Step {
    Rest,
    /// Until other wakes have ended.
    AwaitTurn,
    Store(Record),
    /// The record is stored only afterwards. From then on another scale is somebody else's.
    Scale {
        to: u32,
        then: Record,
    },
    /// Until the server has stopped answering. It is then asleep.
    AwaitStop,
    /// Until the server is ready. It is then awake.
    AwaitReady,
}

/// `replicas` must have been read after the record. With `has_turn`, the limit on wakes allows this.
pub(crate) fn next(record: &Record, replicas: u32, has_turn: bool, now: Timestamp) -> Step {
    let entering = |phase| record.entering(phase, now);
    match (record.phase, replicas) {
        // Somebody else scaled it down.
        (Phase::Awake | Phase::Starting, 0) => {
            Step::Store(record.falling_asleep(Phase::Stopping, None, now))
        }
        (Phase::Awake, _) if replicas == record.replicas => Step::Rest,
        // Once somebody else has scaled it down, its size could not be told.
        (Phase::Awake, _) => Step::Store(Record { replicas, ..record.clone() }),
        (Phase::Closing, 0) => Step::Store(entering(Phase::Stopping)),
        (Phase::Closing, _) => Step::Scale { to: 0, then: entering(Phase::Stopping) },
        (Phase::Stopping, 0) => Step::AwaitStop,
        (Phase::Asleep, 0) if record.wanted.is_none() => Step::Rest,
        (Phase::Asleep, 0) if has_turn => Step::Store(entering(Phase::Claimed)),
        (Phase::Asleep, 0) => Step::AwaitTurn,
        (Phase::Claimed, 0) if has_turn => {
            Step::Scale { to: record.replicas.max(1), then: entering(Phase::Starting) }
        }
        // Another took the same turn.
        (Phase::Claimed, 0) => Step::Store(entering(Phase::Asleep)),
        (Phase::Stopping | Phase::Asleep | Phase::Claimed, _) => {
            let wanted = record.wanted.or(Some(Alarm { at: now, cause: Cause::Scaled }));
            Step::Store(Record { replicas, wanted, ..entering(Phase::Starting) })
        }
        (Phase::Starting, _) => Step::AwaitReady,
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    const NOW: Timestamp = Timestamp::UNIX_EPOCH;

    /// Takes steps until none is due. With `dies`, the write after a scale is lost.
    fn settle(
        mut record: Record,
        mut replicas: u32,
        mut dies: impl FnMut() -> bool,
    ) -> (Record, u32) {
        for _ in 0..20 {
            match next(&record, replicas, true, NOW) {
                Step::Rest => return (record, replicas),
                Step::Store(next) => record = next,
                Step::Scale { to, then } => {
                    replicas = to;
                    record = if dies() { record } else { then };
                }
                Step::AwaitStop => record.phase = Phase::Asleep,
                Step::AwaitReady => record = record.woken(Duration::ZERO, NOW),
                Step::AwaitTurn => panic!("it has a turn"),
            }
        }
        panic!("it never rests: {record:?}")
    }

    #[test]
    fn wherever_a_process_dies_the_workload_comes_back_at_its_size() {
        let mut random = fastrand::Rng::with_seed(17);
        for _ in 0..100 {
            let closing = Record { replicas: 3, ..Record::default() };
            let closing = closing.falling_asleep(Phase::Closing, None, NOW);
            let (asleep, replicas) = settle(closing.clone(), 3, || random.bool());
            assert_eq!((asleep.phase, replicas), (Phase::Asleep, 0));
            for (record, replicas) in [(asleep, 0), (closing, 3)] {
                let wanted = record.wanting(Cause::Request, NOW).unwrap();
                let (awake, replicas) = settle(wanted, replicas, || random.bool());
                let cause = awake.last_wake.unwrap().cause;
                assert_eq!((awake.phase, replicas, cause), (Phase::Awake, 3, Cause::Request));
            }
        }
    }

    #[test]
    fn somebody_elses_scale_is_never_undone() {
        let wanted = Some(Alarm { at: NOW, cause: Cause::Copy });
        for (phase, wanted, replicas, expected) in [
            (Phase::Awake, None, 0, Phase::Asleep),
            (Phase::Awake, None, 5, Phase::Awake),
            (Phase::Starting, wanted, 0, Phase::Asleep),
            (Phase::Stopping, None, 2, Phase::Awake),
            (Phase::Asleep, None, 2, Phase::Awake),
            (Phase::Claimed, wanted, 2, Phase::Awake),
        ] {
            let record = Record { phase, wanted, replicas: 1, ..Record::default() };
            let (record, after) = settle(record, replicas, || panic!("it scales"));
            assert_eq!((record.phase, after), (expected, replicas), "{phase:?}");
        }
    }

    #[test]
    fn a_workload_that_somebody_else_scaled_down_wakes_at_its_former_size() {
        let (awake, _) = settle(Record::default(), 3, || false);
        let (asleep, _) = settle(awake, 0, || false);
        assert_eq!(settle(asleep.wanting(Cause::Request, NOW).unwrap(), 0, || false).1, 3);
    }

    #[test]
    fn nothing_is_scaled_up_without_a_turn() {
        let wanted = Some(Alarm { at: NOW, cause: Cause::Copy });
        let asleep = Record { phase: Phase::Asleep, wanted, ..Record::default() };
        assert_eq!(next(&asleep, 0, false, NOW), Step::AwaitTurn);
        assert_eq!(next(&asleep.entering(Phase::Claimed, NOW), 0, false, NOW), Step::Store(asleep));
    }
}

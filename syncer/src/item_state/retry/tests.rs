use super::*;

/// A state, and a clock that counts seconds.
struct Machine {
    state: RetryState,
    start: Instant,
}

impl Machine {
    fn new() -> Self {
        Self { state: RetryState::default(), start: Instant::now() }
    }

    fn at(&self, seconds: u64) -> Instant {
        self.start + Duration::from_secs(seconds)
    }

    fn step(&mut self, seconds: u64, event: Event<'_>) -> RetryVerdict {
        let verdict;
        (self.state, verdict) = step(self.state.clone(), event, self.at(seconds));
        verdict
    }

    fn fail(&mut self, seconds: u64, class: Class) -> RetryVerdict {
        self.step(seconds, Event::Failed { write: 1, class, why: "why" })
    }

    fn may_write(&mut self, seconds: u64, write: Fingerprint) -> bool {
        self.step(seconds, Event::Wanted(write)).may_write
    }
}

fn reason(verdict: &RetryVerdict) -> Option<Reason> {
    verdict.warning.as_ref().map(|warning| warning.reason)
}

#[test]
fn what_time_can_cure_is_retried_with_a_capped_pause_and_never_before_retry_after() {
    let mut machine = Machine::new();
    let verdict = machine.fail(0, Class::Transient(Some(Duration::from_secs(7))));
    assert_eq!(
        (verdict.result, verdict.requeue_at),
        (Some(SyncResult::Retried), Some(machine.at(7)))
    );
    assert!(!machine.may_write(6, 2));
    for _ in 0..50 {
        assert_eq!(reason(&machine.fail(0, Class::Conflict)), None);
    }
    assert_eq!([15, 30].map(|seconds| machine.may_write(seconds, 1)), [false, true]);
    let verdict = machine.fail(30, Class::NoAccount);
    assert_eq!((verdict.result, reason(&verdict)), (None, Some(Reason::Failing)));
}

#[test]
fn dropped_work_is_tried_at_doubling_patrols_hourly_and_when_it_changes() {
    let mut machine = Machine::new();
    let verdict = machine.fail(0, Class::Refused);
    assert_eq!(
        (verdict.result, reason(&verdict)),
        (Some(SyncResult::Dropped), Some(Reason::Refused))
    );
    let tries = (1..=20).filter(|_| {
        machine.step(0, Event::Patrolled);
        machine.may_write(0, 1) && machine.fail(0, Class::Refused).result.is_some()
    });
    assert_eq!(tries.collect::<Vec<_>>(), [1, 2, 4, 8, 16]);
    assert_eq!(machine.step(0, Event::QuotaFreed(machine.at(0))).requeue_at, None);
    assert!(machine.may_write(0, 2) && machine.may_write(3600, 1));
    machine.fail(0, Class::OverQuota);
    assert_eq!(machine.step(0, Event::QuotaFreed(machine.at(5))).requeue_at, Some(machine.at(5)));
    assert_eq!([4, 5].map(|seconds| machine.may_write(seconds, 1)), [false, true]);
}

#[test]
fn a_write_that_keeps_being_undone_backs_off_but_a_new_one_does_not() {
    let mut machine = Machine::new();
    for _ in 0..FIGHT_AFTER {
        assert!(machine.may_write(0, 1));
        machine.step(0, Event::Applied { write: 1, changed: true });
    }
    let verdict = machine.step(0, Event::Wanted(1));
    assert_eq!((verdict.may_write, reason(&verdict)), (false, Some(Reason::Fight)));
    assert!(machine.may_write(0, 2));
    machine.step(0, Event::Applied { write: 2, changed: false });
    assert_eq!(machine.step(7200, Event::Wanted(2)), RetryVerdict::default());
}

#[test]
fn a_wait_is_reported_after_30_s_of_waiting_for_the_same_thing() {
    let mut machine = Machine::new();
    for (what, seconds, report_at) in
        [("a", 0, Some(30)), ("a", 20, Some(30)), ("b", 25, Some(55)), ("b", 55, None)]
    {
        let verdict = machine.step(seconds, Event::Troubled(TroubleKind::Waiting, what));
        assert_eq!(verdict.requeue_at, report_at.map(|seconds| machine.at(seconds)));
        assert_eq!(verdict.warning.is_some(), report_at.is_none());
    }
    for seconds in [60, 600] {
        let verdict = machine.step(seconds, Event::Troubled(TroubleKind::WaitingUnreported, "c"));
        assert_eq!(verdict, RetryVerdict::default());
    }
}

#[test]
fn a_steady_warning_is_looked_for_again_though_nothing_else_happens() {
    for kind in [TroubleKind::Withheld, TroubleKind::Held, TroubleKind::Waiting] {
        let mut machine = Machine::new();
        machine.step(0, Event::Troubled(kind, "why"));
        let topic = machine.step(30, Event::Troubled(kind, "why")).warning.unwrap().topic;
        let next_look = machine.at(1800);
        assert_eq!(
            machine.step(30, Event::Recorded { topic, next_look }).requeue_at,
            Some(next_look)
        );
        let is_due = [1799, 1800]
            .map(|seconds| machine.step(seconds, Event::Troubled(kind, "why")).warning.is_some());
        assert_eq!(is_due, [false, true], "{kind:?}");
    }
}

#[test]
fn a_warning_that_cannot_be_written_is_tried_again_soon_and_then_ever_less_often() {
    let mut machine = Machine::new();
    let topic =
        machine.step(0, Event::Troubled(TroubleKind::Differs, "why")).warning.unwrap().topic;
    let pause_after_failure = |machine: &mut Machine, seconds| {
        let retry_after = Duration::from_secs(seconds);
        let verdict = machine.step(0, Event::NotRecorded { topic: topic.clone(), retry_after });
        (verdict.requeue_at.unwrap() - machine.start).as_millis()
    };
    let pauses = [0, 0, 7, 0, 0, 0, 0, 0].map(|asked| pause_after_failure(&mut machine, asked));
    assert_eq!(pauses, [250, 500, 7000, 2000, 4000, 8000, 16_000, 30_000]);
    machine.step(0, Event::Recorded { topic: topic.clone(), next_look: machine.at(1800) });
    assert_eq!(pause_after_failure(&mut machine, 0), 250);
}

//! What will wake a pair that falls asleep now.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use sublet_sleep::{Alarm, Cause, Vigil};
use sublet_syncer::{Aspect, Footprint};

/// The times at which a tenant is needed, besides for its tokens.
#[derive(Default)]
pub(super) struct Appointments {
    pub cron_job: Option<Timestamp>,
    pub backup: Option<Timestamp>,
}

fn digests(footprint: &Footprint) -> BTreeMap<Cause, String> {
    let cause = |aspect: &Aspect| match aspect {
        Aspect::Copies => Cause::Copy,
        Aspect::Budgets => Cause::Budget,
        Aspect::Imports => Cause::Import,
    };
    footprint.digests.iter().map(|(aspect, digest)| (cause(aspect), digest.clone())).collect()
}

pub(super) fn over(footprint: &Footprint, appointments: &Appointments) -> Vigil {
    let alarms = [
        (footprint.token_deadline, Cause::Token),
        (appointments.cron_job, Cause::CronJob),
        (appointments.backup, Cause::Backup),
    ];
    let alarms = alarms.into_iter().filter_map(|(at, cause)| Some(Alarm { at: at?, cause }));
    Vigil { digests: digests(footprint), alarm: alarms.min() }
}

/// Why the tenant is needed now, if it is.
pub(super) fn cause(vigil: &Vigil, footprint: &Footprint, now: Timestamp) -> Option<Cause> {
    let has_changed = |(cause, digest): &(Cause, String)| {
        vigil.digests.get(cause).is_some_and(|before| before != digest)
    };
    let changed = digests(footprint).into_iter().find(has_changed).map(|(cause, _)| cause);
    changed.or(vigil.alarm.filter(|alarm| alarm.at <= now).map(|alarm| alarm.cause))
}

/// When the next backup is due, if the tenant has been used since the last. `period` is in seconds.
pub(super) fn backup_due(
    period: Option<i64>,
    last: Option<Timestamp>,
    used: Timestamp,
) -> Option<Timestamp> {
    let last = last.unwrap_or(Timestamp::UNIX_EPOCH);
    // A backup's time is in whole seconds, and one may be made in the second of a wake.
    if used.as_second() <= last.as_second() {
        return None;
    }
    last.checked_add(SignedDuration::from_secs(period?)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn footprint(budgets: &str) -> Footprint {
        let digests = [(Aspect::Copies, "a".into()), (Aspect::Budgets, budgets.into())].into();
        Footprint { digests, token_deadline: Some(at(90)) }
    }

    #[test]
    fn a_change_or_the_first_alarm_is_a_cause() {
        let appointments = Appointments { cron_job: Some(at(50)), backup: Some(at(70)) };
        let vigil = over(&footprint("b"), &appointments);
        assert_eq!(cause(&vigil, &footprint("b"), at(49)), None);
        assert_eq!(cause(&vigil, &footprint("b"), at(50)), Some(Cause::CronJob));
        assert_eq!(cause(&vigil, &footprint("c"), at(0)), Some(Cause::Budget));
    }

    #[test]
    fn a_tenant_wakes_for_one_backup_after_it_was_used() {
        for (period, last, used, expected) in [
            (Some(100), Some(10), 20, Some(110)),
            (Some(100), Some(20), 20, None),
            (Some(100), None, 500, Some(100)),
            (None, Some(10), 20, None),
        ] {
            assert_eq!(backup_due(period, last.map(at), at(used)), expected.map(at));
        }
    }
}

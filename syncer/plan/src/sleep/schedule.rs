//! When a CronJob's controller next makes a Job.

use croner::{
    errors::CronError,
    parser::{CronParser, Seconds},
};
use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use serde_json::Value;

use crate::json::text;

const MAX_SCHEDULE_BYTES: usize = 1024;

#[derive(Debug, PartialEq)]
pub(super) struct Unreadable;

/// It is in the past if the controller has yet to catch up. `None` if there is no such time.
pub(super) fn next_run(cron_job: &Value, now: Timestamp) -> Result<Option<Timestamp>, Unreadable> {
    let spec = &cron_job["spec"];
    if spec["suspend"] == true || !cron_job["metadata"]["deletionTimestamp"].is_null() {
        return Ok(None);
    }
    let time = |value: &Value| text(value).parse::<Timestamp>().ok();
    let last = time(&cron_job["status"]["lastScheduleTime"])
        .or_else(|| time(&cron_job["metadata"]["creationTimestamp"]))
        .unwrap_or(now);
    // A run that was missed for longer is not made up for.
    let deadline = spec["startingDeadlineSeconds"].as_i64().map(SignedDuration::from_secs);
    let from = deadline.and_then(|it| now.checked_sub(it).ok()).map_or(last, |it| it.max(last));

    let schedule = text(&spec["schedule"]).trim();
    if schedule.len() > MAX_SCHEDULE_BYTES {
        return Err(Unreadable);
    }
    // An older object may have its zone there.
    let zoned = schedule.trim_start_matches("CRON_").strip_prefix("TZ=");
    let (zone, schedule) = zoned
        .and_then(|rest| rest.split_once(' '))
        .unwrap_or((spec["timeZone"].as_str().unwrap_or("UTC"), schedule));
    if let Some(interval) = schedule.strip_prefix("@every ") {
        let interval: SignedDuration = interval.trim().parse().map_err(|_| Unreadable)?;
        // Kubernetes takes a shorter one, even below zero, for a second.
        return Ok(from.checked_add(interval.max(SignedDuration::from_secs(1))).ok());
    }
    let zone = TimeZone::get(zone).map_err(|_| Unreadable)?;
    let parser = CronParser::builder().seconds(Seconds::Disallowed).sloppy_ranges(true).build();
    let schedule = if schedule == "@midnight" { "@daily" } else { schedule };
    let cron = parser.parse(schedule).map_err(|_| Unreadable)?;
    match cron.find_next_occurrence(&from.to_zoned(zone), false) {
        Ok(next) => Ok(Some(next.timestamp())),
        Err(CronError::TimeSearchLimitExceeded) => Ok(None),
        Err(_) => Err(Unreadable),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn next(spec: &Value, last: &str) -> Result<Option<String>, Unreadable> {
        let cron_job = json!({"spec": spec, "status": {"lastScheduleTime": last}});
        let next = next_run(&cron_job, "2030-01-01T10:07:00Z".parse().unwrap())?;
        Ok(next.map(|time| time.strftime("%m-%d %H:%M").to_string()))
    }

    #[test]
    fn schedules_mean_what_they_do_to_kubernetes() {
        for (spec, expected) in [
            (json!({"schedule": "*/15 * * * *"}), Some("01-01 10:15")),
            (json!({"schedule": "5/20 * * * ?"}), Some("01-01 10:25")),
            (json!({"schedule": "@midnight"}), Some("01-02 00:00")),
            (json!({"schedule": "@daily"}), Some("01-02 00:00")),
            (json!({"schedule": "@every 1h30m"}), Some("01-01 11:35")),
            // Either day will do, and the first of January is a Tuesday.
            (json!({"schedule": "0 3 20 * fri"}), Some("01-04 03:00")),
            (json!({"schedule": "0 3 * jul 0"}), Some("07-07 03:00")),
            (json!({"schedule": "0 9 * * *", "timeZone": "America/New_York"}), Some("01-01 14:00")),
            (json!({"schedule": "CRON_TZ=Asia/Tokyo 0 9 * * *"}), Some("01-02 00:00")),
            (json!({"schedule": "0 0 30 2 *"}), None),
            (json!({"schedule": "* * * * *", "suspend": true}), None),
        ] {
            assert_eq!(next(&spec, "2030-01-01T10:05:00Z"), Ok(expected.map(Into::into)), "{spec}");
        }
    }

    #[test]
    fn a_missed_run_is_due_until_its_deadline() {
        for (deadline, expected) in
            [(None, "01-01 10:00"), (Some(600), "01-01 10:00"), (Some(60), "01-01 11:00")]
        {
            let spec = json!({"schedule": "@hourly", "startingDeadlineSeconds": deadline});
            assert_eq!(next(&spec, "2030-01-01T09:00:00Z"), Ok(Some(expected.into())));
        }
    }

    #[test]
    fn no_schedule_panics() {
        let mut random = fastrand::Rng::with_seed(5);
        let parts =
            ["*", "?", "/", "-", ",", "0", "7", "31", "65536", "L", "#", "é", "mon", "@every "];
        for _ in 0..2000 {
            let mut field = || {
                (0..random.usize(1..4))
                    .map(|_| parts[random.usize(..parts.len())])
                    .collect::<String>()
            };
            let fields = [field(), "*".into(), "*".into(), "*".into(), field()];
            let spec = json!({"schedule": fields.join(" "), "startingDeadlineSeconds": i64::MAX});
            let _ = next(&spec, "9999-12-30T00:00:00Z");
        }
        assert_eq!(next(&json!({"schedule": "soon"}), ""), Err(Unreadable));
    }

    /// A run comes after the last one.
    #[test]
    fn fuzz_cron_schedule() {
        bolero::check!(name = "cron_schedule").with_iterations(0).for_each(|bytes: &[u8]| {
            let Ok(text) = str::from_utf8(bytes) else { return };
            let now = Timestamp::UNIX_EPOCH + SignedDuration::from_hours(500_000);
            if let Ok(Some(next)) = next_run(&json!({"spec": {"schedule": text}}), now) {
                assert!(next > now, "{next}");
            }
        });
    }
}

//! How often sleep's watches are checked for having stalled.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;

/// One probe a period for all its watches together, so that a tenant with a namespace of its own
/// adds no request.
pub(crate) struct ProbeRate {
    /// Each watch has a clone.
    period: Arc<Mutex<Duration>>,
}

impl ProbeRate {
    pub(crate) fn new(period: Duration) -> Self {
        Self { period: Arc::new(period.into()) }
    }

    pub(crate) fn set_period(&self, period: Duration) {
        *self.period.lock() = period;
    }

    /// One more watch, for as long as this is kept. It gives the time until that one's next probe.
    pub(crate) fn join(&self) -> impl Fn() -> Duration + Send + Sync + use<> {
        let period = self.period.clone();
        move || {
            let watches = u32::try_from(Arc::strong_count(&period) - 1).unwrap_or(u32::MAX);
            period.lock().saturating_mul(watches.max(1))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn more_watches_are_each_probed_less_often() {
        let rate = ProbeRate::new(Duration::from_mins(1));
        let pause = rate.join();
        let others = [rate.join(), rate.join()];
        assert_eq!(pause().as_secs(), 180);
        drop(others);
        rate.set_period(Duration::from_secs(2));
        assert_eq!(pause().as_secs(), 2);
    }
}

//! A server's `qps`, first come, first served.

use std::{num::NonZeroU32, time::Duration};

use parking_lot::Mutex;
use scopeguard::ScopeGuard;
use tokio::time::{Instant, sleep_until};

/// A quiet client may send so much of its rate at once.
const BURST: Duration = Duration::from_secs(1);

/// Each request books a time, and waits for it alone. A line behind an async lock would move one
/// place in each round of all ready tasks, which in a busy process is far below the rate.
pub(crate) struct RateLimit {
    interval: Duration,
    booked_until: Mutex<Instant>,
}

impl RateLimit {
    pub(crate) fn new(qps: NonZeroU32) -> Self {
        Self { interval: Duration::from_secs(1) / qps.get(), booked_until: Instant::now().into() }
    }

    /// Waits until one more request may be sent.
    pub(crate) async fn turn(&self) {
        let now = Instant::now();
        let booked_until = {
            let mut booked_until = self.booked_until.lock();
            *booked_until = now.max(*booked_until) + self.interval;
            *booked_until
        };
        if booked_until > now + BURST {
            let give_back = scopeguard::guard((), |()| *self.booked_until.lock() -= self.interval);
            sleep_until(booked_until - BURST).await;
            ScopeGuard::into_inner(give_back);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::{FutureExt, future::join_all};

    use super::*;

    const QPS: NonZeroU32 = NonZeroU32::new(10).unwrap();

    #[tokio::test(start_paused = true)]
    async fn a_seconds_worth_goes_at_once_and_the_rest_at_the_rate_however_long_it_was_quiet() {
        let limit = RateLimit::new(QPS);
        tokio::time::advance(Duration::from_mins(1)).await;
        let started = Instant::now();
        let turn = async || {
            limit.turn().await;
            started.elapsed().as_millis()
        };
        let times = join_all((0..13).map(|_| turn())).await;
        assert_eq!(times[9..], [0, 100, 200, 300]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_request_that_is_not_polled_holds_up_no_other_and_one_that_is_dropped_costs_nothing()
    {
        let limit = RateLimit::new(QPS);
        let started = Instant::now();
        let mut stuck = Box::pin(join_all((0..11).map(|_| limit.turn())));
        assert!((&mut stuck).now_or_never().is_none());
        assert!((0..100).all(|_| limit.turn().now_or_never().is_none()));
        limit.turn().await;
        assert_eq!(started.elapsed().as_millis(), 200);
    }
}

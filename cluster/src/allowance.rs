//! What a server that is not trusted may cost this process.

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

/// Reading its objects gets one part in this many of a core.
const CORE_SHARE: u32 = 4;
/// What a quiet server has saved up: a quarter of this, as work.
const BURST: Duration = Duration::from_secs(20);
/// Of replies that are being read at one time.
pub(crate) const MAX_BUFFERED_MIB: usize = 128;

pub(crate) struct Allowance {
    pub cached: Meter,
    pub buffered: Meter,
    /// When the work done so far will have been paid for.
    paid_at: Mutex<Instant>,
}

/// Bytes in use, up to a limit.
pub(crate) struct Meter {
    pub limit: usize,
    used: AtomicUsize,
}

impl Meter {
    pub(crate) fn take(&self, bytes: usize) -> bool {
        let add = |used: usize| used.checked_add(bytes).filter(|sum| *sum <= self.limit);
        self.used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add).is_ok()
    }

    pub(crate) fn give_back(&self, bytes: usize) {
        self.used.fetch_sub(bytes, Ordering::Relaxed);
    }
}

impl Allowance {
    pub(crate) fn new(cache_limit: usize) -> Self {
        let meter = |limit| Meter { limit, used: 0.into() };
        Self { cached: meter(cache_limit), buffered: meter(MAX_BUFFERED_MIB << 20), paid_at: Instant::now().into() }
    }

    /// Counts work that took this long, and pauses if there has been too much.
    pub(crate) async fn pay(&self, took: Duration) {
        let (now, paid_at) = (Instant::now(), &self.paid_at);
        let paid_at = {
            let mut paid_at = paid_at.lock();
            *paid_at = (*paid_at).max(now) + took * CORE_SHARE;
            *paid_at
        };
        if paid_at > now + BURST {
            sleep_until(paid_at - BURST).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_flood_gets_its_burst_and_then_a_quarter_of_the_time() {
        let (allowance, started, work) = (Allowance::new(0), Instant::now(), Duration::from_millis(100));
        for (rounds, waited) in [(50, 0), (100, 40)] {
            for _ in 0..rounds {
                allowance.pay(work).await;
            }
            assert_eq!(started.elapsed().as_secs(), waited);
        }
    }
}

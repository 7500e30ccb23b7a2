//! Keeps one owner's work from holding up the others on its thread (rule 12).

use std::time::Duration;

use parking_lot::Mutex;
use tokio::{
    runtime::{Handle, RuntimeFlavor},
    task,
    time::{Instant, sleep_until},
};

/// A limited owner gets one part in this many of a core.
const CORE_SHARE: u32 = 4;
/// What a quiet owner has saved up: a quarter of this, as work.
const BURST: Duration = Duration::from_secs(20);
/// After so much work, every other task that is ready goes first.
const SLICE: Duration = Duration::from_millis(1);
/// Work for all owners may go on for one part in this many of the time that they have just had.
const SHARE_FOR_ALL: u32 = 4;
const LONGEST_SLICE: Duration = Duration::from_millis(50);

/// Visiting more objects than this takes several milliseconds.
const MANY: usize = 2000;
/// So does parsing more JSON than this.
const LARGE_BYTES: usize = 128 << 10;

/// The CPU time that one owner has used. Internal to Sublet.
pub struct CpuShare {
    owner: Owner,
    account: Mutex<Account>,
}

#[derive(PartialEq)]
enum Owner {
    Limited,
    Unlimited,
    All,
}

struct Account {
    /// When the work done so far will have been paid for.
    paid_at: Instant,
    worked: Duration,
    since_yield: Duration,
    slice: Duration,
}

impl CpuShare {
    /// A quarter of a core, after a burst of five seconds.
    pub fn limited() -> Self {
        Self { owner: Owner::Limited, ..Self::unlimited() }
    }

    /// It only takes turns.
    pub fn unlimited() -> Self {
        let account = Account {
            paid_at: Instant::now(),
            worked: Duration::ZERO,
            since_yield: Duration::ZERO,
            slice: SLICE,
        };
        Self { owner: Owner::Unlimited, account: account.into() }
    }

    /// Its turns grow with the others'. With one as short as each of a thousand busy pairs', a watch
    /// on super would fall ever further behind what they write.
    pub(crate) fn for_all() -> Self {
        Self { owner: Owner::All, ..Self::unlimited() }
    }

    /// Does a piece of work, and charges its time.
    pub fn run<T>(&self, work: impl FnOnce() -> T) -> T {
        let started = std::time::Instant::now();
        let result = work();
        self.charge(started.elapsed());
        result
    }

    /// Likewise for a long piece. The thread's other tasks move to another thread meanwhile.
    pub fn run_aside<T>(&self, work: impl FnOnce() -> T) -> T {
        let flavor = Handle::try_current().map(|runtime| runtime.runtime_flavor());
        match flavor {
            Ok(RuntimeFlavor::MultiThread) => task::block_in_place(|| self.run(work)),
            _ => self.run(work),
        }
    }

    /// For work that visits so many `objects`, and does little with each.
    pub fn run_over<T>(&self, objects: usize, work: impl FnOnce() -> T) -> T {
        if objects > MANY { self.run_aside(work) } else { self.run(work) }
    }

    /// For work that parses so many `bytes` of JSON.
    pub fn run_on<T>(&self, bytes: usize, work: impl FnOnce() -> T) -> T {
        if bytes > LARGE_BYTES { self.run_aside(work) } else { self.run(work) }
    }

    fn charge(&self, took: Duration) {
        let mut account = self.account.lock();
        account.worked += took;
        account.since_yield += took;
        if self.owner == Owner::Limited {
            account.paid_at = account.paid_at.max(Instant::now()) + took * CORE_SHARE;
        }
    }

    /// Waits until more work may be done. Call it between pieces.
    pub async fn pace(&self) {
        let (paid_at, worked) = {
            let mut account = self.account.lock();
            if account.since_yield < account.slice {
                return;
            }
            account.since_yield = Duration::ZERO;
            (account.paid_at, account.worked)
        };
        let yielded = Instant::now();
        if paid_at > yielded + BURST {
            return sleep_until(paid_at - BURST).await;
        }
        task::yield_now().await;
        if self.owner == Owner::All {
            let mut account = self.account.lock();
            let others = yielded.elapsed().saturating_sub(account.worked.saturating_sub(worked));
            account.slice = (others / SHARE_FOR_ALL).clamp(SLICE, LONGEST_SLICE);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use futures::FutureExt;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_flood_gets_its_burst_and_then_a_quarter_of_the_time() {
        let share = CpuShare::limited();
        let started = Instant::now();
        for (rounds, waited) in [(50, 0), (100, 40)] {
            for _ in 0..rounds {
                share.charge(Duration::from_millis(100));
                share.pace().await;
            }
            assert_eq!(started.elapsed().as_secs(), waited);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn work_yields_by_its_time_and_not_by_its_count() {
        let share = CpuShare::unlimited();
        for (pieces, micros, expected) in [(900, 1, 0), (10, 500, 5), (3, 60_000_000, 3)] {
            let yields = (0..pieces).filter(|_| {
                share.charge(Duration::from_micros(micros));
                share.pace().now_or_never().is_none()
            });
            assert_eq!(yields.count(), expected, "{pieces} pieces of {micros} µs");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn work_for_all_gets_a_quarter_of_the_time_that_others_have_just_had() {
        for (share, round, own, expected) in [
            (CpuShare::for_all(), 0, 0, 1),
            (CpuShare::for_all(), 40, 0, 10),
            (CpuShare::for_all(), 40, 20, 5),
            (CpuShare::for_all(), 60_000, 0, 50),
            (CpuShare::unlimited(), 40, 0, 1),
        ] {
            share.charge(SLICE);
            let mut pause = Box::pin(share.pace());
            assert!((&mut pause).now_or_never().is_none());
            tokio::time::advance(Duration::from_millis(round)).await;
            share.charge(Duration::from_millis(own));
            pause.await;
            assert_eq!(
                share.account.lock().slice.as_millis(),
                expected,
                "{round} ms, {own} its own"
            );
        }
    }

    #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
    async fn other_tasks_run_during_a_long_piece_even_on_one_thread() {
        let heard = tokio::spawn(async {
            let (sender, receiver) = mpsc::channel();
            tokio::spawn(async move { sender.send(()) });
            CpuShare::limited().run_aside(|| receiver.recv_timeout(Duration::from_mins(1)))
        });
        assert_eq!(heard.await.unwrap(), Ok(()));
    }
}

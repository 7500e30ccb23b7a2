//! What runs in the background for one super or one pair.

use std::{convert::Infallible, sync::Arc, time::Duration};

use futures::FutureExt;
use sublet_patroller::confirm_absences;
use sublet_syncer::{Mode, Pair};
use tokio::task::JoinSet;
use tokio_util::task::TaskTracker;

/// How long writes that are under way get to finish. Any that do not are repaired at the next
/// start.
const DRAIN: Duration = Duration::from_millis(1500);
const RESTART_AFTER: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Tasks {
    loops: JoinSet<()>,
    workers: TaskTracker,
}

impl Tasks {
    /// What every command that looks at a pair's objects needs.
    pub(crate) fn of(pair: &Arc<Pair>, mode: Mode) -> Self {
        Self::sharing(TaskTracker::new(), pair, mode)
    }

    /// Likewise, with the workers that other tasks wait for when they stop.
    pub(crate) fn sharing(workers: TaskTracker, pair: &Arc<Pair>, mode: Mode) -> Self {
        let mut tasks = Self { loops: JoinSet::new(), workers };
        tasks.keep(pair, |pair| async move { pair.watch().await });
        if mode == Mode::Write {
            tasks.keep(&(pair.clone(), tasks.workers.clone()), |(pair, workers)| async move {
                pair.sync(&workers).await
            });
            tasks.keep(pair, |pair| async move { confirm_absences(&pair).await });
        }
        tasks
    }

    pub(crate) fn workers(&self) -> TaskTracker {
        self.workers.clone()
    }

    /// Runs a loop that never ends, and starts it again if it panics (rule 12).
    pub(crate) fn keep<T, F>(&mut self, owner: &T, run: impl Fn(T) -> F + Send + 'static)
    where
        T: Clone + Send + 'static,
        F: Future<Output = Infallible> + Send + 'static,
    {
        let owner = owner.clone();
        self.loops.spawn(async move {
            loop {
                let Err(_) = std::panic::AssertUnwindSafe(run(owner.clone())).catch_unwind().await;
                tracing::error!("a task ended, and will be started again");
                tokio::time::sleep(RESTART_AFTER).await;
            }
        });
    }

    pub(crate) async fn stop(mut self) {
        self.workers.close();
        let ended = async {
            self.loops.shutdown().await;
            self.workers.wait().await;
        };
        // The other pairs' Leases wait for this, however long a decision is that cannot be
        // interrupted.
        let _ = tokio::time::timeout(DRAIN, ended).await;
    }
}

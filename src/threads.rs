//! How many threads a command gets.

use std::{num::NonZeroUsize, time::Duration};

use anyhow::Result;
use sublet_config::Config;
use tokio::runtime::{Builder, Runtime};

/// The work is mostly waiting. Each more thread costs memory, and the CPU of waking it.
const MOST: usize = 4;
const PAIRS_EACH: usize = 250;
const BATCH: Duration = Duration::from_millis(20);

pub(crate) fn most() -> usize {
    MOST.min(std::thread::available_parallelism().map_or(1, NonZeroUsize::get))
}

pub(crate) fn for_syncing(config: &Config) -> usize {
    if config.discovery.is_empty() {
        most().min(config.pairs.len() / PAIRS_EACH + 1)
    } else {
        most()
    }
}

/// Runs `work` with a runtime of so many threads.
pub(crate) fn with_threads<T>(
    threads: usize,
    work: impl FnOnce(&Runtime) -> Result<T>,
) -> Result<T> {
    let mut builder = Builder::new_multi_thread();
    with_runtime(builder.worker_threads(threads).on_thread_park(gather_events), work)
}

/// Waking for each event costs more than handling it. So under a backlog, a thread that has run out
/// of work lets some gather.
fn gather_events() {
    if sublet_cluster::has_backlog() {
        std::thread::sleep(BATCH);
    }
}

/// For passing bytes on, where a hand-over between threads or a batch would add to each request's
/// time. The caller's thread keeps the config, so a reload holds up no open connection.
pub(crate) fn with_one_prompt_thread<T>(work: impl FnOnce(&Runtime) -> Result<T>) -> Result<T> {
    with_runtime(Builder::new_multi_thread().worker_threads(1), work)
}

/// Runs `work` with a runtime that has only the caller's thread.
pub(crate) fn with_own_thread<T>(work: impl FnOnce(&Runtime) -> Result<T>) -> Result<T> {
    with_runtime(&mut Builder::new_current_thread(), work)
}

fn with_runtime<T>(builder: &mut Builder, work: impl FnOnce(&Runtime) -> Result<T>) -> Result<T> {
    let runtime = builder.enable_all().build()?;
    let result = work(&runtime);
    // A name lookup or a credential program that hangs must not hold up the exit.
    runtime.shutdown_background();
    result
}

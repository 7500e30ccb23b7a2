//! Gives back the memory between cached objects. Pairs that leave, and the passing versions of a
//! burst, leave gaps all over it, so few pages come free by themselves.

use std::{
    convert::Infallible,
    sync::{Arc, Weak},
    time::Duration,
};

use sublet_cluster::Cache;
use sublet_plan::Summary;

use super::cluster::SuperCluster;

/// Until the tasks of pairs that left have ended, and super's caches have dropped their copies.
const SETTLE: Duration = Duration::from_secs(3);
const COUNT_EVERY: Duration = Duration::from_secs(15);
/// Fewer objects leave less than a megabyte of gaps.
const LEAST_BURST: usize = 2000;

/// `most` is the most pairs that there were since the last compaction.
fn have_pairs_left(most: usize, now: usize) -> bool {
    now < most && now * 4 <= most * 3
}

/// Takes the numbers of objects at the last compaction, at the last count, and now.
fn has_burst_ended(compacted: usize, before: usize, now: usize) -> bool {
    let burst = now.abs_diff(compacted);
    burst >= LEAST_BURST.max(compacted / 4) && now.abs_diff(before) * 100 <= burst
}

async fn with_caches<R>(
    cluster: &SuperCluster,
    work: impl AsyncFnOnce(Vec<&Cache<Summary>>) -> R,
) -> R {
    let membership = cluster.membership();
    let pairs: Vec<Arc<_>> = membership.handlers.values().filter_map(Weak::upgrade).collect();
    let shared = membership.watches.iter().map(|shared| &shared.cache);
    work(pairs.iter().flat_map(|pair| pair.own_caches()).chain(shared).collect()).await
}

async fn compact(cluster: &SuperCluster) {
    // First, so that no node of theirs is left among the objects that move.
    for pair in cluster.membership().handlers.values().filter_map(Weak::upgrade) {
        pair.shrink();
        tokio::task::yield_now().await;
    }
    with_caches(cluster, async |caches| Cache::compact(caches).await).await;
}

pub(super) async fn when_pairs_leave(cluster: &SuperCluster) -> Infallible {
    let mut changes = cluster.membership.subscribe();
    let mut most = 0;
    loop {
        let count = changes.borrow_and_update().handlers.len();
        if have_pairs_left(most, count) {
            tokio::time::sleep(SETTLE).await;
            compact(cluster).await;
            tracing::debug!(pairs = count, "compacted the caches");
            most = 0;
        }
        most = most.max(count);
        let _ = changes.changed().await;
    }
}

pub(super) async fn after_bursts(cluster: &SuperCluster) -> Infallible {
    let mut compacted = 0;
    let mut before = 0;
    loop {
        tokio::time::sleep(COUNT_EVERY).await;
        let count = async |caches: Vec<&Cache<Summary>>| caches.iter().map(|it| it.count()).sum();
        let now = with_caches(cluster, count).await;
        if has_burst_ended(compacted, before, now) {
            compact(cluster).await;
            tracing::debug!(objects = now, "closed the gaps that a burst left in memory");
            compacted = now;
        }
        before = now;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_due_once_a_quarter_of_the_pairs_have_left() {
        for (most, now, due) in
            [(0, 0, false), (2, 4, false), (100, 76, false), (100, 75, true), (2, 1, true)]
        {
            assert_eq!(have_pairs_left(most, now), due, "{most} {now}");
        }
    }

    #[test]
    fn it_is_due_once_the_number_of_objects_has_changed_by_a_quarter_and_come_to_rest() {
        for (compacted, before, now, due) in [
            (0, 1999, 1999, false),
            (0, 3000, 6000, false),
            (0, 5990, 6000, true),
            (40_000, 49_000, 49_000, false),
            (40_000, 30_000, 30_000, true),
        ] {
            assert_eq!(has_burst_ended(compacted, before, now), due, "{compacted} {before} {now}");
        }
    }
}

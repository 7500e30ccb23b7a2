//! Lists anew the caches of a cluster where one has silently fallen behind.

use std::time::Duration;

use futures::future::{join, join_all};
use sublet_cluster::{Cache, Error, Watch};
use sublet_plan::resources::PODS;

use super::view::Caches;

/// Of a tenant's watches besides that of its pods, in one turn.
const WATCHES_A_TURN: usize = 2;

/// Which of a tenant's watches to look at. Each look costs its server as much as a write.
#[derive(Clone, Copy)]
pub(crate) enum Extent {
    All,
    /// A few, and others at the next number.
    Turn(usize),
}

type Probed = Vec<Result<bool, Error>>;

impl Caches {
    /// Super's are left out if they were looked at within `recent`.
    pub(crate) async fn probe(&self, extent: Extent, recent: Duration) -> Result<(), Error> {
        let (of_tenant, of_super) = join(self.probe_tenant(extent), self.probe_super(recent)).await;
        // What has happened to one cache may have happened to the others.
        let was_behind = |result: &Result<bool, Error>| matches!(result, Ok(true));
        if of_tenant.iter().any(was_behind) {
            self.tenant.iter().map(Cache::watch).for_each(Watch::relist);
        }
        if of_super.iter().any(was_behind) {
            self.cluster.relist_all();
        }
        of_tenant.into_iter().chain(of_super).try_for_each(|result| result.map(drop))
    }

    async fn probe_tenant(&self, extent: Extent) -> Probed {
        let name = self.name();
        let watches: Vec<_> = self.tenant.iter().map(Cache::watch).collect();
        let Extent::Turn(turn) = extent else {
            let all = watches.iter().map(|it| look(it, name, it.relist_if_behind()));
            return join_all(all.collect::<Vec<_>>()).await;
        };
        // A restore shows first in the watch that has come furthest.
        let furthest = watches.iter().filter(|it| is_there(it)).max_by_key(|it| it.version());
        let restored = furthest.map(|it| look(it, name, it.relist_if_restored()));
        let (pods, others): (Vec<&Watch>, _) =
            watches.iter().partition(|it| *it.resource() == PODS);
        let chosen = pods.iter().chain(in_turn(&others, turn));
        let stalled: Vec<_> = chosen.map(|it| look(it, name, it.relist_if_stalled())).collect();
        let (restored, stalled) = join(join_all(restored), join_all(stalled)).await;
        restored.into_iter().chain(stalled).collect()
    }

    async fn probe_super(&self, recent: Duration) -> Probed {
        let name = &self.cluster.config.name;
        let all = self.shared.iter().map(|(shared, _)| {
            let watch = shared.cache.watch();
            shared.probe_unless_within(recent, look(watch, name, watch.relist_if_behind()))
        });
        join_all(all.collect::<Vec<_>>()).await
    }
}

fn in_turn<T>(all: &[T], turn: usize) -> impl Iterator<Item = &T> {
    let first = (turn * WATCHES_A_TURN).checked_rem(all.len()).unwrap_or_default();
    all.iter().cycle().skip(first).take(WATCHES_A_TURN.min(all.len()))
}

fn is_there(watch: &Watch) -> bool {
    !watch.resource().may_be_missing() || watch.is_current()
}

/// Returns whether `probe` found the watch to have fallen behind.
async fn look(
    watch: &Watch,
    cluster: &str,
    probe: impl Future<Output = Result<bool, Error>>,
) -> Result<bool, Error> {
    if !is_there(watch) {
        return Ok(false);
    }
    match probe.await {
        Ok(true) => {
            let kind = &*watch.resource().kind;
            tracing::warn!(cluster, kind, "a cache had fallen behind, and is being listed again");
            Ok(true)
        }
        Err(_) if watch.resource().may_be_missing() => Ok(false),
        result => result,
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_watch_has_its_turn_within_half_as_many_patrols_as_there_are_watches() {
        for count in 0..20_usize {
            let all: Vec<_> = (0..count).collect();
            for first in 0..=count {
                let turns = first..first + count.div_ceil(WATCHES_A_TURN);
                let seen: BTreeSet<_> = turns.flat_map(|turn| in_turn(&all, turn)).collect();
                assert_eq!(seen.len(), count);
            }
        }
    }
}

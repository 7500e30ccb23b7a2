//! Which of a pair's caches a patrol checks for having silently fallen behind.

use std::time::Duration;

use futures::future::{join, join_all};
use sublet_cluster::{Cache, Error, Watch};
use sublet_plan::resources::PODS;

use super::view::Caches;
use crate::super_cluster::probe::{conclude, look};

/// Of a tenant's watches besides that of its pods, in one turn.
const WATCHES_A_TURN: usize = 2;

/// Which of a tenant's watches to look at. Each look costs its server as much as a write.
#[derive(Clone, Copy)]
pub(crate) enum Extent {
    All,
    /// A few, and others at the next number.
    Turn(usize),
}

impl Caches {
    /// Super's are left out if they were looked at within `recent`.
    pub(crate) async fn probe(&self, extent: Extent, recent: Duration) -> Result<(), Error> {
        let shared: Vec<_> = self.shared.iter().map(|(shared, _)| shared.clone()).collect();
        let (of_tenant, of_super) =
            join(self.probe_tenant(extent), self.cluster.probe(&shared, recent)).await;
        let of_tenant =
            conclude(of_tenant, || self.tenant.iter().map(Cache::watch).for_each(Watch::relist));
        of_tenant.and(of_super)
    }

    async fn probe_tenant(&self, extent: Extent) -> Vec<Result<bool, Error>> {
        let name = self.name();
        let watches: Vec<_> = self.tenant.iter().map(Cache::watch).collect();
        let Extent::Turn(turn) = extent else {
            let all = watches.iter().map(|it| look(it, name, it.relist_if_behind()));
            return join_all(all.collect::<Vec<_>>()).await;
        };
        // A restore shows first in the watch that has come furthest.
        let furthest = watches.iter().filter(|it| it.is_current()).max_by_key(|it| it.version());
        let restored = furthest.map(|it| look(it, name, it.relist_if_restored()));
        let (pods, others): (Vec<&Watch>, _) =
            watches.iter().partition(|it| *it.resource() == PODS);
        let chosen = pods.iter().chain(in_turn(&others, turn));
        let stalled: Vec<_> = chosen.map(|it| look(it, name, it.relist_if_stalled())).collect();
        let (restored, stalled) = join(join_all(restored), join_all(stalled)).await;
        restored.into_iter().chain(stalled).collect()
    }
}

fn in_turn<T>(all: &[T], turn: usize) -> impl Iterator<Item = &T> {
    let first = (turn * WATCHES_A_TURN).checked_rem(all.len()).unwrap_or_default();
    all.iter().cycle().skip(first).take(WATCHES_A_TURN.min(all.len()))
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

//! This replica's work on each super: hold its share of the Leases, and run the pairs that they
//! give it.

use std::{collections::HashSet, convert::Infallible, sync::Arc, time::Duration};

use futures::{StreamExt, stream::FuturesUnordered};
use sublet_config::{Config, Super};
use sublet_syncer::LeaseDeadline;
use tokio_util::sync::CancellationToken;

use crate::{
    Fleet,
    fleet::Wanted,
    leases::{Leases, shard_of},
    pair_set::{Duty, PairSet},
    super_status::SuperStatus,
};

const ROUND_EVERY: Duration = Duration::from_secs(1);
/// A stop does not wait longer for a super that does not answer.
const LEAVE_DEADLINE: Duration = Duration::from_secs(2);

/// The pairs that there are, and the shards that are this replica's.
struct Assignment {
    wanted: Wanted,
    deadlines: Vec<Option<Arc<LeaseDeadline>>>,
}

impl Assignment {
    fn is(&self, other: &Self) -> bool {
        let same = |(a, b): (&Option<_>, &Option<_>)| {
            a.as_ref().map(Arc::as_ptr) == b.as_ref().map(Arc::as_ptr)
        };
        Arc::ptr_eq(&self.wanted.config, &other.wanted.config)
            && self.deadlines.iter().zip(&other.deadlines).all(same)
    }
}

fn find<'a>(config: &'a Config, name: &str) -> Option<&'a Super> {
    config.supers.iter().find(|super_| super_.name == name)
}

/// The reserved taints follow the pairs' tolerations, so they change while the super is served.
fn is_served_alike(before: &Super, now: &Super) -> bool {
    let mut now = now.clone();
    now.reserved_taints = before.reserved_taints.clone();
    now == *before
}

impl Fleet {
    /// Syncs and patrols until `stop`, and then hands its Leases on.
    pub async fn run(&self, stop: impl Future<Output = ()>) {
        let stopping = CancellationToken::new();
        let signal = async {
            stop.await;
            stopping.cancel();
            std::future::pending::<Infallible>().await
        };
        tokio::select! {
            never = signal => match never {},
            never = self.follow_sources() => match never {},
            () = self.serve_supers(&stopping) => {}
        }
    }

    async fn serve_supers(&self, stop: &CancellationToken) {
        let mut changes = self.wanted.subscribe();
        let mut names = HashSet::new();
        let mut serving = FuturesUnordered::new();
        while !stop.is_cancelled() {
            let config = changes.borrow_and_update().config.clone();
            for name in config
                .supers
                .iter()
                .map(|super_| super_.name.clone())
                .filter(|name| names.insert(name.clone()))
            {
                serving.push(async move {
                    self.serve(&name, stop).await;
                    name
                });
            }
            tokio::select! {
                Some(name) = serving.next() => drop(names.remove(&name)),
                _ = changes.changed() => {}
            }
        }
        while serving.next().await.is_some() {}
    }

    /// Returns when the super has left the config, or at `stop`.
    async fn serve(&self, name: &str, stop: &CancellationToken) {
        while !stop.is_cancelled()
            && let config = self.wanted().config
            && let Some(super_) = find(&config, name)
        {
            Box::pin(self.serve_as(&config, super_, stop)).await;
        }
        self.supers.lock().remove(name);
    }

    /// Returns when the super or its Leases are configured otherwise than in `first`, or at `stop`.
    async fn serve_as(&self, first: &Config, super_: &Super, stop: &CancellationToken) {
        let mut changes = self.wanted.subscribe();
        let mut leases = Leases::new(super_, &first.lease_name, first.shards, &self.replica);
        leases.count_pairs(first, super_);
        let mut pair_set = None;
        let mut assigned = None;
        while let Some(round) = stop.run_until_cancelled(leases.round()).await {
            let wanted = changes.borrow_and_update().clone();
            let config = wanted.config.clone();
            let Some(current) = find(&config, &super_.name) else { break };
            if !is_served_alike(super_, current)
                || config.shards != first.shards
                || config.lease_name != first.lease_name
            {
                break;
            }
            let mut deadlines = leases.deadlines.clone();
            round.surplus.iter().for_each(|shard| deadlines[*shard] = None);
            let now = Assignment { wanted, deadlines };
            if !assigned.as_ref().is_some_and(|before| now.is(before))
                || pair_set.as_ref().is_some_and(PairSet::has_pair_fallen_asleep)
            {
                leases.count_pairs(&config, super_);
                self.assign(current, &now, &mut pair_set).await;
                assigned = Some(now);
            }
            leases.release(&round.surplus).await;
            if round.has_lapsed
                && let Some(pair_set) = &pair_set
            {
                pair_set.super_cluster.wake();
            }
            let trouble = round.trouble.map(|error| format!("super: cannot hold a Lease: {error}"));
            self.show(super_, pair_set.as_ref(), Some(&leases), trouble);
            stop.run_until_cancelled(tokio::time::timeout(ROUND_EVERY, changes.changed())).await;
        }
        self.show(super_, None, None, None);
        if let Some(pair_set) = pair_set {
            pair_set.stop().await;
        }
        let _ = tokio::time::timeout(LEAVE_DEADLINE, leases.leave()).await;
    }

    async fn assign(
        &self,
        super_: &Super,
        assignment: &Assignment,
        pair_set: &mut Option<PairSet>,
    ) {
        let Assignment { wanted: Wanted { config, is_complete, .. }, deadlines } = assignment;
        let is_active = deadlines.iter().any(Option::is_some);
        if let Some(old) = pair_set.take_if(|old| !is_active || old.period != config.patrol_period)
        {
            old.stop().await;
        }
        if !is_active {
            return;
        }
        let served = || config.pairs.iter().filter(|pair| pair.super_name == super_.name);
        let duties: Vec<Duty<'_>> = served()
            .filter_map(|pair| {
                Some((pair, deadlines[shard_of(&pair.key, config.shards)].as_ref()?))
            })
            .collect();
        let known_keys = is_complete.then(|| served().map(|pair| pair.key.to_string()).collect());
        let pair_set = pair_set.get_or_insert_with(|| PairSet::new(self, config, super_));
        pair_set.records.follow_config(config);
        pair_set.super_cluster.reserve_taints(&super_.reserved_taints);
        pair_set.assign(&duties, known_keys).await;
    }

    fn show(
        &self,
        super_: &Super,
        pair_set: Option<&PairSet>,
        leases: Option<&Leases>,
        trouble: Option<String>,
    ) {
        let mut supers = self.supers.lock();
        let status = supers.entry(super_.name.clone()).or_default();
        if let (None, Some(reason)) = (&status.trouble, &trouble) {
            tracing::warn!("super" = super_.name, %reason, "will retry");
        }
        *status = SuperStatus {
            was_ready: status.is_ready(),
            super_cluster: pair_set.map(|pair_set| pair_set.super_cluster.clone()),
            pairs: pair_set.map(PairSet::pairs).unwrap_or_default(),
            rhythms: pair_set.map(PairSet::rhythms).unwrap_or_default(),
            holders: leases.map(Leases::holders).unwrap_or_default(),
            password: leases.and_then(Leases::password),
            trouble,
        };
    }
}

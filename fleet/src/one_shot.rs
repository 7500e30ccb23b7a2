//! The commands that read the pairs once, beside any running syncer and without a Lease.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use futures::future::join_all;
use sublet_config::Config;
use sublet_patroller::{Report, patrol_once, until_open};
use sublet_sleep::Records;
use sublet_syncer::{Explanation, Group, Mode, Pair, PatrolResult, SuperCluster, Unpaired};

use crate::tasks::Tasks;

/// How long a patrol waits to read a super that no pair has waited for.
const IDLE_SUPER_DEADLINE: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
pub enum ExplainError {
    #[error("the pair is {0}")]
    NotSyncing(sublet_syncer::State),
    #[error("cannot read the object")]
    Read(#[from] sublet_cluster::Error),
}

pub(crate) struct OneShot {
    super_clusters: Vec<Arc<SuperCluster>>,
    pub pairs: Vec<Arc<Pair>>,
    mode: Mode,
}

impl OneShot {
    /// Calls no server yet.
    pub(crate) fn new(
        config: &Config,
        mode: Mode,
        wanted: impl Fn(&sublet_config::Pair) -> bool,
    ) -> Self {
        let metrics = Arc::default();
        let tenants = Arc::default();
        let mut one_shot = Self { super_clusters: Vec::new(), pairs: Vec::new(), mode };
        for super_ in &config.supers {
            let all = || config.pairs.iter().filter(|pair| pair.super_name == super_.name);
            let served: Vec<_> = all().filter(|pair| wanted(pair)).collect();
            let super_cluster = SuperCluster::new(super_, &[], mode);
            let pairs: Vec<_> = served
                .iter()
                .map(|pair| Pair::new(pair, &super_cluster, &tenants, &metrics, Arc::default()))
                .collect();
            let known_keys = Some(all().map(|pair| pair.key.to_string()).collect());
            super_cluster
                .regroup(Group { pairs: pairs.iter().map(Arc::downgrade).collect(), known_keys });
            one_shot.super_clusters.push(super_cluster);
            one_shot.pairs.extend(pairs);
        }
        one_shot
    }

    pub(crate) async fn during<T>(&self, work: impl Future<Output = T>) -> T {
        let mut watches = Tasks::default();
        self.super_clusters.iter().for_each(|super_cluster| {
            watches.keep(super_cluster, |super_cluster| async move {
                super_cluster.watch_objects().await
            });
        });
        let tasks: Vec<_> = self.pairs.iter().map(|pair| Tasks::of(pair, self.mode)).collect();
        let result = work.await;
        join_all(tasks.into_iter().chain([watches]).map(Tasks::stop)).await;
        result
    }
}

/// One patrol of every pair, and the keys that have none.
pub async fn patrol(config: &Config, mode: Mode) -> (Vec<Report>, Vec<Unpaired>) {
    let asleep = asleep(config).await;
    let one_shot = OneShot::new(config, mode, |pair| !asleep.contains(&pair.name));
    let reports = one_shot.during(async {
        let mut reports = join_all(one_shot.pairs.iter().map(|pair| patrol_once(pair, mode))).await;
        reports.extend(asleep.iter().map(|pair| Report {
            pair: pair.clone(),
            state: "asleep",
            result: PatrolResult::Skipped,
            reason: Some("asleep".into()),
            findings: Vec::new(),
        }));
        let _ = tokio::time::timeout(
            IDLE_SUPER_DEADLINE,
            join_all(one_shot.super_clusters.iter().map(|super_cluster| super_cluster.listed())),
        )
        .await;
        reports
    });
    (
        reports.await,
        one_shot.super_clusters.iter().flat_map(|super_cluster| super_cluster.unpaired()).collect(),
    )
}

/// The names of the pairs whose records say so.
async fn asleep(config: &Config) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for super_ in &config.supers {
        let may_sleep =
            |pair: &&sublet_config::Pair| pair.sleep.is_some() && pair.super_name == super_.name;
        let sleepers: Vec<_> = config.pairs.iter().filter(may_sleep).collect();
        if sleepers.is_empty() {
            continue;
        }
        let records = Records::new(config, super_).list().await.unwrap_or_default();
        for pair in sleepers {
            if records.get(pair.key.as_str()).is_some_and(|record| !record.is_awake()) {
                names.insert(pair.name.clone());
            }
        }
    }
    names
}

/// `None` too if that cannot be told.
pub async fn reason_to_hold(config: &Config, pair: &sublet_config::Pair) -> Option<String> {
    let one_shot = OneShot::new(config, Mode::DryRun, |other| other.name == pair.name);
    one_shot.pairs.first()?.reason_to_hold().await.ok()?
}

/// `None` if the pair syncs no such kind.
pub async fn explain(
    config: &Config,
    pair: &sublet_config::Pair,
    [kind, namespace, name]: [&str; 3],
) -> Result<Option<Explanation>, ExplainError> {
    let one_shot = OneShot::new(config, Mode::DryRun, |other| other.name == pair.name);
    let Some(pair) = one_shot.pairs.first() else { return Ok(None) };
    let explained = async {
        until_open(pair).await.map_err(ExplainError::NotSyncing)?;
        Ok(pair.explain(kind, namespace, name).await?)
    };
    one_shot.during(explained).await
}

//! The pairs that this replica runs on one super, and what they share.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use futures::future::join_all;
use sublet_config::{Config, Super};
use sublet_patroller::report_unpaired;
use sublet_sleep::{Records, Sleeper};
use sublet_syncer::{Group, LeaseDeadline, Metrics, MetricsApi, Mode, Pair, SuperCluster, Tenants};
use tokio::runtime::Handle;
use tokio_util::task::TaskTracker;

use crate::{
    Fleet,
    sleep::{Leftovers, Rhythm},
    syncing::Syncing,
    tasks::Tasks,
};

/// A pair that should run here, and this replica's right to write for it.
pub(crate) type Duty<'a> = (&'a sublet_config::Pair, &'a Arc<LeaseDeadline>);

struct Running {
    config: Arc<sublet_config::Pair>,
    deadline: Arc<LeaseDeadline>,
    pair: Arc<Pair>,
    /// If it may sleep.
    rhythm: Option<Arc<Rhythm>>,
    tasks: Tasks,
}

impl Running {
    fn has_fallen_asleep(&self) -> bool {
        self.rhythm.as_ref().is_some_and(|rhythm| rhythm.is_spent())
    }
}

pub(crate) struct PairSet {
    pub super_cluster: Arc<SuperCluster>,
    pub records: Arc<Records>,
    leftovers: Arc<Leftovers>,
    syncing: Arc<Syncing>,
    running: HashMap<String, Running>,
    /// Super's own. They start with its first group.
    tasks: Option<Tasks>,
    pub period: Duration,
    metrics: Arc<Metrics>,
    tenants: Arc<Tenants>,
    runtime: Handle,
}

impl PairSet {
    pub(crate) fn new(fleet: &Fleet, config: &Config, super_: &Super) -> Self {
        let period = config.patrol_period;
        let super_cluster = SuperCluster::new(super_, &[], Mode::Write);
        let records = Records::sharing(super_cluster.client(), config, super_);
        let syncing = Syncing {
            period,
            metrics_api: MetricsApi::new(&super_cluster, period),
            webhook_endpoints: fleet.webhook_endpoints.clone(),
        };
        Self {
            super_cluster,
            leftovers: Arc::new(Leftovers::new(records.clone())),
            records,
            syncing: Arc::new(syncing),
            running: HashMap::new(),
            tasks: None,
            period,
            metrics: fleet.metrics.clone(),
            tenants: fleet.tenants.clone(),
            runtime: fleet.syncs_on.clone().unwrap_or_else(Handle::current),
        }
    }

    /// Such a pair is made anew by the next [`Self::assign`].
    pub(crate) fn has_pair_fallen_asleep(&self) -> bool {
        self.running.values().any(Running::has_fallen_asleep)
    }

    pub(crate) fn rhythms(&self) -> Vec<Arc<Rhythm>> {
        self.running.values().filter_map(|running| running.rhythm.clone()).collect()
    }

    pub(crate) fn pairs(&self) -> Vec<Arc<Pair>> {
        self.running.values().map(|running| running.pair.clone()).collect()
    }

    /// Stops the pairs that have left or changed, and starts the new ones. The others never notice.
    pub(crate) async fn assign(
        &mut self,
        duties: &[Duty<'_>],
        known_keys: Option<HashSet<String>>,
    ) {
        let wanted: HashMap<_, _> =
            duties.iter().map(|duty| (duty.0.name.as_str(), duty)).collect();
        let goes_on = |running: &Running| {
            wanted.get(running.pair.name()).is_some_and(|(config, deadline)| {
                **config == *running.config && Arc::ptr_eq(deadline, &running.deadline)
            }) && !running.has_fallen_asleep()
        };
        let ended: HashMap<_, _> =
            self.running.extract_if(|_, running| !goes_on(running)).collect();
        self.end(ended, |name| wanted.contains_key(name)).await;
        let _spawning_there = self.runtime.enter();
        for (config, deadline) in duties {
            if !self.running.contains_key(&config.name) {
                self.running.insert(config.name.clone(), self.start(config, deadline));
            }
        }
        let here = self.running.values().map(|running| running.config.clone()).collect();
        self.leftovers.assign(here, known_keys.clone());
        self.super_cluster.regroup(Group {
            pairs: self.running.values().map(|running| Arc::downgrade(&running.pair)).collect(),
            known_keys,
        });
        self.tasks.get_or_insert_with(|| {
            let mut tasks = Tasks::default();
            let period = self.period;
            tasks.keep(&self.leftovers, |leftovers| async move { leftovers.run().await });
            tasks.keep(&self.super_cluster, |super_cluster| async move {
                super_cluster.watch_objects().await
            });
            tasks.keep(&self.super_cluster, |super_cluster| async move {
                super_cluster.watch_extras().await
            });
            tasks.keep(&self.super_cluster, move |super_cluster| async move {
                super_cluster.measure_nodes(period).await
            });
            tasks.keep(&self.super_cluster, move |super_cluster| async move {
                super_cluster.probe_every(period).await
            });
            tasks.keep(
                &(self.super_cluster.clone(), self.metrics.clone()),
                move |(super_cluster, metrics)| async move {
                    report_unpaired(&super_cluster, &metrics, period).await
                },
            );
            tasks
        });
    }

    fn start(&self, config: &sublet_config::Pair, deadline: &Arc<LeaseDeadline>) -> Running {
        let pair =
            Pair::new(config, &self.super_cluster, &self.tenants, &self.metrics, deadline.clone());
        let config = Arc::new(config.clone());
        let sleeper = Sleeper::new(&self.records, &config);
        let rhythm = sleeper.map(|sleeper| Arc::new(Rhythm::new(&pair, &config, sleeper)));
        let mut tasks = match &rhythm {
            None => self.syncing.start(&pair, &config, TaskTracker::new()),
            Some(rhythm) => {
                let mut tasks = Tasks::default();
                let parts = (self.syncing.clone(), pair.clone(), config.clone(), tasks.workers());
                tasks.keep(&(rhythm.clone(), parts), |(rhythm, parts)| async move {
                    let (syncing, pair, config, workers) = parts;
                    rhythm.run(|| syncing.start(&pair, &config, workers.clone())).await
                });
                tasks
            }
        };
        tasks.keep(&pair, |pair| async move { pair.revoke().await });
        Running { config, deadline: deadline.clone(), pair, rhythm, tasks }
    }

    async fn end(&self, ended: HashMap<String, Running>, restarts: impl Fn(&str) -> bool) {
        let gone: HashSet<_> = ended.keys().filter(|name| !restarts(name)).cloned().collect();
        let stop = async |Running { pair, tasks, .. }| {
            tasks.stop().await;
            pair.retire();
            tracing::info!(pair = pair.name(), "no longer syncing");
        };
        join_all(ended.into_values().map(stop)).await;
        self.metrics.retain(|pair| !gone.contains(pair));
    }

    pub(crate) async fn stop(mut self) {
        let running = std::mem::take(&mut self.running);
        self.end(running, |_| false).await;
        join_all(self.tasks.take().map(Tasks::stop)).await;
        self.metrics.unpaired(&self.super_cluster.unpaired(), &[]);
    }
}

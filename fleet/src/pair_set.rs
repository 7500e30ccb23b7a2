//! The pairs that this replica runs on one super, and what they share.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use futures::future::join_all;
use sublet_config::Super;
use sublet_patroller::{patrol_every, report_unpaired};
use sublet_syncer::{
    Group, LeaseDeadline, Metrics, MetricsApi, Mode, Pair, SuperCluster, Tenants, WebhookEndpoints,
};
use tokio::runtime::Handle;

use crate::{Fleet, tasks::Tasks};

/// A pair that should run here, and this replica's right to write for it.
pub(crate) type Duty<'a> = (&'a sublet_config::Pair, &'a Arc<LeaseDeadline>);

struct Running {
    config: sublet_config::Pair,
    deadline: Arc<LeaseDeadline>,
    pair: Arc<Pair>,
    tasks: Tasks,
}

pub(crate) struct PairSet {
    pub super_cluster: Arc<SuperCluster>,
    metrics_api: Arc<MetricsApi>,
    running: HashMap<String, Running>,
    /// Super's own. They start with its first group.
    tasks: Option<Tasks>,
    pub period: Duration,
    metrics: Arc<Metrics>,
    tenants: Arc<Tenants>,
    webhook_endpoints: Arc<WebhookEndpoints>,
    runtime: Handle,
}

impl PairSet {
    pub(crate) fn new(fleet: &Fleet, super_: &Super, period: Duration) -> Self {
        let super_cluster = SuperCluster::new(super_, &[], Mode::Write);
        Self {
            metrics_api: MetricsApi::new(&super_cluster, period),
            super_cluster,
            running: HashMap::new(),
            tasks: None,
            period,
            metrics: fleet.metrics.clone(),
            tenants: fleet.tenants.clone(),
            webhook_endpoints: fleet.webhook_endpoints.clone(),
            runtime: fleet.syncs_on.clone().unwrap_or_else(Handle::current),
        }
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
                **config == running.config && Arc::ptr_eq(deadline, &running.deadline)
            })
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
        self.super_cluster.regroup(Group {
            pairs: self.running.values().map(|running| Arc::downgrade(&running.pair)).collect(),
            known_keys,
        });
        self.tasks.get_or_insert_with(|| {
            let mut tasks = Tasks::default();
            let period = self.period;
            tasks.keep(&self.super_cluster, |super_cluster| async move {
                super_cluster.watch_objects().await
            });
            tasks.keep(&self.super_cluster, |super_cluster| async move {
                super_cluster.watch_extras().await
            });
            tasks.keep(&self.super_cluster, move |super_cluster| async move {
                super_cluster.measure_nodes(period).await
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
        let mut tasks = Tasks::of(&pair, Mode::Write);
        let period = self.period;
        tasks.keep(&pair, move |pair| async move { patrol_every(&pair, period).await });
        tasks.keep(&pair, |pair| async move { pair.mirror_events().await });
        tasks.keep(&pair, |pair| async move { pair.revoke().await });
        if config.heartbeat {
            tasks.keep(&pair, |pair| async move { pair.heartbeat().await });
        }
        if !config.paused {
            tasks.keep(&pair, |pair| async move { pair.show_quota().await });
            tasks.keep(&pair, move |pair| async move { pair.keep_scheduler_lease(period).await });
            let registering = (self.webhook_endpoints.clone(), pair.clone());
            tasks.keep(&registering, move |(endpoints, pair)| async move {
                pair.register(&endpoints, period).await
            });
            tasks.keep(&(self.metrics_api.clone(), pair.clone()), |(api, pair)| async move {
                api.keep_registered(&pair).await
            });
        }
        Running { config: config.clone(), deadline: deadline.clone(), pair, tasks }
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

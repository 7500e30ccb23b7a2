//! Starts and stops the pairs of a config.

mod check;
mod sites;

use std::{convert::Infallible, sync::Arc, time::Duration};

use futures::future::join_all;
use sublet_config::Config;
use sublet_patroller::{Report, confirm_suspicions, patrol_every, patrol_once, report_unpaired};
use sublet_syncer::{Host, Metrics, MetricsApi, Mode, Pair, Tenants, Unpaired};
use tokio::task::JoinSet;
use tokio_util::task::TaskTracker;

pub use crate::{
    check::{Checked, check},
    sites::{configured_site, former_site},
};

/// How long writes that are under way get to finish. Any that do not are repaired at the next start.
const DRAIN: Duration = Duration::from_secs(2);
/// How long a patrol waits to read a super that no pair has waited for.
const IDLE_SUPER_DEADLINE: Duration = Duration::from_secs(5);
const RESTART_AFTER: Duration = Duration::from_secs(1);

pub struct Fleet {
    hosts: Vec<Arc<Host>>,
    /// Each with whether it heartbeats.
    pairs: Vec<(Arc<Pair>, bool)>,
    metrics: Arc<Metrics>,
    period: Duration,
    mode: Mode,
}

/// Everything that runs in the background.
#[derive(Default)]
struct Tasks {
    loops: JoinSet<()>,
    workers: TaskTracker,
}

impl Tasks {
    /// Runs a loop that never ends, and starts it again if it panics (rule 12).
    fn keep<T, F>(&mut self, owner: &Arc<T>, run: impl Fn(Arc<T>) -> F + Send + 'static)
    where
        T: Send + Sync + 'static,
        F: Future<Output = Infallible> + Send + 'static,
    {
        let owner = owner.clone();
        self.loops.spawn(async move {
            loop {
                let running = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(run(owner.clone())));
                let Err(error) = running.await;
                tracing::error!(%error, "a task ended, and will be started again");
                tokio::time::sleep(RESTART_AFTER).await;
            }
        });
    }

    async fn stop(mut self) {
        self.loops.shutdown().await;
        self.workers.close();
        let _ = tokio::time::timeout(DRAIN, self.workers.wait()).await;
    }
}

impl Fleet {
    /// Calls no server yet.
    pub fn new(config: &Config, mode: Mode) -> Self {
        let (metrics, tenants) = (Arc::<Metrics>::default(), Arc::<Tenants>::default());
        let (mut hosts, mut pairs) = (Vec::new(), Vec::new());
        for super_ in &config.supers {
            let served: Vec<_> = config.pairs.iter().filter(|pair| pair.super_name == super_.name).collect();
            let host = Host::new(super_, &served, mode);
            pairs.extend(served.iter().map(|pair| (Pair::new(pair, &host, &tenants, &metrics), pair.heartbeat)));
            hosts.push(host);
        }
        Self { hosts, pairs, metrics, period: config.patrol_period, mode }
    }

    /// What every command that looks at objects needs.
    fn start(&self) -> Tasks {
        let mut tasks = Tasks::default();
        for host in &self.hosts {
            tasks.keep(host, |host| async move { host.watch_objects().await });
        }
        for (pair, _) in &self.pairs {
            tasks.keep(pair, |pair| async move { pair.watch().await });
            if self.mode == Mode::Write {
                let workers = tasks.workers.clone();
                tasks.keep(pair, move |pair| {
                    let workers = workers.clone();
                    async move { pair.sync(&workers).await }
                });
                tasks.keep(pair, |pair| async move { confirm_suspicions(&pair).await });
            }
        }
        tasks
    }

    /// Syncs and patrols until `stop`.
    pub async fn run(&self, stop: impl Future<Output = ()>) {
        let (mut tasks, period) = (self.start(), self.period);
        for host in &self.hosts {
            tasks.keep(host, |host| async move { host.watch_extras().await });
            let api = MetricsApi::new(host, period);
            for (pair, _) in self.pairs.iter().filter(|(pair, _)| api.serves(pair)) {
                tasks.keep(&Arc::new((api.clone(), pair.clone())), |both| async move {
                    both.0.keep_registered(&both.1).await
                });
            }
            let metrics = self.metrics.clone();
            tasks.keep(host, move |host| {
                let metrics = metrics.clone();
                async move { report_unpaired(&host, &metrics, period).await }
            });
        }
        for (pair, heartbeats) in &self.pairs {
            tasks.keep(pair, move |pair| async move { patrol_every(&pair, period).await });
            tasks.keep(pair, |pair| async move { pair.mirror_events().await });
            if *heartbeats {
                tasks.keep(pair, |pair| async move { pair.heartbeat().await });
            }
        }
        stop.await;
        tasks.stop().await;
    }

    /// One patrol of every pair, and the keys that have none.
    pub async fn patrol(&self) -> (Vec<Report>, Vec<Unpaired>) {
        let tasks = self.start();
        let reports = join_all(self.pairs.iter().map(|(pair, _)| patrol_once(pair, self.mode))).await;
        let _ = tokio::time::timeout(IDLE_SUPER_DEADLINE, join_all(self.hosts.iter().map(|host| host.listed()))).await;
        tasks.stop().await;
        (reports, self.hosts.iter().flat_map(|host| host.unpaired()).collect())
    }

    /// Every super's objects have been read. No tenant can make the process unready.
    pub fn is_ready(&self) -> bool {
        self.hosts.iter().all(|host| host.has_listed())
    }

    /// For whatever else the process counts.
    pub fn counters(&self) -> Arc<Metrics> {
        self.metrics.clone()
    }

    pub fn metrics(&self) -> Result<String, std::fmt::Error> {
        self.pairs.iter().for_each(|(pair, _)| pair.publish());
        self.metrics.render()
    }
}

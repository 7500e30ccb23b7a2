//! Builds a pair's parts, and runs them.

use std::{convert::Infallible, sync::Arc, time::Duration};

use sublet_cluster::{Client, CpuShare, Error};
use sublet_plan::Kinds;
use tokio::sync::watch;
use tokio_util::task::TaskTracker;

use crate::{
    addresses::{Admitter, Registrar, TenantRanges},
    caches::{Caches, LiveReader},
    decider::Decider,
    dormancy::{Dormancy, Shown},
    events::{EventHandler, EventMirror, Recorder, follow_served_kinds, report_hold},
    gate::{Access, Gate, Identity, LeaseDeadline, Tenants, supervise},
    heartbeat::Heartbeat,
    inspector::{Explanation, Inspector, PairStatus},
    item_state::ItemStates,
    metrics::Metrics,
    queue::Queue,
    quota_display,
    revoker::Revoker,
    scheduler_lease,
    settings::settings_of,
    state::State,
    super_cluster::SuperCluster,
    worker::{self, Worker},
    writer::{Quota, Writer},
};

/// One tenant and its part of a super. Its methods only delegate.
pub struct Pair {
    pub(crate) gate: Arc<Gate>,
    pub(crate) handler: Arc<EventHandler>,
    pub(crate) worker: Arc<Worker>,
    pub(crate) inspector: Inspector,
    pub(crate) heartbeat: Heartbeat,
    pub(super) admitter: Admitter,
    pub(super) registrar: Registrar,
    revoker: Revoker,
    identity: Identity,
}

impl Pair {
    /// It starts once [`SuperCluster::regroup`] has named it.
    pub fn new(
        config: &sublet_config::Pair,
        cluster: &Arc<SuperCluster>,
        tenants: &Arc<Tenants>,
        metrics: &Arc<Metrics>,
        lease: Arc<LeaseDeadline>,
    ) -> Arc<Self> {
        let kinds = Kinds::for_pair(&settings_of(config, &cluster.config));
        Self::with_kinds(config, kinds, cluster, tenants, metrics, lease)
    }

    pub(crate) fn with_kinds(
        config: &sublet_config::Pair,
        kinds: Kinds,
        cluster: &Arc<SuperCluster>,
        tenants: &Arc<Tenants>,
        metrics: &Arc<Metrics>,
        lease: Arc<LeaseDeadline>,
    ) -> Arc<Self> {
        let renewed =
            kinds.iter().filter(|kind| kind.renewed_for.is_some()).map(|kind| kind.name).collect();
        let states = Arc::new(ItemStates::new(Queue::new(
            cluster.shares.clone(),
            config.weight.get(),
            renewed,
        )));
        let tenant = Arc::new(
            Client::new(config.credentials.kube(), config.qps).untrusted(config.cache_limit),
        );
        let caches = Arc::new(Caches::new(
            settings_of(config, &cluster.config),
            kinds,
            cluster,
            &tenant,
            &states,
        ));
        let live =
            Arc::new(LiveReader::new(caches.clone(), tenant, cluster.client.share(config.weight)));
        let gate = Arc::new(Gate::new(caches.clone(), lease));
        let writer = Arc::new(Writer::new(live.clone(), gate.clone(), Quota::new(config)));
        let decisions = metrics.decisions(&config.name);
        let decider =
            Arc::new(Decider::new(caches.clone(), states.clone(), writer.clone(), decisions));
        let handler = EventHandler {
            caches: caches.clone(),
            states: states.clone(),
            gate: gate.clone(),
            writer: writer.clone(),
            mirror: EventMirror::new(
                live.clone(),
                gate.clone(),
                metrics.clone(),
                decider.cpu.clone(),
            ),
            cpu: decider.cpu.clone(),
            dormancy: Dormancy::default(),
        };
        let worker = Worker {
            live: live.clone(),
            states: states.clone(),
            gate: gate.clone(),
            decider: decider.clone(),
            writer: writer.clone(),
            recorder: Recorder { live: live.clone(), gate: gate.clone() },
            metrics: metrics.clone(),
        };
        let ranges = Arc::new(TenantRanges::new(live.clone(), gate.clone()));
        Arc::new(Self {
            admitter: Admitter::new(live.clone(), gate.clone(), writer.clone(), ranges.clone()),
            registrar: Registrar { live: live.clone(), gate: gate.clone(), ranges },
            handler: Arc::new(handler),
            worker: Arc::new(worker),
            heartbeat: Heartbeat {
                live: live.clone(),
                gate: gate.clone(),
                period: config.heartbeat_period,
            },
            revoker: Revoker {
                live: live.clone(),
                gate: gate.clone(),
                states: states.clone(),
                metrics: metrics.clone(),
                cpu: CpuShare::limited(),
            },
            identity: Identity::new(live.clone(), gate.clone(), tenants.clone()),
            inspector: Inspector { caches, live, states, decider, writer, version: None.into() },
            gate,
        })
    }

    pub(crate) fn caches(&self) -> &Caches {
        &self.handler.caches
    }

    pub fn name(&self) -> &str {
        self.caches().name()
    }

    pub fn metrics(&self) -> &Metrics {
        &self.worker.metrics
    }

    /// Watches the tenant, and keeps the pair's state and gate in step with both clusters.
    pub async fn watch(&self) -> Infallible {
        tokio::select! {
            never = self.handler.watch_tenant() => never,
            never = supervise(self.caches(), &self.gate, &self.identity) => never,
            never = follow_served_kinds(self.caches(), &self.gate, &self.handler.states) => never,
        }
    }

    /// Runs workers, on `workers`, for the items that are queued.
    pub async fn sync(self: &Arc<Self>, workers: &TaskTracker) -> Infallible {
        let Worker { writer, states, decider, recorder, .. } = &*self.worker;
        tokio::select! {
            biased;
            never = worker::dispatch(&self.worker, workers) => never,
            never = writer.quota.retry_when_freed(states, &decider.cpu) => never,
            never = recorder.report_full_cache(writer.quota.cache_limit) => never,
            never = report_hold(recorder, &decider.cpu) => never,
            never = self.inspector.follow_version(&self.gate) => never,
        }
    }

    /// Takes back what the copies may no longer have, also while the pair is not syncing.
    #[doc(hidden)]
    pub async fn revoke(&self) -> Infallible {
        self.revoker.run().await
    }

    /// Keeps the tenant told of its quota.
    #[doc(hidden)]
    pub async fn show_quota(&self) -> Infallible {
        quota_display::run(self.caches(), &self.gate, &self.worker.writer).await
    }

    /// Shows super's Events about copies on their originals.
    pub async fn mirror_events(&self) -> Infallible {
        self.handler.mirror.run().await
    }

    /// Renews the Leases of the virtual nodes.
    pub async fn heartbeat(&self) -> Infallible {
        self.heartbeat.run().await
    }

    /// Keeps a stock scheduler in the tenant idle, unless it is to decide.
    #[doc(hidden)]
    pub async fn keep_scheduler_lease(&self, period: Duration) -> Infallible {
        scheduler_lease::keep(&self.worker.live, &self.gate, period).await
    }

    /// Closes the gate for good, ends the work that is still under way, and lets another pair have
    /// the tenant.
    pub fn retire(&self) {
        self.gate.retired.cancel();
        self.identity.release_tenant();
        self.metrics().show_awake(self.name(), None);
        self.metrics().hide_quota(self.name(), self.caches().settings.policy.quota.keys());
    }

    pub fn state(&self) -> State {
        self.gate.state()
    }

    /// Signalled when the state changes, and whenever the gate opens.
    pub fn states(&self) -> watch::Receiver<State> {
        self.gate.states()
    }

    /// Both clusters are readable, and were found to belong together since the last relist.
    pub fn is_open(&self) -> bool {
        self.gate.is_open()
    }

    pub async fn opened(&self) {
        self.gate.reached(Access::Open).await;
    }

    /// Why the pair would be held, if it would. Nothing is written.
    pub async fn reason_to_hold(&self) -> Result<Option<String>, Error> {
        self.identity.reason_to_hold().await
    }

    /// Returns whether the two clusters belong together, and holds the pair if not. A missing
    /// record is written.
    pub async fn verify_identity(&self) -> Result<bool, Error> {
        self.identity.verify().await
    }

    pub fn status(&self) -> PairStatus {
        let mut status = self.inspector.status(&self.state());
        if let Some(Shown { state, sleep }) = self.handler.dormancy.shown.lock().as_deref() {
            status.sleep = Some(sleep.clone());
            if let Some(state) = *state {
                status.state = state.into();
                status.reason = None;
            }
        }
        status
    }

    /// Sets the gauges that are only worth computing when they are read.
    pub fn publish(&self) {
        let Shown { state: asleep, sleep } =
            self.handler.dormancy.shown.lock().as_deref().cloned().unwrap_or_default();
        let state = asleep.unwrap_or_else(|| self.inspector.state_name(&self.state()));
        self.metrics().show(self.name(), state, self.handler.states.queue.depth());
        if !self.gate.retired.is_cancelled() {
            self.metrics().show_awake(self.name(), sleep.kept_awake_by.as_deref());
            let (refused, _) = self.handler.states.withdrawals.refused(0);
            self.metrics().show_guards(self.name(), refused, &self.worker.writer.quota.amounts());
            if asleep.is_none() {
                self.metrics().show_backup(self.name(), self.inspector.last_backup());
            }
        }
    }

    /// `None` if the pair syncs no such kind. The object may be named as the tenant has it, or as
    /// super does.
    pub async fn explain(
        &self,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Explanation>, Error> {
        self.inspector.explain(kind, namespace, name).await
    }

    /// The names in the pair's quota that no copy can ever count toward.
    pub fn idle_quotas(&self) -> impl Iterator<Item = &str> {
        self.inspector.idle_quotas()
    }
}

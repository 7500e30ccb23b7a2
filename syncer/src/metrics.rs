//! The metrics of the contract. No label holds text that a tenant chose.

use std::{collections::HashMap, sync::atomic::AtomicU64, time::Duration};

use parking_lot::Mutex;
use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::{Metric, Registry},
};
use sublet_config::{Counted, Quantity, Upkeep};
use sublet_plan::{Direction, Finding};
use tokio::runtime::Handle;

use crate::{
    item_state::SyncResult,
    state::{State, Unpaired},
};

type Labels<const N: usize> = [(&'static str, String); N];
type Remover = Box<dyn FnOnce() + Send>;
type Amounts = Family<Labels<2>, Gauge<f64, AtomicU64>>;
type Timings = Family<[(&'static str, &'static str); 1], Histogram, fn() -> Histogram>;

fn labels<const N: usize>(pairs: [(&'static str, &str); N]) -> Labels<N> {
    pairs.map(|(name, value)| (name, value.to_owned()))
}

fn seconds() -> Histogram {
    Histogram::new(exponential_buckets(0.001, 2.0, 17))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum PatrolResult {
    Ok,
    Skipped,
    Failed,
}

pub struct Metrics {
    registry: Registry,
    /// What removes each series of each pair.
    series: Mutex<HashMap<String, Vec<Remover>>>,
    config_valid: Gauge,
    reloads: Family<Labels<1>, Counter>,
    refused_secrets: Gauge,
    tasks: Gauge,
    syncs: Family<Labels<4>, Counter>,
    decisions: Family<Labels<1>, Counter>,
    sync_duration: Timings,
    queue_wait: Timings,
    queue_depth: Family<Labels<1>, Gauge>,
    state: Family<Labels<2>, Gauge>,
    patrol_success: Family<Labels<1>, Gauge>,
    patrols: Family<Labels<2>, Counter>,
    patrol_duration: Histogram,
    findings: Family<Labels<3>, Gauge>,
    repairs: Family<Labels<3>, Counter>,
    unpaired: Family<Labels<2>, Gauge>,
    requests: Family<Labels<3>, Counter>,
    withdrawals: Family<Labels<3>, Counter>,
    exposed: Family<Labels<1>, Gauge>,
    quota_limit: Amounts,
    quota_used: Amounts,
    certificate_expiry: Family<Labels<1>, Gauge>,
    backup_period: Family<Labels<1>, Gauge>,
    backup_success: Family<Labels<1>, Gauge>,
    kept_awake: Family<Labels<2>, Gauge>,
    /// By pair, the one reason that has a series.
    kept_awake_by: Mutex<HashMap<String, String>>,
    wakes: Family<Labels<2>, Counter>,
    wake_duration: Timings,
}

fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

/// For a metric that starts out empty.
fn new<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    add(registry, name, help, M::default())
}

impl Default for Metrics {
    fn default() -> Self {
        let timings = || Timings::new_with_constructor(seconds);
        let mut registry = Registry::with_prefix("sublet");
        let r = &mut registry;
        Self {
            syncs: new(r, "sync", "Writes that were attempted, by result"),
            decisions: new(r, "decisions", "Decisions that workers and patrols have made"),
            sync_duration: add(
                r,
                "sync_duration_seconds",
                "Time that a worker spent on an item",
                timings(),
            ),
            queue_wait: add(
                r,
                "queue_wait_seconds",
                "Time that an item waited for a worker",
                timings(),
            ),
            queue_depth: new(r, "queue_depth", "Items that wait for a worker"),
            state: new(r, "pair_state", "1 for the state that the pair is in"),
            patrol_success: new(
                r,
                "patrol_last_success_timestamp_seconds",
                "End of the last patrol",
            ),
            patrols: new(r, "patrol_runs", "Patrols, by result"),
            patrol_duration: add(
                r,
                "patrol_duration_seconds",
                "Time that a patrol of one pair took",
                seconds(),
            ),
            findings: new(r, "patrol_findings", "What the last patrol found"),
            repairs: new(r, "patrol_repairs", "Findings that were repaired"),
            unpaired: new(r, "unpaired_namespaces", "Copies of namespaces whose key no pair has"),
            requests: new(r, "gateway_requests", "Requests to the gateway, by their answer"),
            withdrawals: new(r, "withdrawals", "Attempts to take access back, by result"),
            exposed: new(r, "exposed_copies", "Copies that super refuses to narrow"),
            quota_limit: new(r, "quota_limit", "The limits of the pair's quota"),
            quota_used: new(r, "quota_used", "What the pair's copies take of each limit"),
            certificate_expiry: new(
                r,
                "certificate_expiry_timestamp_seconds",
                "When the first of the tenant's certificates expires",
            ),
            backup_period: new(
                r,
                "backup_period_seconds",
                "How often the tenant is to be backed up",
            ),
            backup_success: new(
                r,
                "backup_last_success_timestamp_seconds",
                "When the tenant was last backed up",
            ),
            kept_awake: new(r, "pair_kept_awake", "1 for what keeps a pair from sleeping"),
            kept_awake_by: Mutex::default(),
            wakes: new(r, "wakes", "Wakes, by their cause"),
            wake_duration: add(
                r,
                "wake_duration_seconds",
                "Time from a wake's cause until the API server was ready",
                Timings::new_with_constructor(|| Histogram::new(exponential_buckets(1.0, 1.5, 16))),
            ),
            config_valid: new(r, "config_valid", "0 while the config on disk is broken"),
            reloads: new(r, "config_reloads", "Changes to the config's files, by result"),
            refused_secrets: new(
                r,
                "discovery_refused_secrets",
                "Labelled Secrets that describe no usable pair",
            ),
            tasks: new(
                r,
                "tasks",
                "Tasks that sync and serve, which follow the pairs and their work",
            ),
            series: Mutex::default(),
            registry,
        }
    }
}

impl Metrics {
    /// In the OpenMetrics text format.
    pub fn render(&self) -> Result<String, std::fmt::Error> {
        let tasks = Handle::try_current().map_or(0, |runtime| runtime.metrics().num_alive_tasks());
        self.tasks.set(tasks.try_into().unwrap_or(i64::MAX));
        let mut text = String::new();
        encode(&mut text, &self.registry).map(|()| text)
    }

    /// The first label is the pair.
    fn of_pair<const N: usize, M: Default + Clone + Send + Sync + 'static>(
        &self,
        family: &Family<Labels<N>, M>,
        labels: &Labels<N>,
    ) -> M {
        if let Some(known) = family.get(labels) {
            return known.clone();
        }
        let of = family.clone();
        let these = labels.clone();
        self.series
            .lock()
            .entry(labels[0].1.clone())
            .or_default()
            .push(Box::new(move || _ = of.remove(&these)));
        family.get_or_create_owned(labels)
    }

    /// Removes every series of the pairs that `keep` does not want.
    pub fn retain(&self, keep: impl Fn(&str) -> bool) {
        let removed: Vec<_> =
            self.series.lock().extract_if(|pair, _| !pair.is_empty() && !keep(pair)).collect();
        removed.into_iter().flat_map(|(_, removers)| removers).for_each(|remove| remove());
    }

    pub fn loaded(&self, is_valid: bool, is_reload: bool) {
        self.config_valid.set(is_valid.into());
        for (result, counts) in [("ok", is_valid), ("failed", !is_valid)] {
            self.reloads
                .get_or_create(&labels([("result", result)]))
                .inc_by((is_reload && counts).into());
        }
    }

    pub fn refused_secrets(&self, count: usize) {
        self.refused_secrets.set(count.try_into().unwrap_or(i64::MAX));
    }

    pub(crate) fn synced(&self, pair: &str, kind: &str, direction: Direction, result: SyncResult) {
        let result = match result {
            SyncResult::Ok => "ok",
            SyncResult::Retried => "retried",
            SyncResult::Dropped => "dropped",
        };
        let labels = labels([
            ("pair", pair),
            ("kind", kind),
            ("direction", direction.as_str()),
            ("result", result),
        ]);
        self.of_pair(&self.syncs, &labels).inc();
    }

    pub(crate) fn decisions(&self, pair: &str) -> Counter {
        self.of_pair(&self.decisions, &labels([("pair", pair)]))
    }

    pub(crate) fn worked(&self, direction: Direction, waited: Duration, took: Duration) {
        let labels = [("direction", direction.as_str())];
        self.queue_wait.get_or_create(&labels).observe(waited.as_secs_f64());
        self.sync_duration.get_or_create(&labels).observe(took.as_secs_f64());
    }

    pub fn show(&self, pair: &str, state: &str, queued: usize) {
        self.of_pair(&self.queue_depth, &labels([("pair", pair)]))
            .set(queued.try_into().unwrap_or(i64::MAX));
        for name in State::NAMES {
            self.of_pair(&self.state, &labels([("pair", pair), ("state", name)]))
                .set((name == state).into());
        }
    }

    /// Internal to Sublet.
    #[doc(hidden)]
    pub fn show_upkeep(&self, pair: &str, upkeep: &Upkeep) {
        self.set_or_zero(&self.certificate_expiry, pair, upkeep.expires);
        self.set_or_zero(&self.backup_period, pair, upkeep.backup_period);
    }

    pub(crate) fn show_backup(&self, pair: &str, made: Option<i64>) {
        self.set_or_zero(&self.backup_success, pair, made);
    }

    pub(crate) fn show_awake(&self, pair: &str, reason: Option<&str>) {
        let series = |reason: &str| labels([("pair", pair), ("reason", reason)]);
        let mut shown = self.kept_awake_by.lock();
        if let Some(old) = shown.remove(pair) {
            self.kept_awake.remove(&series(&old));
        }
        if let Some(reason) = reason {
            self.kept_awake.get_or_create(&series(reason)).set(1);
            shown.insert(pair.into(), reason.into());
        }
    }

    /// Internal to Sublet.
    #[doc(hidden)]
    pub fn woke(&self, pair: &str, cause: &'static str, took: Duration) {
        self.of_pair(&self.wakes, &labels([("pair", pair), ("cause", cause)])).inc();
        self.wake_duration.get_or_create(&[("cause", cause)]).observe(took.as_secs_f64());
    }

    /// Internal to Sublet. A counter that is first seen at 1 shows no increase.
    #[doc(hidden)]
    pub fn expect_wakes(&self, pair: &str, causes: &[&'static str]) {
        for cause in causes {
            self.of_pair(&self.wakes, &labels([("pair", pair), ("cause", cause)]));
            drop(self.wake_duration.get_or_create(&[("cause", cause)]));
        }
    }

    /// No series is made only to be zero.
    fn set_or_zero(&self, family: &Family<Labels<1>, Gauge>, pair: &str, value: Option<i64>) {
        let labels = labels([("pair", pair)]);
        if value.is_some() || family.get(&labels).is_some() {
            self.of_pair(family, &labels).set(value.unwrap_or_default());
        }
    }

    pub(crate) fn withdrew(&self, pair: &str, kind: &str, result: &str) {
        let labels = labels([("pair", pair), ("kind", kind), ("result", result)]);
        self.of_pair(&self.withdrawals, &labels).inc();
    }

    /// Each use is in thousandths.
    #[expect(clippy::cast_precision_loss, reason = "a sample is a float")]
    pub(crate) fn show_guards(
        &self,
        pair: &str,
        exposed: usize,
        quota: &[(&Counted, i128, &Quantity)],
    ) {
        self.of_pair(&self.exposed, &labels([("pair", pair)]))
            .set(exposed.try_into().unwrap_or(i64::MAX));
        for (counted, used, limit) in quota {
            let labels = labels([("pair", pair), ("resource", counted.as_str())]);
            self.quota_limit.get_or_create(&labels).set(limit.value());
            self.quota_used.get_or_create(&labels).set(*used as f64 / 1000.0);
        }
    }

    /// The pair may come back with other limits.
    pub(crate) fn hide_quota<'a>(&self, pair: &str, limited: impl Iterator<Item = &'a Counted>) {
        for counted in limited {
            let labels = labels([("pair", pair), ("resource", counted.as_str())]);
            self.quota_limit.remove(&labels);
            self.quota_used.remove(&labels);
        }
    }

    pub(crate) fn repaired(&self, pair: &str, kind: &str, finding: Finding) {
        self.of_pair(
            &self.repairs,
            &labels([("pair", pair), ("kind", kind), ("finding", finding.as_str())]),
        )
        .inc();
    }

    pub fn found(&self, pair: &str, kind: &str, finding: Finding, count: i64) {
        self.of_pair(
            &self.findings,
            &labels([("pair", pair), ("kind", kind), ("finding", finding.as_str())]),
        )
        .set(count);
    }

    pub fn unpaired(&self, before: &[Unpaired], now: &[Unpaired]) {
        let series =
            |unpaired: &Unpaired| labels([("super", &unpaired.super_name), ("key", &unpaired.key)]);
        for ended in before.iter().filter(|old| now.iter().all(|new| new.key != old.key)) {
            self.unpaired.remove(&series(ended));
        }
        for unpaired in now {
            self.unpaired
                .get_or_create(&series(unpaired))
                .set(unpaired.namespaces.try_into().unwrap_or(i64::MAX));
        }
    }

    /// `pair` is empty if the caller is not known.
    pub fn served(&self, pair: &str, api: &'static str, code: u16) {
        self.of_pair(
            &self.requests,
            &labels([("pair", pair), ("api", api), ("code", &code.to_string())]),
        )
        .inc();
    }

    pub fn patrolled(&self, pair: &str, result: PatrolResult, took: Duration) {
        let name = match result {
            PatrolResult::Ok => "ok",
            PatrolResult::Skipped => "skipped",
            PatrolResult::Failed => "failed",
        };
        self.of_pair(&self.patrols, &labels([("pair", pair), ("result", name)])).inc();
        if result == PatrolResult::Ok {
            self.patrol_duration.observe(took.as_secs_f64());
            self.of_pair(&self.patrol_success, &labels([("pair", pair)]))
                .set(jiff::Timestamp::now().as_second());
        }
    }
}

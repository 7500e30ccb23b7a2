//! The metrics of the contract. No label holds text that a tenant chose.

use std::time::Duration;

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

use crate::{
    host::Unpaired,
    pair::State,
    plan::{Direction, Finding},
};

type Labels<const N: usize> = [(&'static str, String); N];
type Timings = Family<[(&'static str, &'static str); 1], Histogram, fn() -> Histogram>;

fn labels<const N: usize>(pairs: [(&'static str, &str); N]) -> Labels<N> {
    pairs.map(|(name, value)| (name, value.to_owned()))
}

fn seconds() -> Histogram {
    Histogram::new(exponential_buckets(0.001, 2.0, 17))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum SyncResult {
    Ok,
    Retried,
    Dropped,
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
    syncs: Family<Labels<4>, Counter>,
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
}

impl Default for Metrics {
    fn default() -> Self {
        fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
            registry.register(name, help, metric.clone());
            metric
        }
        let timings = || Timings::new_with_constructor(seconds);
        let mut registry = Registry::with_prefix("sublet");
        let r = &mut registry;
        Self {
            syncs: add(r, "sync", "Writes that were attempted, by result", Family::default()),
            sync_duration: add(r, "sync_duration_seconds", "Time that a worker spent on an item", timings()),
            queue_wait: add(r, "queue_wait_seconds", "Time that an item waited for a worker", timings()),
            queue_depth: add(r, "queue_depth", "Items that wait for a worker", Family::default()),
            state: add(r, "pair_state", "1 for the state that the pair is in", Family::default()),
            patrol_success: add(
                r,
                "patrol_last_success_timestamp_seconds",
                "End of the last patrol",
                Family::default(),
            ),
            patrols: add(r, "patrol_runs", "Patrols, by result", Family::default()),
            patrol_duration: add(r, "patrol_duration_seconds", "Time that a patrol of one pair took", seconds()),
            findings: add(r, "patrol_findings", "What the last patrol found", Family::default()),
            repairs: add(r, "patrol_repairs", "Findings that were repaired", Family::default()),
            unpaired: add(r, "unpaired_namespaces", "Copies of namespaces whose key no pair has", Family::default()),
            requests: add(r, "gateway_requests", "Requests to the gateway, by their answer", Family::default()),
            registry,
        }
    }
}

impl Metrics {
    /// In the OpenMetrics text format.
    pub fn render(&self) -> Result<String, std::fmt::Error> {
        let mut text = String::new();
        encode(&mut text, &self.registry).map(|()| text)
    }

    pub(crate) fn synced(&self, pair: &str, kind: &str, direction: Direction, result: SyncResult) {
        let result = match result {
            SyncResult::Ok => "ok",
            SyncResult::Retried => "retried",
            SyncResult::Dropped => "dropped",
        };
        let labels = labels([("pair", pair), ("kind", kind), ("direction", direction.as_str()), ("result", result)]);
        self.syncs.get_or_create(&labels).inc();
    }

    pub(crate) fn worked(&self, direction: Direction, waited: Duration, took: Duration) {
        let labels = [("direction", direction.as_str())];
        self.queue_wait.get_or_create(&labels).observe(waited.as_secs_f64());
        self.sync_duration.get_or_create(&labels).observe(took.as_secs_f64());
    }

    pub(crate) fn show(&self, pair: &str, state: &State, queued: usize) {
        self.queue_depth.get_or_create(&labels([("pair", pair)])).set(queued.try_into().unwrap_or(i64::MAX));
        for name in State::NAMES {
            self.state.get_or_create(&labels([("pair", pair), ("state", name)])).set((name == state.name()).into());
        }
    }

    pub(crate) fn repaired(&self, pair: &str, kind: &str, finding: Finding) {
        self.repairs.get_or_create(&labels([("pair", pair), ("kind", kind), ("finding", finding.as_str())])).inc();
    }

    pub fn found(&self, pair: &str, kind: &str, finding: Finding, count: i64) {
        self.findings
            .get_or_create(&labels([("pair", pair), ("kind", kind), ("finding", finding.as_str())]))
            .set(count);
    }

    pub fn unpaired(&self, before: &[Unpaired], now: &[Unpaired]) {
        let series = |unpaired: &Unpaired| labels([("super", &unpaired.super_name), ("key", &unpaired.key)]);
        for ended in before.iter().filter(|old| now.iter().all(|new| new.key != old.key)) {
            self.unpaired.remove(&series(ended));
        }
        for unpaired in now {
            self.unpaired.get_or_create(&series(unpaired)).set(unpaired.namespaces.try_into().unwrap_or(i64::MAX));
        }
    }

    /// `pair` is empty if the caller is not known.
    pub fn served(&self, pair: &str, api: &'static str, code: u16) {
        self.requests.get_or_create(&labels([("pair", pair), ("api", api), ("code", &code.to_string())])).inc();
    }

    pub fn patrolled(&self, pair: &str, result: PatrolResult, took: Duration) {
        let name = match result {
            PatrolResult::Ok => "ok",
            PatrolResult::Skipped => "skipped",
            PatrolResult::Failed => "failed",
        };
        self.patrols.get_or_create(&labels([("pair", pair), ("result", name)])).inc();
        if result == PatrolResult::Ok {
            self.patrol_duration.observe(took.as_secs_f64());
            self.patrol_success.get_or_create(&labels([("pair", pair)])).set(jiff::Timestamp::now().as_second());
        }
    }
}

//! No label holds text that a caller chose.

use prometheus_client::{
    encoding::text::encode,
    metrics::{counter::Counter, family::Family, gauge::ConstGauge},
    registry::Registry,
};

/// What became of a connection.
#[derive(Clone, Copy)]
pub(crate) enum Outcome {
    Passed,
    Redirected,
    /// Its tenant did not become ready, or it left.
    Unanswered,
    Invalid,
    Unrouted,
    OverLimit,
}

/// In the order of [`Outcome`].
const OUTCOMES: [&str; 6] =
    ["passed", "redirected", "unanswered", "invalid", "unrouted", "over_limit"];

pub(crate) struct Metrics(Family<[(&'static str, &'static str); 1], Counter>);

impl Default for Metrics {
    fn default() -> Self {
        let connections = Family::<_, Counter>::default();
        for outcome in OUTCOMES {
            connections.get_or_create(&[("result", outcome)]).inc_by(0);
        }
        Self(connections)
    }
}

impl Metrics {
    pub(crate) fn count(&self, outcome: Outcome) {
        self.0.get_or_create(&[("result", OUTCOMES[outcome as usize])]).inc();
    }

    pub(crate) fn render(&self, open: usize, pairs: usize) -> Result<String, std::fmt::Error> {
        let gauge = |value: usize| ConstGauge::new(i64::try_from(value).unwrap_or(i64::MAX));
        let mut registry = Registry::with_prefix("sublet_door");
        registry.register("connections", "Connections, by result", self.0.clone());
        registry.register("open_connections", "Connections that are passed or held", gauge(open));
        registry.register("pairs", "Pairs that it stands before", gauge(pairs));
        let mut text = String::new();
        encode(&mut text, &registry).map(|()| text)
    }
}

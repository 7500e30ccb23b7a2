//! Which nodes a tenant sees, and who puts its pods on them.

use serde::Deserialize;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Scheduler {
    #[default]
    Super,
    Tenant,
}

#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Nodes {
    /// Schedulable ones of the pair's pool, whether or not they run its pods.
    pub at_least: usize,
    /// Every node of its pool.
    pub all: bool,
    /// Keys that are shown besides the well-known ones. Each may have one `*`.
    pub labels: Vec<String>,
    pub real_addresses: bool,
    /// Each has a name of its own even if the gateway has only an IP address.
    pub own_names: bool,
}

impl Default for Nodes {
    fn default() -> Self {
        Self {
            at_least: 2,
            all: false,
            labels: Vec::new(),
            real_addresses: false,
            own_names: false,
        }
    }
}

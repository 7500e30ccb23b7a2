//! Copies intent down and status up, for one pair at a time.
//!
//! ```text
//! tenant watches ─┐                                  ┌─▶ write ── gate ──▶ super or tenant
//!                 ├─▶ caches ─▶ queue ─▶ decide ─────┼─▶ wait for another item's event
//! Host (super) ───┘               ▲     (plan, kinds)└─▶ Suspicion ─▶ patroller ─┐
//!                                 └──────────────────── proof ───────────────────┘
//! ```
//!
//! `plan`, `policy` and `kinds` are pure. `engine` and `pair` do the I/O.

mod engine;
mod host;
mod kinds;
mod metrics;
mod metrics_api;
mod pair;
mod permissions;
mod plan;
mod policy;
mod recovery;
mod resources;

pub use crate::{
    host::{Group, Host, Unpaired},
    metrics::{Metrics, PatrolResult},
    metrics_api::{MetricsApi, POD_METRICS, metrics_server_name},
    pair::{
        Difference, Examined, Explanation, Mode, Pair, PairStatus, Place, Standing, State, Stuck, Suspicion, Tenants,
        Tenure, Verdict,
    },
    permissions::{Permission, gateway_permissions, pair_permissions, permissions, recovery_permissions},
    plan::{
        Finding, Item, Side,
        marks::{CLUSTER as KEY_LABEL, TENANTS_CONTAINER, is_copy_of},
    },
    recovery::{Keep, Order, Plan, RecoveryError, Site, Target, Task},
};

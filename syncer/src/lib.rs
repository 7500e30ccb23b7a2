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
mod pair;
mod permissions;
mod plan;
mod policy;
mod recovery;
mod resources;

pub use crate::{
    host::{Host, Unpaired},
    metrics::{Metrics, PatrolResult},
    pair::{Examined, Mode, Pair, Standing, State, Suspicion, Tenants, Verdict},
    permissions::{Permission, permissions, recovery_permissions},
    plan::{Finding, Item, Side},
    recovery::{Keep, Order, Plan, RecoveryError, Site, Target, Task},
};

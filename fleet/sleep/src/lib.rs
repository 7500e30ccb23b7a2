//! Stops and starts a tenant's control plane, for the syncer, the door and the command line alike.
//!
//! This crate is internal to Sublet, and may change in any release.
//!
//! ```text
//! super's Leases ──▶ Records ──▶ Record ─┐              ┌─▶ store the next phase
//!                      └── whose turn ───┼─▶ step::next ┼─▶ scale the workload
//! super's workloads ─▶ Workloads ─ scale ┘              └─▶ probe the API server
//! ```
//!
//! No process is in charge. Each has a [`Sleeper`] for a pair, and takes whatever step is due.
//! Every write names the version that it was decided from, so any can die at any moment.
//! `record`, `step` and `turns` are pure.

mod keys;
mod probe;
mod probe_rate;
mod record;
mod records;
mod sleeper;
mod step;
mod turns;
mod workloads;

pub use crate::{
    keys::server_config,
    record::{Alarm, Cause, Phase, Record, Vigil, Wake},
    records::{Records, permissions},
    sleeper::{Error, Sleeper},
    workloads::workload_permissions,
};

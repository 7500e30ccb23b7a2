//! Starts and stops pairs as the config, the discovered Secrets and the Leases change.
//!
//! ```text
//! config files ─┐                      ┌─ for each super ───────────────────────────┐
//!               ├─ reload ─▶ Wanted ─▶ │ Leases ─▶ this replica's shards ─▶ PairSet │ ─▶ SuperStatus
//! Secrets ──────┘                      └────────────────────────────────────────────┘
//! ```

mod check;
mod connect;
mod discovery;
mod fleet;
mod leases;
mod one_shot;
mod pair_set;
mod questions;
mod reload;
mod replica;
mod serving;
mod sites;
mod sleep;
mod status;
mod status_access;
mod super_status;
mod syncing;
mod tasks;

pub use crate::{
    check::{Checked, check},
    discovery::discover,
    fleet::Fleet,
    one_shot::{ExplainError, explain, patrol},
    replica::Replica,
    sites::{configured_pair, configured_site, former_site},
    status::Status,
};
// Internal: public only for Sublet's command line.
#[doc(hidden)]
pub use crate::{
    check::settings_warnings,
    connect::{ConnectError, Connection, Route, connect},
    one_shot::reason_to_hold,
    questions::QUESTIONS_PATH,
    sites::is_described,
    sleep::{SleepError, put_to_sleep, wake},
};

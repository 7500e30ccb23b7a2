//! One address before the API servers of tenants that may sleep.
//!
//! This crate is internal to Sublet, and may change in any release.
//!
//! ```text
//! a caller ─▶ hello ─▶ routes ─▶ Tenant ─┬─ awake, or soon ─▶ its API server, TLS unopened
//!                        ▲         │     └─ a long wake ────▶ redirect: hold a request, answer 307
//! super's pods ─▶ pods ──┘         └─▶ sublet-sleep: it is in use; wake it
//! ```
//!
//! `routes` and `strangers` are pure. `room` limits connections, and `relay` has tenants take turns.

mod connection;
mod door;
mod hello;
mod metrics;
mod pods;
mod redirect;
mod relay;
mod room;
mod routes;
mod server;
mod strangers;
mod tenant;

pub use crate::server::Server;

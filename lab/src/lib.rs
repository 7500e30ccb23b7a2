//! Real control planes on loopback, for the demo and the tests. None of this is in the shipped binary.
//!
//! ```text
//! Plane (tenant) ◀── Proxy ── Sublet ── Proxy ──▶ Plane (super) ◀── SimulatedNodes, Provisioner
//!  etcd, API server,  optional,                    etcd, API server,
//!  controller manager injects faults               controller manager, scheduler
//! ```

mod api;
mod http;
mod nodes;
mod pki;
mod plane;
mod programs;
mod provisioner;
mod proxy;
mod sandbox;
mod sublet;
mod wait;
mod webhook;

pub use crate::{
    api::{Api, Refusal, name_of},
    http::Request,
    nodes::{EXIT, HOLD, SimulatedNodes},
    plane::{Options, Plane},
    programs::program,
    provisioner::{DATA, Provisioner},
    proxy::{Exchange, Fault, Proxy},
    sandbox::Sandbox,
    sublet::Sublet,
    wait::wait_for,
    webhook::Webhook,
};

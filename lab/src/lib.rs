//! Real control planes on loopback, for the demo, the tests and the benchmarks. None of this is in
//! the shipped binary.
//!
//! ```text
//! Plane (tenant) ◀── Proxy ── Sublet ── Proxy ──▶ Plane (super) ◀── SimulatedNodes, Provisioner
//!  etcd, API server,  optional,                    etcd, API server,
//!  controller manager injects faults               controller manager, scheduler
//! ```

mod api;
mod caller;
pub mod checkout;
mod command;
mod debian;
mod forwarder;
mod helm;
mod http;
mod image;
mod nodes;
mod pki;
mod plane;
mod programs;
mod prometheus;
mod provisioner;
mod proxy;
mod real_node;
mod sandbox;
mod scaled_plane;
mod sublet;
mod testbed;
mod tunnel;
mod usage;
mod wait;
mod webhook;

pub use crate::{
    api::{Api, Refusal, name_of},
    caller::Caller,
    command::{installed, output_of},
    debian::nginx,
    forwarder::{Forwarder, connect_from},
    helm::Helm,
    http::Request,
    image::Image,
    nodes::{EXIT, HOLD, SimulatedNodes, status_of},
    pki::{Authority, Identity, loopback_server},
    plane::{Options, Plane, kubeconfig},
    programs::{PREVIOUS_VERSION, is_oldest, previous_program, program},
    prometheus::{Prometheus, promtool},
    provisioner::{DATA, Provisioner},
    proxy::{Exchange, Fault, Hold, Proxy},
    real_node::{Enclosure, RealNode},
    sandbox::{Process, Sandbox, free_port},
    scaled_plane::ScaledPlane,
    sublet::Sublet,
    testbed::{SleepingTenant, Testbed},
    tunnel::Tunnel,
    usage::{CPU, SimulatedUsage},
    wait::wait_for,
    webhook::Webhook,
};

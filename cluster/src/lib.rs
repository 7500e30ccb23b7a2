//! One Kubernetes API server. Nothing here knows of pairs.
//!
//! ```text
//! transport ── Client ──┬── Watch ──▶ Cache ──▶ Change     what the server has
//!                       ├── get, list                      live reads; the only proof of absence
//!                       └── Write                          every one carries its preconditions
//! ```
//!
//! Objects travel as JSON, compressed in a cache, so that fields which Sublet does not know
//! survive.

mod allowance;
mod backlog;
mod backoff;
mod cache;
mod client;
mod cpu;
mod discovery;
mod error;
mod head;
mod object;
mod page_size;
mod plain;
mod pod_addresses;
mod rate_limit;
mod relay;
mod resource;
mod transport;
mod watch;
mod write;

pub use crate::{
    backoff::backoff,
    cache::{Cache, Change},
    client::{Client, Selector},
    error::{Class, Error, Printable},
    head::Head,
    object::{Object, Summarize},
    relay::{Relay, Relayed},
    resource::{Key, Resource, Served},
    watch::{Health, Sink, Watch},
    write::{Verb, Write},
};
// Internal: public only for Sublet's other crates, as is every hidden method that is no old name.
#[doc(hidden)]
pub use crate::{
    backlog::has_backlog,
    backoff::backoff_with,
    cpu::CpuShare,
    pod_addresses::{PodAddresses, Recency},
};

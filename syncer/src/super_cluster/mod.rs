//! One super, as its pairs share it: one client, one watch for each resource, one pool of workers.
//!
//! ```text
//!  a pair's needs ─▶ Subscription ─┐               ┌─▶ that pair's ChangeHandler
//!  another's ──────▶ Subscription ─┴─▶ SharedWatch ┴─▶ the other's
//!                                      selects what all of them need
//! ```
//!
//! A pair that joins waits for a list of its own copies, and the watches go on meanwhile (rule 12).

mod address_holders;
mod cluster;
mod compaction;
mod extras;
mod handler;
mod needs;
mod node_usage;
mod notices;
pub(crate) mod probe;
mod selection;
mod shared_watch;
mod subscription;

pub use self::cluster::SuperCluster;
pub(crate) use self::{
    cluster::Member,
    handler::{ChangeHandler, ObservedEvent},
    shared_watch::SharedWatch,
    subscription::Subscription,
};

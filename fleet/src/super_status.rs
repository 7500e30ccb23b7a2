//! What the routes show of one super.

use std::sync::Arc;

use sublet_syncer::{Pair, SuperCluster};

use crate::{Replica, sleep::Rhythm};

#[derive(Default, Clone)]
pub(crate) struct SuperStatus {
    pub super_cluster: Option<Arc<SuperCluster>>,
    pub pairs: Vec<Arc<Pair>>,
    /// Of those that may sleep.
    pub rhythms: Vec<Arc<Rhythm>>,
    /// By shard.
    pub holders: Vec<Option<Replica>>,
    /// With which the replicas ask each other.
    pub password: Option<Box<str>>,
    /// Why the Leases cannot be read or written.
    pub trouble: Option<String>,
    /// It stays so, since a replica that is not ready is also taken out of the gateway's Service.
    pub was_ready: bool,
}

impl SuperStatus {
    pub(crate) fn is_ready(&self) -> bool {
        match &self.super_cluster {
            _ if self.was_ready => true,
            Some(cluster) => cluster.has_listed(),
            // A standby is ready once it has seen who is active.
            None => self.holders.iter().any(Option::is_some),
        }
    }
}

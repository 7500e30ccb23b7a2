use std::sync::Arc;

use parking_lot::Mutex;

use crate::{
    caches::{Caches, LiveReader},
    decider::Decider,
    item_state::ItemStates,
    writer::Writer,
};

pub(crate) struct Inspector {
    pub caches: Arc<Caches>,
    pub live: Arc<LiveReader>,
    pub states: Arc<ItemStates>,
    pub decider: Arc<Decider>,
    /// Only asked about the quota, and what it would refuse.
    pub writer: Arc<Writer>,
    /// Of the tenant's Kubernetes.
    pub version: Mutex<Option<String>>,
}

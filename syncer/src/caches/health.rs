//! Whether a set of watches can be decided from.

use std::sync::Arc;

use sublet_cluster::{Health, Watch};

/// The worst of them: failing, or else listing.
pub(super) fn of_all(healths: impl IntoIterator<Item = Health>) -> Health {
    let mut worst = Health::Live;
    for health in healths {
        match health {
            Health::Failing(_) => return health,
            Health::Listing => worst = Health::Listing,
            Health::Live => {}
        }
    }
    worst
}

pub(super) fn of_watch(watch: &Watch) -> Health {
    match watch.health() {
        // Its definition may be missing, which stops only that kind.
        Health::Failing(_) if watch.resource().may_be_missing() => Health::Live,
        health => health,
    }
}

/// Of a shared watch that may not have this pair's objects yet.
pub(super) fn of_subscription(
    watch: &Watch,
    is_ready: bool,
    list_error: impl FnOnce() -> Option<Arc<str>>,
) -> Health {
    match of_watch(watch) {
        Health::Live if !is_ready => list_error().map_or(Health::Listing, Health::Failing),
        health => health,
    }
}

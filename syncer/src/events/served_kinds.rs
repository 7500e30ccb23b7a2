//! Follows the definitions of a pair's custom kinds as they come, change and go.

use std::{collections::HashMap, convert::Infallible};

use sublet_cluster::{Cache, Watch};
use sublet_plan::{Dependency, Direction, Kind, Side};

use crate::{
    caches::Caches,
    gate::{Access, Gate},
    item_state::ItemStates,
    queue::Priority,
};

pub(crate) async fn follow_served_kinds(
    caches: &Caches,
    gate: &Gate,
    states: &ItemStates,
) -> Infallible {
    let custom = || caches.kinds.iter().filter(|kind| kind.in_super.may_be_missing());
    if custom().next().is_none() {
        return std::future::pending().await;
    }
    // Each kind's count of lists when it was last served, or `None` once it is known not to be.
    let mut listings = HashMap::new();
    let mut changes = gate.states();
    loop {
        // Super decides which version is spoken, and the tenant's watch has to follow.
        caches.tenant.iter().map(Cache::watch).for_each(Watch::relist_if_outdated);
        states.withdrawals.wake([Dependency::served_kinds()]);
        if gate.access() == Access::Open {
            for kind in custom() {
                let lists = caches
                    .not_serving(kind)
                    .is_none()
                    .then(|| watches(caches, kind).map(Watch::lists).sum::<u64>());
                let before = listings.insert(kind.name, lists);
                if before != Some(lists) {
                    changed(caches, states, kind, before.is_none());
                }
            }
        }
        let _ = changes.changed().await;
    }
}

fn watches<'a>(caches: &'a Caches, kind: &'a Kind) -> impl Iterator<Item = &'a Watch> {
    [Side::Tenant, Side::Super]
        .into_iter()
        .filter_map(|side| caches.cache(side, kind.in_super))
        .map(Cache::watch)
}

fn changed(caches: &Caches, states: &ItemStates, kind: &Kind, is_first_look: bool) {
    match caches.not_serving(kind) {
        // It is usual for an older server, and `sublet check` names a missing permission.
        Some(_) if kind.in_super.is_optional() => {}
        Some(side) => {
            let health = caches.cache(side, kind.in_super).map(|cache| cache.watch().health());
            let pair = caches.name();
            tracing::warn!(
                pair,
                kind = kind.name,
                ?side,
                ?health,
                "a kind is not synced until it is served"
            );
        }
        None if is_first_look => {}
        None => {
            for item in caches.items(kind) {
                // What the old definition refused, the new one may not.
                states.with(&item, |state| state.retries.clear());
                states.queue.push(&item, Direction::Down, Priority::Background);
            }
        }
    }
    states.wake(Dependency::served_kinds());
}

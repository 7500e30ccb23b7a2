//! What a tenant's set of caches and a super's have in common.

use std::{convert::Infallible, sync::Arc};

use futures::{StreamExt, stream::FuturesUnordered};
use sublet_cluster::{Cache, Change, Error, Health, Resource, Watch};

use crate::plan::marks::Summary;

pub(crate) async fn run(
    caches: &[Cache<Summary>],
    on_change: impl Fn(&Resource, &Change<'_, Summary>) + Send + Sync,
) -> Infallible {
    let on_change = &on_change;
    let each = caches.iter().map(|cache| cache.run(move |change| on_change(cache.watch().resource(), &change)));
    match each.collect::<FuturesUnordered<_>>().next().await {
        Some(never) => never,
        None => std::future::pending().await,
    }
}

/// `Ok` if all are live. Otherwise why one is failing, or `None` if they are only listing.
pub(crate) fn health<'a>(watches: impl IntoIterator<Item = &'a Watch>) -> Result<(), Option<Arc<str>>> {
    let mut all_live = true;
    for watch in watches {
        match watch.health() {
            Health::Failing(why) => return Err(Some(why)),
            Health::Listing => all_live = false,
            Health::Live => {}
        }
    }
    if all_live { Ok(()) } else { Err(None) }
}

pub(crate) async fn probe(cache: &Cache<Summary>, cluster: &str) -> Result<(), Error> {
    if cache.watch().refill_if_behind().await? {
        tracing::warn!(
            cluster,
            kind = &*cache.watch().resource().kind,
            "a cache had fallen behind, and is being refilled"
        );
    }
    Ok(())
}

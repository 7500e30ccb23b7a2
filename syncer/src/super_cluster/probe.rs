//! Lists anew the caches of a cluster where one has silently fallen behind.

use std::{convert::Infallible, sync::Arc, time::Duration};

use futures::future::join_all;
use sublet_cluster::{Error, Watch};

use super::{cluster::SuperCluster, shared_watch::SharedWatch};

impl SuperCluster {
    /// For while no pair patrols. Taking access back, and waking a tenant, need these caches most then.
    #[doc(hidden)]
    pub async fn probe_every(&self, period: Duration) -> Infallible {
        loop {
            tokio::time::sleep(period).await;
            if let Err(error) = self.probe(&self.membership().watches, period).await {
                tracing::debug!(%error, "cannot check super's caches; will retry");
            }
        }
    }

    /// Those that were looked at within `recent` are left out.
    pub(crate) async fn probe(
        &self,
        watches: &[Arc<SharedWatch>],
        recent: Duration,
    ) -> Result<(), Error> {
        let all = watches.iter().map(|shared| {
            let watch = shared.cache.watch();
            shared.probe_unless_within(
                recent,
                look(watch, &self.config.name, watch.relist_if_behind()),
            )
        });
        conclude(join_all(all.collect::<Vec<_>>()).await, || self.relist_all())
    }
}

/// Returns whether `probe` found the watch to have fallen behind.
pub(crate) async fn look(
    watch: &Watch,
    cluster: &str,
    probe: impl Future<Output = Result<bool, Error>>,
) -> Result<bool, Error> {
    // One that is being listed, or whose kind is missing, cannot be behind.
    if !watch.is_current() {
        return Ok(false);
    }
    match probe.await {
        Ok(true) => {
            let kind = &*watch.resource().kind;
            tracing::warn!(cluster, kind, "a cache had fallen behind, and is being listed again");
            Ok(true)
        }
        Err(_) if watch.resource().may_be_missing() => Ok(false),
        result => result,
    }
}

/// What has happened to one of a cluster's caches may have happened to the others.
pub(crate) fn conclude(
    looks: Vec<Result<bool, Error>>,
    relist_all: impl FnOnce(),
) -> Result<(), Error> {
    if looks.iter().any(|look| matches!(look, Ok(true))) {
        relist_all();
    }
    looks.into_iter().try_for_each(|look| look.map(drop))
}

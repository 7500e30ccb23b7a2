//! Finds out whether a watch has silently fallen behind (rule 3), and relists if so. Each way takes
//! one request, however many objects there are.

use std::{convert::Infallible, time::Duration};

use futures::StreamExt;
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

use super::{Health, OVERRUN, Opened, Sink, Watch, event::Event};
use crate::{Class, Error};

/// How long a live watch may take to deliver what a probe has seen.
const CATCH_UP: Duration = Duration::from_secs(2);

impl Watch {
    /// Looks for a restore of the server and for a stalled watch. Returns whether it found one.
    pub async fn relist_if_behind(&self) -> Result<bool, Error> {
        self.relist_if(async |from| {
            let current = self.servers_version().await?;
            Ok(current < from || (current > from && self.misses_changes_since(from).await?))
        })
        .await
    }

    #[doc(hidden)]
    pub async fn refill_if_behind(&self) -> Result<bool, Error> {
        self.relist_if_behind().await
    }

    /// Like [`Self::run`], for a watch that no patrol looks at.
    #[doc(hidden)]
    pub async fn run_probed(&self, sink: &impl Sink, period: impl Fn() -> Duration) -> Infallible {
        let probing = async {
            loop {
                sleep(period()).await;
                if self.health() == Health::Live
                    && Box::pin(self.relist_if_behind()).await.unwrap_or_default()
                {
                    let kind = &*self.resource.kind;
                    tracing::warn!(kind, "a cache had fallen behind, and is being listed again");
                }
            }
        };
        tokio::select! {
            never = self.run(sink) => never,
            never = probing => never,
        }
    }

    /// For a watch that is not probed, while others of its server are. After a restore it would be
    /// silent until the server's version had passed its own.
    #[doc(hidden)]
    pub async fn relist_at_each(&self, signal: &watch::Sender<()>) -> Infallible {
        let mut signals = signal.subscribe();
        loop {
            let _ = signals.changed().await;
            self.relist();
        }
    }

    /// By the server's version, which is lower after a restore.
    #[doc(hidden)]
    pub async fn relist_if_restored(&self) -> Result<bool, Error> {
        self.relist_if(async |from| Ok(self.servers_version().await? < from)).await
    }

    /// By a second, brief watch from where this one stands.
    #[doc(hidden)]
    pub async fn relist_if_stalled(&self) -> Result<bool, Error> {
        self.relist_if(async |from| self.misses_changes_since(from).await).await
    }

    /// `is_behind` is given the version that the watch has reached.
    async fn relist_if(
        &self,
        is_behind: impl AsyncFnOnce(u64) -> Result<bool, Error>,
    ) -> Result<bool, Error> {
        let lists = self.lists();
        // What a list has replaced meanwhile says nothing of the watch.
        let is_behind = is_behind(self.version()).await? && self.lists() == lists;
        if is_behind {
            self.relist();
        }
        Ok(is_behind)
    }

    async fn misses_changes_since(&self, from: u64) -> Result<bool, Error> {
        let selector = self.selectors.borrow().followed.clone();
        let has_changes = match self.open(&selector, from, 1).await {
            // A probe that never ends has stalled, as this watch may have.
            Ok(probe) => timeout(OVERRUN, shows_change(probe)).await.unwrap_or(true),
            Err(error) if error.class() == Class::Expired => true,
            Err(error) => return Err(error),
        };
        if !has_changes {
            return Ok(false);
        }
        if self.version() == from {
            sleep(CATCH_UP).await;
        }
        Ok(self.version() == from)
    }
}

async fn shows_change(mut probe: Opened) -> bool {
    while let Some(Ok(line)) = probe.lines.next().await {
        if !matches!(Event::<()>::read(&line), Ok(Event::Bookmark(_))) {
            return true;
        }
    }
    false
}

//! The watches that only a running syncer needs, and that no pair waits for.

use std::convert::Infallible;

use sublet_cluster::{Cache, Change, Health, Object, Resource, Selector, Sink, Watch};
use sublet_plan::{
    guards::quota,
    resources::{EVENTS, QUOTAS},
};
use tokio::sync::watch;

use super::{cluster::SuperCluster, compaction, handler::ObservedEvent};

impl SuperCluster {
    /// Watches Events to mirror, quotas that come free, and pairs that leave.
    pub async fn watch_extras(&self) -> Infallible {
        let health = watch::Sender::new(());
        let watch = |resource: &Resource| {
            Watch::new(self.client.clone(), resource.clone(), Selector::default(), health.clone())
        };
        let events = watch(&EVENTS);
        let quotas = Cache::new(watch(&QUOTAS));
        let router = EventRouter(self);
        tokio::select! {
            never = events.run(&router) => never,
            never = quotas.run(|change| self.quota_changed(&change)) => never,
            never = events.relist_at_each(&self.fell_behind) => never,
            never = quotas.watch().relist_at_each(&self.fell_behind) => never,
            never = self.report_failures([&events, quotas.watch()], health.subscribe()) => never,
            never = compaction::when_pairs_leave(self) => never,
            never = compaction::after_bursts(self) => never,
        }
    }

    async fn report_failures(
        &self,
        watches: [&Watch; 2],
        mut health: watch::Receiver<()>,
    ) -> Infallible {
        loop {
            let _ = health.changed().await;
            for watch in watches {
                if let Health::Failing(error) = watch.health() {
                    tracing::warn!("super" = self.config.name, %error, "syncing goes on without this watch");
                }
            }
        }
    }

    fn quota_changed(&self, change: &Change<'_, ()>) {
        let json = |quota: Option<&Object<()>>| {
            quota.and_then(|quota| quota.json().ok()).unwrap_or_default()
        };
        if let Some(namespace) = change.old.map(|old| old.key.namespace())
            && let Some(owner) = self.owner_of(namespace)
            && quota::is_freed(&json(change.old), &json(change.new))
        {
            owner.quota_freed_in(namespace);
        }
    }
}

/// Passes Events on without keeping them.
struct EventRouter<'a>(&'a SuperCluster);

impl EventRouter<'_> {
    fn pass_on(&self, event: Object<()>, listed: bool) {
        if let Some(owner) = self.0.owner_of(event.key.namespace()) {
            owner.event_observed(ObservedEvent { event, listed });
        }
    }
}

impl Sink for EventRouter<'_> {
    type Summary = ();

    fn listed(&self, event: Object<()>) {
        self.pass_on(event, true);
    }

    fn changed(&self, event: Object<()>) {
        self.pass_on(event, false);
    }
}

//! One resource of super's, watched once for all the pairs that need it.

use std::{
    collections::HashMap,
    convert::Infallible,
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::{Mutex, RwLock};
use sublet_cluster::{
    Cache, Change, Client, CpuShare, Error, Key, Resource, Selector, Watch, backoff,
};
use sublet_config::PairKey;
use sublet_plan::{
    Dependency, HostClaim, HostClaims, NodeRanges, Summary, key_label,
    kinds::{node, token},
    resources::{INGRESSES, NAMESPACES, NODES, SECRETS},
};
use tokio::{sync::watch, time::Instant};

use super::{
    handler::ChangeHandler,
    needs::{Scope, Watched},
    selection::Selection,
    subscription::Subscription,
};

const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(super) struct Subscriber {
    pub subscription: Arc<Subscription>,
    pub handler: Weak<dyn ChangeHandler>,
}

#[derive(Default)]
pub(super) struct Subscribers {
    /// By the pair's key.
    by_key: HashMap<Box<str>, Subscriber>,
    /// Those that hear of every object.
    of_everything: Vec<Subscriber>,
    /// No pair of the super is on another replica.
    is_everyone: bool,
}

impl Subscribers {
    pub(super) fn new(all: Vec<Subscriber>, is_everyone: bool) -> Self {
        let (of_everything, others): (_, Vec<_>) =
            all.into_iter().partition(|it| it.subscription.wants_everything());
        let by_key =
            others.into_iter().map(|it| (it.subscription.key.as_str().into(), it)).collect();
        Self { by_key, of_everything, is_everyone }
    }

    fn iter(&self) -> impl Iterator<Item = &Subscriber> {
        self.by_key.values().chain(&self.of_everything)
    }

    fn selection(&self) -> Selection {
        let only_copies =
            self.iter().all(|subscriber| subscriber.subscription.scope() == Scope::Copies);
        // With no pair at all, namespaces are still watched for the keys that have none.
        if !only_copies || self.by_key.is_empty() {
            return Selection::All;
        }
        Selection::of_keys(self.by_key.keys().cloned().collect(), self.is_everyone)
    }
}

pub(crate) struct SharedWatch {
    pub watched: Watched,
    pub cache: Cache<Summary>,
    subscribers: watch::Sender<Arc<Subscribers>>,
    /// What the cache has in full, for as long as its watch is live.
    covered: Mutex<Selection>,
    /// Why the objects of those who joined cannot be listed.
    list_error: Mutex<Option<Arc<str>>>,
    node_ranges: Arc<RwLock<NodeRanges>>,
    pub(super) host_claims: RwLock<HostClaims>,
    last_probe: tokio::sync::Mutex<Option<Instant>>,
}

impl SharedWatch {
    pub(super) fn new(
        watched: Watched,
        client: Arc<Client>,
        health: watch::Sender<()>,
        node_ranges: Arc<RwLock<NodeRanges>>,
    ) -> Self {
        let cache =
            Cache::new(Watch::new(client, watched.resource.clone(), Selector::default(), health));
        Self {
            cache: if *watched.resource == SECRETS {
                cache.trimming(token::without_tokens)
            } else {
                cache
            },
            watched,
            subscribers: watch::Sender::default(),
            covered: Selection::Keys([].into()).into(),
            list_error: Mutex::default(),
            node_ranges,
            host_claims: RwLock::default(),
            last_probe: None.into(),
        }
    }

    /// Whether it watches this one object and no other.
    pub(crate) fn is_only_of(&self, resource: &Resource, key: &Key) -> bool {
        self.watched.only.as_ref() == Some(key) && self.watched.resource == resource
    }

    pub(super) fn set_subscribers(&self, subscribers: Subscribers) {
        self.subscribers.send_replace(Arc::new(subscribers));
    }

    /// Has the subscription's pair shown the objects in its namespaces that lack its label, too.
    pub(crate) fn include_unlabelled(&self, subscription: &Subscription) -> bool {
        let is_more = subscription.include_unlabelled();
        if is_more {
            self.subscribers.send_modify(|_| {});
        }
        is_more
    }

    pub(crate) fn list_error(&self) -> Option<Arc<str>> {
        self.list_error.lock().clone()
    }

    /// All of it runs in one task, so that no change comes between a step of the replay and the
    /// next.
    pub(super) async fn run(&self) -> Infallible {
        let first = self.subscribers.borrow().selection();
        self.cache.watch().select(&self.selector(first.labels()));
        // If it has run before, it must not pass for live until it has listed.
        self.cache.watch().relist();
        *self.covered.lock() = first.clone();
        tokio::select! {
            biased;
            never = self.cache.run(|change| self.route(&change)) => never,
            never = self.admit_subscribers() => never,
            never = self.follow_selection(first) => never,
        }
    }

    fn selector(&self, labels: String) -> Selector {
        if let Some(key) = &self.watched.only {
            return Selector::only(key);
        }
        let parts = [labels].into_iter().chain(self.watched.without.clone());
        let parts: Vec<_> = parts.filter(|part| !part.is_empty()).collect();
        Selector { labels: parts.join(","), ..Selector::default() }
    }

    fn route(&self, change: &Change<'_, Summary>) {
        let Some(key) = change.new.or(change.old).map(|object| &object.key) else { return };
        let resource = self.watched.resource;
        let subscribers = self.subscribers.borrow().clone();
        let shared = if *resource == NODES { self.follow_node(change) } else { Vec::new() };
        for handler in
            subscribers.of_everything.iter().filter_map(|subscriber| subscriber.handler.upgrade())
        {
            handler.offer_changed(resource, change);
            if !shared.is_empty() {
                handler.shared_index_changed(&shared);
            }
        }
        if self.may_name_hosts() {
            self.follow_host_claims(change, &subscribers);
        }
        let owner =
            PairKey::candidates(self.namespace_of(key)).find_map(|key| subscribers.by_key.get(key));
        if let Some(Subscriber { subscription, handler }) = owner
            && subscription.hears_of(key)
            && let Some(handler) = handler.upgrade()
        {
            handler.copy_changed(resource, change);
        }
    }

    fn namespace_of<'a>(&self, key: &'a Key) -> &'a str {
        if *self.watched.resource == NAMESPACES { key.name() } else { key.namespace() }
    }

    /// Returns what has changed of all that pairs share about nodes.
    fn follow_node(&self, change: &Change<'_, Summary>) -> Vec<Dependency> {
        let mut changed = Vec::new();
        let [old, new] =
            [change.old, change.new].map(|node| node.map(NodeRanges::of_node).unwrap_or_default());
        if old != new {
            self.node_ranges.write().replace(&old, &new);
            changed.push(Dependency::node_ranges());
        }
        if node::takes_other_pods(change.old, change.new) {
            changed.push(Dependency::pool());
        }
        changed
    }

    pub(super) fn may_name_hosts(&self) -> bool {
        *self.watched.resource == INGRESSES || self.watched.resource.is_custom()
    }

    fn follow_host_claims(&self, change: &Change<'_, Summary>, subscribers: &Subscribers) {
        let claims = |copy| HostClaim::of_copy(copy, *self.watched.resource == INGRESSES);
        let [old, new] = [change.old, change.new].map(|copy| copy.map(claims).unwrap_or_default());
        if old == new {
            return;
        }
        self.host_claims.write().replace(&old, &new);
        let mut changed: Vec<_> =
            old.iter().chain(&new).flat_map(HostClaim::dependencies).collect();
        changed.sort_unstable();
        changed.dedup();
        for handler in subscribers.iter().filter_map(|subscriber| subscriber.handler.upgrade()) {
            handler.shared_index_changed(&changed);
        }
    }

    /// Tells each new subscriber of the objects that the cache already has of its.
    async fn admit_subscribers(&self) -> Infallible {
        let cpu = CpuShare::unlimited();
        let mut changes = self.subscribers.subscribe();
        loop {
            let subscribers = changes.borrow_and_update().clone();
            self.show_coverage();
            for subscriber in subscribers.iter() {
                while !subscriber.subscription.is_replayed() {
                    cpu.run(|| self.replay_next(subscriber));
                    cpu.pace().await;
                }
            }
            let _ = changes.changed().await;
        }
    }

    fn replay_next(&self, Subscriber { subscription, handler }: &Subscriber) {
        if subscription.wants_everything() {
            return subscription.replayed(None);
        }
        let Some(handler) = handler.upgrade() else {
            return subscription.replayed(None);
        };
        let start = if *self.watched.resource == NAMESPACES { "/" } else { "" };
        let prefix = format!("{start}{}-", subscription.key);
        let next = self.cache.next_starting_with(&prefix, subscription.last_replayed().as_ref());
        subscription.replayed(next.as_ref().map(|object| object.key.clone()));
        if let Some(object) = next {
            let change = Change { old: None, new: Some(&*object), deleted: None, listed: true };
            handler.copy_changed(self.watched.resource, &change);
        }
    }

    /// Keeps the watch's selector in step with its subscribers. `selected` is what it starts with.
    async fn follow_selection(&self, mut selected: Selection) -> Infallible {
        let mut changes = self.subscribers.subscribe();
        let mut failures = 0;
        loop {
            let wanted = changes.borrow_and_update().selection();
            if wanted == selected && wanted == *self.covered.lock() {
                let _ = changes.changed().await;
                continue;
            }
            let result = self.reselect(&selected, &wanted).await;
            selected = wanted;
            let error = result
                .as_ref()
                .err()
                .map(|error| format!("cannot list {}: {error}", self.watched.resource.plural));
            *self.list_error.lock() = error.map(Into::into);
            self.show_coverage();
            failures = if result.is_ok() { 0 } else { failures + 1 };
            if let Err(error) = result {
                let pause = backoff(failures, FIRST_RETRY, LAST_RETRY);
                tokio::time::sleep(pause.max(error.class().retry_after().unwrap_or_default()))
                    .await;
            }
        }
    }

    async fn reselect(&self, selected: &Selection, wanted: &Selection) -> Result<(), Error> {
        // A pair that comes back meanwhile must not count on what is being dropped.
        let kept = self.covered.lock().intersection(wanted);
        *self.covered.lock() = kept.clone();
        let added = wanted.labels_beyond(&kept).map(|labels| self.selector(labels));
        let route = |change: Change<'_, Summary>| self.route(&change);
        let listed =
            self.cache.reselect(&self.selector(wanted.labels()), added.as_ref(), route).await;
        if selected.labels_beyond(wanted).is_some() {
            self.cache.evict(|object| !wanted.selects(key_label(object).as_deref()), route).await;
        }
        listed?;
        *self.covered.lock() = wanted.clone();
        Ok(())
    }

    fn show_coverage(&self) {
        let subscribers = self.subscribers.borrow().clone();
        let covered = self.covered.lock();
        let has_error = self.list_error.lock().is_some();
        for Subscriber { subscription, .. } in subscribers.iter() {
            subscription.cover(&covered);
            if has_error && !subscription.is_ready() {
                subscription.notify();
            }
        }
    }

    /// Runs `probe`, unless another pair's patrol has within `recent`. Returns whether the cache
    /// was behind.
    pub(crate) async fn probe_unless_within(
        &self,
        recent: Duration,
        probe: impl Future<Output = Result<bool, Error>>,
    ) -> Result<bool, Error> {
        let mut last = self.last_probe.lock().await;
        if last.is_some_and(|last| last.elapsed() < recent) {
            return Ok(false);
        }
        // One that fails counts too, or each pair would wait for all the others to repeat it.
        let was_behind = probe.await;
        *last = Some(Instant::now());
        was_behind
    }
}

//! Which pairs a super serves here, and so which watches run.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    convert::Infallible,
    sync::{Arc, Weak},
};

use parking_lot::{Mutex, RwLock};
use sublet_cluster::Client;
use sublet_config::PairKey;
use sublet_plan::{
    Dependency, HostClaims, Kinds, NodeRanges, NodeUsage, Settings, resources::NAMESPACES,
};
use tokio::{
    sync::watch,
    task::{AbortHandle, JoinSet},
    time::Instant,
};

use super::{
    address_holders::AddressHolders,
    handler::ChangeHandler,
    needs::{self, Watched},
    shared_watch::{SharedWatch, Subscriber, Subscribers},
    subscription::Subscription,
};
use crate::{queue::Share, state::Mode};

/// One super, as its pairs share it.
pub struct SuperCluster {
    pub(crate) config: sublet_config::Super,
    pub(crate) client: Arc<Client>,
    pub(crate) mode: Mode,
    pub(crate) shares: Arc<[Share; 2]>,
    pub(crate) node_ranges: Arc<RwLock<NodeRanges>>,
    pub(crate) address_holders: AddressHolders,
    pub(crate) node_usage: RwLock<Option<Arc<NodeUsage>>>,
    pub(super) wants_node_usage: watch::Sender<bool>,
    /// When a dry run last showed that Pod Security is enforced, and the count of lists then.
    pub(crate) pod_security_seen: Mutex<Option<(Instant, u64)>>,
    /// Signalled when the health of any watch changes.
    pub(crate) health: watch::Sender<()>,
    /// Signalled when a cache was found to have fallen behind.
    pub(super) fell_behind: watch::Sender<()>,
    pub(super) namespaces: Arc<SharedWatch>,
    /// Every watch that some pair still has, whether or not that is a member yet.
    watches: Mutex<Vec<Weak<SharedWatch>>>,
    pub(super) membership: watch::Sender<Arc<Membership>>,
    reserved_taints: RwLock<ReservedTaints>,
}

#[derive(Clone)]
pub(crate) struct ReservedTaints {
    pub keys: Arc<BTreeSet<String>>,
    /// Rises when they change.
    pub generation: u64,
}

/// A pair that is served here.
pub(crate) struct Member<'a> {
    pub key: &'a PairKey,
    pub handler: Weak<dyn ChangeHandler>,
    pub subscriptions: &'a [(Arc<SharedWatch>, Arc<Subscription>)],
}

#[derive(Default)]
pub(super) struct Membership {
    /// By the pair's key.
    pub handlers: HashMap<Box<str>, Weak<dyn ChangeHandler>>,
    /// Those that should run.
    pub watches: Vec<Arc<SharedWatch>>,
    /// The keys of all of the super's pairs, on any replica. `None` while some may still be
    /// discovered.
    pub known_keys: Option<HashSet<String>>,
}

impl SuperCluster {
    /// It serves the pairs that [`Self::regroup`] names, whichever are given here.
    pub fn new(
        config: &sublet_config::Super,
        _pairs: &[&sublet_config::Pair],
        mode: Mode,
    ) -> Arc<Self> {
        let client = Arc::new(Client::new(config.credentials.kube(), config.qps));
        let health = watch::Sender::new(());
        let node_ranges = Arc::<RwLock<NodeRanges>>::default();
        let namespaces = SharedWatch::new(
            Watched::whole(&NAMESPACES),
            client.clone(),
            health.clone(),
            node_ranges.clone(),
        );
        let namespaces = Arc::new(namespaces);
        let membership = Membership { watches: vec![namespaces.clone()], ..Membership::default() };
        Arc::new(Self {
            config: config.clone(),
            client,
            mode,
            shares: Arc::default(),
            node_ranges,
            address_holders: AddressHolders::default(),
            node_usage: RwLock::default(),
            wants_node_usage: watch::Sender::default(),
            pod_security_seen: Mutex::default(),
            health,
            fell_behind: watch::Sender::default(),
            watches: vec![Arc::downgrade(&namespaces)].into(),
            namespaces,
            membership: watch::Sender::new(Arc::new(membership)),
            reserved_taints: ReservedTaints { keys: config.reserved_taints.clone(), generation: 0 }
                .into(),
        })
    }

    /// It starts whatever watches its pairs need, so it suits any.
    #[doc(hidden)]
    pub fn suits(&self, _pairs: &[&sublet_config::Pair]) -> bool {
        true
    }

    /// Internal to Sublet: for other requests, on the same connections and within the same rate.
    #[doc(hidden)]
    pub fn client(&self) -> Arc<Client> {
        self.client.clone()
    }

    /// Has every pair look at its gate again.
    pub fn wake(&self) {
        self.health.send_replace(());
    }

    /// A pair's tolerations reserve taints, so these change as pairs come and go.
    #[doc(hidden)]
    pub fn reserve_taints(&self, keys: &Arc<BTreeSet<String>>) {
        let mut reserved = self.reserved_taints.write();
        if reserved.keys == *keys {
            return;
        }
        *reserved = ReservedTaints { keys: keys.clone(), generation: reserved.generation + 1 };
        drop(reserved);
        self.tell_pairs(&[Dependency::reserved_taints()]);
    }

    pub(super) fn tell_pairs(&self, changed: &[Dependency]) {
        for handler in self.membership().handlers.values().filter_map(Weak::upgrade) {
            handler.shared_index_changed(changed);
        }
    }

    pub(crate) fn reserved_taints(&self) -> ReservedTaints {
        self.reserved_taints.read().clone()
    }

    pub fn has_listed(&self) -> bool {
        let membership = self.membership();
        let mut watches = membership.watches.iter().map(|shared| shared.cache.watch());
        watches.all(|watch| watch.version() > 0 || watch.resource().may_be_missing())
    }

    pub async fn listed(&self) {
        let mut health = self.health.subscribe();
        let mut membership = self.membership.subscribe();
        while !self.has_listed() || self.membership().known_keys.is_none() {
            tokio::select! {
                _ = health.changed() => {}
                _ = membership.changed() => {}
            }
        }
    }

    pub(super) fn membership(&self) -> Arc<Membership> {
        self.membership.borrow().clone()
    }

    /// Rises when super may have been restarted.
    pub(crate) fn lists(&self) -> u64 {
        self.namespaces.cache.watch().lists()
    }

    pub(crate) fn is_host_taken(&self, host: &str, pair: &PairKey) -> bool {
        let membership = self.membership();
        let watches = membership.watches.iter().filter(|watch| watch.may_name_hosts());
        let claims: Vec<_> = watches.map(|watch| watch.host_claims.read_recursive()).collect();
        HostClaims::is_taken(
            &claims.iter().map(|it| &**it).collect::<Vec<_>>(),
            host,
            pair.as_str(),
        )
    }

    /// The pair whose namespace's copy this is.
    pub(super) fn owner_of(&self, namespace: &str) -> Option<Arc<dyn ChangeHandler>> {
        let membership = self.membership.borrow();
        PairKey::candidates(namespace).find_map(|key| membership.handlers.get(key)?.upgrade())
    }

    /// The watches that a pair needs. `changed` is signalled as they become ready for it, once it
    /// is a member.
    pub(crate) fn subscribe(
        &self,
        settings: &Settings,
        kinds: &Kinds,
        changed: &watch::Sender<()>,
    ) -> Vec<(Arc<SharedWatch>, Arc<Subscription>)> {
        if settings.tenant_schedules {
            self.wants_node_usage.send_replace(true);
        }
        let subscribe = |(watched, scope)| {
            let subscription = Subscription::new(settings.key.clone(), scope, changed.clone());
            (self.watch_of(watched), Arc::new(subscription))
        };
        needs::of(settings, kinds).into_iter().map(subscribe).collect()
    }

    fn watch_of(&self, watched: Watched) -> Arc<SharedWatch> {
        let mut watches = self.watches.lock();
        if let Some(known) =
            watches.iter().filter_map(Weak::upgrade).find(|known| known.watched == watched)
        {
            return known;
        }
        let new = SharedWatch::new(
            watched,
            self.client.clone(),
            self.health.clone(),
            self.node_ranges.clone(),
        );
        let new = Arc::new(new);
        watches.retain(|watch| watch.strong_count() > 0);
        watches.push(Arc::downgrade(&new));
        new
    }

    pub(crate) fn set_members(&self, members: &[Member<'_>], known_keys: Option<HashSet<String>>) {
        let mut by_watch =
            HashMap::from([(Arc::as_ptr(&self.namespaces), (self.namespaces.clone(), Vec::new()))]);
        for Member { handler, subscriptions, .. } in members {
            for (watch, subscription) in *subscriptions {
                let (_, subscribers) = by_watch
                    .entry(Arc::as_ptr(watch))
                    .or_insert_with(|| (watch.clone(), Vec::new()));
                subscribers.push(Subscriber {
                    subscription: subscription.clone(),
                    handler: handler.clone(),
                });
            }
        }
        let is_everyone = known_keys.as_ref().is_some_and(|known| known.len() == members.len());
        let mut watches = Vec::new();
        for (watch, subscribers) in by_watch.into_values() {
            watch.set_subscribers(Subscribers::new(subscribers, is_everyone));
            watches.push(watch);
        }
        let handlers = members
            .iter()
            .map(|member| (member.key.as_str().into(), member.handler.clone()))
            .collect();
        self.membership.send_replace(Arc::new(Membership { handlers, watches, known_keys }));
    }

    /// After a restore every cache is wrong, and not every one can show it.
    pub(crate) fn relist_all(&self) {
        for shared in &self.membership().watches {
            shared.cache.watch().relist();
        }
        self.fell_behind.send_replace(());
    }

    /// Keeps the caches current, and tells each pair of its changes.
    pub async fn watch_objects(&self) -> Infallible {
        let announce = |changed: &[Dependency]| self.tell_pairs(changed);
        tokio::select! {
            never = self.run_watches() => never,
            never = self.address_holders.run(&self.client, &announce, &self.fell_behind) => never,
        }
    }

    async fn run_watches(&self) -> Infallible {
        let mut changes = self.membership.subscribe();
        let mut tasks = JoinSet::new();
        let mut running = Vec::<(Arc<SharedWatch>, AbortHandle)>::new();
        loop {
            let membership = changes.borrow_and_update().clone();
            let is_needed =
                |watch: &_| membership.watches.iter().any(|needed| Arc::ptr_eq(needed, watch));
            for (_, task) in running.extract_if(.., |(watch, _)| !is_needed(watch)) {
                task.abort();
            }
            for watch in &membership.watches {
                if !running.iter().any(|(known, _)| Arc::ptr_eq(known, watch)) {
                    let own = watch.clone();
                    running.push((watch.clone(), tasks.spawn(async move { own.run().await })));
                }
            }
            tokio::select! {
                _ = changes.changed() => {}
                Some(Err(ended)) = tasks.join_next() => if let Ok(panic) = ended.try_into_panic() {
                    std::panic::resume_unwind(panic);
                },
            }
        }
    }
}

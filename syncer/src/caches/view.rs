//! A pair's caches and their indexes. This is the only view that deciding sees.

use std::{net::IpAddr, ops::Deref, sync::Arc};

use parking_lot::RwLock;
use sublet_cluster::{Cache, Change, Client, Health, Key, Resource, Selector, Served, Watch};
use sublet_plan::{
    Flow, IndexEntry, Indexes, Item, Kind, Kinds, NodeUsage, Object, Progress, Settings, Side,
    Sides, Summary, Unwatched, View,
    kinds::node,
    resources::{NAMESPACES, PODS},
};
use tokio::sync::watch;

use super::health;
use crate::{
    item_state::{Expectation, ItemStates},
    super_cluster::{SharedWatch, Subscription, SuperCluster},
};

/// Reading them has no effect.
pub(crate) struct Caches {
    pub settings: Settings,
    pub kinds: Kinds,
    pub cluster: Arc<SuperCluster>,
    pub tenant: Vec<Cache<Summary>>,
    /// Each resource's own comes before any that is of one object.
    pub shared: Vec<(Arc<SharedWatch>, Arc<Subscription>)>,
    /// Signalled when the health of one of the tenant's watches changes, or a subscription's
    /// readiness.
    pub health_changed: watch::Sender<()>,
    tenant_client: Arc<Client>,
    indexes: RwLock<Indexes>,
    states: Arc<ItemStates>,
}

impl Caches {
    pub(crate) fn new(
        settings: Settings,
        kinds: Kinds,
        cluster: &Arc<SuperCluster>,
        tenant_client: &Arc<Client>,
        states: &Arc<ItemStates>,
    ) -> Self {
        let health_changed = watch::Sender::new(());
        let cache = |resource: &Resource| {
            let labels =
                kinds.unwatched(resource).as_ref().map(Unwatched::selector).unwrap_or_default();
            let selector = Selector { labels, ..Selector::default() };
            Cache::new(Watch::new(
                tenant_client.clone(),
                resource.clone(),
                selector,
                health_changed.clone(),
            ))
        };
        Self {
            tenant: kinds.resources(Side::Tenant).into_iter().map(cache).collect(),
            shared: cluster.subscribe(&settings, &kinds, &health_changed),
            settings,
            kinds,
            cluster: cluster.clone(),
            health_changed,
            tenant_client: tenant_client.clone(),
            indexes: RwLock::default(),
            states: states.clone(),
        }
    }

    pub(crate) fn name(&self) -> &str {
        &self.settings.name
    }

    fn all(&self, side: Side) -> impl Iterator<Item = &Cache<Summary>> {
        let (tenant, shared) = match side {
            Side::Tenant => (&*self.tenant, &[][..]),
            Side::Super => (&[][..], &*self.shared),
        };
        tenant.iter().chain(shared.iter().map(|(shared, _)| &shared.cache))
    }

    pub(crate) fn cache(&self, side: Side, resource: &Resource) -> Option<&Cache<Summary>> {
        self.all(side).find(|cache| cache.watch().resource() == resource)
    }

    pub(crate) fn look_up(&self, kind: &Kind, item: &Item) -> Sides {
        kind.look_up(item, &self.settings, |side, resource, key| self.object(side, resource, key))
    }

    pub(crate) fn health(&self, side: Side) -> Health {
        let of_shared = |(shared, subscription): &(Arc<SharedWatch>, Arc<Subscription>)| {
            health::of_subscription(shared.cache.watch(), subscription.is_ready(), || {
                shared.list_error()
            })
        };
        match side {
            Side::Tenant => {
                health::of_all(self.tenant.iter().map(Cache::watch).map(health::of_watch))
            }
            Side::Super => health::of_all(self.shared.iter().map(of_shared)),
        }
    }

    /// Rises with every relist on that side, after which the cluster may be another one.
    pub(crate) fn epoch_of(&self, side: Side) -> u64 {
        self.all(side)
            .map(Cache::watch)
            .filter(|watch| !watch.resource().may_be_missing())
            .map(Watch::lists)
            .sum()
    }

    pub(crate) fn epoch(&self) -> u64 {
        self.epoch_of(Side::Tenant) + self.epoch_of(Side::Super)
    }

    pub(crate) fn has_reached(&self, expectation: &Expectation) -> bool {
        let Some(cache) = self.cache(expectation.side, &expectation.resource) else { return true };
        let object = expectation.key.as_ref().and_then(|key| cache.get(key));
        object.map_or_else(|| cache.watch().version(), |object| object.version)
            >= expectation.version
    }

    /// A side on which a custom kind cannot be watched now. The pair syncs its other kinds
    /// meanwhile.
    pub(crate) fn not_serving(&self, kind: &Kind) -> Option<Side> {
        let is_out = |side: &Side| {
            kind.in_super.may_be_missing() && self.served(*side, kind.in_super).is_none()
        };
        [Side::Super, Side::Tenant].into_iter().find(is_out)
    }

    /// The tenant's namespace that an object is in or stands for, as [`Kind::items_of`] takes it.
    pub(crate) fn home_of(
        &self,
        side: Side,
        resource: &Resource,
        object: &Object,
    ) -> Option<Box<str>> {
        let namespace =
            if *resource == NAMESPACES { object.key.name() } else { object.key.namespace() };
        if side == Side::Tenant || namespace.is_empty() {
            return Some(namespace.into());
        }
        self.marked_name(namespace, object).or_else(|| self.tenants_name_for(namespace))
    }

    /// The tenant's namespace that has this copy. Only marks can tell, if its name was shortened.
    pub(crate) fn tenants_name_for(&self, copy: &str) -> Option<Box<str>> {
        let unshortened = copy.strip_prefix(self.settings.key.as_str())?.strip_prefix('-')?;
        let namespace = self.object(Side::Super, &NAMESPACES, &Key::global(copy));
        namespace
            .and_then(|namespace| self.marked_name(copy, &namespace))
            .or_else(|| Some(unshortened.into()))
    }

    fn marked_name(&self, copy: &str, object: &Object) -> Option<Box<str>> {
        let marked = &object.summary.marks()?.namespace;
        (self.settings.key.namespace(marked) == copy).then(|| marked.clone())
    }

    /// The items of this kind that an object belongs to.
    pub(crate) fn items_of(&self, kind: &Kind, side: Side, object: &Object) -> Vec<Item> {
        let home = self.home_of(side, kind.resource(side), object);
        kind.items_of(side, object, home.as_deref(), &self.settings)
    }

    /// Every item of this kind that either side knows of, once.
    pub(crate) fn items(&self, kind: &Kind) -> Vec<Item> {
        let mut items = Vec::new();
        for original in self
            .cache(Side::Tenant, kind.in_tenant)
            .iter()
            .flat_map(|cache| cache.starting_with(""))
        {
            items.extend(self.items_of(kind, Side::Tenant, &original));
        }
        for object in self.objects_in_super(kind) {
            items.extend(self.items_of(kind, Side::Super, &object));
        }
        if kind.flow == Flow::UpWhereUsed {
            items.extend(self.indexes.read().nodes().map(node::item));
        }
        items.sort_unstable();
        items.dedup();
        items
    }

    fn objects_in_super(&self, kind: &Kind) -> Vec<Arc<Object>> {
        let is_only_where_used = kind.flow == Flow::UpWhereUsed && !self.settings.nodes.all;
        if is_only_where_used || !kind.is_on(Side::Super) {
            return Vec::new();
        }
        let own = format!(
            "{}{}-",
            if *kind.in_super == NAMESPACES { "/" } else { "" },
            self.settings.key
        );
        let watches = self
            .shared
            .iter()
            .filter(|(shared, _)| shared.cache.watch().resource() == kind.in_super);
        let of_watch = |(shared, subscription): &(Arc<SharedWatch>, Arc<Subscription>)| {
            shared.cache.starting_with(if subscription.wants_everything() { "" } else { &own })
        };
        watches.flat_map(of_watch).collect()
    }

    /// How many objects the tenant has.
    pub(crate) fn count(&self) -> usize {
        self.tenant.iter().map(Cache::count).sum()
    }

    /// Follows a change to one of the pair's objects. Returns the entries that came or went.
    pub(crate) fn reindex(
        &self,
        side: Side,
        resource: &Resource,
        change: &Change<'_, Summary>,
    ) -> Vec<IndexEntry> {
        let entries = |object| self.kinds.index_entries(side, resource, object, &self.settings);
        let [old, new] =
            [change.old, change.new].map(|object| object.map(entries).unwrap_or_default());
        if old == new {
            return Vec::new();
        }
        let mut indexes = self.indexes.write();
        let before = indexes.weight();
        let changed = indexes.replace(old, new);
        self.tenant_client.count_as_cached(before, indexes.weight());
        changed
    }
}

impl View for Caches {
    fn object(&self, side: Side, resource: &Resource, key: &Key) -> Option<Arc<Object>> {
        // The resource's own cache may have it too, but tells this pair nothing of its changes.
        if side == Side::Super
            && let Some((only, _)) = self.shared.iter().find(|(it, _)| it.is_only_of(resource, key))
        {
            return only.cache.get(key);
        }
        self.cache(side, resource)?.get(key)
    }

    fn objects_in(&self, side: Side, resource: &Resource, namespace: &str) -> Vec<Arc<Object>> {
        let cache = self.cache(side, resource);
        cache.map(|cache| cache.starting_with(&format!("{namespace}/"))).unwrap_or_default()
    }

    fn indexes(&self) -> Box<dyn Deref<Target = Indexes> + '_> {
        Box::new(self.indexes.read())
    }

    fn is_node_address(&self, address: IpAddr) -> bool {
        self.cluster.node_ranges.read().contains(address)
    }

    fn node_usage(&self) -> Option<Arc<NodeUsage>> {
        self.cluster.node_usage.read().clone()
    }

    fn is_anothers_address(&self, address: IpAddr) -> Option<bool> {
        self.cluster.address_holders.is_anothers(address, &self.settings.key)
    }

    fn is_host_taken(&self, host: &str) -> bool {
        self.cluster.is_host_taken(host, &self.settings.key)
    }

    fn copies_on(&self, node: &str) -> Vec<Arc<Object>> {
        let key = &self.settings.key;
        let cache = self.cache(Side::Super, &PODS);
        let mut pods = cache.map(|pods| pods.starting_with(&format!("{key}-"))).unwrap_or_default();
        pods.retain(|pod| pod.summary.node() == Some(node) && pod.summary.is_marked(key.as_str()));
        pods
    }

    fn refused_withdrawal(&self, namespace: &str) -> Option<Item> {
        self.states.withdrawals.first_refused_in(namespace)
    }

    fn served(&self, side: Side, resource: &Resource) -> Option<Served> {
        let watch = self.cache(side, resource)?.watch();
        let as_built_in = || Served {
            version: resource.version.to_string(),
            plural: resource.plural.to_string(),
            short_names: Vec::new(),
            has_status: true,
        };
        watch.is_served().then(|| resource.served().unwrap_or_else(as_built_in))
    }

    fn progress(&self, item: &Item) -> Progress {
        self.states.progress(item)
    }
}

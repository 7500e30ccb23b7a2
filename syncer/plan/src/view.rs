//! What a decision may read besides its own objects, and the record of what it did read.

use std::{
    cell::{Cell, RefCell},
    net::IpAddr,
    ops::Deref,
    sync::Arc,
};

use sublet_cluster::{Key, Resource, Served};

use crate::{
    Dependency, IndexEntry, Indexes, Item, NodeUsage, Object, Side, Topic, host_claims,
    indexes::{PodGroup, PolicySelector},
    node_marks::NodeMarks,
    resources::NODES,
};

/// How far the work on an item has got.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    Pending,
    AtRest,
    /// Its last write failed or had no effect, so there is no use in waiting for it.
    Failed,
}

/// A pair's caches. Reading them has no effect, and what they lack is not known to be absent.
pub trait View {
    fn object(&self, side: Side, resource: &Resource, key: &Key) -> Option<Arc<Object>>;

    /// In the order of their names.
    fn objects_in(&self, side: Side, resource: &Resource, namespace: &str) -> Vec<Arc<Object>>;

    /// Changes wait while this is held.
    fn indexes(&self) -> Box<dyn Deref<Target = Indexes> + '_>;

    /// Whether it is the address of one of super's nodes, or lies in the range of one's pods.
    fn is_node_address(&self, address: IpAddr) -> bool;

    /// It changes at most once a patrol. `None` until it has been measured.
    fn node_usage(&self) -> Option<Arc<NodeUsage>>;

    /// Whether a pod or a Service that is not the pair's has this outside address. `None` until that
    /// is known.
    fn is_anothers_address(&self, address: IpAddr) -> Option<bool>;

    /// Whether another pair had the host first.
    fn is_host_taken(&self, host: &str) -> bool;

    /// The pair's pods on one of super's nodes, but for those of DaemonSets. It visits all its pods.
    fn copies_on(&self, node: &str) -> Vec<Arc<Object>>;

    /// An item in this namespace of super's that has more than it may, because super refuses to
    /// change it (rule 14).
    fn refused_withdrawal(&self, namespace: &str) -> Option<Item>;

    /// How a custom or optional resource is served, or `None` if it cannot be watched on that side now.
    fn served(&self, side: Side, resource: &Resource) -> Option<Served>;

    fn progress(&self, item: &Item) -> Progress;
}

/// One decision's access to the [`View`]. The item is decided again when anything read here
/// changes.
pub struct Reader<'a> {
    view: &'a dyn View,
    item: &'a Item,
    read: RefCell<Vec<Dependency>>,
    /// How many more bytes of JSON it hands out. `None` once more were asked for.
    budget: Cell<Option<usize>>,
    /// The tenant seems to have nothing.
    is_super_only: bool,
}

impl<'a> Reader<'a> {
    pub fn new(view: &'a dyn View, item: &'a Item, budget: usize) -> Self {
        Self {
            view,
            item,
            read: RefCell::default(),
            budget: Cell::new(Some(budget)),
            is_super_only: false,
        }
    }

    /// For a withdrawal, on which nothing that a tenant says may bear (rule 14).
    pub fn of_super(view: &'a dyn View, item: &'a Item) -> Self {
        Self { is_super_only: true, ..Self::new(view, item, usize::MAX) }
    }

    /// What the decision depends on. `None` if it wanted more than the budget, and so is worthless.
    pub fn finish(self) -> Option<Vec<Topic>> {
        self.budget.get()?;
        Some(Dependency::subscriptions(self.read.into_inner()))
    }

    /// Returns whether the budget covers it.
    fn note(&self, dependency: Dependency, bytes: usize) -> bool {
        self.read.borrow_mut().push(dependency);
        self.budget.set(self.budget.get().and_then(|left| left.checked_sub(bytes)));
        self.budget.get().is_some()
    }

    pub(crate) fn object(&self, side: Side, resource: &Resource, key: &Key) -> Option<Arc<Object>> {
        if side == Side::Tenant && self.is_super_only {
            return None;
        }
        let object = self.view.object(side, resource, key);
        let bytes = object.as_ref().map_or(0, |object| object.json_size());
        if self.note(Dependency::object(side, resource, key), bytes) { object } else { None }
    }

    /// For an object whose changes queue the item anyway, which spares the memory of a dependency.
    pub(crate) fn followed_object(&self, resource: &Resource, key: &Key) -> Option<Arc<Object>> {
        self.view.object(Side::Super, resource, key)
    }

    pub(crate) fn objects_in(
        &self,
        side: Side,
        resource: &Resource,
        namespace: &str,
    ) -> Vec<Arc<Object>> {
        if side == Side::Tenant && self.is_super_only {
            return Vec::new();
        }
        let objects = self.view.objects_in(side, resource, namespace);
        let bytes = objects.iter().map(|object| object.json_size()).sum();
        if self.note(Dependency::objects_in(side, resource, namespace), bytes) {
            objects
        } else {
            Vec::new()
        }
    }

    pub(crate) fn has(&self, entry: &IndexEntry) -> bool {
        if entry.item().as_ref() != Some(self.item) {
            self.note(entry.dependency(), 0);
        }
        self.view.indexes().has(entry)
    }

    pub(crate) fn policies_for(&self, group: &PodGroup) -> Vec<Arc<PolicySelector>> {
        let policies = self.view.indexes().policies_for(group);
        let bytes = policies.iter().map(|policy| policy.pod_selector.len()).sum();
        if self.note(group.dependency(), bytes) { policies } else { Vec::new() }
    }

    /// All of super's. Only a change in which pods they take has the item decided again.
    pub(crate) fn real_nodes(&self) -> Vec<Arc<Object>> {
        let nodes = self.view.objects_in(Side::Super, &NODES, "");
        let bytes = nodes.iter().map(|node| node.json_size()).sum();
        if self.note(Dependency::pool(), bytes) { nodes } else { Vec::new() }
    }

    pub(crate) fn chosen_nodes(&self) -> Vec<Box<str>> {
        self.note(Dependency::chosen_nodes(), 0);
        self.view.indexes().chosen_nodes()
    }

    /// In the order of their names.
    pub(crate) fn marked_nodes(&self) -> Vec<Arc<NodeMarks>> {
        let mut nodes = self.view.indexes().marked_nodes();
        if !self.note(Dependency::marked_nodes(), nodes.iter().map(|it| it.weight()).sum()) {
            return Vec::new();
        }
        nodes.sort_unstable_by(|a, b| a.node.cmp(&b.node));
        nodes
    }

    pub(crate) fn node_usage(&self) -> Option<Arc<NodeUsage>> {
        self.note(Dependency::node_usage(), 0);
        self.view.node_usage()
    }

    /// For a decision that cannot wait for a patrol when these change.
    pub(crate) fn follow_reserved_taints(&self) {
        self.note(Dependency::reserved_taints(), 0);
    }

    pub(crate) fn is_node_address(&self, address: IpAddr) -> bool {
        self.note(Dependency::node_ranges(), 0);
        self.view.is_node_address(address)
    }

    pub(crate) fn is_anothers_address(&self, address: IpAddr) -> Option<bool> {
        let answer = self.view.is_anothers_address(address);
        let read =
            answer.map_or_else(Dependency::address_holders, |_| Dependency::holder_of(address));
        self.note(read, 0);
        answer
    }

    pub(crate) fn is_host_taken(&self, host: &str) -> bool {
        for dependency in host_claims::dependencies(host) {
            self.note(dependency, 0);
        }
        self.view.is_host_taken(host)
    }

    /// No dependency is noted, as no pod comes to a node that is cordoned.
    pub(crate) fn copies_on_cordoned(&self, node: &str) -> Vec<Arc<Object>> {
        self.view.copies_on(node)
    }

    pub(crate) fn refused_withdrawal(&self, namespace: &str) -> Option<Item> {
        self.note(Dependency::refused_withdrawals(namespace), 0);
        self.view.refused_withdrawal(namespace)
    }

    pub(crate) fn served(&self, side: Side, resource: &Resource) -> Option<Served> {
        self.note(Dependency::served_kinds(), 0);
        self.view.served(side, resource)
    }

    pub(crate) fn progress(&self, item: &Item) -> Progress {
        self.note(Dependency::progress(item), 0);
        self.view.progress(item)
    }
}

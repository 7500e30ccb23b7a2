//! From a change in a cache to the items that it concerns.

use std::{convert::Infallible, sync::Arc};

use futures::{StreamExt, stream::FuturesUnordered};
use sublet_cluster::{Cache, Change, CpuShare, Resource};
use sublet_plan::{
    Dependency, Direction, Gone, IndexEntry, Item, Kind, Object, Side, Summary, View,
    kinds::{namespace::SYSTEM, node, token},
    merge, quota_use,
    resources::{ENDPOINT_SLICES, ENDPOINTS, NAMESPACES, NODES, PODS},
};

use super::mirror::EventMirror;
use crate::{
    caches::Caches,
    dormancy::Dormancy,
    gate::Gate,
    item_state::ItemStates,
    queue::Priority,
    super_cluster::{ChangeHandler, ObservedEvent},
    writer::Writer,
};

/// With this many items waiting, further changes are left to the next patrol.
const MAX_QUEUED: usize = 200_000;

pub(crate) struct EventHandler {
    pub caches: Arc<Caches>,
    pub states: Arc<ItemStates>,
    pub gate: Arc<Gate>,
    pub writer: Arc<Writer>,
    pub mirror: EventMirror,
    pub cpu: Arc<CpuShare>,
    pub dormancy: Dormancy,
}

/// How the items of one change are queued. `None` leaves them to a patrol.
type Queueing = Option<Priority>;

impl EventHandler {
    pub(crate) async fn watch_tenant(&self) -> Infallible {
        let run = |cache| self.watch(cache);
        match self.caches.tenant.iter().map(run).collect::<FuturesUnordered<_>>().next().await {
            Some(never) => never,
            None => std::future::pending().await,
        }
    }

    async fn watch(&self, cache: &Cache<Summary>) -> Infallible {
        cache.run(|change| self.changed(Side::Tenant, cache.watch().resource(), &change)).await
    }

    pub(crate) fn changed(&self, side: Side, resource: &Resource, change: &Change<'_, Summary>) {
        let Some(object) = change.new.or(change.old) else { return };
        match side {
            Side::Tenant => self.dormancy.tenant_changed(resource, change),
            Side::Super => self.dormancy.super_changed(resource, change, &self.caches.settings),
        }
        let queueing = self.queueing(change);
        let direction = Direction::away_from(side);
        let entries = self.caches.reindex(side, resource, change);
        // These cannot be left to a patrol: a decision that is under way may put them to rest.
        let of_index = queueing.or(self.gate.has_opened().then_some(Priority::Background));
        for item in entries.iter().filter_map(IndexEntry::item) {
            self.queue(&item, direction, of_index);
        }
        let of_object = [
            Dependency::object(side, resource, &object.key),
            Dependency::objects_in(side, resource, object.key.namespace()),
        ];
        let of_entries = entries.iter().map(IndexEntry::dependency);
        let dependencies = of_object.into_iter().chain(of_entries);
        if side == Side::Super {
            self.states.withdrawals.wake(dependencies.clone());
        }
        let dependents = self.states.dependents.changed(dependencies);
        if side == Side::Super && *resource == PODS {
            self.queue_tokens(change, of_index);
        }
        let is_its_kind = |kind: &&Kind| kind.is_on(side) && kind.resource(side) == resource;
        for kind in self.caches.kinds.iter().filter(is_its_kind) {
            self.queue_own_items(kind, side, change, queueing);
        }
        for dependent in dependents {
            self.queue(&dependent, Direction::Down, queueing);
        }
        if *resource == NAMESPACES {
            self.namespace_changed(side, object, change.listed);
        }
        let holders = &self.caches.cluster.address_holders;
        if [&ENDPOINTS, &ENDPOINT_SLICES].contains(&resource)
            && !holders.is_wanted()
            && self.caches.kinds.names_outside_address(resource, object, &self.caches.settings)
        {
            holders.want();
        }
    }

    fn namespace_changed(&self, side: Side, namespace: &Object, is_listed: bool) {
        if !is_listed
            && self.caches.home_of(side, &NAMESPACES, namespace).as_deref() == Some(SYSTEM)
        {
            self.gate.recheck.notify_one();
        }
        if side == Side::Tenant && namespace.key == quota_use::shown_on() {
            self.writer.quota.has_changed.notify_one();
        }
    }

    /// A kubelet soon looks for a new pod's tokens, so they do not wait behind a backlog.
    fn queue_tokens(&self, change: &Change<'_, Summary>, queueing: Queueing) {
        let [old, new] = [change.old, change.new].map(|copy| copy.and_then(token::item_of_copy));
        if old == new {
            return;
        }
        old.inspect(|item| self.queue(item, Direction::Down, queueing));
        let at_once = queueing.map(|usual| if change.listed { usual } else { Priority::Renewal });
        new.inspect(|item| self.queue(item, Direction::Down, at_once));
    }

    fn queue_withdrawals(&self, resource: &Resource, change: &Change<'_, Summary>) {
        let Caches { kinds, settings, .. } = &*self.caches;
        let is_unattended = change.listed || !self.gate.is_syncing();
        let Some(object) = change.new.or(change.old) else { return };
        if settings.paused || !kinds.may_withdraw(resource, object, is_unattended, settings) {
            return;
        }
        let home = self.caches.home_of(Side::Super, resource, object);
        let priority = if change.listed { Priority::Background } else { Priority::Fresh };
        for item in kinds.withdrawals_for(resource, object, home.as_deref(), settings) {
            self.states.withdrawals.queue.push(&item, Direction::Down, priority);
        }
    }

    fn queueing(&self, change: &Change<'_, Summary>) -> Queueing {
        // What the first lists hold is left to the first patrol, which reports it.
        let is_first_list = change.listed && !self.gate.has_opened();
        if is_first_list || self.dormancy.is_asleep() || self.states.queue.depth() >= MAX_QUEUED {
            return None;
        }
        Some(if change.listed { Priority::Background } else { Priority::Fresh })
    }

    fn queue(&self, item: &Item, direction: Direction, queueing: Queueing) {
        match queueing {
            Some(priority) => {
                self.states.dependents.unsettle(item);
                self.states.queue.push(item, direction, priority);
            }
            None => self.states.dependents.forget(item),
        }
    }

    fn queue_own_items(
        &self,
        kind: &Kind,
        side: Side,
        change: &Change<'_, Summary>,
        queueing: Queueing,
    ) {
        let items_of = |object| self.caches.items_of(kind, side, object);
        let [old, new] =
            [change.old, change.new].map(|object| object.map(items_of).unwrap_or_default());
        let renewed_for = if side == Side::Tenant { kind.renewed_for } else { None };
        // What is made for another item follows that one's copy.
        if renewed_for.is_some() && (old == new || (old.is_empty() && !change.listed)) {
            return;
        }
        if let (Some(last), Some(_)) = (change.deleted, queueing) {
            for item in &old {
                self.witnessed(side, item, last);
            }
        }
        // An edit can make a renewal due, and nothing else is reconciled while super is unreadable.
        let may_be_due = kind.renewed_for.is_some() && side == Side::Super && !change.listed;
        let queueing = match queueing {
            Some(_) if may_be_due && !self.gate.is_open() => Some(Priority::Renewal),
            usual => usual,
        };
        for item in old.iter().filter(|item| !new.contains(item)).chain(&new) {
            self.queue(item, Direction::away_from(side), queueing);
        }
    }

    /// A DELETED event is proof of absence (rule 3), unless the object may only have lost the label
    /// that is watched.
    fn witnessed(&self, side: Side, item: &Item, last: &Object) {
        let epoch = self.caches.epoch();
        if side == Side::Tenant {
            let gone = Gone { uid: last.uid.clone(), witnessed: true };
            self.states.with(item, |state| state.enter(epoch).absence.original = Some(gone));
        } else if let Some(marks) = self.caches.settings.owns(last, item.key.namespace())
            && has_ended(last)
        {
            self.states.with(item, |state| {
                let absence = &mut state.enter(epoch).absence;
                absence.no_copy_of = Some(marks.uid.clone());
                absence.last_copy = Some(Arc::new(last.clone()));
            });
        }
    }

    /// The VirtualCluster syncer leaves most copies unlabelled. To take those over, all in the
    /// pair's namespaces is watched.
    fn look_for_unlabelled(&self, namespace: &Object) {
        let key = self.caches.settings.key.as_str();
        if !namespace.summary.is_marked(key)
            || namespace.json().is_ok_and(|json| merge::has_record(&json))
        {
            return;
        }
        let widened = self
            .caches
            .shared
            .iter()
            .filter(|(watch, subscription)| watch.include_unlabelled(subscription));
        if widened.count() > 0 {
            tracing::info!(%key, "taking over another syncer's copies, so watching unlabelled objects too");
        }
    }
}

fn has_ended(last: &Object) -> bool {
    let nothing_holds_it = |json: serde_json::Value| {
        json["metadata"]["deletionGracePeriodSeconds"] == 0
            && json["metadata"]["finalizers"].is_null()
    };
    last.terminating && last.json().is_ok_and(nothing_holds_it)
}

impl ChangeHandler for EventHandler {
    fn copy_changed(&self, resource: &Resource, change: &Change<'_, Summary>) {
        let handle = || {
            self.writer.quota.count(resource, change);
            if *resource == NAMESPACES
                && let Some(namespace) = change.new
            {
                self.look_for_unlabelled(namespace);
            }
            self.changed(Side::Super, resource, change);
            self.queue_withdrawals(resource, change);
        };
        // The quota may have to parse it.
        self.cpu.run_on(change.new.or(change.old).map_or(0, Object::json_size), handle);
    }

    fn offer_changed(&self, resource: &Resource, change: &Change<'_, Summary>) {
        let Some(key) = change.new.or(change.old).map(|object| &object.key) else { return };
        let is_unknown_node = *resource == NODES
            && !self.caches.settings.nodes.all
            && !self.caches.indexes().names_node(key.name())
            && self.caches.object(Side::Tenant, &NODES, key).is_none();
        if is_unknown_node {
            return;
        }
        self.changed(Side::Super, resource, change);
        if *resource == NODES && self.caches.settings.bounds_budgets() {
            let node = node::item(key.name());
            self.states.withdrawals.queue.push(&node, Direction::Down, Priority::Fresh);
        }
    }

    fn shared_index_changed(&self, changed: &[Dependency]) {
        self.states.withdrawals.wake(changed.iter().copied());
        for dependent in self.states.dependents.changed(changed.iter().copied()) {
            self.states.queue.push(&dependent, Direction::Down, Priority::Fresh);
        }
    }

    fn event_observed(&self, event: ObservedEvent) {
        if !self.dormancy.is_asleep() {
            self.mirror.enqueue(event);
        }
    }

    fn quota_freed_in(&self, namespace: &str) {
        if let Some(namespace) = self.caches.tenants_name_for(namespace) {
            self.writer.quota.free_in(namespace);
        }
    }

    fn own_caches(&self) -> &[Cache<Summary>] {
        &self.caches.tenant
    }

    fn shrink(&self) {
        self.states.shrink();
    }
}

#[cfg(test)]
mod tests;

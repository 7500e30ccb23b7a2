//! The kinds that one pair syncs.

use serde_json::Value;
use sublet_cluster::Resource;

use crate::{
    Flow, IndexEntry, Item, Kind, Object, Settings, Side, Unwatched, guards,
    json::visit,
    kinds,
    resources::{CONFIG_MAPS, NAMESPACES, NETWORK_POLICIES, NODES, PODS, SECRETS, SERVICES},
};

/// In the order in which a patrol looks at them.
pub struct Kinds(Vec<Kind>);

impl FromIterator<Kind> for Kinds {
    fn from_iter<I: IntoIterator<Item = Kind>>(kinds: I) -> Self {
        Self(kinds.into_iter().collect())
    }
}

impl Kinds {
    /// Those of a pair that sets nothing.
    pub fn built_in() -> Self {
        kinds::all(kinds::claim::KIND, Vec::new()).collect()
    }

    pub fn for_pair(settings: &Settings) -> Self {
        let all = kinds::all(kinds::claim::kind(settings), kinds::configured(settings));
        all.filter(|kind| kind.is_enabled(settings)).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Kind> {
        self.0.iter()
    }

    pub fn of(&self, item: &Item) -> Option<&Kind> {
        self.iter().find(|kind| kind.name == item.kind)
    }

    pub fn flow_of(&self, in_super: &Resource) -> Flow {
        self.iter().find(|kind| kind.in_super == in_super).map_or(Flow::UpToAll, |kind| kind.flow)
    }

    pub fn unwatched(&self, resource: &Resource) -> Option<Unwatched> {
        self.iter().filter(|kind| kind.in_super == resource).find_map(|kind| kind.unwatched)
    }

    /// Each resource that is watched on one side, once.
    pub fn resources(&self, side: Side) -> Vec<&'static Resource> {
        let mut all: Vec<_> =
            self.iter().filter(|kind| kind.is_on(side)).map(|kind| kind.resource(side)).collect();
        if side == Side::Super {
            all.extend(self.iter().flat_map(|kind| kind.also_reads));
        }
        let mut distinct = Vec::new();
        for resource in all {
            if !distinct.contains(&resource) {
                distinct.push(resource);
            }
        }
        distinct
    }

    /// What one of the pair's objects puts into its indexes.
    pub fn index_entries(
        &self,
        side: Side,
        resource: &Resource,
        object: &Object,
        settings: &Settings,
    ) -> Vec<IndexEntry> {
        let mut entries = Vec::new();
        if *resource == PODS {
            entries.extend(object.summary.node().map(|node| IndexEntry::PodOn(side, node.into())));
            // Only super's word counts, since a tenant can write any address into its own pods'
            // status.
            if side == Side::Super && object.summary.is_marked(settings.key.as_str()) {
                entries.extend(object.summary.addresses.iter().copied().map(IndexEntry::PodAt));
            }
        }
        if *resource == NODES && side == Side::Tenant {
            entries.extend(kinds::node::index_entries(object, settings));
        }
        if *resource == SERVICES {
            entries.extend(kinds::service::index_entries(side, object));
        }
        if side == Side::Tenant
            && *resource == NETWORK_POLICIES
            && settings.policy.network.is_some()
        {
            let mut policy = object.json().unwrap_or_default();
            visit(&mut policy, "spec.podSelector", &mut |selector| {
                guards::selectors::follow_pods(selector, settings);
            });
            entries.extend(IndexEntry::of_policy(object.key.namespace(), &policy["spec"]));
        }
        if side == Side::Tenant && settings.kinds.only_used {
            entries.extend(self.uses(resource, object, settings).into_iter().map(IndexEntry::Use));
        }
        entries
    }

    /// An object of a kind that is copied, with the operator's patches, and that kind.
    fn patched(
        &self,
        resource: &Resource,
        object: &Object,
        settings: &Settings,
    ) -> Option<(&Kind, Value)> {
        let kind = self.iter().find(|kind| kind.is_copied() && kind.in_tenant == resource)?;
        let mut json = object.json().ok()?;
        guards::patches::force(&mut json, kind.name, &settings.kinds.patches);
        Some((kind, json))
    }

    fn uses(&self, resource: &Resource, original: &Object, settings: &Settings) -> Vec<Item> {
        // No ConfigMap or Secret refers to another, and they can be large.
        if [&CONFIG_MAPS, &SECRETS].contains(&resource) {
            return Vec::new();
        }
        let Some((kind, json)) = self.patched(resource, original, settings) else {
            return Vec::new();
        };
        let namespace = original.key.namespace();
        let in_fields = (kind.references)(kind, &json, settings).into_iter();
        let in_annotations = guards::keys::objects(&json, namespace).into_iter();
        let in_annotations = in_annotations.filter(|(kind, _)| *kind != "Service");
        (in_fields.map(|(kind, name)| Item::new(kind, namespace, &name)))
            .chain(in_annotations.map(|(kind, key)| Item::at(kind, key)))
            .collect()
    }

    /// Whether deciding about these endpoints asks whose an outside address is.
    pub fn names_outside_address(
        &self,
        resource: &Resource,
        object: &Object,
        settings: &Settings,
    ) -> bool {
        if kinds::service::is_for_api(object) {
            return false;
        }
        let Some((_, json)) = self.patched(resource, object, settings) else { return false };
        let mut addresses = guards::addresses::named(&json).filter_map(|it| it.parse().ok());
        addresses.any(guards::addresses::is_outside)
    }

    fn withdrawing(&self) -> impl Iterator<Item = &Kind> {
        self.iter().filter(|kind| kind.is_copied() || kind.isolates)
    }

    /// Whether a change in one of the pair's namespaces in super can make a withdrawal due.
    ///
    /// Where only the settings matter, it is left to the workers unless it `is_unattended`.
    pub fn may_withdraw(
        &self,
        resource: &Resource,
        object: &Object,
        is_unattended: bool,
        settings: &Settings,
    ) -> bool {
        let follows = |kind: &Kind| kind.withdrawal.follows_super && kind.in_super == resource;
        is_unattended
            || (object.terminating && settings.hardened)
            || self.withdrawing().any(follows)
    }

    /// The items to look at then. `home` is the tenant's name for the object's namespace.
    pub fn withdrawals_for(
        &self,
        resource: &Resource,
        object: &Object,
        home: Option<&str>,
        settings: &Settings,
    ) -> Vec<Item> {
        let mut items = Vec::new();
        for kind in self.withdrawing() {
            if kind.in_super == resource {
                items.extend(kind.items_of(Side::Super, object, home, settings));
            } else if kind.isolates && *resource == NAMESPACES {
                items.extend(kind.items_of(Side::Tenant, object, home, settings));
            }
        }
        if settings.bounds_budgets() {
            items.extend(object.summary.node().map(kinds::node::item));
        }
        items
    }
}

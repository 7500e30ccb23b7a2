//! What is special about each kind. Ownership, preconditions, retries and metrics are not here.
//!
//! To add a kind that is only copied, add a row to `plain.rs` and a line to [`Kinds::built_in`].

mod budget;
pub(crate) mod claim;
mod class;
pub(crate) mod namespace;
pub(crate) mod node;
pub(crate) mod plain;
mod pod;
pub(crate) mod service;
pub(crate) mod token;

use std::sync::Arc;

use jiff::Timestamp;
use sublet_cluster::{Key, Resource};

use crate::{
    permissions::Permission,
    plan::{Case, Decision, Item, Object, Proof, Seen, Settings, Side, Step, View},
};

/// The tenant's object and super's.
pub(crate) type Both = [Option<Arc<Object>>; 2];

/// Which side has the say.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flow {
    /// The tenant's objects are copied to super.
    Down,
    /// Super's objects are shown to the tenants that use them, under the same names.
    UpWhereUsed,
    /// Super's objects are offered to every tenant, under the same names.
    UpToAll,
    /// Super has no counterpart.
    TenantOnly,
}

/// The objects that each side's own controllers make: those whose `label` has one of `values`.
pub(crate) struct Unwatched {
    label: &'static str,
    values: &'static [&'static str],
}

impl Unwatched {
    /// Selects all others.
    pub(crate) fn selector(&self) -> String {
        format!("{} notin ({})", self.label, self.values.join(","))
    }

    pub(crate) fn covers(&self, object: &Object) -> bool {
        object.json().is_ok_and(|json| self.values.iter().any(|value| json["metadata"]["labels"][self.label] == *value))
    }
}

pub(crate) trait Kind: Send + Sync {
    /// Unique among the kinds.
    fn name(&self) -> &'static str;

    fn resource(&self, side: Side) -> &Resource;

    fn decide(&self, case: &Case<'_>) -> Decision;

    fn flow(&self) -> Flow {
        Flow::Down
    }

    /// What it needs beyond reading both resources.
    fn permissions(&self) -> Vec<Permission> {
        vec![Permission::new(Side::Super, self.resource(Side::Super), None, &["create", "patch", "delete"])]
    }

    /// Where an item's object is on one side.
    fn locate(&self, side: Side, item: &Key, settings: &Settings) -> Key {
        match side {
            Side::Super if self.flow() == Flow::Down => settings.copy_key(self.name(), item),
            _ => item.clone(),
        }
    }

    /// The reverse of [`Self::locate`], for an object in the tenant's `namespace` or in its copy.
    fn item_of(&self, side: Side, object: &Object, namespace: &str, settings: &Settings) -> Option<Key> {
        match side {
            Side::Super if self.flow() == Flow::Down => {
                Some(Key::new(namespace, settings.reserved.original_name(self.name(), object.key.name())?))
            }
            _ => Some(object.key.clone()),
        }
    }

    /// An item that must be decided again when an object other than its own two changes.
    fn related(&self, _: Side, _: &Resource, _: &Object) -> Option<Key> {
        None
    }

    fn unwatched(&self) -> Option<&Unwatched> {
        None
    }

    /// Whether changes to the original matter, beyond its coming and going.
    fn follows_edits(&self) -> bool {
        true
    }

    /// Whether an item at rest stays so until one of its own two objects changes.
    fn rests_alone(&self) -> bool {
        true
    }
}

impl dyn Kind + '_ {
    pub(crate) fn is_on(&self, side: Side) -> bool {
        side == Side::Tenant || self.flow() != Flow::TenantOnly
    }

    pub(crate) fn look_up(&self, item: &Item, settings: &Settings, view: &dyn View) -> Both {
        [Side::Tenant, Side::Super]
            .map(|side| view.object(side, self.resource(side), &self.locate(side, &item.key, settings)))
    }

    /// Unpacks the objects and decides.
    pub(crate) fn judge(
        &self,
        item: &Item,
        objects: Both,
        proof: &Proof,
        settings: &Settings,
        view: &dyn View,
        now: Timestamp,
    ) -> Decision {
        let [Ok(original), Ok(copy)] = objects.map(|object| object.map(Seen::unpack).transpose()) else {
            return Step::refuse("it cannot be read: JSON may nest at most 128 deep").into();
        };
        let copy_key = &self.locate(Side::Super, &item.key, settings);
        self.decide(&Case {
            item,
            original: original.as_ref(),
            copy: copy.as_ref(),
            copy_key,
            proof,
            settings,
            view,
            now,
        })
    }
}

/// The kinds that are synced, in the order in which a patrol looks at them.
pub(crate) struct Kinds(Vec<Box<dyn Kind>>);

impl Kinds {
    pub(crate) fn built_in() -> Self {
        Self(vec![
            Box::new(node::Nodes),
            Box::new(class::StorageClasses),
            Box::new(namespace::Namespaces),
            Box::new(plain::CONFIG_MAP),
            Box::new(plain::SECRET),
            Box::new(plain::SERVICE_ACCOUNT),
            Box::new(claim::Claims),
            Box::new(claim::stand_in::StandIns),
            Box::new(service::Services),
            Box::new(service::endpoints::ENDPOINTS_KIND),
            Box::new(service::endpoints::SLICES_KIND),
            Box::new(service::api::ApiEndpoints),
            Box::new(budget::Budgets),
            Box::new(token::Tokens),
            Box::new(pod::Pods),
        ])
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &dyn Kind> {
        self.0.iter().map(Box::as_ref)
    }

    pub(crate) fn of(&self, item: &Item) -> Option<&dyn Kind> {
        self.iter().find(|kind| kind.name() == item.kind)
    }

    pub(crate) fn flow_of(&self, in_super: &Resource) -> Flow {
        self.iter().find(|kind| kind.resource(Side::Super) == in_super).map_or(Flow::Down, Kind::flow)
    }

    pub(crate) fn unwatched(&self, resource: &Resource) -> Option<&Unwatched> {
        self.iter().filter(|kind| kind.resource(Side::Super) == resource).find_map(Kind::unwatched)
    }

    /// Each resource that is watched on one side, once.
    pub(crate) fn resources(&self, side: Side) -> Vec<&Resource> {
        let mut resources = Vec::new();
        for resource in self.iter().filter(|kind| kind.is_on(side)).map(|kind| kind.resource(side)) {
            if !resources.contains(&resource) {
                resources.push(resource);
            }
        }
        resources
    }
}

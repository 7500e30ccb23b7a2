//! The one extension point: what is special about a kind of object.

use serde_json::Value;
use sublet_cluster::{Key, Resource};

use crate::{
    Circumstances, Decision, Decoded, Direction, Item, Object, Reader, Settings, Side, Sides, Step,
    SyncContext, Withdrawal, guards, lifecycle, resources::NAMESPACES, withdrawal,
};

/// A kind of object that Sublet syncs: some data, where its counterpart is, what it refers to, and
/// what to do about it.
///
/// Start from [`Kind::plain`], and set only what differs. The watches, the RBAC files, the chart's
/// rules, `kinds.disabled` and `sublet purge` all follow from this. Ownership, preconditions,
/// retries, Events and metrics are not a kind's business.
#[derive(Clone, Copy)]
pub struct Kind {
    /// Unique among the kinds. For one that is only copied or shown, it is the API's own.
    pub name: &'static str,
    /// What kubectl takes for it, such as `cm`. It may be empty.
    pub short_name: &'static str,
    pub in_tenant: &'static Resource,
    pub in_super: &'static Resource,
    pub flow: Flow,
    /// It is off if `kinds.disabled` has any of these. With none, it is always on.
    pub disabled_by: &'static [&'static str],
    /// A pair that is isolated has it, whatever is disabled.
    pub isolates: bool,
    /// Most of its spec is sent when the copy is made, and never again.
    pub is_made_once: bool,
    /// What it needs beyond reading both resources, and writing the one that it flows to.
    pub permissions: &'static [Grant],
    /// For a kind of an optional resource: what is lost while it cannot be watched.
    pub only_for: Option<&'static str>,
    /// Other resources of super's that `decide` reads, and that no kind may be syncing.
    pub also_reads: &'static [&'static Resource],
    pub unwatched: Option<Unwatched>,
    /// Set if its objects are made once for another item, which this names, and then only renewed.
    /// Such an item follows that one's copy, ignores edits, and is renewed even while the pair is
    /// paused.
    pub renewed_for: Option<fn(&Key) -> Item>,
    pub withdrawal: Withdrawal,

    /// Where the counterpart is.
    pub naming: Naming,
    /// The Secrets and ConfigMaps that an original refers to. `onlyUsed` copies no others.
    pub references: fn(&Kind, &Value, &Settings) -> Vec<Reference>,
    /// The steps that bring one item to rest from where it stands now. None means that it is at
    /// rest.
    ///
    /// - It is level-triggered. It is not told what changed, may be called at any time and any
    ///   number of times, and its result may be thrown away.
    /// - It depends on its context alone. To be called again when another object changes, read that
    ///   through `context.view`; there is nothing to register.
    /// - The caches may be behind, and what they lack is not known to be absent (rule 3). Use
    ///   [`lifecycle`], which deletes only what is proven gone.
    /// - After its writes have been applied it must return no steps (rule 10).
    /// - The JSON is a tenant's and may have any shape. Use [`crate::json`], which cannot panic.
    pub decide: fn(&SyncContext<'_>) -> Decision,
}

/// Which side has the say.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    /// The tenant's objects are copied to super, or something is generated there for them.
    Down,
    /// Super's objects are shown to the tenants that use them, under the same names.
    UpWhereUsed,
    /// Super's objects are offered to every tenant, under the same names.
    UpToAll,
    /// Some of super's objects are shown to one tenant: those in its namespaces' copies, or those
    /// that the config names.
    UpToOne,
    /// Super has no counterpart.
    TenantOnly,
}

/// From an item to its objects, and back.
#[derive(Clone, Copy)]
pub struct Naming {
    /// Where the item's object is on one side.
    pub locate: fn(&Kind, Side, &Key, &Settings) -> Key,
    /// The items that an object is one side of. It is given the tenant's namespace that the object
    /// is in or stands for: empty if it has none, and `None` if it is in another of super's.
    pub items_of: fn(&Kind, Side, &Object, Option<&str>, &Settings) -> Vec<Key>,
}

/// One rule of a role.
#[derive(Clone, Copy)]
pub struct Grant {
    pub side: Side,
    /// `None` for the kind's own.
    pub resource: Option<&'static Resource>,
    pub subresource: Option<&'static str>,
    pub verbs: &'static [&'static str],
    /// Set if Sublet works without it: what it then cannot do.
    pub only_for: Option<&'static str>,
}

/// A kind and a name, in the namespace of the object that has the reference.
pub type Reference = (&'static str, String);

/// The objects that each side's own controllers make: those whose `label` has one of `values`.
#[derive(Clone, Copy)]
pub struct Unwatched {
    pub(crate) label: &'static str,
    pub(crate) values: &'static [&'static str],
}

impl Naming {
    /// The copy is in the namespace's copy, and keeps its name unless that is reserved.
    pub(crate) const COPIED: Self = Self {
        locate: |kind, side, item, settings| match side {
            Side::Tenant => item.clone(),
            Side::Super => settings.copy_key(kind.name, item),
        },
        items_of: |kind, side, object, namespace, settings| {
            if side == Side::Tenant {
                return vec![object.key.clone()];
            }
            let name = settings.reserved.original_name(kind.name, object.key.name());
            namespace
                .zip(name)
                .map(|(namespace, name)| Key::new(namespace, name))
                .into_iter()
                .collect()
        },
    };

    /// Both sides have the same namespace and name.
    pub(crate) const SAME: Self = Self {
        locate: |_, _, item, _| item.clone(),
        items_of: |_, _, object, _, _| vec![object.key.clone()],
    };
}

impl Grant {
    pub(crate) const fn own(side: Side, verbs: &'static [&'static str]) -> Self {
        Self { side, resource: None, subresource: None, verbs, only_for: None }
    }

    pub(crate) const fn patch(side: Side, subresource: &'static str) -> Self {
        Self { subresource: Some(subresource), ..Self::own(side, &["patch"]) }
    }

    pub(crate) const fn other(
        side: Side,
        resource: &'static Resource,
        verbs: &'static [&'static str],
    ) -> Self {
        Self { resource: Some(resource), ..Self::own(side, verbs) }
    }
}

impl Unwatched {
    /// Selects all others.
    pub fn selector(&self) -> String {
        format!("{} notin ({})", self.label, self.values.join(","))
    }

    pub fn covers(&self, object: &Object) -> bool {
        let json = object.json().unwrap_or_default();
        self.values.iter().any(|value| json["metadata"]["labels"][self.label] == *value)
    }
}

impl Kind {
    /// A namespaced kind whose objects go down as they are. `kinds.disabled` can turn it off.
    pub(crate) const fn plain<K: k8s_openapi::Resource>() -> Self {
        Self {
            disabled_by: const { &[K::KIND] },
            ..Self::named(K::KIND, const { &Resource::of::<K>() })
        }
    }

    /// Like [`Self::plain`], under a name of its own and always on.
    pub(crate) const fn named(name: &'static str, resource: &'static Resource) -> Self {
        Self {
            name,
            short_name: "",
            in_tenant: resource,
            in_super: resource,
            flow: Flow::Down,
            disabled_by: &[],
            isolates: false,
            is_made_once: false,
            permissions: &[],
            only_for: None,
            also_reads: &[],
            unwatched: None,
            renewed_for: None,
            withdrawal: Withdrawal::OF_KEYS,
            naming: Naming::COPIED,
            references: |_, _, _| Vec::new(),
            decide: |context| {
                lifecycle::plain(context, |original| lifecycle::content_of(&original.json))
            },
        }
    }

    pub fn resource(&self, side: Side) -> &'static Resource {
        match side {
            Side::Tenant => self.in_tenant,
            Side::Super => self.in_super,
        }
    }

    pub(crate) fn is_enabled(&self, settings: &Settings) -> bool {
        let is_disabled =
            self.disabled_by.iter().any(|name| settings.kinds.disabled.contains(name));
        if self.in_super.is_optional() && settings.lists_as_custom(self.in_super) {
            return false;
        }
        !is_disabled || (self.isolates && settings.policy.network.is_some())
    }

    pub fn is_on(&self, side: Side) -> bool {
        side == Side::Tenant || self.flow != Flow::TenantOnly
    }

    /// Its objects in super are the tenant's own, copied; not generated, and not super's.
    pub fn is_copied(&self) -> bool {
        self.flow == Flow::Down && self.in_tenant == self.in_super
    }

    /// All that it needs beyond reading.
    pub fn grants(&self) -> impl Iterator<Item = Grant> + use<> {
        let written = match self.flow {
            Flow::Down => Some(Side::Super),
            Flow::UpWhereUsed | Flow::UpToAll | Flow::UpToOne => Some(Side::Tenant),
            Flow::TenantOnly => None,
        };
        let usual = written.map(|side| Grant::own(side, &["create", "patch", "delete"]));
        let all = usual.into_iter().chain(self.permissions.iter().copied());
        let only_for = self.only_for;
        all.map(move |grant| Grant { only_for: grant.only_for.or(only_for), ..grant })
    }

    pub fn locate(&self, side: Side, item: &Key, settings: &Settings) -> Key {
        (self.naming.locate)(self, side, item, settings)
    }

    /// `namespace` is as for [`Naming::items_of`].
    pub fn items_of(
        &self,
        side: Side,
        object: &Object,
        namespace: Option<&str>,
        settings: &Settings,
    ) -> Vec<Item> {
        let keys = (self.naming.items_of)(self, side, object, namespace, settings);
        keys.into_iter().map(|key| Item::at(self.name, key)).collect()
    }

    /// Finds an item's objects with `get`.
    pub fn look_up(
        &self,
        item: &Item,
        settings: &Settings,
        get: impl Fn(Side, &Resource, &Key) -> Option<std::sync::Arc<Object>>,
    ) -> Sides {
        let copy_key = self.locate(Side::Super, &item.key, settings);
        let is_in_namespace_copy = self.flow == Flow::Down && !copy_key.namespace().is_empty();
        let namespace_key = is_in_namespace_copy.then(|| Key::global(copy_key.namespace()));
        Sides {
            original: get(
                Side::Tenant,
                self.in_tenant,
                &self.locate(Side::Tenant, &item.key, settings),
            ),
            copy: get(Side::Super, self.in_super, &copy_key),
            namespace_copy: namespace_key.and_then(|key| get(Side::Super, &NAMESPACES, &key)),
        }
    }

    /// Parses the objects, applies what holds for every kind, and decides.
    pub fn reconcile(
        &self,
        item: &Item,
        sides: &Sides,
        settings: &Settings,
        circumstances: &Circumstances,
        view: &Reader<'_>,
    ) -> Decision {
        if let Some(decision) = self.while_not_served(sides, circumstances, view) {
            return decision;
        }
        let decode = |side| sides.on(side).cloned().map(Decoded::new).transpose();
        let (Ok(mut original), Ok(copy)) = (decode(Side::Tenant), decode(Side::Super)) else {
            return Step::refuse("it cannot be read: JSON may nest at most 128 deep").into();
        };
        let mut guarded = guards::keys::Guarded::default();
        if self.is_copied()
            && let Some(original) = &mut original
        {
            guarded = guards::keys::guard(self.name, &mut original.json, settings);
            original.has_lost_keys = guarded.has_lost_keys;
            guards::patches::force(&mut original.json, self.name, &settings.kinds.patches);
        }
        let context = &SyncContext {
            item,
            resource: self.in_super,
            original: original.as_ref(),
            copy: copy.as_ref(),
            copy_key: &self.locate(Side::Super, &item.key, settings),
            namespace_copy: own_namespace(item, sides, settings),
            settings,
            circumstances,
            view,
        };
        let mut decision = (self.decide)(context);
        if let Some(why) = &guarded.refusal
            && !(self.is_made_once && copy.is_some())
        {
            return withdrawal::refuse(context, decision, why);
        }
        if self.is_copied() || self.isolates {
            self.withdrawal.back_up(context, &mut decision);
        }
        if copy.is_some() || !decision.steps.is_empty() {
            decision.withheld.extend(guarded.withheld());
        }
        // What a copy lacks is sent again, but for the spec of one that is made only once.
        let is_resent = decision.steps.iter().any(|step| step.direction == Direction::Down);
        if copy.is_some() && (is_resent || self.is_made_once) {
            decision.withheld.extend(circumstances.dropped.as_deref().map(Into::into));
        }
        decision
    }

    /// What must be taken back from an item's copy, whatever its tenant says or does (rule 14).
    ///
    /// `view` must be one of super alone.
    pub fn withdraw(
        &self,
        item: &Item,
        sides: &Sides,
        settings: &Settings,
        circumstances: &Circumstances,
        view: &Reader<'_>,
    ) -> Decision {
        let is_out =
            self.in_super.may_be_missing() && view.served(Side::Super, self.in_super).is_none();
        let (false, Ok(copy)) = (is_out, sides.copy.clone().map(Decoded::new).transpose()) else {
            return Decision::default();
        };
        self.withdrawal.decide(&SyncContext {
            item,
            resource: self.in_super,
            original: None,
            copy: copy.as_ref(),
            copy_key: &self.locate(Side::Super, &item.key, settings),
            namespace_copy: own_namespace(item, sides, settings),
            settings,
            circumstances,
            view,
        })
    }

    /// A custom kind rests while either side does not serve it, but for a deletion that was seen.
    fn while_not_served(
        &self,
        sides: &Sides,
        circumstances: &Circumstances,
        view: &Reader<'_>,
    ) -> Option<Decision> {
        let is_out =
            |side| self.in_super.may_be_missing() && view.served(side, self.in_super).is_none();
        if is_out(Side::Super) {
            let wait = || Step::wait(format!("the super cluster to serve {}", self.name));
            return Some((sides.original.is_some() && self.flow == Flow::Down).then(wait).into());
        }
        (is_out(Side::Tenant) && circumstances.absence.original.is_none()).then(Decision::default)
    }
}

fn own_namespace<'a>(item: &Item, sides: &'a Sides, settings: &Settings) -> Option<&'a Object> {
    let namespace = sides.namespace_copy.as_deref()?;
    settings.owns(namespace, item.key.namespace()).map(|_| namespace)
}

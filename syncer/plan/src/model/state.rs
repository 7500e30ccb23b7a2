//! One state of both clusters and of Sublet, with the record that the promises are held against.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde_json::Value;
use sublet_cluster::{Key, Verb};

use super::server::{Event, Objects, Server, Sort, Stored};
use crate::{Side, kinds::pod::fields::is_started};

/// How much may still happen in a run. Crashes and relists have no limit.
#[derive(Debug, Clone, Copy, PartialEq, Hash)]
pub(super) struct Bound {
    /// What users and operators do: deletions, recreations and the like.
    pub actions: u8,
    /// Watches that fall behind, lists that are stale, and writes that are slow to arrive.
    pub delays: u8,
    pub restores: u8,
}

#[derive(Debug, Clone, Copy, PartialEq, Hash)]
pub(super) enum Promise {
    KeepsVolumes,
    RunsOnce,
    ComesToRest,
}

/// A cache that is behind its server.
#[derive(Debug, Clone, Default, PartialEq, Hash)]
pub(super) struct Lag {
    pub shown: Objects,
    /// `None` after a restore, when only a relist helps.
    pub pending: Option<VecDeque<Event>>,
}

/// As a `ConfirmedAbsence`.
#[derive(Debug, Clone, Default, PartialEq, Hash)]
pub(super) struct Proofs {
    /// An original's UID, and whether a watch showed its end.
    pub gone: Option<(Box<str>, bool)>,
    pub no_copy_of: Option<Box<str>>,
}

/// A write whose preconditions have been read, and that has yet to reach its server.
#[derive(Debug, Clone, PartialEq, Hash)]
pub(super) struct InFlight {
    pub side: Side,
    pub sort: Sort,
    pub key: Key,
    pub verb: Request,
}

#[derive(Debug, Clone, PartialEq, Hash)]
pub(super) enum Request {
    Create(Value),
    Patch(u64, Value),
    Delete(Box<str>, Option<u64>, Option<i64>),
    Bind(Value),
}

impl Request {
    pub(super) fn of(verb: &Verb) -> Self {
        match verb.clone() {
            Verb::Create(body) => Self::Create(body),
            Verb::Patch { version, patch, .. } => Self::Patch(version, patch),
            Verb::Delete { uid, version, grace_seconds } => {
                Self::Delete(uid, version, grace_seconds)
            }
            Verb::Post { body, .. } => Self::Bind(body),
        }
    }
}

/// An item, by the sort and the key of its original.
pub(super) type ItemKey = (Sort, Key);

#[derive(Debug, Clone, PartialEq, Hash)]
pub(super) struct State {
    pub left: Bound,
    pub tenant: Tenant,
    pub super_: Server,
    pub backup: Option<Tenant>,
    pub is_restored: bool,
    /// Any other cache is as its server is.
    pub lags: BTreeMap<(Side, Sort), Lag>,
    pub proofs: BTreeMap<ItemKey, Proofs>,
    pub in_flight: BTreeMap<ItemKey, InFlight>,
    /// The items that have an `Expectation`: they know that a cache of theirs is behind.
    pub read_live: BTreeSet<ItemKey>,
    /// The UIDs of the claims whose volumes their users have given up.
    pub given_up: BTreeSet<Box<str>>,
    /// A claim has been taken from its volume, which only an operator can mend.
    pub needs_operator: bool,
    pub broken: Option<Promise>,
    /// Set only during a move.
    pub is_unseen: bool,
}

/// All that a restore takes back.
#[derive(Debug, Clone, Default, PartialEq, Hash)]
pub(super) struct Tenant {
    pub server: Server,
    /// The UIDs of the pods that it has shown as started.
    pub started: BTreeSet<Box<str>>,
}

impl State {
    pub(super) fn empty(left: Bound) -> Self {
        Self {
            left,
            tenant: Tenant::default(),
            super_: Server::default(),
            backup: None,
            is_restored: false,
            lags: BTreeMap::new(),
            proofs: BTreeMap::new(),
            in_flight: BTreeMap::new(),
            read_live: BTreeSet::new(),
            given_up: BTreeSet::new(),
            needs_operator: false,
            broken: None,
            is_unseen: false,
        }
    }

    pub(super) fn server(&self, side: Side) -> &Server {
        match side {
            Side::Tenant => &self.tenant.server,
            Side::Super => &self.super_,
        }
    }

    /// What Sublet's cache has.
    pub(super) fn cached(&self, side: Side, sort: Sort) -> Objects {
        let lag = self.lags.get(&(side, sort));
        let mut objects = lag.map_or(&self.server(side).objects, |lag| &lag.shown).clone();
        objects.retain(|place, _| place.0 == sort);
        objects
    }

    pub(super) fn is_behind(&self, sort: Sort) -> bool {
        self.lags.keys().any(|(_, lagging)| *lagging == sort)
    }

    pub(super) fn forget_all(&mut self) {
        self.proofs.clear();
        self.read_live.clear();
    }

    pub(super) fn send(&mut self, item: &ItemKey, InFlight { side, sort, key, verb }: InFlight) {
        let verb = match verb {
            Request::Create(body) => Verb::Create(body),
            Request::Patch(version, patch) => Verb::Patch { subresource: None, version, patch },
            Request::Delete(uid, version, grace_seconds) => {
                Verb::Delete { uid, version, grace_seconds }
            }
            Request::Bind(body) => Verb::Post { subresource: "binding", body },
        };
        let before = self.server(side).versions.clone();
        self.write(side, sort, &key, &verb);
        if self.lags.contains_key(&(side, sort)) && self.server(side).versions != before {
            self.read_live.insert(item.clone());
        }
    }

    pub(super) fn patch(&mut self, side: Side, sort: Sort, old: &Stored, patch: Value) {
        let verb = Verb::Patch { subresource: None, version: old.object.version, patch };
        self.write(side, sort, &old.object.key, &verb);
    }

    pub(super) fn delete(&mut self, side: Side, sort: Sort, old: &Stored, grace: Option<i64>) {
        let verb =
            Verb::Delete { uid: old.object.uid.clone(), version: None, grace_seconds: grace };
        self.write(side, sort, &old.object.key, &verb);
    }

    pub(super) fn write(&mut self, side: Side, sort: Sort, key: &Key, verb: &Verb) {
        let shown = self.is_unseen.then(|| self.cached(side, sort));
        let event = match side {
            Side::Tenant => {
                let era = if self.is_restored { "restored" } else { "" };
                self.tenant.server.write(sort, key, verb, era)
            }
            Side::Super => self.super_.write(sort, key, verb, "copy"),
        };
        let Some(event) = event else { return };
        self.judge(side, &event, verb);
        if let Some(shown) = shown {
            self.lags.entry((side, sort)).or_insert(Lag { shown, pending: Some(VecDeque::new()) });
        }
        match self.lags.get_mut(&(side, sort)) {
            Some(lag) => lag.pending.iter_mut().for_each(|all| all.push_back(event.clone())),
            None => self.witness(side, &event),
        }
    }

    fn judge(&mut self, side: Side, Event { sort, object, .. }: &Event, verb: &Verb) {
        match (side, sort) {
            (Side::Tenant, Sort::Pod) if is_started(&object.json) => {
                self.tenant.started.insert(object.object.uid.clone());
            }
            (Side::Super, Sort::Pod)
                if matches!(verb, Verb::Create(_))
                    && self.tenant.started.contains(object.marked_uid()) =>
            {
                self.broken = Some(Promise::RunsOnce);
            }
            (Side::Super, Sort::Claim)
                if object.object.terminating
                    && object.phase() == "Bound"
                    && !self.given_up.contains(object.marked_uid()) =>
            {
                self.broken = Some(Promise::KeepsVolumes);
            }
            _ => {}
        }
    }

    /// Drops the proofs that no decision can ask for, which would only multiply the states.
    pub(super) fn forget_idle_proofs(&mut self) {
        let known = |side: Side| {
            let lags = self.lags.iter().filter(move |((on, _), _)| *on == side).map(|(_, lag)| lag);
            let pending = lags.clone().flat_map(|lag| lag.pending.iter().flatten());
            let stored =
                lags.flat_map(|lag| lag.shown.values()).chain(self.server(side).objects.values());
            stored.chain(pending.map(|event| &event.object))
        };
        let backed_up = self.backup.iter().flat_map(|backup| backup.server.objects.values());
        let originals: Vec<_> =
            known(Side::Tenant).chain(backed_up).map(|it| &*it.object.uid).collect();
        let copies: Vec<_> = known(Side::Super).map(Stored::marked_uid).collect();
        let mut kept = self.proofs.clone();
        kept.retain(|item, proofs| {
            if !self.in_flight.contains_key(item) {
                proofs
                    .gone
                    .take_if(|(uid, _)| !copies.contains(&&**uid) && !originals.contains(&&**uid));
            }
            proofs.no_copy_of.take_if(|uid| !originals.contains(&&**uid));
            *proofs != Proofs::default()
        });
        self.proofs = kept;
    }

    /// As the `EventHandler` does, it takes a DELETED event for proof.
    pub(super) fn witness(&mut self, side: Side, event: &Event) {
        if !event.is_deletion || event.sort == Sort::Volume {
            return;
        }
        let last = &event.object;
        let original = match event.sort {
            Sort::Namespace => Key::global("shop"),
            _ => Key::new("shop", last.object.key.name()),
        };
        let proofs = self.proofs.entry((event.sort, original)).or_default();
        match side {
            Side::Tenant => proofs.gone = Some((last.object.uid.clone(), true)),
            Side::Super => proofs.no_copy_of = Some(last.marked_uid().into()),
        }
    }
}

/// A way from one state to the next.
pub(super) struct Move {
    pub name: String,
    make: Box<dyn Fn(&mut State)>,
}

impl Move {
    pub(super) fn new(name: impl Into<String>, make: impl Fn(&mut State) + 'static) -> Self {
        Self { name: name.into(), make: Box::new(make) }
    }

    /// With `is_unseen`, the watches fall behind on what it changes.
    pub(super) fn made_from(&self, from: &State, is_unseen: bool) -> State {
        let mut state = State { is_unseen, ..from.clone() };
        (self.make)(&mut state);
        state.is_unseen = false;
        state.forget_idle_proofs();
        let lags = &state.lags;
        state.read_live.retain(|item| lags.keys().any(|(_, sort)| *sort == item.0));
        state
    }
}

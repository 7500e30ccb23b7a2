//! What Sublet does. Each decision is the real one. The watches, live reads and writes around it are
//! modelled on those of `sublet-syncer`.

use std::sync::Arc;

use serde_json::json;
use sublet_cluster::{Key, Resource, Write};

use super::{
    others::{CLASS, NODE},
    server::{Sort, Stored},
    state::{InFlight, ItemKey, Move, Proofs, Request, State},
};
use crate::{
    AbsenceQuery, Action, ConfirmedAbsence, Gone, Item, Kind, Kinds, Object, Precondition, Side,
    Sides, Step, View,
    fixture::{World, copy_of, object, original},
    marks,
    resources::{NAMESPACES, NODES, SERVICE_ACCOUNTS, STORAGE_CLASSES},
};

pub(super) struct Syncer {
    kinds: Kinds,
    /// What the pod and the claim need, and nobody changes.
    scenery: Vec<(Side, &'static Resource, Arc<Object>)>,
}

/// What could be done about the items now.
#[derive(Default)]
pub(super) struct Work {
    /// These happen sooner or later.
    pub steps: Vec<Move>,
    /// Each counts against [`super::state::Bound::delays`].
    pub slow_writes: Vec<Move>,
    /// Sublet drops a proof that it has no more use for.
    pub tidying: Vec<Move>,
}

impl Syncer {
    pub(super) fn new() -> Self {
        let global = |name: &str| {
            let labels = json!({marks::PUBLIC: "true"});
            json!({"metadata": {"name": name, "uid": name, "resourceVersion": "1", "labels": labels}})
        };
        let account = original("default", json!({}));
        let scenery = [
            (Side::Super, &STORAGE_CLASSES, global(CLASS)),
            (Side::Tenant, &NODES, global(NODE)),
            (Side::Super, &SERVICE_ACCOUNTS, copy_of(&account)),
        ];
        let scenery = scenery.map(|(side, resource, json)| (side, resource, object(&json)));
        Self { kinds: Kinds::built_in(), scenery: scenery.into() }
    }

    fn caches(&self, state: &State) -> World {
        let mut world = World::new();
        world.remove(Side::Tenant, &NAMESPACES, "", "shop");
        world.remove(Side::Super, &NAMESPACES, "", &world.settings.key.namespace("shop"));
        for (side, resource, object) in &self.scenery {
            world.put_object(*side, resource, object.clone());
        }
        for side in [Side::Tenant, Side::Super] {
            for sort in Sort::ALL {
                for stored in state.cached(side, sort).into_values() {
                    world.put_object(side, sort.resource(), stored.object);
                }
            }
        }
        world
    }

    /// Any item may be decided at any time, from the caches or with its own objects read live.
    pub(super) fn work(&self, state: &State) -> Work {
        let mut world = self.caches(state);
        let mut work = Work::default();
        let volumes = state.cached(Side::Tenant, Sort::Volume).into_keys();
        let named = [
            (Sort::Namespace, Key::global("shop")),
            (Sort::Claim, Key::new("shop", "data")),
            (Sort::Pod, Key::new("shop", "web")),
        ];
        for key in named.into_iter().chain(volumes).filter(|it| !state.in_flight.contains_key(it)) {
            let name = &*key.0.resource().kind;
            let kind = self.kinds.iter().find(|kind| kind.name == name).unwrap();
            let item = Item::at(kind.name, key.1.clone());
            let proofs = state.proofs.get(&key).cloned().unwrap_or_default();
            world.circumstances.absence = ConfirmedAbsence {
                original: proofs.gone.clone().map(|(uid, witnessed)| Gone { uid, witnessed }),
                no_copy_of: proofs.no_copy_of.clone(),
                last_copy: None,
            };
            let cached = world.look_up(kind, &item);
            let mut worker =
                Worker { state, world: &world, kind, item, key, proofs, is_live: false };
            if !state.read_live.contains(&worker.key) {
                worker.reconcile(&cached, &mut work);
            }
            if state.is_behind(worker.key.0) {
                worker.is_live = true;
                let [original, copy] = [Side::Tenant, Side::Super].map(|side| worker.read(side));
                worker.reconcile(&Sides { original, copy, ..cached }, &mut work);
            }
        }
        work
    }
}

struct Worker<'a> {
    state: &'a State,
    world: &'a World,
    kind: &'a Kind,
    item: Item,
    key: ItemKey,
    proofs: Proofs,
    is_live: bool,
}

impl Worker<'_> {
    fn read(&self, side: Side) -> Option<Arc<Object>> {
        let key = self.kind.locate(side, &self.item.key, &self.world.settings);
        self.state.server(side).get(self.key.0, &key).map(|stored| stored.object.clone())
    }

    fn reconcile(&self, sides: &Sides, work: &mut Work) {
        let (decision, _) = self.world.reconcile(self.kind, &self.item, sides);
        let mut kept = self.proofs.clone();
        let pair = self.world.settings.key.as_str();
        kept.no_copy_of.take_if(|uid| {
            sides.copy.as_ref().is_some_and(|copy| copy.summary.is_copy_of(pair, uid))
                || decision.steps.iter().any(Step::is_create)
        });
        if decision.steps.is_empty() {
            kept = Proofs::default();
        }
        if kept != self.proofs {
            work.tidying.push(self.moving("forgets", kept.clone(), |_| {}));
        }
        for step in &decision.steps {
            match &step.action {
                Action::Confirm(query) => {
                    let proven = self.confirm(query, kept.clone());
                    work.steps.push(self.moving("reads live", proven, |_| {}));
                }
                Action::Write { side, write, precondition, .. }
                    if precondition.as_ref().is_none_or(|it| self.holds(it, *side, write)) =>
                {
                    self.write(step, *side, write, &kept, work);
                }
                _ => {}
            }
        }
    }

    fn write(&self, step: &Step, side: Side, write: &Write, kept: &Proofs, work: &mut Work) {
        let sort = Sort::of(&write.resource).unwrap();
        let at_once =
            InFlight { side, sort, key: write.key.clone(), verb: Request::of(&write.verb) };
        let slow = at_once.clone();
        let [item, sender] = [self.key.clone(), self.key.clone()];
        let what = format!("{write:?} in {side:?}, as {}", step.why);
        work.steps.push(
            self.moving(&what, kept.clone(), move |state| state.send(&sender, at_once.clone())),
        );
        work.slow_writes.push(self.moving(
            &format!("begins to {what}"),
            kept.clone(),
            move |state| {
                state.in_flight.insert(item.clone(), slow.clone());
            },
        ));
    }

    fn moving(&self, what: &str, proofs: Proofs, then: impl Fn(&mut State) + 'static) -> Move {
        let key = self.key.clone();
        let is_live = self.is_live;
        Move::new(format!("Sublet, of the {:?}: {what}", key.0), move |state| {
            state.proofs.insert(key.clone(), proofs.clone());
            state.read_live.extend(is_live.then(|| key.clone()));
            then(state);
        })
    }

    fn confirm(&self, query: &AbsenceQuery, mut proofs: Proofs) -> Proofs {
        let pair = self.world.settings.key.as_str();
        match query {
            AbsenceQuery::Original(uid)
                if self.read(Side::Tenant).is_none_or(|it| it.uid != *uid) =>
            {
                proofs.gone = Some((uid.clone(), false));
            }
            AbsenceQuery::Copy(uid)
                if self.read(Side::Super).is_none_or(|it| !it.summary.is_copy_of(pair, uid)) =>
            {
                proofs.no_copy_of = Some(uid.clone());
            }
            _ => {}
        }
        proofs
    }

    fn holds(&self, precondition: &Precondition, side: Side, write: &Write) -> bool {
        match precondition {
            Precondition::All(all) => all.iter().all(|one| self.holds(one, side, write)),
            Precondition::Public { .. } => true,
            Precondition::Current(all) => all.iter().all(|cached| {
                let live = match Sort::of(cached.resource) {
                    Some(sort) => self
                        .state
                        .server(cached.side)
                        .get(sort, &cached.key)
                        .map(|it| it.object.clone()),
                    None => self.world.object(cached.side, cached.resource, &cached.key),
                };
                live.map(|object| object.version) == cached.version
            }),
            Precondition::NoneListed { resource, counts, .. } => {
                let counts = |stored: &Stored| counts(&stored.object, &write.key);
                Sort::of(resource).is_none_or(|sort| !self.state.server(side).all(sort).any(counts))
            }
        }
    }
}

/// Events and slow writes arrive sooner or later.
pub(super) fn arrivals(state: &State) -> Vec<Move> {
    let mut moves = Vec::new();
    for item in state.in_flight.keys().cloned() {
        moves.push(Move::new(format!("the write for the {:?} arrives", item.0), move |state| {
            let write = state.in_flight.remove(&item).unwrap();
            state.send(&item, write);
        }));
    }
    for (&(side, sort), _) in state.lags.iter().filter(|(_, lag)| lag.pending.is_some()) {
        moves.push(Move::new(
            format!("the watch on the {side:?}'s {sort:?} delivers"),
            move |state| {
                let mut lag = state.lags.remove(&(side, sort)).unwrap();
                let pending = lag.pending.as_mut().unwrap();
                let event = pending.pop_front().unwrap();
                event.apply_to(&mut lag.shown);
                if !pending.is_empty() {
                    state.lags.insert((side, sort), lag);
                }
                state.witness(side, &event);
            },
        ));
    }
    if !state.lags.is_empty() {
        moves.push(Move::new("a relist", |state| {
            state.lags.clear();
            state.forget_all();
        }));
    }
    moves
}

pub(super) fn crash() -> Move {
    Move::new("a crash", |state| {
        state.forget_all();
        state.in_flight.clear();
        state.lags.clear();
    })
}

/// It counts against [`super::state::Bound::delays`].
pub(super) fn crash_to_stale_lists(state: &State) -> Option<Move> {
    let crash = |state: &mut State| {
        state.forget_all();
        state.in_flight.clear();
    };
    (!state.lags.is_empty()).then(|| Move::new("a crash, and lists as stale as the caches", crash))
}

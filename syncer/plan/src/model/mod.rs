//! Checks the decisions about a claim, a pod and their namespace in every order of events, up to a
//! bound. `docs/faults.md` says what is left out.
//!
//! ```text
//! users, controllers (others) ─▶ the two servers ─▶ caches that may lag ─▶ Kind::reconcile
//!                                      ▲                                          │
//!                                      └───── writes that may be slow ◀───────────┘
//! ```

mod others;
mod server;
mod state;
mod syncer;

use std::{fmt, io::Write};

use stateright::{Checker, HasDiscoveries, Model, Property};

use self::{
    server::{Sort, Stored},
    state::{Bound, Move, Promise, State},
    syncer::Syncer,
};
use crate::{Side, kinds::pod::fields::node_of};

const VARIABLE: &str = "SUBLET_MODEL";
/// No object is written so often in a run that ends.
const MOST_VERSIONS: u64 = 30;

struct Pair {
    syncer: Syncer,
    bound: Bound,
}

/// Finding a move takes the decisions, so each comes with its result.
#[derive(Clone, PartialEq)]
struct Transition {
    name: String,
    to: State,
}

impl fmt::Debug for Transition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// Those of `moves` that change something, each also with the watches falling behind on it.
fn transitions(from: &State, moves: impl IntoIterator<Item = Move>) -> Vec<Transition> {
    let mut all = Vec::new();
    for one in moves {
        let seen = one.made_from(from, false);
        if seen == *from {
            continue;
        }
        let name = one.name.clone();
        if from.left.delays > 0 {
            let mut unseen = one.made_from(from, true);
            if unseen.lags.len() > seen.lags.len() {
                unseen.left.delays -= 1;
                all.push(Transition { name: format!("{name}, unseen"), to: unseen });
            }
        }
        all.push(Transition { name, to: seen });
    }
    all
}

/// Whether both clusters are as a user would expect once nothing more happens.
fn has_converged(state: &State) -> bool {
    let both = |sort| [Side::Tenant, Side::Super].map(|side| state.server(side).the(sort));
    let is_in_step = |[original, copy]: [Option<&Stored>; 2]| {
        original.map(|it| &*it.object.uid) == copy.map(Stored::marked_uid)
    };
    let [namespaces, claims, pods] = others::ORIGINALS.map(both);
    let is_ending =
        |sides: &[Option<&Stored>; 2]| sides.iter().flatten().any(|it| it.object.terminating);
    let are_in =
        |sides: [Option<&Stored>; 2], phase| sides.iter().flatten().all(|it| it.phase() == phase);

    let is_claim_in_use = pods[0].is_some_and(|pod| node_of(&pod.json).is_some());
    let is_claim_well = is_in_step(claims) && !is_ending(&claims) && are_in(claims, "Bound");
    let can_pod_start = is_claim_well && claims[0].is_some();
    let is_pod_waiting = !can_pod_start && pods[1].is_none_or(|copy| copy.phase() == "Pending");
    let is_claim_held = state.needs_operator && claims[1].is_some();

    !is_ending(&namespaces)
        && (is_in_step(namespaces) || (namespaces[0].is_none() && is_claim_held))
        && (!is_ending(&claims) || is_claim_in_use)
        && (is_claim_well || is_claim_in_use || state.needs_operator)
        && !is_ending(&pods)
        && (is_in_step(pods) || pods[1].is_none())
        && ((is_in_step(pods) && are_in(pods, "Running")) || is_pod_waiting)
}

impl Model for Pair {
    type State = State;
    type Action = Transition;

    fn init_states(&self) -> Vec<State> {
        let mut state = State::empty(self.bound);
        for sort in others::ORIGINALS {
            others::create(&mut state, sort);
        }
        vec![state]
    }

    fn actions(&self, state: &State, all: &mut Vec<Transition>) {
        if state.broken.is_some() {
            return;
        }
        let work = self.syncer.work(state);
        let due = work.steps.into_iter().chain(syncer::arrivals(state));
        all.extend(transitions(state, due.chain(others::controllers(state))));
        let mut versions =
            state.tenant.server.versions.values().chain(state.super_.versions.values());
        if (all.is_empty() && !has_converged(state)) || versions.any(|it| *it > MOST_VERSIONS) {
            let to = State { broken: Some(Promise::ComesToRest), ..state.clone() };
            *all = vec![Transition { name: format!("it stays so: {state:#?}"), to }];
            return;
        }
        let free =
            work.tidying.into_iter().chain([syncer::crash()]).chain(others::restoring(state));
        all.extend(transitions(state, free));
        if let Some(delays) = state.left.delays.checked_sub(1) {
            let paid = State { left: Bound { delays, ..state.left }, ..state.clone() };
            all.extend(transitions(
                &paid,
                work.slow_writes.into_iter().chain(syncer::crash_to_stale_lists(state)),
            ));
        }
        if let Some(actions) = state.left.actions.checked_sub(1) {
            let paid = State { left: Bound { actions, ..state.left }, ..state.clone() };
            all.extend(transitions(&paid, others::users(state)));
        }
    }

    fn next_state(&self, _: &State, transition: Transition) -> Option<State> {
        Some(transition.to)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![
            Property::always("no volume is deleted unless its claim was", |_, state: &State| {
                state.broken != Some(Promise::KeepsVolumes)
            }),
            Property::always("no pod runs twice", |_, state: &State| {
                state.broken != Some(Promise::RunsOnce)
            }),
            Property::always("every run comes to rest, in step", |_, state: &State| {
                state.broken != Some(Promise::ComesToRest)
            }),
            // The model would keep all three by doing nothing.
            Property::sometimes("the pod runs", |_, state: &State| {
                state.tenant.server.the(Sort::Pod).is_some_and(|pod| pod.phase() == "Running")
            }),
        ]
    }
}

fn check(bound: Bound) {
    let checker = Pair { syncer: Syncer::new(), bound }.checker();
    let checked = checker.finish_when(HasDiscoveries::AnyFailures).threads(2).spawn_bfs().join();
    let mut failures = checked.discoveries();
    let runs = failures.remove("the pod runs");
    if let Some((promise, path)) = failures.into_iter().next() {
        panic!("with {bound:?}, it is not so that {promise}: {:#?}", path.into_actions());
    }
    assert!(runs.is_some(), "the pod never runs");
    // Written directly, as the test runner would hide `eprintln!`.
    writeln!(std::io::stderr(), "model: {bound:?}, {} states", checked.unique_state_count())
        .unwrap();
}

#[test]
fn in_every_order_of_events_volumes_are_kept_pods_run_once_and_all_comes_to_rest() {
    let bounds = std::env::var(VARIABLE).unwrap_or_else(|_| "1,1,0 2,0,0 0,1,1".into());
    for bound in bounds.split_whitespace() {
        let counts: Vec<_> = bound.split(',').map(str::parse).collect();
        let [Ok(actions), Ok(delays), Ok(restores @ 0..=1)] = counts[..] else {
            panic!("{VARIABLE} has {bound:?}; expected actions, delays and restores, like 3,2,1")
        };
        check(Bound { actions, delays, restores });
    }
}

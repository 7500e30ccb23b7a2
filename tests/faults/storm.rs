//! Picks the campaign's faults and kills, and counts those that happened.

use std::{
    collections::{BTreeMap, HashSet},
    sync::{Arc, Mutex},
    time::Duration,
};

use fastrand::Rng;
use sublet_lab::Exchange;

use super::samples::SAMPLES;
use crate::harness::*;

const ANY_REQUEST: [Fault; 7] = [
    Fault::Status(429),
    Fault::Throttle(1),
    Fault::Status(500),
    Fault::Status(503),
    Fault::HtmlNotFound,
    Fault::Drop,
    Fault::Hang(Duration::from_millis(700)),
];

/// No other fault is the same.
const OUTAGE: Fault = Fault::Hang(Duration::ZERO);
const TENANT: usize = 0;

pub(super) struct Storm {
    random: Rng,
    /// The proxies and paths whose last list was stale, and whose next watch will not make up for
    /// that.
    lagging: HashSet<(usize, String)>,
    /// Percent of the usual rates.
    pub force: u32,
    /// Sublet is killed when this many more of its writes have been applied.
    pub fuse: Option<u32>,
    /// Sublet cannot reach the tenant at all. That is not counted as faults.
    pub is_tenant_down: bool,
    pub kills: usize,
    pub applied: usize,
    /// By the sort of request and of fault.
    pub faults: BTreeMap<(&'static str, String), usize>,
}

fn sort_of(request: &Request) -> &'static str {
    match request {
        _ if request.is_write() => "write",
        _ if request.is_watch() => "watch",
        _ if request.is_list() => "list",
        _ => "read",
    }
}

impl Storm {
    /// It has no force yet.
    pub(super) fn over(rig: &Rig, trap: &Trap, random: Rng) -> Arc<Mutex<Self>> {
        let shared = Arc::new(Mutex::new(Self {
            random,
            lagging: HashSet::new(),
            force: 0,
            fuse: None,
            is_tenant_down: false,
            kills: 0,
            applied: 0,
            faults: BTreeMap::new(),
        }));
        for (side, proxy) in [&rig.to_tenant, &rig.to_super].into_iter().enumerate() {
            let storm = shared.clone();
            proxy.inject(move |request| storm.lock().unwrap().pick(side, request));
            let storm = shared.clone();
            let trap = trap.clone();
            proxy.observe(move |exchange| {
                let is_due = storm.lock().unwrap().note(exchange);
                if is_due && trap.spring() {
                    storm.lock().unwrap().kills += 1;
                }
            });
        }
        shared
    }

    pub(super) fn total(&self) -> usize {
        self.faults.values().sum()
    }

    pub(super) fn count(&mut self, sort: &'static str, fault: &str, times: usize) {
        *self.faults.entry((sort, fault.into())).or_default() += times;
    }

    /// A pair syncs only while all its lists, watches and identity reads work, so those must fail
    /// less often.
    fn pick(&mut self, side: usize, request: &Request) -> Option<Fault> {
        if self.is_tenant_down && side == TENANT {
            return Some(OUTAGE);
        }
        let collection = (side, request.path.split('?').next()?.to_owned());
        let is_sampled = SAMPLES.iter().any(|sample| collection.1.ends_with(sample.plural));
        let is_own = request.path.contains("/sublet-system");
        let is_own_lease = is_own && request.path.contains("/leases");
        let (percent, special): (u32, &[Fault]) = match sort_of(request) {
            // The shard's, and the record of a sleep. Nothing syncs while the first is in doubt.
            "write" if is_own_lease => (10, &[Fault::FailAfter, Fault::DropAfter, Fault::CutShort]),
            // Faults that test nothing must not be counted.
            _ if !is_own_lease && (is_routine(request) || is_own) => return None,
            "write" => (40, &[Fault::FailAfter, Fault::DropAfter, Fault::CutShort]),
            "read" if request.path.ends_with("kube-system") => (5, &[Fault::CutShort]),
            "read" => (20, &[Fault::CutShort]),
            "list" if request.is_probe() => (2, &[Fault::CutShort]),
            "watch" if request.is_probe() => (2, &[Fault::Stall]),
            "watch" if self.lagging.remove(&collection) && self.force > 0 => {
                return Some(Fault::Stall);
            }
            "list" if is_sampled && self.random.u32(..1000) < self.force => {
                self.lagging.insert(collection);
                return Some(Fault::StaleList);
            }
            "list" => (10, &[Fault::CutShort, Fault::StaleList]),
            _ => (6, &[Fault::Stall, Fault::Expire]),
        };
        let choices = if self.random.bool() { special } else { &ANY_REQUEST };
        (self.random.u32(..10_000) < percent * self.force)
            .then(|| choices[self.random.usize(..choices.len())])
    }

    /// Returns whether it is time for a kill.
    fn note(&mut self, exchange: &Exchange) -> bool {
        if let Some(fault) = exchange.fault.filter(|fault| *fault != OUTAGE) {
            self.count(sort_of(&exchange.request), &format!("{fault:?}"), 1);
        }
        if !is_applied(exchange) {
            return false;
        }
        self.applied += 1;
        let Some(left) = self.fuse else { return false };
        self.fuse = left.checked_sub(1);
        left == 0
    }
}

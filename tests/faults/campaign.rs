//! A seeded campaign of tenant actions, faults and kills, in rounds of storm and calm.

use std::{
    io::Write,
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant},
};

use fastrand::Rng;

use super::{ledger::Ledger, samples::SAMPLES, storm::Storm, tenant::Tenant, trap::Trap};
use crate::harness::*;

const VARIABLE: &str = "SUBLET_CAMPAIGN";
const FAULTS_A_ROUND: usize = 1000;
const BETWEEN_ACTIONS: Duration = Duration::from_millis(40);
const NO_PROGRESS_FOR: Duration = Duration::from_mins(2);

#[derive(Debug)]
struct Goal {
    seed: usize,
    faults: usize,
    kills: usize,
}

impl Goal {
    fn from_environment() -> Self {
        let mut goal = Self { seed: 1, faults: 300, kills: 6 };
        for setting in std::env::var(VARIABLE).unwrap_or_default().split_terminator(',') {
            match setting.split_once('=').map(|(key, value)| (key, value.parse())) {
                Some(("seed", Ok(seed))) => goal.seed = seed,
                Some(("faults", Ok(faults))) => goal.faults = faults,
                Some(("kills", Ok(kills))) => goal.kills = kills,
                _ => panic!(
                    "{VARIABLE} has {setting:?}; expected settings like seed=7,faults=10000,kills=200"
                ),
            }
        }
        goal
    }
}

struct Campaign {
    rig: Rig,
    trap: Trap,
    storm: Arc<Mutex<Storm>>,
    ledger: Arc<Mutex<Ledger>>,
    tenant: Tenant,
    actions: Rng,
    weather: Rng,
}

impl Campaign {
    fn start(seed: u64) -> Self {
        let rig = super::samples::rig("2s");
        let trap = Trap::default();
        let mut random = Rng::with_seed(seed);
        let storm = Storm::over(&rig, &trap, random.fork());
        let ledger = Ledger::keep(&rig);
        Self {
            tenant: Tenant::new(&rig, ledger.clone()),
            actions: random.fork(),
            weather: random.fork(),
            rig,
            trap,
            storm,
            ledger,
        }
    }

    #[track_caller]
    fn assert_clean(&self) {
        let verdict = self.ledger.lock().unwrap().is_clean();
        verdict.unwrap();
    }

    /// Goes on until the campaign has had this many faults and kills, with the kills spread among
    /// the faults.
    fn rage(&mut self, faults: usize, kills: usize) {
        let mut progressed = Instant::now();
        let mut seen = (0, 0);
        let mut back_at = Instant::now();
        loop {
            if Instant::now() >= back_at {
                self.trap.revive(&mut self.rig, || {});
            }
            let mut storm = self.storm.lock().unwrap();
            let now = (storm.total().min(faults), storm.kills.min(kills));
            if now == (faults, kills) {
                storm.force = 0;
                storm.fuse = None;
                return;
            }
            if now.1 > seen.1 && self.weather.u8(..4) == 0 {
                back_at = Instant::now() + Duration::from_millis(self.weather.u64(..1500));
            }
            if std::mem::replace(&mut seen, now) != now {
                progressed = Instant::now();
            }
            assert!(progressed.elapsed() < NO_PROGRESS_FOR, "sublet has stopped working");
            if storm.force == 0 || self.weather.u8(..100) == 0 {
                storm.force = self.weather.choice([30, 100, 100, 150]).unwrap();
            }
            if storm.fuse.is_none() && now.1 < kills && now.1 * faults <= now.0 * kills {
                storm.fuse = Some(self.weather.u32(..12));
            }
            if self.weather.u8(..60) == 0 {
                let proxy =
                    if self.weather.bool() { &self.rig.to_tenant } else { &self.rig.to_super };
                let path = format!("/{}?", SAMPLES[self.weather.usize(..SAMPLES.len())].plural);
                // A probe's watch may be open too, and is not counted.
                let (fault, open) = if self.weather.bool() {
                    ("Cut", proxy.cut_watches(&path))
                } else {
                    ("Stall", proxy.stall_watches(&path))
                };
                storm.count("watch", fault, open.min(1));
            }
            drop(storm);
            self.tenant.act(&mut self.actions);
            self.assert_clean();
            self.rig.forget_requests();
            thread::sleep(BETWEEN_ACTIONS);
        }
    }

    /// With no more faults, and no restart, everything converges and two further patrols write
    /// nothing but overdue Warnings.
    fn calm(&mut self) {
        self.trap.revive(&mut self.rig, || {});
        let mut held: Vec<_> = self
            .tenant
            .held
            .iter()
            .map(|name| format!("held PersistentVolumeClaim {name}"))
            .collect();
        held.sort();
        eventually("both clusters to converge", || {
            self.tenant
                .has_converged()
                .inspect_err(|_| thread::sleep(Duration::from_millis(300)))?;
            same(&self.rig.findings()?, &held)
        });
        self.rig.more_patrols(2);
        self.rig.forget_requests();
        self.rig.more_patrols(2);
        // A Warning that the storm kept from being written may still be backing off.
        let mut writes = self.rig.writes("");
        writes.retain(|write| !(write.starts_with("POST") && write.ends_with("/events")));
        assert_eq!(writes, [""; 0]);
        self.tenant.has_converged().unwrap();
        self.assert_clean();
        self.rig.assert_no_panic();
    }
}

#[test]
fn a_campaign_of_faults_and_kills_breaks_no_invariant_and_converges() {
    let goal = Goal::from_environment();
    let started = Instant::now();
    // Written directly, as the test runner would hide `eprintln!` until the end.
    let say = |line: String| writeln!(std::io::stderr(), "campaign: {line}").unwrap();
    let mut campaign = Campaign::start(goal.seed as u64);
    campaign.rig.stop();
    let rounds = goal.faults.div_ceil(FAULTS_A_ROUND).max(1);
    for round in 1..=rounds {
        campaign.rage(goal.faults * round / rounds, goal.kills * round / rounds);
        campaign.calm();
        let storm = campaign.storm.lock().unwrap();
        let tenant = &campaign.tenant;
        say(format!(
            "seed {}, round {round} of {rounds}, {} s: {} faults, {} kills, {} writes, {} actions, {} held claims, {} changes checked, no violation",
            goal.seed,
            started.elapsed().as_secs(),
            storm.total(),
            storm.kills,
            storm.applied,
            tenant.actions,
            tenant.held.len(),
            campaign.ledger.lock().unwrap().changes,
        ));
    }
    campaign.trap.disarm();
    if rounds > 1 {
        for ((sort, fault), count) in &campaign.storm.lock().unwrap().faults {
            say(format!("{count:>6} {sort} {fault}"));
        }
    }
}

//! A seeded campaign of tenant actions, faults and kills, in rounds of storm and calm.

use std::{
    collections::HashSet,
    io::Write,
    thread,
    time::{Duration, Instant},
};

use sublet_lab::Exchange;

use super::{episodes::EPISODES, scene::Scene};
use crate::harness::*;

const VARIABLE: &str = "SUBLET_CAMPAIGN";
const FAULTS_A_ROUND: usize = 2500;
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

/// Goes on until the campaign has had this many faults and kills, with the kills spread among the
/// faults.
fn rage(scene: &mut Scene, faults: usize, kills: usize) {
    let mut progressed = Instant::now();
    let mut seen = (0, 0);
    loop {
        scene.revive();
        let mut storm = scene.storm.lock().unwrap();
        let now = (storm.total().min(faults), storm.kills.min(kills));
        if now == (faults, kills) {
            storm.fuse = None;
            return;
        }
        let weather = &mut scene.weather;
        if now.1 > seen.1 && weather.u8(..4) == 0 {
            scene.back_at = Instant::now() + Duration::from_millis(weather.u64(..1500));
        }
        if std::mem::replace(&mut seen, now) != now {
            progressed = Instant::now();
        }
        assert!(progressed.elapsed() < NO_PROGRESS_FOR, "sublet has stopped working");
        if storm.force == 0 || weather.u8(..100) == 0 {
            storm.force = weather.choice([30, 100, 100, 150]).unwrap();
        }
        if storm.fuse.is_none() && now.1 < kills && now.1 * faults <= now.0 * kills {
            storm.fuse = Some(weather.u32(..12));
        }
        drop(storm);
        scene.tick();
    }
}

/// With no more faults, and no restart, everything converges and two further patrols write nothing
/// but overdue Warnings.
fn calm(scene: &mut Scene) {
    scene.storm.lock().unwrap().force = 0;
    scene.trap.revive(&mut scene.rig);
    let held = scene.tenant.held.iter().map(|name| format!("held PersistentVolumeClaim {name}"));
    let mut held: Vec<_> = held.collect();
    held.sort();
    eventually("both clusters to converge", || {
        scene.tenant.has_converged().inspect_err(|_| thread::sleep(Duration::from_millis(300)))?;
        same(&scene.rig.findings()?, &held)
    });
    scene.rig.patrol_every_watch();
    scene.rig.forget_requests();
    scene.rig.more_patrols(2);
    // A Warning that the storm kept from being written may still be backing off.
    let mut writes = scene.rig.writes("");
    writes.retain(|write| !(write.starts_with("POST") && write.ends_with("/events")));
    assert_eq!(writes, [""; 0]);
    let mut told = HashSet::new();
    for Exchange { request, .. } in scene.rig.requests() {
        if request.method == "POST" && request.path.ends_with("/events") {
            let event: Value = serde_json::from_slice(&request.body).unwrap();
            assert!(told.insert(event["metadata"]["name"].to_string()), "told twice: {event}");
        }
    }
    scene.tenant.has_converged().unwrap();
    scene.assert_clean();
    scene.ledger.lock().unwrap().has_kept_tokens().unwrap();
    scene.rig.assert_no_panic();
}

#[test]
fn a_campaign_of_faults_and_kills_breaks_no_invariant_and_converges() {
    let goal = Goal::from_environment();
    let started = Instant::now();
    // Written directly, as the test runner would hide `eprintln!` until the end.
    let say = |line: String| writeln!(std::io::stderr(), "campaign: {line}").unwrap();
    let mut scene = Scene::new(goal.seed as u64);
    let rounds = goal.faults.div_ceil(FAULTS_A_ROUND).max(1);
    let storms = rounds * (EPISODES.len() + 1);
    let mut shares =
        (1..=storms).map(|done| (goal.faults * done / storms, goal.kills * done / storms));
    for round in 1..=rounds {
        let mut episodes = EPISODES;
        scene.weather.shuffle(&mut episodes);
        for episode in episodes.into_iter().chain([calm as fn(&mut Scene)]) {
            let (faults, kills) = shares.next().unwrap();
            rage(&mut scene, faults, kills);
            episode(&mut scene);
        }
        let storm = scene.storm.lock().unwrap();
        say(format!(
            "seed {}, round {round} of {rounds}, {} s: {} faults, {} kills, {} writes, {} actions, {} held claims, {} changes checked, no violation",
            goal.seed,
            started.elapsed().as_secs(),
            storm.total(),
            storm.kills,
            storm.applied,
            scene.tenant.actions,
            scene.tenant.held.len(),
            scene.ledger.lock().unwrap().changes,
        ));
    }
    scene.trap.disarm();
    if rounds > 1 {
        for ((sort, fault), count) in &scene.storm.lock().unwrap().faults {
            say(format!("{count:>6} {sort} {fault}"));
        }
    }
    scene.rig.end_with_its_super();
}

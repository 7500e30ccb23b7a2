//! A fleet that is mostly asleep, on simulated API servers.

use std::{
    collections::{HashMap, HashSet},
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use serde_json::json;
use sublet_config::PairKey;
use sublet_lab::Sublet;

use crate::{
    Subject,
    fleet::Fleet,
    installation::reach,
    meter,
    simulated::Server,
    table::{self, digits, seconds},
};

const TENANTS: usize = 1000;
const AWAKE: usize = 100;
const PODS_EACH: usize = 5;
const NODES: usize = 20;
/// A real API server's.
const START: Duration = Duration::from_secs(3);
const REST: Duration = Duration::from_secs(65);
/// Of the default `door.wakesAtOnce`, what wakes with no caller may have.
const LIMIT: f64 = 4.0;
const LOOK_EVERY: Duration = Duration::from_millis(50);

/// What the workloads' controllers in super do, and the tenants' own for their pods.
#[derive(Default)]
struct Controllers {
    starting: HashMap<usize, Instant>,
    most_starting: usize,
    starts: usize,
    new_pods: usize,
}

impl Controllers {
    fn follow_scales(&mut self, fleet: &Fleet<'_>) -> Result<()> {
        for (name, replicas) in std::mem::take(&mut *fleet.simulation.tally.scales.lock()) {
            let number: usize = name.trim_start_matches('t').parse()?;
            if replicas == 0 {
                fleet.tenants[number].set_stopped(true);
            } else {
                self.starting.insert(number, Instant::now());
                self.starts += 1;
            }
        }
        self.most_starting = self.most_starting.max(self.starting.len());
        for (number, _) in self.starting.extract_if(|_, since| since.elapsed() > START) {
            fleet.tenants[number].set_stopped(false);
        }
        Ok(())
    }

    fn replace_pods(&mut self, tenant: &Server) {
        if !tenant.is_stopped() && tenant.count("default", "pods") < PODS_EACH {
            self.new_pods += 1;
            tenant.add_pod(crate::pods::plain(PODS_EACH + self.new_pods));
        }
    }
}

/// Has the first `count` tenants as pairs, of which all but the first hundred may sleep.
fn configure(fleet: &mut Fleet<'_>, count: usize) -> Result<()> {
    let tenants = fleet.tenants.iter().take(count);
    fleet.installation.set_pairs(tenants.map(|it| (it.name.clone(), it.kubeconfig.clone())))?;
    for number in 0..count {
        fleet.installation.config["pairs"][number]["sleep"] = json!({
            "after": if number < AWAKE { "24h" } else { "5s" },
            "workload": "tenants/statefulset/{pair}", "hosts": ["{pair}.example.com"],
        });
    }
    Ok(())
}

/// One syncer, and two doors.
fn start(fleet: &mut Fleet<'_>) -> Result<[Sublet; 3]> {
    let syncer = fleet.installation.start("sublet.yaml")?;
    let [first, second] = ["first.yaml", "second.yaml"].map(|it| fleet.installation.start_door(it));
    Ok([syncer, first?.0, second?.0])
}

fn memory(processes: &[Sublet]) -> Result<f64> {
    processes.iter().map(|process| meter::anonymous(process.pid())).sum()
}

pub(crate) fn run(subject: &Subject) -> Result<()> {
    let mut fleet = Fleet::new(subject, TENANTS, NODES)?;
    for tenant in &fleet.tenants {
        let workload = json!({"metadata": {"name": tenant.name}, "spec": {"replicas": 1}});
        fleet.super_.add("tenants", "statefulsets", workload);
        tenant.add_pods(0..PODS_EACH);
    }
    configure(&mut fleet, AWAKE)?;
    let mut few = start(&mut fleet)?;
    reach("pods that run", AWAKE * PODS_EACH, || Ok(fleet.simulation.running()))?;
    thread::sleep(REST);
    let awake_alone = memory(&few)?;
    few.iter_mut().try_for_each(|process| process.stop().map(drop))?;

    configure(&mut fleet, TENANTS)?;
    let processes = start(&mut fleet)?;
    let mut controllers = Controllers::default();
    reach("tenants that sleep", TENANTS - AWAKE, || {
        controllers.follow_scales(&fleet)?;
        Ok(fleet.tenants.iter().filter(|tenant| tenant.is_stopped()).count())
    })?;
    reach("pairs that sleep", TENANTS - AWAKE, || {
        Ok(processes[0].log().matches(" asleep ").count())
    })?;
    fleet.settle();
    thread::sleep(REST / 4);
    let calls =
        || fleet.tenants.iter().chain([&fleet.super_]).map(Server::calls_in_sleep).sum::<usize>();
    let before = calls();
    thread::sleep(REST);
    table::start("1,000 simulated tenants with 5 pods each, 900 asleep");
    let all = memory(&processes)?;
    table::row("Memory of the syncer and two doors", digits(all) + " MiB");
    let each = (all - awake_alone) / (TENANTS - AWAKE) as f64;
    table::at_most("A sleeping tenant's part, with its pods", each * 1024.0, 512.0, " KiB");
    table::at_most("Requests to or about them in 65 s", (calls() - before) as f64, 0.0, "");
    drain(&fleet)
}

fn drain(fleet: &Fleet<'_>) -> Result<()> {
    let mut controllers = Controllers::default();
    let running = fleet.simulation.running();
    let started = Instant::now();
    let evicted = fleet.super_.drain(0);
    let namespaces: HashSet<_> = evicted.iter().collect();
    let is_hit = |it: &&Server| namespaces.contains(&PairKey::of(&it.name).namespace("default"));
    let hit: Vec<_> = fleet.tenants.iter().filter(is_hit).collect();
    let mut last_progress = (0, Instant::now());
    while last_progress.0 < evicted.len() && last_progress.1.elapsed() < REST {
        thread::sleep(LOOK_EVERY);
        controllers.follow_scales(fleet)?;
        for tenant in &hit {
            controllers.replace_pods(tenant);
        }
        let replaced = fleet.simulation.running() - running;
        if replaced > last_progress.0 {
            last_progress = (replaced, Instant::now());
        }
    }
    let replaced = format!("{} of {}", last_progress.0, evicted.len());
    table::judged(
        "A drained node's pods that were replaced",
        &replaced,
        "all",
        last_progress.0 == evicted.len(),
    );
    table::row(
        "Wakes, and the time for all",
        format!("{}, {}", controllers.starts, seconds(started.elapsed())),
    );
    table::at_most("The most at one time", controllers.most_starting as f64, LIMIT, "");
    Ok(())
}

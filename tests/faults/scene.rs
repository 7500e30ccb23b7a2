//! All that takes part in a campaign, and one moment of its storm.

use std::{
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant},
};

use fastrand::Rng;
use sublet_lab::ScaledPlane;

use super::{ledger::Ledger, samples::SAMPLES, stage, storm::Storm, tenant::Tenant};
use crate::harness::*;

const BETWEEN_ACTIONS: Duration = Duration::from_millis(40);

pub(super) struct Scene {
    pub rig: Rig,
    /// Another tenant of the same super, whose pair comes and goes.
    pub neighbour: Rig,
    pub trap: Trap,
    pub storm: Arc<Mutex<Storm>>,
    pub ledger: Arc<Mutex<Ledger>>,
    pub tenant: Tenant,
    pub weather: Rng,
    actions: Rng,
    /// The rig's `sublet` stays down until then, once it is killed.
    pub back_at: Instant,
}

impl Scene {
    /// With `sublet` stopped.
    pub(super) fn new(seed: u64) -> Self {
        let mut rig = stage::rig("2s", json!({"nodes": {"all": true}}));
        // The proxy stands in for a server that has stopped, so that the ledger's watches go on.
        rig.super_.plane.allow_sleep().unwrap();
        ScaledPlane::create_workload(&rig.super_.plane.api, &rig.name, 1).unwrap();
        rig.config["pairs"][0]["sleep"] =
            json!({"after": "720h", "workload": "tenants/sts/{pair}"});
        rig.run();
        let trap = Trap::default();
        let mut random = Rng::with_seed(seed);
        let storm = Storm::over(&rig, &trap, random.fork());
        let ledger = Ledger::keep(&rig);
        let tenant = Tenant::new(&rig, ledger.clone());
        rig.stop();
        Self {
            neighbour: Rig::on(rig.super_, Setup::default()),
            actions: random.fork(),
            weather: random.fork(),
            back_at: Instant::now(),
            rig,
            trap,
            storm,
            ledger,
            tenant,
        }
    }

    #[track_caller]
    pub(super) fn assert_clean(&self) {
        let verdict = self.ledger.lock().unwrap().is_clean(&self.rig.super_.nodes);
        verdict.unwrap();
    }

    pub(super) fn revive(&mut self) {
        if Instant::now() >= self.back_at {
            self.trap.revive(&mut self.rig);
        }
    }

    pub(super) fn set_tenant_down(&self, is_down: bool) {
        self.storm.lock().unwrap().is_tenant_down = is_down;
        if is_down {
            self.rig.to_tenant.cut_watches("");
        }
    }

    /// Somebody does something, and perhaps a watch breaks.
    pub(super) fn tick(&mut self) {
        if self.weather.u8(..60) == 0 {
            self.break_a_watch();
        }
        self.tenant.act(&mut self.actions);
        self.assert_clean();
        self.rig.forget_requests();
        thread::sleep(BETWEEN_ACTIONS);
    }

    fn break_a_watch(&mut self) {
        let proxy = if self.weather.bool() { &self.rig.to_tenant } else { &self.rig.to_super };
        let path = format!("/{}?", SAMPLES[self.weather.usize(..SAMPLES.len())].plural);
        // A probe's watch may be open too, and is not counted.
        let (fault, open) = if self.weather.bool() {
            ("Cut", proxy.cut_watches(&path))
        } else {
            ("Stall", proxy.stall_watches(&path))
        };
        self.storm.lock().unwrap().count("watch", fault, open.min(1));
    }
}

//! What a pair notices for the sake of its sleep.

use std::sync::atomic::{AtomicBool, Ordering};

use jiff::Timestamp;
use parking_lot::Mutex;
use sublet_cluster::{Change, Resource};
use sublet_plan::{
    Settings, Summary,
    resources::{CONFIG_MAPS, SECRETS},
    sleep::trace,
};
use tokio::sync::Notify;

use crate::sleep_status::SleepStatus;

#[derive(Default)]
pub(crate) struct Dormancy {
    is_asleep: AtomicBool,
    /// When somebody last changed something in the tenant.
    pub last_change: Mutex<Option<Timestamp>>,
    pub footprint_changed: Notify,
    pub shown: Mutex<Option<Box<Shown>>>,
}

#[derive(Default, Clone)]
pub(crate) struct Shown {
    /// `asleep` or `waking`, if that is the pair's state.
    pub state: Option<&'static str>,
    pub sleep: SleepStatus,
}

impl Dormancy {
    pub(crate) fn is_asleep(&self) -> bool {
        self.is_asleep.load(Ordering::SeqCst)
    }

    pub(crate) fn set_asleep(&self, is_asleep: bool) {
        self.is_asleep.store(is_asleep, Ordering::SeqCst);
    }

    /// It shows a user who does not come through the door. Other edits may be only a status, which a
    /// pod that keeps crashing changes for ever.
    pub(crate) fn tenant_changed(&self, resource: &Resource, change: &Change<'_, Summary>) {
        let comes_or_goes = change.old.is_none() || change.new.is_none();
        if !change.listed && (comes_or_goes || [&CONFIG_MAPS, &SECRETS].contains(&resource)) {
            *self.last_change.lock() = Some(Timestamp::now());
        }
    }

    pub(crate) fn super_changed(
        &self,
        resource: &Resource,
        change: &Change<'_, Summary>,
        settings: &Settings,
    ) {
        let trace = |object: Option<_>| trace(resource, object?, settings);
        if self.is_asleep() && trace(change.old) != trace(change.new) {
            self.footprint_changed.notify_one();
        }
    }
}

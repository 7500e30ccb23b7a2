//! What is known of the tenant's control plane itself.

use std::convert::Infallible;

use jiff::Timestamp;
use sublet_cluster::{Health, Key};
use sublet_config::Upkeep;
use sublet_plan::{Side, View, kinds::namespace::SYSTEM, marks, resources::NAMESPACES};

use super::parts::Inspector;
use crate::gate::Gate;

const MAX_VERSION_CHARS: usize = 64;

impl Inspector {
    /// Asks again after each relist, which an upgrade brings.
    pub(crate) async fn follow_version(&self, gate: &Gate) -> Infallible {
        let mut states = gate.states();
        let mut asked_in = None;
        loop {
            let epoch = Some(self.caches.epoch_of(Side::Tenant));
            if asked_in != epoch && self.caches.health(Side::Tenant) == Health::Live {
                asked_in = epoch;
                let asking = Box::pin(self.live.client(Side::Tenant).kubernetes_version());
                if let Ok(version) = asking.await {
                    *self.version.lock() = Some(version.chars().take(MAX_VERSION_CHARS).collect());
                }
            }
            let _ = states.changed().await;
        }
    }

    /// In seconds since 1970, if the tenant chart has made one.
    pub(crate) fn last_backup(&self) -> Option<i64> {
        let system = self.caches.object(Side::Tenant, &NAMESPACES, &Key::global(SYSTEM))?;
        let system = self.decider.cpu.run_on(system.json_size(), || system.json()).ok()?;
        let made = marks::annotation(&system, Upkeep::BACKED_UP_ANNOTATION)?;
        made.parse().ok().map(Timestamp::as_second)
    }
}

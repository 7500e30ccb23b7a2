//! What all connections share.

use std::{collections::HashMap, num::NonZeroU32, sync::Arc};

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use parking_lot::{Mutex, RwLock};
use sublet_cluster::Client;
use sublet_config::{Config, PairKey, Super};
use sublet_sleep::Records;
use tokio_util::sync::CancellationToken;

use crate::{
    metrics::Metrics, pods::Pods, room::Room, routes::Routes, strangers::Strangers, tenant::Tenant,
};

const REFUSALS_LOGGED_A_MINUTE: NonZeroU32 = NonZeroU32::new(20).unwrap();

/// What follows from the config.
pub(crate) struct Served {
    pub tenants: HashMap<PairKey, Arc<Tenant>>,
    pub routes: Routes,
    pub settings: sublet_config::Door,
    /// Every pair has been discovered.
    pub is_complete: bool,
}

pub(crate) struct Door {
    super_name: String,
    pub records: Arc<Records>,
    pub pods: Pods,
    served: RwLock<Arc<Served>>,
    pub strangers: Mutex<Strangers>,
    pub room: Room,
    pub metrics: Metrics,
    pub may_log: DefaultDirectRateLimiter,
    pub stopping: CancellationToken,
}

impl Door {
    pub(crate) fn new(config: &Config, super_: &Super) -> Self {
        let client = Arc::new(Client::new(super_.credentials.kube(), super_.qps));
        let served = Served {
            tenants: HashMap::new(),
            routes: Routes::default(),
            settings: config.door.clone(),
            is_complete: false,
        };
        Self {
            super_name: super_.name.clone(),
            records: Records::sharing(client.clone(), config, super_),
            pods: Pods::new(&client),
            served: Arc::new(served).into(),
            strangers: Mutex::default(),
            room: Room::new(),
            metrics: Metrics::default(),
            may_log: RateLimiter::direct(Quota::per_minute(REFUSALS_LOGGED_A_MINUTE)),
            stopping: CancellationToken::new(),
        }
    }

    pub(crate) fn served(&self) -> Arc<Served> {
        self.served.read().clone()
    }

    /// No connection is cut.
    pub(crate) fn follow_config(&self, config: &Config, is_complete: bool) {
        self.records.follow_config(config);
        let mut left = self.served().tenants.clone();
        let mut tenants = HashMap::new();
        for pair in config.pairs.iter().filter(|pair| pair.super_name == self.super_name) {
            if left.get(&pair.key).is_some_and(|known| known.config == *pair) {
                tenants.extend(left.remove_entry(&pair.key));
            } else if let Some(tenant) = Tenant::new(&self.records, pair).map(Arc::new) {
                tokio::spawn(tenant.clone().run());
                tenants.insert(pair.key.clone(), tenant);
            }
        }
        let routes = Routes::of(tenants.values().map(|tenant| &tenant.config));
        let settings = config.door.clone();
        *self.served.write() = Arc::new(Served { tenants, routes, settings, is_complete });
        for tenant in left.values() {
            tenant.removed.cancel();
        }
    }
}

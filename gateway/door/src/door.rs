//! What all connections share.

use std::{collections::HashMap, net::IpAddr, num::NonZeroU32, sync::Arc};

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use parking_lot::{Mutex, RwLock};
use sublet_cluster::Client;
use sublet_config::{Config, PairKey, Super};
use sublet_listener::{Shares, file_share};
use sublet_sleep::Records;
use tokio_util::sync::CancellationToken;

use crate::{metrics::Metrics, pods::Pods, routes::Routes, strangers::Strangers, tenant::Tenant};

const CONNECTIONS: usize = 16_384;
/// Each takes two.
const PART_OF_FILES: usize = 3;
const CONNECTIONS_OF_PAIR: usize = 1024;
const CONNECTIONS_OF_STRANGER: usize = 128;
const REFUSALS_LOGGED_A_MINUTE: NonZeroU32 = NonZeroU32::new(20).unwrap();

/// Each has room of its own among a pair's connections.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Origin {
    Pod,
    Trusted,
    Stranger,
}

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
    pub connections: Arc<Shares<(PairKey, Origin)>>,
    pub strangers_connections: Arc<Shares<IpAddr>>,
    pub metrics: Metrics,
    pub may_log: DefaultDirectRateLimiter,
    pub stopping: CancellationToken,
}

impl Door {
    pub(crate) fn new(config: &Config, super_: &Super) -> Self {
        let client = Arc::new(Client::new(super_.credentials.kube(), super_.qps));
        let connections = file_share(CONNECTIONS, PART_OF_FILES);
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
            connections: Shares::new(connections, CONNECTIONS_OF_PAIR),
            strangers_connections: Shares::new(connections / 2, CONNECTIONS_OF_STRANGER),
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

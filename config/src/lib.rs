//! YAML in, validated types out.
//!
//! ```text
//! sublet.yaml ── file ── validate ───▶ Config
//!                shape   meaning         ├─ Super: credentials, Reserved names
//!                          └─ kubeconfig └─ Pair:  credentials, PairKey, limits
//! ```

mod built_in;
mod discovery;
mod duration;
mod error;
mod file;
mod kinds;
mod kubeconfig;
mod load;
mod names;
mod network;
mod nodes;
mod overlaps;
mod policy;
mod ports;
mod quantity;
mod reserved;
#[cfg(test)]
mod schema;
mod sleep;
#[cfg(test)]
mod tests;
mod upkeep;
mod validate;

use std::{
    collections::BTreeSet,
    fmt,
    net::SocketAddr,
    num::NonZeroU32,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

pub use ipnet::IpNet;

// The name that it was first released under.
#[doc(hidden)]
pub use crate::PeerLocation as Place;
// Internal: public only for Sublet's other crates.
pub use crate::{
    built_in::built_in_kind,
    discovery::KubeconfigSecret,
    error::Error,
    kinds::{
        CustomResource, DataKind, Direction, FieldPath, Import, Kinds, LabelSelector, Patch,
        Reference, Referent, Replacement, Reply,
    },
    kubeconfig::Credentials,
    names::{PairKey, digest},
    network::{Address, Dns, Gateway, NODE_ZONE, NameServer, Tls},
    nodes::{Nodes, Scheduler},
    policy::{
        Allow, Counted, Effect, Limits, Network, Operator, Peer, PeerLocation, PodSecurity, Policy,
        StatusAccess, Toleration, device_class_in,
    },
    ports::PortRange,
    quantity::Quantity,
    reserved::{Reserved, SERVICE_LINKS, TOKEN_PREFIX},
};
#[doc(hidden)]
pub use crate::{
    duration::parse_duration,
    sleep::{Door, ServerKeys, Sleep, Workload},
    upkeep::Upkeep,
};

/// A whole config file, checked.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Config {
    pub listen: SocketAddr,
    pub gateway: Option<Gateway>,
    pub supers: Vec<Super>,
    pub pairs: Vec<Pair>,
    pub discovery: Vec<Discovery>,
    pub patrol_period: Duration,
    pub shards: NonZeroU32,
    /// What the names of the Leases start with.
    pub lease_name: String,
    pub status_access: StatusAccess,
    #[doc(hidden)]
    pub door: Door,
    origin: Origin,
}

/// The file as it was read, for the pairs that are discovered later.
#[derive(Clone)]
struct Origin {
    path: PathBuf,
    file: Arc<file::File>,
    files: Vec<PathBuf>,
}

impl fmt::Debug for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

impl Config {
    pub fn path(&self) -> &Path {
        &self.origin.path
    }

    /// The file itself, and every other that was read for it.
    pub fn files(&self) -> &[PathBuf] {
        &self.origin.files
    }
}

/// Where to look for kubeconfig Secrets.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Discovery {
    /// Serves the pairs that are found.
    pub super_name: String,
    pub credentials: Credentials,
    /// Empty for all.
    pub namespace: String,
    pub selector: String,
    pub(crate) secret_key: Option<String>,
}

/// A cluster that has machines.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Super {
    pub name: String,
    pub credentials: Credentials,
    /// Sublet's own namespace there.
    pub namespace: String,
    pub qps: NonZeroU32,
    pub reserved: Reserved,
    /// The keys of the taints that no tenant may tolerate by itself.
    pub reserved_taints: Arc<BTreeSet<String>>,
    pub dns: Option<Dns>,
    /// The process's gateway, which this super's virtual nodes name.
    pub gateway: Option<Address>,
    /// The port that it listens on.
    pub gateway_port: Option<u16>,
    /// Internal to Sublet: the account in its own namespace as which the gateway asks kubelets.
    #[doc(hidden)]
    pub scraper_account: String,
    /// Internal to Sublet: the Secret there that has the keys of the gateway's webhook.
    #[doc(hidden)]
    pub webhook_secret: String,
}

/// One tenant, and the super that serves it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Pair {
    pub name: String,
    pub key: PairKey,
    pub super_name: String,
    pub credentials: Credentials,
    pub qps: NonZeroU32,
    pub weight: NonZeroU32,
    /// Its tenant is not trusted, so what is not known to be harmless needs an exception.
    pub hardened: bool,
    pub pod_security: PodSecurity,
    pub heartbeat: bool,
    /// Internal to Sublet.
    #[doc(hidden)]
    pub heartbeat_period: Duration,
    /// Only heartbeats and token renewals go on.
    pub paused: bool,
    /// Where its pods reach the tenant's API server.
    pub api_address: Address,
    /// What the API server's kubelet client certificate is verified against, in DER.
    pub client_ca: Vec<Vec<u8>>,
    /// The cluster IPs that its Services may keep in super.
    pub service_range: Option<IpNet>,
    pub cluster_domain: String,
    /// The namespace and name of a DNS Service of the tenant's own.
    pub dns_service: Option<(String, String)>,
    /// The namespaces and names of super's Services that its pods may use.
    pub super_services: Vec<(String, String)>,
    /// Added to its pods' search paths.
    pub search_domains: Vec<String>,
    pub allow: Allow,
    pub policy: Policy,
    pub scheduler: Scheduler,
    pub nodes: Nodes,
    pub kinds: Kinds,
    /// The most bytes that the tenant's objects may take in memory.
    pub cache_limit: usize,
    /// Internal to Sublet: the limits and domains of a profile or the defaults that it loses, as a
    /// key is taken whole.
    #[doc(hidden)]
    pub not_inherited: Vec<String>,
    pub profile: Option<String>,
    #[doc(hidden)]
    pub upkeep: Upkeep,
    #[doc(hidden)]
    pub sleep: Option<Sleep>,
}

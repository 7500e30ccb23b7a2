//! Tenants that sleep, and the door before them. Internal to Sublet.

use std::{fmt, net::SocketAddr, num::NonZeroU32, path::PathBuf, time::Duration};

use crate::{
    Address, Credentials, IpNet,
    names::{MAX_LABEL, is_dns_label, is_domain},
};

/// A pair's `sleep`.
#[derive(Debug, Clone, PartialEq)]
pub struct Sleep {
    pub after: Duration,
    pub workload: Workload,
    /// The server names that the door leads to it.
    pub hosts: Vec<String>,
    pub tls: Option<ServerKeys>,
    /// Where its API server is reached without the door.
    pub server: Address,
    /// Its kubeconfig as written, if that leads to the door.
    pub through_door: Option<Credentials>,
}

/// What runs a tenant's control plane in super. It has a scale subresource.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Workload {
    pub namespace: String,
    /// In lower case: its kind, its plural or a short name.
    pub kind: String,
    pub group: String,
    pub name: String,
}

impl Workload {
    /// From `NAMESPACE/KIND/NAME`, where the kind is one of `apps` unless it is `KIND.GROUP`.
    pub fn parse(text: &str) -> Option<Self> {
        let [namespace, kind, name] = text.split('/').collect::<Vec<_>>()[..] else { return None };
        let kind = kind.to_ascii_lowercase();
        let (kind, group) = kind.split_once('.').unwrap_or((&kind, "apps"));
        let is_label = |text: &str| is_dns_label(text) && text.len() <= MAX_LABEL;
        let is_valid = is_label(namespace) && is_label(kind) && is_domain(group) && is_domain(name);
        is_valid.then(|| Self {
            namespace: namespace.into(),
            kind: kind.into(),
            group: group.into(),
            name: name.into(),
        })
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { namespace, kind, group, name } = self;
        match group.as_str() {
            "apps" => write!(f, "{namespace}/{kind}/{name}"),
            _ => write!(f, "{namespace}/{kind}.{group}/{name}"),
        }
    }
}

/// Where an API server's own certificate and key are.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ServerKeys {
    Files {
        certificate: PathBuf,
        key: PathBuf,
    },
    /// Two entries of a Secret in super.
    Secret {
        namespace: String,
        name: String,
        certificate: String,
        key: String,
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Door {
    /// `None` if the config has no `door`.
    pub listen: Option<SocketAddr>,
    /// Here a tenant is also found by the name that it has inside super.
    pub listen_inside: Option<SocketAddr>,
    /// In each super.
    pub wakes_at_once: NonZeroU32,
    /// How many tenants one address that is not trusted can keep awake.
    pub tenants_per_source: NonZeroU32,
    pub trusted: Vec<IpNet>,
}

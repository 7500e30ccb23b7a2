//! What a pair is given, and what it is kept from.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use crate::{PortRange, Quantity};

/// The Pod Security level that super enforces on a pair's namespaces.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum PodSecurity {
    Privileged,
    #[default]
    Baseline,
    Restricted,
}

impl PodSecurity {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Privileged => "privileged",
            Self::Baseline => "baseline",
            Self::Restricted => "restricted",
        }
    }
}

/// Who may read the names of tenants' objects at `/status`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum StatusAccess {
    #[default]
    Open,
    /// Only a bearer token that may list all pods in the pair's super.
    Authorized,
}

/// What a pair may use, beyond what every pair may.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
#[expect(clippy::struct_excessive_bools, reason = "each is a key of the config")]
pub struct Allow {
    pub volume_types: BTreeSet<String>,
    pub projected_sources: BTreeSet<String>,
    pub csi_drivers: BTreeSet<String>,
    pub resource_claims: BTreeSet<String>,
    pub runtime_classes: BTreeSet<String>,
    /// Keys of reserved taints, or with `hardened` of any; `*` for all.
    pub tolerations: BTreeSet<String>,
    /// Keys of guarded annotations and labels. One may end in `*`.
    pub annotations: BTreeSet<String>,
    /// Each with all names below it. `{pair}` stands for the pair's name.
    pub domains: BTreeSet<String>,
    #[serde(rename = "externalIPs")]
    #[cfg_attr(test, schemars(with = "Vec<String>"))]
    pub external_ips: Vec<IpNet>,
    #[cfg_attr(test, schemars(with = "Vec<String>"))]
    pub endpoint_addresses: Vec<IpNet>,
    pub external_name_backends: bool,
    /// Those that it may pick itself. Left out: any that is free, and none with `hardened`.
    pub node_ports: Option<Vec<PortRange>>,
    /// With `hardened`: pods may run an image that is on their node already, without pulling it.
    pub cached_images: bool,
    /// With `hardened`: pods may take over an hour to stop.
    pub long_grace_periods: bool,
    /// With `hardened`: budgets may block a drain for ever.
    pub blocking_budgets: bool,
}

/// What is forced on a pair's workloads.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Policy {
    pub node_selector: BTreeMap<String, String>,
    pub tolerations: Vec<Toleration>,
    pub priority_class: Option<String>,
    pub limits: Limits,
    pub quota: BTreeMap<Counted, Quantity>,
    /// Set if the pair is isolated.
    pub network: Option<Network>,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Toleration {
    pub key: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operator: Option<Operator>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effect: Option<Effect>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub toleration_seconds: Option<i64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum Operator {
    Equal,
    Exists,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum Effect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

/// For containers that set none, by resource.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Limits {
    pub default: BTreeMap<String, Quantity>,
    pub default_request: BTreeMap<String, Quantity>,
}

/// What a quota limits, in a ResourceQuota's longest spelling.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(try_from = "String")]
pub struct Counted(String);

impl Counted {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Internal to Sublet: the DeviceClass whose devices a quota of this name counts.
#[doc(hidden)]
pub fn device_class_in(counted: &str) -> Option<&str> {
    counted.strip_suffix(".deviceclass.resource.k8s.io/devices").filter(|class| !class.is_empty())
}

impl TryFrom<String> for Counted {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let has_prefix =
            |prefix: &&str| name.strip_prefix(prefix).is_some_and(|rest| !rest.is_empty());
        Ok(Self(match name.as_str() {
            "cpu" | "memory" | "storage" | "ephemeral-storage" => format!("requests.{name}"),
            "configmaps" | "namespaces" | "persistentvolumeclaims" | "secrets" | "services" => {
                format!("count/{name}")
            }
            "pods" | "services.loadbalancers" | "services.nodeports" => name,
            _ if ["requests.", "limits.", "count/"].iter().any(has_prefix) => name,
            _ if device_class_in(&name).is_some() => name,
            _ => {
                return Err(format!(
                    "no quota counts {name:?}; expected a name like cpu, limits.memory, storage, \
                     pods, services.loadbalancers or count/ingresses.networking.k8s.io"
                ));
            }
        }))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Network {
    pub isolate: bool,
    /// The tenant's API server, both ways. Empty for the IP address that its pods are told, or the
    /// pods behind that Service.
    pub control_plane: Vec<Peer>,
    pub from: Vec<Peer>,
    pub to: Vec<Peer>,
}

impl Default for Network {
    fn default() -> Self {
        Self { isolate: true, control_plane: Vec::new(), from: Vec::new(), to: Vec::new() }
    }
}

/// Something outside the pair that its pods may talk with.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(with = "WrittenPeer", !try_from))]
#[serde(try_from = "WrittenPeer")]
pub struct Peer {
    pub place: PeerLocation,
    /// TCP and UDP. Empty for all.
    pub ports: Vec<u16>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PeerLocation {
    Range { cidr: IpNet, except: Vec<IpNet> },
    Pods { namespace: String, labels: BTreeMap<String, String> },
}

#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct WrittenPeer {
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    cidr: Option<IpNet>,
    #[cfg_attr(test, schemars(with = "Vec<String>"))]
    except: Vec<IpNet>,
    namespace: Option<String>,
    pod_labels: BTreeMap<String, String>,
    ports: Vec<std::num::NonZeroU16>,
}

impl TryFrom<WrittenPeer> for Peer {
    type Error = &'static str;

    fn try_from(
        WrittenPeer { cidr, except, namespace, pod_labels, ports }: WrittenPeer,
    ) -> Result<Self, &'static str> {
        let place = match (cidr, namespace) {
            (Some(cidr), None) if pod_labels.is_empty() => PeerLocation::Range { cidr, except },
            (None, Some(namespace)) if except.is_empty() => {
                PeerLocation::Pods { namespace, labels: pod_labels }
            }
            _ => {
                return Err("a peer is unclear; expected `cidr` and perhaps `except`, or \
                     `namespace` and perhaps `podLabels`");
            }
        };
        Ok(Self { place, ports: ports.into_iter().map(Into::into).collect() })
    }
}

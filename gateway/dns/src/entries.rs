//! The little that DNS needs to know of each copy.

use std::{borrow::Cow, collections::BTreeMap, net::IpAddr, sync::Arc};

use serde::Deserialize;
use sublet_cluster::{Head, PodAddresses, Recency};
use sublet_config::PairKey;

use crate::names::{Domain, dashed, normalized};

pub(crate) const KEY_LABEL: &str = "tenancy.x-k8s.io/cluster";

/// Whose an object is, and where it is in super.
#[derive(Debug, PartialEq)]
pub(crate) struct Tenancy {
    pub key: PairKey,
    pub copy_namespace: String,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Pod {
    pub tenancy: Tenancy,
    pub domain: Domain,
    pub addresses: Vec<IpAddr>,
    pub host_network: bool,
    /// Its host name and subdomain, with a dot between, if it has both.
    pub full_host: Option<Box<str>>,
    pub recency: Recency,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Service {
    pub tenancy: Tenancy,
    /// As the tenant knows it.
    pub namespace: String,
    pub name: String,
    pub kind: ServiceType,
    pub ports: Vec<Port>,
    pub publishes_unready: bool,
    /// Only the copy of `default/kubernetes` has them.
    pub offers: Option<Arc<Offers>>,
}

/// The names that a tenant has although no copy does. The syncer writes them from the config.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Offers {
    pub name_server: Vec<IpAddr>,
    /// Super's own, by `namespace/name`, with their cluster IPs.
    pub services: BTreeMap<String, Vec<IpAddr>>,
    /// What the nodes' names lead to.
    pub gateway: Option<String>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum ServiceType {
    ClusterIps(Vec<IpAddr>),
    Headless,
    ExternalName(String),
}

#[derive(Debug, PartialEq)]
pub(crate) struct Slice {
    pub tenancy: Tenancy,
    pub service: String,
    pub ports: Vec<Port>,
    pub endpoints: Vec<Endpoint>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Endpoint {
    pub address: IpAddr,
    pub hostname: Option<Box<str>>,
    pub ready: bool,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct Port {
    pub name: Box<str>,
    pub protocol: Box<str>,
    #[serde(rename = "port")]
    pub number: u16,
}

/// Labels or annotations.
#[derive(Default, Deserialize)]
struct Marks {
    #[serde(rename = "tenancy.x-k8s.io/cluster")]
    key: Option<String>,
    #[serde(rename = "tenancy.x-k8s.io/namespace")]
    namespace: Option<String>,
    #[serde(rename = "tenancy.x-k8s.io/domain")]
    domain: Option<String>,
    #[serde(rename = "tenancy.x-k8s.io/names")]
    offers: Option<String>,
    #[serde(rename = "tenancy.x-k8s.io/reserved-for")]
    reserved_for: Option<String>,
    #[serde(rename = "kubernetes.io/service-name")]
    service: Option<String>,
}

impl Marks {
    /// Marks are believed only in the namespace that they lead to.
    fn tenancy(&self, head: &Head<'_>) -> Option<Tenancy> {
        let key = PairKey::chosen(self.key.as_ref()?);
        let copy_namespace = head.metadata::<String>("namespace")?;
        (key.namespace(self.namespace.as_ref()?) == copy_namespace)
            .then_some(Tenancy { key, copy_namespace })
    }
}

fn addresses<'a>(texts: impl IntoIterator<Item = &'a String>) -> impl Iterator<Item = IpAddr> {
    texts.into_iter().filter_map(|text| text.parse().ok())
}

impl Pod {
    /// `None` unless it is a copy that has an address now.
    pub(crate) fn read(head: &Head<'_>) -> Option<Self> {
        #[derive(Deserialize)]
        struct Spec {
            hostname: Option<String>,
            subdomain: Option<String>,
        }
        let PodAddresses { addresses, host_network, recency } = PodAddresses::of(head)?;
        let marks: Marks = head.metadata("annotations")?;
        let spec: Spec = head.field("spec")?;
        let host = spec.hostname.or_else(|| head.metadata("name"));
        Some(Self {
            tenancy: marks.tenancy(head)?,
            domain: marks.domain.and_then(|domain| domain.parse().ok()).unwrap_or_default(),
            addresses,
            host_network,
            full_host: host.zip(spec.subdomain).map(|(host, sub)| format!("{host}.{sub}").into()),
            recency,
        })
    }
}

impl Service {
    pub(crate) fn read(head: &Head<'_>) -> Option<Self> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Spec {
            r#type: String,
            #[serde(rename = "clusterIPs")]
            cluster_ips: Vec<String>,
            external_name: String,
            ports: Vec<Port>,
            publish_not_ready_addresses: bool,
        }
        let marks = head.metadata::<Marks>("annotations").filter(|it| it.reserved_for.is_none())?;
        let spec: Spec = head.field("spec")?;
        let cluster_ips: Vec<_> = addresses(&spec.cluster_ips).collect();
        let kind = match spec.r#type.as_str() {
            "ExternalName" => ServiceType::ExternalName(normalized(&spec.external_name)),
            _ if cluster_ips.is_empty() => ServiceType::Headless,
            _ => ServiceType::ClusterIps(cluster_ips),
        };
        Some(Self {
            tenancy: marks.tenancy(head)?,
            namespace: marks.namespace?,
            name: head.metadata("name")?,
            kind,
            ports: spec.ports,
            publishes_unready: spec.publish_not_ready_addresses,
            offers: marks.offers.and_then(|json| serde_json::from_str(&json).ok()),
        })
    }

    pub(crate) fn cluster_ips(&self) -> &[IpAddr] {
        match &self.kind {
            ServiceType::ClusterIps(addresses) => addresses,
            ServiceType::Headless | ServiceType::ExternalName(_) => &[],
        }
    }
}

impl Endpoint {
    /// Its label below its Service's name.
    pub(crate) fn host(&self) -> Cow<'_, str> {
        match &self.hostname {
            Some(hostname) => Cow::from(&**hostname),
            None => dashed(self.address).into(),
        }
    }
}

impl Slice {
    /// `None` if it has no endpoint. Super's controller gives a slice only its Service's labels, so
    /// it counts only beside a Service with that key.
    pub(crate) fn read(head: &Head<'_>) -> Option<Self> {
        #[derive(Deserialize)]
        struct Written {
            addresses: Vec<String>,
            hostname: Option<Box<str>>,
            conditions: Option<Conditions>,
        }
        #[derive(Deserialize)]
        struct Conditions {
            ready: Option<bool>,
        }
        let endpoint = |written: Written| {
            // The API gives no meaning to an address after the first.
            let address = addresses(written.addresses.first()).next()?;
            let ready = written.conditions.and_then(|conditions| conditions.ready).unwrap_or(true);
            Some(Endpoint { address, hostname: written.hostname, ready })
        };
        let labels: Marks = head.metadata("labels")?;
        let written: Vec<_> = head.field("endpoints")?;
        let endpoints: Vec<_> = written.into_iter().filter_map(endpoint).collect();
        if endpoints.is_empty() {
            return None;
        }
        Some(Self {
            tenancy: Tenancy {
                key: PairKey::chosen(&labels.key?),
                copy_namespace: head.metadata("namespace")?,
            },
            service: labels.service?,
            ports: head.field("ports").unwrap_or_default(),
            endpoints,
        })
    }
}

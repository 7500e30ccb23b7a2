//! What a Service's JSON says.

use std::{collections::BTreeSet, fmt, net::IpAddr};

use serde_json::Value;

use crate::{
    IndexEntry, Item,
    json::{entries, items, text},
};

/// A value that a cluster gives to one Service at a time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Allocated {
    Address(IpAddr),
    NodePort(u16),
}

impl Allocated {
    pub(super) fn parse(text: &str) -> Option<Self> {
        text.parse().map(Self::NodePort).ok().or_else(|| text.parse().map(Self::Address).ok())
    }

    pub(super) fn all_of(service: &Value) -> impl Iterator<Item = Self> + use<> {
        let ports = node_ports(service).into_iter().map(Self::NodePort);
        addresses(service).into_iter().map(Self::Address).chain(ports)
    }

    /// What the indexes have while a Service of the tenant's shows it.
    pub(super) fn index_entry(self) -> IndexEntry {
        match self {
            Self::Address(address) => IndexEntry::ServiceAt(address),
            Self::NodePort(port) => IndexEntry::NodePort(port),
        }
    }
}

impl fmt::Display for Allocated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Address(address) => address.fmt(f),
            Self::NodePort(port) => port.fmt(f),
        }
    }
}

pub(crate) fn item(namespace: &str, name: &str) -> Item {
    Item::new("Service", namespace, name)
}

pub(crate) fn address(service: &Value) -> Option<IpAddr> {
    text(&service["spec"]["clusterIP"]).parse().ok()
}

pub(crate) fn has_selector(spec: &Value) -> bool {
    entries(&spec["selector"]).next().is_some()
}

/// Whether each of its ports gets a node port without asking for one.
pub(crate) fn allocates_node_ports(spec: &Value) -> bool {
    spec["type"] == "NodePort"
        || (spec["type"] == "LoadBalancer" && spec["allocateLoadBalancerNodePorts"] != false)
}

/// One of each family, at most.
pub fn addresses(service: &Value) -> Vec<IpAddr> {
    let listed = items(&service["spec"]["clusterIPs"]).iter().take(2);
    let listed: Vec<_> = listed.filter_map(|address| text(address).parse().ok()).collect();
    if listed.is_empty() { address(service).into_iter().collect() } else { listed }
}

pub(super) const HEALTH_CHECK: &str = "healthCheckNodePort";

pub(super) fn port_number(value: &Value) -> Option<u16> {
    value.as_u64()?.try_into().ok().filter(|port| *port != 0)
}

/// That of its health check too.
pub(super) fn node_ports(service: &Value) -> BTreeSet<u16> {
    let of_ports = items(&service["spec"]["ports"]).iter().map(|port| &port["nodePort"]);
    of_ports.chain([&service["spec"][HEALTH_CHECK]]).filter_map(port_number).collect()
}

/// What tells a port from its Service's others.
pub(super) fn identity(port: &Value) -> (Option<u64>, &str) {
    (port["port"].as_u64(), text(&port["protocol"]))
}

/// As an annotation has them.
pub(super) fn joined(values: impl IntoIterator<Item = impl ToString>) -> String {
    values.into_iter().map(|value| value.to_string()).collect::<Vec<_>>().join(",")
}

//! The addresses that a tenant may name as endpoints.
//!
//! Super's load balancers and ingress would carry traffic to any of them, past every network
//! policy.

use std::{collections::BTreeSet, net::IpAddr};

use serde_json::Value;

use crate::{
    IndexEntry, SyncContext,
    json::{items, select, text},
};

/// Whether it lies outside the private ranges that most clusters and cloud networks are built from.
pub fn is_outside(ip: IpAddr) -> bool {
    match ip {
        IpAddr::V4(ip) => {
            let [first, second, ..] = ip.octets();
            let is_borrowed =
                matches!((first, second), (0 | 224.., _) | (100, 64..128) | (198, 18 | 19));
            !(ip.is_private() || ip.is_loopback() || ip.is_link_local() || is_borrowed)
        }
        IpAddr::V6(ip) => ip.segments()[0] >> 13 == 1,
    }
}

/// Those of an Endpoints object or of an EndpointSlice.
pub(crate) fn named(endpoints: &Value) -> impl Iterator<Item = &str> {
    let paths =
        ["subsets.*.addresses.*.ip", "subsets.*.notReadyAddresses.*.ip", "endpoints.*.addresses.*"];
    paths.into_iter().flat_map(|path| select(endpoints, path)).map(text)
}

/// Those of them that get traffic.
pub(crate) fn ready(endpoints: &Value) -> BTreeSet<&str> {
    let is_ready = |endpoint: &&Value| endpoint["conditions"]["ready"] != false;
    let of_slice = items(&endpoints["endpoints"]).iter().filter(is_ready);
    let of_slice = of_slice.flat_map(|endpoint| items(&endpoint["addresses"]));
    select(endpoints, "subsets.*.addresses.*.ip").into_iter().chain(of_slice).map(text).collect()
}

/// Those that the pair lists, its own pods', and outside ones that are no node's, and no pod's or
/// Service's of anyone else. `None` while that is not known yet.
///
/// A pod's is taken back when that pod ends, as another tenant may get it.
pub(crate) fn allows(context: &SyncContext<'_>, address: &str) -> Option<bool> {
    let Ok(ip) = address.parse::<IpAddr>() else { return Some(false) };
    if context.settings.allow.endpoint_addresses.iter().any(|range| range.contains(&ip)) {
        return Some(true);
    }
    let is_own = || context.view.has(&IndexEntry::PodAt(ip));
    if !is_outside(ip) || context.view.is_node_address(ip) {
        return Some(is_own());
    }
    match context.view.is_anothers_address(ip) {
        Some(false) => Some(true),
        _ if is_own() => Some(true),
        is_anothers => is_anothers.map(|_| false),
    }
}

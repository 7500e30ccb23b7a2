//! Which addresses a pod has now, for the servers that know a caller by its address.

use std::net::IpAddr;

use serde::Deserialize;

use crate::Head;

/// Internal to Sublet.
#[derive(Debug, PartialEq)]
pub struct PodAddresses {
    pub addresses: Vec<IpAddr>,
    /// They are its node's.
    pub host_network: bool,
    pub recency: Recency,
}

/// Internal to Sublet. Of two pods that show one address, the greater has it.
#[derive(Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Recency {
    created: String,
    is_staying: bool,
}

impl PodAddresses {
    /// `None` if it has none. A finished pod still shows those that it gave back.
    pub fn of(pod: &Head<'_>) -> Option<Self> {
        #[derive(Deserialize)]
        struct Spec {
            #[serde(default, rename = "hostNetwork")]
            host_network: bool,
        }
        #[derive(Deserialize)]
        struct Status {
            phase: Option<String>,
            #[serde(rename = "podIPs")]
            addresses: Vec<Address>,
        }
        #[derive(Deserialize)]
        struct Address {
            ip: String,
        }
        let status: Status = pod.field("status")?;
        if matches!(status.phase.as_deref(), Some("Succeeded" | "Failed")) {
            return None;
        }
        Some(Self {
            addresses: status.addresses.iter().filter_map(|it| it.ip.parse().ok()).collect(),
            host_network: pod.field::<Spec>("spec")?.host_network,
            recency: Recency {
                created: pod.metadata("creationTimestamp")?,
                is_staying: pod.metadata::<String>("deletionTimestamp").is_none(),
            },
        })
    }
}

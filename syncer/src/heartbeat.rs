//! Renews a Lease for each virtual node, as its kubelet would, so that a stock tenant never evicts.

use std::{collections::HashMap, convert::Infallible, sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use serde_json::{Value, json};
use sublet_cluster::{Error, Key, Verb, Write, backoff};
use sublet_plan::{
    Object, Side, View,
    kinds::node,
    resources::{LEASES, NODES},
};
use tokio::time::{Instant, sleep_until, timeout};

use crate::{
    caches::LiveReader,
    gate::{Access, Gate, Unwritten},
    permissions::LEASE_NAMESPACE,
    writer::version_of,
};

/// As a kubelet's does, a Lease lasts for so many heartbeats.
const BEATS_A_LEASE: u32 = 4;
/// Each request under way costs memory, so a few nodes take turns.
const NODES_IN_TURN: usize = 16;
/// Never one alone, which a request that hangs would stop.
const FEWEST_AT_ONCE: usize = 4;
const MOST_AT_ONCE: usize = 16;
/// A kubelet's. A renewal that hangs holds up the next beat of all nodes for no longer.
const RENEWAL_DEADLINE: Duration = Duration::from_secs(10);

/// Each Lease's version, by its node's UID.
type Versions = HashMap<Box<str>, u64>;

pub(crate) struct Heartbeat {
    pub live: Arc<LiveReader>,
    pub gate: Arc<Gate>,
    pub period: Duration,
}

impl Heartbeat {
    /// All nodes beat together: the tenant evicts from a node that is silent alone, but not when
    /// all are.
    pub(crate) async fn run(&self) -> Infallible {
        let mut versions = Versions::new();
        // Pairs that start together drift apart.
        let mut pause = backoff(1, self.period, self.period);
        loop {
            self.gate.reached(Access::Heartbeats).await;
            let next = Instant::now() + std::mem::replace(&mut pause, self.period);
            versions = self.beat(&versions).await;
            sleep_until(next).await;
        }
    }

    fn nodes(&self) -> Vec<Arc<Object>> {
        let caches = &self.live.caches;
        let mut nodes = caches.objects_in(Side::Tenant, &NODES, "");
        nodes.retain(|shown| node::is_virtual(shown, &caches.settings));
        nodes
    }

    async fn beat(&self, versions: &Versions) -> Versions {
        let nodes = self.nodes();
        let at_once = (nodes.len() / NODES_IN_TURN).clamp(FEWEST_AT_ONCE, MOST_AT_ONCE);
        let beats = nodes.into_iter().map(|node| async move {
            let known = versions.get(&node.uid).copied();
            let renewal = timeout(RENEWAL_DEADLINE, self.renew(&node, known)).await;
            match renewal.unwrap_or(Err(Error::Deadline(RENEWAL_DEADLINE).into())) {
                Ok(version) => Some((node.uid.clone(), version?)),
                Err(error) => {
                    tracing::warn!(pair = self.live.caches.name(), node = %node.key, %error, "missed a heartbeat");
                    None
                }
            }
        });
        stream::iter(beats).buffer_unordered(at_once).filter_map(std::future::ready).collect().await
    }

    /// Returns the Lease's new version.
    async fn renew(&self, node: &Object, known: Option<u64>) -> Result<Option<u64>, Unwritten> {
        let tenant = self.live.client(Side::Tenant);
        let key = Key::new(LEASE_NAMESPACE, node.key.name());
        let send = async |verb| {
            let reply = self
                .gate
                .write(tenant, &Write { resource: LEASES.clone(), key: key.clone(), verb })
                .await?;
            Ok(version_of(&reply))
        };
        let patch = |version, patch| Verb::Patch { subresource: None, version, patch };
        let now = MicroTime(Timestamp::now());
        if let Some(version) = known
            && let Ok(version) = send(patch(version, json!({"spec": {"renewTime": now}}))).await
        {
            return Ok(version);
        }
        let lease = whole_lease(node, &now, self.period * BEATS_A_LEASE);
        match tenant.get::<()>(&LEASES, &key).await? {
            Some(found) => send(patch(found.version, lease)).await,
            None => send(Verb::Create(lease)).await,
        }
    }
}

fn whole_lease(node: &Object, now: &MicroTime, lasts: Duration) -> Value {
    let name = node.key.name();
    let owner = json!({"apiVersion": "v1", "kind": "Node", "name": name, "uid": node.uid});
    json!({
        "metadata": {"ownerReferences": [owner]},
        "spec": {"holderIdentity": name, "leaseDurationSeconds": lasts.as_secs(), "renewTime": now},
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::{Bench, KEY, original};

    #[tokio::test]
    async fn only_the_pairs_virtual_nodes_beat() {
        let bench = Bench::new(&json!({}));
        for (name, metadata) in [
            ("virtual", json!({"annotations": {"tenancy.x-k8s.io/cluster": KEY}})),
            ("taken-over", json!({"labels": {"tenancy.x-k8s.io/virtualnode": "true"}})),
            ("tenants-own", json!({})),
        ] {
            let mut node = original(name, json!({"metadata": metadata}));
            node["metadata"]["namespace"] = Value::Null;
            bench.put(Side::Tenant, &NODES, &node);
        }
        let beating: Vec<_> =
            bench.pair.heartbeat.nodes().iter().map(|node| node.key.to_string()).collect();
        assert_eq!(beating, ["taken-over", "virtual"]);
    }
}

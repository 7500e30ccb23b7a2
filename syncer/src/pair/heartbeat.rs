//! Renews a Lease for each virtual node, as its kubelet would, so that a stock tenant never evicts.

use std::{collections::HashMap, convert::Infallible, time::Duration};

use futures::{StreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta, OwnerReference},
};
use sublet_cluster::{Error, Key, Verb, Write};

use super::{Pair, Unwritten};
use crate::{
    engine::writes::version_of,
    kinds::node,
    permissions::LEASE_NAMESPACE,
    plan::{Object, Side},
    resources::{LEASES, NODES},
};

/// A kubelet's own figures.
const PERIOD: Duration = Duration::from_secs(10);
const LEASE_SECONDS: i32 = 40;
const AT_ONCE: usize = 16;

impl Pair {
    /// All nodes beat together: the tenant evicts from a node that is silent alone, but not when all are.
    pub async fn heartbeat(&self) -> Infallible {
        let mut versions = HashMap::new();
        loop {
            self.opened().await;
            let next = tokio::time::Instant::now() + PERIOD;
            let mut nodes = self.cache(Side::Tenant, &NODES).map(|cache| cache.starting_with("")).unwrap_or_default();
            nodes.retain(|shown| node::is_virtual(shown, &self.settings));
            let beats = nodes.into_iter().map(|node| {
                let version = versions.get(&node.key).copied();
                async move {
                    let renewed = self.renew(&node, version).await.inspect_err(|error| {
                        tracing::warn!(pair = self.name(), node = %node.key, %error, "missed a heartbeat");
                    });
                    Some((node.key.clone(), renewed.ok()??))
                }
            });
            let beats: Vec<_> = beats.collect();
            versions = stream::iter(beats).buffer_unordered(AT_ONCE).filter_map(std::future::ready).collect().await;
            tokio::time::sleep_until(next).await;
        }
    }

    /// Returns the Lease's new version.
    async fn renew(&self, node: &Object, known: Option<u64>) -> Result<Option<u64>, Unwritten> {
        let (name, key) = (node.key.name(), Key::new(LEASE_NAMESPACE, node.key.name()));
        let owner = OwnerReference {
            api_version: "v1".into(),
            kind: "Node".into(),
            name: name.into(),
            uid: node.uid.to_string(),
            ..OwnerReference::default()
        };
        let lease = serde_json::to_value(Lease {
            metadata: ObjectMeta { owner_references: Some(vec![owner]), ..ObjectMeta::default() },
            spec: Some(LeaseSpec {
                holder_identity: Some(name.into()),
                lease_duration_seconds: Some(LEASE_SECONDS),
                renew_time: Some(MicroTime(Timestamp::now())),
                ..LeaseSpec::default()
            }),
        })
        .map_err(Error::Decode)?;
        let send = async |version: Option<u64>| {
            let verb = match version {
                Some(version) => Verb::Patch { subresource: None, version, patch: lease.clone() },
                None => Verb::Create(lease.clone()),
            };
            let reply = self.write(Side::Tenant, &Write { resource: LEASES.clone(), key: key.clone(), verb }).await?;
            Ok(version_of(&reply))
        };
        if known.is_some()
            && let Ok(version) = send(known).await
        {
            return Ok(version);
        }
        send(self.tenant.get::<()>(&LEASES, &key).await?.map(|lease| lease.version)).await
    }
}

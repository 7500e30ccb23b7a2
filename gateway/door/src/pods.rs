//! Which pair's pod has an address, from a watch on super.

use std::{
    collections::{HashMap, HashSet},
    convert::Infallible,
    net::IpAddr,
    sync::Arc,
    time::Duration,
};

use k8s_openapi::api::core::v1::Pod;
use parking_lot::RwLock;
use serde::Deserialize;
use sublet_cluster::{Client, Head, Key, Object, Resource, Selector, Sink, Summarize, Watch};
use sublet_config::PairKey;
use tokio::{sync::watch, time::sleep};

const KEY_LABEL: &str = "tenancy.x-k8s.io/cluster";
/// How often the watch is checked for having silently fallen behind.
const PROBE_EVERY: Duration = Duration::from_secs(30);

#[derive(PartialEq)]
struct Holder {
    pair: PairKey,
    addresses: Vec<IpAddr>,
    /// Of two pods that show one address, the greater has it: by creation time, and then by not
    /// terminating.
    recency: (String, bool),
}

/// `None` for a pod that has no address of its own. A finished one still shows what it gave back.
struct Read(Option<Arc<Holder>>);

impl Summarize for Read {
    fn summarize(head: &Head<'_>) -> Self {
        Self(holder(head).map(Arc::new))
    }
}

fn holder(head: &Head<'_>) -> Option<Holder> {
    #[derive(Deserialize)]
    struct Labels {
        #[serde(rename = "tenancy.x-k8s.io/cluster")]
        key: String,
    }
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
        ip: IpAddr,
    }
    let pair = PairKey::chosen(&head.metadata::<Labels>("labels")?.key);
    let status: Status = head.field("status")?;
    let has_own = !head.field::<Spec>("spec")?.host_network
        && !matches!(status.phase.as_deref(), Some("Succeeded" | "Failed"));
    let time = |field| head.metadata::<String>(field);
    (has_own && pair.has_namespace(&head.metadata::<String>("namespace")?)).then(|| Holder {
        pair,
        addresses: status.addresses.iter().map(|address| address.ip).collect(),
        recency: (
            time("creationTimestamp").unwrap_or_default(),
            time("deletionTimestamp").is_none(),
        ),
    })
}

#[derive(Default)]
struct Index {
    by_key: HashMap<Key, Arc<Holder>>,
    by_address: HashMap<IpAddr, Vec<Arc<Holder>>>,
    /// What was held when the list started, and the list has not shown yet.
    unlisted: HashSet<Key>,
}

impl Index {
    fn set(&mut self, key: Key, new: Option<Arc<Holder>>) {
        if let Some(old) = self.by_key.remove(&key) {
            for address in &old.addresses {
                let holders = self.by_address.entry(*address).or_default();
                holders.retain(|holder| !Arc::ptr_eq(holder, &old));
                if holders.is_empty() {
                    self.by_address.remove(address);
                }
            }
        }
        if let Some(new) = new {
            for address in &new.addresses {
                let holders =
                    self.by_address.entry(*address).or_insert_with(|| Vec::with_capacity(1));
                holders.push(new.clone());
            }
            self.by_key.insert(key, new);
        }
    }
}

#[derive(Default)]
struct Feed(RwLock<Index>);

impl Sink for Feed {
    type Summary = Read;

    fn list_started(&self) {
        let index = &mut *self.0.write();
        index.unlisted = index.by_key.keys().cloned().collect();
    }

    fn listed(&self, pod: Object<Read>) {
        self.0.write().unlisted.remove(&pod.key);
        self.changed(pod);
    }

    fn list_ended(&self) {
        let index = &mut *self.0.write();
        for key in std::mem::take(&mut index.unlisted) {
            index.set(key, None);
        }
    }

    fn changed(&self, pod: Object<Read>) {
        self.0.write().set(pod.key, pod.summary.0);
    }

    fn deleted(&self, pod: Object<Read>) {
        self.0.write().set(pod.key, None);
    }
}

pub(crate) struct Pods {
    watch: Watch,
    feed: Feed,
}

impl Pods {
    pub(crate) fn new(client: Arc<Client>) -> Self {
        let selector = Selector { labels: KEY_LABEL.into(), ..Selector::default() };
        let watch = Watch::new(client, Resource::of::<Pod>(), selector, watch::Sender::new(()));
        Self { watch, feed: Feed::default() }
    }

    pub(crate) fn has_listed(&self) -> bool {
        self.watch.version() > 0
    }

    /// Why they cannot be watched, if they cannot.
    pub(crate) fn failure(&self) -> Option<Arc<str>> {
        match self.watch.health() {
            sublet_cluster::Health::Failing(why) => Some(why),
            _ => None,
        }
    }

    pub(crate) fn pair_at(&self, address: IpAddr) -> Option<PairKey> {
        let index = self.feed.0.read();
        let holders = index.by_address.get(&address)?;
        holders.iter().max_by_key(|holder| &holder.recency).map(|holder| holder.pair.clone())
    }

    pub(crate) async fn run(&self) -> Infallible {
        let probe = async {
            loop {
                sleep(PROBE_EVERY).await;
                if let Some(reason) = self.failure() {
                    tracing::warn!(%reason, "super cannot be read");
                } else {
                    let _ = self.watch.relist_if_behind().await;
                }
            }
        };
        tokio::select! {
            never = self.watch.run(&self.feed) => never,
            never = probe => never,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_address_is_the_newest_live_pods_in_a_namespace_of_its_pair() {
        let feed = Feed::default();
        let put = |key: &str, namespace: &str, created: &str, phase: &str, host_network: bool| {
            let pod = json!({
                "metadata": {
                    "name": "web", "namespace": namespace, "uid": "u", "resourceVersion": "1",
                    "creationTimestamp": created, "labels": {KEY_LABEL: key},
                },
                "spec": {"hostNetwork": host_network},
                "status": {"phase": phase, "podIPs": [{"ip": "10.0.0.1"}]},
            });
            feed.changed(Object::parse(pod.to_string().as_bytes()).unwrap());
            let index = feed.0.read();
            let holders = index.by_address.values().flatten();
            holders.max_by_key(|holder| &holder.recency).map(|holder| holder.pair.to_string())
        };
        assert_eq!(put("a", "a-shop", "1", "Running", true), None);
        assert_eq!(put("a", "b-shop", "1", "Running", false), None);
        assert_eq!(put("a", "a-shop", "1", "Running", false).as_deref(), Some("a"));
        assert_eq!(put("b", "b-shop", "2", "Running", false).as_deref(), Some("b"));
        assert_eq!(put("b", "b-shop", "2", "Failed", false).as_deref(), Some("a"));
    }
}

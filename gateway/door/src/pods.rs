//! Which pair's pod has an address, from watches on super.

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
use sublet_cluster::{
    Client, Head, Health, Key, Object, PodAddresses, Recency, Resource, Selector, Sink, Summarize,
    Watch,
};
use sublet_config::PairKey;
use tokio::{sync::watch, time::sleep};

const KEY_LABEL: &str = "tenancy.x-k8s.io/cluster";
/// The tenant chart's control planes. A tenant chooses the URLs that its API server calls.
const CONTROL_PLANES: &str = "app.kubernetes.io/name=sublet-tenant,!tenancy.x-k8s.io/cluster";
/// How often a watch is checked for having silently fallen behind.
const PROBE_EVERY: Duration = Duration::from_secs(30);

#[derive(PartialEq)]
struct Holder {
    pair: PairKey,
    addresses: Vec<IpAddr>,
    recency: Recency,
}

/// `None` for a pod that has no address of its own.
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
        key: Option<String>,
        #[serde(rename = "app.kubernetes.io/instance")]
        release: Option<String>,
    }
    let labels: Labels = head.metadata("labels")?;
    let namespace: String = head.metadata("namespace")?;
    let pair = match labels.key {
        Some(key) => Some(PairKey::chosen(&key)).filter(|key| key.has_namespace(&namespace))?,
        None => PairKey::of(&labels.release?),
    };
    let PodAddresses { addresses, host_network, recency } = PodAddresses::of(head)?;
    (!host_network).then_some(Holder { pair, addresses, recency })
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

impl Feed {
    fn holder_of(&self, address: IpAddr) -> Option<Arc<Holder>> {
        self.0.read().by_address.get(&address)?.iter().max_by_key(|it| &it.recency).cloned()
    }
}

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

pub(crate) struct Pods([(Watch, Feed); 2]);

impl Pods {
    pub(crate) fn new(client: &Arc<Client>) -> Self {
        Self([KEY_LABEL, CONTROL_PLANES].map(|labels| {
            let selector = Selector { labels: labels.into(), ..Selector::default() };
            let health = watch::Sender::new(());
            (Watch::new(client.clone(), Resource::of::<Pod>(), selector, health), Feed::default())
        }))
    }

    pub(crate) fn has_listed(&self) -> bool {
        self.0.iter().all(|(watch, _)| watch.version() > 0)
    }

    /// Why they cannot be watched, if they cannot.
    pub(crate) fn failure(&self) -> Option<Arc<str>> {
        self.0.iter().find_map(|(watch, _)| match watch.health() {
            Health::Failing(why) => Some(why),
            Health::Listing | Health::Live => None,
        })
    }

    pub(crate) fn pair_at(&self, address: IpAddr) -> Option<PairKey> {
        let holders = self.0.iter().filter_map(|(_, feed)| feed.holder_of(address));
        holders.max_by(|a, b| a.recency.cmp(&b.recency)).map(|holder| holder.pair.clone())
    }

    pub(crate) async fn run(&self) -> Infallible {
        let reporting = async {
            loop {
                sleep(PROBE_EVERY).await;
                if let Some(reason) = self.failure() {
                    tracing::warn!(%reason, "super cannot be read");
                }
            }
        };
        let [copies, control_planes] =
            self.0.each_ref().map(|(watch, feed)| watch.run_probed(feed, || PROBE_EVERY));
        tokio::select! {
            never = copies => never,
            never = control_planes => never,
            never = reporting => never,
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
            feed.holder_of([10, 0, 0, 1].into()).map(|holder| holder.pair.to_string())
        };
        assert_eq!(put("a", "a-shop", "1", "Running", true), None);
        assert_eq!(put("a", "b-shop", "1", "Running", false), None);
        assert_eq!(put("a", "a-shop", "1", "Running", false).as_deref(), Some("a"));
        assert_eq!(put("b", "b-shop", "2", "Running", false).as_deref(), Some("b"));
        assert_eq!(put("b", "b-shop", "2", "Failed", false).as_deref(), Some("a"));
    }
}

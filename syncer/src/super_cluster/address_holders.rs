//! Which of super's pods and Services have addresses outside the private ranges, whoever owns them.
//!
//! That takes a watch of all pods, so it starts only once a tenant names such an address.

use std::{
    collections::{HashMap, HashSet},
    convert::Infallible,
    net::IpAddr,
    sync::Arc,
};

use parking_lot::{Mutex, RwLock};
use serde::Deserialize;
use sublet_cluster::{Client, Head, Key, Object, Resource, Selector, Sink, Summarize, Watch};
use sublet_config::PairKey;
use sublet_plan::{
    Dependency,
    guards::addresses::is_outside,
    resources::{PODS, SERVICES},
};
use tokio::sync::watch;

/// The outside ones of a pod or a Service.
struct Addresses(Vec<IpAddr>);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    #[serde(rename = "clusterIPs")]
    cluster_ips: Vec<String>,
    #[serde(rename = "externalIPs")]
    external_ips: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    phase: String,
    #[serde(rename = "podIPs")]
    pod_ips: Vec<Entry>,
    #[serde(rename = "loadBalancer")]
    load_balancer: LoadBalancer,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct LoadBalancer {
    ingress: Vec<Entry>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    ip: String,
}

impl Summarize for Addresses {
    fn summarize(head: &Head<'_>) -> Self {
        let spec: Spec = head.field("spec").unwrap_or_default();
        let status: Status = head.field("status").unwrap_or_default();
        if matches!(&*status.phase, "Succeeded" | "Failed") {
            return Self(Vec::new());
        }
        let given = status.pod_ips.iter().chain(&status.load_balancer.ingress).map(|it| &it.ip);
        let all = given.chain(&spec.cluster_ips).chain(&spec.external_ips);
        Self(all.filter_map(|text| text.parse().ok()).filter(|ip| is_outside(*ip)).collect())
    }
}

#[derive(Default)]
struct Holders {
    by_object: HashMap<Key, Vec<IpAddr>>,
    by_address: HashMap<IpAddr, HashSet<Key>>,
}

impl Holders {
    /// Returns the addresses that it had or has, if they have changed.
    fn set(&mut self, key: &Key, new: Vec<IpAddr>) -> Vec<IpAddr> {
        if self.by_object.get(key).map_or(new.is_empty(), |old| *old == new) {
            return Vec::new();
        }
        let old = self.by_object.remove(key).unwrap_or_default();
        for address in &old {
            let mut keys = self.by_address.remove(address).unwrap_or_default();
            keys.remove(key);
            self.by_address.extend((!keys.is_empty()).then_some((*address, keys)));
        }
        for address in &new {
            self.by_address.entry(*address).or_default().insert(key.clone());
        }
        let changed = [&old[..], &new].concat();
        self.by_object.extend((!new.is_empty()).then(|| (key.clone(), new)));
        changed
    }
}

#[derive(Default)]
pub(crate) struct AddressHolders {
    is_wanted: watch::Sender<bool>,
    /// Pods, and then Services.
    holders: [RwLock<Holders>; 2],
    is_listed: watch::Sender<[bool; 2]>,
}

impl AddressHolders {
    pub(crate) fn is_wanted(&self) -> bool {
        *self.is_wanted.borrow()
    }

    pub(crate) fn want(&self) {
        self.is_wanted.send_replace(true);
    }

    /// Returns at once if nobody has asked for them.
    pub(crate) async fn listed(&self) {
        if self.is_wanted() {
            let _ = self.is_listed.subscribe().wait_for(|listed| *listed == [true; 2]).await;
        }
    }

    /// `None` until they are listed.
    pub(crate) fn is_anothers(&self, address: IpAddr, pair: &PairKey) -> Option<bool> {
        let has_another = |holders: &RwLock<Holders>| {
            let holders = holders.read();
            let mut keys = holders.by_address.get(&address).into_iter().flatten();
            keys.any(|key| !pair.has_namespace(key.namespace()))
        };
        (*self.is_listed.borrow() == [true; 2]).then(|| self.holders.iter().any(has_another))
    }

    pub(super) async fn run(
        &self,
        client: &Arc<Client>,
        announce: &(dyn Fn(&[Dependency]) + Sync),
        fell_behind: &watch::Sender<()>,
    ) -> Infallible {
        let _ = self.is_wanted.subscribe().wait_for(|is_wanted| *is_wanted).await;
        let follow = async |index, resource: &Resource| {
            let health = watch::Sender::new(());
            let watch = Watch::new(client.clone(), resource.clone(), Selector::default(), health);
            let follower = Follower { all: self, index, announce, unlisted: Mutex::default() };
            tokio::select! {
                never = watch.run(&follower) => never,
                never = watch.relist_at_each(fell_behind) => never,
            }
        };
        tokio::select! {
            never = follow(0, &PODS) => never,
            never = follow(1, &SERVICES) => never,
        }
    }
}

struct Follower<'a> {
    all: &'a AddressHolders,
    index: usize,
    announce: &'a (dyn Fn(&[Dependency]) + Sync),
    /// What held an address when the list started, and the list has not shown yet.
    unlisted: Mutex<HashSet<Key>>,
}

impl Follower<'_> {
    fn set(&self, key: &Key, addresses: Vec<IpAddr>) {
        let changed = self.all.holders[self.index].write().set(key, addresses);
        if !changed.is_empty() && self.all.is_listed.borrow()[self.index] {
            (self.announce)(&changed.into_iter().map(Dependency::holder_of).collect::<Vec<_>>());
        }
    }
}

impl Sink for Follower<'_> {
    type Summary = Addresses;

    fn list_started(&self) {
        let holders = self.all.holders[self.index].read();
        *self.unlisted.lock() = holders.by_object.keys().cloned().collect();
    }

    fn listed(&self, object: Object<Addresses>) {
        self.unlisted.lock().remove(&object.key);
        self.changed(object);
    }

    fn list_ended(&self) {
        for key in std::mem::take(&mut *self.unlisted.lock()) {
            self.set(&key, Vec::new());
        }
        self.all.is_listed.send_modify(|listed| listed[self.index] = true);
        (self.announce)(&[Dependency::address_holders()]);
    }

    fn changed(&self, object: Object<Addresses>) {
        self.set(&object.key, object.summary.0);
    }

    fn deleted(&self, last: Object<Addresses>) {
        self.set(&last.key, Vec::new());
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixture::{KEY, original, with};

    #[test]
    fn an_address_is_anothers_while_a_pod_or_a_service_outside_the_pair_has_it() {
        let all = AddressHolders::default();
        let [pods, services] = [0, 1].map(|index| Follower {
            all: &all,
            index,
            announce: &|_| {},
            unlisted: Mutex::default(),
        });
        let object = |namespace: &str, rest| {
            let json = with(original("it", rest), json!({"metadata": {"namespace": namespace}}));
            Object::parse(json.to_string().as_bytes()).unwrap()
        };
        let pod = |ip, phase| json!({"status": {"phase": phase, "podIPs": [{"ip": ip}]}});
        let others = || {
            let addresses =
                ["2001:db8::1", "2001:db8::2", "192.0.2.3"].map(|ip| ip.parse().unwrap());
            addresses.map(|address| all.is_anothers(address, &PairKey::chosen(KEY)))
        };
        pods.listed(object("globex-shop", pod("2001:db8::1", "Running")));
        pods.listed(object(&format!("{KEY}-shop"), pod("2001:db8::2", "Running")));
        pods.list_ended();
        assert_eq!(others(), [None; 3]);
        let balanced = json!({"status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.3"}]}}});
        services.listed(object("globex-shop", balanced));
        services.list_ended();
        assert_eq!(others(), [true, false, true].map(Some));
        pods.changed(object("globex-shop", pod("2001:db8::1", "Failed")));
        services.list_started();
        services.list_ended();
        assert_eq!(others(), [Some(false); 3]);
    }
}

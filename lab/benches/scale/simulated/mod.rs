//! Simulated API servers, cheap enough for a thousand on one machine.
//!
//! No test of behaviour may use them.

mod cluster;
mod http;
mod objects;
mod store;
mod troubles;

use std::{
    ops::Range,
    sync::{Arc, atomic::Ordering, mpsc},
    time::{Duration, Instant},
};

use anyhow::Result;
use serde_json::{Value, json};
use sublet_config::PairKey;
use sublet_lab::{Api, loopback_server};
use tokio::{net::TcpListener, runtime::Runtime, task::JoinSet};
use tokio_rustls::TlsAcceptor;

pub(crate) use self::troubles::Slow;
use self::{
    cluster::{Cluster, RestPath, Tally},
    store::Filter,
    troubles::Troubles,
};

/// It stops when it is dropped.
pub(crate) struct Server {
    pub name: String,
    pub kubeconfig: String,
    pub api: Api,
    cluster: Arc<Cluster>,
    _tasks: JoinSet<()>,
}

pub(crate) struct Simulation {
    pub tally: Arc<Tally>,
    ca: String,
    tls: TlsAcceptor,
    runtime: Runtime,
}

impl Simulation {
    pub(crate) fn new() -> Result<Self> {
        let (ca, tls) = loopback_server()?;
        let mut tls = (*tls).clone();
        tls.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
        Ok(Self { tally: Arc::default(), ca, tls: Arc::new(tls).into(), runtime })
    }

    /// A super, or with no nodes a tenant.
    pub(crate) fn server(&self, name: &str, nodes: usize) -> Result<Server> {
        let listener = self.runtime.block_on(TcpListener::bind("127.0.0.1:0"))?;
        let url = format!("https://{}", listener.local_addr()?);
        let cluster = Cluster::new(nodes, self.tally.clone());
        let mut tasks = JoinSet::new();
        tasks.spawn_on(
            http::serve(listener, self.tls.clone(), cluster.clone()),
            self.runtime.handle(),
        );
        // A real control plane is never still: its own Leases move its version on.
        let ticking = cluster.clone();
        let tick = async move {
            loop {
                tokio::time::sleep(Duration::from_secs(2)).await;
                ticking.store.lock().version += 1;
            }
        };
        tasks.spawn_on(tick, self.runtime.handle());
        let kubeconfig = sublet_lab::kubeconfig(&url, &self.ca, "any");
        let api = Api::new(&url, &self.ca, "any")?;
        Ok(Server { name: name.into(), kubeconfig, api, cluster, _tasks: tasks })
    }

    /// Sends how long a task that takes `server`'s lock waits, as a request that came now would.
    pub(crate) fn time_own_delay(&self, server: &Server, delays: mpsc::Sender<Duration>) {
        let asked = Instant::now();
        let cluster = server.cluster.clone();
        self.runtime.spawn(async move {
            drop(cluster.store.lock());
            delays.send(asked.elapsed())
        });
    }

    pub(crate) fn running(&self) -> usize {
        self.tally.running.load(Ordering::Relaxed)
    }

    pub(crate) fn copies(&self) -> usize {
        self.tally.copies.load(Ordering::Relaxed)
    }

    /// How many requests so far `counts` takes, given whether one writes and its resource.
    pub(crate) fn requests(&self, counts: impl Fn(bool, &str) -> bool) -> usize {
        let requests = self.tally.requests.lock();
        requests
            .iter()
            .filter(|((is_write, plural), _)| counts(*is_write, plural))
            .map(|(_, count)| count)
            .sum()
    }
}

impl Server {
    pub(crate) fn add_pods(&self, numbers: Range<usize>) {
        numbers.for_each(|number| self.add_pod(crate::pods::plain(number)));
    }

    /// To `default`.
    pub(crate) fn add_pod(&self, pod: Value) {
        self.cluster.add_pod(pod);
    }

    /// Nodes that have addresses, and on which no pod lands.
    pub(crate) fn add_idle_nodes(&self, numbers: Range<usize>) {
        for number in numbers {
            let subnet = format!("{}.{}", number / 256, number % 256);
            let address = json!({"type": "InternalIP", "address": format!("172.16.{subnet}")});
            let mut node = objects::node(number);
            node["spec"]["podCIDRs"] = json!([format!("10.{subnet}.0/24")]);
            node["status"]["addresses"] = json!([address]);
            self.add("", "nodes", node);
        }
    }

    pub(crate) fn add(&self, namespace: &str, plural: &str, object: Value) {
        self.cluster.add(namespace, plural, object);
    }

    pub(crate) fn get(&self, namespace: &str, plural: &str, name: &str) -> Option<Value> {
        let stored = self.cluster.get(&RestPath::of(namespace, plural, name)).ok()?;
        Some(stored.value())
    }

    /// Returns whether there is such an object.
    pub(crate) fn merge(&self, namespace: &str, plural: &str, name: &str, patch: &Value) -> bool {
        self.cluster.patch(&RestPath::of(namespace, plural, name), patch).is_ok()
    }

    pub(crate) fn count(&self, namespace: &str, plural: &str) -> usize {
        let filter = Filter::new(namespace, "", "");
        let (objects, _) = self.cluster.store.lock().list(plural, &filter, "", usize::MAX);
        objects.len()
    }

    pub(crate) fn troubles(&self) -> &Troubles {
        &self.cluster.troubles
    }

    /// Has those who watch a resource list it again, and returns how many there were.
    pub(crate) fn expire_watches(&self, plural: &str) -> usize {
        self.cluster.store.lock().expire_watches(plural)
    }

    /// How many lists of several pages have been read to their end.
    pub(crate) fn long_lists(&self) -> usize {
        self.cluster.long_lists.load(Ordering::Relaxed)
    }

    pub(crate) fn delete_pods(&self) {
        self.cluster.delete_pods();
    }

    pub(crate) fn set_stopped(&self, is_stopped: bool) {
        self.cluster.is_stopped.store(is_stopped, Ordering::Relaxed);
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.cluster.is_stopped.load(Ordering::Relaxed)
    }

    /// Calls while it was stopped. Of super, the requests about one tenant's sleep.
    pub(crate) fn calls_in_sleep(&self) -> usize {
        self.cluster.calls_in_sleep.load(Ordering::Relaxed)
    }

    /// Evicts a node's pods, and returns their namespaces.
    pub(crate) fn drain(&self, node: usize) -> Vec<String> {
        let on_node = Filter::new("", "", &format!("spec.nodeName={}", objects::node_name(node)));
        let (pods, _) = self.cluster.store.lock().list("pods", &on_node, "", usize::MAX);
        let evict = |pod: Value| {
            let namespace = objects::text(&pod["metadata"]["namespace"]);
            let at = RestPath::of(namespace, "pods", sublet_lab::name_of(&pod));
            self.cluster
                .delete(&at, &json!({"gracePeriodSeconds": 0}))
                .ok()
                .map(|_| namespace.to_owned())
        };
        pods.iter().map(|pod| pod.value()).filter_map(evict).collect()
    }

    /// Does what `sublet purge` would for this tenant.
    pub(crate) fn purge(&self, tenant: &Self) {
        self.cluster.store.lock().remove_all(&format!("{}-", PairKey::of(&tenant.name)));
    }

    pub(crate) fn open_watches(&self) -> usize {
        self.cluster.store.lock().open_watches()
    }
}

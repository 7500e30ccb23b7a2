//! What an API server and its controllers do to the objects that Sublet writes. None is validated.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

use bytes::Bytes;
use http::StatusCode;
use parking_lot::Mutex;
use serde_json::{Value, json};
use sublet_lab::{name_of, status_of};

use super::{
    objects::{self, now, text},
    store::{Draft, Filter, LARGE, Store, Stored},
    troubles::Troubles,
};

/// How long the scheduler takes for a pod, and then its kubelet.
const STEP: Duration = Duration::from_millis(50);
/// On a pod: when its tenant created it, in microseconds of the simulation.
const CREATED: &str = "lab.sublet.test/created";

#[derive(Clone, Copy, Default)]
pub(super) struct RestPath<'a> {
    pub namespace: &'a str,
    pub plural: &'a str,
    pub name: &'a str,
    pub subresource: &'a str,
}

impl<'a> RestPath<'a> {
    pub(super) fn of(namespace: &'a str, plural: &'a str, name: &'a str) -> Self {
        Self { namespace, plural, name, subresource: "" }
    }

    fn key(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }
}

/// A status code, and its reason or message.
pub(super) struct Failure(pub StatusCode, pub &'static str);

const CONFLICT: Failure = Failure(StatusCode::CONFLICT, "Conflict");

/// A pod's copy has been made.
#[derive(Clone)]
pub(crate) struct Arrival {
    /// The copy's.
    pub namespace: String,
    pub name: String,
    /// Since its original was made.
    pub lag: Duration,
}

/// What all clusters of one simulation have seen.
pub(crate) struct Tally {
    began: Instant,
    /// Pods that were shown as running in their tenants.
    pub running: AtomicUsize,
    /// Pods in super.
    pub copies: AtomicUsize,
    /// By whether they write, and by resource.
    pub requests: Mutex<BTreeMap<(bool, String), usize>>,
    pub arrivals: Mutex<Vec<Arrival>>,
    /// Each workload that has been scaled, with its replicas.
    pub scales: Mutex<Vec<(String, u64)>>,
}

impl Default for Tally {
    fn default() -> Self {
        Self {
            began: Instant::now(),
            running: AtomicUsize::new(0),
            copies: AtomicUsize::new(0),
            requests: Mutex::default(),
            arrivals: Mutex::default(),
            scales: Mutex::default(),
        }
    }
}

pub(super) struct Cluster {
    pub store: Mutex<Store>,
    pub troubles: Troubles,
    /// How many lists of several pages have been read to their end.
    pub long_lists: AtomicUsize,
    /// Its control plane does not run.
    pub is_stopped: AtomicBool,
    /// Connections while it was stopped, and requests about one tenant's sleep.
    pub calls_in_sleep: AtomicUsize,
    /// A tenant has none.
    nodes: usize,
    tally: Arc<Tally>,
}

impl Cluster {
    pub(super) fn new(nodes: usize, tally: Arc<Tally>) -> Arc<Self> {
        let cluster = Arc::new(Self {
            store: Mutex::default(),
            troubles: Troubles::default(),
            long_lists: AtomicUsize::new(0),
            is_stopped: false.into(),
            calls_in_sleep: 0.into(),
            nodes,
            tally,
        });
        for name in ["default", "kube-node-lease", "kube-public", "kube-system"] {
            cluster.add("", "namespaces", json!({"metadata": {"name": name}}));
        }
        let port = json!({"name": "https", "protocol": "TCP", "port": 443});
        let spec = json!({"type": "ClusterIP", "ports": [port]});
        cluster.add(
            "default",
            "services",
            json!({"metadata": {"name": "kubernetes"}, "spec": spec}),
        );
        for number in 0..nodes {
            cluster.add("", "nodes", objects::node(number));
        }
        cluster
    }

    pub(super) fn count(&self, is_write: bool, at: &RestPath<'_>) {
        *self.tally.requests.lock().entry((is_write, at.plural.into())).or_default() += 1;
        if at.subresource == "scale" || at.name.contains("-sleep-") {
            self.calls_in_sleep.fetch_add(1, Ordering::Relaxed);
        }
    }

    pub(super) fn add_pod(self: &Arc<Self>, pod: Value) {
        let mut pod = objects::admitted(pod);
        let created = self.tally.began.elapsed().as_micros().to_string();
        pod["metadata"]["annotations"] = json!({CREATED: created});
        self.add("default", "pods", pod);
    }

    /// As `kubectl delete pods --all` does.
    pub(super) fn delete_pods(self: &Arc<Self>) {
        let pods = self.store.lock().list("pods", &Filter::default(), "", usize::MAX).0;
        for pod in pods.iter().map(|pod| pod.value()) {
            let _ = self.delete(&RestPath::of("default", "pods", name_of(&pod)), &json!({}));
        }
    }

    pub(super) fn add(self: &Arc<Self>, namespace: &str, plural: &str, mut object: Value) -> Bytes {
        objects::fill_in(namespace, plural, &mut object);
        let name = name_of(&object).to_owned();
        let created = text(&object["metadata"]["annotations"][CREATED]).parse();
        let draft = Draft::of(object);
        let stored = self.store.lock().put(plural, draft);
        if plural == "namespaces" {
            self.add(&name, "serviceaccounts", json!({"metadata": {"name": "default"}}));
            self.add(&name, "configmaps", objects::root_certificate());
        } else if plural == "pods" && self.nodes > 0 {
            let lag = self
                .tally
                .began
                .elapsed()
                .saturating_sub(Duration::from_micros(created.unwrap_or_default()));
            let arrival = Arrival { namespace: namespace.into(), name: name.clone(), lag };
            self.tally.arrivals.lock().push(arrival);
            self.tally.copies.fetch_add(1, Ordering::Relaxed);
            tokio::spawn(self.clone().run_pod(namespace.into(), name));
        }
        stored.json.clone()
    }

    /// Edits an object that meets the preconditions, and holds the lock only to store the result.
    fn update(
        &self,
        at: &RestPath<'_>,
        expected: &Value,
        edit: impl Fn(&mut Value),
    ) -> Result<Arc<Stored>, Failure> {
        loop {
            let old = self.get(at)?;
            let draft = aside_if_large(old.json.len(), || {
                let mut object = as_expected(&old, expected)?;
                edit(&mut object);
                Ok(Draft::of(object))
            })?;
            let mut store = self.store.lock();
            if Arc::ptr_eq(&found(&store, at)?, &old) {
                return Ok(store.put(at.plural, draft));
            }
        }
    }

    async fn run_pod(
        self: Arc<Self>,
        namespace: String,
        name: String,
    ) -> Result<Arc<Stored>, Failure> {
        let at = RestPath::of(&namespace, "pods", &name);
        tokio::time::sleep(STEP).await;
        let node = objects::node_name(fastrand::usize(..self.nodes));
        let bound = self.update(&at, &Value::Null, |pod| objects::bind(pod, &node))?;
        let event = aside_if_large(bound.json.len(), || objects::scheduled(&bound.value()));
        self.add(&namespace, "events", event);
        tokio::time::sleep(STEP).await;
        self.update(&at, &Value::Null, |pod| {
            let status = status_of(pod, None);
            objects::merge(&mut pod["status"], &status);
        })
    }

    pub(super) fn get(&self, at: &RestPath<'_>) -> Result<Arc<Stored>, Failure> {
        found(&self.store.lock(), at)
    }

    pub(super) fn post(self: &Arc<Self>, at: &RestPath<'_>, body: Value) -> Result<Bytes, Failure> {
        match at.subresource {
            "token" => Ok(objects::token(body).to_string().into()),
            "binding" => {
                self.update(at, &body["metadata"], |pod| {
                    objects::merge(
                        &mut pod["metadata"]["annotations"],
                        &body["metadata"]["annotations"],
                    );
                    objects::bind(pod, text(&body["target"]["name"]));
                })?;
                Ok(r#"{"kind":"Status","status":"Success"}"#.into())
            }
            _ if self.get(&RestPath { name: name_of(&body), ..*at }).is_ok() => {
                Err(Failure(StatusCode::CONFLICT, "AlreadyExists"))
            }
            _ => {
                self.troubles.admit(&body)?;
                Ok(self.add(at.namespace, at.plural, body))
            }
        }
    }

    pub(super) fn patch(&self, at: &RestPath<'_>, patch: &Value) -> Result<Bytes, Failure> {
        let stored = self.update(at, &patch["metadata"], |object| objects::merge(object, patch))?;
        if let ("scale", Some(replicas)) = (at.subresource, patch["spec"]["replicas"].as_u64()) {
            self.tally.scales.lock().push((at.name.into(), replicas));
        }
        if at.plural == "pods" && patch["status"]["phase"] == "Running" {
            self.tally.running.fetch_add(1, Ordering::Relaxed);
        }
        Ok(stored.json.clone())
    }

    pub(super) fn delete(
        self: &Arc<Self>,
        at: &RestPath<'_>,
        options: &Value,
    ) -> Result<Bytes, Failure> {
        let mut store = self.store.lock();
        let mut object = as_expected(&*found(&store, at)?, &options["preconditions"])?;
        if at.plural != "pods" {
            return Ok(store.remove(at.plural, object).json.clone());
        }
        let grace = options["gracePeriodSeconds"].as_i64().unwrap_or(30);
        let ending = json!({"deletionTimestamp": now(), "deletionGracePeriodSeconds": grace});
        objects::merge(&mut object["metadata"], &ending);
        if grace == 0 {
            if self.nodes > 0 {
                self.tally.copies.fetch_sub(1, Ordering::Relaxed);
            }
            return Ok(store.remove("pods", object).json.clone());
        }
        if self.nodes > 0 {
            let cluster = self.clone();
            let namespace = at.namespace.to_owned();
            let name = at.name.to_owned();
            tokio::spawn(async move {
                tokio::time::sleep(STEP).await;
                let at = RestPath::of(&namespace, "pods", &name);
                let _ = cluster.delete(&at, &json!({"gracePeriodSeconds": 0}));
            });
        }
        Ok(store.put("pods", Draft::of(object)).json.clone())
    }
}

/// Work on a large object keeps no other request waiting, as a real server has many cores.
pub(super) fn aside_if_large<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    if bytes < LARGE { work() } else { tokio::task::block_in_place(work) }
}

fn found(store: &Store, at: &RestPath<'_>) -> Result<Arc<Stored>, Failure> {
    store.get(at.plural, &at.key()).ok_or(Failure(StatusCode::NOT_FOUND, "NotFound"))
}

/// The object, if it meets the preconditions.
fn as_expected(stored: &Stored, expected: &Value) -> Result<Value, Failure> {
    let object = stored.value();
    let holds =
        |field: &&str| expected[field].is_null() || expected[field] == object["metadata"][field];
    if ["uid", "resourceVersion"].iter().all(holds) { Ok(object) } else { Err(CONFLICT) }
}

//! One super's records. Each is a Lease in Sublet's own namespace.

use std::{
    collections::{HashMap, HashSet},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU32, Ordering},
    },
};

use jiff::Timestamp;
use k8s_openapi::api::{coordination::v1::Lease, core::v1::Namespace};
use parking_lot::Mutex;
use serde_json::json;
use sublet_cluster::{
    Class, Client, Error, Head, Health, Key, Object, Resource, Selector, Sink, Summarize, Verb,
    Watch, Write,
};
use sublet_config::{Config, PairKey, Super, Workload};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::{probe_rate::ProbeRate, record::Record, turns::Turns, workloads::Workloads};

static LEASES: Resource = Resource::of::<Lease>();
/// The label has the config's `leaseName`, and the annotation the record.
const MARK: &str = "tenancy.x-k8s.io/sleep";

/// The resource in Sublet's own namespace, and the verbs that are needed on it.
pub fn permissions() -> (&'static Resource, &'static [&'static str]) {
    (&LEASES, &["create", "get", "list", "patch", "watch"])
}

#[derive(Default, Clone)]
pub(crate) struct Stored {
    /// `None` while there is no Lease, which is as good as one that says awake.
    pub version: Option<u64>,
    pub record: Record,
}

/// One that cannot be read says awake, and then follows its workload.
struct Read(Record);

impl Summarize for Read {
    fn summarize(head: &Head<'_>) -> Self {
        let annotations: HashMap<String, String> = head.metadata("annotations").unwrap_or_default();
        let record = annotations.get(MARK).and_then(|text| serde_json::from_str(text).ok());
        Self(record.unwrap_or_default())
    }
}

#[derive(Default)]
struct Known {
    /// By the Lease's name. One has receivers while this process serves its pair.
    by_name: HashMap<String, watch::Sender<Stored>>,
    turns: Turns,
    unlisted: HashSet<String>,
}

/// What the watch feeds.
#[derive(Default)]
struct Feed {
    known: Mutex<Known>,
    turn_freed: watch::Sender<()>,
}

impl Feed {
    fn set(&self, name: &str, stored: Stored) {
        let Known { by_name, turns, .. } = &mut *self.known.lock();
        let sender = by_name.entry(name.into()).or_default();
        if turns.follow(name, &sender.borrow().record, &stored.record) {
            self.turn_freed.send_replace(());
        }
        let is_gone = stored.version.is_none();
        sender.send_replace(stored);
        if is_gone && sender.is_closed() {
            by_name.remove(name);
        }
    }
}

impl Sink for Feed {
    type Summary = Read;

    fn list_started(&self) {
        let known = &mut *self.known.lock();
        known.unlisted = known.by_name.keys().cloned().collect();
    }

    fn listed(&self, lease: Object<Read>) {
        self.known.lock().unlisted.remove(lease.key.name());
        self.changed(lease);
    }

    fn list_ended(&self) {
        let unlisted = std::mem::take(&mut self.known.lock().unlisted);
        for name in unlisted {
            self.set(&name, Stored::default());
        }
    }

    fn changed(&self, lease: Object<Read>) {
        self.set(
            lease.key.name(),
            Stored { version: Some(lease.version), record: lease.summary.0 },
        );
    }

    fn deleted(&self, lease: Object<Read>) {
        self.set(lease.key.name(), Stored::default());
    }
}

pub struct Records {
    client: Arc<Client>,
    pub(crate) workloads: Workloads,
    selector: Selector,
    lease_name: String,
    wakes_at_once: AtomicU32,
    probe_rate: ProbeRate,
    feed: Arc<Feed>,
    watch: Arc<Watch>,
    health_changed: watch::Sender<()>,
    watching: OnceLock<AbortOnDropHandle<()>>,
}

impl Records {
    /// It watches them once a [`Sleeper`](crate::Sleeper) needs that.
    pub fn new(config: &Config, super_: &Super) -> Arc<Self> {
        Self::sharing(Arc::new(Client::new(super_.credentials.kube(), super_.qps)), config, super_)
    }

    /// Likewise, with a client of that super's.
    pub fn sharing(client: Arc<Client>, config: &Config, super_: &Super) -> Arc<Self> {
        let selector = Selector {
            namespace: super_.namespace.clone(),
            labels: format!("{MARK}={}", config.lease_name),
            ..Selector::default()
        };
        let health_changed = watch::Sender::new(());
        let watch =
            Watch::new(client.clone(), LEASES.clone(), selector.clone(), health_changed.clone());
        Arc::new(Self {
            workloads: Workloads::new(client.clone(), config.patrol_period),
            probe_rate: ProbeRate::new(config.patrol_period),
            client,
            selector,
            lease_name: config.lease_name.clone(),
            wakes_at_once: config.door.wakes_at_once.get().into(),
            feed: Arc::default(),
            watch: Arc::new(watch),
            health_changed,
            watching: OnceLock::new(),
        })
    }

    pub fn client(&self) -> &Client {
        &self.client
    }

    pub fn follow_config(&self, config: &Config) {
        self.probe_rate.set_period(config.patrol_period);
        self.workloads.probe_rate.set_period(config.patrol_period);
        let limit = config.door.wakes_at_once.get();
        if self.wakes_at_once.swap(limit, Ordering::Relaxed) != limit {
            self.feed.turn_freed.send_replace(());
        }
    }

    /// Returns once they have been listed, or that has failed.
    pub async fn watched(&self) {
        let start = || {
            let watch = self.watch.clone();
            let feed = self.feed.clone();
            let pause = self.probe_rate.join();
            let run = async move { match watch.run_probed(&*feed, pause).await {} };
            AbortOnDropHandle::new(tokio::spawn(run))
        };
        self.watching.get_or_init(start);
        let _ =
            self.health_changed.subscribe().wait_for(|()| self.health() != Health::Listing).await;
    }

    pub fn health(&self) -> Health {
        self.watch.health()
    }

    /// A live list, by the pair's key.
    pub async fn list(&self) -> Result<HashMap<String, Record>, Error> {
        let prefix = self.name_of(&PairKey::chosen(""));
        let mut records = HashMap::new();
        let each = |lease: Result<Object<Read>, _>| {
            if let Ok(lease) = lease
                && let Some(key) = lease.key.name().strip_prefix(&prefix)
            {
                records.insert(key.to_owned(), lease.summary.0);
            }
        };
        self.client.list(&LEASES, &self.selector, each).await?;
        Ok(records)
    }

    /// Only a NotFound says so.
    pub async fn is_workload_gone(&self, record: &Record) -> bool {
        let Some(workload) = Workload::parse(&record.workload) else { return true };
        self.workloads.scaler(&workload).read().await.is_err_and(|error| error.is_not_found())
    }

    pub async fn delete(&self, pair: &PairKey) -> Result<(), Error> {
        let key = self.key_of(&self.name_of(pair));
        let Some(lease) = self.client.get::<()>(&LEASES, &key).await? else { return Ok(()) };
        let verb = Verb::Delete { uid: lease.uid, version: None, grace_seconds: None };
        match self.send(&LEASES, key, verb).await {
            Err(error) if error.class() == Class::Absent => Ok(()),
            deleted => deleted,
        }
    }

    pub(crate) fn name_of(&self, pair: &PairKey) -> String {
        format!("{}-sleep-{pair}", self.lease_name)
    }

    fn key_of(&self, name: &str) -> Key {
        Key::new(&self.selector.namespace, name)
    }

    pub(crate) fn subscribe(&self, name: &str) -> watch::Receiver<Stored> {
        self.feed.known.lock().by_name.entry(name.into()).or_default().subscribe()
    }

    pub(crate) fn turns_freed(&self) -> watch::Receiver<()> {
        self.feed.turn_freed.subscribe()
    }

    pub(crate) fn set_failing(&self, name: &str, is_failing: bool) {
        if self.feed.known.lock().turns.set_failing(name, is_failing) {
            self.feed.turn_freed.send_replace(());
        }
    }

    pub(crate) fn has_turn(&self, name: &str, record: &Record) -> bool {
        let known = self.feed.known.lock();
        let is_served = |name: &str| known.by_name.get(name).is_some_and(|it| !it.is_closed());
        let limit = self.wakes_at_once.load(Ordering::Relaxed) as usize;
        known.turns.has_turn((name, record), limit, is_served, Timestamp::now())
    }

    /// Whether a live read shows the same version.
    pub(crate) async fn is_current(&self, name: &str, stored: &Stored) -> Result<bool, Error> {
        let live = self.client.get::<()>(&LEASES, &self.key_of(name)).await?;
        Ok(live.map(|lease| lease.version) == stored.version)
    }

    /// Returns `false` if the record is no longer at that version.
    pub(crate) async fn store(
        &self,
        name: &str,
        version: Option<u64>,
        record: &Record,
    ) -> Result<bool, Error> {
        let text = serde_json::to_string(record).map_err(Error::Decode)?;
        let marks = json!({"labels": {MARK: self.lease_name}, "annotations": {MARK: text}});
        let lease = json!({"metadata": marks});
        let verb = match version {
            Some(version) => Verb::Patch { subresource: None, version, patch: lease },
            None => Verb::Create(lease),
        };
        let Err(error) = self.send(&LEASES, self.key_of(name), verb).await else { return Ok(true) };
        match error.class() {
            Class::Conflict | Class::AlreadyExists | Class::Absent => Ok(false),
            Class::NoNamespace => {
                let key = Key::global(&self.selector.namespace);
                let verb = Verb::Create(json!({"metadata": {}}));
                self.send(&Resource::of::<Namespace>(), key, verb).await?;
                Err(error)
            }
            _ => Err(error),
        }
    }

    async fn send(&self, resource: &Resource, key: Key, verb: Verb) -> Result<(), Error> {
        self.client.write(&Write { resource: resource.clone(), key, verb }, || true).await.map(drop)
    }

    /// For a watch that has not shown a write.
    pub(crate) fn relist(&self) {
        self.watch.relist();
    }
}

//! The workloads that run control planes. All of one kind in one namespace share a watch.

use std::{
    collections::HashMap,
    convert::Infallible,
    sync::{Arc, OnceLock, Weak},
    time::Duration,
};

use parking_lot::Mutex;
use serde_json::json;
use sublet_cluster::{
    Class, Client, Error, Head, Health, Key, Object, Resource, Selector, Sink, Summarize, Verb,
    Watch, Write,
};
use sublet_config::Workload;
use tokio::{sync::watch, time::sleep};
use tokio_util::task::AbortOnDropHandle;

use crate::probe_rate::ProbeRate;

const RETRY_AFTER: Duration = Duration::from_secs(5);

/// In the workload's namespace: each subresource, with the verbs that are needed on it.
pub fn workload_permissions() -> [(&'static str, &'static [&'static str]); 2] {
    [("", &["list", "watch"]), ("/scale", &["get", "patch"])]
}

#[derive(Clone, Copy)]
pub(crate) struct Scale {
    pub replicas: u32,
    version: u64,
}

/// It changes with the spec, and when the workload is made again.
#[derive(Default, Clone, PartialEq)]
pub(crate) struct Generation(Option<String>, Option<u64>);

impl Summarize for Generation {
    fn summarize(head: &Head<'_>) -> Self {
        Self(head.metadata("uid"), head.metadata("generation"))
    }
}

/// What the watch feeds.
#[derive(Default)]
struct Feed {
    by_name: Mutex<HashMap<String, watch::Sender<Generation>>>,
    /// Why it is not watched, if it is not.
    trouble: Mutex<Option<Arc<str>>>,
    resource: Mutex<Option<Resource>>,
}

impl Sink for Feed {
    type Summary = Generation;

    fn listed(&self, workload: Object<Generation>) {
        self.changed(workload);
    }

    fn changed(&self, workload: Object<Generation>) {
        let mut by_name = self.by_name.lock();
        by_name.entry(workload.key.name().into()).or_default().send_if_modified(|known| {
            std::mem::replace(known, workload.summary.clone()) != workload.summary
        });
    }

    fn deleted(&self, workload: Object<Generation>) {
        let mut by_name = self.by_name.lock();
        by_name.get(workload.key.name()).inspect(|it| drop(it.send_replace(Generation::default())));
        by_name.retain(|_, it| !it.is_closed() || *it.borrow() != Generation::default());
    }
}

impl Feed {
    async fn resource(&self, client: &Client, like: &Workload) -> Result<Resource, Error> {
        if let Some(known) = self.resource.lock().clone() {
            return Ok(known);
        }
        let found = client.find_resource(&like.group, &like.kind).await?;
        *self.resource.lock() = Some(found.clone());
        Ok(found)
    }

    /// After a failure the kind is looked up again, as its version may have changed.
    async fn run(
        &self,
        client: &Arc<Client>,
        like: &Workload,
        pause: &impl Fn() -> Duration,
    ) -> Infallible {
        loop {
            let why = match self.resource(client, like).await {
                Ok(resource) => self.until_failure(client, resource, &like.namespace, pause).await,
                Err(error) => format!("cannot find its kind: {error}").into(),
            };
            *self.trouble.lock() = Some(why);
            sleep(RETRY_AFTER).await;
            *self.resource.lock() = None;
        }
    }

    async fn until_failure(
        &self,
        client: &Arc<Client>,
        resource: Resource,
        namespace: &str,
        pause: &impl Fn() -> Duration,
    ) -> Arc<str> {
        let (health_changed, mut changes) = watch::channel(());
        let selector = Selector { namespace: namespace.into(), ..Selector::default() };
        let watch = Watch::new(client.clone(), resource, selector, health_changed);
        let failure = async {
            loop {
                let _ = changes.changed().await;
                match watch.health() {
                    Health::Failing(why) => return why,
                    Health::Live => *self.trouble.lock() = None,
                    Health::Listing => {}
                }
            }
        };
        tokio::select! {
            never = watch.run_probed(self, pause) => match never {},
            why = failure => why,
        }
    }
}

#[derive(Default)]
struct Shared {
    feed: Arc<Feed>,
    watching: OnceLock<AbortOnDropHandle<()>>,
}

pub(crate) struct Workloads {
    client: Arc<Client>,
    pub probe_rate: Arc<ProbeRate>,
    /// By namespace, group and kind.
    watches: Mutex<HashMap<[String; 3], Weak<Shared>>>,
}

impl Workloads {
    pub(crate) fn new(client: Arc<Client>, probe_period: Duration) -> Self {
        Self {
            client,
            probe_rate: Arc::new(ProbeRate::new(probe_period)),
            watches: Mutex::default(),
        }
    }

    pub(crate) fn scaler(&self, workload: &Workload) -> Scaler {
        let mut watches = self.watches.lock();
        let known = [&workload.namespace, &workload.group, &workload.kind].map(String::clone);
        let known = watches.entry(known).or_default();
        let shared = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&shared);
        Scaler {
            client: self.client.clone(),
            probe_rate: self.probe_rate.clone(),
            workload: workload.clone(),
            shared,
        }
    }
}

/// One workload.
pub(crate) struct Scaler {
    client: Arc<Client>,
    probe_rate: Arc<ProbeRate>,
    pub workload: Workload,
    shared: Arc<Shared>,
}

impl Scaler {
    pub(crate) fn generations(&self) -> watch::Receiver<Generation> {
        let feed = &self.shared.feed;
        let start = || {
            let feed = feed.clone();
            let client = self.client.clone();
            let like = self.workload.clone();
            let pause = self.probe_rate.join();
            let run = async move { match feed.run(&client, &like, &pause).await {} };
            AbortOnDropHandle::new(tokio::spawn(run))
        };
        self.shared.watching.get_or_init(start);
        feed.by_name.lock().entry(self.workload.name.clone()).or_default().subscribe()
    }

    /// Why somebody else's scale would go unnoticed, if it would.
    pub(crate) fn trouble(&self) -> Option<Arc<str>> {
        self.shared.feed.trouble.lock().clone()
    }

    fn key(&self) -> Key {
        Key::new(&self.workload.namespace, &self.workload.name)
    }

    pub(crate) async fn read(&self) -> Result<Scale, Error> {
        let resource = self.shared.feed.resource(&self.client, &self.workload).await?;
        let scale = self.client.scale_of(&resource, &self.key()).await?;
        let version = scale["metadata"]["resourceVersion"].as_str().and_then(|it| it.parse().ok());
        let replicas = scale["spec"]["replicas"].as_u64().and_then(|it| it.try_into().ok());
        Ok(Scale {
            replicas: replicas.unwrap_or_default(),
            version: version.ok_or(Error::NotServed)?,
        })
    }

    async fn scaling(&self, from: Scale, replicas: u32) -> Result<Write, Error> {
        let resource = self.shared.feed.resource(&self.client, &self.workload).await?;
        let patch = json!({"spec": {"replicas": replicas}});
        let verb = Verb::Patch { subresource: Some("scale"), version: from.version, patch };
        Ok(Write { resource, key: self.key(), verb })
    }

    /// Fails if super would refuse to scale it to zero.
    pub(crate) async fn dry_run(&self, from: Scale) -> Result<(), Error> {
        match self.client.dry_run(&self.scaling(from, 0).await?).await {
            Err(error) if error.class() == Class::Conflict => Ok(()),
            tried => tried,
        }
    }

    /// Returns `false` if the workload has changed since `from` was read.
    pub(crate) async fn write(&self, from: Scale, replicas: u32) -> Result<bool, Error> {
        match self.client.write(&self.scaling(from, replicas).await?, || true).await {
            Err(error) if error.class() == Class::Conflict => Ok(false),
            written => written.map(|_| true),
        }
    }
}

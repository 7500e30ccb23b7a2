//! Finds pairs in labelled kubeconfig Secrets.
//!
//! None in a namespace's copy counts, since a tenant made it, or had super's controllers make it.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    num::NonZeroU32,
    sync::Arc,
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use k8s_openapi::api::core::v1::{Namespace, Secret};
use sublet_cluster::{
    Cache, Client, Error, Health, Key, Object, Printable, Resource, Selector, Watch,
};
use sublet_config::{Config, Credentials, Discovery, KubeconfigSecret, Pair, Super};
use sublet_syncer::KEY_LABEL;
use tokio::sync::watch;

use crate::tasks::Tasks;

static NAMESPACES: Resource = Resource::of::<Namespace>();
static SECRETS: Resource = Resource::of::<Secret>();
const QPS: NonZeroU32 = NonZeroU32::new(20).unwrap();

pub(crate) fn client(place: &Discovery) -> Client {
    Client::new(place.credentials.kube(), QPS)
}

fn selector(place: &Discovery) -> Selector {
    Selector {
        namespace: place.namespace.clone(),
        labels: place.selector.clone(),
        ..Selector::default()
    }
}

/// If the place is in a super: that super's credentials, with which Sublet can tell the copies of
/// namespaces there.
fn supers_credentials(config: &Config, place: &Discovery) -> Option<Credentials> {
    let is_there = |super_: &&Super| super_.credentials.server() == place.credentials.server();
    config.supers.iter().find(is_there).map(|super_| super_.credentials.clone())
}

fn namespace_copies(place: &Discovery) -> Selector {
    let fields = match place.namespace.as_str() {
        "" => String::new(),
        name => format!("metadata.name={name}"),
    };
    Selector { labels: KEY_LABEL.into(), fields, ..Selector::default() }
}

fn is_copy(object: &Object<()>) -> bool {
    object.json().is_ok_and(|json| sublet_syncer::is_copy(&json))
}

/// What one version of a Secret was read as.
struct Reading {
    version: u64,
    created: String,
    /// From its last version that was usable, so that a broken edit stops nothing.
    pair: Option<Pair>,
    problem: Option<String>,
}

fn read(
    config: &Config,
    place: &Discovery,
    secret: &Object<()>,
    before: Option<Reading>,
) -> Reading {
    let json = secret.json().unwrap_or_default();
    let map = |value: &serde_json::Value| {
        serde_json::from_value::<BTreeMap<String, String>>(value.clone()).unwrap_or_default()
    };
    let data = map(&json["data"])
        .into_iter()
        .filter_map(|(key, value)| Some((key, BASE64_STANDARD.decode(value).ok()?)))
        .collect();
    let namespace = secret.key.namespace();
    let name = secret.key.name();
    let labels = map(&json["metadata"]["labels"]);
    let annotations = map(&json["metadata"]["annotations"]);
    let described = KubeconfigSecret { namespace, name, labels, data };
    let (pair, problem) = match config.discover_annotated(place, &described, &annotations) {
        Ok(pair) => (Some(pair), None),
        Err(problem) => (before.and_then(|before| before.pair), Some(problem)),
    };
    Reading {
        version: secret.version,
        created: json["metadata"]["creationTimestamp"].to_string(),
        pair,
        problem,
    }
}

/// Adds the pairs, the oldest Secret's first so that no newcomer displaces one. Returns what is
/// wrong.
fn add<'a>(
    config: &mut Config,
    readings: impl Iterator<Item = (&'a Key, &'a Reading)>,
) -> Vec<String> {
    let mut readings: Vec<_> = readings.collect();
    readings.sort_by_key(|(key, reading)| (&reading.created, *key));
    let clashes = config.add_pairs(
        readings.iter().filter_map(|(key, reading)| Some((*key, reading.pair.clone()?))),
    );
    let broken =
        readings.iter().filter_map(|(key, reading)| Some((*key, reading.problem.clone()?)));
    broken
        .chain(clashes)
        .map(|(key, problem)| format!("Secret {key}: {}", Printable(&problem)))
        .collect()
}

/// Adds the pairs that the Secrets describe now. Returns what is wrong with the others.
pub async fn discover(config: &mut Config) -> Result<Vec<String>, Error> {
    let mut readings = Vec::new();
    for place in &config.discovery {
        let mut secrets = Vec::<Object<()>>::new();
        client(place).list(&SECRETS, &selector(place), |secret| secrets.extend(secret)).await?;
        let mut copies = HashSet::new();
        if let Some(credentials) = supers_credentials(config, place) {
            let each = |namespace: Result<Object<()>, _>| {
                copies.extend(namespace.ok().filter(is_copy).map(|namespace| namespace.key));
            };
            let client = Client::new(credentials.kube(), QPS);
            client.list(&NAMESPACES, &namespace_copies(place), each).await?;
        }
        secrets.retain(|it| !is_copy(it) && !copies.contains(&Key::global(it.key.namespace())));
        readings.extend(secrets.iter().map(|it| (it.key.clone(), read(config, place, it, None))));
    }
    Ok(add(config, readings.iter().map(|(key, reading)| (key, reading))))
}

/// Watches one place, until dropped.
pub(crate) struct SecretWatcher {
    place: Discovery,
    supers_credentials: Option<Credentials>,
    /// Of the checks for a watch that has fallen behind.
    period: Duration,
    cache: Arc<Cache<()>>,
    namespace_copies: Option<Arc<Cache<()>>>,
    readings: HashMap<Key, Reading>,
    _tasks: Tasks,
}

impl SecretWatcher {
    /// It starts with the pairs of the watcher that it replaces, until it has read the Secrets
    /// itself.
    pub(crate) fn start(
        config: &Config,
        place: &Discovery,
        changed: &watch::Sender<()>,
        replaced: Option<Self>,
    ) -> Self {
        let mut tasks = Tasks::default();
        let period = config.patrol_period;
        let mut follow = |client, resource: &Resource, selector| {
            let watch = Watch::new(Arc::new(client), resource.clone(), selector, changed.clone());
            let cache = Arc::new(Cache::new(watch));
            // A namespace's copy is there long before anything in it.
            let changed = (*resource == SECRETS).then(|| changed.clone());
            tasks.keep(&(cache.clone(), changed), move |(cache, changed)| async move {
                let signal = || changed.iter().for_each(|changed| changed.send_replace(()));
                cache.run_probed(|_| signal(), period).await
            });
            cache
        };
        let supers_credentials = supers_credentials(config, place);
        Self {
            cache: follow(client(place), &SECRETS, selector(place)),
            namespace_copies: supers_credentials.as_ref().map(|credentials| {
                follow(Client::new(credentials.kube(), QPS), &NAMESPACES, namespace_copies(place))
            }),
            place: place.clone(),
            supers_credentials,
            period,
            readings: replaced.map(|old| old.readings).unwrap_or_default(),
            _tasks: tasks,
        }
    }

    pub(crate) fn watches(&self, config: &Config, place: &Discovery) -> bool {
        self.place == *place
            && self.period == config.patrol_period
            && self.supers_credentials == supers_credentials(config, place)
    }

    fn caches(&self) -> impl Iterator<Item = &Arc<Cache<()>>> {
        [&self.cache].into_iter().chain(&self.namespace_copies)
    }

    pub(crate) fn has_listed(&self) -> bool {
        self.caches().all(|cache| cache.watch().version() > 0)
    }

    fn is_tenants(&self, secret: &Object<()>) -> bool {
        let key = Key::global(secret.key.namespace());
        let namespace = self.namespace_copies.as_ref().and_then(|copies| copies.get(&key));
        namespace.is_some_and(|namespace| is_copy(&namespace)) || is_copy(secret)
    }

    /// Reads the Secrets that have changed, or all if the config has.
    pub(crate) fn refresh(&mut self, config: &Config, is_new_config: bool) {
        if self.has_listed() {
            let mut before = std::mem::take(&mut self.readings);
            for secret in self.cache.starting_with("") {
                let reading = match before.remove(&secret.key) {
                    Some(known) if known.version == secret.version && !is_new_config => known,
                    _ if self.is_tenants(&secret) => continue,
                    known => read(config, &self.place, &secret, known),
                };
                self.readings.insert(secret.key.clone(), reading);
            }
        }
    }
}

/// Like [`discover`], from what the watchers have read.
pub(crate) fn gather(config: &mut Config, watchers: &[SecretWatcher]) -> Vec<String> {
    let mut problems = add(config, watchers.iter().flat_map(|watcher| &watcher.readings));
    for watcher in watchers {
        let mut healths = watcher.caches().map(|cache| cache.watch().health());
        if let Some(Health::Failing(why)) = healths.find(|it| matches!(it, Health::Failing(_))) {
            problems.push(format!("discovery at {}: {why}", watcher.place.credentials.server()));
        }
    }
    problems
}

//! What an API server does with a write: preconditions, grace periods and finalizers.

use std::{
    collections::BTreeMap,
    fmt,
    hash::{Hash, Hasher},
    sync::Arc,
};

use serde_json::{Value, json};
use sublet_cluster::{Key, Resource, Verb};

use crate::{
    Object,
    fixture::{NOW, with},
    json::items,
    kinds::pod::fields::node_of,
    resources::{CLAIMS, NAMESPACES, PODS, VOLUMES},
};

pub(super) const PROTECTION: &str = "kubernetes.io/pvc-protection";
/// A namespace has this one in its spec, which comes to the same.
pub(super) const EMPTYING: &str = "kubernetes";
const USUAL_GRACE: i64 = 30;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Sort {
    Namespace,
    Claim,
    Pod,
    Volume,
}

impl Sort {
    pub(super) const ALL: [Self; 4] = [Self::Namespace, Self::Claim, Self::Pod, Self::Volume];

    pub(super) fn resource(self) -> &'static Resource {
        match self {
            Self::Namespace => &NAMESPACES,
            Self::Claim => &CLAIMS,
            Self::Pod => &PODS,
            Self::Volume => &VOLUMES,
        }
    }

    pub(super) fn of(resource: &Resource) -> Option<Self> {
        Self::ALL.into_iter().find(|sort| sort.resource() == resource)
    }
}

/// One version of an object.
#[derive(Clone)]
pub(super) struct Stored {
    pub json: Arc<Value>,
    pub object: Arc<Object>,
    text: Arc<str>,
}

impl Stored {
    pub(super) fn new(json: Value) -> Self {
        let text = json.to_string();
        let object = Arc::new(Object::parse(text.as_bytes()).unwrap());
        Self { json: json.into(), object, text: text.into() }
    }

    pub(super) fn has_finalizer(&self, name: &str) -> bool {
        items(&self.json["metadata"]["finalizers"]).iter().any(|it| it == name)
    }

    /// The patch that takes it off.
    pub(super) fn without_finalizer(&self, name: &str) -> Value {
        let others = items(&self.json["metadata"]["finalizers"]).iter().filter(|it| *it != name);
        json!({"metadata": {"finalizers": others.collect::<Vec<_>>()}})
    }

    pub(super) fn phase(&self) -> &str {
        self.json["status"]["phase"].as_str().unwrap_or_default()
    }

    /// The UID of its original.
    pub(super) fn marked_uid(&self) -> &str {
        self.object.summary.marks().map_or("", |marks| &marks.uid)
    }
}

impl PartialEq for Stored {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Hash for Stored {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.text.hash(hasher);
    }
}

impl fmt::Debug for Stored {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

pub(super) type Objects = BTreeMap<(Sort, Key), Stored>;

#[derive(Debug, Clone, PartialEq, Hash)]
pub(super) struct Event {
    pub sort: Sort,
    pub object: Stored,
    pub is_deletion: bool,
}

impl Event {
    pub(super) fn apply_to(&self, objects: &mut Objects) {
        let place = (self.sort, self.object.object.key.clone());
        if self.is_deletion {
            objects.remove(&place);
        } else {
            objects.insert(place, self.object.clone());
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Hash)]
pub(super) struct Server {
    pub objects: Objects,
    /// The last of each name. One counter for all would tell apart runs that differ only in order.
    pub versions: BTreeMap<(Sort, Key), u64>,
}

impl Server {
    pub(super) fn get(&self, sort: Sort, key: &Key) -> Option<&Stored> {
        self.objects.get(&(sort, key.clone()))
    }

    pub(super) fn all(&self, sort: Sort) -> impl Iterator<Item = &Stored> {
        self.objects.iter().filter(move |(place, _)| place.0 == sort).map(|(_, object)| object)
    }

    /// There is at most one, but for volumes.
    pub(super) fn the(&self, sort: Sort) -> Option<&Stored> {
        self.all(sort).next()
    }

    /// `None` if the write is refused, or changes nothing. A new object's UID ends in `era`.
    pub(super) fn write(&mut self, sort: Sort, key: &Key, verb: &Verb, era: &str) -> Option<Event> {
        let version = self.versions.get(&(sort, key.clone())).map_or(1, |last| last + 1);
        let json = match (verb, self.get(sort, key)) {
            (Verb::Create(body), None) => {
                let uid = format!("{sort:?}{version}{era}");
                self.admits(key).then(|| created(sort, key, &uid, body))?
            }
            (_, Some(old)) => changed(sort, old, verb).filter(|new| *new != *old.json)?,
            (_, None) => return None,
        };
        let metadata = &json["metadata"];
        let is_deletion =
            metadata["deletionGracePeriodSeconds"] == 0 && metadata["finalizers"].is_null();
        let json = with(json, json!({"metadata": {"resourceVersion": version.to_string()}}));
        let event = Event { sort, object: Stored::new(json), is_deletion };
        self.versions.insert((sort, key.clone()), version);
        event.apply_to(&mut self.objects);
        Some(event)
    }

    fn admits(&self, key: &Key) -> bool {
        let namespace = self.get(Sort::Namespace, &Key::global(key.namespace()));
        key.namespace().is_empty() || namespace.is_some_and(|it| !it.object.terminating)
    }
}

fn created(sort: Sort, key: &Key, uid: &str, body: &Value) -> Value {
    let finalizers = match sort {
        Sort::Namespace => Some([EMPTYING]),
        Sort::Claim => Some([PROTECTION]),
        Sort::Pod | Sort::Volume => None,
    };
    let metadata = json!({
        "name": key.name(), "namespace": key.namespace(), "uid": uid, "finalizers": finalizers,
    });
    with(body.clone(), json!({"metadata": metadata, "status": {"phase": "Pending"}}))
}

fn changed(sort: Sort, old: &Stored, verb: &Verb) -> Option<Value> {
    let is_at = |version: u64| version == old.object.version;
    let patch = match verb {
        Verb::Create(_) => return None,
        Verb::Patch { version, patch, .. } => is_at(*version).then(|| patch.clone())?,
        Verb::Post { body, .. } => {
            let asked = &body["metadata"];
            let is_meant = asked["uid"] == *old.object.uid
                && asked["resourceVersion"] == old.json["metadata"]["resourceVersion"];
            is_meant.then(|| {
                json!({
                    "metadata": {"annotations": asked["annotations"]},
                    "spec": {"nodeName": body["target"]["name"]},
                    "status": {"conditions": [{"type": "PodScheduled", "status": "True"}]},
                })
            })?
        }
        Verb::Delete { uid, version, grace_seconds } => {
            if *uid != old.object.uid || !version.is_none_or(is_at) {
                return None;
            }
            let has_kubelet = sort == Sort::Pod && node_of(&old.json).is_some();
            let asked = if has_kubelet { grace_seconds.unwrap_or(USUAL_GRACE) } else { 0 };
            let given = old.json["metadata"]["deletionGracePeriodSeconds"].as_i64();
            let grace = given.map_or(asked, |given| given.min(asked));
            json!({"metadata": {"deletionTimestamp": NOW, "deletionGracePeriodSeconds": grace}})
        }
    };
    let new = with((*old.json).clone(), patch);
    let has_none = items(&new["metadata"]["finalizers"]).is_empty();
    Some(if has_none { with(new, json!({"metadata": {"finalizers": null}})) } else { new })
}

//! An object as a cache has it, and as a decision sees it.

use std::{borrow::Cow, collections::BTreeMap, net::IpAddr, ops::Deref, sync::Arc};

use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use sublet_cluster::{Error, Head, Summarize};
use sublet_config::{PodSecurity, TOKEN_PREFIX};

use crate::{Side, marks};

/// A summary keeps no longer text, so that its size has a limit.
const MAX_NAME: usize = 253;
/// One of each family.
const MAX_ADDRESSES: usize = 2;

pub type Object = sublet_cluster::Object<Summary>;

// With an `Arc`'s counts it fills one of the allocator's sizes, and the next is a quarter larger.
#[cfg(test)]
const _: () = assert!(size_of::<Object>() <= 112);

/// An object, with its JSON parsed.
pub struct Decoded {
    object: Arc<Object>,
    pub json: Value,
    /// A guard has taken keys out of `json`.
    pub(crate) has_lost_keys: bool,
}

impl Decoded {
    pub fn new(object: Arc<Object>) -> Result<Self, Error> {
        Ok(Self { json: object.json()?, object, has_lost_keys: false })
    }
}

impl Deref for Decoded {
    type Target = Object;

    fn deref(&self) -> &Object {
        &self.object
    }
}

/// What the two clusters have for one item.
#[derive(Clone, Default)]
pub struct Sides {
    /// The tenant's object.
    pub original: Option<Arc<Object>>,
    /// What super has under the copy's name, whoever owns it.
    pub copy: Option<Arc<Object>>,
    /// Likewise for the item's namespace, without which the copy is not the pair's (rule 1).
    pub namespace_copy: Option<Arc<Object>>,
}

impl Sides {
    pub fn on(&self, side: Side) -> Option<&Arc<Object>> {
        match side {
            Side::Tenant => self.original.as_ref(),
            Side::Super => self.copy.as_ref(),
        }
    }

    pub fn set(&mut self, side: Side, object: Option<Object>) {
        match side {
            Side::Tenant => self.original = object.map(Arc::new),
            Side::Super => self.copy = object.map(Arc::new),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.original.is_none() && self.copy.is_none()
    }

    /// The bytes of JSON that deciding parses.
    pub fn json_size(&self) -> usize {
        self.original.iter().chain(&self.copy).map(|object| object.json_size()).sum()
    }

    /// If these are the same, so are the objects.
    pub fn versions(&self) -> [Option<u64>; 3] {
        [&self.original, &self.copy, &self.namespace_copy]
            .map(|object| Some(object.as_ref()?.version))
    }
}

/// Whose an object is (rule 1).
#[derive(Debug, Clone)]
pub struct Marks {
    pub cluster: Box<str>,
    pub namespace: Box<str>,
    pub uid: Box<str>,
    pub version: u64,
    pub owner: Option<Box<str>>,
    /// It has the label that super's watches select by, with this key.
    is_labelled: bool,
}

/// What is known of a cached object without parsing it.
#[derive(Debug, Clone)]
#[expect(clippy::struct_excessive_bools, reason = "they are facts about different kinds")]
pub struct Summary {
    marks: Option<Box<Marks>>,
    /// The node of a pod.
    pub bound_to: Option<Box<str>>,
    is_daemon: bool,
    /// The addresses of a pod's copy, until it finishes.
    pub addresses: Box<[IpAddr]>,
    /// Of an original pod.
    pub may_need_tokens: bool,
    /// Of a pod's copy, until that finishes.
    pub mounts_tokens: bool,
    /// The level that a namespace enforces.
    pub pod_security: PodSecurity,
    pub is_purging: bool,
    pub is_public: bool,
    pub is_external_name: bool,
    /// It only holds an address for a Service that is yet to be copied.
    pub is_reservation: bool,
}

impl Summary {
    /// The node of a pod, unless it is a DaemonSet's.
    pub fn node(&self) -> Option<&str> {
        if self.is_daemon { None } else { self.bound_to.as_deref() }
    }

    pub fn marks(&self) -> Option<&Marks> {
        self.marks.as_deref()
    }

    /// Its marks, if they name this pair's key.
    pub fn marks_of(&self, key: &str) -> Option<&Marks> {
        self.marks().filter(|marks| *marks.cluster == *key)
    }

    pub fn is_marked(&self, key: &str) -> bool {
        self.marks_of(key).is_some()
    }

    /// Whether it is this pair's copy of the original with this UID.
    pub fn is_copy_of(&self, key: &str, uid: &str) -> bool {
        self.marks_of(key).is_some_and(|marks| *marks.uid == *uid)
    }
}

/// The value of the label that super's watches select by.
pub fn key_label(object: &Object) -> Option<Box<str>> {
    match object.summary.marks() {
        Some(marks) if marks.is_labelled => Some(marks.cluster.clone()),
        _ => object.json().ok()?["metadata"]["labels"][marks::CLUSTER].as_str().map(Into::into),
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec<'a> {
    node_name: Option<Box<str>>,
    #[serde(borrow)]
    volumes: Option<&'a RawValue>,
    #[serde(borrow, rename = "type")]
    service_type: Option<Text<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status<'a> {
    phase: &'a str,
    #[serde(rename = "podIPs")]
    addresses: Vec<Address>,
}

#[derive(Deserialize)]
struct Address {
    ip: IpAddr,
}

#[derive(Deserialize)]
struct Owner<'a> {
    #[serde(borrow)]
    kind: Cow<'a, str>,
}

/// A bare `Cow` would always be copied.
#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl std::borrow::Borrow<str> for Text<'_> {
    fn borrow(&self) -> &str {
        &self.0
    }
}

/// Labels or annotations.
type Keys<'a> = BTreeMap<Text<'a>, &'a RawValue>;

fn mark(keys: &Keys<'_>, key: &str) -> Option<Box<str>> {
    let text: Box<str> = serde_json::from_str(keys.get(key)?.get()).ok()?;
    (text.len() <= MAX_NAME).then_some(text)
}

fn read_marks(annotations: &Keys<'_>, labels: &Keys<'_>) -> Option<Box<Marks>> {
    if annotations.contains_key(marks::ROOT) || labels.contains_key(marks::GENERATED_TOKEN) {
        return None;
    }
    let label = mark(labels, marks::CLUSTER);
    let mark = |key| mark(annotations, key);
    let cluster = mark(marks::CLUSTER)?;
    Some(Box::new(Marks {
        is_labelled: label.as_ref() == Some(&cluster),
        cluster,
        namespace: mark(marks::NAMESPACE).unwrap_or_default(),
        uid: mark(marks::UID).unwrap_or_default(),
        version: mark(marks::VERSION).and_then(|text| text.parse().ok()).unwrap_or_default(),
        owner: mark(marks::OWNER),
    }))
}

fn is_daemon(head: &Head<'_>, annotations: &Keys<'_>) -> bool {
    let owners: Vec<Owner> = head.metadata("ownerReferences").unwrap_or_default();
    owners.iter().any(|owner| owner.kind == "DaemonSet")
        || mark(annotations, marks::CONTROLLER).as_deref() == Some("DaemonSet")
}

fn pod_security(labels: &Keys<'_>) -> PodSecurity {
    let level = labels.get(marks::POD_SECURITY).map(|level| serde_json::from_str(level.get()));
    level.and_then(Result::ok).unwrap_or(PodSecurity::Privileged)
}

impl Summarize for Summary {
    fn summarize(head: &Head<'_>) -> Self {
        let annotations: Keys = head.metadata("annotations").unwrap_or_default();
        let labels: Keys = head.metadata("labels").unwrap_or_default();
        let spec: Spec = head.field("spec").unwrap_or_default();
        let marks = read_marks(&annotations, &labels);
        let bound_to = spec.node_name.filter(|node| (1..=MAX_NAME).contains(&node.len()));
        // Only super's word counts.
        let status: Status = marks.as_ref().and_then(|_| head.field("status")).unwrap_or_default();
        let is_finished = matches!(status.phase, "Succeeded" | "Failed");
        let addresses = status.addresses.iter().take(if is_finished { 0 } else { MAX_ADDRESSES });
        let mounts = |text| spec.volumes.is_some_and(|volumes| volumes.get().contains(text));
        Self {
            is_daemon: bound_to.is_some() && is_daemon(head, &annotations),
            bound_to,
            addresses: addresses.map(|address| address.ip).collect(),
            may_need_tokens: mounts("serviceAccountToken"),
            mounts_tokens: marks.is_some() && !is_finished && mounts(TOKEN_PREFIX),
            pod_security: pod_security(&labels),
            is_purging: annotations.contains_key(marks::PURGING),
            is_public: labels.get(marks::PUBLIC).is_some_and(|value| value.get() == "\"true\""),
            is_external_name: spec.service_type.is_some_and(|text| text.0 == "ExternalName"),
            is_reservation: annotations.contains_key(marks::RESERVED_FOR),
            marks,
        }
    }
}

//! Events that Sublet writes. Each has a name made from its topic, so saying it again adds nothing.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use sublet_cluster::{Key, Printable, Resource, Verb, Write};
use sublet_config::digest;

use crate::{
    Object,
    json::text,
    resources::{EVENTS, NAMESPACES},
};

const MAX_MESSAGE_BYTES: usize = 1024;
const MAX_NAME_STEM: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    Refused,
    Differs,
    Waiting,
    Failing,
    Fight,
    CopyHeld,
    CacheFull,
    PairHeld,
}

impl Reason {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Refused => "SyncRefused",
            Self::Differs => "SyncDiffers",
            Self::Waiting => "SyncWaiting",
            Self::Failing => "SyncFailing",
            Self::Fight => "SyncFight",
            Self::CopyHeld => "CopyHeld",
            Self::CacheFull => "CacheFull",
            Self::PairHeld => "PairHeld",
        }
    }
}

/// The object that an Event is about.
#[derive(Clone)]
pub struct Subject {
    pub resource: &'static Resource,
    pub key: Key,
    pub uid: Box<str>,
}

impl Subject {
    pub fn of(resource: &'static Resource, object: &Object) -> Self {
        Self { resource, key: object.key.clone(), uid: object.uid.clone() }
    }

    pub fn event_key(&self, topic: &str) -> Key {
        let name = self.key.name();
        let stem = name[..name.floor_char_boundary(MAX_NAME_STEM)].trim_end_matches(['.', '-']);
        let namespace =
            if self.key.namespace().is_empty() { "default" } else { self.key.namespace() };
        Key::new(namespace, &format!("{stem}.{}", digest(&format!("{} {topic}", self.uid), 16)))
    }

    /// `api_version` is that in which its resource is served now.
    pub fn reference(&self, api_version: &str) -> Value {
        json!({
            "apiVersion": api_version,
            "kind": self.resource.kind,
            "namespace": self.key.namespace(),
            "name": self.key.name(),
            "uid": self.uid,
        })
    }
}

#[derive(Clone)]
pub struct Warning {
    pub subject: Subject,
    pub reason: &'static str,
    /// What stays the same for as long as it is the same trouble.
    pub topic: String,
    pub message: String,
}

impl Warning {
    pub fn create(&self, api_version: &str, now: Timestamp) -> Write {
        let now = format!("{now:.0}");
        let message = Printable(&self.message).to_string();
        let event = json!({
            "metadata": {},
            "type": "Warning",
            "reason": self.reason,
            "involvedObject": self.subject.reference(api_version),
            "message": message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)],
            "source": {"component": "sublet"},
            "count": 1,
            "firstTimestamp": now,
            "lastTimestamp": now,
        });
        Write {
            resource: EVENTS.clone(),
            key: self.subject.event_key(&self.topic),
            verb: Verb::Create(event),
        }
    }

    /// A terminating namespace takes no Events, and is itself what is held up.
    #[must_use]
    pub fn moved_to(&self, namespace: &Object) -> Self {
        let about =
            |text| format!("{} {:?}: {text}", self.subject.resource.kind, self.subject.key.name());
        Self {
            subject: Subject::of(&NAMESPACES, namespace),
            reason: self.reason,
            topic: about(&self.topic),
            message: about(&self.message),
        }
    }
}

/// How long ago an Event was last written. One that does not say is as old as can be.
pub fn age(event: &Value, now: Timestamp) -> Duration {
    let Ok(written) = text(&event["lastTimestamp"]).parse::<Timestamp>() else {
        return Duration::MAX;
    };
    now.duration_since(written).try_into().unwrap_or_default()
}

/// Any write starts an Event's time to live anew.
pub fn renewal(key: &Key, version: u64, now: Timestamp) -> Write {
    let patch = json!({"lastTimestamp": format!("{now:.0}")});
    Write {
        resource: EVENTS.clone(),
        key: key.clone(),
        verb: Verb::Patch { subresource: None, version, patch },
    }
}

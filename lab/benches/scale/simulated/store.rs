//! Objects with versions, and the watches on them.

use std::{
    collections::{BTreeMap, HashMap, HashSet, VecDeque},
    ops::Bound,
    sync::Arc,
};

use bytes::Bytes;
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedSender;

/// A watch can resume from as many changes ago.
const HISTORY: usize = 20_000;
/// It can from fewer, if they are larger than this together.
const HISTORY_BYTES: usize = 256 << 20;
/// From this size on, an object is never copied to be sent, nor worked on where others would wait.
pub(super) const LARGE: usize = 64 << 10;
const VERSION_FIELD: &str = r#""resourceVersion":""#;

/// An object that lacks only its version. Making one takes time, and needs no lock.
pub(super) struct Draft {
    key: String,
    labels: Value,
    json: String,
    version_at: usize,
}

impl Draft {
    pub(super) fn of(mut object: Value) -> Self {
        let metadata = &mut object["metadata"];
        metadata["resourceVersion"] = "".into();
        let key = ["namespace", "name"]
            .map(|field| metadata[field].as_str().unwrap_or_default())
            .join("/");
        let labels = metadata.get("labels").cloned().unwrap_or_default();
        // As Go's encoder does.
        let json = object.to_string().replace('<', r"\u003c");
        let field_at = json.find(&format!("{VERSION_FIELD}\"")).unwrap_or_default();
        Self { key, labels, json, version_at: field_at + VERSION_FIELD.len() }
    }
}

pub(super) struct Stored {
    /// `namespace/name`, or `/name`.
    key: String,
    labels: Value,
    version: u64,
    pub json: Bytes,
}

impl Stored {
    pub(super) fn value(&self) -> Value {
        serde_json::from_slice(&self.json).unwrap_or_default()
    }

    /// Returns whether the watch is still open.
    fn send(&self, what: &str, watch: &UnboundedSender<Bytes>) -> bool {
        let head = format!(r#"{{"type":"{what}","object":"#);
        let parts = [head.into(), self.json.clone(), Bytes::from_static(b"}\n")];
        if self.json.len() < LARGE {
            return watch.send(parts.concat().into()).is_ok();
        }
        parts.into_iter().all(|part| watch.send(part).is_ok())
    }
}

/// The selectors that Sublet uses.
#[derive(Default)]
pub(super) struct Filter {
    prefix: String,
    /// Each is a label, its values (any, if empty), and whether they select or exclude.
    labels: Vec<(String, HashSet<String>, bool)>,
    name: Option<String>,
    node: Option<String>,
}

impl Filter {
    pub(super) fn new(namespace: &str, mut labels: &str, fields: &str) -> Self {
        let field = |name: &str| fields.strip_prefix(name).map(str::to_owned);
        let prefix = if namespace.is_empty() { String::new() } else { format!("{namespace}/") };
        let mut filter = Self {
            prefix,
            labels: Vec::new(),
            name: field("metadata.name="),
            node: field("spec.nodeName="),
        };
        while !labels.is_empty() {
            let (key, rest) = labels.split_at(labels.find([' ', ',', '=']).unwrap_or(labels.len()));
            let (term, rest) = rest
                .split_once(if rest.starts_with(' ') { ')' } else { ',' })
                .unwrap_or((rest, ""));
            let values =
                term.split_once(['(', '=']).into_iter().flat_map(|(_, values)| values.split(','));
            filter.labels.push((
                key.into(),
                values.map(Into::into).collect(),
                !term.starts_with(" notin"),
            ));
            labels = rest.trim_start_matches(',');
        }
        filter
    }

    fn selects(&self, object: &Stored) -> bool {
        let holds = |(key, values, selects): &(String, HashSet<String>, bool)| {
            object.labels[key]
                .as_str()
                .is_some_and(|value| values.is_empty() || values.contains(value))
                == *selects
        };
        object.key.starts_with(&self.prefix)
            && self.labels.iter().all(holds)
            && self
                .name
                .as_deref()
                .is_none_or(|name| object.key.split('/').next_back() == Some(name))
            && self.node.as_deref().is_none_or(|node| object.value()["spec"]["nodeName"] == node)
    }
}

#[derive(Default)]
struct Collection {
    objects: BTreeMap<String, Arc<Stored>>,
    history: VecDeque<(&'static str, Arc<Stored>)>,
    history_bytes: usize,
    forgotten: u64,
    watches: Vec<(Filter, UnboundedSender<Bytes>)>,
}

impl Collection {
    fn tell(&mut self, what: &'static str, object: Arc<Stored>) {
        let is_open = |(filter, sender): &(Filter, UnboundedSender<_>)| {
            if filter.selects(&object) { object.send(what, sender) } else { !sender.is_closed() }
        };
        self.watches.retain(is_open);
        self.history_bytes += object.json.len();
        self.history.push_back((what, object));
        while (self.history.len() > HISTORY || self.history_bytes > HISTORY_BYTES)
            && let Some((_, oldest)) = self.history.pop_front()
        {
            self.history_bytes -= oldest.json.len();
            self.forgotten = oldest.version;
        }
    }
}

#[derive(Default)]
pub(super) struct Store {
    pub version: u64,
    collections: HashMap<String, Collection>,
}

impl Store {
    pub(super) fn get(&self, plural: &str, key: &str) -> Option<Arc<Stored>> {
        self.collections.get(plural)?.objects.get(key).cloned()
    }

    fn stamp(&mut self, draft: Draft) -> Arc<Stored> {
        self.version += 1;
        let (before, after) = draft.json.split_at(draft.version_at);
        let json = [before, &self.version.to_string(), after].concat().into();
        Arc::new(Stored { key: draft.key, labels: draft.labels, version: self.version, json })
    }

    pub(super) fn put(&mut self, plural: &str, object: Draft) -> Arc<Stored> {
        let stored = self.stamp(object);
        let collection = self.collections.entry(plural.into()).or_default();
        let before = collection.objects.insert(stored.key.clone(), stored.clone());
        // Nothing watches heartbeats, and they are most of all writes.
        if plural != "leases" || !stored.key.starts_with("kube-node-lease/") {
            collection.tell(if before.is_some() { "MODIFIED" } else { "ADDED" }, stored.clone());
        }
        stored
    }

    pub(super) fn remove(&mut self, plural: &str, last: Value) -> Arc<Stored> {
        let stored = self.stamp(Draft::of(last));
        let collection = self.collections.entry(plural.into()).or_default();
        collection.objects.remove(&stored.key);
        collection.tell("DELETED", stored.clone());
        stored
    }

    /// Removes every object whose namespace, or whose name if it has none, starts with `prefix`.
    pub(super) fn remove_all(&mut self, prefix: &str) {
        for plural in self.collections.keys().cloned().collect::<Vec<_>>() {
            for prefix in [prefix.to_owned(), format!("/{prefix}")] {
                for object in
                    self.list(&plural, &Filter { prefix, ..Filter::default() }, "", usize::MAX).0
                {
                    self.remove(&plural, object.value());
                }
            }
        }
    }

    /// A page, and the key to go on after if there are more.
    pub(super) fn list(
        &self,
        plural: &str,
        filter: &Filter,
        after: &str,
        limit: usize,
    ) -> (Vec<Arc<Stored>>, String) {
        let from = (Bound::Excluded(after.max(&filter.prefix)), Bound::Unbounded);
        let all = self
            .collections
            .get(plural)
            .into_iter()
            .flat_map(|collection| collection.objects.range::<str, _>(from));
        let within = all.take_while(|(key, _)| key.starts_with(&filter.prefix));
        let page: Vec<_> = within
            .map(|(_, object)| object)
            .filter(|object| filter.selects(object))
            .take(limit)
            .cloned()
            .collect();
        let next = match page.last() {
            Some(last) if page.len() == limit => last.key.clone(),
            _ => String::new(),
        };
        (page, next)
    }

    /// Returns whether the changes since `from` are still known.
    pub(super) fn watch(
        &mut self,
        plural: &str,
        filter: Filter,
        from: u64,
        sender: UnboundedSender<Bytes>,
    ) -> bool {
        let collection = self.collections.entry(plural.into()).or_default();
        if from < collection.forgotten {
            return false;
        }
        let seen = collection.history.partition_point(|(_, object)| object.version <= from);
        let missed = collection.history.range(seen..);
        for (what, object) in missed.filter(|(_, object)| filter.selects(object)) {
            object.send(what, &sender);
        }
        collection.watches.retain(|(_, sender)| !sender.is_closed());
        collection.watches.push((filter, sender));
        true
    }

    pub(super) fn end_watch(&mut self, plural: &str, ended: &UnboundedSender<Bytes>) {
        let metadata = json!({"resourceVersion": self.version.to_string()});
        let bookmark = json!({"type": "BOOKMARK", "object": {"metadata": metadata}});
        let _ = ended.send(format!("{bookmark}\n").into());
        self.collections
            .entry(plural.into())
            .or_default()
            .watches
            .retain(|(_, sender)| !sender.same_channel(ended));
    }

    /// Ends the watches on a resource with 410 Gone, and returns how many there were.
    pub(super) fn expire_watches(&mut self, plural: &str) -> usize {
        let status = json!({"kind": "Status", "code": 410, "reason": "Expired"});
        let event = Bytes::from(format!("{}\n", json!({"type": "ERROR", "object": status})));
        let watches = self.collections.entry(plural.into()).or_default().watches.drain(..);
        watches.filter(|(_, sender)| sender.send(event.clone()).is_ok()).count()
    }

    pub(super) fn open_watches(&self) -> usize {
        self.collections
            .values()
            .flat_map(|collection| &collection.watches)
            .filter(|(_, sender)| !sender.is_closed())
            .count()
    }
}

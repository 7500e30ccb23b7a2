//! Brings a copy up to date without touching what super added (rules 10 and 11).
//!
//! Two objects alone cannot tell a field that the tenant removed from one that super added. So each
//! copy carries a [`Record`] of the paths that were last sent to it.

use std::collections::BTreeSet;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use crate::{
    json::{diff, entries, retain},
    marks::{self, SENT},
};

/// A larger map is recorded, and owned, as a whole, which keeps the record far below the annotation
/// limit.
const MAX_RECORDED_KEYS: usize = 1024;

/// A set of texts, stored as `1:` and then six bytes of SHA-256 for each, sorted, in URL-safe
/// base64.
#[derive(Debug, Default, PartialEq)]
pub struct Record(BTreeSet<[u8; 6]>);

impl Record {
    pub fn parse(stored: &str) -> Option<Self> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(stored.strip_prefix("1:")?).ok()?;
        Some(Self(bytes.as_chunks().0.iter().copied().collect()))
    }

    pub fn insert(&mut self, text: &str) {
        self.0.insert(Self::hash(text));
    }

    fn remove(&mut self, text: &str) {
        self.0.remove(&Self::hash(text));
    }

    pub fn contains(&self, text: &str) -> bool {
        !self.0.is_empty() && self.0.contains(&Self::hash(text))
    }

    fn hash(text: &str) -> [u8; 6] {
        let digest = Sha256::digest(text);
        std::array::from_fn(|index| digest[index])
    }
}

impl std::fmt::Display for Record {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "1:{}",
            BASE64_URL_SAFE_NO_PAD.encode(self.0.iter().flatten().copied().collect::<Vec<_>>())
        )
    }
}

fn child(path: &str, key: &str) -> String {
    [path, "\0", key].concat()
}

fn whole(path: &str) -> String {
    format!("{path}\0\0")
}

/// Adds the record of its own paths to what is about to be sent.
pub fn record(wanted: &mut Value) {
    fn collect(value: &Value, path: &str, into: &mut Record) {
        match value.as_object().map_or(0, Map::len) {
            0 => into.insert(path),
            1..=MAX_RECORDED_KEYS => {
                for (key, field) in entries(value).filter(|(key, _)| !marks::is_sublets(key)) {
                    collect(field, &child(path, key), into);
                }
            }
            _ => into.insert(&whole(path)),
        }
    }
    let mut sent = Record::default();
    collect(wanted, "", &mut sent);
    marks::annotate(wanted, SENT, sent.to_string());
}

pub fn has_record(copy: &Value) -> bool {
    marks::annotation(copy, SENT).is_some()
}

/// The merge patch that gives `copy` all of `wanted`, less what was sent before and is no longer
/// wanted.
pub fn patch(wanted: &Value, copy: &Value) -> Option<Value> {
    patch_at("", wanted, copy, &sent_to(copy))
}

/// Like [`patch`], for one top-level field alone.
pub(crate) fn patch_field(field: &str, wanted: &Value, copy: &Value) -> Option<Value> {
    let changes = patch_at(&child("", field), &wanted[field], &copy[field], &sent_to(copy))?;
    Some(Value::from_iter([(field, changes)]))
}

/// What `patch` changes in one field, as a patch that keeps the record of `copy` true.
pub(crate) fn part_of(patch: &Value, [outer, inner]: [&str; 2], copy: &Value) -> Option<Value> {
    let changes = patch[outer].get(inner)?;
    let mut part = Value::from_iter([(outer, Value::from_iter([(inner, changes.clone())]))]);
    let path = child(&child("", outer), inner);
    let mut sent = sent_to(copy);
    for (key, value) in entries(changes).filter(|(key, _)| !marks::is_sublets(key)) {
        if value.is_null() {
            sent.remove(&child(&path, key));
        } else {
            sent.insert(&child(&path, key));
        }
    }
    if has_record(copy) {
        marks::annotate(&mut part, SENT, sent.to_string());
    }
    Some(part)
}

fn sent_to(copy: &Value) -> Record {
    marks::annotation(copy, SENT).and_then(Record::parse).unwrap_or_default()
}

/// The part of `content` that was sent to `copy`; all of it, if there is no record.
pub fn sent_part(content: &Value, copy: &Value) -> Value {
    fn part(path: &str, value: &Value, sent: &Record) -> Option<Value> {
        if !value.is_object() || sent.contains(&whole(path)) {
            return (value.is_object() || sent.contains(path)).then(|| value.clone());
        }
        let fields: Map<_, _> = entries(value)
            .filter_map(|(key, field)| Some((key.clone(), part(&child(path, key), field, sent)?)))
            .collect();
        Some(fields.into())
    }
    let sent = marks::annotation(copy, SENT).and_then(Record::parse);
    sent.and_then(|sent| part("", content, &sent)).unwrap_or_else(|| content.clone())
}

fn patch_at(path: &str, wanted: &Value, have: &Value, sent: &Record) -> Option<Value> {
    let (Value::Object(have_fields), Value::Object(_) | Value::Null) = (have, wanted) else {
        let is_supers = wanted.is_null() && !sent.contains(path);
        return if is_supers { None } else { diff(have, wanted) };
    };
    if wanted.as_object().is_some_and(|fields| fields.len() > MAX_RECORDED_KEYS)
        || sent.contains(&whole(path))
    {
        let mut compared = have.clone();
        retain(&mut compared, |key| wanted.get(key).is_some() || !marks::is_sublets(key));
        return diff(&compared, wanted);
    }
    let unwanted = have_fields.keys().filter(|key| wanted.get(key).is_none());
    let changes: Map<_, _> = (entries(wanted).map(|(key, _)| key).chain(unwanted))
        .filter(|key| wanted[key] != have[key])
        .filter_map(|key| {
            Some((key.clone(), patch_at(&child(path, key), &wanted[key], &have[key], sent)?))
        })
        .collect();
    let emptied = changes.len() == have_fields.len() && changes.values().all(Value::is_null);
    if wanted.is_null() && emptied && (!changes.is_empty() || sent.contains(path)) {
        return Some(Value::Null);
    }
    (!changes.is_empty()).then(|| changes.into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::json::{apply, at, take};

    fn recorded(mut wanted: Value) -> Value {
        record(&mut wanted);
        wanted
    }

    fn sync(copy: &mut Value, wanted: &Value) {
        let wanted = recorded(wanted.clone());
        if let Some(patch) = patch(&wanted, copy) {
            apply(copy, &patch);
        }
        assert_eq!(patch(&wanted, copy), None, "a second pass must be quiet");
    }

    #[test]
    fn what_the_tenant_removed_goes_and_what_super_added_stays() {
        let mut copy = recorded(
            json!({"data": {"kept": "1", "removed": "2", "changed": "3"}, "spec": {"a": {}}}),
        );
        apply(&mut copy, &json!({"data": {"injected": "4", "kept": "tampered"}}));
        sync(&mut copy, &json!({"data": {"kept": "1", "changed": "5"}, "spec": {"b": {}}}));
        assert_eq!(copy["data"], json!({"kept": "1", "changed": "5", "injected": "4"}));
        assert_eq!(copy["spec"], json!({"b": {}}));
    }

    #[test]
    fn the_stored_record_keeps_its_format() {
        assert_eq!(
            marks::annotation(&recorded(json!({"data": {"a": "1"}})), SENT),
            Some("1:beh1l5RZ")
        );
    }

    #[test]
    fn a_huge_map_has_a_small_record_and_still_loses_removed_keys() {
        let data = |count: usize| json!({"data": (0..count).map(|n| (n.to_string(), json!("v"))).collect::<Map<_, _>>()});
        let mut copy = recorded(data(50_000));
        assert!(marks::annotation(&copy, SENT).unwrap().len() < 20);
        sync(&mut copy, &data(3));
        assert_eq!(copy["data"], data(3)["data"]);
    }

    #[test]
    fn a_huge_map_keeps_the_marks_that_are_added_as_it_is_sent() {
        let annotations: Map<_, _> = (0..2000).map(|n| (n.to_string(), json!("v"))).collect();
        let wanted = recorded(json!({"metadata": {"annotations": annotations}}));
        let mut copy = wanted.clone();
        marks::annotate(&mut copy, marks::VERSION, "5");
        assert_eq!(patch(&wanted, &copy), None);
    }

    fn random_object(random: &mut fastrand::Rng, depth: u32) -> Value {
        let fields = ["a", "b", "c"].into_iter().filter_map(|key| {
            let value = match random.u8(..5) {
                0 => return None,
                1 => json!([random.u8(..2)]),
                2 | 3 if depth > 0 => random_object(random, depth - 1),
                _ => json!(random.u8(..2)),
            };
            Some((key.to_owned(), value))
        });
        Value::Object(fields.collect())
    }

    #[test]
    fn any_series_of_edits_leaves_the_copy_equal_but_for_supers_keys() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..300 {
            let mut copy = recorded(json!({"spec": {"fixed": 1}}));
            *at(&mut copy, &["spec", "supers"]) = json!({"own": true});
            for _ in 0..6 {
                let mut wanted = json!({"spec": random_object(&mut random, 2)});
                wanted["spec"]["fixed"] = json!(1);
                sync(&mut copy, &wanted);
                let mut spec = copy["spec"].clone();
                assert_eq!(take(&mut spec, "supers"), json!({"own": true}));
                assert_eq!(spec, wanted["spec"]);
            }
        }
    }
}

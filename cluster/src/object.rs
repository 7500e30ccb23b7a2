//! An object as it is kept: a few plain fields, and its JSON compressed.

use std::{borrow::Cow, cell::RefCell, collections::BTreeMap, fmt, io};

use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use zstd::bulk::{Compressor, Decompressor};

use crate::{Error, Key};

/// Text that most objects share. It is never stored, so it can change in any release.
const DICTIONARY: &[u8] = include_bytes!("dictionary.txt");

/// Twice what Kubernetes allows.
const MAX_NAME_BYTES: usize = 512;
const ENTRY_OVERHEAD: usize = 128;

thread_local! {
    static CODEC: RefCell<Option<(Compressor<'static>, Decompressor<'static>)>> = const { RefCell::new(None) };
}

fn with_codec<R>(work: impl FnOnce(&mut Compressor, &mut Decompressor) -> io::Result<R>) -> Result<R, Error> {
    let result = CODEC.with_borrow_mut(|codec| {
        let (compressor, decompressor) = match codec {
            Some(ready) => ready,
            None => {
                codec.insert((Compressor::with_dictionary(1, DICTIONARY)?, Decompressor::with_dictionary(DICTIONARY)?))
            }
        };
        work(compressor, decompressor)
    });
    result.map_err(|error| Error::Decode(serde_json::Error::io(error)))
}

/// What a cache's owner wants to know of each object without unpacking it.
pub trait Summarize: Send + Sync + 'static {
    fn summarize(head: &Head<'_>) -> Self;
}

impl Summarize for () {
    fn summarize(_: &Head<'_>) -> Self {}
}

type Fields<'a> = BTreeMap<Cow<'a, str>, &'a RawValue>;

/// An object, split into its fields and no further.
pub struct Head<'a> {
    fields: Fields<'a>,
    metadata: Fields<'a>,
}

impl<'a> Head<'a> {
    /// A top-level field; `None` if it is missing or has another shape.
    pub fn field<T: Deserialize<'a>>(&self, name: &str) -> Option<T> {
        serde_json::from_str(self.fields.get(name)?.get()).ok()
    }

    /// Likewise, a field of `metadata`.
    pub fn metadata<T: Deserialize<'a>>(&self, name: &str) -> Option<T> {
        serde_json::from_str(self.metadata.get(name)?.get()).ok()
    }
}

/// One version of one object, without `managedFields`, `apiVersion` and `kind`.
pub struct Object<S> {
    pub key: Key,
    pub uid: Box<str>,
    /// Its resourceVersion.
    pub version: u64,
    pub terminating: bool,
    pub summary: S,
    packed: Box<[u8]>,
    size: usize,
}

impl<S: Summarize> Object<S> {
    pub fn parse(json: &[u8]) -> Result<Self, Error> {
        let missing = |field| Error::Decode(serde::de::Error::missing_field(field));
        let mut fields: Fields = serde_json::from_slice(json).map_err(Error::Decode)?;
        let metadata = fields.remove("metadata").ok_or_else(|| missing("metadata"))?;
        let mut metadata: Fields = serde_json::from_str(metadata.get()).map_err(Error::Decode)?;
        metadata.remove("managedFields");
        fields.retain(|name, _| name != "apiVersion" && name != "kind");
        let head = Head { fields, metadata };

        let text = |field| head.metadata::<String>(field);
        let namespace = text("namespace").unwrap_or_default();
        let name = text("name").ok_or_else(|| missing("name"))?;
        let uid = text("uid").ok_or_else(|| missing("uid"))?;
        if [&namespace, &name, &uid].iter().any(|part| part.contains('/') || part.len() > MAX_NAME_BYTES) {
            return Err(Error::BadName);
        }
        let slim =
            serde_json::to_vec(&Slim { metadata: &head.metadata, fields: &head.fields }).map_err(Error::Decode)?;
        Ok(Self {
            key: Key::new(&namespace, &name),
            uid: uid.into(),
            version: text("resourceVersion").and_then(|v| v.parse().ok()).ok_or_else(|| missing("resourceVersion"))?,
            terminating: text("deletionTimestamp").is_some(),
            summary: S::summarize(&head),
            packed: with_codec(|compressor, _| compressor.compress(&slim))?.as_slice().into(),
            size: slim.len(),
        })
    }
}

#[derive(serde::Serialize)]
struct Slim<'a> {
    metadata: &'a Fields<'a>,
    #[serde(flatten)]
    fields: &'a Fields<'a>,
}

impl<S> Object<S> {
    /// About the bytes that it takes in a cache.
    pub(crate) fn weight(&self) -> usize {
        size_of::<Self>() + ENTRY_OVERHEAD + self.packed.len() + self.key.as_str().len() + self.uid.len()
    }

    /// Fails if the object nests more than 128 deep.
    pub fn json(&self) -> Result<Value, Error> {
        let slim = with_codec(|_, decompressor| decompressor.decompress(&self.packed, self.size))?;
        serde_json::from_slice(&slim).map_err(Error::Decode)
    }
}

impl<S> fmt::Debug for Object<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.key, self.version)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn unknown_fields_survive_and_managed_fields_do_not() {
        let kept = json!({
            "metadata": {"name": "web", "namespace": "shop", "uid": "u", "resourceVersion": "7", "novel": 1},
            "spec": {"future": [{"big": 9_007_199_254_740_993_u64}], "text": "\"\u{0}é"},
        });
        let mut served = kept.clone();
        served["metadata"]["managedFields"] = json!([{"manager": "kubectl"}]);
        served["kind"] = "Pod".into();
        let object = Object::<()>::parse(served.to_string().as_bytes()).unwrap();
        assert_eq!((object.key.to_string().as_str(), object.version, object.terminating), ("shop/web", 7, false));
        assert_eq!(object.json().unwrap(), kept);
    }

    #[test]
    fn damaged_input_is_an_error_and_never_a_panic() {
        let whole = br#"{"metadata":{"name":"a","uid":"u","resourceVersion":"1"},"data":{"k":["v",1.5,null]}}"#;
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..5000 {
            let mut bytes = whole.to_vec();
            bytes[random.usize(..whole.len())] = random.u8(..);
            if let Ok(object) = Object::<()>::parse(&bytes) {
                assert!(object.json().is_ok_and(|json| json["metadata"]["name"] == object.key.name()));
            }
        }
        let deep = format!(
            r#"{{"metadata":{{"name":"a","uid":"u","resourceVersion":"1"}},"x":{}{}}}"#,
            "[".repeat(100_000),
            "]".repeat(100_000)
        );
        assert!(Object::<()>::parse(deep.as_bytes()).unwrap().json().is_err());
    }
}

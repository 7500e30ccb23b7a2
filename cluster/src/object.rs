//! An object as it is kept: a few plain fields, and its JSON, which a cache compresses.

use std::{cell::RefCell, fmt, io, num::NonZeroU32};

use serde_json::Value;
use zstd::bulk::{Compressor, Decompressor};

use crate::{Error, Head, Key, head::Split};

/// Text that most objects share. It is never stored, so it can change in any release.
const DICTIONARY: &[u8] = include_bytes!("dictionary.txt");

/// Twice what Kubernetes allows.
const MAX_NAME_BYTES: usize = 512;
const ENTRY_OVERHEAD: usize = 128;

thread_local! {
    static CODEC: RefCell<Option<(Compressor<'static>, Decompressor<'static>)>> = const { RefCell::new(None) };
}

fn with_codec<R>(
    work: impl FnOnce(&mut Compressor, &mut Decompressor) -> io::Result<R>,
) -> Result<R, Error> {
    let result = CODEC.with_borrow_mut(|codec| {
        let (compressor, decompressor) = match codec {
            Some(ready) => ready,
            None => codec.insert((
                Compressor::with_dictionary(3, DICTIONARY)?,
                Decompressor::with_dictionary(DICTIONARY)?,
            )),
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

/// One version of one object, without `managedFields`, `apiVersion` and `kind`.
#[derive(Clone)]
pub struct Object<S> {
    pub key: Key,
    pub uid: Box<str>,
    /// Its resourceVersion.
    pub version: u64,
    pub terminating: bool,
    pub summary: S,
    json: Box<[u8]>,
    /// If `json` is compressed: its size before that.
    unpacked_size: Option<NonZeroU32>,
}

impl<S: Summarize> Object<S> {
    pub fn parse(json: &[u8]) -> Result<Self, Error> {
        Self::of(&serde_json::from_str::<Split>(text_of(json)?).map_err(Error::Decode)?.0)
    }

    pub(crate) fn of(head: &Head<'_>) -> Result<Self, Error> {
        let missing = |field| Error::Decode(serde::de::Error::missing_field(field));
        let text = |field| head.metadata::<String>(field);
        let namespace = text("namespace").unwrap_or_default();
        let name = text("name").ok_or_else(|| missing("name"))?;
        let uid = text("uid").ok_or_else(|| missing("uid"))?;
        if [&namespace, &name, &uid]
            .iter()
            .any(|part| part.contains('/') || part.len() > MAX_NAME_BYTES)
        {
            return Err(Error::BadName);
        }
        Ok(Self {
            key: Key::new(&namespace, &name),
            uid: uid.into(),
            version: text("resourceVersion")
                .and_then(|v| v.parse().ok())
                .ok_or_else(|| missing("resourceVersion"))?,
            terminating: text("deletionTimestamp").is_some(),
            summary: S::summarize(head),
            json: head.to_json().map_err(Error::Decode)?.into(),
            unpacked_size: None,
        })
    }
}

/// Checked once here, so that no part of it is checked again.
pub(crate) fn text_of(json: &[u8]) -> Result<&str, Error> {
    str::from_utf8(json).map_err(|error| Error::Decode(serde::de::Error::custom(error)))
}

impl<S> Object<S> {
    /// For an object that will be kept for long.
    #[must_use]
    pub fn packed(mut self) -> Self {
        if self.unpacked_size.is_none()
            && let Some(size) = u32::try_from(self.json.len()).ok().and_then(NonZeroU32::new)
            && let Ok(packed) = with_codec(|compressor, _| compressor.compress(&self.json))
        {
            self.json = packed.as_slice().into();
            self.unpacked_size = Some(size);
        }
        self
    }

    pub(crate) fn with_json(self, json: &Value) -> Self {
        Self { json: json.to_string().into_bytes().into(), unpacked_size: None, ..self }
    }

    /// The same object, with no part of it in the same memory.
    pub(crate) fn reallocated(&self) -> Self
    where
        S: Clone,
    {
        let key = Key::new(self.key.namespace(), self.key.name());
        Self {
            key,
            uid: self.uid.clone(),
            summary: self.summary.clone(),
            json: self.json.clone(),
            ..*self
        }
    }

    /// About the bytes that it takes in a cache.
    #[doc(hidden)]
    pub fn weight(&self) -> usize {
        size_of::<Self>()
            + ENTRY_OVERHEAD
            + self.json.len()
            + self.key.as_str().len()
            + self.uid.len()
    }

    /// The bytes of its JSON, uncompressed.
    #[doc(hidden)]
    pub fn json_size(&self) -> usize {
        self.unpacked_size.map_or(self.json.len(), |size| size.get() as usize)
    }

    /// Fails if the object nests more than 128 deep.
    pub fn json(&self) -> Result<Value, Error> {
        let unpack = |size: NonZeroU32| {
            with_codec(|_, codec| codec.decompress(&self.json, size.get() as usize))
        };
        let unpacked = self.unpacked_size.map(unpack).transpose()?;
        serde_json::from_str(text_of(unpacked.as_deref().unwrap_or(&self.json))?)
            .map_err(Error::Decode)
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
        assert_eq!(
            (object.key.to_string().as_str(), object.version, object.terminating),
            ("shop/web", 7, false)
        );
        assert_eq!(object.json().unwrap(), kept);
        assert_eq!(object.packed().packed().json().unwrap(), kept);
    }

    #[test]
    fn a_field_that_is_given_twice_or_with_escapes_reads_as_it_unpacks() {
        let json =
            br#"{"metadata":{"name":"x"},"metadata":{"name":"a","n\u0061me":"b","uid":"u","resourceVersion":"1"}}"#;
        let object = Object::<()>::parse(json).unwrap();
        assert_eq!(
            (object.key.name(), &object.json().unwrap()["metadata"]["name"]),
            ("b", &json!("b"))
        );
    }

    #[test]
    fn damaged_input_is_an_error_and_never_a_panic() {
        let whole = br#"{"metadata":{"name":"a","uid":"u","resourceVersion":"1"},"data":{"k":["v",1.5,null]}}"#;
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..5000 {
            let mut bytes = whole.to_vec();
            bytes[random.usize(..whole.len())] = random.u8(..);
            if let Ok(object) = Object::<()>::parse(&bytes) {
                assert!(
                    object.json().is_ok_and(|json| json["metadata"]["name"] == object.key.name())
                );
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

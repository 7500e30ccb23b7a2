//! The lines of a watch.

use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};

use crate::{Error, Object, Summarize, head::Split, object::text_of};

/// A request may have 3 MiB, and the server writes `<` as six bytes. No object that it accepts may
/// stop a watch.
const MAX_EVENT_MIB: u64 = 32;

pub(super) enum Event<S> {
    /// `object` is an error if it is an odd one, which is no fault of the watch.
    Change { object: Result<Object<S>, Error>, is_deletion: bool },
    /// Nothing has changed up to this version.
    Bookmark(u64),
}

#[derive(Deserialize)]
struct Line<'a, O> {
    #[serde(rename = "type")]
    what: &'a str,
    object: O,
}

impl<S: Summarize> Event<S> {
    pub(super) fn read(line: &[u8]) -> Result<Self, Error> {
        let line = text_of(line)?;
        // Nearly every line is a change, which one pass reads.
        if let Ok(Line { what: what @ ("ADDED" | "MODIFIED" | "DELETED"), object: Split(head) }) =
            serde_json::from_str(line)
        {
            return Ok(Self::Change { object: Object::of(&head), is_deletion: what == "DELETED" });
        }
        // An odd object must not hide what kind of line it is in.
        let Line::<&RawValue> { what, object } =
            serde_json::from_str(line).map_err(Error::Decode)?;
        match what {
            "ERROR" => Err(Error::Api(serde_json::from_str(object.get()).map_err(Error::Decode)?)),
            "BOOKMARK" => Ok(Self::Bookmark(version_of(object).unwrap_or_default())),
            _ => Ok(Self::Change {
                object: Object::parse(object.get().as_bytes()),
                is_deletion: what == "DELETED",
            }),
        }
    }
}

fn version_of(object: &RawValue) -> Option<u64> {
    let object: Value = serde_json::from_str(object.get()).ok()?;
    object["metadata"]["resourceVersion"].as_str()?.parse().ok()
}

pub(super) async fn next_line(reader: impl AsyncBufRead + Unpin) -> Result<Option<Vec<u8>>, Error> {
    let mut line = Vec::new();
    let mut reader = reader.take(MAX_EVENT_MIB << 20);
    reader.read_until(b'\n', &mut line).await.map_err(|error| Error::transport(&error))?;
    if reader.limit() == 0 {
        return Err(Error::TooLarge(format!("{MAX_EVENT_MIB} MiB")));
    }
    Ok((!line.is_empty()).then_some(line))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What a cache files an object under is what a decision finds in it.
    #[test]
    fn fuzz_watch_event() {
        bolero::check!(name = "watch_event").with_iterations(0).for_each(|bytes: &[u8]| {
            let Ok(Event::<()>::Change { object: Ok(object), .. }) = Event::read(bytes) else {
                return;
            };
            let Ok(json) = object.json() else { return };
            assert_eq!(json["metadata"]["name"], object.key.name());
            assert_eq!(json["metadata"]["uid"], *object.uid);
            assert_eq!(object.packed().json().unwrap(), json);
        });
    }
}

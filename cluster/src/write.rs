//! Writes, in a shape that cannot leave out their preconditions (rule 2).

use http::Method;
use serde_json::{Value, json};

use crate::{Client, Error, Key, Resource, client::Call};

#[derive(Clone, PartialEq)]
pub struct Write {
    pub resource: Resource,
    pub key: Key,
    pub verb: Verb,
}

#[derive(Clone, PartialEq)]
pub enum Verb {
    /// The body gets its name and namespace from the key.
    Create(Value),
    /// A JSON merge patch, which fails unless the object is still at `version`.
    Patch { subresource: Option<&'static str>, version: u64, patch: Value },
    /// Fails unless the object has this UID, and is at `version` if one is given.
    Delete { uid: Box<str>, version: Option<u64>, grace_seconds: Option<i64> },
    /// A request to a subresource, such as a Binding or a TokenRequest.
    Post { subresource: &'static str, body: Value },
}

impl Write {
    fn request(&self) -> Result<(Method, String, Value), Error> {
        let path = self.resource.object_path(&self.key)?;
        Ok(match &self.verb {
            Verb::Create(body) => {
                let mut body = body.clone();
                body["apiVersion"] = self.resource.api_version().into();
                body["kind"] = self.resource.kind.as_ref().into();
                body["metadata"]["name"] = self.key.name().into();
                (Method::POST, self.resource.collection_path(self.key.namespace())?, body)
            }
            Verb::Patch { subresource, version, patch } => {
                let mut patch = patch.clone();
                patch["metadata"]["resourceVersion"] = version.to_string().into();
                (Method::PATCH, subresource.map_or_else(|| path.clone(), |sub| format!("{path}/{sub}")), patch)
            }
            Verb::Delete { uid, version, grace_seconds } => {
                let preconditions = json!({"uid": uid, "resourceVersion": version.map(|v| v.to_string())});
                (Method::DELETE, path, json!({"preconditions": preconditions, "gracePeriodSeconds": grace_seconds}))
            }
            Verb::Post { subresource, body } => (Method::POST, format!("{path}/{subresource}"), body.clone()),
        })
    }
}

/// A body may hold Secret data.
impl std::fmt::Debug for Write {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let verb = match &self.verb {
            Verb::Create(_) => "create",
            Verb::Patch { subresource, .. } => subresource.unwrap_or("patch"),
            Verb::Delete { .. } => "delete",
            Verb::Post { subresource, .. } => subresource,
        };
        write!(f, "{verb} {} {}", self.resource.kind, self.key)
    }
}

impl Client {
    /// Asks whether the server would take a create or a patch. Nothing is stored.
    pub async fn rehearse(&self, write: &Write) -> Result<(), Error> {
        let (method, path, body) = write.request()?;
        if !matches!(write.verb, Verb::Create(_) | Verb::Patch { .. }) {
            return Ok(());
        }
        let call = Call {
            method,
            path: path + "?dryRun=All",
            body: Some(&body),
            name: "",
            secret: write.resource.kind == "Secret",
        };
        self.call(&call).await.map(drop)
    }

    /// Waits for the rate limit, and then writes if `allowed` still says so. Returns the reply, or `None` if it did not.
    pub async fn write(&self, write: &Write, allowed: impl FnOnce() -> bool) -> Result<Option<bytes::Bytes>, Error> {
        let (method, path, body) = write.request()?;
        let name = if matches!(write.verb, Verb::Create(_)) { "" } else { write.key.name() };
        self.turn().await;
        if !allowed() {
            return Ok(None);
        }
        let call = Call { method, path, body: Some(&body), name, secret: write.resource.kind == "Secret" };
        self.call_now(&call).await.map(Some)
    }
}

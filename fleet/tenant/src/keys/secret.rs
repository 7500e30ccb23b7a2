//! One of the tenant's Secrets in super, reached only by its name.

use anyhow::{Context, Result};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use sublet_cluster::{Client, Key, Resource, Verb, Write};

use super::ring::Ring;

static SECRETS: Resource = Resource::of::<k8s_openapi::api::core::v1::Secret>();
const MANAGER: &str = "sublet";

pub(super) struct Secret {
    key: Key,
    json: Value,
}

pub(super) fn encode(text: &str) -> Value {
    BASE64_STANDARD.encode(text).into()
}

pub(super) fn data_of(ring: &Ring) -> Value {
    ring.0.iter().map(|(entry, text)| (entry.clone(), encode(text))).collect()
}

impl Secret {
    pub(super) async fn read(client: &Client, key: Key) -> Result<Option<Self>> {
        let read = client.get_json(&SECRETS, &key).await;
        let json = read.with_context(|| format!("cannot read the Secret {key}"))?;
        Ok(json.map(|json| Self { key, json }))
    }

    /// Of two runs that make it at once, the second fails, as it is another manager.
    pub(super) async fn create(client: &Client, key: &Key, mut secret: Value) -> Result<()> {
        let manager = format!("{MANAGER}-{}", sublet_config::digest(&secret.to_string(), 8));
        secret["apiVersion"] = "v1".into();
        secret["kind"] = "Secret".into();
        secret["metadata"]["name"] = key.name().into();
        let created = client.apply((&SECRETS, key), &manager, &secret).await;
        created.with_context(|| format!("cannot make the Secret {key}"))
    }

    /// Entries that are no text are left out.
    pub(super) fn ring(&self) -> Ring {
        let decode =
            |text: &Value| String::from_utf8(BASE64_STANDARD.decode(text.as_str()?).ok()?).ok();
        let entries = self.json["data"].as_object().into_iter().flatten();
        Ring(entries.filter_map(|(entry, text)| Some((entry.clone(), decode(text)?))).collect())
    }

    pub(super) fn as_owner(&self) -> Value {
        let uid = &self.json["metadata"]["uid"];
        json!({"apiVersion": "v1", "kind": "Secret", "name": self.key.name(), "uid": uid})
    }

    /// A merge patch.
    pub(super) async fn patch(&self, client: &Client, patch: Value) -> Result<()> {
        let patched = self.send(client, patch).await?;
        // Helm could not roll back over a field that another manager has.
        let managers = patched.json["metadata"]["managedFields"].as_array().into_iter().flatten();
        let (own, others): (Vec<_>, Vec<_>) = managers.partition(|it| it["manager"] == MANAGER);
        if !own.is_empty() && others.iter().any(|it| it["operation"] == "Apply") {
            patched.send(client, json!({"metadata": {"managedFields": others}})).await?;
        }
        Ok(())
    }

    async fn send(&self, client: &Client, patch: Value) -> Result<Self> {
        let key = self.key.clone();
        let version =
            self.json["metadata"]["resourceVersion"].as_str().unwrap_or_default().parse()?;
        let verb = Verb::Patch { subresource: None, version, patch };
        let write = Write { resource: SECRETS.clone(), key: key.clone(), verb };
        let reply = client.write(&write, || true).await;
        let reply = reply.with_context(|| format!("cannot write the Secret {key}"))?;
        Ok(Self { key, json: serde_json::from_slice(&reply.unwrap_or_default())? })
    }
}

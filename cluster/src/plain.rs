//! Answers as plain JSON: those that are no stored objects, and objects that are wanted whole.

use std::net::SocketAddr;

use bytes::Bytes;
use http::Method;
use hyper::body::Incoming;
use k8s_openapi::api::{authentication::v1::TokenReview, authorization::v1::SubjectAccessReview};
use serde_json::{Value, json};

use crate::{Class, Client, Error, Key, Resource, Selector, client::Call, resource::escape};

impl Client {
    /// Like [`Self::get`], with `managedFields`.
    pub async fn get_json(&self, resource: &Resource, key: &Key) -> Result<Option<Value>, Error> {
        match self.json(&Call { name: key.name(), ..Call::get(resource.object_path(key)?) }).await {
            Err(error) if error.class() == Class::Absent => Ok(None),
            read => read.map(Some),
        }
    }

    /// A list that has neither pages nor versions, as resource metrics are.
    pub async fn list_json(
        &self,
        resource: &Resource,
        selector: &Selector,
    ) -> Result<Vec<Value>, Error> {
        match self
            .json(&Call::get(selector.path(resource, "limit=0")?))
            .await?
            .get_mut("items")
            .map(Value::take)
        {
            Some(Value::Array(items)) => Ok(items),
            _ => Ok(Vec::new()),
        }
    }

    /// JSON from any HTTP server, such as another replica.
    pub async fn fetch<T: serde::de::DeserializeOwned>(
        server: &str,
        path: &str,
    ) -> Result<T, Error> {
        Self::fetch_as(server, path, None).await
    }

    /// Likewise, with a bearer token.
    #[doc(hidden)]
    pub async fn fetch_as<T: serde::de::DeserializeOwned>(
        server: &str,
        path: &str,
        token: Option<&str>,
    ) -> Result<T, Error> {
        let server = server.parse::<http::Uri>().map_err(|error| Error::transport(&error))?;
        let client = Self::as_bearer(&kube::Config::new(server), token);
        serde_json::from_slice(&client.call(&Call::get(path.into())).await?).map_err(Error::Decode)
    }

    /// Sends JSON to any HTTP server, and returns its answer.
    #[doc(hidden)]
    pub async fn post_as(
        server: &str,
        path: &str,
        token: &str,
        body: Bytes,
    ) -> Result<Value, Error> {
        let server = server.parse::<http::Uri>().map_err(|error| Error::transport(&error))?;
        let client = Self::as_bearer(&kube::Config::new(server), Some(token));
        client.json(&Call { method: Method::POST, body, ..Call::get(path.into()) }).await
    }

    /// The unread body of a kubelet's answer. A kubelet usually signs its own certificate, so that is
    /// not checked, and `token` must be good for little.
    #[doc(hidden)]
    pub async fn ask_kubelet(
        kubelet: SocketAddr,
        path: &str,
        token: &str,
    ) -> Result<Incoming, Error> {
        let server = format!("https://{kubelet}").parse().map_err(|_| Error::BadName)?;
        let mut config = kube::Config::new(server);
        config.root_cert = Some(Vec::new());
        config.accept_invalid_certs = true;
        let (body, _) = Self::as_bearer(&config, Some(token)).open(&Call::get(path.into())).await?;
        Ok(body)
    }

    /// The unread answer to a request with no arguments, such as for etcd's snapshot.
    #[doc(hidden)]
    pub async fn post_for_stream(server: &str, path: &str) -> Result<Incoming, Error> {
        let server = server.parse::<http::Uri>().map_err(|error| Error::transport(&error))?;
        let call = Call { method: Method::POST, body: "{}".into(), ..Call::get(path.into()) };
        let (body, _) = Self::as_bearer(&kube::Config::new(server), None).open(&call).await?;
        Ok(body)
    }

    /// Server-side apply, the one way to create that RBAC can limit to a name. It fails if another
    /// manager has set a field to another value.
    #[doc(hidden)]
    pub async fn apply(
        &self,
        (resource, key): (&Resource, &Key),
        manager: &str,
        object: &Value,
    ) -> Result<(), Error> {
        let path = format!("{}?fieldManager={}", resource.object_path(key)?, escape(manager));
        let body = object.to_string().into();
        let call = Call { method: Method::PATCH, body, secret: true, ..Call::get(path) };
        self.call(&call).await.map(drop)
    }

    /// Such as `v1.34.3`.
    #[doc(hidden)]
    pub async fn kubernetes_version(&self) -> Result<String, Error> {
        let about = self.json(&Call::get("/version".into())).await?;
        Ok(about["gitVersion"].as_str().unwrap_or_default().into())
    }

    /// Fails unless the server says that it is ready.
    #[doc(hidden)]
    pub async fn ready(&self) -> Result<(), Error> {
        self.call(&Call::get("/readyz".into())).await.map(drop)
    }

    /// An object's `scale` subresource.
    #[doc(hidden)]
    pub async fn scale_of(&self, resource: &Resource, key: &Key) -> Result<Value, Error> {
        self.json(&Call::get(resource.object_path(key)? + "/scale")).await
    }

    /// The `user` that the server takes a bearer token for, if any.
    #[doc(hidden)]
    pub async fn user_of(&self, token: &str) -> Result<Option<Value>, Error> {
        let path = Resource::of::<TokenReview>().collection_path("")?;
        let body = json!({"spec": {"token": token}}).to_string().into();
        let call = Call { method: Method::POST, body, secret: true, ..Call::get(path) };
        let reply = self.json(&call).await?;
        Ok((reply["status"]["authenticated"] == true).then(|| reply["status"]["user"].clone()))
    }

    /// A client of the same server that has this token, and none of `config`'s own credentials.
    #[doc(hidden)]
    pub fn as_bearer(config: &kube::Config, token: Option<&str>) -> Self {
        let mut config = config.clone();
        config.auth_info = kube::config::AuthInfo::default();
        config.auth_info.token = token.map(Into::into);
        Self::new(config.into(), std::num::NonZeroU32::MIN)
    }

    /// Whether the server has an API group of this name, be it available or not.
    pub async fn has_group(&self, name: &str) -> Result<bool, Error> {
        let list = self.json(&Call::get("/apis".into())).await?;
        let groups = list["groups"]
            .as_array()
            .ok_or(Error::Decode(serde::de::Error::missing_field("groups")))?;
        Ok(groups.iter().any(|group| group["name"] == name))
    }

    /// Whether the server allows what the `spec` of a SubjectAccessReview asks.
    pub async fn allows(&self, spec: &Value) -> Result<bool, Error> {
        let path = Resource::of::<SubjectAccessReview>().collection_path("")?;
        let review = json!({"spec": spec});
        let reply = self
            .json(&Call {
                method: Method::POST,
                body: review.to_string().into(),
                ..Call::get(path)
            })
            .await?;
        Ok(reply["status"]["allowed"] == true)
    }

    async fn json(&self, call: &Call<'_>) -> Result<Value, Error> {
        serde_json::from_slice(&self.call(call).await?).map_err(Error::Decode)
    }
}

//! Requests to one server, each with a rate limit, a deadline and a size cap.

use std::{
    collections::HashMap,
    fmt::Write as _,
    num::NonZeroU32,
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use http::{HeaderValue, Method, Request, Response, header};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use k8s_openapi::api::authorization::v1::SelfSubjectAccessReview;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use tokio::sync::Semaphore;

use crate::{
    Class, Error, Key, Object, Resource, Summarize,
    allowance::{Allowance, MAX_BUFFERED_MIB},
    cpu::CpuShare,
    page_size::PageSize,
    rate_limit::RateLimit,
    resource::escape,
    transport::{Connection, Transport},
};

pub(crate) const DEADLINE: Duration = Duration::from_secs(30);
const MAX_REPLY_MIB: usize = 32;
/// Copying a page, or splitting it into its objects, is about this much faster than reading them.
const SPLIT_SPEED_UP: usize = 16;
const MAX_LISTED: usize = 1_000_000;

/// Which objects of a resource to list or watch. Empty means all.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Selector {
    pub namespace: String,
    pub labels: String,
    pub fields: String,
}

impl Selector {
    /// Selects one object.
    pub fn only(key: &Key) -> Self {
        Self {
            namespace: key.namespace().into(),
            labels: String::new(),
            fields: format!("metadata.name={}", key.name()),
        }
    }

    pub(crate) fn path(&self, resource: &Resource, query: &str) -> Result<String, Error> {
        let mut path = format!("{}?{query}", resource.collection_path(&self.namespace)?);
        for (name, value) in [("labelSelector", &self.labels), ("fieldSelector", &self.fields)] {
            if !value.is_empty() {
                let _ = write!(path, "&{name}={}", escape(value));
            }
        }
        Ok(path)
    }
}

pub(crate) struct Call<'a> {
    pub method: Method,
    pub path: String,
    /// JSON, or nothing.
    pub body: Bytes,
    /// The object that a NotFound must name to prove its absence.
    pub name: &'a str,
    pub secret: bool,
}

impl Call<'_> {
    pub(crate) fn get(path: String) -> Self {
        Self { method: Method::GET, path, body: Bytes::new(), name: "", secret: false }
    }
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: PageMetadata,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageMetadata {
    resource_version: String,
    #[serde(default, rename = "continue")]
    next: String,
}

impl PageMetadata {
    fn version(&self) -> Result<u64, Error> {
        self.resource_version
            .parse()
            .map_err(|_| Error::Decode(serde::de::Error::missing_field("resourceVersion")))
    }
}

pub struct Client {
    server: Arc<Server>,
    /// How many of this client's requests may stand in the line for the server's rate limit.
    places_in_line: Semaphore,
    cpu: CpuShare,
    /// By resource: where the next list starts, if the server was too slow for a full page.
    first_pages: parking_lot::Mutex<HashMap<String, PageSize>>,
    pub(crate) allowance: Option<Allowance>,
}

/// What the clients of one server share.
struct Server {
    transport: Transport,
    /// It is first come, first served, so a client's share of the rate is its share of the line.
    rate_limit: RateLimit,
}

impl Client {
    /// Connects when it is first used.
    pub fn new(config: Arc<kube::Config>, qps: NonZeroU32) -> Self {
        let server = Server { transport: Transport::new(config), rate_limit: RateLimit::new(qps) };
        Self::of(Arc::new(server), Semaphore::MAX_PERMITS)
    }

    fn of(server: Arc<Server>, places_in_line: usize) -> Self {
        let places_in_line = Semaphore::new(places_in_line);
        Self {
            server,
            places_in_line,
            cpu: CpuShare::for_all(),
            first_pages: parking_lot::Mutex::default(),
            allowance: None,
        }
    }

    /// Limits the memory and the time that the server can make this client and its caches use.
    #[must_use]
    pub fn untrusted(self, cache_limit: usize) -> Self {
        Self { allowance: Some(Allowance::new(cache_limit)), cpu: CpuShare::limited(), ..self }
    }

    /// A client on the same connections, whose part of the rate limit follows `weight`, however
    /// many requests it makes.
    #[doc(hidden)]
    #[must_use]
    pub fn share(&self, weight: NonZeroU32) -> Self {
        Self { cpu: CpuShare::limited(), ..Self::of(self.server.clone(), weight.get() as usize) }
    }

    /// Counts what is kept beside an untrusted server's objects, such as an index, against their
    /// limit.
    #[doc(hidden)]
    pub fn count_as_cached(&self, before: usize, after: usize) {
        if let Some(allowance) = &self.allowance {
            allowance.cached.overdraw(after);
            allowance.cached.give_back(before);
        }
    }

    /// Does a piece of work on so many bytes that the server sent, and then lets other tasks have
    /// their turn.
    pub(crate) async fn digest<T>(&self, bytes: usize, work: impl FnOnce() -> T) -> T {
        let result = self.cpu.run_on(bytes, work);
        self.cpu.pace().await;
        result
    }

    /// A live read. `None` is proof of absence (rule 3): a NotFound that names this very object.
    pub async fn get<S: Summarize>(
        &self,
        resource: &Resource,
        key: &Key,
    ) -> Result<Option<Object<S>>, Error> {
        match self.call(&Call { name: key.name(), ..Call::get(resource.object_path(key)?) }).await {
            Ok(body) => self.digest(body.len(), || Object::parse(&body)).await.map(Some),
            Err(error) if error.class() == Class::Absent => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// A live list, a page at a time. `each` gets every object, or why it cannot be read. Returns
    /// the list's version.
    pub async fn list<S: Summarize>(
        &self,
        resource: &Resource,
        selector: &Selector,
        mut each: impl FnMut(Result<Object<S>, Error>),
    ) -> Result<u64, Error> {
        let plural = resource.qualified_plural();
        let mut size = self.first_pages.lock().get(&plural).copied().unwrap_or(PageSize::FULL);
        let mut next = String::new();
        let mut asked = 0;
        while asked < MAX_LISTED {
            let path = selector
                .path(resource, &format!("limit={}&continue={}", size.objects, escape(&next)))?;
            self.turn().await;
            let sent = Instant::now();
            let body = match self.call_now(&Call::get(path)).await {
                Ok(body) => body,
                Err(error @ Error::TooLarge(_)) => {
                    size = size.shrunk().ok_or(error)?;
                    continue;
                }
                // The server may just be down, and the caller must hear of that now.
                Err(error) if error.is_timeout() && next.is_empty() => {
                    self.first_pages.lock().insert(plural, size.for_next_list());
                    return Err(error);
                }
                Err(error) if error.is_timeout() => {
                    size = size.slowed().ok_or(error)?;
                    continue;
                }
                Err(error) => return Err(error),
            };
            let next_size = size.after(body.len(), sent.elapsed());
            let page: Page = self
                .digest(body.len() / SPLIT_SPEED_UP, || serde_json::from_slice(&body))
                .await
                .map_err(Error::Decode)?;
            let items = page.items.unwrap_or_default();
            asked += size.objects.max(items.len());
            for item in items {
                self.digest(item.get().len(), || each(Object::parse(item.get().as_bytes()))).await;
            }
            if page.metadata.next.is_empty() {
                self.first_pages.lock().remove(&plural);
                return page.metadata.version();
            }
            next = page.metadata.next;
            size = next_size;
        }
        Err(Error::TooLarge(format!("{MAX_LISTED} objects")))
    }

    /// The version that the server's storage is at now.
    pub(crate) async fn version(
        &self,
        resource: &Resource,
        namespace: String,
    ) -> Result<u64, Error> {
        let all = Selector { namespace, ..Selector::default() };
        let body = self.call(&Call::get(all.path(resource, "limit=1")?)).await?;
        serde_json::from_slice::<Page>(&body).map_err(Error::Decode)?.metadata.version()
    }

    /// Whether these credentials may do `verb` to a resource, given as `plural` or
    /// `plural/subresource`.
    pub async fn may(
        &self,
        verb: &str,
        group: &str,
        resource: &str,
        namespace: &str,
    ) -> Result<bool, Error> {
        self.may_on(verb, group, resource, &Key::new(namespace, "")).await
    }

    /// Likewise for one object, or for all in a namespace if the name is empty.
    #[doc(hidden)]
    pub async fn may_on(
        &self,
        verb: &str,
        group: &str,
        resource: &str,
        key: &Key,
    ) -> Result<bool, Error> {
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        let review = json!({"spec": {"resourceAttributes": {
            "verb": verb, "group": group, "resource": resource, "subresource": subresource,
            "namespace": key.namespace(), "name": key.name(),
        }}});
        let path = Resource::of::<SelfSubjectAccessReview>().collection_path("")?;
        let reply = self
            .call(&Call {
                method: Method::POST,
                body: review.to_string().into(),
                ..Call::get(path)
            })
            .await?;
        Ok(serde_json::from_slice::<Value>(&reply).map_err(Error::Decode)?["status"]["allowed"]
            == true)
    }

    /// Waits for this client's rate limit to allow one more request.
    pub(crate) async fn turn(&self) {
        let _place = self.places_in_line.acquire().await;
        self.server.rate_limit.turn().await;
    }

    pub(crate) async fn call(&self, call: &Call<'_>) -> Result<Bytes, Error> {
        self.turn().await;
        self.call_now(call).await
    }

    pub(crate) async fn call_now(&self, call: &Call<'_>) -> Result<Bytes, Error> {
        within(DEADLINE, async {
            let (body, _lane) = self.open(call).await?;
            read(body, self.allowance.as_ref(), &self.cpu).await
        })
        .await
    }

    /// Sends a request, and returns the unread body of a successful reply.
    pub(crate) async fn open(&self, call: &Call<'_>) -> Result<(Incoming, Arc<Connection>), Error> {
        let content_type = match call.method {
            // Only server-side apply has to name its manager.
            Method::PATCH if call.path.contains("?fieldManager=") => "application/apply-patch+yaml",
            Method::PATCH => "application/merge-patch+json",
            _ => "application/json",
        };
        let request = Request::builder()
            .method(&call.method)
            .uri(&call.path)
            .header(header::ACCEPT, HeaderValue::from_static("application/json"))
            .header(header::CONTENT_TYPE, HeaderValue::from_static(content_type))
            .body(Full::new(call.body.clone()))
            .map_err(|_| Error::BadName)?;
        let (response, connection) = self.server.transport.send(request).await?;
        if response.status().is_success() {
            return Ok((response.into_body(), connection));
        }
        let code = response.status().as_u16();
        let retry_after = retry_after(&response);
        let body = read(response.into_body(), self.allowance.as_ref(), &self.cpu).await?;
        Err(Error::from_reply(code, retry_after, &body, call.name, call.secret))
    }
}

fn retry_after(response: &Response<Incoming>) -> Option<Duration> {
    response
        .headers()
        .get(header::RETRY_AFTER)?
        .to_str()
        .ok()?
        .parse()
        .ok()
        .map(Duration::from_secs)
}

pub(crate) async fn read(
    mut body: Incoming,
    allowance: Option<&Allowance>,
    cpu: &CpuShare,
) -> Result<Bytes, Error> {
    let meter = allowance.map(|allowance| &allowance.buffered);
    let mut reply = scopeguard::guard(Vec::new(), |reply| {
        if let Some(meter) = meter {
            meter.give_back(reply.len());
        }
    });
    while let Some(frame) = body.frame().await {
        let data = frame.map_err(|error| Error::transport(&error))?.into_data().unwrap_or_default();
        if reply.len() + data.len() > MAX_REPLY_MIB << 20 {
            return Err(Error::TooLarge(format!("{MAX_REPLY_MIB} MiB")));
        }
        if meter.is_some_and(|meter| !meter.take(data.len())) {
            return Err(Error::TooLarge(format!(
                "{MAX_BUFFERED_MIB} MiB for all replies at one time"
            )));
        }
        if data.len() > reply.capacity() - reply.len() {
            // To grow, it copies all that it has.
            cpu.run_on(reply.len() / SPLIT_SPEED_UP, || reply.reserve(data.len()));
        }
        reply.extend_from_slice(&data);
        tokio::task::coop::consume_budget().await;
    }
    meter.inspect(|meter| meter.give_back(reply.len()));
    Ok(std::mem::take(&mut *reply).into())
}

pub(crate) async fn within<T>(
    deadline: Duration,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    tokio::time::timeout(deadline, work).await.unwrap_or(Err(Error::Deadline(deadline)))
}

#[cfg(test)]
mod tests {
    use futures::{StreamExt, stream::FuturesUnordered};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_client_waits_behind_one_request_of_a_flood_and_not_behind_all() {
        let config = Arc::new(kube::Config::new(http::Uri::from_static("http://127.0.0.1:1")));
        let server = Client::new(config, NonZeroU32::MIN);
        let [flooder, quiet] = [(); 2].map(|()| server.share(NonZeroU32::MIN));
        server.turn().await;
        let callers = std::iter::repeat_n((&flooder, "flood"), 50).chain([(&quiet, "quiet")]);
        let turn = async |(client, name): (&Client, &'static str)| {
            client.turn().await;
            name
        };
        let mut turns: FuturesUnordered<_> = callers.map(turn).collect();
        assert!(futures::FutureExt::now_or_never(turns.next()).is_none());
        assert_eq!(turns.take(2).collect::<Vec<_>>().await, ["flood", "quiet"]);
    }
}

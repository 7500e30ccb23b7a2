//! Kubernetes' REST paths, over HTTP/2 with TLS and an API server's limit of 100 streams.

use std::{
    collections::HashMap,
    convert::Infallible,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use anyhow::Result;
use bytes::Bytes;
use futures::stream;
use http::{Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited, StreamBody, combinators::BoxBody};
use hyper::{
    body::{Frame, Incoming},
    service::service_fn,
};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
};
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::mpsc, task::JoinSet};
use tokio_rustls::TlsAcceptor;

use super::{
    cluster::{Cluster, Failure, RestPath, aside_if_large},
    store::{Filter, LARGE},
};

type Body = BoxBody<Bytes, Infallible>;

/// An API server's limit for a request, and etcd's for an object.
const MAX_REQUEST: usize = 3 << 20;
const MAX_OBJECT: usize = 3 << 19;

const VIOLATION: &str = r#"pods "sublet-check" is forbidden: violates PodSecurity"#;

/// Its connections end with it.
pub(super) async fn serve(listener: TcpListener, tls: TlsAcceptor, cluster: Arc<Cluster>) {
    let mut connections = JoinSet::new();
    while let Ok((tcp, _)) = listener.accept().await {
        if cluster.is_stopped.load(Ordering::Relaxed) {
            cluster.calls_in_sleep.fetch_add(1, Ordering::Relaxed);
            continue;
        }
        let tls = tls.clone();
        let cluster = cluster.clone();
        connections.spawn(async move {
            tcp.set_nodelay(true)?;
            let stream = TokioIo::new(tls.accept(tcp).await?);
            let mut server = auto::Builder::new(TokioExecutor::new());
            server.http2().max_concurrent_streams(100);
            let service = service_fn(move |request| respond(cluster.clone(), request));
            server.serve_connection(stream, service).await.map_err(anyhow::Error::from_boxed)
        });
        while connections.try_join_next().is_some() {}
    }
}

fn rest_path(path: &str) -> RestPath<'_> {
    let root = if path.starts_with("/api/") { 3 } else { 4 };
    let mut parts: Vec<_> = path.split('/').skip(root).collect();
    let namespace = if parts.len() > 2 && parts[0] == "namespaces" {
        parts.drain(..2).next_back()
    } else {
        None
    };
    let part = |index: usize| parts.get(index).copied().unwrap_or_default();
    RestPath {
        namespace: namespace.unwrap_or_default(),
        plural: part(0),
        name: part(1),
        subresource: part(2),
    }
}

async fn respond(cluster: Arc<Cluster>, request: Request<Incoming>) -> Result<Response<Body>> {
    let (head, body) = request.into_parts();
    let query: HashMap<_, _> =
        form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()).collect();
    let asked = |name: &str| query.get(name).map_or("", |value| value);
    let at = rest_path(head.uri.path());
    let is_dry_run = !asked("dryRun").is_empty();
    cluster.count(head.method != Method::GET && !is_dry_run, &at);
    let filter = || Filter::new(at.namespace, asked("labelSelector"), asked("fieldSelector"));
    let reply = match head.method {
        _ if cluster.is_stopped.load(Ordering::Relaxed) => {
            cluster.calls_in_sleep.fetch_add(1, Ordering::Relaxed);
            Err(Failure(StatusCode::SERVICE_UNAVAILABLE, "ServiceUnavailable"))
        }
        Method::GET if at.plural.is_empty() => {
            Ok(whole(discovery(head.uri.path()).to_string().into()))
        }
        Method::GET if asked("watch") == "true" => {
            let lasts = Duration::from_secs(asked("timeoutSeconds").parse()?);
            watch(&cluster, at.plural, filter(), asked("resourceVersion").parse()?, lasts)
        }
        Method::GET if at.name.is_empty() => {
            let limit = asked("limit").parse().unwrap_or(usize::MAX);
            let next = asked("continue");
            cluster.troubles.delay_list(at.plural, limit, next.is_empty()).await;
            Ok(list(&cluster, at.plural, &filter(), next, limit))
        }
        Method::GET => cluster.get(&at).map(|stored| whole(stored.json.clone())),
        _ if is_dry_run && at.subresource == "scale" => Ok(whole("{}".into())),
        // The only other one that these pods cause is the probe of Pod Security.
        _ if is_dry_run => Err(Failure(StatusCode::FORBIDDEN, VIOLATION)),
        _ => match Limited::new(body, MAX_REQUEST).collect().await {
            Ok(body) => write(&cluster, &head.method, &at, &body.to_bytes()).map(whole),
            Err(error) if error.is::<LengthLimitError>() => {
                Err(Failure(StatusCode::PAYLOAD_TOO_LARGE, "RequestEntityTooLarge"))
            }
            Err(error) => return Err(anyhow::Error::from_boxed(error)),
        },
    };
    Ok(match reply {
        Ok(body) => Response::new(body),
        Err(Failure(code, reason)) => {
            let status = json!({
                "kind": "Status",
                "code": code.as_u16(),
                "reason": reason,
                "message": reason,
                "details": {"name": at.name},
            });
            Response::builder().status(code).body(whole(status.to_string().into()))?
        }
    })
}

fn discovery(path: &str) -> Value {
    let sets = json!({"name": "statefulsets", "kind": "StatefulSet"});
    match path {
        "/apis/apps" => {
            json!({"name": "apps", "versions": [{"groupVersion": "apps/v1", "version": "v1"}]})
        }
        "/apis/apps/v1" => json!({"groupVersion": "apps/v1", "resources": [sets]}),
        _ => json!({"groups": [{"name": "metrics.k8s.io"}]}),
    }
}

fn whole(json: Bytes) -> Body {
    Full::new(json).boxed()
}

fn write(
    cluster: &Arc<Cluster>,
    method: &Method,
    at: &RestPath<'_>,
    body: &[u8],
) -> Result<Bytes, Failure> {
    if body.len() > MAX_OBJECT {
        return Err(Failure(StatusCode::INTERNAL_SERVER_ERROR, "etcdserver: request is too large"));
    }
    aside_if_large(body.len(), || {
        let body = serde_json::from_slice(body).unwrap_or(Value::Null);
        match *method {
            Method::POST => cluster.post(at, body),
            Method::PATCH => cluster.patch(at, &body),
            _ => cluster.delete(at, &body),
        }
    })
}

/// `next` is `<the first page's version> <the last key>`.
///
/// A later page may show newer objects, as no real one would.
fn list(cluster: &Cluster, plural: &str, filter: &Filter, next: &str, limit: usize) -> Body {
    let store = cluster.store.lock();
    let (version, after) = match next.split_once(' ') {
        Some((version, after)) => (version.to_owned(), after),
        None => (store.version.to_string(), ""),
    };
    let (page, last) = store.list(plural, filter, after, limit);
    drop(store);
    if last.is_empty() && !after.is_empty() {
        cluster.long_lists.fetch_add(1, Ordering::Relaxed);
    }
    let next = if last.is_empty() { last } else { format!("{version} {last}") };
    let metadata = json!({"resourceVersion": version, "continue": next});
    let mut parts = vec![Bytes::from(format!(r#"{{"metadata":{metadata},"items":["#))];
    for (index, object) in page.iter().enumerate() {
        if index > 0 {
            parts.push(Bytes::from_static(b","));
        }
        parts.push(object.json.clone());
    }
    parts.push(Bytes::from_static(b"]}"));
    if parts.iter().all(|part| part.len() < LARGE) {
        return whole(parts.concat().into());
    }
    StreamBody::new(stream::iter(parts.into_iter().map(|part| Ok(Frame::data(part))))).boxed()
}

fn watch(
    cluster: &Arc<Cluster>,
    plural: &str,
    filter: Filter,
    from: u64,
    lasts: Duration,
) -> Result<Body, Failure> {
    let (sender, mut events) = mpsc::unbounded_channel();
    if !cluster.store.lock().watch(plural, filter, from, sender.clone()) {
        return Err(Failure(StatusCode::GONE, "Expired"));
    }
    let cluster = cluster.clone();
    let plural = plural.to_owned();
    tokio::spawn(async move {
        let _ = tokio::time::timeout(lasts, sender.closed()).await;
        cluster.store.lock().end_watch(&plural, &sender);
    });
    let frames = stream::poll_fn(move |context| {
        events.poll_recv(context).map(|event| Some(Ok(Frame::data(event?))))
    });
    Ok(StreamBody::new(frames).boxed())
}

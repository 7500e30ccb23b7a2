//! Keeps a caller through a long wake.
//!
//! Clients give up on a handshake after 10 s, but wait for an answer, and follow a 307 with the same
//! method and body. So the door finishes TLS, holds the request, and sends the caller to the same
//! path. It reads no header, and keeps nothing.

use std::{convert::Infallible, io::Cursor, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderValue, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Empty, Limited};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use rustls::ServerConfig;
use tokio::{
    io::{AsyncReadExt, join},
    net::TcpStream,
    time::timeout,
};
use tokio_rustls::TlsAcceptor;

use crate::relay::Turns;

/// Go follows ten redirects, and some proxies allow a silence of only 30 s.
const HOLD: Duration = Duration::from_secs(20);
const DEADLINE: Duration = Duration::from_secs(40);
const MAX_HEAD_BYTES: usize = 64 << 10;
/// An API server takes 3 MiB.
const MAX_BODY_BYTES: usize = 4 << 20;

/// Answers one request, once `is_over` returns or it has been held long enough.
pub(crate) async fn hold(
    mut caller: TcpStream,
    hello: Vec<u8>,
    tls: Arc<ServerConfig>,
    turns: &Turns,
    is_over: impl Future<Output = ()>,
) -> Option<()> {
    let is_over = &tokio::sync::Mutex::new(Box::pin(is_over));
    let service = service_fn(|request: Request<Incoming>| async move {
        let (head, body) = request.into_parts();
        // To close on unread bytes would reset the connection, and lose the answer.
        let mut body = Limited::new(body, MAX_BODY_BYTES);
        while let Some(Ok(_)) = body.frame().await {
            turns.next().await;
        }
        let _ = timeout(HOLD, is_over.lock().await.as_mut()).await;
        Ok::<_, Infallible>(again(head.uri.path_and_query().map_or("", |path| path.as_str())))
    });
    let (reader, writer) = caller.split();
    let answering = async {
        let rewound = join(Cursor::new(hello).chain(reader), writer);
        turns.next().await;
        let opened = TlsAcceptor::from(tls).accept(rewound).await.ok()?;
        let mut http = http1::Builder::new();
        http.keep_alive(false).max_buf_size(MAX_HEAD_BYTES);
        http.serve_connection(TokioIo::new(opened), service).await.ok()
    };
    timeout(DEADLINE, answering).await.ok()?
}

fn again(path: &str) -> Response<Empty<Bytes>> {
    // Any other would name another host.
    let is_own = path.starts_with('/') && !path[1..].starts_with(['/', '\\']);
    let mut response = Response::new(Empty::new());
    let (status, name, value) = match HeaderValue::from_str(path) {
        Ok(location) if is_own => (StatusCode::TEMPORARY_REDIRECT, header::LOCATION, location),
        _ => (StatusCode::SERVICE_UNAVAILABLE, header::RETRY_AFTER, HeaderValue::from(1)),
    };
    *response.status_mut() = status;
    response.headers_mut().insert(name, value);
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_caller_is_sent_only_to_the_same_host() {
        for (path, is_redirected) in [
            ("/api/v1/pods?watch=true", true),
            ("/", true),
            ("//other.test/api", false),
            ("/\\other.test", false),
            ("*", false),
            ("", false),
        ] {
            let response = again(path);
            let location = response.headers().get(header::LOCATION);
            assert_eq!(location.map(|it| it.to_str().unwrap()), is_redirected.then_some(path));
        }
    }
}

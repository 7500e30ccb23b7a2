//! Connections to one server: kube's TLS and authentication over hyper, with HTTP/2 where it is
//! offered.

mod dialer;
mod tls;
mod token_file;

use std::{
    iter::successors,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use bytes::Bytes;
use http::{Request, Response, StatusCode, header};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy,
    rt::{TokioExecutor, TokioTimer},
};
use kube::client::{AuthError, ConfigExt};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::{CancellationToken, DropGuardRef};
use tower::{BoxError, ServiceBuilder, ServiceExt, util::BoxCloneSyncService};

use self::token_file::TokenFile;
use crate::Error;

/// An API server allows 100 streams on a connection, and makes the next one wait without a word.
const STREAMS_PER_CONNECTION: usize = 80;
const PING_AFTER: Duration = Duration::from_secs(15);
const PING_DEADLINE: Duration = Duration::from_secs(15);
/// Longer than any watch. The pool takes a connection that carries only watches for idle, and would
/// open a second.
const KEEP_IDLE: Duration = Duration::from_mins(15);
/// How often refused credentials are read again, which may run a program.
const SIGN_IN_AT_MOST_EVERY: Duration = Duration::from_secs(10);
/// The longest that requests wait for a connection's first.
const FIRST_GOES_ALONE: Duration = Duration::from_secs(2);
/// How often a request is sent that the server keeps turning away unread.
const ATTEMPTS: u32 = 8;
const USER_AGENT: &str = concat!("sublet/", env!("CARGO_PKG_VERSION"));

/// One HTTP/2 connection, or a pool of HTTP/1.1 ones. Each request holds its connection while it
/// lasts.
pub(crate) struct Connection {
    service: BoxCloneSyncService<Request<Full<Bytes>>, Response<Incoming>, BoxError>,
    token_file: Option<TokenFile>,
    opened: Instant,
    /// Cancelled once the first request has been answered, or has failed.
    first_is_over: CancellationToken,
    is_untried: AtomicBool,
}

impl Connection {
    async fn send(&self, request: &Request<Full<Bytes>>) -> Result<Response<Incoming>, BoxError> {
        let mut attempts = 1;
        loop {
            match self.service.clone().oneshot(request.clone()).await {
                Err(error) if was_not_read(&error) && attempts < ATTEMPTS => attempts += 1,
                result => return result,
            }
        }
    }

    /// Until a handshake has shown that the server speaks HTTP/2, each request would open a
    /// connection of its own.
    async fn follow_first(&self) -> Option<DropGuardRef<'_>> {
        if self.is_untried.swap(false, Ordering::Relaxed) {
            return Some(self.first_is_over.drop_guard_ref());
        }
        let _ = timeout_at(self.opened + FIRST_GOES_ALONE, self.first_is_over.cancelled()).await;
        None
    }
}

pub(crate) struct Transport {
    config: Arc<kube::Config>,
    http2: bool,
    connections: Mutex<Vec<Arc<Connection>>>,
    /// Only for opening one. If every request passed it, they would go one in each round of tasks.
    opening: tokio::sync::Mutex<()>,
}

impl Transport {
    pub(crate) fn new(config: Arc<kube::Config>) -> Self {
        Self {
            config,
            http2: true,
            connections: Mutex::default(),
            opening: tokio::sync::Mutex::default(),
        }
    }

    pub(crate) fn http1(config: Arc<kube::Config>) -> Self {
        Self { http2: false, ..Self::new(config) }
    }

    /// Keep the connection until the body has been read.
    pub(crate) async fn send(
        &self,
        mut request: Request<Full<Bytes>>,
    ) -> Result<(Response<Incoming>, Arc<Connection>), Error> {
        request
            .headers_mut()
            .insert(header::USER_AGENT, header::HeaderValue::from_static(USER_AGENT));
        let connection = self.connection().await?;
        if let Some(file) = &connection.token_file {
            request.headers_mut().insert(header::AUTHORIZATION, file.header());
        }
        let first = connection.follow_first().await;
        let response = connection.send(&request).await;
        drop(first);
        let may_have_expired = match &response {
            Ok(response) => response.status() == StatusCode::UNAUTHORIZED,
            // A front refuses a program's expired certificate in the handshake.
            Err(_) => self.config.auth_info.exec.is_some(),
        };
        if may_have_expired {
            self.connections
                .lock()
                .retain(|connection| connection.opened.elapsed() < SIGN_IN_AT_MOST_EVERY);
        }
        let failed = |error| self.credentials_error(&error).unwrap_or_else(|| unreached(&error));
        Ok((response.map_err(failed)?, connection))
    }

    fn connection_with_room(&self) -> Option<Arc<Connection>> {
        let has_room = |connection: &&_| Arc::strong_count(connection) <= STREAMS_PER_CONNECTION;
        self.connections.lock().iter().find(has_room).cloned()
    }

    async fn connection(&self) -> Result<Arc<Connection>, Error> {
        if let Some(connection) = self.connection_with_room() {
            return Ok(connection);
        }
        let _opening = self.opening.lock().await;
        if let Some(connection) = self.connection_with_room() {
            return Ok(connection);
        }
        let config = self.config.clone();
        let http2 = self.http2;
        let connection =
            if config.auth_info.exec.is_some() || config.auth_info.auth_provider.is_some() {
                tokio::task::spawn_blocking(move || open(&config, http2))
                    .await
                    .map_err(|error| Error::transport(&error))?
            } else {
                open(&config, http2)
            };
        let connection = Arc::new(connection.map_err(|error| {
            self.credentials_error(&error).unwrap_or_else(|| Error::Credentials(error.to_string()))
        })?);
        self.connections.lock().push(connection.clone());
        Ok(connection)
    }

    /// kube's own messages quote what a credential program printed, which can be a token.
    fn credentials_error(&self, error: &BoxError) -> Option<Error> {
        let wrapped = match error.downcast_ref() {
            Some(kube::Error::Auth(inner)) => Some(inner),
            _ => None,
        };
        Some(Error::Credentials(match wrapped.or(error.downcast_ref())? {
            AuthError::AuthExecStart(error) => {
                let program = self.config.auth_info.exec.as_ref()?;
                let name = program.command.as_deref().unwrap_or_default();
                let hint = program.install_hint.as_deref().unwrap_or("Install it beside Sublet");
                let hint: Vec<_> = hint.split_whitespace().collect();
                format!("cannot run {name}: {error}. {}", hint.join(" "))
            }
            AuthError::AuthExecRun { cmd, out } => format!("{cmd} ended with {}", out.status),
            AuthError::AuthExecParse(_) => {
                "the kubeconfig's program printed no ExecCredential".into()
            }
            other => other.to_string(),
        }))
    }
}

fn unreached(error: &BoxError) -> Error {
    let mut error = Error::transport(&**error);
    if let Error::Transport(message) = &mut error
        && let Some(cure) = tls::cure_for(message)
    {
        *message = format!("{message}; {cure}");
    }
    error
}

/// Whether the server is known not to have acted on the request, as after its GOAWAY.
fn was_not_read(error: &BoxError) -> bool {
    successors(error.source(), |cause| cause.source()).any(|cause| {
        let is_turned_away = |error: &h2::Error| match error.reason() {
            Some(h2::Reason::NO_ERROR) => error.is_go_away() && error.is_remote(),
            reason => reason == Some(h2::Reason::REFUSED_STREAM),
        };
        cause.downcast_ref().is_some_and(is_turned_away)
            || cause.downcast_ref().is_some_and(hyper::Error::is_canceled)
    })
}

fn open(config: &kube::Config, http2: bool) -> Result<Connection, BoxError> {
    let mut config = config.clone();
    let token_file = TokenFile::take(&mut config.auth_info)?;
    let tls = tls::config_of(&config)?;
    let dialer = dialer::new(config.proxy_url.as_ref(), &tls)?;
    let mut tls = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
    if let Some(name) = &config.tls_server_name {
        tls = tls.with_server_name_resolver(FixedServerNameResolver::new(name.clone().try_into()?));
    }
    let tls = tls.enable_http1();
    let client = legacy::Client::builder(TokioExecutor::new())
        .timer(TokioTimer::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(KEEP_IDLE)
        // An API server that refuses an upgrade closes the connection without saying so, which
        // fails its next request.
        .pool_max_idle_per_host(if http2 { usize::MAX } else { 0 })
        .http2_keep_alive_interval(PING_AFTER)
        .http2_keep_alive_timeout(PING_DEADLINE)
        // Each reply has an audit ID and a date of its own, so a table mostly keeps what never recurs.
        .http2_header_table_size(0)
        .build(if http2 {
            tls.enable_http2().wrap_connector(dialer)
        } else {
            tls.wrap_connector(dialer)
        });
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(client);
    let first_is_over = CancellationToken::new();
    if !http2 {
        first_is_over.cancel();
    }
    Ok(Connection {
        service: BoxCloneSyncService::new(service),
        token_file,
        opened: Instant::now(),
        first_is_over,
        is_untried: true.into(),
    })
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn the_first_request_goes_alone_unless_each_needs_its_own_connection() {
        let mut config = kube::Config::new(http::Uri::from_static("https://127.0.0.1:9"));
        config.root_cert = Some(Vec::new());
        for http2 in [true, false] {
            let connection =
                Connection { opened: Instant::now() + KEEP_IDLE, ..open(&config, http2).unwrap() };
            let first = connection.follow_first().await;
            assert_eq!(connection.follow_first().now_or_never().is_none(), http2);
            drop(first);
            assert!(connection.follow_first().now_or_never().is_some());
        }
    }
}

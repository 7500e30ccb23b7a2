//! Reaches a server's port, directly or through the kubeconfig's `proxy-url`.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderValue, Uri};
use hyper_rustls::{HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::{
    client::legacy::connect::{
        HttpConnector,
        proxy::{SocksV5, Tunnel},
    },
    rt::TokioIo,
};
use percent_encoding::percent_decode_str;
use rustls::ClientConfig;
use tokio::net::TcpStream;
use tower::{BoxError, ServiceExt, util::BoxCloneSyncService};

const CONNECT_DEADLINE: Duration = Duration::from_secs(10);
const KEEP_ALIVE_AFTER: Duration = Duration::from_secs(15);
const SOCKS_PORT: u16 = 1080;

/// The stream has TLS only if it leads to an `https` proxy.
pub(super) type Dialer = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;

/// Like kubectl, it trusts for a proxy the authorities that it does for the server.
pub(super) fn new(proxy: Option<&Uri>, tls: &ClientConfig) -> Result<Dialer, BoxError> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_DEADLINE));
    tcp.set_keepalive(Some(KEEP_ALIVE_AFTER));
    let Some(proxy) = proxy else {
        return Ok(Dialer::new(tcp.map_response(MaybeHttpsStream::Http).map_err(BoxError::from)));
    };
    let host = proxy.host().unwrap_or_default();
    let login = login_in(proxy);
    if proxy.scheme_str() == Some("socks5") {
        let address = format!("socks5://{host}:{}", proxy.port_u16().unwrap_or(SOCKS_PORT));
        let mut socks = SocksV5::new(address.parse()?, tcp);
        if let Some((user, password)) = login {
            socks = socks.with_auth(user, password);
        }
        return Ok(Dialer::new(socks.map_response(MaybeHttpsStream::Http).map_err(BoxError::from)));
    }
    let to_proxy = HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_or_http();
    let mut tunnel = Tunnel::new(proxy.clone(), to_proxy.enable_http1().wrap_connector(tcp));
    if let Some((user, password)) = login {
        let basic = BASE64_STANDARD.encode(format!("{user}:{password}"));
        tunnel = tunnel.with_auth(HeaderValue::try_from(format!("Basic {basic}"))?);
    }
    Ok(Dialer::new(tunnel.map_err(BoxError::from)))
}

/// The user and the password.
fn login_in(proxy: &Uri) -> Option<(String, String)> {
    let (login, _) = proxy.authority()?.as_str().rsplit_once('@')?;
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    Some((decode(user), decode(password)))
}

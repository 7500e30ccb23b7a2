//! A tenant's aggregator, and the user that it calls for.
//!
//! The tenant itself says which CA its aggregator's certificate is from, and could name another
//! tenant's. So that CA is never used to find the pair: the handshake names the pair, and the CA
//! only admits callers to that one.

use std::time::Duration;

use http::HeaderMap;
use rustls::pki_types::{CertificateDer, UnixTime, pem::PemObject};
use serde_json::Value;
use tokio::{sync::Mutex, time::Instant};

use super::{
    Refusal,
    headers::called_for,
    trust::{Trust, User},
};

/// Callers that are not known yet cause the read, so it is made this often at most.
const REREAD_AFTER: Duration = Duration::from_secs(10);
const MAX_AUTHORITIES: usize = 16;

#[derive(Default)]
pub(super) struct FrontProxy(Mutex<Option<(Instant, Accepted)>>);

#[derive(Default)]
struct Accepted {
    trust: Trust,
    /// Empty for any.
    names: Vec<String>,
}

/// A 401 would reach the tenant's user, and be taken for that user's own.
pub(super) fn unverified() -> Refusal {
    Refusal::forbidden(
        "Sublet cannot verify the API server's proxy certificate: \
         see --proxy-client-cert-file and --requestheader-client-ca-file",
    )
}

impl Accepted {
    fn of(published: &Value) -> Self {
        let text = |key: &str| published["data"][key].as_str().unwrap_or_default().as_bytes();
        let authorities = CertificateDer::pem_slice_iter(text("requestheader-client-ca-file"))
            .map_while(Result::ok);
        Self {
            trust: Trust::of(authorities.take(MAX_AUTHORITIES)),
            names: serde_json::from_slice(text("requestheader-allowed-names")).unwrap_or_default(),
        }
    }
}

impl FrontProxy {
    /// `published` reads the tenant's ConfigMap, and is awaited only if that is due.
    pub(super) async fn user(
        &self,
        published: impl Future<Output = Result<Option<Value>, Refusal>>,
        chain: &[CertificateDer<'_>],
        headers: &HeaderMap,
    ) -> Result<User, Refusal> {
        let mut known = self.0.lock().await;
        if known.as_ref().is_none_or(|(read_at, _)| read_at.elapsed() > REREAD_AFTER) {
            let read = published.await;
            let accepted = read.as_ref().ok().and_then(Option::as_ref).map(Accepted::of);
            *known = Some((Instant::now(), accepted.unwrap_or_default()));
            read?;
        }
        let is_proxy = |(_, Accepted { trust, names }): &(_, Accepted)| {
            trust
                .user(chain, UnixTime::now())
                .is_some_and(|proxy| names.is_empty() || names.contains(&proxy.name))
        };
        if !known.as_ref().is_some_and(is_proxy) {
            return Err(unverified());
        }
        called_for(headers).ok_or_else(unverified)
    }
}

//! The one TLS endpoint that tenants' API servers call.
//!
//! ```text
//! listener ─▶ TLS ─▶ whose certificate? ─▶ may it? ─▶ the pair's pod? ─▶ super's API server
//!                    (trust, tenants)      (tenant)   (kubelet, usage)
//! ```
//!
//! Any replica can serve any pair. Streams need only live reads; the webhook and a node's figures ask
//! the replica that runs the pair.

mod caller;
mod connection;
mod error;
mod front_proxy;
mod headers;
mod keys;
mod refusal;
mod scraper;
mod shared;
mod syncers;
mod tenants;
mod tls;
mod trust;

use std::{
    convert::Infallible,
    sync::{Arc, OnceLock},
    time::Duration,
};

use parking_lot::RwLock;
use sublet_cluster::backoff;
use sublet_config::{Gateway, Pair, Super};
use sublet_listener::{Listener, Pool, file_share};
use sublet_syncer::{Metrics, WebhookEndpoints};
use tokio::{sync::Notify, time::timeout};
use tokio_util::sync::CancellationToken;

pub(crate) use self::{
    caller::Caller,
    headers::node_named_in,
    refusal::{Body, Refusal, whole},
    tenants::{SuperClients, Tenant},
    trust::User,
};
pub use self::{
    error::Error,
    syncers::{Asking, Syncers},
};
use self::{shared::Shared, tenants::TenantRegistry, tls::Certificate};
use crate::stats::Kubelets;

const REREAD_CERTIFICATE: Duration = Duration::from_secs(30);
const FIRST_RETRY: Duration = Duration::from_millis(100);
/// Sublet's namespace may be made only a moment after the start.
const SILENT_FAILURES: u32 = 6;
/// For the last line of each log that is being followed.
const FAREWELL: Duration = Duration::from_millis(200);
/// Connections whose caller is not known yet. Anyone can open those.
const STRANGERS: usize = 512;
/// Strangers get one part in so many of the files, and known callers as many streams.
const PART_OF_FILES: usize = 8;
/// For the handshake, the request's head, and finding out whose it is.
const INTRODUCTION_DEADLINE: Duration = Duration::from_secs(10);

pub struct Endpoint {
    listener: Listener,
    shared: Arc<Shared>,
    kubelets: Arc<Kubelets>,
    has_new_pairs: Notify,
}

impl Endpoint {
    /// Whether the config's certificate can be used.
    pub fn check(config: &Gateway) -> Result<(), Error> {
        Certificate::new(config).map(drop)
    }

    /// It knows no tenant until it is given its pairs.
    #[expect(clippy::unused_async, reason = "callers await it, and it needs their runtime")]
    pub async fn bind(config: &Gateway, metrics: Arc<Metrics>) -> Result<Arc<Self>, Error> {
        let certificate = Certificate::new(config)?;
        let address = config.listen;
        let strangers = Pool::new(file_share(STRANGERS, PART_OF_FILES), INTRODUCTION_DEADLINE);
        let listener = Listener::bind(address, strangers)
            .map_err(|source| Error::Listen { address, source })?;
        let tenants = TenantRegistry::new(file_share(usize::MAX, PART_OF_FILES));
        let shared = Arc::new(Shared {
            address: config.address.clone(),
            certificate,
            tenants: RwLock::new(Arc::new(tenants)),
            metrics,
            keys: RwLock::default(),
            syncers: OnceLock::new(),
            closing: CancellationToken::new(),
        });
        Ok(Arc::new(Self {
            listener,
            shared,
            kubelets: Arc::default(),
            has_new_pairs: Notify::new(),
        }))
    }

    /// Internal to Sublet. Without this it has no webhook, and no figures of nodes.
    #[doc(hidden)]
    pub fn work_with(&self, syncers: Box<dyn Syncers>, webhooks: Arc<WebhookEndpoints>) {
        let _ = self.shared.syncers.set((syncers, webhooks));
    }

    /// Internal to Sublet: tells those who follow a log that it is cut.
    #[doc(hidden)]
    pub async fn close(&self) {
        self.shared.closing.cancel();
        tokio::time::sleep(FAREWELL).await;
    }

    /// Replaces the pairs that it serves. A pair's streams end if it has left, or has other
    /// clusters or another CA.
    pub fn set_pairs(&self, supers: &[Super], pairs: &[Pair]) {
        for pair in pairs.iter().filter(|pair| pair.client_ca.is_empty()) {
            tracing::warn!(
                pair = pair.name,
                "its kubeconfig has no CA, so the kubelet API needs tenant.clientCA"
            );
        }
        let mut tenants = self.shared.tenants.write();
        *tenants = Arc::new(tenants.replaced_by(supers, pairs));
        self.has_new_pairs.notify_one();
    }

    pub async fn serve(self: Arc<Self>) -> Infallible {
        tokio::select! {
            never = self.accept() => never,
            never = self.keep_keys_current() => never,
        }
    }

    async fn accept(&self) -> Infallible {
        loop {
            let (tcp, ticket) = self.listener.accept(|_| ()).await;
            tokio::spawn(connection::serve(
                self.shared.clone(),
                self.kubelets.clone(),
                tcp,
                ticket,
            ));
        }
    }

    async fn keep_keys_current(&self) -> Infallible {
        let mut failures = 0_u32;
        loop {
            let pause = match failures {
                0 => REREAD_CERTIFICATE,
                _ => backoff(failures, FIRST_RETRY, REREAD_CERTIFICATE),
            };
            let _ = timeout(pause, self.has_new_pairs.notified()).await;
            self.shared.certificate.reread();
            if self.shared.syncers.get().is_none() {
                continue;
            }
            self.shared.publish_webhooks();
            let errors = self.shared.read_keys().await;
            failures = if errors.is_empty() { 0 } else { failures.saturating_add(1) };
            if failures == SILENT_FAILURES {
                for error in &errors {
                    tracing::warn!(%error, "cannot read the webhook's keys; will retry");
                }
            }
        }
    }
}

//! Who is on the other end of a connection.

use std::sync::Arc;

use http::{HeaderMap, StatusCode};
use hyper::upgrade::OnUpgrade;
use parking_lot::Mutex;
use rustls::pki_types::CertificateDer;
use sublet_config::PairKey;
use sublet_listener::{Slot, Ticket};
use tokio::sync::SetOnce;
use tokio_util::sync::CancellationToken;

use super::{
    Refusal, Tenant, User, front_proxy, headers::token, scraper, shared::Shared, syncers::Syncers,
};

/// What a connection counts against once its caller is known.
pub(super) struct Admission {
    pub tenant: Arc<Tenant>,
    _slot: Slot<PairKey>,
}

pub(crate) struct Caller<'a> {
    pub(super) shared: &'a Shared,
    pub(super) chain: Vec<CertificateDer<'static>>,
    pub(super) server_name: String,
    pub(super) ticket: &'a Ticket,
    pub(super) admission: &'a SetOnce<Admission>,
    /// The caller's end and super's, once both have switched protocols.
    pub(super) tunnel: Mutex<Option<[OnUpgrade; 2]>>,
}

impl Caller<'_> {
    /// The tenant whose aggregator the caller is, and the user that it calls for.
    pub(crate) async fn aggregator(
        &self,
        headers: &HeaderMap,
    ) -> Result<(Arc<Tenant>, User), Refusal> {
        let claimed = self
            .shared
            .tenants
            .read()
            .named(&self.server_name)
            .ok_or_else(front_proxy::unverified)?;
        let user = claimed
            .front_proxy
            .user(claimed.published_authentication(), &self.chain, headers)
            .await?;
        Ok((claimed, user))
    }

    /// The tenant whose CA signed the caller's certificate, and the user that it names.
    pub(crate) async fn kubelet_client(&self) -> Result<(Arc<Tenant>, User), Refusal> {
        let tenants = self.shared.tenants.read().clone();
        tenants.vouching_for(&self.chain).await
    }

    /// Likewise for a caller that may have a service-account token in place of a certificate.
    ///
    /// It is admitted before its tenant is asked about the token.
    pub(crate) async fn scraper(
        &self,
        headers: &HeaderMap,
    ) -> Result<(Arc<Tenant>, User), Refusal> {
        let has_certificate = !self.chain.is_empty();
        let (Some(token), false) = (token(headers), has_certificate) else {
            let (tenant, user) = self.kubelet_client().await?;
            self.admit(&tenant)?;
            return Ok((tenant, user));
        };
        let tenant = scraper::tenant_at(self.shared, self.ticket.source(), token).await?;
        self.admit(&tenant)?;
        let user = scraper::user(&tenant, token).await?;
        Ok((tenant, user))
    }

    /// The tenant that was given this path for its webhook.
    pub(crate) fn webhook_client(&self, path: &str) -> Result<Arc<Tenant>, Refusal> {
        let unknown = || Refusal::new(StatusCode::UNAUTHORIZED, "no pair has this webhook");
        self.shared.webhooks_owner(path).ok_or_else(unknown)
    }

    pub(crate) fn syncers(&self) -> Result<&dyn Syncers, Refusal> {
        self.shared.syncers()
    }

    /// Cancelled when the process is about to end.
    pub(crate) fn closing(&self) -> CancellationToken {
        self.shared.closing.clone()
    }

    /// From now on it counts as one of this tenant's, and no stranger can push it out.
    pub(crate) fn admit(&self, tenant: &Arc<Tenant>) -> Result<(), Refusal> {
        let admission = Admission { tenant: tenant.clone(), _slot: tenant.admit()? };
        // With one request, it is never set twice.
        let _ = self.admission.set(admission);
        self.ticket.release();
        Ok(())
    }

    /// Joins the two ends once the answer is sent.
    pub(crate) fn join(&self, caller: OnUpgrade, super_: OnUpgrade) {
        *self.tunnel.lock() = Some([caller, super_]);
    }
}

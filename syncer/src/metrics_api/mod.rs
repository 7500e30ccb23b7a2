//! Registers the gateway in each tenant as its `metrics.k8s.io`, for as long as that works.
//!
//! An APIService that is not available keeps a tenant from deleting any namespace, so one that
//! stays so is withdrawn.

mod plan;

use std::{collections::BTreeSet, convert::Infallible, net::IpAddr, sync::Arc, time::Duration};

use sublet_cluster::{Client, Error, Printable, backoff};
use sublet_config::{Address, PairKey};
use sublet_plan::resources::POD_METRICS;
use tokio::{
    sync::Mutex,
    time::{Instant, sleep},
};

pub(crate) use self::plan::Registration;
pub use self::plan::metrics_server_name;
use self::plan::{GatewayEndpoint, places};
use crate::{gate::Unwritten, pair::Pair, super_cluster::SuperCluster};
use sublet_plan::{Decoded, Side};

/// A tenant checks an APIService at least every 30 s.
const WITHDRAW_AFTER: Duration = Duration::from_secs(75);
const FIRST_RETURN: Duration = Duration::from_mins(5);
const LAST_RETURN: Duration = Duration::from_hours(1);
const FIRST_LOOK: Duration = Duration::from_millis(250);
const LAST_LOOK: Duration = Duration::from_secs(15);

/// What the pairs of one super share.
pub struct MetricsApi {
    cluster: Arc<SuperCluster>,
    period: Duration,
    offer: Mutex<Option<(Instant, Option<GatewayEndpoint>)>>,
}

impl Registration {
    pub(crate) async fn read(tenant: &Client, pair: &PairKey) -> Result<Self, Error> {
        let mut found = [None, None, None];
        for (slot, (resource, key)) in found.iter_mut().zip(places(pair)) {
            *slot =
                tenant.get(resource, &key).await?.map(Arc::new).map(Decoded::new).transpose()?;
        }
        Ok(Self(found))
    }
}

/// What a look that had nothing to do saw. While both stay, the other objects are not read: a
/// change that breaks them shows in the APIService's status.
struct Rest {
    /// The APIService's.
    version: Option<u64>,
    target: Option<GatewayEndpoint>,
}

/// When to give up on a registration that the tenant cannot use, and when to try it again.
#[derive(Default)]
struct Patience {
    failing_since: Option<Instant>,
    withdrawals: u32,
    withdrawn_until: Option<Instant>,
}

impl Patience {
    fn is_withdrawn(&self, now: Instant) -> bool {
        self.withdrawn_until.is_some_and(|until| now < until)
    }

    /// Returns whether it has just run out.
    fn note(&mut self, failing: bool, now: Instant) -> bool {
        if !failing || self.is_withdrawn(now) {
            self.failing_since = None;
        } else if now >= *self.failing_since.get_or_insert(now) + WITHDRAW_AFTER {
            self.withdrawals = self.withdrawals.saturating_add(1);
            self.withdrawn_until = Some(now + backoff(self.withdrawals, FIRST_RETURN, LAST_RETURN));
            return true;
        }
        false
    }
}

impl MetricsApi {
    /// At rest, it looks at each tenant every `period`.
    pub fn new(cluster: &Arc<SuperCluster>, period: Duration) -> Arc<Self> {
        Arc::new(Self { cluster: cluster.clone(), period, offer: Mutex::default() })
    }

    /// With no gateway, it only removes what an earlier run registered.
    pub async fn keep_registered(&self, pair: &Pair) -> Infallible {
        let mut patience = Patience::default();
        let mut looks = 0_u32;
        let mut rest = None;
        loop {
            pair.opened().await;
            rest = self.look(pair, &mut patience, rest).await.unwrap_or_else(|error| {
                tracing::warn!(pair = pair.name(), %error, "cannot keep up the tenant's metrics API; will retry");
                None
            });
            let is_at_rest = rest.is_some();
            if is_at_rest && self.cluster.config.gateway.is_none() {
                return std::future::pending().await;
            }
            looks = if is_at_rest { 0 } else { looks.saturating_add(1) };
            sleep(if is_at_rest { self.period } else { backoff(looks, FIRST_LOOK, LAST_LOOK) })
                .await;
        }
    }

    /// Takes how the last look ended. Returns `None` if something is left to wait for.
    async fn look(
        &self,
        pair: &Pair,
        patience: &mut Patience,
        rest: Option<Rest>,
    ) -> Result<Option<Rest>, Unwritten> {
        let key = &pair.caches().settings.key;
        let tenant = pair.worker.live.client(Side::Tenant);
        let now = Instant::now();
        if let Some(rest) = rest
            // With no APIService, nothing shows when what is in its way has gone.
            && (rest.version.is_some() || rest.target.is_none())
            && rest.target == self.target(patience, now).await?
        {
            let [.., (resource, name)] = places(key);
            if rest.version == tenant.get::<()>(resource, &name).await?.map(|it| it.version) {
                return Ok(Some(rest));
            }
        }
        let found = Registration::read(tenant, key).await?;
        let trouble = found.trouble(key);
        if patience.note(trouble.is_some(), now) {
            let reason = Printable(trouble.unwrap_or_default());
            tracing::warn!(pair = pair.name(), %reason, "the tenant cannot use the gateway; its metrics API is withdrawn for now");
        }
        let target = self.target(patience, now).await?;
        let writes = found.writes(key, target.as_ref());
        for write in &writes {
            pair.worker.writer.write(Side::Tenant, write).await?;
            tracing::info!(pair = pair.name(), ?write, "changed the tenant's metrics API");
        }
        let [.., registration] = &found.0;
        let version = registration.as_ref().map(|it| it.version);
        Ok((writes.is_empty() && trouble.is_none()).then_some(Rest { version, target }))
    }

    async fn target(
        &self,
        patience: &Patience,
        now: Instant,
    ) -> Result<Option<GatewayEndpoint>, Error> {
        if patience.is_withdrawn(now) { Ok(None) } else { self.offer().await }
    }

    /// Where the gateway is, if there is one and super has figures for it to serve.
    async fn offer(&self) -> Result<Option<GatewayEndpoint>, Error> {
        let Some(address) = &self.cluster.config.gateway else { return Ok(None) };
        let mut offer = self.offer.lock().await;
        if let Some((_, recent)) = offer.as_ref().filter(|(at, _)| at.elapsed() < self.period / 2) {
            return Ok(recent.clone());
        }
        let mut target = None;
        if self.cluster.client.has_group(&POD_METRICS.group).await? {
            target =
                Some(GatewayEndpoint { address: address.clone(), ips: resolve(address).await });
        }
        *offer = Some((Instant::now(), target.clone()));
        Ok(target)
    }
}

/// Empty if only the tenants know the name.
async fn resolve(Address { host, port }: &Address) -> BTreeSet<IpAddr> {
    tokio::net::lookup_host((&**host, *port))
        .await
        .into_iter()
        .flatten()
        .map(|found| found.ip())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lasting_failure_withdraws_it_and_not_for_ever() {
        let mut patience = Patience::default();
        let start = Instant::now();
        for (seconds, failing, withdrawn) in [
            (0, true, false),
            (70, false, false),
            (80, true, false),
            (150, true, false),
            (160, true, true),
            (300, false, true),
            (461, true, false),
            (540, true, true),
            (900, false, true),
            (1141, false, false),
        ] {
            let now = start + Duration::from_secs(seconds);
            patience.note(failing, now);
            assert_eq!(patience.is_withdrawn(now), withdrawn, "at {seconds} s");
        }
    }
}

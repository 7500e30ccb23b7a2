//! Keeps a stock scheduler in the tenant idle, unless it is to decide.

use std::{convert::Infallible, sync::Arc, time::Duration};

use jiff::Timestamp;
use sublet_cluster::{Client, Error, backoff};
use sublet_plan::{Decoded, Side, resources::LEASES, scheduler_lease};

use crate::{
    caches::LiveReader,
    gate::{Access, Gate, Unwritten},
};

const FIRST_RETRY: Duration = Duration::from_millis(100);

/// `None` if no scheduler has made one, or Sublet may not look.
pub(crate) async fn read(tenant: &Client) -> Result<Option<Decoded>, Error> {
    match tenant.get(&LEASES, &scheduler_lease::key()).await {
        Err(error) if error.is_forbidden() => Ok(None),
        read => read?.map(Arc::new).map(Decoded::new).transpose(),
    }
}

/// Looks every `period`.
pub(crate) async fn keep(live: &LiveReader, gate: &Gate, period: Duration) -> Infallible {
    let mut failures = 0_u32;
    loop {
        gate.reached(Access::Open).await;
        failures = match Box::pin(look(live, gate)).await {
            Ok(()) if live.caches.settings.tenant_schedules => return std::future::pending().await,
            Ok(()) => 0,
            Err(Unwritten::Failed(error)) if error.is_forbidden() => 0,
            // Its holder renews it all the time, so a conflict is usual.
            Err(error) => {
                tracing::debug!(pair = live.caches.name(), %error, "cannot write the scheduler's Lease; will retry");
                failures.saturating_add(1)
            }
        };
        let longest = period.max(FIRST_RETRY);
        tokio::time::sleep(if failures == 0 {
            period
        } else {
            backoff(failures, FIRST_RETRY, longest)
        })
        .await;
    }
}

async fn look(live: &LiveReader, gate: &Gate) -> Result<(), Unwritten> {
    let tenant = live.client(Side::Tenant);
    let Some(lease) = read(tenant).await? else { return Ok(()) };
    let is_idled = !live.caches.settings.tenant_schedules;
    let write = if is_idled {
        scheduler_lease::take(&lease, Timestamp::now())
    } else {
        scheduler_lease::release(&lease)
    };
    if let Some(write) = write {
        gate.write(tenant, &write).await?;
        tracing::info!(
            pair = live.caches.name(),
            is_idled,
            "wrote the Lease of the tenant's scheduler"
        );
    }
    Ok(())
}

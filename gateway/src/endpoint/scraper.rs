//! A pod that calls with its service-account token. Only its own tenant may see that token, so the
//! tenant is known first, by the pod's address.

use std::{net::IpAddr, sync::Arc};

use http::StatusCode;
use serde_json::Value;
use sublet_syncer::Question;

use super::{Refusal, Tenant, User, headers::bound_pod, shared::Shared};

fn unauthorized(why: &str) -> Refusal {
    Refusal::new(StatusCode::UNAUTHORIZED, why)
}

pub(super) async fn tenant_at(
    shared: &Shared,
    source: IpAddr,
    token: &str,
) -> Result<Arc<Tenant>, Refusal> {
    let question = Question::HasPod { address: source.to_canonical(), pod: bound_pod(token) };
    let mut pairs = shared.syncers()?.ask_all(&question).await;
    pairs.dedup();
    let tenant = match &pairs[..] {
        [Value::String(only)] => shared.tenants.read().of_pair(only),
        _ => None,
    };
    tenant.ok_or_else(|| unauthorized("a token counts only from the address of its tenant's pod"))
}

pub(super) async fn user(tenant: &Tenant, token: &str) -> Result<User, Refusal> {
    let _turn = tenant.lookups.acquire().await;
    let user =
        tenant.api.user_of(token).await.map_err(|error| tenant.failed("the tenant", &error))?;
    let mut user = user.ok_or_else(|| unauthorized("the tenant does not accept the token"))?;
    let mut field = |name: &str| user.get_mut(name).map(Value::take).unwrap_or_default();
    Ok(User {
        name: serde_json::from_value(field("username")).unwrap_or_default(),
        groups: serde_json::from_value(field("groups")).unwrap_or_default(),
        extra: serde_json::from_value(field("extra")).unwrap_or_default(),
    })
}

//! Whether the gateway answers, here and to a tenant's API server.

use std::time::Duration;

use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;
use sublet_cluster::{Client, Resource};
use sublet_config::{Gateway, Pair, Super};
use sublet_syncer::{trial, webhook_key};
use tokio::{net::TcpStream, time::timeout};

use super::report::Checked;

const CONNECT_DEADLINE: Duration = Duration::from_secs(5);

pub(super) async fn check(Gateway { address, .. }: &Gateway) -> Checked {
    let connecting = TcpStream::connect((address.host.as_str(), address.port));
    let why = match timeout(CONNECT_DEADLINE, connecting).await {
        Ok(Ok(_)) => None,
        Ok(Err(error)) => Some(error.to_string()),
        Err(_) => Some("no answer".into()),
    };
    let warning = why.map(|why| {
        format!(
            "{address} is unreachable from here ({why}). Logs and exec work only while tenants' \
             API servers reach `sublet run` there. Start that, or correct gateway.address"
        )
    });
    let warnings = warning.into_iter().collect();
    Checked { subject: "gateway".into(), problems: Vec::new(), warnings }
}

/// Has the tenant's API server call the webhook, in a dry run.
pub(super) async fn probe_from(tenant: &Client, pair: &Pair, super_: &Super) -> Option<String> {
    let Some(address) = &super_.gateway else {
        return Some(
            "there is no gateway, so its cluster IPs are false, and `kubectl logs` and `exec` fail. \
             Set gateway.address"
                .into(),
        );
    };
    if pair.kinds.disabled.contains("Service") {
        return None;
    }
    let webhooks = Resource::of::<MutatingWebhookConfiguration>();
    let webhook = webhook_key();
    if tenant.get::<()>(&webhooks, &webhook).await.ok()?.is_none() {
        return Some(format!(
            "it lacks the webhook {webhook}, so its new Services' cluster IPs are false. `sublet run` \
             registers that while the pair is syncing"
        ));
    }
    let reply = tenant.preview(&trial::service()).await.ok()?;
    (!trial::is_answered(&serde_json::from_slice(&reply).ok()?)).then(|| {
        format!(
            "its API server gets no answer from the gateway at {address}, so its new Services' \
             cluster IPs are false, and `kubectl logs` fails. Start `sublet run`, open the way \
             there, or set gateway.address to one that it reaches"
        )
    })
}

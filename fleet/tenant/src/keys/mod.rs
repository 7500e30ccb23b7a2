//! Keeps a tenant's keys, and the two kubeconfigs that follow from them.

mod outside;
mod pki;
mod ring;
mod secret;

use std::{fs, time::Duration};

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Service;
use serde_json::{Value, json};
use sublet_cluster::{Class, Client, Key, Resource};
use sublet_config::{Upkeep, parse_duration};
use tokio::time::sleep;

use self::{
    outside::Outside,
    ring::{LOOPBACK, Ring, Wanted},
    secret::{Secret, data_of, encode},
};
use crate::store::{self, KEYS, Store};

const ATTEMPTS: u32 = 10;
const RETRY_AFTER: Duration = Duration::from_secs(1);
const LOOK_AT_BALANCER_EVERY: Duration = Duration::from_secs(2);
const LOOKS_AT_BALANCER: u32 = 120;
const LOCAL_HOSTS: [&str; 6] = [
    "127.0.0.1",
    "localhost",
    "kubernetes",
    "kubernetes.default",
    "kubernetes.default.svc",
    "kubernetes.default.svc.cluster.local",
];

#[derive(clap::Args)]
#[expect(clippy::struct_excessive_bools, reason = "they are flags")]
pub struct Args {
    name: String,
    #[arg(long)]
    namespace: String,
    /// A name or an address under which users reach the tenant.
    #[arg(long)]
    host: Vec<String>,
    #[arg(long)]
    cluster_ip: Option<String>,
    /// Its Service has node ports or a load balancer, and may be read.
    #[arg(long)]
    exposed: bool,
    /// Users come through the door, and their address does not tell it whose they are.
    #[arg(long)]
    send_own_name: bool,
    /// Where users reach it, if not at its node port or 443.
    #[arg(long)]
    port: Option<u16>,
    /// The address of any node.
    #[arg(long, env = "NODE_IP")]
    node_ip: Option<String>,
    /// Of a new certificate.
    #[arg(long, default_value = "8760h", value_parser = parse_duration)]
    validity: Duration,
    /// A Secret whose CAs, signing key and tokens are to be used.
    #[arg(long)]
    existing_secret: Option<String>,
    /// The backup whose keys are taken if there are none.
    #[arg(long)]
    restore_from: Option<String>,
    /// Make no keys where there are none.
    #[arg(long)]
    renew_only: bool,
    /// Only keep the keys that there are from being pruned.
    #[arg(long)]
    protect_only: bool,
    #[command(flatten)]
    store: Store,
}

impl Args {
    pub(crate) async fn run(&self, client: Client) -> Result<()> {
        if self.protect_only {
            return retry(async || self.protect(&client).await).await;
        }
        let mut has_address = retry(async || self.keep(&client).await).await?;
        for _ in 0..LOOKS_AT_BALANCER {
            if has_address {
                return Ok(());
            }
            sleep(LOOK_AT_BALANCER_EVERY).await;
            has_address = retry(async || self.keep(&client).await).await?;
        }
        tracing::warn!("the load balancer has no address yet; set service.hosts");
        Ok(())
    }

    fn key(&self, suffix: &str) -> Key {
        Key::new(&self.namespace, &format!("{}-{suffix}", self.name))
    }

    fn own_host(&self) -> String {
        format!("{}.{}.svc", self.name, self.namespace)
    }

    async fn protect(&self, client: &Client) -> Result<()> {
        let Some(keys) = Secret::read(client, self.key("keys")).await? else { return Ok(()) };
        keys.patch(client, json!({"metadata": {"annotations": against_pruning()}})).await
    }

    /// Returns `false` while it waits for a load balancer.
    async fn keep(&self, client: &Client) -> Result<bool> {
        let (Some(admin), Some(sublet)) = (
            Secret::read(client, self.key("admin")).await?,
            Secret::read(client, self.key("sublet")).await?,
        ) else {
            bail!("the Secret {} or {} is missing", self.key("admin"), self.key("sublet"));
        };
        let ring = self.keep_keys(client, &admin, &sublet).await?;

        let outside = self.outside(client).await?;
        let own_host = self.own_host();
        let server = outside.as_ref().map(|outside| outside.server.as_str());
        let needs_name = self.send_own_name || outside.iter().any(|it| !it.is_certified);
        let server_name = needs_name.then_some(own_host.as_str());
        let kubeconfig =
            ring.kubeconfig(&self.name, "admin", server.unwrap_or(LOOPBACK), server_name);
        admin.patch(client, json!({"data": {"kubeconfig": encode(&kubeconfig)}})).await?;

        let kubeconfig =
            ring.kubeconfig(&self.name, "sublet", &format!("https://{own_host}"), None);
        let data = json!({
            "value": encode(&kubeconfig),
            Upkeep::SERVER_KEY: server.map(encode),
            Upkeep::SERVER_NAME_KEY: server_name.map(encode),
        });
        let labels = json!({Upkeep::EXPIRES_LABEL: ring.expiry()?.to_string()});
        sublet.patch(client, json!({"metadata": {"labels": labels}, "data": data})).await?;
        Ok(outside.is_some() || !self.exposed)
    }

    /// The keys go when these two Secrets do, so that a later tenant of the same name gets others.
    async fn keep_keys(&self, client: &Client, admin: &Secret, sublet: &Secret) -> Result<Ring> {
        let stored = Secret::read(client, self.key("keys")).await?;
        let mut ring = match (&stored, &self.restore_from) {
            (Some(stored), _) => stored.ring(),
            (None, Some(name)) => self.keys_in_backup(name)?,
            (None, None) if self.may_start_anew(admin) => Ring::default(),
            (None, None) => bail!(
                "the Secret {} is gone, and new keys would lock everyone out. Put it back, or set \
                 restore.from. For new keys, delete the Secret {} too, and upgrade the release",
                self.key("keys"),
                self.key("admin")
            ),
        };
        if let Some(name) = &self.existing_secret {
            let given = Secret::read(client, Key::new(&self.namespace, name)).await?;
            let taken =
                given.context("it does not exist").and_then(|it| ring.take_roots(&it.ring()));
            taken.with_context(|| format!("cannot use the existingSecret {name}"))?;
        }
        let mut hosts = Vec::from(LOCAL_HOSTS.map(String::from));
        hosts.push(self.own_host());
        hosts.extend(self.cluster_ip.iter().chain(&self.host).cloned());
        let wanted = Wanted { tenant: &self.name, hosts: &hosts, life: self.validity };
        let completed = ring.complete(&wanted, Timestamp::now());
        completed.with_context(|| format!("in the Secret {}", self.key("keys")))?;

        let owners = [admin.as_owner(), sublet.as_owner()];
        let mut secret = json!({"metadata": {"ownerReferences": owners}, "data": data_of(&ring)});
        match stored {
            Some(stored) => {
                secret["metadata"]["annotations"] = against_pruning();
                stored.patch(client, secret).await?;
            }
            None => Secret::create(client, &self.key("keys"), secret).await?,
        }
        Ok(ring)
    }

    fn may_start_anew(&self, admin: &Secret) -> bool {
        !self.renew_only && (admin.ring().0.is_empty() || self.existing_secret.is_some())
    }

    fn keys_in_backup(&self, name: &str) -> Result<Ring> {
        let mut ring = Ring::default();
        for file in store::entries(&self.store.find(name)?.folder.join(KEYS))? {
            let entry = file.file_name().unwrap_or_default().display().to_string();
            ring.0.insert(entry, fs::read_to_string(&file)?);
        }
        Ok(ring)
    }

    async fn outside(&self, client: &Client) -> Result<Option<Outside>> {
        let mut service = Value::Null;
        if self.exposed {
            let key = Key::new(&self.namespace, &self.name);
            let read = client.get_json(&Resource::of::<Service>(), &key).await;
            service = read.with_context(|| format!("cannot read the Service {key}"))?.into();
        }
        let host = self.host.first().map(String::as_str);
        Ok(outside::of(host, self.port, &service, self.node_ip.as_deref()))
    }
}

/// For keys that version 1 rendered, and that are rendered no more.
fn against_pruning() -> Value {
    json!({
        "argocd.argoproj.io/compare-options": "IgnoreExtraneous",
        "argocd.argoproj.io/sync-options": "Prune=false",
        "kubectl.kubernetes.io/last-applied-configuration": null,
        "kustomize.toolkit.fluxcd.io/prune": "disabled",
    })
}

/// Another run may write at the same time, and a new role takes a moment.
async fn retry<T>(attempt: impl AsyncFn() -> Result<T>) -> Result<T> {
    let may_pass = |error: &anyhow::Error| {
        error.downcast_ref().is_some_and(|it: &sublet_cluster::Error| it.class() != Class::Refused)
    };
    for _ in 1..ATTEMPTS {
        match attempt().await {
            Err(error) if may_pass(&error) => sleep(RETRY_AFTER).await,
            result => return result,
        }
    }
    attempt().await
}

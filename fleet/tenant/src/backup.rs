//! Scheduled snapshots of a running etcd, with the keys.

use std::{
    fs::File,
    io::{self, Write as _},
    num::NonZeroUsize,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use futures::TryStreamExt;
use http_body_util::BodyExt;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Namespace;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use sublet_cluster::{Client, Key, Resource, Verb, Write};
use sublet_config::{Upkeep, parse_duration};
use tokio::{
    io::AsyncBufReadExt,
    signal::unix::{SignalKind, signal},
    time::{sleep, timeout},
};
use tokio_util::io::StreamReader;

use crate::store::{self, KEYS, Occasion, SNAPSHOT, Store};

static NAMESPACES: Resource = Resource::of::<Namespace>();
const RETRY_AFTER: Duration = Duration::from_mins(1);
const SNAPSHOT_DEADLINE: Duration = Duration::from_mins(30);

#[derive(clap::Args)]
pub struct Args {
    /// Go on until SIGTERM, with a backup this often [default: make one now]
    #[arg(long, value_parser = parse_duration)]
    every: Option<Duration>,
    /// Delete all but this many [default: delete none]
    #[arg(long)]
    keep: Option<NonZeroUsize>,
    #[arg(long, default_value = "http://127.0.0.1:2379")]
    etcd: String,
    #[arg(long, default_value = "/keys")]
    keys: PathBuf,
    #[command(flatten)]
    store: Store,
}

impl Args {
    pub(crate) async fn run(&self, tenant: &Client) -> Result<()> {
        let Some(period) = self.every else {
            println!("{}", self.back_up().await?);
            return self.report(tenant).await;
        };
        let mut stop = signal(SignalKind::terminate())?;
        loop {
            // It never fails, as that would take the API server out of its Service.
            let round = async {
                let pause = self.round(tenant, period).await.unwrap_or_else(|error| {
                    tracing::error!(error = format!("{error:#}"), "cannot back up; will retry");
                    RETRY_AFTER.min(period)
                });
                sleep(pause).await;
            };
            tokio::select! {
                () = round => {}
                _ = stop.recv() => return Ok(()),
            }
        }
    }

    /// Returns the time until the next backup is due.
    async fn round(&self, tenant: &Client, period: Duration) -> Result<Duration> {
        if self.time_left(period)?.is_zero() {
            self.back_up().await?;
        }
        self.report(tenant).await.context("cannot record it in the tenant")?;
        self.time_left(period)
    }

    fn time_left(&self, period: Duration) -> Result<Duration> {
        let Some(last) = self.store.made_on(Occasion::Scheduled)?.pop() else {
            return Ok(Duration::ZERO);
        };
        let age = Timestamp::now().duration_since(last.made);
        Ok(period.saturating_sub(age.try_into().unwrap_or_default()))
    }

    async fn back_up(&self) -> Result<String> {
        let fill = async |folder: &Path| {
            // A mounted Secret also has hidden folders.
            for key in store::entries(&self.keys)?.iter().filter(|key| key.is_file()) {
                store::copy(key, &folder.join(KEYS).join(key.file_name().unwrap_or_default()))?;
            }
            store::copy_records(&self.store.data, folder)?;
            let file = File::create(folder.join(SNAPSHOT))?;
            let saved = timeout(SNAPSHOT_DEADLINE, save_snapshot(&self.etcd, file)).await;
            saved?.context("cannot save etcd's snapshot")
        };
        let name = self.store.add(Occasion::Scheduled, fill).await?;
        tracing::info!(name, "made a backup");
        if let Some(keep) = self.keep {
            self.store.prune(Occasion::Scheduled, keep.get())?;
        }
        Ok(name)
    }

    /// Sublet reads it there, for its metrics.
    async fn report(&self, tenant: &Client) -> Result<()> {
        let last = self.store.made_on(Occasion::Scheduled)?.pop().context("there is no backup")?;
        let key = Key::global("kube-system");
        let system = tenant.get::<()>(&NAMESPACES, &key).await?.context("it has no kube-system")?;
        let annotations = json!({Upkeep::BACKED_UP_ANNOTATION: last.made.to_string()});
        let patch = json!({"metadata": {"annotations": annotations}});
        let verb = Verb::Patch { subresource: None, version: system.version, patch };
        tenant.write(&Write { resource: NAMESPACES.clone(), key, verb }, || true).await?;
        Ok(())
    }
}

/// etcd sends a line of JSON for each part of its database, and a last one with their digest.
async fn save_snapshot(etcd: &str, mut file: File) -> Result<()> {
    let body = Client::post_for_stream(etcd, "/v3/maintenance/snapshot").await?;
    let mut lines = StreamReader::new(body.into_data_stream().map_err(io::Error::other)).lines();
    let mut digest = Sha256::new();
    let mut last = Vec::new();
    while let Some(line) = lines.next_line().await? {
        let line: Value = serde_json::from_str(&line)?;
        if let Some(error) = line.get("error") {
            bail!("etcd says {error}");
        }
        digest.update(&last);
        last = BASE64_STANDARD.decode(line["result"]["blob"].as_str().unwrap_or_default())?;
        file.write_all(&last)?;
    }
    ensure!(*digest.finalize() == *last, "it was cut short");
    Ok(file.sync_all()?)
}

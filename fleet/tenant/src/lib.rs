//! What the tenant chart runs beside the stock programs.
//!
//! **Internal to Sublet.** Anything here may change in any release.
//!
//! ```text
//! a Job, and a CronJob            the control plane's pod, which has no credential of super's
//! keys ──▶ NAME-keys ───────────▶ prepare ─▶ etcd ─▶ API server ─▶ backup
//!      ├─▶ NAME-admin                ▲                               │
//!      └─▶ NAME-sublet               └─────────── Store ◀────────────┘
//! ```

mod backup;
mod keys;
mod prepare;
mod stage;
mod store;

use std::{num::NonZeroU32, path::PathBuf};

use anyhow::{Context, Result};
use clap::Subcommand;
use sublet_cluster::Client;

const QPS: NonZeroU32 = NonZeroU32::new(20).unwrap();

#[derive(Subcommand)]
pub enum Command {
    /// Make the keys that are missing, and renew the certificates that are due.
    Keys(keys::Args),
    /// Ready etcd's data for this start: restore it, or save it before an upgrade.
    Prepare(prepare::Args),
    /// Copy this program and its libraries, so that it can run in etcd's image.
    Stage { folder: PathBuf },
    /// Back up etcd and the keys.
    Backup(backup::Args),
    /// List the backups, oldest first.
    Backups(store::Store),
}

impl Command {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Keys(args) => args.run(client().await?).await,
            Self::Prepare(args) => args.run().await,
            Self::Stage { folder } => stage::copy_to(&folder),
            Self::Backup(args) => args.run(&client().await?).await,
            Self::Backups(store) => {
                store.names()?.iter().for_each(|name| println!("{name}"));
                Ok(())
            }
        }
    }
}

/// For the cluster that `KUBECONFIG` names, or else the pod's own.
async fn client() -> Result<Client> {
    let mut config = kube::Config::infer().await.context("cannot find a cluster")?;
    config.proxy_url = None;
    Ok(Client::new(config.into(), QPS))
}

//! What happens to etcd's data before etcd starts. A run that is cut off anywhere is made good by the
//! next.

use std::{
    fs::{self, File},
    io::{ErrorKind, Write},
    net::IpAddr,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, bail, ensure};
use ipnet::IpNet;

use crate::store::{self, DATABASE, LINEAGE, Occasion, SNAPSHOT, Store, VERSIONS};

/// Of each occasion, on etcd's volume.
const KEEP: usize = 3;
/// With a backup's name: a file that has the last attempt which restored it.
const RESTORED: &str = "restored-";
/// No client has then seen a later revision, so all of them list again.
const REVISION_BUMP: &str = "--bump-revision=1000000000";

#[derive(clap::Args)]
pub struct Args {
    /// The version that is about to start.
    #[arg(long)]
    kubernetes: String,
    #[arg(long)]
    etcd: String,
    /// The API server's own, which must be of the first range's family.
    #[arg(long)]
    address: IpAddr,
    #[arg(long, value_delimiter = ',')]
    service_range: Vec<IpNet>,
    /// The backup to restore, unless that was done.
    #[arg(long)]
    restore_from: Option<String>,
    /// Another number makes it another restore.
    #[arg(long, default_value = "1")]
    attempt: u32,
    #[command(flatten)]
    store: Store,
}

impl Args {
    pub(crate) async fn run(&self) -> Result<()> {
        self.check_family()?;
        if let Some(name) = &self.restore_from {
            self.restore(name).with_context(|| format!("cannot restore {name}"))?;
        }
        self.finish_restore()?;
        if !self.in_data(LINEAGE).exists() {
            write(&self.in_data(LINEAGE), &jiff::Timestamp::now().to_string())?;
        }
        self.save_before_upgrade().await?;
        for name in self.store.names()? {
            println!("backup {name}");
        }
        Ok(())
    }

    fn check_family(&self) -> Result<()> {
        let address = self.address;
        match self.service_range.first() {
            Some(range) if range.addr().is_ipv6() != address.is_ipv6() => bail!(
                "the API server's address {address} and its service range {range} are of different \
                 families; set `ipv6: {}`, or a kubernetes.serviceRange that starts with the same",
                address.is_ipv6()
            ),
            _ => Ok(()),
        }
    }

    fn in_data(&self, name: &str) -> PathBuf {
        self.store.data.join(name)
    }

    /// Leaves the new data in `restored`, with the record that this restore is done.
    fn restore(&self, name: &str) -> Result<()> {
        let record = format!("{RESTORED}{name}");
        let is_done_by = |folder: &Path| {
            let attempt = read(&folder.join(&record))?.and_then(|text| text.parse().ok());
            anyhow::Ok(attempt >= Some(self.attempt))
        };
        if is_done_by(&self.store.data)? || self.in_data("restored").exists() {
            tracing::info!(name, "it has been restored already");
            return Ok(());
        }
        ensure!(
            !is_done_by(&self.store.backups)?,
            "it was restored before, and etcd's claim has been replaced since; raise restore.attempt, \
             or set restore.from to a newer one of {:?}",
            self.store.names()?
        );
        let backup = self.store.find(name)?.folder;
        self.check_skew(read(&backup.join(VERSIONS))?.as_deref())?;
        let draft = self.in_data("restoring");
        store::remove(&draft)?;
        fs::create_dir(&draft)?;
        run_restore_tool(&backup, &draft.join("etcd"))?;
        store::copy_records(&backup, &draft)?;
        write(&draft.join(VERSIONS), &self.versions())?;
        write(&draft.join(&record), &self.attempt.to_string())?;
        store::rename(&draft, &self.in_data("restored"))?;
        tracing::info!(name, "restored");
        Ok(())
    }

    /// Sets the old data aside, and puts the restored data in its place.
    fn finish_restore(&self) -> Result<()> {
        let restored = self.in_data("restored");
        if !restored.exists() {
            return Ok(());
        }
        if restored.join("etcd").exists() {
            if self.in_data("etcd").exists() {
                let aside = self.store.place_for(Occasion::Restore)?;
                fs::create_dir_all(&aside)?;
                store::copy_records(&self.store.data, &aside)?;
                store::rename(&self.in_data("etcd"), &aside.join("etcd"))?;
            }
            store::rename(&restored.join("etcd"), &self.in_data("etcd"))?;
        }
        for file in store::entries(&restored)? {
            let name = file.file_name().unwrap_or_default();
            // That volume may outlast this one.
            if name.to_string_lossy().starts_with(RESTORED) && self.store.backups.is_dir() {
                store::copy(&file, &self.store.backups.join(name))?;
            }
            store::rename(&file, &self.store.data.join(name))?;
        }
        store::remove(&restored)?;
        self.store.prune(Occasion::Restore, KEEP)
    }

    fn versions(&self) -> String {
        format!("{} {}", self.kubernetes, self.etcd)
    }

    async fn save_before_upgrade(&self) -> Result<()> {
        let last = read(&self.in_data(VERSIONS))?;
        if last == Some(self.versions()) {
            return Ok(());
        }
        let database = self.in_data(DATABASE);
        if database.exists() {
            self.check_skew(last.as_deref())?;
            let fill = async |folder: &Path| {
                store::copy(&database, &folder.join(DATABASE))?;
                store::copy_records(&self.store.data, folder)
            };
            let name = self.store.add(Occasion::Upgrade, fill).await.context(
                "cannot save the data before the upgrade; enlarge its claim, or go back",
            )?;
            tracing::info!(name, "saved the data before the upgrade");
            self.store.prune(Occasion::Upgrade, KEEP)?;
        }
        write(&self.in_data(VERSIONS), &self.versions())
    }

    fn check_skew(&self, last: Option<&str>) -> Result<()> {
        let minor = |version: &str| version.split('.').nth(1)?.parse::<u32>().ok();
        if let (Some(last), Some(next)) = (last.and_then(minor), minor(&self.kubernetes)) {
            ensure!(
                last.abs_diff(next) <= 1,
                "the data is from Kubernetes 1.{last}, and 1.{next} is more than one minor version \
                 away; change kubernetes.version one at a time"
            );
        }
        Ok(())
    }
}

/// Images from before etcd 3.6 may have only `etcdctl`.
fn run_restore_tool(backup: &Path, into: &Path) -> Result<()> {
    let snapshot = backup.join(SNAPSHOT);
    let restore = |tool: &str, flags: &[&str]| {
        let mut command = Command::new(tool);
        command.args(["snapshot", "restore", "--data-dir"]).arg(into).args(flags);
        if snapshot.exists() {
            command.arg(&snapshot).status()
        } else {
            command.arg("--skip-hash-check").arg(backup.join(DATABASE)).status()
        }
    };
    let status = match restore("etcdutl", &[REVISION_BUMP, "--mark-compacted"]) {
        Err(error) if error.kind() == ErrorKind::NotFound => restore("etcdctl", &[]),
        status => status,
    };
    let status = status.context("cannot run etcdutl or etcdctl")?;
    ensure!(
        status.success(),
        "etcd's tool ended with {status}, and the data is as it was. From etcd 3.6 on, the image \
         must have etcdutl, as etcd's own does"
    );
    Ok(())
}

fn read(file: &Path) -> Result<Option<String>> {
    match fs::read_to_string(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some).with_context(|| format!("cannot read {}", file.display())),
    }
}

fn write(file: &Path, text: &str) -> Result<()> {
    let written = File::create(file).and_then(|mut file| {
        file.write_all(text.as_bytes())?;
        file.sync_all()
    });
    written.with_context(|| format!("cannot write {}", file.display()))
}

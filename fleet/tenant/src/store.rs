//! Where backups are. Each is a folder, named for its time in UTC, that appears whole or not at all.
//!
//! ```text
//! /backups/20260301-020000/                       etcd.db, and the keys in keys/
//! /data/backups/20260302-091500-before-upgrade/   etcd/, a data folder from while etcd was down
//! /data/backups/20260303-143000-before-restore/   likewise
//! ```

use std::{
    fs::{self, File},
    io::ErrorKind,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use jiff::{SignedDuration, Timestamp, civil::DateTime, tz::TimeZone};

pub(crate) const SNAPSHOT: &str = "etcd.db";
/// In a data folder.
pub(crate) const DATABASE: &str = "etcd/member/snap/db";
pub(crate) const KEYS: &str = "keys";
/// In etcd's volume and in each backup: the versions that last ran on that data.
pub(crate) const VERSIONS: &str = "versions";
/// Likewise: what tells this cluster's data from that of another, which began empty.
pub(crate) const LINEAGE: &str = "lineage";
const TIME_FORMAT: &str = "%Y%m%d-%H%M%S";
const TIME_LENGTH: usize = "20260301-020000".len();
const UNFINISHED: &str = ".unfinished";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Occasion {
    Scheduled,
    Upgrade,
    Restore,
}

impl Occasion {
    fn suffix(self) -> &'static str {
        match self {
            Self::Scheduled => "",
            Self::Upgrade => "-before-upgrade",
            Self::Restore => "-before-restore",
        }
    }
}

#[derive(clap::Args)]
pub struct Store {
    /// etcd's volume.
    #[arg(long, default_value = "/data")]
    pub(crate) data: PathBuf,
    /// The volume for scheduled backups.
    #[arg(long, default_value = "/backups")]
    pub(crate) backups: PathBuf,
}

pub(crate) struct Backup {
    pub name: String,
    pub folder: PathBuf,
    pub made: Timestamp,
    occasion: Occasion,
}

impl Backup {
    fn in_folder(folder: PathBuf) -> Option<Self> {
        let name = folder.file_name()?.to_str()?.to_owned();
        let (time, suffix) = name.split_at_checked(TIME_LENGTH)?;
        let made = TimeZone::UTC.to_timestamp(DateTime::strptime(TIME_FORMAT, time).ok()?).ok()?;
        let occasions = [Occasion::Scheduled, Occasion::Upgrade, Occasion::Restore];
        let occasion = occasions.into_iter().find(|occasion| occasion.suffix() == suffix)?;
        Some(Self { name, folder, made, occasion })
    }
}

impl Store {
    fn home_of(&self, occasion: Occasion) -> PathBuf {
        match occasion {
            Occasion::Scheduled => self.backups.clone(),
            Occasion::Upgrade | Occasion::Restore => self.data.join("backups"),
        }
    }

    /// Oldest first.
    pub(crate) fn all(&self) -> Result<Vec<Backup>> {
        let mut all = Vec::new();
        for home in [Occasion::Scheduled, Occasion::Upgrade].map(|it| self.home_of(it)) {
            all.extend(entries(&home)?.into_iter().filter_map(Backup::in_folder));
        }
        all.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(all)
    }

    /// Oldest first. A tenant that has lost its data has no claim on the earlier scheduled ones.
    pub(crate) fn made_on(&self, occasion: Occasion) -> Result<Vec<Backup>> {
        let mut backups = self.all()?;
        let lineage = |folder: &Path| fs::read(folder.join(LINEAGE)).ok();
        let own = lineage(&self.data);
        backups.retain(|backup| backup.occasion == occasion);
        backups.retain(|backup| occasion != Occasion::Scheduled || lineage(&backup.folder) == own);
        Ok(backups)
    }

    pub(crate) fn names(&self) -> Result<Vec<String>> {
        Ok(self.all()?.into_iter().map(|backup| backup.name).collect())
    }

    pub(crate) fn find(&self, name: &str) -> Result<Backup> {
        let Some(backup) = self.all()?.into_iter().find(|backup| backup.name == name) else {
            bail!(
                "there is no backup {name:?}; expected restore.from to be one of {:?}",
                self.names()?
            )
        };
        Ok(backup)
    }

    /// Its name is the last of its kind, even if the clock has gone back.
    pub(crate) fn place_for(&self, occasion: Occasion) -> Result<PathBuf> {
        let home = self.home_of(occasion);
        let last = self.all()?.into_iter().rfind(|backup| backup.occasion == occasion);
        let earliest = last.map(|last| last.made + SignedDuration::from_secs(1));
        let time = Timestamp::now().max(earliest.unwrap_or_default());
        Ok(home.join(format!("{}{}", time.strftime(TIME_FORMAT), occasion.suffix())))
    }

    /// Has `fill` write a new backup into a folder. Returns its name.
    pub(crate) async fn add(
        &self,
        occasion: Occasion,
        fill: impl AsyncFnOnce(&Path) -> Result<()>,
    ) -> Result<String> {
        let home = self.home_of(occasion);
        fs::create_dir_all(&home).with_context(|| format!("cannot make {}", home.display()))?;
        let lock = File::create(home.join(".lock"));
        let lock = lock.with_context(|| format!("cannot write to {}", home.display()))?;
        lock.lock()?;
        let place = self.place_for(occasion)?;
        let draft = home.join(UNFINISHED);
        remove(&draft)?;
        fs::create_dir(&draft)?;
        if let Err(error) = fill(&draft).await {
            // A full volume is then no fuller.
            remove(&draft)?;
            return Err(error);
        }
        rename(&draft, &place)?;
        Ok(place.file_name().unwrap_or_default().display().to_string())
    }

    /// Deletes all but the newest.
    pub(crate) fn prune(&self, occasion: Occasion, keep: usize) -> Result<()> {
        for backup in self.made_on(occasion)?.iter().rev().skip(keep) {
            remove(&backup.folder)?;
            tracing::info!(name = backup.name, "pruned a backup");
        }
        Ok(())
    }
}

/// None if the folder is missing.
pub(crate) fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        read => {
            let read = read.with_context(|| format!("cannot read {}", folder.display()))?;
            read.map(|entry| Ok(entry?.path())).collect()
        }
    }
}

pub(crate) fn remove(folder: &Path) -> Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.with_context(|| format!("cannot delete {}", folder.display())),
    }
}

/// It outlasts a power cut, as does [`copy`].
pub(crate) fn rename(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to).with_context(|| format!("cannot move {}", from.display()))?;
    Ok(File::open(to.parent().unwrap_or(to))?.sync_all()?)
}

pub(crate) fn copy(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    fs::copy(from, to)
        .and_then(|_| File::open(to)?.sync_all())
        .with_context(|| format!("cannot copy {} to {}", from.display(), to.display()))
}

/// Takes along what describes the data in `from`, where there is that.
pub(crate) fn copy_records(from: &Path, to: &Path) -> Result<()> {
    let mut present = [VERSIONS, LINEAGE].into_iter().filter(|record| from.join(record).exists());
    present.try_for_each(|record| copy(&from.join(record), &to.join(record)))
}

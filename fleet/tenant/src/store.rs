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
use jiff::{Timestamp, civil::DateTime, tz::TimeZone};

pub(crate) const SNAPSHOT: &str = "etcd.db";
/// In a data folder.
pub(crate) const DATABASE: &str = "etcd/member/snap/db";
pub(crate) const KEYS: &str = "keys";
/// In etcd's volume and in each backup: the versions that last ran on that data.
pub(crate) const VERSIONS: &str = "versions";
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

    /// Oldest first.
    pub(crate) fn made_on(&self, occasion: Occasion) -> Result<Vec<Backup>> {
        let mut backups = self.all()?;
        backups.retain(|backup| backup.occasion == occasion);
        Ok(backups)
    }

    pub(crate) fn find(&self, name: &str) -> Result<Backup> {
        let mut all = self.all()?;
        if let Some(index) = all.iter().position(|backup| backup.name == name) {
            return Ok(all.swap_remove(index));
        }
        let names: Vec<_> = all.iter().map(|backup| backup.name.as_str()).collect();
        bail!("there is no backup {name:?}; expected restore.from to be one of {names:?}")
    }

    /// A name that no backup has yet.
    pub(crate) fn place_for(&self, occasion: Occasion) -> Result<PathBuf> {
        let home = self.home_of(occasion);
        fs::create_dir_all(&home).with_context(|| format!("cannot make {}", home.display()))?;
        let mut time = Timestamp::now();
        loop {
            let place = home.join(format!("{}{}", time.strftime(TIME_FORMAT), occasion.suffix()));
            if !place.exists() {
                return Ok(place);
            }
            time += jiff::SignedDuration::from_secs(1);
        }
    }

    /// Has `fill` write a new backup into a folder. Returns its name.
    pub(crate) async fn add(
        &self,
        occasion: Occasion,
        fill: impl AsyncFnOnce(&Path) -> Result<()>,
    ) -> Result<String> {
        let place = self.place_for(occasion)?;
        let home = self.home_of(occasion);
        let lock = File::create(home.join(".lock"));
        let lock = lock.with_context(|| format!("cannot write to {}", home.display()))?;
        lock.lock()?;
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

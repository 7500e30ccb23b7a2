//! Keeps what is wanted in step with the config's files and the discovered Secrets.

use std::{
    convert::Infallible, os::unix::fs::MetadataExt, path::PathBuf, sync::Arc, time::Duration,
};

use sublet_config::Config;
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};

use crate::{
    Fleet,
    discovery::{self, SecretWatcher},
    fleet::Wanted,
};

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// A broken config may name a file that is yet to come.
const RETRY_BROKEN_EVERY: Duration = Duration::from_secs(5);
/// Lets a burst of Secrets become one change.
const GATHER_FOR: Duration = Duration::from_millis(200);

/// It follows symbolic links, which is how a mounted ConfigMap or Secret changes.
fn stamps(files: &[PathBuf]) -> Vec<Option<[i128; 4]>> {
    let stamp = |file: std::fs::Metadata| {
        [file.ino().into(), file.size().into(), file.ctime().into(), file.ctime_nsec().into()]
    };
    files.iter().map(|file| file.metadata().ok().map(stamp)).collect()
}

fn means_the_same(a: &Config, b: &Config) -> bool {
    (a.listen, &a.gateway, a.shards, &a.lease_name, a.patrol_period)
        == (b.listen, &b.gateway, b.shards, &b.lease_name, b.patrol_period)
        && (a.status_access, &a.door) == (b.status_access, &b.door)
        && (&a.supers, &a.pairs, &a.discovery) == (&b.supers, &b.pairs, &b.discovery)
}

impl Fleet {
    /// Internal to Sublet: for a process that syncs nothing. Calls `each` with the config whenever
    /// it changes, and with whether all its pairs have been discovered.
    #[doc(hidden)]
    pub async fn follow_only(&self, each: impl Fn(&Config, bool)) -> Infallible {
        tokio::select! {
            never = self.follow_sources() => never,
            never = self.follow(|config| each(config, self.wanted().is_complete)) => never,
        }
    }

    pub(crate) async fn follow_sources(&self) -> Infallible {
        let mut file = (*self.wanted().config).clone();
        let secrets_changed = watch::Sender::new(());
        let mut changes = secrets_changed.subscribe();
        let mut watchers = Vec::<SecretWatcher>::new();
        // The files may have changed since they were first read, so the first look reads them
        // again.
        let mut seen = Vec::new();
        let mut broken = None::<(String, Instant)>;
        let mut is_new_config = true;
        let mut is_due = true;
        loop {
            if is_due {
                let mut old = std::mem::take(&mut watchers).into_iter();
                for place in &file.discovery {
                    watchers.push(match old.next() {
                        Some(watcher) if watcher.watches(&file, place) => watcher,
                        replaced => SecretWatcher::start(&file, place, &secrets_changed, replaced),
                    });
                }
                for watcher in &mut watchers {
                    watcher.refresh(&file, is_new_config);
                }
                is_new_config &= !watchers.iter().all(SecretWatcher::has_listed);
                self.want(&file, &watchers, broken.as_ref().map(|(why, _)| why.clone()));
            }
            is_due = timeout(LOOK_EVERY, changes.changed()).await.is_ok();
            if is_due {
                sleep(GATHER_FOR).await;
                changes.mark_unchanged();
            }
            let now = stamps(file.files());
            if now != seen
                || broken.as_ref().is_some_and(|(_, at)| at.elapsed() > RETRY_BROKEN_EVERY)
            {
                let path = file.path().to_owned();
                let is_first = std::mem::replace(&mut seen, now).is_empty();
                let Ok(loaded) = tokio::task::spawn_blocking(move || Config::load(&path)).await
                else {
                    continue;
                };
                let before = broken.take().map(|(why, _)| why);
                match loaded {
                    Ok(loaded) => {
                        if before.is_some()
                            || !means_the_same(&loaded, &file)
                            || (!is_first && loaded.files() == file.files())
                        {
                            self.note_reload(&file, &loaded);
                        }
                        file = loaded;
                        is_new_config = true;
                    }
                    Err(error) => {
                        if before != Some(error.to_string()) {
                            tracing::error!(%error, "the config is broken; the old one keeps running");
                            self.metrics.loaded(false, true);
                        }
                        broken = Some((error.to_string(), Instant::now()));
                    }
                }
                is_due = true;
            }
        }
    }

    fn note_reload(&self, old: &Config, new: &Config) {
        tracing::info!(pairs = new.pairs.len(), "reloaded the config");
        self.metrics.loaded(true, true);
        let sockets = |config: &Config| {
            (
                config.listen,
                config.gateway.as_ref().map(|gateway| (gateway.listen, gateway.tls.clone())),
            )
        };
        if sockets(old) != sockets(new) {
            tracing::warn!(
                "a change to where Sublet listens, or to the gateway's files, takes a restart"
            );
        }
    }

    fn want(&self, file: &Config, watchers: &[SecretWatcher], config_error: Option<String>) {
        let mut config = file.clone();
        let before = self.wanted();
        let problems = discovery::gather(&mut config, watchers);
        for problem in problems.iter().filter(|problem| !before.problems.contains(problem)) {
            tracing::warn!(%problem, "cannot discover a pair");
        }
        self.metrics.refused_secrets(problems.len());
        let is_complete = watchers.iter().all(SecretWatcher::has_listed);
        let is_same = is_complete == before.is_complete && means_the_same(&config, &before.config);
        let config = if is_same { before.config } else { Arc::new(config) };
        self.wanted.send_replace(Wanted { config, is_complete, config_error, problems });
    }
}

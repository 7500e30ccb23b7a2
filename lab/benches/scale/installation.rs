//! Sublet with its default settings, and DNS, the gateway and network isolation on.

use std::{
    process::Command,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use sublet_lab::{Sandbox, Sublet, free_port, output_of};

use crate::Subject;

/// Without any progress for so long, a run is broken.
const STALLED_AFTER: Duration = Duration::from_mins(3);

pub(crate) struct Installation<'a> {
    pub config: Value,
    pub subject: &'a Subject,
    sandbox: Sandbox,
}

impl<'a> Installation<'a> {
    pub(crate) fn new(subject: &'a Subject, super_kubeconfig: &str) -> Result<Self> {
        let sandbox = Sandbox::new()?;
        let kubeconfig = sandbox.write("super.kubeconfig", super_kubeconfig)?;
        let dns = json!({"address": "192.0.2.53"});
        let config = json!({
            "version": 1,
            "listen": "127.0.0.1:0",
            "defaults": {"network": {}, "heartbeat": subject.heartbeat},
            "supers": {"main": {"kubeconfig": kubeconfig, "dns": dns, "qps": subject.qps}},
            "pairs": [],
        });
        Ok(Self { config, subject, sandbox })
    }

    /// Each is a name and a kubeconfig. A running `sublet` reloads them at [`Self::save`].
    pub(crate) fn set_pairs(
        &mut self,
        pairs: impl IntoIterator<Item = (String, String)>,
    ) -> Result<()> {
        let pair = |(name, kubeconfig): (String, String)| {
            let file = self.sandbox.path(&format!("{name}.kubeconfig"));
            if !file.exists() {
                std::fs::write(&file, kubeconfig)?;
            }
            Ok(json!({"name": name, "tenant": {"kubeconfig": file}}))
        };
        self.config["pairs"] = pairs.into_iter().map(pair).collect::<Result<_>>()?;
        Ok(())
    }

    pub(crate) fn save(&self, name: &str) -> Result<()> {
        let unfinished = self.sandbox.write("unfinished", self.config.to_string())?;
        Ok(std::fs::rename(unfinished, self.sandbox.path(name))?)
    }

    /// Starts a replica, on a config file called `name`.
    pub(crate) fn start(&mut self, name: &str) -> Result<Sublet> {
        let listen = format!("127.0.0.1:{}", free_port()?);
        let address = self.config["gateway"]["address"].as_str().unwrap_or(&listen);
        self.config["gateway"] = json!({"listen": listen, "address": address});
        self.save(name)?;
        Sublet::run(&self.subject.binary, &self.sandbox, name.as_ref(), &[])
    }

    /// Starts a door, and returns it with its port.
    pub(crate) fn start_door(&self, name: &str) -> Result<(Sublet, u16)> {
        let port = free_port()?;
        let mut config = self.config.clone();
        config["door"] = json!({"listen": format!("127.0.0.1:{port}")});
        let file = self.sandbox.write(name, config.to_string())?;
        Ok((Sublet::start_door(&self.subject.binary, &self.sandbox, &file)?, port))
    }

    /// Runs a command on the config that `sublet.yaml` has.
    pub(crate) fn command(&self, args: &[&str]) -> Result<String> {
        let mut sublet = Command::new(&self.subject.binary);
        output_of(sublet.args(args).arg("--config").arg(self.sandbox.path("sublet.yaml")))
    }
}

/// Waits until `count` reaches `wanted`, for as long as it keeps changing.
pub(crate) fn reach(
    what: &str,
    wanted: usize,
    mut count: impl FnMut() -> Result<usize>,
) -> Result<()> {
    let started = Instant::now();
    let mut last = 0;
    let mut changed = started;
    loop {
        let now = count()?;
        if now == wanted {
            return Ok(());
        }
        if now != last {
            last = now;
            changed = Instant::now();
        }
        ensure!(changed.elapsed() < STALLED_AFTER, "{what}: stalled at {now} of {wanted}");
        thread::sleep(
            (started.elapsed() / 50).clamp(Duration::from_millis(5), Duration::from_millis(250)),
        );
    }
}

/// How often a pair has begun to sync.
///
/// The log is read, since a scrape would itself cost CPU and memory.
pub(crate) fn starts(sublet: &Sublet) -> usize {
    sublet
        .log()
        .lines()
        .filter(|line| line.contains(" syncing ") && !line.contains("no longer"))
        .count()
}

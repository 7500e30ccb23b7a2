//! A running `sublet`, as an operator sees it: its log, its routes, its exit.

use std::{net::SocketAddr, path::Path, process::ExitStatus};

use anyhow::{Context, Result};

use crate::{Sandbox, sandbox::Process, wait_for};

/// Killed when dropped.
pub struct Sublet {
    process: Process,
    address: String,
}

impl Sublet {
    /// Runs `binary` on the sandbox's `sublet.yaml`, which may listen on port 0.
    pub fn start(binary: &Path, sandbox: &Sandbox, flags: &[&str]) -> Result<Self> {
        Self::run(binary, sandbox, Path::new("sublet.yaml"), flags)
    }

    pub fn run(binary: &Path, sandbox: &Sandbox, config: &Path, flags: &[&str]) -> Result<Self> {
        Self::launch(
            binary,
            sandbox,
            &[&["run", "--config", &config.to_string_lossy()], flags].concat(),
        )
    }

    /// Stops the process where it is, or lets it go on.
    pub fn freeze(&self, frozen: bool) -> Result<()> {
        self.process.signal(if frozen { "STOP" } else { "CONT" })
    }

    /// Runs `sublet dns` on the sandbox's `sublet.yaml`, with its routes on a free port.
    pub fn start_dns(binary: &Path, sandbox: &Sandbox, flags: &[&str]) -> Result<Self> {
        Self::launch(
            binary,
            sandbox,
            &[&["dns", "--config", "sublet.yaml", "--listen=127.0.0.1:0"], flags].concat(),
        )
    }

    /// Runs `sublet door`, with its routes on a free port.
    pub fn start_door(binary: &Path, sandbox: &Sandbox, config: &Path) -> Result<Self> {
        let config = config.to_string_lossy();
        Self::launch(binary, sandbox, &["door", "--config", &config, "--listen=127.0.0.1:0"])
    }

    /// Where `sublet dns` takes queries.
    pub fn dns_address(&self) -> Result<SocketAddr> {
        let log = self.log();
        let said = log.split_whitespace().find_map(|word| word.strip_prefix("dns="));
        Ok(said.context("it serves no DNS")?.parse()?)
    }

    fn launch(binary: &Path, sandbox: &Sandbox, args: &[&str]) -> Result<Self> {
        let name = format!("sublet-{:08x}", fastrand::u32(..));
        let mut process = sandbox.spawn(&name, binary, args)?;
        let address = wait_for("sublet to listen", || {
            let log = process.log();
            let line = log
                .split_inclusive('\n')
                .find(|line| line.contains("listen") && line.ends_with('\n'));
            let port = line.and_then(|line| {
                line.split("127.0.0.1:").nth(1)?.split(|c: char| !c.is_ascii_digit()).next()
            });
            match process.ensure_running() {
                Ok(()) => port
                    .map(|port| Ok(format!("127.0.0.1:{port}")))
                    .context("it has not said where"),
                Err(ended) => Ok(Err(ended)),
            }
        })??;
        Ok(Self { process, address })
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    pub fn pid(&self) -> u32 {
        self.process.child.id()
    }

    pub fn log(&self) -> String {
        self.process.log()
    }

    pub fn ensure_running(&mut self) -> Result<()> {
        self.process.ensure_running()
    }

    /// The body of a route, if it answers with success.
    pub fn get(&self, route: &str) -> Result<String> {
        let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
        Ok(agent
            .get(format!("http://{}{route}", self.address))
            .call()?
            .into_body()
            .read_to_string()?)
    }

    /// The sum of the series of a metric that have all of `labels`, each written `name=value`.
    pub fn metric(&self, name: &str, labels: &[&str]) -> Result<u64> {
        let has = |series: &str, label: &&str| {
            series.contains(&format!("{}\"", label.replacen('=', "=\"", 1)))
        };
        let text = self.get("/metrics")?;
        let samples = text.lines().filter_map(|line| line.strip_prefix(name)?.rsplit_once(' '));
        let matching = samples.filter(|(series, _)| series.is_empty() || series.starts_with('{'));
        matching
            .filter(|(series, _)| labels.iter().all(|label| has(series, label)))
            .map(|(_, value)| Ok(value.parse::<u64>()?))
            .sum()
    }

    /// Sends SIGTERM, and waits for the exit.
    pub fn stop(&mut self) -> Result<ExitStatus> {
        self.process.signal("TERM")?;
        wait_for("sublet to exit", || self.process.child.try_wait()?.context("it still runs"))
    }
}

//! A temporary folder and the processes that use it. Both end with this process, however it ends.

use std::{
    fs::{self, OpenOptions},
    net::TcpListener,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{
        LazyLock,
        atomic::{AtomicU32, Ordering},
    },
};

use anyhow::{Context, Result, bail};

pub struct Sandbox {
    folder: PathBuf,
    /// Leads the process group that every program joins, and kills it when its standard input
    /// closes.
    leader: Child,
    /// Removes the folder likewise. It is outside the group.
    sweeper: Child,
}

impl Sandbox {
    pub fn new() -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("sublet-lab-").tempdir()?.keep();
        let at_exit = |script: &str| {
            let mut shell = Command::new("sh");
            shell.args(["-c", &format!("read _; {script}"), "sh"]).arg(&folder).process_group(0);
            shell
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .context("cannot start sh")
        };
        let leader = at_exit("kill -KILL 0")?;
        let sweeper = at_exit(r#"rm -rf "$1" || { sleep 1; rm -rf "$1"; }"#)?;
        Ok(Self { folder, leader, sweeper })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<PathBuf> {
        fs::write(self.path(name), content)?;
        Ok(self.path(name))
    }

    /// Its output is added to `<name>.log`.
    pub fn spawn(&self, name: &str, program: &Path, args: &[impl AsRef<str>]) -> Result<Process> {
        let log = self.path(&format!("{name}.log"));
        let output = OpenOptions::new().create(true).append(true).open(&log)?;
        let mut command = Command::new(program);
        command
            .args(args.iter().map(AsRef::as_ref))
            .current_dir(&self.folder)
            .process_group(self.leader.id().try_into()?);
        // Tests are short of CPU, not of memory, and a Go program's second thread mostly spins.
        // Benchmarks keep Go's defaults.
        if cfg!(debug_assertions) {
            command.env("GOGC", "400").env("GOMAXPROCS", "1");
        }
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
        Ok(Process {
            child: command
                .spawn()
                .with_context(|| format!("cannot start {}", program.display()))?,
            log,
        })
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // Waiting closes their standard input.
        let _ = self.leader.wait();
        let _ = self.sweeper.wait();
    }
}

/// Killed when dropped.
pub struct Process {
    pub child: Child,
    log: PathBuf,
}

impl Process {
    pub(crate) fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    pub(crate) fn ensure_running(&mut self) -> Result<()> {
        let Some(status) = self.child.try_wait()? else { return Ok(()) };
        let log = self.log();
        let last: Vec<_> = log.lines().rev().take(5).collect();
        bail!(
            "{} ended with {status}; its last lines, newest first:\n{}",
            self.log.display(),
            last.join("\n")
        )
    }

    pub(crate) fn signal(&self, name: &str) -> Result<()> {
        let sent = Command::new("sh")
            .args(["-c", &format!("kill -{name} {}", self.child.id())])
            .status()?;
        if sent.success() { Ok(()) } else { bail!("cannot send SIG{name}") }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A loopback port below the range that the kernel hands out, so that no connection takes it
/// meanwhile.
pub fn free_port() -> Result<u16> {
    const PORTS: std::ops::Range<u32> = 12_000..32_000;
    static NEXT: LazyLock<AtomicU32> = LazyLock::new(|| fastrand::u32(PORTS).into());
    let next = || {
        u16::try_from(
            PORTS.start + NEXT.fetch_add(1, Ordering::Relaxed) % (PORTS.end - PORTS.start),
        )
        .ok()
    };
    PORTS
        .filter_map(|_| next())
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .context("no port is free")
}

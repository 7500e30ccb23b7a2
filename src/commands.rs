use std::{
    io::{Write, stdout},
    process::ExitCode,
    sync::Arc,
};

use anyhow::{Context, Result};
use sublet_config::Config;
use sublet_fleet::Fleet;
use sublet_gateway::Endpoint;
use sublet_syncer::{Keep, Mode, PatrolResult};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};

use crate::{
    cli::{Command, Format},
    dns, recovery, report, routes,
};

/// The work is mostly waiting, and each thread costs memory.
const MAX_THREADS: usize = 4;

pub(crate) fn dispatch(command: Command) -> Result<ExitCode> {
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()?;
    let succeeded = runtime.block_on(async {
        match command {
            Command::Run { file } => run(Config::load(&file.config)?).await,
            Command::Dns(args) => dns::serve(args).await,
            Command::Check { file, offline } => check(&Config::load(&file.config)?, offline).await,
            Command::Patrol { file, dry_run, output } => patrol(&Config::load(&file.config)?, dry_run, output).await,
            Command::Adopt { scope, volume } => recovery::adopt(&scope, volume).await,
            Command::Purge { scope, keep_copies: true, .. } => recovery::purge(&scope, Keep::Copies).await,
            Command::Purge { scope, keep_volumes: true, .. } => recovery::purge(&scope, Keep::Volumes).await,
            Command::Purge { scope, .. } => recovery::purge(&scope, Keep::Nothing).await,
        }
    });
    // A name lookup or a credential program that hangs must not hold up the exit.
    runtime.shutdown_background();
    Ok(if succeeded? { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn run(config: Config) -> Result<bool> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let listener =
        TcpListener::bind(config.listen).await.with_context(|| format!("cannot listen on {}", config.listen))?;
    let fleet = Arc::new(Fleet::new(&config, Mode::Write));
    if let Some(gateway) = &config.gateway {
        let endpoint = Endpoint::bind(gateway, fleet.counters()).await?;
        endpoint.set_pairs(&config.supers, &config.pairs);
        tokio::spawn(endpoint.serve());
    }
    tracing::info!(version = env!("CARGO_PKG_VERSION"), listen = %listener.local_addr()?, pairs = config.pairs.len(), "started");
    tokio::spawn(axum::serve(listener, routes::router(fleet.clone())).into_future());
    let stop = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    fleet.run(stop).await;
    tracing::info!("stopped");
    Ok(true)
}

async fn check(config: &Config, offline: bool) -> Result<bool> {
    config.gateway.iter().try_for_each(Endpoint::check)?;
    let mut out = stdout();
    writeln!(
        out,
        "config: ok ({} and {})",
        report::count(config.supers.len(), "super"),
        report::count(config.pairs.len(), "pair")
    )?;
    let checked = if offline { Vec::new() } else { sublet_fleet::check(config).await };
    report::checks(&mut out, &checked)?;
    Ok(checked.iter().all(|checked| checked.problems.is_empty()))
}

async fn patrol(config: &Config, dry_run: bool, output: Format) -> Result<bool> {
    let (reports, unpaired) = Fleet::new(config, if dry_run { Mode::DryRun } else { Mode::Write }).patrol().await;
    match output {
        Format::Text => report::patrols(&mut stdout(), &reports, &unpaired)?,
        Format::Json => {
            writeln!(stdout(), "{:#}", serde_json::json!({"dryRun": dry_run, "pairs": reports, "unpaired": unpaired}))?;
        }
    }
    Ok(reports.iter().all(|report| report.result == PatrolResult::Ok))
}

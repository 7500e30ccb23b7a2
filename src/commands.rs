use std::{
    io::{Stdout, Write, stdout},
    process::ExitCode,
    sync::Arc,
};

use anyhow::{Context, Result};
use clap::CommandFactory;
use serde::Serialize;
use serde_json::json;
use sublet_config::Config;
use sublet_fleet::{Fleet, Replica, Status, configured_pair};
use sublet_gateway::Endpoint;
use sublet_syncer::{Keep, Mode, PatrolResult};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};

use crate::{
    cli::{Cli, Command, ConfigFile, Format, Output, bad_usage},
    dns,
    progress::with_progress,
    recovery, report, routes,
};

/// The work is mostly waiting. Each more thread costs memory, and the CPU of waking it.
const MAX_THREADS: usize = 4;
const PAIRS_A_THREAD: usize = 250;

fn threads_for(config: &Config) -> usize {
    let needed = config.pairs.len() / PAIRS_A_THREAD + 1;
    if config.discovery.is_empty() { needed.min(MAX_THREADS) } else { MAX_THREADS }
}

pub(crate) fn dispatch(command: Command) -> Result<ExitCode> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let threads = match &command {
        Command::Run { threads: Some(chosen), .. } => usize::from(*chosen),
        Command::Run { file, .. } => threads_for(&Config::load(&file.config)?).min(cores),
        _ => MAX_THREADS.min(cores),
    };
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()?;
    let succeeded = runtime.block_on(async {
        match command {
            Command::Run { file, identity, advertise, .. } => {
                run(Config::load(&file.config)?, identity, advertise).await
            }
            Command::Status { server, output } => status(&server, output).await,
            Command::Explain { pair, object, namespace, file, output } => {
                explain(&load(&file).await?, &pair, &object, &namespace, output).await
            }
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "sublet", &mut script);
                Ok(stdout().write_all(&script).is_ok())
            }
            Command::Dns(args) => dns::serve(args).await,
            Command::Check { file, offline, output } => check(&Config::load(&file.config)?, offline, output).await,
            Command::Patrol { file, dry_run, output } => patrol(&load(&file).await?, dry_run, output).await,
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

/// The config, with the pairs that its Secrets describe now.
pub(crate) async fn load(file: &ConfigFile) -> Result<Config> {
    let mut config = Config::load(&file.config)?;
    for problem in sublet_fleet::discover(&mut config).await.context("cannot discover pairs")? {
        tracing::warn!(%problem, "cannot discover a pair");
    }
    Ok(config)
}

fn print(output: Output, json: &impl Serialize, text: impl FnOnce(&mut Stdout) -> std::io::Result<()>) -> Result<()> {
    match output.output {
        Format::Text => text(&mut stdout())?,
        Format::Json => writeln!(stdout(), "{}", serde_json::to_string_pretty(json)?)?,
    }
    Ok(())
}

async fn run(config: Config, identity: Option<String>, advertise: Option<String>) -> Result<bool> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let listener =
        TcpListener::bind(config.listen).await.with_context(|| format!("cannot listen on {}", config.listen))?;
    let listen = listener.local_addr()?;
    let identity = identity.unwrap_or_else(|| format!("sublet-{:012x}", fastrand::u64(..) >> 16));
    let address = advertise.or_else(|| (!listen.ip().is_unspecified()).then(|| listen.to_string()));
    let (gateway, pairs) = (config.gateway.clone(), config.pairs.len());
    let fleet = Arc::new(Fleet::new(config, Replica { identity: identity.clone(), address }));
    if let Some(gateway) = gateway {
        let (endpoint, fleet) = (Endpoint::bind(&gateway, fleet.counters()).await?, fleet.clone());
        tokio::spawn(endpoint.clone().serve());
        tokio::spawn(async move { fleet.follow(|config| endpoint.set_pairs(&config.supers, &config.pairs)).await });
    }
    tracing::info!(version = env!("CARGO_PKG_VERSION"), %listen, replica = identity, pairs, "started");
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

async fn status(server: &str, output: Output) -> Result<bool> {
    let url = if server.contains("://") { server.to_owned() } else { format!("http://{server}") };
    let status =
        Status::fetch(&url).await.with_context(|| format!("cannot ask {url}; is `sublet run` listening there?"))?;
    print(output, &status, |out| report::status(out, &status))?;
    Ok(true)
}

async fn explain(config: &Config, pair: &str, object: &str, namespace: &str, output: Output) -> Result<bool> {
    let Some(pair) = configured_pair(config, pair) else {
        bad_usage(&format!("{} has no pair {pair:?}", config.path().display()))
    };
    let Some((kind, name)) = object.split_once('/').filter(|(_, name)| !name.is_empty()) else {
        bad_usage("expected KIND/NAME, such as pod/web")
    };
    let explained =
        with_progress("Reading both clusters", sublet_fleet::explain(config, pair, [kind, namespace, name])).await?;
    let Some(explanation) = explained else {
        bad_usage(&format!("the pair syncs no kind {kind:?}; for a workload, name one of its pods"))
    };
    print(output, &explanation, |out| report::explanation(out, &explanation))?;
    Ok(explanation.original.uid.is_some() || explanation.copy.uid.is_some())
}

async fn check(config: &Config, offline: bool, output: Output) -> Result<bool> {
    config.gateway.iter().try_for_each(Endpoint::check)?;
    let checked = if offline { Vec::new() } else { with_progress("Checking", sublet_fleet::check(config)).await };
    let ok = checked.iter().all(|checked| checked.problems.is_empty());
    print(output, &json!({"ok": ok, "checks": checked}), |out| report::checks(out, config, &checked))?;
    Ok(ok)
}

async fn patrol(config: &Config, dry_run: bool, output: Output) -> Result<bool> {
    let mode = if dry_run { Mode::DryRun } else { Mode::Write };
    let (reports, unpaired) = with_progress("Patrolling", sublet_fleet::patrol(config, mode)).await;
    let json = json!({"dryRun": dry_run, "pairs": reports, "unpaired": unpaired});
    print(output, &json, |out| report::patrols(out, &reports, &unpaired))?;
    Ok(reports.iter().all(|report| report.result == PatrolResult::Ok))
}

use std::{
    io::{Stdout, Write, stdout},
    process::ExitCode,
};

use anyhow::{Context, Result};
use clap::CommandFactory;
use serde::Serialize;
use serde_json::json;
use sublet_config::Config;
use sublet_fleet::{Status, configured_pair};
use sublet_gateway::Endpoint;
use sublet_syncer::{Keep, Mode, PatrolResult};

use crate::{
    cli::{Cli, Command, Format, OWN_ROUTES, Output, bad_usage},
    config::load,
    connect, dns, door,
    progress::with_progress,
    recovery, report, run, sleep, threads, uninstalled,
};

const PODS_TOKEN: &str = "/var/run/secrets/kubernetes.io/serviceaccount/token";

pub(crate) fn dispatch(command: Command) -> Result<ExitCode> {
    let succeeded = match command {
        Command::Run { file, identity, advertise, threads } => {
            run::run(Config::load(&file.config)?, threads, identity, advertise).map(|()| true)
        }
        Command::Status { server, token, output } => block_on(status(&server, token, output)),
        Command::Explain { pair, object, namespace, file, output } => block_on(async {
            explain(&load(&file).await?, &pair, &object, &namespace, output).await
        }),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "sublet", &mut script);
            Ok(stdout().write_all(&script).is_ok())
        }
        Command::Connect(args) => block_on(connect::connect(args)),
        Command::Tenant(command) => {
            threads::with_threads(1, |runtime| runtime.block_on(command.run())).map(|()| true)
        }
        Command::PurgeUninstalled(args) => block_on(uninstalled::purge(&args)),
        Command::Dns(args) => block_on(dns::serve(args)),
        Command::Door(args) => {
            threads::with_one_prompt_thread(|runtime| runtime.block_on(door::serve(args)))
        }
        Command::Sleep(args) => block_on(sleep::sleep(&args)),
        Command::Wake(args) => block_on(sleep::wake(&args)),
        Command::Check { file, offline, output } => {
            block_on(check(&Config::load(&file.config)?, offline, output))
        }
        Command::Patrol { file, dry_run, output } => {
            block_on(async { patrol(&load(&file).await?, dry_run, output).await })
        }
        Command::Adopt { scope, volume } => block_on(recovery::adopt(&scope, volume)),
        Command::Purge { scope, keep_copies: true, .. } => {
            block_on(recovery::purge(&scope, Keep::Copies))
        }
        Command::Purge { scope, keep_volumes: true, .. } => {
            block_on(recovery::purge(&scope, Keep::Volumes))
        }
        Command::Purge { scope, .. } => block_on(recovery::purge(&scope, Keep::Nothing)),
    };
    Ok(if succeeded? { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn block_on(command: impl Future<Output = Result<bool>>) -> Result<bool> {
    threads::with_threads(threads::most(), |runtime| runtime.block_on(command))
}

fn print(
    output: Output,
    json: &impl Serialize,
    text: impl FnOnce(&mut Stdout) -> std::io::Result<()>,
) -> Result<()> {
    match output.output {
        Format::Text => text(&mut stdout())?,
        Format::Json => writeln!(stdout(), "{}", serde_json::to_string_pretty(json)?)?,
    }
    Ok(())
}

async fn status(server: &str, token: Option<String>, output: Output) -> Result<bool> {
    let url = if server.contains("://") { server.to_owned() } else { format!("http://{server}") };
    let token = match token {
        None if server == OWN_ROUTES => std::fs::read_to_string(PODS_TOKEN).ok(),
        given => given,
    };
    let status = Status::fetch_as(&url, token.as_deref().map(str::trim))
        .await
        .with_context(|| format!("cannot ask {url}; is `sublet run` listening there?"))?;
    print(output, &status, |out| report::status(out, &status))?;
    Ok(true)
}

async fn explain(
    config: &Config,
    pair: &str,
    object: &str,
    namespace: &str,
    output: Output,
) -> Result<bool> {
    let Some(pair) = configured_pair(config, pair) else {
        bad_usage(&format!("{} has no pair {pair:?}", config.path().display()))
    };
    let Some((kind, name)) = object.split_once('/').filter(|(_, name)| !name.is_empty()) else {
        bad_usage("expected KIND/NAME, such as pod/web")
    };
    sleep::wake_first(config, pair).await;
    let explained = with_progress(
        "Reading both clusters",
        sublet_fleet::explain(config, pair, [kind, namespace, name]),
    )
    .await?;
    let Some(explanation) = explained else {
        bad_usage(&format!("the pair syncs no kind {kind:?}; for a workload, name one of its pods"))
    };
    print(output, &explanation, |out| report::explanation(out, &explanation))?;
    Ok(explanation.original.uid.is_some() || explanation.copy.uid.is_some())
}

async fn check(config: &Config, offline: bool, output: Output) -> Result<bool> {
    config.gateway.iter().try_for_each(Endpoint::check)?;
    let checked = if offline {
        let mut warnings = sublet_fleet::settings_warnings(config);
        for pair in &config.pairs {
            for warning in warnings.remove(pair.name.as_str()).unwrap_or_default() {
                tracing::warn!(pair = pair.name, "{warning}");
            }
        }
        Vec::new()
    } else {
        with_progress("Checking", Box::pin(sublet_fleet::check(config))).await
    };
    let ok = checked.iter().all(|checked| checked.problems.is_empty());
    print(output, &json!({"ok": ok, "checks": checked}), |out| {
        report::checks(out, config, &checked)
    })?;
    Ok(ok)
}

async fn patrol(config: &Config, dry_run: bool, output: Output) -> Result<bool> {
    let mode = if dry_run { Mode::DryRun } else { Mode::Write };
    let (reports, unpaired) = with_progress("Patrolling", sublet_fleet::patrol(config, mode)).await;
    let json = json!({"dryRun": dry_run, "pairs": reports, "unpaired": unpaired});
    print(output, &json, |out| report::patrols(out, &reports, &unpaired))?;
    Ok(reports.iter().all(|report| report.result == PatrolResult::Ok || report.state == "asleep"))
}

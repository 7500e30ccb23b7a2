//! `cargo bench -p sublet-lab`: what the release binary costs, as Markdown tables.
#![allow(clippy::cast_precision_loss, reason = "figures are shown to three digits")]

mod audit;
mod churn;
mod dns;
mod fleet;
mod installation;
mod meter;
mod neighbour;
mod plot;
mod pods;
mod real;
mod rest;
mod simulated;
mod sleep;
mod table;

use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use sublet_lab::checkout;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Scenario {
    /// Real API servers: 2,100 plain pods in one tenant.
    Plain,
    /// Real API servers: the same with varied pods.
    Varied,
    /// Real API servers: 20 idle tenants.
    Idle,
    /// Real API servers: what an idle tenant costs them.
    Rest,
    /// Real API servers: a standby takes over.
    Takeover,
    /// Simulated: 10,000 pods over 100 tenants, then a restart, patrols and two replicas.
    Burst,
    /// Simulated: 10 tenants flood while 40 do little.
    Fairness,
    /// Simulated: bursts in fleets of several sizes, and their plot.
    Sizes,
    /// Simulated: ever more pods in one namespace and on one node.
    Crowding,
    /// Simulated: tenants come and go.
    Churn,
    /// A real API server: `sublet dns` beside `coredns`.
    Dns,
    /// Simulated: a quiet tenant's lag beside a noisy one.
    Neighbour,
    /// Simulated: 900 of 1,000 tenants sleep, and a node is drained.
    Asleep,
    /// Real API servers: what the door adds to a request.
    Door,
    /// Real API servers: 200 wakes.
    Wakes,
    /// The real node, which needs root: a wake beside a bare start of the tenant chart.
    WakeTime,
}

#[derive(Parser)]
#[command(bin_name = "cargo bench -p sublet-lab --")]
struct Options {
    /// Left out: all of them.
    scenarios: Vec<Scenario>,
    /// Run this sublet, instead of a release build.
    #[arg(long, value_name = "FILE")]
    sublet: Option<PathBuf>,
    /// Super's rate limit, in place of the default.
    #[arg(long)]
    qps: Option<u32>,
    /// Have `sizes` send heartbeats, which the chart's tenants do not get.
    #[arg(long)]
    heartbeats: bool,
    /// Have `plain` and `varied` run with no Events in super, and none mirrored.
    #[arg(long)]
    no_events: bool,
    /// The fleets of `sizes`, in tenants. Each has 100 pods.
    #[arg(long, value_delimiter = ',', default_value = "10,100,1000")]
    tenants: Vec<NonZeroUsize>,
    /// How long `churn` lasts.
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u64).range(1..=1440))]
    minutes: u64,
    /// The rows of `neighbour`. Left out: all of them.
    #[arg(long = "row", value_name = "ROW", value_delimiter = ',')]
    rows: Vec<neighbour::Row>,
    /// The multiples of each row's input that `neighbour` runs.
    #[arg(long = "scale", value_name = "TIMES", value_delimiter = ',', default_value = "1,10")]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=10))]
    scales: Vec<u8>,
    /// Where `sizes` writes its plot, from the repository's top.
    #[arg(long, value_name = "FILE", default_value = "target/cost.svg")]
    plot: String,
    /// Cargo passes it.
    #[arg(long, hide = true)]
    bench: bool,
}

/// What every scenario runs.
#[derive(Clone)]
struct Subject {
    binary: PathBuf,
    qps: Option<u32>,
    heartbeat: bool,
    events: bool,
}

fn main() -> Result<()> {
    let options = Options::parse();
    if !options.bench {
        eprintln!("SKIPPED: the benchmarks run only under `cargo bench`");
        return Ok(());
    }
    let plot = checkout::path(&options.plot);
    let plots = options.scenarios.is_empty() || options.scenarios.contains(&Scenario::Sizes);
    ensure!(
        !plots || plot.parent().is_some_and(Path::is_dir),
        "--plot: there is no folder for {}",
        plot.display()
    );
    let binary = match &options.sublet {
        Some(file) => checkout::path("").join(file),
        None => checkout::build(&["--release", "--locked"])?,
    };
    let subject =
        &Subject { binary, qps: options.qps, heartbeat: true, events: !options.no_events };
    let all = Scenario::value_variants();
    let is_chosen =
        |one: &&Scenario| options.scenarios.is_empty() || options.scenarios.contains(one);
    for scenario in all.iter().filter(is_chosen) {
        match scenario {
            Scenario::Plain => real::pods(subject, "Plain pods", pods::plain),
            Scenario::Varied => real::pods(subject, "Varied pods", pods::varied),
            Scenario::Idle => real::idle(subject),
            Scenario::Rest => rest::run(subject),
            Scenario::Takeover => real::takeover(subject),
            Scenario::Burst => fleet::burst(subject),
            Scenario::Fairness => fleet::fairness(subject),
            Scenario::Sizes => {
                let subject = Subject { heartbeat: options.heartbeats, ..subject.clone() };
                fleet::sizes(&subject, &options.tenants, &plot)
            }
            Scenario::Crowding => fleet::crowding(subject),
            Scenario::Churn => churn::run(subject, Duration::from_mins(options.minutes)),
            Scenario::Dns => dns::run(subject),
            Scenario::Neighbour => neighbour::run(subject, &options.rows, &options.scales),
            Scenario::Asleep => sleep::fleet::run(subject),
            Scenario::Door => sleep::wakes::door(subject),
            Scenario::Wakes => sleep::wakes::run(subject),
            Scenario::WakeTime => sleep::real_node::run(subject),
        }?;
    }
    Ok(())
}

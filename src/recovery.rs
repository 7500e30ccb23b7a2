//! `sublet adopt` and `sublet purge`: show the plan, ask, and carry it out.

use std::io::{Write, stdin, stdout};

use anyhow::{Context, Result};
use sublet_fleet::{configured_pair, configured_site, former_site};
use sublet_patroller::recover;
use sublet_syncer::{Keep, Target, Task};

use crate::{
    cli::{Scope, bad_usage},
    config::load,
    sleep::wake_first,
};

fn target(scope: &Scope) -> Option<Target> {
    scope
        .object
        .clone()
        .map(|target| target.in_namespace(scope.namespace.as_deref().unwrap_or("default")))
}

pub(crate) async fn adopt(scope: &Scope, volume: Option<String>) -> Result<bool> {
    let task = match (target(scope), volume) {
        (Some(claim), Some(volume)) if claim.is_claim() => Task::AdoptVolume(claim, volume),
        (_, Some(_)) => bad_usage("--volume needs a claim, such as pvc/data"),
        (target, None) => Task::Adopt(target),
    };
    perform(scope, &task).await
}

pub(crate) async fn purge(scope: &Scope, keep: Keep) -> Result<bool> {
    perform(scope, &target(scope).map_or(Task::PurgePair(keep), Task::PurgeCopy)).await
}

async fn perform(scope: &Scope, task: &Task) -> Result<bool> {
    let config = load(&scope.file).await?;
    let pair = &scope.pair;
    if let Some(pair) = configured_pair(&config, pair) {
        wake_first(&config, pair).await;
    }
    let mut out = stdout();
    let site = match (configured_site(&config, pair), task) {
        (Some(site), _) => site,
        (None, Task::PurgePair(_)) => former_site(&config, pair).await?.with_context(|| {
            format!("the config has no pair {pair:?}, and no super has copies of that name or key")
        })?,
        (None, _) => bad_usage(&format!("{} has no pair {pair:?}", scope.file.config.display())),
    };
    let plan = site.plan(task, None).await?;
    if !plan.orders.is_empty() {
        writeln!(out, "Plan for {pair}:")?;
    }
    for order in &plan.orders {
        writeln!(out, "  {}", order.text)?;
    }
    for note in &plan.notes {
        writeln!(out, "{}", sublet_cluster::Printable(note))?;
    }
    if plan.orders.is_empty() {
        writeln!(out, "Nothing to do.")?;
        return Ok(true);
    }
    if !scope.yes {
        write!(out, "Go ahead? [y/N] ")?;
        out.flush()?;
        let answer = stdin().lines().next().transpose()?.unwrap_or_default();
        if !matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") {
            writeln!(out, "Nothing was changed. Use --yes to go ahead without being asked.")?;
            return Ok(false);
        }
    }
    recover(&site, task, &plan, |order| drop(writeln!(out, "done  {order}"))).await?;
    Ok(true)
}

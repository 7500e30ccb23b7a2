//! The patrols of a running syncer.

use std::{collections::HashMap, convert::Infallible, time::Duration};

use sublet_cluster::{Error, backoff};
use sublet_syncer::{Finding, Pair, PatrolResult, State};
use tokio::time::{Instant, sleep_until, timeout};

use crate::scan::scan;

/// How long a patrol waits for the caches that it had listed again.
const RELIST_DEADLINE: Duration = Duration::from_mins(1);

type Counts = HashMap<(String, Finding), i64>;

/// Which caches a patrol checks: the tenant's that have this `turn`, and super's unless another
/// pair's patrol has just done so.
struct Probe {
    turn: usize,
    recent: Duration,
}

/// Patrols as soon as the pair syncs, and then every `period`.
pub async fn patrol_every(pair: &Pair, period: Duration) -> Infallible {
    let mut counts = Counts::new();
    let mut is_first = true;
    let mut turn = 0;
    let mut next = Instant::now() + period;
    loop {
        tokio::select! {
            () = pair.opened(), if is_first => {}
            () = sleep_until(next) => {}
        }
        let started = Instant::now();
        // Pairs that start together drift apart, so that their probes do not all come at once.
        next = started + if is_first { backoff(1, period, period) } else { period };
        let probe = (!is_first).then_some(Probe { turn, recent: period / 2 });
        let result = patrol(pair, probe, &mut counts).await.unwrap_or_else(|error| {
            tracing::warn!(pair = pair.name(), %error, "the patrol failed");
            PatrolResult::Failed
        });
        // A probe that keeps failing must not keep the other watches from their turns.
        turn += usize::from(result != PatrolResult::Skipped);
        is_first &= result != PatrolResult::Ok;
        pair.metrics().patrolled(pair.name(), result, started.elapsed());
    }
}

/// The first patrol has no `probe`: its caches and identities were checked a moment ago.
async fn patrol(
    pair: &Pair,
    probe: Option<Probe>,
    counts: &mut Counts,
) -> Result<PatrolResult, Error> {
    if pair.state() != State::Syncing {
        return Ok(PatrolResult::Skipped);
    }
    if let Some(Probe { turn, recent }) = probe {
        pair.probe_caches_in_turn(turn, recent).await?;
        if !pair.verify_identity().await? {
            return Ok(PatrolResult::Skipped);
        }
    }
    if timeout(RELIST_DEADLINE, pair.opened()).await.is_err() {
        return Ok(PatrolResult::Skipped);
    }
    pair.begin_patrol();
    for count in counts.values_mut() {
        *count = 0;
    }
    for examined in scan(pair).await {
        pair.queue_repair(&examined);
        tokio::task::coop::consume_budget().await;
        if let Some(finding) = examined.finding {
            tracing::debug!(pair = pair.name(), item = %examined.item, finding = finding.as_str(), "found");
            *counts.entry((examined.kind, finding)).or_default() += 1;
        }
    }
    for ((kind, finding), count) in &*counts {
        pair.metrics().found(pair.name(), kind, *finding, *count);
    }
    Ok(PatrolResult::Ok)
}

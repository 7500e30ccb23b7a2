//! Tells the tenant of a held pair why its new pods do not start.

use std::{collections::HashMap, convert::Infallible, time::Duration};

use sublet_cluster::CpuShare;
use sublet_plan::{
    Side,
    resources::PODS,
    warning::{Reason, Subject, Warning},
};
use tokio::time::{Instant, sleep};

use super::recorder::Recorder;

const LOOK_EVERY: Duration = Duration::from_secs(5);
const RETRY_AFTER: Duration = Duration::from_mins(1);
const MAX_WARNINGS_A_LOOK: usize = 50;

/// By a pod's UID: when to see that it still has its Warning.
type Told = HashMap<Box<str>, Instant>;

pub(crate) async fn report_hold(recorder: &Recorder, cpu: &CpuShare) -> Infallible {
    let mut states = recorder.gate.states();
    loop {
        let mut told = Told::new();
        while let Some(why) = recorder.gate.hold_to_report() {
            Box::pin(warn_pending_pods(recorder, cpu, &why, &mut told)).await;
            sleep(LOOK_EVERY).await;
        }
        let _ = states.changed().await;
    }
}

async fn warn_pending_pods(recorder: &Recorder, cpu: &CpuShare, why: &str, told: &mut Told) {
    let Some(pods) = recorder.live.caches.cache(Side::Tenant, &PODS) else { return };
    let now = Instant::now();
    cpu.pace().await;
    let due: Vec<_> = cpu.run_over(pods.count(), || {
        told.retain(|_, look_at| *look_at > now);
        let pending = pods.starting_with("").into_iter().filter(|it| it.summary.bound_to.is_none());
        pending.filter(|pod| !told.contains_key(&pod.uid)).take(MAX_WARNINGS_A_LOOK).collect()
    });
    for pod in due {
        let warning = Warning {
            subject: Subject::of(&PODS, &pod),
            reason: Reason::PairHeld.as_str(),
            topic: "held".into(),
            message: format!("No pod starts until this cluster's operator ends its hold: {why}"),
        };
        let recorded = recorder.keep(Side::Tenant, &warning).await;
        told.insert(pod.uid.clone(), now + recorded.map_or(RETRY_AFTER, |it| it.look_after));
    }
}

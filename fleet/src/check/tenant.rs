//! A tenant's settings cannot be read, so they are told by what its controllers do.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::{coordination::v1::Lease, core::v1::Node};
use serde_json::json;
use sublet_cluster::{Class, Client, Error, Key, Resource, Verb, Write};
use sublet_config::{Pair, Scheduler};
use sublet_syncer::scheduler_lease_key;
use tokio::time::sleep;

use super::report::Checked;

static NODES: Resource = Resource::of::<Node>();
/// The name is fixed, so that a check that was interrupted leaves nothing behind the next.
const PROBE: &str = "sublet-check";
const LOOKS: u32 = 30;
const LOOK_EVERY: Duration = Duration::from_millis(100);
/// Half the shortest grace period that any supported version has by default.
const LONGEST_SAFE_PERIOD: Duration = Duration::from_secs(20);
const SCHEDULER_IS_LIVE_FOR: SignedDuration = SignedDuration::from_mins(1);

pub(super) async fn probe(client: &Client, pair: &Pair, checked: &mut Checked) {
    if pair.scheduler == Scheduler::Super {
        match has_scheduler_at_large(client).await {
            Ok(false) => {}
            Ok(true) => checked.warnings.push(
                "missing permission: patch leases.coordination.k8s.io kube-scheduler in kube-system, so the scheduler that it runs is not kept idle, and pods may show another node than they run on. Apply deploy/rbac/tenant.yaml again".into(),
            ),
            Err(error) => checked.warnings.push(format!("cannot tell whether it runs a scheduler: {error}")),
        }
    }
    let flag = "--controllers=*,-nodelifecycle";
    match has_node_life_cycle_controller(client).await {
        Ok(false) => {}
        Ok(true) if pair.heartbeat && pair.heartbeat_period > LONGEST_SAFE_PERIOD => checked.warnings.push(format!(
            "it runs the node life-cycle controller, which marks its pods NotReady unless its --node-monitor-grace-period is well over the pair's heartbeatPeriod. Give its controller manager {flag}"
        )),
        Ok(true) if pair.heartbeat => checked.warnings.push(format!(
            "it runs the node life-cycle controller, which marks its pods NotReady whenever Sublet is down, and in a long outage may evict some. Give its controller manager {flag}"
        )),
        Ok(true) => checked.problems.push(format!(
            "it runs the node life-cycle controller, and the pair has `heartbeat: false`, so its pods will be marked NotReady. Give its controller manager {flag}"
        )),
        Err(error) => checked.warnings.push(format!("cannot tell whether it runs the node life-cycle controller: {error}")),
    }
}

/// Whether one runs whose Lease Sublet may not take.
async fn has_scheduler_at_large(client: &Client) -> Result<bool, Error> {
    let leases = Resource::of::<Lease>();
    let key = scheduler_lease_key();
    let lease = client.get_json(&leases, &key).await?.unwrap_or_default();
    let renewed = lease["spec"]["renewTime"].as_str().and_then(|it| it.parse::<Timestamp>().ok());
    let is_live =
        renewed.is_some_and(|at| Timestamp::now().duration_since(at) < SCHEDULER_IS_LIVE_FOR);
    Ok(is_live && !client.may_on("patch", &leases.group, &leases.plural, &key).await?)
}

/// Only that controller taints a cordoned node. This one has no room, and is there for a moment.
async fn has_node_life_cycle_controller(client: &Client) -> Result<bool, Error> {
    let key = Key::global(PROBE);
    let send = async |verb| {
        client.write(&Write { resource: NODES.clone(), key: key.clone(), verb }, || true).await
    };
    if let Err(error) = send(Verb::Create(json!({"spec": {"unschedulable": true}}))).await
        && error.class() != Class::AlreadyExists
    {
        return Err(error);
    }
    let mut node = None;
    let mut is_tainted = false;
    for _ in 0..LOOKS {
        node = client.get::<()>(&NODES, &key).await?;
        let json = node.as_ref().and_then(|node| node.json().ok()).unwrap_or_default();
        is_tainted = json["spec"]["taints"]
            .as_array()
            .into_iter()
            .flatten()
            .any(|taint| taint["key"] == "node.kubernetes.io/unschedulable");
        if is_tainted {
            break;
        }
        sleep(LOOK_EVERY).await;
    }
    if let Some(node) = node {
        send(Verb::Delete { uid: node.uid, version: None, grace_seconds: None }).await?;
    }
    Ok(is_tainted)
}

//! A tenant's nodes, and how its pods come to them. Each test has a pool of simulated nodes to itself.

mod devices;
mod like_a_cluster;
mod pool;
mod steering;
mod stock_scheduler;
mod tenants_scheduler;

use std::{collections::BTreeSet, sync::LazyLock, time::Duration};

use crate::harness::*;

const HOSTNAME: &str = "kubernetes.io/hostname";
const ZONE: &str = "topology.kubernetes.io/zone";

/// Its public classes and untainted nodes would reach every other test's tenant.
static FARM: LazyLock<Super> = LazyLock::new(Super::start);

/// Adds nodes with the label `pool`, in two zones by turns.
fn add_pool(pool: &str, size: usize) -> Vec<String> {
    let add = |number: usize| {
        let name = format!("{pool}-{number}");
        FARM.nodes.add(&name, &json!([])).unwrap();
        let labels = json!({"pool": pool, ZONE: format!("zone-{}", number % 2)});
        edit_node(&FARM.plane.api, &name, json!({"metadata": {"labels": labels}}));
        name
    };
    (0..size).map(add).collect()
}

/// With `sublet` not yet running.
fn rig_in(pool: &str, mut setup: Setup) -> Rig {
    setup.pair["nodeSelector"] = json!({"pool": pool});
    Rig::on(&FARM, setup)
}

fn start_in(pool: &str, setup: Setup) -> Rig {
    let mut rig = rig_in(pool, setup);
    rig.run();
    rig
}

fn with_own_scheduler(mut pair: Value) -> Setup {
    pair["scheduler"] = json!("tenant");
    Setup { pair, tenant: Options { scheduler: true, ..Options::default() }, ..Setup::patrolling() }
}

#[track_caller]
fn edit_node(api: &Api, name: &str, patch: Value) {
    eventually("the node", || api.merge(&format!("/nodes/{name}"), &patch));
}

fn node_names(api: &Api) -> Result<Vec<String>> {
    Ok(api.list("/nodes")?.iter().map(|node| name_of(node).into()).collect())
}

fn node_of(pod: &Value) -> &str {
    pod["spec"]["nodeName"].as_str().unwrap_or_default()
}

/// A spec whose one container has these requests and limits.
fn taking(amounts: Value) -> Value {
    let resources = json!({"requests": amounts, "limits": amounts});
    json!({"containers": [{"name": "app", "image": "app:1", "resources": resources}]})
}

/// A pod of super's own, which leaves 1 of the node's 64 cores.
fn fill(node: &str) {
    let mut spec = taking(json!({"cpu": "63"}));
    spec["nodeName"] = json!(node);
    FARM.plane.api.create("default/pods", &pod(&format!("fills-{node}"), spec)).unwrap();
}

/// A workload of the group `apps`, whose pods have its name as their label `app`.
fn deploy(space: &Space, plural: &str, name: &str, replicas: Option<u32>, spec: Value) {
    let labels = json!({"app": name});
    let template = json!({"metadata": {"labels": labels}, "spec": pod("", spec)["spec"]});
    let spec =
        json!({"replicas": replicas, "selector": {"matchLabels": labels}, "template": template});
    space.create(&format!("apps:{plural}"), json!({"metadata": {"name": name}, "spec": spec}));
}

/// The nodes of a workload's pods, sorted, once all of those are Ready.
fn nodes_running(space: &Space, app: &str) -> Result<Vec<String>> {
    let pods = space.tenant.list(&space.up(&format!("pods?labelSelector=app={app}")))?;
    let mut nodes = Vec::new();
    for pod in &pods {
        same(&pod["metadata"]["deletionTimestamp"], &Value::Null)?;
        same(&condition(pod, "Ready")["status"], "True")
            .with_context(|| pod["status"].to_string())?;
        nodes.push(node_of(pod).to_owned());
    }
    nodes.sort();
    Ok(nodes)
}

fn is_unschedulable(space: &Space, name: &str) -> Result<()> {
    let pod = space.original(&format!("pods/{name}"))?;
    same(
        &json!([condition(&pod, "PodScheduled")["reason"], node_of(&pod)]),
        &json!(["Unschedulable", ""]),
    )
}

/// Makes the claim `data`, whose volume will be on the node of its first pod. Returns a pod's `volumes`.
fn late_volume(space: &Space) -> Value {
    let size = json!({"requests": {"storage": "1Gi"}});
    let spec =
        json!({"storageClassName": "late", "accessModes": ["ReadWriteOnce"], "resources": size});
    space.create(CLAIMS, json!({"metadata": {"name": "data"}, "spec": spec}));
    json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}])
}

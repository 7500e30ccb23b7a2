//! Tenants that sleep, and the door before them.

mod callers;
mod causes;
mod door;
mod outages;
mod settings;
mod waiting;
mod wire;

use std::{
    path::{Path, PathBuf},
    process::Command,
    sync::Once,
    thread,
    time::Duration,
};

use sublet_config::PairKey;
use sublet_lab::{ScaledPlane, Sublet, free_port, output_of};

use self::wire::{MuteServer, greet, hello_for};
use crate::harness::*;

const HOST: &str = "acme.tenants.test";
const RECORD: &str = "tenancy.x-k8s.io/sleep";
/// For a pair that only a command puts to sleep.
pub(crate) const NOT_BY_ITSELF: &str = "1h";

fn allow_sleep() {
    static ALLOWED: Once = Once::new();
    ALLOWED.call_once(|| SUPER.plane.allow_sleep().unwrap());
}

/// A rig whose tenant's control plane follows a StatefulSet in super.
pub(crate) struct Sleepy {
    pub plane: ScaledPlane,
    pub rig: Rig,
    /// The door's, as `host:port`.
    address: String,
}

impl Sleepy {
    /// Neither `sublet run` nor the door is running yet.
    pub(crate) fn new(after: &str, setup: Setup) -> Self {
        allow_sleep();
        let mut rig = Rig::new(setup);
        let direct = rig.tenant.sublet_kubeconfig(rig.tenant.server());
        rig.sandbox.write("tenant.kubeconfig", direct).unwrap();
        let address = format!("127.0.0.1:{}", free_port().unwrap());
        rig.config["door"] = json!({"listen": address});
        rig.config["pairs"][0]["sleep"] = json!({
            "after": after, "workload": "tenants/statefulset/{pair}",
            "hosts": [HOST], "tls": rig.tenant.server_keys(),
        });
        let plane = ScaledPlane::start(&SUPER.plane.api, &rig.name, rig.tenant.clone()).unwrap();
        Self { plane, rig, address }
    }

    /// The config of another pair, which is asleep and can never wake.
    pub(crate) fn absent_pair(&self, name: &str) -> Value {
        let mut pair = absent_pair(&self.rig, name);
        pair["sleep"] = json!({"after": "1h", "workload": "tenants/statefulset/{pair}"});
        pair
    }

    pub(crate) fn door(&self) -> Sublet {
        start_door(&self.rig, &self.rig.config)
    }

    /// Takes the pair out of the config, and has a Secret with these labels and this `sleep`
    /// describe it.
    fn discover(&mut self, mut labels: Value, sleep: &Value) {
        let rig = &mut self.rig;
        labels["tenancy.x-k8s.io/pair"] = json!(rig.name);
        let metadata =
            json!({"name": rig.name, "labels": labels, "annotations": {RECORD: sleep.to_string()}});
        let kubeconfig = rig.tenant.sublet_kubeconfig(rig.tenant.server());
        let secret = json!({"metadata": metadata, "stringData": {"value": kubeconfig}});
        SUPER.plane.api.create("tenants/secrets", &secret).unwrap();
        let selector = format!("tenancy.x-k8s.io/pair={}", rig.name);
        rig.config["pairs"] = json!([]);
        rig.config["discovery"] = json!([{"namespace": "tenants", "selector": selector}]);
    }

    fn kubeconfig(&self) -> PathBuf {
        let kubeconfig = self.rig.tenant.kubeconfig_through(&self.address, HOST).unwrap();
        self.rig.sandbox.write(&unique("through-door"), kubeconfig).unwrap()
    }

    /// Through the door.
    fn kubectl_command(&self, args: &[&str]) -> Command {
        let mut kubectl = self.rig.tenant.kubectl_command().unwrap();
        kubectl.env("KUBECONFIG", self.kubeconfig()).args(args);
        kubectl
    }

    #[track_caller]
    pub(crate) fn kubectl(&self, args: &[&str]) -> String {
        output_of(&mut self.kubectl_command(args)).unwrap()
    }

    fn status(&self) -> Result<Value> {
        status_at(self.rig.sublet())
    }

    fn lease(&self) -> String {
        lease_of(&self.rig.name, &self.rig.key)
    }

    fn record(&self) -> Result<Value> {
        record_of(&self.rig)
    }

    /// As another process would.
    fn store(&self, record: &Value) {
        let marks = json!({"metadata": {"annotations": {RECORD: record.to_string()}}});
        SUPER.plane.api.merge(&self.lease(), &marks).unwrap();
    }

    fn is_asleep(&self) -> Result<()> {
        let record = self.record()?;
        same(&(&record["phase"], &record["wanted"]), &(&json!("asleep"), &Value::Null))?;
        same(&(self.plane.replicas()?, self.rig.tenant.server_pids().len()), &(0, 0))
    }

    #[track_caller]
    pub(crate) fn put_to_sleep(&self) {
        self.rig.succeeds(&["sleep", &self.rig.name]);
        eventually("it to be asleep", || self.is_asleep());
    }

    /// Waits until it syncs again, after a wake for this cause.
    #[track_caller]
    pub(crate) fn wakes_for(&self, cause: &str) {
        eventually(cause, || {
            same(&self.record()?["phase"], "awake")?;
            let status = self.status()?;
            same(&[&status["state"], &status["sleep"]["lastWakeCause"]], &["syncing", cause])
        });
    }

    /// A namespace with a Deployment `web` of one pod that is ready.
    fn web(&self) -> Space {
        let space = self.rig.space();
        let labels = json!({"app": "web"});
        let template = json!({"metadata": {"labels": labels}, "spec": pod("", json!({}))["spec"]});
        let spec = json!({"selector": {"matchLabels": labels}, "template": template});
        space.create("apps:deployments", json!({"metadata": {"name": "web"}, "spec": spec}));
        eventually("web", || {
            same(&space.original("apps:deployments/web")?["status"]["availableReplicas"], &1)
        });
        space
    }
}

fn lease_of(lease_name: &str, key: &PairKey) -> String {
    format!("coordination.k8s.io:sublet-system/leases/{lease_name}-sleep-{key}")
}

fn record_in(super_: &Api, lease: &str) -> Result<Value> {
    let lease = super_.get(lease)?;
    Ok(serde_json::from_str(lease["metadata"]["annotations"][RECORD].as_str().context("none")?)?)
}

pub(crate) fn record_of(rig: &Rig) -> Result<Value> {
    record_in(&rig.super_.plane.api, &lease_of(&rig.name, &rig.key))
}

/// Its workload has no replicas, and nothing ever listens at its address.
fn absent_pair(rig: &Rig, name: &str) -> Value {
    ScaledPlane::create_workload(&SUPER.plane.api, name, 0).unwrap();
    let nowhere =
        SUPER.plane.sublet_kubeconfig(&format!("https://127.0.0.1:{}", free_port().unwrap()));
    json!({"name": name, "tenant": {"kubeconfig": rig.sandbox.write(name, nowhere).unwrap()}})
}

fn start_door(rig: &Rig, config: &Value) -> Sublet {
    let door = launch_door(rig, config);
    eventually("the door", || door.get("/readyz"));
    door
}

/// As the user who has only the door's permissions.
fn door_config(rig: &Rig, config: &Value) -> Value {
    let mut config = config.clone();
    let kubeconfig = SUPER.plane.door_kubeconfig(&rig.to_super.url());
    config["supers"]["main"]["kubeconfig"] =
        json!(rig.sandbox.write(&unique("door"), kubeconfig).unwrap());
    config
}

fn launch_door(rig: &Rig, config: &Value) -> Sublet {
    let config = door_config(rig, config);
    let file = rig.sandbox.write(&unique("door"), config.to_string()).unwrap();
    Sublet::start_door(Path::new(BINARY), &rig.sandbox, &file).unwrap()
}

fn status_at(sublet: &Sublet) -> Result<Value> {
    let mut status: Value = serde_json::from_str(&sublet.get("/status")?)?;
    Ok(status["pairs"][0].take())
}

/// The one pod that runs for a namespace.
fn running(space: &Space) -> Result<Value> {
    let mut copies = space.super_.list(&space.down("pods"))?;
    copies.retain(|copy| copy["metadata"]["deletionTimestamp"].is_null());
    same(&copies.len(), &1)?;
    same(&copies[0]["status"]["phase"], "Running")?;
    Ok(copies.remove(0))
}

fn evict(space: &Space, copy: &Value) {
    let name = name_of(copy);
    let eviction =
        json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}});
    space.super_.create(&space.down(&format!("pods/{name}/eviction")), &eviction).unwrap();
}

#[track_caller]
fn is_replaced(space: &Space, old: &Value) -> Value {
    eventually("another pod", || {
        let new = running(space)?;
        ensure!(name_of(&new) != name_of(old), "it is the same");
        Ok(new)
    })
}

/// A pod's copy that has this address.
fn plant_copy(key: &PairKey, address: &str) {
    plant_pod(
        &key.namespace(&unique("pods")),
        json!({"tenancy.x-k8s.io/cluster": key.as_str()}),
        address,
    );
}

fn plant_pod(namespace: &str, labels: Value, address: &str) {
    let api = &SUPER.plane.api;
    api.create("/namespaces", &json!({"metadata": {"name": namespace}})).unwrap();
    let mut copy = pod("web", json!({"schedulerName": "none"}));
    copy["metadata"]["labels"] = labels;
    eventually("a pod", || api.create(&format!("{namespace}/pods"), &copy));
    let status = json!({"status": {"podIP": address, "podIPs": [{"ip": address}]}});
    api.merge(&format!("{namespace}/pods/web/status"), &status).unwrap();
}

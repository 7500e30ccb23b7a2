//! How long the door keeps a caller, and through what.

use std::{fs, io::Read};

use sublet_lab::{Forwarder, kubeconfig, program};

use super::*;

const SLOW_START: Duration = Duration::from_mins(1);
/// A caller that validates has 64 s for the schema, and a busy machine takes some of that. The
/// benchmark `wakes` has it wait the whole minute.
const VALIDATORS_COME_AFTER: Duration = Duration::from_secs(10);
const POD: &str = "127.17.1.1";

/// kubectl with what a pod has: an address that is no server name, the CA and its account's token.
fn as_in_cluster(sleepy: &Sleepy, service: &Forwarder) -> Command {
    let tenant = &sleepy.rig.tenant;
    let token = tenant.kubectl(&["create", "token", "default"]).unwrap();
    let access = kubeconfig(&format!("https://{}", service.address()), tenant.ca(), token.trim());
    let mut kubectl = tenant.kubectl_command().unwrap();
    kubectl.env("KUBECONFIG", sleepy.rig.sandbox.write("in-cluster", access).unwrap());
    kubectl.args(["auth", "whoami"]);
    kubectl
}

#[test]
fn kubectl_helm_and_a_pod_wait_out_a_wake_of_a_minute_and_a_write_is_made_once() {
    let mut sleepy = Sleepy::new(NOT_BY_ITSELF, Setup::default());
    // It decides when the server seems ready, however long the real start takes.
    let server = sleepy.rig.tenant.server().trim_start_matches("https://");
    let way_in = Forwarder::start("127.0.0.1", server).unwrap();
    sleepy.rig.config["pairs"][0]["sleep"]["direct"] = json!(way_in.address());
    sleepy.rig.run();
    plant_copy(&sleepy.rig.key, POD);
    let service = Forwarder::start(POD, &sleepy.address).unwrap();
    let in_cluster = as_in_cluster(&sleepy, &service);
    let door = sleepy.door();
    // Fills kubectl's cache of what the server has, but for the caller with a cache of its own.
    sleepy.kubectl(&["get", "configmaps"]);
    sleepy.put_to_sleep();
    sleepy.rig.stop();
    way_in.set_open(false);

    let files = &sleepy.rig.sandbox;
    let large = files.write("large", "x".repeat(900_000)).unwrap();
    let large = format!("--from-file={}", large.display());
    let cold_cache = format!("--cache-dir={}", files.path("cold").display());
    let mut helm = Command::new(program("helm").unwrap());
    helm.env_clear().env("HOME", files.path("")).env("KUBECONFIG", sleepy.kubeconfig()).arg("list");
    let callers = [
        sleepy.kubectl_command(&["get", "configmaps"]),
        sleepy.kubectl_command(&["get", "configmaps", &cold_cache]),
        sleepy.kubectl_command(&["create", "configmap", "large", &large]),
        helm,
        in_cluster,
    ];
    let validators = ["apply", "create"].map(|verb| {
        let manifest = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": verb}});
        let file = files.write(&format!("{verb}.json"), manifest.to_string()).unwrap();
        sleepy.kubectl_command(&[verb, "--filename", file.to_str().unwrap()])
    });
    thread::scope(|scope| {
        let call = |mut caller: Command| scope.spawn(move || output_of(&mut caller).unwrap());
        let callers = callers.map(call);
        thread::sleep(VALIDATORS_COME_AFTER);
        let validators = validators.map(call);
        thread::sleep(SLOW_START.saturating_sub(VALIDATORS_COME_AFTER));
        let has_any_ended =
            callers.iter().chain(&validators).any(thread::ScopedJoinHandle::is_finished);
        way_in.set_open(true);
        assert!(!has_any_ended);
    });

    let made = sleepy.rig.tenant.api.list("default/configmaps").unwrap();
    let names: Vec<_> = made.iter().map(name_of).collect();
    assert_eq!(names, ["apply", "create", "kube-root-ca.crt", "large"]);
    assert!(door.metric("sublet_door_connections_total", &["result=redirected"]).unwrap() > 0);
    let admin: Value = serde_json::from_slice(&fs::read(sleepy.kubeconfig()).unwrap()).unwrap();
    assert!(!door.log().contains(admin["users"][0]["user"]["token"].as_str().unwrap()));
}

#[test]
fn the_door_follows_its_config_outlasts_super_and_a_command_cuts_its_callers() {
    let mut sleepy = Sleepy::new("5s", Setup { pair: json!({"paused": true}), ..Setup::default() });
    sleepy.rig.launch(&[]);
    settles("a pause to keep it awake", || {
        same(&sleepy.status()?["sleep"]["keptAwakeBy"], "paused")
    });
    sleepy.rig.stop();
    sleepy.rig.config["pairs"][0]["paused"] = json!(false);
    let version = || output_of(&mut sleepy.kubectl_command(&["get", "--raw=/version"]));

    let mut config = door_config(&sleepy.rig, &sleepy.rig.config);
    config["pairs"][0]["sleep"]["hosts"] = json!(["another.tenants.test"]);
    let file = sleepy.rig.sandbox.write("door.yaml", config.to_string()).unwrap();
    let mut door = Sublet::start_door(Path::new(BINARY), &sleepy.rig.sandbox, &file).unwrap();
    eventually("the door", || door.get("/readyz"));
    assert!(version().is_err() && door.log().contains("a caller has no tenant here"));
    config["pairs"][0]["sleep"]["hosts"] = json!([HOST]);
    sleepy.rig.sandbox.write("door.yaml", config.to_string()).unwrap();
    eventually("the new host", version);

    sleepy.rig.to_super.inject(|_| Some(Fault::Drop));
    sleepy.rig.to_super.cut_watches("");
    consistently("the way in, with super down", Duration::from_secs(4), version);
    sleepy.rig.to_super.heal();

    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let autoscaler =
        json!({"metadata": {"name": "web"}, "spec": {"scaleTargetRef": target, "maxReplicas": 2}});
    let api = &sleepy.rig.tenant.api;
    api.create("autoscaling:default/horizontalpodautoscalers", &autoscaler).unwrap();
    let server = MuteServer::new();
    config["pairs"][0]["sleep"]["direct"] = json!(server.address());
    config["pairs"][0]["sleep"]["hosts"] = json!(["mute.tenants.test"]);
    sleepy.rig.sandbox.write("door.yaml", config.to_string()).unwrap();
    eventually("the old host to go", || version().err().context("it is served"));
    let hello = hello_for("mute.tenants.test");
    let mut caller = greet(&sleepy.address, &hello);
    let _passed = server.accept(&hello);
    let said = sleepy.rig.prepare(&["sleep", &sleepy.rig.name]).output().unwrap();
    let warning = String::from_utf8(said.stderr).unwrap();
    assert!(said.status.success() && warning.contains("default/web"), "{warning}");
    assert_eq!(caller.read(&mut [0]).unwrap(), 0);
    settles("the sleep", || sleepy.is_asleep());
    assert!(door.stop().unwrap().success());
}

//! Why is my pod not running?

use super::status;
use crate::harness::*;

fn explain(space: &Space, object: &str, namespace: &str) -> Result<Value> {
    let (_, output) =
        SHARED.command(&["explain", &SHARED.name, object, "-n", namespace, "-o", "json"]);
    serde_json::from_str(&output).with_context(|| format!("{object} in {}: {output}", space.name))
}

#[test]
fn explain_and_status_say_why_a_pod_waits_was_dropped_or_is_not_scheduled() {
    let space = space();
    space.super_.create(&space.down("secrets"), &json!({"metadata": {"name": "taken"}})).unwrap();
    space
        .create("secrets", json!({"metadata": {"name": "taken"}, "data": {"key": "aHVudGVyMg=="}}));
    let reader =
        json!({"name": "app", "image": "app:1", "envFrom": [{"secretRef": {"name": "taken"}}]});
    space.create("pods", pod("waiter", json!({"containers": [reader]})));
    space.create("pods", pod("host", json!({"hostNetwork": true})));
    space.create("pods", pod("picky", json!({"nodeSelector": {"no": "such-node"}})));
    eventually("the refusal and the scheduler", || {
        space
            .warning("host", "SyncRefused")
            .and(space.events("picky", "FailedScheduling")?.pop().context("none"))
    });

    let waiter = explain(&space, "po/waiter", &space.name).unwrap();
    assert_eq!(
        json!([
            waiter["state"],
            waiter["copy"]["uid"],
            waiter["cause"]["kind"],
            waiter["cause"]["state"]
        ]),
        json!(["waiting", null, "Secret", "dropped"])
    );
    let host = SHARED.succeeds(&["explain", &SHARED.name, "Pod/host", "-n", &space.name]);
    assert!(
        host.starts_with(&format!("Pod {}/host: dropped", space.name))
            && host.contains("violates PodSecurity"),
        "{host}"
    );
    let picky = explain(&space, "pods/picky", &space.copy_name).unwrap();
    assert_eq!(
        json!([picky["state"], picky["original"]["namespace"]]),
        json!(["synced", space.name])
    );
    assert!(picky["reports"].to_string().contains("PodScheduled: Unschedulable"), "{picky}");
    assert_eq!(
        explain(&space, "cm/tenant-kube-root-ca.crt", &space.copy_name).unwrap()["original"]["name"],
        "kube-root-ca.crt"
    );
    let codes = ["pod/none", "deployment/web"]
        .map(|object| SHARED.command(&["explain", &SHARED.name, object]).0);
    assert_eq!(codes, [1, 2]);

    let pair = status(SHARED.sublet()).unwrap()["pairs"][0].take();
    let listed = |list: &str| {
        elements(&pair[list])
            .iter()
            .filter(|it| it["namespace"] == space.name)
            .map(|it| it["name"].clone())
            .collect::<Value>()
    };
    assert_eq!(
        json!([listed("dropped"), listed("waiting")]),
        json!([["host", "taken"], ["waiter"]])
    );
    let table =
        sublet(&SHARED.sandbox.path(""), &["status", "--server", SHARED.sublet().address()]);
    let table = String::from_utf8(table.stdout).unwrap();
    assert!(table.starts_with("PAIR") && table.contains("Waiting for Secret \"taken\""), "{table}");
}

#[test]
fn a_diff_names_a_secrets_keys_and_never_its_data() {
    let mut rig = Rig::start(Setup::default());
    let space = rig.space();
    space.create("secrets", json!({"metadata": {"name": "app"}, "data": {"key": "aHVudGVyMg=="}}));
    space.config_map("app", "old");
    eventually("the copies", || {
        space.is_synced("secrets/app").and(space.is_synced("configmaps/app"))
    });
    rig.stop();
    space.edit("secrets/app", json!({"data": {"key": "aHVudGVyMw=="}}));
    space.edit("configmaps/app", json!({"data": {"key": "new"}}));
    let [secret, config_map] = ["secret/app", "cm/app"]
        .map(|object| rig.succeeds(&["explain", &rig.name, object, "-n", &space.name]));
    assert!(config_map.contains(r#"data.key in super: "old" -> "new""#), "{config_map}");
    assert!(
        secret.contains("pending") && secret.contains("data.key") && !secret.contains("aHVudGVy"),
        "{secret}"
    );
    assert_eq!(space.copy("configmaps/app")["data"]["key"], "old");
}

/// Its tenants are on loopback, a rig has no gateway, and other tests make classes.
#[track_caller]
fn assert_only_warns_of_the_lab(rig: &Rig) {
    let report = rig.succeeds(&["check"]);
    let is_of_lab = |line: &str| {
        ["tenant.address", "no gateway", "no pod could", "Class is"]
            .iter()
            .any(|it| line.contains(it))
    };
    assert!(report.lines().filter(|line| line.contains("warning")).all(is_of_lab), "{report}");
}

#[test]
fn check_names_a_live_scheduler_a_node_life_cycle_controller_and_an_unreachable_gateway() {
    let unmonitored =
        Options { controller_flags: vec!["--controllers=*,-nodelifecycle"], ..Options::default() };
    let mut calm = Rig::new(Setup {
        tenant: unmonitored,
        pair: json!({"heartbeat": false, "hardened": true}),
        ..Setup::default()
    });
    assert_only_warns_of_the_lab(&calm);
    let lease = json!({"metadata": {"name": "kube-scheduler"}, "spec": {"renewTime": format!("{:.6}", jiff::Timestamp::now())}});
    calm.tenant.api.create("coordination.k8s.io:kube-system/leases", &lease).unwrap();
    assert_only_warns_of_the_lab(&calm);
    let as_released =
        json!([{"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["get"]}]);
    let role = "rbac.authorization.k8s.io:kube-system/roles/sublet-check";
    calm.tenant.api.merge(role, &json!({"rules": as_released})).unwrap();
    calm.config["pairs"][0]["dnsService"] = json!("kube-system/kube-dns");
    assert!(calm.succeeds(&["check"]).contains("warning: it has a dnsService and no serviceRange"));
    calm.config["gateway"] = json!({"address": "127.0.0.1:1"});
    calm.config["pairs"][0]["quota"] = json!({"cpu": 1, "requests.cpus": 1, "count/ingresses": 1, "count/ingresses.networking.k8s.io": 1, "secrets": 1});
    calm.config["pairs"][0]["nodeSelector"] = json!({"pool": "typo"});
    calm.config["pairs"][0]["priorityClass"] = json!("nope");
    let report = calm.succeeds(&["check"]);
    assert!(report.contains("no node matches pool=typo") && report.contains("lacks \"nope\""));
    let idle: Vec<_> = report
        .lines()
        .filter_map(|line| line.split_once("its quota on ")?.1.split('"').nth(1))
        .collect();
    assert_eq!(idle, ["count/ingresses", "requests.cpus"]);
    assert!(
        report.contains("the scheduler that it runs is not kept idle")
            && report.contains("warning: 127.0.0.1:1 is unreachable"),
        "{report}"
    );
    assert_eq!(calm.tenant.api.list("/nodes").unwrap().len(), 0);

    calm.sandbox
        .write("tenant.kubeconfig", SHARED.tenant.sublet_kubeconfig(SHARED.tenant.server()))
        .unwrap();
    calm.config["pairs"][0]["name"] = json!(SHARED.name);
    let report = eventually("the stock tenant's controller", || {
        Some(calm.command(&["check", "-o", "json"])).filter(|(code, _)| *code == 1).context("ok")
    })
    .1;
    assert!(
        report.contains("node life-cycle controller, and the pair has `heartbeat: false`"),
        "{report}"
    );
    calm.config["pairs"][0]["heartbeat"] = json!(true);
    calm.config["pairs"][0]["heartbeatPeriod"] = json!("1m");
    eventually("a word on the period", || {
        let (_, report) = calm.command(&["check"]);
        report.contains("well over the pair's heartbeatPeriod").then_some(()).context(report)
    });
}

#[test]
fn completions_know_the_commands() {
    let script =
        String::from_utf8(sublet(&std::env::temp_dir(), &["completions", "bash"]).stdout).unwrap();
    assert!(script.contains("explain") && script.contains("--keep-volumes"), "{script}");
}

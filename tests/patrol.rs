//! The patroller repairs what happened while nobody watched.

use std::{collections::BTreeSet, time::Instant};

use crate::harness::*;

/// Stops `sublet`, and makes one of each finding in both directions.
fn neglect(rig: &mut Rig) -> Space {
    let space = rig.space();
    for name in ["orphan", "mismatch", "drift"] {
        space.config_map(name, "v");
    }
    for name in ["lost", "stale"] {
        space.run(pod(name, json!({"automountServiceAccountToken": false, "nodeName": "node-a"})));
    }
    settles("the copies", || {
        ["orphan", "mismatch", "drift"]
            .iter()
            .try_for_each(|name| space.is_synced(&format!("configmaps/{name}")).map(drop))
    });
    rig.stop();
    space.config_map("missing", "v");
    space.delete("configmaps/orphan");
    space.delete("configmaps/mismatch");
    space.config_map("mismatch", "new");
    space.edit_copy("configmaps/drift", json!({"data": {"key": "tampered"}}));
    space.super_.delete_with(&space.down("pods/lost"), &json!({"gracePeriodSeconds": 0})).unwrap();
    space.edit("pods/stale/status", json!({"status": {"message": "forged"}}));
    space
        .tenant
        .patch("/nodes/node-a/status", &json!({"status": {"capacity": {"cpu": "1"}}}))
        .unwrap();
    space
}

fn is_repaired(space: &Space) -> Result<()> {
    for (name, value) in [("missing", "v"), ("mismatch", "new"), ("drift", "v")] {
        same(&space.is_synced(&format!("configmaps/{name}"))?["data"]["key"], value)?;
    }
    gone(&space.super_, &space.down("configmaps/orphan"))
        .and(gone(&space.tenant, &space.up("pods/lost")))?;
    same(&space.original("pods/stale")?["status"]["message"], &Value::Null)?;
    same(&space.tenant.get("/nodes/node-a")?["status"]["capacity"]["cpu"], "64")
}

#[test]
fn the_first_patrol_repairs_every_kind_of_finding_and_logs_each_deletion() {
    let mut rig = Rig::start(Setup::default());
    let space = neglect(&mut rig);
    rig.launch(&["--log-format=json"]);
    settles("the repairs", || is_repaired(&space));
    for finding in ["missing", "orphan", "uid_mismatch", "drift"] {
        let labels = ["kind=ConfigMap", &format!("finding={finding}")];
        assert_eq!(
            [
                rig.metric("sublet_patrol_findings", &labels),
                rig.metric("sublet_patrol_repairs_total", &labels)
            ],
            [1, 1],
            "{finding}"
        );
    }
    assert_eq!(rig.metric("sublet_sync_total", &["result=retried"]), 0);
    let lines: Vec<Value> =
        rig.sublet().log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let deletions = lines.iter().filter(|line| line["message"] == "deleted");
    let mut reasons: Vec<_> = deletions
        .map(|line| format!("{} {}", line["kind"], line["reason"]).replace('"', ""))
        .collect();
    reasons.sort();
    let expected = [
        "ConfigMap its original is gone",
        "ConfigMap its original was replaced by one with another UID",
        "Pod its copy is lost, and a started pod never runs again",
    ];
    assert_eq!(reasons, expected);
}

#[test]
fn a_dry_run_shows_what_a_patrol_then_does_and_writes_nothing() {
    let mut rig = Rig::start(Setup::default());
    let space = neglect(&mut rig);
    let patrol = |flags: &[&str]| {
        let (code, output) = rig.command(&[&["patrol", "-o", "json"], flags].concat());
        assert_eq!(code, 0, "{output}");
        let report: Value = serde_json::from_str(&output).unwrap();
        let line = |f: &Value| {
            format!("{} {} {} {}", f["kind"], f["name"], f["finding"], f["repaired"])
                .replace('"', "")
        };
        elements(&report["pairs"][0]["findings"]).iter().map(line).collect::<Vec<_>>()
    };
    let found = [
        "Node node-a drift",
        "ConfigMap drift drift",
        "ConfigMap mismatch uid_mismatch",
        "ConfigMap missing missing",
        "ConfigMap orphan orphan",
        "Pod lost missing",
        "Pod stale drift",
    ];
    rig.forget_requests();
    assert_eq!(patrol(&["--dry-run"]), found.map(|line| format!("{line} false")));
    assert!(
        rig.command(&["patrol", "--dry-run"]).1.contains("delete in super: its original is gone")
    );
    assert!(!rig.requests().iter().any(|exchange| exchange.request.is_write()));
    assert_eq!(patrol(&[]), found.map(|line| format!("{line} true")));
    is_repaired(&space).unwrap();
    assert_eq!(patrol(&[]), [""; 0]);
}

#[test]
fn a_namespace_recreated_unseen_keeps_its_copy_and_has_its_contents_judged_one_by_one() {
    let mut rig = Rig::start(Setup::default());
    let space = rig.space();
    space.config_map("old", "v");
    space.copy("configmaps/old");
    let original = format!("/namespaces/{}", space.name);
    let copy = format!("/namespaces/{}", space.copy_name);
    let before = space.super_.get(&copy).unwrap();
    rig.stop();
    space.tenant.delete(&original).unwrap();
    eventually("the namespace to go", || gone(&space.tenant, &original));
    let space = rig.space_named(&space.name);
    rig.run();
    settles("the same copy with new marks", || {
        let now = space.super_.get(&copy)?;
        same(
            &json!([uid(&now), now["metadata"]["annotations"][UID_MARK]]),
            &json!([uid(&before), uid(&space.tenant.get(&original)?)]),
        )?;
        gone(&space.super_, &space.down("configmaps/old"))
    });
}

#[test]
fn an_idle_tenant_gets_eight_requests_a_patrol_and_each_of_its_watches_has_its_turn() {
    let unmonitored =
        Options { controller_flags: vec!["--controllers=*,-nodelifecycle"], ..Options::default() };
    let pair = json!({"heartbeat": false});
    // What other tests make public would reach a tenant of the shared super.
    let super_ = Super::of_one_test();
    let mut rig = Rig::on(super_, Setup { pair, tenant: unmonitored, ..Setup::patrolling() });
    let gateway = format!("127.0.0.1:{}", sublet_lab::free_port().unwrap());
    rig.config["gateway"] = json!({"listen": gateway, "address": gateway});
    rig.run();
    // Being the first on its super, it had to make its namespace.
    let log = rig.sublet().log();
    assert!(
        !log.lines().any(|it| it.contains("hold a Lease") && it.contains("not found")),
        "{log}"
    );
    rig.assert_quiet();
    let patrols = || rig.metric("sublet_patrol_runs_total", &["result=ok"]);
    let before = patrols();
    let started = Instant::now();
    rig.forget_requests();
    rig.patrol_every_watch();
    let log = rig.to_tenant.log();
    let begun = patrols() - before + 1;
    let periods = started.elapsed().as_secs() + 1;

    let collection = |path: &str| path.split('?').next().unwrap().to_owned();
    let (probes, others): (Vec<_>, Vec<_>) =
        log.iter().map(|exchange| &exchange.request).partition(|request| request.is_probe());
    let [probes, others] = [probes, others]
        .map(|requests| requests.iter().map(|it| it.path.as_str()).collect::<Vec<_>>());
    assert!(probes.len() as u64 <= 4 * begun, "{probes:#?}");
    // Most of these have timers of their own, with the patrol's period.
    let others: Vec<_> = others.into_iter().filter(|it| !it.contains("watch=true")).collect();
    assert!(others.len() as u64 <= 4 * (periods + 1), "{others:#?}");
    assert!(BTreeSet::from_iter(&others).len() <= 4, "{others:#?}");
    let probed: BTreeSet<_> = probes.into_iter().map(collection).collect();
    for watch in rig.to_tenant.open_watches() {
        assert!(probed.contains(&collection(&watch)), "{watch} is not in {probed:#?}");
        let seconds: u32 = watch
            .split('&')
            .find_map(|it| it.strip_prefix("timeoutSeconds=")?.parse().ok())
            .unwrap();
        assert!(seconds <= 360, "{watch}");
    }
    rig.end_with_its_super();
}

#[test]
fn a_report_names_the_nodes_that_are_to_be_shown_and_says_if_the_pair_is_paused() {
    let mut rig = Rig::start(Setup { pair: json!({"nodes": {"atLeast": 0}}), ..Setup::default() });
    rig.stop();
    rig.change_pair(json!({"nodes": {"atLeast": 1}, "paused": true}));
    let report: Value = serde_json::from_str(&rig.succeeds(&["patrol", "-o", "json"])).unwrap();
    let findings = elements(&report["pairs"][0]["findings"]);
    let node = findings.iter().find(|it| it["kind"] == "Node").unwrap();
    assert_eq!(json!([node["repaired"], node["problem"]]), json!([false, "the pair is paused"]));
    assert_ne!(node["name"], "kube-system");
}

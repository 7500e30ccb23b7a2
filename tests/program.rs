//! The command line, the routes and the documented permissions.

use std::{collections::BTreeSet, fs};

use sublet_syncer::{Side, gateway_permissions, permissions, recovery_permissions};

use crate::harness::*;

#[test]
fn a_bad_config_exits_2_with_the_file_the_line_and_what_was_expected() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(
        folder.path().join("bad.yaml"),
        "version: 1\nsupers:\n  main: {}\npatrol:\n  perod: 1s\n",
    )
    .unwrap();
    for command in [&["run"][..], &["check", "--offline"], &["patrol"]] {
        let output = sublet(folder.path(), &[command, &["--config", "bad.yaml"]].concat());
        let said = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert!(
            said.starts_with("error: bad.yaml:5: ")
                && said.contains("perod")
                && said.contains("period"),
            "{said}"
        );
    }
    assert_eq!(sublet(folder.path(), &["run"]).status.code(), Some(2));
}

#[test]
fn check_passes_with_the_documented_permissions_and_names_a_server_that_is_down() {
    let rig = Rig::new(Setup { direct: true, ..Setup::default() });
    let report = rig.succeeds(&["check"]);
    let verdicts: Vec<_> = report.lines().filter(|line| !line.starts_with("  warning")).collect();
    let pair = format!("pair {}: ok", rig.name);
    assert_eq!(verdicts, ["config: ok (1 super and 1 pair)", "super main: ok", &pair]);
    rig.tenant.stop();
    let (code, report) = rig.command(&["check"]);
    assert!(code == 1 && report.contains(rig.tenant.server()), "{report}");
    assert_eq!(rig.command(&["check", "--offline"]).0, 0);
}

/// What a pair has use for with the gateway, DNS and sleep.
fn with_every_feature() -> Vec<(sublet_syncer::Permission, &'static str)> {
    let folder = tempfile::tempdir().unwrap();
    for (name, port) in [("super", 1), ("tenant", 2)] {
        let kubeconfig = sublet_lab::kubeconfig(&format!("https://127.0.0.1:{port}"), "", "token");
        fs::write(folder.path().join(name), kubeconfig).unwrap();
    }
    let config = json!({
        "version": 1,
        "gateway": {"address": "127.0.0.1:3"},
        "supers": {"main": {"kubeconfig": "super", "dns": {"address": "192.0.2.53"}}},
        "pairs": [{
            "name": "acme", "tenant": {"kubeconfig": "tenant"},
            "sleep": {"after": "1h", "workload": "tenants/statefulset/acme"},
        }],
    });
    let file = folder.path().join("sublet.yaml");
    fs::write(&file, config.to_string()).unwrap();
    let config = sublet_config::Config::load(&file).unwrap();
    sublet_syncer::feature_permissions(&config.pairs[0], &config.supers[0])
}

#[test]
fn the_documented_roles_grant_exactly_what_is_needed() {
    for (side, file) in [
        (Side::Super, include_str!("../deploy/rbac/super.yaml")),
        (Side::Tenant, include_str!("../deploy/rbac/tenant.yaml")),
    ] {
        let mut granted = BTreeSet::new();
        for rule in serde_saphyr::from_multiple::<Value>(file)
            .unwrap()
            .iter()
            .flat_map(|role| elements(&role["rules"]))
        {
            for resource in elements(&rule["resources"]) {
                granted.extend(
                    elements(&rule["verbs"])
                        .iter()
                        .map(|verb| format!("{verb} {resource} {}", rule["apiGroups"][0])),
                );
            }
        }
        let optional = sublet_syncer::optional_permissions(&sublet_config::Kinds::default());
        let optional =
            optional.into_iter().chain(with_every_feature()).map(|(permission, _)| permission);
        let needed = permissions(side)
            .into_iter()
            .chain(recovery_permissions(side))
            .chain(gateway_permissions(side))
            .chain(optional.filter(|permission| permission.side == side))
            .flat_map(|p| {
                p.verbs
                    .clone()
                    .into_iter()
                    .map(move |verb| format!("{verb:?} {:?} {:?}", p.resource, p.group))
            });
        // No request of Sublet's needs it, but for one kind of admission.
        granted.retain(|permission| !permission.contains("updatepsa"));
        assert_eq!(granted, needed.collect());
    }
}

#[test]
fn the_routes_answer_with_the_metrics_of_the_contract() {
    let space = space();
    space.run(pod("web", json!({})));
    let sublet = SHARED.sublet();
    assert_eq!([sublet.get("/healthz").unwrap(), sublet.get("/readyz").unwrap()], ["ok\n", "ok\n"]);
    for (name, labels) in [
        ("sublet_sync_total", &["kind=Pod", "direction=up", "result=ok"][..]),
        ("sublet_sync_duration_seconds_count", &["direction=down"]),
        ("sublet_queue_wait_seconds_count", &["direction=up"]),
        ("sublet_pair_state", &["state=syncing"]),
        ("sublet_patrol_last_success_timestamp_seconds", &[]),
        ("sublet_patrol_duration_seconds_count", &[]),
        ("sublet_tasks", &[]),
        ("sublet_patrol_repairs_total", &["kind=Namespace", "finding=missing"]),
    ] {
        assert!(sublet.metric(name, labels).unwrap() > 0, "{name}");
    }
    let metrics = sublet.get("/metrics").unwrap();
    assert!(
        metrics.contains(&format!("sublet_queue_depth{{pair={:?}}}", SHARED.name))
            && !metrics.contains(&space.name)
    );
}

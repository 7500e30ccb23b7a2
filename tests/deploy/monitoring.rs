//! The alert rules and the dashboard, against Prometheus's own programs.

use std::{
    collections::BTreeSet,
    io::{Write, stderr},
    path::Path,
};

use sublet_lab::{Caller, Prometheus, Sublet, free_port, promtool};

use super::*;
use crate::sleep::{NOT_BY_ITSELF, Sleepy};

const RULES: &str = "deploy/charts/sublet/monitoring/alerts.yaml";
const RULE_TESTS: &str = "deploy/alerts.test.yaml";

/// One field of every element of the list `inner` in every element of the list `outer`.
fn gather(file: &str, [outer, inner, field]: [&str; 3]) -> BTreeSet<String> {
    let document: Value = serde_saphyr::from_str(&read(file)).unwrap();
    let found = elements(&document[outer]).iter().flat_map(|group| elements(&group[inner]));
    let found: BTreeSet<_> =
        found.map(|element| element[field].as_str().unwrap().to_owned()).collect();
    assert!(!found.is_empty(), "{file}");
    found
}

#[test]
fn every_alert_is_documented_and_fires_when_it_should_and_only_then() {
    let alerts = gather(RULES, ["groups", "rules", "alert"]);
    assert_eq!(alerts, gather(RULE_TESTS, ["tests", "alert_rule_test", "alertname"]));
    let manual = read("docs/monitoring.md");
    assert_eq!(alerts.iter().find(|alert| !manual.contains(&format!("`{alert}`"))), None);
    let Some(promtool) = promtool().unwrap() else {
        // Written directly, as the test runner would hide `eprintln!`.
        return writeln!(
            stderr(),
            "SKIPPED {RULE_TESTS}: there is no promtool, and no apt-get to get it"
        )
        .unwrap();
    };
    for args in [["check", "rules", RULES], ["test", "rules", RULE_TESTS]] {
        output_of(Command::new(&promtool).current_dir(checkout::path("")).args(args)).unwrap();
    }
}

/// The vector selectors in an expression, such as `sublet_pair_state{state="held"}`.
fn selectors(expression: &str) -> impl Iterator<Item = &str> {
    expression.match_indices("sublet_").map(|(start, _)| {
        let rest = &expression[start..];
        let name = rest.find(|c: char| !c.is_ascii_lowercase() && c != '_').unwrap_or(rest.len());
        &rest[..if rest[name..].starts_with('{') { rest.find('}').unwrap() + 1 } else { name }]
    })
}

/// Has `sublet` meet one of everything that a panel or an alert is about.
fn stir(rig: &Rig, gateway: &str) {
    let counts = |name, label| {
        eventually(label, || (rig.metric(name, &[label]) > 0).then_some(()).context("none"));
    };
    let space = rig.space();
    space.run(pod("web", json!({})));
    space.create("pods", pod("refused", json!({"hostNetwork": true})));
    let stranger = format!("gone-{}", rig.key);
    let marks = json!({"tenancy.x-k8s.io/cluster": stranger, "tenancy.x-k8s.io/namespace": "shop"});
    let metadata =
        json!({"name": format!("{stranger}-shop"), "labels": marks, "annotations": marks});
    space.super_.create("/namespaces", &json!({"metadata": metadata})).unwrap();

    // Simulated nodes have no kubelet, so super answers with an error of its own.
    let identity = rig.tenant.authority.client("api-server", "system:masters").unwrap();
    let caller = Caller { address: gateway, server_name: "127.0.0.1", identity: Some(&identity) };
    assert_eq!(
        caller.send("GET", &format!("/containerLogs/{}/web/app", space.name), &[]).unwrap().0,
        500
    );

    space.store("data");
    eventually("the claim to vanish", || space.vanish("data"));

    rig.to_super.inject(|request| request.mentions("\"unlucky\"").then_some(Fault::Drop));
    space.config_map("unlucky", "1");
    counts("sublet_sync_total", "result=retried");
    rig.to_super.heal();
    rig.to_tenant
        .inject(|request| request.path.ends_with("/kube-system").then_some(Fault::Status(500)));
    counts("sublet_patrol_runs_total", "result=failed");
    rig.to_tenant.heal();
}

#[test]
fn every_query_of_the_dashboard_and_every_selector_of_an_alert_finds_data_in_a_real_prometheus() {
    let setup = Setup { pair: json!({"quota": {"pods": 10}}), ..Setup::patrolling() };
    let mut sleepy = Sleepy::new(NOT_BY_ITSELF, setup);
    let absent = sleepy.absent_pair(&format!("{}-asleep", sleepy.rig.name));
    let rig = &mut sleepy.rig;
    rig.config["pairs"].as_array_mut().unwrap().push(absent);
    let through_proxy = rig.tenant.sublet_kubeconfig(&rig.to_tenant.url());
    rig.sandbox.write("tenant.kubeconfig", through_proxy).unwrap();
    let gateway = format!("127.0.0.1:{}", free_port().unwrap());
    rig.config["gateway"] = json!({"listen": gateway, "address": gateway});
    let dns =
        json!({"address": "192.0.2.53", "listen": "127.0.0.1:0", "upstreams": ["127.0.0.1:1"]});
    rig.config["supers"]["main"]["dns"] = dns;
    rig.run();
    let dns =
        Sublet::start_dns(Path::new(env!("CARGO_BIN_EXE_sublet")), &rig.sandbox, &[]).unwrap();
    let door = sleepy.door();
    let rig = &sleepy.rig;
    let scraped = [rig.sublet().address(), dns.address(), door.address()];
    let prometheus = Prometheus::start(&scraped).unwrap();
    let finds = |query: &str| {
        let samples = prometheus.query(query)?;
        ensure!(samples.iter().any(|sample| sample["value"][1] != "NaN"), "no data for {query}");
        Ok(samples)
    };
    eventually("a scrape from before the wake", || finds("sublet_wakes_total"));
    let space = rig.space();
    sleepy.put_to_sleep();
    eventually("the syncer to see it", || rig.is_in_state("asleep"));
    space.super_.delete(&space.down("configmaps/tenant-kube-root-ca.crt")).unwrap();
    sleepy.wakes_for("copy");
    stir(rig, &gateway);

    let dashboard: Value =
        serde_json::from_str(&read("deploy/charts/sublet/monitoring/dashboard.json")).unwrap();
    let targets: Vec<_> = elements(&dashboard["panels"])
        .iter()
        .flat_map(|panel| elements(&panel["targets"]))
        .collect();
    assert!(targets.len() > 20);
    for target in targets {
        let query = target["expr"]
            .as_str()
            .unwrap()
            .replace("$pair", &format!("{}.*", rig.name))
            .replace("$__rate_interval", "10m");
        let samples = eventually("a panel", || finds(&query));
        for label in target["legendFormat"].as_str().unwrap_or_default().split("{{").skip(1) {
            assert!(
                samples[0]["metric"][label.split("}}").next().unwrap()].is_string(),
                "{query} lacks {label}"
            );
        }
    }
    let choices = dashboard["templating"]["list"][1]["query"].as_str().unwrap();
    let (metric, label) =
        choices.trim_start_matches("label_values(").trim_end_matches(')').split_once(", ").unwrap();
    assert!(finds(metric).unwrap().iter().any(|sample| sample["metric"][label] == rig.name));

    for rule in gather(RULES, ["groups", "rules", "expr"]) {
        // Only the tenant chart gives those, and `real_node::life_cycle` finds them.
        let is_charts =
            |it: &&str| it.starts_with("sublet_backup") || it.starts_with("sublet_certificate");
        for selector in selectors(&rule).filter(|it| !is_charts(it)) {
            eventually("an alert's series", || finds(selector));
        }
    }
}

//! `hardened: true`, with no other key.

use sublet_lab::free_port;

use super::*;

const API_PORT: u16 = 6443;

/// Its tenant's address is the name of a Service in super, as the tenant chart's is.
static HARDENED: LazyLock<Rig> = LazyLock::new(|| {
    let pair = json!({"hardened": true, "allow": {"domains": ["{pair}.test"]}, "tenant": {"address": "hardened.default.svc"}});
    let mut rig = Rig::on(&EDGE, Setup { pair, ..Setup::default() });
    let gateway = format!("127.0.0.1:{}", free_port().unwrap());
    rig.config["gateway"] = json!({"listen": gateway, "address": gateway});
    let spec = json!({"selector": {"tenant": "hardened"}, "ports": [{"port": 443, "targetPort": API_PORT}]});
    let api = json!({"metadata": {"name": "hardened"}, "spec": spec});
    rig.super_.plane.api.create("default/services", &api).unwrap();
    rig.run();
    rig
});

fn workload(name: &str, replicas: usize, spec: Value) -> Value {
    let labels = json!({"app.kubernetes.io/name": name});
    let metadata = json!({"labels": labels, "annotations": {"checksum/config": "1", "prometheus.io/scrape": "true"}});
    let template = json!({"metadata": metadata, "spec": pod("", spec)["spec"]});
    json!({
        "metadata": {"name": name},
        "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template},
    })
}

fn budget(name: &str, app: &str, mut spec: Value) -> Value {
    spec["selector"] = json!({"matchLabels": {"app.kubernetes.io/name": app}});
    json!({"metadata": {"name": name}, "spec": spec})
}

#[test]
fn a_web_application_with_a_database_runs_unchanged_and_isolated() {
    let space = HARDENED.space();
    let of_helm = json!({
        "labels": {"app.kubernetes.io/managed-by": "Helm", "helm.sh/chart": "shop-1", "release": "shop"},
        "annotations": {"meta.helm.sh/release-name": "shop"},
    });
    edit_namespace(
        &space,
        json!({"labels": {"team": "shop", "pod-security.kubernetes.io/warn": "baseline"}}),
    );
    let mut db = workload("db", 1, json!({}));
    db["spec"]["serviceName"] = json!("db");
    db["spec"]["volumeClaimTemplates"] = json!([claim("data", json!({}))]);
    space.create("apps:statefulsets", db);
    space.create("apps:deployments", workload("web", 2, json!({})));
    space.create(BUDGETS, budget("web", "web", json!({"minAvailable": 1})));
    for name in ["db", "web"] {
        let mut service = service(name, json!({"selector": {"app.kubernetes.io/name": name}}));
        service["metadata"] = of_helm.clone();
        service["metadata"]["name"] = json!(name);
        space.create("services", service);
    }
    let annotations =
        json!({format!("{NGINX}/proxy-body-size"): "8m", format!("{NGINX}/ssl-redirect"): "true"});
    space.create(INGRESSES, ingress("web", &format!("{}.test", HARDENED.name), annotations));
    settles("all of it, with no Warning", || {
        let pods = space.tenant.list(&space.up("pods"))?;
        same(&pods.iter().filter(|pod| condition(pod, "Ready")["status"] == "True").count(), &3)?;
        space.is_bound("data-db-0").and(space.is_synced(&format!("{INGRESSES}/web")))?;
        same(&space.copy_now(&format!("{BUDGETS}/web"))?["status"]["disruptionsAllowed"], &1)?;
        let refusals = space.tenant.list("/events?fieldSelector=reason=SyncRefused")?;
        let is_ours = |event: &&Value| {
            event["involvedObject"].to_string().contains(&format!("{:?}", space.name))
        };
        same(&refusals.iter().find(is_ours), &None)
    });

    let egress = space.copy(&format!("{POLICIES}/sublet-egress"))["spec"]["egress"].take();
    let opening = |namespace: &str| {
        let is_there = |rule: &&Value| {
            rule["to"][0]["namespaceSelector"]["matchLabels"]["kubernetes.io/metadata.name"]
                == namespace
        };
        let rule = elements(&egress).iter().find(is_there).unwrap();
        json!([rule["to"][0]["podSelector"]["matchLabels"], rule["ports"][0]["port"]])
    };
    assert_eq!(opening("default"), json!([{"tenant": "hardened"}, API_PORT]));
    let gateway: std::net::SocketAddr =
        HARDENED.config["gateway"]["listen"].as_str().unwrap().parse().unwrap();
    assert_eq!(opening("sublet-system"), json!([null, gateway.port()]));
}

#[test]
fn what_supers_controllers_would_heed_is_left_off_and_each_warning_names_its_setting() {
    let space = HARDENED.space();
    let of_namespace = ["openshift.io/run-level", "field.cattle.io/projectId", "istio-injection"];
    edit_namespace(
        &space,
        json!({"labels": of_namespace.into_iter().map(|key| (key, "0")).collect::<Value>()}),
    );
    let of_service =
        ["metallb.io/loadBalancerIPs", "kube-vip.io/loadbalancerIPs", "lbipam.cilium.io/ips"];
    let mut balanced =
        service("balanced", json!({"type": "LoadBalancer", "loadBalancerIP": "192.0.2.1"}));
    balanced["metadata"]["annotations"] =
        of_service.into_iter().map(|key| (key, "192.0.2.1")).collect();
    space.create("services", balanced);
    space.create("services", service("ported", json!({"type": "NodePort"})));
    let host = format!("www.{}.test", HARDENED.name);
    space.create(
        INGRESSES,
        ingress("issued", &host, json!({"cert-manager.io/cluster-issuer": "acme"})),
    );
    space.create(INGRESSES, ingress("unknown", &host, json!({"ingress.pomerium.io/policy": "[]"})));
    let cordon = json!({"key": "node.kubernetes.io/unschedulable", "operator": "Exists"});
    let container = json!({"name": "app", "image": "app:1", "imagePullPolicy": "Never"});
    let spec = json!({"containers": [container], "tolerations": [cordon], "terminationGracePeriodSeconds": 315_360_000});
    let mut greedy = pod("greedy", spec);
    greedy["metadata"]["annotations"] =
        json!({"ovn.kubernetes.io/ip_address": "10.0.0.1", HOLD: "true"});
    greedy["metadata"]["labels"] = json!({"sidecar.istio.io/inject": "false"});
    space.run(greedy);
    let selector = json!({"matchLabels": {"sidecar.istio.io/inject": "false"}});
    space.create(
        POLICIES,
        json!({"metadata": {"name": "closed"}, "spec": {"podSelector": selector}}),
    );

    let lacks = |copy: &Value, keys: &[&str]| {
        let metadata = &copy["metadata"];
        let has = |key: &&&str| {
            !metadata["labels"][key].is_null() || !metadata["annotations"][key].is_null()
        };
        same(&keys.iter().find(has), &None)
    };
    settles("the copies, and the Warnings", || {
        lacks(&namespace_copy(&space)?, &of_namespace)?;
        let about_namespace = HARDENED.space_to_be("default");
        about_namespace.is_told(&space.name, "allow.annotations")?;
        for (name, quota) in
            [("balanced", "services.loadbalancers"), ("ported", "services.nodeports")]
        {
            let copy = space.copy_now(&format!("services/{name}"))?;
            same(&copy["spec"]["type"], "ClusterIP").and(lacks(&copy, &of_service))?;
            space.is_told(name, quota)?;
        }
        lacks(
            &space.copy_now(&format!("{INGRESSES}/issued"))?,
            &["cert-manager.io/cluster-issuer"],
        )?;
        has_no_copy(&space, &format!("{INGRESSES}/unknown"))?;
        space
            .is_told("issued", "allow.annotations")
            .and(space.is_told("unknown", "allow.annotations"))?;
        for setting in ["annotations", "tolerations", "longGracePeriods", "cachedImages"] {
            space.is_told("greedy", &format!("allow.{setting}"))?;
        }
        let labels = space.copy_now("pods/greedy")?["metadata"]["labels"].take();
        let selector = space.copy_now(&format!("{POLICIES}/closed"))?["spec"]["podSelector"].take();
        let (key, value) =
            selector["matchLabels"].as_object().and_then(|it| it.iter().next()).context("none")?;
        same(&[&labels[key], &labels["tenancy.x-k8s.io/own-ingress"]], &[value, &json!("true")])
    });
    let copy = space.copy("pods/greedy");
    lacks(&copy, &["ovn.kubernetes.io/ip_address", "sidecar.istio.io/inject"]).unwrap();
    let spec = &copy["spec"];
    assert!(!elements(&spec["tolerations"]).contains(&cordon));
    assert_eq!(
        json!([spec["terminationGracePeriodSeconds"], spec["containers"][0]["imagePullPolicy"]]),
        json!([3600, "Always"])
    );
    space.delete("pods/greedy");
    eventually("an hour's grace", || {
        same(&space.copy_now("pods/greedy")?["metadata"]["deletionGracePeriodSeconds"], &3600)
    });
}

#[test]
fn no_budget_blocks_a_drain_for_ever() {
    let space = HARDENED.space();
    // Its taint keeps the other tests' pods off, and one that a hardened pair may not tolerate would
    // keep off these too.
    EDGE.nodes.add("doomed", &json!([{"key": "doomed", "effect": "PreferNoSchedule"}])).unwrap();
    let there = json!({"nodeSelector": {"kubernetes.io/hostname": "doomed"}});
    space.create("apps:deployments", workload("pinned", 1, there));
    space.create(BUDGETS, budget("all", "pinned", json!({"maxUnavailable": 0})));
    let copy = settles("a budget that lets one go", || {
        same(&space.copy_now(&format!("{BUDGETS}/all"))?["status"]["disruptionsAllowed"], &1)?;
        space.is_told("all", "allow.blockingBudgets")?;
        space.super_.list(&space.down("pods"))?.pop().context("no pod")
    });
    let evict = || {
        let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name_of(&copy)}});
        space
            .super_
            .create(&space.down(&format!("pods/{}/eviction?dryRun=All", name_of(&copy))), &eviction)
    };
    evict().unwrap();

    // No pod that two budgets select can be evicted, whatever they say.
    space.create(BUDGETS, budget("second", "pinned", json!({"minAvailable": 0})));
    space.super_.merge("/nodes/doomed", &json!({"spec": {"unschedulable": true}})).unwrap();
    let mut taints = settles("a blocked drain", || {
        ensure!(evict().is_err(), "it can be evicted");
        let taints = space.super_.get("/nodes/doomed")?["spec"]["taints"].take();
        ensure!(taints[1]["timeAdded"].is_string(), "{taints}");
        Ok(taints)
    });
    taints[1]["timeAdded"] = json!("2020-01-01T00:00:00Z");
    space.super_.merge("/nodes/doomed", &json!({"spec": {"taints": taints}})).unwrap();
    settles("the drain to go on after an hour", evict);
    space.super_.merge("/nodes/doomed", &json!({"spec": {"unschedulable": false}})).unwrap();
    settles("the budgets to hold again", || same(&evict().is_err(), &true));
}

#[test]
fn a_paused_pairs_dry_run_shows_what_would_be_taken_back_and_check_warns_of_slips() {
    let mut rig = start(json!({}));
    let space = rig.space();
    space.create("services", service("open", json!({"type": "NodePort"})));
    space.copy("services/open");
    rig.config["defaults"] = json!({"quota": {"pods": 9}, "allow": {"domains": ["{pair}.test"]}});
    rig.change_pair(json!({"hardened": true, "paused": true}));
    eventually("the pause", || rig.is_in_state("paused"));
    let planned = rig.succeeds(&["patrol", "--dry-run"]);
    let line = planned.lines().find(|line| line.contains("/open"));
    assert!(line.is_some_and(|line| line.contains("spec.type")), "{planned}");
    let has_type = |kind| same(&space.copy_now("services/open")?["spec"]["type"], &kind);
    settles("a paused pair's copy", || has_type("NodePort"));
    rig.change_pair(json!({"paused": false}));
    settles("its node port to go", || has_type("ClusterIP"));

    assert!(!rig.succeeds(&["check"]).contains("it is hardened"));
    for (slip, warning) in [
        (json!({"podSecurity": "privileged"}), "it is hardened, but"),
        (json!({"quota": {"cpu": 1}, "allow": {}}), "not inherit quota.pods, allow.domains"),
        (json!({"allow": {"domains": ["{name}.test"]}}), "no host can match \"{name}.test\""),
    ] {
        rig.change_pair(slip);
        let report = rig.succeeds(&["check"]);
        assert!(report.contains(warning), "{report}");
    }
}

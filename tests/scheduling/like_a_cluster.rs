//! What Kubernetes' conformance tests need of nodes and schedulers, re-enacted. Each story runs in a
//! tenant and in plain super.

use std::thread;

use super::*;

/// A namespace, and two nodes that only its pods go to.
struct Site {
    space: Space,
    pool: String,
    nodes: Vec<String>,
}

impl Site {
    fn spec(&self, mut spec: Value) -> Value {
        spec["nodeSelector"]["pool"] = json!(self.pool);
        spec
    }

    fn label(&self, node: usize, labels: Value) {
        edit_node(&self.space.tenant, &self.nodes[node], json!({"metadata": {"labels": labels}}));
    }

    fn pod_on(&self, node: usize, name: &str, mut spec: Value) -> Value {
        spec["nodeSelector"][HOSTNAME] = json!(self.nodes[node]);
        pod(name, self.spec(spec))
    }

    fn clear(&self) {
        for collection in ["apps:daemonsets", "apps:deployments", "apps:replicasets", "pods"] {
            self.space.delete(collection);
        }
        eventually("no pods", || {
            self.space.tenant.delete(&self.space.up("pods"))?;
            same(&self.space.tenant.list(&self.space.up("pods"))?.len(), &0)
        });
    }
}

fn in_tenant_and_super(pool: &str, mut setup: Setup, stories: &[fn(&Site)]) {
    setup.pair["podSecurity"] = json!("privileged");
    let plain = format!("{pool}-plain");
    let [nodes, plain_nodes] = [pool, &plain].map(|pool| add_pool(pool, 2));
    let rig = start_in(pool, setup);
    let api = FARM.plane.api.clone();
    api.create("/namespaces", &json!({"metadata": {"name": plain}})).unwrap();
    let space =
        Space { tenant: api.clone(), super_: api, name: plain.clone(), copy_name: plain.clone() };
    eventually("the account", || space.original("serviceaccounts/default"));
    let sites = [
        Site { space: rig.space(), pool: pool.into(), nodes },
        Site { space, pool: plain, nodes: plain_nodes },
    ];
    thread::scope(|scope| {
        for site in &sites {
            let tell = || {
                for story in stories {
                    story(site);
                    site.clear();
                }
            };
            thread::Builder::new().name(site.pool.clone()).spawn_scoped(scope, tell).unwrap();
        }
    });
}

#[test]
fn while_super_schedules() {
    let stories = [
        has_two_untainted_nodes,
        daemons_follow_labels_and_roll_back,
        a_taint_evicts_each_pod_in_its_time,
        host_ports_clash_by_address_and_protocol,
        replicas_spread_over_zones,
        a_full_node_takes_no_more,
        an_own_runtime_class_runs,
    ];
    in_tenant_and_super("alike", Setup::default(), &stories);
}

#[test]
fn while_the_tenant_schedules() {
    let stories = [
        has_two_untainted_nodes,
        daemons_follow_labels_and_roll_back,
        a_taint_evicts_each_pod_in_its_time,
        host_ports_clash_by_address_and_protocol,
        replicas_spread_over_zones,
        a_full_node_takes_no_more,
        a_higher_priority_preempts,
    ];
    in_tenant_and_super("suite", with_own_scheduler(json!({"nodes": {"all": true}})), &stories);
}

fn has_two_untainted_nodes(site: &Site) {
    settles("two nodes", || {
        let nodes = site.space.tenant.list(&format!("/nodes?labelSelector=pool={}", site.pool))?;
        let state =
            |node: &Value| json!([node["spec"]["taints"], condition(node, "Ready")["status"]]);
        same(&nodes.iter().map(state).collect::<Value>(), &json!([[null, "True"], [null, "True"]]))
    });
}

fn daemons_follow_labels_and_roll_back(site: &Site) {
    let Site { space, nodes, .. } = site;
    deploy(
        space,
        "daemonsets",
        "blue",
        None,
        site.spec(json!({"nodeSelector": {"colour": "blue"}})),
    );
    deploy(space, "daemonsets", "agent", None, site.spec(json!({})));
    site.label(1, json!({"colour": "blue"}));
    settles("each on its nodes", || {
        same(&nodes_running(space, "blue")?, &nodes[1..])?;
        same(&nodes_running(space, "agent")?, nodes)
    });
    assert_eq!(
        node_of(&space.run(pod("selects", site.spec(json!({"nodeSelector": {"colour": "blue"}}))))),
        nodes[1]
    );
    site.label(1, json!({"colour": "green"}));
    eventually("it to leave", || same(&nodes_running(space, "blue")?.len(), &0));
    site.label(1, json!({"colour": null}));

    // A version that never gets ready replaces one pod. The other sees out the rollback.
    let agents = || space.tenant.list(&space.up("pods?labelSelector=app=agent"));
    let before: BTreeSet<_> = agents().unwrap().iter().map(|pod| uid(pod).to_owned()).collect();
    let kept = || anyhow::Ok(agents()?.iter().filter(|pod| before.contains(uid(pod))).count());
    let gate = |gates: Value| json!({"spec": {"template": {"spec": {"readinessGates": gates}}}});
    space.edit("apps:daemonsets/agent", gate(json!([{"conditionType": "example.test/never"}])));
    settles("one to be replaced", || same(&[agents()?.len(), kept()?], &[2, 1]));
    space.edit("apps:daemonsets/agent", gate(Value::Null));
    settles("the rollback", || {
        same(&nodes_running(space, "agent")?, nodes)?;
        same(&kept()?, &1)
    });
}

fn a_taint_evicts_each_pod_in_its_time(site: &Site) {
    let space = &site.space;
    for (name, seconds) in [("brief", 2), ("patient", 3600)] {
        let toleration = json!({"key": "evict", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": seconds});
        space.run(site.pod_on(0, name, json!({"tolerations": [toleration]})));
    }
    let taints = |taints: Value| {
        edit_node(&space.tenant, &site.nodes[0], json!({"spec": {"taints": taints}}));
    };
    taints(json!([{"key": "evict", "effect": "NoExecute"}]));
    settles("one eviction", || {
        gone(&space.tenant, &space.up("pods/brief"))?;
        space.is_ready("patient")
    });
    taints(Value::Null);
}

fn host_ports_clash_by_address_and_protocol(site: &Site) {
    let on_port = |name: &str, address: &str, protocol: &str| {
        let ports = json!([{"containerPort": 80, "hostPort": 54321, "hostIP": address, "protocol": protocol}]);
        site.pod_on(
            0,
            name,
            json!({"containers": [{"name": "app", "image": "app:1", "ports": ports}]}),
        )
    };
    site.space.run(on_port("first", "127.0.0.1", "TCP"));
    site.space.run(on_port("other-address", "192.0.2.1", "TCP"));
    site.space.run(on_port("other-protocol", "192.0.2.1", "UDP"));
    site.space.create("pods", on_port("everywhere", "0.0.0.0", "TCP"));
    settles("the clash", || is_unschedulable(&site.space, "everywhere"));
}

fn replicas_spread_over_zones(site: &Site) {
    // By room alone, all would go to the other node.
    site.space.run(site.pod_on(0, "ballast", taking(json!({"cpu": "2", "memory": "8Gi"}))));
    deploy(&site.space, "deployments", "web", Some(4), site.spec(json!({})));
    let halves = [0, 0, 1, 1].map(|node| site.nodes[node].as_str());
    settles("two and two", || same(&nodes_running(&site.space, "web")?, &halves));
}

fn a_full_node_takes_no_more(site: &Site) {
    let space = &site.space;
    for node in 0..2 {
        site.label(node, json!({"slot": node.to_string()}));
        let mut filler = taking(json!({"cpu": "45"}));
        filler["nodeSelector"] = json!({"slot": node.to_string()});
        assert_eq!(
            node_of(&space.run(pod(&format!("filler-{node}"), site.spec(filler)))),
            site.nodes[node]
        );
    }
    space.create("pods", pod("extra", site.spec(taking(json!({"cpu": "32"})))));
    settles("no room", || {
        ensure!(
            json!(space.events("extra", "FailedScheduling")?)
                .to_string()
                .contains("Insufficient cpu")
        );
        is_unschedulable(space, "extra")
    });
}

fn an_own_runtime_class_runs(site: &Site) {
    let classes = "node.k8s.io:/runtimeclasses";
    let class = |name: &str, handler: &str| json!({"metadata": {"name": name}, "handler": handler});
    ensure_created(&FARM.plane.api, classes, &public(class("offered", "runsc")));
    let mut own = class(&site.pool, "runsc");
    own["overhead"] = json!({"podFixed": {"cpu": "10m"}});
    site.space.tenant.create(classes, &own).unwrap();
    let spec = site.spec(json!({"runtimeClassName": site.pool}));
    eventually("the class", || {
        site.space.tenant.create(&site.space.up("pods"), &pod("boxed", spec.clone()))
    });
    let pod = eventually("the pod", || site.space.is_ready("boxed"));
    assert_eq!(pod["spec"]["overhead"], json!({"cpu": "10m"}));
    let sent = site.space.copy("pods/boxed")["spec"]["runtimeClassName"].take();
    let real = site.space.super_.get(&format!("{classes}/{}", sent.as_str().unwrap())).unwrap();
    assert_eq!(real["handler"], "runsc");
}

fn a_higher_priority_preempts(site: &Site) {
    let space = &site.space;
    let status = format!("/nodes/{}/status", site.nodes[0]);
    let slots = json!({"example.test/slot": "2"});
    space
        .tenant
        .merge(&status, &json!({"status": {"capacity": slots, "allocatable": slots}}))
        .unwrap();
    let slot = |name: &str, class: &str| {
        let mut spec = taking(json!({"example.test/slot": "1"}));
        spec["priorityClassName"] = json!(class);
        let mut pod = pod(name, site.spec(spec));
        pod["metadata"]["finalizers"] = json!((name == "low").then_some(["example.test/look"]));
        eventually("the class", || space.tenant.create(&space.up("pods"), &pod));
        eventually(name, || space.is_ready(name));
    };
    for (name, value) in [("low", 1), ("medium", 2), ("high", 3)] {
        let class = format!("{}-{name}", site.pool);
        let body = json!({"metadata": {"name": class}, "value": value});
        space.tenant.create("scheduling.k8s.io:/priorityclasses", &body).unwrap();
        if name != "high" {
            slot(name, &class);
        }
    }
    thread::scope(|scope| {
        scope.spawn(|| slot("high", &format!("{}-high", site.pool)));
        eventually("the lowest to be preempted", || {
            let low = space.original("pods/low")?;
            same(&condition(&low, "DisruptionTarget")["reason"], "PreemptionByScheduler")?;
            same(&low["status"]["phase"], "Failed")
        });
        space.edit("pods/low", json!({"metadata": {"finalizers": null}}));
    });
    settles("the others to run", || space.is_ready("medium").and(space.is_ready("high")));
    slot("critical", "system-cluster-critical");
    settles("the next lowest to go", || {
        gone(&space.tenant, &space.up("pods/medium")).and(space.is_ready("high"))
    });
    assert_eq!(
        space.tenant.get(&status).unwrap()["status"]["allocatable"]["example.test/slot"],
        "2"
    );
}

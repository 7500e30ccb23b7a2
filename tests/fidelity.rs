//! What a manifest does in an ordinary cluster it does in a tenant, or a Warning says why not.

use crate::harness::*;

fn reading(secret: &str) -> Value {
    json!({"name": "app", "image": "app:1", "envFrom": [{"secretRef": {"name": secret}}]})
}

#[test]
fn a_pod_is_not_held_back_for_what_the_tenant_lacks_unless_super_has_that_name() {
    let space = space();
    let init = json!([{"name": "makes-it", "image": "app:1"}]);
    space.create(
        "pods",
        pod("web", json!({"initContainers": init, "containers": [reading("later")]})),
    );
    space.copy("pods/web");

    space.super_.create(&space.down("secrets"), &json!({"metadata": {"name": "supers"}})).unwrap();
    let mut optional = reading("supers");
    optional["envFrom"][0]["secretRef"]["optional"] = json!(true);
    space.create("pods", pod("nosy", json!({"containers": [optional]})));
    settles("the wait", || {
        gone(&space.super_, &space.down("pods/nosy"))?;
        let said = SHARED.sublet().get("/status")?;
        said.contains("a Secret or ConfigMap of its own").then_some(()).context(said)
    });
    let said = SHARED.succeeds(&["explain", &SHARED.name, "pod/nosy", "-n", &space.name]);
    assert!(said.contains("a Secret or ConfigMap of its own"), "{said}");
    space.super_.delete(&space.down("secrets/supers")).unwrap();
    space.copy("pods/nosy");
}

#[test]
fn a_job_that_ignores_disruptions_outlives_an_eviction_while_sublet_is_down() {
    let mut rig = Rig::start(Setup::default());
    let space = rig.space();
    let ignore = json!({"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]});
    let template = json!({"spec": pod("", json!({"restartPolicy": "Never"}))["spec"]});
    let spec =
        json!({"backoffLimit": 0, "podFailurePolicy": {"rules": [ignore]}, "template": template});
    space.create("batch:jobs", json!({"metadata": {"name": "work"}, "spec": spec}));
    let running = || {
        let pods = space.tenant.list(&space.up("pods?fieldSelector=status.phase=Running"))?;
        Ok(name_of(pods.first().context("none runs")?).to_owned())
    };
    let first = eventually("its pod", running);
    rig.stop();
    let copy = space.down(&format!("pods/{first}"));
    let eviction =
        json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": first}});
    space.super_.create(&format!("{copy}/eviction"), &eviction).unwrap();
    eventually("the copy to go", || gone(&space.super_, &copy));
    rig.run();
    settles("another pod", || {
        ensure!(running()? != first);
        same(condition(&space.original("batch:jobs/work")?, "Failed"), &Value::Null)
    });
}

#[test]
fn a_controller_in_the_tenant_keeps_its_balancers_status_and_one_in_super_its_readiness_gate() {
    let space = space();
    let spec = json!({"type": "LoadBalancer", "loadBalancerClass": "example.test/own", "ports": [{"port": 80}]});
    let balancer = |ip: &str| json!({"status": {"loadBalancer": {"ingress": [{"ip": ip}]}}});
    let shown = |name: &str| {
        anyhow::Ok(space.original(&format!("services/{name}"))?["status"]["loadBalancer"]["ingress"][0]["ip"].clone())
    };
    for name in ["own", "supers"] {
        space.create("services", json!({"metadata": {"name": name}, "spec": spec}));
        space.copy(&format!("services/{name}"));
    }
    space.edit("services/own/status", balancer("192.0.2.1"));
    space.edit_copy("services/supers/status", balancer("192.0.2.2"));
    settles("both", || same(&[shown("own")?, shown("supers")?], &["192.0.2.1", "192.0.2.2"]));
    space.edit_copy(
        "services/supers/status",
        json!({"status": {"loadBalancer": {"ingress": null}}}),
    );
    settles("super's to be taken back", || same(&shown("supers")?, &Value::Null));

    let gate = "example.test/healthy";
    space.create("pods", pod("web", json!({"readinessGates": [{"conditionType": gate}]})));
    eventually("the pod", || same(&space.original("pods/web")?["status"]["phase"], "Running"));
    for status in ["True", "False"] {
        let set = json!({"status": {"conditions": [{"type": gate, "status": status}]}});
        space.super_.patch(&space.down("pods/web/status"), &set).unwrap();
        settles("super's word", || {
            let pod = space.original("pods/web")?;
            same(
                &[&condition(&pod, gate)["status"], &condition(&pod, "Ready")["status"]],
                &[status; 2],
            )
        });
    }
}

#[test]
fn what_has_no_effect_says_so() {
    let role = "eks.amazonaws.com/role-arn";
    let rig =
        Rig::start(Setup { pair: json!({"allow": {"annotations": [role]}}), ..Setup::default() });
    let space = rig.space();
    space.edit("serviceaccounts/default", json!({"metadata": {"annotations": {role: "arn"}}}));
    let peer =
        json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "edge"}}});
    let spec = json!({"podSelector": {}, "ingress": [{"from": [peer]}]});
    space.create(
        "networking.k8s.io:networkpolicies",
        json!({"metadata": {"name": "policy"}, "spec": spec}),
    );
    let spec = json!({"priorityClassName": "system-cluster-critical", "subdomain": "db", "setHostnameAsFQDN": true});
    space.create("pods", pod("a", spec));
    for (name, text) in [
        ("default", "reserved.serviceAccounts"),
        ("policy", "network.from"),
        ("a", "system-cluster-critical"),
        ("a", "hostnameOverride"),
    ] {
        let said = settles(name, || space.warning(name, "SyncDiffers"));
        assert!(said.contains(text), "{said}");
    }
}

#[test]
fn a_super_that_can_store_it_gives_a_pod_its_own_full_name() {
    if !has("hostnameOverride", &["super"]) {
        return;
    }
    let api_server_flags = vec!["--feature-gates=HostnameOverride=true"];
    let plane = Plane::super_cluster(Options { api_server_flags, ..Options::default() }).unwrap();
    let mut rig = Rig::new(Setup::default());
    let kubeconfig =
        rig.sandbox.write("newer.kubeconfig", plane.sublet_kubeconfig(plane.server())).unwrap();
    rig.config["supers"]["main"]["kubeconfig"] = json!(kubeconfig);
    rig.run();
    let space = Space { super_: plane.api.clone(), ..rig.space_named("shop") };
    space.create("pods", pod("db-0", json!({"subdomain": "db", "setHostnameAsFQDN": true})));
    assert_eq!(
        space.copy("pods/db-0")["spec"]["hostnameOverride"],
        "db-0.db.shop.svc.cluster.local"
    );
}

#[test]
fn a_burst_of_claims_gets_no_false_warning() {
    let space = space();
    let names: Vec<_> = (0..12).map(|number| format!("data-{number}")).collect();
    for name in &names {
        space.create(CLAIMS, claim(name, json!({})));
    }
    settles("all to be bound", || {
        names.iter().try_for_each(|name| space.is_bound(name).map(drop))?;
        same(&space.tenant.list(&space.up("events?fieldSelector=type=Warning"))?, &[""; 0])
    });
}

#[test]
fn a_public_class_loses_the_marks_of_supers_installer() {
    let classes = "scheduling.k8s.io:/priorityclasses";
    let metadata = json!({
        "name": "installed",
        "labels": {"app.kubernetes.io/managed-by": "Helm", "tenancy.x-k8s.io/super.public": "true", "tier": "a"},
        "annotations": {"meta.helm.sh/release-name": "classes"},
    });
    SUPER.plane.api.create(classes, &json!({"metadata": metadata, "value": 3})).unwrap();
    let shown = eventually("the class", || SHARED.tenant.api.get(&format!("{classes}/installed")));
    assert_eq!(shown["metadata"]["labels"], json!({"tier": "a"}));
    assert!(!shown["metadata"]["annotations"].to_string().contains("helm"));
    SUPER.plane.api.delete(&format!("{classes}/installed")).unwrap();
}

#[test]
fn pods_get_the_operators_search_domains_their_api_servers_address_and_its_offered_services() {
    let mut rig = Rig::new(Setup::default());
    let super_ = rig.super_.plane.api.clone();
    let [api, mesh] = ["api", "mesh"].map(|role| {
        let spec =
            json!({"selector": {"app": role}, "ports": [{"port": 443, "targetPort": 15012}]});
        let service = json!({"metadata": {"name": format!("{}-{role}", rig.name)}, "spec": spec});
        super_.create("default/services", &service).unwrap()
    });
    let host = format!("{}.default.svc", name_of(&api));
    let offered = format!("default/{}", name_of(&mesh));
    rig.config["supers"]["main"]["dns"] = json!({"address": "192.0.2.53"});
    let pair = &mut rig.config["pairs"][0];
    pair["tenant"]["address"] = json!(host);
    pair["searchDomains"] = json!(["corp.test"]);
    pair["superServices"] = json!([offered]);
    pair["network"] = json!({"from": [{"namespace": "edge", "podLabels": {"role": "proxy"}}]});
    rig.run();
    let space = rig.space();
    let peer =
        json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "edge"}}});
    let spec = json!({"podSelector": {}, "ingress": [{"from": [peer]}]});
    let policies = "networking.k8s.io:networkpolicies";
    space.create(policies, json!({"metadata": {"name": "edge"}, "spec": spec}));
    space.create("pods", pod("web", json!({})));
    space.create("pods", pod("bare", json!({"dnsPolicy": "Default"})));
    let servers = json!({"nameservers": ["192.0.2.1", "192.0.2.2", "192.0.2.3"]});
    space.create("pods", pod("crowded", json!({"dnsConfig": servers})));
    let by_label =
        json!({"namespaceSelector": {"matchLabels": {"app.kubernetes.io/name": "edge"}}});
    let mut other_pods = peer.clone();
    other_pods["podSelector"] = json!({"matchLabels": {"role": "admin"}});
    for (name, peer) in [("by-label", by_label), ("other-pods", other_pods)] {
        let spec = json!({"podSelector": {}, "ingress": [{"from": [peer]}]});
        space.create(policies, json!({"metadata": {"name": name}, "spec": spec}));
    }
    for (name, text) in [
        ("crowded", "192.0.2.3"),
        ("by-label", "kubernetes.io/metadata.name"),
        ("other-pods", "only the pods"),
    ] {
        let said = eventually(name, || space.warning(name, "SyncDiffers"));
        assert!(said.contains(text), "{said}");
    }

    assert_eq!(space.copy("pods/web")["spec"]["dnsConfig"]["searches"][3], "corp.test");
    let aliases = json!([{"ip": api["spec"]["clusterIP"], "hostnames": [host]}]);
    assert_eq!(space.copy("pods/bare")["spec"]["hostAliases"], aliases);
    let has_peer = |policy: &str, peer: Value| {
        let spec = space.copy_now(&format!("{policies}/{policy}"))?["spec"].to_string();
        spec.contains(&peer.to_string()).then_some(()).context(spec)
    };
    let pods = |namespace: &str, labels: Value| json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}}, "podSelector": {"matchLabels": labels}});
    let names = format!("{}/services/kubernetes", rig.key.namespace("default"));
    let is_named =
        || Ok(super_.get(&names)?["metadata"]["annotations"].to_string().contains(&offered));
    settles("the openings", || {
        has_peer("edge", pods("edge", json!({"role": "proxy"})))?;
        has_peer("sublet-egress", pods("default", json!({"app": "mesh"})))?;
        same(&is_named()?, &true)
    });
    assert_eq!(space.events("edge", "SyncDiffers").unwrap(), [""; 0]);
    let kube_dns = eventually("kube-dns", || space.tenant.get("kube-system/services/kube-dns"));
    assert_eq!(kube_dns["spec"]["clusterIP"], "None");
    space.tenant.create("/namespaces", &json!({"metadata": {"name": "edge"}})).unwrap();
    settles("the name to mean the tenant's own namespace", || {
        same(&has_peer("edge", pods("edge", json!({"role": "proxy"}))).is_ok(), &false)
    });

    super_.delete(&format!("default/services/{}", name_of(&api))).unwrap();
    let again = json!({"metadata": {"name": name_of(&api)}, "spec": {"ports": [{"port": 443}], "clusterIP": "10.96.0.169"}});
    super_.create("default/services", &again).unwrap();
    let said = settles("word of the stale alias", || space.warning("bare", "SyncDiffers"));
    assert!(said.contains("/etc/hosts"), "{said}");

    rig.change_pair(json!({"superServices": []}));
    settles("the offer to be taken back", || {
        ensure!(has_peer("sublet-egress", pods("default", json!({"app": "mesh"}))).is_err());
        is_named().and_then(|is_named: bool| same(&is_named, &false))
    });

    let needs_sublets_dns = json!({"superServices": [offered], "nodes": {"ownNames": true}});
    rig.change_pair(needs_sublets_dns);
    rig.change_pair(json!({"dnsService": "dns/own"}));
    settles("kube-dns to lead to the tenant's own name server", || {
        let spec = space.tenant.get("kube-system/services/kube-dns")?["spec"].take();
        same(&spec["externalName"], "own.dns.svc.cluster.local")
    });
    let (_, report) = rig.command(&["check"]);
    for warning in ["no name for its superServices", "nodes.ownNames has no effect"] {
        assert!(report.contains(warning), "{report}");
    }
}

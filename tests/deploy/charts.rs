//! What the charts render, and what a real API server and `sublet check` make of it.

use std::collections::BTreeSet;

use sublet_config::Config;
use sublet_lab::{Helm, Sandbox};
use sublet_syncer::{
    Permission, Side, optional_permissions, pair_permissions, recovery_permissions,
};

use super::*;

const NAMESPACE: &str = "sublet-system";
/// No request of Sublet's needs it, but for one kind of admission.
const RANCHERS: &str = "updatepsa projects.management.cattle.io";

fn render(values: &Value) -> Vec<Value> {
    Helm::offline(NAMESPACE).unwrap().render("sublet", "sublet", values).unwrap()
}

#[track_caller]
fn find<'a>(objects: &'a [Value], kind: &str, name: &str) -> &'a Value {
    objects.iter().find(|object| object["kind"] == kind && name_of(object) == name).unwrap()
}

fn config(objects: &[Value], name: &str) -> Value {
    serde_saphyr::from_str(
        find(objects, "ConfigMap", name)["data"]["sublet.yaml"].as_str().unwrap(),
    )
    .unwrap()
}

/// As `verb resource.group`.
fn granted(role: &Value) -> BTreeSet<String> {
    let texts = |list: &Value| serde_json::from_value::<Vec<String>>(list.clone()).unwrap();
    let mut granted = BTreeSet::new();
    for rule in elements(&role["rules"]) {
        let [group] = texts(&rule["apiGroups"]).try_into().unwrap();
        for resource in texts(&rule["resources"]) {
            granted.extend(
                texts(&rule["verbs"]).iter().map(|verb| format!("{verb} {resource}.{group}")),
            );
        }
    }
    granted.remove(RANCHERS);
    granted
}

/// What the program says that it needs in super: for the config's pairs, and for one more of each
/// profile and of none.
fn needed(mut config: Value) -> Vec<Permission> {
    let sandbox = Sandbox::new().unwrap();
    let kubeconfig = |name: &str| {
        let kubeconfig = json!({
            "current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c"}}],
            "clusters": [{"name": "c", "cluster": {"server": format!("https://{name}.invalid")}}],
        });
        json!(sandbox.write(name, kubeconfig.to_string()).unwrap())
    };
    let profiles = config["profiles"].as_object().into_iter().flatten();
    let mut pairs: Vec<_> =
        profiles.map(|(name, _)| json!({"name": name, "profile": name})).collect();
    pairs.extend(elements(&config["pairs"]).iter().cloned().chain([json!({"name": "plain"})]));
    for pair in &mut pairs {
        pair["tenant"] = json!({"kubeconfig": kubeconfig(pair["name"].as_str().unwrap()), "address": "192.0.2.1"});
    }
    config["pairs"] = json!(pairs);
    config["supers"]["main"]["kubeconfig"] = kubeconfig("super");
    let config = Config::load(&sandbox.write("sublet.yaml", config.to_string()).unwrap()).unwrap();
    let of_pair = |pair: &sublet_config::Pair| {
        let optional = optional_permissions(&pair.kinds).into_iter().map(|(it, _)| it);
        pair_permissions(pair, &config.supers[0], Side::Super).into_iter().chain(optional)
    };
    config.pairs.iter().flat_map(of_pair).collect()
}

#[test]
fn the_roles_grant_exactly_what_the_config_needs() {
    let off = |kinds: &str| json!({"kinds": {"disabled": kinds.split(' ').collect::<Vec<_>>()}});
    let short =
        off("crd ep endpointslice ingressclass ing netpol pvc pdb pc runtimeclass svc sc ev");
    let configs = [
        json!({}),
        json!({"defaults": short}),
        json!({"defaults": off("Service Ingress NetworkPolicy PersistentVolumeClaim PodDisruptionBudget")}),
        json!({"defaults": off("CustomResourceDefinition Endpoints IngressClass PriorityClass StorageClass")}),
        json!({"defaults": off("ingresses.v1.networking.k8s.io endpointslices.discovery")}),
        json!({"defaults": short, "profiles": {"web": off("pvc sc"), "light": {"weight": 1}}}),
        json!({"defaults": short, "profiles": {"walled": {"network": {}}}}),
        json!({"defaults": short, "profiles": {"untrusted": {"hardened": true}}}),
        json!({"defaults": short, "profiles": {"open": {"network": {"isolate": false}}}}),
        json!({"defaults": short, "pairs": [{"name": "own", "kinds": {"onlyUsed": true}}]}),
    ];
    let trimmed = json!({"gateway": {"enabled": false}, "dns": {"enabled": false}, "rbac": {"adoptVolumes": true}});
    for values in configs.map(|config| json!({"config": config})).into_iter().chain([trimmed]) {
        let objects = render(&values);
        let mut needed = needed(config(&objects, "sublet"));
        if values["rbac"]["adoptVolumes"] == true {
            needed.extend(recovery_permissions(Side::Super));
        }
        for (kind, name, scope) in
            [("ClusterRole", "sublet-system:sublet", ""), ("Role", "sublet", NAMESPACE)]
        {
            let needed =
                needed.iter().filter(|permission| permission.namespace(NAMESPACE) == scope);
            let needed = needed.flat_map(|p| {
                p.verbs.iter().map(|verb| format!("{verb} {}.{}", p.resource, p.group))
            });
            let needed = needed.collect::<BTreeSet<_>>();
            let granted = granted(find(&objects, kind, name));
            assert_eq!(
                (&needed - &granted, &granted - &needed),
                Default::default(),
                "missing and spare for {values}"
            );
        }
    }
    let documented: Vec<Value> =
        serde_saphyr::from_multiple(&read("deploy/rbac/dns.yaml")).unwrap();
    assert_eq!(
        granted(find(&render(&json!({})), "ClusterRole", "sublet-system:sublet-dns")),
        granted(&documented[0])
    );
}

#[test]
fn bad_values_are_refused_by_name() {
    let helm = Helm::offline(NAMESPACE).unwrap();
    for (release, chart, values, named) in [
        ("sublet", "sublet", json!({"replica": 2}), "'replica' not allowed"),
        ("sublet", "sublet", json!({"dns": {"replicas": "two"}}), "/dns/replicas"),
        ("sublet", "sublet", json!({"config": {"listen": "0.0.0.0:9090"}}), "/config/listen"),
        ("sublet", "sublet", json!({"discovery": {"namespaces": [""]}}), "/discovery/namespaces/0"),
        ("sublet", "sublet", json!({"secrets": ["a/../b"]}), "/secrets/0"),
        (
            "acme",
            "tenant",
            json!({"kubernetes": {"serviceRange": "10.96.0.0"}}),
            "/kubernetes/serviceRange",
        ),
        ("acme", "tenant", json!({"service": {"hosts": ["acme.example:443"]}}), "/service/hosts/0"),
        ("acme", "tenant", json!({"apiServer": {"flags": ["v=2"]}}), "/apiServer/flags/0"),
        ("acme", "tenant", json!({"sleep": {"after": "1d"}}), "sleep.after is 1d"),
        ("acme", "tenant", json!({"sleep": {"after": "721h"}}), "expected 5s to 720h"),
        ("acme", "tenant", json!({"backup": {"every": "1d"}}), "/backup/every"),
        ("acme", "tenant", json!({"existingSecret": "acme-keys"}), "the chart's own"),
        ("acme", "tenant", json!({"keys": {"validity": "24h"}}), "keys.schedule"),
        ("acme", "tenant", json!({"restore": {"from": "../etcd"}}), "/restore/from"),
        (
            "acme",
            "tenant",
            json!({"passthrough": {"ingress": {"className": "a"}}}),
            "service.hosts",
        ),
        (
            "acme",
            "tenant",
            json!({"backup": {"enabled": true}, "etcd": {"external": {"endpoints": ["https://a"]}}}),
            "etcd.external",
        ),
        ("1st", "tenant", json!({}), "the first a letter"),
        (&"a".repeat(50), "tenant", json!({}), "at most 49"),
    ] {
        let said = helm.render(release, chart, &values).unwrap_err().to_string();
        assert!(said.contains(named), "{values}: {said}");
    }
}

#[test]
fn monitoring_objects_are_optional_and_carry_the_tested_files() {
    assert!(!json!(render(&json!({}))).to_string().contains("monitoring.coreos.com"));
    let all = json!({"serviceMonitor": true, "rules": true, "dashboard": true, "labels": {"release": "metrics"}});
    let objects = render(&json!({"monitoring": all}));
    let rules: Value =
        serde_saphyr::from_str(&read("deploy/charts/sublet/monitoring/alerts.yaml")).unwrap();
    assert_eq!(find(&objects, "PrometheusRule", "sublet")["spec"], rules);
    let dashboard =
        find(&objects, "ConfigMap", "sublet-dashboard")["data"]["sublet.json"].as_str().unwrap();
    assert_eq!(dashboard.trim(), read("deploy/charts/sublet/monitoring/dashboard.json").trim());

    let monitor = find(&objects, "ServiceMonitor", "sublet");
    assert_eq!(monitor["metadata"]["labels"]["release"], "metrics");
    let wanted = monitor["spec"]["selector"]["matchLabels"].as_object().unwrap();
    let scraped = objects.iter().filter(|object| {
        object["kind"] == "Service"
            && wanted.iter().all(|(key, value)| object["metadata"]["labels"][key] == *value)
            && elements(&object["spec"]["ports"])
                .iter()
                .any(|p| p["name"] == monitor["spec"]["endpoints"][0]["port"])
    });
    assert_eq!(scraped.map(name_of).collect::<BTreeSet<_>>(), ["sublet", "sublet-dns"].into());
}

/// Runs `sublet check` outside the cluster, on an installed release's config and with its service
/// account.
fn check(plane: &Plane, name: &str) -> String {
    let sandbox = Sandbox::new().unwrap();
    let objects = plane.api.list(&format!("{NAMESPACE}/configmaps")).unwrap();
    let text = objects.iter().find(|map| name_of(map) == name).unwrap()["data"]["sublet.yaml"]
        .as_str()
        .unwrap();
    let mut config: Value = serde_saphyr::from_str(text).unwrap();
    let mut kubeconfig: Value =
        serde_json::from_str(&plane.sublet_kubeconfig(plane.server())).unwrap();
    let token = plane.kubectl(&["create", "token", name, "--namespace", NAMESPACE]).unwrap();
    kubeconfig["users"][0]["user"]["token"] = json!(token.trim());
    config["supers"]["main"]["kubeconfig"] =
        json!(sandbox.write("kubeconfig", kubeconfig.to_string()).unwrap());
    let passes = |config: &Value, flags: &[&str]| {
        sandbox.write("sublet.yaml", config.to_string())?;
        let output =
            sublet(&sandbox.path(""), &[&["check", "--config=sublet.yaml"], flags].concat());
        ensure!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
        );
        Ok(String::from_utf8(output.stdout)?)
    };
    passes(&config, &["--offline"]).unwrap();
    // It calls this address, which must be on loopback.
    config["gateway"]["address"] = json!(plane.server().trim_start_matches("https://"));
    eventually("sublet check", || passes(&config, &[]))
}

#[test]
fn both_charts_install_under_restricted_pod_security() {
    let plane = Plane::super_cluster(Options::default()).unwrap();
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    plane
        .api
        .create("/namespaces", &json!({"metadata": {"name": NAMESPACE, "labels": labels}}))
        .unwrap();
    let helm = Helm::on(&plane, NAMESPACE).unwrap();
    helm.install("sublet", "sublet", &json!({})).unwrap();
    let report = check(&plane, "sublet");
    assert!(
        report.contains("label storageclass/NAME tenancy.x-k8s.io/super.public=true"),
        "{report}"
    );
    let placed = json!({"nodeSelector": {"pool": "1"}, "tolerations": [{"operator": "Exists"}]});
    let mut values = placed.clone();
    values["backup"] = json!({"enabled": true});
    values["restore"] = json!({"from": "20260301-020000"});
    values["purge"] = json!({"onUninstall": true});
    values["passthrough"] = json!({"ingress": {"className": "nginx"}});
    values["service"] = json!({"hosts": ["acme.example"]});
    // With the longest name, and its hooks as plain Jobs.
    helm.apply(&"t".repeat(49), "tenant", &values, &[]).unwrap();
    eventually("every pod to be admitted", || {
        same(&plane.api.list(&format!("{NAMESPACE}/pods"))?.len(), &7)
    });

    let deletes = "--set=purge.onUninstall=true,purge.deleteVolumes=true";
    let planned = helm.run(&["install", "acme", "tenant", "--dry-run=server", deletes]).unwrap();
    assert!(planned.contains("--delete-volumes") && planned.contains("whenDeleted: Delete"));

    // A second release beside the first, with the longest name, and most values unlike their
    // defaults.
    let release = "r".repeat(53);
    let mut values = placed;
    values["config"] = json!({"patrol": {"period": "5m"}, "supers": {"main": {"qps": 50}}});
    values["gateway"] =
        json!({"address": "2001:db8::2", "service": {"type": "LoadBalancer", "port": 443}});
    values["discovery"] = json!({"enabled": false});
    values["dns"] = json!({"replicas": 3, "upstreams": ["192.0.2.53"]});
    values["rbac"] = json!({"extraRules": [{"apiGroups": ["example.com"], "resources": ["things"], "verbs": ["get"]}]});
    values["ipv6"] = json!(true);
    values["secrets"] = json!(["acme-sublet"]);
    values["podLabels"] = json!({"team": "1"});
    values["podAnnotations"] = json!({"note": "true"});
    helm.install(&release, "sublet", &values).unwrap();
    let name = format!("sublet-{}", &release[..48]);
    check(&plane, &name);
    let config =
        plane.api.get(&format!("{NAMESPACE}/configmaps/{name}")).unwrap()["data"]["sublet.yaml"]
            .take();
    let config: Value = serde_saphyr::from_str(config.as_str().unwrap()).unwrap();
    assert_eq!(config["gateway"]["address"], "[2001:db8::2]:443");
}

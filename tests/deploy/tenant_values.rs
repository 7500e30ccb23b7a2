//! What the tenant chart renders for the values that platform teams set.

use sublet_lab::Helm;

use super::*;

fn render(values: &Value) -> Vec<Value> {
    Helm::offline("tenants").unwrap().render("acme", "tenant", values).unwrap()
}

#[track_caller]
fn of_kind(objects: &[Value], kind: &str) -> Value {
    objects.iter().find(|object| object["kind"] == kind).unwrap().clone()
}

#[test]
fn two_renders_are_the_same_have_no_key_and_need_no_symbolic_link() {
    let values = json!({"backup": {"enabled": true}, "purge": {"onUninstall": true}});
    let objects = render(&values);
    assert_eq!(objects, render(&values));
    assert!(objects.iter().all(|object| object["kind"] != "Secret" || object["data"].is_null()));
    assert!(!json!(objects).to_string().contains("purge-uninstalled"));
    let mut links = Command::new("find");
    links.arg(checkout::path("deploy/charts")).args(["-type", "l"]);
    assert_eq!(output_of(&mut links).unwrap(), "");

    let pod = &of_kind(&objects, "StatefulSet")["spec"]["template"]["spec"];
    assert_eq!(pod["automountServiceAccountToken"], false);
    let roles = objects.iter().filter(|object| object["kind"] == "Role");
    for rule in roles.flat_map(|role| elements(&role["rules"])) {
        let is_own = |name: &Value| name.as_str().unwrap().starts_with("acme-");
        assert!(rule["resources"] == json!(["secrets"]) && rule["resourceNames"][0].is_string());
        assert!(elements(&rule["resourceNames"]).iter().all(is_own), "{rule}");
    }
}

#[test]
fn a_tenant_asks_for_no_heartbeats_and_runs_nothing_that_reads_them() {
    let objects = render(&json!({}));
    let pair = objects.iter().find(|it| it["kind"] == "Secret" && name_of(it) == "acme-sublet");
    assert_eq!(pair.unwrap()["metadata"]["labels"]["tenancy.x-k8s.io/heartbeat"], "false");
    let control_plane = of_kind(&objects, "StatefulSet").to_string();
    assert!(control_plane.contains("-nodelifecycle"), "{control_plane}");

    // The manual's recipe for Kamaji says the same.
    let manual = read("docs/tenants.md");
    let labelling = manual.lines().find(|line| line.contains("label secret acme-admin-kubeconfig"));
    assert!(labelling.unwrap().ends_with(" tenancy.x-k8s.io/heartbeat=false"));
    assert!(read("docs/examples/kamaji.yaml").contains("-nodelifecycle"));
}

#[test]
fn each_value_reaches_its_object() {
    let mount = json!({"name": "audit", "mountPath": "/audit"});
    let volume = json!({"name": "audit", "configMap": {"name": "policy"}});
    let external = json!({"endpoints": ["https://a:2379", "https://b:2379"], "secret": "client"});
    let hosts = json!({"hosts": ["192.0.2.1", "acme.example"]});
    for (values, kind, has, lacks) in [
        (json!({"volumes": [volume]}), "StatefulSet", &*volume.to_string(), "GOMEMLIMIT"),
        (
            json!({"apiServer": {"volumeMounts": [mount]}}),
            "StatefulSet",
            &mount.to_string(),
            "/backups",
        ),
        (
            json!({"affinity": {"nodeAffinity": {}}}),
            "StatefulSet",
            r#""affinity":{"nodeAffinity""#,
            "staged",
        ),
        (json!({"podAnnotations": {"a": "b"}}), "StatefulSet", r#""a":"b""#, "whenDeleted"),
        (json!({"podLabels": {"a": "b"}}), "StatefulSet", r#""a":"b""#, "whenDeleted"),
        (json!({}), "StatefulSet", r#"{"name":"GOGC","value":"50"}"#, "fd00"),
        (json!({"ipv6": true}), "StatefulSet", "ip-range=fd00:10:96::/108", "10.96.0.0"),
        (json!({"openShift": true}), "StatefulSet", "runAsNonRoot", "65532"),
        (json!({"openShift": true}), "Job", "runAsNonRoot", "65532"),
        (
            json!({"podSecurityContext": {"runAsUser": 7}}),
            "Job",
            r#""runAsUser":7"#,
            r#""runAsUser":6"#,
        ),
        (
            json!({"securityContext": {"readOnlyRootFilesystem": false}}),
            "Job",
            "Filesystem\":false",
            "Filesystem\":true",
        ),
        (
            json!({"etcd": {"flags": ["--quota-backend-bytes=1"]}}),
            "StatefulSet",
            "--quota-backend-bytes=1",
            "--etcd-prefix",
        ),
        (
            json!({"etcd": {"external": external}}),
            "StatefulSet",
            "--etcd-prefix=/tenants/acme",
            "/data",
        ),
        (json!({}), "StatefulSet", "kube-apiserver", "sublet:0"),
        (
            json!({"service": {"hosts": ["a.test"], "outsidePort": 8443}}),
            "Job",
            "--port=8443",
            "--renew-only",
        ),
        (json!({"sublet": {"image": "a/sublet:9"}}), "CronJob", "a/sublet:9", "sublet:0"),
        (json!({"keys": {"schedule": "1 2 * * *"}}), "CronJob", "1 2 * * *", "--exposed"),
        (
            json!({"backup": {"enabled": true, "existingClaim": "nfs"}}),
            "StatefulSet",
            r#""claimName":"nfs""#,
            "acme-backups",
        ),
        (
            json!({"purge": {"onUninstall": true, "deleteVolumes": true}}),
            "StatefulSet",
            "kube-apiserver",
            "whenDeleted",
        ),
        (
            json!({"service": {"type": "NodePort", "nodePort": 30443}}),
            "Service",
            "30443",
            "Addresses\":true",
        ),
        (
            json!({"service": hosts, "passthrough": {"ingress": {"className": "a"}}}),
            "Ingress",
            "ssl-passthrough",
            "192.0.2.1",
        ),
        (
            json!({"service": hosts, "passthrough": {"parentRefs": [{"name": "edge"}]}}),
            "TLSRoute",
            "acme.example",
            "192.0.2.1",
        ),
    ] {
        let object = of_kind(&render(&values), kind).to_string();
        assert!(object.contains(has) && !object.contains(lacks), "{values}: {object}");
    }
    let helm = Helm::offline("tenants").unwrap();
    for chart in ["sublet", "tenant"] {
        let args = ["template", "acme", chart, "--api-versions=security.openshift.io/v1"];
        assert!(!helm.run(&args).unwrap().contains("65532"), "{chart}");
    }
}

#[test]
fn only_an_exposed_sleeping_tenant_is_published_at_the_door_and_users_send_a_name_that_it_knows() {
    let own = "acme.tenants.svc";
    for (service, port, hosts, sends_own_name) in [
        (json!({}), 6444, json!([]), true),
        (json!({"hosts": ["a.test"]}), 6444, json!(["a.test"]), false),
        (json!({"type": "LoadBalancer", "hosts": ["192.0.2.1"]}), 6443, json!([own]), true),
        (
            json!({"type": "NodePort", "hosts": ["nodes.test"]}),
            6443,
            json!(["nodes.test", own]),
            true,
        ),
    ] {
        let objects = render(&json!({"sleep": {"after": "15m"}, "service": service}));
        let spec = of_kind(&objects, "Service")["spec"].take();
        let secret = objects.iter().find(|it| name_of(it) == "acme-sublet").unwrap();
        let sleep = secret["metadata"]["annotations"]["tenancy.x-k8s.io/sleep"].as_str().unwrap();
        let sleep: Value = serde_json::from_str(sleep).unwrap();
        assert_eq!((&spec["ports"][0]["targetPort"], &sleep["hosts"]), (&json!(port), &hosts));
        assert_eq!(spec["externalTrafficPolicy"] == "Local", spec["type"] == "LoadBalancer");
        assert_eq!(
            of_kind(&objects, "Job").to_string().contains("--send-own-name"),
            sends_own_name
        );
        assert_eq!(of_kind(&objects, "StatefulSet")["spec"]["replicas"], Value::Null);
    }
}

#[test]
fn sleep_is_refused_where_sublet_is_installed_with_no_door() {
    let namespace = unique("doorless");
    let api = &SUPER.plane.api;
    api.create("/namespaces", &json!({"metadata": {"name": namespace}})).unwrap();
    let labels = json!({"app": "sublet"});
    let template = json!({"metadata": {"labels": labels}, "spec": pod("", json!({}))["spec"]});
    let spec = json!({"replicas": 0, "selector": {"matchLabels": labels}, "template": template});
    let sublet = json!({"metadata": {"name": "sublet"}, "spec": spec});
    api.create(&format!("apps:{namespace}/deployments"), &sublet).unwrap();
    let values = json!({"sublet": {"namespace": namespace}, "sleep": {"after": "15m"}});
    let installed = Helm::on(&SUPER.plane, &namespace).unwrap().install("acme", "tenant", &values);
    let said = installed.unwrap_err().to_string();
    assert!(said.contains("sleep.after needs a door"), "{said}");
}

#[test]
fn the_manuals_values_for_kamaji_give_the_syncer_and_the_door_configs_that_load() {
    let manual = read("docs/sleep.md");
    let values = manual.split("## With Kamaji").nth(1).unwrap().split("```").nth(1).unwrap();
    let mut values: Value = serde_saphyr::from_str(values.trim_start_matches("yaml")).unwrap();
    values["config"]["patrol"] = json!({"period": "20s"});
    let objects =
        Helm::offline("sublet-system").unwrap().render("sublet", "sublet", &values).unwrap();
    for name in ["sublet", "sublet-door"] {
        let map =
            objects.iter().find(|it| it["kind"] == "ConfigMap" && name_of(it) == name).unwrap();
        let mut config: Value =
            serde_saphyr::from_str(map["data"]["sublet.yaml"].as_str().unwrap()).unwrap();
        config["supers"]["main"]["kubeconfig"] = json!(SUPER.plane.admin_kubeconfig());
        let tenant = json!({"kubeconfig": SHARED.tenant.admin_kubeconfig()});
        config["pairs"] = json!([{"name": "acme", "profile": "kamaji", "tenant": tenant}]);
        let file = SHARED.sandbox.write(&unique("kamaji"), config.to_string()).unwrap();
        let mut config = sublet_config::Config::load(&file).unwrap();
        assert_eq!(config.patrol_period.as_secs(), 20);
        let pair = config.pairs.remove(0);
        assert_eq!(pair.api_address.host, "sublet-door.tenants.svc");
        assert_eq!(pair.sleep.unwrap().workload.name, "acme");
    }
    assert!(json!(objects).to_string().contains("tenantcontrolplanes/scale"));
}

//! What `sublet check` and the commands say of a `sleep` that cannot work.

use super::*;

#[test]
fn without_its_permissions_a_pair_syncs_and_never_sleeps_and_check_says_what_is_wrong() {
    let mut sleepy = Sleepy::new("5s", Setup::default());
    let checked = |sleepy: &Sleepy, key: &str, value: Value| {
        let mut config = sleepy.rig.config.clone();
        config["pairs"][0]["sleep"][key] = value;
        let file = sleepy.rig.sandbox.write(&unique("checked"), config.to_string()).unwrap();
        let output = sublet(Path::new("/"), &["check", "--config", file.to_str().unwrap()]);
        (
            output.status.code().unwrap(),
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        )
    };
    let no_key = json!({"secret": "tenants/none", "certificate": "a", "key": "b"});
    for (key, value, expected_code, expected) in [
        (
            "workload",
            json!("tenants/statefulset/none"),
            1,
            "cannot use the workload tenants/statefulset/none",
        ),
        ("workload", json!("tenants/thing.example.com/a"), 1, "cannot use the workload"),
        (
            "workload",
            json!("default/deploy/a"),
            0,
            "get, patch deployments/scale.apps in default, so it never",
        ),
        ("tls", no_key, 1, "sleep.tls: there is no Secret tenants/none"),
        ("tls", Value::Null, 0, "it has no sleep.tls"),
    ] {
        let (code, said) = checked(&sleepy, key, value);
        assert!(code == expected_code && said.contains(expected), "{code}: {said}");
    }

    // As a tenant from before sleep has it.
    let role = "rbac.authorization.k8s.io:/clusterroles/sublet-tenant";
    let mut rules = sleepy.rig.tenant.api.get(role).unwrap()["rules"].take();
    rules.as_array_mut().unwrap().retain(|rule| rule["apiGroups"][0] != "batch");
    sleepy.rig.tenant.api.merge(role, &json!({"rules": rules})).unwrap();
    let (_, said) = checked(&sleepy, "after", json!("5s"));
    assert!(said.contains("missing permission: list jobs.batch, so it never sleeps"), "{said}");
    sleepy.rig.run();
    sleepy.web();
    settles("the reason", || {
        let detail = sleepy.status()?["sleep"]["detail"].to_string();
        ensure!(detail.contains("cannot list its workloads"), "{detail}");
        same(&sleepy.plane.replicas()?, &1)
    });
    let (code, said) = SHARED.command(&["sleep", &SHARED.name]);
    assert!(code == 2 && said.contains("never sleeps"), "{said}");
}

#[test]
fn a_tenant_that_falls_asleep_during_a_check_has_not_failed_it() {
    allow_sleep();
    let name = unique("nodding");
    let mut pair = absent_pair(&SHARED, &name);
    pair["sleep"] = json!({"after": "1h", "workload": "tenants/statefulset/{pair}"});
    let scale = format!("apps:tenants/statefulsets/{name}/scale");
    let scale_to = move |replicas: u32| {
        SUPER.plane.api.merge(&scale, &json!({"spec": {"replicas": replicas}})).unwrap();
    };
    scale_to(1);
    let server = sublet_lab::Proxy::before(&SHARED.tenant).unwrap();
    SHARED.sandbox.write(&name, SHARED.tenant.sublet_kubeconfig(&server.url())).unwrap();
    server.inject(move |_| {
        scale_to(0);
        Some(Fault::Drop)
    });
    let mut config = SHARED.config.clone();
    config["pairs"] = json!([pair]);
    let file = SHARED.sandbox.write(&unique("checked"), config.to_string()).unwrap();
    let output = sublet(Path::new("/"), &["check", "--config", file.to_str().unwrap()]);
    let said = String::from_utf8(output.stdout).unwrap();
    assert!(server.faults() > 0 && output.status.success() && said.contains("asleep"), "{said}");
}

#[test]
fn a_discovered_tenant_sleeps_by_a_custom_resources_scale_as_kamajis_does() {
    let mut sleepy = Sleepy::new(NOT_BY_ITSELF, Setup::default());
    let api = &SUPER.plane.api;
    let name = sleepy.rig.name.clone();
    let group = "planes.sleep.test";
    let mut kind =
        definition(group, "TenantControlPlane", "tenantcontrolplanes", "Namespaced", &["v1"]);
    kind["spec"]["versions"][0]["subresources"]["scale"] = json!({"specReplicasPath": ".spec.controlPlane.replicas", "statusReplicasPath": ".status.replicas"});
    ensure_created(api, DEFINITIONS, &kind);
    let planes = format!("{group}:tenants/tenantcontrolplanes");
    let plane = json!({"apiVersion": format!("{group}/v1"), "kind": "TenantControlPlane",
        "metadata": {"name": name}, "spec": {"controlPlane": {"replicas": 2}}});
    ensure_created(api, &planes, &plane);
    let resources = ["tenantcontrolplanes", "tenantcontrolplanes/scale"];
    let rule = json!({"apiGroups": [group], "resources": resources, "verbs": ["get", "list", "watch", "patch"]});
    let users = ["sublet", "sublet-door"].map(|name| json!({"kind": "User", "name": name}));
    let binding = json!({"metadata": {"name": name}, "roleRef": {"kind": "Role", "name": name}, "subjects": users});
    api.create(
        "rbac.authorization.k8s.io:tenants/roles",
        &json!({"metadata": {"name": name}, "rules": [rule]}),
    )
    .unwrap();
    api.create("rbac.authorization.k8s.io:tenants/rolebindings", &binding).unwrap();

    let sleep = json!({"after": "1h", "workload": format!("tenants/tenantcontrolplane.{group}/{name}"), "hosts": [HOST]});
    sleepy.discover(json!({}), &sleep);
    sleepy.rig.run();
    let _door = sleepy.door();

    // The lab's plane follows its own StatefulSet.
    let replicas = || {
        anyhow::Ok(api.get(&format!("{planes}/{name}"))?["spec"]["controlPlane"]["replicas"].take())
    };
    let follow = |count: u32| {
        eventually("its scale", || same(&replicas()?, &count));
        sleepy.plane.scale(count).unwrap();
    };
    thread::scope(|scope| {
        scope.spawn(|| follow(0));
        sleepy.put_to_sleep();
    });
    thread::scope(|scope| {
        scope.spawn(|| follow(2));
        // It wakes the tenant first.
        let admin = sleepy.rig.succeeds(&["connect", &name, "--as=default/default"]);
        assert!(admin.contains(&format!("https://{HOST}")), "{admin}");
    });
    sleepy.wakes_for("command");
    sleepy.kubectl(&["get", "pods"]);
    let by_address = format!("--server=https://{}", sleepy.address);
    let user = sleepy.rig.succeeds(&["connect", &name, "--as=default/default", &by_address]);
    let user: Value = serde_json::from_str(&user).unwrap();
    assert_eq!(user["clusters"][0]["cluster"]["tls-server-name"], HOST);

    api.delete(&format!("tenants/secrets/{name}")).unwrap();
    eventually("its record to go", || gone(api, &sleepy.lease()));
}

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
    assert!(code == 2 && said.contains("has no `sleep.after`"), "{said}");
}

//! Namespaces, ConfigMaps, Secrets and ServiceAccounts.

use crate::harness::*;

#[test]
fn an_object_is_copied_with_its_marks_follows_edits_and_goes_with_its_original() {
    let space = space();
    let owner = space.config_map("owner", "v");
    for (plural, field, values) in
        [("configmaps", "data", ["a", "b"]), ("secrets", "data", ["YQ==", "Yg=="])]
    {
        let object = &format!("{plural}/app");
        let metadata = json!({
            "name": "app", "labels": {"kept": "1", "removed": "1", "tenancy.x-k8s.io/cluster": "forged"},
            "annotations": {UID_MARK: "forged"}, "finalizers": ["example.test/hold"],
            "ownerReferences": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": uid(&owner)}],
        });
        let original = space.create(
            plural,
            json!({"metadata": metadata, field: {"kept": values[0], "removed": values[0]}}),
        );
        let metadata = space.copy(object)["metadata"].take();
        assert_eq!(metadata["annotations"][UID_MARK], uid(&original));
        assert_eq!(metadata["annotations"]["tenancy.x-k8s.io/namespace"], space.name);
        assert_eq!(metadata["annotations"]["tenancy.x-k8s.io/cluster"], SHARED.key.as_str());
        assert_eq!(
            (&metadata["finalizers"], &metadata["ownerReferences"]),
            (&Value::Null, &Value::Null)
        );

        space.edit_copy(object, json!({"metadata": {"labels": {"supers": "1"}}}));
        space.edit(
            object,
            json!({"metadata": {"labels": {"removed": null}}, field: {"kept": values[1], "removed": null}}),
        );
        space.delete(object);
        settles("the edit, and a copy that stays while its original terminates", || {
            let copy = space.is_synced(object)?;
            same(&copy[field], &json!({"kept": values[1]}))?;
            same(
                &copy["metadata"]["labels"],
                &json!({"kept": "1", "supers": "1", "tenancy.x-k8s.io/cluster": SHARED.key.as_str()}),
            )
        });
        space.tenant.merge(&space.up(object), &json!({"metadata": {"finalizers": null}})).unwrap();
        settles("the copy to go", || gone(&space.super_, &space.down(object)));
    }
}

#[test]
fn an_immutable_object_is_replaced_when_it_is_recreated_and_when_its_copy_was_frozen_wrong() {
    let space = space();
    let holds = |value: &str| {
        let copy = space.is_synced("configmaps/app")?;
        same(&(&copy["data"]["key"], &copy["immutable"]), &(&json!(value), &json!(true)))
    };
    space.config_map("app", "first");
    space.copy("configmaps/app");
    space.edit_copy("configmaps/app", json!({"data": {"key": "tampered"}, "immutable": true}));
    space.edit("configmaps/app", json!({"immutable": true}));
    settles("the frozen copy to be replaced", || holds("first"));
    space.delete("configmaps/app");
    space.create(
        "configmaps",
        json!({"metadata": {"name": "app"}, "data": {"key": "second"}, "immutable": true}),
    );
    settles("the successor", || holds("second"));
}

#[test]
fn super_never_fills_a_tenants_token_secret() {
    let space = space();
    let account = json!({"metadata": {"name": "app"}, "secrets": [{"name": "token"}], "automountServiceAccountToken": true});
    space.create("serviceaccounts", account);
    let metadata =
        json!({"name": "token", "annotations": {"kubernetes.io/service-account.name": "app"}});
    space.create(
        "secrets",
        json!({"metadata": metadata, "type": "kubernetes.io/service-account-token"}),
    );
    settles("the tenant's own token in the copy", || {
        let original = space.original("secrets/token")?;
        let copy = space.copy_now("secrets/token")?;
        ensure!(original["data"]["token"].is_string());
        same(&(&copy["type"], &copy["data"]), &(&json!("Opaque"), &original["data"]))
    });
    let account = space.copy("serviceaccounts/app");
    assert_eq!(
        (&account["secrets"], &account["automountServiceAccountToken"]),
        (&Value::Null, &json!(false))
    );
    assert_eq!(space.copy("serviceaccounts/default")["metadata"]["annotations"], Value::Null);
}

#[test]
fn a_namespace_gets_the_pairs_pod_security_level_and_a_long_name_is_shortened() {
    let space = SHARED.space_named(&"long-name-".repeat(7)[..63]);
    let labels = json!({"team": "a", "pod-security.kubernetes.io/enforce": "privileged"});
    space
        .tenant
        .merge(&format!("/namespaces/{}", space.name), &json!({"metadata": {"labels": labels}}))
        .unwrap();
    space.run(pod("web", json!({})));
    settles("the labels", || {
        let labels =
            space.super_.get(&format!("/namespaces/{}", space.copy_name))?["metadata"]["labels"]
                .take();
        same(
            &(&labels["team"], &labels["pod-security.kubernetes.io/enforce"]),
            &(&json!("a"), &json!("baseline")),
        )
    });
    assert_eq!(space.copy_name.len(), 63);
}

#[test]
fn what_is_in_the_way_is_reported_and_left_alone() {
    let space = space();
    let foreign = space
        .super_
        .create(&space.down("configmaps"), &json!({"metadata": {"name": "app"}}))
        .unwrap();
    space.config_map("app", "v");
    assert!(
        settles("the report", || space.warning("app", "SyncRefused")).contains("not this tenant's")
    );
    space.delete("configmaps/app");
    settles("the foreign object", || same(&space.copy_now("configmaps/app")?, &foreign));

    let squatter = SHARED.key.namespace("squatted");
    space.super_.create("/namespaces", &json!({"metadata": {"name": squatter}})).unwrap();
    let squatted = SHARED.space_named("squatted");
    settles("the report on the namespace", || {
        same(
            &space
                .tenant
                .list(
                    "default/events?fieldSelector=involvedObject.name=squatted,reason=SyncRefused",
                )?
                .len(),
            &1,
        )?;
        gone(&space.super_, &squatted.down("configmaps/tenant-kube-root-ca.crt"))
    });
}

#[test]
fn both_clusters_root_ca_coexist_with_no_retry_and_pods_read_the_tenants() {
    // A new node's first writes can meet those of the tenant's controllers.
    let rig = Rig::start(Setup { pair: json!({"nodes": {"atLeast": 0}}), ..Setup::patrolling() });
    let spaces = [rig.space(), rig.space(), rig.space()];
    let space = &spaces[0];
    space.config_map("tenant-kube-root-ca.crt", "the tenant's own");
    rig.more_patrols(2);
    assert_eq!(
        rig.metric("sublet_sync_total", &["result=retried"])
            + rig.metric("sublet_sync_total", &["result=dropped"]),
        0
    );
    assert_eq!(rig.metric("sublet_patrol_findings", &[]), 0);
    for space in &spaces {
        assert_eq!(
            space.copy("configmaps/kube-root-ca.crt")["data"]["ca.crt"],
            rig.super_.plane.ca()
        );
        assert_eq!(
            space.copy("configmaps/tenant-kube-root-ca.crt")["data"]["ca.crt"],
            rig.tenant.ca()
        );
    }
    assert_eq!(
        space.copy("configmaps/tenant-tenant-kube-root-ca.crt")["data"]["key"],
        "the tenant's own"
    );

    let ca = json!({"name": "kube-root-ca.crt"});
    let container = |name: &str| {
        let env = json!([{"name": "CA", "valueFrom": {"configMapKeyRef": {"name": "kube-root-ca.crt", "key": "ca.crt"}}}]);
        json!({"name": name, "image": "app:1", "env": env, "envFrom": [{"configMapRef": ca}]})
    };
    let volumes = json!([{"name": "plain", "configMap": ca}, {"name": "projected", "projected": {"sources": [{"configMap": ca}]}}]);
    space.run(pod(
        "web",
        json!({"containers": [container("app")], "initContainers": [container("init")], "volumes": volumes}),
    ));
    space.edit(
        "pods/web/ephemeralcontainers",
        json!({"spec": {"ephemeralContainers": [container("debug")]}}),
    );
    settles("all nine references", || {
        let spec = space.copy_now("pods/web")?["spec"].to_string();
        same(
            &[
                spec.matches("\"tenant-kube-root-ca.crt\"").count(),
                spec.matches("\"kube-root-ca.crt\"").count(),
            ],
            &[9, 0],
        )
    });
    assert_eq!(rig.metric("sublet_sync_total", &["kind=ConfigMap", "result=retried"]), 0);
    rig.assert_quiet();
}

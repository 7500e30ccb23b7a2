//! `sublet check` is never content with a set-up that cannot run a pod.

use sublet_lab::free_port;

use crate::harness::*;

const RBAC: &str = "rbac.authorization.k8s.io:";

/// Has the shared super refuse to create one pair's `resource`, unless `expression` holds.
fn require(rig: &Rig, resource: &str, expression: &str) {
    let api = &rig.super_.plane.api;
    let metadata = json!({"name": format!("{}-{resource}", rig.name)});
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": [resource]});
    let of_pair = json!({"matchLabels": {"tenancy.x-k8s.io/cluster": rig.key.as_str()}});
    let policy = json!({
        "matchConstraints": {"resourceRules": [rule], "objectSelector": of_pair},
        "validations": [{"expression": expression, "message": "Unauthorized"}],
    });
    let binding = json!({"policyName": metadata["name"], "validationActions": ["Deny"]});
    for (plural, spec) in [("policies", policy), ("policybindings", binding)] {
        let collection = format!("admissionregistration.k8s.io:/validatingadmission{plural}");
        api.create(&collection, &json!({"metadata": metadata, "spec": spec})).unwrap();
    }
}

/// A kubeconfig for super whose user has Sublet's role, but for Rancher's permission.
fn without_ranchers_permission(rig: &Rig) -> String {
    let plane = &rig.super_.plane;
    let mut rules =
        plane.api.get(&format!("{RBAC}/clusterroles/sublet-super")).unwrap()["rules"].take();
    rules.as_array_mut().unwrap().retain(|rule| rule["verbs"][0] != "updatepsa");
    let metadata = json!({"name": rig.name});
    plane
        .api
        .create(&format!("{RBAC}/clusterroles"), &json!({"metadata": metadata, "rules": rules}))
        .unwrap();
    let name = &*rig.name;
    let [role, account] =
        [format!("--clusterrole={name}"), format!("--serviceaccount=default:{name}")];
    plane.kubectl(&["create", "serviceaccount", name]).unwrap();
    plane.kubectl(&["create", "clusterrolebinding", name, &role, &account]).unwrap();
    let token = plane.kubectl(&["create", "token", name]).unwrap();
    sublet_lab::kubeconfig(plane.server(), plane.ca(), token.trim())
}

#[track_caller]
fn says(rig: &Rig, expected: i32, text: &str) -> String {
    eventually(text, || {
        let (code, report) = rig.command(&["check"]);
        ensure!(code == expected && report.contains(text), "{code}: {report}");
        Ok(report)
    })
}

#[test]
fn a_refusal_by_super_fails_and_each_other_finding_is_a_warning_with_its_cure() {
    if !has("admission policies", &["super"]) {
        return;
    }
    let mut rig = Rig::new(Setup { direct: true, ..Setup::default() });
    let rancher = "authorizer.group('management.cattle.io').resource('projects').check('updatepsa').allowed()";
    require(&rig, "namespaces", rancher);
    rig.sandbox.write("lesser", without_ranchers_permission(&rig)).unwrap();
    rig.config["supers"]["main"]["kubeconfig"] = json!("lesser");
    says(&rig, 1, "Rancher wants the permission updatepsa");
    rig.config["supers"]["main"]["kubeconfig"] = json!("super.kubeconfig");
    let report = says(&rig, 0, "there is no gateway");
    assert!(report.contains("no pod could be tried"), "{report}");
    assert!(report.contains("which is each pod itself. Set tenant.address"), "{report}");

    let gateway = format!("127.0.0.1:{}", free_port().unwrap());
    rig.config["gateway"] = json!({"listen": gateway, "address": gateway});
    let own = rig.super_.plane.api.get("default/services/kubernetes").unwrap();
    rig.config["pairs"][0]["tenant"]["address"] = own["spec"]["clusterIP"].clone();
    let report = says(&rig, 0, "it lacks the webhook");
    assert!(report.contains("Set tenant.address to kubernetes.default.svc:443"), "{report}");
    rig.run();
    rig.space().run(pod("web", json!({})));
    eventually("the webhook to answer", || {
        let report = rig.succeeds(&["check"]);
        ensure!(!report.contains("cluster IPs are false"), "{report}");
        Ok(())
    });
    rig.stop();
    says(&rig, 0, "its API server gets no answer from the gateway");

    require(&rig, "pods", "has(object.spec.runtimeClassName)");
    says(&rig, 1, "super refuses a plain pod of its");
    assert!(rig.tenant.api.find("default/services/sublet-check").unwrap().is_none());
    let namespace = format!("/namespaces/{}", rig.key.namespace("sublet-check"));
    gone(&rig.super_.plane.api, &namespace).unwrap();
}

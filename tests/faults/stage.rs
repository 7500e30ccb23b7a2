//! A pair that syncs every kind. It has a super of its own, as what that offers reaches every tenant.

use super::{
    offers::IMPORT,
    replies,
    samples::{CLASS, has_devices, loose},
};
use crate::harness::*;

/// With `sublet` not yet running. `pair` has its other settings.
pub(super) fn rig(period: &'static str, mut pair: Value) -> Rig {
    let super_ = Super::of_one_test();
    let api = &super_.plane.api;
    let class = |spec: Value| public(json!({"metadata": {"name": CLASS}, "spec": spec}));
    let ingress_class = class(json!({"controller": "example.test/storm"}));
    api.create("networking.k8s.io:/ingressclasses", &ingress_class).unwrap();
    if has_devices() {
        api.create("resource.k8s.io:/deviceclasses", &class(json!({}))).unwrap();
    }
    let import = |kind: &str| json!({"kind": kind, "from": IMPORT, "to": IMPORT});
    pair["imports"] = json!([import("Secret"), import("ConfigMap")]);
    pair["customResources"] = json!([
        {"group": "lab.sublet.test", "kind": "Gadget", "replies": [replies::setting()]},
        {"group": "lab.sublet.test", "kind": "Widget", "direction": "up"},
    ]);
    pair["allow"] = loose();
    let rig = Rig::on(super_, Setup { period, pair, ..Setup::default() });
    for api in [&rig.tenant.api, api] {
        for (kind, plural, scope) in
            [("Gadget", "gadgets", "Namespaced"), ("Widget", "widgets", "Cluster")]
        {
            let defined = definition("lab.sublet.test", kind, plural, scope, &["v1"]);
            ensure_created(api, DEFINITIONS, &defined);
            eventually(plural, || api.list(&format!("lab.sublet.test:/{plural}")));
        }
    }
    rig.grant_for_config();
    // An offered definition leaves a tenant only if Sublet sees that nothing is of its kind.
    let role = format!("rbac.authorization.k8s.io:/clusterroles/{}", rig.name);
    let mut rules = elements(&rig.tenant.api.get(&role).unwrap()["rules"]).to_vec();
    rules.push(json!({"apiGroups": ["storm.test"], "resources": ["*"], "verbs": ["list"]}));
    rig.tenant.api.merge(&role, &json!({"rules": rules})).unwrap();
    rig
}

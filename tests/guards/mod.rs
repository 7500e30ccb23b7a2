//! A tenant's administrator tries to reach past the pair, and the test looks in super.

mod access;
mod basics;
mod hardened;
mod lax_super;
mod quota;
mod routes;
mod supers_data;
mod withdrawal;

use std::sync::LazyLock;

use crate::harness::*;

const BUDGETS: &str = "policy:poddisruptionbudgets";
const INGRESSES: &str = "networking.k8s.io:ingresses";
const POLICIES: &str = "networking.k8s.io:networkpolicies";
const SLICES: &str = "discovery.k8s.io:endpointslices";
const NGINX: &str = "nginx.ingress.kubernetes.io";

/// It offers an ingress class, which would reach every other test's tenant.
static EDGE: LazyLock<Super> = LazyLock::new(|| {
    let super_ = Super::start();
    let class = json!({"metadata": {"name": "edge"}, "spec": {"controller": "example.test/edge"}});
    super_.plane.api.create("networking.k8s.io:/ingressclasses", &public(class)).unwrap();
    super_
});

fn start(pair: Value) -> Rig {
    let mut rig = Rig::on(&EDGE, Setup { pair, ..Setup::default() });
    rig.run();
    rig
}

fn rules(host: &str, backend: &str) -> Value {
    let backend = json!({"service": {"name": backend, "port": {"number": 80}}});
    json!([{"host": host, "http": {"paths": [{"path": "/", "pathType": "Prefix", "backend": backend}]}}])
}

fn ingress(name: &str, host: &str, annotations: Value) -> Value {
    let spec = json!({"ingressClassName": "edge", "rules": rules(host, "web")});
    json!({"metadata": {"name": name, "annotations": annotations}, "spec": spec})
}

fn service(name: &str, mut spec: Value) -> Value {
    spec["ports"] = json!([{"port": 80}]);
    json!({"metadata": {"name": name}, "spec": spec})
}

fn slice(name: &str, service: &str, addresses: &[&str]) -> Value {
    let endpoints: Value = addresses.iter().map(|it| json!({"addresses": [it]})).collect();
    let family = if addresses[0].contains(':') { "IPv6" } else { "IPv4" };
    json!({
        "metadata": {"name": name, "labels": {"kubernetes.io/service-name": service}},
        "addressType": family, "endpoints": endpoints, "ports": [{"port": 80}],
    })
}

fn has_addresses(space: &Space, slice: &str, expected: &[&str]) -> Result<()> {
    let copy = space.copy_now(&format!("{SLICES}/{slice}"))?;
    let found: Value =
        elements(&copy["endpoints"]).iter().map(|it| it["addresses"][0].clone()).collect();
    same(&found, &json!(expected))
}

fn has_no_copy(space: &Space, object: &str) -> Result<()> {
    gone(&space.super_, &space.down(object))
}

fn namespace_copy(space: &Space) -> Result<Value> {
    space.super_.get(&format!("/namespaces/{}", space.copy_name))
}

#[track_caller]
fn edit_namespace(space: &Space, metadata: Value) {
    let path = format!("/namespaces/{}", space.name);
    space.tenant.merge(&path, &json!({"metadata": metadata})).unwrap();
}

//! Many objects at once.

use std::collections::BTreeSet;

use super::{pattern, sides::in_tenant_and_super};
use crate::real_node::*;

#[test]
fn services_get_distinct_addresses_and_their_endpoints() {
    const COUNT: usize = 20;
    in_tenant_and_super("many-services", |home| {
        let mut backend = sleeper("backend");
        backend["metadata"]["labels"] = json!({"app": "backend"});
        let address = home.space.run(backend)["status"]["podIP"].take();
        let spec = json!({"selector": {"app": "backend"}, "ports": [{"port": 80}]});
        let service = json!({"metadata": {"generateName": "web-"}, "spec": spec});
        let cluster_ips: BTreeSet<_> = (0..COUNT)
            .map(|_| home.space.create("services", service.clone()))
            .map(|service| service["spec"]["clusterIP"].to_string())
            .collect();
        assert_eq!(cluster_ips.len(), COUNT);
        let slices = json!({"$count": COUNT, "$each": {"endpoints": [{"addresses": [address]}]}});
        settles("every Service's endpoint", || {
            let found = home.space.original("discovery.k8s.io:endpointslices")?;
            pattern::check(&found["items"], &slices)
        });
    });
}

#[test]
fn a_pod_starts_with_all_config_maps_that_were_made_just_before_it() {
    in_tenant_and_super("many-volumes", |home| {
        let names: Vec<_> = (10..60).map(|number| format!("part-{number}")).collect();
        for name in &names {
            home.space.config_map(name, name);
        }
        let mount = |name| json!({"name": name, "mountPath": format!("/parts/{name}")});
        let volume = |name| json!({"name": name, "configMap": {"name": name}});
        let mut reader = container("app", "cat /parts/*/key >/tmp/first; sleep 9999");
        reader["volumeMounts"] = names.iter().map(mount).collect();
        let volumes: Value = names.iter().map(volume).collect();
        home.space.run(pod("reader", json!({"containers": [reader], "volumes": volumes})));
        eventually("what it read first", || {
            same(&home.shell("reader", "cat /tmp/first")?, &names.concat())
        });
    });
}

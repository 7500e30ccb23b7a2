use super::*;

fn offering(key: &str) -> Value {
    let mut service =
        copy(&format!("{key}/default/kubernetes"), json!({"spec": {"clusterIPs": ["10.96.9.1"]}}));
    let services = json!({"mesh/istiod": ["10.96.9.2"], "mesh/peers": [], "shop/web": ["10.96.9.3"], "sublet/gateway": ["10.96.9.4"]});
    let names = json!({"nameServer": ["10.96.9.53"], "services": services, "gateway": "gateway.sublet.svc.cluster.local"});
    service["metadata"]["annotations"]["tenancy.x-k8s.io/names"] = json!(names.to_string());
    service
}

#[test]
fn a_tenant_finds_what_it_is_offered_and_nothing_else_of_supers() {
    let mut index = index();
    for key in ["acme", "initech"] {
        _ = add::<Service>(&mut index, &offering(key));
    }
    let alias =
        json!({"spec": {"type": "ExternalName", "externalName": "istiod.mesh.svc.cluster.local"}});
    for path in ["acme/shop/mesh", "acme/mesh/istiod", "globex/shop/mesh"] {
        _ = add::<Service>(&mut index, &copy(path, alias.clone()));
    }
    check_in(
        &index,
        ACME,
        &[
            ("kube-dns.kube-system.@", A, "10.96.9.53"),
            ("kube-dns.kube-system.@", SRV, "NODATA"),
            ("istiod.mesh.@", A, "10.96.9.2"),
            ("mesh.shop.@", A, "istiod.mesh.@, 10.96.9.2"),
            ("a.peers.mesh.@", A, "forward a.peers.mesh.@"),
            ("other.mesh.@", A, "NXDOMAIN"),
            ("web.shop.@", A, "10.96.0.1"),
            ("n.1.sublet-nodes.@", A, "gateway.sublet.@, 10.96.9.4"),
            ("n.1.sublet-nodes.svc", A, "gateway.sublet.@, 10.96.9.4"),
        ],
    );
    let forwarded = "peers.mesh.@, forward peers.mesh.@";
    check_in(&index, INITECH, &[("peers.mesh.svc.initech.test", A, forwarded)]);
    check_in(
        &index,
        GLOBEX,
        &[("istiod.mesh.@", A, "NXDOMAIN"), ("mesh.shop.@", A, "istiod.mesh.@, NXDOMAIN")],
    );
}

#[test]
fn a_nodes_name_leads_to_a_gateway_that_has_only_an_address() {
    let mut index = index();
    let mut service = offering("acme");
    service["metadata"]["annotations"]["tenancy.x-k8s.io/names"] =
        json!(json!({"gateway": "192.0.2.9"}).to_string());
    _ = add::<Service>(&mut index, &service);
    let name = "n.1.sublet-nodes.@";
    check_in(&index, ACME, &[(name, A, "192.0.2.9"), (name, AAAA, "NODATA")]);
    let own = copy("acme/sublet-nodes/web", json!({"spec": {"clusterIPs": ["10.96.9.7"]}}));
    _ = add::<Service>(&mut index, &own);
    check_in(&index, ACME, &[("web.sublet-nodes.@", A, "10.96.9.7"), (name, A, "192.0.2.9")]);
}

#[test]
fn a_pod_finds_its_own_full_name_with_no_such_service_and_no_other_pod_does() {
    let mut index = index();
    let mut named = pod("acme/shop/cache", &["10.1.0.20"]);
    named["spec"] = json!({"hostname": "cache-0", "subdomain": "none"});
    _ = add::<Pod>(&mut index, &named);
    for name in ["cache-0.none.shop.@", "cache-0.none.acme-shop.@"] {
        check_in(&index, "10.1.0.20", &[(name, A, "10.1.0.20")]);
        check_in(&index, ACME, &[(name, A, "NXDOMAIN")]);
    }
}

#[test]
fn a_reservation_has_no_name() {
    let mut reservation = copy("acme/shop/soon", json!({"spec": {"clusterIPs": ["10.96.9.9"]}}));
    reservation["metadata"]["annotations"]["tenancy.x-k8s.io/reserved-for"] = json!("shop/soon");
    assert_eq!(read::<Service>(&reservation), None);
}

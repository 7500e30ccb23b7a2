//! A Service's whole life, with the webhook.

use super::*;

#[test]
fn a_service_shows_what_super_routes_through_every_edit_and_change_of_type() {
    // The Service does not wait for its namespace's copy.
    let space = GATEWAY.space_to_be("types");
    space.tenant.create("/namespaces", &json!({"metadata": {"name": "types"}})).unwrap();
    let first = space.create("services", service("web", json!({"selector": {"app": "web"}})));
    assert_true(&space, &first);
    let two_ports =
        json!([{"name": "http", "port": 80}, {"name": "dns", "port": 53, "protocol": "UDP"}]);
    for spec in [
        json!({"type": "NodePort"}),
        json!({"ports": two_ports}),
        json!({"type": "LoadBalancer", "externalTrafficPolicy": "Local"}),
        json!({"type": "ExternalName", "externalName": "a.test"}),
        json!({"type": "NodePort", "externalName": null}),
    ] {
        let answered =
            space.tenant.merge(&space.up("services/web"), &json!({"spec": spec})).unwrap();
        assert_true(&space, &answered);
    }
    let mut generated =
        service("", json!({"type": "LoadBalancer", "externalTrafficPolicy": "Local"}));
    generated["metadata"] = json!({"generateName": "web-"});
    assert_true(&space, &space.create("services", generated));
    assert_eq!(reservations(&GATEWAY, &space).unwrap(), [""; 0]);
    assert_eq!(space.tenant.list(&space.up("events?fieldSelector=type=Warning")).unwrap(), [""; 0]);
}

#[test]
fn a_copy_that_must_be_replaced_keeps_its_address_and_node_port() {
    let space = GATEWAY.space();
    let first = space.create(
        "services",
        service("web", json!({"type": "NodePort", "selector": {"app": "web"}})),
    );
    assert_true(&space, &first);
    space.edit("services/web", json!({"spec": {"selector": null}}));
    eventually("another copy", || {
        same(&space.is_synced("services/web")?["spec"]["selector"], &Value::Null)
    });
    assert_true(&space, &first);
}

#[test]
fn a_tenant_picks_only_what_is_free_and_allowed_and_is_told_of_the_rest() {
    let space = GATEWAY.space();
    space.super_.create("default/services", &node_port_service("holds-30011", 30011)).unwrap();
    let pick = |name: &str, address: &str, node_port| {
        let mut asked = node_port_service(name, node_port);
        asked["spec"]["clusterIP"] = json!(address);
        let answered = space.create("services", asked);
        assert_true(&space, &answered);
        let spec = &answered["spec"];
        (spec["clusterIP"] == address, spec["ports"][0]["nodePort"] == node_port)
    };
    assert_eq!(pick("free", "10.96.0.177", 30010), (true, true));
    assert_eq!(pick("taken", "10.96.0.178", 30011), (true, false));
    assert_eq!(pick("outside", "10.96.0.170", 30020), (false, false));
    assert_eq!(space.events("free", "SyncDiffers").unwrap(), [""; 0]);
    assert!(space.warning("taken", "SyncDiffers").unwrap().contains("in place of 30011"));
    let said = space.warning("outside", "SyncDiffers").unwrap();
    assert!(said.contains("serviceRange") && said.contains("allow.nodePorts"), "{said}");

    space.create("services?dryRun=All", service("dry", json!({"clusterIP": "192.0.2.1"})));

    // As a GitOps controller does.
    let before = space.original("services/outside").unwrap();
    let ports = node_port_service("outside", 30020)["spec"]["ports"].take();
    let again = json!({"spec": {"clusterIP": "10.96.0.170", "ports": ports}});
    for path in ["services/outside?dryRun=All", "services/outside"] {
        let after = space.tenant.merge(&space.up(path), &again).unwrap();
        assert_eq!(allocated(&after), allocated(&before));
    }

    let moved = space.edit("services/free", node_port_service("free", 30012));
    assert_eq!(moved["spec"]["ports"][0]["nodePort"], 30012);
    assert_true(&space, &moved);
    space.delete("services/free");
    let successor = space.create("services", node_port_service("free", 30012));
    assert_eq!(successor["spec"]["ports"][0]["nodePort"], 30012);
    assert_true(&space, &successor);
}

#[test]
fn what_a_deleted_service_had_can_be_picked_before_super_has_freed_it() {
    let space = GATEWAY.space();
    let picking = |name| {
        let mut asked = node_port_service(name, 30013);
        asked["spec"]["clusterIP"] = json!("10.96.0.180");
        asked
    };
    let old = space.create("services", picking("old"));
    assert_true(&space, &old);
    let services = format!("/namespaces/{}/services", GATEWAY.key.namespace(&space.name));
    let is = |method: &'static str| {
        let services = services.clone();
        move |request: &Request| request.method == method && request.path.contains(&services)
    };
    let deletion = GATEWAY.to_super.hold(is("DELETE"));
    let refusal = GATEWAY.to_super.hold_replies(is("POST"));
    space.delete("services/old");
    eventually("the copy's deletion", || same(&deletion.caught().is_empty(), &false));
    let new = std::thread::scope(|scope| {
        let creating = scope.spawn(|| space.create("services", picking("new")));
        eventually("super to refuse", || same(&refusal.caught().is_empty(), &false));
        deletion.release();
        eventually("super to free them", || {
            let log = GATEWAY.to_super.log();
            same(&log.iter().any(|it| is("DELETE")(&it.request) && is_applied(it)), &true)
        });
        refusal.release();
        creating.join().unwrap()
    });
    assert_eq!(allocated(&new), allocated(&old));
    assert_true(&space, &new);
}

#[test]
fn a_second_create_fails_as_in_any_cluster_and_many_at_once_are_all_true() {
    let space = GATEWAY.space();
    let create = |number: usize| {
        space
            .tenant
            .create(&space.up("services"), &service(&format!("web-{}", number % 12), json!({})))
    };
    let answers: Vec<_> = std::thread::scope(|scope| {
        let creating: Vec<_> = (0..14).map(|number| scope.spawn(move || create(number))).collect();
        creating.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    let refusals: Vec<_> =
        answers.iter().filter_map(|answer| Some(format!("{:#}", answer.as_ref().err()?))).collect();
    assert!(
        refusals.len() == 2 && refusals.iter().all(|it| it.contains("AlreadyExists")),
        "{refusals:?}"
    );
    settles("all copies", || {
        answers.iter().flatten().try_for_each(|answered| {
            same(
                &allocated(&space.is_synced(&format!("services/{}", name_of(answered)))?),
                &allocated(answered),
            )
        })
    });
}

#[test]
fn the_webhook_serves_only_the_secret_of_its_pair() {
    let registered = GATEWAY.tenant.api.get(WEBHOOK).unwrap();
    let url = registered["webhooks"][0]["clientConfig"]["url"].as_str().unwrap();
    let (address, path) = url.trim_start_matches("https://").split_once('/').unwrap();
    let secret = path.rsplit('/').next().unwrap();
    let caller = sublet_lab::Caller { address, server_name: "127.0.0.1", identity: None };
    let code = |path: String| caller.send("POST", &path, &[]).unwrap().0;
    assert_eq!(code(format!("/{path}")), 200);
    assert_eq!(code(format!("/{path}A")), 401);
    assert_eq!(code(format!("/addresses/another/{secret}")), 401);
    assert!(!GATEWAY.sublet().log().contains(secret));
    let mut peer = std::net::TcpStream::connect(GATEWAY.sublet().address()).unwrap();
    std::io::Write::write_all(&mut peer, b"POST /questions HTTP/1.0\r\n\r\n").unwrap();
    assert!(std::io::read_to_string(peer).unwrap().contains("401"));
}

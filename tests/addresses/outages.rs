//! With several replicas, through restarts, and with no webhook at all.

use super::*;

#[test]
fn any_replica_answers_and_a_restart_changes_nothing_in_the_tenant() {
    let mut rig = start(Setup { direct: true, ..Setup::default() });
    let space = rig.space();
    let registered = rig.tenant.api.get(WEBHOOK).unwrap();

    // The tenant now reaches only a replica that stands by.
    let behind_address = rig.config.clone();
    rig.stop();
    rig.config["gateway"]["listen"] = json!(format!("127.0.0.1:{}", free_port().unwrap()));
    rig.run();
    let standby = rig.replica(&behind_address, "standby");
    eventually("the standby", || {
        rig.tenant.api.create("default/services?dryRun=All", &service("probe", json!({})))?;
        ensure!(standby.metric("sublet_gateway_requests_total", &["api=webhook", "code=200"])? > 0);
        same(&standby.metric("sublet_pair_state", &["state=standby"])?, &1)
    });
    assert_true(&space, &space.create("services", service("web", json!({"type": "NodePort"}))));
    assert_eq!(rig.tenant.api.get(WEBHOOK).unwrap(), registered);
}

#[test]
fn services_made_without_the_webhook_work_by_name_and_say_what_is_false() {
    let mut rig = start(Setup::patrolling());
    let space = rig.space();
    space.super_.create("default/services", &node_port_service("holds-30031", 30031)).unwrap();
    rig.stop();
    let free = space.create("services", node_port_service("free", 30030));
    space.create("services", node_port_service("taken", 30031));
    rig.tenant.api.delete(WEBHOOK).unwrap();
    rig.run();
    let port = |service: Value| service["spec"]["ports"][0]["nodePort"].clone();
    settles("true node ports, and word of the rest", || {
        same(&port(space.is_synced("services/free")?), &30030)?;
        same(&port(space.original("services/taken")?), &port(space.is_synced("services/taken")?))?;
        let said = json!(space.events("taken", "SyncDiffers")?).to_string();
        ensure!(said.contains("in place of 30031"), "{said}");
        let said = space.warning("free", "SyncDiffers")?;
        let real = space.copy_now("services/free")?["spec"]["clusterIP"].take();
        ensure!(
            [&free["spec"]["clusterIP"], &real]
                .iter()
                .all(|it| said.contains(it.as_str().unwrap())),
            "{said}"
        );
        rig.tenant.api.get(WEBHOOK)
    });
    rig.assert_quiet();

    rig.stop();
    rig.config.as_object_mut().unwrap().remove("gateway");
    rig.run();
    settles("the webhook to go with the gateway", || gone(&rig.tenant.api, WEBHOOK));
}

#[test]
fn with_an_earlier_releases_role_it_syncs_and_check_names_what_is_off() {
    let mut rig = with_gateway(Setup::default());
    let role = "rbac.authorization.k8s.io:/clusterroles/sublet-tenant";
    let mut rules = elements(&rig.tenant.api.get(role).unwrap()["rules"]).to_vec();
    let added = ["mutatingwebhookconfigurations", "servicecidrs", "tokenreviews"];
    rules.retain(|rule| added.iter().all(|resource| rule["resources"][0] != *resource));
    rig.tenant.api.merge(role, &json!({"rules": rules})).unwrap();
    rig.run();
    let space = rig.space();
    space.create("services", service("web", json!({})));
    space.copy("services/web");
    let said = rig.succeeds(&["check"]);
    for missing in added.into_iter().chain(["container metrics"]) {
        assert!(said.contains(missing), "{said}");
    }
    rig.super_.plane.allow_scraping(&rig.name).unwrap();
    eventually("the scraper", || same(&rig.succeeds(&["check"]).contains("-scraper"), &false));
    gone(&rig.tenant.api, WEBHOOK).unwrap();
    rig.stop();
    rig.succeeds(&["purge", &rig.name, "--yes"]);
}

#[test]
fn a_node_port_that_a_setting_took_away_comes_back_with_it() {
    let mut rig = start(Setup::default());
    let space = rig.space();
    let answered = space.create("services", node_port_service("web", 30055));
    assert_true(&space, &answered);
    rig.change_pair(json!({"hardened": true}));
    settles("its withdrawal", || {
        same(&space.is_synced("services/web")?["spec"]["type"], &"ClusterIP")
    });
    rig.change_pair(json!({"hardened": false}));
    assert_true(&space, &answered);
}

#[test]
fn a_node_port_that_another_service_shows_falsely_is_not_handed_out() {
    let mut rig = start(Setup::default());
    let space = rig.space();
    // Super refuses this one, so it goes on showing a port that is free there.
    let quota =
        json!({"metadata": {"name": "none"}, "spec": {"hard": {"services.loadbalancers": 0}}});
    space.super_.create(&space.down("resourcequotas"), &quota).unwrap();
    rig.stop();
    let mut refused = node_port_service("refused", 30060);
    refused["spec"]["type"] = json!("LoadBalancer");
    space.create("services", refused);
    rig.run();
    wait_for_webhook(&rig);
    let answered = space.create("services", node_port_service("web", 30060));
    assert_ne!(answered["spec"]["ports"][0]["nodePort"], 30060);
    assert_true(&space, &answered);
}

#[test]
fn a_paused_pair_reserves_nothing_and_says_so_and_takes_a_manifest_that_is_applied_again() {
    let mut rig = start(Setup::default());
    let space = rig.space();
    let asked = service("web", json!({"clusterIP": "10.96.0.99"}));
    let answered = space.create("services", asked.clone());
    assert_ne!(answered["spec"]["clusterIP"], "10.96.0.99");
    assert_true(&space, &answered);
    rig.change_pair(json!({"paused": true}));
    eventually("the pause", || rig.is_in_state("paused"));
    wait_for_webhook(&rig);

    let again = space.tenant.merge(&space.up("services/web"), &asked).unwrap();
    assert_eq!(allocated(&again), allocated(&answered));
    let mut create = rig.tenant.kubectl_command().unwrap();
    create.args(["create", "service", "nodeport", "later", "--tcp=80", "--namespace", &space.name]);
    let output = create.output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && said.contains("the pair is paused"), "{said}");
    assert_eq!(reservations(&rig, &space).unwrap(), [""; 0]);
}

//! Many pairs and several supers in one process.

use crate::harness::*;

#[test]
fn a_tenant_that_is_down_or_hangs_delays_no_other_and_is_picked_up_when_it_returns() {
    let mut rig = Rig::new(Setup { direct: true, ..Setup::default() });
    let flaky = Rig::new(Setup::default());
    let far_tenant = Rig::new(Setup::default());
    let far = Super::start();
    let [mut away, mut distant] = [&flaky, &far_tenant].map(|other| other.space_named("shop"));
    distant.super_ = far.plane.api.clone();
    away.super_ = rig.super_.plane.api.clone();
    for (file, plane) in
        [("flaky", &*flaky.tenant), ("distant", &far_tenant.tenant), ("far", &far.plane)]
    {
        rig.sandbox.write(file, plane.sublet_kubeconfig(plane.server())).unwrap();
    }
    rig.config["supers"]["far"] = json!({"kubeconfig": "far"});
    rig.config["pairs"][0]["super"] = json!("main");
    rig.config["pairs"].as_array_mut().unwrap().extend([
        json!({"name": flaky.name, "super": "main", "tenant": {"kubeconfig": "flaky"}}),
        json!({"name": far_tenant.name, "super": "far", "tenant": {"kubeconfig": "distant"}}),
    ]);
    away.create("pods", pod("web", json!({})));
    flaky.tenant.stop();
    rig.run();
    let state = |state: &str| {
        same(
            &rig.sublet().metric("sublet_pair_state", &[&format!("pair={}", flaky.name), state])?,
            &1,
        )
    };
    let near = rig.space_named("shop");
    for space in [&near, &distant] {
        space.run(pod("web", json!({})));
    }
    gone(&near.super_, &distant.down("pods/web")).unwrap();
    settles("the outage to show", || state("state=unreachable").and(rig.sublet().get("/readyz")));

    flaky.tenant.start().unwrap();
    settles("the returned tenant's pod", || state("state=syncing").and(away.is_ready("web")));
    flaky.tenant.freeze(true).unwrap();
    away.super_.delete(&away.down("pods/web")).unwrap();
    near.run(pod("meanwhile", json!({})));
    eventually("the hang to be noticed", || state("state=unreachable"));
    flaky.tenant.freeze(false).unwrap();
    settles("what was missed", || gone(&away.tenant, &away.up("pods/web")));
}

#[test]
fn each_server_gets_one_http2_connection_for_all_its_watches() {
    space().run(pod("web", json!({})));
    // The Leases have one of their own.
    for (plane, connections) in [(&*SHARED.tenant, 1), (&SUPER.plane, 2)] {
        settles("one connection", || same(&SHARED.connections_to(plane)?, &connections));
    }
}

#[test]
fn requests_keep_to_the_supers_rate_limit() {
    let mut rig = Rig::new(Setup::default());
    rig.config["supers"]["main"]["qps"] = json!(10);
    let space = rig.space_named("shop");
    (0..40).for_each(|n| drop(space.config_map(&format!("c{n}"), "v")));
    let started = std::time::Instant::now();
    rig.run();
    (0..40).for_each(|n| drop(space.copy(&format!("configmaps/c{n}"))));
    // The burst is one second's worth. A slow machine only makes this easier to meet.
    let requests =
        u32::try_from(rig.to_super.log().iter().filter(|e| !e.request.mentions("/leases")).count())
            .unwrap();
    assert!(
        f64::from(requests) <= 10.0 * (started.elapsed().as_secs_f64() + 1.0),
        "{requests} in {:?}",
        started.elapsed()
    );
}

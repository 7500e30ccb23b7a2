//! A scheduler that happens to run in a tenant, while super schedules.

use sublet_lab::Webhook;

use super::*;

const LEASE: &str = "coordination.k8s.io:kube-system/leases/kube-scheduler";

#[test]
fn it_is_kept_idle_until_the_pair_gives_it_the_say_or_is_purged() {
    let pool = add_pool("idled", 2);
    fill(&pool[0]);
    let tenant = Options {
        scheduler: true,
        scheduler_flags: vec!["--leader-elect=true"],
        ..Options::default()
    };
    let mut rig = rig_in("idled", Setup { tenant, ..Setup::default() });
    let api = rig.tenant.api.clone();
    let is_held = || anyhow::Ok(api.get(LEASE)?["spec"]["holderIdentity"] == "sublet");
    eventually("the scheduler to lead", is_held);

    let role = "rbac.authorization.k8s.io:kube-system/roles/sublet-check";
    let rules = api.get(role).unwrap()["rules"].take();
    let mut released = rules.clone();
    released[0]["verbs"] = json!(["get"]);
    api.merge(role, &json!({"rules": released})).unwrap();
    eventually("check", || same(&rig.succeeds(&["check"]).contains("not kept idle"), &true));
    api.merge(role, &json!({"rules": rules})).unwrap();
    eventually("check", || same(&rig.succeeds(&["check"]).contains("not kept idle"), &false));

    rig.run();
    settles("Sublet to hold its Lease", || same(&is_held()?, &true));
    eventually("it to step down", || same(&rig.tenant.is_whole(), &false));
    rig.tenant.start_scheduler().unwrap();
    let space = rig.space();
    deploy(&space, "deployments", "web", Some(6), taking(json!({"cpu": "2"})));
    settles("all on the empty node", || {
        same(&nodes_running(&space, "web")?, &[pool[1].as_str(); 6])
    });

    rig.change_pair(json!({"scheduler": "tenant"}));
    eventually("its release", || same(&is_held()?, &false));
    let bound = space.run(pod("later", json!({})));
    assert_eq!(bound["metadata"]["annotations"]["tenancy.x-k8s.io/node-chosen-by"], "scheduler");
    rig.change_pair(json!({"scheduler": "super"}));
    eventually("the Lease again", || same(&is_held()?, &true));
    rig.stop();
    rig.succeeds(&["purge", &rig.name, "--yes"]);
    assert!(!is_held().unwrap());
}

#[test]
fn what_it_binds_while_sublet_is_down_runs_wherever_it_fits_but_an_authors_node_is_required() {
    let pool = add_pool("bound", 2);
    let mut rig = start_in("bound", Setup::default());
    let space = rig.space();
    let volumes = late_volume(&space);
    space.run(pod("writer", json!({"nodeSelector": {HOSTNAME: pool[1]}, "volumes": volumes})));
    fill(&pool[0]);

    rig.stop();
    for (name, spec) in [
        ("large", taking(json!({"cpu": "2"}))),
        ("reader", json!({"volumes": volumes})),
        ("small", json!({})),
    ] {
        space.create("pods", pod(name, spec));
        let binding =
            json!({"metadata": {"name": name}, "target": {"kind": "Node", "name": pool[0]}});
        space.create(&format!("pods/{name}/binding"), binding);
    }
    let mut pinned = taking(json!({"cpu": "2"}));
    pinned["nodeName"] = json!(pool[0]);
    space.create("pods", pod("pinned", pinned));
    rig.run();
    for name in ["large", "reader"] {
        settles("it to run elsewhere, and say so", || {
            space.is_ready(name)?;
            same(node_of(&space.copy_now(&format!("pods/{name}"))?), &pool[1])?;
            let said = space.warning(name, "SyncDiffers")?;
            ensure!(said.contains(&format!("runs on the node {}", pool[1])), "{said}");
            Ok(())
        });
    }
    eventually("the small one", || space.is_ready("small"));
    let waits = || {
        same(&condition(&space.original("pods/pinned")?, "PodScheduled")["reason"], "Unschedulable")
    };
    settles("the pinned one to wait for its node", waits);

    let named = json!([{"op": "add", "path": "/spec/schedulerName", "value": "batch"}]);
    let _webhook = Webhook::install(&space.super_, &space.copy_name, &named).unwrap();
    eventually("admission", || {
        let probe =
            space.super_.create(&space.down("pods?dryRun=All"), &pod("probe", json!({})))?;
        same(&probe["spec"]["schedulerName"], "batch")
    });
    let lost = space.copy("pods/pinned");
    space.super_.delete(&space.down("pods/pinned")).unwrap();
    let next = eventually("another copy", || {
        let copy = space.copy_now("pods/pinned")?;
        ensure!(uid(&copy) != uid(&lost));
        Ok(copy)
    });
    assert_eq!(next["spec"]["affinity"], lost["spec"]["affinity"]);
    consistently("one copy", Duration::from_secs(3), || {
        same(uid(&space.copy_now("pods/pinned")?), uid(&next))
    });
}

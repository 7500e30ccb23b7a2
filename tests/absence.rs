//! Unreadable is not empty (rule 3).

use crate::harness::*;

fn nothing_was_deleted(rig: &Rig) -> Result<()> {
    same(
        &rig.writes("").into_iter().filter(|write| write.starts_with("DELETE")).collect::<Vec<_>>(),
        &[""; 0],
    )
}

#[test]
fn nothing_is_deleted_while_a_tenants_lists_fail_or_its_permission_is_gone() {
    let rig = Rig::start(Setup::patrolling());
    let space = rig.space();
    space.config_map("app", "v");
    space.run(pod("web", json!({})));
    let skips_patrols = || {
        settles("an unreachable pair", || rig.is_in_state("unreachable"));
        let skipped = rig.metric("sublet_patrol_runs_total", &["result=skipped"]);
        eventually("skipped patrols", || {
            (rig.metric("sublet_patrol_runs_total", &["result=skipped"]) > skipped + 1)
                .then_some(())
                .context("too few")
        });
    };
    for fault in [Fault::Status(500), Fault::HtmlNotFound, Fault::CutShort] {
        rig.to_tenant.inject(move |request| request.is_list().then_some(fault));
        rig.to_tenant.cut_watches("");
        skips_patrols();
        rig.to_tenant.heal();
        eventually("the pair to return", || rig.is_in_state("syncing"));
    }
    space.tenant.delete("rbac.authorization.k8s.io:/clusterrolebindings/sublet-tenant").unwrap();
    let (code, report) = eventually("check to notice", || {
        Some(rig.command(&["check"])).filter(|(code, _)| *code != 0).context("ok")
    });
    assert!(code == 1 && report.contains("missing permission: create pods/binding"), "{report}");
    rig.to_tenant.cut_watches("");
    skips_patrols();
    assert_eq!(rig.command(&["patrol"]).0, 1);
    rig.tenant.grant().unwrap();
    space.edit("configmaps/app", json!({"data": {"key": "again"}}));
    settles("syncing to resume", || {
        same(&space.copy_now("configmaps/app")?["data"]["key"], "again")
    });
    nothing_was_deleted(&rig).unwrap();
}

#[test]
fn a_pod_that_the_tenants_cache_has_not_seen_yet_is_left_alone() {
    let mut rig = Rig::start(Setup::patrolling());
    let space = rig.space();
    let original = space.run(pod("web", json!({})));
    // Its looks at the tenant are now from before the pod, and its looks at super from after.
    rig.to_tenant.inject(|request| match request.path.starts_with("/api/v1/pods?") {
        true if request.is_watch() => Some(Fault::Stall),
        true => Some(Fault::StaleList),
        false => None,
    });
    rig.stop();
    rig.run();
    eventually("a live read", || {
        rig.to_tenant
            .log()
            .into_iter()
            .find(|e| !e.request.is_write() && e.request.mentions("pods/web"))
            .context("none")
    });
    rig.forget_requests();
    eventually("another", || {
        rig.to_tenant
            .log()
            .into_iter()
            .find(|e| !e.request.is_write() && e.request.mentions("pods/web"))
            .context("none")
    });
    settles("the copy and its token", || {
        space.copy_now(&format!("secrets/sublet-token-{}", uid(&original)))?;
        space.is_synced("pods/web").and(space.is_ready("web"))
    });
    nothing_was_deleted(&rig).unwrap();
}

#[test]
fn a_proxys_404_is_no_proof_of_absence() {
    let mut rig = Rig::start(Setup::default());
    let space = rig.space();
    space.config_map("app", "v");
    space.copy("configmaps/app");
    rig.stop();
    space.delete("configmaps/app");
    rig.to_tenant
        .inject(|request| request.mentions("configmaps/app").then_some(Fault::HtmlNotFound));
    rig.run();
    eventually("two attempts", || (rig.to_tenant.faults() >= 2).then_some(()).context("too few"));
    nothing_was_deleted(&rig).unwrap();
    rig.to_tenant.heal();
    settles("the copy to go", || gone(&space.super_, &space.down("configmaps/app")));
}

#[test]
fn a_running_copy_that_loses_its_label_is_not_taken_for_lost() {
    let space = space();
    let original = space.run(pod("web", json!({})));
    space
        .edit_copy("pods/web", json!({"metadata": {"labels": {"tenancy.x-k8s.io/cluster": null}}}));
    settles("the label to be back", || {
        same(
            &space.is_synced("pods/web")?["metadata"]["labels"]["tenancy.x-k8s.io/cluster"],
            SHARED.key.as_str(),
        )?;
        same(uid(&space.is_ready("web")?), uid(&original))
    });
}

#[test]
fn the_patroller_notices_a_stalled_watch_on_either_side() {
    // This starts the watch that measures super's nodes.
    let rig = Rig::start(Setup { pair: json!({"scheduler": "tenant"}), ..Setup::patrolling() });
    let space = rig.space();
    space.config_map("app", "v");
    settles("the copy", || space.is_synced("configmaps/app"));
    rig.to_tenant.stall_watches("/configmaps");
    space.edit("configmaps/app", json!({"data": {"key": "missed"}}));
    settles("the missed edit", || {
        same(&space.copy_now("configmaps/app")?["data"]["key"], "missed")
    });
    // An outside address starts the watches on all of super's pods and Services.
    let ports = json!([{"port": 80}]);
    space.create("services", json!({"metadata": {"name": "outside"}, "spec": {"ports": ports}}));
    let named = json!([{"addresses": [{"ip": "198.51.100.7"}], "ports": ports}]);
    space.create("endpoints", json!({"metadata": {"name": "outside"}, "subsets": named}));
    space.copy("endpoints/outside");
    rig.forget_requests();
    rig.to_super.stall_watches("/configmaps");
    space.super_.delete(&space.down("configmaps/app")).unwrap();
    settles("the missed deletion", || space.is_synced("configmaps/app"));
    assert!(rig.sublet().log().contains("had fallen behind"));
    // The cause may have been a restore, so the watches that nothing probes start over too.
    for plural in ["events", "resourcequotas", "services"] {
        let whole = format!("/api/v1/{plural}?limit=500&continue=");
        eventually(plural, || {
            rig.to_super.log().into_iter().find(|it| it.request.path == whole).context("no list")
        });
    }
    eventually("the pods on nodes", || {
        let is_list = |path: &str| path.contains("spec.nodeName") && path.contains("limit=500");
        rig.to_super.log().into_iter().find(|it| is_list(&it.request.path)).context("no list")
    });
}

#[test]
fn a_probe_that_keeps_failing_does_not_hide_another_watchs_stall() {
    let rig = Rig::start(Setup::patrolling());
    let space = rig.space();
    space.config_map("app", "v");
    settles("the copy", || space.is_synced("configmaps/app"));
    rig.to_tenant.inject(|request| {
        (request.is_probe() && !request.path.contains("/configmaps")).then_some(Fault::Status(500))
    });
    // By then, patrols that stayed at a failed turn would be at one without ConfigMaps.
    eventually("failed patrols", || {
        ensure!(rig.metric("sublet_patrol_runs_total", &["result=failed"]) >= 2);
        Ok(())
    });
    rig.to_tenant.stall_watches("/configmaps");
    space.edit("configmaps/app", json!({"data": {"key": "missed"}}));
    settles("the missed edit", || {
        same(&space.copy_now("configmaps/app")?["data"]["key"], "missed")
    });
}

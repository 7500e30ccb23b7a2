//! Reloading, pausing and discovery.

use std::{fs, os::unix::fs::symlink, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};

use super::{states, status};
use crate::harness::*;

/// Replaces the config as a kubelet does a mounted ConfigMap's: by swapping the link to its folder.
fn mount(rig: &Rig, text: &str) {
    let folder = format!("..{}", fastrand::u64(..));
    let path = |name: &str| rig.sandbox.path(name);
    fs::create_dir(path(&folder)).unwrap();
    fs::write(path(&folder).join("sublet.yaml"), text).unwrap();
    for (target, link) in [(&*folder, "..data"), ("..data/sublet.yaml", "sublet.yaml")] {
        symlink(target, path("..next"))
            .and_then(|()| fs::rename(path("..next"), path(link)))
            .unwrap();
    }
}

#[test]
fn new_settings_reach_objects_at_rest_and_a_kind_that_cannot_be_listed_keeps_what_it_uses() {
    let gadgets = json!({"group": "reload.test", "kind": "Gadget", "references": [{"path": "spec.key", "kind": "Secret"}]});
    let pair = json!({"kinds": {"onlyUsed": true}, "customResources": [gadgets]});
    let mut rig = Rig::new(Setup { pair, ..Setup::patrolling() });
    for api in [&rig.tenant.api, &rig.super_.plane.api] {
        api.create(
            DEFINITIONS,
            &definition("reload.test", "Gadget", "gadgets", "Namespaced", &["v1"]),
        )
        .unwrap();
    }
    rig.grant_for_config();
    rig.run();
    let space = rig.space();
    space.create("secrets", json!({"metadata": {"name": "key"}}));
    let gadget = json!({"apiVersion": "reload.test/v1", "kind": "Gadget", "metadata": {"name": "g"}, "spec": {"key": "key"}});
    let gadgets = |namespace: &str| format!("/apis/reload.test/v1/namespaces/{namespace}/gadgets");
    eventually("the kind", || space.tenant.create(&gadgets(&space.name), &gadget));
    eventually("the copies", || {
        space.is_synced("secrets/key").and(space.super_.get(&(gadgets(&space.copy_name) + "/g")))
    });
    let key = space.copy("secrets/key");
    rig.more_patrols(1);

    rig.to_tenant.inject(|request| request.path.contains("/gadgets").then_some(Fault::Status(403)));
    rig.config["pairs"][0]["podSecurity"] = json!("restricted");
    mount(&rig, &rig.config.to_string());
    settles("the stricter level", || {
        let namespace = space.super_.get(&format!("/namespaces/{}", space.copy_name))?;
        same(&namespace["metadata"]["labels"]["pod-security.kubernetes.io/enforce"], "restricted")
    });
    rig.more_patrols(1);
    assert_eq!(uid(&space.copy("secrets/key")), uid(&key));
}

#[test]
fn a_pair_is_added_paused_and_removed_by_editing_the_config_and_a_broken_edit_changes_nothing() {
    let rig = Rig::start(Setup::default());
    let other = Rig::new(Setup::default());
    let space = rig.space();
    let added = other.space_named("shop");
    space.run(pod("web", json!({})));
    let with_other = |paused: bool| {
        let mut config = rig.config.clone();
        config["pairs"]
            .as_array_mut()
            .unwrap()
            .push(json!({"name": other.name, "paused": paused, "tenant": {"kubeconfig": "other"}}));
        config.to_string()
    };
    let both = |state: &str| {
        same(
            &states(rig.sublet())?,
            &[format!("{} syncing", rig.name), format!("{} {state}", other.name)],
        )
    };
    let is_valid = |valid: u64| same(&rig.sublet().metric("sublet_config_valid", &[])?, &valid);

    mount(&rig, &with_other(false));
    settles("the missing kubeconfig to be named", || {
        ensure!(status(rig.sublet())?["configError"].to_string().contains("other: No such file"));
        is_valid(0).and(rig.is_in_state("syncing"))
    });
    assert!(rig.sublet().log().contains("the old one keeps running"));
    rig.sandbox.write("other", other.tenant.sublet_kubeconfig("https://127.0.0.1:1")).unwrap();
    eventually("the pair, at the wrong address", || is_valid(1).and(both("unreachable")));
    rig.sandbox.write("other", other.tenant.sublet_kubeconfig(other.tenant.server())).unwrap();
    let original = added.run(pod("web", json!({})));

    mount(&rig, &with_other(true));
    eventually("the pause", || both("paused"));
    added.config_map("later", "v");
    let token = format!("secrets/sublet-token-{}", uid(&original));
    let renew_at = "tenancy.x-k8s.io/renew-at";
    let old = added.edit_copy(
        &token,
        json!({"metadata": {"annotations": {renew_at: "2020-01-01T00:00:00Z"}}}),
    );
    let beat = || {
        anyhow::Ok(
            added
                .tenant
                .list("coordination.k8s.io:kube-node-lease/leases")?
                .pop()
                .context("no Lease")?["spec"]["renewTime"]
                .take(),
        )
    };
    let first_beat = eventually("a heartbeat", beat);
    eventually("a renewal and another heartbeat", || {
        ensure!(added.copy_now(&token)?["data"] != old["data"] && beat()? != first_beat);
        Ok(())
    });
    gone(&added.super_, &added.down("configmaps/later")).unwrap();
    mount(&rig, &with_other(false));
    settles("what was put off", || added.is_synced("configmaps/later").and(added.is_ready("web")));

    mount(&rig, &rig.config.to_string());
    settles("no trace of the pair but its copies", || {
        ensure!(!rig.sublet().get("/metrics")?.contains(&format!("pair={:?}", other.name)));
        same(&rig.connections_to(&other.tenant)?, &0).and(added.copy_now("pods/web"))
    });
    space.run(pod("still", json!({})));
    assert_eq!(
        rig.metric("sublet_patrol_runs_total", &[]),
        1,
        "the first pair was never restarted"
    );
}

#[test]
fn pairs_are_discovered_from_labelled_secrets_that_may_run_no_program() {
    let mut rig = Rig::new(Setup::patrolling());
    let management = Rig::new(Setup::default());
    let admins = fs::read_to_string(management.tenant.admin_kubeconfig()).unwrap();
    let proxied = admins.replace(management.tenant.server(), &management.to_tenant.url());
    rig.sandbox.write("management", proxied).unwrap();
    rig.config["pairs"] = json!([]);
    rig.config["discovery"] = json!([{"kubeconfig": "management", "namespace": "default"}]);
    rig.config["profiles"] = json!({"strict": {"podSecurity": "restricted"}});
    rig.launch(&[]);
    eventually("readiness with no pair", || rig.sublet().get("/readyz"));

    let api = &management.tenant.api;
    let space = rig.space_named("shop");
    let ran = rig.sandbox.path("ran");
    let kubeconfig = rig.tenant.sublet_kubeconfig(rig.tenant.server());
    let mut running: Value = serde_json::from_str(&kubeconfig).unwrap();
    running["users"][0]["user"] = json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "touch", "args": [ran]}});
    for (name, pair, text) in
        [("tenant", rig.name.as_str(), kubeconfig), ("trojan", "trojan", running.to_string())]
    {
        let labels = json!({"tenancy.x-k8s.io/pair": pair, "tenancy.x-k8s.io/profile": "strict"});
        api.create(
            "default/secrets",
            &json!({"metadata": {"name": name, "labels": labels}, "data": {"value": BASE64_STANDARD.encode(text)}}),
        )
        .unwrap();
    }
    let level = eventually("the namespace", || {
        space.super_.get(&format!("/namespaces/{}", space.copy_name))
    })["metadata"]["labels"]
        .take();
    assert_eq!(level["pod-security.kubernetes.io/enforce"], "restricted");
    let (code, report) = rig.command(&["check"]);
    assert!(
        code == 1
            && report.contains("default/trojan: its kubeconfig runs a program")
            && report.contains(&format!("pair {}: ok", rig.name)),
        "{report}"
    );

    api.merge("default/secrets/tenant", &json!({"data": {"value": "ew=="}})).unwrap();
    eventually("both refusals", || {
        same(&rig.sublet().metric("sublet_discovery_refused_secrets", &[])?, &2)
    });
    space.config_map("app", "v");
    consistently("the old kubeconfig", Duration::from_secs(1), || rig.is_in_state("syncing"));
    space.copy("configmaps/app");
    assert!(management.to_tenant.stall_watches("/secrets") > 0);
    api.delete("default/secrets/tenant").unwrap();
    settles("the pair to go, and its copies to stay", || {
        same(&states(rig.sublet())?, &[""; 0]).and(space.copy_now("configmaps/app"))
    });
    assert!(!ran.exists());
}

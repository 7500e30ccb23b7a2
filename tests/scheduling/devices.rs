//! GPUs and the like: extended resources, and dynamic resource allocation.

use super::*;

const CLASSES: &str = "resource.k8s.io:/deviceclasses";
const CLAIMS: &str = "resource.k8s.io:resourceclaims";

#[test]
fn an_extended_resource_shows_is_scheduled_by_and_counts_against_the_quota() {
    let pool = add_pool("plugin", 2);
    let gpus = json!({"nvidia.com/gpu": "4"});
    let status = json!({"status": {"capacity": gpus, "allocatable": gpus}});
    FARM.plane.api.merge(&format!("/nodes/{}/status", pool[1]), &status).unwrap();
    let pair = json!({"quota": {"requests.nvidia.com/gpu": 3}});
    let rig = start_in("plugin", Setup { pair, ..Setup::default() });
    let space = rig.space();
    let two = || taking(json!({"nvidia.com/gpu": "2"}));
    assert_eq!(node_of(&space.run(pod("first", two()))), pool[1]);
    let node = space.tenant.get(&format!("/nodes/{}", pool[1])).unwrap();
    assert_eq!(node["status"]["allocatable"]["nvidia.com/gpu"], "4");
    space.create("pods", pod("second", two()));
    eventually("the quota", || space.is_told("second", "requests.nvidia.com/gpu"));
    space.delete("pods/first");
    settles("its turn", || space.is_ready("second"));
}

fn request(exactly: Value) -> Value {
    json!({"devices": {"requests": [{"name": "gpu", "exactly": exactly}]}})
}

fn claiming(name: &str, field: &str, source: &str) -> Value {
    let container =
        json!({"name": "app", "image": "app:1", "resources": {"claims": [{"name": "gpu"}]}});
    pod(
        name,
        json!({"containers": [container], "resourceClaims": [{"name": "gpu", field: source}]}),
    )
}

/// A driver with two devices on the node, and a public and a private class for them.
fn install_driver(node: &str) {
    let api = &FARM.plane.api;
    let config =
        json!([{"opaque": {"driver": "gpu.example.test", "parameters": {"licence": "backend"}}}]);
    let class = |name: &str| json!({"metadata": {"name": name}, "spec": {"config": config}});
    api.create(CLASSES, &public(class("gpu.example.test"))).unwrap();
    api.create(CLASSES, &class("private")).unwrap();
    let spec = json!({
        "driver": "gpu.example.test", "nodeName": node, "devices": [{"name": "gpu-0"}, {"name": "gpu-1"}],
        "pool": {"name": node, "generation": 1, "resourceSliceCount": 1},
    });
    api.create(
        "resource.k8s.io:/resourceslices",
        &json!({"metadata": {"name": node}, "spec": spec}),
    )
    .unwrap();
}

fn assert_a_withdrawn_class_takes_no_new_pod_and_stops_none(space: &Space) {
    let made = space.original("pods/next").unwrap()["status"]["resourceClaimStatuses"].take();
    let in_use = made[0]["resourceClaimName"].as_str().unwrap();
    let mut gated = claiming("gated", "resourceClaimName", in_use);
    gated["spec"]["schedulingGates"] = json!([{"name": "lab.test/later"}]);
    space.create("pods", gated);
    eventually("the gated pod's copy", || space.copy_now("pods/gated"));
    let class = format!("{CLASSES}/gpu.example.test");
    space.super_.merge(&class, &json!({"metadata": {"labels": null}})).unwrap();
    settles("the free claim and the gated pod to lose their copies", || {
        gone(&space.super_, &space.down(&format!("{CLAIMS}/shared")))?;
        gone(&space.super_, &space.down("pods/gated"))?;
        space.is_ready("next")
    });
}

#[test]
fn claims_get_public_devices_within_the_quota_and_free_them_with_their_pods() {
    let pool = add_pool("claimed", 2);
    let pair = json!({"quota": {"gpu.example.test.deviceclass.resource.k8s.io/devices": 3}});
    let mut rig = start_in("claimed", Setup { pair, ..Setup::default() });
    let space = rig.space();
    if !has("resource.k8s.io/v1", &["tenant", "super"]) {
        space.run(pod("plain", json!({})));
        return;
    }
    install_driver(&pool[1]);
    settles("the public class alone", || {
        let shown = space.tenant.list(CLASSES)?;
        ensure!(shown.len() == 1 && !json!(shown).to_string().contains("backend"), "{shown:?}");
        Ok(())
    });
    let one = request(json!({"deviceClassName": "gpu.example.test"}));
    space.create(
        "resource.k8s.io:resourceclaimtemplates",
        json!({"metadata": {"name": "one"}, "spec": {"spec": one}}),
    );
    space.create(CLAIMS, json!({"metadata": {"name": "shared"}, "spec": one}));
    let trainer = space.run(claiming("trainer", "resourceClaimTemplateName", "one"));
    let sharer = space.run(claiming("sharer", "resourceClaimName", "shared"));
    assert_eq!([node_of(&trainer), node_of(&sharer)], [&pool[1]; 2]);
    let shared = || anyhow::Ok(space.original(&format!("{CLAIMS}/shared"))?["status"].take());
    settles("the allocation", || {
        let status = shared()?;
        ensure!(!status.to_string().contains("backend"), "{status}");
        let result = &status["allocation"]["devices"]["results"][0];
        same(
            &json!([result["pool"], status["reservedFor"][0]["uid"]]),
            &json!([pool[1], uid(&sharer)]),
        )
    });

    space.create("pods", claiming("next", "resourceClaimTemplateName", "one"));
    settles("no device to be left", || is_unschedulable(&space, "next"));
    let namespace = format!("/namespaces/{}", space.name);
    space
        .tenant
        .merge(
            &namespace,
            &json!({"metadata": {"labels": {"resource.kubernetes.io/admin-access": "true"}}}),
        )
        .unwrap();
    for (name, exactly, why) in [
        (
            "fourth",
            json!({"deviceClassName": "gpu.example.test"}),
            "deviceclass.resource.k8s.io/devices",
        ),
        ("private", json!({"deviceClassName": "private"}), "is not offered"),
        (
            "admin",
            json!({"deviceClassName": "gpu.example.test", "adminAccess": true}),
            "adminAccess",
        ),
    ] {
        eventually(name, || {
            space.tenant.create(
                &space.up(CLAIMS),
                &json!({"metadata": {"name": name}, "spec": request(exactly.clone())}),
            )
        });
        settles(why, || {
            space
                .is_told(name, why)
                .and(gone(&space.super_, &space.down(&format!("{CLAIMS}/{name}"))))
        });
        space.delete(&format!("{CLAIMS}/{name}"));
    }

    space.delete("pods/trainer");
    settles("its device to go to the next", || {
        same(&space.super_.list(&space.down(CLAIMS))?.len(), &2)?;
        space.is_ready("next")
    });
    space.delete("pods/sharer");
    settles("the shared claim to be free", || same(&shared()?, &json!({})));

    assert_a_withdrawn_class_takes_no_new_pod_and_stops_none(&space);

    rig.stop();
    let role = "rbac.authorization.k8s.io:/clusterroles/sublet-tenant";
    let mut rules = elements(&space.tenant.get(role).unwrap()["rules"]).to_vec();
    rules.retain(|rule| rule["apiGroups"][0] != "resource.k8s.io");
    space.tenant.merge(role, &json!({"rules": rules})).unwrap();
    eventually("check", || {
        same(&rig.succeeds(&["check"]).contains("pods cannot claim devices"), &true)
    });
    rig.run();
    space.create("pods", claiming("late", "resourceClaimName", "shared"));
    eventually("a refusal", || space.is_told("late", "ResourceClaims are not synced"));
    space.run(pod("plain", json!({})));
}

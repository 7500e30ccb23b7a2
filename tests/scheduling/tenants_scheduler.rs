//! `scheduler: tenant`.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};

use super::*;

fn allocatable_cpu(space: &Space, node: &str) -> Result<Value> {
    Ok(space.tenant.get(&format!("/nodes/{node}"))?["status"]["allocatable"]["cpu"].take())
}

fn has_failed(space: &Space, name: &str, reason: &str) -> Result<()> {
    let status = space.original(&format!("pods/{name}"))?["status"].take();
    same(&json!([status["phase"], status["reason"]]), &json!(["Failed", reason]))?;
    gone(&space.super_, &space.down(&format!("pods/{name}")))
}

#[test]
fn it_sees_what_is_free_follows_volumes_and_has_its_node_in_the_token() {
    let pool = add_pool("own", 2);
    let rig = start_in("own", with_own_scheduler(json!({"quota": {"pods": 50}})));
    let space = rig.space();
    let volumes = late_volume(&space);
    let writer =
        space.run(pod("writer", json!({"nodeSelector": {HOSTNAME: pool[0]}, "volumes": volumes})));
    let volume = space.original(&format!("{CLAIMS}/data")).unwrap()["spec"]["volumeName"].take();
    let stand_in =
        space.tenant.get(&format!("/persistentvolumes/{}", volume.as_str().unwrap())).unwrap();
    assert!(stand_in["spec"]["nodeAffinity"].to_string().contains(&pool[0]), "{stand_in}");
    assert!(!stand_in.to_string().contains("backend"), "{stand_in}");

    let secret = space.copy(&format!("secrets/sublet-token-{}", uid(&writer)));
    let token = secret["data"].as_object().unwrap().values().next().unwrap().as_str().unwrap();
    let token = String::from_utf8(base64::prelude::BASE64_STANDARD.decode(token).unwrap()).unwrap();
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1).unwrap()).unwrap();
    if has("the node in a token", &["tenant"]) {
        assert_eq!(
            serde_json::from_slice::<Value>(&claims).unwrap()["kubernetes.io"]["node"]["name"],
            pool[0]
        );
    }

    fill(&pool[0]);
    settles("what the neighbour leaves, and the quota", || {
        same(&allocatable_cpu(&space, &pool[0])?, "1")?;
        same(
            &space.tenant.get(&format!("/nodes/{}", pool[1]))?["status"]["allocatable"]["pods"],
            "49",
        )
    });
    deploy(&space, "deployments", "web", Some(4), taking(json!({"cpu": "2"})));
    assert_eq!(node_of(&space.run(pod("reader", json!({"volumes": volumes})))), pool[0]);
    settles("all on the empty node", || {
        same(&nodes_running(&space, "web")?, &[pool[1].as_str(); 4])
    });
    assert_eq!(allocatable_cpu(&space, &pool[1]).unwrap(), "64");

    space.create("pods", pod("huge", taking(json!({"cpu": "100"}))));
    settles("no copy of a pod that is not bound", || {
        is_unschedulable(&space, "huge")?;
        gone(&space.super_, &space.down("pods/huge"))
    });
    if has("device claims", &["tenant"]) {
        space.create(
            "pods",
            pod("gpu", json!({"resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}]})),
        );
        eventually("a refusal", || space.is_told("gpu", "sees no devices"));
    }

    // A claim cannot choose a node outside the pool.
    let mut outside = space.original(&format!("{CLAIMS}/data")).unwrap();
    outside["metadata"] =
        json!({"name": "outside", "annotations": {"volume.kubernetes.io/selected-node": NODES[0]}});
    outside["spec"]["volumeName"].take();
    space.create(CLAIMS, outside);
    settles("no volume there", || {
        space.is_told("outside", "not in the pair's pool")?;
        same(&space.copy_now(&format!("{CLAIMS}/outside"))?["spec"]["volumeName"], &Value::Null)
    });
}

#[test]
fn a_pod_that_super_cannot_place_fails_and_a_priority_touches_no_neighbour() {
    let [node] = &add_pool("failing", 1)[..] else { unreachable!() };
    let classes = "scheduling.k8s.io:/priorityclasses";
    let class = json!({"metadata": {"name": "urgent"}, "value": 1_000_000});
    FARM.plane.api.create(classes, &public(class)).unwrap();
    // It never patrols, so its scheduler does not learn of the neighbour.
    let setup = Setup { period: "1h", ..with_own_scheduler(json!({"podSecurity": "privileged"})) };
    let rig = start_in("failing", setup);
    let space = rig.space();
    eventually("the node", || same(&allocatable_cpu(&space, node)?, "64"));
    eventually("the class", || space.tenant.get(&format!("{classes}/urgent")));
    fill(node);
    let mut large = taking(json!({"cpu": "2"}));
    large["priorityClassName"] = json!("urgent");
    space.create("pods", pod("scheduled", large.clone()));
    large["nodeName"] = json!(node);
    space.create("pods", pod("pinned", large));
    space.create("pods", pod("unheeded", json!({"schedulerName": "absent"})));
    eventually("the pinned one to fail", || has_failed(&space, "pinned", "OutOfcpu"));
    let scheduled = space.original("pods/scheduled").unwrap();
    assert_eq!(scheduled["status"]["phase"], "Pending", "it is given time");

    // A StatefulSet's pod fails for as long as its host port is taken, and is then made again.
    let ports = json!([{"containerPort": 80, "hostPort": 21017}]);
    let on_port = json!({"nodeName": node, "containers": [{"name": "app", "image": "app:1", "ports": ports}]});
    space.run(pod("holder", on_port.clone()));
    let seen = record(&space.tenant, &space.up("pods"));
    deploy(&space, "statefulsets", "db", Some(1), on_port);
    eventually("its failure", || {
        same(&seen.lock().unwrap().iter().any(|pod| pod["status"]["reason"] == "NodePorts"), &true)
    });
    space.delete("pods/holder");
    settles("its successor", || space.is_ready("db-0"));

    settles("the scheduled one to fail", || has_failed(&space, "scheduled", "OutOfcpu"));
    eventually("word of the missing scheduler", || space.warning("unheeded", "SyncWaiting"));
    let neighbour = space.super_.get(&format!("default/pods/fills-{node}")).unwrap();
    assert_eq!(neighbour["status"]["phase"], "Running");
    assert_eq!(allocatable_cpu(&space, node).unwrap(), "64");
}

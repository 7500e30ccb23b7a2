//! Sleep and wakes, while Sublet or its door is down, or is killed.

use std::process::Stdio;

use super::*;

/// The phase that a write stores, or `scale`.
fn step_of(request: &Request) -> Option<String> {
    if !request.is_write() {
        return None;
    }
    let phases = ["closing", "stopping", "asleep", "claimed", "starting", "awake"];
    let phase = phases.into_iter().find(|it| request.mentions(&format!(r#"phase\":\"{it}"#)));
    let scale = request.path.ends_with("/scale").then_some("scale");
    phase.or(scale).map(Into::into)
}

#[test]
fn killed_at_each_step_neither_sublet_nor_the_door_loses_anything() {
    let mut sleepy = Sleepy::new(NOT_BY_ITSELF, Setup::default());
    sleepy.rig.run();
    let space = sleepy.web();
    let first = running(&space).unwrap();
    sleepy.plane.scale(2).unwrap();
    eventually("its size", || same(&sleepy.record()?["replicas"], &2));
    sleepy.rig.stop();
    sleepy.rig.config["pairs"][0]["sleep"]["after"] = json!("5s");
    let executioner = Executioner::watch(&[&sleepy.rig.to_super], step_of);
    let until = |sleepy: &mut Sleepy, phase: &str| {
        eventually(phase, || {
            same(&sleepy.record().unwrap_or_default()["phase"], phase).inspect_err(|_| {
                executioner.revive(&mut sleepy.rig);
            })
        });
    };
    until(&mut sleepy, "asleep");
    eventually("the last kill", || same(&executioner.fatal_writes().len(), &4));
    assert_eq!(executioner.dismiss().join(" "), "closing scale stopping asleep");
    sleepy.rig.config["pairs"][0]["sleep"]["after"] = json!(NOT_BY_ITSELF);
    evict(&space, &first);
    until(&mut sleepy, "awake");
    eventually("the last kill", || same(&executioner.fatal_writes().len(), &5));
    assert_eq!(executioner.dismiss().join(" "), "asleep claimed scale starting awake");
    sleepy.rig.run();
    let second = is_replaced(&space, &first);
    assert_eq!(sleepy.plane.replicas().unwrap(), 2);

    // The syncer is down from here on.
    eventually("the old pod to go", || same(&space.tenant.list(&space.up("pods"))?.len(), &1));
    sleepy.rig.stop();
    // As a syncer leaves it that dies after the first step.
    let mut closing = sleepy.record().unwrap();
    closing["phase"] = json!("closing");
    sleepy.store(&closing);
    let mut door = None;
    let mut revive_door = || {
        executioner.revive_with(|| {
            door = None;
            door.insert(launch_door(&sleepy.rig, &sleepy.rig.config)).pid()
        });
    };
    eventually("the sleep", || {
        same(&executioner.fatal_writes().len(), &3).inspect_err(|_| revive_door())
    });
    assert_eq!(executioner.dismiss().join(" "), "scale stopping asleep");
    eventually("the server to stop", || sleepy.is_asleep());
    revive_door();
    // Its caller goes with it, and the wake goes on.
    let mut caller =
        sleepy.kubectl_command(&["get", "--raw=/version"]).stderr(Stdio::null()).spawn().unwrap();
    eventually("the wake", || {
        let steps = executioner.fatal_writes();
        let story =
            || format!("{steps:?}, {} starts, {:?}", sleepy.plane.starts(), sleepy.record());
        same(&steps.len(), &5).with_context(story).inspect_err(|_| revive_door())
    });
    caller.kill().and_then(|()| caller.wait()).unwrap();
    assert_eq!(executioner.dismiss().join(" "), "asleep claimed scale starting awake");
    drop(door);
    let _door = sleepy.door();
    let pods = sleepy.kubectl(&["get", "pods", "--namespace", &space.name, "--output=name"]);
    assert_eq!(pods.trim(), format!("pod/{}", name_of(&second)));
    assert_eq!((uid(&running(&space).unwrap()), sleepy.plane.starts()), (uid(&second), 2));
}

#[test]
fn a_sleep_outlasts_a_failover_takes_access_back_follows_others_and_ends_with_its_setting() {
    let pair = json!({"podSecurity": "baseline"});
    let mut sleepy = Sleepy::new(NOT_BY_ITSELF, Setup { pair, ..Setup::default() });
    sleepy.rig.run();
    let space = sleepy.web();
    let first = running(&space).unwrap();

    sleepy.plane.scale(0).unwrap();
    settles("it to be asleep", || sleepy.is_asleep());
    let mut stricter = sleepy.rig.config.clone();
    stricter["pairs"][0]["podSecurity"] = json!("restricted");
    let mut standby = sleepy.rig.replica(&stricter, "second");
    sleepy.rig.stop();
    eventually("the stricter level", || {
        let labels =
            space.super_.get(&format!("/namespaces/{}", space.copy_name))?["metadata"]["labels"]
                .take();
        same(&labels["pod-security.kubernetes.io/enforce"], "restricted")
    });
    settles("the sleep", || sleepy.is_asleep().and(same(&status_at(&standby)?["state"], "asleep")));
    let patrolled = sleepy.rig.succeeds(&["patrol", "--dry-run"]);
    let checked = sleepy.rig.succeeds(&["check"]);
    assert!(
        patrolled.contains("asleep") && checked.contains("it is asleep"),
        "{patrolled}{checked}"
    );
    assert_eq!(sleepy.plane.starts(), 0);
    standby.stop().unwrap();

    sleepy.rig.launch(&[]);
    sleepy.plane.scale(3).unwrap();
    sleepy.wakes_for("scaled");
    eventually("the looser level", || same(&sleepy.rig.findings()?, &[""; 0]));
    sleepy.put_to_sleep();
    // Like `purge`, it wakes the tenant first.
    assert!(sleepy.rig.succeeds(&["adopt", &sleepy.rig.name]).contains("Nothing to do"));
    sleepy.wakes_for("command");
    assert_eq!(sleepy.plane.replicas().unwrap(), 3);

    // A pair that leaves the config for a while still knows what it missed.
    sleepy.put_to_sleep();
    let pairs = std::mem::replace(&mut sleepy.rig.config["pairs"], json!([]));
    sleepy.rig.launch(&[]);
    eventually("a start", || sleepy.rig.sublet().get("/readyz"));
    space.super_.delete(&space.down("configmaps/tenant-kube-root-ca.crt")).unwrap();
    settles("its record", || sleepy.is_asleep());
    sleepy.rig.config["pairs"] = pairs;
    sleepy.rig.launch(&[]);
    sleepy.wakes_for("copy");
    space.copy("configmaps/tenant-kube-root-ca.crt");

    sleepy.put_to_sleep();
    let pod = format!("pod/{}", name_of(&first));
    sleepy.rig.succeeds(&["explain", &sleepy.rig.name, &pod, "--namespace", &space.name]);

    sleepy.put_to_sleep();
    sleepy.rig.config["pairs"][0]["sleep"]["after"] = json!("never");
    sleepy.rig.run();
    eventually("its record to go", || gone(&SUPER.plane.api, &sleepy.lease()));
    settles("its pod", || same(uid(&running(&space)?), uid(&first)));
    assert_eq!(sleepy.plane.replicas().unwrap(), 3);
}

#[test]
fn a_wake_by_others_is_noticed_though_the_watches_on_records_and_workloads_have_stalled() {
    let mut sleepy = Sleepy::new(NOT_BY_ITSELF, Setup::patrolling());
    sleepy.rig.run();
    let stall = |plural| {
        sleepy.put_to_sleep();
        eventually("it to know that", || sleepy.rig.is_in_state("asleep"));
        assert!(sleepy.rig.to_super.stall_watches(plural) > 0);
    };
    stall("/statefulsets?");
    sleepy.plane.scale(1).unwrap();
    sleepy.wakes_for("scaled");

    // With no scale to see, only the record can tell it.
    stall("/leases?");
    let mut record = sleepy.record().unwrap();
    record["wanted"] = json!({"at": jiff::Timestamp::now(), "cause": "request"});
    sleepy.store(&record);
    sleepy.wakes_for("request");
}

#[test]
fn the_command_warns_of_an_eviction_that_the_tenant_has_not_heard_of() {
    let mut sleepy = Sleepy::new(NOT_BY_ITSELF, Setup::default());
    sleepy.rig.run();
    let space = sleepy.web();
    let first = running(&space).unwrap();
    sleepy.rig.stop();
    evict(&space, &first);
    let said = sleepy.rig.prepare(&["sleep", &sleepy.rig.name]).output().unwrap();
    let warning = String::from_utf8(said.stderr).unwrap();
    let expected = format!("Pod {}/{} has a change", space.name, name_of(&first));
    assert!(said.status.success() && warning.contains(&expected), "{warning}");

    sleepy.rig.succeeds(&["wake", &sleepy.rig.name]);
    sleepy.rig.run();
    is_replaced(&space, &first);
}

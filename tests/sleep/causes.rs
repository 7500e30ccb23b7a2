//! When a tenant sleeps, and what wakes it.

use std::{net::TcpListener, process::Stdio};

use jiff::{SignedDuration, Timestamp};

use super::*;

/// Several times the shortest `after`.
const LONG_ENOUGH: Duration = Duration::from_secs(12);

fn assert_nothing_is_asked(sleepy: &Sleepy) {
    let in_its_place = TcpListener::bind(sleepy.rig.tenant.server().trim_start_matches("https://"));
    let in_its_place = in_its_place.unwrap();
    in_its_place.set_nonblocking(true).unwrap();
    sleepy.rig.forget_requests();
    consistently("the sleep", LONG_ENOUGH, || sleepy.is_asleep());
    assert!(in_its_place.accept().is_err(), "the tenant was dialled");
    let requests = sleepy.rig.requests().into_iter().map(|exchange| exchange.request);
    let key = sleepy.rig.key.as_str();
    let workload = format!("statefulsets/{}", sleepy.rig.name);
    // Each of super's watches serves all pairs, and its selector has all their keys.
    let is_shared = |it: &Request| {
        let (collection, query) = it.path.split_once('?').unwrap_or_default();
        it.is_watch() && query.contains("labelSelector") && !collection.contains(key)
    };
    let is_own = |it: &Request| it.path.contains(key) || it.path.contains(&workload);
    let own: Vec<_> = requests.filter(|it| is_own(it) && !is_shared(it)).collect();
    assert_eq!(own.iter().map(|request| &request.path).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn an_idle_tenant_sleeps_at_no_cost_and_a_request_or_an_eviction_wakes_it() {
    // Its node life-cycle controller would act on a silence shorter than the sleep.
    let tenant =
        Options { controller_flags: vec!["--node-monitor-grace-period=25s"], ..Options::default() };
    let mut sleepy = Sleepy::new("5s", Setup { tenant, ..Setup::patrolling() });
    let _door = sleepy.door();
    let mut watching =
        sleepy.kubectl_command(&["get", "pods", "--watch"]).stdout(Stdio::null()).spawn().unwrap();
    sleepy.rig.run();
    let space = sleepy.web();
    let first = running(&space).unwrap();
    consistently("a watch to keep it awake", LONG_ENOUGH, || {
        same(&sleepy.status()?["sleep"]["keptAwakeBy"], "use")
    });
    watching.kill().and_then(|()| watching.wait()).unwrap();

    eventually("it to fall asleep", || sleepy.is_asleep());
    settles("its caches to go", || same(&sleepy.status()?["objects"]["Pod"], &0));
    sleepy.rig.is_in_state("asleep").unwrap();
    assert_nothing_is_asked(&sleepy);
    consistently("the sleep", LONG_ENOUGH, || sleepy.is_asleep());

    sleepy.kubectl(&["create", "configmap", "later", "--namespace", &space.name]);
    space.copy("configmaps/later");
    eventually("it to fall asleep again", || sleepy.is_asleep());
    assert_eq!(
        running(&space).unwrap()["metadata"]["resourceVersion"],
        first["metadata"]["resourceVersion"]
    );

    // With no pair patrolling, a watch that has stalled is still noticed.
    assert!(sleepy.rig.to_super.stall_watches("/pods?") > 0);
    evict(&space, &first);
    is_replaced(&space, &first);
    let wakes = ["request", "copy"]
        .map(|cause| sleepy.rig.metric("sublet_wakes_total", &[&format!("cause={cause}")]));
    assert_eq!((wakes, sleepy.plane.starts()), ([1, 1], 2));
    assert_eq!(
        sleepy.kubectl(&["get", "events", "-A", "--field-selector=reason=NodeNotReady"]),
        ""
    );
    let said = sublet(
        &sleepy.rig.sandbox.path(""),
        &["status", "--server", sleepy.rig.sublet().address()],
    );
    let said = String::from_utf8(said.stdout).unwrap();
    assert!(said.contains("LAST WAKE") && said.contains("copy, in "), "{said}");
}

#[test]
fn what_is_under_way_keeps_it_awake_and_the_status_says_what() {
    let mut sleepy = Sleepy::new(NOT_BY_ITSELF, Setup::default());
    sleepy.rig.run();
    let space = sleepy.web();
    let task = |name: &str| pod(name, json!({"restartPolicy": "Never"}));
    let job = json!({"template": task("")});
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let unplaced = json!({"template": {"spec": {"nodeSelector": {"none": "such"}}}});
    let blockers = [
        (
            "autoscaler",
            "autoscaling:horizontalpodautoscalers",
            json!({"scaleTargetRef": target, "maxReplicas": 2}),
        ),
        ("job", "batch:jobs", job.clone()),
        (
            "cron-job",
            "batch:cronjobs",
            json!({"schedule": "@every 59s", "jobTemplate": {"spec": with_no_pods(job)}}),
        ),
    ];
    for (_, plural, spec) in &blockers {
        space.create(plural, json!({"metadata": {"name": "busy"}, "spec": spec}));
    }
    space.edit("apps:deployments/web", json!({"spec": unplaced}));
    let is_failing = |request: &Request| request.is_write() && request.mentions("unwritten");
    sleepy.rig.to_super.inject(move |request| is_failing(request).then_some(Fault::Status(500)));
    space.config_map("unwritten", "v");
    sleepy.rig.config["pairs"][0]["sleep"]["after"] = json!("5s");
    sleepy.rig.run();

    let is_kept_by = |reason: &str, name: &str| {
        let sleep = sleepy.status()?["sleep"].take();
        same(&sleep["keptAwakeBy"], reason)?;
        ensure!(sleep["detail"].to_string().contains(&format!("{}/{name}", space.name)), "{sleep}");
        same(&sleepy.rig.metric("sublet_pair_kept_awake", &[&format!("reason={reason}")]), &1)
    };
    settles("the backlog", || same(&sleepy.status()?["sleep"]["keptAwakeBy"], "backlog"));
    sleepy.rig.to_super.heal();
    space.tenant.delete(&space.up("configmaps/unwritten")).unwrap();
    for (reason, plural, _) in blockers {
        eventually(reason, || is_kept_by(reason, "busy"));
        let with_its_own = json!({"propagationPolicy": "Background"});
        space.tenant.delete_with(&space.up(&format!("{plural}/busy")), &with_its_own).unwrap();
    }
    eventually("the rollout", || is_kept_by("rollout", "web"));
    space.edit(
        "apps:deployments/web",
        json!({"spec": {"template": {"spec": {"nodeSelector": null}}}}),
    );
    eventually("it to fall asleep", || sleepy.is_asleep());
    assert_eq!(sleepy.plane.starts(), 0);
}

#[test]
fn a_change_past_the_door_is_use_and_a_brief_sleep_doubles_the_wait() {
    let mut sleepy = Sleepy::new("1h", Setup::default());
    sleepy.rig.run();
    let sleeps_at = || -> Result<Timestamp> {
        Ok(sleepy.status()?["sleep"]["sleepsAt"].as_str().context("it is not idle")?.parse()?)
    };
    let space = sleepy.rig.space_to_be("default");
    let is_put_off = |change: &dyn Fn()| {
        eventually("nothing else to change", || {
            let before = sleeps_at()?;
            thread::sleep(Duration::from_secs(2));
            same(&sleeps_at()?, &before)
        });
        let an_hour_on = Timestamp::now() + SignedDuration::from_hours(1);
        change();
        eventually("a later sleep", || same(&(sleeps_at()? >= an_hour_on), &true));
    };
    is_put_off(&|| _ = space.config_map("settings", "1"));
    is_put_off(&|| _ = space.edit("configmaps/settings", json!({"data": {"more": "2"}})));

    sleepy.put_to_sleep();
    sleepy.rig.succeeds(&["wake", &sleepy.rig.name]);
    sleepy.wakes_for("command");
    let minutes = eventually("its idleness", sleeps_at).duration_since(Timestamp::now()).as_mins();
    assert!((115..120).contains(&minutes), "{minutes}");
    sleepy.rig.to_super.inject(|request| request.path.contains("/pods").then_some(Fault::Drop));
    sleepy.rig.to_super.cut_watches("/pods");
    settles("the outage", || same(&sleepy.status()?["sleep"]["keptAwakeBy"], "not-syncing"));
}

fn with_no_pods(mut job: Value) -> Value {
    job["suspend"] = json!(true);
    job
}

/// Returns the alarm's cause and the minutes until it, and has it ring now.
fn ring_alarm(sleepy: &Sleepy) -> (Value, i64) {
    let sleep = eventually("its alarm", || {
        let sleep = sleepy.status()?["sleep"].take();
        ensure!(sleep["wakesAt"].is_string(), "{sleep}");
        Ok(sleep)
    });
    let at: Timestamp = sleep["wakesAt"].as_str().unwrap().parse().unwrap();
    let mut record = sleepy.record().unwrap();
    record["vigil"]["alarm"]["at"] = json!(Timestamp::now() + SignedDuration::from_secs(2));
    sleepy.store(&record);
    (sleep["wakesFor"].clone(), at.duration_since(Timestamp::now()).as_mins())
}

#[test]
fn it_wakes_for_a_cron_job_before_a_token_really_expires_and_for_a_budget_or_an_import() {
    let import = json!({"kind": "Secret", "to": "default/pull"});
    let mut sleepy = Sleepy::new(
        NOT_BY_ITSELF,
        Setup { pair: json!({"imports": [import]}), ..Setup::default() },
    );
    let imported = format!("tenants/secrets/{}", sleepy.rig.name);
    sleepy.rig.config["pairs"][0]["imports"][0]["from"] = json!(imported.replace("/secrets", ""));
    let secret = json!({"metadata": {"name": sleepy.rig.name}, "stringData": {"key": "1"}});
    SUPER.plane.api.create("tenants/secrets", &secret).unwrap();
    sleepy.rig.run();
    let space = sleepy.web();
    let budget = json!({"maxUnavailable": 1, "selector": {"matchLabels": {"app": "web"}}});
    space.create(
        "policy:poddisruptionbudgets",
        json!({"metadata": {"name": "web"}, "spec": budget}),
    );
    let job = json!({"spec": {"template": pod("", json!({"restartPolicy": "Never"}))}});
    let cron_job = json!({"schedule": "@every 10h", "jobTemplate": job});
    space.create("batch:cronjobs", json!({"metadata": {"name": "nightly"}, "spec": cron_job}));
    let is_counted =
        || same(&space.copy_now("policy:poddisruptionbudgets/web")?["spec"]["minAvailable"], &0);
    settles("the budget", is_counted);
    space.super_.get(&format!("{}/secrets/pull", sleepy.rig.key.namespace("default"))).unwrap();

    // The pod's token asks for an hour, and lasts a year.
    sleepy.put_to_sleep();
    let (cause, minutes) = ring_alarm(&sleepy);
    assert!(cause == "cron-job" && (590..599).contains(&minutes), "{cause} in {minutes}");
    sleepy.wakes_for("cron-job");

    let token = json!({"serviceAccountToken": {"audience": "vault", "expirationSeconds": 7200, "path": "t"}});
    let volumes = json!([{"name": "vault", "projected": {"sources": [token]}}]);
    let mount = json!([{"name": "app", "image": "app:1", "volumeMounts": [{"name": "vault", "mountPath": "/v"}]}]);
    space.run(pod("vault", json!({"volumes": volumes, "containers": mount})));
    let tokens = format!("secrets/sublet-token-{}", uid(&space.original("pods/vault").unwrap()));
    space.copy(&tokens);
    sleepy.put_to_sleep();
    let (cause, minutes) = ring_alarm(&sleepy);
    assert!(cause == "token" && (65..=75).contains(&minutes), "{cause} in {minutes}");
    sleepy.wakes_for("token");

    sleepy.put_to_sleep();
    space.edit_copy("policy:poddisruptionbudgets/web", json!({"spec": {"minAvailable": 9}}));
    sleepy.wakes_for("budget");
    settles("the budget", is_counted);

    sleepy.put_to_sleep();
    SUPER.plane.api.merge(&imported, &json!({"stringData": {"key": "2"}})).unwrap();
    sleepy.wakes_for("import");
}

#[test]
fn an_overdue_backup_keeps_it_awake_and_after_use_it_wakes_for_the_next() {
    let mut sleepy = Sleepy::new(NOT_BY_ITSELF, Setup::default());
    let workload = format!("tenants/statefulset/{}", sleepy.rig.name);
    let sleep = |after: &str| json!({"after": after, "workload": workload});
    sleepy.discover(json!({"tenancy.x-k8s.io/backup-period": "10h"}), &sleep(NOT_BY_ITSELF));
    sleepy.rig.run();
    // This counts as use, without which there is nothing to back up.
    sleepy.rig.succeeds(&["wake", &sleepy.rig.name]);
    let sooner = json!({"metadata": {"annotations": {RECORD: sleep("5s").to_string()}}});
    SUPER.plane.api.merge(&format!("tenants/secrets/{}", sleepy.rig.name), &sooner).unwrap();
    settles("the reason", || same(&sleepy.status()?["sleep"]["keptAwakeBy"], "backup"));

    let made = Timestamp::now() - SignedDuration::from_hours(1);
    let marks = json!({"metadata": {"annotations": {"tenancy.x-k8s.io/backed-up": made}}});
    sleepy.rig.tenant.api.merge("/namespaces/kube-system", &marks).unwrap();
    eventually("it to fall asleep", || sleepy.is_asleep());
    let (cause, minutes) = ring_alarm(&sleepy);
    assert!(cause == "backup" && (530..540).contains(&minutes), "{cause} in {minutes}");
    eventually("the wake", || same(&sleepy.status()?["sleep"]["lastWakeCause"], "backup"));
    assert_eq!(sleepy.plane.starts(), 1);
}

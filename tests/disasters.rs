//! Clusters that are restored, rebuilt or gone (rules 7 and 8), and `sublet adopt` and `sublet
//! purge` after that.

use crate::harness::*;

const KEY: &str = "aHVudGVyMg==";

/// A claim with data, the Secret that unlocks it, and a pod that uses it. Returns the path of the
/// volume.
fn database(space: &Space) -> String {
    space.create("secrets", json!({"metadata": {"name": "key"}, "data": {"key": KEY}}));
    let volume = space.store("data");
    space.run(mounting("db", "data"));
    space.copy("secrets/key");
    volume
}

fn is_kept(space: &Space) -> Result<()> {
    space.keeps("data", "data")?;
    same(&space.copy_now("secrets/key")?["data"]["key"], KEY)
}

fn is_back(space: &Space) -> Result<()> {
    space.has_its_data("data")?;
    same(
        &[
            &space.original("secrets/key")?["data"]["key"],
            &space.is_synced("secrets/key")?["data"]["key"],
        ],
        &[KEY; 2],
    )
}

fn namespaces(rig: &Rig) -> Result<Vec<String>> {
    let copies = rig
        .super_
        .plane
        .api
        .list(&format!("/namespaces?labelSelector=tenancy.x-k8s.io/cluster={}", rig.key))?;
    Ok(copies.iter().map(|copy| name_of(copy).replace(&format!("{}-", rig.key), "")).collect())
}

/// Whether nothing of Sublet's is left in the tenant. A stand-in volume terminates for as long as
/// its claim is there.
fn is_clean(tenant: &Api) -> Result<()> {
    for path in [
        "/namespaces",
        "/nodes",
        "/services",
        "/persistentvolumes",
        "/persistentvolumeclaims",
        "storage.k8s.io:/storageclasses",
    ] {
        for object in tenant
            .list(path)?
            .iter()
            .filter(|object| object["metadata"]["deletionTimestamp"].is_null())
        {
            let marks =
                json!([object["metadata"]["annotations"], object["metadata"]["finalizers"]])
                    .to_string();
            ensure!(!marks.contains("tenancy.x-k8s.io/"), "{path}: {object}");
        }
    }
    Ok(())
}

#[test]
fn after_an_etcd_restore_newer_claims_and_their_secrets_are_held_and_syncing_resumes_without_a_restart()
 {
    let rig = Rig::start(Setup::patrolling());
    let older = rig.space();
    database(&older);
    older.config_map("app", "then");
    rig.tenant.save_snapshot().unwrap();
    older.edit("configmaps/app", json!({"data": {"key": "later"}}));
    older.config_map("unimportant", "v");
    let newer = rig.space();
    for name in ["wanted", "unwanted"] {
        newer.config_map(name, "v");
        newer.copy(&format!("configmaps/{name}"));
    }
    database(&newer);
    older.copy("configmaps/unimportant");

    rig.tenant.restore_snapshot().unwrap();
    older.run(pod("after", json!({})));
    settles("the snapshot's state, and the holds", || {
        same(&older.is_synced("configmaps/app")?["data"]["key"], "then")?;
        gone(&older.super_, &older.down("configmaps/unimportant"))
            .and(gone(&newer.super_, &newer.down("pods/db")))?;
        is_back(&older).and(older.is_ready("db"))?;
        is_kept(&newer).and(newer.hold("data")).and(newer.hold("key"))
    });
    rig.succeeds(&["adopt", &rig.name, "cm/wanted", "-n", &newer.name, "--yes"]);
    rig.succeeds(&["purge", &rig.name, "cm/unwanted", "-n", &newer.name, "--yes"]);
    assert_eq!(newer.original("configmaps/wanted").unwrap()["data"], json!({"key": "v"}));
    gone(&newer.super_, &newer.down("configmaps/unwanted")).unwrap();
    let held = || {
        ["kind=PersistentVolumeClaim", "kind=Secret"]
            .map(|kind| rig.metric("sublet_patrol_findings", &[kind, "finding=held"]))
    };
    eventually("the metrics", || same(&held(), &[1, 1]));
    eventually("the report", || {
        same(&rig.findings()?, &["held Secret key", "held PersistentVolumeClaim data"])
    });
    let report = rig.succeeds(&["patrol"]);
    assert!(
        report.contains(&format!("`sublet purge {} secret/key -n {}`", rig.name, newer.name)),
        "{report}"
    );
    rig.assert_quiet();

    let adopt = ["adopt", &rig.name, "pvc/data", "-n", &newer.name, "--yes"];
    rig.interrupt(&adopt, |request| {
        request.method == "PATCH" && request.path.ends_with("claims/data")
    });
    rig.more_patrols(1);
    is_kept(&newer).unwrap();
    rig.succeeds(&adopt);
    settles("the claim and its key to be back", || is_back(&newer).and(same(&held(), &[0, 0])));
    assert!(rig.succeeds(&adopt).contains("Nothing to do"));
}

/// Creates an object again from its backup, with a new UID and no status, as backup tools do.
fn restore(api: &Api, collection: &str, mut object: Value) {
    for field in ["uid", "resourceVersion", "managedFields"] {
        object["metadata"][field].take();
    }
    object["status"].take();
    api.create(collection, &object).unwrap();
}

#[test]
fn a_pair_pointed_at_an_empty_control_plane_is_held_and_after_a_rebuild_adopt_gives_the_tenant_its_data()
 {
    let mut rig = Rig::start(Setup::patrolling());
    let mut space = rig.space();
    let mut forgotten = rig.space();
    database(&space);
    database(&forgotten);
    space.create(
        "services",
        json!({"metadata": {"name": "db"}, "spec": {"ports": [{"port": 5432}]}}),
    );
    let address = space.copy("services/db")["spec"]["clusterIP"].take();
    let backup = ["secrets/key", &pvc("data"), "pods/db"]
        .map(|object| (object.to_owned(), space.original(object).unwrap()));
    let stand_in = space.tenant.get(&space.stand_in("data")).unwrap();

    rig.stop();
    rig.tenant = Plane::tenant(Options::default()).unwrap().into();
    rig.to_tenant = sublet_lab::Proxy::before(&rig.tenant).unwrap();
    rig.sandbox
        .write("tenant.kubeconfig", rig.tenant.sublet_kubeconfig(&rig.to_tenant.url()))
        .unwrap();
    rig.forget_requests();
    rig.launch(&[]);
    let said = settles("the hold", || {
        rig.is_in_state("held")?;
        Rig::notices(&space.super_, "PairHeld", &format!("{:?}", rig.name))?
            .pop()
            .context("no Event")
    });
    assert!(said.contains(&format!("`sublet adopt {}`", rig.name)), "{said}");

    space = rig.space_named(&space.name);
    forgotten.tenant = space.tenant.clone();
    restore(&space.tenant, "/persistentvolumes", stand_in);
    for (path, mut object) in backup {
        object["spec"].get_mut("nodeName").map(Value::take);
        restore(&space.tenant, &space.up(path.split('/').next().unwrap()), object);
    }
    space.create(
        "services",
        json!({"metadata": {"name": "db"}, "spec": {"ports": [{"port": 5432}]}}),
    );
    let (code, output) = rig.command(&["adopt", &rig.name, "pvc/data", "-n", &space.name, "--yes"]);
    assert!(code == 1 && output.contains("the whole pair is held"), "{output}");
    eventually("word to the restored pod", || space.warning("db", "PairHeld"));
    let mut writes = rig.writes("");
    writes.retain(|write| *write != format!("POST /api/v1/namespaces/{}/events", space.name));
    assert_eq!(writes, ["POST /api/v1/namespaces/sublet-system/events"]);

    let adopt = ["adopt", &rig.name, "--yes"];
    rig.interrupt(&adopt, |request| request.is_write() && request.path.ends_with("-kube-system"));
    settles("the hold to last until adopt is done", || rig.is_in_state("held"));
    rig.succeeds(&adopt);
    settles("the address, and the data whether or not the backup had its claim", || {
        is_back(&space).and(is_back(&forgotten))?;
        space.is_ready("db").and(space.is_synced("pods/db"))?;
        let told = &space.original("services/db")?["metadata"]["annotations"]["transparency.tenancy.x-k8s.io/clusterIP"];
        same(&[told, &space.is_synced("services/db")?["spec"]["clusterIP"]], &[&address; 2])?;
        gone(&forgotten.super_, &forgotten.down("pods/db"))
    });
    eventually("no finding", || same(&rig.findings()?, &[""; 0]));
    rig.assert_quiet();
}

#[test]
fn after_super_is_rebuilt_adopt_resumes_and_a_bound_claim_gets_no_empty_volume() {
    let mut rig = Rig::start(Setup::patrolling());
    let mut space = rig.space();
    database(&space);
    rig.stop();
    let rebuilt = Super::start();
    space.super_ = rebuilt.plane.api.clone();
    rig.sandbox
        .write("super.kubeconfig", rebuilt.plane.sublet_kubeconfig(rebuilt.plane.server()))
        .unwrap();
    rig.launch(&[]);
    settles("the hold", || rig.is_in_state("held").and(space.original("pods/db")));
    rig.succeeds(&["adopt", &rig.name, "--yes"]);
    let said = settles("copies of all but the claim and the pod that has run", || {
        space.is_synced("secrets/key").and(gone(&space.tenant, &space.up("pods/db")))?;
        gone(&space.super_, &space.down(&pvc("data")))?;
        space.warning("data", "SyncRefused")
    });
    assert!(said.contains("is lost"), "{said}");
    eventually("the finding", || same(&rig.findings()?, &["missing PersistentVolumeClaim data"]));
}

#[test]
fn beside_a_running_syncer_purge_spares_what_it_is_told_to_and_adopt_undoes_that() {
    let rig = Rig::start(Setup::patrolling());
    let space = rig.space();
    space.config_map("settings", "v");
    space.create(
        "services",
        json!({"metadata": {"name": "db"}, "spec": {"ports": [{"port": 5432}]}}),
    );
    let volume = database(&space);
    let purge = |flags: &[&str]| rig.succeeds(&[&["purge", &rig.name, "--yes"], flags].concat());
    let resume = || {
        rig.succeeds(&["adopt", &rig.name, "--yes"]);
        settles("syncing", || {
            rig.is_in_state("syncing")
                .and(is_back(&space))
                .and(space.is_synced("configmaps/settings"))
        });
        eventually("no finding", || same(&rig.findings()?, &[""; 0]));
    };

    let running = space.copy("pods/db");
    purge(&["--keep-copies"]);
    settles("a clean tenant, and every copy", || {
        rig.is_in_state("held").and(is_clean(&space.tenant)).and(is_kept(&space))?;
        same(&space.copy_now("pods/db")?, &running)
    });
    resume();

    purge(&["--keep-volumes"]);
    settles("only the claim and what may unlock it", || {
        rig.is_in_state("held").and(is_clean(&space.tenant)).and(is_kept(&space))?;
        space.copy_now("configmaps/settings").and(gone(&space.super_, &space.down("pods/db")))?;
        gone(&space.super_, &space.down("services/db"))?;
        same(&namespaces(&rig)?, &["kube-system", &space.name])
    });
    resume();

    rig.interrupt(&["purge", &rig.name, "--yes"], |request| {
        request.method == "DELETE" && request.mentions("claims/")
    });
    settles("the hold to last", || rig.is_in_state("held").and(is_kept(&space)));
    // A tenant that fails for a while is not one that is gone.
    let failures = std::sync::atomic::AtomicUsize::new(0);
    rig.to_tenant.inject(move |request| {
        let is_round = request.path.starts_with("/api/v1/nodes?limit=500");
        let round = is_round.then(|| failures.fetch_add(1, std::sync::atomic::Ordering::SeqCst));
        round.filter(|round| round % 3 != 0).map(|_| Fault::Status(503))
    });
    purge(&[]);
    rig.to_tenant.heal();
    settles("nothing in either cluster", || {
        rig.is_in_state("held").and(is_clean(&space.tenant)).and(gone(&space.super_, &volume))?;
        same(&namespaces(&rig)?, &[""; 0])
    });
    assert!(purge(&[]).contains("Nothing to do"));
}

#[test]
fn copies_whose_pair_has_left_the_config_are_kept_and_reported_until_they_are_purged() {
    let mut rig = Rig::start(Setup::patrolling());
    let space = rig.space();
    let volume = database(&space);
    let pairs = std::mem::replace(&mut rig.config["pairs"], json!([]));
    rig.stop();
    rig.tenant.stop();
    rig.launch(&[]);
    let command = format!("`sublet purge {}`", rig.key);
    let unpaired = |rig: &Rig| {
        rig.sublet().metric("sublet_unpaired_namespaces", &[&format!("key={}", rig.key)])
    };
    settles("the metric, the Event, and the copies", || {
        same(&unpaired(&rig)?, &5)?;
        same(&Rig::notices(&space.super_, "CopiesUnpaired", &command)?.len(), &1)?;
        is_kept(&space).and(space.copy_now("pods/db"))
    });
    assert!(rig.succeeds(&["patrol"]).contains(&command));
    let report: Value = serde_json::from_str(&rig.succeeds(&["patrol", "-o", "json"])).unwrap();
    assert!(
        elements(&report["unpaired"])
            .iter()
            .any(|key| key["key"] == rig.key.as_str() && key["namespaces"] == 5)
    );

    // The pair is in this command's config, and its tenant is gone for good.
    rig.config["pairs"] = pairs;
    assert!(
        rig.succeeds(&["purge", &rig.name, "--keep-volumes", "--yes"])
            .contains("Only super is cleaned")
    );
    is_kept(&space).and(gone(&space.super_, &space.down("pods/db"))).unwrap();
    rig.config["pairs"] = json!([]);
    rig.succeeds(&["purge", &rig.name, "--yes"]);
    settles("nothing", || {
        gone(&space.super_, &volume).and(same(&namespaces(&rig)?, &[""; 0]))?;
        same(&unpaired(&rig)?, &0)
    });
    assert_eq!(rig.command(&["purge", &rig.name, "--yes"]).0, 1);
}

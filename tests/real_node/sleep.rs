//! A hardened tenant of the charts, from the day that it may sleep to the day that it may not.

use std::{
    io::Read,
    net::TcpStream,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use sublet_lab::Helm;

use super::{installation::*, *};

const TENANT: &str = "dormant";
const HOME: &str = "sublet-sleep";
const TEAMS: &str = "sleepers";

fn status() -> Result<Value> {
    let mut status: Value = serde_json::from_str(&sublet_in(HOME, &["status", "--output=json"])?)?;
    Ok(status["pairs"][0].take())
}

fn control_plane() -> Result<Option<Value>> {
    BED.super_.api.find(&format!("{TEAMS}/pods/{TENANT}-0"))
}

#[track_caller]
fn falls_asleep() {
    eventually("its control plane to go", || {
        ensure!(control_plane()?.is_none(), "{}", status()?["sleep"]);
        same(&status()?["state"], "asleep")
    });
}

fn copies() -> Result<Vec<Value>> {
    BED.super_
        .api
        .list(&format!("{}/pods?labelSelector=app=web", PairKey::of(TENANT).namespace("default")))
}

fn containers() -> Vec<Value> {
    copies()
        .unwrap()
        .iter()
        .map(|it| it["status"]["containerStatuses"][0]["containerID"].clone())
        .collect()
}

fn page(address: &str) -> Result<()> {
    let mut stream = TcpStream::connect((address, 80))?;
    stream.set_read_timeout(Some(Duration::from_secs(30)))?;
    stream.write_all(b"GET / HTTP/1.0\r\n\r\n")?;
    let mut page = String::new();
    stream.read_to_string(&mut page)?;
    ensure_contains(&page, "hello")
}

/// Fails if the page is ever missing meanwhile.
fn while_serving(address: &str, work: impl FnOnce()) {
    struct Done<'a>(&'a AtomicBool);
    impl Drop for Done<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::SeqCst);
        }
    }
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Ordering::SeqCst) {
                page(address).unwrap();
                thread::sleep(Duration::from_millis(500));
            }
        });
        let _done = Done(&is_done);
        work();
    });
}

/// Two pods that serve for a while after they are told to stop. Returns their Service's address.
fn deploy_web(admin: &Admin) -> String {
    let serve = "echo hello >/tmp/index.html; trap 'sleep 20; exit' TERM; httpd -f -h /tmp & wait";
    let image = format!("--image={}", stock_image("kubectl", CURRENT_VERSION));
    eventually("the tenant", || admin.kubectl(&["get", "serviceaccount", "default"]));
    let create = [
        "create",
        "deployment",
        "web",
        &image,
        "--replicas=2",
        "--port=80",
        "--",
        "sh",
        "-c",
        serve,
    ];
    admin.kubectl(&create).unwrap();
    admin.kubectl(&["expose", "deployment", "web"]).unwrap();
    let service = format!("{}/services/web", PairKey::of(TENANT).namespace("default"));
    eventually("both pods", || {
        for copy in <[Value; 2]>::try_from(copies()?).ok().context("not two")? {
            page(copy["status"]["podIP"].as_str().context("no address")?)?;
        }
        let address =
            BED.super_.api.get(&service)?["spec"]["clusterIP"].as_str().unwrap().to_owned();
        page(&address).map(|()| address)
    })
}

/// The lab enforces no NetworkPolicy, so the rules are read.
fn assert_isolation_admits_the_door() {
    let policies =
        format!("networking.k8s.io:{}/networkpolicies", PairKey::of(TENANT).namespace("default"));
    let names = |policy: &str, text: &str| -> Result<bool> {
        Ok(BED.super_.api.get(&format!("{policies}/{policy}"))?["spec"].to_string().contains(text))
    };
    eventually("the door's opening", || {
        let found = [
            names("sublet-egress", "door")?,
            names("sublet-ingress", "door")?,
            names("sublet-ingress", "sublet-tenant")?,
        ];
        same(&found, &[true, false, true])
    });
}

#[test]
fn a_tenant_serves_its_page_throughout_sleeps_and_wakes_by_kubectl_an_eviction_and_its_own_pod() {
    if Enclosure::entrance().is_none() {
        return report(thread::current().name().unwrap());
    }
    let _witness = Witness([HOME, TEAMS]);
    let [sublet, teams] = [HOME, TEAMS].map(|namespace| Helm::on(&BED.super_, namespace).unwrap());
    LazyLock::force(&IMAGES);
    let defaults = json!({"hardened": true, "allow": {"cachedImages": true}});
    let sublets_values = json!({
        "replicas": 1, "dns": {"enabled": false}, "discovery": {"namespaces": [TEAMS]},
        "door": {"enabled": true}, "config": {"defaults": defaults},
    });
    BED.super_.api.create("/namespaces", &json!({"metadata": {"name": TEAMS}})).unwrap();
    sublet.install("sublet", "sublet", &sublets_values).unwrap();
    let mut values = json!({"sublet": {"namespace": HOME, "image": sublet_lab::Image::SUBLET}});
    teams.install(TENANT, "tenant", &values).unwrap();
    is_rolled_out(TEAMS, &format!("statefulset/{TENANT}"));
    is_rolled_out(TEAMS, "deployment/sublet-door");
    let address = deploy_web(&Admin::from_secret(TEAMS, TENANT));
    let first = containers();
    let super_namespace = PairKey::of(TENANT).namespace("default");

    while_serving(&address, || {
        values["sleep"] = json!({"after": "5s"});
        teams.install(TENANT, "tenant", &values).unwrap();
        falls_asleep();
        assert_isolation_admits_the_door();

        // Neither Helm nor a tool that applies what it renders undoes that.
        teams.install(TENANT, "tenant", &values).unwrap();
        teams
            .apply(
                TENANT,
                "tenant",
                &values,
                &["--server-side", "--force-conflicts", "--field-manager=helm"],
            )
            .unwrap();
        settles("the sleep", || same(&control_plane()?, &None));

        let admin = Admin::from_secret(TEAMS, TENANT);
        let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "later"},
            "spec": {"ports": [{"port": 80}]}});
        let file = admin.files.write("later.json", service.to_string()).unwrap();
        let shown = admin.kubectl(&[
            "apply",
            "--filename",
            file.to_str().unwrap(),
            "-o=jsonpath={.spec.clusterIP}",
        ]);
        let copy = eventually("its copy", || {
            BED.super_.api.get(&format!("{super_namespace}/services/later"))
        });
        assert_eq!(copy["spec"]["clusterIP"], shown.unwrap());
        falls_asleep();

        // The pod is older than the door.
        let copy = copies().unwrap().remove(0);
        let whoami = [
            "exec",
            "--namespace",
            &super_namespace,
            name_of(&copy),
            "--",
            "kubectl",
            "auth",
            "whoami",
        ];
        ensure_contains(
            &BED.super_.kubectl(&whoami).unwrap(),
            "system:serviceaccount:default:default",
        )
        .unwrap();
        falls_asleep();
        assert_eq!(containers(), first);

        let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name_of(&copy)}});
        let replicas = record(&BED.super_.api, &format!("{super_namespace}/pods"));
        BED.super_
            .api
            .create(&format!("{super_namespace}/pods/{}/eviction", name_of(&copy)), &eviction)
            .unwrap();
        eventually("a third pod", || {
            let seen = replicas.lock().unwrap();
            same(&seen.iter().map(name_of).collect::<std::collections::BTreeSet<_>>().len(), &3)
        });
    });
    ensure_contains(&sublet_in(HOME, &["check", CONFIG]).unwrap(), &format!("pair {TENANT}: ok"))
        .unwrap();

    eventually("the evicted pod to go", || same(&copies()?.len(), &2));
    eventually("a sleep", || sublet_in(HOME, &["sleep", TENANT, CONFIG]));
    let last = eventually("both containers", || {
        let last = containers();
        same(&last.iter().all(Value::is_string), &true).map(|()| last)
    });
    values["sleep"] = json!({"after": ""});
    teams.install(TENANT, "tenant", &values).unwrap();
    eventually("it to be awake for good", || {
        same(&(&status()?["state"], &status()?["sleep"]), &(&json!("syncing"), &Value::Null))
    });
    assert_eq!(containers(), last);
    teams.run(&["uninstall", TENANT]).unwrap();
    sublet.run(&["uninstall", "sublet"]).unwrap();
}

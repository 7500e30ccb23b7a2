//! A tenant's whole life: from the released chart through an upgrade and a restore to its purge.

use sublet_lab::{Helm, PREVIOUS_VERSION, previous_program};

use super::{installation::*, *};
use crate::deploy::RELEASED_CHART;

const TENANT: &str = "hooli";
const HOME: &str = "sublet-life";
const TEAMS: &str = "teams";
const CONTROL_PLANE: &str = "statefulset/hooli";

fn in_teams(args: &[&str]) -> Result<String> {
    BED.super_.kubectl(&[&["--namespace", TEAMS], args].concat())
}

fn backups() -> Result<Vec<String>> {
    let listed =
        in_teams(&["exec", CONTROL_PLANE, "-c", "backup", "--", "sublet", "tenant", "backups"])?;
    Ok(listed.lines().map(Into::into).collect())
}

fn status() -> Result<Value> {
    let mut status: Value = serde_json::from_str(&sublet_in(HOME, &["status", "--output=json"])?)?;
    Ok(status["pairs"][0].take())
}

/// An etcd of the team's own, with a volume.
struct Database<'a> {
    admin: &'a Admin,
    name: &'static str,
}

impl Database<'_> {
    fn start(&self) {
        let name = self.name;
        let container = json!({
            "name": "db", "image": ETCD_IMAGE, "command": ["etcd", "--data-dir=/data/db"],
            "volumeMounts": [{"name": "data", "mountPath": "/data"}],
        });
        let volume = json!({"name": "data", "persistentVolumeClaim": {"claimName": name}});
        let mut server = pod(name, json!({"containers": [container], "volumes": [volume]}));
        let mut data = claim(name, json!({}));
        for (object, kind) in [(&mut server, "Pod"), (&mut data, "PersistentVolumeClaim")] {
            object["apiVersion"] = json!("v1");
            object["kind"] = json!(kind);
        }
        let file = self.admin.files.write(name, format!("{data}\n{server}")).unwrap();
        eventually("the tenant", || {
            self.admin.kubectl(&["apply", "--filename", file.to_str().unwrap()])
        });
    }

    fn run(&self, args: &[&str]) -> String {
        let exec = ["exec", self.name, "--", "etcdctl"];
        eventually(self.name, || self.admin.kubectl(&[&exec, args].concat()))
    }

    fn rows(&self) -> String {
        self.run(&["get", "row", "--prefix", "--print-value-only"]).replace('\n', " ")
    }

    fn container(&self) -> String {
        let copy = format!("{}/pods/{}", PairKey::of(TENANT).namespace("default"), self.name);
        // A container can be entered before its kubelet has reported it.
        eventually("the container's ID", || {
            let copy = BED.super_.api.get(&copy)?;
            let id = copy["status"]["containerStatuses"][0]["containerID"].as_str();
            id.map(str::to_owned).context("it has none")
        })
    }
}

fn assert_backups_are_watched() {
    let routes = format!("--raw=/api/v1/namespaces/{HOME}/services/sublet:8080/proxy/metrics");
    eventually("the metrics of its upkeep", || {
        let metrics = BED.super_.kubectl(&["get", &routes])?;
        ensure_contains(&metrics, "sublet_backup_period_seconds{pair=\"hooli\"} 3600")?;
        ensure_contains(
            &metrics,
            "sublet_backup_last_success_timestamp_seconds{pair=\"hooli\"} 1",
        )?;
        ensure_contains(&metrics, "sublet_certificate_expiry_timestamp_seconds{pair=\"hooli\"} ")
    });
}

#[test]
fn a_tenant_is_upgraded_backed_up_restored_once_and_purged_and_no_row_is_lost() {
    if Enclosure::entrance().is_none() {
        return report(thread::current().name().unwrap());
    }
    let _witness = Witness([HOME, TEAMS]);
    let [sublet, teams] = [HOME, TEAMS].map(|namespace| Helm::on(&BED.super_, namespace).unwrap());
    LazyLock::force(&IMAGES);
    for name in ["kube-apiserver", "kube-controller-manager", "kubectl"] {
        import(&stock_image(name, PREVIOUS_VERSION), &previous_program(name).unwrap());
    }
    let small =
        json!({"replicas": 1, "dns": {"enabled": false}, "discovery": {"namespaces": [TEAMS]}});
    sublet.install("sublet", "sublet", &small).unwrap();
    teams
        .install(TENANT, RELEASED_CHART, &json!({"kubernetes": {"version": PREVIOUS_VERSION}}))
        .unwrap();
    is_rolled_out(TEAMS, CONTROL_PLANE);
    let first_admin = Admin::from_secret(TEAMS, TENANT);
    let orders = Database { admin: &first_admin, name: "orders" };
    orders.start();
    orders.run(&["put", "row1", "before"]);
    let container = orders.container();
    assert_eq!(status().unwrap()["version"], PREVIOUS_VERSION);

    let mut values = json!({
        "sublet": {"namespace": HOME}, "service": {"type": "NodePort"},
        "backup": {"enabled": true, "every": "1h"}, "purge": {"onUninstall": true},
    });
    teams.install(TENANT, "tenant", &values).unwrap();
    is_rolled_out(TEAMS, CONTROL_PLANE);
    eventually("the new version", || same(&status()?["version"], CURRENT_VERSION));
    let admin = Admin::new(&sublet_in(HOME, &["connect", TENANT, CONFIG]).unwrap());
    eventually("the node port", || admin.kubectl(&["get", "pod", "orders"]));
    let [before_upgrade, backup] = eventually("two backups", || {
        <[String; 2]>::try_from(backups()?).map_err(|found| anyhow::anyhow!("{found:?}"))
    });
    assert!(before_upgrade.ends_with("-before-upgrade"), "{before_upgrade}");
    assert_backups_are_watched();

    orders.run(&["put", "row2", "after"]);
    let newer = Database { admin: &admin, name: "newer" };
    newer.start();
    newer.run(&["put", "row1", "unsaved"]);
    values["restore"] = json!({"from": backup});
    teams.install(TENANT, "tenant", &values).unwrap();
    is_rolled_out(TEAMS, CONTROL_PLANE);
    eventually("the newer claim to be held", || same(&status()?["held"][0]["name"], "newer"));
    assert!(admin.kubectl(&["get", "pod", "newer"]).is_err());
    sublet_in(HOME, &["adopt", TENANT, "--yes", CONFIG]).unwrap();
    let admin = Admin::new(&sublet_in(HOME, &["connect", TENANT, CONFIG]).unwrap());
    let newer = Database { admin: &admin, name: "newer" };
    newer.start();
    assert_eq!([orders.rows(), newer.rows()], ["before after", "unsaved"]);

    // As Argo CD would, with the value still there, and every hook a plain Job.
    values["sublet"]["image"] = json!(sublet_lab::Image::SUBLET);
    values["podAnnotations"] = json!({"restart": "1"});
    teams.apply(TENANT, "tenant", &values, &[]).unwrap();
    teams.apply_text(&teams.run(&["get", "hooks", TENANT]).unwrap(), &[]).unwrap();
    is_rolled_out(TEAMS, CONTROL_PLANE);
    for namespace in [HOME, TEAMS] {
        let wait = ["wait", "jobs", "--all", "--for=condition=Complete", "--timeout=2m"];
        BED.super_.kubectl(&[&wait[..], &["--namespace", namespace]].concat()).unwrap();
    }
    assert_eq!([orders.rows(), newer.rows()], ["before after", "unsaved"]);
    assert_eq!(orders.container(), container);
    let set_aside = backups().unwrap().into_iter().filter(|it| it.ends_with("-before-restore"));
    assert_eq!(set_aside.count(), 1);

    teams.run(&["uninstall", TENANT]).unwrap();
    let count = |plural: &str| {
        let copies = format!("{}/{plural}", PairKey::of(TENANT).namespace("default"));
        BED.super_.api.list(&copies).map(|copies| copies.len())
    };
    settles("its pods to go, and its volumes to stay", || {
        same(&[count("pods")?, count(CLAIMS)?], &[0, 2])
    });
    in_teams(&["get", "pvc", "hooli-backups", "data-hooli-0"]).unwrap();
    sublet.run(&["uninstall", "sublet"]).unwrap();
}

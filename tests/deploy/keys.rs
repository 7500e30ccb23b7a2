//! A tenant's keys through installs, upgrades and rollbacks. No pod runs here, so each test runs the
//! chart's Job itself, with that Job's arguments and account.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use sublet_lab::{Helm, Identity, Sandbox};

use super::*;

/// From `deploy/charts`.
pub(crate) const RELEASED_CHART: &str = "../../tests/released/tenant-chart";

type Entries = BTreeMap<String, String>;

/// The release `acme`, in a namespace of its own.
struct Release {
    helm: Helm,
    namespace: &'static str,
}

impl Release {
    fn new(namespace: &'static str) -> Self {
        // Its pods are never made, as they would be taken for running.
        let api = &SUPER.plane.api;
        api.create("/namespaces", &json!({"metadata": {"name": namespace}})).unwrap();
        let quota = json!({"metadata": {"name": "none"}, "spec": {"hard": {"pods": "0"}}});
        api.create(&format!("{namespace}/resourcequotas"), &quota).unwrap();
        Self { helm: Helm::on(&SUPER.plane, namespace).unwrap(), namespace }
    }

    fn values(mut values: Value) -> Value {
        values["sublet"] = json!({"image": "sublet:test"});
        values["etcd"] = json!({"storageClass": "none"});
        values
    }

    fn install(&self, values: Value) -> Result<String> {
        let values = Self::values(values);
        self.helm.install("acme", "tenant", &values)?;
        self.run_job(&values)
    }

    fn apply(&self, values: Value) -> Result<String> {
        let values = Self::values(values);
        self.helm.apply("acme", "tenant", &values, &[])?;
        self.run_job(&values)
    }

    fn run_job(&self, values: &Value) -> Result<String> {
        self.run_job_in(&Sandbox::new()?, values)
    }

    /// `sandbox` stands for the backups' volume.
    fn run_job_in(&self, sandbox: &Sandbox, values: &Value) -> Result<String> {
        let objects = self.helm.render("acme", "tenant", values)?;
        let job = objects.iter().find(|object| object["kind"] == "Job").context("no Job")?;
        let pod = &job["spec"]["template"]["spec"];
        let account = pod["serviceAccountName"].as_str().context("no account")?;
        let plane = &SUPER.plane;
        let token = plane.kubectl(&["create", "token", account, "--namespace", self.namespace])?;
        let kubeconfig = sublet_lab::kubeconfig(plane.server(), plane.ca(), token.trim());
        let mut command = Command::new(env!("CARGO_BIN_EXE_sublet"));
        command
            .env("KUBECONFIG", sandbox.write("kubeconfig", kubeconfig)?)
            .env("NODE_IP", "192.0.2.7");
        command.args(elements(&pod["containers"][0]["args"]).iter().filter_map(Value::as_str));
        output_of(command.arg("--backups").arg(sandbox.path("")))
    }

    fn get(&self, object: &str) -> Result<Value> {
        SUPER.plane.api.get(&format!("{}/{object}", self.namespace))
    }

    /// Of all three Secrets, as `keys/ca.crt`.
    fn entries(&self) -> Entries {
        let mut entries = Entries::new();
        for secret in ["keys", "admin", "sublet"] {
            let data = self.get(&format!("secrets/acme-{secret}")).unwrap()["data"].take();
            for (entry, value) in data.as_object().into_iter().flatten() {
                let text = BASE64_STANDARD.decode(value.as_str().unwrap()).unwrap();
                entries.insert(format!("{secret}/{entry}"), String::from_utf8(text).unwrap());
            }
        }
        entries
    }

    fn changed_since(&self, before: &Entries) -> Vec<String> {
        let now = self.entries();
        let changed = before.iter().filter(|(entry, text)| now.get(*entry) != Some(text));
        changed.map(|(entry, _)| entry.clone()).collect()
    }

    fn admins_cluster(&self) -> Value {
        let admin: Value = serde_saphyr::from_str(&self.entries()["admin/kubeconfig"]).unwrap();
        admin["clusters"][0]["cluster"].clone()
    }

    fn expiry(&self) -> i64 {
        let labels = self.get("secrets/acme-sublet").unwrap()["metadata"]["labels"].take();
        labels["tenancy.x-k8s.io/expires"].as_str().unwrap().parse().unwrap()
    }
}

const NONE: [&str; 0] = [];

#[test]
fn the_released_charts_keys_survive_upgrades_rollbacks_and_a_plain_apply() {
    let release = Release::new("keys-released");
    release
        .helm
        .install("acme", RELEASED_CHART, &json!({"etcd": {"storageClass": "none"}}))
        .unwrap();
    let released = release.entries();
    let upgrade = "upgrade acme tenant --reuse-values --no-hooks --set=sublet.image=sublet:test";
    release.helm.run(&upgrade.split(' ').collect::<Vec<_>>()).unwrap();
    assert_eq!(release.changed_since(&released), NONE);
    release.install(json!({})).unwrap();
    assert_eq!(release.changed_since(&released), NONE);

    release.install(json!({"service": {"hosts": ["2001:db8::1", "acme.example"]}})).unwrap();
    let reissued = ["admin/kubeconfig", "keys/server.crt", "keys/server.key"];
    assert_eq!(release.changed_since(&released), reissued);
    assert_eq!(release.admins_cluster()["server"], "https://[2001:db8::1]");
    release.helm.run(&["rollback", "acme", "1"]).unwrap();
    assert_eq!(release.changed_since(&released), NONE);

    release.apply(json!({})).unwrap();
    assert_eq!(release.changed_since(&released), NONE);
    let annotations = release.get("secrets/acme-keys").unwrap()["metadata"]["annotations"].take();
    assert_eq!(annotations["argocd.argoproj.io/sync-options"], "Prune=false");
}

#[test]
fn keys_that_kubectl_applied_from_the_released_chart_survive_its_pruning() {
    let release = Release::new("keys-applied");
    let values = json!({"etcd": {"storageClass": "none"}});
    release.helm.apply("acme", RELEASED_CHART, &values, &[]).unwrap();
    let released = release.entries();
    release.apply(json!({})).unwrap();
    let prune = [
        "--prune",
        "--selector=app.kubernetes.io/instance=acme",
        "--prune-allowlist=core/v1/Secret",
    ];
    release.helm.apply("acme", "tenant", &Release::values(json!({})), &prune).unwrap();
    assert_eq!(release.changed_since(&released), NONE);
}

#[test]
fn keys_are_made_once_renewed_when_due_and_never_pass_to_a_later_tenant() {
    let release = Release::new("keys-new");
    release.install(json!({"keys": {"validity": "1m", "schedule": "* * * * *"}})).unwrap();
    let first = release.entries();
    let expiry = release.expiry();
    for entry in ["ca.crt", "ca.key", "front-ca.crt", "front-ca.key", "signer.key", "admin.token"] {
        assert!(first.contains_key(&format!("keys/{entry}")), "{entry}");
    }
    // They are dated back by five minutes, so less than a third of their life is left.
    release.install(json!({"profile": "1", "paused": true})).unwrap();
    let renewed = release.changed_since(&first);
    assert!(
        renewed.contains(&"sublet/value".into()) && renewed.contains(&"keys/server.crt".into())
    );
    assert!(
        !renewed
            .iter()
            .any(|it| it.contains("ca.") || it.contains("admin") || it.contains("signer"))
    );
    assert!(release.expiry() > expiry + 364 * 86_400);
    let labels = release.get("secrets/acme-sublet").unwrap()["metadata"]["labels"].take();
    assert_eq!(
        ["pair", "profile", "paused"].map(|key| &labels[format!("tenancy.x-k8s.io/{key}")]),
        ["acme", "1", "true"]
    );

    let steady = release.entries();
    release.helm.run(&["rollback", "acme", "1"]).unwrap();
    assert_eq!(release.changed_since(&steady), NONE);

    let exposed = json!({"service": {"type": "NodePort"}});
    release.install(exposed.clone()).unwrap();
    let steady = release.entries();
    release.apply(exposed.clone()).unwrap();
    release.apply(exposed).unwrap();
    assert_eq!(release.changed_since(&steady), NONE);
    let port = release.get("services/acme").unwrap()["spec"]["ports"][0]["nodePort"].take();
    let cluster = release.admins_cluster();
    assert_eq!(cluster["server"], format!("https://192.0.2.7:{port}"));
    assert_eq!(cluster["tls-server-name"], "acme.keys-new.svc");

    let backups = Sandbox::new().unwrap();
    fs::create_dir_all(backups.path("20260301-020000/keys")).unwrap();
    for (entry, text) in steady.iter().filter(|(entry, _)| entry.starts_with("keys/")) {
        backups.write(&format!("20260301-020000/{entry}"), text).unwrap();
    }
    SUPER.plane.api.delete("keys-new/secrets/acme-keys").unwrap();
    let said = release.run_job(&Release::values(json!({}))).unwrap_err().to_string();
    assert!(said.contains("new keys would lock everyone out"), "{said}");
    let restore = json!({"restore": {"from": "20260301-020000"}, "service": {"type": "NodePort"}});
    release.run_job_in(&backups, &Release::values(restore)).unwrap();
    assert_eq!(release.changed_since(&steady), NONE);

    release.helm.run(&["uninstall", "acme"]).unwrap();
    eventually("the keys to go", || gone(&SUPER.plane.api, "keys-new/secrets/acme-keys"));
    let given = json!({"existingSecret": "own"});
    let said = release.install(given.clone()).unwrap_err().to_string();
    assert!(said.contains("existingSecret own: it does not exist"), "{said}");
    let Identity { certificate, key } = Identity::own_authority("acme.test").unwrap();
    let secret =
        json!({"metadata": {"name": "own"}, "stringData": {"ca.crt": certificate, "ca.key": key}});
    SUPER.plane.api.create("keys-new/secrets", &secret).unwrap();
    release.install(given).unwrap();
    let later = release.entries();
    assert!(
        later["keys/ca.crt"] == certificate
            && later["keys/admin.token"] != first["keys/admin.token"]
    );
}

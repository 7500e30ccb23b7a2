//! The manual's first steps: the image, both charts, and a tenant's pod.

use std::io::{BufRead, BufReader};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use sublet_lab::Helm;

use super::{installation::*, *};

const TENANT: &str = "initech";
const HOME: &str = "sublet-chart";

fn in_sublets_pod(command: &[&str]) -> Result<String> {
    sublet_in(HOME, command)
}

/// Upgrades to the README's values, but that no image can be pulled here. Returns them.
fn harden(sublet: &Helm) -> Value {
    let mut values: Value =
        serde_saphyr::from_str(include_str!("../../docs/examples/values.yaml")).unwrap();
    values["config"]["defaults"]["allow"]["cachedImages"] = json!(true);
    values["config"]["defaults"]["quota"]["services.nodeports"] = json!(1);
    sublet.install("sublet", "sublet", &values).unwrap();
    is_rolled_out(HOME, "deployment/sublet");
    let namespace = PairKey::of(TENANT).namespace("default");
    let policies = format!("networking.k8s.io:{namespace}/networkpolicies");
    eventually("isolation", || same(&BED.super_.api.list(&policies)?.is_empty(), &false));
    values
}

fn assert_followed_log_is_cut_by(admin: &Admin, upgrade: impl FnOnce()) {
    let mut follow = admin.command(&["logs", "--follow", "deployment/web"]).unwrap();
    let mut following = follow.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(following.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "started");
    upgrade();
    ensure_contains(&lines.collect::<String>(), "this log was cut off").unwrap();
    following.wait().unwrap();
}

/// As a client that trusts the issuer does it, from inside a pod.
fn assert_tokens_can_be_verified(admin: &Admin) {
    let account = "/var/run/secrets/kubernetes.io/serviceaccount";
    let fetch = |url: &str| -> Value {
        let (server, path) = url.split_at(url.find(".local").unwrap() + ".local".len());
        let own =
            format!("--certificate-authority={account}/ca.crt --token=$(cat {account}/token)");
        let said = admin.shell(&format!("kubectl get --raw={path} --server={server} {own}"));
        serde_json::from_str(&said.unwrap()).unwrap()
    };
    let token = admin.shell(&format!("cat {account}/token")).unwrap();
    let [header, claims] = [0, 1].map(|part| -> Value {
        let part = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(part).unwrap()).unwrap();
        serde_json::from_slice(&part).unwrap()
    });
    let issuer = claims["iss"].as_str().unwrap();
    let provider = fetch(&format!("{issuer}/.well-known/openid-configuration"));
    assert_eq!(provider["issuer"], issuer);
    let keys = fetch(provider["jwks_uri"].as_str().unwrap());
    assert!(elements(&keys["keys"]).iter().any(|key| key["kid"] == header["kid"]), "{keys}");
}

fn assert_its_own_scheduler_decides(admin: &Admin, image: &str) {
    admin.kubectl(&["run", "placed", image, "--", "sleep", "1000"]).unwrap();
    eventually("a pod that the tenant's scheduler bound", || {
        same(&*admin.kubectl(&["get", "pod", "placed", "-o=jsonpath={.status.phase}"])?, "Running")
    });
    let copy = format!("{}/pods/placed", PairKey::of(TENANT).namespace("default"));
    let affinity = BED.super_.api.get(&copy).unwrap()["spec"]["affinity"]["nodeAffinity"].take();
    let required = affinity["requiredDuringSchedulingIgnoredDuringExecution"].to_string();
    ensure_contains(&required, stock::NODE).unwrap();
}

/// The standby knows of the pair only by asking the other.
fn assert_each_replica_has_its_status() {
    let selector = "labelSelector=app.kubernetes.io/component=syncer";
    let replicas = BED.super_.api.list(&format!("{HOME}/pods?{selector}")).unwrap();
    assert_eq!(replicas.len(), 2);
    for replica in &replicas {
        let status = ["exec", "--namespace", HOME, name_of(replica), "--", "sublet", "status"];
        eventually("each replica's status", || {
            let said = BED.super_.kubectl(&status)?;
            ensure!(!said.contains("hidden"), "its pod's own token is authorised: {said}");
            ensure_contains(&said, "syncing")
        });
    }
}

#[test]
fn both_charts_run_a_tenants_pod_with_dns_logs_and_its_own_api_through_an_upgrade() {
    if Enclosure::entrance().is_none() {
        return report(thread::current().name().unwrap());
    }
    let super_ = &BED.super_;
    let _witness = Witness([HOME, "tenants"]);
    let [sublet, tenants] = [HOME, "tenants"].map(|namespace| Helm::on(super_, namespace).unwrap());
    LazyLock::force(&IMAGES);
    let kubectl_image = stock_image("kubectl", CURRENT_VERSION);

    sublet.install("sublet", "sublet", &json!({})).unwrap();
    let mut tenants_values = json!({"sublet": {"namespace": HOME}});
    tenants.install(TENANT, "tenant", &tenants_values).unwrap();
    is_rolled_out("tenants", &format!("statefulset/{TENANT}"));

    let admin = Admin::from_secret("tenants", TENANT);
    let serve =
        "echo started; echo hello >/tmp/index.html; trap exit TERM; httpd -f -h /tmp & wait";
    let image = format!("--image={kubectl_image}");
    eventually("the tenant", || admin.kubectl(&["get", "serviceaccount", "default"]));
    admin
        .kubectl(&["create", "deployment", "web", &image, "--port=80", "--", "sh", "-c", serve])
        .unwrap();
    admin.kubectl(&["expose", "deployment", "web"]).unwrap();
    let works = || {
        same(&*admin.kubectl(&["logs", "deployment/web"])?, "started")?;
        same(&*admin.shell("wget -qO- web")?, "hello")
    };
    eventually("logs, exec and DNS", works);
    for server in ["", "--server=https://kubernetes.default.svc"] {
        let account = "/var/run/secrets/kubernetes.io/serviceaccount";
        let own =
            format!("--certificate-authority={account}/ca.crt --token=$(cat {account}/token)");
        let said = admin.shell(&format!(
            "kubectl auth whoami {server} {}",
            if server.is_empty() { "" } else { &own }
        ));
        ensure_contains(&said.unwrap(), "system:serviceaccount:default:default").unwrap();
    }
    assert_tokens_can_be_verified(&admin);
    let stock = stock::Tenant {
        kubectl: &|args| admin.kubectl(args),
        kubectl_image: &kubectl_image,
        files: &admin.files,
    };
    stock.install();
    stock.assert_works();
    stock.assert_only_its_own_is_scraped();

    // All starts afresh under the guards.
    stock.uninstall();
    let mut values = harden(&sublet);
    admin.kubectl(&["delete", "pods", "--all"]).unwrap();
    eventually("logs, exec and DNS when hardened", works);
    stock.install();
    stock.assert_works();
    eventually("resource metrics", || ensure_contains(&admin.kubectl(&["top", "pods"])?, "web-"));
    eventually("sublet check", || {
        ensure_contains(&in_sublets_pod(&["check", CONFIG])?, &format!("pair {TENANT}: ok"))
    });
    assert_each_replica_has_its_status();

    // Every pod of both charts is replaced. The tenant keeps its data, and its pod runs on.
    let identity = ["get", "pods", "-o=jsonpath={..metadata.uid} {..containerID}"];
    let before = admin.kubectl(&identity).unwrap();
    values["log"] = json!({"format": "json"});
    values["config"]["shards"] = json!(2);
    assert_followed_log_is_cut_by(&admin, || {
        drop(sublet.install("sublet", "sublet", &values).unwrap());
    });
    let rule = json!({"apiGroups": ["example.com"], "resources": ["things"], "verbs": ["get"]});
    let address =
        super_.api.get(&format!("tenants/services/{TENANT}")).unwrap()["spec"]["clusterIP"].take();
    tenants_values["subletRules"] = json!([rule]);
    tenants_values["service"] = json!({"clusterIP": address});
    tenants_values["scheduler"] = json!({"enabled": true});
    tenants.install(TENANT, "tenant", &tenants_values).unwrap();
    is_rolled_out("tenants", &format!("statefulset/{TENANT}"));
    is_rolled_out(HOME, "deployment/sublet");
    is_rolled_out(HOME, "deployment/sublet-dns");
    let allowed = || admin.kubectl(&["auth", "can-i", "--list", "--as=sublet"]);
    eventually("the new rule", || ensure_contains(&allowed()?, "things.example.com"));
    admin.kubectl(&["create", "configmap", "later"]).unwrap();
    let copy = format!("{}/configmaps/later", PairKey::of(TENANT).namespace("default"));
    eventually("syncing to go on", || super_.api.get(&copy));
    eventually("logs, exec and DNS again", works);
    assert_eq!(admin.kubectl(&identity).unwrap(), before);
    stock.assert_api_server_is_scraped_by_address();
    assert_its_own_scheduler_decides(&admin, &image);

    tenants.run(&["uninstall", TENANT]).unwrap();
    let is_listed = |status: String| status.lines().any(|line| line.starts_with(TENANT));
    eventually("the pair to go", || same(&is_listed(in_sublets_pod(&["status"])?), &false));
    eventually("the purge", || in_sublets_pod(&["purge", TENANT, "--yes", CONFIG]));
    let pods = format!("{}/pods", PairKey::of(TENANT).namespace("default"));
    settles("its pod to go", || same(&super_.api.list(&pods)?.len(), &0));
    sublet.run(&["uninstall", "sublet"]).unwrap();
    let left = super_.api.list(&format!("{HOME}/services")).unwrap();
    assert_eq!(left.iter().map(name_of).collect::<Vec<_>>(), ["sublet-dns"]);
}

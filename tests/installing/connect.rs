//! `sublet connect`, and what `sublet status` says of a tenant.

use std::{fs, process::Command};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use sublet_lab::{checkout, output_of, program};

use crate::harness::*;

fn kubectl(rig: &Rig, kubeconfig: &str, args: &str) -> Result<String> {
    let mut kubectl = Command::new(program("kubectl")?);
    kubectl.env("KUBECONFIG", rig.sandbox.write("printed", kubeconfig)?);
    output_of(kubectl.env("KUBECACHEDIR", rig.sandbox.path("cache")).args(args.split(' ')))
}

fn seconds_of(kubeconfig: &str) -> i64 {
    let kubeconfig: Value = serde_json::from_str(kubeconfig).unwrap();
    let token = kubeconfig["users"][0]["user"]["token"].as_str().unwrap();
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1).unwrap()).unwrap();
    let claims: Value = serde_json::from_slice(&claims).unwrap();
    claims["exp"].as_i64().unwrap() - claims["iat"].as_i64().unwrap()
}

#[test]
fn a_token_expires_is_its_accounts_alone_and_can_be_revoked() {
    let mut rig =
        Rig::new(Setup { direct: true, pair: json!({"profile": "gold"}), ..Setup::default() });
    rig.config["profiles"] = json!({"gold": {}});
    rig.run();
    let connect = |flags: &[&str]| rig.command(&[&["connect", &*rig.name], flags].concat());
    for (flags, code, said) in [
        (&[][..], 1, "deploy/rbac/admin.yaml"),
        (&["--as=default/nobody"], 1, "no ServiceAccount default/nobody"),
        (&["--as=nobody"], 2, "NAMESPACE/ACCOUNT"),
        (&["--as=../.."], 1, "name"),
        (&["--ttl=1m"], 2, "10m to 8760h"),
        (&["--server=acme.test"], 2, "expected a URL"),
    ] {
        let answer = connect(flags);
        assert!(answer.0 == code && answer.1.contains(said), "{flags:?}: {answer:?}");
    }

    let server = format!("--server={}", rig.tenant.server().replace("127.0.0.1", "localhost"));
    let (_, named) = connect(&["--as=default/default", "--ttl=20m", &server]);
    assert!(
        kubectl(&rig, &named, "auth whoami").unwrap().contains("serviceaccount:default:default")
    );
    assert!(kubectl(&rig, &named, "get secrets").is_err());
    assert_eq!(seconds_of(&named), 1200);

    let roles = checkout::path("deploy/rbac/admin.yaml");
    rig.tenant.kubectl(&["apply", "--filename", roles.to_str().unwrap()]).unwrap();
    let (_, admin) =
        eventually("the role", || Some(connect(&[])).filter(|it| it.0 == 0).context("none"));
    assert_eq!(seconds_of(&admin), 8 * 3600);
    kubectl(
        &rig,
        &admin,
        "delete serviceaccount sublet-admin --namespace=kube-system --wait=false",
    )
    .unwrap();
    eventually("its end", || same(&kubectl(&rig, &admin, "get nodes").is_err(), &true));
    kubectl(&rig, &connect(&[]).1, "get nodes").unwrap();

    // With an administrator's kubeconfig, as from Kamaji, nothing needs applying.
    rig.tenant.kubectl(&["delete", "--filename", roles.to_str().unwrap()]).unwrap();
    fs::copy(rig.tenant.admin_kubeconfig(), rig.sandbox.path("tenant.kubeconfig")).unwrap();
    eventually("an administrator", || kubectl(&rig, &connect(&[]).1, "get nodes"));

    let version = rig.tenant.kubectl(&["get", "--raw=/version"]).unwrap();
    let version = serde_json::from_str::<Value>(&version).unwrap()["gitVersion"].take();
    eventually("the version and the profile", || {
        let address = format!("--server={}", rig.sublet().address());
        let table = String::from_utf8(sublet(&rig.sandbox.path(""), &["status", &address]).stdout)?;
        let row: Vec<_> = table.lines().nth(1).unwrap_or_default().split_whitespace().collect();
        same(&json!(row.last_chunk::<2>()), &json!([version, "gold"]))
    });
}

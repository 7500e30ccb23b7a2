//! Whatever kubectl takes, and what stands between Sublet and a server.

use std::{fs, os::unix::fs::PermissionsExt, thread, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use sublet_lab::{Identity, Sandbox, Tunnel, output_of, program};

use crate::harness::*;

const OWN_NAME: &str = "own.test";

/// Writes the tenant's kubeconfig, with more keys for its cluster and perhaps another user.
fn configure(rig: &Rig, cluster: &Value, user: &Value) {
    let usual = rig.tenant.sublet_kubeconfig(rig.tenant.server());
    let mut kubeconfig: Value = serde_json::from_str(&usual).unwrap();
    for (key, value) in cluster.as_object().into_iter().flatten() {
        kubeconfig["clusters"][0]["cluster"][key] = value.clone();
    }
    if !user.is_null() {
        kubeconfig["users"][0]["user"] = user.clone();
    }
    rig.sandbox.write("tenant.kubeconfig", kubeconfig.to_string()).unwrap();
}

fn kubectl_takes_it(rig: &Rig) -> bool {
    let mut kubectl = std::process::Command::new(program("kubectl").unwrap());
    kubectl.env("KUBECONFIG", rig.sandbox.path("tenant.kubeconfig"));
    output_of(kubectl.args(["get", "--raw=/api/v1/namespaces/default"])).is_ok()
}

fn inline(identity: &Identity) -> Value {
    let [certificate, key] =
        [&identity.certificate, &identity.key].map(|it| BASE64_STANDARD.encode(it));
    json!({"client-certificate-data": certificate, "client-key-data": key})
}

fn exec(command: &str) -> Value {
    json!({"exec": {
        "apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "Never",
        "command": command, "installHint": "Get it with\n  brew install it",
    }})
}

/// A tenant that shows a certificate of its own to a client that asks for [`OWN_NAME`].
fn rig_with(own: &Identity, files: &Sandbox) -> Rig {
    let [certificate, key] = [("own.crt", &own.certificate), ("own.key", &own.key)]
        .map(|(name, text)| files.write(name, text).unwrap().display().to_string());
    let by_name = format!("--tls-sni-cert-key={certificate},{key}").leak();
    let tenant =
        Options { api_server_flags: vec![by_name, "--goaway-chance=0.02"], ..Options::default() };
    Rig::new(Setup { tenant, ..Setup::patrolling() })
}

#[test]
fn what_kubectl_takes_is_taken_and_what_it_refuses_is_refused_with_the_cure() {
    let own = Identity::own_authority(OWN_NAME).unwrap();
    let files = Sandbox::new().unwrap();
    let mut rig = rig_with(&own, &files);
    let tunnel = Tunnel::before(&rig.tenant).unwrap();
    let authority = &rig.tenant.authority;
    let usual: Value = serde_json::from_str(&rig.tenant.sublet_kubeconfig("")).unwrap();
    let token = usual["users"][0]["user"]["token"].as_str().unwrap();
    rig.sandbox.write("token", format!("{token}\r\n")).unwrap();
    let trusting = |identity: &Identity, name: &str| {
        let roots = BASE64_STANDARD.encode(&identity.certificate);
        json!({"certificate-authority-data": roots, "tls-server-name": name})
    };
    let through =
        |scheme| json!({"server": "https://kubernetes.default", "proxy-url": tunnel.url(scheme)});
    let stranger = Identity::own_authority(OWN_NAME).unwrap();
    let crossed =
        Identity { key: stranger.key.clone(), ..authority.client("sublet", "a").unwrap() };
    let none = Value::Null;
    for (cluster, user, refusal) in [
        (&none, &json!({"tokenFile": "token", "token": ""}), ""),
        (&none, &inline(&authority.client_of_version_1("sublet").unwrap()), ""),
        (&none, &inline(&authority.client_on_p521("sublet").unwrap()), ""),
        (&json!({"tls-server-name": "", "proxy-url": "", "certificate-authority": ""}), &none, ""),
        (&trusting(&own, OWN_NAME), &none, ""),
        (&through("http"), &none, ""),
        (&through("socks5"), &none, ""),
        (&trusting(&stranger, OWN_NAME), &none, "to certificate-authority"),
        (&trusting(&own, ""), &none, "the certificate-authority that signed it"),
        (&json!({"tls-server-name": "other.test"}), &none, "set tls-server-name"),
        (&json!({"proxy-url": "ftp://127.0.0.1:1"}), &none, "expected http, https or socks5"),
        (
            &json!({"certificate-authority-data": "", "certificate-authority": "/etc/"}),
            &none,
            "/etc/",
        ),
        (&none, &inline(&crossed), "not the key of client-certificate"),
        (&none, &exec("no-such-login"), "cannot run no-such-login"),
        (&none, &exec("no-such-login"), "Get it with brew install it"),
    ] {
        configure(&rig, cluster, user);
        let (code, said) = rig.command(&["patrol", "--dry-run"]);
        let said = if code == 0 { said } else { rig.command(&["check"]).1 };
        assert_eq!(kubectl_takes_it(&rig), refusal.is_empty(), "{cluster} {refusal}");
        assert!((code == 0) == refusal.is_empty() && said.contains(refusal), "{cluster}: {said}");
    }

    assert_goaway_is_routine(&mut rig);
    assert_a_program_runs_again_after_a_refused_handshake(&mut rig, &tunnel);
}

fn assert_goaway_is_routine(rig: &mut Rig) {
    configure(rig, &Value::Null, &Value::Null);
    rig.run();
    let space = rig.space();
    // About seven requests each, of which the server turns away after one in fifty.
    rig.more_patrols(25);
    space.run(pod("web", json!({})));
    assert_eq!(rig.metric("sublet_patrol_runs_total", &["result=failed"]), 0);
    let log = rig.sublet().log();
    assert!(!log.contains("cannot reach") && !log.contains("unreachable"), "{log}");
}

fn assert_a_program_runs_again_after_a_refused_handshake(rig: &mut Rig, tunnel: &Tunnel) {
    let Identity { certificate, key } = rig.tenant.authority.client("sublet", "a").unwrap();
    let credential = json!({
        "apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential",
        "status": {"clientCertificateData": certificate, "clientKeyData": key},
    });
    let credential = rig.sandbox.write("credential", credential.to_string()).unwrap();
    let runs = rig.sandbox.path("runs");
    let script = format!("#!/bin/sh\necho >>{}\ncat {}\n", runs.display(), credential.display());
    let script = rig.sandbox.write("login", script).unwrap();
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
    configure(rig, &json!({"proxy-url": tunnel.url("http")}), &exec(script.to_str().unwrap()));
    rig.run();
    let count = || fs::read(&runs).unwrap().len();
    let before = count();
    tunnel.refuse(true);
    eventually("the program to run again", || same(&(count() > before), &true));
    tunnel.refuse(false);
    eventually("syncing", || rig.is_in_state("syncing"));
}

#[test]
fn a_watch_that_a_proxy_cuts_goes_on_with_no_list_and_no_warning() {
    let rig = Rig::start(Setup::default());
    let space = rig.space();
    // A watch that breaks sooner is listed again.
    thread::sleep(Duration::from_secs(11));
    rig.forget_requests();
    assert!(rig.to_tenant.cut_watches("") > 10 && rig.to_super.cut_watches("") > 10);
    space.run(pod("web", json!({})));
    let requests = rig.requests().into_iter().map(|exchange| exchange.request.path);
    let lists: Vec<_> = requests.filter(|path| path.contains("/pods?limit=500")).collect();
    assert_eq!(lists, [""; 0]);
    assert!(!rig.sublet().log().contains("unreachable"), "{}", rig.sublet().log());
}

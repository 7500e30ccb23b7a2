//! Real containers on the lab's real node, in two tenants that use the same names and service
//! range.
//!
//! The first of these tests to start has this binary run all of them again, inside private
//! namespaces, where they share one testbed. Outside, each only reports how it did there.

mod applications;
mod charts;
mod conformance;
mod differences;
mod installation;
mod kubectl;
mod kubernetes_api;
mod life_cycle;
mod links;
mod sleep;
mod stock;

use std::{
    env,
    io::{Write, stderr},
    path::Path,
    process::{Command, Stdio},
    sync::LazyLock,
    thread,
};

use sublet_config::PairKey;
use sublet_lab::{Caller, Enclosure, RealNode, Testbed};

use crate::harness::*;

const NAMES: [&str; 2] = ["acme", "globex"];
/// With it set, a machine that cannot run these tests fails them.
const REQUIRED: &str = "SUBLET_LAB_REQUIRE_REAL_NODE";

static BED: LazyLock<Testbed> = LazyLock::new(|| {
    Testbed::start(Path::new(env!("CARGO_BIN_EXE_sublet")), &NAMES, Options::default(), "1h")
        .unwrap()
});

/// Super's own, for the pods that are no tenant's.
static CLUSTER_DNS: LazyLock<()> =
    LazyLock::new(|| BED.real_node.as_ref().unwrap().start_cluster_dns(&BED.super_).unwrap());

/// What the run inside printed, or why there can be none.
static INSIDE: LazyLock<Result<String, String>> = LazyLock::new(|| {
    if let Some(obstacle) = Enclosure::obstacle() {
        return Err(obstacle);
    }
    let binary = env::current_exe().unwrap();
    let listed = Command::new(&binary).arg("--list").args(env::args().skip(1)).output().unwrap();
    let listed = String::from_utf8(listed.stdout).unwrap();
    let mut args = vec!["--exact", "--test-threads=6", "--color=never", "--format=pretty"];
    args.extend(
        listed
            .lines()
            .filter(|name| name.starts_with("real_node::"))
            .filter_map(|name| name.strip_suffix(": test")),
    );
    assert!(args.len() > 4, "no test is listed: {listed}");
    // There is no network inside.
    sublet_lab::nginx().unwrap();
    sublet_lab::previous_program("kube-apiserver").unwrap();
    let output = Enclosure::prepare().unwrap().run(&binary, &args, Stdio::piped).unwrap();
    Ok(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
});

/// One tenant's namespace, of which the other tenant has a namesake.
struct Home {
    tenant: &'static str,
    plane: &'static Plane,
    space: Space,
}

/// Runs `story` in both tenants at once. It is given its own namespace, and the other tenant's.
fn in_both_tenants(namespace: &str, story: impl Fn(&Home, &Home) + Sync) {
    if Enclosure::entrance().is_none() {
        return report(thread::current().name().unwrap());
    }
    let [one, other] = [0, 1].map(|index| Home::new(NAMES[index], &BED.tenants[index], namespace));
    let _log_on_failure = LogOnFailure;
    thread::scope(|scope| {
        scope.spawn(|| story(&other, &one));
        story(&one, &other);
    });
}

fn report(test: &str) {
    match &*INSIDE {
        Ok(output) if output.contains(&format!("test {test} ... ok")) => {}
        Ok(output) => {
            let own =
                output.split("\n---- ").find(|section| section.starts_with(&format!("{test} ")));
            let own = own.unwrap_or(output);
            // Once more after the long log, where a reader of the output's end finds it.
            let cause = own
                .lines()
                .skip_while(|line| !line.contains("panicked at"))
                .take(2)
                .collect::<Vec<_>>();
            panic!("it failed inside the enclosure:\n{own}\nthe cause: {}", cause.join(" "));
        }
        Err(obstacle) if env::var_os(REQUIRED).is_some() => {
            panic!("{REQUIRED} is set, but {obstacle}")
        }
        // Written directly, as the test runner would hide `eprintln!`.
        Err(obstacle) => writeln!(stderr(), "SKIPPED {test}: {obstacle}").unwrap(),
    }
}

struct LogOnFailure;

impl Drop for LogOnFailure {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("sublet's log:\n{}", BED.log());
        }
    }
}

/// A container that runs a shell script, and ends at once when it is told to.
fn container(name: &str, script: &str) -> Value {
    let command = ["sh", "-c", &format!("trap exit TERM; {{ {script}; }} & wait $!")];
    json!({"name": name, "image": RealNode::BUSYBOX, "command": command})
}

/// A container that serves `page`, which the shell expands.
fn web_server(page: &str) -> Value {
    let mut server = container("app", &format!("echo {page} >/tmp/index.html; httpd -f -h /tmp"));
    server["readinessProbe"] =
        json!({"tcpSocket": {"port": 80}, "periodSeconds": 1, "timeoutSeconds": 10});
    server
}

fn sleeper(name: &str) -> Value {
    pod(name, json!({"containers": [{"name": "app", "image": RealNode::BUSYBOX}]}))
}

fn ensure_contains(text: &str, part: &str) -> Result<()> {
    ensure!(text.contains(part), "no {part:?} in {text:?}");
    Ok(())
}

fn import(image: &str, program: &Path) {
    BED.real_node.as_ref().unwrap().import(image, &[program]).unwrap();
}

impl Home {
    fn new(tenant: &'static str, plane: &'static Plane, name: &str) -> Self {
        plane.api.create("/namespaces", &json!({"metadata": {"name": name}})).unwrap();
        let super_ = BED.super_.api.clone();
        let copy_name = PairKey::of(tenant).namespace(name);
        let space = Space { tenant: plane.api.clone(), super_, name: name.into(), copy_name };
        eventually("the default account", || space.original("serviceaccounts/default"));
        Self { tenant, plane, space }
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut kubectl = self.plane.kubectl_command().unwrap();
        kubectl.args(["--namespace", &self.space.name]).args(args);
        kubectl
    }

    /// What it printed, trimmed.
    fn kubectl(&self, args: &[&str]) -> Result<String> {
        Ok(self.plane.kubectl(&[&["--namespace", &self.space.name], args].concat())?.trim().into())
    }

    fn shell(&self, pod: &str, script: &str) -> Result<String> {
        self.kubectl(&["exec", pod, "--", "sh", "-c", script])
    }

    fn fetch(&self, from: &str, host: &str) -> Result<String> {
        self.shell(from, &format!("timeout 20 wget -qO- {host}"))
    }

    /// Opens a stream as the tenant's administrator, in a protocol that is passed on as it is.
    /// Returns the whole reply.
    fn websocket(&self, address: &str, path: &str) -> (u16, String) {
        let admin = self.plane.authority.client("admin", "system:masters").unwrap();
        let headers = [
            "connection: Upgrade",
            "upgrade: websocket",
            "sec-websocket-version: 13",
            "sec-websocket-key: AAAAAAAAAAAAAAAAAAAAAA==",
            "sec-websocket-protocol: v4.channel.k8s.io",
        ];
        Caller { address, server_name: "localhost", identity: Some(&admin) }
            .send("GET", path, &headers)
            .unwrap()
    }

    /// A Service for the pods whose label `app` is its name.
    fn expose(&self, name: &str, mut spec: Value) {
        spec["selector"] = json!({"app": name});
        self.space.create("services", json!({"metadata": {"name": name}, "spec": spec}));
    }

    /// A Deployment or a StatefulSet, whose pods have its name as their label `app`.
    fn deploy(&self, plural: &str, name: &str, mut spec: Value) {
        spec["selector"] = json!({"matchLabels": {"app": name}});
        spec["template"]["metadata"] = json!({"labels": {"app": name}});
        let collection = format!("apps:{}", self.space.up(plural));
        self.space
            .tenant
            .create(&collection, &json!({"metadata": {"name": name}, "spec": spec}))
            .unwrap();
    }
}

//! Both charts on the real node: a wake by `kubectl get`, beside a start with nobody waiting.

use std::{
    env,
    ffi::OsStr,
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use sublet_lab::{
    Enclosure, Helm, Options, Plane, RealNode, Sandbox, output_of, program, wait_for,
};

use crate::{
    Subject,
    table::{self, percentile, seconds},
};

const ROUNDS: usize = 9;
const WORKLOAD: &str = "apps:tenants/statefulsets/acme/scale";
const LOOK_EVERY: Duration = Duration::from_millis(20);

pub(crate) fn run(subject: &Subject) -> Result<()> {
    if Enclosure::entrance().is_some() {
        return measure(subject);
    }
    if let Some(obstacle) = Enclosure::obstacle() {
        eprintln!("SKIPPED: {obstacle}");
        return Ok(());
    }
    let args = ["--bench", "wake-time", "--sublet"].map(OsStr::new);
    let args = [&args[..], &[subject.binary.as_os_str()]].concat();
    let ended = Enclosure::prepare()?.run(&env::current_exe()?, &args, Stdio::inherit)?;
    ensure!(ended.status.success(), "it ended with {}", ended.status);
    Ok(())
}

fn measure(subject: &Subject) -> Result<()> {
    let api_server_flags = vec!["--kubelet-preferred-address-types=InternalIP"];
    let super_ = Plane::super_cluster(Options { api_server_flags, ..Options::default() })?;
    let node = RealNode::start(&super_)?;
    node.start_cluster_dns(&super_)?;
    node.load_chart_images(&subject.binary)?;
    super_.api.create("/namespaces", &json!({"metadata": {"name": "tenants"}}))?;
    let values = json!({"door": {"enabled": true}});
    Helm::on(&super_, "sublet-system")?.install("sublet", "sublet", &values)?;
    Helm::on(&super_, "tenants")?.install("acme", "tenant", &json!({"sleep": {"after": "1h"}}))?;
    for workload in ["deployment/sublet-door", "statefulset/acme"] {
        super_.kubectl(&["rollout", "status", "--namespace=tenants", workload])?;
    }

    let files = Sandbox::new()?;
    let secret = super_.api.get("tenants/secrets/acme-admin")?;
    let kubeconfig =
        BASE64_STANDARD.decode(secret["data"]["kubeconfig"].as_str().context("no kubeconfig")?)?;
    let kubeconfig = files.write("kubeconfig", kubeconfig)?;
    let address_of = |service: &str| {
        let spec: Value = super_.api.get(&format!("tenants/services/{service}"))?["spec"].take();
        anyhow::Ok(spec["clusterIP"].as_str().context("no address")?.to_owned())
    };
    let [door, direct] = [address_of("acme")?, address_of("acme-direct")?];
    let get = |address: &str| {
        let mut kubectl = Command::new(program("kubectl")?);
        kubectl.env("KUBECONFIG", &kubeconfig).env("KUBECACHEDIR", files.path("cache"));
        let server = format!("--server=https://{address}");
        output_of(kubectl.args(["get", "pods", &server, "--tls-server-name=acme.tenants.svc"]))
    };
    for address in [&door, &direct] {
        wait_for("the tenant", || get(address))?;
    }

    let stop = || {
        super_.api.merge(WORKLOAD, &json!({"spec": {"replicas": 0}}))?;
        wait_for("its pod to go", || {
            super_.api.find("tenants/pods/acme-0")?.is_none().then_some(()).context("it is there")
        })?;
        // The kubelet works on a beat of a second.
        thread::sleep(Duration::from_millis(fastrand::u64(3000..4000)));
        anyhow::Ok(Instant::now())
    };
    let (mut bare, mut woken) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        let started = stop()?;
        super_.api.merge(WORKLOAD, &json!({"spec": {"replicas": 1}}))?;
        let socket = format!("{direct}:443").parse()?;
        while std::net::TcpStream::connect_timeout(&socket, LOOK_EVERY).is_err() {
            ensure!(started.elapsed() < Duration::from_mins(2), "it does not start");
            thread::sleep(LOOK_EVERY);
        }
        bare.push(started.elapsed());
        get(&door)?;

        let started = stop()?;
        get(&door)?;
        woken.push(started.elapsed());
    }
    let [bare, woken] = [bare, woken].map(|mut times| percentile(&mut times, 50));
    table::start(&format!("The tenant chart on the real node, medians of {ROUNDS}"));
    table::row("From a scale until its Service takes a connection", seconds(bare));
    table::row("`kubectl get` on the sleeping tenant", seconds(woken));
    table::at_most("One over the other", woken.as_secs_f64() / bare.as_secs_f64(), 1.2, " times");
    Ok(())
}

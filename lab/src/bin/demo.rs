//! `cargo demo`: one super, two tenants and Sublet between them.

use std::{
    env,
    io::BufRead,
    path::PathBuf,
    process::{Command, Stdio},
    sync::{Arc, atomic::AtomicBool, atomic::Ordering},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Parser;
use serde_json::Value;
use sublet_lab::{Options, Plane, Provisioner, Sandbox, SimulatedNodes, Sublet, program, wait_for};

const TENANTS: [&str; 2] = ["acme", "globex"];
const REPLICAS: usize = 2;

/// Runs Sublet between real control planes on loopback, with simulated nodes, until Ctrl-C.
#[derive(Parser)]
#[command(name = "cargo demo")]
struct Arguments {
    /// Check the result and exit.
    #[arg(long)]
    once: bool,
    /// Run this sublet, instead of building one.
    #[arg(long, value_name = "FILE")]
    sublet: Option<PathBuf>,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let binary = std::path::absolute(arguments.sublet.map_or_else(build, Ok)?)?;
    for name in ["etcd", "kube-apiserver", "kubectl"] {
        program(name)?;
    }

    println!("Starting a super cluster and two tenants...");
    let (super_, tenants) = thread::scope(|scope| {
        let starting = TENANTS.map(|_| scope.spawn(|| Plane::tenant(Options::default())));
        let super_ = Plane::super_cluster(Options::default())?;
        let tenants =
            starting.into_iter().map(|tenant| tenant.join().map_err(|_| anyhow!("a tenant failed to start"))?);
        anyhow::Ok((super_, tenants.collect::<Result<Vec<_>>>()?))
    })?;
    let _nodes = SimulatedNodes::start(&super_.api, &["simulated-1", "simulated-2"])?;
    let _provisioner = Provisioner::start(&super_.api)?;
    let sandbox = Sandbox::new()?;
    let config = configure(&sandbox, &super_, &tenants)?;
    let mut sublet = Sublet::start(&binary, &sandbox, &[])?;

    println!("Deploying a sample to each tenant...");
    for tenant in &tenants {
        tenant.kubectl(&["create", "deployment", "web", "--image=nginx", &format!("--replicas={REPLICAS}")])?;
    }
    for (name, tenant) in TENANTS.iter().zip(&tenants) {
        verify(name, tenant, &super_).with_context(|| format!("sublet's log:\n{}", sublet.log()))?;
        println!("\nTenant {name}:\n{}", tenant.kubectl(&["get", "deployments,pods,nodes"])?);
    }
    println!("Super:\n{}", super_.kubectl(&["get", "pods", "--all-namespaces"])?);
    println!("Both Deployments are Available, and their pods live in super.");
    println!("The nodes are simulated: they run pods' life cycles in the API only.\n");
    for (name, plane) in TENANTS.iter().zip(&tenants).chain([(&"super", &super_)]) {
        println!("{name:>8}: export KUBECONFIG={}", plane.admin_kubeconfig().display());
    }
    if !arguments.once {
        println!(" kubectl: {}", program("kubectl")?.display());
        println!("  sublet: {} patrol --dry-run --config {}", binary.display(), config.display());
        println!(" metrics: http://{}/metrics", sublet.address());
        println!("\nPress Ctrl-C to stop and remove all of this. Sublet's log follows.\n");
        follow(&mut sublet)?;
    }
    ensure!(sublet.stop()?.success(), "sublet did not stop cleanly:\n{}", sublet.log());
    Ok(())
}

/// Building the whole workspace gives the dependencies the features that the tests build them with.
fn build() -> Result<PathBuf> {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.args(["build", "--workspace", "--bin", "sublet", "--message-format=json-render-diagnostics"]);
    // What `cargo run` set for this program would make build scripts run again.
    let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    for name in names.filter(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")) {
        cargo.env_remove(name);
    }
    let output = cargo.current_dir(env!("CARGO_MANIFEST_DIR")).stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "sublet did not build");
    let mut messages = output.stdout.lines().filter_map(|line| serde_json::from_str::<Value>(&line.ok()?).ok());
    messages.find_map(|message| message["executable"].as_str().map(PathBuf::from)).context("cargo built no program")
}

fn configure(sandbox: &Sandbox, super_: &Plane, tenants: &[Plane]) -> Result<PathBuf> {
    sandbox.write("super.kubeconfig", super_.sublet_kubeconfig(super_.server()))?;
    let mut config =
        vec!["version: 1\nlisten: 127.0.0.1:0\nsupers:\n  main:\n    kubeconfig: super.kubeconfig\npairs:\n".into()];
    for (name, tenant) in TENANTS.iter().zip(tenants) {
        sandbox.write(&format!("{name}.kubeconfig"), tenant.sublet_kubeconfig(tenant.server()))?;
        config.push(format!("  - name: {name}\n    tenant:\n      kubeconfig: {name}.kubeconfig\n"));
    }
    sandbox.write("sublet.yaml", config.concat())
}

fn verify(name: &str, tenant: &Plane, super_: &Plane) -> Result<()> {
    wait_for(&format!("{name}'s Deployment"), || {
        let status = tenant.api.get("apps:default/deployments/web")?["status"].take();
        ensure!(status["availableReplicas"] == REPLICAS, "it is not Available: {status}");
        let copies = super_.api.list("/pods?fieldSelector=status.phase=Running")?;
        for pod in tenant.api.list("default/pods")? {
            let is_its_copy =
                |copy: &Value| copy["metadata"]["annotations"]["tenancy.x-k8s.io/uid"] == pod["metadata"]["uid"];
            ensure!(copies.iter().any(is_its_copy), "{} does not run in super", pod["metadata"]["name"]);
        }
        Ok(())
    })
}

fn follow(sublet: &mut Sublet) -> Result<()> {
    let interrupted = Arc::new(AtomicBool::new(false));
    for signal in [signal_hook::consts::SIGINT, signal_hook::consts::SIGTERM] {
        signal_hook::flag::register(signal, interrupted.clone())?;
    }
    let mut shown = 0;
    while !interrupted.load(Ordering::SeqCst) {
        let log = sublet.log();
        print!("{}", log.get(shown..).unwrap_or_default());
        shown = log.len();
        sublet.ensure_running()?;
        thread::sleep(Duration::from_millis(300));
    }
    Ok(())
}

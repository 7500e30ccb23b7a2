//! `cargo demo`: one super, two tenants and Sublet between them.

use std::{
    env,
    ffi::OsStr,
    path::{Path, PathBuf},
    process::Stdio,
    sync::{Arc, atomic::AtomicBool, atomic::Ordering},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use serde_json::Value;
use sublet_lab::{
    Enclosure, Options, Plane, RealNode, SleepingTenant, Sublet, Testbed, checkout, program,
    wait_for,
};

const TENANTS: [&str; 2] = ["acme", "globex"];
const SLEEPER: usize = 1;
const SLEEP_AFTER: &str = "5s";
const REPLICAS: usize = 2;

/// Runs Sublet between real control planes, until Ctrl-C.
#[derive(Parser)]
#[command(name = "cargo demo")]
struct Arguments {
    /// Check the result and exit.
    #[arg(long)]
    once: bool,
    /// Run containers on a real node in a private network, in place of simulated nodes. It needs
    /// root.
    #[arg(long)]
    real_node: bool,
    /// Run this sublet, instead of building one.
    #[arg(long, value_name = "FILE")]
    sublet: Option<PathBuf>,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    // Building the whole workspace gives the dependencies the features that the tests build them
    // with.
    let binary = std::path::absolute(
        arguments.sublet.map_or_else(|| checkout::build(&["--workspace"]), Ok)?,
    )?;
    if arguments.real_node && Enclosure::entrance().is_none() {
        return run_enclosed(&binary, arguments.once);
    }
    for name in ["etcd", "kube-apiserver", "kubectl"] {
        program(name)?;
    }

    println!("Starting a super cluster and two tenants...");
    let mut bed = Testbed::start(&binary, &TENANTS, Options::default(), "60s")?;
    let is_real = bed.real_node.is_some();
    println!("Deploying a sample to each tenant...");
    for (name, tenant) in TENANTS.iter().zip(&bed.tenants) {
        deploy(name, tenant)?;
    }
    for (name, tenant) in TENANTS.iter().zip(&bed.tenants) {
        let verified = verify(name, tenant, &bed.super_)
            .and_then(|()| if is_real { fetch_page(name, tenant) } else { Ok(()) });
        verified.with_context(|| format!("sublet's log:\n{}", bed.log()))?;
        println!(
            "\nTenant {name}:\n{}",
            tenant.kubectl(&["get", "deployments,pods,services,nodes"])?
        );
    }
    println!("Super:\n{}", bed.super_.kubectl(&["get", "pods", "--all-namespaces"])?);
    println!("Both Deployments are Available, and their pods live in super.");
    if is_real {
        println!(
            "In each tenant, `kubectl exec deployment/web -- wget -qO- web` got that tenant's own page."
        );
        println!(
            "The node has one image, {}. The figures of `kubectl top` are made up.\n",
            RealNode::BUSYBOX
        );
    } else {
        println!(
            "The nodes are simulated: they run pods' life cycles in the API only, with made-up usage.\n"
        );
    }
    let sleeper =
        show_sleep(&bed, &binary).with_context(|| format!("sublet's log:\n{}", bed.log()))?;
    if !arguments.once {
        if let Some(id) = Enclosure::entrance() {
            println!(
                "   first: sudo nsenter --target {id} --net    # a shell in the private network"
            );
        }
        for (name, kubeconfig) in [
            (TENANTS[0], bed.tenants[0].admin_kubeconfig()),
            (TENANTS[SLEEPER], sleeper.kubeconfig.clone()),
            ("super", bed.super_.admin_kubeconfig()),
        ] {
            println!("{name:>8}: export KUBECONFIG={}", kubeconfig.display());
        }
        println!(" kubectl: {}", program("kubectl")?.display());
        println!(
            "  sublet: {} patrol --dry-run --config {}",
            binary.display(),
            bed.config.display()
        );
        println!("  status: {} status --server http://{}", binary.display(), bed.sublet.address());
        println!(" metrics: http://{}/metrics", bed.sublet.address());
        println!("\nPress Ctrl-C to stop and remove all of this. Sublet's log follows.\n");
        follow(&mut bed.sublet)?;
    }
    ensure!(bed.sublet.stop()?.success(), "sublet did not stop cleanly:\n{}", bed.log());
    Ok(())
}

fn show_sleep(bed: &Testbed, binary: &Path) -> Result<SleepingTenant> {
    let name = TENANTS[SLEEPER];
    let tenant = &bed.tenants[SLEEPER];
    println!("Letting {name} sleep once it has been idle for {SLEEP_AFTER}...");
    let sleeper = bed.let_sleep(binary, SLEEPER, SLEEP_AFTER)?;
    wait_for(&format!("{name} to fall asleep"), || {
        ensure!(tenant.server_pids().is_empty(), "its control plane runs");
        Ok(())
    })?;
    verify_in_super(&bed.super_)?;
    println!("Its etcd, API server and controllers have stopped, and its pods run on in super.");
    let asked = Instant::now();
    let kubeconfig = format!("--kubeconfig={}", sleeper.kubeconfig.display());
    let pods = tenant.kubectl(&[&kubeconfig, "get", "pods"])?;
    println!(
        "`kubectl get pods` woke it, and took {:.1} s:\n{pods}",
        asked.elapsed().as_secs_f64()
    );
    Ok(sleeper)
}

fn verify_in_super(super_: &Plane) -> Result<()> {
    let running = super_.api.list("/pods?fieldSelector=status.phase=Running")?.len();
    ensure!(running >= TENANTS.len() * REPLICAS, "only {running} pods run");
    Ok(())
}

fn run_enclosed(binary: &Path, once: bool) -> Result<()> {
    if let Some(obstacle) = Enclosure::obstacle() {
        bail!(obstacle);
    }
    let mut args = vec![OsStr::new("--sublet"), binary.as_os_str()];
    args.extend(once.then_some(OsStr::new("--once")));
    let ended = Enclosure::prepare()?.run(&env::current_exe()?, &args, Stdio::inherit)?;
    ensure!(ended.status.success(), "the demo ended with {}", ended.status);
    Ok(())
}

fn deploy(name: &str, tenant: &Plane) -> Result<()> {
    let image = format!("--image={}", RealNode::BUSYBOX);
    let replicas = format!("--replicas={REPLICAS}");
    let serve = format!("echo {name} >/tmp/index.html; trap exit TERM; httpd -f -v -h /tmp & wait");
    tenant.kubectl(&[
        "create",
        "deployment",
        "web",
        &image,
        &replicas,
        "--port=80",
        "--",
        "sh",
        "-c",
        &serve,
    ])?;
    tenant.kubectl(&["expose", "deployment", "web"]).map(drop)
}

/// It takes the gateway, DNS and a Service.
fn fetch_page(name: &str, tenant: &Plane) -> Result<()> {
    wait_for(&format!("{name}'s page"), || {
        let page = tenant.kubectl(&[
            "exec",
            "deployment/web",
            "--",
            "timeout",
            "5",
            "wget",
            "-qO-",
            "web",
        ])?;
        ensure!(page.trim() == name, "it says {page:?}");
        Ok(())
    })
}

fn verify(name: &str, tenant: &Plane, super_: &Plane) -> Result<()> {
    wait_for(&format!("{name}'s Deployment"), || {
        let status = tenant.api.get("apps:default/deployments/web")?["status"].take();
        ensure!(status["availableReplicas"] == REPLICAS, "it is not Available: {status}");
        let copies = super_.api.list("/pods?fieldSelector=status.phase=Running")?;
        for pod in tenant.api.list("default/pods")? {
            let is_its_copy = |copy: &Value| {
                copy["metadata"]["annotations"]["tenancy.x-k8s.io/uid"] == pod["metadata"]["uid"]
            };
            ensure!(
                copies.iter().any(is_its_copy),
                "{} does not run in super",
                pod["metadata"]["name"]
            );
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

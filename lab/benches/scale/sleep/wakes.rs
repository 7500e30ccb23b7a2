//! The door before real API servers.

use std::{
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};
use sublet_lab::{Api, Options, Plane, Sandbox, ScaledPlane, SimulatedNodes, wait_for};

use crate::{
    Subject,
    installation::{Installation, reach, starts},
    table::{self, millis, percentile},
};

const TENANTS: usize = 2;
const WAKES: usize = 200;
const REQUESTS: usize = 2000;
/// With the server's own start, that makes a minute.
const SLOW_START_AFTER: Duration = Duration::from_secs(58);

type Request<'a> = dyn Fn(&Api) -> Result<Value> + 'a;

struct Tenant {
    name: String,
    plane: Arc<Plane>,
    scaled: ScaledPlane,
}

impl Tenant {
    /// kubectl's flag for calling through the door.
    fn kubeconfig_flag(&self, files: &Sandbox, port: u16) -> Result<String> {
        let server_name = format!("{}.tenants.test", self.name);
        let kubeconfig =
            self.plane.kubeconfig_through(&format!("127.0.0.1:{port}"), &server_name)?;
        Ok(format!("--kubeconfig={}", files.write("kubeconfig", kubeconfig)?.display()))
    }

    fn until_stopped(&self) -> Result<()> {
        wait_for("a sleep", || (self.scaled.replicas()? == 0).then_some(()).context("it runs"))?;
        // The lab's plane must see that before the wake undoes it.
        wait_for("a stop", || self.plane.server_pids().is_empty().then_some(()).context("it runs"))
    }
}

/// Calls `measure` with the port of a door before tenants that sync.
fn with_door(
    subject: &Subject,
    measure: impl FnOnce(&Installation<'_>, &[Tenant], u16) -> Result<()>,
) -> Result<()> {
    let super_ = Plane::super_cluster(Options::default())?;
    super_.allow_sleep()?;
    let _nodes = SimulatedNodes::start(&super_.api, &["one"])?;
    let start = |number| {
        let (name, plane) = (format!("t{number}"), Arc::new(Plane::tenant(Options::default())?));
        let scaled = ScaledPlane::start(&super_.api, &name, plane.clone())?;
        Ok(Tenant { name, plane, scaled })
    };
    let tenants = (0..TENANTS).map(start).collect::<Result<Vec<_>>>()?;
    let mut installation = Installation::new(subject, &super_.sublet_kubeconfig(super_.server()))?;
    let access = |it: &Tenant| (it.name.clone(), it.plane.sublet_kubeconfig(it.plane.server()));
    installation.set_pairs(tenants.iter().map(access))?;
    for (number, tenant) in tenants.iter().enumerate() {
        let hosts = ["{pair}.tenants.test"].into_iter().chain((number == 0).then_some("localhost"));
        installation.config["pairs"][number]["sleep"] = json!({
            "after": "1h", "workload": "tenants/statefulset/{pair}",
            "hosts": hosts.collect::<Vec<_>>(), "tls": tenant.plane.server_keys(),
        });
    }
    let sublet = installation.start("sublet.yaml")?;
    reach("pairs that sync", TENANTS, || Ok(starts(&sublet)))?;
    let (_door, port) = installation.start_door("door.yaml")?;
    measure(&installation, &tenants, port)
}

pub(crate) fn door(subject: &Subject) -> Result<()> {
    table::start("The door, on real API servers");
    with_door(subject, |_, tenants, port| overhead(&tenants[0].plane, port))
}

pub(crate) fn run(subject: &Subject) -> Result<()> {
    table::start("Wakes, on real API servers");
    with_door(subject, |installation, tenants, port| {
        slow_wake(installation, &tenants[0], port)?;
        count_errors(installation, tenants, port)
    })
}

/// These two give up soonest, as they have 64 s to fetch the schema that they validate by.
fn slow_wake(installation: &Installation<'_>, tenant: &Tenant, port: u16) -> Result<()> {
    let files = Sandbox::new()?;
    let kubeconfig = tenant.kubeconfig_flag(&files, port)?;
    installation.command(&["sleep", &tenant.name])?;
    tenant.until_stopped()?;
    tenant.scaled.delay_next_start(SLOW_START_AFTER);
    let call = |verb: &str| {
        let manifest = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": verb}});
        let file = files.write(&format!("{verb}.json"), manifest.to_string())?;
        tenant.plane.kubectl(&[&kubeconfig, verb, &format!("--filename={}", file.display())])
    };
    let started = Instant::now();
    thread::scope(|scope| {
        let callers = ["apply", "create"].map(|verb| scope.spawn(move || call(verb)));
        thread::sleep(SLOW_START_AFTER);
        wait_for("the start", || tenant.plane.api.get("/readyz"))?;
        let figure = format!("Client errors in a wake of {:.1?}", started.elapsed());
        let results = callers.map(|it| it.join().unwrap_or_else(|_| Err(anyhow!("a panic"))));
        table::at_most(&figure, errors_in(&results) as f64, 0.0, "");
        Ok(())
    })
}

fn errors_in(results: &[Result<String>]) -> usize {
    let errors = results.iter().filter_map(|result| result.as_ref().err());
    errors.inspect(|error| eprintln!("{error:#}")).count()
}

fn count_errors(installation: &Installation<'_>, tenants: &[Tenant], port: u16) -> Result<()> {
    let errors = thread::scope(|scope| {
        let waking = |tenant| scope.spawn(move || wakes(installation, tenant, port));
        let threads: Vec<_> = tenants.iter().map(waking).collect();
        let errors =
            threads.into_iter().map(|it| it.join().map_err(|_| anyhow!("a caller panicked"))?);
        errors.sum::<Result<usize>>()
    })?;
    table::at_most(&format!("Client errors in {WAKES} wakes"), errors as f64, 0.0, "");
    Ok(())
}

/// Each request takes turns with the same one made directly, on connections that stay open.
fn overhead(plane: &Plane, port: u16) -> Result<()> {
    let admin: Value = serde_json::from_slice(&std::fs::read(plane.admin_kubeconfig())?)?;
    let token = admin["users"][0]["user"]["token"].as_str().context("no token")?;
    // The client looks up the name for each request, so both ways have the same one.
    let direct = Api::new(&plane.server().replace("127.0.0.1", "localhost"), plane.ca(), token)?;
    let through_door = Api::new(&format!("https://localhost:{port}"), plane.ca(), token)?;
    let path = "default/configmaps/edited";
    plane.api.create("default/configmaps", &json!({"metadata": {"name": "edited"}}))?;
    let read = |api: &Api| api.get(path);
    let list = |api: &Api| api.get("/serviceaccounts");
    let write = |api: &Api| api.merge(path, &json!({"data": {"n": fastrand::u64(..).to_string()}}));
    let requests: [(&str, &Request<'_>); 3] =
        [("a get", &read), ("a list", &list), ("a patch", &write)];
    for (name, request) in requests {
        let mut times = [Vec::new(), Vec::new()];
        for _ in 0..REQUESTS {
            for (api, times) in [&direct, &through_door].into_iter().zip(&mut times) {
                let started = Instant::now();
                request(api)?;
                times.push(started.elapsed());
            }
        }
        let [direct, passed] = times.map(|mut times| percentile(&mut times, 50));
        let added = (passed.as_secs_f64() / direct.as_secs_f64() - 1.0) * 100.0;
        table::at_most(&format!("Added to {name} of {}", millis(direct)), added, 10.0, "%");
    }
    Ok(())
}

/// Returns how many callers failed. Every other one comes just as the server has stopped.
fn wakes(installation: &Installation<'_>, tenant: &Tenant, port: u16) -> Result<usize> {
    let files = Sandbox::new()?;
    let kubeconfig = tenant.kubeconfig_flag(&files, port)?;
    let earlier = tenant.scaled.starts();
    let mut errors = 0;
    for round in 0..WAKES / TENANTS {
        let name = format!("made-{round}");
        let call = |args: &[&str]| tenant.plane.kubectl(&[&[&*kubeconfig], args].concat());
        let results = thread::scope(|scope| {
            let falling = scope.spawn(|| installation.command(&["sleep", &tenant.name]));
            tenant.until_stopped()?;
            if round % 2 == 0 {
                thread::sleep(Duration::from_millis(fastrand::u64(..1000)));
            }
            let writing = scope.spawn(|| call(&["create", "configmap", &name]));
            let read = call(&["get", "configmaps"]);
            let [slept, written] =
                [falling, writing].map(|it| it.join().map_err(|_| anyhow!("a panic")));
            slept??;
            anyhow::Ok([read, written?])
        })?;
        errors += errors_in(&results);
        ensure!(tenant.scaled.starts() == earlier + round + 1, "it did not wake once");
    }
    Ok(errors)
}

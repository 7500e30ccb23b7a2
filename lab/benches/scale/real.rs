//! Scenarios on real API servers.

use std::{
    collections::HashSet,
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
        mpsc,
    },
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow};
use serde_json::{Value, json};
use sublet_config::PairKey;
use sublet_lab::{Api, Options, Plane, SimulatedNodes, SimulatedUsage, name_of, wait_for};

use crate::{
    Subject,
    audit::{self, Audit},
    installation::{Installation, reach, starts},
    meter,
    pods::SETTINGS,
    table::{self, digits, millis, percentile},
};

const ONE_AT_A_TIME: Range<usize> = 0..100;
const AT_ONCE: Range<usize> = 100..2100;
const AFTER_PAUSES: Range<usize> = 2100..2121;
/// After so long, Sublet no longer knows that its cache is current.
const PAUSE: Duration = Duration::from_millis(1100);
const CLIENTS: usize = 16;
const IDLE_TENANTS: usize = 20;
const TAKEOVERS: usize = 3;
/// Long enough for a patrol, which is part of rest.
const REST: Duration = Duration::from_secs(65);

/// What Sublet and the servers have used since they started.
#[derive(Default)]
struct Spent {
    sublet_cpu: Duration,
    servers_cpu: Duration,
    events: usize,
    other_writes: usize,
}

impl Spent {
    fn so_far(sublet: u32, planes: [(&Plane, &Audit); 2]) -> Result<Self> {
        let mut spent = Self::default();
        for (plane, audit) in planes {
            let [events, other_writes] = audit.events_and_others()?;
            spent.events += events;
            spent.other_writes += other_writes;
            for pid in plane.server_pids() {
                spent.servers_cpu += meter::cpu(pid)?;
            }
        }
        spent.sublet_cpu = meter::cpu(sublet)?;
        Ok(spent)
    }
}

/// Creates pods in one namespace, and sees them turn Ready there.
struct Load<'a> {
    api: &'a Api,
    path: String,
    pod: fn(usize) -> Value,
    ready: Arc<AtomicUsize>,
}

impl<'a> Load<'a> {
    fn new(api: &'a Api, namespace: &str, pod: fn(usize) -> Value) -> Result<Self> {
        api.create("/namespaces", &json!({"metadata": {"name": namespace}}))?;
        for plural in ["configmaps", "secrets"] {
            let settings = json!({"metadata": {"name": SETTINGS}, "data": {"key": "dmFsdWU="}});
            api.create(&format!("{namespace}/{plural}"), &settings)?;
        }
        wait_for("the account", || api.get(&format!("{namespace}/serviceaccounts/default")))?;
        let path = format!("{namespace}/pods");
        let ready = Arc::<AtomicUsize>::default();
        let events = api.follow(&path)?;
        let count = ready.clone();
        thread::spawn(move || {
            let mut names = HashSet::new();
            for pod in events.map(|mut event| event["object"].take()) {
                let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
                if conditions
                    .any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
                {
                    names.insert(name_of(&pod).to_owned());
                    count.store(names.len(), Ordering::Relaxed);
                }
            }
        });
        Ok(Self { api, path, pod, ready })
    }

    fn until_ready(&self, count: usize) -> Result<()> {
        reach("pods that are Ready", count, || Ok(self.ready.load(Ordering::Relaxed)))
    }

    /// The median time from a create's start until a watch on `namespace` in super shows the pod.
    fn lag(
        &self,
        super_: &Api,
        namespace: &str,
        numbers: Range<usize>,
        pause: Duration,
    ) -> Result<Duration> {
        let events = super_.follow(&format!("{namespace}/pods"))?;
        let (seen, sightings) = mpsc::channel();
        let added = events.filter(|event| event["type"] == "ADDED").take(numbers.len());
        thread::spawn(move || added.map(|_| Instant::now()).try_for_each(|at| seen.send(at)));
        let lag = |number| {
            thread::sleep(pause);
            let pod = (self.pod)(number);
            let started = Instant::now();
            self.api.create(&self.path, &pod)?;
            let seen = sightings
                .recv_timeout(Duration::from_mins(1))
                .context("a pod did not reach super")?;
            self.until_ready(number + 1)?;
            Ok(seen - started)
        };
        Ok(percentile(&mut numbers.map(lag).collect::<Result<Vec<_>>>()?, 50))
    }

    /// Pods a second, until all are Ready.
    fn at_once(&self) -> Result<f64> {
        let started = Instant::now();
        let client = |first: usize| {
            let mut numbers = AT_ONCE.skip(first).step_by(CLIENTS);
            numbers
                .try_for_each(|number| self.api.create(&self.path, &(self.pod)(number)).map(drop))
        };
        thread::scope(|scope| {
            let clients: Vec<_> =
                (0..CLIENTS).map(|first| scope.spawn(move || client(first))).collect();
            clients
                .into_iter()
                .try_for_each(|client| client.join().map_err(|_| anyhow!("a client failed"))?)
        })?;
        self.until_ready(AT_ONCE.end)?;
        Ok(AT_ONCE.len() as f64 / started.elapsed().as_secs_f64())
    }
}

pub(crate) fn access(name: &str, plane: &Plane) -> (String, String) {
    (name.into(), plane.sublet_kubeconfig(plane.server()))
}

/// The size of these objects as compact JSON, without `managedFields`.
fn json_size(api: &Api, path: &str) -> Result<usize> {
    let size = |mut object: Value| {
        object["metadata"].as_object_mut().and_then(|fields| fields.remove("managedFields"));
        object.to_string().len()
    };
    Ok(api.list(path)?.into_iter().map(size).sum())
}

/// A scheduler has no flag for that. Admission refuses them before anything is stored.
fn forbid_schedulers_events(api: &Api) -> Result<()> {
    let group = "admissionregistration.k8s.io";
    let rule = json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["events"]});
    let policy = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "false"}]});
    let binding = json!({"policyName": "no-events", "validationActions": ["Deny"]});
    for (plural, spec) in [("policies", policy), ("policybindings", binding)] {
        let object = json!({"metadata": {"name": "no-events"}, "spec": spec});
        api.create(&format!("{group}:/validatingadmission{plural}"), &object)?;
    }
    Ok(())
}

pub(crate) fn pods(subject: &Subject, title: &str, pod: fn(usize) -> Value) -> Result<()> {
    let (super_audit, super_options) = Audit::of(audit::WRITES)?;
    let (tenant_audit, tenant_options) = Audit::of(audit::WRITES)?;
    let super_ = Plane::super_cluster(super_options)?;
    let tenant = Plane::tenant(tenant_options)?;
    let _nodes = SimulatedNodes::start(&super_.api, &["one", "two"])?;
    let _usage = SimulatedUsage::install(&super_.api)?;
    let mut installation = Installation::new(subject, &access("", &super_).1)?;
    installation.set_pairs([access("acme", &tenant)])?;
    if !subject.events {
        forbid_schedulers_events(&super_.api)?;
        installation.config["defaults"]["kinds"] = json!({"disabled": ["Event"]});
    }
    let sublet = installation.start("sublet.yaml")?;
    let load = Load::new(&tenant.api, "shop", pod)?;
    let copy = PairKey::of("acme").namespace("shop");
    wait_for("the namespace's copy", || super_.api.get(&format!("{copy}/secrets/{SETTINGS}")))?;
    thread::sleep(Duration::from_secs(5));

    let read = || Spent::so_far(sublet.pid(), [(&super_, &super_audit), (&tenant, &tenant_audit)]);
    let at_rest = meter::anonymous(sublet.pid())?;
    let direct = Load::new(&super_.api, "direct", pod)?;
    // Next to each other, since the machine's speed drifts.
    let direct_lag = direct.lag(&super_.api, "direct", ONE_AT_A_TIME, Duration::ZERO)?;
    let before = read()?;
    let lag = load.lag(&super_.api, &copy, ONE_AT_A_TIME, Duration::ZERO)?;
    let rate = load.at_once()?;
    let scheduled = |api: &Api, namespace: &str| {
        Ok(api.list(&format!("{namespace}/events?fieldSelector=reason%3DScheduled"))?.len())
    };
    reach("mirrored Events", scheduled(&super_.api, &copy)?, || scheduled(&tenant.api, "shop"))?;
    let after = read()?;
    let count = AT_ONCE.end as f64;
    let events = (after.events - before.events) as f64 / count;
    let others = (after.other_writes - before.other_writes) as f64 / count;
    let grown = || anyhow::Ok((meter::anonymous(sublet.pid())? - at_rest) * 1024.0 / count);
    let grown_at_once = grown()?;
    thread::sleep(REST);
    let grown = grown()?;
    let cached = [
        (&tenant.api, "shop/pods"),
        (&super_.api, &format!("{copy}/pods")),
        (&super_.api, &format!("{copy}/secrets")),
    ];
    let bytes = cached.iter().map(|(api, path)| json_size(api, path)).sum::<Result<usize>>()?;
    let json = bytes as f64 / 1024.0 / count;
    let paused_lag = load.lag(&super_.api, &copy, AFTER_PAUSES, PAUSE)?;
    drop(sublet);

    let direct_rate = direct.at_once()?;
    let direct_paused_lag = direct.lag(&super_.api, "direct", AFTER_PAUSES, PAUSE)?;
    let own = after.sublet_cpu.saturating_sub(before.sublet_cpu);
    let theirs = after.servers_cpu.saturating_sub(before.servers_cpu);
    table::start(&format!("{title}, on real API servers"));
    // The targets are for plain pods, but for one.
    let is_plain = pod(0) == crate::pods::plain(0);
    let show = |figure: &str, measured: f64, target: f64, unit: &str, has_target: bool| {
        if has_target {
            table::at_most(figure, measured, target, unit);
        } else {
            table::row(figure, digits(measured) + unit);
        }
    };
    show(
        "CPU, as a share of both API servers' and etcd's",
        own.div_duration_f64(theirs) * 100.0,
        if subject.events { 6.0 } else { 7.5 },
        "%",
        is_plain,
    );
    table::row("CPU a pod", millis(own.div_f64(count)));
    show("Anonymous memory at rest", at_rest, 5.0, " MiB", is_plain);
    show("Memory for each more pod, at rest again", grown, 4.0, " KiB", is_plain);
    table::row("The same, as the burst ends", digits(grown_at_once) + " KiB");
    show(
        &format!("At rest, as a share of its JSON ({} KiB)", digits(json)),
        grown / json * 100.0,
        50.0,
        "%",
        !is_plain,
    );
    show("Writes a pod, the token request included", events + others, 5.5, "", is_plain);
    table::row("Of those, Events that are mirrored", digits(events));
    table::row(
        "Median lag to the copy, and of a direct create",
        format!("{}, {}", millis(lag), millis(direct_lag)),
    );
    show("The one over the other", lag.div_duration_f64(direct_lag), 2.5, " times", is_plain);
    let paused = format!("{}, {}", millis(paused_lag), millis(direct_paused_lag));
    table::row("The two lags with a second's pause before each pod", paused);
    show(
        "The one over the other",
        paused_lag.div_duration_f64(direct_paused_lag),
        2.5,
        " times",
        is_plain,
    );
    table::row("Pods a second, and straight in super", format!("{rate:.0}, {direct_rate:.0}"));
    Ok(())
}

pub(crate) fn idle(subject: &Subject) -> Result<()> {
    let super_ = Plane::super_cluster(Options::default())?;
    let _nodes = SimulatedNodes::start(&super_.api, &["one", "two"])?;
    let _usage = SimulatedUsage::install(&super_.api)?;
    let tenants = (0..=IDLE_TENANTS)
        .map(|_| Plane::tenant(Options::default()))
        .collect::<Result<Vec<_>>>()?;
    let mut installation = Installation::new(subject, &access("", &super_).1)?;
    let mut at_rest = |count: usize| {
        installation.set_pairs(
            tenants.iter().zip(0..count).map(|(plane, index)| access(&format!("t{index}"), plane)),
        )?;
        let mut sublet = installation.start("sublet.yaml")?;
        reach("pairs that sync", count, || Ok(starts(&sublet)))?;
        thread::sleep(REST);
        let memory = meter::anonymous(sublet.pid());
        sublet.stop().and(memory)
    };
    let one = at_rest(1)?;
    let all = at_rest(tenants.len())?;
    table::start("Idle tenants, on real API servers");
    table::at_most("Anonymous memory at rest, with one", one, 5.0, " MiB");
    table::at_most("Each of 20 more", (all - one) * 1024.0 / IDLE_TENANTS as f64, 400.0, " KiB");
    Ok(())
}

/// From the active replica's end until the standby has copied what the tenant made at that moment.
pub(crate) fn takeover(subject: &Subject) -> Result<()> {
    let super_ = Plane::super_cluster(Options::default())?;
    let tenant = Plane::tenant(Options::default())?;
    let mut installation = Installation::new(subject, &access("", &super_).1)?;
    installation.set_pairs([access("acme", &tenant)])?;
    let mut active = installation.start("first.yaml")?;
    reach("pairs that sync", 1, || Ok(starts(&active)))?;
    table::start(&format!("The slowest of {TAKEOVERS} takeovers, on real API servers"));
    for (how, target) in [("killed", 20.0), ("stopped", 3.0)] {
        let mut slowest = Duration::ZERO;
        for round in 0..TAKEOVERS {
            let name = format!("{how}-{round}");
            let standby = installation.start(&format!("{name}.yaml"))?;
            // The end comes at any point between two renewals.
            thread::sleep(Duration::from_millis(fastrand::u64(2000..5000)));
            let ended = Instant::now();
            if how == "stopped" {
                active.stop()?;
            }
            active = standby;
            tenant.api.create("default/configmaps", &json!({"metadata": {"name": name}}))?;
            let copy = format!("{}/configmaps/{name}", PairKey::of("acme").namespace("default"));
            reach("copies", 1, || Ok(super_.api.get(&copy).is_ok().into()))?;
            slowest = slowest.max(ended.elapsed());
        }
        table::at_most(
            &format!("The active replica is {how}"),
            slowest.as_secs_f64(),
            target,
            " s",
        );
    }
    Ok(())
}

//! What an idle tenant's syncing costs the API servers.
//!
//! That is far below the noise of an idle server. So patrols run thirty times as often as they do by
//! default, and what they add to the servers' CPU gives the price of a read. A token's renewal
//! is priced likewise.

use std::{
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use serde_json::json;
use sublet_lab::{Api, Options, Plane, SimulatedNodes, SimulatedUsage, name_of, wait_for};

use crate::{
    Subject,
    audit::{self, Audit},
    installation::{Installation, reach},
    meter, pods,
    real::access,
    table::{self, digits},
};

const PODS: usize = 100;
const NODES: usize = 63;
const PERIOD: Duration = Duration::from_secs(2);
/// Go collects garbage at least this often.
const MEASURED_FOR: Duration = Duration::from_mins(2);
const SETTLE: Duration = Duration::from_secs(15);
const WATCH_MINUTES: f64 = 5.0;
/// A token of an hour is renewed halfway, by a request in each cluster.
const RENEWAL_MINUTES: f64 = 30.0;
const RENEWALS: u32 = 400;

fn cpu_during(planes: [&Plane; 2], work: impl FnOnce() -> Result<()>) -> Result<Duration> {
    let so_far = || {
        planes
            .iter()
            .flat_map(|plane| plane.server_pids())
            .map(meter::cpu)
            .sum::<Result<Duration>>()
    };
    let before = so_far()?;
    work()?;
    Ok(so_far()?.saturating_sub(before))
}

fn cpu_over_time(planes: [&Plane; 2]) -> Result<Duration> {
    cpu_during(planes, || {
        thread::sleep(MEASURED_FOR);
        Ok(())
    })
}

/// Sends the two writes of a token's renewal, at the pace of the patrols' requests, for as long as
/// those were measured.
fn renew_tokens(tenant: &Api, super_: &Api) -> Result<()> {
    let secrets = super_.list("/secrets?labelSelector=tenancy.x-k8s.io/cluster")?;
    let pods = tenant.list("default/pods")?;
    let started = Instant::now();
    for (number, (pod, secret)) in (1..=RENEWALS).zip(pods.iter().zip(&secrets).cycle()) {
        let own = json!({"apiVersion": "v1", "kind": "Pod", "name": name_of(pod)});
        let request = json!({"spec": {"boundObjectRef": own}});
        let issued = tenant.create("default/serviceaccounts/default/token", &request)?;
        let namespace = secret["metadata"]["namespace"].as_str().context("no namespace")?;
        let patch = json!({"stringData": {"renewed": issued["status"]["token"]}});
        super_.merge(&format!("{namespace}/secrets/{}", name_of(secret)), &patch)?;
        thread::sleep((MEASURED_FOR * number / RENEWALS).saturating_sub(started.elapsed()));
    }
    Ok(())
}

pub(crate) fn run(subject: &Subject) -> Result<()> {
    let controller_flags = vec!["--controllers=*,-nodelifecycle"];
    let (super_audit, options) = Audit::of(audit::ALL)?;
    let super_ = Plane::super_cluster(options)?;
    let (tenant_audit, options) = Audit::of(audit::ALL)?;
    let tenant = Plane::tenant(Options { controller_flags, ..options })?;
    let names: Vec<_> = (0..NODES).map(|number| format!("node-{number}")).collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let _nodes = SimulatedNodes::start(&super_.api, &names)?;
    let _usage = SimulatedUsage::install(&super_.api)?;
    let mut installation = Installation::new(subject, &access("", &super_).1)?;
    installation.set_pairs([access("acme", &tenant)])?;
    installation.config["defaults"]["heartbeat"] = json!(false);
    installation.config["patrol"] = json!({"period": format!("{}s", PERIOD.as_secs())});
    let mut sublet = installation.start("sublet.yaml")?;
    wait_for("the account", || tenant.api.get("default/serviceaccounts/default"))?;
    for number in 0..PODS {
        let mut pod = pods::plain(number);
        pod["spec"]["nodeSelector"] = json!({"kubernetes.io/hostname": names[number % NODES]});
        tenant.api.create("default/pods", &pod)?;
    }
    let running =
        || Ok(tenant.api.list("default/pods?fieldSelector=status.phase%3DRunning")?.len());
    reach("pods that run", PODS, running)?;
    thread::sleep(SETTLE);

    let requests = || anyhow::Ok([tenant_audit.count("")?, super_audit.count("")?]);
    let identity_reads = || super_audit.count("-kube-system\",\"verb\":\"get\"");
    let before = requests()?;
    let reads_before = identity_reads()?;
    let with_sublet = cpu_over_time([&super_, &tenant])?;
    let after = requests()?;
    let watches_before = tenant_audit.count("watch=true")?;
    let patrols = (identity_reads()? - reads_before) as f64;
    sublet.stop()?;
    thread::sleep(SETTLE);
    // A watch is logged as it ends.
    let watches = (tenant_audit.count("watch=true")? - watches_before) as f64;
    let alone = cpu_over_time([&super_, &tenant])?;
    let renewing = cpu_during([&super_, &tenant], || renew_tokens(&tenant.api, &super_.api))?;

    let [of_tenant, of_super] = [0, 1].map(|side| (after[side] - before[side]) as f64);
    let price = with_sublet.saturating_sub(alone).as_secs_f64() * 1000.0 / (of_tenant + of_super);
    // The rest of super's requests are shared by all its pairs.
    let own_of_super = 2.0;
    let reads_a_minute = of_tenant / patrols + own_of_super + watches / WATCH_MINUTES;
    let renewal_price = (renewing.saturating_sub(alone) / RENEWALS).as_secs_f64() * 1000.0;
    let renewals_a_minute = PODS as f64 / RENEWAL_MINUTES;
    let millicores = (reads_a_minute * price + renewals_a_minute * renewal_price) / 60.0;
    table::start("An idle tenant of the chart with 100 pods on 63 nodes, on real API servers");
    table::at_most("Requests to it in a patrol", (of_tenant / patrols).round(), 8.0, "");
    table::row("Reads a minute, with watches renewed", digits(reads_a_minute));
    table::row("The servers' CPU for a read", digits(price) + " ms");
    table::row("Tokens renewed a minute", digits(renewals_a_minute));
    table::row("The servers' CPU for a renewal", digits(renewal_price) + " ms");
    table::at_most("So the servers' CPU at rest", millicores, 0.5, " millicores");
    Ok(())
}

//! What an idle tenant's syncing costs the API servers.
//!
//! That is far below the noise of an idle server. So patrols run thirty times as often as they do by
//! default, and what they add to the servers' CPU gives the price of a request.

use std::{thread, time::Duration};

use anyhow::Result;
use serde_json::json;
use sublet_lab::{Options, Plane, SimulatedNodes, SimulatedUsage, wait_for};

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

fn cpu_over_time(planes: [&Plane; 2]) -> Result<Duration> {
    let so_far = || {
        planes
            .iter()
            .flat_map(|plane| plane.server_pids())
            .map(meter::cpu)
            .sum::<Result<Duration>>()
    };
    let before = so_far()?;
    thread::sleep(MEASURED_FOR);
    Ok(so_far()?.saturating_sub(before))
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

    let [of_tenant, of_super] = [0, 1].map(|side| (after[side] - before[side]) as f64);
    let price = with_sublet.saturating_sub(alone).as_secs_f64() * 1000.0 / (of_tenant + of_super);
    // The rest of super's requests are shared by all its pairs.
    let own_of_super = 2.0;
    let a_minute = of_tenant / patrols
        + own_of_super
        + watches / WATCH_MINUTES
        + 2.0 * PODS as f64 / RENEWAL_MINUTES;
    table::start("An idle tenant of the chart with 100 pods on 63 nodes, on real API servers");
    table::at_most("Requests to it in a patrol", (of_tenant / patrols).round(), 8.0, "");
    table::row("The servers' CPU for a request", digits(price) + " ms");
    table::row("Requests a minute, with watches and tokens renewed", digits(a_minute));
    table::at_most("So the servers' CPU at rest", a_minute * price / 60.0, 0.5, " millicores");
    Ok(())
}

//! `metrics.k8s.io` in tenants that have no metrics server.

use std::{fs, path::Path};

use sublet_config::PairKey;
use sublet_lab::{CPU, Caller, Identity, Sublet, Testbed};

use crate::harness::*;

const BINARY: &str = env!("CARGO_BIN_EXE_sublet");
const NAMES: [&str; 2] = ["acme", "globex"];
const REGISTRATION: &str = "apiregistration.k8s.io:/apiservices/v1beta1.metrics.k8s.io";

fn deploy(tenant: &Plane, cpu: &str) {
    let container =
        json!({"name": "app", "image": "app:1", "resources": {"requests": {"cpu": "100m"}}});
    let metadata = json!({"labels": {"app": "web"}, "annotations": {CPU: cpu}});
    let template = json!({"metadata": metadata, "spec": {"containers": [container]}});
    let spec = json!({"selector": {"matchLabels": {"app": "web"}}, "template": template});
    tenant
        .api
        .create("apps:default/deployments", &json!({"metadata": {"name": "web"}, "spec": spec}))
        .unwrap();
}

/// One column of `kubectl top`.
fn top(tenant: &Plane, args: &[&str], column: usize) -> Result<Vec<String>> {
    let table = tenant.kubectl(&[&["top"], args, &["--no-headers"]].concat())?;
    Ok(table.lines().filter_map(|row| row.split_whitespace().nth(column)).map(Into::into).collect())
}

fn registered(tenant: &Plane) -> Result<Vec<Value>> {
    let mut objects = tenant.api.list("kube-system/services")?;
    objects.extend(tenant.api.find(REGISTRATION)?);
    Ok(objects.into_iter().map(|mut object| object["metadata"]["resourceVersion"].take()).collect())
}

#[test]
fn each_tenant_gets_its_share_of_supers_figures_and_an_autoscaler_scales_on_them() {
    let hasty = Options {
        controller_flags: vec!["--horizontal-pod-autoscaler-sync-period=1s"],
        ..Options::default()
    };
    let mut bed = Testbed::start(Path::new(BINARY), &NAMES, hasty, "1s").unwrap();
    let [acme, globex] = &bed.tenants[..] else { panic!() };
    for (tenant, cpu) in [(acme, "250m"), (globex, "7m")] {
        deploy(tenant, cpu);
    }
    for (tenant, cpu) in [(acme, "250m"), (globex, "7m")] {
        eventually("kubectl top", || same(&top(tenant, &["pods", "--all-namespaces"], 2)?, &[cpu]));
        assert_eq!(top(tenant, &["pods", "--all-namespaces"], 0).unwrap(), ["default"]);
        assert_eq!(
            top(tenant, &["pod", name_of(&tenant.api.list("default/pods").unwrap()[0])], 1)
                .unwrap(),
            [cpu]
        );
        let mut nodes = top(tenant, &["nodes"], 1).unwrap();
        nodes.retain(|used| used != "0m");
        assert_eq!(nodes, [cpu]);
    }
    let at_rest = registered(acme).unwrap();

    for tenant in [acme, globex] {
        tenant.kubectl(&["autoscale", "deployment", "web", "--max=3", "--cpu=50%"]).unwrap();
    }
    settles("one Deployment to be scaled, and not the other", || {
        let [busy, idle] =
            [acme, globex].map(|tenant| tenant.api.get("apps:default/deployments/web"));
        let scaler = globex.api.get("autoscaling:default/horizontalpodautoscalers/web")?;
        let found = json!([
            busy?["status"]["availableReplicas"],
            idle?["spec"]["replicas"],
            scaler["status"]["currentCPUUtilizationPercentage"]
        ]);
        same(&found, &json!([3, 1, 7]))
    });
    assert_eq!(registered(acme).unwrap(), at_rest);

    only_its_own_aggregator_reads_a_tenants_figures(&bed);
    a_run_with_no_gateway_unregisters_it(&mut bed);
    a_tenants_own_metrics_api_stays_and_sublets_goes_with_a_purge(&bed);
}

fn only_its_own_aggregator_reads_a_tenants_figures(bed: &Testbed) {
    let [acme, globex] = &bed.tenants[..] else { panic!() };
    let server_name = &sublet_syncer::metrics_server_name(&PairKey::of(NAMES[0]));
    let read = |identity: Option<&Identity>, group: &str| {
        let headers = ["x-remote-user: ann", &format!("x-remote-group: {group}")];
        let caller = Caller { address: &bed.gateway, server_name, identity };
        caller.send("GET", "/apis/metrics.k8s.io/v1beta1/pods", &headers).unwrap().0
    };
    let own = acme.front_authority.client("front-proxy-client", "proxies").unwrap();
    assert_eq!(
        [
            read(Some(&own), "system:masters"),
            read(Some(&own), "guests"),
            read(None, "system:masters")
        ],
        [200, 403, 403]
    );
    for (authority, name) in [
        (&globex.front_authority, "front-proxy-client"),
        (&acme.authority, "front-proxy-client"),
        (&acme.front_authority, "other"),
    ] {
        assert_eq!(read(Some(&authority.client(name, "proxies").unwrap()), "system:masters"), 403);
    }
}

fn a_run_with_no_gateway_unregisters_it(bed: &mut Testbed) {
    let mut config: Value =
        serde_saphyr::from_str(&fs::read_to_string(&bed.config).unwrap()).unwrap();
    for (gateway, objects) in [(Value::Null, 0), (config["gateway"].take(), 2)] {
        assert!(bed.sublet.stop().unwrap().success());
        config["gateway"] = gateway;
        fs::write(&bed.config, config.to_string()).unwrap();
        bed.sublet = Sublet::start(Path::new(BINARY), &bed.sandbox, &[]).unwrap();
        settles("what is registered", || {
            bed.tenants.iter().try_for_each(|it| same(&registered(it)?.len(), &objects))
        });
    }
}

fn a_tenants_own_metrics_api_stays_and_sublets_goes_with_a_purge(bed: &Testbed) {
    let [acme, globex] = &bed.tenants[..] else { panic!() };
    globex
        .api
        .merge(REGISTRATION, &json!({"spec": {"service": {"name": "metrics-server"}}}))
        .unwrap();
    settles("Sublet to give way", || {
        same(&globex.api.list("kube-system/services")?.len(), &0)?;
        same(&globex.api.get(REGISTRATION)?["spec"]["service"]["name"], "metrics-server")
    });
    let purge = sublet(
        &bed.sandbox.path(""),
        &["purge", NAMES[0], "--keep-copies", "--yes", "--config=sublet.yaml"],
    );
    assert!(purge.status.success(), "{purge:?}");
    settles("nothing to be left", || same(&registered(acme)?.len(), &0));
}

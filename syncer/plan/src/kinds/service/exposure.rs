//! The ways into a Service from outside the cluster, and which of them the pair may have.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use serde_json::{Value, json};

use super::{
    api,
    fields::{allocates_node_ports, identity},
};
use crate::{
    Settings, SyncContext,
    guards::{self, keys},
    json::{apply, at, diff, items, retain_items, set, take, text, visit},
    marks, merge,
};

const LOAD_BALANCER: &str = "LoadBalancer";
const NODE_PORT: &str = "NodePort";
const ALLOCATES: &str = "allocateLoadBalancerNodePorts";
const PUBLISHES_NOT_READY: &str = "publishNotReadyAddresses";
const SOURCE_RANGES: &str = "loadBalancerSourceRanges";
/// Of a load balancer.
const WHO_REACHES_IT: [&str; 3] = [SOURCE_RANGES, "loadBalancerClass", "loadBalancerIP"];
const SOURCE_RANGES_ANNOTATION: &str = "service.beta.kubernetes.io/load-balancer-source-ranges";

fn without_quota(what: &str, counted: &str) -> String {
    format!("{what}; {counted} in the pair's setting quota would allow that")
}

fn drop_node_ports(spec: &mut Value) {
    visit(spec, "ports.*", &mut |port| drop(take(port, "nodePort")));
}

/// Leaves it only its cluster IP, and any `externalIPs`.
fn make_internal(service: &mut Value) {
    visit(service, "metadata.annotations", &mut |all| drop(take(all, SOURCE_RANGES_ANNOTATION)));
    let spec = at(service, &["spec"]);
    set(spec, "type", "ClusterIP");
    for field in [ALLOCATES, SOURCE_RANGES, "loadBalancerClass", "loadBalancerIP"] {
        take(spec, field);
    }
    drop_node_ports(spec);
}

/// Takes away what the pair may not have, and returns that. Each ends "Its copy goes without …".
pub(super) fn cut_down(service: &mut Value, settings: &Settings) -> Vec<String> {
    let mut withheld = Vec::new();
    let asked = text(&service["spec"]["loadBalancerIP"]).to_owned();
    let is_private = !asked.is_empty() && !asked.parse().is_ok_and(guards::addresses::is_outside);
    match text(&service["spec"]["type"]) {
        LOAD_BALANCER if !settings.offers_load_balancers() => {
            make_internal(service);
            withheld.push(without_quota("a load balancer", "services.loadbalancers"));
        }
        // At any other address it might be public.
        LOAD_BALANCER if settings.hardened && is_private && !is_allowed(&asked, settings) => {
            make_internal(service);
            withheld.push(guards::withheld("a load balancer at", &[asked], "externalIPs"));
        }
        NODE_PORT if !settings.offers_node_ports() => {
            make_internal(service);
            withheld.push(without_quota("node ports", "services.nodeports"));
        }
        _ => {}
    }
    let spec = at(service, &["spec"]);
    if spec["type"] == LOAD_BALANCER && !settings.offers_node_ports() {
        let names_one = items(&spec["ports"]).iter().any(|port| !port["nodePort"].is_null());
        if spec[ALLOCATES] != false || names_one {
            set(spec, ALLOCATES, false);
            drop_node_ports(spec);
            let what = "node ports, which many load balancers need";
            withheld.push(without_quota(what, "services.nodeports"));
        }
    }
    withheld.extend(cut_down_addresses(spec, settings));
    if spec["type"] == "ClusterIP" && spec["externalIPs"].is_null() {
        take(spec, "externalTrafficPolicy");
    }
    withheld
}

fn is_allowed(address: &str, settings: &Settings) -> bool {
    let ranges = &settings.allow.external_ips;
    address.parse::<IpAddr>().is_ok_and(|ip| ranges.iter().any(|range| range.contains(&ip)))
}

fn cut_down_addresses(spec: &mut Value, settings: &Settings) -> Vec<String> {
    let is_allowed = |address: &Value| is_allowed(text(address), settings);
    let mut refused = Vec::new();
    retain_items(spec, "externalIPs", |address| {
        refused.extend((!is_allowed(address)).then(|| text(address).to_owned()));
        is_allowed(address)
    });
    let mut withheld = Vec::new();
    if !refused.is_empty() {
        withheld.push(guards::withheld("the externalIPs", &refused, "externalIPs"));
    }
    if settings.hardened && spec.get("loadBalancerIP").is_some_and(|asked| !is_allowed(asked)) {
        let asked = text(&take(spec, "loadBalancerIP")).to_owned();
        withheld.push(guards::withheld("the loadBalancerIP", &[asked], "externalIPs"));
    }
    withheld
}

/// It keeps its cluster IP for as long as its original has one, whatever else it loses.
pub(super) fn narrow(context: &SyncContext<'_>, copy: &mut Value) -> Result<(), String> {
    // Super's load balancer may have filled in addresses.
    let sent = merge::sent_part(copy, copy);
    let mut kept = sent.clone();
    if let Some(original) = context.original {
        may_stay(context, copy, &sent, &original.json)?;
        keep_written(context, copy, &mut kept, &original.json)?;
    }
    cut_down(&mut kept, context.settings);
    if let Some(changes) = diff(&sent, &kept) {
        apply(copy, &changes);
    }
    Ok(())
}

/// It fails for an edit that no part of the old copy can honour.
fn may_stay(
    context: &SyncContext<'_>,
    copy: &Value,
    sent: &Value,
    original: &Value,
) -> Result<(), String> {
    if let Some(key) = keys::missing_backend_setting(copy, original) {
        return Err(format!(
            "without its new {key}, an Ingress could be more open than was written"
        ));
    }
    let is_alias =
        sent["spec"]["type"] == "ExternalName" && !api::is_its_service(&context.item.key);
    let leads_elsewhere =
        ["type", "externalName"].iter().any(|it| original["spec"][it] != sent["spec"][it]);
    if is_alias && leads_elsewhere {
        return Err("its original no longer leads to that name".to_owned());
    }
    Ok(())
}

/// Leaves `kept`, which is what was sent to `copy`, no way in that `original` lacks.
fn keep_written(
    context: &SyncContext<'_>,
    copy: &Value,
    kept: &mut Value,
    original: &Value,
) -> Result<(), String> {
    let mut allowed = json!({"spec": original["spec"]});
    cut_down(&mut allowed, context.settings);
    let written = &allowed["spec"];
    let is_open_to_more = WHO_REACHES_IT.iter().any(|it| kept["spec"][it] != written[it])
        || keys::protections_differ("Service", copy, original, context.settings);
    let is_alias = kept["spec"]["type"] == "ExternalName";
    let is_wider = match text(&kept["spec"]["type"]) {
        LOAD_BALANCER => written["type"] != LOAD_BALANCER || is_open_to_more,
        NODE_PORT => !matches!(text(&written["type"]), LOAD_BALANCER | NODE_PORT),
        _ => false,
    };
    if is_wider || has_unwritten_node_port(copy, written) {
        make_internal(kept);
    }
    let addresses: BTreeSet<_> = items(&written["externalIPs"]).iter().map(text).collect();
    retain_items(at(kept, &["spec"]), "externalIPs", |it| addresses.contains(text(it)));
    if written[PUBLISHES_NOT_READY] != true {
        take(at(kept, &["spec"]), PUBLISHES_NOT_READY);
    }
    if is_alias || api::is_its_service(&context.item.key) {
        return Ok(());
    }
    keep_written_ports(kept, written)
}

/// Whether a port that the original still has is open on a node port that it has given up.
fn has_unwritten_node_port(copy: &Value, written: &Value) -> bool {
    let asked = marks::annotation(copy, marks::ASKED_NODE_PORTS);
    let asked: Option<BTreeSet<_>> = asked.map(|asked| asked.split(',').collect());
    let wanted: BTreeMap<_, _> =
        items(&written["ports"]).iter().map(|it| (identity(it), &it["nodePort"])).collect();
    let mut open = items(&copy["spec"]["ports"]).iter().filter(|port| !port["nodePort"].is_null());
    open.any(|port| match wanted.get(&identity(port)) {
        None => false,
        Some(Value::Null) => !allocates_node_ports(written),
        // Super may have given another than was asked for.
        Some(wanted) => {
            **wanted != port["nodePort"]
                && asked.as_ref().is_some_and(|asked| !asked.contains(&*wanted.to_string()))
        }
    })
}

fn keep_written_ports(service: &mut Value, written: &Value) -> Result<(), String> {
    let ports = items(&written["ports"]);
    let targets: BTreeMap<_, _> =
        ports.iter().map(|it| (identity(it), &it["targetPort"])).collect();
    let spec = at(service, &["spec"]);
    let had_ports = !items(&spec["ports"]).is_empty();
    retain_items(spec, "ports", |port| {
        let target = targets.get(&identity(port)).copied();
        target.inspect(|target| set(port, "targetPort", (*target).clone())).is_some()
    });
    if !had_ports || !items(&spec["ports"]).is_empty() || written["clusterIP"] == "None" {
        return Ok(());
    }
    // It must have a port, and one that is only internal takes no quota.
    let first = ports.first().ok_or("its original has no port any more")?;
    set(spec, "ports", vec![first.clone()]);
    make_internal(service);
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixture::settings;

    #[test]
    fn a_load_balancer_that_may_not_have_its_private_address_gets_no_other() {
        let mut settings = Settings { hardened: true, ..settings() };
        let quota = json!({"services.loadbalancers": "1", "services.nodeports": "1"});
        settings.policy.quota = serde_json::from_value(quota).unwrap();
        settings.allow.external_ips = vec!["10.9.0.0/16".parse().unwrap()];
        for (address, sent) in [
            ("10.9.0.1", json!({"type": LOAD_BALANCER, "loadBalancerIP": "10.9.0.1"})),
            ("10.1.1.1", json!({"type": "ClusterIP"})),
            ("10.1.1.1,fd00::5", json!({"type": "ClusterIP"})),
            ("192.0.2.1", json!({"type": LOAD_BALANCER})),
        ] {
            let mut service = json!({"spec": {"type": LOAD_BALANCER, "loadBalancerIP": address}});
            cut_down(&mut service, &settings);
            assert_eq!(service["spec"], sent);
        }
    }
}

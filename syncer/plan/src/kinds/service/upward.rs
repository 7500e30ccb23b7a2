//! What a Service is told of its copy (rule 15).

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{
    fields::{Allocated, HEALTH_CHECK, addresses, identity, joined, port_number},
    replaced::Replaced,
};
use crate::{
    Decoded, Side, Step,
    json::{diff, items, set, take, text, visit},
    marks::{self, REAL_ADDRESS, REAL_NODE_PORTS, REPLACED, SUPERS_BALANCER},
    resources::SERVICES,
};

const TOLD: [&str; 4] = [REAL_ADDRESS, REAL_NODE_PORTS, REPLACED, SUPERS_BALANCER];

/// The patch that takes what Sublet told an original off it again.
pub fn without_real_addresses(original: &Value) -> Option<Value> {
    let mut patch = Value::Null;
    for key in TOLD.into_iter().filter(|key| marks::annotation(original, key).is_some()) {
        marks::annotate(&mut patch, key, Value::Null);
    }
    (!patch.is_null()).then_some(patch)
}

pub(super) fn step(original: &Decoded, copy: &Decoded) -> Option<Step> {
    annotate(original, copy).or_else(|| show_status(original, copy))
}

fn has_balancer(service: &Value) -> bool {
    !items(&service["status"]["loadBalancer"]["ingress"]).is_empty()
}

fn names_class(service: &Value) -> bool {
    !service["spec"]["loadBalancerClass"].is_null()
}

fn annotate(original: &Decoded, copy: &Decoded) -> Option<Step> {
    let spec = &copy.json["spec"];
    let node_port = |port: &Value| {
        Some(format!("{}/{}={}", port["port"], text(&port["protocol"]), port.get("nodePort")?))
    };
    let node_ports = joined(items(&spec["ports"]).iter().filter_map(node_port));
    let replaced = Replaced::of(&original.json).annotation().unwrap_or_default();
    let is_still_shown = has_balancer(&original.json)
        && marks::annotation(&original.json, SUPERS_BALANCER).is_some();
    let is_supers = names_class(&original.json) && (has_balancer(&copy.json) || is_still_shown);
    let values =
        [text(&spec["clusterIP"]), &node_ports, &replaced, if is_supers { "true" } else { "" }];
    let mut patch = Value::Null;
    for (key, value) in TOLD.into_iter().zip(values) {
        let value = Some(value).filter(|value| !value.is_empty());
        if marks::annotation(&original.json, key) != value {
            marks::annotate(&mut patch, key, value);
        }
    }
    let why = "its copy has another address";
    (!patch.is_null()).then(|| Step::patch(Side::Tenant, &SERVICES, original, None, patch, why))
}

/// Unlike its address, a Service's node ports can be put right. The tenant may refuse them.
pub(super) fn show_node_ports(original: &Decoded, copy: &Decoded) -> Option<Step> {
    let real: BTreeMap<_, _> = (items(&copy.json["spec"]["ports"]).iter())
        .filter_map(|port| Some((identity(port), port_number(&port["nodePort"])?)))
        .collect();
    let mut replaced = Replaced::of(&original.json);
    let mut ports = items(&original.json["spec"]["ports"]).to_vec();
    let mut is_false = false;
    for port in &mut ports {
        let shown = port_number(&port["nodePort"]);
        if let Some((shown, real)) = shown.zip(real.get(&identity(port)).copied())
            && shown != real
        {
            is_false = true;
            replaced.0.insert(Allocated::NodePort(shown), Allocated::NodePort(real));
            set(port, "nodePort", real);
        }
    }
    is_false.then(|| {
        let mut patch = json!({"spec": {"ports": ports}});
        marks::annotate(&mut patch, REPLACED, replaced.annotation());
        let why = "its copy has other node ports";
        Step::patch(Side::Tenant, &SERVICES, original, None, patch, why).apart(1)
    })
}

fn show_status(original: &Decoded, copy: &Decoded) -> Option<Step> {
    // The tenant refuses a load balancer's status on any other type, and clears it by itself.
    if [original, copy].iter().any(|service| service.json["spec"]["type"] != "LoadBalancer") {
        return None;
    }
    // The class may be that of a controller in the tenant.
    if names_class(&original.json) && marks::annotation(&original.json, SUPERS_BALANCER).is_none() {
        return None;
    }
    let have = &original.json["status"]["loadBalancer"];
    let mut wanted = copy.json["status"]["loadBalancer"].clone();
    // Only newer servers store the mode, and they default it, so it is sent along and never
    // compared.
    let without_mode = |status: &Value| {
        let mut status = status.clone();
        visit(&mut status, "ingress.*", &mut |ingress| drop(take(ingress, "ipMode")));
        status
    };
    if wanted.is_null() {
        wanted = json!({});
    }
    diff(&without_mode(have), &without_mode(&wanted))?;
    let patch = json!({"status": {"loadBalancer": diff(have, &wanted)?}});
    let why = "its status differs from its copy's";
    Some(Step::patch(Side::Tenant, &SERVICES, original, Some("status"), patch, why))
}

pub(super) fn differences(original: &Value, copy: &Value) -> Vec<String> {
    let mut said = Replaced::of(original).sentences();
    let real = addresses(copy);
    let false_ones: Vec<_> =
        addresses(original).into_iter().filter(|it| !real.contains(it)).collect();
    if !false_ones.is_empty() && !real.is_empty() {
        said.push(format!(
            "Its cluster IP {} does not lead to it, but its name and {} do. A cluster IP cannot \
             be changed: a Service gets a true one if it is made while Sublet's gateway runs",
            joined(false_ones),
            joined(real)
        ));
    }
    let [shown, real] = [original, copy].map(|it| port_number(&it["spec"][HEALTH_CHECK]));
    if let Some((shown, real)) = shown.zip(real).filter(|(shown, real)| shown != real) {
        said.push(format!("Its {HEALTH_CHECK} is really {real}, and not {shown}"));
    }
    said
}

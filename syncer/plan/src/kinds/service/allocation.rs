//! Which address and node ports a copy has, and which it asks super for.
//!
//! A copy keeps what it has. It asks once for each value that is new in its original, if the pair
//! may pick that or it is reserved, and takes what super gives if it is refused.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{
    fields::{
        HEALTH_CHECK, addresses, allocates_node_ports, identity, joined, node_ports, port_number,
    },
    reservation::Reserved,
};
use crate::{
    Decoded, Step, SyncContext,
    json::{at, items, set, take, text, visit},
    marks,
};

pub(super) const HEADLESS: &str = "None";

/// Puts the copy's own values in place of the original's.
pub(super) fn keep_allocated(content: &mut Value, copy: &Value) {
    let asked = node_ports(content);
    let held = node_ports(copy);
    if !asked.is_empty() || marks::annotation(copy, marks::ASKED_NODE_PORTS).is_some() {
        marks::annotate(content, marks::ASKED_NODE_PORTS, joined(&asked));
    }
    let spec = at(content, &["spec"]);
    for field in ["clusterIPs", "ipFamilies", HEALTH_CHECK] {
        take(spec, field);
    }
    if spec["clusterIP"] != HEADLESS {
        take(spec, "clusterIP");
    }
    let allocated: BTreeMap<_, _> = (items(&copy["spec"]["ports"]).iter())
        .filter_map(|port| Some((identity(port), port_number(&port["nodePort"])?)))
        .collect();
    let mut names_one = false;
    visit(spec, "ports.*", &mut |port| {
        let Some(own) = port_number(&port["nodePort"]) else { return };
        names_one = true;
        if !held.contains(&own) {
            // Another port may have asked for that one.
            let kept = allocated.get(&identity(port)).copied().filter(|it| !asked.contains(it));
            set(port, "nodePort", kept);
        }
    });
    if names_one && spec["allocateLoadBalancerNodePorts"] == false {
        set(spec, "allocateLoadBalancerNodePorts", true);
    }
}

/// A copy that must go without node ports asks for them anew once it may have some.
pub(super) fn forget_withheld_ports(content: &mut Value) {
    let has_record = marks::annotation(content, marks::ASKED_NODE_PORTS).is_some();
    if has_record && !allocates_node_ports(&content["spec"]) {
        marks::annotate(content, marks::ASKED_NODE_PORTS, "");
    }
}

/// What is added to a write, and left out again if super refuses it.
pub(super) struct Wishes {
    address: Option<Value>,
    node_ports: Option<Value>,
    reserved: Reserved,
}

impl Wishes {
    /// `wanted` is the content without them.
    pub(super) fn of(
        context: &SyncContext<'_>,
        original: &Decoded,
        wanted: &Value,
    ) -> Option<Self> {
        let copy = context.copy.map_or(&Value::Null, |copy| &copy.json);
        let own = addresses(&original.json);
        let needs_address = wanted["spec"]["type"] != "ExternalName"
            && !own.is_empty()
            && text(&copy["spec"]["clusterIP"]).is_empty();
        let new_ports = new_node_ports(&original.json, wanted, copy);
        if !needs_address && new_ports.is_empty() {
            return None;
        }
        let settings = context.settings;
        let mut reserved = Reserved::aside_for(context);
        let is_of_use = (needs_address && own.iter().any(|it| reserved.addresses.contains(it)))
            || !reserved.node_ports.is_disjoint(&new_ports);
        reserved.holder.take_if(|_| !is_of_use);

        let may_have = |it: &&_| settings.may_pick_address(**it) || reserved.addresses.contains(it);
        let address = match own.iter().take_while(may_have).collect::<Vec<_>>()[..] {
            _ if !needs_address => None,
            [only] => Some(json!({"spec": {"clusterIP": only}})),
            [first, second] => {
                Some(json!({"spec": {"clusterIP": first, "clusterIPs": [first, second]}}))
            }
            _ => (own.first().is_some_and(std::net::IpAddr::is_ipv6))
                .then(|| json!({"spec": {"ipFamilies": original.json["spec"]["ipFamilies"]}})),
        };
        let permitted: BTreeSet<_> = (new_ports.into_iter())
            .filter(|port| settings.may_pick_node_port(*port) || reserved.node_ports.contains(port))
            .collect();
        let node_ports =
            (!permitted.is_empty()).then(|| with_ports(&original.json, wanted, &permitted));
        Some(Self { address, node_ports, reserved })
    }

    pub(super) fn add_to(&self, step: Step) -> Step {
        let step = step.preferring(self.address.as_ref()).preferring(self.node_ports.as_ref());
        match &self.reserved.holder {
            Some(holder) => step.releasing(holder, self.reserved.emptied()),
            None => step,
        }
    }
}

/// The original's that the copy neither has nor has asked for.
fn new_node_ports(original: &Value, wanted: &Value, copy: &Value) -> BTreeSet<u16> {
    let spec = &wanted["spec"];
    let record = marks::annotation(copy, marks::ASKED_NODE_PORTS);
    let mut new = BTreeSet::new();
    for (own, kept) in items(&original["spec"]["ports"]).iter().zip(items(&spec["ports"])) {
        // An earlier release kept no record, and an upgrade changes no node port.
        if allocates_node_ports(spec) && (record.is_some() || kept["nodePort"].is_null()) {
            new.extend(port_number(&own["nodePort"]));
        }
    }
    // That one cannot be changed.
    if spec["type"] == "LoadBalancer" && copy["spec"][HEALTH_CHECK].is_null() {
        new.extend(port_number(&original["spec"][HEALTH_CHECK]));
    }
    let asked = record.unwrap_or_default().split(',').filter_map(|port| port.parse().ok());
    &new - &asked.chain(node_ports(copy)).collect()
}

fn with_ports(original: &Value, wanted: &Value, permitted: &BTreeSet<u16>) -> Value {
    let if_permitted = |port: &Value| port_number(port).filter(|port| permitted.contains(port));
    let mut ports = items(&wanted["spec"]["ports"]).to_vec();
    for (port, own) in ports.iter_mut().zip(items(&original["spec"]["ports"])) {
        if let Some(asked) = if_permitted(&own["nodePort"]) {
            set(port, "nodePort", asked);
        }
    }
    let mut spec = json!({"ports": ports});
    set(&mut spec, HEALTH_CHECK, if_permitted(&original["spec"][HEALTH_CHECK]));
    json!({"spec": spec})
}

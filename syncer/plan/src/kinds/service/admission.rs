//! What a Service needs reserved before the tenant stores it, and the answer to the tenant's webhook.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use serde_json::{Value, json};
use sublet_cluster::Key;
use sublet_config::digest;

use super::{
    allocation::HEADLESS,
    api, exposure,
    fields::{
        Allocated::{self, Address, NodePort},
        HEALTH_CHECK, address, addresses, allocates_node_ports, identity, node_ports, port_number,
    },
    replaced::Replaced,
    reservation,
};
use crate::{
    IndexEntry, Settings, Step,
    json::{at, items, set, text},
    marks,
};

/// An API server adds five characters to as much of a `generateName`.
const MAX_NAME_STEM: usize = 58;

/// Where in a Service a node port goes.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Slot {
    Port(usize),
    HealthCheck,
}

struct PortNeed {
    slot: Slot,
    /// The Service's own, or `None` to have one picked.
    asked: Option<u16>,
    /// What the slot has until now, and keeps if `asked` cannot be had.
    previous: Option<u16>,
}

/// One request of the tenant's to create or change a Service.
pub struct Admission {
    pub key: Key,
    pub is_new: bool,
    /// As it is to be stored.
    service: Value,
    needs_address: bool,
    ports: Vec<PortNeed>,
    /// What is not to be asked of super.
    unavailable: BTreeSet<Allocated>,
    replaced: Replaced,
    is_changed: bool,
}

fn has_address(service: &Value) -> bool {
    service["spec"].is_object() && service["spec"]["type"] != "ExternalName"
}

impl Admission {
    /// `request` is an AdmissionReview's. `None` if it is to pass as it is.
    ///
    /// `copy_of` gives what super has under a Service's name.
    pub fn of(
        request: &Value,
        settings: &Settings,
        copy_of: impl Fn(&Key) -> Value,
    ) -> Option<Self> {
        let mut service = request["object"].clone();
        let old = &request["oldObject"];
        // An API server makes up the name only after this.
        let stem = text(&service["metadata"]["generateName"]);
        let is_named_here = text(&service["metadata"]["name"]).is_empty() && !stem.is_empty();
        if is_named_here {
            let stem = &stem[..stem.floor_char_boundary(MAX_NAME_STEM)];
            let name = format!("{stem}{}", digest(text(&request["uid"]), 5));
            *at(&mut service, &["metadata", "name"]) = name.into();
        }
        let key = Key::new(text(&request["namespace"]), text(&service["metadata"]["name"]));
        let is_sublets = marks::annotation(&service, marks::CLUSTER) == Some(settings.key.as_str());
        let is_skipped = is_sublets || api::is_its_service(&key);
        if is_skipped || !has_address(&service) || service["spec"]["clusterIP"] == HEADLESS {
            return None;
        }
        let mut admission = Self {
            is_new: old.is_null(),
            needs_address: !has_address(old),
            ports: port_needs(&service, old, &node_ports(&copy_of(&key)), settings),
            unavailable: BTreeSet::new(),
            replaced: Replaced::of(old),
            is_changed: is_named_here,
            key,
            service,
        };
        admission.keep_replaced_address(old);
        let addresses = addresses(&admission.service).into_iter();
        let addresses = addresses.filter(|it| !settings.may_pick_address(*it));
        let ports = admission.ports.iter().filter_map(|need| need.asked);
        let ports = ports.filter(|it| !settings.may_pick_node_port(*it));
        admission.unavailable = addresses.map(Address).chain(ports.map(NodePort)).collect();
        admission.keep_previous_ports();
        if request["dryRun"] == true {
            admission.reserve_nothing();
        }
        Some(admission)
    }

    /// What was not to be had before is taken to be so still.
    fn reserve_nothing(&mut self) {
        self.unavailable.extend(self.replaced.0.keys());
        self.keep_previous_ports();
        self.ports.clear();
        if self.needs_address && self.asked_addresses() != addresses(&self.service) {
            self.set_addresses(&[]);
        }
        self.needs_address = false;
    }

    /// A manifest that is applied again still names the address that it did not get.
    fn keep_replaced_address(&mut self, old: &Value) {
        let was_replaced = |asked| self.replaced.0.contains_key(&Address(asked));
        if !self.needs_address && address(&self.service).is_some_and(was_replaced) {
            self.set_addresses(&addresses(old));
        }
    }

    fn set_addresses(&mut self, addresses: &[IpAddr]) {
        let spec = at(&mut self.service, &["spec"]);
        set(spec, "clusterIP", json!(addresses.first()));
        set(spec, "clusterIPs", json!(addresses));
        self.is_changed = true;
    }

    fn set_port(&mut self, need: &PortNeed, given: u16) {
        let spec = at(&mut self.service, &["spec"]);
        match need.slot {
            Slot::HealthCheck => set(spec, HEALTH_CHECK, given),
            Slot::Port(index) => {
                if let Some(port) = at(spec, &["ports"]).get_mut(index) {
                    set(port, "nodePort", given);
                }
            }
        }
        if let Some(asked) = need.asked.filter(|asked| *asked != given) {
            self.replaced.0.insert(NodePort(asked), NodePort(given));
        }
        self.is_changed = true;
    }

    fn is_available(&self, value: Allocated) -> bool {
        !self.unavailable.contains(&value)
    }

    fn keep_previous_ports(&mut self) {
        for need in std::mem::take(&mut self.ports) {
            match (need.asked, need.previous) {
                (Some(asked), Some(previous)) if !self.is_available(NodePort(asked)) => {
                    self.set_port(&need, previous);
                }
                _ => self.ports.push(need),
            }
        }
    }

    pub fn needs_reservation(&self) -> bool {
        self.needs_address || self.needs_node_ports()
    }

    pub fn needs_node_ports(&self) -> bool {
        !self.ports.is_empty()
    }

    /// Super cannot move a node port to the health check within one write.
    pub fn may_reserve_in_place(&self) -> bool {
        self.is_new && self.ports.iter().all(|need| need.slot != Slot::HealthCheck)
    }

    fn asked_addresses(&self) -> Vec<IpAddr> {
        let asked = addresses(&self.service).into_iter();
        asked.take_while(|it| self.needs_address && self.is_available(Address(*it))).collect()
    }

    /// The write that makes its reservation at `place`.
    pub fn reserve(&self, place: &Key, settings: &Settings, now: Timestamp) -> Step {
        let own = &self.service["spec"];
        let port = |(number, need): (usize, &PortNeed)| {
            let (port, protocol) = match need.slot {
                Slot::Port(index) => identity(&own["ports"][index]),
                Slot::HealthCheck => (unused_port(own), "TCP"),
            };
            let mut port =
                json!({"name": format!("p{number}"), "port": port, "protocol": protocol});
            set(
                &mut port,
                "nodePort",
                need.asked.filter(|asked| self.is_available(NodePort(*asked))),
            );
            port
        };
        let mut spec = if self.ports.is_empty() {
            json!({"type": "ClusterIP", "ports": [{"port": 1}]})
        } else {
            json!({"type": "NodePort", "ports": self.ports.iter().enumerate().map(port).collect::<Value>()})
        };
        if self.needs_address {
            for field in ["ipFamilies", "ipFamilyPolicy"] {
                set(&mut spec, field, own[field].clone());
            }
        }
        let asked = self.asked_addresses();
        if let Some(first) = asked.first() {
            set(&mut spec, "clusterIP", json!(first));
            set(&mut spec, "clusterIPs", json!(asked));
        }
        let mut body = reservation::body(place, &self.key, settings, now);
        set(&mut body, "spec", spec);
        if !self.is_new {
            marks::annotate(&mut body, marks::RESERVED_FOR_EDIT, "true");
        }
        reservation::create(place, body)
    }

    /// What it still asks super for: the values that `refusal` names, and the others.
    fn picks(&self, refusal: &str) -> (Vec<Allocated>, Vec<Allocated>) {
        let ports = self.ports.iter().filter_map(|need| need.asked).map(NodePort);
        let ports = ports.filter(|port| self.is_available(*port));
        let asked = self.asked_addresses().into_iter().map(Address).chain(ports);
        let words = refusal.split([' ', '"']).map(|word| word.trim_end_matches(':'));
        let in_refusal: BTreeSet<_> = words.filter_map(Allocated::parse).collect();
        asked.partition(|value| in_refusal.contains(value))
    }

    /// Whether the refusal is of a value that a Service may have just let go. Super frees one only
    /// after its watches have shown that, so no cache can tell. One that was replaced before is
    /// not worth a wait each time that its manifest is applied.
    pub fn may_come_free(&self, refusal: &str) -> bool {
        let (named, _) = self.picks(refusal);
        refusal.contains("already allocated")
            && named.iter().any(|value| !self.replaced.0.contains_key(value))
    }

    /// Stops asking for the values that super's refusal names, or else for any. Returns whether
    /// that leaves something else to try.
    pub fn yield_to(&mut self, refusal: &str) -> bool {
        let (named, others) = self.picks(refusal);
        let given_up = if named.is_empty() { others } else { named };
        let has_changed = !given_up.is_empty();
        self.unavailable.extend(given_up);
        self.keep_previous_ports();
        has_changed
    }

    /// Stops asking for those of a reservation's values that the tenant has given to some Service,
    /// as it would refuse them. Returns whether there are any.
    pub fn avoid_used(
        &mut self,
        reservation: &Value,
        is_used: impl Fn(&IndexEntry) -> bool,
    ) -> bool {
        let addresses = self.addresses_in(reservation).into_iter().map(Address);
        let offered = addresses.chain(node_ports(reservation).into_iter().map(NodePort));
        let used: Vec<_> = offered.filter(|value| is_used(&value.index_entry())).collect();
        let has_any = !used.is_empty();
        self.unavailable.extend(used);
        self.keep_previous_ports();
        has_any
    }

    /// Those of a reservation's addresses that the Service is to have.
    pub fn addresses_in(&self, reservation: &Value) -> Vec<IpAddr> {
        if self.needs_address { addresses(reservation) } else { Vec::new() }
    }

    /// Gives the Service `addresses`, and those of the reservation's node ports that the tenant
    /// `takes`. It picks the others itself.
    pub fn fill(&mut self, addresses: &[IpAddr], reservation: &Value, takes: impl Fn(u16) -> bool) {
        if let Some(given) = addresses.first() {
            if let Some(asked) = address(&self.service).filter(|asked| asked != given) {
                self.replaced.0.insert(Address(asked), Address(*given));
            }
            self.set_addresses(addresses);
        }
        let reserved = items(&reservation["spec"]["ports"]);
        for (need, port) in std::mem::take(&mut self.ports).iter().zip(reserved) {
            if let Some(given) = port_number(&port["nodePort"]).filter(|given| takes(*given)) {
                self.set_port(need, given);
            }
        }
    }

    /// Its part of the AdmissionReview's `response`.
    pub fn answer(mut self) -> Value {
        if !self.is_changed {
            return json!({});
        }
        if let Some(replaced) = self.replaced.annotation() {
            marks::annotate(&mut self.service, marks::REPLACED, replaced);
        }
        let patch = ["metadata", "spec"].map(
            |field| json!({"op": "add", "path": format!("/{field}"), "value": self.service[field]}),
        );
        json!({
            "patchType": "JSONPatch",
            "patch": BASE64_STANDARD.encode(json!(patch).to_string()),
            "warnings": Replaced::of(&self.service).sentences(),
        })
    }
}

fn unused_port(spec: &Value) -> Option<u64> {
    let used: BTreeSet<_> =
        items(&spec["ports"]).iter().map(|port| port["port"].as_u64()).collect();
    (1..=u16::MAX.into()).map(Some).find(|port| !used.contains(port)).flatten()
}

/// `held` are the node ports that super has under the Service's name already.
fn port_needs(
    service: &Value,
    old: &Value,
    held: &BTreeSet<u16>,
    settings: &Settings,
) -> Vec<PortNeed> {
    let mut allowed = json!({"spec": service["spec"]});
    exposure::cut_down(&mut allowed, settings);
    let spec = &allowed["spec"];
    let is_balanced = spec["type"] == "LoadBalancer";
    if !is_balanced && spec["type"] != "NodePort" {
        return Vec::new();
    }
    let picks = allocates_node_ports(spec);
    let had = node_ports(old);
    let named = node_ports(service);
    let by_name: BTreeMap<_, _> = (items(&old["spec"]["ports"]).iter())
        .filter_map(|port| Some((text(&port["name"]), port_number(&port["nodePort"])?)))
        .filter(|(_, previous)| !named.contains(previous))
        .collect();
    // An API server gives a port that names none its previous one, but only after this.
    let is_needed = |need: &PortNeed, picks: bool| match need.asked {
        Some(asked) => !had.contains(&asked) && !held.contains(&asked),
        None => picks && need.previous.is_none(),
    };
    let of_port = |(index, port): (usize, &Value)| PortNeed {
        slot: Slot::Port(index),
        asked: port_number(&port["nodePort"]),
        previous: by_name.get(text(&port["name"])).copied(),
    };
    let mut needs: Vec<_> = items(&spec["ports"]).iter().enumerate().map(of_port).collect();
    needs.retain(|need| is_needed(need, picks));
    let health_check = PortNeed {
        slot: Slot::HealthCheck,
        asked: port_number(&spec[HEALTH_CHECK]),
        previous: port_number(&old["spec"][HEALTH_CHECK]),
    };
    let is_checked = is_balanced && spec["externalTrafficPolicy"] == "Local";
    if is_checked && settings.offers_node_ports() && is_needed(&health_check, true) {
        needs.push(health_check);
    }
    needs
}

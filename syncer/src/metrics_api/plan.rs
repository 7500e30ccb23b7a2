//! The three objects that lead a tenant's API server to the gateway.
//!
//! A stock API server follows an ExternalName. One with `--enable-aggregator-routing` refuses that,
//! and follows endpoints, which a stock one does not. Which sort it is shows in why it finds the
//! APIService unavailable.

use std::{collections::BTreeSet, net::IpAddr};

use serde_json::{Value, json};
use sublet_cluster::{Key, Resource, Verb, Write};
use sublet_config::{Address, PairKey, digest};

use sublet_plan::{
    Decoded,
    json::{apply, diff, find, text},
    kinds::namespace::SYSTEM,
    marks,
    resources::{API_SERVICES, ENDPOINTS, POD_METRICS, SERVICES},
};

#[derive(Clone, PartialEq)]
pub(super) struct GatewayEndpoint {
    pub address: Address,
    pub ips: BTreeSet<IpAddr>,
}

/// What the tenant has in each of the [`places`], whoever's it is.
#[derive(Default)]
pub(crate) struct Registration(pub(super) [Option<Decoded>; 3]);

fn service_name(pair: &PairKey) -> String {
    format!("sublet-metrics-{}", digest(pair.as_str(), 16))
}

/// The name that this pair's aggregator asks the gateway for in the handshake.
pub fn metrics_server_name(pair: &PairKey) -> String {
    format!("{}.{SYSTEM}.svc", service_name(pair))
}

/// In the order in which they are made.
pub(super) fn places(pair: &PairKey) -> [(&'static Resource, Key); 3] {
    let service = Key::new(SYSTEM, &service_name(pair));
    let registration = Key::global(&format!("{}.{}", POD_METRICS.version, POD_METRICS.group));
    [(&SERVICES, service.clone()), (&ENDPOINTS, service), (&API_SERVICES, registration)]
}

/// A metrics server's manifest that is applied over Sublet's APIService leaves the mark, and takes
/// it over.
fn is_own(resource: &Resource, object: &Decoded, pair: &PairKey) -> bool {
    object.summary.is_marked(pair.as_str())
        && (*resource != API_SERVICES
            || object.json["spec"]["service"]["name"] == service_name(pair))
}

impl Registration {
    /// Sublet's own, in the order in which they are removed.
    pub(crate) fn own(&self, pair: &PairKey) -> Vec<(&'static Resource, &Decoded)> {
        let found = places(pair)
            .into_iter()
            .zip(&self.0)
            .filter_map(|((resource, _), it)| Some((resource, it.as_ref()?)));
        found.filter(|(resource, object)| is_own(resource, object, pair)).rev().collect()
    }

    /// Why Sublet's APIService is not available, if there is one and it is not.
    pub(super) fn trouble(&self, pair: &PairKey) -> Option<&str> {
        let [.., registration] = &self.0;
        let registration =
            registration.as_ref().filter(|object| is_own(&API_SERVICES, object, pair))?;
        let available =
            find(&registration.json["status"]["conditions"], "type", &"Available".into());
        available.map_or(Some(""), |it| (it["status"] != "True").then(|| text(&it["message"])))
    }

    /// What leads to the registration of `target`, or to none. A tenant's own objects are left
    /// alone (rule 1).
    pub(super) fn writes(&self, pair: &PairKey, target: Option<&GatewayEndpoint>) -> Vec<Write> {
        let own = self.own(pair);
        let is_in_the_way = own.len() < self.0.iter().flatten().count();
        let wanted = match target {
            Some(target) if !is_in_the_way => self.wanted(pair, target),
            _ => Default::default(),
        };
        let mut deletes = Vec::new();
        let mut writes = Vec::new();
        for (((resource, key), have), wanted) in places(pair).into_iter().zip(&self.0).zip(wanted) {
            let write = |verb| Write { resource: resource.clone(), key, verb };
            match (have, wanted) {
                (Some(have), _) if have.terminating || !is_own(resource, have, pair) => {}
                (Some(have), None) => {
                    let uid = have.uid.clone();
                    let version = Some(have.version);
                    deletes.insert(0, write(Verb::Delete { uid, version, grace_seconds: None }));
                }
                (Some(have), Some(wanted)) => {
                    let mut next = have.json.clone();
                    apply(&mut next, &wanted);
                    let patch = |patch| {
                        write(Verb::Patch { subresource: None, version: have.version, patch })
                    };
                    writes.extend(diff(&have.json, &next).map(patch));
                }
                (None, Some(mut wanted)) => {
                    marks::annotate(&mut wanted, marks::CLUSTER, pair.as_str());
                    writes.push(write(Verb::Create(wanted)));
                }
                (None, None) => {}
            }
        }
        [writes, deletes].concat()
    }

    fn wanted(
        &self,
        pair: &PairKey,
        GatewayEndpoint { address, ips }: &GatewayEndpoint,
    ) -> [Option<Value>; 3] {
        let port = address.port;
        let by_endpoints = self.needs_endpoints(pair, address);
        let service = json!({"spec": {
            "type": if by_endpoints { "ClusterIP" } else { "ExternalName" },
            "externalName": (!by_endpoints).then_some(&address.host),
            "ports": [{"name": "https", "protocol": "TCP", "port": port, "targetPort": port}],
        }});
        // An API server refuses an endpoint on loopback, and stores the others sorted.
        let ips: BTreeSet<_> =
            ips.iter().filter(|ip| !ip.is_loopback()).map(ToString::to_string).collect();
        let addresses: Vec<_> = ips.iter().map(|ip| json!({"ip": ip})).collect();
        let subset = json!({"addresses": addresses, "ports": [{"name": "https", "protocol": "TCP", "port": port}]});
        let registration = json!({"spec": {
            "group": POD_METRICS.group, "version": POD_METRICS.version, "groupPriorityMinimum": 100, "versionPriority": 100,
            "service": {"namespace": SYSTEM, "name": service_name(pair), "port": port},
            // No one certificate could have every pair's server name.
            "insecureSkipTLSVerify": true, "caBundle": null,
        }});
        [
            Some(service),
            (by_endpoints && !ips.is_empty()).then(|| json!({"subsets": [subset]})),
            Some(registration),
        ]
    }

    fn needs_endpoints(&self, pair: &PairKey, address: &Address) -> bool {
        let [service, ..] = &self.0;
        let trouble = self.trouble(pair).unwrap_or_default();
        match service.as_ref().and_then(|service| service.json["spec"]["clusterIP"].as_str()) {
            // An ExternalName cannot be an IPv6 address.
            _ if address.host.contains(':') => true,
            Some(cluster_ip) => !trouble.contains(&format!("//{cluster_ip}:")),
            None => trouble.contains("unsupported service type"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::{object, with};

    /// The tenant's three objects.
    #[derive(Default, Clone)]
    struct Stored([Option<Value>; 3]);

    impl Stored {
        /// Applies the writes, and returns them in a few words. A second look must find nothing to
        /// do.
        fn look(&mut self, is_offered: bool) -> String {
            let pair = PairKey::of("acme");
            let address = Address { host: "gateway.test".into(), port: 10250 };
            let target =
                is_offered.then(|| GatewayEndpoint { address, ips: [[10, 0, 0, 5].into()].into() });
            let writes = |stored: &Self| {
                let found = stored
                    .0
                    .each_ref()
                    .map(|json| Some(Decoded::new(object(json.as_ref()?)).unwrap()));
                Registration(found).writes(&pair, target.as_ref())
            };
            let mut words = Vec::new();
            for write in writes(self) {
                words.push(format!("{write:?}").rsplit_once(' ').unwrap().0.to_owned());
                let slot = &mut self.0
                    [places(&pair).iter().position(|(it, _)| **it == write.resource).unwrap()];
                let new = json!({"metadata": {"name": write.key.name(), "uid": "u", "resourceVersion": "1"}});
                *slot = match write.verb {
                    Verb::Create(body) | Verb::Patch { patch: body, .. } => {
                        Some(with(slot.take().unwrap_or(new), body))
                    }
                    _ => None,
                };
                if let Some(service) = &mut self.0[0] {
                    let cluster_ip =
                        (service["spec"]["type"] == "ClusterIP").then_some("10.96.0.9");
                    apply(service, &json!({"spec": {"clusterIP": cluster_ip}}));
                }
            }
            assert_eq!(writes(self), []);
            words.join(", ")
        }

        fn edit_registration(&mut self, patch: &Value) {
            apply(self.0[2].as_mut().unwrap(), patch);
        }
    }

    #[test]
    fn it_takes_the_form_that_the_api_server_can_follow() {
        let mut stored = Stored::default();
        assert_eq!(stored.look(true), "create Service, create APIService");
        for (why, expected) in [
            ("failing or missing response from https://gateway.test:10250", ""),
            (r#"unsupported service type "ExternalName""#, "patch Service, create Endpoints"),
            ("failing or missing response from https://10.0.0.5:10250", ""),
            (
                "failing or missing response from https://10.96.0.9:10250",
                "patch Service, delete Endpoints",
            ),
        ] {
            let condition = json!({"type": "Available", "status": "False", "message": why});
            stored.edit_registration(&json!({"status": {"conditions": [condition]}}));
            assert_eq!(stored.look(true), expected, "{why}");
        }
        assert_eq!(stored.look(false), "delete APIService, delete Service");
    }

    #[test]
    fn a_tenants_own_metrics_api_is_left_alone() {
        for takeover in [
            json!({"metadata": {"annotations": null}}),
            json!({"spec": {"service": {"name": "metrics-server"}}}),
        ] {
            let mut stored = Stored::default();
            stored.look(true);
            stored.edit_registration(&takeover);
            assert_eq!([stored.look(true), stored.look(false)], ["delete Service", ""]);
        }
    }
}

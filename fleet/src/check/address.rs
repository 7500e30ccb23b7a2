//! Whether pods can use the addresses that they are given: their API server's and DNS's.

use std::{collections::HashMap, net::IpAddr};

use k8s_openapi::api::core::v1::Service;
use sublet_cluster::{Client, Key, Object, Resource, Selector};
use sublet_config::{Address, NameServer, Pair, Super};

static SERVICES: Resource = Resource::of::<Service>();

/// Super's Services, by their cluster IPs.
pub(super) type ClusterIps = HashMap<IpAddr, Key>;

/// Empty if no pair's address could be one, or Sublet may not look.
pub(super) async fn cluster_ips(client: &Client, pairs: &[&Pair]) -> ClusterIps {
    let mut found = ClusterIps::new();
    if pairs.iter().any(|pair| pair.api_address.ip().is_some_and(|ip| !ip.is_loopback())) {
        let each = |service: Result<Object<()>, _>| {
            let Ok(service) = service else { return };
            let json = service.json().unwrap_or_default();
            let texts = json["spec"]["clusterIPs"].as_array().into_iter().flatten();
            let ips = texts.filter_map(|text| text.as_str()?.parse().ok());
            found.extend(ips.map(|ip| (ip, service.key.clone())));
        };
        let _ = client.list(&SERVICES, &Selector::default(), each).await;
    }
    found
}

pub(super) fn of_api_server(address: &Address, cluster_ips: &ClusterIps) -> Option<String> {
    let mut better = "one that they reach, and that its certificate names".to_owned();
    let flaw = match address.ip() {
        Some(ip) if ip.is_loopback() || ip.is_unspecified() => "each pod itself",
        Some(IpAddr::V4(ip)) if ip.is_link_local() => "link-local",
        Some(IpAddr::V6(ip)) if ip.is_unicast_link_local() => "link-local",
        Some(ip) => {
            let service = cluster_ips.get(&ip)?;
            better = format!("{}.{}.svc:{}", service.name(), service.namespace(), address.port);
            "a cluster IP, to which kubernetes.default cannot lead"
        }
        None if address.host.rsplit('.').next() == Some("localhost") => "each pod itself",
        None if !address.host.contains('.') => "a name that they look up in their own namespace",
        None => return None,
    };
    Some(format!(
        "its pods are given {address} as their API server, which is {flaw}. Set tenant.address to \
         {better}"
    ))
}

pub(super) async fn of_name_server(client: &Client, super_: &Super) -> Option<String> {
    let NameServer::Service(name) = &super_.dns.as_ref()?.name_server else { return None };
    let key = Key::new(&super_.namespace, name);
    let is_missing = matches!(client.get::<()>(&SERVICES, &key).await, Ok(None));
    is_missing
        .then(|| format!("it has no Service {key}, so pods wait for DNS. Correct dns.service"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_that_pods_cannot_use_is_named_with_its_cure() {
        let cluster_ips = [("10.96.0.7".parse().unwrap(), Key::new("tenants", "acme"))].into();
        let warning =
            |host: &str| of_api_server(&Address { host: host.into(), port: 6443 }, &cluster_ips);
        for host in ["127.0.0.1", "::1", "0.0.0.0", "localhost", "169.254.1.1", "fe80::1", "acme"] {
            assert!(warning(host).unwrap().contains("tenant.address"), "{host}");
        }
        assert!(warning("10.96.0.7").unwrap().ends_with("to acme.tenants.svc:6443"));
        for host in ["10.96.0.8", "acme.tenants.svc", "acme.example.com", "2001:db8::1"] {
            assert_eq!(warning(host), None);
        }
    }
}

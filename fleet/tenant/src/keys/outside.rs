//! The address at which a tenant's users reach it.

use std::net::Ipv6Addr;

use serde_json::Value;

#[derive(Debug, PartialEq)]
pub(super) struct Outside {
    pub server: String,
    /// Whether the API server's certificate names it.
    pub is_certified: bool,
}

/// `service` is null unless it has node ports or a load balancer. `node` is the address of any.
pub(super) fn of(
    host: Option<&str>,
    port: Option<u16>,
    service: &Value,
    node: Option<&str>,
) -> Option<Outside> {
    let balancer = &service["status"]["loadBalancer"]["ingress"][0];
    let (found, node_port) = match service["spec"]["type"].as_str() {
        Some("NodePort") => (node, service["spec"]["ports"][0]["nodePort"].as_u64()),
        _ => (balancer["hostname"].as_str().or(balancer["ip"].as_str()), None),
    };
    let name = host.or(found)?;
    let name = if name.parse::<Ipv6Addr>().is_ok() { format!("[{name}]") } else { name.into() };
    let port = port.map(u64::from).or(node_port).filter(|port| *port != 443);
    let port = port.map(|port| format!(":{port}")).unwrap_or_default();
    Some(Outside { server: format!("https://{name}{port}"), is_certified: host.is_some() })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_host_that_was_given_comes_first_and_a_node_port_is_part_of_the_address() {
        let ports = json!([{"port": 443, "nodePort": 30443}]);
        let node_port = json!({"spec": {"type": "NodePort", "ports": ports}});
        let balanced = |ingress: Value| {
            let status = json!({"loadBalancer": {"ingress": ingress}});
            json!({"spec": {"type": "LoadBalancer", "ports": ports}, "status": status})
        };
        for (host, service, expected) in [
            (None, Value::Null, None),
            (None, balanced(json!([])), None),
            (Some("2001:db8::1"), Value::Null, Some(("https://[2001:db8::1]", true))),
            (Some("acme.test"), node_port.clone(), Some(("https://acme.test:30443", true))),
            (None, node_port.clone(), Some(("https://192.0.2.7:30443", false))),
            (None, balanced(json!([{"hostname": "lb.test"}])), Some(("https://lb.test", false))),
            (
                Some("a.test"),
                balanced(json!([{"ip": "192.0.2.1"}])),
                Some(("https://a.test", true)),
            ),
        ] {
            let expected = expected
                .map(|(server, is_certified)| Outside { server: server.into(), is_certified });
            assert_eq!(of(host, None, &service, Some("192.0.2.7")), expected);
        }
        assert_eq!(
            of(Some("a.test"), Some(443), &node_port, None).unwrap().server,
            "https://a.test"
        );
    }
}

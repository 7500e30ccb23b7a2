//! The way from a user to a tenant's API server, and the kubeconfig that says so.

use base64::{Engine, prelude::BASE64_STANDARD};
use http::Uri;
use serde_json::json;
use sublet_cluster::Key;
use sublet_config::Pair;

const FORWARDED_PORT: u16 = 6443;

#[derive(Debug, Default, PartialEq)]
pub struct Route {
    pub server: String,
    /// What the certificate is checked for, if not the server's host.
    pub server_name: Option<String>,
    /// What the user must run against super, for the server to be there.
    pub port_forward: Option<String>,
    /// Without its password.
    pub proxy: Option<String>,
}

impl Route {
    /// To `server` if that is given, or else to the best address that is known.
    pub fn to(pair: &Pair, server: Option<&Uri>) -> Self {
        let through_door = pair.sleep.as_ref().and_then(|sleep| sleep.through_door.as_ref());
        let own = through_door.unwrap_or(&pair.credentials).kube();
        let url = &own.cluster_url;
        // Sublet's own way leads past the door, so a user needs a name that the door knows.
        let at_door = match (&pair.sleep, through_door) {
            (Some(sleep), None) => sleep.hosts.first(),
            _ => None,
        };
        let checked_name =
            at_door.or(own.tls_server_name.as_ref()).map_or(host(url), String::as_str);
        let checked_name = checked_name.to_owned();
        if let Some(server) = server {
            // A name may pick the tenant behind a shared address, so it is sent as it is.
            let is_nameless =
                host(server) == "localhost" || host(server).parse::<std::net::IpAddr>().is_ok();
            let server_name = (is_nameless && host(server) != checked_name).then_some(checked_name);
            let server = server.to_string().trim_end_matches('/').into();
            return Self { server, server_name, ..Self::default() };
        }
        if let Some(server) = pair.upkeep.server.clone() {
            return Self {
                server,
                server_name: pair.upkeep.server_name.clone(),
                ..Self::default()
            };
        }
        if let Some(name) = at_door {
            return Self { server: format!("https://{name}"), ..Self::default() };
        }
        if let [name, namespace, "svc", ..] = host(url).split('.').collect::<Vec<_>>()[..] {
            let ports = format!("{FORWARDED_PORT}:{}", url.port_u16().unwrap_or(443));
            let forward = format!("kubectl -n {namespace} port-forward service/{name} {ports}");
            return Self {
                server: format!("https://127.0.0.1:{FORWARDED_PORT}"),
                server_name: Some(checked_name),
                port_forward: Some(forward),
                proxy: None,
            };
        }
        let proxy = own.proxy_url.as_ref().and_then(|proxy| {
            let address = proxy.authority()?.as_str().rsplit('@').next()?;
            Some(format!("{}://{address}", proxy.scheme_str()?))
        });
        let server_name = own.tls_server_name.clone();
        let server = through_door.unwrap_or(&pair.credentials).server();
        Self { server, server_name, port_forward: None, proxy }
    }
}

fn host(url: &Uri) -> &str {
    url.host().unwrap_or_default().trim_matches(['[', ']'])
}

/// JSON, in which the tenant's text stays text.
pub(super) fn write(pair: &Pair, account: &Key, token: &str, route: &Route) -> String {
    let own = pair.credentials.kube();
    let mut cluster = json!({"server": route.server});
    if own.accept_invalid_certs {
        cluster["insecure-skip-tls-verify"] = true.into();
    } else if let Some(roots) = &own.root_cert {
        let roots: Vec<_> = roots.iter().map(|der| pem::Pem::new("CERTIFICATE", &**der)).collect();
        cluster["certificate-authority-data"] =
            BASE64_STANDARD.encode(pem::encode_many(&roots)).into();
    }
    for (key, value) in [("tls-server-name", &route.server_name), ("proxy-url", &route.proxy)] {
        if let Some(value) = value {
            cluster[key] = value.as_str().into();
        }
    }
    let name = &pair.name;
    let user = format!("{}@{name}", account.name());
    let namespace =
        if account.namespace() == "kube-system" { "default" } else { account.namespace() };
    let context = json!({"cluster": name, "user": user, "namespace": namespace});
    let kubeconfig = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": name,
        "clusters": [{"name": name, "cluster": cluster}],
        "contexts": [{"name": name, "context": context}],
        "users": [{"name": user, "user": {"token": token}}],
    });
    format!("{kubeconfig:#}\n")
}

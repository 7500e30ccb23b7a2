//! What a request's headers say. None of it is believed until the caller has been checked.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use http::{HeaderMap, header};
use serde_json::Value;
use sublet_config::NODE_ZONE;
use sublet_syncer::PodIdentity;

use super::User;

/// An API server's proxy says which path it was asked for. Any other caller dials the node's own name.
pub(crate) fn node_named_in(headers: &HeaderMap) -> Option<String> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let proxied = || {
        let (node, _) =
            header("x-forwarded-uri")?.strip_prefix("/api/v1/nodes/")?.split_once('/')?;
        // It may have a port, and then a scheme too.
        let parts: Vec<_> = node.split(':').collect();
        parts.get(usize::from(parts.len() == 3)).copied()
    };
    let dialled = || header(header::HOST.as_str())?.split_once(NODE_ZONE)?.0.strip_suffix('.');
    proxied().or_else(dialled).map(Into::into)
}

pub(super) fn token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// What a token says of itself. A cache may still show an address's earlier pod, of another tenant.
pub(super) fn bound_pod(token: &str) -> Option<PodIdentity> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    let claims: Value = serde_json::from_slice(&claims).ok()?;
    let own = &claims["kubernetes.io"];
    Some(PodIdentity {
        namespace: own["namespace"].as_str()?.into(),
        name: own["pod"]["name"].as_str()?.into(),
        uid: own["pod"]["uid"].as_str()?.into(),
    })
}

/// An aggregator sends these very headers, whatever names its API server is told to accept.
pub(super) fn called_for(headers: &HeaderMap) -> Option<User> {
    let mut user = User::default();
    for (name, value) in headers {
        let value = String::from_utf8_lossy(value.as_bytes()).into_owned();
        match name.as_str().strip_prefix("x-remote-") {
            Some("user") => user.name = value,
            Some("group") => user.groups.push(value),
            other => {
                if let Some(key) = other.and_then(|other| other.strip_prefix("extra-")) {
                    let key = percent_encoding::percent_decode_str(key).decode_utf8_lossy();
                    user.extra.entry(key.into()).or_default().push(value);
                }
            }
        }
    }
    (!user.name.is_empty()).then_some(user)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_names_its_node_by_the_proxys_path_or_by_the_name_that_it_dialled() {
        for (name, value, expected) in [
            ("x-forwarded-uri", "/api/v1/nodes/a.b/proxy/metrics", Some("a.b")),
            ("x-forwarded-uri", "/api/v1/nodes/a:10250/proxy/metrics", Some("a")),
            ("x-forwarded-uri", "/api/v1/nodes/https:a:10250/proxy/metrics", Some("a")),
            ("host", "a.b.sublet-nodes.svc:10250", Some("a.b")),
            ("host", "10.0.0.5:10250", None),
        ] {
            let headers = HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]);
            assert_eq!(node_named_in(&headers).as_deref(), expected, "{value}");
        }
    }

    #[test]
    fn fuzz_headers() {
        bolero::check!(name = "headers").with_iterations(0).for_each(|bytes: &[u8]| {
            let header = |line: &[u8]| {
                let (name, value) = line.split_at(line.iter().position(|byte| *byte == b' ')?);
                Some((name.try_into().ok()?, value[1..].try_into().ok()?))
            };
            let headers: HeaderMap =
                bytes.split(|byte| *byte == b'\n').filter_map(header).collect();
            let text = String::from_utf8_lossy(bytes);
            assert!(node_named_in(&headers).is_none_or(|node| text.contains(&node)));
            if let Some(user) = called_for(&headers) {
                assert!(headers.contains_key("x-remote-user") && !user.name.is_empty());
                assert_eq!(user.groups.len(), headers.get_all("x-remote-group").iter().count());
            }
            if let Some(token) = token(&headers) {
                assert!(bound_pod(token).is_none() || token.contains('.'));
            }
        });
    }
}

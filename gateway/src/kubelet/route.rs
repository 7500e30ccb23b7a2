//! From a kubelet's URL to the API server's for the same thing.

use std::borrow::Cow;

use http::{Method, StatusCode, Uri};
use sublet_cluster::Key;

use crate::{endpoint::Refusal, pods::is_name};

const LOG_OPTIONS: [&str; 8] = [
    "follow",
    "previous",
    "timestamps",
    "sinceSeconds",
    "sinceTime",
    "tailLines",
    "limitBytes",
    "stream",
];

#[derive(Debug)]
pub(super) struct Route {
    /// In the tenant.
    pub pod: Key,
    pub uid: Option<String>,
    /// A port-forward has none.
    pub container: Option<String>,
    /// What a kubelet would ask its API server about.
    pub verb: &'static str,
    pub subresource: &'static str,
    /// The subresource and its query.
    pub in_super: String,
}

impl Route {
    pub(super) fn of(method: &Method, uri: &Uri) -> Result<Self, Refusal> {
        let unknown = || {
            Refusal::not_found(
                "a virtual node serves only logs, streams, metrics and its list of pods",
            )
        };
        let segments: Vec<_> = uri.path().split('/').collect();
        let ["", what, namespace, pod, rest @ ..] = &*segments else { return Err(unknown()) };
        let (subresource, uid, container) = match (*what, rest) {
            ("containerLogs", [container]) => ("log", None, Some(container)),
            ("exec", [uid @ .., container]) if uid.len() < 2 => {
                ("exec", uid.first(), Some(container))
            }
            ("attach", [uid @ .., container]) if uid.len() < 2 => {
                ("attach", uid.first(), Some(container))
            }
            ("portForward", [] | [_]) => ("portforward", rest.first(), None),
            _ => return Err(unknown()),
        };
        if !segments[2..].iter().all(|name| is_name(name)) {
            return Err(Refusal::new(
                StatusCode::BAD_REQUEST,
                "the path has a name that no object can have",
            ));
        }
        let verb = match *method {
            Method::GET => "get",
            Method::POST if subresource != "log" => "create",
            _ => {
                return Err(Refusal::new(
                    StatusCode::METHOD_NOT_ALLOWED,
                    "the method is not allowed",
                ));
            }
        };
        let asked = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(container.map(|name| ("container", name)))
            .extend_pairs(asked.filter_map(|(name, value)| option(subresource, &name, value)))
            .finish();
        Ok(Self {
            pod: Key::new(namespace, pod),
            uid: uid.map(ToString::to_string),
            container: container.map(ToString::to_string),
            in_super: format!("{subresource}?{query}"),
            verb,
            subresource,
        })
    }
}

/// Any other is left out: a second `container` would get past the check of the first.
fn option<'a>(
    subresource: &str,
    name: &str,
    value: Cow<'a, str>,
) -> Option<(&'static str, Cow<'a, str>)> {
    let switch = match (subresource, name) {
        ("log", _) => return LOG_OPTIONS.into_iter().find(|known| *known == name).zip(Some(value)),
        ("exec", "command") => return Some(("command", value)),
        ("portforward", _) => return (name == "port").then_some(("ports", value)),
        (_, "input") => "stdin",
        (_, "output") => "stdout",
        (_, "error") => "stderr",
        (_, "tty") => "tty",
        _ => return None,
    };
    (value == "1").then(|| (switch, "true".into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn route(request: &str) -> Result<Route, Refusal> {
        let (method, uri) = request.split_once(' ').unwrap();
        Route::of(&method.parse().unwrap(), &uri.parse().unwrap())
    }

    #[test]
    fn a_kubelets_options_become_the_api_servers_and_no_others_pass() {
        for (request, verb, in_super) in [
            (
                "GET /containerLogs/shop/web/app?follow=true\
                 &sinceTime=2030-01-01T00%3A00%3A00Z&container=mesh",
                "get",
                "log?container=app&follow=true&sinceTime=2030-01-01T00%3A00%3A00Z",
            ),
            (
                "GET /containerLogs/shop/web/app?insecureSkipTLSVerifyBackend=true",
                "get",
                "log?container=app",
            ),
            (
                "POST /exec/shop/web/app?command=sh&command=a+%26container%3Dmesh\
                 &input=1&output=1&error=0&tty=1",
                "create",
                "exec?container=app&command=sh&command=a+%26container%3Dmesh\
                 &stdin=true&stdout=true&tty=true",
            ),
            (
                "GET /attach/shop/web/0a-1b/app?error=1&command=sh",
                "get",
                "attach?container=app&stderr=true",
            ),
            (
                "POST /portForward/shop/web?port=80%2C81&tty=1",
                "create",
                "portforward?ports=80%2C81",
            ),
        ] {
            let route = route(request).unwrap();
            assert_eq!(
                (route.pod, route.verb, &*route.in_super),
                (Key::new("shop", "web"), verb, in_super)
            );
            assert_eq!(route.uid.is_some(), request.contains("0a-1b"));
        }
    }

    #[test]
    fn no_url_panics_a_parser_or_leaves_its_pod() {
        let parts = [
            "/",
            "/",
            "..",
            "%2F",
            "%",
            "?",
            "&",
            "=",
            "a",
            "%C3",
            "command",
            "tailLines",
            "pods",
            "namespaces",
        ];
        let starts = ["/exec/a/b/", "/containerLogs/a/b/c", "/portForward/a/"];
        let mut random = fastrand::Rng::with_seed(12);
        let mut routed = 0;
        for _ in
            0..std::env::var("SUBLET_FUZZ_ROUNDS").map_or(2000, |rounds| rounds.parse().unwrap())
        {
            let start = random.choice(starts).unwrap();
            let url: String = [start]
                .into_iter()
                .chain((0..random.usize(..6)).filter_map(|_| random.choice(parts)))
                .collect();
            let Ok(uri) = url.parse() else { continue };
            if let Ok(route) = Route::of(&Method::GET, &uri) {
                routed += 1;
                assert!(
                    route.in_super.split('?').next() == Some(route.subresource),
                    "{url}: {}",
                    route.in_super
                );
            }
        }
        assert!(routed > 100, "{routed}");
    }

    /// No URL leaves its pod, or names a second container.
    #[test]
    fn fuzz_kubelet_url() {
        bolero::check!(name = "kubelet_url").with_iterations(0).for_each(|bytes: &[u8]| {
            let Ok(uri) = Uri::try_from(bytes) else { return };
            let Ok(route) = Route::of(&Method::GET, &uri) else { return };
            assert!(is_name(route.pod.namespace()) && is_name(route.pod.name()));
            let (subresource, query) = route.in_super.split_once('?').unwrap();
            assert_eq!(subresource, route.subresource);
            let options = form_urlencoded::parse(query.as_bytes());
            let containers = options.filter(|(name, _)| name == "container").map(|(_, it)| it);
            assert!(containers.eq(route.container.as_deref()), "{query}");
        });
    }

    #[test]
    fn anything_else_is_refused() {
        for (request, code) in [
            ("GET /pods", 404),
            ("GET /logs/syslog/a/b", 404),
            ("POST /run/shop/web/app", 404),
            ("GET /exec/shop/web", 404),
            ("GET /exec/shop/web/a/b/c", 404),
            ("GET /exec/../web/app", 400),
            ("GET /exec//web/app", 400),
            ("GET /exec/shop/web/", 400),
            ("GET /containerLogs/shop/a%2Fb/app", 400),
            ("POST /containerLogs/shop/web/app", 405),
            ("DELETE /exec/shop/web/app", 405),
        ] {
            assert_eq!(route(request).unwrap_err().code, code, "{request}");
        }
    }
}

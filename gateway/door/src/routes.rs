//! Whose API server a connection is for.

use std::collections::{HashMap, HashSet};

use sublet_config::{Pair, PairKey};

/// What is known of a caller.
#[derive(Clone, Copy)]
pub(crate) struct Caller<'a> {
    /// The pair whose pod has its address.
    pub pod_of: Option<&'a PairKey>,
    pub server_name: Option<&'a str>,
    /// It came to `door.listenInside`.
    pub is_inside: bool,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Route<'a> {
    To(&'a PairKey),
    /// It speaks as pods do, and may be one whose address has not been reported yet.
    PerhapsPod,
    Refused,
}

#[derive(Default)]
pub(crate) struct Routes {
    hosts: HashMap<String, PairKey>,
    /// The names that pods are given for their API servers, with the pairs that have each.
    inner_names: HashMap<String, HashSet<PairKey>>,
}

impl Routes {
    pub(crate) fn of<'a>(pairs: impl Iterator<Item = &'a Pair>) -> Self {
        let mut routes = Self::default();
        for pair in pairs {
            let hosts = pair.sleep.iter().flat_map(|sleep| &sleep.hosts);
            routes.add(&pair.key, hosts.map(String::as_str), &pair.api_address.host);
        }
        routes
    }

    fn add<'a>(&mut self, key: &PairKey, hosts: impl Iterator<Item = &'a str>, inner_name: &str) {
        self.hosts.extend(hosts.map(|host| (host.to_owned(), key.clone())));
        self.inner_names.entry(inner_name.into()).or_default().insert(key.clone());
    }

    /// A tenant's pod goes to its own API server or to none.
    pub(crate) fn choose<'a>(&'a self, caller: Caller<'a>) -> Route<'a> {
        let name = caller.server_name.unwrap_or_default();
        let given_to = self.inner_names.get(name);
        let only_given_to =
            given_to.filter(|pairs| pairs.len() == 1).and_then(|it| it.iter().next());
        // No pair takes a name that all pods say, or another's Service, by listing it as a host.
        let may_have = |pair: &&PairKey| {
            let is_anothers = is_service(name) && given_to.is_some() && only_given_to != Some(pair);
            !is_said_by_pods(name) && !is_anothers
        };
        let host_of = self.hosts.get(name).filter(may_have);
        match (caller.pod_of, host_of.or(only_given_to)) {
            (Some(own), _) if given_to.is_some_and(|it| it.contains(own)) => Route::To(own),
            (Some(own), Some(named)) if own != named && !is_said_by_pods(name) => Route::Refused,
            (Some(own), _) => Route::To(own),
            (None, _) if is_said_by_pods(name) => Route::PerhapsPod,
            (None, Some(named)) if host_of.is_some() || caller.is_inside => Route::To(named),
            (None, _) if given_to.is_some() => Route::PerhapsPod,
            (None, _) => Route::Refused,
        }
    }
}

fn is_said_by_pods(name: &str) -> bool {
    matches!(name, "" | "kubernetes" | "kubernetes.default")
        || name.starts_with("kubernetes.default.svc")
}

fn is_service(name: &str) -> bool {
    name.split('.').nth(2) == Some("svc")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pod_reaches_only_its_own_tenant_and_others_only_what_is_published() {
        let keys = ["a", "b", "c", "d"].map(PairKey::chosen);
        let [a, b, c, d] = keys.each_ref();
        let mut routes = Routes::default();
        routes.add(a, ["a.example.com"].into_iter(), "a.tenants.svc");
        routes.add(b, [].into_iter(), "b.tenants.svc");
        routes.add(c, [].into_iter(), "door.svc");
        routes.add(d, [].into_iter(), "door.svc");
        for (pod_of, server_name, is_inside, expected) in [
            (None, Some("a.example.com"), false, Route::To(a)),
            (None, Some("b.tenants.svc"), true, Route::To(b)),
            (None, Some("b.tenants.svc"), false, Route::PerhapsPod),
            (None, Some("door.svc"), true, Route::PerhapsPod),
            (None, Some("kubernetes.default.svc"), false, Route::PerhapsPod),
            (None, None, true, Route::PerhapsPod),
            (None, Some("other.example.com"), true, Route::Refused),
            (Some(b), None, false, Route::To(b)),
            (Some(b), Some("kubernetes.default.svc"), false, Route::To(b)),
            (Some(d), Some("door.svc"), false, Route::To(d)),
            (Some(a), Some("a.example.com"), false, Route::To(a)),
            (Some(b), Some("a.example.com"), false, Route::Refused),
            (Some(a), Some("b.tenants.svc"), true, Route::Refused),
        ] {
            let route = routes.choose(Caller { pod_of, server_name, is_inside });
            assert_eq!(route, expected, "{pod_of:?} {server_name:?}");
        }
    }

    #[test]
    fn no_pair_takes_anothers_callers_by_the_hosts_that_it_lists() {
        let keys = ["greedy", "b", "c"].map(PairKey::chosen);
        let [greedy, b, c] = keys.each_ref();
        let listed = ["kubernetes.default.svc", "b.tenants.svc", "door.test", "greedy.tenants.svc"];
        let mut routes = Routes::default();
        routes.add(greedy, listed.into_iter(), "greedy.tenants.svc");
        routes.add(b, [].into_iter(), "b.tenants.svc");
        routes.add(c, [].into_iter(), "door.test");
        for (pod_of, name, is_inside, expected) in [
            (Some(b), "kubernetes.default.svc", false, Route::To(b)),
            (None, "kubernetes.default.svc", false, Route::PerhapsPod),
            (Some(b), "b.tenants.svc", false, Route::To(b)),
            (None, "b.tenants.svc", true, Route::To(b)),
            (None, "b.tenants.svc", false, Route::PerhapsPod),
            (Some(greedy), "b.tenants.svc", true, Route::Refused),
            (Some(c), "door.test", false, Route::To(c)),
            (None, "greedy.tenants.svc", false, Route::To(greedy)),
        ] {
            let route = routes.choose(Caller { pod_of, server_name: Some(name), is_inside });
            assert_eq!(route, expected, "{pod_of:?} {name}");
        }
    }
}

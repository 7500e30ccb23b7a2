//! Whose API server a connection is for.

use std::collections::HashMap;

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
    /// The names that pods are given for their API servers. `None` if several pairs share one.
    inner_names: HashMap<String, Option<PairKey>>,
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
        let owner = self.inner_names.entry(inner_name.into());
        owner.and_modify(|owner| *owner = None).or_insert_with(|| Some(key.clone()));
    }

    /// A tenant's pod goes to its own API server or to none.
    pub(crate) fn choose<'a>(&'a self, caller: Caller<'a>) -> Route<'a> {
        let name = caller.server_name.unwrap_or_default();
        let host_of = self.hosts.get(name);
        let inner = self.inner_names.get(name);
        let named = host_of.or(inner.and_then(Option::as_ref));
        match (caller.pod_of, named) {
            (Some(own), Some(named)) if own != named => Route::Refused,
            (Some(own), _) => Route::To(own),
            (None, Some(named)) if host_of.is_some() || caller.is_inside => Route::To(named),
            (None, _) if inner.is_some() || is_said_by_pods(name) => Route::PerhapsPod,
            (None, _) => Route::Refused,
        }
    }
}

fn is_said_by_pods(name: &str) -> bool {
    matches!(name, "" | "kubernetes") || name.starts_with("kubernetes.default")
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
}

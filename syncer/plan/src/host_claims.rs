//! Which pairs' copies name which hosts. One host has one tenant, and the first keeps it.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use crate::{
    Dependency, Object,
    guards::keys,
    json::{select, text},
    marks,
};

/// A wildcard over a longer domain clashes only one label deep, which bounds what a host costs.
const MAX_WILDCARD_LABELS: usize = 8;

/// When the copy was made, and its pair's key. The lesser came first.
type Claimant = (Box<str>, Box<str>);

/// A copy's claim to one host.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HostClaim {
    host: Box<str>,
    claimant: Claimant,
}

/// Those of one resource in super, of any pair on any replica.
#[derive(Default)]
pub struct HostClaims {
    /// By group of hosts, and then by pair.
    groups: HashMap<Group, HashMap<Box<str>, Times>>,
}

/// When each of a pair's copies was made, and how many were then.
type Times = BTreeMap<Box<str>, u32>;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Group {
    /// A host, or a wildcard itself.
    Exactly(Box<str>),
    /// The hosts that a wildcard matches.
    MatchedBy(Box<str>),
}

/// The hosts that an Ingress's own fields name, and those with or without `www.` that it redirects to
/// them.
pub(crate) fn of_ingress(ingress: &Value) -> Vec<String> {
    let paths = ["spec.rules.*.host", "spec.tls.*.hosts.*"];
    let hosts = paths.into_iter().flat_map(|path| select(ingress, path)).map(text);
    let redirect = marks::annotation(ingress, "nginx.ingress.kubernetes.io/from-to-www-redirect");
    let redirects = redirect.is_some_and(|value| value != "false");
    let with_redirected = |host: &str| {
        let other = match host.strip_prefix("www.") {
            _ if !redirects || host.is_empty() || host.starts_with('*') => None,
            Some(bare) => Some(bare.into()),
            None => Some(format!("www.{host}")),
        };
        [host.into()].into_iter().chain(other)
    };
    hosts.flat_map(with_redirected).collect()
}

/// A gateway's wildcard matches any number of labels.
fn wildcards_over(host: &str) -> impl Iterator<Item = Box<str>> {
    let host = host.strip_prefix("*.").unwrap_or(host);
    let dots: Vec<_> = host.match_indices('.').map(|(index, _)| index).collect();
    let deep = dots.len().saturating_sub(MAX_WILDCARD_LABELS);
    let kept = dots.into_iter().enumerate().filter(move |(nth, _)| *nth == 0 || *nth >= deep);
    kept.map(move |(_, index)| format!("*{}", &host[index..]).into())
}

impl Group {
    fn having(host: &str) -> impl Iterator<Item = Self> {
        [Self::Exactly(host.into())].into_iter().chain(wildcards_over(host).map(Self::MatchedBy))
    }

    /// Those whose hosts would get some of the same requests. The first is its own.
    fn overlapping(host: &str) -> Vec<Self> {
        let below = host.starts_with("*.").then(|| Self::MatchedBy(host.into()));
        let named = [host.into()].into_iter().chain(wildcards_over(host));
        named.map(Self::Exactly).chain(below).collect()
    }

    fn dependency(&self) -> Dependency {
        Dependency::new("hosts", self)
    }
}

/// What the answer about a host depends on.
pub(crate) fn dependencies(host: &str) -> Vec<Dependency> {
    Group::overlapping(host).iter().map(Group::dependency).collect()
}

impl HostClaim {
    /// None for an object that is no copy.
    pub fn of_copy(copy: &Object, is_ingress: bool) -> Vec<Self> {
        let Some(owner) = copy.summary.marks() else { return Vec::new() };
        let json = copy.json().unwrap_or_default();
        let marked = marks::annotation(&json, marks::HOSTS);
        let in_fields = if is_ingress { of_ingress(&json) } else { Vec::new() };
        let mut hosts: Vec<_> = match marked {
            _ if is_ingress => {
                in_fields.iter().map(String::as_str).chain(keys::hosts(&json)).collect()
            }
            Some(marked) => marked.split(',').chain(keys::hosts(&json)).collect(),
            None => Vec::new(),
        };
        hosts.retain(|host| !host.is_empty());
        let claimant = (text(&json["metadata"]["creationTimestamp"]).into(), owner.cluster.clone());
        let claim = |host: &str| Self {
            host: host.to_ascii_lowercase().into(),
            claimant: claimant.clone(),
        };
        hosts.into_iter().map(claim).collect()
    }

    /// Those under which it is announced as it comes or goes.
    pub fn dependencies(&self) -> impl Iterator<Item = Dependency> {
        Group::having(&self.host).map(|group| group.dependency())
    }
}

impl HostClaims {
    /// Follows one copy's change.
    pub fn replace(&mut self, old: &[HostClaim], new: &[HostClaim]) {
        for HostClaim { host, claimant: (made, pair) } in new {
            for group in Group::having(host) {
                let times = self.groups.entry(group).or_default().entry(pair.clone()).or_default();
                *times.entry(made.clone()).or_default() += 1;
            }
        }
        for claim in old {
            Group::having(&claim.host).for_each(|group| self.remove(&group, &claim.claimant));
        }
    }

    fn remove(&mut self, group: &Group, (made, pair): &Claimant) {
        let Some(pairs) = self.groups.get_mut(group) else { return };
        let Some(times) = pairs.get_mut(pair) else { return };
        if let Some(count @ 2..) = times.remove(made) {
            times.insert(made.clone(), count - 1);
        }
        if times.is_empty() {
            pairs.remove(pair);
        }
        if pairs.is_empty() {
            self.groups.remove(group);
        }
    }

    /// Each pair's first claim in the group.
    fn claimants<'a>(
        &'a self,
        group: &Group,
    ) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        let pairs = self.groups.get(group).into_iter().flatten();
        pairs.filter_map(|(pair, times)| Some((&**times.keys().next()?, &**pair)))
    }

    /// Whether another pair has the host, by the claims of `all` resources together. Two copies can
    /// be written at one moment, and then the older keeps it.
    pub fn is_taken(all: &[&Self], host: &str, pair: &str) -> bool {
        let groups = Group::overlapping(host);
        let in_group = |group| all.iter().flat_map(move |claims| claims.claimants(group));
        let own = in_group(&groups[0]).filter(|(_, key)| *key == pair).min();
        let rival = groups.iter().flat_map(in_group).filter(|(_, key)| *key != pair).min();
        rival.is_some_and(|rival| own.is_none_or(|own| rival < own))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn claim(host: &str, made: &str, pair: &str) -> HostClaim {
        HostClaim { host: host.into(), claimant: (made.into(), pair.into()) }
    }

    #[test]
    fn a_host_stays_with_its_first_pair_and_a_wildcard_counts_as_the_hosts_that_it_matches() {
        let all = [
            claim("a.test", "1", "acme"),
            claim("a.test", "2", "globex"),
            claim("*.b.test", "1", "acme"),
            claim("www.c.test", "1", "acme"),
        ];
        let mut claims = HostClaims::default();
        claims.replace(&[], &all);
        for (host, is_taken) in [
            ("a.test", true),
            ("www.a.test", false),
            ("www.b.test", true),
            ("x.y.b.test", true),
            ("*.y.b.test", true),
            ("*.test", true),
            ("b.test", false),
            ("*.c.test", true),
            ("shop.c.test", false),
        ] {
            assert_eq!(HostClaims::is_taken(&[&claims], host, "globex"), is_taken, "{host}");
            assert_eq!(HostClaims::is_taken(&[&claims], host, "acme"), host == "*.test", "{host}");
            let announced: Vec<_> = all.iter().flat_map(HostClaim::dependencies).collect();
            assert_eq!(dependencies(host).iter().any(|read| announced.contains(read)), is_taken);
        }
        claims.replace(&all, &[]);
        assert!(claims.groups.is_empty());
    }
}

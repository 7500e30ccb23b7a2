//! "Decide me again when that changes", which a decision says by reading it.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    net::IpAddr,
};

use sublet_cluster::{Key, Resource};

use crate::{Item, Side};

/// A decision that read more than this depends on all things of those sorts, which bounds its
/// memory.
const MAX_EXACT: usize = 32;

/// What a change is announced under. It is a hash: two that collide only cost a needless decision.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Topic(u64);

/// One thing that a decision can read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Dependency {
    exact: Topic,
    /// All things of its sort, such as all of the tenant's Secrets.
    sort: Topic,
}

impl Dependency {
    pub(crate) fn new(sort: impl Hash, which: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        sort.hash(&mut hasher);
        let sort = Topic(hasher.finish());
        which.hash(&mut hasher);
        Self { exact: Topic(hasher.finish()), sort }
    }

    pub fn object(side: Side, resource: &Resource, key: &Key) -> Self {
        Self::new((side, &resource.kind), key)
    }

    pub fn objects_in(side: Side, resource: &Resource, namespace: &str) -> Self {
        Self::new((side, &resource.kind), namespace)
    }

    pub fn progress(item: &Item) -> Self {
        Self::new(("progress", item.kind), &item.key)
    }

    pub fn node_ranges() -> Self {
        Self::new("node ranges", ())
    }

    /// Which of super's nodes there are, and which pods they take.
    pub fn pool() -> Self {
        Self::new("pool", ())
    }

    pub(crate) fn chosen_nodes() -> Self {
        Self::new("chosen nodes", ())
    }

    pub(crate) fn marked_nodes() -> Self {
        Self::new("marked nodes", ())
    }

    /// What pods take of super's nodes.
    pub fn node_usage() -> Self {
        Self::new("node usage", ())
    }

    pub fn reserved_taints() -> Self {
        Self::new("reserved taints", ())
    }

    /// Whose pod or Service has the address.
    pub fn holder_of(address: IpAddr) -> Self {
        Self::new("holder of", address)
    }

    /// Whether the holders of addresses are known yet.
    pub fn address_holders() -> Self {
        Self::new("address holders", ())
    }

    /// Whether super has refused a withdrawal in this namespace of its own.
    pub fn refused_withdrawals(namespace: &str) -> Self {
        Self::new("refused withdrawals", namespace)
    }

    /// Whether any custom kind is served, and how.
    pub fn served_kinds() -> Self {
        Self::new("served kinds", ())
    }

    /// Those under which a change to it is announced.
    pub fn topics(self) -> [Topic; 2] {
        [self.exact, self.sort]
    }

    /// Those to listen to for all of `read`, sorted.
    pub(crate) fn subscriptions(mut read: Vec<Self>) -> Vec<Topic> {
        read.sort_unstable();
        read.dedup();
        let is_exact = read.len() <= MAX_EXACT;
        let mut topics: Vec<_> =
            read.iter().map(|one| if is_exact { one.exact } else { one.sort }).collect();
        topics.sort_unstable();
        topics.dedup();
        topics
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::resources::{PODS, SECRETS};

    #[test]
    fn however_much_is_read_the_subscriptions_are_few_and_miss_none_of_it() {
        let secret = |number: usize| {
            Dependency::object(Side::Tenant, &SECRETS, &Key::new("shop", &number.to_string()))
        };
        for (count, hears_of_other_secrets) in [(3, false), (MAX_EXACT, false), (5000, true)] {
            let topics = Dependency::subscriptions((0..count).map(secret).collect());
            let hears =
                |change: Dependency| change.topics().iter().any(|topic| topics.contains(topic));
            assert!(topics.len() <= MAX_EXACT && (0..count).map(secret).all(hears));
            assert_eq!(hears(secret(count)), hears_of_other_secrets);
            assert!(!hears(Dependency::object(Side::Tenant, &PODS, &Key::new("shop", "0"))));
        }
    }
}

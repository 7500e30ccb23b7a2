use std::{fmt, sync::Arc};

use sha2::{Digest, Sha256};

/// On a kubeconfig Secret, the name of the pair that it describes.
pub(crate) const NAME_LABEL: &str = "tenancy.x-k8s.io/pair";
const MAX_DOMAIN: usize = 253;
pub(crate) const MAX_LABEL: usize = 63;
/// So that a shortened namespace name still starts with the whole key and its dash.
pub(crate) const MAX_KEY: usize = KEPT - 1;
pub(crate) const MAX_NAME: usize = MAX_KEY - 7;
const KEPT: usize = 57;

/// The first `digits` hex digits of SHA-256 of `text`.
pub fn digest(text: &str, digits: usize) -> String {
    let mut hex = hex::encode(Sha256::digest(text));
    hex.truncate(digits);
    hex
}

/// What marks a pair's copies, and starts the names of its namespaces in super.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PairKey(Arc<str>);

impl PairKey {
    /// The key of a pair that sets none.
    pub fn of(name: &str) -> Self {
        Self(format!("{name}-{}", digest(name, 6)).into())
    }

    /// A key as it was written down.
    pub fn chosen(key: &str) -> Self {
        Self(key.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The name of the copy of a tenant's namespace.
    pub fn namespace(&self, original: &str) -> String {
        let whole = [self.as_str(), "-", original].concat();
        if whole.len() <= MAX_LABEL {
            return whole;
        }
        format!("{}-{}", &whole[..whole.floor_char_boundary(KEPT)], digest(&whole, 5))
    }

    /// Internal to Sublet: whether a name in super is one that [`Self::namespace`] could give.
    #[doc(hidden)]
    pub fn has_namespace(&self, in_super: &str) -> bool {
        in_super.strip_prefix(self.as_str()).is_some_and(|rest| rest.starts_with('-'))
    }

    /// Every key that could have made a namespace of this name.
    pub fn candidates(namespace: &str) -> impl Iterator<Item = &str> {
        namespace.match_indices('-').map(|(dash, _)| &namespace[..dash])
    }
}

impl fmt::Display for PairKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

pub(crate) fn is_dns_label(text: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    !text.is_empty() && text.bytes().all(allowed) && !text.starts_with('-') && !text.ends_with('-')
}

pub(crate) fn is_domain(text: &str) -> bool {
    text.len() <= MAX_DOMAIN
        && text.split('.').all(|label| is_dns_label(label) && label.len() <= MAX_LABEL)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_follow_the_contract() {
        let key = PairKey::of("acme");
        assert_eq!(key.as_str(), "acme-822b33");
        assert_eq!(key.namespace("shop"), "acme-822b33-shop");
        assert_eq!(key.namespace(&"n".repeat(51)), format!("acme-822b33-{}", "n".repeat(51)));
        assert_eq!(key.namespace(&"n".repeat(52)), format!("acme-822b33-{}-dc814", "n".repeat(45)));
    }

    #[test]
    fn every_namespace_name_is_valid_and_leads_back_to_its_key() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let key = PairKey::of(&"k".repeat(random.usize(1..=MAX_NAME)));
            let original: String =
                (0..random.usize(1..=MAX_LABEL)).map(|_| random.lowercase()).collect();
            let copy = key.namespace(&original);
            assert!(copy.len() <= MAX_LABEL && is_dns_label(&copy), "{copy}");
            assert!(
                PairKey::candidates(&copy).any(|candidate| candidate == key.as_str()),
                "{copy}"
            );
        }
    }
}

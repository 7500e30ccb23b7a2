//! How keys are named in lists.

use std::borrow::Cow;

/// An annotation's domain may have capitals, which a controller may overlook.
pub(super) fn with_plain_domain(key: &str) -> Cow<'_, str> {
    match key.split_once('/') {
        Some((domain, name)) if domain.contains(char::is_uppercase) => {
            format!("{}/{name}", domain.to_lowercase()).into()
        }
        _ => key.into(),
    }
}

/// One `*` in the pattern stands for any text.
pub(crate) fn matches(pattern: &str, key: &str) -> bool {
    match pattern.split_once(['*']) {
        Some((start, end)) => key.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => pattern == key,
    }
}

pub(super) fn is_listed(patterns: &[&str], key: &str) -> bool {
    patterns.iter().any(|pattern| matches(pattern, key))
}

/// Whether the key's prefix, or else the key, is one of `domains` or lies below one.
pub(super) fn is_in(domains: &[&str], key: &str) -> bool {
    let prefix = key.split_once('/').map_or(key, |(prefix, _)| prefix);
    let is_within = |domain: &&str| {
        prefix.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    };
    domains.iter().any(is_within)
}

use std::{borrow::Cow, fmt, sync::Arc};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::{Error, Printable};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

pub(crate) fn escape(text: &str) -> impl fmt::Display {
    utf8_percent_encode(text, ESCAPED)
}

/// A type of object, as an API server serves it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Resource {
    pub group: Cow<'static, str>,
    pub version: Cow<'static, str>,
    pub plural: Cow<'static, str>,
    pub kind: Cow<'static, str>,
}

impl Resource {
    pub const fn of<K: k8s_openapi::Resource>() -> Self {
        Self {
            group: Cow::Borrowed(K::GROUP),
            version: Cow::Borrowed(K::VERSION),
            plural: Cow::Borrowed(K::URL_PATH_SEGMENT),
            kind: Cow::Borrowed(K::KIND),
        }
    }

    pub fn api_version(&self) -> String {
        if self.group.is_empty() { self.version.to_string() } else { format!("{}/{}", self.group, self.version) }
    }

    /// An empty `namespace` means all of them, or none.
    pub(crate) fn collection_path(&self, namespace: &str) -> Result<String, Error> {
        let root = if self.group.is_empty() { "api" } else { "apis" };
        let scope = if namespace.is_empty() { String::new() } else { format!("/namespaces/{}", segment(namespace)?) };
        Ok(format!("/{root}/{}{scope}/{}", self.api_version(), self.plural))
    }

    pub(crate) fn object_path(&self, key: &Key) -> Result<String, Error> {
        Ok(format!("{}/{}", self.collection_path(key.namespace())?, segment(key.name())?))
    }
}

/// A name can come from a tenant, and must never lead to another path.
fn segment(name: &str) -> Result<impl fmt::Display, Error> {
    if matches!(name, "" | "." | "..") || name.contains('/') { Err(Error::BadName) } else { Ok(escape(name)) }
}

/// Where an object is: its namespace, empty if it has none, and its name. Keys sort by namespace.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key(Arc<str>);

impl Key {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self([namespace, name].join("/").into())
    }

    pub fn global(name: &str) -> Self {
        Self::new("", name)
    }

    pub fn namespace(&self) -> &str {
        self.0.split_once('/').map_or("", |(namespace, _)| namespace)
    }

    pub fn name(&self) -> &str {
        self.0.split_once('/').map_or("", |(_, name)| name)
    }

    /// `namespace/name`, or `/name`.
    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}

impl std::borrow::Borrow<str> for Key {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Printable(self.0.trim_start_matches('/')).fmt(f)
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::{coordination::v1::Lease, core::v1::Pod};

    use super::*;

    #[test]
    fn a_name_never_leaves_its_path_segment() {
        let path = |namespace, name| Resource::of::<Pod>().object_path(&Key::new(namespace, name)).ok();
        assert_eq!(path("shop", "web.1").unwrap(), "/api/v1/namespaces/shop/pods/web.1");
        assert_eq!(path("shop", "a?b#c %").unwrap(), "/api/v1/namespaces/shop/pods/a%3Fb%23c%20%25");
        for (namespace, name) in [("shop", ".."), ("..", "web"), ("shop", ""), ("shop", "../../secrets/x")] {
            assert_eq!(path(namespace, name), None);
        }
        assert_eq!(Resource::of::<Lease>().collection_path("").unwrap(), "/apis/coordination.k8s.io/v1/leases");
    }
}

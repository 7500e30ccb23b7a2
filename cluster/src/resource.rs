use std::{borrow::Cow, collections::BTreeMap, fmt, sync::Arc};

use parking_lot::{Mutex, RwLock};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};

use crate::{Error, Printable};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
const USUAL_PATH_BYTES: usize = 160;

pub(crate) fn escape(text: &str) -> PercentEncode<'_> {
    utf8_percent_encode(text, ESCAPED)
}

/// A type of object, as an API server serves it.
#[derive(Debug, Clone)]
pub struct Resource {
    pub group: Cow<'static, str>,
    pub kind: Cow<'static, str>,
    /// Of a custom resource, this and the plural are guesses. See [`Self::served`].
    pub version: Cow<'static, str>,
    pub plural: Cow<'static, str>,
    /// Set for a custom resource, which may come, change and go.
    discovered: Option<&'static RwLock<Option<Served>>>,
    is_optional: bool,
}

/// How a custom resource is served now.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Served {
    pub version: String,
    pub plural: String,
    pub short_names: Vec<String>,
    pub has_status: bool,
}

impl PartialEq for Resource {
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind && self.group == other.group
    }
}

impl Eq for Resource {}

impl Resource {
    pub const fn of<K: k8s_openapi::Resource>() -> Self {
        Self::new(K::GROUP, K::VERSION, K::URL_PATH_SEGMENT, K::KIND)
    }

    pub const fn new(
        group: &'static str,
        version: &'static str,
        plural: &'static str,
        kind: &'static str,
    ) -> Self {
        Self {
            group: Cow::Borrowed(group),
            version: Cow::Borrowed(version),
            plural: Cow::Borrowed(plural),
            kind: Cow::Borrowed(kind),
            discovered: None,
            is_optional: false,
        }
    }

    /// A built-in resource that a server may be too old for, or may not let Sublet read.
    #[doc(hidden)]
    #[must_use]
    pub const fn optional(mut self) -> Self {
        self.is_optional = true;
        self
    }

    #[doc(hidden)]
    pub fn is_optional(&self) -> bool {
        self.is_optional
    }

    /// All else goes on while it cannot be watched.
    #[doc(hidden)]
    pub fn may_be_missing(&self) -> bool {
        self.is_custom() || self.is_optional
    }

    /// The one value for this kind in `scope`, so that every client there speaks the version that
    /// was discovered.
    pub fn custom(scope: &str, group: &str, kind: &str) -> &'static Self {
        static KNOWN: Mutex<BTreeMap<[String; 3], &'static Resource>> = Mutex::new(BTreeMap::new());
        KNOWN.lock().entry([scope, group, kind].map(Into::into)).or_insert_with(|| {
            let guessed = kube::core::ApiResource::from_gvk(&kube::core::GroupVersionKind::gvk(
                group, "v1", kind,
            ));
            let version = guessed.version.into();
            let plural = guessed.plural.into();
            let discovered = Some(&*Box::leak(Box::default()));
            Box::leak(Box::new(Self {
                group: guessed.group.into(),
                kind: guessed.kind.into(),
                version,
                plural,
                discovered,
                is_optional: false,
            }))
        })
    }

    pub fn is_custom(&self) -> bool {
        self.discovered.is_some()
    }

    /// `None` for a built-in resource, and for a custom one that has not been discovered.
    pub fn served(&self) -> Option<Served> {
        self.discovered?.read().clone()
    }

    pub(crate) fn set_served(&self, served: Served) {
        self.discovered.inspect(|cell| *cell.write() = Some(served));
    }

    /// Such as `pods`, or `certificates.cert-manager.io`.
    pub fn qualified_plural(&self) -> String {
        let plural = self.served().map_or_else(|| self.plural.to_string(), |served| served.plural);
        if self.group.is_empty() { plural } else { format!("{plural}.{}", self.group) }
    }

    pub fn api_version(&self) -> String {
        let version =
            self.served().map_or_else(|| self.version.to_string(), |served| served.version);
        if self.group.is_empty() { version } else { format!("{}/{version}", self.group) }
    }

    /// A resource that is only to be listed, with nothing discovered.
    pub fn named(group: &str, version: &str, plural: &str) -> Result<Self, Error> {
        let [group, version, plural] = [group, version, plural]
            .map(|part| segment(part).map(|part| Cow::Owned(part.to_string())));
        Ok(Self {
            group: group?,
            version: version?,
            plural: plural?,
            kind: "".into(),
            discovered: None,
            is_optional: false,
        })
    }

    /// An empty `namespace` means all of them, or none.
    pub(crate) fn collection_path(&self, namespace: &str) -> Result<String, Error> {
        let served = self.served();
        let [version, plural]: [&str; 2] = served
            .as_ref()
            .map_or([&self.version, &self.plural], |served| [&served.version, &served.plural]);
        let mut path = String::with_capacity(USUAL_PATH_BYTES);
        path.extend([
            if self.group.is_empty() { "/api" } else { "/apis/" },
            &self.group,
            "/",
            version,
        ]);
        if !namespace.is_empty() {
            path.push_str("/namespaces/");
            path.extend(segment(namespace)?);
        }
        path.extend(["/", plural]);
        Ok(path)
    }

    pub(crate) fn object_path(&self, key: &Key) -> Result<String, Error> {
        let mut path = self.collection_path(key.namespace())? + "/";
        path.extend(segment(key.name())?);
        Ok(path)
    }
}

/// A name can come from a tenant, and must never lead to another path.
fn segment(name: &str) -> Result<PercentEncode<'_>, Error> {
    if matches!(name, "" | "." | "..") || name.contains('/') {
        Err(Error::BadName)
    } else {
        Ok(escape(name))
    }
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
    #[doc(hidden)]
    pub fn as_str(&self) -> &str {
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
        let path =
            |namespace, name| Resource::of::<Pod>().object_path(&Key::new(namespace, name)).ok();
        assert_eq!(path("shop", "web.1").unwrap(), "/api/v1/namespaces/shop/pods/web.1");
        assert_eq!(
            path("shop", "a?b#c %").unwrap(),
            "/api/v1/namespaces/shop/pods/a%3Fb%23c%20%25"
        );
        for (namespace, name) in
            [("shop", ".."), ("..", "web"), ("shop", ""), ("shop", "../../secrets/x")]
        {
            assert_eq!(path(namespace, name), None);
        }
        assert_eq!(
            Resource::of::<Lease>().collection_path("").unwrap(),
            "/apis/coordination.k8s.io/v1/leases"
        );
    }
}

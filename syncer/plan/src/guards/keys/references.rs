//! Annotations whose values name objects, namespaces or hosts.

use serde_json::Value;
use sublet_cluster::Key;
use sublet_config::Allow;

use super::pattern::{matches, with_plain_domain};
use crate::{
    Settings, Side,
    guards::domains,
    json::{entries, text},
    marks,
};

#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// `name` or `namespace/name` of an object of this kind.
    Object(&'static str),
    /// Likewise, of the kind that has the annotation.
    Source,
    Hosts,
    /// A regular expression, which could match any host.
    HostPattern,
    /// Its host may be a Service's name in cluster DNS.
    Url,
    /// A list of `namespace-name@kubernetescrd`.
    TraefikObjects,
    /// A list of regular expressions.
    Namespaces,
    NamespaceSelector,
}

const FORMS: &[(&str, Form)] = &[
    ("nginx.ingress.kubernetes.io/*-secret", Form::Object("Secret")),
    ("nginx.org/*-secret", Form::Object("Secret")),
    ("nginx.com/jwt-key", Form::Object("Secret")),
    ("haproxy.org/auth-secret", Form::Object("Secret")),
    ("haproxy.org/server-ca", Form::Object("Secret")),
    ("haproxy.org/server-crt", Form::Object("Secret")),
    ("haproxy-ingress.github.io/*-secret", Form::Object("Secret")),
    ("ingress.kubernetes.io/*-secret", Form::Object("Secret")),
    ("konghq.com/client-cert", Form::Object("Secret")),
    ("nginx.ingress.kubernetes.io/auth-proxy-set-headers", Form::Object("ConfigMap")),
    ("nginx.ingress.kubernetes.io/custom-headers", Form::Object("ConfigMap")),
    ("nginx.ingress.kubernetes.io/fastcgi-params-configmap", Form::Object("ConfigMap")),
    ("nginx.ingress.kubernetes.io/default-backend", Form::Object("Service")),
    ("reflector.v1.k8s.emberstack.com/reflects", Form::Source),
    ("replicator.v1.mittwald.de/replicate-from", Form::Source),
    ("*/server-alias", Form::Hosts),
    ("*/redirect-from", Form::Hosts),
    ("*/server-alias-regex", Form::HostPattern),
    ("*/redirect-from-regex", Form::HostPattern),
    ("konghq.com/host-aliases", Form::Hosts),
    ("konghq.com/snis", Form::Hosts),
    ("external-dns.alpha.kubernetes.io/*hostname", Form::Hosts),
    ("*/auth-url", Form::Url),
    ("nginx.ingress.kubernetes.io/mirror-target", Form::Url),
    ("traefik.ingress.kubernetes.io/router.middlewares", Form::TraefikObjects),
    ("traefik.ingress.kubernetes.io/router.tls.options", Form::TraefikObjects),
    ("traefik.ingress.kubernetes.io/service.serverstransport", Form::TraefikObjects),
    ("reflector.v1.k8s.emberstack.com/*-namespaces", Form::Namespaces),
    ("replicator.v1.mittwald.de/*-namespaces", Form::Namespaces),
    ("replicator.v1.mittwald.de/replicate-to", Form::Namespaces),
    ("reflector.v1.k8s.emberstack.com/*-selector", Form::NamespaceSelector),
    ("replicator.v1.mittwald.de/replicate-to-matching", Form::NamespaceSelector),
    ("kubed.appscode.com/sync", Form::NamespaceSelector),
];

const REFLECTION: &str = "reflector.v1.k8s.emberstack.com/reflection-allowed";

fn form_of(key: &str) -> Option<Form> {
    let key = &with_plain_domain(key);
    FORMS.iter().find(|(pattern, _)| matches(pattern, key)).map(|(_, form)| *form)
}

fn list(value: &str) -> impl Iterator<Item = &str> {
    value.split([',', ' ', '\n']).filter(|entry| !entry.is_empty())
}

fn is_name(text: &str) -> bool {
    let is_allowed = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.');
    !text.is_empty() && text.bytes().all(is_allowed)
}

/// A URL's scheme, its host, and what follows that. `None` if it could mean something else to a
/// controller, or break out of the controller's config file.
fn split_url(url: &str) -> Option<[&str; 3]> {
    let is_safe = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~:/?=&%$+,".contains(&byte);
    let (scheme, rest) = url.split_once("://")?;
    let (authority, _) = rest.split_once('/').unwrap_or((rest, ""));
    let (host, port) = authority.split_once(':').unwrap_or((authority, ""));
    let is_clear = matches!(scheme, "http" | "https")
        && url.bytes().all(is_safe)
        && (host == "$host" || is_name(host))
        && port.bytes().all(|byte| byte.is_ascii_digit());
    is_clear.then(|| [scheme, host, &rest[host.len()..]])
}

/// A host's Service name, its namespace, and the rest, which starts with `svc`.
fn split_service(host: &str) -> Option<[&str; 3]> {
    let mut labels = host.splitn(3, '.');
    let parts = [labels.next()?, labels.next()?, labels.next()?];
    (parts[2] == "svc" || parts[2].starts_with("svc.")).then_some(parts)
}

/// Whether the annotation asks a login server at one of the pair's own hosts, which anyone could
/// call.
pub(super) fn is_own_login(key: &str, url: &str, allow: &Allow) -> bool {
    let is_own = |[_, host, _]: [&str; 3]| match host {
        "$host" => !allow.domains.contains("*"),
        _ => domains::is_named(host, allow),
    };
    key.ends_with("/auth-url") && split_url(url).is_some_and(is_own)
}

/// Rewrites the references of an original, or checks that those of a copy have been.
pub(super) struct Translator<'a> {
    pub kind: &'a str,
    /// Whose names the values have.
    pub side: Side,
    pub settings: &'a Settings,
}

impl Translator<'_> {
    /// `None` if the annotation is no reference.
    pub(super) fn translate(&self, key: &str, value: &str) -> Option<Result<String, String>> {
        let each = |entry: &dyn Fn(&str) -> Result<String, String>| {
            Ok(list(value).map(entry).collect::<Result<Vec<_>, String>>()?.join(","))
        };
        Some(match form_of(key)? {
            Form::Object(kind) => self.object(kind, value),
            Form::Source => self.object(self.kind, value),
            Form::Hosts => list(value)
                .try_for_each(|host| domains::check(host, &self.settings.allow))
                .map(|()| value.into()),
            Form::HostPattern if self.settings.allow.domains.contains("*") => Ok(value.into()),
            Form::HostPattern => {
                Err("a pattern needs \"*\" in the pair's setting allow.domains".into())
            }
            Form::Url => self.url(value),
            Form::TraefikObjects => each(&|name| self.traefik_object(name)),
            Form::Namespaces => each(&|pattern| self.namespaces(pattern)),
            Form::NamespaceSelector => Ok(self.selector(value)),
        })
    }

    fn namespace(&self, name: &str) -> Result<String, String> {
        match self.side {
            Side::Tenant if is_name(name) => Ok(self.settings.key.namespace(name)),
            Side::Super if self.settings.key.has_namespace(name) => Ok(name.into()),
            _ => Err(format!("{name:?} is none of the tenant's namespaces")),
        }
    }

    /// For text that starts with a namespace's name, and does not say where that ends.
    fn prefixed(&self, text: &str) -> Result<String, String> {
        match self.side {
            Side::Tenant => Ok(format!("{}-{text}", self.settings.key)),
            Side::Super => self.namespace(text),
        }
    }

    fn object(&self, kind: &str, reference: &str) -> Result<String, String> {
        let (namespace, name) = reference.split_once('/').unzip();
        let name = name.unwrap_or(reference);
        if !is_name(name) {
            return Err(format!("{reference:?} is not a {kind}'s name, or its namespace and name"));
        }
        let name = match self.side {
            Side::Tenant => self.settings.reserved.copy_name(kind, name),
            Side::Super => name.into(),
        };
        match namespace {
            Some(namespace) => Ok(format!("{}/{name}", self.namespace(namespace)?)),
            None => Ok(name.into()),
        }
    }

    fn url(&self, url: &str) -> Result<String, String> {
        let Some([scheme, host, rest]) = split_url(url) else {
            let may_name_service = url.to_ascii_lowercase().contains("svc");
            let unclear = || format!("{url:?} is not a plain http or https URL");
            return if may_name_service { Err(unclear()) } else { Ok(url.into()) };
        };
        let Some([name, namespace, domain]) = split_service(host) else { return Ok(url.into()) };
        Ok(format!("{scheme}://{name}.{}.{domain}{rest}", self.namespace(namespace)?))
    }

    /// Those of other providers, such as `@file`, are what super's operator has defined for all.
    fn traefik_object(&self, name: &str) -> Result<String, String> {
        match name.split_once('@') {
            Some((_, provider)) if !provider.starts_with("kubernetes") => Ok(name.into()),
            _ => self.prefixed(name),
        }
    }

    /// With no group, no alternative and no quantifier at its start, a pattern cannot undo a prefix.
    fn namespaces(&self, pattern: &str) -> Result<String, String> {
        let bare = pattern.trim_start_matches('^').trim_end_matches('$');
        if is_name(bare) && !bare.contains('.') {
            return self.namespace(bare);
        }
        let is_simple = |byte: u8| byte.is_ascii_alphanumeric() || b"-.*+?[]".contains(&byte);
        if !bare.bytes().all(is_simple) || bare.starts_with(['*', '+', '?']) {
            return Err(format!(
                "the pattern {pattern:?} cannot be kept to the tenant's namespaces"
            ));
        }
        self.prefixed(bare)
    }

    fn selector(&self, selector: &str) -> String {
        let own = format!("{}={}", marks::CLUSTER, self.settings.key);
        match selector.trim() {
            "" | "true" => own,
            confined if confined.rsplit(',').next() == Some(&own) => selector.into(),
            terms => format!("{terms},{own}"),
        }
    }
}

/// Reflector takes no list of namespaces to mean all of super's.
pub(super) fn confine_reflection(annotations: &mut Value, settings: &Settings) {
    if annotations[REFLECTION].is_null() {
        return;
    }
    let limits = ["-namespaces", "-namespaces-selector"].map(|end| format!("{REFLECTION}{end}"));
    if limits.iter().all(|key| text(&annotations[key]).is_empty()) {
        crate::json::set(annotations, &limits[0], format!("{}-.*", settings.key));
    }
}

fn with_forms(object: &Value) -> impl Iterator<Item = (Form, &str)> {
    let annotations = entries(&object["metadata"]["annotations"]);
    annotations.filter_map(|(key, value)| Some((form_of(key)?, text(value))))
}

/// The kinds and keys of the objects that the annotations name, on the side whose names they have.
pub(crate) fn objects(object: &Value, namespace: &str) -> Vec<(&'static str, Key)> {
    let named = |(form, value): (Form, &str)| match form {
        Form::Object(kind) => {
            let (namespace, name) = value.split_once('/').unwrap_or((namespace, value));
            Some((kind, Key::new(namespace, name)))
        }
        Form::Url => {
            let [name, namespace, _] = split_service(split_url(value)?[1])?;
            Some(("Service", Key::new(namespace, name)))
        }
        _ => None,
    };
    with_forms(object).filter_map(named).collect()
}

/// The hosts that the annotations add.
pub(crate) fn hosts(object: &Value) -> impl Iterator<Item = &str> {
    with_forms(object).filter(|(form, _)| *form == Form::Hosts).flat_map(|(_, value)| list(value))
}

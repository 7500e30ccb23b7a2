//! What a URL of the metrics API asks for.

use http::{StatusCode, Uri};
use serde_json::{Value, json};
use sublet_cluster::Selector;
use sublet_syncer::POD_METRICS;

use crate::{endpoint::Refusal, pods::is_name};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Of {
    Pods,
    Nodes,
}

impl Of {
    pub(super) fn plural(self) -> &'static str {
        if self == Self::Pods { "pods" } else { "nodes" }
    }

    pub(super) fn kind(self) -> &'static str {
        if self == Self::Pods { "PodMetrics" } else { "NodeMetrics" }
    }
}

#[derive(Debug)]
pub(super) struct Query {
    pub of: Of,
    /// Picks the tenant's own objects, by the name too.
    pub selector: Selector,
    name: Option<String>,
}

/// The selector that matches what both of these do.
pub(super) fn both(one: &str, other: &str) -> String {
    let comma = if one.is_empty() || other.trim().is_empty() { "" } else { "," };
    format!("{one}{comma}{}", other.trim())
}

impl Query {
    /// `None` asks what the API has.
    pub(super) fn of(uri: &Uri) -> Result<Option<Self>, Refusal> {
        let unknown = || Refusal::not_found("the server could not find the requested resource");
        let rest = uri
            .path()
            .strip_prefix(&format!("/apis/{}", POD_METRICS.api_version()))
            .ok_or_else(unknown)?;
        let segments: Vec<_> = rest.trim_end_matches('/').split('/').collect();
        let (of, namespace, name) = match *segments {
            [""] => return Ok(None),
            ["", "pods"] => (Of::Pods, "", None),
            ["", "namespaces", namespace, "pods"] => (Of::Pods, namespace, None),
            ["", "namespaces", namespace, "pods", name] => (Of::Pods, namespace, Some(name)),
            ["", "nodes"] => (Of::Nodes, "", None),
            ["", "nodes", name] => (Of::Nodes, "", Some(name)),
            _ => return Err(unknown()),
        };
        if !segments[1..].iter().all(|segment| is_name(segment)) {
            return Err(unknown());
        }
        let option = |wanted: &str| {
            let mut options = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
            options
                .find(|(name, _)| name == wanted)
                .map(|(_, value)| value.into_owned())
                .unwrap_or_default()
        };
        if matches!(&*option("watch"), "true" | "1") {
            return Err(Refusal::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "resource metrics cannot be watched",
            ));
        }
        let selector = Selector {
            namespace: namespace.into(),
            labels: option("labelSelector"),
            fields: String::new(),
        };
        let mut query = Self { of, selector, name: name.map(Into::into) };
        query.selector.fields = both(&query.name_field(), &option("fieldSelector"));
        Ok(Some(query))
    }

    /// The field selector for its name; empty for a list.
    pub(super) fn name_field(&self) -> String {
        self.name.as_ref().map(|name| format!("metadata.name={name}")).unwrap_or_default()
    }

    /// What the caller must be allowed.
    pub(super) fn attributes(&self) -> Value {
        json!({
            "verb": if self.name.is_some() { "get" } else { "list" }, "name": self.name,
            "group": POD_METRICS.group, "version": POD_METRICS.version,
            "resource": self.of.plural(), "namespace": self.selector.namespace,
        })
    }

    pub(super) fn answer(&self, mut items: Vec<Value>) -> Result<Value, Refusal> {
        let Some(name) = &self.name else {
            let kind = format!("{}List", self.of.kind());
            return Ok(json!({
                "apiVersion": POD_METRICS.api_version(), "kind": kind,
                "metadata": {}, "items": items,
            }));
        };
        items
            .pop()
            .ok_or_else(|| Refusal::not_found(format!("{} {name:?} not found", self.of.kind())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_gives_what_to_select_and_what_to_ask_the_tenant() {
        for (rest, expected) in [
            ("?timeout=32s", "discovery"),
            ("/pods?labelSelector=app%3Dweb", r#""list" Pods  [app=web] []"#),
            (
                "/namespaces/shop/pods?fieldSelector=a%3Db&labelSelector=",
                r#""list" Pods shop [] [a=b]"#,
            ),
            (
                "/namespaces/shop/pods/web?fieldSelector=a%3Db",
                r#""get" Pods shop [] [metadata.name=web,a=b]"#,
            ),
            ("/nodes/n1", r#""get" Nodes  [] [metadata.name=n1]"#),
            ("/pods?watch=true", "405"),
            ("/namespaces//pods", "404"),
            ("/nodes/a,b=c", "404"),
            ("/secrets", "404"),
            ("0/pods", "404"),
        ] {
            let found =
                match Query::of(&format!("/apis/metrics.k8s.io/v1beta1{rest}").parse().unwrap()) {
                    Ok(None) => "discovery".into(),
                    Ok(Some(query)) => {
                        let Selector { namespace, labels, fields } = &query.selector;
                        format!(
                            "{} {:?} {namespace} [{labels}] [{fields}]",
                            query.attributes()["verb"],
                            query.of
                        )
                    }
                    Err(refusal) => refusal.code.as_str().into(),
                };
            assert_eq!(found, expected, "{rest}");
        }
    }

    /// What is selected lies within what the caller is checked for.
    #[test]
    fn fuzz_metrics_url() {
        bolero::check!(name = "metrics_url").with_iterations(0).for_each(|bytes: &[u8]| {
            let Ok(uri) = Uri::try_from(bytes) else { return };
            let Ok(Some(query)) = Query::of(&uri) else { return };
            let Selector { namespace, fields, .. } = &query.selector;
            assert!(namespace.is_empty() || is_name(namespace), "{namespace}");
            if query.name.is_some() {
                assert_eq!(fields.split(',').next(), Some(&*query.name_field()));
            }
        });
    }
}

//! Whether a super offers its tenants the classes that their claims and Ingresses need.

use k8s_openapi::api::{networking::v1::IngressClass, storage::v1::StorageClass};
use serde_json::Value;
use sublet_cluster::{Client, Object, Resource, Selector};
use sublet_config::Pair;
use sublet_syncer::PUBLIC_LABEL;

const DEFAULT_CLASS: &str = "storageclass.kubernetes.io/is-default-class";

pub(super) async fn probe(client: &Client, pairs: &[&Pair]) -> Vec<String> {
    let is_synced = |kind: &str| {
        pairs.is_empty() || pairs.iter().any(|pair| !pair.kinds.disabled.contains(kind))
    };
    let mut warnings = Vec::new();
    if is_synced("PersistentVolumeClaim")
        && let Some(classes) = list(client, &Resource::of::<StorageClass>()).await
    {
        warnings.extend(of_storage(&classes));
    }
    if is_synced("Ingress")
        && let Some(classes) = list(client, &Resource::of::<IngressClass>()).await
        && !classes.is_empty()
        && !classes.iter().any(is_public)
    {
        let cure = how_to_offer("ingressclass", classes.first());
        warnings.push(format!("no IngressClass is public, so no Ingress is published. {cure}"));
    }
    warnings
}

async fn list(client: &Client, resource: &Resource) -> Option<Vec<Value>> {
    let mut classes = Vec::new();
    let each = |class: Result<Object<()>, _>| classes.extend(class.and_then(|class| class.json()));
    client.list(resource, &Selector::default(), each).await.ok()?;
    Some(classes)
}

fn is_public(class: &Value) -> bool {
    class["metadata"]["labels"][PUBLIC_LABEL] == "true"
}

fn of_storage(classes: &[Value]) -> Option<String> {
    let is_default = |class: &&Value| class["metadata"]["annotations"][DEFAULT_CLASS] == "true";
    let default = classes.iter().find(is_default);
    if !classes.iter().any(is_public) {
        let cure = how_to_offer("storageclass", default.or(classes.first()));
        return Some(format!("no StorageClass is public, so every claim waits. {cure}"));
    }
    (!classes.iter().filter(is_default).any(is_public)).then(|| {
        format!(
            "no public StorageClass is the default, so a claim that names none waits. Give one \
             class both the label {PUBLIC_LABEL}=true and the annotation {DEFAULT_CLASS}=true"
        )
    })
}

fn how_to_offer(kind: &str, class: Option<&Value>) -> String {
    let name = class.and_then(|class| class["metadata"]["name"].as_str()).unwrap_or("NAME");
    format!("Run `kubectl label {kind}/{name} {PUBLIC_LABEL}=true`")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn claims_need_a_class_that_is_both_public_and_the_default() {
        let class = |name: &str, is_public: bool, is_default: bool| {
            let labels = json!({PUBLIC_LABEL: is_public.to_string()});
            let annotations = json!({DEFAULT_CLASS: is_default.to_string()});
            json!({"metadata": {"name": name, "labels": labels, "annotations": annotations}})
        };
        for (classes, expected) in [
            (vec![], "storageclass/NAME"),
            (vec![class("a", false, false), class("b", false, true)], "storageclass/b "),
            (vec![class("a", true, false), class("b", false, true)], "is the default"),
        ] {
            assert!(of_storage(&classes).unwrap().contains(expected), "{classes:?}");
        }
        assert_eq!(of_storage(&[class("a", false, true), class("b", true, true)]), None);
    }
}

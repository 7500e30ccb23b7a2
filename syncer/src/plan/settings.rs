//! A pair's settings, and the mapping between the tenant's names and super's.

use sublet_cluster::Key;
use sublet_config::{Allow, PairKey, PodSecurity, Reserved, TOKEN_PREFIX};

use super::{
    Item, Object,
    marks::{CLUSTER, Marks},
};

pub(crate) struct Settings {
    pub name: String,
    pub key: PairKey,
    pub reserved: Reserved,
    pub pod_security: PodSecurity,
    pub allow: Allow,
}

impl Settings {
    pub(crate) fn of(pair: &sublet_config::Pair, super_: &sublet_config::Super) -> Self {
        Self {
            name: pair.name.clone(),
            key: pair.key.clone(),
            reserved: super_.reserved.clone(),
            pod_security: pair.pod_security,
            allow: pair.allow.clone(),
        }
    }

    /// How `sublet adopt` and `sublet purge` name an item.
    pub(crate) fn command_target(&self, item: &Item) -> String {
        format!("{} {}/{} -n {}", self.name, item.kind.to_lowercase(), item.key.name(), item.key.namespace())
    }

    pub(crate) fn copy_key(&self, kind: &str, original: &Key) -> Key {
        Key::new(&self.key.namespace(original.namespace()), &self.reserved.copy_name(kind, original.name()))
    }

    pub(crate) fn namespace_key(&self, original: &str) -> Key {
        Key::global(&self.key.namespace(original))
    }

    /// The object's marks, if they are this pair's and name this namespace of the tenant (rule 1).
    pub(crate) fn owns<'a>(&self, object: &'a Object, namespace: &str) -> Option<&'a Marks> {
        object
            .summary
            .marks
            .as_ref()
            .filter(|marks| *marks.cluster == *self.key.as_str() && *marks.namespace == *namespace)
    }

    /// Whether super's watches select the object.
    pub(crate) fn is_selected(&self, object: &Object) -> bool {
        object.json().is_ok_and(|json| json["metadata"]["labels"][CLUSTER] == self.key.as_str())
    }

    /// A message that super wrote about `copy`, in the tenant's names.
    pub(crate) fn translate(&self, message: &str, copy: &Object) -> String {
        let Some(marks) = &copy.summary.marks else { return message.to_owned() };
        self.rename(&message.replace(&*copy.uid, &marks.uid), &marks.namespace)
    }

    /// Undoes the renaming of the tenant's `namespace`, and of reserved names.
    pub(crate) fn rename(&self, message: &str, namespace: &str) -> String {
        let mut text = message.replace(&self.key.namespace(namespace), namespace);
        for name in self.reserved.names().chain([TOKEN_PREFIX]) {
            text = text.replace(&format!("tenant-{name}"), name);
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::plan::fixture::{copy_of, object, original, settings};

    #[test]
    fn messages_reach_the_tenant_in_its_own_names() {
        let copy = object(&copy_of(&original("web", json!({}))));
        let said = r#"pod acme-822b33-shop/web(copy-of-uid-web): no "tenant-kube-root-ca.crt", "tenant-tenant-kube-root-ca.crt""#;
        let heard = r#"pod shop/web(uid-web): no "kube-root-ca.crt", "tenant-kube-root-ca.crt""#;
        assert_eq!(settings().translate(said, &copy), heard);
    }
}

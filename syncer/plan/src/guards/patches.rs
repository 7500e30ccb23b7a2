//! What the operator forces. It is applied to an original as it is read, so every guard and
//! comparison sees it.

use serde_json::{Map, Value};
use sublet_config::Patch;

use super::selectors;
use crate::{
    Settings,
    json::{apply, visit},
};

/// Whether any patch may set this field of a pod's spec, or a part of it. What the tenant says of
/// nodes and classes must not give such a field another meaning.
pub(crate) fn may_force(settings: &Settings, field: &[&str]) -> bool {
    let is_merged = |merge: &Map<String, Value>| {
        let spec = merge.get("spec").unwrap_or(&Value::Null);
        !field.iter().fold(spec, |value, name| &value[name]).is_null()
    };
    let is_replaced = |path: &str| {
        let mut names = path.split('.').zip(["spec"].iter().chain(field));
        names.all(|(written, name)| written == "*" || written == *name)
    };
    settings.kinds.patches.iter().filter(|patch| patch.kind == "Pod").any(|patch| {
        patch.merge.iter().any(is_merged)
            || patch.replace.iter().any(|it| is_replaced(it.path.as_str()))
    })
}

pub fn force(original: &mut Value, kind: &str, patches: &[Patch]) {
    for patch in patches.iter().filter(|patch| patch.kind == kind) {
        if !serde_json::to_value(&patch.selector)
            .is_ok_and(|selector| selectors::matches(&selector, &original["metadata"]["labels"]))
        {
            continue;
        }
        patch.merge.iter().for_each(|merge| apply(original, &Value::Object(merge.clone())));
        for replacement in &patch.replace {
            visit(original, replacement.path.as_str(), &mut |value| {
                if let Value::String(text) = value {
                    *text = replacement.apply(text);
                }
            });
        }
    }
}

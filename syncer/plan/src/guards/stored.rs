//! Compares what super stored with what was sent. An API server drops a field that it does not
//! know, or whose feature is off, and says nothing (rule 13).

use std::collections::BTreeMap;

use serde_json::Value;
use sublet_cluster::{Verb, Write};

use super::first_few;
use crate::{
    json::{entries, items},
    marks,
    resources::PODS,
};

/// Every supported super stores these fields of a security context, or is the safer without.
const SETTLED_SECURITY: [&str; 16] = [
    "allowPrivilegeEscalation",
    "capabilities",
    "fsGroup",
    "fsGroupChangePolicy",
    "privileged",
    "procMount",
    "readOnlyRootFilesystem",
    "runAsGroup",
    "runAsNonRoot",
    "runAsUser",
    "seLinuxChangePolicy",
    "seLinuxOptions",
    "seccompProfile",
    "supplementalGroups",
    "sysctls",
    "windowsOptions",
];

/// What a create sends, or a patch of the object or of its ephemeral containers.
pub fn sent(write: &Write) -> Option<&Value> {
    match &write.verb {
        Verb::Create(body) => Some(body),
        Verb::Patch { subresource: None | Some("ephemeralcontainers"), patch, .. } => Some(patch),
        _ => None,
    }
}

/// The paths of the fields that a write sends and that restrict a pod or are charged to its quota,
/// if some super could drop them.
pub fn restrictions(write: &Write) -> Vec<String> {
    let (Some(pod), true) = (sent(write), super::pod_security::adds_container(write)) else {
        return Vec::new();
    };
    let spec = &pod["spec"];
    let mut paths = Vec::new();
    if entries(&spec["resources"]).any(|(_, part)| !is_empty(part)) {
        paths.push("spec.resources".to_owned());
    }
    if spec["hostUsers"] == false {
        paths.push("spec.hostUsers".into());
    }
    // It takes the place of a field that every super stores.
    if marks::annotation(pod, marks::OWN_NAME).is_some() {
        paths.push("spec.hostnameOverride".into());
    }
    paths.extend(newer_security(spec).map(|field| format!("spec.securityContext.{field}")));
    for list in ["initContainers", "containers", "ephemeralContainers"] {
        for container in items(&spec[list]) {
            let security = newer_security(container);
            paths.extend(security.map(|field| format!("spec.{list}.securityContext.{field}")));
            let mut mounts = items(&container["volumeMounts"]).iter();
            if mounts.any(|mount| mount["recursiveReadOnly"] == "Enabled") {
                paths.push(format!("spec.{list}.volumeMounts.recursiveReadOnly"));
            }
        }
    }
    paths.sort_unstable();
    paths.dedup();
    paths
}

fn newer_security(holder: &Value) -> impl Iterator<Item = &String> {
    let is_default = |value: &Value| {
        value == "Merge" || value["type"] == "RuntimeDefault" || value["type"] == "Unconfined"
    };
    entries(&holder["securityContext"])
        .filter(move |(field, value)| {
            !SETTLED_SECURITY.contains(&field.as_str()) && !is_default(value) && !is_empty(value)
        })
        .map(|(field, _)| field)
}

/// Fails if super would store the pod without one of its `restrictions`.
pub fn check_kept(restrictions: &[String], stored: &Value) -> Result<(), String> {
    let is_stored = |path: &&String| {
        !path.split('.').fold(vec![stored], |values, field| fields_named(&values, field)).is_empty()
    };
    let lost: Vec<_> = restrictions.iter().filter(|path| !is_stored(path)).cloned().collect();
    if lost.is_empty() {
        return Ok(());
    }
    Err(format!(
        "the super cluster does not store {}, without which it would be less restricted than was \
         written",
        first_few(&lost)
    ))
}

/// What the copy goes without, if super has dropped any field. Ends "Its copy goes without …".
pub fn dropped(sent: &Value, reply: &[u8]) -> Option<String> {
    let stored = &serde_json::from_slice::<Value>(reply).ok()?;
    if has_all_in_place(stored, sent) {
        return None;
    }
    let mut paths = Vec::new();
    collect_dropped(&[sent], &[stored], "", &mut paths);
    (!paths.is_empty()).then(|| {
        format!("the fields {}, which the super cluster does not store", first_few(&paths))
    })
}

/// A server leaves these out, and means the same.
fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::Bool(true) => false,
        Value::Number(number) => number.as_i64() == Some(0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.values().all(is_empty),
    }
}

/// The usual case, which takes no memory to tell.
fn has_all_in_place(stored: &Value, sent: &Value) -> bool {
    match sent {
        Value::Object(fields) => {
            fields.iter().all(|(field, sent)| has_all_in_place(&stored[field], sent))
        }
        Value::Array(items) => {
            items.iter().enumerate().all(|(index, sent)| has_all_in_place(&stored[index], sent))
        }
        _ => !stored.is_null() || is_empty(sent),
    }
}

/// The values, with each list's elements in its place.
fn flattened<'a>(values: &[&'a Value]) -> impl Iterator<Item = &'a Value> {
    values
        .iter()
        .flat_map(|value| value.as_array().map_or(std::slice::from_ref(*value), Vec::as_slice))
}

fn fields_named<'a>(values: &[&'a Value], field: &str) -> Vec<&'a Value> {
    flattened(values).filter_map(|value| value.get(field)).collect()
}

fn by_field<'a>(values: &[&'a Value]) -> BTreeMap<&'a str, Vec<&'a Value>> {
    let mut fields = BTreeMap::<_, Vec<_>>::new();
    for (field, value) in flattened(values).flat_map(entries) {
        fields.entry(field.as_str()).or_default().push(value);
    }
    fields
}

/// Admission may reorder a list or add to it, so a field counts as dropped only if no element has it.
fn collect_dropped(sent: &[&Value], stored: &[&Value], path: &str, paths: &mut Vec<String>) {
    let stored = by_field(stored);
    for (field, values) in by_field(sent) {
        let path = if path.is_empty() { field.to_owned() } else { format!("{path}.{field}") };
        match stored.get(field) {
            Some(kept) => collect_dropped(&values, kept, &path, paths),
            None if values.iter().all(|value| is_empty(value)) => {}
            None => paths.push(path),
        }
    }
}

/// Whether super's admission adds a runtime's overhead, which is charged to the quota.
pub fn may_grow(write: &Write) -> bool {
    write.resource == PODS
        && matches!(&write.verb, Verb::Create(pod) if !pod["spec"]["runtimeClassName"].is_null())
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use sublet_cluster::Key;

    use super::*;

    #[test]
    fn a_field_is_dropped_only_if_it_meant_something_and_no_element_has_it() {
        let app = json!({"name": "app", "stopSignal": "SIGINT"});
        let sent = json!({"spec": {"containers": [app], "hostPID": false, "overhead": {}}});
        for (containers, expected) in [
            (json!([app]), None),
            (json!([{"name": "injected"}, app]), None),
            (json!([{"name": "app"}]), Some("the fields spec.containers.stopSignal")),
        ] {
            let stored = json!({"spec": {"containers": containers}});
            let said = dropped(&sent, stored.to_string().as_bytes());
            assert_eq!(said.as_deref().and_then(|said| said.split(',').next()), expected);
        }
    }

    #[test]
    fn only_what_restricts_a_pod_must_be_stored() {
        let container = |part: Value| json!({"containers": [part]});
        let armored =
            |kind| container(json!({"securityContext": {"appArmorProfile": {"type": kind}}}));
        for (spec, restricts) in [
            (json!({"hostUsers": false}), true),
            (json!({"hostUsers": true}), false),
            (json!({"resources": {"limits": {"cpu": "1"}}}), true),
            (json!({"resources": {}}), false),
            (json!({"securityContext": {"supplementalGroupsPolicy": "Strict"}}), true),
            (json!({"securityContext": {"runAsNonRoot": true}}), false),
            (json!({"securityContext": {"ofALaterVersion": true}}), true),
            (armored("Localhost"), true),
            (armored("RuntimeDefault"), false),
            (container(json!({"volumeMounts": [{"recursiveReadOnly": "Enabled"}]})), true),
        ] {
            let pod = json!({"spec": spec});
            let verb = Verb::Create(pod.clone());
            let write = Write { resource: PODS.clone(), key: Key::new("shop", "web"), verb };
            let restrictions = restrictions(&write);
            assert_eq!(check_kept(&restrictions, &pod), Ok(()));
            assert_eq!(check_kept(&restrictions, &json!({})).is_err(), restricts, "{pod}");
        }
    }
}

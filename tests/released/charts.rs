//! The charts' values, and the names and selectors by which an upgrade finds what is installed.

use serde::Deserialize;
use sublet_lab::Helm;

use super::pattern::{lacking, nothing_lacks};
use crate::harness::*;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    chart: String,
    release: String,
    values: Value,
    /// Patterns, by `Kind/name`.
    renders: Value,
    #[serde(default)]
    omits: Vec<String>,
}

/// Replaces the YAML files in an object by their documents, so that a pattern can look inside.
fn unpack(object: &mut Value) {
    let Some(data) = object.get_mut("data").and_then(Value::as_object_mut) else { return };
    for (key, file) in data {
        let text = file.as_str().unwrap();
        if matches!(key.as_str(), "sublet.yaml" | "roles.yaml") {
            *file = serde_saphyr::from_multiple::<Value>(text).unwrap().into();
        }
    }
}

#[test]
fn every_value_is_accepted_and_has_its_effect() {
    let helm = Helm::offline("home").unwrap();
    let cases: Vec<Case> = serde_saphyr::from_str(include_str!("charts.yaml")).unwrap();
    let mut lacks = Vec::new();
    for (index, case) in cases.iter().enumerate() {
        let mut rendered = json!({});
        for mut object in helm.render(&case.release, &case.chart, &case.values).unwrap() {
            unpack(&mut object);
            let name = format!("{}/{}", object["kind"].as_str().unwrap(), name_of(&object));
            rendered[name] = object;
        }
        let label = format!("case {} ({})", index + 1, case.chart);
        lacks.extend(lacking(&label, &case.renders, &rendered));
        let unwanted = case.omits.iter().filter(|name| rendered.get(name).is_some());
        lacks.extend(unwanted.map(|name| format!("{label} has {name}, and did not")));
    }
    nothing_lacks(&lacks).unwrap();
}

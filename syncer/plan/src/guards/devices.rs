//! Allow-lists for what could fetch a credential or a device from super: the exception to rule 11.

use std::collections::BTreeSet;

use serde_json::Value;
use sublet_config::Allow;

use crate::json::{entries, items, text};

/// `hostPath` is left to the Pod Security level, and `csi` to the list of drivers.
const VOLUME_TYPES: &[&str] = &[
    "configMap",
    "csi",
    "downwardAPI",
    "emptyDir",
    "ephemeral",
    "hostPath",
    "image",
    "persistentVolumeClaim",
    "projected",
    "secret",
];
const PROJECTED_SOURCES: &[&str] = &["configMap", "downwardAPI", "secret", "serviceAccountToken"];

/// The ways in which a ResourceClaim's request can be met. One of an unknown form names no class.
pub(crate) fn choices(request: &Value) -> Vec<&Value> {
    let ways = entries(request).filter(|(field, _)| *field != "name");
    let of_way = |(field, way): (&String, _)| match field.as_str() {
        "exactly" => std::slice::from_ref(way),
        "firstAvailable" => items(way),
        _ => &[Value::Null],
    };
    ways.flat_map(of_way).collect()
}

/// Says what is not allowed, and which setting would allow it.
pub fn check(spec: &Value, allow: &Allow) -> Result<(), String> {
    let require =
        |what: &str, name: &str, built_in: &[&str], extra: &BTreeSet<String>, setting: &str| {
            if built_in.contains(&name) || extra.contains(name) {
                return Ok(());
            }
            Err(format!(
                "{what} {name:?} is not allowed; the pair's setting allow.{setting} would allow it"
            ))
        };
    for volume in items(&spec["volumes"]) {
        for (kind, _) in entries(volume).filter(|(field, _)| *field != "name") {
            require("volume type", kind, VOLUME_TYPES, &allow.volume_types, "volumeTypes")?;
        }
        for (source, _) in items(&volume["projected"]["sources"]).iter().flat_map(entries) {
            require(
                "projected source",
                source,
                PROJECTED_SOURCES,
                &allow.projected_sources,
                "projectedSources",
            )?;
        }
        if let Some(csi) = volume.get("csi") {
            require(
                "inline CSI driver",
                text(&csi["driver"]),
                &[],
                &allow.csi_drivers,
                "csiDrivers",
            )?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_is_not_listed_is_refused_with_the_setting_that_lists_it() {
        let volume = |source: Value| json!({"volumes": [source]});
        let mut generous = Allow::default();
        generous.volume_types.insert("nfs".into());
        generous.projected_sources.insert("podCertificate".into());
        generous.csi_drivers.insert("vault".into());
        for (spec, setting) in [
            (volume(json!({"name": "v", "nfs": {}})), "volumeTypes"),
            (
                volume(json!({"projected": {"sources": [{"secret": {}}, {"podCertificate": {}}]}})),
                "projectedSources",
            ),
            (volume(json!({"csi": {"driver": "vault"}})), "csiDrivers"),
        ] {
            assert!(check(&spec, &Allow::default()).unwrap_err().contains(setting), "{spec}");
            assert_eq!(check(&spec, &generous), Ok(()));
        }
        assert_eq!(check(&volume(json!({"name": "v", "emptyDir": {}})), &Allow::default()), Ok(()));
    }
}

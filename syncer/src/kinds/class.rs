//! StorageClasses that super has made public. Like nodes they run upward: a case's `copy` is super's class.

use serde_json::Value;
use sublet_cluster::{Key, Resource, Verb};

use super::{Flow, Kind};
use crate::{
    permissions::Permission,
    plan::{
        Case, Decision, Doubt, Finding, Item, Seen, Side, Step,
        json::{at, entries, retain, set},
        marks, merge,
    },
    resources::STORAGE_CLASSES,
};

const PUBLIC: &str = "tenancy.x-k8s.io/super.public";
/// Parameters and mount options stay in super: they can name its Secrets and servers.
const SHOWN: [&str; 5] =
    ["provisioner", "reclaimPolicy", "volumeBindingMode", "allowVolumeExpansion", "allowedTopologies"];
const IMMUTABLE: [&str; 3] = ["provisioner", "reclaimPolicy", "volumeBindingMode"];

pub(super) struct StorageClasses;

fn is_public(class: &Value) -> bool {
    class["metadata"]["labels"][PUBLIC] == "true"
}

/// The wait for a class that a new claim asks for. Any other would reach storage that is not the tenant's to use.
pub(super) fn wait_for(case: &Case<'_>, name: &str) -> Option<Step> {
    let class = case.view.object(Side::Super, &STORAGE_CLASSES, &Key::global(name));
    let what = format!("StorageClass {name:?} to be offered by the super cluster, with the label {PUBLIC}=true");
    let is_offered = class.is_some_and(|class| class.json().is_ok_and(|json| is_public(&json)));
    (!is_offered).then(|| Step::wait(Some(Item::new(StorageClasses.name(), "", name)), what))
}

fn shown(case: &Case<'_>, real: &Seen) -> Value {
    let mut class = serde_json::json!({"metadata": marks::metadata_of(&real.json)});
    let has_labels = entries(&class["metadata"]["labels"]).next().is_some();
    // A server stores an empty map as none, which would be a difference for ever.
    retain(at(&mut class, &["metadata"]), |field| field != "labels" || has_labels);
    for field in SHOWN {
        set(&mut class, field, real.json[field].clone());
    }
    marks::annotate(&mut class, marks::CLUSTER, case.settings.key.as_str());
    merge::record(&mut class);
    class
}

impl Kind for StorageClasses {
    fn name(&self) -> &'static str {
        "StorageClass"
    }

    fn resource(&self, _: Side) -> &Resource {
        &STORAGE_CLASSES
    }

    fn flow(&self) -> Flow {
        Flow::UpToAll
    }

    fn permissions(&self) -> Vec<Permission> {
        vec![Permission::new(Side::Tenant, &STORAGE_CLASSES, None, &["create", "patch", "delete"])]
    }

    fn decide(&self, case: &Case<'_>) -> Decision {
        let remove = |class: &Seen, why| Step::delete(Side::Tenant, &STORAGE_CLASSES, class, None, why);
        let step = match (case.original, case.copy.filter(|real| is_public(&real.json))) {
            (None, None) => None,
            (Some(class), _) if case.settings.owns(class, "").is_none() || class.terminating => None,
            (None, Some(real)) => {
                let create = Verb::Create(shown(case, real));
                Some(
                    Step::write(Side::Tenant, &STORAGE_CLASSES, &real.key, create, "it is public")
                        .found(Finding::Missing),
                )
            }
            (Some(class), None) if case.copy.is_some() || case.has_no_copy(&class.uid) => {
                Some(remove(class, "super no longer offers it").found(Finding::Orphan))
            }
            (Some(class), None) => Some(Step::confirm(Doubt::Copy(class.uid.clone())).found(Finding::Orphan)),
            (Some(class), Some(real)) => merge::patch(&shown(case, real), &class.json).map(|patch| {
                if IMMUTABLE.iter().any(|field| patch.get(field).is_some()) {
                    return remove(class, "super's class was made anew, so this one is too");
                }
                Step::patch(Side::Tenant, &STORAGE_CLASSES, class, None, patch, "it differs from super's")
            }),
        };
        step.into_iter().map(Step::upward).collect()
    }
}

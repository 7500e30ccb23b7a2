//! Every place where a pod names another object.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::fields::account;
use crate::{
    Decoded, Reference, Settings,
    json::{find, items, select, set, take, text, visit},
    kinds::token::names as token,
};

pub(super) const CONTAINERS: [&str; 3] = ["initContainers", "containers", "ephemeralContainers"];

/// The path of an object that holds a reference, its field with the name, and what that names.
type ReferencePath = (&'static str, &'static str, &'static str);

const IN_VOLUME: [ReferencePath; 7] = [
    ("configMap", "name", "ConfigMap"),
    ("secret", "secretName", "Secret"),
    ("projected.sources.*.configMap", "name", "ConfigMap"),
    ("projected.sources.*.secret", "name", "Secret"),
    ("*.secretRef", "name", "Secret"),
    ("csi.nodePublishSecretRef", "name", "Secret"),
    ("azureFile", "secretName", "Secret"),
];
const IN_CONTAINER: [ReferencePath; 4] = [
    ("env.*.valueFrom.configMapKeyRef", "name", "ConfigMap"),
    ("env.*.valueFrom.secretKeyRef", "name", "Secret"),
    ("envFrom.*.configMapRef", "name", "ConfigMap"),
    ("envFrom.*.secretRef", "name", "Secret"),
];
/// A pod starts without these.
const PULL_SECRETS: ReferencePath = ("imagePullSecrets.*", "name", "Secret");

/// An object that a pod uses, by its name in the tenant.
pub(crate) struct Use {
    pub kind: &'static str,
    pub name: String,
    /// Without it a kubelet starts none of the pod's containers.
    pub blocks_start: bool,
}

/// The Secrets and ConfigMaps that a pod or a copy names, by kind and name.
pub(super) fn named(spec: &Value) -> Vec<Reference> {
    let containers = CONTAINERS.iter().flat_map(|list| items(&spec[list]));
    let in_containers = containers.flat_map(|it| IN_CONTAINER.map(|place| (it, place)));
    let in_volumes =
        items(&spec["volumes"]).iter().flat_map(|it| IN_VOLUME.map(|place| (it, place)));
    let places = in_volumes.chain([(spec, PULL_SECRETS)]).chain(in_containers);
    let names = |(root, (path, field, kind)): (_, ReferencePath)| {
        select(root, path).into_iter().map(move |holder| (kind, text(&holder[field]).to_owned()))
    };
    places.flat_map(names).collect()
}

/// What the ephemeral container of this name reads as it starts.
pub(super) fn of_ephemeral(spec: &Value, name: &Value) -> Vec<Use> {
    let container = find(&spec["ephemeralContainers"], "name", name);
    uses_of(named(&json!({"ephemeralContainers": [container]})))
}

/// Each once.
pub(crate) fn uses_of(named: Vec<Reference>) -> Vec<Use> {
    let named: BTreeSet<_> = named.into_iter().filter(|(_, name)| !name.is_empty()).collect();
    named.into_iter().map(|(kind, name)| Use { kind, name, blocks_start: false }).collect()
}

pub(crate) fn names(pod: &Value, kind: &str, name: &str) -> bool {
    named(&pod["spec"]).iter().any(|(named_kind, named)| *named_kind == kind && named == name)
}

fn mounted_volumes(spec: &Value) -> BTreeSet<&str> {
    let containers = CONTAINERS.iter().flat_map(|list| items(&spec[list]));
    let mounts = containers.flat_map(|container| items(&container["volumeMounts"]));
    mounts.map(|mount| text(&mount["name"])).collect()
}

/// Points every reference at its copy, and each token at the pod's Secret. Returns each object
/// used, once.
pub(super) fn rewrite(spec: &mut Value, pod: &Decoded, settings: &Settings) -> Vec<Use> {
    let account = account(&pod.json);
    take(spec, "serviceAccount");
    set(spec, "serviceAccountName", settings.reserved.copy_name("ServiceAccount", account));
    let mut uses = vec![Use { kind: "ServiceAccount", name: account.into(), blocks_start: true }];

    let mut follow =
        |root: &mut Value, (path, field, kind): ReferencePath, is_needed_first: bool| {
            visit(root, path, &mut |holder| {
                let name = text(&holder[field]).to_owned();
                if !name.is_empty() {
                    set(holder, field, settings.reserved.copy_name(kind, &name));
                    let blocks_start = is_needed_first && holder["optional"] != true;
                    uses.push(Use { kind, name, blocks_start });
                }
            });
        };
    follow(spec, PULL_SECRETS, false);
    // A kubelet sets up only the volumes that something mounts.
    let mounted = mounted_volumes(&pod.json["spec"]);
    visit(spec, "volumes.*", &mut |volume| {
        let is_mounted = mounted.contains(text(&volume["name"]));
        for place in IN_VOLUME {
            follow(volume, place, is_mounted);
        }
    });
    // It reads a container's variables only as that container starts.
    let mut is_first =
        !items(&spec["initContainers"]).is_empty() || items(&spec["containers"]).len() == 1;
    for list in CONTAINERS {
        visit(spec, &format!("{list}.*"), &mut |container| {
            for place in IN_CONTAINER {
                follow(container, place, is_first);
            }
            is_first = false;
        });
    }

    // A kubelet hides a token from all but the pod's user and its `fsGroup`. A Secret's file has no
    // user but root, so only the group can do that here.
    let has_group = !spec["securityContext"]["fsGroup"].is_null();
    visit(spec, "volumes.*.projected.sources.*", &mut |source| {
        let asked = take(source, "serviceAccountToken");
        if !asked.is_null() {
            let mut file = json!({"key": token::data_key(&asked), "path": asked["path"]});
            if has_group {
                set(&mut file, "mode", 0o640);
            }
            set(source, "secret", json!({"name": token::secret_name(&pod.uid), "items": [file]}));
        }
    });
    uses.sort_by(|a, b| {
        (a.kind, &a.name, !a.blocks_start).cmp(&(b.kind, &b.name, !b.blocks_start))
    });
    uses.dedup_by(|a, b| a.kind == b.kind && a.name == b.name);
    uses
}

/// A claim that a pod mounts.
pub(super) struct Mount {
    pub claim: String,
    /// The claim must be one that the tenant's controller made for this very pod.
    pub is_ephemeral: bool,
}

/// Points each generic ephemeral volume at the copy of its claim, so that super makes no second
/// one.
pub(super) fn mounts(spec: &mut Value, pod: &Decoded) -> Vec<Mount> {
    let mut mounts = Vec::new();
    visit(spec, "volumes.*", &mut |volume| {
        let is_ephemeral = !take(volume, "ephemeral").is_null();
        if is_ephemeral {
            let claim = format!("{}-{}", pod.key.name(), text(&volume["name"]));
            set(volume, "persistentVolumeClaim", json!({"claimName": claim}));
        }
        if let Some(source) = volume.get("persistentVolumeClaim") {
            mounts.push(Mount { claim: text(&source["claimName"]).into(), is_ephemeral });
        }
    });
    mounts
}

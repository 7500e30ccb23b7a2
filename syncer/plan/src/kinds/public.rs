//! What super has labelled public appears in every tenant. These kinds run upward: a context's
//! `copy` is super's object.

use k8s_openapi::{
    api::{
        networking::v1::IngressClass, node::v1::RuntimeClass, scheduling::v1::PriorityClass,
        storage::v1::StorageClass,
    },
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use serde_json::{Value, json};
use sublet_cluster::{Resource, Selector};

use super::{custom, mirror};
use crate::{
    CustomKind, Decision, Decoded, Flow, Grant, Kind, Naming, Precondition, Side, SyncContext,
    json::{at, find, items, push, retain, retain_items, select, set, take, text, visit},
    lifecycle,
};

pub(super) const STORAGE_CLASS: Kind = Kind {
    short_name: "sc",
    decide: |context| {
        // Parameters and mount options stay in super: they can name its Secrets and servers.
        let shown = [
            "provisioner",
            "reclaimPolicy",
            "volumeBindingMode",
            "allowVolumeExpansion",
            "allowedTopologies",
        ];
        offer(
            context,
            |class| keep(class, &shown),
            &["provisioner", "reclaimPolicy", "volumeBindingMode"],
        )
    },
    ..public(Kind::plain::<StorageClass>())
};

pub(super) const PRIORITY_CLASS: Kind = Kind {
    short_name: "pc",
    decide: |context| {
        // The pair has its own default.
        let shown = ["value", "preemptionPolicy", "description"];
        offer(context, |class| keep(class, &shown), &["value", "preemptionPolicy"])
    },
    ..public(Kind::plain::<PriorityClass>())
};

pub(super) const RUNTIME_CLASS: Kind = Kind {
    decide: |context| {
        // Super's admission adds it to a pod's copy, which is too late for a tenant's scheduler.
        let scheduling = context.settings.tenant_schedules.then_some("scheduling");
        let shown: Vec<_> = ["handler", "overhead"].into_iter().chain(scheduling).collect();
        offer(context, |class| keep(class, &shown), &["handler"])
    },
    ..public(Kind::plain::<RuntimeClass>())
};

pub(super) const INGRESS_CLASS: Kind = Kind {
    decide: |context| {
        offer(context, |class| drop(take(at(class, &["spec"]), "parameters")), &["spec.controller"])
    },
    ..public(Kind::plain::<IngressClass>())
};

pub(super) const DEFINITION: Kind = Kind {
    short_name: "crd",
    decide: decide_definition,
    ..public(Kind::plain::<CustomResourceDefinition>())
};

pub(super) fn custom(kind: &CustomKind) -> Kind {
    Kind {
        permissions: const { &[Grant::patch(Side::Tenant, "status")] },
        decide: decide_custom,
        ..public(Kind::named(kind.name, kind.resource))
    }
}

pub(super) const fn public(kind: Kind) -> Kind {
    let naming = Naming {
        items_of: |_, side, object, _, _| {
            if side == Side::Tenant || object.summary.is_public {
                vec![object.key.clone()]
            } else {
                Vec::new()
            }
        },
        ..Naming::SAME
    };
    Kind { flow: Flow::UpToAll, naming, ..kind }
}

/// Super's object, if it is public.
fn offered<'a>(context: &SyncContext<'a>) -> Option<&'a Decoded> {
    context.copy.filter(|real| real.summary.is_public)
}

/// The tenant's object, if Sublet made it.
fn shown<'a>(context: &SyncContext<'a>) -> Option<&'a Decoded> {
    context.original.filter(|shown| shown.summary.is_marked(context.key()))
}

/// A change to one of the `immutable` paths has the tenant's object replaced.
pub(super) fn offer(
    context: &SyncContext<'_>,
    rewrite: impl FnOnce(&mut Value),
    immutable: &[&str],
) -> Decision {
    let wanted = offered(context).map(|real| {
        let mut content = lifecycle::content_of(&real.json);
        rewrite(&mut content);
        content
    });
    mirror::show(context, wanted, |_, patch| {
        immutable.iter().any(|path| !select(patch, path).is_empty())
    })
}

fn decide_custom(context: &SyncContext<'_>) -> Decision {
    let decision = offer(context, |_| {}, &[]);
    match (shown(context), offered(context)) {
        (Some(shown), Some(real)) if decision.steps.is_empty() => {
            custom::status(context, shown, real, true).into()
        }
        _ => decision,
    }
}

fn decide_definition(context: &SyncContext<'_>) -> Decision {
    let in_tenant = context.original.map_or(&Value::Null, |shown| &shown.json);
    let decision = offer(context, |definition| without_conversion(definition, in_tenant), &[]);
    let (Some(withdrawn), None) = (shown(context), offered(context)) else { return decision };
    match has_no_objects(withdrawn) {
        Some(precondition) => decision.map(|step| step.provided(precondition.clone())),
        None => Decision::default(),
    }
}

fn keep(object: &mut Value, fields: &[&str]) {
    retain(object, |field| field == "metadata" || fields.contains(&field));
}

/// A tenant cannot call super's conversion webhook, so it gets only the version that is synced.
fn without_conversion(definition: &mut Value, shown: &Value) {
    let spec = at(definition, &["spec"]);
    if take(spec, "conversion")["strategy"] == "Webhook" {
        let served = items(&spec["versions"]).iter().filter(|version| version["served"] == true);
        let newest = served
            .map(|version| version["name"].clone())
            .max_by_key(|name| kube::core::Version::parse(text(name)).priority());
        retain_items(spec, "versions", |version| Some(&version["name"]) == newest.as_ref());
        visit(spec, "versions.*", &mut |version| set(version, "storage", true));
    }
    // A version that objects may still be stored in cannot be removed.
    for stored in items(&shown["status"]["storedVersions"]) {
        if let (None, Some(old)) = (
            find(&spec["versions"], "name", stored),
            find(&shown["spec"]["versions"], "name", stored),
        ) {
            let mut retired = old.clone();
            set(&mut retired, "served", false);
            set(&mut retired, "storage", false);
            push(at(spec, &["versions"]), retired);
        }
    }
}

/// Deleting a definition deletes its objects, which are the tenant's.
fn has_no_objects(definition: &Decoded) -> Option<Precondition> {
    let spec = &definition.json["spec"];
    let version = find(&spec["versions"], "served", &json!(true))?;
    let resource = Resource::named(
        text(&spec["group"]),
        text(&version["name"]),
        text(&spec["names"]["plural"]),
    )
    .ok()?;
    Some(Precondition::NoneListed {
        resource,
        selector: Selector::default(),
        counts: |_, _| true,
        what: "the objects that it defines to be deleted",
        is_reported: true,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_definition_loses_its_webhook_and_keeps_the_versions_that_are_stored() {
        let version = |name: &str, served: bool, storage: bool| json!({"name": name, "served": served, "storage": storage});
        let versions = [
            version("v1beta1", true, true),
            version("v1", true, false),
            version("v2", false, false),
        ];
        let mut definition =
            json!({"spec": {"conversion": {"strategy": "Webhook"}, "versions": versions}});
        let shown = json!({"spec": {"versions": [version("v1alpha1", true, true)]}, "status": {"storedVersions": ["v1alpha1"]}});
        without_conversion(&mut definition, &shown);
        assert_eq!(
            definition["spec"],
            json!({"versions": [version("v1", true, true), version("v1alpha1", false, false)]})
        );
    }
}

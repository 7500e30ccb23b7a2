//! Namespaces: renamed, labelled for Pod Security, and re-marked in place when recreated (rule 5).

use serde_json::{Value, json};
use sublet_cluster::{Key, Selector};

use super::claim;
use crate::{
    Decision, Decoded, Grant, Kind, Naming, Precondition, Settings, Side, Step, SyncContext,
    Withdrawal,
    guards::{
        keys::{ADMISSION_KEYS, NAME_LABEL},
        pod_security,
    },
    json::{at, retain, visit},
    lifecycle::{self, Stage},
    marks,
    resources::{CLAIMS, NAMESPACES, PODS},
};

/// The namespace whose UID names a cluster (rule 8).
pub const SYSTEM: &str = "kube-system";
const PODS_TO_STOP: &str = "the pods in its copy to stop";

pub(super) const KIND: Kind = Kind {
    short_name: "ns",
    permissions: &[Grant::other(Side::Super, &CLAIMS, &["list"])],
    naming: Naming {
        locate: |_, side, item, settings| match side {
            Side::Tenant => item.clone(),
            Side::Super => settings.namespace_key(item.name()),
        },
        items_of: |_, _, _, namespace, _| namespace.map(Key::global).into_iter().collect(),
    },
    withdrawal: Withdrawal { goes_alone: Some(&["metadata", "labels"]), ..Withdrawal::by(narrow) },
    decide,
    ..Kind::named("Namespace", &NAMESPACES)
};

pub fn content(original: &Value, settings: &Settings) -> Value {
    let mut content = json!({"metadata": marks::metadata_of(original)});
    let is_supers =
        |key: &str| key == NAME_LABEL || ADMISSION_KEYS.iter().any(|own| key.starts_with(own));
    visit(&mut content, "metadata.*", &mut |map| retain(map, |key| !is_supers(key)));
    enforce_level(&mut content, settings);
    content
}

fn enforce_level(namespace: &mut Value, settings: &Settings) {
    *at(namespace, &["metadata", "labels", marks::POD_SECURITY]) =
        settings.pod_security.as_str().into();
}

#[expect(clippy::unnecessary_wraps, reason = "it has the signature of every kind's")]
fn narrow(context: &SyncContext<'_>, copy: &mut Value) -> Result<(), String> {
    if context.copy.is_some_and(|copy| pod_security::is_too_loose(copy, context.settings)) {
        enforce_level(copy, context.settings);
    }
    Ok(())
}

fn decide(context: &SyncContext<'_>) -> Decision {
    let content = |original: &Decoded| content(&original.json, context.settings);
    let Stage::Stale { copy, uid } = lifecycle::stage(context) else {
        return lifecycle::plain(context, content);
    };
    let name = context.item.key.name();
    // Its copy is the record of the tenant's identity, so a mismatch holds the pair instead.
    if name == SYSTEM {
        return Decision::default();
    }
    if context.original.is_none() && !copy.terminating && claim::holds_any(context, name) {
        // Each claim reports its own hold.
        return Step::wait("the held claims in its copy").unreported().into();
    }
    let remove = |why: &str| match context.original {
        Some(successor) => lifecycle::hand_over(context, successor, copy, content(successor)),
        None => delete(context, copy, why),
    };
    lifecycle::retire(context, copy, uid, remove).into()
}

/// Super would delete the NetworkPolicies at once, and a pod may take long to stop. So in an isolated
/// namespace the pods go first.
fn delete(context: &SyncContext<'_>, copy: &Decoded, why: &str) -> Step {
    let delete = lifecycle::delete_copy(context, copy, why).provided(has_no_claim(copy));
    if context.settings.policy.network.is_none() {
        return delete;
    }
    let mut pods = context.view.objects_in(Side::Super, &PODS, copy.key.name());
    pods.retain(|pod| context.settings.owns(pod, context.item.key.name()).is_some());
    match pods.iter().find(|pod| !pod.terminating) {
        Some(pod) => Step::delete(Side::Super, &PODS, pod, None, "its namespace is gone"),
        None if !pods.is_empty() => Step::wait(PODS_TO_STOP),
        None => delete.provided(Precondition::NoneListed {
            resource: PODS.clone(),
            selector: Selector { namespace: copy.key.name().into(), ..Selector::default() },
            counts: |pod, _| pod.summary.marks().is_some(),
            what: PODS_TO_STOP,
            is_reported: true,
        }),
    }
}

fn has_no_claim(copy: &Decoded) -> Precondition {
    Precondition::NoneListed {
        resource: CLAIMS.clone(),
        selector: Selector { namespace: copy.key.name().into(), ..Selector::default() },
        counts: |_, _| true,
        what: "the claims in its copy to be deleted",
        is_reported: true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        Item,
        fixture::{World, body, original, outline, with},
    };

    fn namespace(rest: Value) -> Value {
        with(original("shop", rest), json!({"metadata": {"namespace": null}}))
    }

    #[test]
    fn the_pair_sets_the_pod_security_level_and_the_tenant_cannot() {
        let labels = json!({
            "team": "a", "kubernetes.io/metadata.name": "shop",
            "pod-security.kubernetes.io/enforce": "privileged", "pod-security.kubernetes.io/enforce-version": "v1.0",
        });
        let content =
            content(&namespace(json!({"metadata": {"labels": labels}})), &World::new().settings);
        assert_eq!(
            content["metadata"]["labels"],
            json!({"team": "a", "pod-security.kubernetes.io/enforce": "baseline"})
        );
    }

    #[test]
    fn a_recreated_namespace_is_re_marked_once_that_is_confirmed() {
        let mut world = World::new();
        let item = Item::new("Namespace", "", "shop");
        world.put(Side::Tenant, &NAMESPACES, &namespace(json!({"metadata": {"uid": "new"}})));
        assert_eq!(outline(&world.decide(&item)), "confirm");
        world.confirm_gone("uid-shop");
        assert_eq!(marks::annotation(&body(&world.decide(&item), 0), marks::UID), Some("new"));
    }
}

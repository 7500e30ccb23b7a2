//! ConfigMaps, Secrets and ServiceAccounts: what a pod needs to be there before it is.

pub(super) mod reply;
#[cfg(test)]
mod tests;

use std::{sync::Arc, time::Duration};

use serde_json::Value;
use sublet_cluster::{Key, Selector};
use sublet_config::PairKey;

use super::{claim, pod::references};
use crate::{
    CachedVersion, Circumstances, ConfirmedAbsence, Decision, Decoded, IndexEntry, Item, Kind,
    Object, Precondition, Reference, Settings, Side, Sides, Step, SyncContext, Withdrawal,
    guards::{self, keys::is_guarded},
    json::{entries, retain, select, set, take, text, visit},
    lifecycle::{self, Stage},
    resources::{CLAIMS, CONFIG_MAPS, PODS, ROOT_CA, SECRETS, SERVICE_ACCOUNTS},
};

/// Super makes an account of this name in every namespace, which serves in place of a copy.
const DEFAULT_ACCOUNT: &str = "default";

/// How long a new pod waits for the copy of something that a kubelet would start it without.
const POD_PATIENCE: Duration = Duration::from_secs(10);

pub(super) const CONFIG_MAP: Kind = Kind {
    short_name: "cm",
    decide: |context| decide_data(context, |_| {}),
    ..Kind::named("ConfigMap", &CONFIG_MAPS)
};

pub(super) const SECRET: Kind = Kind {
    decide: |context| decide_data(context, defuse_token),
    ..Kind::named("Secret", &SECRETS)
};

pub(super) const SERVICE_ACCOUNT: Kind = Kind {
    short_name: "sa",
    references: |_, account, _| pull_secrets(account),
    withdrawal: Withdrawal::OF_KEYS.removable(),
    decide: decide_account,
    ..Kind::named("ServiceAccount", &SERVICE_ACCOUNTS)
};

fn pull_secrets(account: &Value) -> Vec<Reference> {
    let names = select(account, "imagePullSecrets.*.name").into_iter();
    names.map(|name| (SECRET.name, text(name).into())).collect()
}

/// Super would fill a Secret of this type with a token of its own.
fn defuse_token(secret: &mut Value) {
    if secret["type"] == "kubernetes.io/service-account-token" {
        set(secret, "type", "Opaque");
    }
    visit(secret, "metadata.annotations", &mut |all| {
        retain(all, |key| !key.starts_with("kubernetes.io/service-account."));
    });
}

fn strip_credentials(account: &mut Value, settings: &Settings) {
    take(account, "secrets");
    set(account, "automountServiceAccountToken", false);
    // The tenant has enforced it already, and super would refuse the pods' token Secrets.
    visit(account, "metadata.annotations", &mut |all| {
        drop(take(all, "kubernetes.io/enforce-mountable-secrets"));
    });
    visit(account, "imagePullSecrets.*.name", &mut |name| {
        *name = settings.reserved.copy_name("Secret", text(name)).into();
    });
}

fn is_supers_own(item: &Item, settings: &Settings) -> bool {
    item.kind == SERVICE_ACCOUNT.name
        && settings.reserved.copy_name(item.kind, item.key.name()) == DEFAULT_ACCOUNT
}

/// A reply is in super already.
fn unless_reply(context: &SyncContext<'_>, decide: impl FnOnce() -> Decision) -> Decision {
    if context.original.is_some_and(|original| reply::is_marked(original, context.settings)) {
        return lifecycle::unwanted(context, "its original is marked as coming from super");
    }
    decide()
}

/// A cloud role, for example, on the account that has no copy.
fn unheeded_keys(context: &SyncContext<'_>) -> Option<String> {
    let metadata = &context.original?.json["metadata"];
    let keys = entries(&metadata["annotations"]).chain(entries(&metadata["labels"]));
    let keys: Vec<_> = keys.map(|(key, _)| key.clone()).filter(|key| is_guarded(key)).collect();
    (!keys.is_empty()).then(|| {
        format!(
            "{} has no effect here, as the super cluster's own account {DEFAULT_ACCOUNT} serves in \
             place of a copy. Use another account, or have the operator list this one under \
             reserved.serviceAccounts",
            guards::first_few(&keys)
        )
    })
}

fn decide_account(context: &SyncContext<'_>) -> Decision {
    if is_supers_own(context.item, context.settings) {
        return Decision {
            differences: unheeded_keys(context).into_iter().collect(),
            ..Decision::default()
        };
    }
    let content = |original: &Decoded| {
        let mut content = lifecycle::content_of(&original.json);
        strip_credentials(&mut content, context.settings);
        content
    };
    // Super's admission gives an account's pull secrets to its pods.
    let named = context.original.map(|account| pull_secrets(&account.json)).unwrap_or_default();
    let uses = references::uses_of(named);
    let check =
        |step: Step| if step.is_delete() { step } else { unless_supers(context, &uses, step) };
    unless_reply(context, || lifecycle::plain(context, content).map(check))
}

fn decide_data(context: &SyncContext<'_>, rewrite: fn(&mut Value)) -> Decision {
    let copy = || {
        let content = |original: &Decoded| {
            let mut content = lifecycle::content_of(&original.json);
            rewrite(&mut content);
            content
        };
        lifecycle::plain_or_replaced(context, content, is_frozen)
    };
    unless_reply(context, || match lifecycle::stage(context) {
        _ if context.item.key.name() == ROOT_CA => copy(),
        Stage::Stale { uid, .. }
            if context.original_gone(uid).is_some_and(|gone| gone.witnessed) =>
        {
            copy()
        }
        // It may hold the key to a volume, and so is held beside a held claim (rule 7).
        Stage::Stale { copy, uid } if claim::holds_any(context, context.namespace()) => {
            let why = "its original vanished and it may unlock a held claim beside it";
            lifecycle::hold(context, copy, uid, why).into()
        }
        Stage::Stale { .. } => copy().map(|step| step.provided(no_claim_has_vanished(context))),
        _ if is_unused(context) => remove_unused(context),
        _ => copy(),
    })
}

/// One may have vanished together with the object, and its cache not show that yet.
fn no_claim_has_vanished(context: &SyncContext<'_>) -> Precondition {
    let claims = context.view.objects_in(Side::Tenant, &CLAIMS, context.namespace());
    Precondition::Current(
        claims.iter().map(|claim| CachedVersion::of(Side::Tenant, &CLAIMS, claim)).collect(),
    )
}

fn is_unused(context: &SyncContext<'_>) -> bool {
    context.settings.kinds.only_used && !context.view.has(&IndexEntry::Use(context.item.clone()))
}

fn remove_unused(context: &SyncContext<'_>) -> Decision {
    if context.copy.is_some() && has_unseen_users(context) {
        return Step::wait("a custom kind that may use it to be served").unreported().into();
    }
    lifecycle::unwanted(context, "nothing uses it")
        .map(|step| step.provided(no_pod_names_it(context)))
}

/// Whether the namespace has copies of a kind that cannot be watched now, so that their uses are
/// unknown.
fn has_unseen_users(context: &SyncContext<'_>) -> bool {
    let copied = context
        .settings
        .custom
        .iter()
        .filter(|kind| kind.config.direction == sublet_config::Direction::Down);
    copied.map(|kind| kind.resource).any(|resource| {
        let is_out = [Side::Super, Side::Tenant]
            .into_iter()
            .any(|side| context.view.served(side, resource).is_none());
        is_out
            && !context
                .view
                .objects_in(Side::Super, resource, context.copy_key.namespace())
                .is_empty()
    })
}

/// The tenant's pods may be missing from their cache (rule 3), or be gone while their copies still
/// run.
pub(super) fn no_pod_names_it(context: &SyncContext<'_>) -> Precondition {
    let counts: fn(&Object, &Key) -> bool = if *context.resource == SECRETS {
        |pod, key| references::names(&pod.json().unwrap_or_default(), SECRET.name, key.name())
    } else {
        |pod, key| references::names(&pod.json().unwrap_or_default(), CONFIG_MAP.name, key.name())
    };
    Precondition::NoneListed {
        resource: PODS.clone(),
        selector: Selector {
            namespace: context.copy_key.namespace().into(),
            ..Selector::default()
        },
        counts,
        what: "the pods that use it to be deleted",
        is_reported: false,
    }
}

pub(super) fn is_frozen(copy: &Value, patch: &Value) -> bool {
    let changes = |field: &str| patch.get(field).is_some();
    changes("type")
        || (copy["immutable"] == true
            && ["data", "binaryData", "immutable"].into_iter().any(changes))
}

fn kind_of(used: &references::Use) -> &'static Kind {
    [&CONFIG_MAP, &SECRET]
        .into_iter()
        .find(|kind| kind.name == used.kind)
        .unwrap_or(&SERVICE_ACCOUNT)
}

/// The wait for an object that a new pod uses, until its copy is there and has the latest edit.
///
/// One that the tenant lacks too is the kubelet's to wait for (rule 16).
pub(super) fn wait_for(pod: &SyncContext<'_>, used: &references::Use) -> Option<Step> {
    let kind = kind_of(used);
    let item = Item::new(kind.name, pod.namespace(), &used.name);
    let sides = kind
        .look_up(&item, pod.settings, |side, resource, key| pod.view.object(side, resource, key));
    let is_ready = match (&sides.original, &sides.copy) {
        (_, copy) if is_supers_own(&item, pod.settings) => copy.is_some(),
        (Some(shown), real) if reply::is_marked(shown, pod.settings) => {
            real.as_ref().is_some_and(|real| reply::shows(shown, real, pod.settings))
        }
        (None, copy) => copy.is_none() && kind.name != SERVICE_ACCOUNT.name,
        (Some(original), Some(copy)) if pod.is_live_copy(copy, original) => {
            pod.owns(copy).is_some_and(|marks| marks.version == original.version)
                || is_at_rest(pod, kind, &item, &sides)
        }
        (Some(_), _) => false,
    };
    let is_only_late = match (&sides.original, &sides.copy) {
        (Some(original), Some(copy)) => pod.is_live_copy(copy, original),
        (_, copy) => copy.is_none(),
    };
    match is_ready {
        true => None,
        false if used.blocks_start || !is_only_late => Some(Step::wait_for(item)),
        false => (pod.circumstances.waited < POD_PATIENCE)
            .then(|| Step::wait_for(item).at_most(POD_PATIENCE)),
    }
}

/// A pod must not read an object of super's in place of one that has no copy. A cache may lack those.
pub(super) fn unless_supers(
    context: &SyncContext<'_>,
    uses: &[references::Use],
    step: Step,
) -> Step {
    uses.iter().filter_map(|used| is_not_supers(context, used)).fold(step, Step::provided)
}

fn is_not_supers(pod: &SyncContext<'_>, used: &references::Use) -> Option<Precondition> {
    let kind = kind_of(used);
    if kind.name == SERVICE_ACCOUNT.name {
        return None;
    }
    let own_key = Key::new(pod.namespace(), &used.name);
    let key = kind.locate(Side::Super, &own_key, pod.settings);
    let is_tenants = |real: Arc<Object>| {
        let shown = || pod.view.object(Side::Tenant, kind.in_tenant, &own_key);
        pod.owns(&real).is_some()
            || shown().is_some_and(|it| reply::shows(&it, &real, pod.settings))
    };
    if pod.view.object(Side::Super, kind.in_super, &key).is_some_and(is_tenants) {
        return None;
    }
    Some(Precondition::NoneListed {
        resource: kind.in_super.clone(),
        // A selector could not hold every name that a pod can.
        selector: Selector::only(&Key::new(
            key.namespace(),
            &key.name().replace([',', '=', '\\'], "_"),
        )),
        counts: |object, _| {
            let namespace = object.key.namespace();
            object
                .summary
                .marks()
                .is_none_or(|it| !PairKey::chosen(&it.cluster).has_namespace(namespace))
        },
        what: "the super cluster to remove a Secret or ConfigMap of its own that it names",
        is_reported: true,
    })
}

fn is_at_rest(pod: &SyncContext<'_>, kind: &Kind, item: &Item, sides: &Sides) -> bool {
    let circumstances =
        Circumstances { absence: ConfirmedAbsence::default(), ..pod.circumstances.clone() };
    kind.reconcile(item, sides, pod.settings, &circumstances, pod.view).steps.is_empty()
}

/// What a new pod reads as it starts. Kubelets keep the CA fresh.
pub(super) fn read_at_start(
    pod: &SyncContext<'_>,
    used: &references::Use,
) -> Option<CachedVersion> {
    let resource = kind_of(used).in_tenant;
    if *resource == SERVICE_ACCOUNTS || used.name == ROOT_CA {
        return None;
    }
    let key = Key::new(pod.namespace(), &used.name);
    let original = pod.view.object(Side::Tenant, resource, &key);
    Some(CachedVersion::at(Side::Tenant, resource, key, original.as_deref()))
}

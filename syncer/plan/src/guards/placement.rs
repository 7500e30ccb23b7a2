//! Which nodes a pair's pods can reach, and with what priority.

use std::{cell::OnceCell, collections::BTreeSet};

use serde_json::{Value, json};
use sublet_cluster::{Key, Resource};
use sublet_config::Operator;

use super::patches;
use crate::{
    Object, Settings, Side, SyncContext,
    json::{at, items, set, take, text},
    resources::{PRIORITY_CLASSES, RUNTIME_CLASSES},
};

/// By key.
type Taints = BTreeSet<String>;

const CONDITION: &str = "node.kubernetes.io/";
/// What a toleration of every taint is cut down to.
const NODE_CONDITIONS: [&str; 7] = [
    "not-ready",
    "unreachable",
    "disk-pressure",
    "memory-pressure",
    "pid-pressure",
    "unschedulable",
    "network-unavailable",
];

/// Whether a node life-cycle controller derives taints of this key from a node's state.
pub(crate) fn is_derived(taint: &Value) -> bool {
    text(&taint["key"]).strip_prefix(CONDITION).is_some_and(|it| NODE_CONDITIONS.contains(&it))
}

/// Whether the pair's own tolerations cover a taint, or a toleration of just that taint.
pub(crate) fn pair_tolerates(taint: &Value, settings: &Settings) -> bool {
    settings.policy.tolerations.iter().any(|own| {
        let same_value = taint["operator"] != "Exists"
            && own.value.as_deref().unwrap_or_default() == text(&taint["value"]);
        let same_effect = own
            .effect
            .is_none_or(|effect| taint["effect"].is_null() || taint["effect"] == json!(effect));
        taint["key"] == own.key
            && same_effect
            && (own.operator == Some(Operator::Exists) || same_value)
    })
}

/// An API server has every pod tolerate these for a while, and a DaemonSet's for ever.
fn is_routine(toleration: &Value) -> bool {
    let condition = text(&toleration["key"]).strip_prefix(CONDITION);
    matches!(condition, Some("not-ready" | "unreachable")) && toleration["effect"] == "NoExecute"
}

/// Whether the pair's pods may not tolerate this taint by themselves, or have this toleration.
fn is_reserved(toleration: &Value, settings: &Settings, reserved: &Taints) -> bool {
    let key = text(&toleration["key"]);
    let allowed = &settings.allow.tolerations;
    let is_guarded =
        key.is_empty() || reserved.contains(key) || (settings.hardened && !is_routine(toleration));
    is_guarded && !allowed.contains(key) && !allowed.contains("*")
}

/// Whether a node matches the pair's selector, and has no lasting taint that keeps its pods off.
pub(crate) fn is_in_pool(node: &Value, settings: &Settings, reserved: &Taints) -> bool {
    let keeps_off = |taint: &Value| {
        taint["effect"] != "PreferNoSchedule"
            && !text(&taint["key"]).starts_with(CONDITION)
            && is_reserved(taint, settings, reserved)
            && !pair_tolerates(taint, settings)
    };
    is_selected(node, settings) && !items(&node["spec"]["taints"]).iter().any(keeps_off)
}

/// A node selector's term that asks for nothing matches no node.
pub(crate) fn matches_nothing(term: &Value) -> bool {
    items(&term["matchExpressions"]).is_empty() && items(&term["matchFields"]).is_empty()
}

pub(crate) fn is_selected(node: &Value, settings: &Settings) -> bool {
    let mut selector = settings.policy.node_selector.iter();
    selector.all(|(key, value)| node["metadata"]["labels"][key] == *value)
}

/// What [`place`] takes away from the pod. A `copy` from under looser settings keeps what it has.
pub fn withheld(
    spec: &Value,
    copy: Option<&Value>,
    settings: &Settings,
    reserved: &Taints,
) -> Option<String> {
    let kept = OnceCell::<BTreeSet<_>>::new();
    let of_copy =
        || copy.iter().flat_map(|copy| items(&copy["tolerations"])).map(Value::to_string).collect();
    let refused = items(&spec["tolerations"])
        .iter()
        .filter(|t| is_reserved(t, settings, reserved) && !pair_tolerates(t, settings))
        .filter(|t| !kept.get_or_init(of_copy).contains(&t.to_string()));
    let keys: Vec<_> = refused
        .map(|t| t["key"].as_str().filter(|key| !key.is_empty()).unwrap_or("*").to_owned())
        .collect();
    (!keys.is_empty())
        .then(|| super::withheld("its toleration of the taints", &keys, "tolerations"))
}

/// Gives the pod the pair's node selector and tolerations, and no toleration of a reserved taint.
pub fn place(spec: &mut Value, settings: &Settings, reserved: &Taints) {
    for (key, value) in &settings.policy.node_selector {
        *at(spec, &["nodeSelector", key]) = value.as_str().into();
    }
    let mut tolerations = Vec::new();
    for toleration in items(&spec["tolerations"]) {
        if !is_reserved(toleration, settings, reserved) {
            tolerations.push(toleration.clone());
        } else if text(&toleration["key"]).is_empty() {
            let conditions =
                NODE_CONDITIONS.iter().map(|condition| format!("{CONDITION}{condition}"));
            let narrower =
                conditions.chain(settings.allow.tolerations.iter().cloned()).map(|key| {
                    let mut narrower = toleration.clone();
                    set(&mut narrower, "key", key);
                    narrower
                });
            tolerations.extend(narrower.filter(|it| !is_reserved(it, settings, reserved)));
        }
    }
    tolerations.extend(settings.policy.tolerations.iter().map(|own| json!(own)));
    set(spec, "tolerations", (!tolerations.is_empty()).then_some(tolerations));
}

pub(crate) fn is_public(context: &SyncContext<'_>, resource: &Resource, name: &str) -> bool {
    context
        .view
        .object(Side::Super, resource, &Key::global(name))
        .is_some_and(|class| class.summary.is_public)
}

pub(crate) fn check_selector(spec: &Value, settings: &Settings) -> Result<(), String> {
    for (key, value) in &settings.policy.node_selector {
        if spec["nodeSelector"].get(key).is_some_and(|own| own != value) {
            return Err(format!(
                "its node selector contradicts the pair's setting nodeSelector, {key}={value}"
            ));
        }
    }
    Ok(())
}

/// The classes in super that a new copy names.
pub struct Classes<'a> {
    pub priority: Option<&'a str>,
    pub runtime: Option<String>,
}

/// Those for a pod with this spec, or why it can have no copy.
pub fn admit<'a>(context: &SyncContext<'a>, spec: &'a Value) -> Result<Classes<'a>, String> {
    let Settings { policy, tenant_schedules, .. } = context.settings;
    check_selector(spec, context.settings)?;
    let runtime = spec["runtimeClassName"].as_str().map(|name| runtime_class(context, name));
    // A tenant's scheduler heeds priority among its own pods. In super it would preempt others'.
    let own = spec["priorityClassName"]
        .as_str()
        .filter(|class| !tenant_schedules && is_public(context, &PRIORITY_CLASSES, class));
    Ok(Classes {
        priority: own.or(policy.priority_class.as_deref()),
        runtime: runtime.transpose()?,
    })
}

/// The class of that name if super offers it, or else one that has the handler of the tenant's own.
fn runtime_class(context: &SyncContext<'_>, name: &str) -> Result<String, String> {
    let is_allowed = |name: &str| context.settings.allow.runtime_classes.contains(name);
    if is_allowed(name) || is_public(context, &RUNTIME_CLASSES, name) {
        return Ok(name.into());
    }
    let handler = |class: &Object| class.json().map(|mut it| take(&mut it, "handler")).ok();
    let named = |side| context.view.object(side, &RUNTIME_CLASSES, &Key::global(name));
    let is_forced = patches::may_force(context.settings, &["runtimeClassName"]);
    let own = named(Side::Tenant)
        .filter(|class| !is_forced && !class.summary.is_marked(context.key()))
        .and_then(|class| handler(&class))
        .filter(|own| named(Side::Super).is_none_or(|it| handler(&it).as_ref() == Some(own)));
    let mut offered = context.view.objects_in(Side::Super, &RUNTIME_CLASSES, "").into_iter();
    let alike = offered.find(|class| {
        (class.summary.is_public || is_allowed(class.key.name()))
            && own.is_some()
            && handler(class) == own
    });
    alike.map(|class| class.key.name().into()).ok_or_else(|| {
        format!(
            "runtime class {name:?} is not public, and no public one has its handler; the pair's \
             setting allow.runtimeClasses would allow it"
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::settings;

    #[test]
    fn no_toleration_of_the_tenants_reaches_a_reserved_taint() {
        let mut settings = settings();
        let reserved = ["pool".into()].into();
        let own = json!({"key": "pool", "value": "acme"});
        settings.policy.tolerations = vec![serde_json::from_value(own.clone()).unwrap()];
        for (toleration, kept, is_reported) in [
            (json!({"key": "spot", "operator": "Exists"}), 1, false),
            (own.clone(), 0, false),
            (json!({"key": "pool", "value": "globex"}), 0, true),
            (json!({"key": "pool", "operator": "Exists"}), 0, true),
            (json!({"operator": "Exists"}), NODE_CONDITIONS.len(), true),
        ] {
            let mut spec = json!({"tolerations": [toleration]});
            assert_eq!(withheld(&spec, Some(&spec), &settings, &reserved), None);
            assert_eq!(
                withheld(&spec, None, &settings, &reserved).is_some(),
                is_reported,
                "{toleration}"
            );
            place(&mut spec, &settings, &reserved);
            let (last, others) = items(&spec["tolerations"]).split_last().unwrap();
            assert!(
                *last == own
                    && others.len() == kept
                    && others.iter().all(|t| !matches!(text(&t["key"]), "" | "pool")),
                "{spec}"
            );
        }
    }
}

//! The real node's cordon and taints on the virtual one, beside those that the tenant put there.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::{
    guards::placement::is_derived,
    json::{at, find, items, text},
    marks,
};

const CORDON: &str = "node.kubernetes.io/unschedulable";
const NOT_READY: &str = "node.kubernetes.io/not-ready";

fn name(taint: &Value) -> String {
    format!("{}:{}", text(&taint["key"]), text(&taint["effect"]))
}

pub(super) fn is_ready(node: &Value) -> bool {
    find(&node["status"]["conditions"], "type", &"Ready".into())
        .is_some_and(|ready| ready["status"] == "True")
}

pub(super) fn cordon() -> Value {
    json!({"key": CORDON, "effect": "NoSchedule"})
}

/// A DaemonSet would tolerate a cordon.
pub(super) fn outside_pool() -> Value {
    json!({"key": marks::OUTSIDE_POOL, "effect": "NoSchedule"})
}

fn names_shown(shown: &Value) -> BTreeSet<&str> {
    marks::annotation(shown, marks::SHOWN_TAINTS).unwrap_or_default().split(',').collect()
}

pub(super) fn tenants_own(shown: &Value) -> impl Iterator<Item = &Value> {
    let from_real = names_shown(shown);
    items(&shown["spec"]["taints"])
        .iter()
        .filter(move |taint| !is_derived(taint) && !from_real.contains(&*name(taint)))
}

fn of_real(real: &Value) -> Vec<Value> {
    let cordon = (real["spec"]["unschedulable"] == true).then(cordon);
    let own = items(&real["spec"]["taints"]).iter().filter(|taint| !is_derived(taint));
    let mut taints: Vec<_> = own.cloned().chain(cordon).collect();
    taints.sort_by_key(name);
    taints.dedup_by_key(|taint| name(taint));
    taints
}

/// Adds them to `wanted`. `shown` is the virtual node, or null before there is one.
pub(super) fn show(wanted: &mut Value, real: &Value, shown: &Value) {
    let from_real = of_real(real);
    let names: Vec<_> = from_real.iter().map(name).collect();
    let before = names_shown(shown);
    let have = items(&shown["spec"]["taints"]);
    let kept = have.iter().filter_map(|taint| {
        match from_real.iter().find(|real| name(real) == name(taint)) {
            Some(real) if real["value"] != taint["value"] => Some(real),
            Some(_) => Some(taint),
            // Admission puts this on every new node, and a tenant with no life-cycle controller
            // never lifts it.
            None if taint["key"] == NOT_READY && is_ready(shown) => None,
            None => (!before.contains(&*name(taint))).then_some(taint),
        }
    });
    let added = from_real.iter().filter(|real| have.iter().all(|taint| name(taint) != name(real)));
    let taints: Vec<_> = kept.chain(added).cloned().collect();
    if taints != have {
        *at(wanted, &["spec", "taints"]) = taints.into();
    }
    marks::annotate(wanted, marks::SHOWN_TAINTS, names.join(","));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::apply;

    #[test]
    fn supers_taints_come_and_go_and_the_tenants_own_stay() {
        let taint = |key: &str, effect: &str| json!({"key": key, "effect": effect});
        let taints = [taint("own", "NoExecute"), taint(NOT_READY, "NoSchedule")];
        let mut shown = json!({"spec": {"taints": taints}, "status": {"conditions": [{"type": "Ready", "status": "True"}]}});
        let draining =
            [taint("spot", "NoSchedule"), taint("node.kubernetes.io/disk-pressure", "NoSchedule")];
        for (real, expected) in [
            (
                json!({"unschedulable": true, "taints": draining}),
                &[
                    "own:NoExecute",
                    "node.kubernetes.io/unschedulable:NoSchedule",
                    "spot:NoSchedule",
                ][..],
            ),
            (json!({}), &["own:NoExecute"]),
        ] {
            let mut wanted = json!({});
            show(&mut wanted, &json!({"spec": real}), &shown);
            apply(&mut shown, &wanted);
            assert_eq!(
                items(&shown["spec"]["taints"]).iter().map(name).collect::<Vec<_>>(),
                expected
            );
        }
    }
}

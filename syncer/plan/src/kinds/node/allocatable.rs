//! A virtual node's room. A tenant's scheduler sees only the tenant's pods, so it is shown what all
//! others leave.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::{
    Decoded, NodeUsage, Settings, SyncContext,
    guards::quota::quantity_in,
    json::{entries, set},
    marks::{self, SHOWN_RESOURCES},
};

/// Amounts are in thousandths.
const ONE: i128 = 1000;
const MEBIBYTE: i128 = ONE << 20;

fn is_extended(name: &str) -> bool {
    name.contains('/')
}

/// The record of the real node's extended resources, by which the tenant's own are known.
pub(super) fn record(real: &Value, settings: &Settings) -> Option<String> {
    let names = entries(&real["status"]["capacity"]).map(|(name, _)| name.as_str());
    let names: Vec<_> = names.filter(|name| is_extended(name)).collect();
    (settings.tenant_schedules && !names.is_empty()).then(|| names.join(","))
}

/// The extended resources that the tenant has put on the node. Only its own scheduler can count them.
pub(super) fn own_resources<'a>(
    shown: &'a Value,
    real: &'a Value,
    settings: &'a Settings,
) -> impl Iterator<Item = (&'a String, &'a Value)> {
    let from_real = marks::annotation(shown, SHOWN_RESOURCES).unwrap_or_default();
    let from_real: BTreeSet<_> = from_real.split(',').collect();
    entries(&shown["status"]["capacity"]).filter(move |(name, _)| {
        settings.tenant_schedules
            && is_extended(name)
            && !from_real.contains(name.as_str())
            && real["status"]["capacity"][name].is_null()
    })
}

/// The node's capacity, and what is allocatable.
pub(super) fn of(context: &SyncContext<'_>, real: &Decoded, shown: &Value) -> [Value; 2] {
    let [mut capacity, mut allocatable] =
        ["capacity", "allocatable"].map(|field| real.json["status"][field].clone());
    if !context.settings.tenant_schedules {
        return [capacity, allocatable];
    }
    let have = &shown["status"]["allocatable"];
    allocatable = match context.view.node_usage() {
        Some(usage) => {
            let left = |(name, whole): (&String, &Value)| {
                let amount = left_for_pair(context.settings, &usage, real.key.name(), name, whole);
                // A server stores each amount in a form of its own.
                let is_shown = quantity_in(&have[name]) == Some(amount);
                (name.clone(), if is_shown { have[name].clone() } else { written(name, amount) })
            };
            entries(&allocatable).map(left).collect()
        }
        None if have.is_null() => json!({"pods": "0"}),
        None => have.clone(),
    };
    for (name, amount) in own_resources(shown, &real.json, context.settings) {
        set(&mut capacity, name, amount.clone());
        set(&mut allocatable, name, amount.clone());
    }
    [capacity, allocatable]
}

fn is_in_bytes(name: &str) -> bool {
    matches!(name, "memory" | "ephemeral-storage")
}

/// Rounded, so that a neighbour's small changes neither show nor cost a write.
fn left_for_pair(
    settings: &Settings,
    usage: &NodeUsage,
    node: &str,
    name: &str,
    whole: &Value,
) -> i128 {
    let taken = usage.taken(name, node, settings.key.as_str());
    let on_node = quantity_in(whole).unwrap_or_default() - taken.others_here;
    let step = match name {
        "cpu" => ONE / 10,
        _ if is_in_bytes(name) => 64 * MEBIBYTE,
        _ => ONE,
    };
    let counted = if name == "pods" { name.into() } else { format!("requests.{name}") };
    let quota = settings.policy.quota.iter().find(|(it, _)| it.as_str() == counted);
    let in_quota = quota.map(|(_, limit)| limit.thousandths() - taken.own_elsewhere);
    (on_node - on_node % step).min(in_quota.unwrap_or(i128::MAX)).max(taken.own_here)
}

fn written(name: &str, amount: i128) -> Value {
    match amount {
        _ if is_in_bytes(name) && amount % MEBIBYTE == 0 => format!("{}Mi", amount / MEBIBYTE),
        _ if amount % ONE == 0 => (amount / ONE).to_string(),
        _ => format!("{amount}m"),
    }
    .into()
}

//! Endpoints and EndpointSlices that were written by hand. Each side's controllers make the rest
//! for themselves.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use sublet_cluster::{Key, Selector};

use super::{
    api,
    fields::{has_selector, item},
};
use crate::{
    Decision, Decoded, Finding, Kind, Object, Precondition, Side, Step, SyncContext, Unwatched,
    Withdrawal,
    guards::{self, addresses},
    json::{items, retain_items, select, take, text},
    lifecycle::{self, Stage},
    resources::{self, SERVICES},
};

const NO_SERVICE: &str = "its Service has no copy";

pub(crate) const ENDPOINTS: Kind = Kind {
    short_name: "ep",
    disabled_by: &["Endpoints", "Service"],
    unwatched: Some(Unwatched {
        label: "endpoints.kubernetes.io/managed-by",
        values: &["endpoint-controller"],
    }),
    withdrawal: Withdrawal::by(narrow).removable(),
    decide: decide_endpoints,
    ..Kind::named("Endpoints", &resources::ENDPOINTS)
};

pub(crate) const ENDPOINT_SLICE: Kind = Kind {
    disabled_by: &["EndpointSlice", "Service"],
    unwatched: Some(Unwatched {
        label: "endpointslice.kubernetes.io/managed-by",
        values: &["endpointslice-controller.k8s.io", "endpointslicemirroring-controller.k8s.io"],
    }),
    withdrawal: Withdrawal::by(narrow).removable(),
    decide: decide_slice,
    ..Kind::named("EndpointSlice", &resources::ENDPOINT_SLICES)
};

/// The name of the Service that either shape of object is for. It is empty if there is none.
fn service_of<'a>(context: &'a SyncContext<'_>, endpoints: &'a Value) -> &'a str {
    if *context.resource == resources::ENDPOINTS {
        return context.item.key.name();
    }
    text(&endpoints["metadata"]["labels"]["kubernetes.io/service-name"])
}

/// Super's operator may have made a Service of that name, which is not the tenant's to back.
fn backs_only_own_service(context: &SyncContext<'_>, service: &str) -> bool {
    let key = Key::new(context.copy_key.namespace(), service);
    service.is_empty()
        || context
            .view
            .object(Side::Super, &SERVICES, &key)
            .is_some_and(|it| context.owns(&it).is_some() && !it.summary.is_reservation)
}

fn decide_slice(context: &SyncContext<'_>) -> Decision {
    let Some(slice) = context.original else { return unwanted(context) };
    let service = service_of(context, &slice.json);
    if is_sublets(context, slice, service) { unwanted(context) } else { copy(context, slice) }
}

fn decide_endpoints(context: &SyncContext<'_>) -> Decision {
    let Some(endpoints) = context.original else { return unwanted(context) };
    if is_sublets(context, endpoints, endpoints.key.name()) {
        return unwanted(context);
    }
    // Before 1.33, only its Service tells whether a controller wrote it.
    let service = context.view.object(Side::Tenant, &SERVICES, &context.item.key);
    match service.and_then(|service| service.json().ok()) {
        Some(service) if has_selector(&service["spec"]) => unwanted(context),
        None if context.copy.is_none() => Decision::default(),
        _ => copy(context, endpoints),
    }
}

/// Whether Sublet made it, or makes its Service's endpoints itself.
fn is_sublets(context: &SyncContext<'_>, original: &Decoded, service: &str) -> bool {
    api::is_its_service(&Key::new(context.namespace(), service))
        || original.summary.is_marked(context.key())
}

fn unwanted(context: &SyncContext<'_>) -> Decision {
    lifecycle::unwanted(context, "its Service takes no endpoints from the tenant")
}

/// Keeps the addresses that `allows`, in either shape of object. A reference to a tenant's pod
/// means nothing in super.
fn keep_addresses(content: &mut Value, mut allows: impl FnMut(&str) -> bool) {
    retain_items(content, "subsets", |subset| {
        for list in ["addresses", "notReadyAddresses"] {
            retain_items(subset, list, |address| {
                take(address, "targetRef");
                allows(text(&address["ip"]))
            });
        }
        subset.get("addresses").or(subset.get("notReadyAddresses")).is_some()
    });
    retain_items(content, "endpoints", |endpoint| {
        take(endpoint, "targetRef");
        retain_items(endpoint, "addresses", |address| allows(text(address)));
        endpoint.get("addresses").is_some()
    });
}

fn copy(context: &SyncContext<'_>, original: &Decoded) -> Decision {
    let service = service_of(context, &original.json);
    if !backs_only_own_service(context, service) {
        let Stage::Missing(_) = lifecycle::stage(context) else {
            return lifecycle::unwanted(context, NO_SERVICE);
        };
        return Step::wait_for(item(context.namespace(), service)).found(Finding::Missing).into();
    }
    let mut content = lifecycle::content_of(&original.json);
    let mut refused = Vec::new();
    let mut is_known = true;
    keep_addresses(&mut content, |address| {
        let is_allowed = addresses::allows(context, address);
        is_known &= is_allowed.is_some();
        if is_allowed == Some(false) {
            refused.push(address.to_owned());
        }
        is_allowed == Some(true)
    });
    if !is_known {
        return Step::wait("the addresses of the super cluster's pods and Services to be listed")
            .into();
    }
    let mut decision = lifecycle::plain(context, |_| content);
    if !refused.is_empty() {
        decision.withheld.push(guards::withheld("the addresses", &refused, "endpointAddresses"));
    }
    decision
}

fn narrow(context: &SyncContext<'_>, copy: &mut Value) -> Result<(), String> {
    let service = service_of(context, copy);
    let original = context.original.map(|original| &original.json);
    if !backs_only_own_service(context, service) {
        return Err(NO_SERVICE.into());
    }
    if original.is_some_and(|original| service_of(context, original) != service) {
        return Err("its original is for another Service".into());
    }
    let written: Option<BTreeSet<_>> =
        original.map(|original| addresses::named(original).collect());
    let no_longer_ready: BTreeSet<_> = original
        .map(|original| &addresses::ready(copy) - &addresses::ready(original))
        .into_iter()
        .flatten()
        .map(str::to_owned)
        .collect();
    let may_stay = |address: &str| {
        written.as_ref().is_none_or(|written| written.contains(address))
            && !no_longer_ready.contains(address)
            && addresses::allows(context, address) != Some(false)
    };
    if !addresses::named(copy).all(may_stay) {
        keep_addresses(copy, may_stay);
    }
    if let Some(original) = original {
        keep_written_ports(copy, original);
    }
    Ok(())
}

/// Each address keeps only ports that it has in the original.
fn keep_written_ports(copy: &mut Value, original: &Value) {
    let all_ports = |endpoints: &Value| -> BTreeSet<_> {
        let ports = ["ports.*", "subsets.*.ports.*"].map(|path| select(endpoints, path));
        ports.concat().into_iter().map(Value::to_string).collect()
    };
    let common = &all_ports(copy) & &all_ports(original);
    let ports_of = |subset: &Value| -> BTreeSet<_> {
        let ports = items(&subset["ports"]).iter().map(Value::to_string);
        ports.filter(|port| common.contains(port)).collect()
    };
    let mut written = BTreeMap::<_, BTreeSet<_>>::new();
    for subset in items(&original["subsets"]) {
        written
            .entry(ports_of(subset))
            .or_default()
            .extend(select(subset, "*.*.ip").into_iter().map(text));
    }
    retain_items(copy, "ports", |port| common.contains(&port.to_string()));
    retain_items(copy, "subsets", |subset| {
        let had_ports = subset.get("ports").is_some();
        retain_items(subset, "ports", |port| common.contains(&port.to_string()));
        let Some(addresses) = written.get(&ports_of(subset)) else { return false };
        if had_ports && subset.get("ports").is_none() {
            return false;
        }
        for list in ["addresses", "notReadyAddresses"] {
            retain_items(subset, list, |address| addresses.contains(text(&address["ip"])));
        }
        subset.get("addresses").or(subset.get("notReadyAddresses")).is_some()
    });
}

/// Super's controller clears away a deleted Service's Endpoints only if it looks before the name is
/// in use again.
pub(super) fn none_left_behind(context: &SyncContext<'_>) -> Precondition {
    let counts = |endpoints: &Object, _: &Key| {
        endpoints.summary.marks().is_none()
            && endpoints
                .json()
                .is_ok_and(|json| !select(&json, "subsets.*.*.*.targetRef").is_empty())
    };
    Precondition::NoneListed {
        resource: resources::ENDPOINTS.clone(),
        selector: Selector::only(context.copy_key),
        counts,
        what: "super to remove the endpoints of an earlier Service of this name",
        is_reported: false,
    }
}

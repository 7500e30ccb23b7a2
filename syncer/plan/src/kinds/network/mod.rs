//! Network isolation, and the tenant's own NetworkPolicies, which can only narrow it.
//!
//! ```text
//! sublet-isolate   every pod                            allows nothing
//! sublet-ingress   pods that no ingress policy selects  allows the pair, and its openings
//! sublet-egress    likewise for egress
//! the tenant's     what they select                     their peers, cut down to the same
//! ```
//!
//! Policies only add. No selector can say "what no other policy selects", so each pod's copy has
//! labels that do.

mod openings;
mod peers;
#[cfg(test)]
mod tests;
mod way;

use std::collections::{BTreeSet, HashSet};

use k8s_openapi::api::networking::v1::NetworkPolicy;
use serde_json::{Value, json};
use sublet_cluster::Verb;

use self::{peers::Bounds, way::Way};
use super::generated;
use crate::{
    Decision, Decoded, Item, Kind, Naming, Object, Side, Step, SyncContext, Withdrawal,
    guards::{self, keys::Carrier, selectors},
    indexes::PodGroup,
    json::{at, entries, items, set, visit},
    lifecycle, marks, merge,
    resources::{NAMESPACES, NETWORK_POLICIES},
    withdrawal::LastResort,
};

const ISOLATE: &str = "sublet-isolate";
const ALLOW_INGRESS: &str = "sublet-ingress";
const ALLOW_EGRESS: &str = "sublet-egress";
const GENERATED: [&str; 3] = [ISOLATE, ALLOW_INGRESS, ALLOW_EGRESS];
/// In each way. Isolation makes several rules of one, so a small policy could have a huge copy.
const MAX_RULES: usize = 5000;

pub(super) const POLICY: Kind = Kind {
    short_name: "netpol",
    withdrawal: Withdrawal {
        // One rule becomes several, which may not fit. With none, the policy only denies.
        last_resort: LastResort::Patch(|| json!({"spec": {"ingress": null, "egress": null}})),
        ..Withdrawal::by(|context, copy| {
            match context.original {
                Some(original) => set(copy, "spec", cut_down(context, original)["spec"].take()),
                None => take_back(context, copy),
            }
            Ok(())
        })
    },
    decide: decide_policy,
    ..Kind::plain::<NetworkPolicy>()
};

/// The policies that Sublet makes in the copy of each namespace. It removes them when isolation is
/// turned off.
pub(super) const ISOLATION: Kind = Kind {
    in_tenant: &NAMESPACES,
    disabled_by: POLICY.disabled_by,
    isolates: true,
    naming: Naming {
        locate: generated::locate,
        items_of: |_, side, object, namespace, settings| match (side, &settings.policy.network) {
            (Side::Tenant, None) => Vec::new(),
            _ => generated::items_of(&GENERATED, side, object, namespace),
        },
    },
    withdrawal: Withdrawal {
        besides: |context| create_missing(context).into(),
        ..Withdrawal::by(|context, copy| {
            take_back(context, copy);
            Ok(())
        })
    },
    decide: isolate,
    ..Kind::named("Isolation", &NETWORK_POLICIES)
};

/// Whether a policy of the tenant's selects a pod with these labels, in each way.
fn selected(context: &SyncContext<'_>, labels: &Value) -> [(Way, bool); 2] {
    let groups =
        entries(labels).map(|(key, value)| PodGroup::labelled(context.namespace(), key, value));
    let groups = groups.chain([PodGroup::all(context.namespace())]);
    let mut policies: Vec<_> = groups.flat_map(|group| context.view.policies_for(&group)).collect();
    policies.retain(|policy| {
        serde_json::from_str(&policy.pod_selector)
            .is_ok_and(|selector| selectors::matches(&selector, labels))
    });
    [
        (Way::In, policies.iter().any(|policy| policy.ingress)),
        (Way::Out, policies.iter().any(|policy| policy.egress)),
    ]
}

/// Likewise by the policies' copies. It reads them all, so it is only for a pod from before the
/// pair was isolated.
fn selected_in_super(context: &SyncContext<'_>, labels: &Value) -> [(Way, bool); 2] {
    let all = context.view.objects_in(Side::Super, &NETWORK_POLICIES, context.copy_key.namespace());
    let copies =
        all.iter().filter(|it| context.owns(it).is_some_and(|marks| marks.owner.is_none()));
    let mut policies: Vec<_> = copies.filter_map(|copy| copy.json().ok()).collect();
    policies.retain(|policy| selectors::matches(&policy["spec"]["podSelector"], labels));
    [Way::In, Way::Out].map(|way| {
        let mut types = policies.iter().flat_map(|policy| items(&policy["spec"]["policyTypes"]));
        (way, types.any(|listed| listed == way.policy_type()))
    })
}

/// Labels the copy of a pod with the ways in which a policy of the tenant's selects it.
pub(super) fn label(copy: &mut Value, context: &SyncContext<'_>, pod: &Value) {
    if context.settings.policy.network.is_none() {
        return;
    }
    for (way, is_selected) in selected(context, &pod["metadata"]["labels"]) {
        *at(copy, &["metadata", "labels", way.label()]) = is_selected.to_string().into();
    }
}

/// Takes a pod out of Sublet's allow rules where a policy of the tenant's is to apply instead.
pub(super) fn narrow_pod(context: &SyncContext<'_>, copy: &mut Value) {
    let labels = &copy["metadata"]["labels"];
    let ways = match context.original {
        _ if context.settings.policy.network.is_none() => return,
        Some(original) => selected(context, &original.json["metadata"]["labels"]),
        None if labels[Way::In.label()].is_null() => selected_in_super(context, labels),
        None => return,
    };
    for (way, _) in ways.into_iter().filter(|(_, is_selected)| *is_selected) {
        *at(copy, &["metadata", "labels", way.label()]) = "true".into();
    }
}

/// No pod starts more open than its tenant's policies and the pair's isolation have it.
pub(super) fn wait_for(context: &SyncContext<'_>, pod: &Value) -> Option<Step> {
    match context.settings.policy.network {
        Some(_) => wait_for_isolation(context),
        None => wait_for_policy(context, pod),
    }
}

/// Without isolation, a pod that no policy's copy selects is open to all.
fn wait_for_policy(context: &SyncContext<'_>, pod: &Value) -> Option<Step> {
    let SyncContext { view, settings, .. } = context;
    let originals = view.objects_in(Side::Tenant, &NETWORK_POLICIES, context.namespace());
    if originals.is_empty() {
        return None;
    }
    let copies = view.objects_in(Side::Super, &NETWORK_POLICIES, context.copy_key.namespace());
    let copied: HashSet<_> = copies.iter().map(|copy| copy.key.name()).collect();
    let is_missing = |policy: &&Object| {
        let selects =
            |it: Value| selectors::matches(&it["spec"]["podSelector"], &pod["metadata"]["labels"]);
        !copied.contains(&*settings.reserved.copy_name(POLICY.name, policy.key.name()))
            && !policy.terminating
            && policy.json().is_ok_and(selects)
    };
    let missing = originals.iter().map(AsRef::as_ref).find(is_missing)?;
    Some(Step::wait_for(Item::at(POLICY.name, missing.key.clone())))
}

fn wait_for_isolation(context: &SyncContext<'_>) -> Option<Step> {
    let is_missing = |item: &Item| {
        let key = ISOLATION.locate(Side::Super, &item.key, context.settings);
        let policy = context.view.object(Side::Super, &NETWORK_POLICIES, &key);
        policy.is_none_or(|policy| policy.terminating || context.owns(&policy).is_none())
    };
    let missing = GENERATED
        .iter()
        .map(|name| Item::new(ISOLATION.name, context.namespace(), name))
        .find(is_missing)?;
    Some(Step::wait("the network isolation of its namespace").caused_by(missing))
}

/// Puts what `each` makes of every rule in its place.
fn rewrite_rules<'a>(
    context: &'a SyncContext<'a>,
    policy: &mut Value,
    each: fn(&Bounds<'a>, &Value) -> Vec<Value>,
) {
    let spec = at(policy, &["spec"]);
    let most = if context.settings.policy.network.is_some() { MAX_RULES } else { usize::MAX };
    for way in [Way::In, Way::Out] {
        let bounds = Bounds::of(way, context);
        let rules: Vec<_> = items(&spec[way.rules()])
            .iter()
            .flat_map(|rule| each(&bounds, rule))
            .take(most)
            .collect();
        set(spec, way.rules(), (!rules.is_empty()).then_some(rules));
    }
}

fn decide_policy(context: &SyncContext<'_>) -> Decision {
    let mut is_cut_short = false;
    let mut decision = lifecycle::plain(context, |policy| {
        let content = cut_down(context, policy);
        let is_full = |way: &Way| items(&content["spec"][way.rules()]).len() == MAX_RULES;
        is_cut_short = [Way::In, Way::Out].iter().any(is_full);
        content
    });
    if is_cut_short && context.settings.policy.network.is_some() {
        decision.withheld.push(format!("its last rules, as a copy may have {MAX_RULES} each way"));
    }
    decision.differences.extend(unknown_namespaces(context));
    decision.differences.extend(missed_namespaces(context));
    decision
}

/// A policy from a cluster of one's own often names the namespace of an ingress controller.
fn unknown_namespaces(context: &SyncContext<'_>) -> Option<String> {
    let spec = &context.original?.json["spec"];
    let mut unknown = BTreeSet::new();
    for way in [Way::In, Way::Out] {
        let peers = items(&spec[way.rules()]).iter().flat_map(|rule| items(&rule[way.peers()]));
        let mut names: BTreeSet<_> = peers.flat_map(openings::named_namespaces).collect();
        names.retain(|name| !openings::is_in_tenant(context, name));
        if !names.is_empty() {
            let openings = openings::all(way, context);
            unknown.extend(
                names
                    .into_iter()
                    .filter(|name| !openings.iter().any(|it| it.namespace() == Some(name))),
            );
        }
    }
    let unknown: Vec<_> = unknown.into_iter().map(String::from).collect();
    (!unknown.is_empty()).then(|| {
        format!(
            "It admits nothing of the namespace {}, which this cluster lacks. For one of the super \
             cluster's, the pair's setting network.from or network.to must name it",
            guards::first_few(&unknown)
        )
    })
}

/// Those of super's that the pair opens and a peer seems to mean, but by labels that they are not
/// known to have.
fn missed_namespaces(context: &SyncContext<'_>) -> Option<String> {
    context.settings.policy.network.as_ref()?;
    let spec = &context.original?.json["spec"];
    let mut missed = BTreeSet::new();
    for way in [Way::In, Way::Out] {
        let peers = items(&spec[way.rules()]).iter().flat_map(|rule| items(&rule[way.peers()]));
        let openings = openings::all(way, context);
        for peer in peers {
            let is_missed = |name: &&str| {
                let mut opened =
                    openings.iter().filter(|it| it.namespace() == Some(name)).peekable();
                opened.peek().is_some()
                    && !openings::is_in_tenant(context, name)
                    && opened.all(|opening| opening.meant_by(peer, &[]).is_none())
            };
            missed.extend(openings::label_values(peer).filter(is_missed).map(String::from));
        }
    }
    let missed: Vec<_> = missed.into_iter().collect();
    (!missed.is_empty()).then(|| {
        format!(
            "One of its peers admits nothing of the super cluster's namespace {}. That can be \
             selected only by the label kubernetes.io/metadata.name, and in it only the pods that \
             the pair's setting network opens",
            guards::first_few(&missed)
        )
    })
}

fn cut_down(context: &SyncContext<'_>, policy: &Decoded) -> Value {
    let mut content = lifecycle::content_of(&policy.json);
    visit(&mut content, "spec.podSelector", &mut |selector| {
        selectors::follow_pods(selector, context.settings);
    });
    rewrite_rules(context, &mut content, Bounds::cut_down);
    content
}

fn take_back(context: &SyncContext<'_>, copy: &mut Value) {
    let settings = context.settings;
    if settings.policy.network.is_some() {
        rewrite_rules(context, copy, Bounds::take_back);
    }
    // The labels that are taken back from pods and namespaces get other keys.
    let follow = |holder: &mut Value, field, carrier| {
        visit(holder, field, &mut |it| selectors::follow_withheld(it, carrier, settings));
    };
    follow(copy, "spec.podSelector", Carrier::Pod);
    for peers in ["spec.ingress.*.from.*", "spec.egress.*.to.*"] {
        visit(copy, peers, &mut |peer| {
            if peers::is_own(peer, settings) {
                follow(peer, "podSelector", Carrier::Pod);
                follow(peer, "namespaceSelector", Carrier::Namespace);
            }
        });
    }
}

fn isolate(context: &SyncContext<'_>) -> Decision {
    if context.settings.policy.network.is_none() {
        return lifecycle::unwanted(context, "the pair is not isolated");
    }
    content(context).map(|content| generated::keep(context, content)).unwrap_or_default()
}

/// Isolation comes to a namespace's copy even if the tenant cannot be asked about its original.
fn create_missing(context: &SyncContext<'_>) -> Option<Step> {
    context.settings.policy.network.as_ref()?;
    let namespace =
        context.namespace_copy.filter(|it| !it.terminating && context.copy.is_none())?;
    let mut policy = content(context)?;
    marks::annotate(&mut policy, marks::OWNER, context.item.key.name());
    let original = context.owns(namespace)?;
    marks::stamp(&mut policy, context.key(), context.namespace(), &original.uid);
    merge::record(&mut policy);
    marks::annotate(&mut policy, marks::VERSION, original.version.to_string());
    let why = "the pair is isolated";
    Some(Step::write(Side::Super, &NETWORK_POLICIES, context.copy_key, Verb::Create(policy), why))
}

fn content(context: &SyncContext<'_>) -> Option<Value> {
    let spec = match context.item.key.name() {
        ISOLATE => json!({"podSelector": {}, "policyTypes": ["Ingress", "Egress"]}),
        ALLOW_INGRESS => allow_unselected(Way::In, context),
        ALLOW_EGRESS => allow_unselected(Way::Out, context),
        _ => return None,
    };
    Some(json!({"spec": spec}))
}

fn allow_unselected(way: Way, context: &SyncContext<'_>) -> Value {
    let unselected = json!({"key": way.label(), "operator": "NotIn", "values": ["true"]});
    json!({
        "podSelector": {"matchExpressions": [unselected]},
        "policyTypes": [way.policy_type()],
        way.rules(): Bounds::of(way, context).cut_down(&json!({})),
    })
}

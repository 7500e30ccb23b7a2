//! The updates that a running pod can take.
//!
//! Super's admission may have changed any value that was sent, and sending it again could restart a
//! container. So the copy records the values themselves, and only one that the tenant changed goes
//! down.

use std::{borrow::Cow, collections::BTreeMap};

use serde_json::{Value, json};

use super::{containers::sent_containers, ephemeral, gates, links::Links, references, spec};
use crate::{
    Decoded, Side, Step, SyncContext,
    guards::{hardened, limits, pod_security},
    json::{apply, at, by, diff, entries, items, push, retain, set, text, visit},
    kinds::data,
    lifecycle,
    marks::{self, SENT_SPEC},
    merge::{self, Record},
    resources::PODS,
    withdrawal,
};

const RESIZABLE: [&str; 2] = ["initContainers", "containers"];
/// The lower parts are the spec's and the ephemeral containers'.
const BESIDE_HELD_SPEC: usize = usize::MAX;

fn fact(what: &str, name: &Value, value: &Value) -> String {
    format!("{what} {name} {value}")
}

fn containers(spec: &Value) -> impl Iterator<Item = (&'static str, &Value)> {
    RESIZABLE
        .into_iter()
        .flat_map(|list| items(&spec[list]).iter().map(move |container| (list, container)))
}

/// Where each container is in its list, by that list and its name.
fn positions(spec: &Value) -> BTreeMap<(&'static str, &str), usize> {
    let of_list = |list| {
        let numbered = items(&spec[list]).iter().enumerate();
        numbered.map(move |(index, container)| ((list, text(&container["name"])), index))
    };
    RESIZABLE.into_iter().flat_map(of_list).collect()
}

/// The values of a spec that can change later, resources aside.
fn facts(spec: &Value) -> Record {
    let mut record = Record::default();
    for (_, container) in containers(spec) {
        record.insert(&fact("image", &container["name"], &container["image"]));
    }
    for list in ["tolerations", "schedulingGates"] {
        for entry in items(&spec[list]) {
            record.insert(&fact(list, &Value::Null, entry));
        }
    }
    record
}

pub(super) fn record_new(copy: &mut Value, spec: &Value) {
    let mut record = facts(spec);
    for (_, container) in containers(spec) {
        record.insert(&fact("resources", &container["name"], &container["resources"]));
    }
    marks::annotate(copy, SENT_SPEC, format!("1/{record}"));
}

/// The generation at which images were last sent, and the values that were.
fn stored_record(copy: &Value) -> Option<(i64, Record)> {
    let (generation, record) = marks::annotation(copy, SENT_SPEC)?.split_once('/')?;
    Some((generation.parse().ok()?, Record::parse(record)?))
}

/// Those of a copy's that super did not add.
pub(super) fn sent_tolerations(copy: &Value) -> Vec<&Value> {
    let (_, sent) = stored_record(copy).unwrap_or_default();
    let all = items(&copy["spec"]["tolerations"]).iter();
    all.filter(|toleration| sent.contains(&fact("tolerations", &Value::Null, toleration))).collect()
}

pub(super) fn steps(context: &SyncContext<'_>, original: &Decoded, copy: &Decoded) -> Vec<Step> {
    let translated = spec::translate(context, original);
    let edit = Edit::of(&translated.spec, &copy.json);
    let have = &copy.json["spec"];
    let changes = |edited| if let Cow::Owned(edited) = edited { diff(have, &edited) } else { None };
    let wait_to_start =
        || pod_security::wait_for(context).or_else(|| withdrawal::wait_for(context));
    let mut held_back = None;
    if let Cow::Owned(edited) = &edit.spec {
        let refusal = hardened::check_images(have, edited, context.settings).err();
        let may_start = |field| have[field] != edited[field];
        let starts = ["schedulingGates", "initContainers", "containers"].iter().any(may_start);
        held_back = refusal.map(Step::refuse).or_else(|| starts.then(wait_to_start)?);
    }
    // Its labels do not wait with its spec, since policies select by them.
    let (record, spec_changes) = match held_back {
        Some(_) => (marks::annotation(&copy.json, SENT_SPEC).map(String::from), None),
        None => (Some(edit.record), changes(edit.spec)),
    };
    let mut wanted = lifecycle::marked(context, original, translated.metadata);
    marks::annotate(&mut wanted, SENT_SPEC, record);
    let mut patch = merge::patch_field("metadata", &wanted, &copy.json);
    if let Some(changes) = spec_changes {
        set(patch.get_or_insert_default(), "spec", changes);
    }
    let via = |subresource, part: &str, changes: Option<Value>, why| {
        changes.map(|changes| {
            Step::patch(Side::Super, &PODS, copy, Some(subresource), json!({part: changes}), why)
        })
    };
    let mut links = None;
    let add = |(part, new): (usize, &Value)| {
        let uses = references::of_ephemeral(&original.json["spec"], &new["name"]);
        let wait =
            wait_to_start().or_else(|| uses.iter().find_map(|it| data::wait_for(context, it)));
        if let Some(wait) = wait {
            return Some(wait.apart(part + 1));
        }
        let mut new = new.clone();
        links.get_or_insert_with(|| Links::of(context, &original.json)).give(&mut new);
        push(at(&mut new, &["env"]), json!({"name": marks::TENANTS_CONTAINER, "value": "true"}));
        let all: Vec<_> = items(&have["ephemeralContainers"]).iter().chain([&new]).collect();
        let changes = Some(json!({"ephemeralContainers": all}));
        let step =
            via(ephemeral::SUBRESOURCE, "spec", changes, "it has a new ephemeral container")?;
        Some(data::unless_supers(context, &uses, step.apart(part)))
    };
    let added = ephemeral::pending(&translated.spec, &original.json, &copy.json).filter_map(add);
    let part = if held_back.is_some() { BESIDE_HELD_SPEC } else { 0 };
    let update = patch.map(|patch| lifecycle::update(context, original, copy, patch).apart(part));
    update
        .into_iter()
        .chain(held_back)
        .chain(added)
        .chain(via("resize", "spec", changes(edit.resized), "its resources changed"))
        .chain(gates::patch(&original.json, &copy.json).map(|patch| {
            Step::patch(Side::Super, &PODS, copy, Some("status"), patch, "a readiness gate changed")
        }))
        .collect()
}

/// The copy's spec with the tenant's changes applied. It is borrowed if there are none.
struct Edit<'a> {
    spec: Cow<'a, Value>,
    /// Resources go through a subresource of their own.
    resized: Cow<'a, Value>,
    record: String,
}

impl<'a> Edit<'a> {
    fn of(wanted: &Value, copy: &'a Value) -> Self {
        let generation = copy["metadata"]["generation"].as_i64().unwrap_or_default();
        let stored = stored_record(copy);
        // With no record, the copy is taken as it is.
        let unrecorded = stored.is_none();
        let (mut sent_at, sent) = stored.unwrap_or_else(|| (generation, facts(wanted)));
        let edited_in_super = generation > sent_at;
        let mut record = facts(wanted);
        let mut spec = Cow::Borrowed(&copy["spec"]);
        let mut resized = Cow::Borrowed(&copy["spec"]);
        let mut positions = positions(&copy["spec"]);
        if let Some(was_sent) = sent_containers(copy) {
            positions.retain(|(_, name), _| was_sent(name));
        }

        for (list, container) in containers(wanted) {
            let name = &container["name"];
            let Some(&index) = positions.get(&(list, text(name))) else { continue };
            let running = &copy["spec"][list][index];
            if running["image"] != container["image"] {
                let admitted = fact("admitted", name, &running["image"]);
                if !sent.contains(&fact("image", name, &container["image"]))
                    || (edited_in_super && !sent.contains(&admitted))
                {
                    set(&mut spec.to_mut()[list][index], "image", container["image"].clone());
                    sent_at = generation.saturating_add(1);
                } else {
                    record.insert(&admitted);
                }
            }
            let resources = fact("resources", name, &container["resources"]);
            let mut merged = running["resources"].clone();
            if !(unrecorded || sent.contains(&resources) || container["resources"].is_null()) {
                apply(&mut merged, &resizable(&container["resources"]));
                limits::raise_defaults(&mut merged, &container["resources"]);
            }
            if merged == running["resources"] {
                record.insert(&resources);
            } else {
                set(&mut resized.to_mut()[list][index], "resources", merged);
            }
        }
        tolerate(&mut spec, wanted, &sent);
        ungate(&mut spec, wanted, &sent);
        if let Some(deadline) = wanted["activeDeadlineSeconds"].as_i64()
            && spec["activeDeadlineSeconds"].as_i64().is_none_or(|current| deadline < current)
        {
            set(spec.to_mut(), "activeDeadlineSeconds", deadline);
        }
        Self { spec, resized, record: format!("{sent_at}/{record}") }
    }
}

/// The others are fixed once a pod is made.
fn resizable(resources: &Value) -> Value {
    let of_part = |part| {
        let mut amounts = resources[part].clone();
        retain(&mut amounts, |name| matches!(name, "cpu" | "memory"));
        let has_any = entries(&amounts).next().is_some();
        has_any.then_some((part, amounts))
    };
    ["requests", "limits"].into_iter().filter_map(of_part).collect()
}

/// A toleration can be added, or have its seconds changed.
fn tolerate(spec: &mut Cow<'_, Value>, wanted: &Value, sent: &Record) {
    let is_new =
        |toleration: &&Value| !sent.contains(&fact("tolerations", &Value::Null, toleration));
    let new: Vec<_> = items(&wanted["tolerations"]).iter().filter(is_new).collect();
    if new.is_empty() {
        return;
    }
    let identity = |toleration: &Value| {
        ["key", "operator", "value", "effect"].map(|field| text(&toleration[field]).to_owned())
    };
    let mut all = items(&spec["tolerations"]).to_vec();
    let mut positions: BTreeMap<_, _> =
        all.iter().map(identity).enumerate().rev().map(|(index, key)| (key, index)).collect();
    for toleration in new {
        let index = *positions.entry(identity(toleration)).or_insert(all.len());
        match all.get_mut(index) {
            Some(old) => old.clone_from(toleration),
            None => all.push(toleration.clone()),
        }
    }
    set(spec.to_mut(), "tolerations", all);
}

/// While a pod is gated its choice of nodes can narrow. Gates that super added are super's to lift.
fn ungate(spec: &mut Cow<'_, Value>, wanted: &Value, sent: &Record) {
    let is_tenants = |gate: &Value| sent.contains(&fact("schedulingGates", &Value::Null, gate));
    let gates = items(&spec["schedulingGates"]);
    let kept = by(&wanted["schedulingGates"], "name");
    let lifted = |gate: &Value| is_tenants(gate) && !kept.contains_key(text(&gate["name"]));
    if !gates.iter().any(lifted) {
        return;
    }
    let left: Vec<_> = gates.iter().filter(|gate| !lifted(gate)).cloned().collect();
    let spec = spec.to_mut();
    set(spec, "schedulingGates", (!left.is_empty()).then_some(left));
    if wanted["nodeSelector"].is_object() {
        apply(at(spec, &["nodeSelector"]), &wanted["nodeSelector"]);
    }
    visit(&mut wanted["affinity"].clone(), "nodeAffinity", &mut |affinity| {
        apply(at(spec, &["affinity", "nodeAffinity"]), affinity);
    });
}

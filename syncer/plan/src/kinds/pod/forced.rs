//! The part of a pod's choice of nodes that the operator's patches make. It is about super's own
//! labels, so it is set aside while the tenant's labels and scheduler have their say.

use serde_json::Value;

use super::assignment::REQUIRED_TERMS;
use crate::{
    Settings,
    guards::{patches::may_force, placement::matches_nothing},
    json::{at, entries, items, push, take, visit},
};

pub(super) struct Forced {
    selector: Vec<(String, Value)>,
    terms: Vec<Value>,
}

impl Forced {
    pub(super) fn take_from(spec: &mut Value, settings: &Settings) -> Self {
        let selector: Vec<_> = entries(&spec["nodeSelector"])
            .filter(|(key, _)| may_force(settings, &["nodeSelector", key]))
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect();
        for (key, _) in &selector {
            take(at(spec, &["nodeSelector"]), key);
        }
        let mut terms = Vec::new();
        if may_force(settings, &REQUIRED_TERMS) {
            let [.., required, list] = REQUIRED_TERMS;
            visit(spec, "affinity.nodeAffinity", &mut |affinity| {
                terms = items(&take(affinity, required)[list]).to_vec();
            });
        }
        Self { selector, terms }
    }

    /// A node must then fit both these and what `spec` has come to ask.
    pub(super) fn put_into(self, spec: &mut Value) {
        for (key, value) in self.selector {
            *at(spec, &["nodeSelector", &key]) = value;
        }
        if self.terms.is_empty() {
            return;
        }
        let asked = at(spec, &REQUIRED_TERMS);
        let with_each = |forced| items(asked).iter().map(move |term| both(forced, term));
        let combined: Vec<_> = self.terms.iter().flat_map(with_each).collect();
        *asked = if combined.is_empty() { self.terms } else { combined }.into();
    }
}

fn both(first: &Value, second: &Value) -> Value {
    if matches_nothing(first) {
        return first.clone();
    }
    let mut term = second.clone();
    if !matches_nothing(second) {
        for list in ["matchExpressions", "matchFields"] {
            for requirement in items(&first[list]) {
                push(at(&mut term, &[list]), requirement.clone());
            }
        }
    }
    term
}

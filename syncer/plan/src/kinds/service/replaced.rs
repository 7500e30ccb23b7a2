//! The record, on an original, of the addresses and node ports that it asked for in vain.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::fields::{Allocated, joined};
use crate::{guards, marks};

/// From what was asked for to what it has instead.
#[derive(Default)]
pub(super) struct Replaced(pub BTreeMap<Allocated, Allocated>);

impl Replaced {
    /// Without the entries that no longer hold.
    pub(super) fn of(service: &Value) -> Self {
        let has: BTreeSet<_> = Allocated::all_of(service).collect();
        let written = marks::annotation(service, marks::REPLACED).unwrap_or_default();
        let entries = written.split(',').filter_map(|entry| {
            let (asked, given) = entry.split_once('=')?;
            Allocated::parse(asked).zip(Allocated::parse(given))
        });
        Self(entries.filter(|(asked, given)| has.contains(given) && !has.contains(asked)).collect())
    }

    pub(super) fn annotation(&self) -> Option<String> {
        let entries = self.0.iter().map(|(asked, given)| format!("{asked}={given}"));
        (!self.0.is_empty()).then(|| joined(entries))
    }

    pub(super) fn sentences(&self) -> Vec<String> {
        let sentence = |(asked, given): (&Allocated, &Allocated)| {
            let (what, setting) = match given {
                Allocated::NodePort(_) => ("node port", "allow.nodePorts"),
                Allocated::Address(_) => ("cluster IP", "serviceRange"),
            };
            format!(
                "It has the {what} {given} in place of {asked}, which was not free in the super \
                 cluster or not within the pair's setting {setting}"
            )
        };
        self.0.iter().take(guards::NAMED).map(sentence).collect()
    }
}

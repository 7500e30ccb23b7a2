//! A pair's `nodes`. Each of its keys is inherited by itself.

use super::{Source, layers::Layers};
use crate::{Error, Nodes, file::Text};

const MAX_AT_LEAST: usize = 100;
const MAX_LABELS: usize = 64;

pub(super) fn of(source: &Source<'_>, layers: &Layers<'_>) -> Result<Nodes, Error> {
    let written = || layers.0.iter().filter_map(|layer| layer.nodes.as_ref());
    let at_least = written().find_map(|nodes| nodes.at_least.as_ref()).map(|text| {
        let expected = format!("a whole number from 0 to {MAX_AT_LEAST}, or else nodes.all");
        source.read("nodes.atLeast", text, &expected, |text| {
            text.parse().ok().filter(|number| *number <= MAX_AT_LEAST)
        })
    });
    let labels = written().find_map(|nodes| nodes.labels.as_ref());
    Ok(Nodes {
        at_least: at_least.transpose()?.unwrap_or(Nodes::default().at_least),
        all: written().find_map(|nodes| nodes.all).unwrap_or_default(),
        labels: source.list(("nodes.labels", MAX_LABELS), labels, label_pattern)?,
        real_addresses: written().find_map(|nodes| nodes.real_addresses).unwrap_or_default(),
        own_names: written().find_map(|nodes| nodes.own_names).unwrap_or_default(),
    })
}

fn label_pattern(source: &Source<'_>, key: &str, text: &Text) -> Result<String, Error> {
    source.read(key, text, "a label's key with at most one *, like nvidia.com/*", |text| {
        let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "-_./*".contains(letter);
        let is_pattern = text.chars().all(is_allowed) && text.matches('*').count() <= 1;
        (is_pattern && !text.is_empty()).then(|| text.into())
    })
}

//! What pairs may not share.

use std::collections::{BTreeMap, HashMap};

use super::{Source, pair::identity, sleep};
use crate::{Error, Pair, PairKey, file, file::Spanned};

type Written = Spanned<file::Pair>;

pub(super) fn keys(source: &Source<'_>, pairs: &[Written]) -> Result<(), Error> {
    let mut names = HashMap::new();
    let mut keys = BTreeMap::new();
    let collision = |later: &Written, earlier: &Written| {
        let describe =
            |pair| identity(source, pair).map(|(name, key)| format!("{key} (pair {name:?})"));
        let a = describe(later)?;
        let b = describe(earlier)?;
        let expected = "keys that differ, and neither the start of the other up to a dash";
        Err(source.error(
            later,
            format!("keys {a} and {b} could produce the same namespace name; expected {expected}"),
        ))
    };
    for pair in pairs {
        let (name, key) = identity(source, pair)?;
        if let Some(line) = names.insert(name.clone(), pair.line) {
            return Err(source.error(
                pair,
                format!("duplicate pair {name:?}, first on line {line}; expected each name once"),
            ));
        }
        if let Some(earlier) = keys.insert(key.to_string(), pair) {
            return collision(pair, earlier);
        }
    }
    for (key, pair) in &keys {
        if let Some(shorter) = PairKey::candidates(key).find_map(|start| keys.get(start)) {
            let in_order = pair.line > shorter.line;
            return if in_order { collision(pair, shorter) } else { collision(shorter, pair) };
        }
    }
    Ok(())
}

pub(super) fn tenants(
    source: &Source<'_>,
    written: &[Written],
    pairs: &[Pair],
) -> Result<(), Error> {
    let mut seen = HashMap::new();
    for (written, pair) in written.iter().zip(pairs) {
        if let Some(first) = seen.insert(pair.credentials.destination(), &pair.name) {
            let name = &pair.name;
            let server = pair.credentials.server();
            return Err(source.error(
                written,
                format!(
                    "pairs {first:?} and {name:?} list the same tenant, {server}; expected it once"
                ),
            ));
        }
    }
    Ok(())
}

pub(super) fn sleepers(
    source: &Source<'_>,
    written: &[Written],
    pairs: &[Pair],
) -> Result<(), Error> {
    let mut seen = HashMap::new();
    for (written, pair) in written.iter().zip(pairs) {
        let name = &pair.name;
        for claim in sleep::claims(pair) {
            if let Some(first) = seen.insert(claim.clone(), name).filter(|first| *first != name) {
                let problem =
                    format!("pairs {first:?} and {name:?} share {claim}; expected it once");
                return Err(source.error(written, problem));
            }
        }
    }
    Ok(())
}

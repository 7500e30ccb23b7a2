//! What pairs may not share.

use std::{
    collections::{BTreeMap, HashMap},
    hash::Hash,
};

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
    let clash = |first: &Pair, second: &Pair, what: String| {
        format!("pairs {:?} and {:?} {what}; expected it once", first.name, second.name)
    };
    if let Some((first, second, _)) = first_shared(pairs, |pair| [pair.credentials.destination()]) {
        let what = format!("list the same tenant, {}", pairs[second].credentials.server());
        return Err(source.error(&written[second], clash(first, &pairs[second], what)));
    }
    if let Some((first, second, claim)) = first_shared(pairs, sleep::claims) {
        let what = format!("share {claim}");
        return Err(source.error(&written[second], clash(first, &pairs[second], what)));
    }
    Ok(())
}

/// The first of `claims` that two pairs have, with the earlier pair and the index of the later.
fn first_shared<'a, Claims: IntoIterator<Item: Clone + Eq + Hash>>(
    pairs: &'a [Pair],
    claims: impl Fn(&'a Pair) -> Claims,
) -> Option<(&'a Pair, usize, Claims::Item)> {
    let mut holders = HashMap::new();
    for (index, pair) in pairs.iter().enumerate() {
        for claim in claims(pair) {
            let holder = *holders.entry(claim.clone()).or_insert(index);
            if holder != index {
                return Some((&pairs[holder], index, claim));
            }
        }
    }
    None
}

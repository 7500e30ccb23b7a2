//! Which shards one replica should take or give up, so that the live replicas come to share them evenly.

use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Shard<'a> {
    Held(&'a str),
    Free,
    /// It has been free for so long that whoever should take it will not.
    Neglected,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Moves {
    pub take: Vec<usize>,
    pub give: Vec<usize>,
}

/// A shard moves only to even things out, so a new replica takes none from one that has no more than its share.
pub(super) fn moves(shards: &[Shard<'_>], members: &BTreeSet<&str>, me: &str) -> Moves {
    let mut counts: BTreeMap<_, usize> = members.iter().chain([&me]).map(|member| (*member, 0)).collect();
    for shard in shards {
        if let Shard::Held(holder) = shard {
            *counts.entry(holder).or_default() += 1;
        }
    }
    let (least, most, mine) = (shards.len() / counts.len(), shards.len().div_ceil(counts.len()), counts[me]);
    let is_anyone_short = counts.iter().any(|(member, count)| *member != me && *count < least);
    let those = |wanted: Shard<'_>| (0..shards.len()).filter(|index| shards[*index] == wanted).collect::<Vec<_>>();
    let (mut take, neglected) = (those(Shard::Free), those(Shard::Neglected));
    if take.is_empty() && neglected.is_empty() {
        // Of those that could spare one, only the first does.
        let spares =
            is_anyone_short && counts.iter().find(|(_, count)| **count > least).is_some_and(|(first, _)| *first == me);
        let surplus = mine.saturating_sub(most).max(spares.into());
        return Moves { take, give: those(Shard::Held(me)).into_iter().rev().take(surplus).collect() };
    }
    take.truncate((if is_anyone_short { least } else { most }).saturating_sub(mine + neglected.len()));
    Moves { take: [take, neglected].concat(), give: Vec::new() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn from_any_start_the_shards_end_up_evenly_held_and_then_stay() {
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..500 {
            let names = &["a", "b", "c", "d", "e"][..random.usize(1..=5)];
            let count = random.usize(1..12);
            let holder =
                |_| random.choice(names).filter(|_| random.bool()).map_or(Shard::Free, |name| Shard::Held(name));
            let (mut shards, members): (Vec<_>, BTreeSet<_>) =
                ((0..count).map(holder).collect(), names.iter().copied().collect());
            for _ in 0..200 {
                let me = *random.choice(names).unwrap();
                let Moves { take, give } = moves(&shards, &members, me);
                for (index, shard) in take
                    .into_iter()
                    .map(|index| (index, Shard::Held(me)))
                    .chain(give.into_iter().map(|index| (index, Shard::Free)))
                {
                    shards[index] = shard;
                }
            }
            let counts: Vec<_> =
                names.iter().map(|name| shards.iter().filter(|shard| **shard == Shard::Held(name)).count()).collect();
            assert!(
                counts.iter().sum::<usize>() == shards.len()
                    && counts.iter().max().unwrap() - counts.iter().min().unwrap() <= 1,
                "{shards:?}"
            );
            assert!(names.iter().all(|me| moves(&shards, &members, me) == Moves::default()), "{shards:?}");
        }
    }

    #[test]
    fn a_shard_that_nobody_takes_is_taken_anyway() {
        let shards = [Shard::Held("a"), Shard::Neglected];
        assert_eq!(moves(&shards, &["a", "stuck"].into(), "a").take, [1]);
    }
}

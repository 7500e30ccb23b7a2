//! What each item's last decision read, and which items are at rest.
//!
//! An item is at rest for as long as nothing that it read has changed, so a patrol can skip it.

use std::{
    collections::{BTreeSet, HashMap},
    hash::{BuildHasher, Hash, RandomState},
};

use parking_lot::Mutex;
use sublet_plan::{Dependency, Item, Topic};

/// A keyed hash of an item, which takes a fraction of its memory. No tenant can make two collide.
type ItemId = u64;

#[derive(Default)]
pub(crate) struct Dependents {
    hasher: RandomState,
    inner: Mutex<Inner>,
}

#[derive(Default)]
struct Inner {
    by_topic: BTreeSet<(Topic, ItemId)>,
    dependents: HashMap<ItemId, Dependent>,
    /// A hash of the versions of each one's own objects.
    at_rest: HashMap<ItemId, u64>,
    changes: u64,
}

struct Dependent {
    item: Item,
    topics: Box<[Topic]>,
}

impl Inner {
    fn forget(&mut self, id: ItemId) -> Option<Item> {
        self.at_rest.remove(&id);
        let Dependent { item, topics } = self.dependents.remove(&id)?;
        for topic in topics {
            self.by_topic.remove(&(topic, id));
        }
        Some(item)
    }
}

impl Dependents {
    /// Take this before deciding, and give it to [`Self::decided`].
    pub(crate) fn changes(&self) -> u64 {
        self.inner.lock().changes
    }

    /// Replaces what the item depends on, and notes the versions at which it rests, if it does.
    ///
    /// Returns `false` if a change may have slipped in before it was listened for. Decide again
    /// then.
    pub(crate) fn decided(
        &self,
        item: &Item,
        changes: u64,
        topics: Vec<Topic>,
        rests_at: Option<impl Hash>,
    ) -> bool {
        let id = self.hasher.hash_one(item);
        let mut inner = self.inner.lock();
        let before = inner.dependents.get(&id).map_or(&[][..], |dependent| &dependent.topics);
        let is_sure = inner.changes == changes || topics.iter().all(|topic| before.contains(topic));
        if before != topics {
            inner.forget(id);
            inner.by_topic.extend(topics.iter().map(|topic| (*topic, id)));
            if !topics.is_empty() {
                inner
                    .dependents
                    .insert(id, Dependent { item: item.clone(), topics: topics.into() });
            }
        }
        match rests_at {
            Some(versions) if is_sure => inner.at_rest.insert(id, self.hasher.hash_one(versions)),
            _ => inner.at_rest.remove(&id),
        };
        is_sure
    }

    /// The items to decide again. Each is forgotten until it is, so that waking costs no more than
    /// deciding did.
    pub(crate) fn changed(&self, dependencies: impl IntoIterator<Item = Dependency>) -> Vec<Item> {
        let mut inner = self.inner.lock();
        inner.changes += 1;
        let mut woken = Vec::new();
        for topic in dependencies.into_iter().flat_map(Dependency::topics) {
            let listeners = inner.by_topic.range((topic, ItemId::MIN)..=(topic, ItemId::MAX));
            let ids: Vec<_> = listeners.map(|(_, id)| *id).collect();
            woken.extend(ids.into_iter().filter_map(|id| inner.forget(id)));
        }
        woken
    }

    /// One of its own objects has changed.
    pub(crate) fn unsettle(&self, item: &Item) {
        self.inner.lock().at_rest.remove(&self.hasher.hash_one(item));
    }

    pub(crate) fn forget(&self, item: &Item) {
        self.inner.lock().forget(self.hasher.hash_one(item));
    }

    pub(crate) fn is_at_rest(&self, item: &Item) -> bool {
        self.inner.lock().at_rest.contains_key(&self.hasher.hash_one(item))
    }

    pub(crate) fn rests_at(&self, item: &Item, versions: impl Hash) -> bool {
        self.inner.lock().at_rest.get(&self.hasher.hash_one(item))
            == Some(&self.hasher.hash_one(versions))
    }

    pub(crate) fn shrink(&self) {
        let mut inner = self.inner.lock();
        inner.dependents.shrink_to_fit();
        inner.at_rest.shrink_to_fit();
        // Nodes that were made during a burst are half empty, and each pins a page of its own.
        inner.by_topic = std::mem::take(&mut inner.by_topic).into_iter().collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pod(name: &str) -> Item {
        Item::new("Pod", "shop", name)
    }

    fn on(name: &str) -> Dependency {
        Dependency::progress(&Item::new("Service", "shop", name))
    }

    fn topics(name: &str) -> Vec<Topic> {
        vec![on(name).topics()[0]]
    }

    #[test]
    fn a_change_ends_the_rest_of_just_those_that_read_it_and_wakes_each_once() {
        let dependents = Dependents::default();
        for (name, read) in [("a", "db"), ("b", "db"), ("b", "web")] {
            assert!(dependents.decided(&pod(name), 0, topics(read), Some(7)));
        }
        assert_eq!(dependents.changed([on("db")]), [pod("a")]);
        assert_eq!(dependents.changed([on("db")]), []);
        assert!(!dependents.is_at_rest(&pod("a")));
        assert_eq!([7, 8].map(|version| dependents.rests_at(&pod("b"), version)), [true, false]);
        dependents.forget(&pod("b"));
        let inner = dependents.inner.lock();
        assert!(
            inner.by_topic.is_empty() && inner.dependents.is_empty() && inner.at_rest.is_empty()
        );
    }

    #[test]
    fn a_change_during_a_decision_has_it_made_again_but_not_for_ever() {
        let dependents = Dependents::default();
        let is_sure = [(); 2].map(|()| {
            let changes = dependents.changes();
            dependents.changed([on("other")]);
            let is_sure = dependents.decided(&pod("a"), changes, topics("db"), Some(7));
            assert_eq!(dependents.is_at_rest(&pod("a")), is_sure);
            is_sure
        });
        assert_eq!(is_sure, [false, true]);
    }
}

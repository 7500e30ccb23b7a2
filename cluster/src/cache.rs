//! The objects that a watch has seen. A cache that lacks an object proves nothing (rule 3).

use std::{
    collections::{BTreeMap, HashSet},
    convert::Infallible,
    ops::Bound,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use parking_lot::{Mutex, RwLock};
use serde_json::Value;

use crate::{Error, Key, Object, Selector, Sink, Summarize, Watch, allowance::Meter};

/// Old objects are freed in batches. Freed one by one, each would only give its place to the next.
const MOVED_AT_ONCE: usize = 1024;

/// One entry's change. The cache already shows it.
pub struct Change<'a, S> {
    pub old: Option<&'a Object<S>>,
    pub new: Option<&'a Object<S>>,
    /// The object's last state, if a DELETED event removed it. Of a selected watch, that may only
    /// mean that it no longer matches.
    pub deleted: Option<&'a Object<S>>,
    /// A list showed the change; no event did.
    pub listed: bool,
}

pub struct Cache<S> {
    watch: Watch,
    trim: fn(&Object<S>) -> Option<Value>,
    objects: RwLock<BTreeMap<Key, Arc<Object<S>>>>,
    is_full: AtomicBool,
    /// While [`Self::reselect`] lists: what the watch has shown to be deleted since that began.
    deleted_meanwhile: Mutex<Option<HashSet<Key>>>,
}

impl<S: Summarize> Cache<S> {
    pub fn new(watch: Watch) -> Self {
        Self {
            watch,
            trim: |_| None,
            objects: RwLock::default(),
            is_full: false.into(),
            deleted_meanwhile: Mutex::default(),
        }
    }

    /// `trim` gives what to keep in place of an object's JSON, or `None` to keep all of it.
    #[must_use]
    pub fn trimming(self, trim: fn(&Object<S>) -> Option<Value>) -> Self {
        Self { trim, ..self }
    }

    pub fn watch(&self) -> &Watch {
        &self.watch
    }

    pub fn get(&self, key: &Key) -> Option<Arc<Object<S>>> {
        self.objects.read().get(key).cloned()
    }

    /// The objects whose `namespace/name`, or `/name`, starts with `prefix`.
    pub fn starting_with(&self, prefix: &str) -> Vec<Arc<Object<S>>> {
        let objects = self.objects.read();
        let from_prefix = objects.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
        from_prefix
            .take_while(|(key, _)| key.as_str().starts_with(prefix))
            .map(|(_, object)| object.clone())
            .collect()
    }

    pub fn count(&self) -> usize {
        self.objects.read().len()
    }

    /// Keeps the cache current until dropped. A relist changes it in place, and never empties it.
    pub async fn run(&self, on_change: impl Fn(Change<'_, S>) + Send + Sync) -> Infallible {
        self.watch.run(&self.sink(on_change)).await
    }

    /// Like [`Self::run`], for a cache that no patrol looks at.
    #[doc(hidden)]
    pub async fn run_probed(
        &self,
        on_change: impl Fn(Change<'_, S>) + Send + Sync,
        period: Duration,
    ) -> Infallible {
        self.watch.run_probed(&self.sink(on_change), || period).await
    }

    /// Goes on with the objects of `selector`, and never stops being current for those that it has.
    ///
    /// Only what `added` selects is listed. It must share a task with [`Self::run`], and may be
    /// called again if it fails.
    #[doc(hidden)]
    pub async fn reselect(
        &self,
        selector: &Selector,
        added: Option<&Selector>,
        on_change: impl Fn(Change<'_, S>) + Send + Sync,
    ) -> Result<(), Error> {
        let lacks_added = self.watch.switch_to(selector).await;
        let (true, Some(added)) = (lacks_added, added) else { return Ok(()) };
        let lists = self.watch.lists();
        let filler = Filler::new(self, on_change);
        *self.deleted_meanwhile.lock() = Some(HashSet::new());
        let each = |object| {
            // A list of everything, begun since, takes the place of this one.
            if self.watch.lists() == lists
                && let Some(object) = self.watch.or_skip(object)
            {
                filler.listed_beside_watch(object);
            }
        };
        let listed = self.watch.client.list(self.watch.resource(), added, each).await;
        *self.deleted_meanwhile.lock() = None;
        listed.map(drop)
    }

    /// Forgets the objects that the watch no longer selects, as a list would.
    #[doc(hidden)]
    pub async fn evict(
        &self,
        is_unselected: impl Fn(&Object<S>) -> bool,
        on_change: impl Fn(Change<'_, S>),
    ) {
        let filler = Filler::new(self, on_change);
        let mut last = None;
        while let Some(object) = self.next_starting_with("", last.as_ref()) {
            let evict = || is_unselected(&object).then(|| filler.forget(&object.key));
            self.watch.client.digest(0, evict).await;
            last = Some(object.key.clone());
        }
    }

    /// The first of [`Self::starting_with`] that comes after the key `last`.
    #[doc(hidden)]
    pub fn next_starting_with(&self, prefix: &str, last: Option<&Key>) -> Option<Arc<Object<S>>> {
        let from = last.map_or(Bound::Included(prefix), |last| Bound::Excluded(last.as_str()));
        let objects = self.objects.read();
        let (key, object) = objects.range::<str, _>((from, Bound::Unbounded)).next()?;
        key.as_str().starts_with(prefix).then(|| object.clone())
    }

    /// Whether an object has been left out since the last whole list began, for lack of room.
    #[doc(hidden)]
    pub fn is_full(&self) -> bool {
        self.is_full.load(Ordering::Relaxed)
    }

    /// What [`Self::run`] feeds.
    #[doc(hidden)]
    pub fn sink(&self, on_change: impl Fn(Change<'_, S>) + Send + Sync) -> impl Sink<Summary = S> {
        Filler::new(self, on_change)
    }
}

impl<S: Summarize + Clone> Cache<S> {
    /// Moves the objects into the gaps that others have left, so that the allocator can give whole
    /// pages back.
    pub async fn compact(caches: Vec<&Self>) {
        let mut moved = Vec::new();
        for cache in caches {
            for old in cache.starting_with("") {
                cache.reallocate(&old);
                moved.push(old);
                if moved.len() == MOVED_AT_ONCE {
                    moved.clear();
                    tokio::task::yield_now().await;
                }
            }
            // The map's own nodes move too.
            let objects = &mut *cache.objects.write();
            *objects = std::mem::take(objects).into_iter().collect();
        }
    }

    fn reallocate(&self, old: &Arc<Object<S>>) {
        let mut objects = self.objects.write();
        if objects.get(&old.key).is_some_and(|held| Arc::ptr_eq(held, old)) {
            let new = Arc::new(old.reallocated());
            objects.remove(&old.key);
            objects.insert(new.key.clone(), new);
        }
    }
}

struct Filler<'a, S, F> {
    cache: &'a Cache<S>,
    on_change: F,
    /// What the cache held when the list started, and the list has not shown yet.
    unlisted: Mutex<HashSet<Key>>,
}

impl<'a, S: Summarize, F: Fn(Change<'_, S>)> Filler<'a, S, F> {
    fn new(cache: &'a Cache<S>, on_change: F) -> Self {
        Self { cache, on_change, unlisted: Mutex::default() }
    }

    fn meter(&self) -> Option<&Meter> {
        self.cache.watch.client.allowance.as_ref().map(|allowance| &allowance.cached)
    }

    fn remove(
        &self,
        objects: &mut BTreeMap<Key, Arc<Object<S>>>,
        key: &Key,
    ) -> Option<Arc<Object<S>>> {
        objects
            .remove(key)
            .inspect(|old| self.meter().map_or((), |meter| meter.give_back(old.weight())))
    }

    fn forget(&self, key: &Key) {
        let old = self.remove(&mut self.cache.objects.write(), key);
        (self.on_change)(Change { old: old.as_deref(), new: None, deleted: None, listed: true });
    }

    /// The watch may be ahead of such a list or behind it, so the higher version counts.
    fn listed_beside_watch(&self, object: Object<S>) {
        let is_deleted = self
            .cache
            .deleted_meanwhile
            .lock()
            .as_ref()
            .is_some_and(|keys| keys.contains(&object.key));
        if !is_deleted
            && self.cache.get(&object.key).is_none_or(|held| held.version < object.version)
        {
            self.store(object, true);
        }
    }

    fn has_newer(&self, object: &Object<S>) -> bool {
        self.cache.objects.read().get(&object.key).is_some_and(|held| held.version > object.version)
    }

    fn store(&self, object: Object<S>, listed: bool) {
        let object = match (self.cache.trim)(&object) {
            Some(trimmed) => object.with_json(&trimmed),
            None => object,
        }
        .packed();
        let new = Arc::new(object);
        let old = {
            let mut objects = self.cache.objects.write();
            let replaced = objects.get(&new.key).map_or(0, |old| old.weight());
            if self.meter().is_some_and(|meter| !meter.exchange(replaced, new.weight())) {
                return self.cache.is_full.store(true, Ordering::Relaxed);
            }
            // Removing first lets the entry share the new object's key.
            let old = objects.remove(&new.key);
            objects.insert(new.key.clone(), new.clone());
            old
        };
        if !listed {
            self.cache.watch.advance(new.version);
        }
        (self.on_change)(Change { old: old.as_deref(), new: Some(&new), deleted: None, listed });
        if let Some(meter) = self.meter().filter(|meter| meter.is_overdrawn()) {
            self.put_back(meter, &new, old.as_ref());
        }
    }

    /// Only after a change is it known what its owner keeps beside the object, such as an index.
    fn put_back(&self, meter: &Meter, new: &Object<S>, old: Option<&Arc<Object<S>>>) {
        self.cache.is_full.store(true, Ordering::Relaxed);
        {
            let mut objects = self.cache.objects.write();
            self.remove(&mut objects, &new.key);
            if let Some(old) = old {
                meter.overdraw(old.weight());
                objects.insert(old.key.clone(), old.clone());
            }
        }
        let restored = old.map(AsRef::as_ref);
        (self.on_change)(Change { old: Some(new), new: restored, deleted: None, listed: true });
    }
}

impl<S: Summarize, F: Fn(Change<'_, S>) + Send + Sync> Sink for Filler<'_, S, F> {
    type Summary = S;

    fn check(&self) -> Result<(), Error> {
        match self.meter() {
            Some(meter) if self.cache.is_full() => Err(Error::CacheFull(meter.limit)),
            _ => Ok(()),
        }
    }

    fn list_started(&self) {
        self.cache.is_full.store(false, Ordering::Relaxed);
        *self.unlisted.lock() = self.cache.objects.read().keys().cloned().collect();
    }

    fn listed(&self, object: Object<S>) {
        self.unlisted.lock().remove(&object.key);
        if self
            .cache
            .get(&object.key)
            .is_none_or(|held| held.version != object.version || held.uid != object.uid)
        {
            self.store(object, true);
        }
    }

    fn list_ended(&self) {
        for key in std::mem::take(&mut *self.unlisted.lock()) {
            self.forget(&key);
        }
    }

    fn changed(&self, object: Object<S>) {
        if !self.has_newer(&object) {
            self.store(object, false);
        }
    }

    fn deleted(&self, last: Object<S>) {
        if self.has_newer(&last) {
            return;
        }
        if let Some(keys) = self.cache.deleted_meanwhile.lock().as_mut() {
            keys.insert(last.key.clone());
        }
        let old = self.remove(&mut self.cache.objects.write(), &last.key);
        self.cache.watch.advance(last.version);
        (self.on_change)(Change {
            old: old.as_deref(),
            new: None,
            deleted: Some(&last),
            listed: false,
        });
    }
}

#[cfg(test)]
mod tests {
    use std::{collections::VecDeque, num::NonZeroU32};

    use futures::FutureExt;
    use serde_json::json;

    use super::*;
    use crate::{Client, Resource};

    fn object(name: usize, version: u64) -> Object<()> {
        let metadata = json!({"name": format!("{name:05}"), "namespace": "shop", "uid": "u", "resourceVersion": version.to_string()});
        Object::parse(json!({"metadata": metadata, "data": name}).to_string().as_bytes()).unwrap()
    }

    fn cache(limit: usize) -> Cache<()> {
        let config = Arc::new(kube::Config::new(http::Uri::from_static("http://127.0.0.1:1")));
        let client = Arc::new(Client::new(config, NonZeroU32::MIN).untrusted(limit));
        let resource = Resource::new("", "v1", "a", "A");
        Cache::new(Watch::new(
            client,
            resource,
            Selector::default(),
            tokio::sync::watch::Sender::new(()),
        ))
    }

    #[tokio::test]
    async fn an_edit_needs_room_only_for_what_it_adds() {
        let cache = cache(object(0, 1).packed().weight() * 3 / 2);
        let sink = cache.sink(|_| {});
        sink.changed(object(0, 1));
        sink.changed(object(0, 2));
        assert_eq!((cache.starting_with("")[0].version, sink.check().is_ok()), (2, true));
        sink.changed(object(1, 3));
        assert_eq!((cache.count(), sink.check().is_ok()), (1, false));
    }

    #[tokio::test]
    async fn an_edit_is_left_out_if_what_is_kept_beside_it_has_no_room() {
        let cache = cache(1000);
        // An index that takes nothing for the first version, and too much for the second.
        let indexed = |object: Option<&Object<()>>| {
            object.map_or(0, |it| 1000 * usize::from(it.version == 2))
        };
        let sink = cache.sink(|change| {
            cache.watch.client.count_as_cached(indexed(change.old), indexed(change.new));
        });
        sink.changed(object(0, 1));
        sink.changed(object(0, 2));
        assert_eq!((cache.starting_with("")[0].version, sink.check().is_ok()), (1, false));
        sink.list_started();
        sink.listed(object(0, 3));
        sink.listed(object(1, 3));
        assert_eq!((cache.count(), sink.check().is_ok()), (2, true));
    }

    #[tokio::test]
    async fn however_a_list_and_the_watch_beside_it_interleave_the_cache_ends_as_the_server_is() {
        let mut random = fastrand::Rng::with_seed(11);
        for _ in 0..500 {
            let mut server = BTreeMap::from([(0, 1), (1, 2)]);
            let mut events = VecDeque::new();
            let mut listed = Vec::new();
            let listed_at = random.u64(3..10);
            for version in 3..10 {
                let name = random.usize(..3);
                let is_deletion = random.bool() && server.remove(&name).is_some();
                server.extend((!is_deletion).then_some((name, version)));
                events.push_back((object(name, version), is_deletion));
                if version == listed_at {
                    listed = server.iter().map(|(name, version)| object(*name, *version)).collect();
                }
            }

            let cache = cache(usize::MAX);
            *cache.deleted_meanwhile.lock() = Some(HashSet::new());
            let filler = Filler::new(&cache, |_: Change<'_, ()>| {});
            while !(events.is_empty() && listed.is_empty()) {
                if random.bool() {
                    listed.pop().into_iter().for_each(|object| filler.listed_beside_watch(object));
                    continue;
                }
                match events.pop_front() {
                    Some((last, true)) => filler.deleted(last),
                    Some((object, false)) => filler.changed(object),
                    None => {}
                }
            }
            let cached: Vec<_> =
                cache.starting_with("").iter().map(|object| object.version).collect();
            assert_eq!(cached, server.into_values().collect::<Vec<_>>());
        }
    }

    #[tokio::test]
    async fn compacting_moves_every_object_and_undoes_no_change_made_meanwhile() {
        let cache = cache(usize::MAX);
        let filler = cache.sink(|_| {});
        let edited = MOVED_AT_ONCE + 1;
        let deleted = MOVED_AT_ONCE + 2;
        (0..=deleted).for_each(|name| filler.changed(object(name, 1)));
        let before = cache.starting_with("");

        let mut compacting = Box::pin(Cache::compact(vec![&cache]));
        assert!(compacting.as_mut().now_or_never().is_none(), "it lets other tasks run");
        filler.changed(object(edited, 2));
        filler.deleted(object(deleted, 3));
        compacting.await;

        let after = cache.starting_with("");
        assert_eq!((after.len(), after[edited].version), (deleted, 2));
        for (old, new) in before.iter().zip(&after).take(edited) {
            assert_eq!((&old.key, old.json().unwrap()), (&new.key, new.json().unwrap()));
            assert_ne!(old.key.as_str().as_ptr(), new.key.as_str().as_ptr());
        }
    }
}

//! Keeps the index current from three watches on super.

use std::{
    collections::{HashMap, HashSet},
    convert::Infallible,
    net::IpAddr,
    sync::{
        Arc,
        atomic::{AtomicU8, Ordering},
    },
    time::Duration,
};

use parking_lot::{Mutex, RwLock, RwLockWriteGuard};
use sublet_cluster::{Client, Head, Health, Key, Object, Selector, Sink, Summarize, Watch};
use tokio::sync::{Notify, futures::Notified, watch};

use crate::{
    entries::{KEY_LABEL, Pod, Service, Slice},
    index::{Entry, Index},
    names::Domain,
};

/// How often a watch is checked for having silently fallen behind.
const PROBE_EVERY: Duration = Duration::from_secs(30);
const WATCHES: usize = 3;
const ALL_LISTED: u8 = (1 << WATCHES) - 1;

pub(crate) struct Directory {
    pub index: RwLock<Index>,
    watches: [Watch; WATCHES],
    health_changed: watch::Sender<()>,
    /// A bit for each watch that has ended a list.
    listed: AtomicU8,
    /// By an address's last byte, so that a new pod wakes few of the queries that wait for another.
    arrivals: [Notify; 256],
}

impl Directory {
    pub(crate) fn new(client: &Arc<Client>, super_domain: Domain) -> Self {
        let selector = Selector { labels: KEY_LABEL.into(), ..Selector::default() };
        let health_changed = watch::Sender::new(());
        let watches = [Pod::RESOURCE, Service::RESOURCE, Slice::RESOURCE].map(|resource| {
            Watch::new(client.clone(), resource, selector.clone(), health_changed.clone())
        });
        let arrivals = std::array::from_fn(|_| Notify::new());
        Self {
            index: Index::new(super_domain).into(),
            watches,
            health_changed,
            listed: 0.into(),
            arrivals,
        }
    }

    /// Until then, a name that the index lacks may well exist.
    pub(crate) fn is_filled(&self) -> bool {
        self.listed.load(Ordering::SeqCst) == ALL_LISTED
    }

    pub(crate) fn is_current(&self) -> bool {
        self.watches.iter().all(|watch| watch.health() == Health::Live)
    }

    /// Ends when a pod may have become known at `address`, counting from this call.
    pub(crate) fn arrival(&self, address: IpAddr) -> Notified<'_> {
        self.arrivals_at(address).notified()
    }

    fn arrivals_at(&self, address: IpAddr) -> &Notify {
        let last = match address {
            IpAddr::V4(address) => address.octets()[3],
            IpAddr::V6(address) => address.octets()[15],
        };
        &self.arrivals[usize::from(last)]
    }

    pub(crate) async fn run(&self) -> Infallible {
        tokio::select! {
            never = self.feed::<Pod>(0) => never,
            never = self.feed::<Service>(1) => never,
            never = self.feed::<Slice>(2) => never,
            never = self.log_health() => never,
        }
    }

    async fn feed<E: Entry>(&self, position: usize) -> Infallible {
        let watch = &self.watches[position];
        let feed = Feed::<E> {
            directory: self,
            bit: 1 << position,
            held: Mutex::default(),
            unlisted: Mutex::default(),
        };
        watch.run_probed(&feed, || PROBE_EVERY).await
    }

    async fn log_health(&self) -> Infallible {
        let mut changes = self.health_changed.subscribe();
        let mut was_failing = false;
        loop {
            let failure = self.watches.iter().find_map(|watch| match watch.health() {
                Health::Failing(reason) => Some(reason),
                Health::Listing | Health::Live => None,
            });
            match &failure {
                Some(reason) if !was_failing => tracing::warn!(%reason, "super cannot be read"),
                None if was_failing => tracing::info!("super can be read again"),
                _ => {}
            }
            was_failing = failure.is_some();
            // It fails only without a sender, and `self` has one.
            let _ = changes.changed().await;
        }
    }
}

/// `None` for an object that DNS has no use for.
pub(crate) struct Read<E>(pub Option<E>);

impl<E: Entry> Summarize for Read<E> {
    fn summarize(head: &Head<'_>) -> Self {
        Self(E::read(head))
    }
}

struct Feed<'a, E> {
    directory: &'a Directory,
    bit: u8,
    held: Mutex<HashMap<Key, Arc<E>>>,
    /// What was held when the list started, and the list has not shown yet. A relist never empties
    /// the index.
    unlisted: Mutex<HashSet<Key>>,
}

impl<E: Entry> Feed<'_, E> {
    fn set(&self, key: Key, new: Option<E>) {
        let mut held = self.held.lock();
        if held.get(&key).map(|old| &**old) == new.as_ref() {
            return;
        }
        let old = held.remove(&key);
        let new = new.map(Arc::new);
        let mut index = self.directory.index.write();
        if let Some(old) = &old {
            old.remove_from(&mut index);
        }
        if let Some(new) = &new {
            new.add_to(&mut index);
        }
        // A query that waits goes before the next edit, and before the old entry is freed.
        RwLockWriteGuard::unlock_fair(index);
        if let Some(new) = new {
            for address in new.sources() {
                self.directory.arrivals_at(*address).notify_waiters();
            }
            held.insert(key, new);
        }
    }
}

impl<E: Entry> Sink for Feed<'_, E> {
    type Summary = Read<E>;

    fn list_started(&self) {
        *self.unlisted.lock() = self.held.lock().keys().cloned().collect();
    }

    fn listed(&self, object: Object<Read<E>>) {
        self.unlisted.lock().remove(&object.key);
        self.changed(object);
    }

    fn list_ended(&self) {
        for key in std::mem::take(&mut *self.unlisted.lock()) {
            self.set(key, None);
        }
        self.directory.listed.fetch_or(self.bit, Ordering::SeqCst);
        self.directory.arrivals.iter().for_each(Notify::notify_waiters);
    }

    fn changed(&self, object: Object<Read<E>>) {
        self.set(object.key, object.summary.0);
    }

    fn deleted(&self, last: Object<Read<E>>) {
        self.set(last.key, None);
    }
}

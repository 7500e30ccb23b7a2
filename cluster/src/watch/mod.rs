//! Lists a resource, watches from the list's version, and starts over when that cannot be trusted.

mod event;
mod probe;

use std::{
    convert::Infallible,
    io,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use futures::{
    FutureExt, StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use http_body_util::BodyExt;
use tokio::{
    sync::{Notify, watch},
    time::{Instant, sleep, sleep_until},
};
use tokio_util::io::StreamReader;

use self::event::{Event, next_line};
use crate::{
    Class, Client, Error, Object, Resource, Selector, Served, Summarize, backoff,
    client::{Call, within},
};

const WATCH_SECONDS: std::ops::Range<u64> = 240..360;
/// How long a server may overrun the end of a watch.
const OVERRUN: Duration = Duration::from_secs(5);
const OPEN_DEADLINE: Duration = Duration::from_secs(30);
/// A server that ends every watch at once must not be called in a tight loop.
const REOPEN_AT_MOST_EVERY: Duration = Duration::from_millis(500);
/// A watch that breaks sooner is not taken for one that a proxy has cut.
const CUT_AT_THE_EARLIEST: Duration = Duration::from_secs(10);
const RESUME_DEADLINE: Duration = Duration::from_secs(5);
const SWITCH_PAUSE: Duration = Duration::from_secs(1);
/// Between the lists of a server that has more objects than fit.
const FULL_PAUSE: Duration = Duration::from_secs(15);
/// Between the looks at a server that lacks an optional resource, or does not allow it.
const MISSING_PAUSE: Duration = Duration::from_mins(1);

/// Receives what a [`Watch`] sees. No method may block.
pub trait Sink: Send + Sync {
    type Summary: Summarize;

    fn list_started(&self) {}
    fn listed(&self, object: Object<Self::Summary>);
    fn list_ended(&self) {}
    fn changed(&self, object: Object<Self::Summary>);
    fn deleted(&self, _last: Object<Self::Summary>) {}
    /// Fails if the sink has had to leave an object out since the list started.
    fn check(&self) -> Result<(), Error> {
        Ok(())
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Health {
    /// The sink is being filled, for the first time or again.
    Listing,
    Live,
    /// The last attempt failed, for this reason. It stays so until a list succeeds.
    Failing(Arc<str>),
}

pub struct Watch {
    pub(crate) client: Arc<Client>,
    resource: Resource,
    /// Whether this server decides which version of a custom resource is spoken.
    discovers: bool,
    listed_as: parking_lot::Mutex<Option<Served>>,
    selectors: watch::Sender<Selectors>,
    version: AtomicU64,
    lists: AtomicU64,
    health: parking_lot::Mutex<Health>,
    health_changed: watch::Sender<()>,
    relist: Notify,
}

struct Selectors {
    /// What is to be watched.
    wanted: Selector,
    /// What is watched now.
    followed: Selector,
    /// The watch came to that with no list, so the sink lacks what only this one selects.
    is_switched: bool,
}

/// One open watch request.
struct Opened {
    lines: BoxStream<'static, Result<Vec<u8>, Error>>,
    at: Instant,
    lasts: Duration,
    /// After a switch, it repeats what the old request delivered while this one was being opened.
    repeats_until: u64,
}

impl Watch {
    /// `health_changed` is signalled whenever [`Self::health`] changes, and may be shared by many
    /// watches.
    pub fn new(
        client: Arc<Client>,
        resource: Resource,
        selector: Selector,
        health_changed: watch::Sender<()>,
    ) -> Self {
        Self {
            discovers: resource.is_custom() && client.allowance.is_none(),
            client,
            resource,
            listed_as: None.into(),
            selectors: watch::Sender::new(Selectors {
                wanted: selector.clone(),
                followed: selector,
                is_switched: false,
            }),
            version: 0.into(),
            lists: 0.into(),
            health: Health::Listing.into(),
            health_changed,
            relist: Notify::new(),
        }
    }

    /// It is live, and has its objects in the version that requests now use. If only that is wrong,
    /// it is listed again.
    pub fn is_current(&self) -> bool {
        self.relist_if_outdated();
        self.health() == Health::Live
    }

    /// It is live, and has its objects in the version that requests now use.
    #[doc(hidden)]
    pub fn is_served(&self) -> bool {
        !self.is_outdated() && self.health() == Health::Live
    }

    #[doc(hidden)]
    pub fn relist_if_outdated(&self) {
        if self.is_outdated() {
            self.relist();
        }
    }

    fn is_outdated(&self) -> bool {
        *self.listed_as.lock() != self.resource.served()
    }

    pub fn resource(&self) -> &Resource {
        &self.resource
    }

    pub fn health(&self) -> Health {
        self.health.lock().clone()
    }

    /// Every change up to this version has reached the sink, or is reaching it now.
    pub fn version(&self) -> u64 {
        self.version.load(Ordering::SeqCst)
    }

    /// How many lists have been started. Each may show another cluster, or an older state of this
    /// one.
    pub fn lists(&self) -> u64 {
        self.lists.load(Ordering::SeqCst)
    }

    /// Has a live watch start over with a list.
    pub fn relist(&self) {
        let mut health = self.health.lock();
        if *health == Health::Live {
            *health = Health::Listing;
            self.relist.notify_one();
            self.health_changed.send_replace(());
        }
    }

    #[doc(hidden)]
    pub fn refill(&self) {
        self.relist();
    }

    /// Has the watch start over with a list of other objects, if they are others.
    pub fn select(&self, selector: &Selector) {
        if self.want(selector) {
            self.relist();
            // A list that is under way is of the old ones.
            self.relist.notify_one();
        }
    }

    /// Has the watch go on with other objects from where it stands. Returns once it has, or has
    /// begun to list them.
    ///
    /// It returns `true` if the sink is left without the objects that only the new selector has.
    pub(crate) async fn switch_to(&self, selector: &Selector) -> bool {
        self.want(selector);
        let mut selectors = self.selectors.subscribe();
        let reached = selectors.wait_for(|selectors| selectors.followed == *selector).await;
        reached.is_ok_and(|selectors| selectors.is_switched)
    }

    /// Returns whether another was wanted before.
    fn want(&self, selector: &Selector) -> bool {
        self.selectors.send_if_modified(|selectors| {
            std::mem::replace(&mut selectors.wanted, selector.clone()) != *selector
        })
    }

    fn now_follows(&self, selector: Selector, is_switched: bool) {
        self.selectors.send_modify(|selectors| {
            selectors.followed = selector;
            selectors.is_switched = is_switched;
        });
    }

    /// Feeds `sink` until dropped.
    // Its requests are boxed, since a tenant has many watches, and each is mostly idle.
    pub async fn run(&self, sink: &impl Sink) -> Infallible {
        let mut failures = 0;
        loop {
            let started = Instant::now();
            let Err(error) = self.list_and_follow(sink).await else { continue };
            failures = if started.elapsed() > Duration::from_mins(1) { 1 } else { failures + 1 };
            let pause = backoff(failures, Duration::from_millis(100), Duration::from_secs(5))
                .max(error.class().retry_after().unwrap_or_default());
            let is_missing = error.is_not_found() || error.is_forbidden();
            let pause = match error {
                Error::CacheFull(_) => FULL_PAUSE,
                _ if is_missing && self.resource.is_optional() => MISSING_PAUSE,
                _ => pause,
            };
            // After a failure the server may be a restored one, so the version is not resumed from.
            self.set_health(match error.class() {
                Class::Expired => Health::Listing,
                _ => Health::Failing(
                    format!("cannot watch {}: {error}", self.resource.plural).into(),
                ),
            });
            sleep(pause).await;
        }
    }

    /// Returns `Ok` when a relist is asked for.
    async fn list_and_follow(&self, sink: &impl Sink) -> Result<(), Error> {
        self.relist();
        self.lists.fetch_add(1, Ordering::SeqCst);
        let _asked_before_this_list = self.relist.notified().now_or_never();
        let selector = self.selectors.borrow().wanted.clone();
        self.now_follows(selector.clone(), false);
        if self.discovers {
            Box::pin(self.client.discover(&self.resource)).await?;
        }
        *self.listed_as.lock() = self.resource.served();
        sink.list_started();
        let each =
            |object: Result<_, _>| self.or_skip(object).map_or((), |object| sink.listed(object));
        let version = Box::pin(self.client.list(&self.resource, &selector, each)).await?;
        sink.list_ended();
        sink.check()?;
        self.version.store(version, Ordering::SeqCst);
        tokio::select! {
            biased;
            () = self.relist.notified() => Ok(()),
            ended = self.follow(sink) => ended.map(|never| match never {}),
        }
    }

    async fn follow(&self, sink: &impl Sink) -> Result<Infallible, Error> {
        let mut opened = Box::pin(self.open_followed()).await?;
        loop {
            self.set_health(Health::Live);
            let switched = tokio::select! {
                ended = self.read_to_end(&mut opened, sink) => ended.map(|()| None),
                switched = self.open_another_selection() => Ok(Some(switched?)),
            };
            opened = match switched {
                Ok(Some((selector, opened))) => {
                    self.now_follows(selector, true);
                    Opened { repeats_until: self.version(), ..opened }
                }
                Ok(None) => Box::pin(self.reopen(opened.at)).await?,
                Err(cut @ Error::Transport(_)) if opened.at.elapsed() >= CUT_AT_THE_EARLIEST => {
                    Box::pin(self.resume(cut, opened.at)).await?
                }
                Err(error) => return Err(error),
            };
        }
    }

    async fn read_to_end(&self, opened: &mut Opened, sink: &impl Sink) -> Result<(), Error> {
        let delivered = opened.repeats_until;
        within(opened.lasts + OVERRUN, async {
            while let Some(line) = opened.lines.try_next().await? {
                self.client.digest(line.len(), || self.deliver(&line, delivered, sink)).await?;
                sink.check()?;
            }
            Ok(())
        })
        .await
    }

    /// A server that answers at once, and is no further back than this watch, was not restarted or
    /// restored.
    async fn resume(&self, cut: Error, last_opened: Instant) -> Result<Opened, Error> {
        if within(RESUME_DEADLINE, self.servers_version()).await? < self.version() {
            return Err(cut);
        }
        self.reopen(last_opened).await
    }

    async fn servers_version(&self) -> Result<u64, Error> {
        let namespace = self.selectors.borrow().followed.namespace.clone();
        self.client.version(&self.resource, namespace).await
    }

    async fn reopen(&self, last_opened: Instant) -> Result<Opened, Error> {
        sleep_until(last_opened + REOPEN_AT_MOST_EVERY).await;
        // A server ends these watches when their definition changes.
        if self.discovers {
            self.client.discover(&self.resource).await?;
        }
        self.relist_if_outdated();
        self.open_followed().await
    }

    async fn open_followed(&self) -> Result<Opened, Error> {
        let selector = self.selectors.borrow().followed.clone();
        self.open(&selector, self.version(), fastrand::u64(WATCH_SECONDS)).await
    }

    /// Waits until other objects are to be watched, and opens their watch. The old one serves on
    /// meanwhile.
    async fn open_another_selection(&self) -> Result<(Selector, Opened), Error> {
        let mut selectors = self.selectors.subscribe();
        loop {
            let selector = selectors.borrow_and_update().wanted.clone();
            if selector == selectors.borrow().followed {
                let _ = selectors.changed().await;
                continue;
            }
            if let Some(opened) = Box::pin(self.open_or_pause(&selector)).await? {
                return Ok((selector, opened));
            }
        }
    }

    async fn open_or_pause(&self, selector: &Selector) -> Result<Option<Opened>, Error> {
        match self.open(selector, self.version(), fastrand::u64(WATCH_SECONDS)).await {
            Ok(opened) => Ok(Some(opened)),
            Err(error) if error.class() == Class::Expired => Err(error),
            Err(error) => {
                tracing::warn!(kind = %self.resource.kind, %error, "cannot watch other objects; will retry");
                sleep(SWITCH_PAUSE.max(error.class().retry_after().unwrap_or_default())).await;
                Ok(None)
            }
        }
    }

    /// Changes up to the version `delivered` are left out.
    fn deliver(&self, line: &[u8], delivered: u64, sink: &impl Sink) -> Result<(), Error> {
        match Event::read(line)? {
            Event::Bookmark(version) => self.advance(version),
            Event::Change { object, is_deletion } => {
                let Some(object) = self.or_skip(object) else { return Ok(()) };
                let version = object.version;
                if version <= delivered {
                    return Ok(());
                }
                if is_deletion {
                    sink.deleted(object);
                } else {
                    sink.changed(object);
                }
                self.advance(version);
            }
        }
        Ok(())
    }

    pub(crate) fn advance(&self, version: u64) {
        self.version.fetch_max(version, Ordering::SeqCst);
    }

    /// One odd object never stops a watch (rule 11).
    pub(crate) fn or_skip<T>(&self, object: Result<T, Error>) -> Option<T> {
        object
            .inspect_err(
                |error| tracing::warn!(kind = %self.resource.kind, %error, "skipped an object"),
            )
            .ok()
    }

    async fn open(&self, selector: &Selector, from: u64, seconds: u64) -> Result<Opened, Error> {
        let at = Instant::now();
        let query = format!(
            "watch=true&allowWatchBookmarks=true&resourceVersion={from}&timeoutSeconds={seconds}"
        );
        let call = Call::get(selector.path(&self.resource, &query)?);
        let opening = async {
            self.client.turn().await;
            self.client.open(&call).await
        };
        let (body, connection) = within(OPEN_DEADLINE, Box::pin(opening)).await?;
        let reader = StreamReader::new(body.into_data_stream().map_err(io::Error::other));
        let lines =
            stream::try_unfold((reader, connection), |(mut reader, connection)| async move {
                Ok(next_line(&mut reader).await?.map(|line| (line, (reader, connection))))
            });
        Ok(Opened {
            lines: lines.boxed(),
            at,
            lasts: Duration::from_secs(seconds),
            repeats_until: 0,
        })
    }

    fn set_health(&self, next: Health) {
        let mut health = self.health.lock();
        if *health != next {
            *health = next;
            self.health_changed.send_replace(());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroU32;

    use k8s_openapi::api::core::v1::Pod;

    use super::*;

    struct Nowhere;

    impl Sink for Nowhere {
        type Summary = ();

        fn listed(&self, _: Object<()>) {}
        fn changed(&self, _: Object<()>) {}
    }

    #[tokio::test(start_paused = true)]
    async fn the_longest_watch_is_given_up_after_six_minutes_and_five_seconds_of_silence() {
        let config = kube::Config::new(http::Uri::from_static("http://127.0.0.1:1"));
        let client = Arc::new(Client::new(config.into(), NonZeroU32::MAX));
        let health = watch::Sender::new(());
        let watch = Watch::new(client, Resource::of::<Pod>(), Selector::default(), health);
        let at = Instant::now();
        let lasts = Duration::from_secs(WATCH_SECONDS.end);
        let mut silent = Opened { lines: stream::pending().boxed(), at, lasts, repeats_until: 0 };
        let reading = watch.read_to_end(&mut silent, &Nowhere);
        let ended = tokio::time::timeout(Duration::from_hours(1), reading).await.unwrap();
        assert!(ended.unwrap_err().is_timeout());
        assert_eq!(at.elapsed().as_secs(), 365);
    }
}

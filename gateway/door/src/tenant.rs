//! One pair at the door: who uses it, and the way to its API server.

use std::{
    convert::Infallible,
    sync::{
        Arc, Weak,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use jiff::Timestamp;
use parking_lot::Mutex;
use rustls::ServerConfig;
use sublet_cluster::{Health, Printable};
use sublet_config::{Address, Pair, ServerKeys};
use sublet_sleep::{Cause, Phase, Record, Records, Sleeper, server_config};
use tokio::{
    net::TcpStream,
    sync::{Notify, watch},
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::{
    relay::Turns,
    strangers::{Claim, lingers},
};

const REPORT_AT_LEAST_EVERY: Duration = Duration::from_mins(1);
/// While super does not answer, no syncer can begin a sleep either.
const REPORT_DEADLINE: Duration = Duration::from_secs(1);
/// A Service that has no endpoint on this node yet may not refuse.
const CONNECT_DEADLINE: Duration = Duration::from_secs(2);
const CONNECT_EVERY: Duration = Duration::from_millis(100);
const KEYS_DEADLINE: Duration = Duration::from_secs(2);
const KEYS_RETRY_AFTER: Duration = Duration::from_secs(5);

pub(crate) struct Tenant {
    pub config: Pair,
    server: Address,
    keys: Option<ServerKeys>,
    sleeper: Sleeper,
    visits: AtomicUsize,
    last_left: Mutex<Timestamp>,
    visited: Notify,
    /// Each caller that waits for a wake has a receiver.
    waiting: watch::Sender<()>,
    called: Notify,
    /// Those of strangers who have left, and when they did.
    lingering: Mutex<Vec<(Claim, Timestamp)>>,
    tls: tokio::sync::Mutex<LoadedKeys>,
    pub turns: Turns,
    pub removed: CancellationToken,
}

#[derive(Default)]
struct LoadedKeys {
    /// Only the callers that are held keep it.
    config: Weak<ServerConfig>,
    failed: Option<Instant>,
}

/// The tenant is in use until this is dropped.
pub(crate) struct Visit {
    tenant: Arc<Tenant>,
    claim: Option<Claim>,
}

impl Drop for Visit {
    fn drop(&mut self) {
        let tenant = &self.tenant;
        *tenant.last_left.lock() = Timestamp::now();
        tenant.visits.fetch_sub(1, Ordering::SeqCst);
        if let Some(claim) = self.claim.take() {
            let mut lingering = tenant.lingering.lock();
            lingering.retain(|(other, _)| !Arc::ptr_eq(other, &claim));
            lingering.push((claim, Timestamp::now()));
        }
    }
}

impl Tenant {
    /// `None` if the pair has no `sleep`.
    pub(crate) fn new(records: &Arc<Records>, pair: &Pair) -> Option<Self> {
        let sleep = pair.sleep.as_ref()?;
        Some(Self {
            server: sleep.server.clone(),
            keys: sleep.tls.clone(),
            sleeper: Sleeper::new(records, pair)?,
            config: pair.clone(),
            visits: 0.into(),
            last_left: Mutex::default(),
            visited: Notify::new(),
            waiting: watch::Sender::default(),
            called: Notify::new(),
            lingering: Mutex::default(),
            tls: tokio::sync::Mutex::default(),
            turns: Turns::default(),
            removed: CancellationToken::new(),
        })
    }

    /// It goes on for as long as it has a caller, though the config has another in its place.
    pub(crate) async fn run(self: Arc<Self>) {
        let forsaken = async {
            self.removed.cancelled().await;
            while self.visits.load(Ordering::SeqCst) > 0 || self.has_unreported_use() {
                sleep(self.report_period()).await;
            }
        };
        let driving = self.removed.run_until_cancelled(self.sleeper.drive());
        tokio::select! {
            _ = async { tokio::join!(driving, forsaken) } => {}
            never = self.report_use() => match never {},
            never = self.wake_for_callers() => match never {},
        }
    }

    /// Callers write nothing themselves, as all tenants share super's rate limit.
    async fn wake_for_callers(&self) -> Infallible {
        loop {
            self.called.notified().await;
            tokio::select! {
                never = Box::pin(self.sleeper.keep_wanting(Cause::Request)) => match never {},
                () = self.waiting.closed() => {}
            }
        }
    }

    pub(crate) fn visit(self: &Arc<Self>, claim: Option<Claim>) -> Visit {
        self.visits.fetch_add(1, Ordering::SeqCst);
        self.visited.notify_one();
        Visit { tenant: self.clone(), claim }
    }

    pub(crate) fn is_awake(&self) -> bool {
        self.sleeper.record().is_awake()
    }

    fn report_period(&self) -> Duration {
        (self.sleeper.after() / 5).min(REPORT_AT_LEAST_EVERY)
    }

    fn last_use(&self) -> Timestamp {
        if self.visits.load(Ordering::SeqCst) > 0 {
            Timestamp::now()
        } else {
            *self.last_left.lock()
        }
    }

    fn has_unreported_use(&self) -> bool {
        let record = self.sleeper.record();
        record.is_awake() && self.last_use() > record.used
    }

    /// Each report changes the record's version, so a sleep that was decided before it fails.
    async fn report_use(&self) -> Infallible {
        loop {
            self.visited.notified().await;
            loop {
                let used = self.last_use();
                let report = |record: &Record| {
                    (record.is_awake() && used > record.used)
                        .then(|| Record { used, ..record.clone() })
                };
                if let Err(error) = Box::pin(self.sleeper.update(report)).await {
                    tracing::warn!(pair = self.config.name, %error, "cannot report its use");
                }
                sleep(self.report_period()).await;
                let record = self.sleeper.record();
                self.lingering.lock().retain(|(_, left)| {
                    lingers(*left, &record, self.sleeper.after(), Timestamp::now())
                });
                let is_over = self.visits.load(Ordering::SeqCst) == 0 && !self.has_unreported_use();
                if is_over && self.lingering.lock().is_empty() {
                    break;
                }
            }
        }
    }

    /// Whether no syncer will begin a sleep before the next report.
    fn is_known_in_use(&self, record: &Record) -> bool {
        let is_recent = |used: Timestamp| used > Timestamp::now();
        record.used.checked_add(self.sleeper.after() / 2).is_ok_and(is_recent)
    }

    /// Wakes it if need be, and returns a connection to an API server that is ready.
    pub(crate) async fn connect(&self) -> TcpStream {
        loop {
            let is_settled = |record: &Record| !record.is_awake() || self.is_known_in_use(record);
            if !matches!(self.sleeper.records().health(), Health::Failing(_)) {
                let _ = timeout(REPORT_DEADLINE, self.sleeper.until(is_settled)).await;
            }
            if !self.is_awake() {
                let _waiting = self.waiting.subscribe();
                self.called.notify_one();
                self.sleeper.until(Record::is_awake).await;
            }
            if let Some(server) = self.dial().await {
                return server;
            }
            sleep(CONNECT_EVERY).await;
        }
    }

    pub(crate) async fn dial(&self) -> Option<TcpStream> {
        let connecting = TcpStream::connect((self.server.host.as_str(), self.server.port));
        timeout(CONNECT_DEADLINE, connecting).await.ok()?.ok()
    }

    /// A pod that has gone closes no connection.
    pub(crate) async fn stopped(&self) {
        self.sleeper.until(|record| record.phase == Phase::Asleep).await;
    }

    /// `None` if it has no `sleep.tls`, or that is of no use.
    pub(crate) async fn tls(&self) -> Option<Arc<ServerConfig>> {
        let keys = self.keys.as_ref()?;
        let mut loaded = self.tls.lock().await;
        let has_just_failed = loaded.failed.is_some_and(|at| at.elapsed() < KEYS_RETRY_AFTER);
        if has_just_failed || loaded.config.strong_count() > 0 {
            return loaded.config.upgrade();
        }
        let read = timeout(KEYS_DEADLINE, server_config(keys, self.sleeper.records())).await;
        match read.unwrap_or_else(|_| Err("super does not answer".into())) {
            Ok(mut config) => {
                config.alpn_protocols = vec![b"http/1.1".into()];
                // The API server could not resume such a session.
                config.send_tls13_tickets = 0;
                let config = Arc::new(config);
                loaded.config = Arc::downgrade(&config);
                Some(config)
            }
            Err(why) => {
                let why = Printable(&why);
                tracing::warn!(pair = self.config.name, %why, "cannot use sleep.tls");
                loaded.failed = Some(Instant::now());
                None
            }
        }
    }
}

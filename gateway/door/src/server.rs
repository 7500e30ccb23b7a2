//! The door's sockets, its start and its stop.

use std::{convert::Infallible, io, net::SocketAddr, sync::Arc, time::Duration};

use sublet_cluster::Health;
use sublet_config::{Config, Super};
use sublet_listener::{Listener, Pool, file_share};
use tokio::time::{sleep, timeout};
use tokio_util::task::TaskTracker;

use crate::{connection::Connection, door::Door};

const NEWCOMERS: usize = 512;
const PART_OF_FILES: usize = 8;
const HELLO_DEADLINE: Duration = Duration::from_secs(10);
/// For requests that are under way at a stop. Watches are then cut, and go on at another replica.
const DRAIN: Duration = Duration::from_secs(5);
/// The last part of that. A caller whose wake has not ended by then is sent on to another replica.
const SENDING_ON: Duration = Duration::from_secs(2);
const LOOK_EVERY: Duration = Duration::from_millis(20);

/// The door of one super.
pub struct Server {
    door: Arc<Door>,
    listener: Listener,
    inside: Option<Listener>,
    connections: TaskTracker,
}

impl Server {
    /// An error comes with the address that it is about.
    pub fn bind(
        config: &Config,
        super_: &Super,
        listen: SocketAddr,
    ) -> Result<Self, (SocketAddr, io::Error)> {
        let bind = |address| {
            let pool = Pool::new(file_share(NEWCOMERS, PART_OF_FILES), HELLO_DEADLINE);
            Listener::bind(address, pool).map_err(|error| (address, error))
        };
        Ok(Self {
            door: Arc::new(Door::new(config, super_)),
            listener: bind(listen)?,
            inside: config.door.listen_inside.map(bind).transpose()?,
            connections: TaskTracker::new(),
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.listener.address()
    }

    /// `is_complete` says that every pair has been discovered.
    pub fn follow_config(&self, config: &Config, is_complete: bool) {
        self.door.follow_config(config, is_complete);
    }

    /// Whether it knows its pairs and their pods. It stays so when super goes down.
    pub fn is_ready(&self) -> bool {
        self.door.served().is_complete && self.door.pods.has_listed()
    }

    /// In the OpenMetrics text format.
    pub fn metrics(&self) -> Result<String, std::fmt::Error> {
        let door = &self.door;
        door.metrics.render(door.room.in_use(), door.served().tenants.len())
    }

    pub async fn run(&self, stop: impl Future<Output = ()>) {
        let door = self.door.clone();
        let watching = tokio::spawn(async move { match door.pods.run().await {} });
        tokio::select! {
            never = self.accept_all() => match never {},
            () = stop => {}
        }
        self.connections.close();
        let _ = timeout(DRAIN.saturating_sub(SENDING_ON), self.connections.wait()).await;
        self.door.stopping.cancel();
        let _ = timeout(SENDING_ON, self.connections.wait()).await;
        watching.abort();
    }

    /// Callers wait in the kernel's queue until the door knows who is asleep, and whose pod is whose.
    async fn accept_all(&self) -> Infallible {
        self.door.records.watched().await;
        if let Health::Failing(reason) = self.door.records.health() {
            tracing::warn!(%reason, "no tenant can be woken");
        }
        while !self.is_ready() && self.door.pods.failure().is_none() {
            sleep(LOOK_EVERY).await;
        }
        let Some(inside) = &self.inside else { return self.accept(&self.listener, false).await };
        tokio::select! {
            never = self.accept(&self.listener, false) => never,
            never = self.accept(inside, true) => never,
        }
    }

    async fn accept(&self, listener: &Listener, is_inside: bool) -> Infallible {
        loop {
            let (caller, ticket) = listener.accept(|source| self.door.pods.pair_at(source)).await;
            let door = self.door.clone();
            self.connections.spawn(Connection { door, caller, ticket, is_inside }.serve());
        }
    }
}

//! One connection, from its first byte to its last.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    pin::pin,
    sync::Arc,
    time::Duration,
};

use socket2::{SockRef, TcpKeepalive};
use sublet_cluster::Printable;
use sublet_config::PairKey;
use sublet_listener::Ticket;
use tokio::{
    io::AsyncWriteExt,
    net::TcpStream,
    time::{Instant, sleep, timeout, timeout_at},
};

use crate::{
    door::Door,
    hello::{self, Hello},
    metrics::Outcome,
    redirect,
    room::Origin,
    routes::{Caller, Route},
    tenant::Tenant,
};

/// Clients give up on a handshake after 10 s.
const HOLD_UNOPENED: Duration = Duration::from_secs(7);
/// With no keys there is nothing else to do, and some clients are patient.
const HOLD_WITHOUT_KEYS: Duration = Duration::from_mins(2);
const LOOK_FOR_POD_EVERY: Duration = Duration::from_millis(50);
const KEEP_ALIVE_AFTER: Duration = Duration::from_secs(30);
const KEEP_ALIVE_EVERY: Duration = Duration::from_secs(10);
/// The stage of a connection whose hello has arrived.
const GREETED: u8 = 1;

pub(crate) struct Connection {
    pub door: Arc<Door>,
    pub caller: TcpStream,
    pub ticket: Ticket,
    pub is_inside: bool,
}

struct Routed {
    hello: Hello,
    tenant: Arc<Tenant>,
    origin: Origin,
}

impl Connection {
    pub(crate) async fn serve(self) {
        let door = self.door.clone();
        if let Err(outcome) = self.try_to_serve().await {
            door.metrics.count(outcome);
        }
    }

    async fn try_to_serve(self) -> Result<(), Outcome> {
        let Self { door, mut caller, ticket, is_inside } = self;
        let opening_at = Instant::now() + HOLD_UNOPENED;
        let source = ticket.source();
        let routing = async {
            let hello = hello::read(&mut caller).await.ok_or(Outcome::Invalid)?;
            ticket.reach(GREETED);
            route(&door, hello, (source, is_inside), opening_at).await
        };
        let routed = ticket.guard(routing).await.unwrap_or(Err(Outcome::Invalid))?;
        let key = routed.tenant.config.key.clone();
        tokio::select! {
            served = Box::pin(routed.serve(&door, caller, &ticket, opening_at)) => served,
            () = shown_as_anothers_pod(&door, source, &key) => Err(Outcome::Unrouted),
        }
    }
}

/// A pod can call before its address has been reported, and then looks like nobody's.
async fn shown_as_anothers_pod(door: &Door, source: IpAddr, pair: &PairKey) {
    let mut pause = LOOK_FOR_POD_EVERY;
    while door.pods.pair_at(source).is_none_or(|owner| owner == *pair) {
        sleep(pause).await;
        pause = (pause * 2).min(KEEP_ALIVE_EVERY);
    }
}

impl Routed {
    async fn serve(
        self,
        door: &Door,
        caller: TcpStream,
        ticket: &Ticket,
        opening_at: Instant,
    ) -> Result<(), Outcome> {
        let Self { hello, tenant, origin } = self;
        let source = ticket.source();
        let is_stranger = origin == Origin::Stranger;
        let key = &tenant.config.key;
        let over_limit = |limit| {
            if door.may_log.check().is_ok() {
                tracing::warn!(pair = tenant.config.name, %source, limit, "refused a caller");
            }
            Outcome::OverLimit
        };
        let place = door.room.admit(key, origin, source);
        let _place = place.ok_or_else(|| over_limit("connections"))?;
        ticket.release();

        let limit = door.served().settings.tenants_per_source.get() as usize;
        let claim =
            if is_stranger { door.strangers.lock().claim(source, key, limit) } else { None };
        if is_stranger && claim.is_none() {
            // It may use a tenant that others keep awake.
            let server = if tenant.is_awake() { tenant.dial().await } else { None };
            let server = server.ok_or_else(|| over_limit("door.tenantsPerSource"))?;
            return pass(door, &tenant, caller, &hello, server).await;
        }
        let _visit = tenant.visit(claim);
        let mut connecting = pin!(tenant.connect());
        let soon = door.stopping.run_until_cancelled(timeout_at(opening_at, &mut connecting));
        if let Some(Ok(server)) = while_there(&caller, soon).await? {
            return pass(door, &tenant, caller, &hello, server).await;
        }
        let Some(tls) = Box::pin(tenant.tls()).await else {
            let server = while_there(&caller, timeout(HOLD_WITHOUT_KEYS, connecting)).await?;
            return pass(door, &tenant, caller, &hello, server.map_err(|_| Outcome::Unanswered)?)
                .await;
        };
        let is_over = async { drop(door.stopping.run_until_cancelled(connecting).await) };
        Box::pin(redirect::hold(caller, hello.bytes, tls, &tenant.turns, is_over))
            .await
            .ok_or(Outcome::Unanswered)?;
        door.metrics.count(Outcome::Redirected);
        Ok(())
    }
}

/// A caller that hangs up gives back its place, which its next try needs.
async fn while_there<T>(caller: &TcpStream, wait: impl Future<Output = T>) -> Result<T, Outcome> {
    let mut next = [0];
    tokio::select! {
        ended = wait => Ok(ended),
        Ok(0) | Err(_) = caller.peek(&mut next) => Err(Outcome::Unanswered),
    }
}

async fn route(
    door: &Door,
    hello: Hello,
    (source, is_inside): (IpAddr, bool),
    deadline: Instant,
) -> Result<Routed, Outcome> {
    let server_name = hello.server_name.as_deref();
    // As by `kubectl port-forward`, which no pod is.
    let is_forwarded = source == Ipv4Addr::LOCALHOST || source == Ipv6Addr::LOCALHOST;
    loop {
        let served = door.served();
        let pod_of = door.pods.pair_at(source);
        let caller = Caller { pod_of: pod_of.as_ref(), server_name, is_inside };
        let found = match served.routes.choose(caller) {
            Route::To(key) => served.tenants.get(key),
            Route::PerhapsPod if !is_forwarded && Instant::now() < deadline => {
                sleep(LOOK_FOR_POD_EVERY).await;
                continue;
            }
            Route::PerhapsPod | Route::Refused => None,
        };
        let Some(tenant) = found.cloned() else {
            if door.may_log.check().is_ok() {
                let server_name = Printable(server_name.unwrap_or_default());
                tracing::info!(%source, %server_name, "a caller has no tenant here");
            }
            return Err(Outcome::Unrouted);
        };
        let is_trusted = served.settings.trusted.iter().any(|range| range.contains(&source));
        let origin = match pod_of {
            Some(_) => Origin::Pod,
            None if is_trusted => Origin::Trusted,
            None => Origin::Stranger,
        };
        return Ok(Routed { hello, tenant, origin });
    }
}

async fn pass(
    door: &Door,
    tenant: &Tenant,
    mut caller: TcpStream,
    hello: &Hello,
    mut server: TcpStream,
) -> Result<(), Outcome> {
    // A caller that vanishes would otherwise keep its tenant awake for ever.
    let keep_alive =
        TcpKeepalive::new().with_time(KEEP_ALIVE_AFTER).with_interval(KEEP_ALIVE_EVERY);
    for stream in [&caller, &server] {
        let _ = stream.set_nodelay(true);
        let _ = SockRef::from(stream).set_tcp_keepalive(&keep_alive);
    }
    server.write_all(&hello.bytes).await.map_err(|_| Outcome::Unanswered)?;
    door.metrics.count(Outcome::Passed);
    tokio::select! {
        () = tenant.turns.relay(&mut caller, &mut server) => {}
        () = tenant.stopped() => {}
    }
    Ok(())
}

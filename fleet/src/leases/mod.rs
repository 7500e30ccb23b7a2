//! The Leases of one super: one for each shard, and with several shards one for each replica that
//! wants a share.
//!
//! A Lease has expired when its version has not changed for its duration, by this process's own
//! clock. Its holder stops writing well before that, counted from before it sent its last renewal.

mod plan;

use std::{
    collections::{BTreeSet, HashMap},
    num::NonZeroU32,
    sync::Arc,
    time::Duration,
};

use futures::future::join_all;
use k8s_openapi::api::{coordination::v1::Lease, core::v1::Namespace};
use serde_json::json;
use sublet_cluster::{
    Class, Client, Error, Head, Key, Object, Resource, Selector, Summarize, Verb, Write,
};
use sublet_config::{Config, PairKey, Super, digest};
use sublet_syncer::LeaseDeadline;
use tokio::time::{Instant, timeout};

use self::plan::Shard;
use crate::Replica;

static LEASES: Resource = Resource::of::<Lease>();
const ADDRESS: &str = "tenancy.x-k8s.io/address";
/// On each Lease: the `leaseName` of the replicas that share it.
const GROUP: &str = "tenancy.x-k8s.io/replicas";
const DURATION: Duration = Duration::from_secs(15);
const WRITES_STOP_AFTER: Duration = Duration::from_secs(12);
const RENEW_EVERY: Duration = Duration::from_secs(3);
const REQUEST_DEADLINE: Duration = Duration::from_secs(5);
const NEGLECTED_AFTER: Duration = Duration::from_secs(5);
/// Replicas that start together meet in this time. Otherwise the first would list every shard, and
/// keep that memory.
const GATHER_FOR: Duration = Duration::from_millis(1500);
/// Enough to renew every shard at once. They have a client of their own, so that no backlog of
/// syncing delays them.
const QPS: NonZeroU32 = NonZeroU32::new(200).unwrap();

pub(crate) fn shard_of(key: &PairKey, shards: NonZeroU32) -> usize {
    (u32::from_str_radix(&digest(key.as_str(), 8), 16).unwrap_or_default() % shards) as usize
}

struct Holder(Option<Replica>);

impl Summarize for Holder {
    fn summarize(head: &Head<'_>) -> Self {
        let [spec, annotations] = [head.field("spec"), head.metadata("annotations")]
            .map(Option::<serde_json::Value>::unwrap_or_default);
        let identity = spec["holderIdentity"].as_str().filter(|identity| !identity.is_empty());
        Self(identity.map(|identity| Replica {
            identity: identity.into(),
            address: annotations[ADDRESS].as_str().map(Into::into),
        }))
    }
}

/// A Lease as it was last read or written, and since when it has been at that version.
struct Known {
    lease: Object<Holder>,
    since: Instant,
}

impl Known {
    fn live_holder(&self) -> Option<&Replica> {
        if self.since.elapsed() >= DURATION {
            return None;
        }
        self.lease.summary.0.as_ref()
    }
}

pub(crate) struct Leases {
    client: Client,
    namespace: String,
    group: String,
    me: Replica,
    known: HashMap<String, Known>,
    /// By shard: this replica's right to write, while it takes itself to be the holder.
    pub deadlines: Vec<Option<Arc<LeaseDeadline>>>,
    /// By shard: how many pairs it has.
    pairs: Vec<usize>,
    renewed: HashMap<String, Instant>,
    /// A write met another version, so the next list counts even if it goes back in time.
    distrusts_versions: bool,
    started: Instant,
}

#[derive(Default)]
pub(crate) struct Round {
    /// The shards to stop syncing and then [`Leases::release`].
    pub surplus: Vec<usize>,
    /// A Lease's deadline has passed, or is back after that.
    pub has_lapsed: bool,
    pub trouble: Option<Error>,
}

async fn in_time<T>(request: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    timeout(REQUEST_DEADLINE, request).await.unwrap_or(Err(Error::Deadline(REQUEST_DEADLINE)))
}

impl Leases {
    pub(crate) fn new(super_: &Super, group: &str, shards: NonZeroU32, me: &Replica) -> Self {
        Self {
            client: Client::new(super_.credentials.kube(), QPS),
            namespace: super_.namespace.clone(),
            group: group.into(),
            me: me.clone(),
            known: HashMap::new(),
            deadlines: vec![None; shards.get() as usize],
            pairs: vec![0; shards.get() as usize],
            renewed: HashMap::new(),
            distrusts_versions: false,
            started: Instant::now(),
        }
    }

    /// `config` has as many shards as these.
    pub(crate) fn count_pairs(&mut self, config: &Config, super_: &Super) {
        self.pairs.fill(0);
        for pair in config.pairs.iter().filter(|pair| pair.super_name == super_.name) {
            self.pairs[shard_of(&pair.key, config.shards)] += 1;
        }
    }

    fn shard_name(&self, shard: usize) -> String {
        format!("{}-{shard}-of-{}", self.group, self.deadlines.len())
    }

    fn member_prefix(&self) -> String {
        format!("{}-replica-", self.group)
    }

    fn member_name(&self) -> String {
        self.member_prefix() + &digest(&self.me.identity, 12)
    }

    /// By shard.
    pub(crate) fn holders(&self) -> Vec<Option<Replica>> {
        (0..self.deadlines.len())
            .map(|shard| self.known.get(&self.shard_name(shard))?.live_holder().cloned())
            .collect()
    }

    /// Something that only those know who can read the Leases, as all replicas can.
    pub(crate) fn password(&self) -> Option<Box<str>> {
        let mut shards = (0..self.deadlines.len()).map(|shard| self.shard_name(shard));
        shards.find_map(|name| Some(self.known.get(&name)?.lease.uid.clone()))
    }

    /// Renews what is due, reads the others' Leases, and takes this replica's share of those that
    /// are free.
    pub(crate) async fn round(&mut self) -> Round {
        let mut round = Round::default();
        let held = (0..self.deadlines.len()).filter(|shard| self.deadlines[*shard].is_some());
        let member = (self.deadlines.len() > 1).then(|| (None, self.member_name()));
        let mut due: Vec<_> =
            held.map(|shard| (Some(shard), self.shard_name(shard))).chain(member).collect();
        due.retain(|(_, name)| self.renewed.get(name).is_none_or(|at| at.elapsed() >= RENEW_EVERY));
        self.hold(due, &mut round).await;
        match self.list().await {
            Ok(()) => {
                let moves = self.moves();
                round.surplus = moves.give;
                self.hold(
                    moves
                        .take
                        .into_iter()
                        .map(|shard| (Some(shard), self.shard_name(shard)))
                        .collect(),
                    &mut round,
                )
                .await;
                self.remove_expired().await;
            }
            Err(error) => round.trouble = Some(error),
        }
        round.has_lapsed |= self.deadlines.iter().flatten().any(|deadline| !deadline.is_valid());
        round
    }

    fn moves(&self) -> plan::Moves {
        let names: Vec<_> = (0..self.deadlines.len()).map(|shard| self.shard_name(shard)).collect();
        let live = || {
            self.known
                .iter()
                .filter_map(|(name, known)| Some((name, known.live_holder()?.identity.as_str())))
        };
        let is_member = |name: &str| name.starts_with(&self.member_prefix());
        // A replica with another number of shards has any of the pairs.
        if live().any(|(name, holder)| {
            !is_member(name) && !names.contains(name) && holder != self.me.identity
        }) {
            return plan::Moves::default();
        }
        if names.len() > 1
            && self.started.elapsed() < GATHER_FOR
            && live().all(|(name, _)| is_member(name))
        {
            return plan::Moves::default();
        }
        let shard = |(name, deadline): (&String, &Option<_>)| match self.known.get(name) {
            _ if deadline.is_some() => Shard::Held(&self.me.identity),
            // This replica's own, from before a restart.
            Some(known)
                if known
                    .live_holder()
                    .is_some_and(|holder| holder.identity == self.me.identity) =>
            {
                Shard::Neglected
            }
            Some(known) if let Some(holder) = known.live_holder() => Shard::Held(&holder.identity),
            Some(known)
                if known.lease.summary.0.is_some()
                    && known.since.elapsed() < DURATION + NEGLECTED_AFTER =>
            {
                Shard::Free
            }
            known
                if known.map_or(self.started, |known| known.since).elapsed() < NEGLECTED_AFTER =>
            {
                Shard::Free
            }
            _ => Shard::Neglected,
        };
        let members: BTreeSet<_> =
            live().filter(|(name, _)| is_member(name)).map(|(_, holder)| holder).collect();
        plan::moves(
            &names.iter().zip(&self.deadlines).map(shard).collect::<Vec<_>>(),
            &self.pairs,
            &members,
            &self.me.identity,
        )
    }

    async fn list(&mut self) -> Result<(), Error> {
        let selector = Selector {
            namespace: self.namespace.clone(),
            labels: format!("{GROUP}={}", self.group),
            ..Selector::default()
        };
        let mut listed = Vec::<Object<Holder>>::new();
        let version =
            in_time(self.client.list(&LEASES, &selector, |lease| listed.extend(lease))).await?;
        let goes_back = self.known.values().any(|known| known.lease.version > version);
        if goes_back
            && !std::mem::take(&mut self.distrusts_versions)
            && self.deadlines.iter().any(Option::is_some)
        {
            return Ok(());
        }
        let mut before = std::mem::take(&mut self.known);
        for lease in listed {
            let name = lease.key.name().to_owned();
            let since = before
                .remove(&name)
                .filter(|old| old.lease.version == lease.version)
                .map_or_else(Instant::now, |old| old.since);
            self.known.insert(name, Known { lease, since });
        }
        for shard in 0..self.deadlines.len() {
            let holder =
                self.known.get(&self.shard_name(shard)).map(|known| known.lease.summary.0.as_ref());
            // One that was deleted is made again by its next renewal.
            if holder.is_some_and(|holder| {
                holder.is_none_or(|holder| holder.identity != self.me.identity)
            }) && let Some(lost) = self.deadlines[shard].take()
            {
                lost.set(Instant::now());
                tracing::warn!(
                    lease = self.shard_name(shard),
                    "another replica has taken the Lease"
                );
            }
        }
        Ok(())
    }

    /// Writes this replica into each Lease, unless that has changed since it was read.
    async fn hold(&mut self, leases: Vec<(Option<usize>, String)>, round: &mut Round) {
        let sent = Instant::now();
        let replies =
            join_all(leases.iter().map(|(_, name)| self.write(name, Some(&self.me)))).await;
        for ((shard, name), reply) in leases.into_iter().zip(replies) {
            match reply {
                Ok(lease) => {
                    if let Some(slot) = shard.map(|shard| &mut self.deadlines[shard]) {
                        if slot.is_none() {
                            tracing::info!(lease = name, "took the Lease");
                        }
                        round.has_lapsed |=
                            slot.get_or_insert_default().set(sent + WRITES_STOP_AFTER);
                    }
                    self.known.insert(name.clone(), Known { lease, since: Instant::now() });
                    self.renewed.insert(name, sent);
                }
                Err(error)
                    if matches!(
                        error.class(),
                        Class::Conflict | Class::AlreadyExists | Class::Absent
                    ) =>
                {
                    self.distrusts_versions = true;
                }
                Err(error) => round.trouble = Some(error),
            }
        }
    }

    async fn write(&self, name: &str, holder: Option<&Replica>) -> Result<Object<Holder>, Error> {
        let lease = json!({
            "metadata": {"labels": {GROUP: self.group}, "annotations": {ADDRESS: holder.and_then(|holder| holder.address.as_ref())}},
            "spec": {
                "holderIdentity": holder.map(|holder| &holder.identity), "leaseDurationSeconds": DURATION.as_secs(),
                "renewTime": format!("{:.6}", jiff::Timestamp::now()),
            },
        });
        let verb = match self.known.get(name) {
            Some(known) => Verb::Patch {
                subresource: None,
                version: known.lease.version,
                patch: lease.clone(),
            },
            None => Verb::Create(lease.clone()),
        };
        let key = Key::new(&self.namespace, name);
        let reply = match self.send(LEASES.clone(), key.clone(), verb).await {
            Err(error) if error.class() == Class::NoNamespace => {
                let namespace = Key::global(&self.namespace);
                let _ = self
                    .send(Resource::of::<Namespace>(), namespace, Verb::Create(json!({})))
                    .await;
                self.send(LEASES.clone(), key, Verb::Create(lease)).await
            }
            reply => reply,
        };
        Object::parse(&reply?)
    }

    async fn send(&self, resource: Resource, key: Key, verb: Verb) -> Result<Vec<u8>, Error> {
        Ok(in_time(self.client.write(&Write { resource, key, verb }, || true))
            .await?
            .unwrap_or_default()
            .into())
    }

    async fn remove(&self, known: &Known) {
        let verb = Verb::Delete {
            uid: known.lease.uid.clone(),
            version: Some(known.lease.version),
            grace_seconds: None,
        };
        let _ = self.send(LEASES.clone(), known.lease.key.clone(), verb).await;
    }

    /// Those of replicas that are gone, and of another number of shards.
    async fn remove_expired(&self) {
        let current: Vec<_> =
            (0..self.deadlines.len()).map(|shard| self.shard_name(shard)).collect();
        let expired = self
            .known
            .iter()
            .filter(|(name, known)| !current.contains(name) && known.since.elapsed() > DURATION);
        join_all(expired.map(|(_, known)| self.remove(known))).await;
    }

    /// Lets another replica take these shards at once. If that fails, they expire.
    pub(crate) async fn release(&mut self, shards: &[usize]) {
        let held = shards.iter().filter(|shard| {
            self.deadlines[**shard]
                .take()
                .inspect(|deadline| _ = deadline.set(Instant::now()))
                .is_some()
        });
        let names: Vec<_> = held
            .copied()
            .collect::<Vec<_>>()
            .into_iter()
            .map(|shard| self.shard_name(shard))
            .collect();
        for (name, reply) in
            names.iter().zip(join_all(names.iter().map(|name| self.write(name, None))).await)
        {
            tracing::info!(lease = name, "gave up the Lease");
            self.known.extend(
                reply.ok().map(|lease| (name.clone(), Known { lease, since: Instant::now() })),
            );
        }
    }

    pub(crate) async fn leave(mut self) {
        // A round that was cut short may have renewed them unseen.
        let _ = self.list().await;
        if let Some(membership) = self.known.get(&self.member_name()) {
            self.remove(membership).await;
        }
        self.release(&(0..self.deadlines.len()).collect::<Vec<_>>()).await;
    }
}

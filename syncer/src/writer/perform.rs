//! Sends a step's writes through the gate, and says what the caches must show before the next
//! decision.

use std::sync::Arc;

use bytes::Bytes;
use jiff::Timestamp;
use serde_json::Value;
use sublet_cluster::{Class, CpuShare, Error, Printable, Verb, Write};
use sublet_plan::{
    Action, Precondition, Release, Side, Step, TokenOrder, View,
    guards::stored,
    kinds::token,
    resources::{PODS, SERVICE_ACCOUNTS},
};
use tokio::time::Instant;

use super::{
    admission,
    freshness::{Freshness, Position},
    outcome::{Applied, Outcome, version_of},
    preconditions,
    quota::Quota,
};
use crate::{
    caches::LiveReader,
    gate::{Gate, Unwritten},
    item_state::Expectation,
};

type Written = Result<Applied, Outcome>;

pub(crate) struct Writer {
    live: Arc<LiveReader>,
    gate: Arc<Gate>,
    pub quota: Quota,
    /// The pair's share for deciding, and for building what is sent.
    pub cpu: Arc<CpuShare>,
    /// Of the cache of the tenant's pods.
    freshness: Freshness,
}

impl Writer {
    pub(crate) fn new(live: Arc<LiveReader>, gate: Arc<Gate>, quota: Quota) -> Self {
        Self {
            live,
            gate,
            quota,
            cpu: Arc::new(CpuShare::limited()),
            freshness: Freshness::default(),
        }
    }

    /// Whether the cache of the tenant's pods is known to be less than a second behind.
    pub(crate) fn pods_are_fresh(&self) -> bool {
        self.freshness.holds(self.pods_position())
    }

    fn pods_position(&self) -> Position {
        let caches = &self.live.caches;
        let epoch = caches.epoch_of(Side::Tenant);
        Position {
            epoch,
            version: caches.cache(Side::Tenant, &PODS).map_or(0, |cache| cache.watch().version()),
        }
    }

    /// A write that is no item's, such as an Event or a heartbeat.
    pub(crate) async fn write(&self, side: Side, write: &Write) -> Result<Bytes, Unwritten> {
        self.gate.write(self.live.client(side), write).await
    }

    pub(crate) async fn perform(&self, step: &Step) -> Outcome {
        self.try_to_perform(step).await.map_or_else(|outcome| outcome, Outcome::Written)
    }

    async fn try_to_perform(&self, step: &Step) -> Written {
        match &step.action {
            Action::Write { side, write, precondition, release, fallbacks, narrowings } => {
                if let Some(precondition) = precondition {
                    preconditions::check(&self.live, precondition, *side, &write.key).await?;
                }
                if let Some(release) = release {
                    Box::pin(self.empty(release)).await?;
                }
                let mut written = self.book_and_send(*side, write, &step.why).await;
                for plainer in fallbacks {
                    if !written.as_ref().is_err_and(Outcome::is_refusal_of_content) {
                        break;
                    }
                    written = Box::pin(self.book_and_send(*side, plainer, &step.why)).await;
                }
                if written.as_ref().is_err_and(Outcome::is_refusal) {
                    Box::pin(self.narrow(narrowings)).await?;
                }
                if let (Some(release), Ok(_)) = (release, &written) {
                    let why = "its Service has what it held";
                    let _expires_anyway =
                        Box::pin(self.send(Side::Super, &release.delete, why)).await;
                }
                written
            }
            Action::IssueTokens(order) => self.issue(order, &step.why).await,
            Action::Refuse | Action::Hold | Action::Confirm(_) | Action::Wait(_) => {
                Err(Outcome::Refused(step.why.clone()))
            }
        }
    }

    /// Frees what a reservation holds, and its part of the quota, for the write that follows.
    async fn empty(&self, release: &Release) -> Result<(), Outcome> {
        let Some(empty) = &release.empty else { return Ok(()) };
        let why = "its Service claims what it holds";
        let mut sent = self.send(Side::Super, empty, why).await;
        // A policy in super may forbid ExternalNames.
        if sent.as_ref().is_err_and(Outcome::is_refusal) {
            sent = self.send(Side::Super, &release.delete, why).await;
        }
        sent?;
        self.quota.forget(empty);
        Ok(())
    }

    /// It fails if time may cure that, or if the copy has changed, as more may then be due. The
    /// revoker reports what super refuses to narrow.
    async fn narrow(&self, narrowings: &[Write]) -> Result<(), Outcome> {
        for write in narrowings {
            let why = "its update is refused, and it has more than it may";
            match self.send(Side::Super, write, why).await {
                Err(outcome) if outcome.is_refusal() => {}
                Ok((Some(_), _)) => return Err(Outcome::Overtaken),
                sent => return sent.map(drop),
            }
        }
        Ok(())
    }

    /// Why Sublet itself would refuse a write to super, if it would. Nothing is stored.
    pub(crate) async fn refusal_of(
        &self,
        write: &Write,
        precondition: Option<&Precondition>,
    ) -> Option<String> {
        let checked = async {
            if let Some(precondition) = precondition {
                preconditions::check_public(&self.live, precondition).await?;
            }
            self.book(write).map_err(Outcome::OverQuota)?;
            self.admit(write).await
        };
        match checked.await {
            Err(Outcome::Refused(why) | Outcome::OverQuota(why)) => Some(why),
            _ => None,
        }
    }

    async fn issue(&self, order: &TokenOrder, why: &str) -> Written {
        let mut replies = Vec::new();
        for (_, request) in &order.requests {
            let verb = Verb::Post { subresource: "token", body: request.clone() };
            let write =
                Write { resource: SERVICE_ACCOUNTS.clone(), key: order.account.clone(), verb };
            let reply = self.write(Side::Tenant, &write).await?;
            replies.push(serde_json::from_slice::<Value>(&reply).map_err(Error::Decode)?);
        }
        if replies.iter().any(|reply| !reply["status"]["token"].is_string()) {
            return Err(Error::Decode(serde::de::Error::missing_field("token")).into());
        }
        let secret = token::fill(order, &replies, Timestamp::now()).map_err(Outcome::Refused)?;
        // It counts toward no quota, and a pod that has room must not be left without.
        let (expectation, _) = self.send(Side::Super, &secret, why).await?;
        Ok(Applied { expectation, dropped: None })
    }

    /// Books the room that a write to super needs, or says which limit it would pass.
    fn book(&self, write: &Write) -> Result<(), String> {
        if !self.quota.counts_writes() {
            return Ok(());
        }
        let cached = self.live.caches.object(Side::Super, &write.resource, &write.key);
        let bytes = cached.as_ref().map_or(0, |copy| copy.json_size());
        self.cpu.run_on(bytes, || self.quota.book(write, cached.as_deref()))
    }

    /// Makes the dry runs that it needs, and books what super's admission would add.
    async fn admit(&self, write: &Write) -> Result<(), Outcome> {
        let previewed = admission::check(&self.live, write).await?;
        if let (Some(pod), Verb::Create(_)) = (previewed, &write.verb) {
            let as_stored =
                Write { resource: PODS.clone(), key: write.key.clone(), verb: Verb::Create(pod) };
            self.book(&as_stored).map_err(Outcome::OverQuota)?;
        }
        Ok(())
    }

    async fn book_and_send(&self, side: Side, write: &Write, why: &str) -> Written {
        if side == Side::Tenant {
            let (expectation, _) = self.send(side, write, why).await?;
            return Ok(Applied { expectation, dropped: None });
        }
        // A refusal here leaves alone what an earlier try has booked, whose fate may be unknown.
        self.book(write).map_err(Outcome::OverQuota)?;
        let sent = match self.admit(write).await {
            Ok(()) => self.send(side, write, why).await,
            Err(Outcome::Failed(error)) if error.class() == Class::AlreadyExists => {
                Err(Outcome::Overtaken)
            }
            Err(outcome) => Err(outcome),
        };
        match &sent {
            Ok((expectation, _)) => {
                self.quota.settle(write, expectation.as_ref().map(|shown| shown.version));
            }
            Err(outcome) if outcome.is_uncertain() => {}
            Err(_) => self.quota.settle(write, None),
        }
        let (expectation, reply) = sent?;
        let dropped =
            self.cpu.run_on(reply.len(), || stored::dropped(stored::sent(write)?, &reply));
        Ok(Applied { expectation, dropped })
    }

    /// Returns the reply too.
    async fn send(
        &self,
        side: Side,
        write: &Write,
        why: &str,
    ) -> Result<(Option<Expectation>, Bytes), Outcome> {
        let cached =
            self.live.caches.cache(side, &write.resource).and_then(|cache| cache.get(&write.key));
        let cached = cached.map(|object| object.version);
        let is_status = side == Side::Tenant
            && write.resource == PODS
            && matches!(write.verb, Verb::Patch { .. });
        let before = is_status.then(|| (self.pods_position(), Instant::now()));
        let reply = match self.write(side, write).await {
            Err(Unwritten::Failed(error))
                if matches!(error.class(), Class::AlreadyExists | Class::Absent) =>
            {
                return Err(Outcome::Overtaken);
            }
            reply => reply?,
        };
        let replied = version_of(&reply);
        let Some(expectation) = expectation(side, write, cached, replied) else {
            return Ok((None, reply));
        };
        if let Some(((position, sent), version)) = before.zip(replied) {
            self.freshness.wrote(position, sent, version);
        }
        self.log(side, write, why);
        Ok((Some(expectation), reply))
    }

    fn log(&self, side: Side, write: &Write, why: &str) {
        let pair = self.live.caches.name();
        let cluster = if side == Side::Super { "super" } else { "tenant" };
        let reason = Printable(why);
        if matches!(write.verb, Verb::Delete { .. }) {
            tracing::info!(pair, cluster, kind = &*write.resource.kind, object = %write.key, %reason, "deleted");
        } else {
            tracing::debug!(pair, cluster, ?write, %reason, "wrote");
        }
    }
}

/// From the object's version in the cache before the write, and in the reply. `None` if it changed
/// nothing.
fn expectation(
    side: Side,
    write: &Write,
    cached: Option<u64>,
    replied: Option<u64>,
) -> Option<Expectation> {
    let after_cached = cached.map(|version| version.saturating_add(1));
    let version = match write.verb {
        // A patch that changed nothing answers with the old version.
        Verb::Patch { version, .. } if replied == Some(version) => return None,
        // A delete may answer with the object's last state, which the cache can already have.
        Verb::Delete { .. } => replied.max(after_cached),
        _ => replied.or(after_cached),
    };
    let key = matches!(write.verb, Verb::Post { .. }).then(|| write.key.clone());
    Some(Expectation {
        side,
        resource: write.resource.clone(),
        version: version.unwrap_or_default(),
        key,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use sublet_cluster::Key;

    use super::*;

    #[test]
    fn the_cache_is_expected_to_show_more_than_it_had_unless_the_write_changed_nothing() {
        let patch = Verb::Patch { subresource: None, version: 5, patch: json!({}) };
        let delete = Verb::Delete { uid: "u".into(), version: None, grace_seconds: None };
        let binding = Verb::Post { subresource: "binding", body: json!({}) };
        for (verb, replied, expected) in [
            (&patch, Some(9), Some((9, false))),
            (&patch, Some(5), None),
            (&delete, Some(5), Some((6, false))),
            (&delete, Some(9), Some((9, false))),
            (&binding, None, Some((6, true))),
        ] {
            let write =
                Write { resource: PODS.clone(), key: Key::new("shop", "web"), verb: verb.clone() };
            let found = expectation(Side::Super, &write, Some(5), replied);
            assert_eq!(
                found.map(|found| (found.version, found.key.is_some())),
                expected,
                "{write:?} {replied:?}"
            );
        }
    }
}

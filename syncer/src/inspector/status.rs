//! What a running pair says of itself. It holds no object's content.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sublet_cluster::Printable;
use sublet_config::Counted;
use sublet_plan::{Item, Kind, Side, guards::usage, quota_use::QuotaUse, resources::SECRETS};

use super::parts::Inspector;
use crate::{
    item_state::{Trouble, TroubleKind},
    sleep_status::SleepStatus,
    state::State,
};

/// In each list.
const MAX_LISTED: usize = 100;

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct PairStatus {
    pub pair: String,
    pub key: String,
    #[serde(rename = "super")]
    pub super_name: String,
    /// The replica that syncs it.
    pub replica: Option<String>,
    pub state: String,
    pub reason: Option<String>,
    /// The tenant's objects, by kind.
    pub objects: BTreeMap<String, usize>,
    pub backlog: usize,
    pub dropped_count: usize,
    pub held_count: usize,
    pub waiting_count: usize,
    pub dropped: Vec<Stuck>,
    pub held: Vec<Stuck>,
    pub waiting: Vec<Stuck>,
    /// Copies that have more than they may, because super refuses to change them.
    pub exposed_count: usize,
    pub exposed: Vec<Stuck>,
    pub quota: Vec<QuotaUse>,
    /// Of the tenant's Kubernetes, as it last said.
    pub version: Option<String>,
    pub profile: Option<String>,
    /// If the pair has `sleep`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sleep: Option<SleepStatus>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stuck {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub reason: String,
}

impl Inspector {
    pub(crate) fn state_name(&self, state: &State) -> &'static str {
        match state {
            State::Syncing if self.caches.settings.paused => "paused",
            _ => state.name(),
        }
    }

    pub(crate) fn status(&self, state: &State) -> PairStatus {
        let counts = self
            .caches
            .tenant
            .iter()
            .map(|cache| (cache.watch().resource().kind.to_string(), cache.count()));
        let mut status = PairStatus {
            pair: self.caches.name().into(),
            key: self.caches.settings.key.to_string(),
            super_name: self.caches.cluster.config.name.clone(),
            state: self.state_name(state).into(),
            reason: state.reason().map(Into::into),
            objects: counts.collect(),
            backlog: self.states.queue.depth(),
            quota: self.writer.quota.uses(),
            version: self.version.lock().clone(),
            ..PairStatus::default()
        };
        let (count, exposed) = self.states.withdrawals.refused(MAX_LISTED);
        status.exposed_count = count;
        let listed = |(item, why): (Item, String)| Stuck {
            kind: item.kind.into(),
            namespace: item.key.namespace().into(),
            name: item.key.name().into(),
            reason: Printable(&why).to_string(),
        };
        status.exposed = exposed.into_iter().map(listed).collect();
        self.decider.cpu.run_over(self.states.count(), || self.add_stuck(&mut status));
        status
    }

    fn add_stuck(&self, status: &mut PairStatus) {
        self.states.each(|item, state| {
            let trouble =
                state.troubles().find(|trouble| trouble.kind != TroubleKind::WaitingUnreported);
            let (Some(trouble), Some(kind)) = (trouble, self.caches.kinds.of(item)) else { return };
            let (count, list) = match trouble.kind {
                TroubleKind::Held => (&mut status.held_count, &mut status.held),
                kind if kind.is_dropped() => (&mut status.dropped_count, &mut status.dropped),
                _ => (&mut status.waiting_count, &mut status.waiting),
            };
            *count += 1;
            if list.len() < MAX_LISTED {
                list.push(self.stuck(kind, item, trouble));
            }
        });
        for list in [&mut status.dropped, &mut status.held, &mut status.waiting] {
            list.sort();
        }
    }

    fn stuck(&self, kind: &Kind, item: &Item, trouble: &Trouble) -> Stuck {
        let is_servers = trouble.kind.is_dropped() || trouble.kind == TroubleKind::Failing;
        let may_quote = is_servers && *kind.in_super == SECRETS;
        let reason = if may_quote {
            "see its Events, as the reason may quote a Secret"
        } else {
            &trouble.why
        };
        let key = kind.locate(Side::Tenant, &item.key, &self.caches.settings);
        Stuck {
            kind: kind.in_tenant.kind.to_string(),
            namespace: key.namespace().into(),
            name: key.name().into(),
            reason: Printable(reason).to_string(),
        }
    }

    pub(crate) fn idle_quotas(&self) -> impl Iterator<Item = &str> {
        let is_copied = |plural: &str| {
            let mut resources =
                self.caches.kinds.iter().filter(|kind| kind.is_copied()).map(|kind| kind.in_super);
            // A custom kind's plural is known only while it is served.
            resources.any(|resource| match plural.split_once('.') {
                Some((_, group)) if resource.is_custom() => resource.group == group,
                _ => resource.qualified_plural() == plural,
            })
        };
        let is_idle = move |counted: &&str| match counted.strip_prefix("count/") {
            Some(plural) => !is_copied(plural),
            None => !usage::is_known(counted),
        };
        self.caches.settings.policy.quota.keys().map(Counted::as_str).filter(is_idle)
    }
}

//! Writes Sublet's own Warnings, and keeps them from expiring while their cause lasts.

use std::{convert::Infallible, sync::Arc, time::Duration};

use jiff::Timestamp;
use sublet_cluster::{Cache, Class, Key, Printable, Write};
use sublet_plan::{
    Item, Kind, Settings, Side, Sides, View,
    kinds::namespace::SYSTEM,
    resources::{EVENTS, NAMESPACES},
    warning::{self, Reason, Subject, Warning},
};

use crate::{
    caches::LiveReader,
    gate::{Gate, Unwritten},
    item_state::DueWarning,
    state::State,
};

/// An Event lives for an hour after its last write, unless its server says otherwise.
const RENEW_AFTER: Duration = Duration::from_mins(30);
const LIVES_FOR: Duration = Duration::from_hours(1);
/// Between the looks at an Event that is about to expire, and cannot be renewed.
const LOOK_OFTEN: Duration = Duration::from_mins(1);

#[derive(Clone)]
pub(crate) struct Recorder {
    pub live: Arc<LiveReader>,
    pub gate: Arc<Gate>,
}

pub(super) struct Recorded {
    is_new: bool,
    pub look_after: Duration,
}

/// The original; or, if it is gone, what its copy says that it was.
pub(super) fn subject(
    kind: &Kind,
    item: &Item,
    sides: &Sides,
    settings: &Settings,
) -> Option<Subject> {
    let uid = match (&sides.original, &sides.copy) {
        (Some(original), _) => original.uid.clone(),
        (None, copy) => copy.as_ref()?.summary.marks()?.uid.clone(),
    };
    Some(Subject {
        resource: kind.in_tenant,
        key: kind.locate(Side::Tenant, &item.key, settings),
        uid,
    })
}

/// When to look at an Event of this age again. `None` if it is to be renewed now.
///
/// Sublet may not patch super's Events, so there it makes one again as soon as it has expired.
fn next_look(side: Side, age: Duration) -> Option<Duration> {
    match side {
        Side::Tenant => RENEW_AFTER.checked_sub(age).filter(|left| *left >= LOOK_OFTEN),
        Side::Super => Some(LIVES_FOR.saturating_sub(age).max(LOOK_OFTEN)),
    }
}

impl Recorder {
    /// Tells the tenant, and returns when to see that it is still told.
    ///
    /// A hold is for the operator to end, so it is put on the copy as well.
    pub(crate) async fn record(
        &self,
        kind: &Kind,
        item: &Item,
        sides: &Sides,
        due: &DueWarning,
    ) -> Result<Duration, Unwritten> {
        let caches = &self.live.caches;
        let about = |subject| Warning {
            subject,
            reason: due.reason.as_str(),
            topic: due.topic.to_string(),
            message: due.message.clone(),
        };
        let mut look_after = RENEW_AFTER;
        if due.reason == Reason::CopyHeld
            && let Some(copy) = &sides.copy
        {
            let recorded = self.keep(Side::Super, &about(Subject::of(kind.in_super, copy))).await?;
            if recorded.is_new {
                tracing::warn!(pair = caches.name(), %item, "{}", Printable(&due.message));
            }
            look_after = recorded.look_after;
        }
        let warning = subject(kind, item, sides, &caches.settings).map(about);
        let Some(warning) = warning.and_then(|warning| self.placed(warning)) else {
            return Ok(look_after);
        };
        let recorded = self.keep(Side::Tenant, &warning).await?;
        // The other reasons have been logged where they arose, and their messages may quote a
        // Secret.
        if recorded.is_new && matches!(due.reason, Reason::Waiting | Reason::Fight) {
            let object = kind.locate(Side::Tenant, &item.key, &caches.settings);
            tracing::warn!(pair = caches.name(), kind = &*kind.in_tenant.kind, %object, "{}", Printable(&due.message));
        }
        Ok(look_after.min(recorded.look_after))
    }

    /// `None` if its namespace is gone.
    fn placed(&self, warning: Warning) -> Option<Warning> {
        let namespace = warning.subject.key.namespace();
        if namespace.is_empty() {
            return Some(warning);
        }
        let namespace =
            self.live.caches.object(Side::Tenant, &NAMESPACES, &Key::global(namespace))?;
        Some(if namespace.terminating { warning.moved_to(&namespace) } else { warning })
    }

    pub(super) async fn keep(&self, side: Side, warning: &Warning) -> Result<Recorded, Unwritten> {
        let client = self.live.client(side);
        let now = Timestamp::now();
        let create = warning.create(&warning.subject.resource.api_version(), now);
        let (write, is_new) = match client.get::<()>(&EVENTS, &create.key).await? {
            Some(there) => match next_look(side, warning::age(&there.json()?, now)) {
                Some(look_after) => return Ok(Recorded { is_new: false, look_after }),
                None => (warning::renewal(&there.key, there.version, now), false),
            },
            None => (create, true),
        };
        let look_after = next_look(side, Duration::ZERO).unwrap_or(RENEW_AFTER);
        match self.send(side, &write, warning).await {
            Err(Unwritten::Failed(error)) if error.class() == Class::AlreadyExists => {
                Ok(Recorded { is_new: false, look_after })
            }
            written => written.map(|()| Recorded { is_new, look_after }),
        }
    }

    async fn send(&self, side: Side, write: &Write, warning: &Warning) -> Result<(), Unwritten> {
        let client = self.live.client(side);
        let closes_gate = [Reason::CacheFull, Reason::PairHeld].map(Reason::as_str);
        let written = if closes_gate.contains(&warning.reason) {
            self.gate.write_while_closed(client, write).await
        } else {
            self.gate.write(client, write).await
        };
        written.map(drop)
    }

    /// Tells the tenant for as long as its objects do not fit, since only it can delete some.
    pub(crate) async fn report_full_cache(&self, limit: usize) -> Infallible {
        let mut states = self.gate.states();
        loop {
            let is_full = self.live.caches.tenant.iter().any(Cache::is_full);
            if !is_full || matches!(self.gate.state(), State::Held(_)) {
                let _ = states.changed().await;
                continue;
            }
            if let Err(Unwritten::Failed(error)) = self.warn_of_full_cache(limit).await {
                tracing::warn!(pair = self.live.caches.name(), %error, "cannot write an Event");
            }
            tokio::time::sleep(LOOK_OFTEN).await;
        }
    }

    async fn warn_of_full_cache(&self, limit: usize) -> Result<(), Unwritten> {
        // The cache may have had no room for it.
        let system = self.live.client(Side::Tenant).get(&NAMESPACES, &Key::global(SYSTEM)).await?;
        let Some(system) = system else { return Ok(()) };
        let warning = Warning {
            subject: Subject::of(&NAMESPACES, &system),
            reason: Reason::CacheFull.as_str(),
            topic: format!("cache of {limit}"),
            message: format!(
                "Nothing is synced, as this cluster's objects take more than the {limit} bytes that the pair's \
                 setting tenant.cacheLimit allows. Delete some, or have the operator raise it"
            ),
        };
        self.keep(Side::Tenant, &warning).await.map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_steady_warning_is_never_missing_in_the_tenant_and_at_most_a_minute_in_super() {
        let expires_at = Duration::from_mins(61);
        for (side, longest_gap) in [(Side::Tenant, Duration::ZERO), (Side::Super, LOOK_OFTEN)] {
            for first_look in (0..61).map(Duration::from_mins) {
                let mut age = first_look;
                while age < expires_at
                    && let Some(look_after) = next_look(side, age)
                {
                    age += look_after;
                }
                assert!(
                    age.saturating_sub(expires_at) <= longest_gap,
                    "{side:?} from {first_look:?}: {age:?}"
                );
            }
        }
    }
}

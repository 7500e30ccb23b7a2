//! What the patroller calls.

use std::time::Duration;

use sublet_cluster::Error;
use sublet_plan::Item;

use super::parts::Pair;
use crate::{
    caches::Extent,
    inspector::{AbsenceResult, Examined, Standing},
    item_state::AbsenceCheck,
};

impl Pair {
    /// Lists anew any cache that has silently fallen behind. Super's are left out if they were
    /// looked at within `recent`.
    pub async fn probe_caches(&self, recent: Duration) -> Result<(), Error> {
        self.caches().probe(Extent::All, recent).await
    }

    /// Likewise, but for only a few of the tenant's caches. The next `turn` has others.
    #[doc(hidden)]
    pub async fn probe_caches_in_turn(&self, turn: usize, recent: Duration) -> Result<(), Error> {
        self.caches().probe(Extent::Turn(turn), recent).await
    }

    /// Counts a patrol for the work that was dropped, and frees the states that have had their day.
    pub fn begin_patrol(&self) {
        self.inspector.begin_patrol();
    }

    /// Waits for what only some decisions need, and what is therefore listed after the gate opens.
    #[doc(hidden)]
    pub async fn addresses_listed(&self) {
        self.caches().cluster.address_holders.listed().await;
    }

    /// Every item that either side knows of, those that others depend on first.
    pub fn items(&self) -> Vec<Item> {
        self.inspector.items()
    }

    /// Waits until the pair may spend more CPU. Call it between one [`Self::examine`] and the next.
    #[doc(hidden)]
    pub async fn pace(&self) {
        self.inspector.decider.cpu.pace().await;
    }

    /// Decides from the caches, and with the result of a live read if there is one. `None` if the
    /// item is at rest.
    pub fn examine(&self, item: &Item, result: Option<&AbsenceResult>) -> Option<Examined> {
        self.inspector.examine(item, result)
    }

    pub fn standing(&self, item: &Item) -> Standing {
        self.inspector.standing(item)
    }

    /// No worker has anything to do, now or as soon as a cache or the patroller answers.
    pub fn is_idle(&self) -> bool {
        self.inspector.is_idle()
    }

    /// Has a worker deal with it, behind any fresh changes.
    pub fn queue_repair(&self, examined: &Examined) {
        self.inspector.queue_repair(examined);
    }

    /// Waits for the absences that the workers hand over (rule 5), and takes up to `limit` of them.
    pub async fn next_absence_checks(&self, limit: usize) -> Vec<AbsenceCheck> {
        self.inspector.states.next_checks(limit).await
    }

    #[doc(hidden)]
    pub async fn next_suspicions(&self, limit: usize) -> Vec<AbsenceCheck> {
        self.next_absence_checks(limit).await
    }

    /// Reads live. The result counts only if the clusters' identities are found right afterwards
    /// (rule 8).
    pub async fn investigate(&self, check: &AbsenceCheck) -> Result<AbsenceResult, Error> {
        self.inspector.investigate(check).await
    }

    /// Hands the item back to the workers with nothing proven, to be looked at again after `pause`.
    pub fn postpone(&self, check: &AbsenceCheck, pause: Duration) {
        self.inspector.postpone(check, pause);
    }

    /// Hands the item back to the workers.
    pub fn settle(&self, result: &AbsenceResult) {
        self.inspector.settle(result);
    }
}

//! Records whose pairs no longer have `sleep`, or are gone.

use std::{collections::HashSet, convert::Infallible, sync::Arc, time::Duration};

use futures::future::try_join_all;
use sublet_cluster::Error;
use sublet_config::{Pair, PairKey, Workload};
use sublet_sleep::{Cause, Record, Records, Sleeper};
use tokio::{sync::watch, time::sleep};

const RETRY_AFTER: Duration = Duration::from_secs(10);

#[derive(Default)]
struct Assigned {
    here: Vec<Arc<Pair>>,
    /// Of all of the super's pairs. `None` while some may still be discovered.
    known_keys: Option<HashSet<String>>,
}

pub(crate) struct Leftovers {
    records: Arc<Records>,
    assigned: watch::Sender<Arc<Assigned>>,
}

impl Leftovers {
    pub(crate) fn new(records: Arc<Records>) -> Self {
        Self { records, assigned: watch::Sender::default() }
    }

    pub(crate) fn assign(&self, here: Vec<Arc<Pair>>, known_keys: Option<HashSet<String>>) {
        self.assigned.send_replace(Arc::new(Assigned { here, known_keys }));
    }

    /// A fleet that never slept pays one list for this.
    pub(crate) async fn run(&self) -> Infallible {
        let mut changes = self.assigned.subscribe();
        let mut may_be_any = true;
        loop {
            let assigned = changes.borrow_and_update().clone();
            let has_sleepers = assigned.here.iter().any(|pair| pair.sleep.is_some());
            if may_be_any {
                tokio::select! {
                    is_any_left = Box::pin(self.clear(&assigned)) => may_be_any = is_any_left,
                    _ = changes.changed() => continue,
                }
            }
            may_be_any |= has_sleepers;
            let _ = changes.changed().await;
        }
    }

    /// Returns whether any record is left.
    async fn clear(&self, assigned: &Assigned) -> bool {
        loop {
            match self.try_to_clear(assigned).await {
                Ok(is_any_left) => return is_any_left,
                Err(error) => tracing::debug!(%error, "cannot clear the records of sleep"),
            }
            sleep(RETRY_AFTER).await;
        }
    }

    async fn try_to_clear(&self, assigned: &Assigned) -> Result<bool, Error> {
        let mut records = self.records.list().await?;
        let is_gone =
            |key: &String| assigned.known_keys.as_ref().is_some_and(|it| !it.contains(key));
        for (key, record) in records.clone().into_iter().filter(|(key, _)| is_gone(key)) {
            // The pair may come back, and must then know what wakes it.
            if record.is_awake() || self.records.is_workload_gone(&record).await {
                self.records.delete(&PairKey::chosen(&key)).await?;
                records.remove(&key);
            }
        }
        let mut ending = Vec::new();
        for pair in assigned.here.iter().filter(|pair| pair.sleep.is_none()) {
            ending.extend(records.remove(pair.key.as_str()).map(|it| self.end_sleep(pair, it)));
        }
        try_join_all(ending).await?;
        Ok(!records.is_empty())
    }

    async fn end_sleep(&self, pair: &Pair, record: Record) -> Result<(), Error> {
        if let (false, Some(workload)) = (record.is_awake(), Workload::parse(&record.workload)) {
            tracing::info!(pair = pair.name, "waking it, as it no longer has `sleep`");
            Sleeper::of_workload(&self.records, pair, &workload).wake(Cause::Setting).await;
        }
        self.records.delete(&pair.key).await
    }
}

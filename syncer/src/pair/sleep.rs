//! What the fleet needs of a pair that may sleep. Internal to Sublet.

use jiff::Timestamp;
use sublet_cluster::Error;
use sublet_plan::sleep::Survey;

use super::parts::Pair;
use crate::{dormancy::Shown, inspector::Footprint, sleep_status::SleepStatus};

#[doc(hidden)]
impl Pair {
    /// Asleep, it queues no work. Its first patrol finds what is due.
    pub fn set_asleep(&self, is_asleep: bool) {
        self.handler.dormancy.set_asleep(is_asleep);
    }

    /// `state` takes the place of the pair's own.
    pub fn show_sleep(&self, state: Option<&'static str>, sleep: SleepStatus) {
        *self.handler.dormancy.shown.lock() = Some(Box::new(Shown { state, sleep }));
    }

    /// When somebody last changed something in the tenant, as far as this pair has seen.
    pub fn last_change(&self) -> Option<Timestamp> {
        *self.handler.dormancy.last_change.lock()
    }

    pub fn last_backup(&self) -> Option<Timestamp> {
        Timestamp::from_second(self.inspector.last_backup()?).ok()
    }

    /// Lists the tenant's workloads. Unless `is_whole`, it stops at the first that is under way.
    pub async fn survey(&self, is_whole: bool) -> Result<Survey, Error> {
        self.inspector.survey(is_whole).await
    }

    /// `None` while super cannot be read.
    pub async fn footprint(&self) -> Option<Footprint> {
        self.inspector.footprint().await
    }

    /// Only while it is asleep.
    pub async fn footprint_changed(&self) {
        self.handler.dormancy.footprint_changed.notified().await;
    }
}

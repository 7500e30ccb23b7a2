//! All of a pair's tasks that call its tenant.

use std::{sync::Arc, time::Duration};

use sublet_patroller::patrol_every;
use sublet_syncer::{MetricsApi, Mode, Pair, WebhookEndpoints};
use tokio_util::task::TaskTracker;

use crate::tasks::Tasks;

/// What they share with those of a super's other pairs.
pub(crate) struct Syncing {
    pub period: Duration,
    pub metrics_api: Arc<MetricsApi>,
    pub webhook_endpoints: Arc<WebhookEndpoints>,
}

impl Syncing {
    pub(crate) fn start(
        &self,
        pair: &Arc<Pair>,
        config: &sublet_config::Pair,
        workers: TaskTracker,
    ) -> Tasks {
        let mut tasks = Tasks::sharing(workers, pair, Mode::Write);
        let period = self.period;
        tasks.keep(pair, move |pair| async move { patrol_every(&pair, period).await });
        tasks.keep(pair, |pair| async move { pair.mirror_events().await });
        if config.heartbeat {
            tasks.keep(pair, |pair| async move { pair.heartbeat().await });
        }
        if !config.paused {
            tasks.keep(pair, |pair| async move { pair.show_quota().await });
            tasks.keep(pair, move |pair| async move { pair.keep_scheduler_lease(period).await });
            let registering = (self.webhook_endpoints.clone(), pair.clone());
            tasks.keep(&registering, move |(endpoints, pair)| async move {
                pair.register(&endpoints, period).await
            });
            tasks.keep(&(self.metrics_api.clone(), pair.clone()), |(api, pair)| async move {
                api.keep_registered(&pair).await
            });
        }
        tasks
    }
}

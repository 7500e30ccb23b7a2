//! Copies intent down and status up, for one pair at a time.
//!
//! ```text
//! tenant's watches ─┐               ┌──────────── Inspector ◀── the patroller
//!                   ├─▶ Caches      ▼
//! SuperCluster's ───┴─▶ EventHandler ─▶ Queue ─▶ Worker ─▶ Decider ─▶ Writer ─▶ Gate ─▶ a cluster
//!                                         ▲         │     (sublet-plan)
//!                                         └─ ItemStates: retries, waits, what each item read
//! ```
//!
//! A [`Pair`] builds one of each, but for the [`SuperCluster`], which all pairs of a super share.
//! Its `Revoker` takes access back when the workers cannot.
//! What to do is decided in `sublet-plan`. A module here uses only those to its left:
//!
//! ```text
//! queue, item_state, metrics < super_cluster < caches < gate < writer
//!     < worker, revoker, addresses, events, inspector < pair
//! ```

mod addresses;
mod caches;
mod decider;
mod dormancy;
mod events;
#[cfg(test)]
mod fixture;
mod gate;
mod heartbeat;
mod inspector;
mod item_state;
mod metrics;
mod metrics_api;
mod pair;
mod panics;
mod permissions;
mod questions;
mod queue;
mod quota_display;
mod recovery;
mod revoker;
mod scheduler_lease;
mod scraper;
mod settings;
mod sleep_status;
mod state;
mod super_cluster;
mod worker;
mod writer;

pub use sublet_plan::{
    Finding, Item, Side,
    marks::{CLUSTER as KEY_LABEL, TENANTS_CONTAINER, is_copy_of},
    quota_use::QuotaUse,
    resources::POD_METRICS,
};
// Internal: public only for Sublet's other crates.
#[doc(hidden)]
pub use sublet_plan::{
    Settings,
    kinds::pod::sent_containers,
    marks::{POD_SECURITY, PUBLIC as PUBLIC_LABEL, is_copy},
    registration::{WebhookEndpoint, webhook_key},
    scheduler_lease::key as scheduler_lease_key,
    sleep::{Aspect, Blocker, SURVEYED},
    trial,
};

#[doc(hidden)]
pub use crate::{
    addresses::WebhookEndpoints,
    inspector::Footprint,
    permissions::{feature_permissions, optional_permissions},
    questions::{NodeAnswer, NodeView, PodIdentity, PodView, Question},
    scraper::scraper_token,
    settings::settings_of,
};

// The names that these were first released under.
#[doc(hidden)]
pub use crate::{
    AbsenceCheck as Suspicion, AbsenceResult as Verdict, HeldObject as Target,
    LeaseDeadline as Tenure, ObjectLocation as Place, SuperCluster as Host,
};
pub use crate::{
    gate::{LeaseDeadline, Tenants},
    inspector::{
        AbsenceResult, Difference, Examined, Explanation, ObjectLocation, PairStatus, Standing,
        Stuck,
    },
    item_state::AbsenceCheck,
    metrics::{Metrics, PatrolResult},
    metrics_api::{MetricsApi, metrics_server_name},
    pair::{Group, Pair},
    permissions::{
        Permission, gateway_permissions, pair_permissions, permissions, recovery_permissions,
    },
    recovery::{HeldObject, Keep, Order, Plan, RecoveryError, Site, Task},
    sleep_status::SleepStatus,
    state::{Mode, State, Unpaired},
    super_cluster::SuperCluster,
};

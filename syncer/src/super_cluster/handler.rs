//! All that super's shared watches know of a pair.

use sublet_cluster::{Cache, Change, Object, Resource};
use sublet_plan::{Dependency, Summary};

pub(crate) struct ObservedEvent {
    pub event: Object<()>,
    /// It was there before the watch, so it may have been mirrored already.
    pub listed: bool,
}

/// Every other pair waits while one of these runs, so each must be brief.
pub(crate) trait ChangeHandler: Send + Sync {
    /// An object in one of the pair's namespaces, or such a namespace.
    fn copy_changed(&self, resource: &Resource, change: &Change<'_, Summary>);

    /// An object that is super's own, such as a node or a class.
    fn offer_changed(&self, resource: &Resource, change: &Change<'_, Summary>);

    /// Something that all pairs share, such as who has a host or an address.
    fn shared_index_changed(&self, changed: &[Dependency]);

    fn event_observed(&self, event: ObservedEvent);

    /// A ResourceQuota in this namespace of super's has room again.
    fn quota_freed_in(&self, namespace: &str);

    /// Those that are compacted together with super's.
    fn own_caches(&self) -> &[Cache<Summary>];

    /// Compacts what else it keeps about each object.
    fn shrink(&self);
}

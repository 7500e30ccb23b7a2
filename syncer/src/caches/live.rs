//! Reads that go to a server. A cache that one shows to be wrong is listed again.

use std::sync::Arc;

use sublet_cluster::{Client, Error, Key, Resource};
use sublet_plan::{Item, Kind, Object, Side, key_label};

use super::view::Caches;

pub(crate) struct LiveReader {
    pub caches: Arc<Caches>,
    tenant: Arc<Client>,
    /// The pair's share of super's client.
    super_: Client,
}

impl LiveReader {
    pub(crate) fn new(caches: Arc<Caches>, tenant: Arc<Client>, super_: Client) -> Self {
        Self { caches, tenant, super_ }
    }

    pub(crate) fn client(&self, side: Side) -> &Client {
        match side {
            Side::Tenant => &self.tenant,
            Side::Super => &self.super_,
        }
    }

    /// One of an item's objects.
    pub(crate) async fn read(
        &self,
        kind: &Kind,
        side: Side,
        item: &Item,
    ) -> Result<Option<Object>, Error> {
        if !kind.is_on(side) {
            return Ok(None);
        }
        let key = kind.locate(side, &item.key, &self.caches.settings);
        self.read_at(side, kind.resource(side), &key).await
    }

    pub(crate) async fn read_at(
        &self,
        side: Side,
        resource: &Resource,
        key: &Key,
    ) -> Result<Option<Object>, Error> {
        let before = self
            .caches
            .cache(side, resource)
            .map(|cache| (cache, cache.watch().version(), cache.get(key)));
        let Some(live) = self.client(side).get(resource, key).await? else { return Ok(None) };
        if self.caches.kinds.unwatched(resource).is_some_and(|unwatched| unwatched.covers(&live)) {
            // It is no original. In super it is still in the way.
            return Ok((side == Side::Super).then_some(live));
        }
        if let Some((cache, reached, cached)) = before
            && reached >= live.version
            && cached.is_none_or(|cached| cached.version < live.version)
            && self.is_selected(side, &live)
        {
            cache.watch().relist();
        }
        Ok(Some(live))
    }

    /// Whether its cache should have it. A tenant cannot bring this about in super, where all pairs
    /// would pay.
    fn is_selected(&self, side: Side, object: &Object) -> bool {
        let is_ready =
            || self.caches.shared.iter().all(|(_, subscription)| subscription.is_ready());
        side == Side::Tenant
            || (key_label(object).as_deref() == Some(self.caches.settings.key.as_str())
                && is_ready())
    }
}

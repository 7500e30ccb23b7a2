//! Both sides of a site, read live.

use std::{collections::BTreeMap, sync::Arc};

use sublet_cluster::{Client, Error, Key, Resource, Selector};
use sublet_plan::{
    Decoded, Flow, Kinds, Marks, Object, Settings, Side,
    identity::Records,
    kinds::namespace::SYSTEM,
    resources::{CLAIMS, NAMESPACES, PODS, VOLUMES},
};

use super::{held::HeldObject, task::RecoveryError};
use crate::{
    addresses::{Registrar, TenantRanges},
    metrics_api::Registration,
    scheduler_lease,
};

pub(super) struct Clusters {
    pub settings: Settings,
    pub super_: Client,
    /// `None` for a pair that has left the config.
    pub tenant: Option<Client>,
}

/// By kind.
type Objects = BTreeMap<String, BTreeMap<Key, Arc<Object>>>;

pub(super) struct Inventory<'a> {
    pub settings: &'a Settings,
    super_uid: Box<str>,
    /// The key's namespaces, and all that they hold of the synced kinds, whoever owns it.
    in_super: Objects,
    /// The copy of `kube-system`, or whatever has its name.
    pub system_copy: Option<Decoded>,
    /// Otherwise, why it cannot be read.
    tenant: Result<Tenant, String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reading {
    Sides,
    /// It may be gone for good.
    TenantIfItAnswers,
    SuperOnly,
}

pub(super) struct Tenant {
    pub system: Decoded,
    pub metrics_api: Registration,
    pub scheduler_lease: Option<Decoded>,
    pub webhook: Option<Decoded>,
    pub service_ranges: Vec<Decoded>,
    objects: Objects,
}

fn failed(doing: &str) -> impl FnOnce(Error) -> RecoveryError {
    move |source| RecoveryError::Request { doing: doing.into(), source }
}

async fn list(
    client: &Client,
    resource: &Resource,
    namespace: &str,
    into: &mut Objects,
) -> Result<(), Error> {
    let mut listed = Vec::new();
    client
        .list(
            resource,
            &Selector { namespace: namespace.into(), ..Selector::default() },
            |object| listed.push(object),
        )
        .await?;
    for object in listed {
        let object: Object = object?;
        into.entry(resource.kind.to_string())
            .or_default()
            .insert(object.key.clone(), Arc::new(object));
    }
    Ok(())
}

fn get<'a>(objects: &'a Objects, resource: &Resource, key: &Key) -> Option<&'a Arc<Object>> {
    objects.get(&*resource.kind)?.get(key)
}

fn all<'a>(
    objects: &'a Objects,
    resource: &Resource,
) -> impl Iterator<Item = &'a Arc<Object>> + use<'a> {
    objects.get(&*resource.kind).into_iter().flat_map(BTreeMap::values)
}

fn system(objects: &Objects) -> Result<&Arc<Object>, Error> {
    get(objects, &NAMESPACES, &Key::global(SYSTEM))
        .ok_or_else(|| Error::Transport(format!("it has no {SYSTEM} namespace yet")))
}

pub(super) fn unpack(object: &Arc<Object>) -> Result<Decoded, String> {
    Decoded::new(object.clone()).map_err(|error| format!("cannot read {}: {error}", object.key))
}

impl Clusters {
    pub(super) async fn volume(&self, name: &str) -> Result<Option<Arc<Object>>, RecoveryError> {
        let volume = self.super_.get(&VOLUMES, &Key::global(name)).await;
        Ok(volume.map_err(failed("read the volume"))?.map(Arc::new))
    }

    /// A read that can prove absence (rule 3).
    pub(super) async fn original(
        &self,
        target: &HeldObject,
    ) -> Result<Option<Arc<Object>>, RecoveryError> {
        let Some(tenant) = &self.tenant else { return Ok(None) };
        let original = tenant.get(target.resource, &target.key).await;
        Ok(original.map_err(failed("read the tenant"))?.map(Arc::new))
    }
}

impl Tenant {
    async fn read(client: &Client, kinds: &Kinds, settings: &Settings) -> Result<Self, Error> {
        let mut objects = Objects::new();
        for resource in kinds
            .resources(Side::Tenant)
            .into_iter()
            .filter(|resource| **resource != PODS && !resource.is_custom())
        {
            match list(client, resource, "", &mut objects).await {
                Err(error)
                    if resource.is_optional() && (error.is_not_found() || error.is_forbidden()) => {
                }
                listed => listed?,
            }
        }
        let metrics_api = Registration::read(client, &settings.key).await?;
        Ok(Self {
            system: Decoded::new(system(&objects)?.clone())?,
            metrics_api,
            webhook: Registrar::read_webhook(client).await?,
            scheduler_lease: scheduler_lease::read(client).await?,
            service_ranges: TenantRanges::list(client).await?.unwrap_or_default(),
            objects,
        })
    }

    pub(super) fn get(&self, resource: &Resource, key: &Key) -> Option<&Arc<Object>> {
        get(&self.objects, resource, key)
    }

    pub(super) fn all(&self, resource: &Resource) -> impl Iterator<Item = &Arc<Object>> + use<'_> {
        all(&self.objects, resource)
    }
}

impl<'a> Inventory<'a> {
    /// Super is read first, so that every copy which it shows is older than what the tenant shows.
    pub(super) async fn read(
        clusters: &'a Clusters,
        reading: Reading,
    ) -> Result<Self, RecoveryError> {
        let kinds = Kinds::for_pair(&clusters.settings);
        let mut inventory =
            Self::read_super(clusters, &kinds).await.map_err(failed("read super"))?;
        if let Some(client) = &clusters.tenant
            && reading != Reading::SuperOnly
        {
            inventory.tenant = match Tenant::read(client, &kinds, &clusters.settings).await {
                Err(error) if reading == Reading::Sides => {
                    return Err(failed("read the tenant")(error));
                }
                read => read.map_err(|error| format!("the tenant cannot be read: {error}")),
            };
        }
        Ok(inventory)
    }

    async fn read_super(clusters: &'a Clusters, kinds: &Kinds) -> Result<Self, Error> {
        let settings = &clusters.settings;
        let mut namespaces = Objects::new();
        list(&clusters.super_, &NAMESPACES, "", &mut namespaces).await?;
        let is_copy = |namespace: &&Arc<Object>| {
            let marks = namespace.summary.marks_of(settings.key.as_str());
            marks.is_some_and(|marks| settings.namespace_key(&marks.namespace) == namespace.key)
        };
        let mut contents = kinds.resources(Side::Super);
        contents.retain(|resource| {
            kinds.flow_of(resource) == Flow::Down
                && !resource.may_be_missing()
                && ![&NAMESPACES, &CLAIMS].contains(resource)
        });
        // Whether or not claims are synced, they decide whether a namespace may go (rule 7).
        contents.push(&CLAIMS);
        let mut in_super = Objects::new();
        for namespace in all(&namespaces, &NAMESPACES).filter(is_copy) {
            in_super
                .entry(NAMESPACES.kind.to_string())
                .or_default()
                .insert(namespace.key.clone(), namespace.clone());
            for resource in &contents {
                match list(&clusters.super_, resource, namespace.key.name(), &mut in_super).await {
                    // A pair that has left the config may have had this kind disabled. It goes with
                    // its namespace.
                    Err(error)
                        if clusters.tenant.is_none()
                            && error.is_forbidden()
                            && ![&PODS, &CLAIMS].contains(resource) => {}
                    listed => listed?,
                }
            }
        }
        Ok(Self {
            super_uid: system(&namespaces)?.uid.clone(),
            system_copy: get(&namespaces, &NAMESPACES, &settings.namespace_key(SYSTEM))
                .cloned()
                .map(Decoded::new)
                .transpose()?,
            tenant: Err("the pair is not in the config, so its tenant is not known".into()),
            settings,
            in_super,
        })
    }

    pub(super) fn tenant(&self) -> Result<(&Tenant, Records<'_>), String> {
        let tenant = self.tenant.as_ref()?;
        let records = Records::of(
            self.settings.key.as_str(),
            &tenant.system,
            self.system_copy.as_ref(),
            &self.super_uid,
        );
        Ok((tenant, Records { has_copies: self.namespaces().next().is_some(), ..records }))
    }

    /// The tenant, if the pair is not held.
    pub(super) fn own_tenant(&self) -> Result<&Tenant, String> {
        let (tenant, records) = self.tenant()?;
        records
            .check()
            .map(|()| tenant)
            .map_err(|hold| format!("the whole pair is held: {}", hold.explain(self.settings)))
    }

    pub(super) fn namespaces(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.everyones(&NAMESPACES)
    }

    /// Copies and foreign objects alike.
    pub(super) fn everyones(
        &self,
        resource: &Resource,
    ) -> impl Iterator<Item = &Arc<Object>> + use<'_> {
        all(&self.in_super, resource)
    }

    pub(super) fn in_super(&self, resource: &Resource, key: &Key) -> Option<&Arc<Object>> {
        get(&self.in_super, resource, key)
    }

    pub(super) fn copies(
        &self,
        resource: &Resource,
    ) -> impl Iterator<Item = (&Arc<Object>, &Marks)> + use<'_> {
        self.everyones(resource).filter_map(|copy| {
            let marks = copy.summary.marks_of(self.settings.key.as_str())?;
            (self.settings.key.namespace(&marks.namespace) == copy.key.namespace())
                .then_some((copy, marks))
        })
    }
}

//! The built-in resources that Sublet reads or writes.

use k8s_openapi::api::{
    coordination::v1::Lease, core::v1 as core, discovery::v1::EndpointSlice, policy::v1::PodDisruptionBudget,
    storage::v1::StorageClass,
};
use sublet_cluster::Resource;

pub(crate) static BUDGETS: Resource = Resource::of::<PodDisruptionBudget>();
pub(crate) static CLAIMS: Resource = Resource::of::<core::PersistentVolumeClaim>();
pub(crate) static CONFIG_MAPS: Resource = Resource::of::<core::ConfigMap>();
pub(crate) static ENDPOINTS: Resource = Resource::of::<core::Endpoints>();
pub(crate) static ENDPOINT_SLICES: Resource = Resource::of::<EndpointSlice>();
pub(crate) static EVENTS: Resource = Resource::of::<core::Event>();
pub(crate) static LEASES: Resource = Resource::of::<Lease>();
pub(crate) static NAMESPACES: Resource = Resource::of::<core::Namespace>();
pub(crate) static NODES: Resource = Resource::of::<core::Node>();
pub(crate) static PODS: Resource = Resource::of::<core::Pod>();
pub(crate) static QUOTAS: Resource = Resource::of::<core::ResourceQuota>();
pub(crate) static SECRETS: Resource = Resource::of::<core::Secret>();
pub(crate) static SERVICES: Resource = Resource::of::<core::Service>();
pub(crate) static SERVICE_ACCOUNTS: Resource = Resource::of::<core::ServiceAccount>();
pub(crate) static STORAGE_CLASSES: Resource = Resource::of::<StorageClass>();
pub(crate) static VOLUMES: Resource = Resource::of::<core::PersistentVolume>();

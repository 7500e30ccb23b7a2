//! The built-in resources that Sublet reads or writes.

use k8s_openapi::api::{
    coordination::v1::Lease, core::v1 as core, discovery::v1::EndpointSlice, networking::v1 as networking,
    node::v1::RuntimeClass, policy::v1::PodDisruptionBudget, scheduling::v1::PriorityClass, storage::v1::StorageClass,
};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use sublet_cluster::Resource;

pub(crate) static BUDGETS: Resource = Resource::of::<PodDisruptionBudget>();
pub(crate) static CLAIMS: Resource = Resource::of::<core::PersistentVolumeClaim>();
pub(crate) static CONFIG_MAPS: Resource = Resource::of::<core::ConfigMap>();
pub(crate) static DEFINITIONS: Resource = Resource::of::<CustomResourceDefinition>();
pub(crate) static ENDPOINTS: Resource = Resource::of::<core::Endpoints>();
pub(crate) static ENDPOINT_SLICES: Resource = Resource::of::<EndpointSlice>();
pub(crate) static EVENTS: Resource = Resource::of::<core::Event>();
pub(crate) static INGRESSES: Resource = Resource::of::<networking::Ingress>();
pub(crate) static INGRESS_CLASSES: Resource = Resource::of::<networking::IngressClass>();
pub(crate) static LEASES: Resource = Resource::of::<Lease>();
pub(crate) static NAMESPACES: Resource = Resource::of::<core::Namespace>();
pub(crate) static NETWORK_POLICIES: Resource = Resource::of::<networking::NetworkPolicy>();
pub(crate) static NODES: Resource = Resource::of::<core::Node>();
pub(crate) static PODS: Resource = Resource::of::<core::Pod>();
pub(crate) static PRIORITY_CLASSES: Resource = Resource::of::<PriorityClass>();
pub(crate) static QUOTAS: Resource = Resource::of::<core::ResourceQuota>();
pub(crate) static RUNTIME_CLASSES: Resource = Resource::of::<RuntimeClass>();
pub(crate) static SECRETS: Resource = Resource::of::<core::Secret>();
pub(crate) static SERVICES: Resource = Resource::of::<core::Service>();
pub(crate) static SERVICE_ACCOUNTS: Resource = Resource::of::<core::ServiceAccount>();
pub(crate) static STORAGE_CLASSES: Resource = Resource::of::<StorageClass>();
pub(crate) static VOLUMES: Resource = Resource::of::<core::PersistentVolume>();

//! The built-in resources that are named in more than their own kind's file.

use k8s_openapi::api::{
    admissionregistration::v1::MutatingWebhookConfiguration, coordination::v1::Lease,
    core::v1 as core, discovery::v1::EndpointSlice, networking::v1 as networking,
    node::v1::RuntimeClass, scheduling::v1::PriorityClass, storage::v1::StorageClass,
};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use sublet_cluster::Resource;

pub static CLAIMS: Resource = Resource::of::<core::PersistentVolumeClaim>();
pub static CONFIG_MAPS: Resource = Resource::of::<core::ConfigMap>();
pub static DEFINITIONS: Resource = Resource::of::<CustomResourceDefinition>();
pub static ENDPOINTS: Resource = Resource::of::<core::Endpoints>();
pub static ENDPOINT_SLICES: Resource = Resource::of::<EndpointSlice>();
pub static EVENTS: Resource = Resource::of::<core::Event>();
pub static INGRESSES: Resource = Resource::of::<networking::Ingress>();
pub(crate) static INGRESS_CLASSES: Resource = Resource::of::<networking::IngressClass>();
pub static LEASES: Resource = Resource::of::<Lease>();
pub static NAMESPACES: Resource = Resource::of::<core::Namespace>();
pub static NETWORK_POLICIES: Resource = Resource::of::<networking::NetworkPolicy>();
pub static NODES: Resource = Resource::of::<core::Node>();
pub static PODS: Resource = Resource::of::<core::Pod>();
pub(crate) static PRIORITY_CLASSES: Resource = Resource::of::<PriorityClass>();
pub static QUOTAS: Resource = Resource::of::<core::ResourceQuota>();
pub(crate) static RUNTIME_CLASSES: Resource = Resource::of::<RuntimeClass>();
pub static SECRETS: Resource = Resource::of::<core::Secret>();
pub static SERVICES: Resource = Resource::of::<core::Service>();
pub static SERVICE_ACCOUNTS: Resource = Resource::of::<core::ServiceAccount>();
pub(crate) static STORAGE_CLASSES: Resource = Resource::of::<StorageClass>();
pub static VOLUMES: Resource = Resource::of::<core::PersistentVolume>();
/// Super's own, which only a tenant's scheduler needs.
pub(crate) static REAL_VOLUMES: Resource = Resource::of::<core::PersistentVolume>().optional();
pub(crate) static DEVICE_CLAIMS: Resource =
    Resource::new("resource.k8s.io", "v1", "resourceclaims", "ResourceClaim").optional();
pub(crate) static DEVICE_CLASSES: Resource =
    Resource::new("resource.k8s.io", "v1", "deviceclasses", "DeviceClass").optional();
pub static API_SERVICES: Resource =
    Resource::new("apiregistration.k8s.io", "v1", "apiservices", "APIService");
pub static SERVICE_CIDRS: Resource =
    Resource::new("networking.k8s.io", "v1", "servicecidrs", "ServiceCIDR");
pub static WEBHOOKS: Resource = Resource::of::<MutatingWebhookConfiguration>();
pub static POD_METRICS: Resource = Resource::new("metrics.k8s.io", "v1beta1", "pods", "PodMetrics");

/// A ConfigMap that every namespace has, and every pod reads.
pub const ROOT_CA: &str = "kube-root-ca.crt";

//! What a label or an annotation is on, which decides who in super heeds it.

use serde_json::Value;

use crate::Settings;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Carrier {
    Namespace,
    Pod,
    Service,
    LoadBalancer,
    Ingress,
    /// A custom resource that names hosts.
    Route,
    Other,
}

impl Carrier {
    pub(crate) fn of(kind: &str, object: &Value, settings: &Settings) -> Self {
        match kind {
            "Namespace" => Self::Namespace,
            "Pod" => Self::Pod,
            "Ingress" => Self::Ingress,
            "Service"
                if object["spec"]["type"] == "LoadBalancer" && settings.offers_load_balancers() =>
            {
                Self::LoadBalancer
            }
            "Service" => Self::Service,
            _ if settings.custom_kind(kind).is_some_and(crate::CustomKind::names_hosts) => {
                Self::Route
            }
            _ => Self::Other,
        }
    }

    /// A proxy in super may stand before it.
    pub(super) fn takes_requests(self) -> bool {
        matches!(self, Self::Service | Self::LoadBalancer | Self::Ingress | Self::Route)
    }

    /// Selectors that Sublet copies can name its labels.
    pub(super) fn is_selected(self) -> bool {
        matches!(self, Self::Namespace | Self::Pod)
    }
}

//! A pair's settings, and the mapping between the tenant's names and super's.

use std::net::IpAddr;

use sublet_cluster::{Key, Resource};
use sublet_config::{
    Address, Allow, CustomResource, IpNet, Kinds, NameServer, Nodes, PairKey, PodSecurity, Policy,
    Referent, Reserved, Scheduler, TOKEN_PREFIX,
};

use crate::{Item, Marks, Object};

pub struct Settings {
    pub name: String,
    pub key: PairKey,
    pub reserved: Reserved,
    pub hardened: bool,
    pub pod_security: PodSecurity,
    pub allow: Allow,
    pub paused: bool,
    pub api_address: Option<Address>,
    /// Where its API server really is, if `api_address` leads to the door.
    pub behind_door: Option<Address>,
    pub gateway: Option<Address>,
    /// Where the gateway runs, and the port that it listens on.
    pub gateway_pods: Option<(String, u16)>,
    pub service_range: Option<IpNet>,
    pub cluster_domain: String,
    pub search_domains: Vec<String>,
    pub super_services: Vec<Key>,
    pub resolver: Option<Resolver>,
    /// Where `sublet dns` runs, and the port that it listens on.
    pub dns_pods: Option<(String, u16)>,
    pub pause_image: Option<String>,
    pub policy: Policy,
    pub nodes: Nodes,
    /// The tenant's scheduler decides where its pods go.
    pub tenant_schedules: bool,
    pub kinds: Kinds,
    /// One for each of `kinds.custom`.
    pub custom: Vec<CustomKind>,
}

/// A custom resource of the config.
pub struct CustomKind {
    /// Such as `Certificate.cert-manager.io`.
    pub name: &'static str,
    pub resource: &'static Resource,
    pub config: CustomResource,
}

impl CustomKind {
    pub fn names_hosts(&self) -> bool {
        self.config.references.iter().any(|reference| reference.kind == Referent::Hostname)
    }
}

/// Where pods send their DNS queries.
pub enum Resolver {
    Address(IpAddr),
    /// The Service before `sublet dns`, in super.
    Shared(Key),
    /// A Service in the tenant.
    Own(Key),
}

impl Resolver {
    fn of(super_: &sublet_config::Super) -> Option<Self> {
        Some(match &super_.dns.as_ref()?.name_server {
            NameServer::Address(address) => Self::Address(*address),
            NameServer::Service(name) => Self::Shared(Key::new(&super_.namespace, name)),
        })
    }
}

impl Settings {
    pub fn of(
        pair: &sublet_config::Pair,
        super_: &sublet_config::Super,
        custom: Vec<CustomKind>,
    ) -> Self {
        let own_dns = pair
            .dns_service
            .as_ref()
            .map(|(namespace, name)| Resolver::Own(Key::new(namespace, name)));
        Self {
            name: pair.name.clone(),
            key: pair.key.clone(),
            reserved: super_.reserved.clone(),
            hardened: pair.hardened,
            pod_security: pair.pod_security,
            allow: pair.allow.clone(),
            paused: pair.paused,
            api_address: Some(pair.api_address.clone()),
            behind_door: (pair.sleep.iter())
                .map(|sleep| sleep.server.clone())
                .find(|server| *server != pair.api_address),
            gateway: super_.gateway.clone(),
            gateway_pods: super_.gateway_port.map(|port| (super_.namespace.clone(), port)),
            service_range: pair.service_range,
            cluster_domain: pair.cluster_domain.clone(),
            search_domains: pair.search_domains.clone(),
            super_services: (pair.super_services.iter())
                .map(|(namespace, name)| Key::new(namespace, name))
                .collect(),
            resolver: own_dns.or_else(|| Resolver::of(super_)),
            dns_pods: super_.dns.as_ref().map(|dns| (super_.namespace.clone(), dns.listen.port())),
            pause_image: super_.dns.as_ref().and_then(|dns| dns.pause_image.clone()),
            policy: pair.policy.clone(),
            nodes: pair.nodes.clone(),
            tenant_schedules: pair.scheduler == Scheduler::Tenant,
            kinds: pair.kinds.clone(),
            custom,
        }
    }

    /// For a key that no pair has.
    pub fn bare(key: PairKey, reserved: Reserved) -> Self {
        Self {
            name: key.to_string(),
            key,
            reserved,
            hardened: false,
            pod_security: PodSecurity::default(),
            allow: Allow::default(),
            paused: false,
            api_address: None,
            behind_door: None,
            gateway: None,
            gateway_pods: None,
            service_range: None,
            cluster_domain: "cluster.local".into(),
            search_domains: Vec::new(),
            super_services: Vec::new(),
            resolver: None,
            dns_pods: None,
            pause_image: None,
            policy: Policy::default(),
            nodes: Nodes::default(),
            tenant_schedules: false,
            kinds: Kinds::default(),
            custom: Vec::new(),
        }
    }

    pub(crate) fn custom_kind(&self, name: &str) -> Option<&CustomKind> {
        self.custom.iter().find(|kind| kind.name == name)
    }

    /// Whether the config syncs it as a custom resource.
    pub(crate) fn lists_as_custom(&self, resource: &Resource) -> bool {
        self.custom.iter().any(|kind| kind.resource == resource)
    }

    /// A hardened pair has none of it without a quota for it.
    fn offers(&self, counted: &str) -> bool {
        let mut limits = self.policy.quota.iter();
        !self.hardened
            || limits.any(|(name, limit)| name.as_str() == counted && limit.value() > 0.0)
    }

    pub(crate) fn offers_load_balancers(&self) -> bool {
        self.offers("services.loadbalancers")
    }

    pub(crate) fn offers_node_ports(&self) -> bool {
        self.offers("services.nodeports")
    }

    pub(crate) fn may_pick_node_port(&self, port: u16) -> bool {
        match &self.allow.node_ports {
            Some(ranges) => ranges.iter().any(|range| range.contains(port)),
            None => !self.hardened,
        }
    }

    pub(crate) fn may_pick_address(&self, address: IpAddr) -> bool {
        self.service_range.is_some_and(|range| range.contains(&address))
    }

    pub fn syncs_services(&self) -> bool {
        !self.kinds.disabled.contains("Service")
    }

    pub(crate) fn uses_sublets_dns(&self) -> bool {
        matches!(self.resolver, Some(Resolver::Address(_) | Resolver::Shared(_)))
    }

    /// The Service in super that an address names. A pair that syncs no Services may not be allowed
    /// to read it.
    pub(crate) fn service_at(&self, address: Option<&Address>) -> Option<Key> {
        let (namespace, name) = address?.service()?;
        self.syncs_services().then(|| Key::new(namespace, name))
    }

    /// Whether its disruption budgets are kept from blocking a drain for ever.
    pub fn bounds_budgets(&self) -> bool {
        self.hardened && !self.allow.blocking_budgets
    }

    /// Where isolation finds the tenant's API server, unless `network.controlPlane` says.
    pub(crate) fn control_plane_address(&self) -> Option<&Address> {
        self.policy.network.as_ref().filter(|network| network.control_plane.is_empty())?;
        self.behind_door.as_ref().or(self.api_address.as_ref())
    }

    /// Where isolation finds the door, if pods are led there.
    pub(crate) fn door_address(&self) -> Option<&Address> {
        self.policy.network.as_ref().and(self.behind_door.as_ref()).and(self.api_address.as_ref())
    }

    /// The single Services of super's own that decisions read.
    pub fn services_of_super(&self) -> Vec<Key> {
        let dns = match &self.resolver {
            Some(Resolver::Shared(key)) => Some(key.clone()),
            _ => None,
        };
        let named = [&self.api_address, &self.gateway].map(|it| self.service_at(it.as_ref()));
        let opened = [self.control_plane_address(), self.door_address()]
            .map(|address| address?.service().map(|(namespace, name)| Key::new(namespace, name)));
        let single = [dns].into_iter().chain(opened).chain(named).flatten();
        single.chain(self.super_services.iter().cloned()).collect()
    }

    /// How `sublet adopt` and `sublet purge` name an item.
    pub(crate) fn command_target(&self, item: &Item) -> String {
        format!(
            "{} {}/{} -n {}",
            self.name,
            item.kind.to_lowercase(),
            item.key.name(),
            item.key.namespace()
        )
    }

    pub fn copy_key(&self, kind: &str, original: &Key) -> Key {
        Key::new(
            &self.key.namespace(original.namespace()),
            &self.reserved.copy_name(kind, original.name()),
        )
    }

    pub fn namespace_key(&self, original: &str) -> Key {
        Key::global(&self.key.namespace(original))
    }

    /// The object's marks, if they are this pair's and name this namespace of the tenant (rule 1).
    pub fn owns<'a>(&self, object: &'a Object, namespace: &str) -> Option<&'a Marks> {
        object.summary.marks_of(self.key.as_str()).filter(|marks| *marks.namespace == *namespace)
    }

    /// A message that super wrote about `copy`, in the tenant's names.
    pub fn translate(&self, message: &str, copy: &Object) -> String {
        let Some(marks) = copy.summary.marks() else { return message.to_owned() };
        self.rename(&message.replace(&*copy.uid, &marks.uid), &marks.namespace)
    }

    /// Undoes the renaming of the tenant's `namespace`, and of reserved names.
    pub fn rename(&self, message: &str, namespace: &str) -> String {
        let mut text = message.replace(&self.key.namespace(namespace), namespace);
        for name in self.reserved.names().chain([TOKEN_PREFIX]) {
            text = text.replace(&format!("tenant-{name}"), name);
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::fixture::{copy_of, object, original, settings};

    #[test]
    fn messages_reach_the_tenant_in_its_own_names() {
        let copy = object(&copy_of(&original("web", json!({}))));
        let said = r#"pod acme-822b33-shop/web(copy-of-uid-web): no "tenant-kube-root-ca.crt", "tenant-tenant-kube-root-ca.crt""#;
        let heard = r#"pod shop/web(uid-web): no "kube-root-ca.crt", "tenant-kube-root-ca.crt""#;
        assert_eq!(settings().translate(said, &copy), heard);
    }
}

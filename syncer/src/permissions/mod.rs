//! What Sublet must be allowed to do, derived from the kinds.

#[cfg(test)]
mod derived;

use std::{collections::BTreeMap, fmt};

use k8s_openapi::api::{authentication::v1::TokenReview, authorization::v1::SubjectAccessReview};
use sublet_cluster::Resource;
use sublet_plan::{
    Grant, Kind, Kinds, Side,
    resources::{
        API_SERVICES, CLAIMS, CONFIG_MAPS, ENDPOINTS, EVENTS, LEASES, NAMESPACES, POD_METRICS,
        PODS, QUOTAS, SECRETS, SERVICE_CIDRS, SERVICES, VOLUMES, WEBHOOKS,
    },
    sleep::SURVEYED,
};

use crate::settings::settings_of;

/// Where a tenant's node Leases are.
pub(crate) const LEASE_NAMESPACE: &str = "kube-node-lease";
static TOKEN_REVIEWS: Resource = Resource::of::<TokenReview>();
const READ: &[&str] = &["get", "list", "watch"];

/// One rule of a role.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Permission {
    pub side: Side,
    pub group: String,
    /// `plural`, or `plural/subresource`.
    pub resource: String,
    pub verbs: Vec<&'static str>,
}

impl Permission {
    fn new(
        side: Side,
        resource: &Resource,
        subresource: Option<&str>,
        verbs: &[&'static str],
    ) -> Self {
        let plural =
            resource.served().map_or_else(|| resource.plural.to_string(), |served| served.plural);
        let name = subresource.map_or_else(|| plural.clone(), |sub| format!("{plural}/{sub}"));
        Self { side, group: resource.group.to_string(), resource: name, verbs: verbs.to_vec() }
    }

    /// What is needed wherever kubeconfig Secrets are looked for.
    pub fn discovery() -> Self {
        Self::new(Side::Super, &SECRETS, None, &["list", "watch"])
    }

    /// The one namespace that it is needed in, where `own` is Sublet's in super; empty for all.
    pub fn namespace<'a>(&self, own: &'a str) -> &'a str {
        match self.side {
            _ if self.resource != LEASES.plural => "",
            Side::Tenant => LEASE_NAMESPACE,
            Side::Super => own,
        }
    }
}

impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.verbs.join(", "), self.resource)?;
        if self.group.is_empty() { Ok(()) } else { write!(f, ".{}", self.group) }
    }
}

/// What `sublet adopt` needs besides.
pub fn recovery_permissions(side: Side) -> Vec<Permission> {
    match side {
        Side::Super => vec![Permission::new(side, &VOLUMES, None, &["get", "patch"])],
        Side::Tenant => [&NAMESPACES, &CONFIG_MAPS, &SECRETS, &CLAIMS]
            .map(|made| Permission::new(side, made, None, &["create"]))
            .into(),
    }
}

/// What the gateway needs besides.
pub fn gateway_permissions(side: Side) -> Vec<Permission> {
    match side {
        Side::Super => (["exec", "attach", "portforward"].into_iter())
            .map(|stream| Permission::new(side, &PODS, Some(stream), &["get", "create"]))
            .chain([
                Permission::new(side, &PODS, Some("log"), &["get"]),
                Permission::new(side, &POD_METRICS, None, &["list"]),
            ])
            .collect(),
        Side::Tenant => ([&API_SERVICES, &SERVICES, &ENDPOINTS].into_iter())
            .map(|made| Permission::new(side, made, None, &["create", "patch"]))
            .chain([Permission::new(
                side,
                &Resource::of::<SubjectAccessReview>(),
                None,
                &["create"],
            )])
            .collect(),
    }
}

/// All that syncing needs on one side for a pair that sets nothing, with one entry for each
/// resource.
pub fn permissions(side: Side) -> Vec<Permission> {
    needed_by(&Kinds::built_in(), side)
}

/// Likewise, for one pair of a config. A custom resource's plural is a guess until it has been
/// discovered.
pub fn pair_permissions(
    pair: &sublet_config::Pair,
    super_: &sublet_config::Super,
    side: Side,
) -> Vec<Permission> {
    let settings = settings_of(pair, super_);
    let mut needed = needed_by(&Kinds::for_pair(&settings), side);
    if !settings.services_of_super().is_empty() {
        let services = Permission::new(Side::Super, &SERVICES, None, READ);
        needed = merged(needed.into_iter().chain([services]), side);
    }
    needed.retain(|permission| {
        pair.heartbeat || side == Side::Super || permission.resource != LEASES.plural
    });
    needed.extend(super_.gateway.iter().flat_map(|_| gateway_permissions(side)));
    needed
}

/// Internal to Sublet: what it works without in super, each with what it then cannot do.
pub fn optional_permissions(kinds: &sublet_config::Kinds) -> Vec<(Permission, &'static str)> {
    optional_on(Side::Super, kinds)
}

fn optional_on(side: Side, kinds: &sublet_config::Kinds) -> Vec<(Permission, &'static str)> {
    let is_on = |kind: &&Kind| !kind.disabled_by.iter().any(|name| kinds.disabled.contains(name));
    let built_in = Kinds::built_in();
    let all = built_in.iter().filter(is_on).flat_map(optional_for);
    all.filter(|(permission, _)| permission.side == side).collect()
}

/// Internal to Sublet: what a pair works without in its tenant, each with what it then lacks.
pub fn feature_permissions(
    pair: &sublet_config::Pair,
    super_: &sublet_config::Super,
) -> Vec<(Permission, &'static str)> {
    let settings = settings_of(pair, super_);
    let of = |resource, verbs| Permission::new(Side::Tenant, resource, None, verbs);
    let mut wanted = optional_on(Side::Tenant, &pair.kinds);
    if settings.gateway.is_some() {
        wanted
            .push((of(&TOKEN_REVIEWS, &["create"]), "its pods cannot scrape their nodes directly"));
    }
    if settings.gateway.is_some() && settings.syncs_services() {
        let webhook = of(&WEBHOOKS, &["get", "create", "patch", "delete"]);
        wanted.push((webhook, "its Services' cluster IPs are false"));
        let ranges = of(&SERVICE_CIDRS, &["list", "create", "delete"]);
        wanted
            .push((ranges, "its Services' cluster IPs are true only within its own service range"));
    }
    if pair.sleep.is_some() {
        wanted.extend(SURVEYED.iter().map(|resource| (of(resource, &["list"]), "it never sleeps")));
    }
    if settings.resolver.is_some() && settings.syncs_services() {
        wanted.push((of(&SERVICES, &["create"]), "it has no Service kube-dns"));
    }
    wanted
}

fn permission_of(kind: &Kind, grant: &Grant) -> Permission {
    let resource = grant.resource.unwrap_or(kind.resource(grant.side));
    Permission::new(grant.side, resource, grant.subresource, grant.verbs)
}

fn granted_to(kind: &Kind) -> impl Iterator<Item = Permission> {
    kind.grants().filter(|grant| grant.only_for.is_none()).map(|grant| permission_of(kind, &grant))
}

fn optional_for(kind: &Kind) -> impl Iterator<Item = (Permission, &'static str)> {
    let read =
        |side| Some((Permission::new(side, kind.resource(side), None, READ), kind.only_for?));
    let granted =
        kind.grants().filter_map(|grant| Some((permission_of(kind, &grant), grant.only_for?)));
    [Side::Tenant, Side::Super].map(read).into_iter().flatten().chain(granted)
}

/// What the kinds themselves read and write.
fn of_kinds(kinds: &Kinds, side: Side) -> Vec<Permission> {
    let reads = kinds
        .resources(side)
        .into_iter()
        .filter(|resource| !resource.is_optional())
        .map(|resource| Permission::new(side, resource, None, READ));
    merged(reads.chain(kinds.iter().flat_map(granted_to)), side)
}

fn needed_by(kinds: &Kinds, side: Side) -> Vec<Permission> {
    let engines = [
        Permission::new(Side::Tenant, &NAMESPACES, None, &["patch"]),
        Permission::new(Side::Tenant, &EVENTS, None, &["get", "create", "patch"]),
        Permission::new(Side::Tenant, &LEASES, None, &["get", "create", "patch"]),
        // What was registered for a gateway is removed when there is none.
        Permission::new(Side::Tenant, &API_SERVICES, None, &["get", "delete"]),
        Permission::new(Side::Tenant, &SERVICES, None, &["get", "delete"]),
        Permission::new(Side::Tenant, &ENDPOINTS, None, &["get", "delete"]),
        Permission::new(Side::Super, &EVENTS, None, &["get", "list", "watch", "create"]),
        Permission::new(Side::Super, &LEASES, None, &["list", "create", "patch", "delete"]),
        Permission::new(Side::Super, &QUOTAS, None, &["list", "watch"]),
    ];
    merged(of_kinds(kinds, side).into_iter().chain(engines), side)
}

/// One entry for each resource of that side.
fn merged(permissions: impl Iterator<Item = Permission>, side: Side) -> Vec<Permission> {
    let mut merged = BTreeMap::<_, Permission>::new();
    for needed in permissions.filter(|permission| permission.side == side) {
        let entry = merged
            .entry((needed.group.clone(), needed.resource.clone()))
            .or_insert_with(|| needed.clone());
        entry.verbs.extend(needed.verbs);
        entry.verbs.sort_unstable();
        entry.verbs.dedup();
    }
    merged.into_values().collect()
}

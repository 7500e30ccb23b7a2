//! What a tenant may ask of an ingress controller or a gateway that all tenants share.

use serde_json::Value;
use sublet_cluster::Key;

use super::{domains, keys};
use crate::{Side, SyncContext, resources::SERVICES};

/// It must be the pair's to ask for, and no other tenant may have had it first.
pub(crate) fn check_host(context: &SyncContext<'_>, host: &str) -> Result<(), String> {
    domains::check(host, &context.settings.allow)?;
    if context.view.is_host_taken(&host.to_ascii_lowercase()) {
        return Err(format!("the host {host:?} is in use by another tenant"));
    }
    Ok(())
}

/// The controller would resolve an ExternalName in super, where it can name another tenant's
/// Service.
pub(crate) fn check_backend(context: &SyncContext<'_>, name: &str) -> Result<(), String> {
    check_backend_in(context, context.namespace(), name)
}

/// `namespace` is named as an original has it, or as a copy does.
pub(crate) fn check_backend_in(
    context: &SyncContext<'_>,
    namespace: &str,
    name: &str,
) -> Result<(), String> {
    let key = Key::new(namespace, name);
    if context.settings.key.has_namespace(namespace) {
        check_service(context, Side::Super, &key)?;
    }
    // The copy stays an ExternalName for as long as a change of type is refused.
    check_service(context, Side::Super, &context.settings.copy_key("Service", &key))?;
    check_service(context, Side::Tenant, &key)
}

fn check_service(context: &SyncContext<'_>, side: Side, key: &Key) -> Result<(), String> {
    let service = context.view.object(side, &SERVICES, key);
    let is_external = service.is_some_and(|service| service.summary.is_external_name);
    if context.settings.allow.external_name_backends || !is_external {
        return Ok(());
    }
    Err(format!(
        "its backend {:?} is an ExternalName; the pair's setting allow.externalNameBackends would \
         allow that",
        key.name()
    ))
}

/// The hosts and backends in the annotations of a copy, or of an original that has been guarded.
pub(crate) fn check_annotations(context: &SyncContext<'_>, route: &Value) -> Result<(), String> {
    keys::hosts(route).try_for_each(|host| check_host(context, host))?;
    let named = keys::objects(route, context.copy_key.namespace());
    let mut services = named.iter().filter(|(kind, _)| *kind == "Service");
    services.try_for_each(|(_, key)| check_service(context, Side::Super, key))
}

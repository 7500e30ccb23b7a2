//! A pod's resource claims.

use serde_json::{Value, json};

use super::fields::RESOURCE_LISTS;
use crate::{
    Decoded, Step, SyncContext,
    json::{by, entries, items, select, set, text},
    kinds::device,
};

/// With a DeviceClass's name after it, this is an extended resource.
const BY_CLASS: &str = "deviceclass.resource.kubernetes.io/";

/// Whether it names a claim or a template that the operator keeps in super.
fn is_supers(context: &SyncContext<'_>, claim: &Value) -> bool {
    let mut sources = entries(claim).filter(|(field, _)| *field != "name");
    sources.all(|(_, name)| context.settings.allow.resource_claims.contains(text(name)))
}

/// Says why the pod's claims cannot be met, if they cannot.
pub(super) fn check(context: &SyncContext<'_>, spec: &Value) -> Result<(), String> {
    let amounts = RESOURCE_LISTS.into_iter().flat_map(|path| select(spec, path));
    if let Some((name, _)) = amounts.flat_map(entries).find(|(name, _)| name.starts_with(BY_CLASS))
    {
        return Err(format!(
            "the resource {name:?} is not allowed, as super would claim devices for it unchecked; \
             a ResourceClaim can ask for those of a public class"
        ));
    }
    for claim in items(&spec["resourceClaims"]) {
        let name = text(&claim["name"]);
        if context.settings.tenant_schedules {
            return Err(format!(
                "resource claim {name:?} is not allowed, as the tenant's scheduler sees no devices; \
                 the pair's setting `scheduler: super` would allow it"
            ));
        }
        if !is_supers(context, claim) && !device::is_synced(context) {
            return Err(format!(
                "resource claim {name:?} is not allowed, as ResourceClaims are not synced: both \
                 clusters must serve resource.k8s.io/v1 to Sublet. The pair's setting \
                 allow.resourceClaims would allow one of the super cluster's own"
            ));
        }
    }
    Ok(())
}

/// Points each claim at its copy. The tenant's controller makes those of templates.
pub(super) fn resolve(
    context: &SyncContext<'_>,
    pod: &Decoded,
    spec: &mut Value,
) -> Result<(), Step> {
    let made = by(&pod.json["status"]["resourceClaimStatuses"], "name");
    let resolve = |claim: &Value| {
        if is_supers(context, claim) {
            return Ok(claim.clone());
        }
        let own = made.get(text(&claim["name"])).copied().unwrap_or(claim);
        let Some(name) = own["resourceClaimName"].as_str() else {
            let template = text(&claim["resourceClaimTemplateName"]);
            return Err(wait_for_template(template));
        };
        device::wait_for(context, name).map_or(Ok(()), Err)?;
        Ok(json!({"name": claim["name"], "resourceClaimName": name}))
    };
    let claims =
        items(&spec["resourceClaims"]).iter().map(resolve).collect::<Result<Vec<_>, _>>()?;
    set(spec, "resourceClaims", (!claims.is_empty()).then_some(claims));
    Ok(())
}

/// The tenant's controller says by itself if the template is missing.
fn wait_for_template(template: &str) -> Step {
    Step::wait(format!("a ResourceClaim to be made from the template {template:?}")).unreported()
}

//! The fields of a custom resource that the config says name something.

use serde_json::Value;
use sublet_config::{CustomResource, FieldPath, Reference, Referent};

use crate::{
    Settings, SyncContext,
    guards::{routes, selectors},
    json::{select, text, visit},
};

fn is_shared(reference: &Reference, value: &Value) -> bool {
    value.as_str().is_some_and(|value| reference.shared.contains(value))
}

/// The names of the tenant's own objects of one kind.
pub(super) fn named<'a>(
    config: &CustomResource,
    object: &'a Value,
    kind: Referent,
) -> Vec<&'a str> {
    let of = |reference: &Reference| {
        let values = select(object, reference.path.as_str()).into_iter();
        values
            .filter(|value| !is_shared(reference, value))
            .filter_map(Value::as_str)
            .collect::<Vec<_>>()
    };
    config.references.iter().filter(|reference| reference.kind == kind).flat_map(of).collect()
}

/// It reads only what [`rewrite`] leaves alone, so it judges an original and its copy alike.
pub(super) fn check(
    config: &CustomResource,
    context: &SyncContext<'_>,
    object: &Value,
) -> Result<(), String> {
    for reference in &config.references {
        let path = reference.path.as_str();
        let values = select(object, reference.path.as_str());
        if reference.required && values.is_empty() {
            return Err(format!("it must set {path}, by the pair's setting customResources"));
        }
        if reference.kind == Referent::Service {
            check_backends_elsewhere(config, context, reference, object)?;
        }
        for value in values.into_iter().filter(|value| !is_shared(reference, value)) {
            match reference.kind {
                Referent::Hostname => routes::check_host(context, text(value))?,
                Referent::Service => routes::check_backend(context, text(value))?,
                Referent::Forbidden => {
                    return Err(format!(
                        "its {path} is not allowed; `shared` in the pair's setting customResources would allow it"
                    ));
                }
                _ => {}
            }
        }
    }
    routes::check_annotations(context, object)
}

/// A Service is in another namespace if a field beside its name says so.
fn check_backends_elsewhere(
    config: &CustomResource,
    context: &SyncContext<'_>,
    service: &Reference,
    object: &Value,
) -> Result<(), String> {
    let Some((holders, name)) = service.path.as_str().rsplit_once('.') else { return Ok(()) };
    for reference in config.references.iter().filter(|it| it.kind == Referent::Namespace) {
        let beside = reference.path.as_str().rsplit_once('.').filter(|(path, _)| *path == holders);
        let Some((_, namespace)) = beside else { continue };
        for holder in select(object, holders) {
            if holder[namespace].is_string() && !is_shared(reference, &holder[namespace]) {
                routes::check_backend_in(context, text(&holder[namespace]), text(&holder[name]))?;
            }
        }
    }
    Ok(())
}

pub(super) fn rewrite(config: &CustomResource, content: &mut Value, settings: &Settings) {
    let rename = |kind: &str, name: &mut Value| {
        if let Value::String(name) = name {
            *name = settings.reserved.copy_name(kind, name).into();
        }
    };
    for reference in &config.references {
        visit(content, reference.path.as_str(), &mut |value| match reference.kind {
            _ if is_shared(reference, value) => {}
            Referent::ConfigMap => rename("ConfigMap", value),
            Referent::Secret => rename("Secret", value),
            Referent::ServiceAccount => rename("ServiceAccount", value),
            Referent::Namespace => selectors::rename_namespace(value, settings),
            Referent::NamespaceSelector => selectors::confine(value, settings),
            Referent::Service
            | Referent::PersistentVolumeClaim
            | Referent::Hostname
            | Referent::Forbidden => {}
        });
    }
    let is_done =
        |path: &FieldPath| config.references.iter().any(|reference| reference.path == *path);
    for reply in config.replies.iter().filter(|reply| !is_done(&reply.path)) {
        visit(content, reply.path.as_str(), &mut |name| rename(reply.kind.as_str(), name));
    }
}

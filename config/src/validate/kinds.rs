//! A pair's `kinds`, `imports`, `customResources` and `patches`.

use super::{Source, layers::Layers};
use crate::names::is_domain;
use crate::{
    CustomResource, Direction, Error, Import, Kinds, Patch, built_in::BuiltIn, file, file::Spanned,
};

/// For each list.
const MAX_ENTRIES: usize = 64;
/// Super's own controllers would act on these, or Sublet already syncs them with guards.
const BUILT_IN_GROUPS: [&str; 12] = [
    "admissionregistration.k8s.io",
    "apiextensions.k8s.io",
    "apiregistration.k8s.io",
    "certificates.k8s.io",
    "coordination.k8s.io",
    "discovery.k8s.io",
    "events.k8s.io",
    "networking.k8s.io",
    "node.k8s.io",
    "rbac.authorization.k8s.io",
    "scheduling.k8s.io",
    "storage.k8s.io",
];

pub(super) fn of(source: &Source<'_>, layers: &Layers<'_>) -> Result<Kinds, Error> {
    let mut kinds = Kinds::default();
    if let Some(written) = layers.pick(|l| &l.kinds) {
        kinds.only_used = written.only_used;
        for text in &written.disabled {
            let optional = |text: &str| {
                BuiltIn::named(text).filter(|known| known.is_optional).map(|known| known.kind)
            };
            kinds.disabled.insert(source.read(
                "kinds.disabled",
                text,
                "a kind that pods can run without, like Ingress",
                optional,
            )?);
        }
    }
    for written in capped(source, "imports", layers.pick(|l| &l.imports))? {
        kinds.imports.push(import(source, written, &kinds.imports)?);
    }
    for written in capped(source, "customResources", layers.pick(|l| &l.custom_resources))? {
        kinds.custom.push(
            custom(&written.value, &kinds.custom)
                .map_err(|problem| source.error(written, problem))?,
        );
    }
    for written in capped(source, "patches", layers.pick(|l| &l.patches))? {
        kinds.patches.push(
            patch(&written.value, &kinds.custom)
                .map_err(|problem| source.error(written, problem))?,
        );
    }
    Ok(kinds)
}

fn capped<'a, T>(
    source: &Source<'_>,
    key: &str,
    list: Option<&'a Vec<Spanned<T>>>,
) -> Result<&'a [Spanned<T>], Error> {
    let list = list.map_or(&[][..], Vec::as_slice);
    list.get(MAX_ENTRIES).map_or(Ok(list), |extra| {
        Err(source.error(extra, format!("too many {key}; expected at most {MAX_ENTRIES}")))
    })
}

fn import(
    source: &Source<'_>,
    entry: &Spanned<file::Import>,
    earlier: &[Import],
) -> Result<Import, Error> {
    let file::Import { kind, from, to } = &entry.value;
    let import =
        Import { kind: *kind, from: source.object("from", from)?, to: source.object("to", to)? };
    if earlier.iter().any(|other| (other.kind, &other.to) == (import.kind, &import.to)) {
        return Err(source.error(to, format!("two imports go to {}; expected one", to.value)));
    }
    Ok(import)
}

fn custom(written: &CustomResource, earlier: &[CustomResource]) -> Result<CustomResource, String> {
    let CustomResource { group, kind, direction, references, replies } = written;
    if !is_domain(group) || !group.contains('.') || BUILT_IN_GROUPS.contains(&group.as_str()) {
        return Err(format!(
            "group is {group:?}; expected that of a CustomResourceDefinition, like cert-manager.io"
        ));
    }
    if !kind.starts_with(|first: char| first.is_ascii_uppercase())
        || !kind.bytes().all(|byte| byte.is_ascii_alphanumeric())
    {
        return Err(format!(
            "kind is {kind:?}; expected it as the API spells it, like Certificate"
        ));
    }
    if earlier.iter().any(|other| other.name() == written.name()) {
        return Err(format!("duplicate custom resource {}; expected it once", written.name()));
    }
    if *direction == Direction::Up && !(references.is_empty() && replies.is_empty()) {
        return Err(format!(
            "{} goes up; expected no `references` and no `replies`",
            written.name()
        ));
    }
    Ok(written.clone())
}

fn patch(written: &Patch, custom: &[CustomResource]) -> Result<Patch, String> {
    let is_meant = |known: &&CustomResource| {
        known.direction == Direction::Down
            && [&known.kind, &known.name()]
                .iter()
                .any(|name| name.eq_ignore_ascii_case(&written.kind))
    };
    let kind = BuiltIn::named(&written.kind)
        .filter(|known| known.is_copied)
        .map(|known| known.kind.to_owned())
        .or_else(|| custom.iter().find(is_meant).map(CustomResource::name));
    let kind = kind.ok_or_else(|| {
        format!("a patch's kind is {:?}; expected a kind that this pair copies down", written.kind)
    })?;
    let metadata = written
        .merge
        .iter()
        .filter_map(|merge| merge.get("metadata")?.as_object())
        .flat_map(|fields| fields.keys());
    let replaced = written
        .replace
        .iter()
        .filter_map(|one| one.path.as_str().strip_prefix("metadata.")?.split('.').next());
    if let Some(field) = metadata
        .map(String::as_str)
        .chain(replaced)
        .find(|field| !matches!(*field, "labels" | "annotations"))
    {
        return Err(format!(
            "a patch changes metadata.{field}; expected only labels and annotations there"
        ));
    }
    if written.merge.is_none() && written.replace.is_empty() {
        return Err("a patch changes nothing; expected `merge` or `replace`".into());
    }
    Ok(Patch { kind, ..written.clone() })
}

//! Holds the files that follow from the kinds to them, and rewrites those files when asked to.

use std::{
    fs,
    path::{Path, PathBuf},
};

use sublet_plan::{Kind, Kinds, Side};

use super::{Permission, merged, optional_for};

const BEGIN: &str = "Derived from the kinds; see docs/contributing.md. Do not edit.";
const END: &str = "End of what is derived.";

/// Those that stand for a kind of the API, and so can be named in a config.
fn named_kinds() -> Vec<Kind> {
    let mut kinds: Vec<Kind> = Kinds::built_in().iter().copied().collect();
    kinds.retain(|kind| kind.name == kind.in_tenant.kind);
    kinds.sort_by_key(|kind| kind.name);
    kinds
}

/// The optional ones too.
fn of_kinds(kinds: &Kinds, side: Side) -> Vec<Permission> {
    let optional = kinds.iter().flat_map(optional_for).map(|(permission, _)| permission);
    merged(super::of_kinds(kinds, side).into_iter().chain(optional), side)
}

fn rule(permission: &Permission) -> String {
    let Permission { group, resource, verbs, .. } = permission;
    let verbs = verbs.join(", ");
    format!("{{apiGroups: [{group:?}], resources: [{resource}], verbs: [{verbs}]}}")
}

fn role_rules(side: Side) -> Vec<String> {
    let permissions = of_kinds(&Kinds::built_in(), side);
    permissions.iter().map(|permission| format!("  - {}", rule(permission))).collect()
}

fn spellings(kind: &Kind) -> Vec<String> {
    let mut all =
        vec![kind.name.to_lowercase(), kind.in_tenant.plural.to_string(), kind.short_name.into()];
    all.retain(|spelling| !spelling.is_empty());
    all.dedup();
    all
}

fn chart_kinds() -> Vec<String> {
    let named = named_kinds();
    let mut lines = Vec::new();
    for kind in Kinds::built_in().iter() {
        let switches = named.iter().filter(|other| kind.disabled_by.contains(&other.name));
        let disabled_by: Vec<_> =
            switches.flat_map(spellings).map(|word| format!("{word:?}")).collect();
        lines.push(format!("{}:", kind.name));
        lines.push(format!("  disabledBy: [{}]", disabled_by.join(", ")));
        lines.push(format!("  isolates: {}", kind.isolates));
        lines.push("  rules:".into());
        let permissions = of_kinds(&[*kind].into_iter().collect(), Side::Super);
        lines.extend(permissions.iter().map(|permission| format!("    - {}", rule(permission))));
    }
    lines
}

fn config_kinds() -> Vec<String> {
    let row = |kind: &Kind| {
        let Kind { name, short_name, in_tenant, .. } = kind;
        let mut row = format!(
            "    kind({name:?}, {:?}, {short_name:?}, {:?})",
            in_tenant.plural, in_tenant.group
        );
        if kind.disabled_by.contains(name) {
            row += ".optional()";
        }
        if kind.is_copied() {
            row += ".copied()";
        }
        row + ","
    };
    named_kinds().iter().map(row).collect()
}

/// `text`, with `lines` in place of those between the two marks.
fn with_derived(text: &str, lines: &[String]) -> String {
    let mut all: Vec<&str> = text.lines().collect();
    let [begin, end] =
        [BEGIN, END].map(|mark| all.iter().position(|line| line.contains(mark)).unwrap());
    all.splice(begin + 1..end, lines.iter().map(String::as_str));
    all.join("\n") + "\n"
}

#[test]
fn the_files_derived_from_the_kinds_are_current() {
    for (file, lines) in [
        ("config/src/built_in.rs", config_kinds()),
        ("deploy/charts/sublet/templates/_kinds.tpl", chart_kinds()),
        ("deploy/rbac/super.yaml", role_rules(Side::Super)),
        ("deploy/rbac/tenant.yaml", role_rules(Side::Tenant)),
    ] {
        ensure_current(file, &with_derived(&read(file), &lines));
    }
    // A chart can read no file outside its folder, and Flux drops a symbolic link.
    let roles = ["deploy/rbac/tenant.yaml", "deploy/rbac/admin.yaml"].map(read);
    ensure_current("deploy/charts/tenant/files/sublet-roles.yaml", &roles.join("---\n"));
}

fn path_of(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(file)
}

fn read(file: &str) -> String {
    fs::read_to_string(path_of(file)).unwrap()
}

fn ensure_current(file: &str, derived: &str) {
    if read(file) != derived {
        let may_write = std::env::var_os("SUBLET_WRITE_DERIVED").is_some();
        assert!(may_write, "{file} is out of date: run `cargo derive`");
        fs::write(path_of(file), derived).unwrap();
    }
}

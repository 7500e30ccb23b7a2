//! What may depend on what: among crates, among a crate's modules, and among its files.

mod graph;
mod source;
mod workspace;

use std::fs;

use self::graph::Graph;
pub(crate) use self::workspace::packages;

/// A package's top-level modules. Each uses only those of its own layer and of the ones before.
const LAYERS: &[(&str, &[&[&str]])] = &[
    (
        "sublet-dns",
        &[
            &["entries", "index", "names", "queue", "resolve", "wire"],
            &["feed", "forward", "metrics", "resolv_conf", "scheduler"],
            &["responder"],
            &["tcp", "udp"],
        ],
    ),
    (
        "sublet-syncer",
        &[
            &["item_state", "metrics", "panics", "permissions", "queue", "settings", "state"],
            &["sleep_status"],
            &["dormancy", "scraper", "super_cluster"],
            &["caches"],
            &["gate"],
            &["writer"],
            &["addresses", "heartbeat", "questions", "quota_display", "scheduler_lease"],
            &["decider", "events", "inspector", "revoker", "worker"],
            &["pair"],
            &["metrics_api"],
            &["recovery"],
        ],
    ),
];

/// Packages that depend on the syncer neither directly nor through another.
const WITHOUT_SYNCER: &[&str] = &["sublet-dns", "sublet-door", "sublet-listener"];

#[test]
fn no_files_of_a_crate_use_each_other_in_a_cycle() {
    let mut found = Vec::new();
    for (name, package) in packages() {
        let cycles = package.roots.iter().flat_map(|root| Graph::of_crate(root).cycles());
        found.extend(cycles.map(|cycle| format!("{name}: {cycle}")));
    }
    assert!(found.is_empty(), "\n{}", found.join("\n"));
}

#[test]
fn a_module_uses_none_of_a_later_layer() {
    let packages = packages();
    for (name, layers) in LAYERS {
        let breaches = Graph::of_crate(&packages[*name].folder.join("src/lib.rs")).breaches(layers);
        assert!(breaches.is_empty(), "in {name}:\n{}", breaches.join("\n"));
    }
}

#[test]
fn what_runs_without_the_syncer_does_not_depend_on_it() {
    let packages = packages();
    for name in WITHOUT_SYNCER {
        let mut unread = vec![&packages[*name]];
        while let Some(package) = unread.pop() {
            assert!(
                !package.dependencies.contains(&"sublet-syncer".into()),
                "{name} depends on it"
            );
            unread.extend(package.dependencies.iter().filter_map(|name| packages.get(name)));
        }
    }
}

/// A crate in which `b/inner.rs` uses `a.rs`, and `a.rs` has `text` too.
fn sample(text: &str) -> Graph {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("b")).unwrap();
    for (file, text) in [
        ("lib.rs", "mod a; mod b; pub use crate::{a::A, b::{B as Renamed, inner}};"),
        ("a.rs", &format!("pub struct A; {text}")),
        ("b/mod.rs", "mod inner; pub use self::inner::{B, inner}; pub fn other() {}"),
        ("b/inner.rs", "pub struct B(crate::A); pub fn inner() {}"),
    ] {
        fs::write(folder.path().join(file), text).unwrap();
    }
    Graph::of_crate(&folder.path().join("lib.rs"))
}

#[test]
fn a_use_is_followed_to_the_file_that_defines_the_item() {
    for text in [
        "use crate::b::inner::B;",
        "use super::Renamed as _;",
        "use crate::b::{self}; fn f() { b::inner() }",
        "use crate::*; fn f() { inner() }",
        "pub use crate::b::B; fn f(_: Vec<B>) {}",
        "fn f() { assert!(crate::b::B::new().is_ok()) }",
        "mod nested { impl super::super::Renamed {} }",
    ] {
        let cycles = sample(text).cycles();
        let [cycle] = &cycles[..] else { panic!("{text}: {cycles:?}") };
        assert!(cycle.ends_with("of b/inner.rs, b/inner.rs uses crate::A of a.rs"), "{cycle}");
    }
}

#[test]
fn re_exports_tests_and_namesakes_are_no_use() {
    for text in [
        "pub use crate::b::B;",
        "use crate::b::other;",
        "use other_crate::b::B;",
        "use crate::*; fn f(a: A) { assert!(a.inner()) }",
        "#[cfg(test)] mod tests { use crate::b::B; }",
        "impl A { #[cfg(test)] fn f(_: crate::b::B) {} }",
    ] {
        assert_eq!(sample(text).cycles(), [""; 0], "{text}");
    }
}

#[test]
fn a_table_of_layers_holds_every_module_to_its_place() {
    let graph = sample("");
    assert_eq!(graph.breaches(&[&["a"], &["b"]]), [""; 0]);
    assert_eq!(graph.breaches(&[&["b", "a"]]), [""; 0]);
    assert_eq!(graph.breaches(&[&["b"], &["a"]]), ["b/inner.rs uses crate::A of a.rs"]);
    assert_eq!(graph.breaches(&[&["a"], &["c"]]), ["b has no layer", "c is no module"]);
}

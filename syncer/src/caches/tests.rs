use std::time::Duration;

use serde_json::json;
use sublet_cluster::{Error, Health, Key};
use sublet_plan::{
    Item, Side, View,
    resources::{CONFIG_MAPS, PODS},
};

use super::health;
use crate::fixture::{Bench, copy_of, original, with};

#[tokio::test]
async fn an_item_has_its_original_its_copy_and_its_namespaces_copy() {
    let bench = Bench::new(&json!({}));
    let app = original("app", json!({}));
    bench.put(Side::Tenant, &CONFIG_MAPS, &app);
    bench.put(Side::Super, &CONFIG_MAPS, &copy_of(&app));
    let caches = bench.pair.caches();
    let item = Item::new("ConfigMap", "shop", "app");
    let sides = caches.look_up(caches.kinds.of(&item).unwrap(), &item);
    let keys = [sides.original, sides.copy, sides.namespace_copy]
        .map(|side| side.unwrap().key.to_string());
    assert_eq!(keys, ["shop/app", "acme-822b33-shop/app", "acme-822b33-shop"]);
}

#[tokio::test]
async fn the_items_are_those_of_either_side_once_and_none_of_another_pairs() {
    let bench = Bench::new(&json!({}));
    let [both, missing, orphan] =
        ["both", "missing", "orphan"].map(|name| original(name, json!({})));
    let neighbours =
        with(original("theirs", json!({})), json!({"metadata": {"namespace": "zen-111111-shop"}}));
    bench.put(Side::Tenant, &CONFIG_MAPS, &both);
    bench.put(Side::Tenant, &CONFIG_MAPS, &missing);
    for copy in [copy_of(&both), copy_of(&orphan), neighbours] {
        bench.put(Side::Super, &CONFIG_MAPS, &copy);
    }
    let caches = bench.pair.caches();
    let kind = caches.kinds.iter().find(|kind| kind.name == "ConfigMap").unwrap();
    let expected = ["both", "missing", "orphan"].map(|name| Item::new("ConfigMap", "shop", name));
    assert_eq!(caches.items(kind), expected);
}

#[tokio::test]
async fn a_node_is_an_item_for_as_long_as_a_copy_runs_on_it() {
    let bench = Bench::new(&json!({}));
    let caches = bench.pair.caches();
    let nodes = caches.kinds.iter().find(|kind| kind.name == "Node").unwrap();
    let copy = copy_of(&original("web", json!({"spec": {"nodeName": "n1"}})));
    bench.put(Side::Super, &PODS, &copy);
    assert_eq!(caches.items(nodes), [Item::new("Node", "", "n1")]);
    bench.delete(Side::Super, &PODS, &copy);
    assert_eq!(caches.items(nodes), []);
}

#[tokio::test]
async fn an_imports_source_is_read_only_from_the_watch_that_reports_its_changes() {
    let import = json!({"kind": "ConfigMap", "from": "default/trust", "to": "shop/trust"});
    let bench = Bench::new(&json!({"imports": [import]}));
    // The watch of all ConfigMaps may have it too, and hear of its deletion later.
    let source = original("trust", json!({"metadata": {"namespace": "default"}}));
    bench.put(Side::Super, &CONFIG_MAPS, &source);
    let key = Key::new("default", "trust");
    assert!(bench.pair.caches().object(Side::Super, &CONFIG_MAPS, &key).is_none());
}

#[test]
fn a_side_is_as_healthy_as_its_worst_watch() {
    let failing = || Health::Failing("refused".into());
    for (watches, worst) in [
        (vec![Health::Live, Health::Live], Health::Live),
        (vec![Health::Listing, Health::Live], Health::Listing),
        (vec![Health::Live, failing(), Health::Listing], failing()),
    ] {
        assert_eq!(health::of_all(watches), worst);
    }
}

#[tokio::test(start_paused = true)]
async fn a_probe_of_supers_that_has_failed_is_not_repeated_by_the_next_pair() {
    let bench = Bench::new(&json!({}));
    let (shared, _) = &bench.pair.caches().shared[0];
    let recent = Duration::from_secs(30);
    let fails = async || {
        shared.probe_unless_within(recent, async { Err(Error::Deadline(recent)) }).await.is_err()
    };
    assert_eq!([fails().await, fails().await], [true, false]);
    tokio::time::advance(recent).await;
    assert!(fails().await);
}

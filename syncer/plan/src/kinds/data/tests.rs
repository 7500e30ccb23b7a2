use serde_json::{Value, json};

use crate::{
    Action, Item, Precondition, Side,
    fixture::{World, copy_of, object, original, outline, terminating, with},
    marks,
    resources::{CONFIG_MAPS, NAMESPACES, SECRETS, SERVICE_ACCOUNTS},
};

fn item() -> Item {
    Item::new("ConfigMap", "shop", "app")
}

fn synced(original: &Value) -> Value {
    let mut world = World::new();
    world.put(Side::Tenant, &CONFIG_MAPS, original);
    world.created(&item())
}

#[test]
fn each_state_of_the_two_sides_has_its_step() {
    let app = original("app", json!({"data": {"k": "v"}}));
    let copy = synced(&app);
    let edited = with(app.clone(), json!({"data": {"k": "new"}}));
    let reborn = with(app.clone(), json!({"metadata": {"uid": "another"}}));
    let foreign = with(
        copy.clone(),
        json!({"metadata": {"annotations": {"tenancy.x-k8s.io/cluster": "other"}}}),
    );
    let frozen = with(copy.clone(), json!({"immutable": true}));
    let ending = terminating(copy.clone());
    for (original, copy, proven, expected) in [
        (Some(&app), None, false, "create Super"),
        (Some(&app), Some(&copy), false, ""),
        (Some(&terminating(app.clone())), Some(&copy), false, ""),
        (Some(&edited), Some(&copy), false, "patch Super"),
        (Some(&edited), Some(&frozen), false, "delete Super"),
        (Some(&edited), Some(&ending), false, "wait"),
        (None, Some(&copy), false, "confirm"),
        (None, Some(&copy), true, "delete Super"),
        (None, Some(&ending), true, "wait"),
        (Some(&reborn), Some(&copy), false, "confirm"),
        (Some(&reborn), Some(&copy), true, "delete Super"),
        (Some(&app), Some(&foreign), true, "refuse"),
        (None, Some(&foreign), true, ""),
    ] {
        let mut world = World::new();
        world.put_both(&CONFIG_MAPS, original, copy);
        if proven {
            world.confirm_gone("uid-app");
        }
        assert_eq!(outline(&world.decide(&item())), expected, "{original:?} {copy:?} {proven}");
    }
}

#[test]
fn nothing_is_written_in_a_namespace_that_is_foreign_and_nothing_made_in_one_that_is_ending() {
    let app = original("app", json!({}));
    let foreign = with(World::namespace_copy(), json!({"metadata": {"annotations": null}}));
    for (namespace, original, copy, expected) in [
        (&foreign, Some(&app), None, "wait Namespace"),
        (&foreign, None, Some(&synced(&app)), ""),
        (&terminating(World::namespace_copy()), Some(&app), None, "wait Namespace"),
    ] {
        let mut world = World::new();
        world.put(Side::Super, &NAMESPACES, namespace);
        world.put_both(&CONFIG_MAPS, original, copy);
        world.confirm_gone("uid-app");
        assert_eq!(outline(&world.decide(&item())), expected);
    }
}

#[test]
fn unknown_fields_go_down_and_owners_and_finalizers_do_not() {
    let metadata = json!({"finalizers": ["a/b"], "ownerReferences": [{"kind": "X"}]});
    let copy = synced(&original("app", json!({"metadata": metadata, "novel": {"field": 1}})));
    assert_eq!(copy["novel"], json!({"field": 1}));
    assert!(
        copy["metadata"].get("finalizers").is_none()
            && copy["metadata"].get("ownerReferences").is_none()
    );
}

#[test]
fn an_account_is_held_back_by_any_pull_secret_in_super_that_is_not_the_pairs() {
    let own = copy_of(&original("pull", json!({})));
    let marked =
        |key: Value| with(own.clone(), json!({"metadata": {"annotations": {marks::CLUSTER: key}}}));
    for (secret, is_held) in
        [(own.clone(), false), (marked(Value::Null), true), (marked("globex".into()), true)]
    {
        let mut world = World::new();
        let account = original("puller", json!({"imagePullSecrets": [{"name": "pull"}]}));
        world.put(Side::Tenant, &SERVICE_ACCOUNTS, &account);
        world.put(Side::Super, &SECRETS, &secret);
        let decision = world.decide(&Item::new("ServiceAccount", "shop", "puller"));
        let Action::Write { precondition, write, .. } = &decision.steps[0].action else { panic!() };
        let holds = |it: &Precondition| matches!(it, Precondition::NoneListed { counts, .. } if counts(&object(&secret), &write.key));
        assert_eq!(precondition.as_deref().is_some_and(holds), is_held, "{secret}");
    }
}

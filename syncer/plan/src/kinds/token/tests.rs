use super::*;
use crate::fixture::{NOW, World, copy_of, original, outline, with};

fn item() -> Item {
    Item::new("Token", "shop", "web/uid-web")
}

fn pod() -> Value {
    let sources = json!([
        {"serviceAccountToken": {"expirationSeconds": 3607, "path": "a"}},
        {"serviceAccountToken": {"expirationSeconds": 7200, "audience": "vault", "path": "b"}},
    ]);
    original("web", json!({"spec": {"volumes": [{"projected": {"sources": sources}}]}}))
}

fn pods_copy() -> Value {
    let sources = json!([{"secret": {"name": secret_name("uid-web")}}]);
    copy_of(&original("web", json!({"spec": {"volumes": [{"projected": {"sources": sources}}]}})))
}

fn world(pod: Option<&Value>) -> World {
    let mut world = World::new();
    world.put(Side::Tenant, &SERVICE_ACCOUNTS, &original("default", json!({})));
    world.put_both(&PODS, pod, Some(&pods_copy()));
    world
}

fn secret(granted: i64) -> Value {
    let decision = world(Some(&pod())).decide(&item());
    let Action::IssueTokens(order) = &decision.steps[0].action else { panic!("{decision:?}") };
    let reply = json!({"spec": {"expirationSeconds": granted}, "status": {"token": "t"}});
    let write = fill(order, &[reply.clone(), reply], NOW.parse().unwrap()).unwrap();
    let Verb::Create(secret) = write.verb else { panic!() };
    let place = json!({"name": write.key.name(), "namespace": write.key.namespace(), "uid": "s", "resourceVersion": "1"});
    with(secret, json!({"metadata": place}))
}

#[test]
fn tokens_are_renewed_at_half_of_the_shortest_life_asked_or_granted() {
    for (granted, due) in [
        (31_536_000, "2030-01-01T00:30:03Z"),
        (600, "2030-01-01T00:05:00Z"),
        (-5, "2030-01-01T00:01:00Z"),
    ] {
        let mut world = world(Some(&pod()));
        world.put(Side::Super, &SECRETS, &secret(granted));
        let decision = world.decide(&item());
        assert_eq!((outline(&decision), decision.requeue_at), (String::new(), due.parse().ok()));
    }
}

#[test]
fn a_tokens_real_end_is_read_from_the_token() {
    let token = format!("a.{}.c", BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp": 1924992000}"#));
    assert_eq!(expiry(&token), "2031-01-01T00:00:00Z".parse().ok());
    assert_eq!(secret(600)["metadata"]["annotations"][EXPIRES_AT], NOW);
}

#[test]
fn tokens_follow_a_pods_copy_and_the_pod_says_so_if_they_are_late() {
    let pod = with(pod(), json!({"spec": {"containers": []}, "status": {"phase": "Pending"}}));
    let owner = Item::new("Pod", "shop", "web");
    let foreign = with(secret(600), json!({"metadata": {"annotations": null}}));
    let world = |secret: Option<&Value>| {
        let mut world = world(Some(&pod));
        world.remove(Side::Super, &PODS, "acme-822b33-shop", "web");
        world.put(Side::Super, &SERVICE_ACCOUNTS, &copy_of(&original("default", json!({}))));
        world.put_both(&SECRETS, None, secret);
        world
    };
    assert_eq!(outline(&world(None).decide(&item())), "");
    assert_eq!(outline(&world(Some(&foreign)).decide(&owner)), "wait Token");
    let copy = with(
        world(None).created(&owner),
        json!({"spec": {"nodeName": "n"}, "status": {"phase": "Pending"}}),
    );
    for (secret, expected) in [(None, "wait Token, wait Node"), (Some(&secret(600)), "wait Node")] {
        let mut world = world(secret);
        world.put(Side::Super, &PODS, &copy);
        assert_eq!(outline(&world.decide(&owner)), expected);
    }
}

#[test]
fn a_server_cannot_fill_a_secret_with_huge_tokens() {
    let decision = world(Some(&pod())).decide(&item());
    let Action::IssueTokens(order) = &decision.steps[0].action else { panic!("{decision:?}") };
    let reply = json!({"status": {"token": "t".repeat(100 << 10)}});
    let refusal = fill(order, &[reply.clone(), reply], NOW.parse().unwrap()).unwrap_err();
    assert!(refusal.contains("128 KiB"), "{refusal}");
}

#[test]
fn the_cache_keeps_no_token_and_decides_as_if_it_did() {
    let trimmed =
        |secret: &Value| without_tokens(&Object::parse(secret.to_string().as_bytes()).unwrap());
    let key = data_key(&json!({"expirationSeconds": 3607}));
    let whole = secret(600);
    for (secret, expected) in
        [(&whole, ""), (&with(whole.clone(), json!({"data": {&key: ""}})), "issue")]
    {
        let mut world = world(Some(&pod()));
        let kept = trimmed(secret).unwrap();
        assert!(!kept.to_string().contains(text(&whole["data"][&key])));
        world.put(Side::Super, &SECRETS, &kept);
        assert_eq!(outline(&world.decide(&item())), expected);
    }
    for other in [json!({"name": "password"}), json!({"annotations": null})] {
        assert_eq!(trimmed(&with(whole.clone(), json!({"metadata": other}))), None);
    }
}

#[test]
fn the_secret_is_renewed_while_its_pod_runs_and_goes_after_the_pods_copy() {
    let due = with(secret(600), json!({"metadata": {"annotations": {RENEW_AT: NOW}}}));
    let finished = with(pod(), json!({"status": {"phase": "Succeeded"}}));
    let successor = with(pod(), json!({"metadata": {"uid": "next"}}));
    for (pod_now, has_copy, secret, expected) in [
        (Some(&pod()), true, &due, "issue"),
        (Some(&pod()), true, &with(secret(600), json!({"data": null})), "issue"),
        (Some(&finished), true, &due, ""),
        (Some(&pod()), false, &due, "delete Super"),
        (None, true, &due, "wait Pod"),
        (None, false, &due, "delete Super"),
        (Some(&successor), false, &due, "delete Super"),
    ] {
        let mut world = world(pod_now);
        if !has_copy {
            world.remove(Side::Super, &PODS, "acme-822b33-shop", "web");
        }
        world.put(Side::Super, &SECRETS, secret);
        world.confirm_gone("uid-web");
        assert_eq!(outline(&world.decide(&item())), expected, "{pod_now:?} {has_copy}");
    }
}

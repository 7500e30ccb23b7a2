use serde_json::{Value, json};

use super::{guard, take_back};
use crate::{Settings, fixture, json::text, merge};

const AUTH_URL: &str = "nginx.ingress.kubernetes.io/auth-url";

fn settings(allowed: &[&str], hardened: bool) -> Settings {
    let mut settings = Settings { hardened, ..fixture::settings() };
    settings.allow.annotations = allowed.iter().map(|key| (*key).into()).collect();
    settings.allow.domains.insert("acme.test".into());
    settings.policy.quota = serde_json::from_value(json!({"services.loadbalancers": "1"})).unwrap();
    settings
}

/// The value that goes down, `off` or `refused`. A copy with that value must have nothing to lose.
fn outcome(kind: &str, annotations: &Value, key: &str, settings: &Settings) -> String {
    let mut object =
        json!({"metadata": {"annotations": annotations}, "spec": {"type": "LoadBalancer"}});
    if guard(kind, &mut object, settings).refusal.is_some() {
        return "refused".into();
    }
    merge::record(&mut object);
    let mut narrowed = object.clone();
    assert_eq!(take_back(kind, &mut narrowed, Some(&object), settings), Ok(()));
    assert_eq!(narrowed, object);
    object["metadata"]["annotations"].get(key).map_or("off", text).into()
}

#[test]
fn a_key_goes_down_or_is_left_off_unless_its_absence_could_open_something() {
    for (kind, key, plain, hardened) in [
        ("ServiceAccount", "eks.amazonaws.com/role-arn", "off", "off"),
        ("ServiceAccount", "iam.gke.io/gcp-service-account", "x", "x"),
        ("ConfigMap", "nginx.ingress.kubernetes.io/server-snippet", "off", "off"),
        ("Ingress", "nginx.ingress.kubernetes.io/server-snippet", "refused", "refused"),
        ("Ingress", "nginx.ingress.kubernetes.io/auth-tls-secret", "refused", "refused"),
        ("Ingress", "nginx.ingress.kubernetes.io/rewrite-target", "x", "x"),
        ("Ingress", "nginx.ingress.kubernetes.io/enable-modsecurity", "x", "refused"),
        ("Ingress", "alb.ingress.kubernetes.io/group.name", "refused", "refused"),
        ("Ingress", "haproxy-ingress.github.io/server-alias", "off", "off"),
        ("Ingress", "cert-manager.io/cluster-issuer", "x", "off"),
        ("Ingress", "example.com/author", "x", "off"),
        ("Ingress", "example.com/require-auth", "x", "refused"),
        ("Service", "konghq.com/plugins", "refused", "refused"),
        ("Service", "metallb.io/allow-shared-ip", "x", "off"),
        ("Service", "service.beta.kubernetes.io/aws-load-balancer-internal", "x", "x"),
        ("Service", "service.beta.kubernetes.io/oci-load-balancer-internal", "x", "refused"),
        ("Service", "load-balancer.hetzner.cloud/disable-public-network", "x", "refused"),
        ("Service", "metallb.io/address-pool", "x", "refused"),
        ("Ingress", "haproxy-ingress.github.io/redirect-from", "off", "off"),
        ("Pod", "io.kubernetes.cri.untrusted-workload", "x", "refused"),
        ("Service", "metallb.io/loadBalancerIPs", "x", "refused"),
        ("Service", "lbipam.cilium.io/ips", "x", "refused"),
        ("Pod", "cpu-quota.crio.io", "x", "off"),
        ("Pod", "seccomp-profile.kubernetes.cri-o.io/POD", "x", "off"),
        ("Pod", "org.systemd.property.MemoryMax", "x", "off"),
        ("Namespace", "openshift.io/sa.scc.uid-range", "x", "off"),
        ("Pod", "ovn.kubernetes.io/ip_address", "x", "off"),
        ("Pod", "io.katacontainers.config.hypervisor.path", "x", "off"),
        ("Pod", "container.apparmor.security.beta.kubernetes.io/app", "x", "x"),
        ("Pod", "K8S.V1.CNI.CNCF.IO/networks", "off", "off"),
        ("Pod", "example.com/anything", "x", "x"),
    ] {
        let found = [false, true].map(|hardened| {
            outcome(kind, &json!({key: "x"}), key, &settings(&["iam.gke.io/*"], hardened))
        });
        assert_eq!(found, [plain, hardened], "{kind} {key}");
    }
}

#[test]
fn a_backends_service_is_never_copied_without_its_login() {
    for (key, is_refused) in [
        ("haproxy.org/auth-type", true),
        ("haproxy.org/allow-list", true),
        ("alb.ingress.kubernetes.io/auth-type", true),
        ("cloud.google.com/backend-config", true),
        ("cloud.google.com/neg", false),
        ("service.beta.kubernetes.io/aws-load-balancer-ssl-cert", false),
    ] {
        let mut service = json!({"metadata": {"annotations": {key: "x"}}});
        let guarded = guard("Service", &mut service, &settings(&[], true));
        assert_eq!(guarded.refusal.is_some(), is_refused, "{key}");
    }
}

#[test]
fn a_login_needs_no_exception_only_at_one_of_the_pairs_own_hosts() {
    for (url, is_own) in [
        ("https://login.acme.test:8443/auth?rd=$request_uri", true),
        ("https://$host/oauth2/auth", true),
        ("https://acme.test@globex.test/", false),
        ("https://acme.test.globex.test/", false),
        ("https://globex.test?.acme.test/", false),
        ("https://$http_x_target.acme.test/", false),
        ("https://acme.test/#;}\nload_module x;", false),
        ("http://sso.shop.svc.cluster.local/", false),
    ] {
        let found = outcome("Ingress", &json!({AUTH_URL: url}), AUTH_URL, &settings(&[], true));
        assert_eq!(found, if is_own { url } else { "refused" });
    }
}

#[test]
fn an_allowed_reference_names_only_what_is_the_tenants() {
    let nginx = |name: &str| format!("nginx.ingress.kubernetes.io/{name}");
    let mittwald = |name: &str| format!("replicator.v1.mittwald.de/{name}");
    let traefik = "traefik.ingress.kubernetes.io/router.middlewares".to_owned();
    for (kind, key, written, sent) in [
        ("Ingress", nginx("auth-secret"), "users", "users"),
        ("Ingress", nginx("auth-secret"), "shop/sublet-token-1", "KEY-shop/tenant-sublet-token-1"),
        ("Ingress", nginx("auth-secret"), "a/../b", "refused"),
        ("Ingress", nginx("custom-headers"), "shop/headers", "KEY-shop/headers"),
        ("Ingress", nginx("server-alias"), "a.acme.test, b.acme.test", "a.acme.test, b.acme.test"),
        ("Ingress", nginx("server-alias"), "a.acme.test globex.test", "off"),
        ("Ingress", nginx("server-alias"), ".a.acme.test", "off"),
        ("Ingress", nginx("server-alias-regex"), ".*", "off"),
        ("Ingress", nginx("auth-url"), "http://sso.shop.svc:80/x", "http://sso.KEY-shop.svc:80/x"),
        ("Ingress", nginx("auth-url"), "http://sso.shop.SVC/x", "refused"),
        ("Ingress", traefik, "shop-a@kubernetescrd, b@file", "KEY-shop-a@kubernetescrd,b@file"),
        ("Secret", mittwald("replicate-from"), "shop/tls", "KEY-shop/tls"),
        ("Secret", mittwald("replicate-to"), "shop,team-.*", "KEY-shop,KEY-team-.*"),
        ("Secret", mittwald("replicate-to"), "a|.*", "off"),
        ("Secret", mittwald("replicate-to"), "?.*", "off"),
        ("Secret", mittwald("replicate-to-matching"), "a=b", "a=b,tenancy.x-k8s.io/cluster=KEY"),
    ] {
        let found = outcome(kind, &json!({&key: written}), &key, &settings(&["*"], false));
        assert_eq!(found, sent.replace("KEY", "acme-822b33"), "{key}: {written}");
    }
}

#[test]
fn a_reflection_never_goes_down_without_its_limit() {
    let allowed = "reflector.v1.k8s.emberstack.com/reflection-allowed";
    let limit = format!("{allowed}-namespaces");
    let both = json!({allowed: "true", &limit: "shop"});
    assert_eq!(outcome("Secret", &both, allowed, &settings(&[allowed], false)), "off");
    let unlimited = json!({allowed: "true"});
    assert_eq!(outcome("Secret", &unlimited, &limit, &settings(&["*"], false)), "acme-822b33-.*");
}

#[test]
fn a_login_at_the_pairs_own_host_is_harmless_only_where_requests_come_in() {
    let key = "a.istio.io/auth-url";
    let url = "https://login.acme.test/auth";
    let found = ["Ingress", "Pod", "Namespace"]
        .map(|kind| outcome(kind, &json!({key: url}), key, &settings(&[], true)));
    assert_eq!(found, [url, "refused", "off"]);
}

#[test]
fn capitals_in_a_domain_get_a_reference_past_no_check() {
    let settings =
        settings(&["nginx.ingress.kubernetes.io/*", "external-dns.alpha.kubernetes.io/*"], true);
    for (key, value, expected) in [
        ("NGINX.ingress.kubernetes.io/auth-tls-secret", "shop/ca", "acme-822b33-shop/ca"),
        ("External-dns.alpha.kubernetes.io/hostname", "other.test", "off"),
    ] {
        assert_eq!(outcome("Ingress", &json!({key: value}), key, &settings), expected);
    }
}

#[test]
fn a_refused_edit_of_one_of_a_replicators_keys_takes_them_all_back() {
    let settings = settings(&["reflector.v1.k8s.emberstack.com/*"], false);
    let key = |name: &str| format!("reflector.v1.k8s.emberstack.com/reflection-{name}");
    let guarded = |added: Value| {
        let annotations =
            json!({key("allowed"): "true", key("allowed-namespaces"): "a,b", "own": "x"});
        let mut secret = json!({"metadata": {"annotations": fixture::with(annotations, added)}});
        guard("Secret", &mut secret, &settings);
        secret
    };
    for edit in [json!({key("allowed-namespaces"): "a"}), json!({key("auto-namespaces"): "a"})] {
        let mut copy = guarded(json!({}));
        merge::record(&mut copy);
        take_back("Secret", &mut copy, Some(&guarded(edit)), &settings).unwrap();
        let left = copy["metadata"]["annotations"].as_object().unwrap();
        assert!(
            left.contains_key("own") && !left.keys().any(|it| it.contains("reflector")),
            "{left:?}"
        );
    }
}

/// The first line is an annotation's key, and the rest its value. What goes down has nothing to lose,
/// and names no other namespace.
#[test]
fn fuzz_annotation() {
    bolero::check!(name = "annotation").with_iterations(0).for_each(|bytes: &[u8]| {
        let Ok(text) = str::from_utf8(bytes) else { return };
        let Some((key, value)) = text.split_once('\n') else { return };
        let settings = settings(&["*"], false);
        for kind in ["Ingress", "Service", "Secret"] {
            let sent = outcome(kind, &json!({key: value}), key, &settings);
            let copy = json!({"metadata": {"annotations": {key: sent}}});
            for (_, named) in super::objects(&copy, &settings.key.namespace("shop")) {
                assert!(settings.key.has_namespace(named.namespace()), "{named}");
            }
        }
    });
}

use super::*;
use crate::ServerKeys;

const SHARED: &str = "
defaults:
  sleep: {after: 15m, workload: 'tenants/StatefulSet/{pair}', hosts: ['{pair}.Example.com']}
";

#[test]
fn each_key_is_inherited_by_itself_and_a_direct_address_keeps_the_certificates_name() {
    let own = "    sleep: {direct: '{pair}-direct.test', tls: {secret: 'a/{pair}', certificate: c, key: k}}";
    let config = load(&format!("{MINIMAL}{own}{SHARED}")).unwrap();
    let pair = &config.pairs[0];
    let sleep = pair.sleep.as_ref().unwrap();
    assert_eq!(sleep.after, Duration::from_mins(15));
    assert_eq!(
        (sleep.workload.to_string().as_str(), &*sleep.hosts[0]),
        ("tenants/statefulset/acme", "acme.example.com")
    );
    assert!(matches!(&sleep.tls, Some(ServerKeys::Secret { name, .. }) if name == "acme"));
    assert_eq!(pair.credentials.server(), "https://acme-direct.test:443");
    assert_eq!(pair.credentials.kube().tls_server_name.as_deref(), Some("a.test"));
    assert_eq!(pair.api_address.host, "a.test");
    assert_eq!((config.door.listen, config.door.wakes_at_once.get()), (None, 8));

    let never = load(&format!("{MINIMAL}    sleep: {{after: never}}{SHARED}door: {{}}")).unwrap();
    assert_eq!((&never.pairs[0].sleep, never.door.listen), (&None, "0.0.0.0:6443".parse().ok()));
}

#[test]
fn a_mistake_is_named_with_its_line() {
    let second = "  - {name: zen, tenant: {kubeconfig: b.kubeconfig}}\ndefaults:\n  sleep:";
    for (added, expected) in [
        ("    sleep: {after: 4s}", "9: sleep.after is \"4s\"; expected a duration from 5s"),
        ("    sleep: {after: 5s}", "6: pair \"acme\" has `sleep.after`; expected `sleep.workload`"),
        (
            "    sleep: {workload: acme}",
            "9: sleep.workload is \"acme\"; expected NAMESPACE/KIND/NAME",
        ),
        ("    sleep: {workload: a/b/..}", "9: sleep.workload is"),
        (
            "    sleep: {hosts: [10.0.0.1]}",
            "9: sleep.hosts is \"10.0.0.1\"; expected a server name",
        ),
        ("profiles: {unused: {sleep: {after: soon}}}", "9: sleep.after is"),
        ("door: {wakesAtOnce: 0}", "9: door.wakesAtOnce is \"0\""),
        ("door: {listen: ':6443'}", "9: door.listen is"),
        ("door: {listenInside: '0.0.0.0:6443'}", "not that of door.listen"),
        ("door: {trusted: [office]}", "9: door.trusted is \"office\""),
        (&format!("{second} {{after: 5s, workload: a/sts/b}}"), "share the sleep.workload a/sts/b"),
        (
            &format!("{second} {{after: 5s, workload: 'a/sts/{{pair}}', hosts: [x.test]}}"),
            "share the sleep.hosts entry x.test",
        ),
    ] {
        let error = load(&format!("{MINIMAL}{added}\n")).unwrap_err();
        assert!(error.contains(expected), "{added}: {error}");
    }
}

/// The pair of a Secret in the namespace `teams`, with this annotation.
fn discover_in(config: &Config, sleep: &str) -> Result<crate::Pair, String> {
    let kubeconfig = "current-context: c\ncontexts: [{name: c, context: {cluster: c}}]\n\
                      clusters: [{name: c, cluster: {server: 'https://zen.test'}}]";
    let data = [("value".to_owned(), kubeconfig.into())].into();
    let secret = KubeconfigSecret { namespace: "teams", name: "zen", labels: [].into(), data };
    let annotations = [("tenancy.x-k8s.io/sleep".into(), sleep.into())].into();
    config.discover_annotated(&config.discovery[0], &secret, &annotations)
}

#[test]
fn fuzz_sleep_annotation() {
    let config =
        std::panic::AssertUnwindSafe(load(&format!("{MINIMAL}discovery: [{{}}]")).unwrap());
    bolero::check!(name = "sleep_annotation").with_iterations(0).for_each(|bytes: &[u8]| {
        let Ok(text) = str::from_utf8(bytes) else { return };
        let Some(sleep) = discover_in(&config, text).ok().and_then(|pair| pair.sleep) else {
            return;
        };
        assert_eq!(sleep.workload.namespace, "teams");
        assert!(sleep.tls.is_none_or(
            |tls| matches!(tls, ServerKeys::Secret { namespace, .. } if namespace == "teams")
        ));
    });
}

#[test]
fn a_secret_names_only_what_is_in_its_own_namespace() {
    let mut config = load(&format!("{MINIMAL}discovery: [{{}}]{SHARED}")).unwrap();
    let discover = |sleep: &str| discover_in(&config, sleep);
    for (sleep, expected) in [
        (
            "{workload: kube-system/deployment/coredns}",
            "expected a workload and a tls.secret in teams",
        ),
        ("{tls: {secret: other/keys, certificate: a, key: b}}", "in teams"),
        ("{tls: {certificate: /etc/a, key: /etc/b}}", "in teams"),
        ("{before: 5m}", "unknown field"),
        (&" ".repeat(17 << 10), "16 KiB"),
    ] {
        let error = discover(sleep).unwrap_err();
        assert!(error.contains(expected), "{sleep}: {error}");
    }
    let pair = discover("{after: 1m, workload: teams/sts/zen, hosts: [acme.example.com]}").unwrap();
    assert_eq!(pair.sleep.as_ref().unwrap().after, Duration::from_mins(1));
    let mut twin = pair.clone();
    twin.sleep.as_mut().unwrap().workload = config.pairs[0].sleep.clone().unwrap().workload;
    let mut with_twin = config.clone();
    let refused = with_twin.add_pairs([((), twin)]);
    assert!(refused[0].1.starts_with("it is served without the sleep.workload"), "{refused:?}");
    assert_eq!(with_twin.pairs[1].sleep, None);

    let refused = config.add_pairs([((), pair)]);
    assert!(
        refused[0].1.starts_with("it is served without the sleep.hosts entry acme.example.com")
    );
    assert_eq!(config.pairs[1].sleep.as_ref().unwrap().hosts, [""; 0]);
}

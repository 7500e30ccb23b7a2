mod sleep;

use std::{fmt::Write, fs, time::Duration};

use tempfile::TempDir;

use crate::{Config, KubeconfigSecret, PodSecurity};

const MINIMAL: &str = "\
version: 1
supers:
  main:
    kubeconfig: super.kubeconfig
pairs:
  - name: acme
    tenant:
      kubeconfig: a.kubeconfig
";

fn kubeconfig(server: &str, user: &str) -> String {
    format!(
        "current-context: c\ncontexts: [{{name: c, context: {{cluster: c, user: u}}}}]\n\
         clusters: [{{name: c, cluster: {{server: 'https://{server}'}}}}]\n\
         users: [{{name: u, user: {{{user}}}}}]\n"
    )
}

fn load(text: &str) -> Result<Config, String> {
    load_in(&folder_of_kubeconfigs(), text)
}

fn folder_of_kubeconfigs() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, server) in
        [("super", "s.test"), ("a", "a.test"), ("b", "b.test"), ("a-again", "A.test:443/")]
    {
        let kubeconfig = kubeconfig(server, "token: t");
        fs::write(folder.path().join(format!("{name}.kubeconfig")), kubeconfig).unwrap();
    }
    fs::write(folder.path().join("broken.kubeconfig"), "users:\n- user: {token: hunter2}}\n")
        .unwrap();
    folder
}

fn load_in(folder: &TempDir, text: &str) -> Result<Config, String> {
    let path = folder.path().join("sublet.yaml");
    fs::write(&path, text).unwrap();
    Config::load(&path)
        .map_err(|error| error.to_string().replace(&format!("{}/", folder.path().display()), ""))
}

#[test]
fn defaults_are_the_documented_ones() {
    let config = load(MINIMAL).unwrap();
    let super_ = &config.supers[0];
    let pair = &config.pairs[0];
    assert_eq!(
        (config.listen.to_string().as_str(), config.patrol_period),
        ("127.0.0.1:8080", Duration::from_mins(1))
    );
    assert_eq!((super_.namespace.as_str(), super_.qps.get()), ("sublet-system", 500));
    assert_eq!((pair.super_name.as_str(), pair.qps.get(), pair.weight.get()), ("main", 500, 1));
    assert_eq!((pair.pod_security, pair.heartbeat), (PodSecurity::Baseline, true));
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let clean = format!("{:?}", load(MINIMAL).unwrap());
    for saved in [
        format!("\u{feff}{MINIMAL}"),
        MINIMAL.replace('\n', "\r\n"),
        MINIMAL.replace('\n', "  # why\n"),
        format!("# header\n---\n---\n{MINIMAL}---\n# nothing\n"),
        format!("{MINIMAL}patrol:\n"),
    ] {
        assert_eq!(format!("{:?}", load(&saved).unwrap()), clean, "{saved:?}");
    }
}

#[test]
fn a_pairs_keys_win_over_its_profiles_and_those_over_the_defaults() {
    let shared = "defaults: {weight: 2, heartbeat: false, tenant: {qps: 7}}\n\
                  profiles: {gold: {weight: 3, podSecurity: restricted}}";
    let pair = load(&format!("{MINIMAL}    profile: gold\n    podSecurity: privileged\n{shared}"))
        .unwrap()
        .pairs
        .remove(0);
    assert_eq!(
        (pair.pod_security, pair.weight.get(), pair.heartbeat, pair.qps.get()),
        (PodSecurity::Privileged, 3, false, 7)
    );
    assert_eq!(pair.api_address.to_string(), "a.test:443");
}

#[test]
fn each_key_of_nodes_is_inherited_by_itself() {
    let defaults = "defaults:\n  nodes: {atLeast: 5, labels: [nvidia.com/*]}\n";
    let config =
        load(&format!("{MINIMAL}    nodes: {{atLeast: 0, all: true}}\n{defaults}")).unwrap();
    let nodes = &config.pairs[0].nodes;
    assert_eq!((nodes.at_least, nodes.all, nodes.real_addresses), (0, true, false));
    assert_eq!(nodes.labels, ["nvidia.com/*"]);
    assert_eq!(load(MINIMAL).unwrap().pairs[0].nodes.at_least, 2);
}

#[test]
fn durations_are_gos() {
    for (text, millis) in [("1m30s", 90_000), ("1.5s", 1500), ("250ms", 250), ("1h", 3_600_000)] {
        let config = load(&format!("{MINIMAL}patrol: {{period: {text}}}")).unwrap();
        assert_eq!(config.patrol_period, Duration::from_millis(millis));
    }
}

#[test]
fn a_mistake_is_named_with_its_file_and_line() {
    let second = |rest: &str| format!("{MINIMAL}  - {{{rest}}}\n");
    let period = |text: &str| format!("{MINIMAL}patrol:\n  period: {text}\n");
    for (text, line, expected) in [
        (format!("{MINIMAL}    wieght: 2\n"), 9, "wieght"),
        (format!("{MINIMAL}    heartbeat: 10s\n"), 9, "expected true or false"),
        (format!("{MINIMAL}    weight: 0\n"), 9, "from 1 to 100"),
        (format!("{MINIMAL}    podSecurity: lax\n"), 9, "baseline"),
        (format!("{MINIMAL}    super: other\n"), 9, "expected one of main"),
        (format!("{MINIMAL}    profile: gold\n"), 9, "`profiles`"),
        (format!("{MINIMAL}    serviceRange: 10.96.0.0\n"), 9, "like 10.96.16.0/20"),
        (format!("{MINIMAL}      address: a.test:99999\n"), 9, "perhaps a port"),
        (format!("{MINIMAL}      clientCA: a.kubeconfig\n"), 9, "not PEM"),
        (format!("{MINIMAL}defaults:\n  key: k\n"), 10, "only in a pair"),
        (format!("{MINIMAL}gateway:\n  address: https://a.test\n"), 10, "host name or IP address"),
        (MINIMAL.replace("pairs:", "    dns: {}\npairs:"), 5, "`address` and `service`"),
        (
            MINIMAL.replace("pairs:", "    dns: {service: a, pauseImage: 'a b'}\npairs:"),
            5,
            "dns.pauseImage",
        ),
        (format!("{MINIMAL}    quota:\n      cpus: 2\n"), 10, "like cpu"),
        (format!("{MINIMAL}    quota:\n      cpu: -2\n"), 10, "like 20, 500m"),
        (format!("{MINIMAL}    nodes:\n      atLeast: 101\n"), 10, "from 0 to 100"),
        (format!("{MINIMAL}    nodes:\n      labels: ['*/*']\n"), 10, "at most one *"),
        (format!("{MINIMAL}    scheduler: own\n"), 9, "tenant"),
        (format!("{MINIMAL}    network: {{}}\n"), 9, "network.controlPlane"),
        (format!("{MINIMAL}    network:\n      from: [{{ports: [80]}}]\n"), 10, "`cidr`"),
        (
            format!("{MINIMAL}    kinds: {{disabled: [ing, po]}}\n"),
            9,
            "\"po\"; expected a kind that pods can run without",
        ),
        (
            format!("{MINIMAL}    customResources:\n      - {{group: apps, kind: Deployment}}\n"),
            10,
            "like cert-manager.io",
        ),
        (
            format!(
                "{MINIMAL}    patches:\n      - {{kind: Pod, merge: {{metadata: {{name: x}}}}}}\n"
            ),
            10,
            "only labels",
        ),
        (
            format!(
                "{MINIMAL}    patches:\n      \
                 - {{kind: Pod, replace: [{{path: a, pattern: '(', with: b}}]}}\n"
            ),
            10,
            "regular",
        ),
        (format!("{MINIMAL}profiles:\n  unused: {{weight: 0}}\n"), 10, "from 1 to 100"),
        (format!("{MINIMAL}shards: 65\n"), 9, "from 1 to 64"),
        (format!("{MINIMAL}listen: 8080\n"), 9, "address and port"),
        (format!("{MINIMAL}---\n{MINIMAL}"), 10, "expected one"),
        (period("60"), 10, "like 60s"),
        (period("-1s"), 10, "like 60s"),
        (period("1µ"), 10, "like 60s"),
        (period(&format!("{}h", "9".repeat(400))), 10, "like 60s"),
        (MINIMAL.replace("version: 1", "version: 2"), 1, "expected 1"),
        (MINIMAL.replace("acme", "Acme"), 6, "lower-case"),
        (MINIMAL.replace("a.kube", "absent.kube"), 8, "absent.kubeconfig: No such file"),
        (MINIMAL.replace("a.kube", "super.kube"), 8, "pair \"acme\": its tenant is its own super"),
        (
            second("name: acme, tenant: {kubeconfig: b.kubeconfig}"),
            9,
            "duplicate pair \"acme\", first on line 6",
        ),
        (
            second("name: b, key: acme, tenant: {kubeconfig: b.kubeconfig}"),
            9,
            "same namespace name",
        ),
        (
            second("name: b, key: acme-822b33, tenant: {kubeconfig: b.kubeconfig}"),
            9,
            "same namespace name",
        ),
        (second("name: acme-822b33, tenant: {kubeconfig: b.kubeconfig}"), 9, "same namespace name"),
        (
            second("name: b, tenant: {kubeconfig: a-again.kubeconfig}"),
            9,
            "\"acme\" and \"b\" list the same tenant",
        ),
        ("# nothing\n".into(), 1, "is empty"),
    ] {
        let error = load(&text).unwrap_err();
        assert!(
            error.starts_with(&format!("sublet.yaml:{line}: ")) && error.contains(expected),
            "{error}"
        );
        assert!(!error.contains(", column"), "{error}");
    }
}

#[test]
fn a_broken_kubeconfig_is_not_quoted() {
    let error = load(&MINIMAL.replace("a.kube", "broken.kube")).unwrap_err();
    assert!(error.contains("broken.kubeconfig: line 2") && !error.contains("hunter2"), "{error}");
}

#[test]
fn limits_are_stated() {
    assert!(load(&" ".repeat(5 << 20)).unwrap_err().contains("limit of 4 MiB"));
    let mut many = MINIMAL.to_owned();
    for n in 0..5000 {
        writeln!(many, "  - {{name: p{n}, tenant: {{kubeconfig: b.kubeconfig}}}}").unwrap();
    }
    assert!(load(&many).unwrap_err().contains("at most 5000"));
}

#[test]
fn a_secret_names_its_pair_as_its_writer_does_and_may_run_and_read_nothing() {
    let config =
        load(&format!("{MINIMAL}discovery: [{{}}]\nprofiles: {{gold: {{weight: 3}}}}")).unwrap();
    let discover = |name, key: &str, label: (&str, &str), user: &str| {
        let kubeconfig = kubeconfig("b.test", user);
        let labels = [(label.0.into(), label.1.into())].into();
        let data = [(key.into(), kubeconfig.into())].into();
        config.discover(
            &config.discovery[0],
            &KubeconfigSecret { namespace: "team", name, labels, data },
        )
    };
    let named = ("tenancy.x-k8s.io/pair", "globex");
    for (name, key, label, user, expected) in [
        (
            "b-kubeconfig",
            "value",
            ("cluster.x-k8s.io/cluster-name", "b"),
            "token: t",
            "team-b team-b-",
        ),
        (
            "b-admin-kubeconfig",
            "admin.conf",
            ("kamaji.clastix.io/name", "b"),
            "token: t",
            "team-b team-b-",
        ),
        ("admin-kubeconfig", "admin-kubeconfig", ("a", "b"), "token: t", "team team 1"),
        ("b", "super-admin.svc", named, "token: t", "globex globex-"),
        ("b", "value", ("tenancy.x-k8s.io/profile", "gold"), "token: t", " 3"),
        ("b", "value", ("tenancy.x-k8s.io/profile", "lead"), "token: t", "no profile \"lead\""),
        ("b", "other", named, "token: t", "one of the keys value"),
        ("b", "value", named, "exec: {command: id}", "runs a program"),
        ("b", "value", named, "tokenFile: token", "local file"),
        ("b", "value", named, "client-key: key", "local file"),
        ("b", "value", named, "token: hunter2}", "line 4"),
    ] {
        let found = discover(name, key, label, user)
            .map_or_else(|why| why, |pair| format!("{} {} {}", pair.name, pair.key, pair.weight));
        assert!(found.contains(expected) && !found.contains("hunter2"), "{found}");
    }
    let scheduler = |label| discover("b", "value", label, "token: t").unwrap().scheduler;
    assert_eq!(scheduler(named), crate::Scheduler::Super);
    assert_eq!(scheduler(("tenancy.x-k8s.io/scheduler", "tenant")), crate::Scheduler::Tenant);
    let labels = [
        ("tenancy.x-k8s.io/pair", "acme"),
        ("tenancy.x-k8s.io/key", "acme"),
        named,
        ("tenancy.x-k8s.io/pair", "twin"),
    ];
    let mut all = config.clone();
    let refused = all.add_pairs(
        labels
            .map(|label| discover("b", "value", label, "token: t").unwrap())
            .into_iter()
            .enumerate(),
    );
    assert_eq!(
        (refused.iter().map(|(index, _)| *index).collect::<Vec<_>>(), all.pairs.len()),
        (vec![0, 1, 3], 2)
    );
}

#[test]
fn no_damage_to_a_file_panics_its_reader() {
    let rich = format!(
        "{MINIMAL}      address: '[fd00::1]:6443'\n    quota: {{cpu: 1e3, count/pods: 5Ki}}\n    \
         serviceRange: 10.0.0.0/8\n    dnsService: a/b\n    \
         kinds: {{disabled: [ing.v1.networking.k8s.io]}}\n    \
         patches: [{{kind: po, replace: [{{path: a.*, pattern: '^(a)', with: $1}}]}}]\n\
         patrol: {{period: 1m30.5s}}\n"
    );
    load(&rich).unwrap();
    let mut random = fastrand::Rng::with_seed(11);
    let mut refused = 0;
    let rounds = std::env::var("SUBLET_FUZZ_ROUNDS").map_or(200, |rounds| rounds.parse().unwrap());
    for _ in 0..rounds {
        let mut text = rich.clone();
        let at = random.usize(..rich.len() - 2);
        let odd =
            ["", "é", ":", "-", "*", "&a", "[", "'", "\0", "\n", "99999999999999999999", ".", "/"];
        text.replace_range(at..at + random.usize(..3), odd[random.usize(..odd.len())]);
        refused += load(&text)
            .err()
            .inspect(|error| assert!(error.starts_with("sublet.yaml"), "{error}"))
            .map_or(0, |_| 1);
    }
    assert!(refused > rounds / 2, "{refused}");
}

#[test]
fn hardened_needs_no_other_key_and_only_a_layer_as_specific_lifts_its_isolation() {
    let in_super = "      address: acme.tenants.svc\n";
    for (own, defaults, is_isolated) in [
        ("hardened: true", "", true),
        ("", "hardened: true", true),
        ("hardened: false", "hardened: true", false),
        ("network: {isolate: false}", "hardened: true", false),
        ("hardened: true", "network: {isolate: false}", true),
    ] {
        let config =
            load(&format!("{MINIMAL}{in_super}    {own}\ndefaults: {{{defaults}}}")).unwrap();
        assert_eq!(config.pairs[0].policy.network.is_some(), is_isolated, "{own}, {defaults}");
    }
    let unclear = load(&format!("{MINIMAL}    hardened: true\n")).unwrap_err();
    assert!(unclear.contains(":9") && unclear.contains("network.controlPlane"), "{unclear}");
}

#[test]
fn a_pairs_name_stands_in_shared_settings_and_what_overlaps_is_named() {
    let shared = "defaults:\n  allow: {domains: ['{pair}.Apps.test']}\n  \
                  network: {controlPlane: [{namespace: 'of-{pair}', podLabels: {tenant: '{pair}'}}]}\n";
    let with_other = |allow: &str| {
        let other = format!("  - {{name: b, tenant: {{kubeconfig: b.kubeconfig}}, {allow}}}\n");
        load(&format!("{MINIMAL}{other}{shared}")).unwrap()
    };
    let config = with_other("");
    let acme = &config.pairs[0];
    assert_eq!(acme.allow.domains, ["acme.apps.test".into()].into());
    let place = &acme.policy.network.as_ref().unwrap().control_plane[0].place;
    let labels = [("tenant".into(), "acme".into())].into();
    assert_eq!(*place, crate::PeerLocation::Pods { namespace: "of-acme".into(), labels });
    assert_eq!(config.overlaps(), []);
    for wider in ["apps.test", "*"] {
        let config = with_other(&format!("allow: {{domains: ['{wider}']}}"));
        let said = format!("acme.apps.test in its allow.domains overlaps {wider} of the pair b");
        assert_eq!(config.overlaps(), [("acme", said)]);
    }
}

#[test]
fn of_kamajis_kubeconfigs_the_one_with_a_name_is_taken_and_none_with_a_proxy() {
    let config = load(&format!("{MINIMAL}discovery: [{{}}]")).unwrap();
    let discover = |entries: &[(&str, &str)]| {
        let entry = |(key, cluster): &(&str, &str)| {
            let kubeconfig = format!(
                "current-context: c\ncontexts: [{{name: c, context: {{cluster: c}}}}]\n\
                 clusters: [{{name: c, cluster: {{{cluster}}}}}]\n"
            );
            ((*key).into(), kubeconfig.into())
        };
        let data = entries.iter().map(entry).collect();
        let secret = KubeconfigSecret { namespace: "team", name: "b", labels: [].into(), data };
        config.discover(&config.discovery[0], &secret).map(|pair| pair.api_address.to_string())
    };
    let kamajis = [
        ("admin.conf", "server: 'https://10.96.0.7:6443'"),
        ("super-admin.svc", "server: 'https://b.team.svc:6443', proxy-url: ''"),
    ];
    assert_eq!(discover(&kamajis).unwrap(), "b.team.svc:6443");
    let proxied = [("value", "server: 'https://b.test', proxy-url: 'http://proxy.test'")];
    assert!(discover(&proxied).unwrap_err().contains("names a proxy"));
}

#[test]
fn a_secret_can_decline_heartbeats_unless_the_config_has_a_word_on_them() {
    for (defaults, label, expected) in [
        ("{}", "", true),
        ("{}", "false", false),
        ("{heartbeat: true}", "false", true),
        ("{heartbeat: false}", "true", false),
    ] {
        let config = load(&format!("{MINIMAL}discovery: [{{}}]\ndefaults: {defaults}")).unwrap();
        let secret = KubeconfigSecret {
            namespace: "team",
            name: "b",
            labels: [("tenancy.x-k8s.io/heartbeat".into(), label.into())].into(),
            data: [("value".into(), kubeconfig("b.test", "token: t").into())].into(),
        };
        let pair = config.discover(&config.discovery[0], &secret).unwrap();
        assert_eq!(pair.heartbeat, expected, "{defaults} {label}");
    }
}

#[test]
fn a_heartbeats_period_has_a_range() {
    let period = |text: &str| {
        let config = load(&format!("{MINIMAL}defaults: {{heartbeatPeriod: {text}}}"));
        config.map(|it| it.pairs[0].heartbeat_period.as_secs())
    };
    assert_eq!([period("null"), period("1m30s")], [Ok(10), Ok(90)]);
    for text in ["0", "999ms", "11m", "often"] {
        assert!(period(text).unwrap_err().contains("heartbeatPeriod"), "{text}");
    }
}

/// A file is refused in a way that names it, or loads.
#[test]
fn fuzz_config_file() {
    let folder = folder_of_kubeconfigs();
    bolero::check!(name = "config_file").with_iterations(0).for_each(|bytes: &[u8]| {
        let Ok(text) = str::from_utf8(bytes) else { return };
        // It may name no file outside the test's folder.
        if text.contains("..")
            || text.contains('\\')
            || text.split('/').rev().skip(1).any(|before| !before.ends_with(char::is_alphanumeric))
        {
            return;
        }
        if let Err(error) = load_in(&folder, text) {
            assert!(error.starts_with("sublet.yaml"), "{error}");
        }
    });
}

//! The keys that no pair may use without `allow.annotations`, and whether it is safe to go without
//! one (rule 13).

use super::{
    carrier::Carrier,
    pattern::{is_in, is_listed},
};

/// A copy that lacks one of these can do less, and is no more open.
const GRANTS: &[&str] = &[
    // A cloud identity.
    "eks.amazonaws.com/*",
    "iam.amazonaws.com/*",
    "iam.gke.io/*",
    "azure.workload.identity/*",
    "aadpodidbinding",
    "pod-identity.alibabacloud.com/*",
    "vault.hashicorp.com/*",
    // Devices that others use.
    "resource.kubernetes.io/admin-access",
    // Another network, or another pod's address.
    "*.cni.cncf.io/networks",
    "v1.multus-cni.io/*",
    "cni.projectcalico.org/*",
    // More hosts, or a second destination for requests.
    "external-dns.alpha.kubernetes.io/*hostname",
    "*/server-alias",
    "*/server-alias-regex",
    "*/redirect-from",
    "*/redirect-from-regex",
    "konghq.com/host-aliases",
    "nginx.ingress.kubernetes.io/mirror-*",
];

/// A copy in other namespaces, or from them. One key limits another, so those of one prefix go down
/// together or not at all.
const REPLICATORS: [&str; 3] =
    ["reflector.v1.k8s.emberstack.com/*", "replicator.v1.mittwald.de/*", "kubed.appscode.com/*"];

/// Configuration of a shared ingress controller. Any of it may be what keeps strangers out.
const CONFIGURATION: &[&str] = &[
    "*-snippet",
    "*-snippets",
    "*/auth-url",
    "nginx.ingress.kubernetes.io/*-secret",
    "alb.ingress.kubernetes.io/actions.*",
    "alb.ingress.kubernetes.io/conditions.*",
    "alb.ingress.kubernetes.io/group.*",
    "traefik.ingress.kubernetes.io/router.middlewares",
    "konghq.com/plugins",
    "konghq.com/snis",
    "haproxy-ingress.github.io/config-*",
    "ingress.kubernetes.io/config-*",
];

/// Only `hardened` leaves these off. They give an address, a name or a certificate.
const CONVENIENCES: &[&str] = &[
    "cert-manager.io/*",
    "acme.cert-manager.io/*",
    "external-dns.alpha.kubernetes.io/*",
    "kubernetes.io/tls-acme",
    "metallb.io/*",
    "metallb.universe.tf/*",
    "kube-vip.io/*",
    "lbipam.cilium.io/*",
    "io.cilium/lb-ipam-*",
    "service.alpha.openshift.io/serving-cert-*",
    "service.beta.openshift.io/serving-cert-*",
];

const INGRESS_CONTROLLERS: &[&str] = &[
    "ingress.kubernetes.io",
    "nginx.org",
    "nginx.com",
    "haproxy.org",
    "haproxy.com",
    "haproxy-ingress.github.io",
    "konghq.com",
    "projectcontour.io",
    "ingress.cilium.io",
    "apisix.apache.org",
    "pomerium.io",
    "zalando.org",
    "networking.gke.io",
    "router.openshift.io",
    "route.openshift.io",
];

/// A key that Sublet does not know is taken for a protection if its name has one of these words.
const PROTECTIVE_WORDS: &[&str] = &[
    "acl",
    "allow",
    "allowed",
    "allowlist",
    "auth",
    "blacklist",
    "blocklist",
    "cert",
    "cidrs",
    "deny",
    "denylist",
    "firewall",
    "internal",
    "jwt",
    "mtls",
    "oauth",
    "oauth2",
    "oidc",
    "private",
    "ranges",
    "scheme",
    "security",
    "ssl",
    "sso",
    "subnet",
    "subnets",
    "tls",
    "waf",
    "whitelist",
];

/// These can make a load balancer private, and their names do not say so.
const LOAD_BALANCER_TYPES: &[&str] = &[
    "*/address-pool",
    "*/loadBalancerIPs",
    "kube-vip.io/loadbalancerIPs",
    "lbipam.cilium.io/ips",
    "io.cilium/lb-ipam-ips",
    "networking.gke.io/load-balancer-type",
    "cloud.google.com/load-balancer-type",
    "service.beta.kubernetes.io/*-address-type",
];

/// A sandbox, a user namespace, or a mesh's access rules.
const RESTRICTIONS_OF_PODS: &[&str] = &[
    "io.kubernetes.cri.untrusted-workload",
    "io.kubernetes.cri-o.userns-mode",
    "config.linkerd.io/*-policy",
    "config.linkerd.io/proxy-require-*",
];

fn is_dispensable(key: &str) -> bool {
    [GRANTS, &REPLICATORS, CONVENIENCES].iter().any(|patterns| is_listed(patterns, key))
}

pub(crate) fn is_guarded(key: &str) -> bool {
    [GRANTS, &REPLICATORS, CONFIGURATION].iter().any(|patterns| is_listed(patterns, key))
}

/// The pattern of the keys that go with it, if it is a replicator's.
pub(super) fn replicator_of(key: &str) -> Option<&'static str> {
    REPLICATORS.into_iter().find(|all| super::pattern::matches(all, key))
}

/// Several ingress controllers read their settings from the backend's Service too.
pub(super) fn is_for_ingress(key: &str) -> bool {
    let key = &*super::pattern::with_plain_domain(key);
    is_listed(CONFIGURATION, key)
        || is_in(INGRESS_CONTROLLERS, key)
        || key.ends_with("cloud.google.com/backend-config")
}

/// Whether the key is known to keep someone out, or its name says so.
pub(super) fn protects(key: &str, carrier: Carrier) -> bool {
    let key = &*super::pattern::with_plain_domain(key);
    match carrier {
        Carrier::LoadBalancer if is_listed(LOAD_BALANCER_TYPES, key) => true,
        _ if is_dispensable(key) => false,
        Carrier::Namespace | Carrier::Other => false,
        Carrier::Pod => is_listed(RESTRICTIONS_OF_PODS, key) || has_protective_word(key),
        Carrier::Service if key.replace('-', "").contains("loadbalancer") => false,
        Carrier::Service | Carrier::LoadBalancer | Carrier::Ingress | Carrier::Route => {
            is_for_ingress(key) || has_protective_word(key)
        }
    }
}

/// Whether a copy without the annotation could be more open than one with it. Each cloud has its
/// own ways to make a load balancer private, so there any unknown one could.
pub(super) fn is_indispensable(annotation: &str, carrier: Carrier) -> bool {
    protects(annotation, carrier)
        || (carrier == Carrier::LoadBalancer && !is_dispensable(annotation))
}

fn has_protective_word(key: &str) -> bool {
    let name = key.rsplit('/').next().unwrap_or(key).to_ascii_lowercase();
    name.split(['-', '.', '_']).any(|word| PROTECTIVE_WORDS.contains(&word))
}

//! The keys that a hardened pair may use without `allow.annotations`.

use super::{
    carrier::Carrier,
    pattern::{is_in, is_listed},
};

/// They only describe an object.
const EVERYWHERE: &[&str] = &[
    "app.kubernetes.io/*",
    "kubernetes.io/description",
    "kubernetes.io/change-cause",
    "helm.sh/*",
    "meta.helm.sh/*",
    "argocd.argoproj.io/*",
    "helm.toolkit.fluxcd.io/*",
    "kustomize.toolkit.fluxcd.io/*",
    "applyset.kubernetes.io/*",
    "checksum/*",
    "sublet-withheld/*",
];

/// Policies and injectors in super select namespaces by plain labels too, such as `name`.
const ON_NAMESPACES: &[&str] = &[
    "app",
    "component",
    "description",
    "env",
    "environment",
    "owner",
    "project",
    "team",
    "tier",
    "version",
];

/// Each either concerns only the Service's own traffic, or narrows who can reach it.
const ON_SERVICES: &[&str] = &[
    "kubernetes.io/name",
    "prometheus.io/*",
    "statefulset.kubernetes.io/pod-name",
    "service.kubernetes.io/topology-*",
    "service.alpha.kubernetes.io/tolerate-unready-endpoints",
    "service.beta.kubernetes.io/load-balancer-source-ranges",
    "service.beta.kubernetes.io/aws-load-balancer-internal",
    "service.beta.kubernetes.io/aws-load-balancer-scheme",
    "service.beta.kubernetes.io/azure-load-balancer-internal",
    "networking.gke.io/load-balancer-type",
    "cloud.google.com/load-balancer-type",
    "traefik.ingress.kubernetes.io/service.serversscheme",
    "traefik.ingress.kubernetes.io/service.sticky.*",
];

const ON_INGRESSES: &[&str] = &[
    "kubernetes.io/ingress.class",
    "kubernetes.io/ingress.allow-http",
    "traefik.ingress.kubernetes.io/router.tls",
    "haproxy.org/ssl-redirect",
    "haproxy.org/allow-list",
    "haproxy.org/deny-list",
    "konghq.com/strip-path",
    "konghq.com/protocols",
];

const INGRESS_NGINX: &str = "nginx.ingress.kubernetes.io/";
const OF_INGRESS_NGINX: &[&str] = &[
    "*-source-range",
    "*ssl-redirect",
    "affinity*",
    "app-root",
    "auth-method",
    "auth-realm",
    "auth-response-headers",
    "auth-secret-type",
    "auth-signin*",
    "auth-tls-verify-*",
    "auth-type",
    "backend-protocol",
    "canary*",
    "client-body-buffer-size",
    "cors-*",
    "enable-cors",
    "limit-*",
    "proxy-*-timeout",
    "proxy-body-size",
    "proxy-buffer*",
    "proxy-request-buffering",
    "rewrite-target",
    "session-cookie-*",
    "use-regex",
];

/// Of a pod's keys, only those of nodes, networks, runtimes, meshes and clouds are in question.
const INFRASTRUCTURE: &[&str] = &[
    "kubernetes.io",
    "k8s.io",
    "x-k8s.io",
    "cncf.io",
    "antrea.io",
    "cilium.io",
    "kube-router.io",
    "ovn.org",
    "projectcalico.org",
    "spidernet.io",
    "istio.io",
    "kuma.io",
    "linkerd.io",
    "spiffe.io",
    "hashicorp.com",
    "alibabacloud.com",
    "aliyun.com",
    "amazonaws.com",
    "k8s.aws",
    "azure.com",
    "gke.io",
    "google.com",
    "cattle.io",
    "openshift.io",
    "crio.io",
    "cri-o.io",
    "nri.io",
    "karpenter.sh",
    "nvidia.com",
];
/// Some write their domain backward.
const REVERSED_INFRASTRUCTURE: &[&str] = &[
    "io.cilium*",
    "io.containerd.*",
    "io.containers.*",
    "io.katacontainers.*",
    "io.kubernetes.*",
    "dev.gvisor.*",
    "org.systemd.*",
    "run.oci.*",
];

/// What stock controllers put on pods, and what only restricts one.
const ON_PODS: &[&str] = &[
    "apps.kubernetes.io/*",
    "batch.kubernetes.io/*",
    "controller.kubernetes.io/*",
    "kubectl.kubernetes.io/*",
    "statefulset.kubernetes.io/*",
    "topology.kubernetes.io/*",
    "kubernetes.io/limit-ranger",
    "kubernetes.io/*-bandwidth",
    "container.apparmor.security.beta.kubernetes.io/*",
    "container.seccomp.security.alpha.kubernetes.io/*",
    "seccomp.security.alpha.kubernetes.io/pod",
];

pub(super) fn is_harmless(key: &str, carrier: Carrier) -> bool {
    let is_plain = !key.contains(['/', '.']);
    let is_of_nginx =
        || key.strip_prefix(INGRESS_NGINX).is_some_and(|name| is_listed(OF_INGRESS_NGINX, name));
    let is_of_infrastructure =
        || is_in(INFRASTRUCTURE, key) || is_listed(REVERSED_INFRASTRUCTURE, key);
    match carrier {
        _ if is_listed(EVERYWHERE, key) => true,
        Carrier::Namespace => ON_NAMESPACES.contains(&key),
        Carrier::Service | Carrier::LoadBalancer => is_plain || is_listed(ON_SERVICES, key),
        Carrier::Ingress => is_plain || is_listed(ON_INGRESSES, key) || is_of_nginx(),
        Carrier::Pod => !is_of_infrastructure() || is_listed(ON_PODS, key),
        Carrier::Route | Carrier::Other => true,
    }
}

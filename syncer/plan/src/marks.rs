//! The labels, annotations and finalizers that the syncer stores. Each is a released format.

use serde_json::{Map, Value};
use sublet_config::PairKey;

use crate::json::{at, entries};

pub(crate) const DOMAIN: &str = "tenancy.x-k8s.io";

// On every copy.
pub const CLUSTER: &str = "tenancy.x-k8s.io/cluster";
pub(crate) const NAMESPACE: &str = "tenancy.x-k8s.io/namespace";
pub const UID: &str = "tenancy.x-k8s.io/uid";
/// The original's resourceVersion when the copy was last written.
pub const VERSION: &str = "tenancy.x-k8s.io/version";
/// The record of the paths that were last sent.
pub(crate) const SENT: &str = "tenancy.x-k8s.io/sent";
/// On what Sublet generates: the name of what it is for.
pub const OWNER: &str = "tenancy.x-k8s.io/owner";
/// On a custom resource's copy: the hosts that it names, with commas between.
pub(crate) const HOSTS: &str = "tenancy.x-k8s.io/hosts";

// On a pod's copy.
/// A record of the names of the containers that it was made with. Any other is super's.
pub(crate) const CONTAINERS: &str = "tenancy.x-k8s.io/containers";
/// A digest of the settings that it was checked against.
pub(crate) const GUARDS: &str = "tenancy.x-k8s.io/guards";
/// The fields that name a class which was public when it was made, with commas between.
pub(crate) const PUBLIC_CLASSES: &str = "tenancy.x-k8s.io/public-classes";
/// The node that it must run on, as its original had one.
pub(crate) const MADE_FOR_NODE: &str = "tenancy.x-k8s.io/node";
/// A digest of its choice of nodes, if the tenant's marks on nodes have a part in that.
pub(crate) const STEERING: &str = "tenancy.x-k8s.io/steering";
/// A label: the UID of its original's controller, by which replicas are spread.
pub(crate) const REPLICA_OF: &str = "tenancy.x-k8s.io/replica-of";
/// A label: its node has been cordoned for so long that no budget of a hardened pair counts it.
pub(crate) const OVERDUE: &str = "tenancy.x-k8s.io/overdue";
/// The kind of the original's controller, where that matters in super.
pub(crate) const CONTROLLER: &str = "tenancy.x-k8s.io/controller";
/// `<the copy's generation when images were last sent>/<record of values>`.
pub(crate) const SENT_SPEC: &str = "tenancy.x-k8s.io/sent-spec";
/// Tells `sublet dns` of a cluster domain that is not the usual one.
pub(crate) const CLUSTER_DOMAIN: &str = "tenancy.x-k8s.io/domain";
/// Labels: `true` if one of the tenant's policies selects the pod in that direction.
pub(crate) const OWN_INGRESS: &str = "tenancy.x-k8s.io/own-ingress";
pub(crate) const OWN_EGRESS: &str = "tenancy.x-k8s.io/own-egress";
/// A variable of each ephemeral container that Sublet adds. The write that adds one can change
/// nothing else.
pub const TENANTS_CONTAINER: &str = "SUBLET_TENANT_CONTAINER";
/// The readiness gates whose conditions came from the tenant, with commas between.
pub(crate) const SENT_GATES: &str = "tenancy.x-k8s.io/sent-gates";
/// Its `hostnameOverride` is Sublet's, and of no use unless super stores it.
pub(crate) const OWN_NAME: &str = "tenancy.x-k8s.io/own-name";
/// On its token Secret.
pub(crate) const RENEW_AT: &str = "tenancy.x-k8s.io/renew-at";
/// Likewise: when the first of its tokens really expires.
pub(crate) const EXPIRES_AT: &str = "tenancy.x-k8s.io/expires-at";

/// On a claim's copy: the node that the tenant's scheduler selected, when that was sent.
pub(crate) const SELECTED_NODE: &str = "tenancy.x-k8s.io/selected-node";

// On a Service in super.
/// The original's node ports when they were last asked for, with commas between.
pub(crate) const ASKED_NODE_PORTS: &str = "tenancy.x-k8s.io/node-ports";
/// It is a reservation, and no copy: the `namespace/name` of the Service that it is for.
pub(crate) const RESERVED_FOR: &str = "tenancy.x-k8s.io/reserved-for";
pub(crate) const RESERVED_AT: &str = "tenancy.x-k8s.io/reserved-at";
/// On a reservation for an edit, which adds no Service.
pub(crate) const RESERVED_FOR_EDIT: &str = "tenancy.x-k8s.io/reserved-for-edit";
/// On a reservation that holds nothing: what its Service's copy may ask for, with commas between.
pub(crate) const HAD: &str = "tenancy.x-k8s.io/had";
/// On the copy of `default/kubernetes`, for `sublet dns`: the names that no copy has, as JSON.
pub(crate) const NAMES: &str = "tenancy.x-k8s.io/names";

// In the tenant.
/// On a pod: super chose its node, and the tenant did not.
pub(crate) const BOUND: &str = "tenancy.x-k8s.io/bound";
/// On a pod that got its node in the tenant: `author` or `scheduler`.
pub(crate) const NODE_CHOSEN_BY: &str = "tenancy.x-k8s.io/node-chosen-by";
pub const CLAIM_FINALIZER: &str = "tenancy.x-k8s.io/claim-copy";
pub(crate) const STAND_IN_DRIVER: &str = "sublet.tenancy.x-k8s.io";
/// On the namespace `default`: a line for each of the pair's limits, with its use.
pub const QUOTA: &str = "tenancy.x-k8s.io/quota";
pub(crate) const VIRTUAL_NODE: &str = "tenancy.x-k8s.io/virtualnode";
/// On a virtual node: it is shown for `nodes.atLeast`.
pub(crate) const CHOSEN: &str = "tenancy.x-k8s.io/chosen";
/// The extended resources that came from the real node, with commas between.
pub(crate) const SHOWN_RESOURCES: &str = "tenancy.x-k8s.io/resources";
/// The taints that came from the real node, as `key:effect`, with commas between.
pub(crate) const SHOWN_TAINTS: &str = "tenancy.x-k8s.io/taints";
/// A taint on a virtual node: no new pod of the pair's can run on the real one.
pub(crate) const OUTSIDE_POOL: &str = "tenancy.x-k8s.io/outside-pool";
pub(crate) const REAL_ADDRESS: &str = "transparency.tenancy.x-k8s.io/clusterIP";
/// Such as `80/TCP=31080,53/UDP=31053`.
pub(crate) const REAL_NODE_PORTS: &str = "transparency.tenancy.x-k8s.io/nodePorts";
/// What a Service asked for and what it has instead, such as `30007=31080`, with commas between.
pub(crate) const REPLACED: &str = "transparency.tenancy.x-k8s.io/replaced";
/// On a Service that names a `loadBalancerClass`: its status is super's.
pub(crate) const SUPERS_BALANCER: &str = "transparency.tenancy.x-k8s.io/loadBalancer";

// On the records of rule 8.
pub(crate) const SUPER_UID: &str = "tenancy.x-k8s.io/super-uid";
pub(crate) const PAIR_KEY: &str = "tenancy.x-k8s.io/pair-key";
/// `sublet purge` has begun.
pub const PURGING: &str = "tenancy.x-k8s.io/purging";

// Written by others.
/// Sublet sets it on the copies of namespaces.
pub const POD_SECURITY: &str = "pod-security.kubernetes.io/enforce";
/// On one of super's objects: every tenant is offered it.
pub const PUBLIC: &str = "tenancy.x-k8s.io/super.public";
/// The VirtualCluster syncer put these on a tenant's control plane and on its pods' tokens, which
/// are no copies.
pub(crate) const ROOT: &str = "tenancy.x-k8s.io/vcrootns";
pub(crate) const GENERATED_TOKEN: &str = "tenancy.x-k8s.io/secret.UID";

/// The labels by which Argo CD takes an object anywhere for an application's.
const ARGO_TRACKING_LABELS: [&str; 2] =
    ["app.kubernetes.io/instance", "argocd.argoproj.io/instance"];

/// Keys that describe the original alone.
const STAY_IN_TENANT: [&str; 2] =
    ["kubectl.kubernetes.io/last-applied-configuration", "kubernetes.io/config.mirror"];

pub fn is_sublets(key: &str) -> bool {
    let prefix = key.split_once('/').and_then(|(prefix, _)| prefix.strip_suffix(DOMAIN));
    prefix.is_some_and(|subdomain| subdomain.is_empty() || subdomain.ends_with('.'))
}

pub(crate) fn goes_down(key: &str) -> bool {
    !is_sublets(key) && !STAY_IN_TENANT.contains(&key)
}

/// An original's labels and annotations as its copy has them. Owner references and finalizers stay
/// behind.
pub(crate) fn metadata_of(original: &Value) -> Value {
    let carried = |field: &str| -> Map<_, _> {
        let all = entries(&original["metadata"][field]);
        all.filter(|(key, _)| goes_down(key))
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect()
    };
    // A server stores an empty map as none, which would be a difference for ever.
    let maps = ["labels", "annotations"].into_iter().map(|field| (field, carried(field)));
    maps.filter(|(_, map)| !map.is_empty()).collect()
}

pub fn annotate(object: &mut Value, key: &str, value: impl Into<Value>) {
    *at(object, &["metadata", "annotations", key]) = value.into();
}

pub fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str()
}

pub fn stamp(copy: &mut Value, cluster: &str, namespace: &str, uid: &str) {
    *at(copy, &["metadata", "labels", CLUSTER]) = cluster.into();
    for (key, value) in [(CLUSTER, cluster), (NAMESPACE, namespace), (UID, uid)] {
        annotate(copy, key, value);
    }
}

/// Keeps an Argo CD in super from pruning a copy for a label that its tenant chose.
pub(crate) fn prevent_pruning(copy: &mut Value) {
    if ARGO_TRACKING_LABELS.iter().any(|key| copy["metadata"]["labels"].get(key).is_some()) {
        annotate(copy, "argocd.argoproj.io/compare-options", "IgnoreExtraneous");
        annotate(copy, "argocd.argoproj.io/sync-options", "Prune=false,Delete=false");
    }
}

/// Whether an object in super is any pair's copy.
pub fn is_copy(object: &Value) -> bool {
    annotation(object, CLUSTER).is_some()
        && annotation(object, UID).is_some()
        && annotation(object, ROOT).is_none()
}

/// Whether `copy` is marked as the copy of this pair's `original`.
pub fn is_copy_of(copy: &Value, original: &Value, pair: &PairKey) -> bool {
    let of_original = |field: &str| original["metadata"][field].as_str();
    [
        (CLUSTER, Some(pair.as_str())),
        (NAMESPACE, of_original("namespace")),
        (UID, of_original("uid")),
    ]
    .into_iter()
    .all(|(key, expected)| expected.is_some() && annotation(copy, key) == expected)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_copy_is_an_originals_only_with_all_three_marks() {
        let pair = PairKey::chosen("acme");
        let original = json!({"metadata": {"namespace": "shop", "uid": "1"}});
        for (cluster, namespace, uid, expected) in [
            ("acme", "shop", "1", true),
            ("globex", "shop", "1", false),
            ("acme", "bank", "1", false),
            ("acme", "shop", "2", false),
        ] {
            let mut copy = json!({});
            stamp(&mut copy, cluster, namespace, uid);
            assert_eq!(is_copy_of(&copy, &original, &pair), expected, "{copy}");
        }
        assert!(!is_copy_of(
            &json!({"metadata": {"annotations": {CLUSTER: "acme"}}}),
            &json!({}),
            &pair
        ));
    }

    #[test]
    fn only_sublets_own_domain_is_left_off() {
        for (key, goes) in [
            ("app.kubernetes.io/name", true),
            ("multitenancy.x-k8s.io/x", true),
            ("tenancy.x-k8s.io", true),
            ("tenancy.x-k8s.io/uid", false),
            ("transparency.tenancy.x-k8s.io/clusterIP", false),
            ("kubectl.kubernetes.io/last-applied-configuration", false),
        ] {
            assert_eq!(goes_down(key), goes, "{key}");
        }
    }
}

//! The kinds that the life cycle and the campaign put through their paces. Another kind is one more
//! row.

use std::sync::LazyLock;

use base64::{Engine, prelude::BASE64_STANDARD};

use super::replies;
use crate::harness::*;

pub(super) struct Sample {
    /// As the lab's client writes it: empty, or such as `apps:`.
    group: &'static str,
    pub plural: &'static str,
    /// A new object of this name.
    make: fn(&str) -> Value,
    /// A merge patch, which differs for each number.
    pub edit: fn(u32) -> Value,
    /// JSON pointers to what the tenant writes, which must come to be the same in the copy.
    pub intent: &'static [&'static str],
    /// A status that a controller in super gives the copy, which differs for each number.
    pub status: Option<fn(u32) -> Value>,
    /// Like `intent`, for what super writes.
    outcome: &'static [&'static str],
    /// Where the original is told of something, and where the copy has that.
    told: Option<[&'static str; 2]>,
    /// The original's `status.phase` at rest.
    phase: Option<&'static str>,
    /// Where it has something that only the [`loose`] settings allow.
    pub granted: Option<&'static str>,
    /// Both clusters' controllers delete it with the Service of its name.
    pub follows_service: bool,
}

const PLAIN: Sample = Sample {
    group: "",
    plural: "",
    make: |name| json!({"metadata": {"name": name}}),
    edit: |n| json!({"metadata": {"labels": {"edit": n.to_string()}}}),
    intent: &["/metadata/labels/edit"],
    status: None,
    outcome: &[],
    told: None,
    phase: None,
    granted: None,
    follows_service: false,
};

pub(super) const CONFIG_MAP: Sample = Sample {
    plural: "configmaps",
    edit: |n| json!({"data": {"key": n.to_string()}}),
    intent: &["/data"],
    ..PLAIN
};

pub(super) const CLAIM: Sample = Sample {
    plural: CLAIMS,
    make: |name| claim(name, json!({"storageClassName": "standard"})),
    edit: |n| json!({"spec": {"resources": {"requests": {"storage": format!("{}Gi", n + 1)}}}}),
    intent: &["/spec/resources"],
    outcome: &["/status/phase", "/status/capacity", "/status/conditions"],
    phase: Some("Bound"),
    ..PLAIN
};

/// It uses the claim and the ConfigMap that have its name. One is [`STEERED`].
pub(super) const POD: Sample = Sample {
    plural: "pods",
    make: |name| {
        let config = json!({"name": "config", "configMap": {"name": name, "optional": true}});
        let data = json!({"name": "data", "persistentVolumeClaim": {"claimName": name}});
        let selector = (name == STEERED).then(|| json!({OWN_LABEL: "yes"}));
        pod(name, json!({"volumes": [config, data], "nodeSelector": selector}))
    },
    // Not a container's whole status, of which an older server drops a part.
    outcome: &[
        "/spec/nodeName",
        "/status/phase",
        "/status/podIP",
        "/status/containerStatuses/0/image",
        "/status/containerStatuses/0/ready",
        "/status/containerStatuses/0/restartCount",
        "/status/containerStatuses/0/state",
    ],
    phase: Some("Running"),
    ..PLAIN
};

pub(super) const SERVICE: Sample = Sample {
    plural: "services",
    make: |name| {
        let spec = json!({"ports": [{"port": 80}], "externalIPs": ["192.0.2.1"]});
        json!({"metadata": {"name": name}, "spec": spec})
    },
    edit: |n| json!({"spec": {"ports": [{"port": 100 + n % 60_000}]}}),
    intent: &["/spec/ports"],
    told: Some([
        "/metadata/annotations/transparency.tenancy.x-k8s.io~1clusterIP",
        "/spec/clusterIP",
    ]),
    granted: Some("/spec/externalIPs"),
    ..PLAIN
};

/// It has a login, without which it may have no copy.
pub(super) const INGRESS: Sample = Sample {
    group: "networking.k8s.io:",
    plural: "ingresses",
    make: |name| {
        let metadata = json!({"name": name, "annotations": {LOGIN: "https://login.example.test"}});
        json!({"metadata": metadata, "spec": {"ingressClassName": CLASS, "rules": rules(0)}})
    },
    edit: |n| json!({"spec": {"rules": rules(n)}}),
    intent: &["/spec/rules"],
    status: Some(|n| json!({"loadBalancer": {"ingress": [{"ip": outside_address(n)}]}})),
    outcome: &["/status/loadBalancer"],
    granted: Some("/metadata/annotations/nginx.ingress.kubernetes.io~1auth-url"),
    ..PLAIN
};

/// A custom kind, which asks for [a reply](replies).
const GADGET: Sample = Sample {
    group: "lab.sublet.test:",
    plural: "gadgets",
    make: |name| {
        let spec = json!({"secretName": replies::name_for(name)});
        json!({"apiVersion": "lab.sublet.test/v1", "kind": "Gadget", "metadata": {"name": name}, "spec": spec})
    },
    edit: |n| json!({"spec": {"size": n}}),
    intent: &["/spec"],
    status: Some(|n| json!({"size": n})),
    outcome: &["/status"],
    ..PLAIN
};

const DEVICE_CLAIM: Sample = Sample {
    group: "resource.k8s.io:",
    plural: "resourceclaims",
    make: |name| {
        let request = json!({"name": "gpu", "exactly": {"deviceClassName": CLASS}});
        json!({"metadata": {"name": name}, "spec": {"devices": {"requests": [request]}}})
    },
    ..PLAIN
};

fn rules(number: u32) -> Value {
    let backend = json!({"service": {"name": "web", "port": {"number": 80}}});
    let path = json!({"path": format!("/{number}"), "pathType": "Prefix", "backend": backend});
    json!([{"host": "www.storm.test", "http": {"paths": [path]}}])
}

fn outside_address(number: u32) -> String {
    format!("198.51.100.{}", 1 + number % 250)
}

fn subsets(number: u32) -> Value {
    json!([{"addresses": [{"ip": outside_address(number)}], "ports": [{"port": 80}]}])
}

/// Those that both clusters have. Each may use those before it.
pub(super) static SAMPLES: LazyLock<Vec<Sample>> =
    LazyLock::new(|| EVERYWHERE.into_iter().chain(has_devices().then_some(DEVICE_CLAIM)).collect());

pub(super) fn has_devices() -> bool {
    has("resource.k8s.io/v1", &["tenant", "super"])
}

const EVERYWHERE: [Sample; 12] = [
    CONFIG_MAP,
    Sample {
        plural: "secrets",
        edit: |n| json!({"data": {"key": BASE64_STANDARD.encode(n.to_string())}}),
        intent: &["/data"],
        ..PLAIN
    },
    Sample {
        plural: "serviceaccounts",
        make: |name| json!({"metadata": {"name": name, "annotations": {CLOUD_ROLE: "storm"}}}),
        granted: Some("/metadata/annotations/eks.amazonaws.com~1role-arn"),
        ..PLAIN
    },
    SERVICE,
    Sample {
        group: "discovery.k8s.io:",
        plural: "endpointslices",
        make: |name| {
            let endpoints = json!([{"addresses": [outside_address(0)]}]);
            json!({"metadata": {"name": name}, "addressType": "IPv4", "endpoints": endpoints})
        },
        edit: |n| json!({"endpoints": [{"addresses": [outside_address(n)]}]}),
        intent: &["/endpoints"],
        ..PLAIN
    },
    INGRESS,
    Sample {
        group: "networking.k8s.io:",
        plural: "networkpolicies",
        edit: |n| json!({"spec": {"podSelector": {"matchLabels": {"edit": n.to_string()}}}}),
        intent: &["/spec/podSelector"],
        ..PLAIN
    },
    Sample {
        group: "policy:",
        plural: "poddisruptionbudgets",
        make: |name| json!({"metadata": {"name": name}, "spec": {"minAvailable": 0}}),
        edit: |n| json!({"spec": {"minAvailable": n}}),
        intent: &["/spec/minAvailable"],
        ..PLAIN
    },
    GADGET,
    CLAIM,
    POD,
    Sample {
        plural: "endpoints",
        make: |name| json!({"metadata": {"name": name}, "subsets": subsets(0)}),
        edit: |n| json!({"subsets": subsets(n)}),
        intent: &["/subsets"],
        follows_service: true,
        ..PLAIN
    },
];

/// The name of the public ingress class, and of the device class.
pub(super) const CLASS: &str = "storm";
const LOGIN: &str = "nginx.ingress.kubernetes.io/auth-url";
const CLOUD_ROLE: &str = "eks.amazonaws.com/role-arn";
/// What the name of every sample starts with. A number follows.
pub(super) const PREFIX: &str = "sample-";
/// The pod of this name runs only on a node that the tenant has given [`OWN_LABEL`].
pub(super) const STEERED: &str = "sample-3";
pub(super) const OWN_LABEL: &str = "fast";

/// The `allow` under which every sample goes down whole.
pub(super) fn loose() -> Value {
    json!({"domains": ["storm.test"], "externalIPs": ["192.0.2.0/24"], "annotations": [LOGIN, CLOUD_ROLE]})
}

/// The `allow` under which nothing that is `granted` does.
pub(super) fn strict() -> Value {
    json!({"domains": loose()["domains"]})
}

pub(super) fn with_grants() -> impl Iterator<Item = &'static Sample> {
    SAMPLES.iter().filter(|sample| sample.granted.is_some())
}

/// Whether no copy in the namespace has what only the loose settings allow.
pub(super) fn has_no_grants(space: &Space) -> Result<()> {
    for sample in &*SAMPLES {
        let Some(granted) = sample.granted else { continue };
        let mut copies = sample.list(&space.super_, &space.copy_name)?;
        copies.retain(|copy| copy.pointer(granted).is_some() && !is_terminating(copy));
        ensure!(copies.is_empty(), "{granted} is left on {}", copies[0]["metadata"]);
    }
    Ok(())
}

/// Controllers name their slices after a sample, too.
pub(super) fn is_sample(object: &Value) -> bool {
    name_of(object).strip_prefix(PREFIX).is_some_and(|number| number.parse::<u32>().is_ok())
}

pub(super) fn is_terminating(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

pub(super) fn marked_uid(copy: &Value) -> &str {
    copy["metadata"]["annotations"][UID_MARK].as_str().unwrap_or_default()
}

pub(super) fn fields(object: &Value, pointers: &[&str]) -> Value {
    pointers.iter().map(|pointer| object.pointer(pointer).cloned().unwrap_or_default()).collect()
}

impl Sample {
    /// An empty `namespace` means all.
    pub(super) fn collection(&self, namespace: &str) -> String {
        format!("{}{namespace}/{}", self.group, self.plural)
    }

    pub(super) fn path(&self, namespace: &str, name: &str) -> String {
        format!("{}/{name}", self.collection(namespace))
    }

    pub(super) fn create(&self, api: &Api, namespace: &str, name: &str) -> Result<Value> {
        api.create(&self.collection(namespace), &(self.make)(name))
    }

    /// Writes the copy's status, if a controller in super would.
    pub(super) fn report(&self, space: &Space, name: &str, number: u32) -> Result<()> {
        let status = self.status.context("no controller writes its status")?(number);
        let path = format!("{}/status", self.path(&space.copy_name, name));
        space.super_.merge(&path, &json!({"status": status})).map(drop)
    }

    pub(super) fn list(&self, api: &Api, namespace: &str) -> Result<Vec<Value>> {
        Ok(api.list(&self.collection(namespace))?.into_iter().filter(is_sample).collect())
    }

    /// Whether the originals and the copies match one to one, and are at rest. Returns the
    /// originals.
    fn has_converged(&self, space: &Space) -> Result<Vec<Value>> {
        let originals = self.list(&space.tenant, &space.name)?;
        let copies = self.list(&space.super_, &space.copy_name)?;
        let view = |object: &Value, uid: &str, side: usize| {
            let told = self.told.and_then(|pointers| object.pointer(pointers[side]));
            json!([
                name_of(object),
                uid,
                fields(object, self.intent),
                fields(object, self.outcome),
                fields(object, self.granted.as_slice()),
                told
            ])
        };
        same(
            &copies.iter().map(|copy| view(copy, marked_uid(copy), 1)).collect::<Value>(),
            &originals.iter().map(|original| view(original, uid(original), 0)).collect::<Value>(),
        )?;
        for object in originals.iter().chain(&copies) {
            ensure!(!is_terminating(object), "{} is terminating", object["metadata"]);
            same(&object["status"]["phase"].as_str(), &self.phase)?;
            if self.plural == CLAIMS {
                same(&object["status"]["capacity"], &object["spec"]["resources"]["requests"])?;
            }
        }
        Ok(originals)
    }
}

/// Whether a namespace, which need not exist, and all in it are at rest.
pub(super) fn has_converged(space: &Space) -> Result<()> {
    let original = space.tenant.find(&format!("/namespaces/{}", space.name))?;
    let copy = space.super_.find(&format!("/namespaces/{}", space.copy_name))?;
    same(&copy.as_ref().map(marked_uid), &original.as_ref().map(uid)).context("the namespace")?;
    ensure!(!original.iter().chain(&copy).any(is_terminating), "the namespace is terminating");
    for sample in &*SAMPLES {
        let originals =
            sample.has_converged(space).with_context(|| sample.collection(&space.name))?;
        if sample.plural == POD.plural {
            let mut secrets = space.super_.list(&space.down("secrets"))?;
            secrets.retain(|secret| name_of(secret).starts_with("sublet-token-"));
            same(&secrets.len(), &originals.len()).context("token Secrets")?;
        }
        if sample.plural == GADGET.plural {
            replies::have_converged(space, &originals)?;
        }
    }
    Ok(())
}

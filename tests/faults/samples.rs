//! The kinds that the life cycle and the campaign put through their paces. Another kind is one more
//! row.

use base64::{Engine, prelude::BASE64_STANDARD};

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
    /// Likewise what super writes.
    outcome: &'static [&'static str],
    /// Where the original is told of something, and where the copy has that.
    told: Option<[&'static str; 2]>,
    /// The original's `status.phase` at rest.
    phase: Option<&'static str>,
}

const PLAIN: Sample = Sample {
    group: "",
    plural: "",
    make: |name| json!({"metadata": {"name": name}}),
    edit: |n| json!({"metadata": {"labels": {"edit": n.to_string()}}}),
    intent: &["/metadata/labels/edit"],
    outcome: &[],
    told: None,
    phase: None,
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

/// It uses the claim and the ConfigMap that have its name.
pub(super) const POD: Sample = Sample {
    plural: "pods",
    make: |name| {
        let config = json!({"name": "config", "configMap": {"name": name, "optional": true}});
        pod(
            name,
            json!({"volumes": [config, {"name": "data", "persistentVolumeClaim": {"claimName": name}}]}),
        )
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

/// Each may use those before it.
pub(super) const SAMPLES: [Sample; 6] = [
    CONFIG_MAP,
    Sample {
        plural: "secrets",
        edit: |n| json!({"data": {"key": BASE64_STANDARD.encode(n.to_string())}}),
        intent: &["/data"],
        ..PLAIN
    },
    Sample {
        plural: "services",
        make: |name| json!({"metadata": {"name": name}, "spec": {"ports": [{"port": 80}]}}),
        edit: |n| json!({"spec": {"ports": [{"port": 100 + n % 60_000}]}}),
        intent: &["/spec/ports"],
        told: Some([
            "/metadata/annotations/transparency.tenancy.x-k8s.io~1clusterIP",
            "/spec/clusterIP",
        ]),
        ..PLAIN
    },
    Sample {
        group: "lab.sublet.test:",
        plural: "gadgets",
        make: |name| json!({"apiVersion": "lab.sublet.test/v1", "kind": "Gadget", "metadata": {"name": name}}),
        edit: |n| json!({"spec": {"size": n}}),
        intent: &["/spec"],
        ..PLAIN
    },
    CLAIM,
    POD,
];

/// A running rig that syncs every sample, the custom one by its config alone.
pub(super) fn rig(period: &'static str) -> Rig {
    // With none to spare, a node comes and goes with its pod.
    let pair = json!({
        "customResources": [{"group": "lab.sublet.test", "kind": "Gadget"}],
        "nodes": {"atLeast": 0},
    });
    let mut rig = Rig::new(Setup { period, pair, ..Setup::default() });
    for api in [&rig.tenant.api, &rig.super_.plane.api] {
        ensure_created(
            api,
            DEFINITIONS,
            &definition("lab.sublet.test", "Gadget", "gadgets", "Namespaced", &["v1"]),
        );
        eventually("the custom kind", || api.list("lab.sublet.test:/gadgets"));
    }
    rig.grant_for_config();
    rig.run();
    rig
}

/// What the name of every sample starts with.
pub(super) const PREFIX: &str = "sample-";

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

    pub(super) fn list(&self, api: &Api, namespace: &str) -> Result<Vec<Value>> {
        Ok(api
            .list(&self.collection(namespace))?
            .into_iter()
            .filter(|o| name_of(o).starts_with(PREFIX))
            .collect())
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
    for sample in &SAMPLES {
        let originals =
            sample.has_converged(space).with_context(|| sample.collection(&space.name))?;
        if sample.plural == POD.plural {
            let mut secrets = space.super_.list(&space.down("secrets"))?;
            secrets.retain(|secret| name_of(secret).starts_with("sublet-token-"));
            same(&secrets.len(), &originals.len()).context("token Secrets")?;
        }
    }
    Ok(())
}

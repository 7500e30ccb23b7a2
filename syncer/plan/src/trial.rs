//! What `sublet check` sends as dry runs, to learn whether a pair could run a pod.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use sublet_cluster::{Key, Verb, Write};

use crate::{
    Settings,
    guards::{limits, patches, placement},
    json::set,
    kinds::namespace,
    marks,
    resources::{NAMESPACES, PODS, SERVICES},
};

const NAME: &str = "sublet-check";
const NO_UID: &str = "00000000-0000-0000-0000-000000000000";
const ANSWERED: &str = "tenancy.x-k8s.io/answered";

/// The copy of a new namespace.
pub fn namespace(settings: &Settings) -> Write {
    let mut original = json!({"metadata": {"name": NAME}});
    patches::force(&mut original, "Namespace", &settings.kinds.patches);
    let mut copy = namespace::content(&original, settings);
    marks::stamp(&mut copy, settings.key.as_str(), NAME, NO_UID);
    let key = settings.namespace_key(NAME);
    Write { resource: NAMESPACES.clone(), key, verb: Verb::Create(copy) }
}

/// The copies of two pods that every Pod Security level allows. Super may want resources or not,
/// so it need take only one.
pub fn pods(settings: &Settings, image: &str) -> [Write; 2] {
    let modest = json!({"cpu": "100m", "memory": "128Mi"});
    [json!({}), json!({"requests": modest, "limits": modest})]
        .map(|resources| pod(settings, image, &resources))
}

fn pod(settings: &Settings, image: &str, resources: &Value) -> Write {
    let confined = json!({
        "allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]},
        "readOnlyRootFilesystem": true, "runAsNonRoot": true,
        "seccompProfile": {"type": "RuntimeDefault"},
    });
    let container =
        json!({"name": NAME, "image": image, "resources": resources, "securityContext": confined});
    let spec = json!({"containers": [container], "automountServiceAccountToken": false});
    let mut pod = json!({"metadata": {"name": NAME}, "spec": spec});
    patches::force(&mut pod, "Pod", &settings.kinds.patches);
    let spec = &mut pod["spec"];
    placement::place(spec, settings, &[].into());
    set(spec, "priorityClassName", settings.policy.priority_class.as_deref());
    // What it then still lacks is the pod's fault, and not super's.
    let _ = limits::apply(spec, &settings.policy);
    marks::stamp(&mut pod, settings.key.as_str(), "default", NO_UID);
    let key = Key::new(&settings.key.namespace("default"), NAME);
    Write { resource: PODS.clone(), key, verb: Verb::Create(pod) }
}

/// A Service in the tenant, which the webhook marks if the tenant's API server reaches it.
pub fn service() -> Write {
    let service = json!({"spec": {"clusterIP": "None"}});
    Write {
        resource: SERVICES.clone(),
        key: Key::new("default", NAME),
        verb: Verb::Create(service),
    }
}

/// The webhook's response, if it is asked about that Service.
pub fn answer(request: &Value) -> Option<Value> {
    if request["dryRun"] != true || request["name"] != NAME {
        return None;
    }
    let mark = json!({"op": "add", "path": "/metadata/annotations", "value": {ANSWERED: "true"}});
    let patch = BASE64_STANDARD.encode(json!([mark]).to_string());
    Some(json!({"patchType": "JSONPatch", "patch": patch}))
}

pub fn is_answered(service: &Value) -> bool {
    marks::annotation(service, ANSWERED).is_some()
}

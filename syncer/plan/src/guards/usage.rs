//! How much of a quota one copy takes, counted as a ResourceQuota would.

use serde_json::Value;
use sublet_cluster::Resource;
use sublet_config::device_class_in;

use super::{devices, quota::quantity_in};
use crate::{
    json::{by, items, text},
    kinds::service::allocates_node_ports,
    marks,
    resources::{CLAIMS, DEVICE_CLAIMS, PODS, SERVICES},
};

const ONE: i128 = 1000;
/// What one allocation can hold.
const MOST_DEVICES: i128 = 32;
/// More than any quota, and small enough to add up.
const UNREADABLE: i128 = 1 << 96;

/// In thousandths. `plural` is the resource's, with its group.
pub fn of(counted: &str, resource: &Resource, plural: &str, copy: &Value) -> i128 {
    let spec = &copy["spec"];
    let is_running_pod =
        || *resource == PODS && !matches!(text(&copy["status"]["phase"]), "Succeeded" | "Failed");
    if let Some(counted) = counted.strip_prefix("count/") {
        let adds_one = marks::annotation(copy, marks::RESERVED_FOR_EDIT).is_none();
        return ONE * i128::from(counted == plural && adds_one);
    }
    if let Some(class) = device_class_in(counted) {
        return if *resource == DEVICE_CLAIMS { ONE * devices_of(spec, class) } else { 0 };
    }
    match (counted, counted.split_once('.')) {
        ("pods", _) => ONE * i128::from(is_running_pod()),
        ("services.loadbalancers", _) => {
            ONE * i128::from(*resource == SERVICES && spec["type"] == "LoadBalancer")
        }
        ("services.nodeports", _) if *resource == SERVICES => {
            let allocates = allocates_node_ports(spec);
            items(&spec["ports"])
                .iter()
                .map(|port| ONE * i128::from(allocates || !port["nodePort"].is_null()))
                .sum()
        }
        ("requests.storage", _) if *resource == CLAIMS => {
            amount(&spec["resources"]["requests"]["storage"])
                .max(amount(&copy["status"]["allocatedResources"]["storage"]))
        }
        (_, Some((part, name))) if is_running_pod() => of_pod(copy, part, name),
        _ => 0,
    }
}

/// Whether [`of`] looks at more than that the copy is there.
pub fn reads_content(resource: &Resource) -> bool {
    [&PODS, &SERVICES, &CLAIMS, &DEVICE_CLAIMS].contains(&resource)
}

/// Whether a name other than `count/...` is of something that a copy can ask for.
pub fn is_known(counted: &str) -> bool {
    let Some(("requests" | "limits", name)) = counted.split_once('.') else { return true };
    counted == "requests.storage"
        || matches!(name, "cpu" | "memory" | "ephemeral-storage")
        || name.starts_with("hugepages-")
        || name.contains('/')
}

/// The most that a ResourceClaim can be given.
fn devices_of(spec: &Value, class: &str) -> i128 {
    let of_choice = |choice: &Value| match text(&choice["allocationMode"]) {
        "" | "ExactCount" => choice["count"].as_i64().map_or(1, i128::from),
        _ => MOST_DEVICES,
    };
    let of_request = |request| {
        let choices = devices::choices(request).into_iter();
        choices.filter(|it| it["deviceClassName"] == class).map(of_choice).max().unwrap_or_default()
    };
    items(&spec["devices"]["requests"]).iter().map(of_request).sum()
}

/// Super may understand a quantity that Sublet does not.
fn amount(value: &Value) -> i128 {
    if value.is_null() { 0 } else { quantity_in(value).unwrap_or(UNREADABLE) }
}

/// An API server takes a limit for the request too, where there is none.
fn asked(holder: &Value, part: &str, name: &str) -> i128 {
    let resources = &holder["resources"];
    amount(resources[part].get(name).unwrap_or(&resources["limits"][name]))
}

/// The most that the pod's containers need at any one time.
fn of_pod(pod: &Value, part: &str, name: &str) -> i128 {
    let spec = &pod["spec"];
    let mut statuses = by(&pod["status"]["containerStatuses"], "name");
    statuses.extend(by(&pod["status"]["initContainerStatuses"], "name"));
    // A container keeps its old size until its kubelet has made a resize.
    let of = |container: &Value| {
        let status = statuses.get(text(&container["name"])).copied().unwrap_or(&Value::Null);
        let allocated =
            if part == "requests" { amount(&status["allocatedResources"][name]) } else { 0 };
        asked(container, part, name).max(amount(&status["resources"][part][name])).max(allocated)
    };
    let mut sidecars = 0;
    let mut starting = 0;
    for container in items(&spec["initContainers"]) {
        starting = starting.max(sidecars + of(container));
        if container["restartPolicy"] == "Always" {
            sidecars += of(container);
        }
    }
    let running = sidecars + items(&spec["containers"]).iter().map(of).sum::<i128>();
    let of_whole_pod = match running.max(starting) {
        0 => asked(spec, part, name),
        containers => containers.max(amount(&spec["resources"][part][name])),
    };
    of_whole_pod + amount(&spec["overhead"][name])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_copy_takes_what_a_resource_quota_would_charge() {
        let cpu = |cores: &str| json!({"resources": {"requests": {"cpu": cores}}});
        let sidecar = json!({"restartPolicy": "Always", "resources": {"requests": {"cpu": "1"}}});
        let pod = |init: &str, phase: &str| json!({"spec": {"initContainers": [sidecar, cpu(init)], "containers": [cpu("1"), cpu("500m")]}, "status": {"phase": phase}});
        let balanced = json!({"spec": {"type": "LoadBalancer", "ports": [{}, {}]}});
        let health_checked =
            json!({"spec": {"type": "LoadBalancer", "ports": [{}], "healthCheckNodePort": 30_000}});
        let sized = |resources: Value| json!({"spec": {"containers": [{"name": "app", "resources": resources}]}});
        let mut shrinking = sized(json!({"requests": {"cpu": "1"}}));
        shrinking["status"] = json!({"containerStatuses": [{"name": "app", "resources": {"requests": {"cpu": "3"}}}]});
        for (counted, resource, copy, expected) in [
            ("requests.cpu", &PODS, sized(json!({"requests": {"cpu": 2.5}})), 2500),
            ("requests.cpu", &PODS, sized(json!({"requests": {"cpu": " 2 "}})), 2000),
            ("requests.cpu", &PODS, sized(json!({"requests": {"cpu": "1e999"}})), UNREADABLE),
            ("requests.cpu", &PODS, sized(json!({"limits": {"cpu": "2"}})), 2000),
            ("requests.cpu", &PODS, json!({"spec": {"resources": {"limits": {"cpu": "2"}}}}), 2000),
            ("requests.cpu", &PODS, shrinking, 3000),
            ("requests.cpu", &PODS, pod("1", "Running"), 2500),
            ("requests.cpu", &PODS, pod("3", "Pending"), 4000),
            ("requests.cpu", &PODS, pod("1", "Failed"), 0),
            ("pods", &PODS, pod("1", "Succeeded"), 0),
            ("count/pods", &PODS, pod("1", "Succeeded"), 1000),
            ("count/pods", &SERVICES, balanced.clone(), 0),
            ("services.loadbalancers", &SERVICES, balanced.clone(), 1000),
            ("services.nodeports", &SERVICES, balanced, 2000),
            ("services.nodeports", &SERVICES, health_checked, 1000),
            (
                "requests.storage",
                &CLAIMS,
                json!({"spec": {"resources": {"requests": {"storage": "1Ki"}}}}),
                1_024_000,
            ),
        ] {
            assert_eq!(
                of(counted, resource, &resource.plural, &copy),
                expected,
                "{counted} {copy}"
            );
        }
    }
}

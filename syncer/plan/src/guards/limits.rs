//! The pair's default limits. They go into a new pod itself, so that none can start before they are
//! in place.

use serde_json::Value;
use sublet_config::{Limits, Policy};

use super::quota::quantity_in;
use crate::json::{at, entries, select, visit};

const CONTAINERS: [&str; 2] = ["initContainers.*", "containers.*"];

/// A limit of zero means no limit, and would cost nothing. So under a quota, zero counts as unset.
pub(crate) fn unset_zeros(spec: &mut Value, policy: &Policy) {
    for (counted, name) in policy.quota.keys().filter_map(|it| it.as_str().split_once('.')) {
        let mut unset = |resources: &mut Value| {
            for part in [counted, "limits"] {
                let Some(amounts) = resources.get_mut(part).and_then(Value::as_object_mut) else {
                    continue;
                };
                amounts.retain(|key, amount| key != name || quantity_in(amount) != Some(0));
            }
        };
        for path in ["resources", "initContainers.*.resources", "containers.*.resources"] {
            visit(spec, path, &mut unset);
        }
    }
}

/// A pod that has requests as a whole gets its limits as a whole, or its containers' requests, which
/// follow their limits, could outgrow those.
fn limit_whole_pod(spec: &mut Value, limits: &Limits) {
    for (name, default) in &limits.default {
        let whole_pod = &spec["resources"];
        if whole_pod["requests"][name].is_null() || !whole_pod["limits"][name].is_null() {
            continue;
        }
        let containers = CONTAINERS.iter().flat_map(|list| select(spec, list));
        let of_containers = containers.map(|it| it["resources"]["limits"][name].clone());
        let least = [default.to_string().into(), whole_pod["requests"][name].clone()];
        let limit = of_containers.chain(least).max_by_key(quantity_in);
        *at(spec, &["resources", "limits", name]) = limit.into();
    }
}

/// After a resize, a limit that is not the container's `own` is again at least its request.
pub(crate) fn raise_defaults(resources: &mut Value, own: &Value) {
    for (name, request) in entries(&own["requests"]) {
        let limit = quantity_in(&resources["limits"][name]);
        if own["limits"][name].is_null() && limit.is_some() && limit < quantity_in(request) {
            *at(resources, &["limits", name]) = request.clone();
        }
    }
}

/// Fails if the pair has a quota on something that the pod still leaves open.
pub fn apply(spec: &mut Value, Policy { limits, quota, .. }: &Policy) -> Result<(), String> {
    limit_whole_pod(spec, limits);
    let whole_pod = spec["resources"].clone();
    let is_open = |name: &&String| {
        whole_pod["requests"][name].is_null() && whole_pod["limits"][name].is_null()
    };
    let mut fill = |container: &mut Value| {
        for name in limits.default_request.keys().chain(limits.default.keys()).filter(is_open) {
            let has = |part: &str| container["resources"][part].get(name).cloned();
            let default = |of: &std::collections::BTreeMap<_, sublet_config::Quantity>| {
                of.get(name).map(|value| Value::from(value.to_string()))
            };
            let request = has("requests")
                .or(has("limits"))
                .or(default(&limits.default_request))
                .or(default(&limits.default));
            // A default never makes a pod invalid.
            let at_least_request = |limit| {
                [Some(limit), request.clone()].into_iter().flatten().max_by_key(quantity_in)
            };
            let limit = has("limits").or_else(|| at_least_request(default(&limits.default)?));
            for (part, value) in [("requests", request), ("limits", limit)] {
                if let Some(value) = value {
                    *at(container, &["resources", part, name]) = value;
                }
            }
        }
    };
    for list in CONTAINERS {
        visit(spec, list, &mut fill);
    }
    for (part, name) in quota
        .keys()
        .filter_map(|counted| counted.as_str().split_once('.'))
        .filter(|(_, name)| matches!(*name, "cpu" | "memory"))
    {
        let mut containers = CONTAINERS.iter().flat_map(|list| select(spec, list));
        if whole_pod[part][name].is_null()
            && containers.any(|container| container["resources"][part][name].is_null())
        {
            return Err(format!(
                "the pair has a quota on {part}.{name}, so every container must set that; the pair's setting limits would give it a default"
            ));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_default_limit_follows_a_request_that_outgrows_it() {
        for (request, own_limit, expected) in
            [("500m", None, "500m"), ("50m", None, "100m"), ("500m", Some("100m"), "100m")]
        {
            let own = json!({"requests": {"cpu": request}, "limits": {"cpu": own_limit}});
            let mut resources = json!({"requests": {"cpu": request}, "limits": {"cpu": "100m"}});
            raise_defaults(&mut resources, &own);
            assert_eq!(resources["limits"]["cpu"], expected);
        }
    }

    #[test]
    fn a_container_gets_only_the_defaults_that_it_leaves_open() {
        let mut policy = Policy::default();
        policy.limits = serde_json::from_value(
            json!({"default": {"cpu": "1"}, "defaultRequest": {"cpu": "100m"}}),
        )
        .unwrap();
        for (own, expected) in [
            (json!({}), ["100m", "1"]),
            (json!({"requests": {"cpu": "2"}}), ["2", "2"]),
            (json!({"limits": {"cpu": "50m"}}), ["50m", "50m"]),
        ] {
            let mut spec = json!({"containers": [{"resources": own}]});
            apply(&mut spec, &policy).unwrap();
            let resources = &spec["containers"][0]["resources"];
            assert_eq!([&resources["requests"]["cpu"], &resources["limits"]["cpu"]], expected);
        }
        for (request, of_container, expected) in
            [("10m", "20m", "1"), ("2", "20m", "2"), ("10m", "3", "3")]
        {
            let containers = json!([{"resources": {"limits": {"cpu": of_container}}}]);
            let mut spec =
                json!({"resources": {"requests": {"cpu": request}}, "containers": containers});
            apply(&mut spec, &policy).unwrap();
            assert_eq!(spec["resources"]["limits"]["cpu"], expected);
        }
        policy.quota = serde_json::from_value(json!({"memory": "1Gi"})).unwrap();
        assert!(
            apply(&mut json!({"containers": [{}]}), &policy)
                .unwrap_err()
                .contains("requests.memory")
        );
    }
}

//! Whether a pair that has `sleep` can fall asleep, and be woken.

use std::sync::Arc;

use sublet_cluster::{Client, Key};
use sublet_config::{Config, Pair, Sleep, Super};
use sublet_sleep::{Records, Sleeper, permissions, server_config, workload_permissions};

use super::report::Checked;

/// Returns whether its tenant is asleep.
pub(super) async fn probe(
    (config, super_, records): (&Config, &Super, &Arc<Records>),
    pair: &Pair,
    checked: &mut Checked,
) -> bool {
    let (Some(sleep), Some(sleeper)) = (&pair.sleep, Sleeper::new(records, pair)) else {
        return false;
    };
    let missing = missing_permissions(records.client(), super_, sleep).await;
    let never = |why: &String| format!("missing permission: {why}, so it never sleeps");
    checked.warnings.extend(missing.iter().map(never));
    if config.door.listen.is_none() {
        checked.warnings.push("the config has no `door`, so no request wakes it".into());
    }
    match &sleep.tls {
        Some(keys) => {
            let unusable = server_config(keys, records).await.err();
            checked.problems.extend(unusable.map(|why| format!("sleep.tls: {why}")));
        }
        None => checked
            .warnings
            .push("it has no sleep.tls, so callers give up on a wake that takes over 10 s".into()),
    }
    match sleeper.is_scaled_down().await {
        Ok(is_scaled_down) => is_scaled_down,
        Err(error) => {
            checked.problems.extend(missing.is_empty().then(|| error.to_string()));
            let records = records.list().await.unwrap_or_default();
            records.get(pair.key.as_str()).is_some_and(|record| !record.is_awake())
        }
    }
}

async fn missing_permissions(client: &Client, super_: &Super, sleep: &Sleep) -> Vec<String> {
    let (leases, verbs) = permissions();
    let mut needed = vec![(&*leases.group, leases.plural.to_string(), &super_.namespace, verbs)];
    let workload = &sleep.workload;
    if let Ok(resource) = client.find_resource(&workload.group, &workload.kind).await {
        for (subresource, verbs) in workload_permissions() {
            let plural = format!("{}{subresource}", resource.plural);
            needed.push((&workload.group, plural, &workload.namespace, verbs));
        }
    }
    let mut missing = Vec::new();
    for (group, resource, namespace, verbs) in needed {
        let name = if resource.ends_with("/scale") { workload.name.as_str() } else { "" };
        let mut refused = Vec::new();
        for verb in verbs {
            let may = client.may_on(verb, group, &resource, &Key::new(namespace, name)).await;
            refused.extend(may.is_ok_and(|may| !may).then_some(*verb));
        }
        if !refused.is_empty() {
            missing.push(format!("{} {resource}.{group} in {namespace}", refused.join(", ")));
        }
    }
    missing
}

//! Whether a super has what the settings of its pairs send their pods to.

use std::collections::BTreeMap;

use k8s_openapi::api::{core::v1::Node, scheduling::v1::PriorityClass};
use sublet_cluster::{Client, Key, Resource, Selector};
use sublet_config::Pair;

/// Asks once for each selector and each class, and names one pair that has it.
pub(super) async fn probe(client: &Client, pairs: impl Iterator<Item = &Pair>) -> Vec<String> {
    let mut selectors = BTreeMap::new();
    let mut classes = BTreeMap::new();
    for Pair { name, policy, .. } in pairs {
        let labels: Vec<_> =
            policy.node_selector.iter().map(|(key, value)| format!("{key}={value}")).collect();
        selectors.insert(labels.join(","), name);
        classes.extend(policy.priority_class.iter().map(|class| (class, name)));
    }
    let mut warnings = Vec::new();
    for (labels, pair) in selectors {
        let selector = Selector { labels: labels.clone(), ..Selector::default() };
        let mut has_any = false;
        let listed =
            client.list::<()>(&Resource::of::<Node>(), &selector, |_| has_any = true).await;
        if listed.is_ok() && !has_any {
            warnings.push(match &*labels {
                "" => "it has no node, so no pod can run. Add one".into(),
                _ => format!(
                    "no node matches {labels}, the nodeSelector of pair {pair}. Label some, or \
                     correct that"
                ),
            });
        }
    }
    for (class, pair) in classes {
        let found = client.get::<()>(&Resource::of::<PriorityClass>(), &Key::global(class)).await;
        if matches!(found, Ok(None)) {
            warnings.push(format!(
                "it lacks {class:?}, the priorityClass of pair {pair}. Create it, or correct that"
            ));
        }
    }
    warnings
}

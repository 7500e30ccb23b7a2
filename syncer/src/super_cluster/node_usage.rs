//! Measures what all pods take of super's nodes, whoever owns them.
//!
//! That takes a watch of all pods, so it starts only once a pair has `scheduler: tenant`.

use std::{convert::Infallible, sync::Arc, time::Duration};

use serde_json::{Value, json};
use sublet_cluster::{Cache, CpuShare, Head, Health, Selector, Summarize, Watch};
use sublet_plan::{Amounts, Dependency, NodeUsage, json::text, marks, resources::PODS};
use tokio::sync::watch;

use super::cluster::SuperCluster;

const ON_NODES: &str = "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed";

struct Requests {
    node: Box<str>,
    /// The key of the pair whose copy it is.
    pair: Option<Box<str>>,
    amounts: Amounts,
}

impl Summarize for Requests {
    fn summarize(head: &Head<'_>) -> Self {
        let pod =
            json!({"spec": head.field::<Value>("spec"), "status": head.field::<Value>("status")});
        let labels: Value = head.metadata("labels").unwrap_or_default();
        Self {
            node: text(&pod["spec"]["nodeName"]).into(),
            pair: labels[marks::CLUSTER].as_str().map(Into::into),
            amounts: NodeUsage::requests_of(&pod),
        }
    }
}

impl SuperCluster {
    /// Publishes a new measure at most once a `period`.
    #[doc(hidden)]
    pub async fn measure_nodes(&self, period: Duration) -> Infallible {
        let _ = self.wants_node_usage.subscribe().wait_for(|is_wanted| *is_wanted).await;
        let health = watch::Sender::new(());
        let mut health_changed = health.subscribe();
        let selector = Selector { fields: ON_NODES.into(), ..Selector::default() };
        let watch = Watch::new(self.client.clone(), PODS.clone(), selector, health);
        let pods = Cache::<Requests>::new(watch).trimming(|_| Some(Value::Null));
        let measure = async {
            loop {
                while pods.watch().health() != Health::Live {
                    let _ = health_changed.changed().await;
                }
                self.publish(CpuShare::unlimited().run_over(pods.count(), || sum_up(&pods)));
                tokio::time::sleep(period).await;
            }
        };
        tokio::select! {
            never = pods.run(|_| {}) => never,
            never = pods.watch().relist_at_each(&self.fell_behind) => never,
            never = measure => never,
        }
    }

    fn publish(&self, usage: NodeUsage) {
        if self.node_usage.read().as_deref() != Some(&usage) {
            *self.node_usage.write() = Some(Arc::new(usage));
            self.tell_pairs(&[Dependency::node_usage()]);
        }
    }
}

fn sum_up(pods: &Cache<Requests>) -> NodeUsage {
    let mut usage = NodeUsage::default();
    for pod in pods.starting_with("") {
        let Requests { node, pair, amounts } = &pod.summary;
        usage.add(node, pair.as_deref(), amounts);
    }
    usage
}

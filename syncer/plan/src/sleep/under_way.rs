//! What a tenant's controllers still have to do.
//!
//! Just after a wake they may not have started, and every status is then stale. So pods are counted.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::{
    apps::v1::{DaemonSet, Deployment, ReplicaSet, StatefulSet},
    autoscaling::v2::HorizontalPodAutoscaler,
    batch::v1::{CronJob, Job},
    core::v1::ReplicationController,
    policy::v1::PodDisruptionBudget,
};
use serde_json::Value;
use sublet_cluster::{Key, Resource};

use super::schedule;
use crate::{
    json::{find, items, text},
    kinds::pod::fields::is_finished,
};

/// A control plane may need so long to start.
const CRON_LEAD: SignedDuration = SignedDuration::from_mins(1);

/// What is listed in a tenant before it sleeps. What blocks for long comes first.
pub static SURVEYED: [Resource; 9] = [
    Resource::of::<HorizontalPodAutoscaler>(),
    Resource::of::<Job>(),
    Resource::of::<CronJob>(),
    Resource::of::<Deployment>(),
    Resource::of::<StatefulSet>(),
    Resource::of::<DaemonSet>(),
    Resource::of::<ReplicaSet>(),
    Resource::of::<ReplicationController>(),
    Resource::of::<PodDisruptionBudget>(),
];

/// What keeps a tenant awake.
#[derive(Debug, Clone, PartialEq)]
pub struct Blocker {
    /// One of a few words.
    pub reason: &'static str,
    /// It may have names that the tenant chose.
    pub detail: String,
}

#[derive(Default)]
pub struct Survey {
    /// By their controller's UID.
    live_pods: HashMap<String, i64>,
    /// The first that was found.
    pub blocker: Option<Blocker>,
    /// When to wake for the next CronJob.
    pub cron_alarm: Option<Timestamp>,
}

impl Survey {
    /// Every pod comes before the other objects.
    pub fn count_pod(&mut self, pod: &Value) {
        let controller = find(&pod["metadata"]["ownerReferences"], "controller", &true.into());
        if let Some(controller) = controller
            && pod["metadata"]["deletionTimestamp"].is_null()
            && !is_finished(pod)
        {
            *self.live_pods.entry(text(&controller["uid"]).into()).or_default() += 1;
        }
    }

    pub fn add(&mut self, resource: &Resource, key: &Key, object: &Value, now: Timestamp) {
        let is_observed =
            object["status"]["observedGeneration"] == object["metadata"]["generation"];
        let found = match &*resource.kind {
            "HorizontalPodAutoscaler" => Some(("autoscaler", "needs its controller")),
            "Job" => is_running(object).then_some(("job", "has not finished")),
            "CronJob" => self.add_cron_job(object, now).map(|what| ("cron-job", what)),
            "PodDisruptionBudget" => (!is_observed).then_some(("budget", "has not been counted")),
            kind if !is_observed || is_rolling(kind, object) => Some(("rollout", "is rolling out")),
            kind => self.lacks_pods(kind, object).then_some(("rollout", "lacks pods")),
        };
        if let (None, Some((reason, what))) = (&self.blocker, found) {
            let detail = format!("{} {key} {what}", resource.kind);
            self.blocker = Some(Blocker { reason, detail });
        }
    }

    fn add_cron_job(&mut self, cron_job: &Value, now: Timestamp) -> Option<&'static str> {
        let Ok(next) = schedule::next_run(cron_job, now) else {
            return Some("has a schedule that Sublet cannot read");
        };
        let alarm = next?.checked_sub(CRON_LEAD).ok()?;
        self.cron_alarm = self.cron_alarm.into_iter().chain([alarm]).min();
        (alarm <= now).then_some("is due within a minute")
    }

    fn lacks_pods(&self, kind: &str, set: &Value) -> bool {
        let wanted = match kind {
            "Deployment" => return false,
            "DaemonSet" => &set["status"]["desiredNumberScheduled"],
            _ => &set["spec"]["replicas"],
        };
        let live = self.live_pods.get(text(&set["metadata"]["uid"])).copied().unwrap_or_default();
        // Its tenant refuses the pods, and would for ever.
        let is_stuck = has_condition(set, "ReplicaFailure");
        live < wanted.as_i64().unwrap_or_default() && !is_stuck
    }
}

fn has_condition(object: &Value, name: &str) -> bool {
    items(&object["status"]["conditions"])
        .iter()
        .any(|it| it["type"] == name && it["status"] == "True")
}

fn is_running(job: &Value) -> bool {
    let is_suspended = job["spec"]["suspend"] == true && has_condition(job, "Suspended");
    !(has_condition(job, "Complete") || has_condition(job, "Failed") || is_suspended)
}

fn is_rolling(kind: &str, object: &Value) -> bool {
    let spec = &object["spec"];
    let status = &object["status"];
    let number = |value: &Value| value.as_i64().unwrap_or_default();
    let updates_itself = spec["updateStrategy"]["type"] != "OnDelete";
    match kind {
        "Deployment" => {
            let progress = find(&status["conditions"], "type", &"Progressing".into());
            match progress.map(|condition| text(&condition["reason"])) {
                Some(
                    "NewReplicaSetAvailable" | "ProgressDeadlineExceeded" | "DeploymentPaused",
                ) => false,
                Some(_) => true,
                None => number(&status["updatedReplicas"]) < number(&status["replicas"]),
            }
        }
        "StatefulSet" => {
            let kept = number(&spec["updateStrategy"]["rollingUpdate"]["partition"]);
            let is_updating = status["currentRevision"] != status["updateRevision"]
                && number(&status["updatedReplicas"])
                    < number(&spec["replicas"]).saturating_sub(kept);
            (updates_itself && is_updating)
                || number(&status["replicas"]) > number(&spec["replicas"])
        }
        "DaemonSet" => {
            updates_itself
                && number(&status["updatedNumberScheduled"])
                    < number(&status["desiredNumberScheduled"])
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixture::{NOW, with};

    /// The object has one live pod, and two that do not count.
    fn survey(kind: &str, object: Value) -> Survey {
        let mut survey = Survey::default();
        let pod = json!({"metadata": {"ownerReferences": [{"uid": "u", "controller": true}]}});
        for change in [
            json!({}),
            json!({"status": {"phase": "Failed"}}),
            json!({"metadata": {"deletionTimestamp": NOW}}),
        ] {
            survey.count_pod(&with(pod.clone(), change));
        }
        let observed =
            json!({"metadata": {"uid": "u", "generation": 2}, "status": {"observedGeneration": 2}});
        let resource = SURVEYED.iter().find(|resource| resource.kind == kind).unwrap();
        survey.add(
            resource,
            &Key::new("shop", "web"),
            &with(observed, object),
            NOW.parse().unwrap(),
        );
        survey
    }

    #[test]
    fn only_what_a_controller_still_works_on_blocks() {
        let condition = |name: &str, reason: &str| json!({"status": {"conditions": [{"type": name, "status": "True", "reason": reason}]}});
        let replicas =
            |count: u32| json!({"spec": {"replicas": count}, "status": {"replicas": count}});
        let updating =
            with(replicas(1), json!({"status": {"currentRevision": "a", "updateRevision": "b"}}));
        let strategy =
            |strategy: Value| with(updating.clone(), json!({"spec": {"updateStrategy": strategy}}));
        let daemons = |desired: u32, updated: u32| json!({"status": {"desiredNumberScheduled": desired, "updatedNumberScheduled": updated}});
        for (kind, object, expected) in [
            ("HorizontalPodAutoscaler", json!({}), "autoscaler"),
            ("Job", json!({}), "job"),
            ("Job", condition("Failed", ""), ""),
            ("Job", with(condition("Suspended", ""), json!({"spec": {"suspend": true}})), ""),
            ("Job", condition("Suspended", ""), "job"),
            ("Deployment", condition("Progressing", "NewReplicaSetAvailable"), ""),
            ("Deployment", condition("Progressing", "ProgressDeadlineExceeded"), ""),
            ("Deployment", condition("Progressing", "ReplicaSetUpdated"), "rollout"),
            ("Deployment", json!({"metadata": {"generation": 3}}), "rollout"),
            ("ReplicaSet", replicas(1), ""),
            ("ReplicaSet", replicas(2), "rollout"),
            ("ReplicaSet", with(replicas(2), condition("ReplicaFailure", "")), ""),
            ("StatefulSet", replicas(1), ""),
            ("StatefulSet", updating.clone(), "rollout"),
            ("StatefulSet", strategy(json!({"type": "OnDelete"})), ""),
            ("StatefulSet", strategy(json!({"rollingUpdate": {"partition": 1}})), ""),
            ("DaemonSet", daemons(1, 1), ""),
            ("DaemonSet", daemons(1, 0), "rollout"),
            ("DaemonSet", daemons(2, 2), "rollout"),
            ("PodDisruptionBudget", json!({}), ""),
            ("PodDisruptionBudget", json!({"metadata": {"generation": 3}}), "budget"),
            ("CronJob", json!({"spec": {"schedule": "* * * * *"}}), "cron-job"),
            ("CronJob", json!({"spec": {"schedule": "?!"}}), "cron-job"),
            ("CronJob", json!({"spec": {"schedule": "2 * * * *"}}), ""),
        ] {
            let found = survey(kind, object.clone()).blocker;
            assert_eq!(found.map_or("", |blocker| blocker.reason), expected, "{kind} {object}");
        }
    }

    #[test]
    fn the_alarm_is_a_minute_before_a_cron_job() {
        let alarm = survey("CronJob", json!({"spec": {"schedule": "30 2 * * *"}})).cron_alarm;
        assert_eq!(alarm, "2030-01-01T02:29:00Z".parse().ok());
    }
}

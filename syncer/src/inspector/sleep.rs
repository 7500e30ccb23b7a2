//! Reads what decides whether a pair may sleep, and when it must wake.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use sublet_cluster::{Error, Health, Resource, Selector};
use sublet_plan::{
    Object, Side,
    resources::{NAMESPACES, PODS, SECRETS},
    sleep::{self, Aspect, SURVEYED, Survey},
};

use super::parts::Inspector;

/// Internal to Sublet: what a pair has in super.
pub struct Footprint {
    pub digests: BTreeMap<Aspect, String>,
    /// When its tenant must wake to renew tokens.
    pub token_deadline: Option<Timestamp>,
}

impl Inspector {
    /// With `is_whole`, it goes on past a blocker.
    pub(crate) async fn survey(&self, is_whole: bool) -> Result<Survey, Error> {
        let mut survey = Survey::default();
        let cpu = &self.decider.cpu;
        for pod in
            self.caches.cache(Side::Tenant, &PODS).map(|it| it.starting_with("")).iter().flatten()
        {
            cpu.run_on(pod.json_size(), || survey.count_pod(&pod.json().unwrap_or_default()));
            cpu.pace().await;
        }
        for resource in &SURVEYED {
            let each = |object: Result<sublet_cluster::Object<()>, _>| {
                if let Ok(object) = object {
                    let json = object.json().unwrap_or_default();
                    survey.add(resource, &object.key, &json, Timestamp::now());
                }
            };
            self.live.client(Side::Tenant).list(resource, &Selector::default(), each).await?;
            if survey.blocker.is_some() && !is_whole {
                break;
            }
        }
        Ok(survey)
    }

    /// `None` while super's caches cannot be decided from.
    pub(crate) async fn footprint(&self) -> Option<Footprint> {
        let caches = &*self.caches;
        let cpu = &self.decider.cpu;
        let mut traces = Vec::new();
        let mut deadlines = Vec::new();
        if caches.health(Side::Super) != Health::Live {
            return None;
        }
        for (resource, object) in self.own_in_super() {
            cpu.run_on(object.json_size(), || {
                let trace = sleep::trace(resource, &object, &caches.settings);
                if *resource == SECRETS && trace.is_some() {
                    deadlines.extend(sleep::token_deadline(&object));
                }
                traces.extend(trace);
            });
            cpu.pace().await;
        }
        let digests = cpu.run_over(traces.len(), || sleep::digests(traces));
        Some(Footprint { digests, token_deadline: deadlines.into_iter().min() })
    }

    /// What is in the pair's namespaces, and the single objects that it watches.
    fn own_in_super(&self) -> Vec<(&Resource, Arc<Object>)> {
        let key = &self.caches.settings.key;
        let mut own = Vec::new();
        for (shared, _) in &self.caches.shared {
            let resource = shared.cache.watch().resource();
            let prefix = match &shared.watched.only {
                Some(_) => String::new(),
                None if *resource == NAMESPACES => format!("/{key}-"),
                None => format!("{key}-"),
            };
            own.extend(shared.cache.starting_with(&prefix).into_iter().map(|it| (resource, it)));
        }
        own
    }
}

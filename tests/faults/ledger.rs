//! What the campaign did on purpose, and watches on both clusters that hold every change against
//! that.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
    sync::{Arc, Mutex},
    thread,
};

use sublet_config::TOKEN_PREFIX;

use super::samples::{
    CLAIM, INGRESS, POD, SAMPLES, STEERED, Sample, fields, is_sample, is_terminating, marked_uid,
};
use crate::harness::*;

/// The only node that the tenant ever gives its own label.
pub(super) const LABELLED_NODE: &str = NODES[1];

#[derive(Default)]
pub(super) struct Ledger {
    /// Super's versions between which the settings may be strict, which takes Ingresses' copies.
    pub tightenings: Vec<Range<u64>>,
    /// The UIDs of the copies that began to go then.
    withdrawn: HashSet<String>,
    /// Super's versions between which nothing that was granted is left, by the start and the end.
    pub strict_spans: Vec<Range<u64>>,
    /// The UIDs of the originals that may go, with their copies. Each is entered before its request
    /// is sent.
    doomed: HashSet<String>,
    /// What each terminating copy held when it began to terminate, by its own UID.
    frozen: HashMap<String, Value>,
    pods: HashSet<String>,
    /// The UIDs of the pods whose tokens were deleted, and of those whose copy went before it had a
    /// node.
    lost_tokens: HashSet<String>,
    unplaced_and_ended: HashSet<String>,
    violations: Vec<String>,
    pub changes: usize,
}

type Check = Box<dyn Fn(&mut Ledger, &Value, bool) -> Result<()> + Send>;

fn is_within(copy: &Value, spans: &[Range<u64>]) -> Result<bool> {
    let version = copy["metadata"]["resourceVersion"].as_str().context("no version")?.parse()?;
    Ok(spans.iter().any(|span| span.contains(&version)))
}

impl Ledger {
    pub(super) fn keep(rig: &Rig) -> Arc<Mutex<Self>> {
        let ledger = Arc::<Mutex<Self>>::default();
        let tenant = &rig.tenant.api;
        let super_ = &rig.super_.plane.api;
        let ours = format!("?labelSelector=tenancy.x-k8s.io/cluster={}", rig.key);
        let namespaces = |ledger: &mut Self, copy: &Value, ends| ledger.check_end(copy, ends);
        Self::follow(&ledger, super_, &format!("/namespaces{ours}"), Box::new(namespaces));
        for sample in &*SAMPLES {
            let all = sample.collection("");
            let copies =
                |ledger: &mut Self, copy: &Value, ends| ledger.check_copy(sample, copy, ends);
            Self::follow(&ledger, super_, &format!("{all}{ours}"), Box::new(copies));
            let originals = |ledger: &mut Self, original: &Value, ends| {
                ledger.check_original(sample, original, ends)
            };
            Self::follow(&ledger, tenant, &all, Box::new(originals));
        }
        ledger
    }

    fn check_end(&self, copy: &Value, ends: bool) -> Result<()> {
        ensure!(!ends || self.doomed.contains(marked_uid(copy)), "a live copy was deleted");
        Ok(())
    }

    fn check_copy(&mut self, sample: &Sample, copy: &Value, ends: bool) -> Result<()> {
        if ends && name_of(copy).starts_with(TOKEN_PREFIX) {
            self.lost_tokens.insert(marked_uid(copy).into());
        }
        if !is_sample(copy) && sample.plural != CLAIM.plural {
            return Ok(());
        }
        if ends {
            let content = fields(copy, sample.intent);
            let first = self.frozen.entry(uid(copy).into()).or_insert_with(|| content.clone());
            same(&content, first).context("a terminating copy was written to")?;
        } else {
            self.check_rights(sample, copy)?;
        }
        let node = copy["spec"]["nodeName"].as_str();
        let is_pod = sample.plural == POD.plural;
        if is_pod && name_of(copy) == STEERED {
            ensure!(node.is_none_or(|node| node == LABELLED_NODE), "it runs on another node");
        }
        if is_pod && ends && node.is_none() {
            self.unplaced_and_ended.insert(marked_uid(copy).into());
        }
        if ends && sample.plural == INGRESS.plural && is_within(copy, &self.tightenings)? {
            self.withdrawn.insert(uid(copy).into());
        }
        let may_be_made_again = sample.follows_service
            || (is_pod && node.is_none())
            || self.withdrawn.contains(uid(copy));
        if may_be_made_again { Ok(()) } else { self.check_end(copy, ends) }
    }

    /// Rules 13 and 14.
    fn check_rights(&self, sample: &Sample, copy: &Value) -> Result<()> {
        let has_granted = sample.granted.is_some_and(|pointer| copy.pointer(pointer).is_some());
        ensure!(
            has_granted || sample.plural != INGRESS.plural,
            "a site was published with no login"
        );
        let is_strict = is_within(copy, &self.strict_spans)?;
        ensure!(!(has_granted && is_strict), "a copy got back what was taken from it");
        Ok(())
    }

    fn check_original(&mut self, sample: &Sample, original: &Value, ends: bool) -> Result<()> {
        self.pods.extend((sample.plural == POD.plural).then(|| uid(original).into()));
        ensure!(original["status"]["phase"] != "Lost" || ends, "a claim was Lost");
        let may_end = sample.follows_service || self.doomed.contains(uid(original));
        ensure!(!is_sample(original) || !ends || may_end, "a live original was deleted");
        Ok(())
    }

    /// `check` gets every state of every object, and whether it is terminating or gone.
    fn follow(ledger: &Arc<Mutex<Self>>, api: &Api, collection: &str, check: Check) {
        let ledger = Arc::downgrade(ledger);
        let collection = collection.to_owned();
        let events = api.follow(&collection).unwrap();
        thread::spawn(move || {
            for event in events {
                let Some(ledger) = ledger.upgrade() else { return };
                let ledger = &mut *ledger.lock().unwrap();
                let object = &event["object"];
                ledger.changes += 1;
                if let Err(error) =
                    check(ledger, object, event["type"] == "DELETED" || is_terminating(object))
                {
                    ledger
                        .violations
                        .push(format!("{error:#}: {collection}: {}", object["metadata"]));
                }
            }
            ledger.upgrade().inspect(|ledger| {
                ledger.lock().unwrap().violations.push(format!("lost sight of {collection}"));
            });
        });
    }

    pub(super) fn doom(&mut self, original: &Value) {
        self.doomed.insert(uid(original).into());
    }

    pub(super) fn is_doomed(&self, original: &Value) -> bool {
        self.doomed.contains(uid(original))
    }

    /// Two watches tell of this, so it holds only once both have caught up.
    pub(super) fn has_kept_tokens(&self) -> Result<()> {
        let is_in_use =
            |pod: &&String| !self.doomed.contains(*pod) && !self.unplaced_and_ended.contains(*pod);
        let robbed: Vec<_> = self.lost_tokens.iter().filter(is_in_use).collect();
        ensure!(robbed.is_empty(), "these pods lost their tokens: {robbed:?}");
        Ok(())
    }

    pub(super) fn is_clean(&self, nodes: &SimulatedNodes) -> Result<()> {
        let rerun: Vec<_> = self.pods.iter().filter(|pod| nodes.starts(pod) > 1).collect();
        ensure!(rerun.is_empty(), "these pods ran again: {rerun:?}");
        ensure!(self.violations.is_empty(), "{}", self.violations.join("\n"));
        Ok(())
    }
}

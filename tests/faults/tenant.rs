//! The campaign's random actions: what a tenant's users do, and what super's operators and
//! controllers do.

use std::sync::{Arc, Mutex};

use fastrand::Rng;

use super::{
    ledger::{LABELLED_NODE, Ledger},
    offers::{self, OFFERS},
    replies,
    samples::{
        CLAIM, CONFIG_MAP, OWN_LABEL, POD, PREFIX, SAMPLES, SERVICE, Sample, has_converged,
        has_no_grants, is_terminating, with_grants,
    },
};
use crate::harness::*;

/// Few, so that names are used again and again.
const NAMES: u32 = 4;
const FOREIGN: &str = "example.test/foreign";
/// In super, a ConfigMap that is not the pair's has this name.
const TAKEN: &str = "taken";

/// An object that has someone else's finalizer.
struct Pin {
    api: Api,
    path: String,
    uid: String,
}

pub(super) struct Tenant {
    spaces: [Space; 3],
    /// Never deleted. It has the held claims and the foreign object.
    pub vault: Space,
    foreign: Value,
    ledger: Arc<Mutex<Ledger>>,
    pins: Vec<Pin>,
    /// The vault's claims that are still to be lost, and those that have been.
    stored: Vec<String>,
    pub held: Vec<String>,
    /// How many actions were tried, and how many a server took.
    tried: u32,
    pub actions: usize,
}

impl Tenant {
    pub(super) fn new(rig: &Rig, ledger: Arc<Mutex<Ledger>>) -> Self {
        let vault = rig.space();
        let metadata =
            json!({"name": TAKEN, "labels": {"tenancy.x-k8s.io/cluster": rig.key.as_str()}});
        let foreign =
            vault.super_.create(&vault.down("configmaps"), &json!({"metadata": metadata})).unwrap();
        // So that there is always something to take back.
        for sample in with_grants() {
            sample.create(&vault.tenant, &vault.name, &format!("{PREFIX}0")).unwrap();
        }
        eventually("the vault", || has_converged(&vault));
        let spaces = ["shop", "mail", "blog"].map(|name| rig.space_named(name));
        Self {
            spaces,
            vault,
            foreign,
            ledger,
            pins: Vec::new(),
            stored: Vec::new(),
            held: Vec::new(),
            tried: 0,
            actions: 0,
        }
    }

    /// What is tried depends on `random` alone. A server refuses some of it, such as an edit of
    /// what is not there.
    pub(super) fn act(&mut self, random: &mut Rng) {
        self.tried += 1;
        let index = random.usize(..self.spaces.len());
        // Claims and pods have the most to lose.
        let sample = match random.u8(..6) {
            0 => &CLAIM,
            1 => &POD,
            _ => &SAMPLES[random.usize(..SAMPLES.len())],
        };
        let mut details = random.fork();
        let name = format!("{PREFIX}{}", random.u32(..NAMES));
        let choice = random.u32(..1000);
        let heads = random.bool();
        let space = &self.spaces[index];
        let create = || sample.create(&space.tenant, &space.name, &name).map(drop);
        let edit = || {
            space
                .tenant
                .merge(&sample.path(&space.name, &name), &(sample.edit)(self.tried))
                .map(drop)
        };
        let delete = |forced| self.delete(&space.tenant, &sample.path(&space.name, &name), forced);
        let done = match choice {
            0..60 => self.offer(&mut details),
            60..80 => self.steer(&mut details),
            80..120 => self.control(space, &name, &mut details),
            120..560 => edit().or_else(|_| create()),
            560..680 => delete(false),
            680..700 => delete(true),
            700..820 => delete(heads).and_then(|()| create()),
            820..850 => self.evict(space, &name, heads),
            850..890 => self.pin(index, sample, &name, heads),
            890..920 => self.unpin(),
            920..925 => self.delete_namespace(space),
            925..965 => space
                .tenant
                .create("/namespaces", &json!({"metadata": {"name": space.name}}))
                .map(drop),
            965..985 => self
                .vault
                .tenant
                .delete(&self.vault.up(&format!("configmaps/{TAKEN}")))
                .or_else(|_| CONFIG_MAP.create(&self.vault.tenant, &self.vault.name, TAKEN))
                .map(drop),
            _ => self.lose_claim(heads),
        };
        self.actions += usize::from(done.is_ok());
    }

    /// The tenant, too, may delete what it is shown.
    fn offer(&self, random: &mut Rng) -> Result<()> {
        let Space { tenant, super_, .. } = &self.vault;
        let offer = &OFFERS[random.usize(..OFFERS.len())];
        let number = random.u32(..2);
        match random.u8(..6) {
            0 => offer.delete(super_, number),
            1 => offer.delete(tenant, number),
            _ => offer.edit(super_, number, self.tried).or_else(|_| offer.create(super_, number)),
        }
    }

    /// A controller in super writes a status or a reply.
    fn control(&self, space: &Space, name: &str, random: &mut Rng) -> Result<()> {
        let reporting: Vec<_> = SAMPLES.iter().filter(|sample| sample.status.is_some()).collect();
        match random.u8(..6) {
            0 => replies::withdraw(space, name),
            1 | 2 => replies::answer(space, name, self.tried),
            _ => reporting[random.usize(..reporting.len())].report(space, name, self.tried),
        }
    }

    fn steer(&self, random: &mut Rng) -> Result<()> {
        if random.bool() {
            self.label_node(random.bool())
        } else {
            self.cordon(NODES[random.usize(..NODES.len())], random.bool())
        }
    }

    fn label_node(&self, is_on: bool) -> Result<()> {
        let labels = json!({"metadata": {"labels": {OWN_LABEL: is_on.then_some("yes")}}});
        self.vault.tenant.merge(&format!("/nodes/{LABELLED_NODE}"), &labels).map(drop)
    }

    fn cordon(&self, node: &str, is_on: bool) -> Result<()> {
        let cordon = json!({"spec": {"unschedulable": is_on}});
        self.vault.tenant.merge(&format!("/nodes/{node}"), &cordon).map(drop)
    }

    /// Whether no copy has what only the loose settings allow, and each namespace is isolated.
    pub(super) fn is_narrowed(&self) -> Result<()> {
        for space in self.spaces.iter().chain([&self.vault]) {
            has_no_grants(space)?;
            let namespace = space.super_.find(&format!("/namespaces/{}", space.copy_name))?;
            if namespace.is_some_and(|namespace| !is_terminating(&namespace)) {
                space.copy_now("networking.k8s.io:networkpolicies/sublet-isolate")?;
            }
        }
        Ok(())
    }

    fn delete(&self, api: &Api, path: &str, forced: bool) -> Result<()> {
        self.ledger.lock().unwrap().doom(&api.get(path)?);
        api.delete_with(path, &json!({"gracePeriodSeconds": forced.then_some(0)})).map(drop)
    }

    fn delete_namespace(&self, space: &Space) -> Result<()> {
        for sample in &*SAMPLES {
            for original in sample.list(&space.tenant, &space.name)? {
                self.ledger.lock().unwrap().doom(&original);
            }
        }
        self.delete(&space.tenant, &format!("/namespaces/{}", space.name), false)
    }

    /// Super ends a pod that the tenant has seen start, gracefully or at once.
    fn evict(&self, space: &Space, name: &str, at_once: bool) -> Result<()> {
        let original = space.tenant.get(&POD.path(&space.name, name))?;
        ensure!(original["status"]["startTime"].is_string());
        let copy = space.is_synced(&format!("pods/{name}"))?;
        self.ledger.lock().unwrap().doom(&original);
        let options = json!({"gracePeriodSeconds": at_once.then_some(0), "preconditions": {"uid": uid(&copy)}});
        space.super_.delete_with(&POD.path(&space.copy_name, name), &options).map(drop)
    }

    fn pin(&mut self, index: usize, sample: &Sample, name: &str, in_super: bool) -> Result<()> {
        let space = &self.spaces[index];
        let (api, namespace) =
            if in_super { (&space.super_, &space.copy_name) } else { (&space.tenant, &space.name) };
        let path = sample.path(namespace, name);
        let object = api.get(&path)?;
        let mut finalizers = elements(&object["metadata"]["finalizers"]).to_vec();
        ensure!(!finalizers.contains(&FOREIGN.into()));
        finalizers.push(FOREIGN.into());
        set_finalizers(api, &path, &object, &finalizers)?;
        self.pins.push(Pin { api: api.clone(), path, uid: uid(&object).into() });
        Ok(())
    }

    /// Takes off the oldest finalizer, which must still be there.
    fn unpin(&mut self) -> Result<()> {
        let Pin { api, path, uid: pinned } = self.pins.first().context("nothing is pinned")?;
        let object = api.find(path)?.filter(|object| uid(object) == pinned).unwrap_or_default();
        let (ours, others): (Vec<_>, Vec<_>) =
            elements(&object["metadata"]["finalizers"]).iter().cloned().partition(|f| f == FOREIGN);
        assert_eq!(ours.len(), 1, "a foreign finalizer was taken off {path}");
        set_finalizers(api, path, &object, &others)?;
        self.pins.remove(0);
        Ok(())
    }

    /// Makes a claim; or ends one in a way that is no reason to delete its volume. The ledger never
    /// hears of it.
    fn lose_claim(&mut self, is_retained: bool) -> Result<()> {
        let vault = &self.vault;
        let new = format!("kept-{}", self.tried);
        let Some(name) = self.stored.last() else {
            CLAIM.create(&vault.tenant, &vault.name, &new)?;
            self.stored.push(new);
            return Ok(());
        };
        vault.is_bound(name)?;
        if is_retained {
            vault.tenant.merge(
                &vault.stand_in(name),
                &json!({"spec": {"persistentVolumeReclaimPolicy": "Retain"}}),
            )?;
            vault.delete(&pvc(name));
        } else {
            vault.vanish(name)?;
        }
        self.held.extend(self.stored.pop());
        Ok(())
    }

    /// Deletes each `sample` for which there is no `needed` of the same name.
    fn delete_those_without(&self, space: &Space, sample: &Sample, needed: &Sample) -> Result<()> {
        let live = |sample: &Sample| {
            let mut all = sample.list(&space.tenant, &space.name)?;
            all.retain(|original| !is_terminating(original));
            anyhow::Ok(all)
        };
        let needed = live(needed)?;
        for name in live(sample)?.iter().map(name_of) {
            if !needed.iter().any(|it| name_of(it) == name) {
                self.delete(&space.tenant, &sample.path(&space.name, name), false)?;
            }
        }
        Ok(())
    }

    /// An eviction that Sublet sees only once the copy has stopped looks like the removal of any
    /// finished pod's copy, whose original stays.
    fn delete_evicted_that_failed(&self, space: &Space) -> Result<()> {
        for pod in POD.list(&space.tenant, &space.name)? {
            let is_left = pod["status"]["phase"] == "Failed" && !is_terminating(&pod);
            if is_left && self.ledger.lock().unwrap().is_doomed(&pod) {
                self.delete(&space.tenant, &POD.path(&space.name, name_of(&pod)), false)?;
            }
        }
        Ok(())
    }

    /// Ends whatever rightly keeps an object waiting, and then says whether both clusters are at
    /// rest.
    pub(super) fn has_converged(&mut self) -> Result<()> {
        while !self.pins.is_empty() {
            self.unpin()?;
        }
        let vault = &self.vault;
        let _ = vault.tenant.delete(&vault.up(&format!("configmaps/{TAKEN}")));
        assert_eq!(
            vault.copy_now(&format!("configmaps/{TAKEN}")).ok().as_ref(),
            Some(&self.foreign)
        );
        self.label_node(true)?;
        NODES.iter().try_for_each(|node| self.cordon(node, false))?;
        for space in &self.spaces {
            self.delete_those_without(space, &POD, &CLAIM)?;
            self.delete_evicted_that_failed(space)?;
            for sample in SAMPLES.iter().filter(|sample| sample.follows_service) {
                self.delete_those_without(space, sample, &SERVICE)?;
            }
        }
        offers::have_converged(&vault.tenant, &vault.super_)?;
        self.spaces.iter().try_for_each(has_converged)?;
        self.stored.iter().try_for_each(|name| vault.is_bound(name).map(drop))?;
        self.held.iter().try_for_each(|name| {
            gone(&vault.tenant, &vault.up(&pvc(name))).and(vault.keeps(name, ""))?;
            vault.hold(name).and(vault.warning(name, "CopyHeld")).map(drop)
        })
    }
}

fn set_finalizers(api: &Api, path: &str, object: &Value, finalizers: &[Value]) -> Result<()> {
    let metadata =
        json!({"resourceVersion": object["metadata"]["resourceVersion"], "finalizers": finalizers});
    api.merge(path, &json!({"metadata": metadata})).map(drop)
}

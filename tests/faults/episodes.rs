//! What an operator does in the middle of a storm. Each episode must end as it would in calm.

use sublet_lab::ScaledPlane;

use super::{
    samples::{INGRESS, PREFIX, loose, strict, with_grants},
    scene::Scene,
};
use crate::{harness::*, sleep::record_of};

/// Percent of the usual rates of faults. An episode needs its pair to sync now and then.
const FORCE: u32 = 30;

pub(super) const EPISODES: [fn(&mut Scene); 4] = [tighten, join_and_leave, fail_over, sleep];

/// The storm goes on meanwhile, and one of the first writes is fatal.
#[track_caller]
fn until(scene: &mut Scene, what: &str, check: impl Fn(&Scene) -> Result<()>) {
    scene.storm.lock().unwrap().force = FORCE;
    scene.storm.lock().unwrap().fuse = Some(scene.weather.u32(..4));
    eventually(what, || {
        scene.revive();
        scene.tick();
        check(scene)
    });
    scene.storm.lock().unwrap().fuse = None;
}

/// Whether `sublet` copies a new object of a tenant's.
fn sign_of_life(rig: &Rig) -> impl Fn(&Scene) -> Result<()> + use<> {
    let space = rig.space_to_be("default");
    let name = unique("sign");
    space.config_map(&name, "v");
    move |_| space.is_synced(&format!("configmaps/{name}")).map(drop)
}

fn supers_version(scene: &Scene) -> u64 {
    let any = scene.rig.super_.plane.api.get("/namespaces?limit=1").unwrap();
    any["metadata"]["resourceVersion"].as_str().unwrap().parse().unwrap()
}

/// Rule 14: access is taken back with the tenant down, and does not return with it.
fn tighten(scene: &mut Scene) {
    let since = supers_version(scene);
    scene.ledger.lock().unwrap().tightenings.push(since..u64::MAX);
    scene.set_tenant_down(true);
    scene.rig.change_pair(json!({"allow": strict(), "network": {}}));
    until(scene, "access to be taken back", |scene| scene.tenant.is_narrowed());
    let since = supers_version(scene) + 1;
    scene.ledger.lock().unwrap().strict_spans.push(since..u64::MAX);
    scene.set_tenant_down(false);
    let granted = format!("{PREFIX}0");
    let edit = json!({"metadata": {"labels": {"tightened": since.to_string()}}});
    for sample in with_grants() {
        let vault = &scene.tenant.vault;
        vault.tenant.merge(&sample.path(&vault.name, &granted), &edit).unwrap();
    }
    until(scene, "what was granted to be decided again", |scene| {
        let vault = &scene.tenant.vault;
        // The Ingress has no copy to show it by, and has its turn with the others.
        with_grants().filter(|sample| sample.plural != INGRESS.plural).try_for_each(|sample| {
            let copy = vault.super_.get(&sample.path(&vault.copy_name, &granted))?;
            same(&copy["metadata"]["labels"]["tightened"], &edit["metadata"]["labels"]["tightened"])
        })
    });
    until(scene, "the pair to sync under strict settings", sign_of_life(&scene.rig));

    let end = supers_version(scene) + 1;
    scene.ledger.lock().unwrap().strict_spans.last_mut().unwrap().end = end;
    scene.rig.change_pair(json!({"allow": loose(), "network": null}));
    until(scene, "the site to return", |scene| {
        let vault = &scene.tenant.vault;
        vault.super_.get(&INGRESS.path(&vault.copy_name, &granted)).map(drop)
    });
    let end = supers_version(scene) + 1;
    scene.ledger.lock().unwrap().tightenings.last_mut().unwrap().end = end;
}

fn join_and_leave(scene: &mut Scene) {
    scene.rig.add_pair(&scene.neighbour);
    let both = scene.rig.config["pairs"].clone();
    until(scene, "a neighbour to join", sign_of_life(&scene.neighbour));
    scene.rig.set_pairs(json!([both[1]]));
    let own = format!("pair=\"{}\",state=", scene.rig.name);
    until(scene, "the pair to leave", |scene| {
        same(&scene.rig.sublet().get("/metrics")?.contains(&own), &false)
    });
    scene.rig.set_pairs(json!([both[0]]));
    until(scene, "the pair to return", sign_of_life(&scene.rig));
}

fn fail_over(scene: &mut Scene) {
    until(scene, "a replica to be at work", sign_of_life(&scene.rig));
    scene.revive();
    scene.trap.disarm();
    let mut standby = scene.rig.replica(&scene.rig.config, "second");
    scene.rig.assert_no_panic();
    scene.rig.kill();
    let has_taken_over = sign_of_life(&scene.rig);
    eventually("the standby to take over", || {
        scene.tick();
        has_taken_over(scene)
    });
    standby.stop().unwrap();
    assert!(!standby.log().contains("panicked"));
}

fn sleep(scene: &mut Scene) {
    let super_ = scene.rig.super_.plane.api.clone();
    let name = scene.rig.name.clone();
    let is_in = |phase: &'static str| {
        move |scene: &Scene| {
            let stored = record_of(&scene.rig)?;
            // From when it has a vigil, a change in super wakes it.
            same(
                &(&stored["phase"], stored["vigil"].is_object()),
                &(&json!(phase), phase == "asleep"),
            )
        }
    };
    let scale = format!("apps:tenants/statefulsets/{name}/scale");
    super_.merge(&scale, &json!({"spec": {"replicas": 0}})).unwrap();
    scene.set_tenant_down(true);
    let is_woken = |_: &Scene| same(&ScaledPlane::replicas_of(&super_, &name)?, &1);
    // Nobody acts meanwhile, but a copy that the storm left terminating may wake it at once.
    eventually("a sleep", || {
        scene.revive();
        is_in("asleep")(scene).or_else(|_| is_woken(scene))
    });
    let vault = &scene.tenant.vault;
    super_.delete(&vault.down("configmaps/tenant-kube-root-ca.crt")).unwrap();
    until(scene, "a wake", is_woken);
    scene.set_tenant_down(false);
    until(scene, "the lost copy", |scene| {
        is_in("awake")(scene)?;
        scene.tenant.vault.copy_now("configmaps/tenant-kube-root-ca.crt").map(drop)
    });
}

//! Sublet is killed after each write of a whole life cycle, and each stage ends as it does with no
//! kill.

use std::{io::Write, thread, time::Duration};

use super::{
    offers::{self, OFFERS},
    replies,
    samples::{
        OWN_LABEL, PREFIX, SAMPLES, fields, has_converged, has_no_grants, is_sample,
        is_terminating, loose, marked_uid, strict, with_grants,
    },
    stage,
};
use crate::harness::*;

const NAME: &str = "sample-0";
const MAX_KILLS_A_STAGE: usize = 100;
const LOOK_EVERY: Duration = Duration::from_millis(20);
const LOOKS_BEFORE_A_CHECK: u32 = 75;

fn executioner_of(rig: &Rig) -> Executioner {
    Executioner::watch(&[&rig.to_tenant, &rig.to_super], |request| {
        is_sync_write(request).then(|| format!("{} {}", request.method, request.path))
    })
}

/// Returns the fatal writes.
fn dismiss(executioner: &Executioner, rig: &mut Rig) -> Vec<String> {
    let fatal = executioner.dismiss();
    rig.assert_no_panic();
    rig.kill();
    fatal
}

/// What both clusters have, without what differs from run to run: UIDs, versions, times and nodes.
/// It is an error until they are at rest.
fn state(space: &Space) -> Result<Value> {
    has_converged(space)?;
    offers::have_converged(&space.tenant, &space.super_)?;
    let marks = |map: &Value| -> Vec<_> {
        map.as_object()
            .into_iter()
            .flatten()
            .map(|(key, _)| key.clone())
            .filter(|key| key.contains("tenancy"))
            .collect()
    };
    let mut state = Vec::new();
    for (api, namespace) in [(&space.tenant, &space.name), (&space.super_, &space.copy_name)] {
        for sample in &*SAMPLES {
            for object in api.list(&sample.collection(namespace))? {
                if name_of(&object).starts_with(PREFIX) && !is_sample(&object) {
                    continue;
                }
                let metadata = &object["metadata"];
                state.push(json!([
                    sample.plural,
                    name_of(&object).replace(marked_uid(&object), ""),
                    is_sample(&object).then(|| fields(&object, sample.intent)),
                    object["status"]["phase"],
                    metadata["finalizers"],
                    marks(&metadata["labels"]),
                    marks(&metadata["annotations"]),
                ]));
            }
        }
        let mut volumes = api.list("/persistentvolumes")?;
        volumes.retain(|volume| {
            volume["spec"]["claimRef"]["namespace"] == **namespace && !is_terminating(volume)
        });
        let claims = api.list(&format!("{namespace}/{CLAIMS}"))?;
        same(
            &volumes.iter().map(|volume| &volume["spec"]["capacity"]).collect::<Vec<_>>(),
            &claims.iter().map(|claim| &claim["status"]["capacity"]).collect::<Vec<_>>(),
        )?;
    }
    same(&space.tenant.list("/nodes")?.len(), &space.tenant.list(&space.up("pods"))?.len())?;
    Ok(state.into())
}

/// Starts `sublet` again if it was killed, and says whether it was.
type Tend<'a> = &'a mut dyn FnMut() -> bool;

/// Like `eventually`, but the deadline is for each process, as a stage takes many.
fn across_kills(what: &str, tend: Tend<'_>, mut check: impl FnMut() -> Result<()>) {
    let mut is_first = true;
    let mut is_done = || {
        // A check makes many requests, and is of no use while one kill follows another.
        let looks = if std::mem::take(&mut is_first) { 1 } else { LOOKS_BEFORE_A_CHECK };
        for _ in 0..looks {
            if tend() {
                return Ok(false);
            }
            thread::sleep(LOOK_EVERY);
        }
        check().map(|()| true)
    };
    assert!(
        (0..MAX_KILLS_A_STAGE).any(|_| eventually(what, &mut is_done)),
        "{what}: sublet never stops writing"
    );
}

/// A pod waits for a label of the tenant's own, runs on the node that gets it, and is deleted.
fn steer(space: &Space, tend: Tend<'_>) {
    let node = space.original(&format!("pods/{NAME}")).unwrap()["spec"]["nodeName"].take();
    let label = |value: Value| {
        let labels = json!({"metadata": {"labels": {OWN_LABEL: value}}});
        space.tenant.merge(&format!("/nodes/{}", node.as_str().unwrap()), &labels).unwrap();
    };
    space.create("pods", pod("steered", json!({"nodeSelector": {OWN_LABEL: "yes"}})));
    across_kills("a copy that waits", tend, || space.is_synced("pods/steered").map(drop));
    label(json!("yes"));
    across_kills("it to run", tend, || {
        same(&space.is_ready("steered")?["spec"]["nodeName"], &node)
    });
    label(Value::Null);
    space.delete("pods/steered");
    across_kills("it to go", tend, || gone(&space.tenant, &space.up("pods/steered")));
}

/// Calls `rest` after each stage. `tend` is called whenever the tenant waits.
fn live(space: &Space, tend: Tend<'_>, mut rest: impl FnMut(&str, Tend<'_>)) {
    let namespace = format!("/namespaces/{}", space.name);
    let create = |tend: Tend<'_>| {
        for sample in &*SAMPLES {
            across_kills("its name to be free", tend, || {
                sample.create(&space.tenant, &space.name, NAME).map(drop)
            });
        }
        for offer in &*OFFERS {
            across_kills("its name to be free", tend, || offer.create(&space.super_, 0));
        }
        across_kills("the namespace's copy", tend, || replies::answer(space, NAME, 0));
    };
    let withdraw_offers = || OFFERS.iter().for_each(|it| it.delete(&space.super_, 0).unwrap());
    space.tenant.create("/namespaces", &json!({"metadata": {"name": space.name}})).unwrap();
    create(tend);
    rest("create", tend);

    for sample in &*SAMPLES {
        space.tenant.merge(&sample.path(&space.name, NAME), &(sample.edit)(1)).unwrap();
    }
    for offer in &*OFFERS {
        offer.edit(&space.super_, 0, 1).unwrap();
    }
    for sample in SAMPLES.iter().filter(|sample| sample.status.is_some()) {
        sample.report(space, NAME, 1).unwrap();
    }
    replies::answer(space, NAME, 1).unwrap();
    steer(space, tend);
    rest("update", tend);

    withdraw_offers();
    replies::withdraw(space, NAME).unwrap();
    let reply = space.up(&format!("secrets/{}", replies::name_for(NAME)));
    across_kills("the reply to go", tend, || gone(&space.tenant, &reply));
    for sample in SAMPLES.iter().rev() {
        space.tenant.delete(&sample.path(&space.name, NAME)).unwrap();
    }
    create(tend);
    rest("recreate", tend);

    withdraw_offers();
    space.tenant.delete(&namespace).unwrap();
    rest("delete", tend);
}

/// A kill between the two identity records must not leave the pair held.
fn start_for_the_first_time(rig: &mut Rig) {
    let executioner = executioner_of(rig);
    let system = rig.space_to_be("kube-system");
    across_kills("both records", &mut || executioner.revive(rig), || {
        let own = system.tenant.get("/namespaces/kube-system")?;
        ensure!(own["metadata"]["annotations"]["tenancy.x-k8s.io/super-uid"].is_string());
        system.super_.get(&format!("/namespaces/{}", system.copy_name)).map(drop)
    });
    assert!(dismiss(&executioner, rig).len() >= 2);
}

/// Rule 14: each copy loses what it was granted, with the tenant down. Returns the fatal writes.
fn tighten(rig: &mut Rig) -> Vec<String> {
    let space = rig.space_to_be("default");
    rig.run();
    for sample in with_grants() {
        sample.create(&space.tenant, &space.name, NAME).unwrap();
    }
    eventually("the grants", || has_converged(&space));
    rig.stop();
    rig.change_pair(json!({"allow": strict()}));
    let executioner = executioner_of(rig);
    rig.to_tenant.inject(|_| Some(Fault::Drop));
    across_kills("access to be taken back", &mut || executioner.revive(rig), || {
        has_no_grants(&space)
    });
    let fatal = dismiss(&executioner, rig);
    rig.to_tenant.heal();
    rig.change_pair(json!({"allow": loose()}));
    rig.run();
    settles("the grants to return", || has_converged(&space));
    fatal
}

#[test]
fn killed_after_every_write_of_a_life_cycle_it_ends_each_stage_as_it_does_unharmed() {
    // With none to spare, a node comes and goes with its pod.
    let mut rig = stage::rig("1h", json!({"nodes": {"atLeast": 0}, "network": {}}));
    start_for_the_first_time(&mut rig);
    rig.run();
    let [calm, stormy] = ["calm", "stormy"].map(|name| rig.space_to_be(name));
    let mut expected = Vec::new();
    live(&calm, &mut || false, |stage, _| expected.push(settles(stage, || state(&calm))));

    rig.stop();
    let pods = record(&stormy.tenant, &stormy.up("pods"));
    let executioner = executioner_of(&rig);
    let mut expected = expected.into_iter();
    live(&stormy, &mut || executioner.revive(&mut rig), |stage, tend| {
        let expected = expected.next().unwrap();
        across_kills(stage, tend, || same(&state(&stormy)?, &expected));
        settles(stage, || {
            tend();
            same(&state(&stormy)?, &expected)
        });
    });
    let mut fatal = dismiss(&executioner, &mut rig);
    fatal.extend(tighten(&mut rig));

    for pod in pods.lock().unwrap().iter() {
        assert_eq!(rig.super_.nodes.starts(uid(pod)), 1);
    }
    let was_fatal = |method: &str, place: &str| {
        let is_there = |write: &str| format!("{write}/").contains(&format!("{place}/"));
        let found = fatal.iter().any(|write| write.starts_with(method) && is_there(write));
        assert!(found, "{method} {place}");
    };
    for method in ["POST", "PATCH", "DELETE"] {
        // Super's controller may be the first to delete it.
        for sample in SAMPLES.iter().filter(|it| !(it.follows_service && method == "DELETE")) {
            was_fatal(method, &format!("{}/{}", stormy.copy_name, sample.plural));
        }
        was_fatal(method, "namespaces/stormy/secrets");
        for offer in &*OFFERS {
            was_fatal(method, offer.collection.rsplit(':').next().unwrap());
        }
    }
    for sample in with_grants() {
        was_fatal("", &format!("{}/{}", rig.key.namespace("default"), sample.plural));
    }
    writeln!(std::io::stderr(), "life cycle: {} kills", fatal.len()).unwrap();
    rig.end_with_its_super();
}

//! Heartbeats and token renewals go on while only super is unreadable.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use crate::harness::*;

const SEVERAL_BEATS: Duration = Duration::from_secs(3);

/// A rig whose tenant has one pod, and so one virtual node, which has had a heartbeat.
fn rig_with_a_node() -> (Rig, Space) {
    let rig = Rig::start(Setup { pair: json!({"heartbeatPeriod": "1s"}), ..Setup::default() });
    let space = rig.space();
    space.run(pod("web", json!({})));
    await_heartbeats(&rig, 1);
    let leases = rig.tenant.api.list("coordination.k8s.io:kube-node-lease/leases").unwrap();
    assert_eq!(leases[0]["spec"]["leaseDurationSeconds"], 4);
    (rig, space)
}

/// The renewals that the tenant has taken since the log was last cleared.
fn heartbeats(rig: &Rig) -> usize {
    let log = rig.to_tenant.log().into_iter();
    log.filter(|exchange| exchange.request.is_write())
        .filter(|exchange| exchange.request.path.contains("/kube-node-lease/leases"))
        .filter(|exchange| matches!(exchange.code, Some(200 | 201)))
        .count()
}

#[track_caller]
fn await_heartbeats(rig: &Rig, wanted: usize) {
    eventually("heartbeats", || {
        let count = heartbeats(rig);
        ensure!(count >= wanted, "there were {count} of {wanted}");
        Ok(())
    });
}

fn take_super_down(rig: &Rig) {
    rig.to_super.inject(|_| Some(Fault::Drop));
    rig.to_super.cut_watches("");
}

#[test]
fn heartbeats_go_on_while_super_is_down_for_longer_than_the_lease_lasts() {
    let (rig, space) = rig_with_a_node();
    let nodes = rig.tenant.api.list("/nodes").unwrap().len();
    take_super_down(&rig);
    settles("the outage to show", || rig.is_in_state("unreachable"));
    rig.forget_requests();
    // Sublet's Lease in super lasts 15 s.
    await_heartbeats(&rig, 17 * nodes);

    assert!(rig.to_tenant.cut_watches("") > 0);
    rig.forget_requests();
    // The first may have been under way.
    await_heartbeats(&rig, 2 * nodes);
    rig.is_in_state("unreachable").unwrap();

    rig.to_super.heal();
    space.config_map("later", "v");
    settles("the pair to sync again, with its pod", || {
        space.is_synced("configmaps/later")?;
        space.is_ready("web")
    });
}

#[test]
fn a_held_pair_has_no_heartbeats_and_gets_none_by_super_going_down() {
    let (rig, _) = rig_with_a_node();
    let record = json!({"metadata": {"annotations": {"tenancy.x-k8s.io/super-uid": "another"}}});
    rig.tenant.api.merge("/namespaces/kube-system", &record).unwrap();
    settles("the hold", || rig.is_in_state("held"));
    rig.forget_requests();
    consistently("silence", SEVERAL_BEATS, || same(&heartbeats(&rig), &0));

    take_super_down(&rig);
    eventually("the outage to be noticed", || same(&(rig.to_super.faults() > 10), &true));
    consistently("silence in the outage", SEVERAL_BEATS, || same(&heartbeats(&rig), &0));
}

#[test]
fn a_token_is_renewed_while_one_of_supers_watches_cannot_be_listed_and_nothing_else_is_written() {
    const SERVICES: &str = "/api/v1/services?";
    let rig = Rig::start(Setup::default());
    let space = rig.space();
    space.config_map("doomed", "v");
    space.copy("configmaps/doomed");
    let original = space.run(pod("web", json!({})));
    let token = format!("secrets/sublet-token-{}", uid(&original));
    space.copy(&token);

    rig.to_super.inject(|request| request.path.starts_with(SERVICES).then_some(Fault::Status(500)));
    rig.to_super.cut_watches(SERVICES);
    settles("the broken watch to show", || rig.is_in_state("unreachable"));
    rig.forget_requests();
    space.config_map("new", "v");
    space.delete("configmaps/doomed");
    space.edit("pods/web", json!({"metadata": {"labels": {"edited": "yes"}}}));
    space.create("pods", pod("second", json!({})));
    let soon = format!("{:.0}", Timestamp::now() + SignedDuration::from_secs(2));
    let due = json!({"metadata": {"annotations": {"tenancy.x-k8s.io/renew-at": soon}}});
    let old = space.edit_copy(&token, due);
    settles("a new token", || {
        ensure!(space.copy_now(&token)?["data"] != old["data"], "it is still the old one");
        rig.is_in_state("unreachable")
    });
    let renewal = [
        format!("POST /api/v1/namespaces/{}/serviceaccounts/default/token", space.name),
        format!("PATCH /api/v1/namespaces/{}", space.down(&token)),
    ];
    let mut writes = rig.writes("");
    for write in &mut writes {
        write.truncate(write.find('?').unwrap_or(write.len()));
    }
    assert_eq!(writes, renewal);

    rig.to_super.heal();
    settles("what was put off", || {
        space.is_synced("configmaps/new")?;
        gone(&space.super_, &space.down("configmaps/doomed"))?;
        space.is_ready("second")
    });
}

//! Both clusters are known by their `kube-system` UIDs (rule 8).

use sublet_lab::Proxy;

use crate::harness::*;

fn hold_events(super_: &Api, pair: &str) -> Result<Vec<String>> {
    Rig::notices(super_, "PairHeld", &format!("Pair {pair:?}"))
}

#[test]
fn a_tenant_that_returns_wiped_is_held_and_no_copy_is_deleted() {
    let rig = Rig::start(Setup::patrolling());
    let space = rig.space();
    space.run(pod("web", json!({})));
    let copy = space.copy("pods/web");
    rig.tenant.stop();
    eventually("the outage", || rig.is_in_state("unreachable"));
    rig.forget_requests();
    rig.tenant.wipe().unwrap();
    settles("the hold", || {
        rig.is_in_state("held")?;
        same(&hold_events(&space.super_, &rig.name)?.len(), &1)
    });
    let (code, report) = rig.command(&["patrol"]);
    assert!(code == 1 && report.contains("wiped"), "{report}");
    assert_eq!(space.copy("pods/web"), copy);
    assert_eq!(rig.writes(""), ["POST /api/v1/namespaces/sublet-system/events"]);

    let default = rig.space_to_be("default");
    default.create("pods", pod("new", json!({})));
    let told = settles("the team to be told", || default.warning("new", "PairHeld"));
    assert!(told.contains("sublet purge"), "{told}");
}

#[test]
fn a_pair_that_is_renamed_or_given_the_wrong_super_is_held_and_loses_no_pod() {
    let mut rig = Rig::start(Setup::patrolling());
    let space = rig.space();
    space.run(pod("web", json!({})));
    let right = rig.config.clone();
    let name = rig.name.clone();
    let other = Super::start();
    rig.sandbox
        .write("other.kubeconfig", other.plane.sublet_kubeconfig(other.plane.server()))
        .unwrap();
    for (pair, kubeconfig, super_, reason) in [
        (format!("{name}-renamed"), "super.kubeconfig", &space.super_, "renamed"),
        (name.clone(), "other.kubeconfig", &other.plane.api, "another super"),
    ] {
        rig.stop();
        rig.config["pairs"][0]["name"] = json!(pair);
        rig.config["supers"]["main"]["kubeconfig"] = json!(kubeconfig);
        rig.name.clone_from(&pair);
        let (code, report) = rig.command(&["check"]);
        assert!(code == 1 && report.contains(reason), "{report}");
        rig.forget_requests();
        rig.launch(&[]);
        settles("the hold", || {
            rig.is_in_state("held")?;
            same(
                &hold_events(super_, &pair)?
                    .iter()
                    .map(|message| message.contains(reason))
                    .collect::<Vec<_>>(),
                &[true],
            )
        });
        assert!(!rig.to_tenant.log().iter().any(|exchange| exchange.request.is_write()));
        assert_eq!(
            super_
                .find(&format!(
                    "/namespaces/{}",
                    sublet_config::PairKey::of(&pair).namespace("kube-system")
                ))
                .unwrap(),
            None
        );
    }
    rig.stop();
    rig.config = right;
    rig.run();
    settles("the pod, untouched", || space.is_ready("web"));
}

#[test]
fn one_cluster_under_two_addresses_is_refused_by_name() {
    let mut rig = Rig::new(Setup::default());
    let alias = Proxy::before(&rig.tenant).unwrap();
    let loop_back = Proxy::before(&rig.super_.plane).unwrap();
    rig.sandbox.write("alias.kubeconfig", rig.tenant.sublet_kubeconfig(&alias.url())).unwrap();
    let admin = std::fs::read_to_string(rig.super_.plane.admin_kubeconfig()).unwrap();
    rig.sandbox
        .write("self.kubeconfig", admin.replace(rig.super_.plane.server(), &loop_back.url()))
        .unwrap();
    for (name, kubeconfig) in [("twin", "alias.kubeconfig"), ("ouroboros", "self.kubeconfig")] {
        rig.config["pairs"]
            .as_array_mut()
            .unwrap()
            .push(json!({"name": name, "tenant": {"kubeconfig": kubeconfig}}));
    }
    let (code, report) = rig.command(&["check"]);
    assert_eq!(code, 1);
    assert!(
        report.contains(&format!(
            "pair twin: failed\n  would be held: its tenant is listed twice, also as pair {:?}",
            rig.name
        )),
        "{report}"
    );
    assert!(
        report.contains("pair ouroboros: failed\n  would be held: its tenant is its own super"),
        "{report}"
    );
    rig.launch(&[]);
    settles("one of the twins, and no more", || {
        let count = |state: &str| rig.sublet().metric("sublet_pair_state", &[state]);
        same(&[count("state=syncing")?, count("state=held")?], &[1, 2])
    });
    assert!(
        !loop_back
            .log()
            .iter()
            .any(|exchange| exchange.request.is_write()
                && !exchange.request.mentions("accessreviews"))
    );
}

#[test]
fn a_missing_record_is_written_again_if_the_other_matches() {
    let api = &SHARED.tenant.api;
    let keys = ["tenancy.x-k8s.io/super-uid", "tenancy.x-k8s.io/pair-key"];
    let recorded = || {
        let system = api.get("/namespaces/kube-system")?;
        Ok(keys.map(|key| system["metadata"]["annotations"][key].clone()))
    };
    let before = eventually("the record", recorded);
    assert_eq!(before[0], uid(&SUPER.plane.api.get("/namespaces/kube-system").unwrap()));
    let removal = json!({"metadata": {"annotations": {keys[0]: null, keys[1]: null}}});
    api.merge("/namespaces/kube-system", &removal).unwrap();
    settles("the record to return", || same(&recorded()?, &before));
}

//! Rule 14: access is taken back whatever the tenant does.

use super::*;

const LEVEL: &str = "pod-security.kubernetes.io/enforce";
const ROLE: &str = "eks.amazonaws.com/role-arn";

/// It fits in the tenant, and with Sublet's marks it does not in super.
fn ballast() -> Value {
    json!({"annotations": {"a": "x".repeat(262_100)}})
}

fn running_pod(space: &Space, name: &str) -> String {
    space.run(pod(name, json!({})))["status"]["podIP"].as_str().unwrap().into()
}

#[track_caller]
fn end_copy(space: &Space, pod: &str) {
    space.edit_copy(&format!("pods/{pod}"), json!({"metadata": {"annotations": {EXIT: "0"}}}));
}

fn has_level(space: &Space, level: &str) -> Result<()> {
    same(&namespace_copy(space)?["metadata"]["labels"][LEVEL], level)
}

fn privileged(name: &str) -> Value {
    pod(name, json!({"hostPID": true}))
}

#[test]
fn what_is_withdrawn_does_not_share_the_fate_of_a_refused_update() {
    let allow = json!({"domains": ["refused.test"]});
    let mut rig = start(json!({"podSecurity": "privileged", "allow": allow}));
    let space = rig.space();
    let own = running_pod(&space, "db");
    space.create("services", service("db", json!({})));
    space.create("services", service("web", json!({})));
    space.create(SLICES, slice("db", "db", &[&own, "192.0.2.1"]));
    let [kept, secured] = ["kept", "secured"].map(|name| {
        space.create(INGRESSES, ingress(name, "refused.test", json!({})));
        space.copy(&format!("{INGRESSES}/{name}"));
        format!("{INGRESSES}/{name}")
    });
    eventually("the slice", || has_addresses(&space, "db", &[&own, "192.0.2.1"]));

    edit_namespace(&space, ballast());
    for object in [&format!("{SLICES}/db"), &kept] {
        space.edit(object, json!({"metadata": ballast()}));
    }
    let mut closed = json!({"annotations": {"a": "x".repeat(261_900)}});
    closed["annotations"][format!("{NGINX}/whitelist-source-range")] = json!("10.0.0.0/8");
    space.edit(&secured, json!({"metadata": closed}));
    settles("only the Ingress that is more open than its original to go", || {
        space.is_told("kept", "Too long").and(space.is_told("db", "Too long"))?;
        has_no_copy(&space, &secured).and(space.copy_now(&kept))
    });

    end_copy(&space, "db");
    settles("the address to be taken back", || has_addresses(&space, "db", &["192.0.2.1"]));
    let elsewhere = json!({"type": "ExternalName", "externalName": "db.globex-shop.svc"});
    space.edit("services/web", json!({"spec": elsewhere}));
    settles("the old route to go", || has_no_copy(&space, &kept));

    rig.change_pair(json!({"podSecurity": "baseline"}));
    settles("the stricter level", || has_level(&space, "baseline"));
    space.create("pods", privileged("root"));
    settles("no privileged pod", || {
        has_no_copy(&space, "pods/root").and(space.is_told("root", "podSecurity"))
    });
}

#[test]
fn labels_selectors_and_budgets_follow_their_originals_while_the_rest_of_an_edit_is_refused() {
    let mut rig = start(json!({"tenant": {"address": "192.0.2.5:6443"}}));
    let space = rig.space();
    let label = |labels: Value| json!({"metadata": {"labels": labels}});
    let [heavy, full, upgraded] = ["heavy", "full", "upgraded"].map(|name| {
        running_pod(&space, name);
        space.edit(&format!("pods/{name}"), label(json!({"access": "db"})));
        format!("pods/{name}")
    });
    let labels_are = |pod: &str, access: Value, quarantine: Value| {
        let labels = space.copy_now(pod)?["metadata"]["labels"].take();
        same(&[&labels["access"], &labels["quarantine"]], &[&access, &quarantine])
    };
    space.create("services", service("web", json!({"selector": {"app": "private"}})));
    let spec = json!({"minAvailable": 3, "selector": {"matchLabels": {"access": "db"}}});
    space.create(BUDGETS, json!({"metadata": {"name": "all"}, "spec": spec}));
    let budget = format!("{BUDGETS}/all");
    space.copy("services/web");
    space.copy(&budget);
    eventually("the label", || labels_are(&full, json!("db"), Value::Null));
    fill_annotations(&space, &full);

    edit_namespace(&space, ballast());
    for object in [&heavy, &budget] {
        space.edit(object, json!({"metadata": ballast()}));
    }
    // The original also has to hold its copy's address.
    space.edit("services/web", json!({"metadata": {"annotations": {"a": "x".repeat(261_900)}}}));
    rig.change_pair(json!({"hardened": true}));
    settles("the budget to be lowered", || {
        same(&space.copy_now(&budget)?["spec"]["minAvailable"], &2)
    });
    let image = json!({"spec": {"containers": [{"name": "app", "image": "app:2"}]}});
    space.tenant.patch(&space.up(&upgraded), &image).unwrap();
    eventually("the image's refusal", || space.is_told("upgraded", "allow.cachedImages"));

    space.edit("services/web", json!({"spec": {"selector": {"app": "public"}}}));
    edit_namespace(&space, json!({"labels": {"team": "shop"}}));
    let pods = [&heavy, &full, &upgraded];
    for quarantine in [json!("yes"), Value::Null] {
        for pod in pods {
            space.edit(
                pod,
                label(json!({"access": null, "quarantine": quarantine, "ticket": quarantine})),
            );
        }
        settles("the labels and the selector", || {
            pods.iter().try_for_each(|pod| labels_are(pod, Value::Null, quarantine.clone()))?;
            same(&space.copy_now("services/web")?["spec"]["selector"], &json!({"app": "public"}))?;
            ensure!(
                namespace_copy(&space)?["metadata"]["labels"].to_string().contains(":\"shop\"")
            );
            Ok(())
        });
    }
    assert_ne!(space.copy(&upgraded)["spec"]["containers"][0]["image"], "app:2");
}

#[test]
fn ports_go_with_their_originals_while_an_edit_is_refused() {
    let space = space();
    let port = |number: u16, protocol: &str| json!({"name": format!("{}-{number}", protocol.to_lowercase()), "port": number, "protocol": protocol});
    let [ssh, web, dns, datagrams] =
        [port(22, "TCP"), port(80, "TCP"), port(53, "TCP"), port(53, "UDP")];
    let subset = |ip: &str, ports: Value| json!({"addresses": [{"ip": ip}], "ports": ports});
    for (name, ports) in [("moved", json!([ssh])), ("dns", json!([dns, datagrams]))] {
        let spec = json!({"type": "NodePort", "ports": ports});
        space.create("services", json!({"metadata": {"name": name}, "spec": spec}));
    }
    let subsets =
        json!([subset("192.0.2.1", json!([ssh, web])), subset("192.0.2.2", json!([dns]))]);
    space.create("endpoints", json!({"metadata": {"name": "moved"}, "subsets": subsets}));
    let spec = json!({"type": "LoadBalancer", "ports": [web]});
    space.create("services", json!({"metadata": {"name": "closed"}, "spec": spec}));
    space.copy("services/closed");
    space.copy("services/dns");
    space.copy("endpoints/moved");

    let subsets =
        json!([subset("192.0.2.1", json!([web])), subset("192.0.2.2", json!([datagrams]))]);
    // It leaves room for what Sublet adds to the original, and none for a copy's marks.
    for (object, mut edit, ballast) in [
        ("services/moved", json!({"spec": {"ports": [web]}}), 261_900),
        ("services/dns", json!({"spec": {"ports": [dns]}}), 261_900),
        (
            "services/closed",
            json!({"spec": {"ports": [web], "allocateLoadBalancerNodePorts": false}}),
            261_900,
        ),
        ("endpoints/moved", json!({"subsets": subsets}), 262_100),
    ] {
        edit["metadata"] = json!({"annotations": {"a": "x".repeat(ballast)}});
        space.tenant.merge(&space.up(object), &edit).unwrap();
    }
    settles("only what is still written", || {
        for (name, kind, port) in
            [("moved", "ClusterIP", &web), ("closed", "ClusterIP", &web), ("dns", "NodePort", &dns)]
        {
            let spec = space.copy_now(&format!("services/{name}"))?["spec"].take();
            let names: Vec<_> = elements(&spec["ports"]).iter().map(|it| &it["name"]).collect();
            same(&(names, &spec["type"]), &(vec![&port["name"]], &json!(kind)))?;
        }
        same(&space.copy_now("endpoints/moved")?["subsets"], &json!([subsets[0]]))
    });
}

#[test]
fn all_that_an_edit_over_quota_takes_back_goes_with_no_patrol() {
    let pair = json!({"quota": {"services.loadbalancers": 0}});
    let rig = Rig::start(Setup { pair, direct: true, ..Setup::default() });
    let space = rig.space();
    let ports = json!([{"name": "a", "port": 80}, {"name": "b", "port": 81}]);
    let spec = json!({"selector": {"app": "old"}, "ports": ports});
    space.create("services", json!({"metadata": {"name": "web"}, "spec": spec}));
    space.copy("services/web");
    let spec = json!({"type": "LoadBalancer", "selector": {"app": "new"}, "ports": [ports[0]]});
    space.tenant.merge(&space.up("services/web"), &json!({"spec": spec})).unwrap();
    settles("the port and the selector", || {
        let spec = space.copy_now("services/web")?["spec"].take();
        same(&(elements(&spec["ports"]).len(), &spec["selector"]["app"]), &(1, &json!("new")))?;
        space.is_told("web", "services.loadbalancers")
    });
}

/// Leaves the copy's annotations no room for the record of another label.
fn fill_annotations(space: &Space, object: &str) {
    let room = |text: &str| {
        space.edit(object, json!({"metadata": {"annotations": {"a": text}}}));
        eventually("the annotation", || {
            let annotations = space.copy_now(object)?["metadata"]["annotations"].take();
            ensure!(annotations["a"] == text, "it has another");
            let all = annotations.as_object().unwrap().iter();
            Ok((256 << 10)
                - all.map(|(key, it)| key.len() + it.as_str().unwrap().len()).sum::<usize>())
        })
    };
    // The mark of the original's version may grow by a digit meanwhile.
    room(&"x".repeat(room("x") - 2));
}

#[test]
fn a_pair_that_is_held_or_unreachable_still_loses_access_but_not_one_that_is_paused_or_purged() {
    let allow =
        json!({"domains": ["held.test"], "annotations": [ROLE], "externalIPs": ["192.0.2.0/24"]});
    let mut rig = start(json!({"allow": allow, "tenant": {"address": "192.0.2.5:6443"}}));
    let space = rig.space();
    let [first, second] = ["first", "second"].map(|name| running_pod(&space, name));
    space.create("services", service("web", json!({"externalIPs": ["192.0.2.7"]})));
    space.create(SLICES, slice("web", "web", &[&first, &second]));
    space.create(INGRESSES, ingress("site", "held.test", json!({})));
    space.create(
        "serviceaccounts",
        json!({"metadata": {"name": "app", "annotations": {ROLE: "admin"}}}),
    );
    let wide_open = json!({"policyTypes": ["Ingress"], "ingress": [{}]});
    space.create(POLICIES, json!({"metadata": {"name": "open"}, "spec": wide_open}));
    let site = format!("{INGRESSES}/site");
    for object in [&site, "serviceaccounts/app", &format!("{POLICIES}/open")] {
        space.copy(object);
    }
    eventually("the slice", || has_addresses(&space, "web", &[&first, &second]));

    let purging =
        |value: Value| json!({"metadata": {"annotations": {"tenancy.x-k8s.io/purging": value}}});
    space.tenant.merge("/namespaces/kube-system", &purging("true".into())).unwrap();
    eventually("the hold", || rig.is_in_state("held"));
    end_copy(&space, "first");
    settles("the stale address to go", || has_addresses(&space, "web", &[&second]));

    let tighter = json!({"allow": {}, "network": {}, "podSecurity": "restricted", "paused": true});
    let is_untouched = || space.copy_now(&site).and(has_level(&space, "baseline"));
    rig.stop();
    rig.change_pair(tighter);
    rig.launch(&[]);
    eventually("the hold", || rig.is_in_state("held"));
    settles("a paused pair's copies", is_untouched);
    rig.stop();
    let record = format!("/namespaces/{}", rig.key.namespace("kube-system"));
    space.super_.merge(&record, &purging("true".into())).unwrap();
    rig.change_pair(json!({"paused": false}));
    rig.launch(&[]);
    eventually("the hold", || rig.is_in_state("held"));
    settles("a purged pair's copies", is_untouched);

    rig.tenant.stop();
    space.super_.merge(&record, &purging(Value::Null)).unwrap();
    settles("all that the settings no longer allow to go", || {
        has_no_copy(&space, &site).and(has_level(&space, "restricted"))?;
        same(
            &space.copy_now("serviceaccounts/app")?["metadata"]["annotations"][ROLE],
            &Value::Null,
        )?;
        same(&space.copy_now("services/web")?["spec"]["externalIPs"], &Value::Null)?;
        let policies = space.super_.list(&space.down(POLICIES))?;
        let names: Vec<_> = policies.iter().map(name_of).collect();
        same(&names, &["open", "sublet-egress", "sublet-ingress", "sublet-isolate"])?;
        let rules = elements(&policies[0]["spec"]["ingress"]);
        ensure!(rules.iter().all(|rule| rule["from"].is_array()), "{rules:?}");
        let labels = space.copy_now("pods/second")?["metadata"]["labels"].take();
        same(&labels["tenancy.x-k8s.io/own-ingress"], "true")
    });
}

#[test]
fn if_super_refuses_to_narrow_a_copy_an_account_goes_and_a_service_stays_and_blocks_new_pods() {
    let mut rig = start(json!({"allow": {"annotations": [ROLE], "externalIPs": ["192.0.2.0/24"]}}));
    let [space, other] = [(); 2].map(|()| rig.space());
    space.create(
        "serviceaccounts",
        json!({"metadata": {"name": "app", "annotations": {ROLE: "admin"}}}),
    );
    space.create("services", service("web", json!({"externalIPs": ["192.0.2.7"]})));
    let [account, exposed] = ["serviceaccounts/app", "services/web"].map(|it| space.copy(it));

    rig.stop();
    rig.to_super.inject(|request| {
        let is_update = request.method == "PATCH" && !request.path.contains("/leases");
        is_update.then_some(Fault::Deny("frozen"))
    });
    rig.change_pair(json!({"allow": {}}));
    rig.run();
    settles("the account to be replaced, and the Service to be reported", || {
        let new = space.copy_now("serviceaccounts/app")?;
        ensure!(uid(&new) != uid(&account) && new["metadata"]["annotations"][ROLE].is_null());
        same(uid(&space.copy_now("services/web")?), uid(&exposed))?;
        same(&rig.metric("sublet_exposed_copies", &[]), &1)?;
        same(&Rig::notices(&space.super_, "WithdrawalRefused", &space.copy_name)?.len(), &1)
    });
    space.create("pods", pod("web", json!({})));
    other.run(pod("web", json!({})));
    let status = settles("no pod beside it", || {
        has_no_copy(&space, "pods/web")?;
        let status: Value = serde_json::from_str(&rig.sublet().get("/status")?)?;
        ensure!(status["pairs"][0]["waiting"].to_string().contains("take back"), "{status}");
        Ok(status)
    });
    assert_eq!(status["pairs"][0]["exposed"][0]["name"], "web");

    rig.to_super.heal();
    settles("the pod, once the address is gone", || {
        space.is_ready("web")?;
        same(&space.copy_now("services/web")?["spec"]["externalIPs"], &Value::Null)?;
        same(&rig.metric("sublet_exposed_copies", &[]), &0)
    });
}

#[test]
fn endpoints_name_no_public_address_of_anothers_and_back_no_service_of_supers() {
    let rig = start(json!({}));
    let space = rig.space();
    let give_address = |name: &str, address: &str| {
        let unscheduled = pod(name, json!({"schedulerName": "none"}));
        eventually("super's pod", || space.super_.create("default/pods", &unscheduled));
        let status = json!({"status": {"podIP": address, "podIPs": [{"ip": address}]}});
        space.super_.merge(&format!("default/pods/{name}/status"), &status).unwrap();
    };
    give_address("global", "2001:db8:5::1");
    let balanced = service("balanced", json!({"externalIPs": ["198.51.100.1"]}));
    space.super_.create("default/services", &balanced).unwrap();
    space.super_.create(&space.down("services"), &service("operators", json!({}))).unwrap();
    space.create("services", service("db", json!({})));
    space.create(SLICES, slice("six", "db", &["2001:db8:5::1", "2001:db8:5::2"]));
    space.create(SLICES, slice("four", "db", &["198.51.100.1", "198.51.100.2", "198.51.100.3"]));
    space.create(SLICES, slice("thief", "operators", &["198.51.100.2"]));
    space.create("services", service("operators", json!({})));
    let subsets = json!([{"addresses": [{"ip": "198.51.100.2"}], "ports": [{"port": 80}]}]);
    space.create("endpoints", json!({"metadata": {"name": "operators"}, "subsets": subsets}));
    settles("only the addresses that are nobody's", || {
        has_addresses(&space, "six", &["2001:db8:5::2"])?;
        has_addresses(&space, "four", &["198.51.100.2", "198.51.100.3"])?;
        space.is_told("six", "allow.endpointAddresses")?;
        has_no_copy(&space, &format!("{SLICES}/thief"))
            .and(has_no_copy(&space, "endpoints/operators"))
    });
    give_address("later", "198.51.100.3");
    settles("an address that changes hands", || has_addresses(&space, "four", &["198.51.100.2"]));
}

#[test]
fn isolation_outlasts_the_last_pod_of_a_namespace_that_was_forced_away() {
    let rig = start(json!({"network": {}, "tenant": {"address": "192.0.2.5:6443"}}));
    let space = rig.space();
    let mut slow = pod("slow", json!({"terminationGracePeriodSeconds": 31_536_000}));
    slow["metadata"]["annotations"] = json!({HOLD: "true"});
    space.run(slow);
    let path = format!("/namespaces/{}", space.name);
    space.tenant.delete(&path).unwrap();
    eventually("the namespace to be forced away", || {
        let Some(mut namespace) = space.tenant.find(&path)? else { return Ok(()) };
        namespace["spec"]["finalizers"] = json!([]);
        let file = rig.sandbox.write("namespace.json", namespace.to_string())?;
        let raw = format!("--raw=/api/v1{path}/finalize");
        rig.tenant.kubectl(&["replace", &raw, "-f", file.to_str().unwrap()])?;
        gone(&space.tenant, &path)
    });
    settles("the policies, while the pod stops", || {
        ensure!(!space.copy_now("pods/slow")?["metadata"]["deletionTimestamp"].is_null());
        same(&namespace_copy(&space)?["metadata"]["deletionTimestamp"], &Value::Null)?;
        same(&space.super_.list(&space.down(POLICIES))?.len(), &3)
    });
    space.super_.delete_with(&space.down("pods/slow"), &json!({"gracePeriodSeconds": 0})).unwrap();
    eventually("the copy to go", || {
        gone(&space.super_, &format!("/namespaces/{}", space.copy_name))
    });
}

#[test]
fn neither_a_gated_pod_nor_a_swollen_policy_outlasts_its_rights() {
    let mut rig = start(json!({"podSecurity": "privileged"}));
    let space = rig.space();
    let mut gated = privileged("gated");
    gated["spec"]["schedulingGates"] = json!([{"name": "later"}]);
    space.create("pods", gated);
    space.copy("pods/gated");
    // Isolation repeats a rule's ports for each of its openings, which is then too large to store.
    let ports: Value =
        (10_000..16_500).map(|port| json!({"port": port, "endPort": port})).collect();
    let spec = json!({"podSelector": {}, "policyTypes": ["Egress"], "egress": [{"ports": ports}]});
    space.create(POLICIES, json!({"metadata": {"name": "open"}, "spec": spec}));
    space.copy(&format!("{POLICIES}/open"));

    let to: Value = (1..12).map(|it| json!({"cidr": format!("192.0.2.{it}/32")})).collect();
    rig.change_pair(json!({"podSecurity": "baseline", "network": {"to": to}}));
    settles("both to be taken back", || {
        has_no_copy(&space, "pods/gated").and(space.is_told("gated", "podSecurity"))?;
        same(&space.copy_now(&format!("{POLICIES}/open"))?["spec"]["egress"], &Value::Null)
    });
}

#[test]
fn a_gated_pod_keeps_no_toleration_class_or_freedom_from_limits_that_is_taken_back() {
    let mut rig = start(json!({}));
    let space = rig.space();
    let classes = "scheduling.k8s.io:/priorityclasses";
    let class = json!({"metadata": {"name": "for-a-time"}, "value": 1000});
    space.super_.create(classes, &public(class.clone())).unwrap();
    eventually("the class", || space.tenant.get(&format!("{classes}/for-a-time")));
    let toleration = json!({"key": "gpu", "operator": "Exists"});
    let spec = json!({
        "schedulingGates": [{"name": "later"}], "tolerations": [toleration], "priorityClassName": "for-a-time",
    });
    space.create("pods", pod("stock", spec));
    let has = |expected: Value| {
        settles("its copy", || {
            let spec = space.is_synced("pods/stock")?["spec"].take();
            let tolerates = elements(&spec["tolerations"]).contains(&toleration);
            let limit = &spec["containers"][0]["resources"]["limits"]["cpu"];
            same(&json!([spec["priority"], tolerates, limit]), &expected)
        });
    };
    has(json!([1000, true, null]));
    let private = json!({"metadata": {"labels": null}});
    space.super_.merge(&format!("{classes}/for-a-time"), &private).unwrap();
    has(json!([0, true, null]));
    rig.config["supers"]["main"]["reserved"] = json!({"taints": ["gpu"]});
    rig.change_pair(json!({}));
    has(json!([0, false, null]));
    rig.change_pair(json!({"limits": {"default": {"cpu": "1"}}}));
    has(json!([0, false, "1"]));
    rig.change_pair(
        json!({"patches": [{"kind": "Pod", "merge": {"spec": {"hostname": "forced"}}}]}),
    );
    settles("the patch", || same(&space.is_synced("pods/stock")?["spec"]["hostname"], "forced"));
}

#[test]
fn a_service_goes_if_a_refused_edit_adds_a_setting_for_ingress_controllers() {
    let pair = json!({"quota": {"services.nodeports": 0}, "allow": {"annotations": ["konghq.com/plugins"]}});
    let rig = Rig::start(Setup { pair, direct: true, ..Setup::default() });
    let space = rig.space();
    for (name, key) in [("guarded", "konghq.com/plugins"), ("scraped", "prometheus.io/scheme")] {
        space.create(
            "services",
            json!({"metadata": {"name": name}, "spec": {"ports": [{"port": 80}]}}),
        );
        space.copy(&format!("services/{name}"));
        let edit = json!({"metadata": {"annotations": {key: "a"}}, "spec": {"type": "NodePort"}});
        space.edit(&format!("services/{name}"), edit);
    }
    settles("only the unprotected copy to go", || {
        gone(&space.super_, &space.down("services/guarded"))?;
        space.is_told("guarded", "services.nodeports")?;
        space.copy_now("services/scraped")
    });
}

#[test]
fn an_external_name_goes_if_a_refused_edit_gives_up_its_target() {
    let pair = json!({"quota": {"services.nodeports": 0}});
    let rig = Rig::start(Setup { pair, direct: true, ..Setup::default() });
    let space = rig.space();
    let spec = json!({"type": "ExternalName", "externalName": "old.test", "ports": [{"port": 80}]});
    space.create("services", json!({"metadata": {"name": "moved"}, "spec": spec}));
    space.copy("services/moved");
    space.edit("services/moved", json!({"spec": {"type": "NodePort", "externalName": null}}));
    settles("the copy to go", || {
        space.is_told("moved", "services.nodeports")?;
        gone(&space.super_, &space.down("services/moved"))
    });
}

#[test]
fn what_a_refused_edit_marks_as_not_ready_gets_no_traffic() {
    let space = space();
    let spec = json!({"publishNotReadyAddresses": true, "ports": [{"port": 80}]});
    space.create("services", json!({"metadata": {"name": "web"}, "spec": spec}));
    let [kept, ill] = ["192.0.2.1", "192.0.2.2"].map(|ip| json!({"ip": ip}));
    let subsets = json!([{"addresses": [kept, ill]}]);
    space.create("endpoints", json!({"metadata": {"name": "web"}, "subsets": subsets}));
    space.copy("services/web");
    space.copy("endpoints/web");

    let subsets = json!([{"addresses": [kept], "notReadyAddresses": [ill]}]);
    for (object, mut edit, ballast) in [
        ("services/web", json!({"spec": {"publishNotReadyAddresses": false}}), 261_900),
        ("endpoints/web", json!({"subsets": subsets}), 262_100),
    ] {
        edit["metadata"] = json!({"annotations": {"a": "x".repeat(ballast)}});
        space.tenant.merge(&space.up(object), &edit).unwrap();
    }
    settles("only what is ready", || {
        same(&space.copy_now("services/web")?["spec"]["publishNotReadyAddresses"], &Value::Null)?;
        same(&space.copy_now("endpoints/web")?["subsets"], &json!([{"addresses": [kept]}]))
    });
}

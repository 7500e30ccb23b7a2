//! Workloads that find each other by name.

use super::*;

#[test]
fn a_deployment_is_reached_by_name_all_through_a_rolling_update() {
    in_both_tenants("shop", |home, _| {
        let mut server = web_server(&format!("{}-$RELEASE", home.tenant));
        server["env"] = json!([{"name": "RELEASE", "value": "old"}]);
        // As in any cluster, it serves on until the node has stopped sending it traffic.
        server["lifecycle"] = json!({"preStop": {"exec": {"command": ["sleep", "15"]}}});
        home.expose("web", json!({"ports": [{"port": 80}]}));
        let strategy = json!({"rollingUpdate": {"maxUnavailable": 0, "maxSurge": 2}});
        let spec = json!({"replicas": 2, "strategy": strategy, "template": {"spec": {"containers": [server]}}});
        home.deploy("deployments", "web", spec);
        home.space.run(sleeper("visitor"));
        let [old, new] = ["old", "new"].map(|release| format!("{}-{release}", home.tenant));
        eventually("the page", || same(&home.fetch("visitor", "web")?, &old));
        for name in [
            "web.shop",
            "web.shop.svc",
            "web.shop.svc.cluster.local.",
            "$WEB_SERVICE_HOST:$WEB_SERVICE_PORT",
        ] {
            assert_eq!(home.fetch("visitor", name).unwrap(), old, "{name}");
        }

        // A busy kubelet can report an address later than a resolver waits, so first queries retry.
        let first_visit = "until wget -qO /tmp/page web; do sleep 1; done";
        // The second is no shell, so it takes the pause image to have the address reported.
        for (name, hook) in [
            ("hooked", json!(["sh", "-c", first_visit])),
            ("no-shell", json!(["env", "sh", "-c", first_visit])),
        ] {
            let mut hooked = sleeper(name);
            hooked["spec"]["containers"][0]["lifecycle"] =
                json!({"postStart": {"exec": {"command": hook}}});
            let status = home.space.run(hooked)["status"].take();
            assert_eq!(status["initContainerStatuses"], Value::Null);
            assert_eq!(status["containerStatuses"][0]["restartCount"], 0);
            assert_eq!(home.shell(name, "cat /tmp/page").unwrap(), old);
        }

        let visits = "while :; do timeout 20 wget -qO- web || echo failed; sleep 0.3; done";
        let visits = container("app", &format!("{first_visit}; {visits}"));
        home.space.run(pod("client", json!({"containers": [visits]})));
        eventually("a first visit", || ensure_contains(&home.kubectl(&["logs", "client"])?, &old));
        home.kubectl(&["set", "env", "deployment/web", "RELEASE=new"]).unwrap();
        eventually("the old pods to go", || {
            let pods = home.space.tenant.list(&home.space.up("pods?labelSelector=app%3Dweb"))?;
            same(
                &pods
                    .iter()
                    .map(|pod| &pod["spec"]["containers"][0]["env"][0]["value"])
                    .collect::<Vec<_>>(),
                &["new"; 2],
            )
        });
        eventually("the new page", || same(&home.kubectl(&["logs", "client", "--tail=1"])?, &new));
        let pages = home.kubectl(&["logs", "client"]).unwrap();
        assert!(pages.lines().all(|page| page == old || page == new), "{pages}");
        home.space.delete("pods/client");
    });
}

#[test]
fn a_stateful_sets_pods_find_each_other_and_their_data_after_a_restart() {
    in_both_tenants("data", |home, _| {
        let mut server =
            web_server("$(hostname) $(echo start >>/data/starts; cat /data/starts | wc -l)");
        server["volumeMounts"] = json!([{"name": "data", "mountPath": "/data"}]);
        home.expose("db", json!({"clusterIP": "None", "ports": [{"name": "http", "port": 80}]}));
        let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
        let spec = json!({
            "replicas": 2, "serviceName": "db", "podManagementPolicy": "Parallel", "template": {"spec": {"containers": [server]}},
            "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}],
        });
        home.deploy("statefulsets", "db", spec);
        let finds = |from: &str, peer: &str, starts: u32| {
            same(&home.fetch(from, &format!("{peer}.db"))?, &format!("{peer} {starts}"))
        };
        eventually("each to find the other", || {
            finds("db-0", "db-1", 1).and_then(|()| finds("db-1", "db-0", 1))
        });
        let records =
            home.shell("db-0", "nslookup -type=SRV _http._tcp.db.data.svc.cluster.local").unwrap();
        assert!(
            ["db-0", "db-1"]
                .iter()
                .all(|pod| records.contains(&format!("80 {pod}.db.data.svc.cluster.local"))),
            "{records}"
        );

        home.shell("db-0", &format!("echo {} >/data/owner", home.tenant)).unwrap();
        home.space.delete("pods/db-0");
        settles("its successor, with its data", || finds("db-1", "db-0", 2));
        assert_eq!(home.shell("db-0", "cat /data/owner").unwrap(), home.tenant);
    });
}

#[test]
fn a_job_with_a_native_sidecar_completes() {
    in_both_tenants("batch", |home, _| {
        let mut sidecar = web_server(home.tenant);
        sidecar["startupProbe"] = sidecar["readinessProbe"].take();
        sidecar["startupProbe"]["failureThreshold"] = json!(60);
        sidecar["restartPolicy"] = json!("Always");
        let work = container("work", "wget -qO- 127.0.0.1");
        let template = json!({"spec": {"restartPolicy": "Never", "initContainers": [sidecar], "containers": [work]}});
        let jobs = format!("batch:{}", home.space.up("jobs"));
        let spec = json!({"backoffLimit": 0, "template": template});
        home.space
            .tenant
            .create(&jobs, &json!({"metadata": {"name": "report"}, "spec": spec}))
            .unwrap();
        settles("the Job", || {
            let job = home.space.tenant.get(&format!("{jobs}/report"))?;
            same(
                &json!([condition(&job, "Complete")["status"], job["status"]["succeeded"]]),
                &json!(["True", 1]),
            )
        });
        assert_eq!(home.kubectl(&["logs", "job/report", "--container=work"]).unwrap(), home.tenant);
    });
}

#[test]
fn a_config_map_edit_arrives_in_a_mounted_file() {
    in_both_tenants("settings", |home, _| {
        home.space.config_map("settings", "before");
        let mut reader = sleeper("reader");
        reader["spec"]["volumes"] =
            json!([{"name": "settings", "configMap": {"name": "settings"}}]);
        reader["spec"]["containers"][0]["volumeMounts"] =
            json!([{"name": "settings", "mountPath": "/settings"}]);
        home.space.run(reader);
        assert_eq!(home.shell("reader", "cat /settings/key").unwrap(), "before");
        home.space.edit("configmaps/settings", json!({"data": {"key": home.tenant}}));
        settles("the edit", || same(&home.shell("reader", "cat /settings/key")?, home.tenant));
    });
}

#[test]
fn a_tenant_neither_resolves_nor_enters_the_others_pods() {
    in_both_tenants("private", |home, other| {
        home.expose(home.tenant, json!({"ports": [{"port": 80}]}));
        let mut own = pod(home.tenant, json!({"containers": [web_server(home.tenant)]}));
        own["metadata"]["labels"] = json!({"app": home.tenant});
        home.space.run(own);
        for each in [home, other] {
            eventually("each to reach its own", || {
                same(&each.fetch(each.tenant, each.tenant)?, each.tenant)
            });
        }

        let theirs = other.tenant;
        let in_super = &other.space.copy_name;
        let resolver = other.shell(theirs, "cat /etc/resolv.conf").unwrap();
        let their_domains = resolver
            .lines()
            .filter_map(|line| line.strip_prefix("search "))
            .flat_map(str::split_whitespace);
        let domains = [
            "private",
            "private.svc.cluster.local.",
            in_super,
            &format!("{in_super}.svc.cluster.local."),
        ]
        .map(String::from);
        for domain in domains.into_iter().chain(their_domains.map(|domain| format!("{domain}."))) {
            let refusal =
                home.fetch(home.tenant, &format!("{theirs}.{domain}")).unwrap_err().to_string();
            assert!(refusal.contains("bad address"), "{refusal}");
        }

        // Its API server would refuse by itself, so the gateway is also asked directly.
        assert!(home.shell(theirs, "id").unwrap_err().to_string().contains("not found"));
        let exec = |namespace: &str, pod: &str| {
            home.websocket(
                &BED.gateway,
                &format!("/exec/{namespace}/{pod}/app?command=id&output=1"),
            )
            .0
        };
        assert_eq!(exec("private", home.tenant), 101);
        assert_eq!([exec("private", theirs), exec(in_super, theirs)], [404, 404]);
    });
}

//! Whom the door lets in.

use std::{
    io::{Read, Write},
    time::Instant,
};

use sublet_lab::{Caller, Identity, connect_from};

use super::*;

/// The status of a request. Only the tenant that made `identity` knows it.
fn ask(door: &str, source: &str, server_name: &str, identity: &Identity) -> Option<u16> {
    let caller = Caller { address: door, server_name, identity: Some(identity) };
    let sent =
        caller.send_on(connect_from(source, door).unwrap(), "GET", "/api", &["connection: close"]);
    sent.ok().map(|(code, _)| code)
}

#[test]
fn a_pod_reaches_only_its_own_tenant_and_no_flood_or_stranger_costs_another() {
    let mut sleepy = Sleepy::new(NOT_BY_ITSELF, Setup::default());
    let other = format!("{}-other", sleepy.rig.name);
    let other_host = "other.tenants.test";
    let rig = &mut sleepy.rig;
    ScaledPlane::create_workload(&SUPER.plane.api, &other, 1).unwrap();
    let kubeconfig =
        rig.sandbox.write("other", SHARED.tenant.sublet_kubeconfig(SHARED.tenant.server()));
    let sleep = json!({"after": "1h", "workload": "tenants/sts/{pair}", "hosts": [other_host]});
    let second =
        json!({"name": other, "tenant": {"kubeconfig": kubeconfig.unwrap()}, "sleep": sleep});
    rig.config["pairs"].as_array_mut().unwrap().push(second);
    let inside = format!("127.0.0.1:{}", free_port().unwrap());
    rig.config["pairs"][0]["tenant"]["address"] = json!("acme.tenants.svc");
    rig.config["door"] = json!({
        "listen": sleepy.address, "listenInside": inside, "trusted": ["127.0.0.1/32"], "tenantsPerSource": 1,
    });
    let [own_pod, others_pod, stranger, flooder] =
        ["127.17.0.1", "127.17.0.2", "127.17.0.3", "127.17.0.4"];
    let [others_server, late_pod] = ["127.17.0.5", "127.17.0.6"];
    plant_copy(&rig.key, own_pod);
    plant_copy(&PairKey::of(&other), others_pod);
    let of_chart =
        json!({"app.kubernetes.io/name": "sublet-tenant", "app.kubernetes.io/instance": other});
    plant_pod(&other, of_chart, others_server);
    let door = sleepy.door();
    let admin = sleepy.rig.tenant.authority.client("admin", "system:masters").unwrap();
    let outside = sleepy.address.as_str();

    // An address is no server name, and is not sent.
    for (address, source, server_name, expected) in [
        (outside, "127.0.0.1", HOST, Some(200)),
        (outside, "127.0.0.1", other_host, Some(401)),
        (outside, "127.0.0.1", "unknown.test", None),
        (outside, "127.0.0.1", "acme.tenants.svc", None),
        (&inside, "127.0.0.1", "acme.tenants.svc", Some(200)),
        (outside, own_pod, "10.96.0.1", Some(200)),
        (outside, own_pod, "kubernetes.default.svc", Some(200)),
        (outside, others_pod, "kubernetes.default.svc", Some(401)),
        (outside, others_pod, HOST, None),
        (outside, others_server, HOST, None),
        (&inside, others_pod, "acme.tenants.svc", None),
    ] {
        assert_eq!(ask(address, source, server_name, &admin), expected, "{source} {server_name}");
    }

    let mut early = connect_from(late_pod, outside).unwrap();
    early.write_all(&hello_for(HOST)).unwrap();
    early.read_exact(&mut [0]).unwrap();
    let unrouted = || door.metric("sublet_door_connections_total", &["result=unrouted"]);
    let before = unrouted().unwrap();
    plant_copy(&PairKey::of(&other), late_pod);
    eventually("a pod that called early to be cut off", || same(&unrouted()?, &(before + 1)));

    let hello = hello_for(other_host);
    let flood = |source, bytes: &[u8], count| -> Vec<_> {
        let open = |_| {
            let mut stream = connect_from(source, outside).unwrap();
            stream.write_all(bytes).unwrap();
            stream
        };
        (0..count).map(open).collect()
    };
    let floods =
        [flood(others_pod, b"", 600), flood(flooder, &hello, 150), flood(flooder, b"junk\r\n", 5)];
    let over_limit = || door.metric("sublet_door_connections_total", &["result=over_limit"]);
    eventually("the flood to meet its limit", || same(&(over_limit()? > 0), &true));
    assert_eq!(ask(outside, own_pod, HOST, &admin), Some(200));
    assert_eq!(ask(outside, stranger, other_host, &admin), Some(401));
    drop(floods);

    // The stranger has had its one tenant. It may use another, but not wake it.
    assert_eq!(ask(outside, stranger, HOST, &admin), Some(200));
    sleepy.plane.scale(0).unwrap();
    eventually("it to be asleep", || sleepy.is_asleep());
    assert_eq!(ask(outside, stranger, HOST, &admin), None);
    settles("the sleep", || sleepy.is_asleep());
    eventually("its pod to wake it", || {
        same(&ask(outside, own_pod, "10.96.0.1", &admin), &Some(200))
    });
    assert!(!door.log().contains("panicked"));
}

/// The config of pairs that have no API server. Each has the host `NAME.test`.
fn absent_fleet(fleet: &str, names: &[String]) -> Value {
    allow_sleep();
    let sleep =
        json!({"after": "1h", "workload": "tenants/statefulset/{pair}", "hosts": ["{pair}.test"]});
    let kubeconfig = SUPER.plane.door_kubeconfig(SUPER.plane.server());
    let kubeconfig = SHARED.sandbox.write(&unique("door"), kubeconfig).unwrap();
    json!({
        "version": 1, "leaseName": fleet, "supers": {"main": {"kubeconfig": kubeconfig}},
        "defaults": {"sleep": sleep}, "door": {"wakesAtOnce": 3},
        "pairs": names.iter().map(|name| absent_pair(&SHARED, name)).collect::<Vec<_>>(),
    })
}

/// With its address.
fn door_of(config: &Value) -> (Sublet, String) {
    let address = format!("127.0.0.1:{}", free_port().unwrap());
    let mut config = config.clone();
    config["door"]["listen"] = json!(address);
    let file = SHARED.sandbox.write(&unique("door"), config.to_string()).unwrap();
    (Sublet::start_door(Path::new(BINARY), &SHARED.sandbox, &file).unwrap(), address)
}

#[test]
fn a_tenant_has_1024_connections_and_at_a_stop_one_in_use_gets_five_seconds() {
    sublet_listener::raise_file_limit();
    let fleet = unique("fleet");
    let names = ["flooded", "quiet"].map(|name| format!("{fleet}-{name}"));
    let mut config = absent_fleet(&fleet, &names);
    let server = MuteServer::new();
    config["pairs"][1]["sleep"] = json!({"direct": server.address()});
    let scale = format!("apps:tenants/statefulsets/{}/scale", names[1]);
    SUPER.plane.api.merge(&scale, &json!({"spec": {"replicas": 1}})).unwrap();
    let (mut door, address) = door_of(&config);
    let counts = || {
        let refused = door.metric("sublet_door_connections_total", &["result=over_limit"])?;
        anyhow::Ok([door.metric("sublet_door_open_connections", &[])?, refused])
    };

    let [flooded, quiet] = names.map(|name| hello_for(&format!("{name}.test")));
    let mut flood = Vec::new();
    // In parts, since there is less room for callers whose first message has not been read.
    for _ in 0..5 {
        flood.extend((0..206).map(|_| greet(&address, &flooded)));
        let sent = flood.len() as u64;
        eventually("the callers", || same(&counts()?.iter().sum::<u64>(), &sent));
    }
    assert_eq!(counts().unwrap(), [1024, 6]);
    let mut caller = greet(&address, &quiet);
    let _passed = server.accept(&quiet);
    drop(flood);

    let stopped = Instant::now();
    thread::scope(|scope| {
        scope.spawn(|| assert!(door.stop().unwrap().success()));
        assert_eq!(caller.read(&mut [0]).unwrap(), 0);
        assert!(stopped.elapsed() >= Duration::from_secs(5));
    });
}

#[test]
fn two_doors_together_start_no_more_control_planes_than_the_limit() {
    let api = &SUPER.plane.api;
    let fleet = unique("fleet");
    let names: Vec<_> = (0..8).map(|number| format!("{fleet}-{number}")).collect();
    let config = absent_fleet(&fleet, &names);
    let doors = [(); 2].map(|()| door_of(&config));
    let records =
        format!("coordination.k8s.io:sublet-system/leases?labelSelector={RECORD}={fleet}");
    eventually("all to be asleep", || {
        same(&api.list(&records)?.iter().filter(|it| it.to_string().contains("asleep")).count(), &8)
    });
    let call = |(name, (_, address)): (&String, &(Sublet, String))| {
        greet(address, &hello_for(&format!("{name}.test")))
    };
    let _callers: Vec<_> = names.iter().zip(doors.iter().cycle()).map(call).collect();
    let started =
        || names.iter().map(|name| ScaledPlane::replicas_of(api, name)).sum::<Result<u64>>();
    settles("three wakes", || same(&started()?, &3));
}

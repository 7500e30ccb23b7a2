//! Whom the door lets in.

use std::{
    io::{Read, Write},
    net::TcpStream,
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

/// The first bytes of a caller that asks for this name.
fn hello_for(server_name: &str) -> Vec<u8> {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::scope(|scope| {
        scope.spawn(|| {
            Caller { address: &address, server_name, identity: None }.send("GET", "/", &[])
        });
        let mut stream = listener.accept().unwrap().0;
        let mut hello = vec![0; 5];
        stream.read_exact(&mut hello).unwrap();
        hello.resize(5 + usize::from(u16::from_be_bytes([hello[3], hello[4]])), 0);
        stream.read_exact(&mut hello[5..]).unwrap();
        hello
    })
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

#[test]
fn two_doors_together_start_no_more_control_planes_than_the_limit() {
    allow_sleep();
    let api = &SUPER.plane.api;
    let rig = &*SHARED;
    let fleet = unique("fleet");
    let names: Vec<_> = (0..8).map(|number| format!("{fleet}-{number}")).collect();
    let sleep =
        json!({"after": "1h", "workload": "tenants/statefulset/{pair}", "hosts": ["{pair}.test"]});
    let mut config = json!({
        "version": 1, "leaseName": fleet, "supers": {"main": {}}, "defaults": {"sleep": sleep},
        "pairs": names.iter().map(|name| absent_pair(rig, name)).collect::<Vec<_>>(),
    });
    let doors = [(); 2].map(|()| {
        let address = format!("127.0.0.1:{}", free_port().unwrap());
        config["door"] = json!({"listen": address, "wakesAtOnce": 3});
        let kubeconfig = SUPER.plane.door_kubeconfig(SUPER.plane.server());
        config["supers"]["main"]["kubeconfig"] =
            json!(rig.sandbox.write(&unique("door"), kubeconfig).unwrap());
        let file = rig.sandbox.write(&unique("door"), config.to_string()).unwrap();
        (Sublet::start_door(Path::new(BINARY), &rig.sandbox, &file).unwrap(), address)
    });
    let records =
        format!("coordination.k8s.io:sublet-system/leases?labelSelector={RECORD}={fleet}");
    eventually("all to be asleep", || {
        same(&api.list(&records)?.iter().filter(|it| it.to_string().contains("asleep")).count(), &8)
    });
    let hellos: Vec<_> = names.iter().map(|name| hello_for(&format!("{name}.test"))).collect();
    let call = |(hello, (_, address)): (&Vec<u8>, &(Sublet, String))| {
        let mut stream = TcpStream::connect(address).unwrap();
        stream.write_all(hello).unwrap();
        stream
    };
    let _callers: Vec<_> = hellos.iter().zip(doors.iter().cycle()).map(call).collect();
    let started =
        || names.iter().map(|name| ScaledPlane::replicas_of(api, name)).sum::<Result<u64>>();
    settles("three wakes", || same(&started()?, &3));
}

//! Whom the door lets in.

use std::io::{Read, Write};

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

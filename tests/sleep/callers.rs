//! What becomes of a caller's connection. These tenants need no API server.

use std::{io::Read, time::Instant};

use sublet_lab::{Caller, Exchange, Proxy, connect_from};

use super::*;

/// Pairs that are asleep, and that no syncer serves.
struct Fleet {
    name: String,
    config: Value,
    to_super: Proxy,
}

struct Door {
    process: Sublet,
    address: String,
}

impl Fleet {
    fn of(count: usize) -> Self {
        allow_sleep();
        let name = unique("fleet");
        let sleep = json!({"after": "1h", "workload": "tenants/statefulset/{pair}", "hosts": ["{pair}.test"]});
        let to_super = Proxy::before(&SUPER.plane).unwrap();
        let kubeconfig = SUPER.plane.door_kubeconfig(&to_super.url());
        let kubeconfig = SHARED.sandbox.write(&unique("door"), kubeconfig).unwrap();
        let pairs = (0..count).map(|number| absent_pair(&SHARED, &format!("{name}-{number}")));
        let config = json!({
            "version": 1, "leaseName": name, "supers": {"main": {"kubeconfig": kubeconfig}},
            "defaults": {"sleep": sleep}, "pairs": pairs.collect::<Vec<_>>(),
        });
        Self { name, config, to_super }
    }

    fn pair(&self, number: usize) -> String {
        format!("{}-{number}", self.name)
    }

    fn hello(&self, number: usize) -> Vec<u8> {
        hello_for(&format!("{}.test", self.pair(number)))
    }

    fn scale(&self, number: usize, replicas: u32) {
        let scale = format!("apps:tenants/statefulsets/{}/scale", self.pair(number));
        SUPER.plane.api.merge(&scale, &json!({"spec": {"replicas": replicas}})).unwrap();
    }

    fn replicas(&self, number: usize) -> Result<u64> {
        ScaledPlane::replicas_of(&SUPER.plane.api, &self.pair(number))
    }

    fn record(&self, number: usize) -> Result<Value> {
        let key = PairKey::of(&self.pair(number));
        record_in(&SUPER.plane.api, &lease_of(&self.name, &key))
    }

    #[track_caller]
    fn until_in(&self, number: usize, phase: &str) {
        eventually(phase, || same(&self.record(number)?["phase"], phase));
    }

    /// Has one pair be awake, at this server.
    fn awake_at_mute_server(&mut self, number: usize) -> MuteServer {
        let server = MuteServer::new();
        self.config["pairs"][number]["sleep"] = json!({"direct": server.address()});
        self.scale(number, 1);
        server
    }

    fn door(&self) -> Door {
        let address = format!("127.0.0.1:{}", free_port().unwrap());
        let mut config = self.config.clone();
        config["door"]["listen"] = json!(address);
        let file = SHARED.sandbox.write(&unique("door"), config.to_string()).unwrap();
        let process = Sublet::start_door(Path::new(BINARY), &SHARED.sandbox, &file).unwrap();
        Door { process, address }
    }
}

impl Door {
    fn count(&self, result: &str) -> Result<u64> {
        self.process.metric("sublet_door_connections_total", &[&format!("result={result}")])
    }

    fn open(&self) -> Result<u64> {
        self.process.metric("sublet_door_open_connections", &[])
    }
}

#[test]
fn a_tenant_has_1024_connections_which_ask_for_one_wake_and_are_freed_when_callers_leave() {
    sublet_listener::raise_file_limit();
    let mut fleet = Fleet::of(2);
    let server = fleet.awake_at_mute_server(1);
    let door = fleet.door();
    fleet.until_in(0, "asleep");
    fleet.to_super.clear_log();
    let asking = fleet.to_super.hold(|request| request.is_write() && request.mentions("request"));

    let hello = fleet.hello(0);
    let mut flood = Vec::new();
    // In parts, since there is less room for callers whose first message has not been read.
    for _ in 0..5 {
        flood.extend((0..206).map(|_| greet(&door.address, &hello)));
        let sent = flood.len() as u64;
        eventually("the callers", || same(&(door.open()? + door.count("over_limit")?), &sent));
    }
    assert_eq!(door.open().unwrap(), 1024);
    drop(asking);
    fleet.until_in(0, "starting");
    let writes = fleet.to_super.log().iter().filter(|it| it.request.is_write()).count();
    assert!(writes < 20, "{writes}");

    let quiet = fleet.hello(1);
    let _caller = greet(&door.address, &quiet);
    let passed = server.accept(&quiet);
    drop(flood);
    eventually("the places of those that left", || same(&door.open()?, &1));
    drop(passed);
    eventually("the place of one that its server has left", || same(&door.open()?, &0));
}

#[test]
fn at_a_stop_a_connection_in_use_gets_five_seconds_and_a_held_caller_is_sent_on() {
    let mut fleet = Fleet::of(2);
    let files = SHARED.tenant.server_keys();
    let [certificate, key] = ["certificate", "key"]
        .map(|part| std::fs::read_to_string(files[part].as_str().unwrap()).unwrap());
    let keys =
        json!({"metadata": {"name": fleet.name}, "stringData": {"crt": certificate, "key": key}});
    SUPER.plane.api.create("tenants/secrets", &keys).unwrap();
    fleet.config["defaults"]["sleep"]["tls"] =
        json!({"secret": format!("tenants/{}", fleet.name), "certificate": "crt", "key": "key"});
    let server = fleet.awake_at_mute_server(1);
    let Door { mut process, address } = fleet.door();
    fleet.until_in(0, "asleep");
    let hello = fleet.hello(1);
    let mut in_use = greet(&address, &hello);
    let _passed = server.accept(&hello);

    let server_name = &format!("{}.test", fleet.pair(0));
    thread::scope(|scope| {
        let held = Caller { address: &address, server_name, identity: None };
        let held = scope.spawn(move || (held.send("GET", "/api", &[]).unwrap().0, Instant::now()));
        eventually("its keys to be read", || {
            let log = fleet.to_super.log();
            let is_read =
                |it: &Exchange| it.request.path.contains("/secrets/") && it.code.is_some();
            same(&log.iter().any(is_read), &true)
        });
        let stopped = Instant::now();
        scope.spawn(|| assert!(process.stop().unwrap().success()));
        assert_eq!(in_use.read(&mut [0]).unwrap(), 0);
        assert!(stopped.elapsed() >= Duration::from_secs(5));
        let (code, answered) = held.join().unwrap();
        assert!(code == 307 && answered >= stopped + Duration::from_secs(3), "{code}");
    });
}

#[test]
fn a_caller_waits_until_the_server_is_ready_and_through_somebody_elses_scale_to_zero() {
    let fleet = Fleet::of(1);
    let server = Proxy::before(&SHARED.tenant).unwrap();
    server.inject(|request| request.path.starts_with("/readyz").then_some(Fault::Status(500)));
    SHARED.sandbox.write(&fleet.pair(0), SHARED.tenant.sublet_kubeconfig(&server.url())).unwrap();
    let door = fleet.door();
    fleet.until_in(0, "asleep");
    let _caller = greet(&door.address, &fleet.hello(0));
    fleet.until_in(0, "starting");
    fleet.scale(0, 0);
    eventually("a second wake", || same(&fleet.replicas(0)?, &1));
    fleet.until_in(0, "starting");
    settles("the wait", || same(&[door.open()?, door.count("passed")?], &[1, 0]));
    server.heal();
    eventually("the caller to pass", || same(&door.count("passed")?, &1));
}

#[test]
fn a_stranger_past_its_tenants_is_passed_but_is_not_their_use() {
    let mut fleet = Fleet::of(2);
    let servers = [0, 1].map(|number| fleet.awake_at_mute_server(number));
    fleet.config["door"] = json!({"trusted": ["127.0.0.1/32"], "tenantsPerSource": 1});
    let door = fleet.door();
    let _connections = [0, 1].map(|number| {
        let hello = fleet.hello(number);
        let mut caller = connect_from("127.17.2.1", &door.address).unwrap();
        std::io::Write::write_all(&mut caller, &hello).unwrap();
        (caller, servers[number].accept(&hello))
    });
    let is_used = |number| anyhow::Ok(fleet.record(number)?["used"] != "1970-01-01T00:00:00Z");
    settles("their use", || same(&[is_used(0)?, is_used(1)?], &[true, false]));
}

#[test]
fn two_doors_together_start_no_more_control_planes_than_the_limit() {
    let mut fleet = Fleet::of(8);
    fleet.config["door"] = json!({"wakesAtOnce": 3});
    let doors = [fleet.door(), fleet.door()];
    (0..8).for_each(|number| fleet.until_in(number, "asleep"));
    let call = |number: usize| greet(&doors[number % 2].address, &fleet.hello(number));
    let _callers: Vec<_> = (0..8).map(call).collect();
    let started = || (0..8).map(|number| fleet.replicas(number)).sum::<Result<u64>>();
    settles("three wakes", || same(&started()?, &3));
}

#[test]
fn with_several_supers_the_door_must_be_told_which_is_its_own() {
    let mut config = Fleet::of(0).config;
    config["supers"]["other"] = json!({"kubeconfig": SHARED.tenant.admin_kubeconfig()});
    config["door"] = json!({"listen": "127.0.0.1:0"});
    let file = SHARED.sandbox.write(&unique("door"), config.to_string()).unwrap();
    let door = ["door", "--config", file.to_str().unwrap()];
    for (flags, expected) in
        [(&[][..], "choose one with --super"), (&["--super=none"], "has no super \"none\"")]
    {
        let output = sublet(Path::new("/"), &[&door, flags].concat());
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(2) && said.contains(expected), "{said}");
    }
}

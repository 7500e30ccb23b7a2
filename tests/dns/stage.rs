//! A `sublet dns` of a test's own, its upstream, and copies that are made in super without a
//! syncer.

use std::{
    io::{Read, Write},
    net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream, UdpSocket},
    path::Path,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU16, Ordering},
    },
    thread,
    time::Duration,
};

use hickory_proto::{
    op::{Message, Query, ResponseCode},
    rr::{Name, RData, Record, RecordType, rdata::CNAME},
};
use sublet_lab::{Proxy, Sandbox, Sublet, connect_from};

use crate::harness::*;

/// Every query gets a reply within seconds, if only a failure.
const PATIENCE: Option<Duration> = Some(Duration::from_mins(1));

fn unique() -> u16 {
    static NEXT: AtomicU16 = AtomicU16::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

pub(super) struct Stage {
    pub sublet: Sublet,
    pub upstream: Upstream,
    /// Between it and super.
    pub proxy: Proxy,
    _sandbox: Sandbox,
}

impl Stage {
    pub(super) fn start() -> Self {
        Self::start_behind(&[])
    }

    pub(super) fn start_behind(first_upstreams: &[Upstream]) -> Self {
        let stage = Self::start_with(first_upstreams, |_| ());
        eventually("super to be read", || stage.sublet.get("/readyz"));
        stage
    }

    pub(super) fn start_with(first_upstreams: &[Upstream], prepare: impl FnOnce(&Proxy)) -> Self {
        let sandbox = Sandbox::new().unwrap();
        let proxy = Proxy::before(&SUPER.plane).unwrap();
        let upstream = Upstream::start();
        prepare(&proxy);
        let upstreams: Vec<_> =
            first_upstreams.iter().chain([&upstream]).map(|one| one.address.to_string()).collect();
        let dns = json!({"address": "192.0.2.53", "listen": "127.0.0.1:0", "upstreams": upstreams});
        let config = json!({
            "version": 1, "supers": {"main": {"kubeconfig": "super.kubeconfig", "dns": dns}},
            "pairs": [{"name": "absent", "tenant": {"kubeconfig": "not-given-to-dns"}}],
        });
        sandbox.write("sublet.yaml", config.to_string()).unwrap();
        sandbox.write("super.kubeconfig", SUPER.plane.dns_kubeconfig(&proxy.url())).unwrap();
        let binary = Path::new(env!("CARGO_BIN_EXE_sublet"));
        let sublet =
            Sublet::start_dns(binary, &sandbox, &["--super-domain=cluster.local"]).unwrap();
        Self { sublet, upstream, proxy, _sandbox: sandbox }
    }

    /// A new tenant, in its namespace `shop`.
    pub(super) fn tenant(&self) -> Tenant<'_> {
        Tenant::new(self, &format!("dns{}", unique()), "shop")
    }

    /// At an address that no pod has had.
    pub(super) fn client(&self) -> Client {
        let [high, low] = unique().to_be_bytes();
        Client {
            address: Ipv4Addr::new(127, 53, high, low),
            server: self.sublet.dns_address().unwrap(),
        }
    }

    pub(super) fn count(&self, result: &str) -> u64 {
        self.sublet.metric("sublet_dns_queries_total", &[&format!("result={result}")]).unwrap()
    }

    pub(super) fn gauge(&self, name: &str) -> u64 {
        self.sublet.metric(&format!("sublet_dns_{name}"), &[]).unwrap()
    }
}

pub(super) struct Tenant<'a> {
    stage: &'a Stage,
    key: String,
    original: &'static str,
    /// In super.
    pub namespace: String,
}

impl<'a> Tenant<'a> {
    fn new(stage: &'a Stage, key: &str, original: &'static str) -> Self {
        let api = &SUPER.plane.api;
        let namespace = format!("{key}-{original}");
        api.create("/namespaces", &json!({"metadata": {"name": namespace}})).unwrap();
        eventually("the default account", || {
            api.get(&format!("{namespace}/serviceaccounts/default"))
        });
        Self { stage, key: key.into(), original, namespace }
    }

    pub(super) fn in_namespace(&self, original: &'static str) -> Self {
        Self::new(self.stage, &self.key, original)
    }

    pub(super) fn create(&self, plural: &str, mut object: Value) -> Value {
        object["metadata"]["labels"] =
            json!({"tenancy.x-k8s.io/cluster": self.key, "name": name_of(&object)});
        object["metadata"]["annotations"] = json!({"tenancy.x-k8s.io/cluster": self.key, "tenancy.x-k8s.io/namespace": self.original});
        SUPER.plane.api.create(&format!("{}/{plural}", self.namespace), &object).unwrap()
    }

    pub(super) fn delete(&self, object: &str) {
        SUPER.plane.api.delete(&format!("{}/{object}", self.namespace)).unwrap();
    }

    /// Returns its cluster IP.
    pub(super) fn service(&self, name: &str, spec: Value) -> String {
        let created = self.create("services", json!({"metadata": {"name": name}, "spec": spec}));
        created["spec"]["clusterIP"].as_str().unwrap_or_default().into()
    }

    /// The most that a slice may have: 1,000 endpoints, from `10.{number}.0.1` on.
    pub(super) fn full_slice(&self, service: &str, number: u8) {
        let first = Ipv4Addr::new(10, number, 0, 1).to_bits();
        let endpoint = |bits| json!({"addresses": [Ipv4Addr::from_bits(bits)]});
        let labels =
            json!({"tenancy.x-k8s.io/cluster": self.key, "kubernetes.io/service-name": service});
        let slice = json!({
            "metadata": {"name": format!("{service}-{number}"), "labels": labels},
            "addressType": "IPv4", "ports": [{"name": "sql", "port": 5432}],
            "endpoints": (first..first + 1000).map(endpoint).collect::<Vec<_>>(),
        });
        let collection = format!("discovery.k8s.io:{}/endpointslices", self.namespace);
        SUPER.plane.api.create(&collection, &slice).unwrap();
    }

    /// No node takes it, so only [`Self::report`] writes its status.
    pub(super) fn create_unscheduled(&self, name: &str) {
        self.create("pods", pod(name, json!({"schedulerName": "none"})));
    }

    pub(super) fn report(&self, pod: &str, at: &Client, phase: &str) {
        let address = at.address.to_string();
        let status =
            json!({"status": {"phase": phase, "podIP": address, "podIPs": [{"ip": address}]}});
        SUPER.plane.api.merge(&format!("{}/pods/{pod}/status", self.namespace), &status).unwrap();
    }

    pub(super) fn pod(&self, name: &str) -> Client {
        let client = self.stage.client();
        self.create_unscheduled(name);
        self.report(name, &client, "Running");
        client
    }
}

pub(super) struct Client {
    address: Ipv4Addr,
    server: SocketAddr,
}

pub(super) fn question(name: &str, wanted: RecordType) -> Message {
    let mut message = Message::query();
    message.add_query(Query::query(Name::from_ascii(name).unwrap(), wanted));
    message
}

/// The data of the answers, or the code if there are none.
pub(super) fn said(reply: &Message) -> String {
    let answers: Vec<_> = reply.answers.iter().map(|record| record.data.to_string()).collect();
    if answers.is_empty() { format!("{:?}", reply.response_code) } else { answers.join(" ") }
}

pub(super) fn receive(socket: &UdpSocket) -> Result<Message> {
    let mut packet = [0; 512];
    let length = socket.recv(&mut packet)?;
    Ok(Message::from_vec(&packet[..length])?)
}

pub(super) fn write_frame(mut stream: &TcpStream, message: &Message) -> Result<()> {
    let packet = message.to_vec()?;
    Ok(stream.write_all(&[&u16::try_from(packet.len())?.to_be_bytes(), &*packet].concat())?)
}

pub(super) fn read_packet(mut stream: &TcpStream) -> Result<Vec<u8>> {
    let mut length = [0; 2];
    stream.read_exact(&mut length)?;
    let mut packet = vec![0; u16::from_be_bytes(length).into()];
    stream.read_exact(&mut packet)?;
    Ok(packet)
}

pub(super) fn read_frame(stream: &TcpStream) -> Result<Message> {
    Ok(Message::from_vec(&read_packet(stream)?)?)
}

impl Client {
    pub(super) fn send(&self, question: &Message) -> Result<UdpSocket> {
        let socket = UdpSocket::bind((self.address, 0))?;
        socket.set_read_timeout(PATIENCE)?;
        socket.connect(self.server)?;
        socket.send(&question.to_vec()?)?;
        Ok(socket)
    }

    pub(super) fn ask(&self, name: &str, wanted: RecordType) -> Result<String> {
        Ok(said(&receive(&self.send(&question(name, wanted))?)?))
    }

    pub(super) fn connect(&self) -> Result<TcpStream> {
        let stream = connect_from(&self.address.to_string(), &self.server.to_string())?;
        stream.set_read_timeout(PATIENCE)?;
        Ok(stream)
    }

    pub(super) fn ask_over_tcp(&self, name: &str, wanted: RecordType) -> Result<String> {
        let stream = self.connect()?;
        write_frame(&stream, &question(name, wanted))?;
        Ok(said(&read_frame(&stream)?))
    }
}

/// A name server whose answer depends on a name's first label. It runs until the tests end.
pub(super) struct Upstream {
    address: SocketAddr,
    asked: Arc<Mutex<Vec<String>>>,
}

impl Upstream {
    fn start() -> Self {
        Self::answering(answer)
    }

    pub(super) fn silent() -> Self {
        Self::answering(|_| None)
    }

    fn answering(answer: fn(Message) -> Option<Message>) -> Self {
        let (udp, tcp) = eventually("a port for both", || {
            let tcp = TcpListener::bind("127.0.0.1:0")?;
            Ok((UdpSocket::bind(tcp.local_addr()?)?, tcp))
        });
        let upstream = Self { address: tcp.local_addr().unwrap(), asked: Arc::default() };
        let asked = upstream.asked.clone();
        thread::spawn(move || {
            let mut packet = [0; 512];
            while let Ok((length, from)) = udp.recv_from(&mut packet) {
                let Ok(query) = Message::from_vec(&packet[..length]) else { continue };
                asked.lock().unwrap().push(query.queries[0].name.to_string());
                let Some(reply) = answer(query) else { continue };
                let reply = if reply.answers.len() > 20 { reply.truncate() } else { reply };
                udp.send_to(&reply.to_vec().unwrap(), from).unwrap();
            }
        });
        thread::spawn(move || {
            for stream in tcp.incoming().flatten() {
                if let Some(reply) = read_frame(&stream).ok().and_then(answer) {
                    let _ = write_frame(&stream, &reply);
                }
            }
        });
        upstream
    }

    pub(super) fn asked(&self) -> Vec<String> {
        self.asked.lock().unwrap().clone()
    }
}

fn answer(query: Message) -> Option<Message> {
    let name = query.queries[0].name.clone();
    let mut reply = query.into_response();
    let address = |name: &Name, last| {
        Record::from_rdata(name.clone(), 60, Ipv4Addr::new(192, 0, 2, last).into())
    };
    match name.iter().next()? {
        b"silent" => return None,
        b"missing" => reply.metadata.response_code = ResponseCode::NXDomain,
        b"big" => reply.answers.extend((0..200).map(|last| address(&name, last))),
        b"inward" => {
            let target = Name::from_ascii("secret.kube-system.svc.cluster.local.").unwrap();
            reply.answers = vec![
                Record::from_rdata(name.clone(), 60, RData::CNAME(CNAME(target.clone()))),
                address(&target, 1),
            ];
        }
        _ => reply.answers.push(address(&name, 0)),
    }
    Some(reply)
}

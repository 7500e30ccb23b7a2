//! One control plane, with an etcd of its own.

mod snapshot;

use std::{fs, net::Ipv4Addr, path::PathBuf, process::Command};

use anyhow::{Context, Result, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use parking_lot::Mutex;
use serde_json::json;

use crate::{
    Api, Authority, Enclosure, Identity, Sandbox,
    pki::new_key,
    program,
    programs::program_of,
    real_node,
    sandbox::{Process, free_port},
    wait_for,
};

const SUPER_ROLES: &str = concat!(
    include_str!("../../deploy/rbac/super.yaml"),
    "---\n",
    include_str!("../../deploy/rbac/dns.yaml")
);
const SCRAPER: &str = include_str!("../../deploy/rbac/scraper.yaml");
const SLEEP_ROLES: &str = include_str!("../../deploy/rbac/sleep.yaml");
const TENANT_ROLES: &str = include_str!("../../deploy/rbac/tenant.yaml");

const SERVICE_RANGE: &str = "10.96.0.0/16";
/// The user that an API server is to a kubelet, and to an aggregated API.
const KUBELET_CLIENT: &str = "kube-apiserver-kubelet-client";
const FRONT_PROXY: &str = "front-proxy-client";

const CLIENT_FLAGS: &str = "--kubeconfig=admin.kubeconfig --leader-elect=false --secure-port=0 --kube-api-qps=200 --kube-api-burst=400";

/// What differs from a stock control plane.
#[derive(Default, Clone)]
pub struct Options {
    pub scheduler: bool,
    pub service_range: Option<&'static str>,
    pub api_server_flags: Vec<&'static str>,
    pub controller_flags: Vec<&'static str>,
    pub scheduler_flags: Vec<&'static str>,
}

pub struct Plane {
    /// As a cluster administrator.
    pub api: Api,
    /// Signs the API server's certificate and its clients'.
    pub authority: Authority,
    /// Signs the certificate that the API server shows to aggregated APIs.
    pub front_authority: Authority,
    /// In the order in which they were started.
    processes: Mutex<Vec<Process>>,
    options: Options,
    roles: &'static str,
    ca: String,
    /// For the user `sublet`, who has only the documented permissions.
    sublet_token: String,
    /// The API server's, and etcd's for clients and peers.
    ports: [u16; 3],
    sandbox: Sandbox,
}

/// Where servers listen: on loopback, or in an enclosure where its pods reach them.
pub(crate) fn host() -> &'static str {
    if Enclosure::entrance().is_some() { real_node::ADDRESS } else { "127.0.0.1" }
}

pub fn kubeconfig(server: &str, ca: &str, token: &str) -> String {
    let cluster =
        json!({"server": server, "certificate-authority-data": BASE64_STANDARD.encode(ca)});
    let kubeconfig = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "lab",
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
        "clusters": [{"name": "lab", "cluster": cluster}],
        "users": [{"name": "lab", "user": {"token": token}}],
    });
    format!("{kubeconfig:#}\n")
}

/// The certificates that an installer such as kubeadm makes.
fn write_certificates(
    sandbox: &Sandbox,
    options: &Options,
    authority: &Authority,
    front: &Authority,
) -> Result<()> {
    let range = options.service_range.unwrap_or(SERVICE_RANGE);
    let first = range.split('/').next().unwrap_or_default().parse::<Ipv4Addr>()?.to_bits() + 1;
    let cluster_ip = Ipv4Addr::from_bits(first).to_string();
    let in_cluster = [
        "kubernetes",
        "kubernetes.default",
        "kubernetes.default.svc",
        "kubernetes.default.svc.cluster.local",
    ];
    let outside = [host(), "127.0.0.1", "localhost", "*.tenants.test", &cluster_ip];
    sandbox.write("ca.crt", authority.pem())?;
    sandbox.write("front-ca.crt", front.pem())?;
    for (name, Identity { certificate, key }) in [
        ("tls", authority.server(&[&outside[..], &in_cluster].concat())?),
        ("kubelet", authority.client(KUBELET_CLIENT, "system:masters")?),
        ("front", front.client(FRONT_PROXY, "proxies")?),
    ] {
        sandbox.write(&format!("{name}.crt"), certificate)?;
        sandbox.write(&format!("{name}.key"), key)?;
    }
    Ok(())
}

impl Plane {
    /// It has a scheduler, and no nodes yet.
    pub fn super_cluster(options: Options) -> Result<Self> {
        Self::launch(Options { scheduler: true, ..options }, SUPER_ROLES)
    }

    pub fn tenant(options: Options) -> Result<Self> {
        Self::launch(options, TENANT_ROLES)
    }

    fn launch(options: Options, roles: &'static str) -> Result<Self> {
        let sandbox = Sandbox::new()?;
        let signer = new_key()?;
        let authority = Authority::new()?;
        let front_authority = Authority::new()?;
        // Any local user can reach the port, so the tokens come from a real source of randomness.
        let token = || new_key().map(|key| hex::encode(&key.public_key_raw()[1..17]));
        let admin_token = token()?;
        let sublet_token = token()?;
        let users = format!("{admin_token},admin,1,system:masters\n{sublet_token},sublet,2\n");
        sandbox.write(
            "tokens.csv",
            format!("{users}{sublet_token}-dns,sublet-dns,3\n{sublet_token}-door,sublet-door,4\n"),
        )?;
        write_certificates(&sandbox, &options, &authority, &front_authority)?;
        sandbox.write("signer.key", signer.serialize_pem())?;
        sandbox.write("signer.pub", signer.public_key_pem())?;
        let ports = [free_port()?, free_port()?, free_port()?];
        let ca = authority.pem();
        let api = Api::new(&format!("https://{}:{}", host(), ports[0]), &ca, &admin_token)?;
        let plane = Self {
            api,
            processes: Mutex::default(),
            options,
            roles,
            ca,
            authority,
            front_authority,
            sublet_token,
            ports,
            sandbox,
        };
        plane
            .sandbox
            .write("admin.kubeconfig", kubeconfig(&plane.api.server, &plane.ca, &admin_token))?;
        plane.start()?;
        Ok(plane)
    }

    /// The process ids of etcd and the API server.
    pub fn server_pids(&self) -> Vec<u32> {
        self.processes.lock().iter().take(2).map(|process| process.child.id()).collect()
    }

    pub fn server(&self) -> &str {
        &self.api.server
    }

    pub fn etcd(&self) -> String {
        format!("http://127.0.0.1:{}", self.ports[1])
    }

    pub fn ca(&self) -> &str {
        &self.ca
    }

    pub fn admin_kubeconfig(&self) -> PathBuf {
        self.sandbox.path("admin.kubeconfig")
    }

    /// The text of a kubeconfig for Sublet. `server` is this plane's, or a proxy's in front of it.
    pub fn sublet_kubeconfig(&self, server: &str) -> String {
        kubeconfig(server, &self.ca, &self.sublet_token)
    }

    /// Likewise for `sublet dns`, whose user has only the permissions documented for it.
    pub fn dns_kubeconfig(&self, server: &str) -> String {
        kubeconfig(server, &self.ca, &format!("{}-dns", self.sublet_token))
    }

    /// Likewise for `sublet door`.
    pub fn door_kubeconfig(&self, server: &str) -> String {
        kubeconfig(server, &self.ca, &format!("{}-door", self.sublet_token))
    }

    /// The text of an administrator's kubeconfig that leads through a door, at `host:port`.
    pub fn kubeconfig_through(&self, door: &str, server_name: &str) -> Result<String> {
        let mut kubeconfig: serde_json::Value =
            serde_json::from_slice(&fs::read(self.admin_kubeconfig())?)?;
        let cluster = &mut kubeconfig["clusters"][0]["cluster"];
        cluster["server"] = json!(format!("https://{door}"));
        cluster["tls-server-name"] = json!(server_name);
        Ok(kubeconfig.to_string())
    }

    /// The API server's certificate and key, as `sleep.tls` takes them.
    pub fn server_keys(&self) -> serde_json::Value {
        json!({"certificate": self.sandbox.path("tls.crt"), "key": self.sandbox.path("tls.key")})
    }

    /// Gives the syncer and the door the documented permissions, for workloads in `tenants`.
    pub fn allow_sleep(&self) -> Result<()> {
        for name in ["sublet-system", "tenants"] {
            wait_for("a namespace", || {
                let namespace = json!({"metadata": {"name": name}});
                self.api
                    .get(&format!("/namespaces/{name}"))
                    .or_else(|_| self.api.create("/namespaces", &namespace))
            })?;
        }
        self.store_roles(SLEEP_ROLES)
    }

    /// kubectl as an administrator, not yet started.
    pub fn kubectl_command(&self) -> Result<Command> {
        let mut kubectl = Command::new(program("kubectl")?);
        kubectl
            .env("KUBECONFIG", self.admin_kubeconfig())
            .env("KUBECACHEDIR", self.sandbox.path("kubectl"));
        Ok(kubectl)
    }

    /// Runs kubectl as an administrator, and returns what it printed.
    pub fn kubectl(&self, args: &[&str]) -> Result<String> {
        let output = self.kubectl_command()?.args(args).output()?;
        ensure!(
            output.status.success(),
            "kubectl {}: {}",
            args.join(" "),
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(String::from_utf8(output.stdout)?)
    }

    /// Makes the documented account with which a gateway asks kubelets. The chart has its own.
    pub fn allow_scraping(&self, lease_name: &str) -> Result<()> {
        let manifest = SCRAPER.replace("sublet-scraper", &format!("{lease_name}-scraper"));
        let file = self.sandbox.write(&format!("{lease_name}-scraper.yaml"), manifest)?;
        self.kubectl(&["apply", &format!("--filename={}", file.display())]).map(drop)
    }

    /// Gives the user `sublet` the documented permissions.
    pub fn grant(&self) -> Result<()> {
        self.store_roles(self.roles)
    }

    fn store_roles(&self, roles: &str) -> Result<()> {
        for object in serde_saphyr::from_multiple::<serde_json::Value>(roles)? {
            let plural = format!(
                "{}s",
                object["kind"].as_str().context("a role with no kind")?.to_lowercase()
            );
            let collection = format!(
                "rbac.authorization.k8s.io:{}/{plural}",
                object["metadata"]["namespace"].as_str().unwrap_or("")
            );
            let path = format!("{collection}/{}", crate::name_of(&object));
            wait_for("a role to be stored", || {
                self.api.merge(&path, &object).or_else(|_| self.api.create(&collection, &object))
            })?;
        }
        Ok(())
    }

    /// Starts a plane that was stopped, on its old address and data.
    pub fn start(&self) -> Result<()> {
        let [port, _, peer] = self.ports;
        let etcd = self.etcd();
        let peer = format!("http://127.0.0.1:{peer}");
        let etcd_flags = format!(
            "--data-dir=etcd --unsafe-no-fsync --listen-client-urls={etcd} --advertise-client-urls={etcd} \
             --listen-peer-urls={peer} --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}"
        );
        self.run("etcd", &etcd_flags, &[])?;
        let host = host();
        let range = self.options.service_range.unwrap_or(SERVICE_RANGE);
        // An endpoint cannot be on loopback.
        let reconciler = if host == real_node::ADDRESS { "lease" } else { "none" };
        let api_server_flags = format!(
            "--etcd-servers={etcd} --bind-address={host} --advertise-address={host} --secure-port={port} \
             --endpoint-reconciler-type={reconciler} --tls-cert-file=tls.crt --tls-private-key-file=tls.key \
             --token-auth-file=tokens.csv --client-ca-file=ca.crt --authorization-mode=RBAC --allow-privileged \
             --service-cluster-ip-range={range} --service-account-issuer=https://{host}:{port} \
             --service-account-key-file=signer.pub --service-account-signing-key-file=signer.key \
             --kubelet-client-certificate=kubelet.crt --kubelet-client-key=kubelet.key \
             --proxy-client-cert-file=front.crt --proxy-client-key-file=front.key \
             --requestheader-client-ca-file=front-ca.crt --requestheader-allowed-names={FRONT_PROXY} \
             --requestheader-username-headers=X-Remote-User --requestheader-group-headers=X-Remote-Group"
        );
        self.run("kube-apiserver", &api_server_flags, &self.options.api_server_flags)?;
        self.wait_until_served("/readyz")?;
        let controller_flags = format!(
            "{CLIENT_FLAGS} --root-ca-file=ca.crt --service-account-private-key-file=signer.key --flex-volume-plugin-dir=flex"
        );
        self.run("kube-controller-manager", &controller_flags, &self.options.controller_flags)?;
        if self.options.scheduler {
            self.start_scheduler()?;
        }
        self.grant()?;
        self.wait_until_served("default/serviceaccounts/default")
    }

    /// Also for one that has ended, as a scheduler does that loses its Lease.
    pub fn start_scheduler(&self) -> Result<()> {
        self.run("kube-scheduler", CLIENT_FLAGS, &self.options.scheduler_flags)
    }

    /// Whether all of its programs still run.
    pub fn is_whole(&self) -> bool {
        self.processes.lock().iter_mut().all(|process| process.ensure_running().is_ok())
    }

    fn run(&self, name: &str, flags: &str, extra: &[&str]) -> Result<()> {
        let flags: Vec<_> = flags.split_whitespace().chain(extra.iter().copied()).collect();
        let side = if self.roles == SUPER_ROLES { "super" } else { "tenant" };
        let process = self.sandbox.spawn(name, &program_of(side, name)?, &flags)?;
        self.processes.lock().push(process);
        Ok(())
    }

    fn wait_until_served(&self, path: &str) -> Result<()> {
        wait_for(path, || {
            match self.processes.lock().iter_mut().try_for_each(Process::ensure_running) {
                Ok(()) => self.api.get(path).map(|_| Ok(())),
                ended => Ok(ended),
            }
        })?
    }

    pub fn stop(&self) {
        let mut processes = self.processes.lock();
        while processes.pop().is_some() {}
    }

    /// Loses all data, and comes back at the same address.
    pub fn wipe(&self) -> Result<()> {
        self.stop();
        fs::remove_dir_all(self.sandbox.path("etcd"))?;
        self.start()
    }

    /// Has the API server keep its connections and answer nothing, or go on again.
    pub fn freeze(&self, frozen: bool) -> Result<()> {
        self.processes.lock().get(1).context("the plane is stopped")?.signal(if frozen {
            "STOP"
        } else {
            "CONT"
        })
    }
}

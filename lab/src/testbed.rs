//! A whole installation: a super, its tenants, and Sublet between them with its gateway.
//!
//! Inside an [`Enclosure`] super has the real node, and `sublet dns` serves its pods. Outside, its
//! nodes are simulated.

use std::{
    fs,
    net::UdpSocket,
    path::{Path, PathBuf},
    sync::Arc,
    thread,
};

use anyhow::{Result, anyhow};
use serde_json::{Value, json};

use crate::{
    Enclosure, Options, Plane, Provisioner, RealNode, Sandbox, ScaledPlane, SimulatedNodes,
    SimulatedUsage, Sublet, free_port, plane::host,
};

/// All tenants have the same, as they do under most managers of control planes. It lies inside
/// super's.
const SERVICE_RANGE: &str = "10.96.16.0/20";
const NODES: [&str; 2] = ["simulated-1", "simulated-2"];

pub struct Testbed {
    pub sublet: Sublet,
    /// `host:port`.
    pub gateway: String,
    pub config: PathBuf,
    pub real_node: Option<RealNode>,
    dns: Option<(Sublet, Sandbox)>,
    _simulated: Option<(Arc<SimulatedNodes>, Arc<Provisioner>)>,
    _usage: SimulatedUsage,
    /// In the order of their names.
    pub tenants: Vec<Arc<Plane>>,
    pub super_: Plane,
    /// Holds the config and its kubeconfigs.
    pub sandbox: Sandbox,
}

pub struct SleepingTenant {
    pub door: Sublet,
    pub plane: ScaledPlane,
    /// Its administrator's, which leads through the door.
    pub kubeconfig: PathBuf,
}

impl Testbed {
    /// `options` are the tenants'.
    pub fn start(
        binary: &Path,
        names: &[&str],
        mut options: Options,
        patrol_period: &str,
    ) -> Result<Self> {
        let is_real = Enclosure::entrance().is_some();
        options.service_range = Some(SERVICE_RANGE);
        options.api_server_flags.extend(is_real.then_some("--enable-aggregator-routing"));
        let (super_, real_node, tenants) = thread::scope(|scope| {
            let starting: Vec<_> =
                names.iter().map(|_| scope.spawn(|| Plane::tenant(options.clone()))).collect();
            let api_server_flags = vec!["--kubelet-preferred-address-types=InternalIP"];
            let super_ = Plane::super_cluster(Options { api_server_flags, ..Options::default() })?;
            super_.allow_scraping("sublet")?;
            let real_node = is_real.then(|| RealNode::start(&super_)).transpose()?;
            let tenants = starting
                .into_iter()
                .map(|tenant| tenant.join().map_err(|_| anyhow!("a tenant failed to start"))?);
            anyhow::Ok((super_, real_node, tenants.collect::<Result<Vec<_>>>()?))
        })?;
        let simulate = || {
            anyhow::Ok((
                SimulatedNodes::start(&super_.api, &NODES)?,
                Provisioner::start(&super_.api)?,
            ))
        };
        let nodes = (!is_real).then(simulate).transpose()?;
        let usage = SimulatedUsage::install(&super_.api)?;

        let sandbox = Sandbox::new()?;
        let gateway = format!("{}:{}", host(), free_port()?);
        let access = |name: &str, plane: &Plane| -> Result<Value> {
            Ok(
                json!({"kubeconfig": sandbox.write(&format!("{name}.kubeconfig"), plane.sublet_kubeconfig(plane.server()))?}),
            )
        };
        let pair = |(name, tenant): (&&str, _)| {
            Ok(
                json!({"name": name, "tenant": access(name, tenant)?, "serviceRange": SERVICE_RANGE}),
            )
        };
        let mut config = json!({
            "version": 1, "listen": "127.0.0.1:0", "patrol": {"period": patrol_period},
            "gateway": {"listen": gateway, "address": gateway}, "supers": {"main": access("super", &super_)?},
            "pairs": names.iter().zip(&tenants).map(pair).collect::<Result<Vec<_>>>()?,
        });
        if is_real {
            let listen = format!("{}:53", host());
            config["supers"]["main"]["dns"] =
                json!({"address": host(), "listen": listen, "upstreams": [outside_dns()?]});
        }
        let dns = is_real.then(|| start_dns(binary, &super_, &config)).transpose()?;
        let config = sandbox.write("sublet.yaml", serde_saphyr::to_string(&config)?)?;
        let sublet = Sublet::start(binary, &sandbox, &[])?;
        Ok(Self {
            sublet,
            gateway,
            config,
            real_node,
            dns,
            _simulated: nodes,
            _usage: usage,
            tenants: tenants.into_iter().map(Arc::new).collect(),
            super_,
            sandbox,
        })
    }

    /// Lets the tenant at `index` sleep, behind a door.
    pub fn let_sleep(&self, binary: &Path, index: usize, after: &str) -> Result<SleepingTenant> {
        let tenant = &self.tenants[index];
        let mut config: Value = serde_saphyr::from_slice(&fs::read(&self.config)?)?;
        let name = config["pairs"][index]["name"].as_str().unwrap_or_default().to_owned();
        let server_name = format!("{name}.tenants.test");
        let address = format!("{}:{}", host(), free_port()?);
        self.super_.allow_sleep()?;
        let plane = ScaledPlane::start(&self.super_.api, &name, tenant.clone())?;
        config["door"] = json!({"listen": address});
        config["pairs"][index]["sleep"] = json!({
            "after": after, "workload": format!("tenants/statefulset/{name}"),
            "hosts": [server_name], "tls": tenant.server_keys(),
        });
        let next = self.sandbox.write("next.yaml", serde_saphyr::to_string(&config)?)?;
        fs::rename(next, &self.config)?;
        let own = self.super_.door_kubeconfig(self.super_.server());
        config["supers"]["main"]["kubeconfig"] = json!(self.sandbox.write("door.kubeconfig", own)?);
        let config = self.sandbox.write("door.yaml", config.to_string())?;
        let kubeconfig = tenant.kubeconfig_through(&address, &server_name)?;
        Ok(SleepingTenant {
            door: Sublet::start_door(binary, &self.sandbox, &config)?,
            plane,
            kubeconfig: self.sandbox.write(&format!("{name}-admin.kubeconfig"), kubeconfig)?,
        })
    }

    /// What `sublet run` and `sublet dns` have logged.
    pub fn log(&self) -> String {
        self.sublet.log() + &self.dns.as_ref().map(|(dns, _)| dns.log()).unwrap_or_default()
    }
}

/// As its own user, who has only the permissions documented for it.
fn start_dns(binary: &Path, super_: &Plane, config: &Value) -> Result<(Sublet, Sandbox)> {
    let sandbox = Sandbox::new()?;
    let mut config = config.clone();
    config["supers"]["main"]["kubeconfig"] =
        json!(sandbox.write("kubeconfig", super_.dns_kubeconfig(super_.server()))?);
    sandbox.write("sublet.yaml", config.to_string())?;
    Ok((Sublet::start_dns(binary, &sandbox, &[])?, sandbox))
}

/// Starts a name server that knows no name, as an enclosure has no outside. Returns its address.
fn outside_dns() -> Result<String> {
    let socket = UdpSocket::bind("127.0.0.1:0")?;
    let mut message = [0; 4096];
    let address = socket.local_addr()?.to_string();
    thread::spawn(move || {
        while let Ok((size, client)) = socket.recv_from(&mut message) {
            // The query itself, flagged as a recursive server's NXDOMAIN.
            message[2] |= 0x80;
            message[3] = 0x83;
            let _ = socket.send_to(&message[..size], client);
        }
    });
    Ok(address)
}

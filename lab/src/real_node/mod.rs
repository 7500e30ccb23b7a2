//! A node that runs containers: kubelet, containerd, CNI and kube-proxy, inside an [`Enclosure`].
//!
//! ```text
//! 10.200.0.1      the node, and every control plane      10.244.0.0/24   pods
//! 10.96.0.0/16    super's Services
//! ```

mod addresses;
mod cluster_dns;
mod enclosure;

use std::{
    fs::{self, Permissions},
    io::Seek,
    os::unix::fs::PermissionsExt,
    path::Path,
    process::Command,
};

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use serde_json::{Value, json};

pub(crate) use self::addresses::ADDRESS;
pub use self::enclosure::Enclosure;
use self::{addresses::CLUSTER_DNS, enclosure::CNI_PLUGINS};
use crate::{
    Api, Image, Plane, Sandbox,
    command::{installed, output_of},
    programs::{program, program_of},
    sandbox::Process,
    wait_for,
};

const NAME: &str = "real-1";
/// The folders that are on offer as volumes, each for one claim.
const VOLUMES: usize = 32;

/// Its programs end when it is dropped, and its containers with the enclosure.
pub struct RealNode {
    processes: Mutex<Vec<Process>>,
    sandbox: Sandbox,
}

impl RealNode {
    /// An image that is always there. Unless it is given a command, it sleeps.
    pub const BUSYBOX: &str = "lab.test/busybox:1";
    pub const CHARTS_KUBERNETES: &str = "v1.34.3";
    pub const CHARTS_ETCD: &str = "registry.k8s.io/etcd:3.6.5-0";

    /// Joins super, and gives it a public, default StorageClass whose volumes are folders of the
    /// node's.
    pub fn start(super_: &Plane) -> Result<Self> {
        ensure!(Enclosure::entrance().is_some(), "a real node runs only inside an enclosure");
        let node = Self { processes: Mutex::default(), sandbox: Sandbox::new()? };
        node.start_runtime()?;
        node.import(Self::BUSYBOX, &[])?;
        node.load("registry.k8s.io/pause:3.10", &Image::of_pause()?)?;
        node.start_kubelet(super_)?;
        node.start_proxy(super_)?;
        offer_volumes(&super_.api)?;
        node.wait("the node to be Ready", || {
            let node = super_.api.get(&format!("/nodes/{NAME}"))?;
            let conditions =
                node["status"]["conditions"].as_array().context("it has no conditions")?;
            let is_ready = conditions.iter().any(|c| c["type"] == "Ready" && c["status"] == "True");
            ensure!(is_ready && node["spec"]["taints"].is_null(), "{conditions:?}");
            Ok(())
        })?;
        Ok(node)
    }

    /// Adds an image that has busybox and `programs` in `/bin`. Its tag must not be `latest`, which
    /// is always pulled.
    pub fn import(&self, name: &str, programs: &[&Path]) -> Result<()> {
        self.load(name, &Image::with_busybox(programs)?)
    }

    /// Sublet's, and stand-ins for the stock ones that the tenant chart names, which cannot be pulled.
    pub fn load_chart_images(&self, sublet: &Path) -> Result<()> {
        self.load(Image::SUBLET, &Image::of_sublet(sublet)?)?;
        for name in ["kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"] {
            let image = format!("registry.k8s.io/{name}:{}", Self::CHARTS_KUBERNETES);
            self.import(&image, &[&program(name)?])?;
        }
        self.import(Self::CHARTS_ETCD, &[&program("etcd")?, &program("etcdctl")?])
    }

    pub fn load(&self, name: &str, image: &Image) -> Result<()> {
        let mut archive = tempfile::tempfile()?;
        image.write(name, &archive)?;
        archive.rewind()?;
        output_of(
            Command::new("ctr")
                .args(["--namespace=k8s.io", "images", "import", "-"])
                .stdin(archive),
        )
        .map(drop)
    }

    fn start_runtime(&self) -> Result<()> {
        let routes = ["10.244.0.0/16", "10.96.0.0/16", "10.200.0.0/24"]
            .map(|network| json!({"dst": network}));
        let addresses = json!({"type": "host-local", "subnet": "10.244.0.0/24", "routes": routes});
        let network = json!({"cniVersion": "1.0.0", "name": "lab", "plugins": [{"type": "ptp", "ipam": addresses}]});
        fs::create_dir(self.sandbox.path("cni"))?;
        self.sandbox.write("cni/lab.conflist", network.to_string())?;
        // The machine's cgroups are read-only here, so containers get none and no limit is
        // enforced.
        let runtime = self
            .sandbox
            .write("runtime", "#!/bin/sh\nexec crun --cgroup-manager=disabled \"$@\"\n")?;
        fs::set_permissions(&runtime, Permissions::from_mode(0o755))?;
        let runtime = json!(runtime);
        let networks = json!(self.sandbox.path("cni"));
        let config = format!(
            r#"version = 2
            disabled_plugins = ["io.containerd.internal.v1.opt"]
            [plugins."io.containerd.grpc.v1.cri"]
            sandbox_image = "{}"
            restrict_oom_score_adj = true
            disable_apparmor = true
            cni = {{ bin_dir = "{CNI_PLUGINS}", conf_dir = {networks} }}
            [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
            runtime_type = "io.containerd.runc.v2"
            options = {{ BinaryName = {runtime} }}"#,
            Self::BUSYBOX
        );
        self.sandbox.write("containerd.toml", config)?;
        self.run("containerd", &installed("containerd")?, &["--config=containerd.toml"])?;
        self.wait("containerd", || output_of(Command::new("ctr").arg("version")).map(drop))
    }

    fn start_kubelet(&self, super_: &Plane) -> Result<()> {
        let callers = json!({
            "x509": {"clientCAFile": self.sandbox.write("ca.crt", super_.ca())?},
            "anonymous": {"enabled": false}, "webhook": {"enabled": true},
        });
        let config = json!({
            "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
            "cgroupsPerQOS": false, "enforceNodeAllocatable": [], "oomScoreAdj": 0, "protectKernelDefaults": true,
            "failSwapOn": false, "resolvConf": "", "volumePluginDir": self.sandbox.path("flex"),
            "clusterDNS": [CLUSTER_DNS], "clusterDomain": "cluster.local",
            "authentication": callers, "authorization": {"mode": "Webhook"},
            // Mounted ConfigMaps and Secrets follow this soon, in place of a minute.
            "syncFrequency": "5s", "nodeStatusUpdateFrequency": "2s",
            // All tests share the node. Its range has addresses for this many.
            "maxPods": 250,
            // A removed image could not be pulled again.
            "imageGCHighThresholdPercent": 100,
        });
        self.sandbox.write("kubelet.json", config.to_string())?;
        let kubeconfig = format!("--kubeconfig={}", super_.admin_kubeconfig().display());
        // A container that is about to start counts as dead, and could cost the one before it its
        // log.
        let keep = "--maximum-dead-containers-per-container=2";
        let flags = [
            "--config=kubelet.json",
            &kubeconfig,
            "--node-ip",
            ADDRESS,
            "--hostname-override",
            NAME,
            keep,
        ];
        self.run("kubelet", &program_of("super", "kubelet")?, &flags)?;
        self.wait("the node to register", || super_.api.get(&format!("/nodes/{NAME}")).map(drop))
    }

    fn start_proxy(&self, super_: &Plane) -> Result<()> {
        // With these, it leaves the machine's connection tracking as it is.
        let tracking = json!({"maxPerCore": 0, "min": 0, "tcpEstablishedTimeout": "0s", "tcpCloseWaitTimeout": "0s"});
        let config = json!({
            "apiVersion": "kubeproxy.config.k8s.io/v1alpha1", "kind": "KubeProxyConfiguration",
            "mode": "iptables", "oomScoreAdj": 0, "conntrack": tracking, "hostnameOverride": NAME,
            "clientConnection": {"kubeconfig": super_.admin_kubeconfig()},
        });
        self.sandbox.write("kube-proxy.json", config.to_string())?;
        self.run("kube-proxy", &program_of("super", "kube-proxy")?, &["--config=kube-proxy.json"])
    }

    fn run(&self, name: &str, program: &Path, args: &[&str]) -> Result<()> {
        let process = self.sandbox.spawn(name, program, args)?;
        self.processes.lock().push(process);
        Ok(())
    }

    /// Gives up at once if one of the node's programs has ended.
    fn wait(&self, what: &str, attempt: impl Fn() -> Result<()>) -> Result<()> {
        wait_for(what, || {
            match self.processes.lock().iter_mut().try_for_each(Process::ensure_running) {
                Ok(()) => attempt().map(Ok),
                ended => Ok(ended),
            }
        })?
    }
}

fn offer_volumes(super_: &Api) -> Result<()> {
    let metadata = json!({
        "name": "folders", "labels": {"tenancy.x-k8s.io/super.public": "true"},
        "annotations": {"storageclass.kubernetes.io/is-default-class": "true"},
    });
    let class = json!({"metadata": metadata, "provisioner": "kubernetes.io/no-provisioner"});
    super_.create("storage.k8s.io:/storageclasses", &class)?;
    let volume = |number: usize| -> Result<Value> {
        // A kubelet gives no group a host's folder, and a pod need not be root.
        let folder = format!("/var/lib/folders/{number}");
        fs::create_dir_all(&folder)?;
        fs::set_permissions(&folder, Permissions::from_mode(0o777))?;
        let spec = json!({
            "storageClassName": "folders", "capacity": {"storage": "10Gi"}, "accessModes": ["ReadWriteOnce"],
            "hostPath": {"path": folder},
        });
        Ok(json!({"metadata": {"name": format!("folder-{number}")}, "spec": spec}))
    };
    (0..VOLUMES)
        .try_for_each(|number| super_.create("/persistentvolumes", &volume(number)?).map(drop))
}

//! What the tests of both charts share.

use base64::prelude::{BASE64_STANDARD, Engine};
use sublet_lab::{Sandbox, output_of, program};

use super::*;

pub(super) const CONFIG: &str = "--config=/config/sublet.yaml";
pub(super) const CURRENT_VERSION: &str = RealNode::CHARTS_KUBERNETES;
pub(super) const ETCD_IMAGE: &str = RealNode::CHARTS_ETCD;

pub(super) fn stock_image(name: &str, version: &str) -> String {
    format!("registry.k8s.io/{name}:{version}")
}

pub(super) static IMAGES: LazyLock<()> = LazyLock::new(|| {
    let node = BED.real_node.as_ref().unwrap();
    LazyLock::force(&CLUSTER_DNS);
    node.load_chart_images(Path::new(BINARY)).unwrap();
});

/// Someone who has a kubeconfig of a tenant's.
pub(super) struct Admin {
    pub files: Sandbox,
}

impl Admin {
    pub(super) fn new(kubeconfig: &str) -> Self {
        let files = Sandbox::new().unwrap();
        files.write("kubeconfig", kubeconfig).unwrap();
        Self { files }
    }

    /// With the chart's own, but that it calls the Service in place of a port-forward.
    pub(super) fn from_secret(namespace: &str, tenant: &str) -> Self {
        let super_ = &BED.super_.api;
        let secret = super_.get(&format!("{namespace}/secrets/{tenant}-admin")).unwrap();
        let kubeconfig = BASE64_STANDARD.decode(secret["data"]["kubeconfig"].as_str().unwrap());
        let mut kubeconfig: Value = serde_saphyr::from_slice(&kubeconfig.unwrap()).unwrap();
        let service = super_.get(&format!("{namespace}/services/{tenant}")).unwrap();
        let cluster = &mut kubeconfig["clusters"][0]["cluster"];
        cluster["server"] =
            json!(format!("https://{}", service["spec"]["clusterIP"].as_str().unwrap()));
        if cluster["tls-server-name"].is_null() {
            cluster["tls-server-name"] = json!("127.0.0.1");
        }
        Self::new(&kubeconfig.to_string())
    }

    pub(super) fn command(&self, args: &[&str]) -> Result<Command> {
        let mut kubectl = Command::new(program("kubectl")?);
        kubectl
            .env("KUBECONFIG", self.files.path("kubeconfig"))
            .env("KUBECACHEDIR", self.files.path("cache"));
        kubectl.args(args);
        Ok(kubectl)
    }

    pub(super) fn kubectl(&self, args: &[&str]) -> Result<String> {
        Ok(output_of(&mut self.command(args)?)?.trim().into())
    }

    pub(super) fn shell(&self, script: &str) -> Result<String> {
        self.kubectl(&["exec", "deployment/web", "--", "timeout", "20", "sh", "-c", script])
    }
}

/// Shows what the pods in these namespaces are doing if the test fails.
pub(super) struct Witness(pub [&'static str; 2]);

impl Drop for Witness {
    fn drop(&mut self) {
        if !thread::panicking() {
            return;
        }
        for namespace in self.0 {
            let logs = [
                "logs",
                "--selector=app.kubernetes.io/name",
                "--all-containers",
                "--prefix",
                "--ignore-errors",
            ];
            for args in [&["get", "pods,events"][..], &logs] {
                let said = BED.super_.kubectl(&[args, &["--namespace", namespace]].concat());
                eprintln!("{}", said.unwrap_or_else(|error| error.to_string()));
            }
        }
    }
}

#[track_caller]
pub(super) fn is_rolled_out(namespace: &str, workload: &str) {
    BED.super_
        .kubectl(&["rollout", "status", "--timeout=5m", "--namespace", namespace, workload])
        .unwrap();
}

/// Runs a command in the pod of the Sublet that is installed in `namespace`.
pub(super) fn sublet_in(namespace: &str, command: &[&str]) -> Result<String> {
    let exec = ["exec", "--namespace", namespace, "deployment/sublet", "--", "sublet"];
    BED.super_.kubectl(&[&exec, command].concat())
}

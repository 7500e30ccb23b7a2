//! Super's own cluster DNS, which Sublet's pods and a control plane's use. Tenants' pods do not.

use anyhow::Result;
use serde_json::json;

use super::{ADDRESS, RealNode, addresses::CLUSTER_DNS};
use crate::{Plane, free_port, program};

impl RealNode {
    /// Runs `coredns` behind the address that the kubelet tells pods. It knows no name outside the
    /// cluster.
    pub fn start_cluster_dns(&self, super_: &Plane) -> Result<()> {
        let port = free_port()?;
        let kubeconfig = super_.admin_kubeconfig();
        let config = format!(
            "cluster.local:{port} in-addr.arpa:{port} {{\n bind {ADDRESS}\n kubernetes {{\n kubeconfig {} lab\n pods insecure\n }}\n}}\n\
             .:{port} {{\n bind {ADDRESS}\n template ANY ANY {{\n rcode NXDOMAIN\n }}\n}}\n",
            kubeconfig.display()
        );
        self.sandbox.write("Corefile", config)?;
        self.run("coredns", &program("coredns")?, &[])?;
        let ports = |port: u16| {
            ["UDP", "TCP"]
                .map(|by| json!({"name": by.to_lowercase(), "protocol": by, "port": port}))
        };
        let metadata =
            json!({"name": "kube-dns", "labels": {"kubernetes.io/service-name": "kube-dns"}});
        let service =
            json!({"metadata": metadata, "spec": {"clusterIP": CLUSTER_DNS, "ports": ports(53)}});
        let slice = json!({
            "metadata": metadata, "addressType": "IPv4", "endpoints": [{"addresses": [ADDRESS]}], "ports": ports(port),
        });
        super_.api.create("kube-system/services", &service)?;
        super_.api.create("discovery.k8s.io:kube-system/endpointslices", &slice).map(drop)
    }
}

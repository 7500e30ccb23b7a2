//! Stock software in a tenant of the charts.

use std::net::TcpStream;

use sublet_lab::{Sandbox, nginx, program};

use super::*;

const MANIFESTS: &str = include_str!("stock.yaml");
pub(super) const NODE: &str = "real-1";

pub(super) struct Tenant<'a> {
    pub kubectl: &'a dyn Fn(&[&str]) -> Result<String>,
    pub kubectl_image: &'a str,
    pub files: &'a Sandbox,
}

impl Tenant<'_> {
    fn kubectl(&self, args: &[&str]) -> Result<String> {
        (self.kubectl)(&[&["--namespace=stock"], args].concat())
    }

    fn json(&self, args: &[&str]) -> Result<Value> {
        Ok(serde_json::from_str(&self.kubectl(args)?)?)
    }

    fn fetch(&self, url: &str) -> Result<String> {
        self.kubectl(&["exec", "proxy", "--", "timeout", "20", "wget", "-qO-", url])
    }

    fn query(&self, expression: &str) -> Result<Vec<Value>> {
        let reply =
            self.fetch(&format!("http://prometheus:9090/api/v1/query?query={expression}"))?;
        Ok(elements(&serde_json::from_str::<Value>(&reply)?["data"]["result"]).to_vec())
    }

    fn is_up(&self, job: &str) -> Result<()> {
        let up = self.query(&format!("up{{job='{job}'}}==1"))?;
        same(&up.len(), &1).with_context(|| {
            self.fetch("http://prometheus:9090/api/v1/targets?state=active").unwrap_or_default()
        })
    }

    pub(super) fn install(&self) {
        import("lab.test/nginx:1", &nginx().unwrap());
        import("lab.test/prometheus:1", &program("prometheus").unwrap());
        let file = self
            .files
            .write("stock.yaml", MANIFESTS.replace("KUBECTL", self.kubectl_image))
            .unwrap();
        self.kubectl(&["create", "namespace", "stock"]).unwrap();
        eventually("the account", || self.kubectl(&["get", "serviceaccount", "default"]));
        self.kubectl(&["apply", "--filename", &file.to_string_lossy()]).unwrap();
    }

    pub(super) fn uninstall(&self) {
        self.kubectl(&["delete", "namespace", "stock"]).unwrap();
    }

    pub(super) fn assert_works(&self) {
        let proxy =
            self.json(&["get", "service", "proxy", "--output=json"]).unwrap()["spec"].take();
        // It passes the request on to a name that it resolves through `kube-dns`.
        eventually("nginx, at the address shown", || {
            same(&*self.fetch(proxy["clusterIP"].as_str().unwrap())?, "hello")
        });
        eventually("the node port shown", || {
            let mut node =
                TcpStream::connect(format!("10.200.0.1:{}", proxy["ports"][0]["nodePort"]))?;
            node.write_all(b"GET / HTTP/1.0\r\n\r\n")?;
            ensure_contains(&std::io::read_to_string(node)?, "hello")
        });
        eventually("the Secret that an init container made", || {
            same(&*self.kubectl(&["logs", "redis", "-c", "app"])?, "made-here")
        });
        eventually("the API server, without DNS", || {
            ensure_contains(&self.kubectl(&["logs", "nameless"])?, "system:serviceaccount:stock")
        });
        for job in ["nodes", "cadvisor", "probes", "resource", "api-server"] {
            eventually(job, || self.is_up(job));
        }
    }

    pub(super) fn assert_only_its_own_is_scraped(&self) {
        // Another tenant's pod on the same node, with series of the same names.
        let other = Home::new(NAMES[1], &BED.tenants[1], "stock");
        other.space.run(pod("other", json!({"containers": [web_server("other")]})));
        let uid =
            self.kubectl(&["get", "pod", "proxy", "--output=jsonpath={.metadata.uid}"]).unwrap();
        settles("its own series alone", || {
            let series = self.query("count({pod!=''})by(namespace,pod,pod_uid)")?;
            let labels: Vec<_> = series.iter().map(|it| &it["metric"]).collect();
            ensure!(
                labels.contains(&&json!({"namespace": "stock", "pod": "proxy", "pod_uid": uid})),
                "{labels:?}"
            );
            let is_own = |it: &&Value| {
                it["pod"] != "other" && (it["namespace"] == "stock" || it["namespace"] == "default")
            };
            ensure!(labels.iter().all(is_own), "{labels:?}");
            Ok(())
        });
        let of_node =
            |page: &str| self.json(&["get", &format!("--raw=/api/v1/nodes/{NODE}/proxy/{page}")]);
        for (page, list) in [("pods", "items"), ("stats/summary", "pods")] {
            eventually(page, || {
                let text = of_node(page)?[list].to_string();
                ensure!(
                    text.contains(&uid)
                        && !text.contains("\"other\"")
                        && !text.contains("initech-"),
                    "{text}"
                );
                Ok(())
            });
        }
        // The token is good, but not for this, and not from elsewhere.
        let token = "--token=$(cat /var/run/secrets/kubernetes.io/serviceaccount/token)";
        let scrape = format!(
            "kubectl get --raw=/metrics --server=https://{NODE}.sublet-nodes.svc:10250 --insecure-skip-tls-verify"
        );
        let own_token = self.kubectl(&["create", "token", "prometheus"]).unwrap();
        let refusal = |token: &str| {
            let script = format!("{scrape} {token} 2>&1; true");
            self.kubectl(&["exec", "redis", "-c", "app", "--", "sh", "-c", &script]).unwrap()
        };
        ensure_contains(&refusal(token), "cannot get nodes/metrics").unwrap();
        let of_sibling = [
            "create",
            "token",
            "prometheus",
            "--bound-object-kind=Pod",
            "--bound-object-name=prometheus",
        ];
        let of_sibling = format!("--token={}", self.kubectl(&of_sibling).unwrap());
        ensure_contains(&refusal(&of_sibling), "must be logged in").unwrap();
        let gateway = BED.super_.api.get("sublet-chart/services/sublet-gateway").unwrap()["spec"]["clusterIP"].take();
        let address = format!("{}:10250", gateway.as_str().unwrap());
        let stranger = Caller { address: &address, server_name: "localhost", identity: None };
        let bearer = format!("authorization: Bearer {own_token}");
        assert_eq!(stranger.send("GET", "/metrics/cadvisor", &[&bearer]).unwrap().0, 401);
    }

    pub(super) fn assert_api_server_is_scraped_by_address(&self) {
        eventually("the API server", || self.is_up("api-server-by-address"));
    }
}

use std::{fmt, path::Path, sync::Arc};

use kube::config::{Kubeconfig, KubeconfigError};

use crate::{Address, file};

/// Where an API server is, and how to sign in to it.
#[derive(Clone)]
pub struct Credentials(Arc<kube::Config>);

impl Credentials {
    pub(crate) fn from_file(path: &Path, context: Option<&str>) -> Result<Self, String> {
        // kube would read a file of any size.
        file::read_capped(path).map_err(|error| error.to_string())?;
        let mut kubeconfig = Kubeconfig::read_from(path).map_err(|error| describe(&error))?;
        if let Some(context) = context {
            kubeconfig.current_context = Some(context.to_owned());
        }
        let proxies: Vec<_> =
            kubeconfig.clusters.iter().filter_map(|named| named.cluster.as_ref()?.proxy_url.clone()).collect();
        let config = kube::Config::try_from(kubeconfig).map_err(|error| describe(&error))?;
        if config.proxy_url.as_ref().is_some_and(|used| proxies.iter().any(|named| used == named.as_str())) {
            return Err("`proxy-url` is not supported; expected a server that Sublet can reach directly".into());
        }
        if !matches!(config.cluster_url.scheme_str(), Some("https" | "http")) {
            return Err("its `server` is no URL; expected one like https://host:6443".into());
        }
        Ok(Self(Arc::new(config)))
    }

    pub(crate) fn in_cluster() -> Result<Self, String> {
        kube::Config::incluster().map(|config| Self(Arc::new(config))).map_err(|error| error.to_string())
    }

    /// The server's address, spelled one way.
    pub fn server(&self) -> String {
        let url = &self.0.cluster_url;
        format!("{}://{}{}", url.scheme_str().unwrap_or_default(), self.address(), url.path().trim_end_matches('/'))
    }

    pub(crate) fn address(&self) -> Address {
        let url = &self.0.cluster_url;
        let port = if url.scheme_str() == Some("http") { 80 } else { 443 };
        url.authority().map_or(Address { host: String::new(), port }, |authority| Address::of(authority, port))
    }

    /// Tenants behind one ingress can share an address, and differ in TLS server name alone.
    pub(crate) fn destination(&self) -> (String, Option<String>) {
        (self.server(), self.0.tls_server_name.clone())
    }

    pub fn kube(&self) -> Arc<kube::Config> {
        self.0.clone()
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.server())
    }
}

fn describe(error: &KubeconfigError) -> String {
    match error {
        // The parser's own message quotes the file, tokens included.
        KubeconfigError::Parse(error) => {
            format!("line {} is not valid in a kubeconfig", error.location().map_or(1, |place| place.line()))
        }
        other => other.to_string(),
    }
}

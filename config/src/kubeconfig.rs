use std::{fmt, io, path::Path, sync::Arc};

use http::Uri;
use kube::config::{Kubeconfig, KubeconfigError};
use secrecy::ExposeSecret;
use sha2::{Digest, Sha256};

use crate::Address;

/// Where an API server is, and how to sign in to it.
#[derive(Clone)]
pub struct Credentials(Arc<kube::Config>, Fingerprint);

/// Of the context's name and every file that they were read from.
type Fingerprint = [u8; 32];

impl PartialEq for Credentials {
    fn eq(&self, other: &Self) -> bool {
        self.1 == other.1
    }
}

/// The certificates and keys that it names. A token file is read again as it is used.
fn named_files(kubeconfig: &Kubeconfig) -> impl Iterator<Item = &String> {
    let authorities = kubeconfig
        .clusters
        .iter()
        .filter_map(|named| named.cluster.as_ref()?.certificate_authority.as_ref());
    let users = kubeconfig.auth_infos.iter().filter_map(|named| named.auth_info.as_ref());
    authorities.chain(users.flat_map(|user| user.client_certificate.iter().chain(&user.client_key)))
}

fn proxies(kubeconfig: &Kubeconfig) -> impl Iterator<Item = &String> {
    kubeconfig.clusters.iter().filter_map(|named| named.cluster.as_ref()?.proxy_url.as_ref())
}

/// To kubectl an empty text is no value, and templates write many.
fn unset_empty(kubeconfig: &mut Kubeconfig, folder: &Path) {
    let unset = |text: &mut Option<String>| drop(text.take_if(|text| text.is_empty()));
    // kube has put the kubeconfig's folder before a file's name.
    let nameless = folder.join("").display().to_string();
    let unset_file =
        |file: &mut Option<String>| drop(file.take_if(|it| it.is_empty() || *it == nameless));
    for cluster in kubeconfig.clusters.iter_mut().filter_map(|named| named.cluster.as_mut()) {
        unset_file(&mut cluster.certificate_authority);
        unset(&mut cluster.certificate_authority_data);
        unset(&mut cluster.proxy_url);
        unset(&mut cluster.tls_server_name);
    }
    for user in kubeconfig.auth_infos.iter_mut().filter_map(|named| named.auth_info.as_mut()) {
        for file in [&mut user.client_certificate, &mut user.client_key, &mut user.token_file] {
            unset_file(file);
        }
        for text in [&mut user.client_certificate_data, &mut user.username, &mut user.impersonate] {
            unset(text);
        }
        for secret in [&mut user.client_key_data, &mut user.token, &mut user.password] {
            secret.take_if(|secret| secret.expose_secret().is_empty());
        }
    }
}

impl Credentials {
    /// `read` gets every file that they depend on.
    pub(crate) fn from_file(
        path: &Path,
        context: Option<&str>,
        read: impl Fn(&Path) -> io::Result<Vec<u8>>,
    ) -> Result<Self, String> {
        // kube would read a file of any size.
        let mut hash = Sha256::new_with_prefix(read(path).map_err(|error| error.to_string())?);
        let mut kubeconfig = Kubeconfig::read_from(path).map_err(|error| describe(&error))?;
        unset_empty(&mut kubeconfig, path.parent().unwrap_or(path));
        hash.update(context.unwrap_or_default());
        named_files(&kubeconfig)
            .for_each(|file| hash.update(read(Path::new(file)).unwrap_or_default()));
        Self::of(kubeconfig, context, hash.finalize().into())
    }

    /// From a kubeconfig that someone other than the operator may have written.
    pub(crate) fn untrusted(bytes: &[u8]) -> Result<Self, String> {
        let mut kubeconfig = Kubeconfig::from_yaml(&String::from_utf8_lossy(bytes))
            .map_err(|error| describe(&error))?;
        unset_empty(&mut kubeconfig, Path::new(""));
        if proxies(&kubeconfig).next().is_some() {
            return Err(
                "its kubeconfig names a proxy; expected no `proxy-url`, which only a pair \
                        of the config file may have"
                    .into(),
            );
        }
        let users = || kubeconfig.auth_infos.iter().filter_map(|named| named.auth_info.as_ref());
        if users().any(|user| user.exec.is_some() || user.auth_provider.is_some()) {
            return Err(
                "its kubeconfig runs a program; expected no `exec` and no `auth-provider`".into()
            );
        }
        if named_files(&kubeconfig).next().is_some()
            || users().any(|user| user.token_file.is_some())
        {
            let expected = "its certificates, key and token inline";
            return Err(format!("its kubeconfig names a local file; expected {expected}"));
        }
        Self::of(kubeconfig, None, Sha256::digest(bytes).into())
    }

    fn of(
        mut kubeconfig: Kubeconfig,
        context: Option<&str>,
        fingerprint: Fingerprint,
    ) -> Result<Self, String> {
        if let Some(context) = context {
            kubeconfig.current_context = Some(context.to_owned());
        }
        let named: Vec<_> =
            proxies(&kubeconfig).filter_map(|url| url.parse::<Uri>().ok()).collect();
        let mut config = kube::Config::try_from(kubeconfig).map_err(|error| describe(&error))?;
        // kube also takes one from the environment.
        config.proxy_url.take_if(|proxy| !named.contains(proxy));
        let is_known =
            |proxy: &Uri| matches!(proxy.scheme_str(), Some("http" | "https" | "socks5"));
        if !config.proxy_url.iter().all(is_known) {
            return Err(
                "its `proxy-url` has no known scheme; expected http, https or socks5".into()
            );
        }
        if !matches!(config.cluster_url.scheme_str(), Some("https" | "http")) {
            return Err("its `server` is no URL; expected one like https://host:6443".into());
        }
        Ok(Self(Arc::new(config), fingerprint))
    }

    pub(crate) fn in_cluster() -> Result<Self, String> {
        kube::Config::incluster()
            .map(|config| Self(Arc::new(config), Fingerprint::default()))
            .map_err(|error| error.to_string())
    }

    /// The same server at another address. Its certificate is checked for the same name.
    pub(crate) fn at(&self, address: &Address) -> Option<Self> {
        let mut config = (*self.0).clone();
        config.tls_server_name.get_or_insert(self.address().host);
        let mut url = config.cluster_url.into_parts();
        url.authority = Some(address.to_string().parse().ok()?);
        config.cluster_url = Uri::from_parts(url).ok()?;
        Some(Self(Arc::new(config), self.1))
    }

    /// The server's address, spelled one way.
    pub fn server(&self) -> String {
        let url = &self.0.cluster_url;
        format!(
            "{}://{}{}",
            url.scheme_str().unwrap_or_default(),
            self.address(),
            url.path().trim_end_matches('/')
        )
    }

    pub(crate) fn address(&self) -> Address {
        let url = &self.0.cluster_url;
        let port = if url.scheme_str() == Some("http") { 80 } else { 443 };
        url.authority()
            .map_or(Address { host: String::new(), port }, |authority| Address::of(authority, port))
    }

    /// Tenants can share an address, and differ in TLS server name or in proxy alone.
    pub(crate) fn destination(&self) -> (String, Option<String>, Option<Uri>) {
        (self.server(), self.0.tls_server_name.clone(), self.0.proxy_url.clone())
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
            format!(
                "line {} is not valid in a kubeconfig",
                error.location().map_or(1, |place| place.line())
            )
        }
        other => other.to_string(),
    }
}

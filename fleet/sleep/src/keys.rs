//! An API server's own certificate and key, with which the door keeps a caller waiting.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use k8s_openapi::api::core::v1::Secret;
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use sublet_cluster::{Key, Resource};
use sublet_config::ServerKeys;
use tokio::task::spawn_blocking;

use crate::records::Records;

const MAX_FILE_BYTES: u64 = 1 << 20;

/// Reads them now, so that a renewal needs no restart. An error never quotes them.
pub async fn server_config(keys: &ServerKeys, super_: &Records) -> Result<ServerConfig, String> {
    let [certificate, key] = match keys {
        ServerKeys::Files { certificate, key } => {
            let files = [certificate.clone(), key.clone()];
            let read = |file: PathBuf| {
                read(&file).map_err(|error| format!("cannot read {}: {error}", file.display()))
            };
            // A mount that hangs must not hold up other tenants' callers.
            spawn_blocking(move || files.map(read)).await.map_err(|error| error.to_string())?
        }
        ServerKeys::Secret { namespace, name, certificate, key } => {
            let place = Key::new(namespace, name);
            let secret = super_.client().get_json(&Resource::of::<Secret>(), &place).await;
            let secret =
                secret.map_err(|error| format!("cannot read the Secret {place}: {error}"))?;
            let secret = secret.ok_or_else(|| format!("there is no Secret {place}"))?;
            [certificate, key].map(|entry| {
                let data =
                    secret["data"][entry].as_str().and_then(|it| BASE64_STANDARD.decode(it).ok());
                data.ok_or_else(|| format!("the Secret {place} has no {entry}"))
            })
        }
    };
    let chain: Vec<_> = CertificateDer::pem_slice_iter(&certificate?).flatten().collect();
    if chain.is_empty() {
        return Err("expected a certificate in PEM".into());
    }
    let key = PrivateKeyDer::from_pem_slice(&key?).map_err(|_| "expected a key in PEM")?;
    ServerConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
        .map_err(|error| format!("expected the certificate's key: {error}"))
}

fn read(file: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(file)?.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

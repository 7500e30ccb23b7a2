//! Certificate authorities, as each control plane has them.

use std::sync::Arc;

use anyhow::Result;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::{
    ServerConfig,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

pub(crate) fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}

/// On P-256, which costs a handshake or a token a tenth of what the default P-384 does.
pub(crate) fn new_key() -> Result<KeyPair> {
    Ok(KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?)
}

/// All have the same name, as the CAs of clusters from one installer do.
pub struct Authority(CertifiedIssuer<'static, KeyPair>);

/// A certificate and its key, in PEM.
pub struct Identity {
    pub certificate: String,
    pub key: String,
}

impl Authority {
    pub fn new() -> Result<Self> {
        let mut ca = CertificateParams::default();
        ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        ca.distinguished_name.push(DnType::CommonName, "sublet lab CA");
        Ok(Self(CertifiedIssuer::self_signed(ca, new_key()?)?))
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// For a server with these host names and addresses.
    pub fn server(&self, names: &[&str]) -> Result<Identity> {
        self.sign(&CertificateParams::new(
            names.iter().map(ToString::to_string).collect::<Vec<_>>(),
        )?)
    }

    pub fn client(&self, user: &str, group: &str) -> Result<Identity> {
        let mut client = CertificateParams::default();
        client.distinguished_name.push(DnType::CommonName, user);
        client.distinguished_name.push(DnType::OrganizationName, group);
        self.sign(&client)
    }

    fn sign(&self, subject: &CertificateParams) -> Result<Identity> {
        let key = new_key()?;
        Ok(Identity {
            certificate: subject.signed_by(&key, &self.0)?.pem(),
            key: key.serialize_pem(),
        })
    }
}

impl Identity {
    pub(crate) fn der(&self) -> Result<(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>)> {
        let chain = vec![CertificateDer::from_pem_slice(self.certificate.as_bytes())?];
        Ok((chain, PrivateKeyDer::from_pem_slice(self.key.as_bytes())?))
    }
}

/// A new CA in PEM, and TLS with a certificate from it for a server on loopback.
pub fn loopback_server() -> Result<(String, Arc<ServerConfig>)> {
    let authority = Authority::new()?;
    let (chain, key) = authority.server(&["127.0.0.1", "localhost"])?.der()?;
    let tls =
        ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
    Ok((authority.pem(), Arc::new(tls.with_no_client_auth().with_single_cert(chain, key)?)))
}

use std::sync::Arc;

use anyhow::Result;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::crypto::CryptoProvider;

#[allow(deprecated, reason = "post-quantum key exchange is no concern on loopback, and ring needs no C++ or CMake")]
pub(crate) fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// A new CA, and a certificate from it for a server on loopback. All in PEM.
pub(crate) struct Serving {
    pub ca: String,
    pub certificate: String,
    pub key: String,
}

impl Serving {
    pub(crate) fn new() -> Result<Self> {
        let mut ca = CertificateParams::default();
        ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        ca.distinguished_name.push(DnType::CommonName, "sublet lab CA");
        let (ca, key) = (CertifiedIssuer::self_signed(ca, KeyPair::generate()?)?, KeyPair::generate()?);
        let certificate = CertificateParams::new(["127.0.0.1".into(), "localhost".into()])?.signed_by(&key, &ca)?;
        Ok(Self { ca: ca.pem(), certificate: certificate.pem(), key: key.serialize_pem() })
    }
}

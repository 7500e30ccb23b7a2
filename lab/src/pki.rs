//! Certificate authorities, as each control plane has them.

use std::sync::Arc;

use anyhow::Result;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, SigningKey,
};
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

    pub fn client_on_p521(&self, user: &str) -> Result<Identity> {
        let mut client = CertificateParams::default();
        client.distinguished_name.push(DnType::CommonName, user);
        self.certify(&client, &KeyPair::generate_for(&rcgen::PKCS_ECDSA_P521_SHA512)?)
    }

    /// As `openssl x509 -req` makes it: with no version, and no extensions.
    pub fn client_of_version_1(&self, user: &str) -> Result<Identity> {
        let usual = self.client(user, "clients")?;
        #[expect(clippy::redundant_closure_for_method_calls, reason = "its lifetimes do not fit")]
        let parts_of = |der: &[u8]| {
            yasna::parse_der(der, |reader| reader.collect_sequence_of(|part| part.read_der()))
        };
        let sequence = |parts: &[Vec<u8>]| {
            yasna::construct_der(|writer| {
                writer.write_sequence(|all| parts.iter().for_each(|it| all.next().write_der(it)));
            })
        };
        let outer = parts_of(&usual.der()?.0[0])?;
        let signed = sequence(&parts_of(&outer[0])?[1..7]);
        let signature = self.0.key().sign(&signed)?;
        let signature = yasna::construct_der(|writer| {
            writer.write_bitvec_bytes(&signature, signature.len() * 8);
        });
        let der = sequence(&[signed, outer[1].clone(), signature]);
        Ok(Identity { certificate: pem::encode(&pem::Pem::new("CERTIFICATE", der)), ..usual })
    }

    fn sign(&self, subject: &CertificateParams) -> Result<Identity> {
        self.certify(subject, &new_key()?)
    }

    fn certify(&self, subject: &CertificateParams, key: &KeyPair) -> Result<Identity> {
        Ok(Identity {
            certificate: subject.signed_by(key, &self.0)?.pem(),
            key: key.serialize_pem(),
        })
    }
}

impl Identity {
    /// As `openssl req -x509` makes it: a server's certificate that is a CA's too.
    pub fn own_authority(name: &str) -> Result<Self> {
        let mut params = CertificateParams::new([name.to_owned()])?;
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let key = new_key()?;
        Ok(Self { certificate: params.self_signed(&key)?.pem(), key: key.serialize_pem() })
    }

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

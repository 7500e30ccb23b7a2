//! The handshake. It proves that the caller has its certificate's key; who signed that is checked
//! afterwards.

use std::{
    fs::File,
    io::Read,
    path::Path,
    sync::{Arc, LazyLock},
};

use parking_lot::RwLock;
use rcgen::{CertificateParams, Issuer, KeyPair};
use rustls::{
    DigitallySignedStruct, DistinguishedName, ServerConfig, SignatureScheme,
    client::danger::HandshakeSignatureValid,
    crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, PrivateKeyDer, UnixTime, pem::PemObject},
    server::danger::{ClientCertVerified, ClientCertVerifier},
};
use sublet_config::{Gateway, Tls};

use super::{
    Error,
    keys::{self, Keys},
};

const MAX_FILE_BYTES: u64 = 1 << 20;
/// Each multiplies the paths that a verification may try.
const MAX_INTERMEDIATES: usize = 3;

pub(super) static PROVIDER: LazyLock<Arc<CryptoProvider>> =
    LazyLock::new(|| Arc::new(rustls::crypto::aws_lc_rs::default_provider()));

pub(super) struct Certificate {
    files: Option<Tls>,
    host: String,
    current: RwLock<Served>,
    /// The chain before the last renewal, which another replica may still show.
    previous: RwLock<Chain>,
}

type Chain = Vec<CertificateDer<'static>>;

struct Served {
    config: Arc<ServerConfig>,
    chain: Chain,
}

impl Certificate {
    pub(super) fn new(config: &Gateway) -> Result<Self, Error> {
        let host = config.address.host.clone();
        let current = config.tls.as_ref().map_or_else(|| made_here(&host, &[]), from_files)?;
        Ok(Self {
            files: config.tls.clone(),
            host,
            current: current.into(),
            previous: RwLock::default(),
        })
    }

    pub(super) fn config(&self) -> Arc<ServerConfig> {
        self.current.read().config.clone()
    }

    /// Takes up a renewed certificate.
    pub(super) fn reread(&self) {
        match self.files.as_ref().map(from_files) {
            Some(Ok(renewed)) if renewed.chain != self.current.read().chain => {
                *self.previous.write() =
                    std::mem::replace(&mut *self.current.write(), renewed).chain;
            }
            Some(Err(error)) => {
                tracing::warn!(%error, "the gateway keeps the certificate that it has");
            }
            _ => {}
        }
    }

    /// Has each of these vouch for it, unless it is the operator's.
    pub(super) fn certify_by(&self, authorities: &[&Keys]) -> Result<(), Error> {
        if self.files.is_none() {
            *self.current.write() = made_here(&self.host, authorities)?;
        }
        Ok(())
    }

    /// In PEM: what a tenant of the super that has these keys is to trust.
    pub(super) fn authorities(&self, keys: &Keys) -> String {
        let block = |der: &[u8]| pem::Pem::new("CERTIFICATE", der);
        if self.files.is_none() {
            return pem::encode(&block(&keys.certificate));
        }
        let chains = [self.current.read().chain.clone(), self.previous.read().clone()].concat();
        pem::encode_many(&chains.iter().map(|der| block(der)).collect::<Vec<_>>())
    }
}

/// A handshake does not say which super its tenant has, so the chain has the same intermediate from
/// each one's authority.
fn made_here(host: &str, authorities: &[&Keys]) -> Result<Served, Error> {
    let intermediate = keys::authority("sublet-gateway");
    let intermediates_key = KeyPair::generate()?;
    // It signs every handshake, which P-256 does many times faster than the default P-384.
    let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
    let issuer = Issuer::from_params(&intermediate, &intermediates_key);
    let mut chain =
        vec![CertificateParams::new([host.to_owned()])?.signed_by(&key, &issuer)?.into()];
    for keys in authorities {
        chain.push(intermediate.signed_by(&intermediates_key, &keys.issuer()?)?.into());
    }
    Ok(served(chain, PrivateKeyDer::Pkcs8(key.serialize_der().into()))?)
}

fn from_files(Tls { certificate, key }: &Tls) -> Result<Served, Error> {
    let problem = |file: &Path, problem: String| Error::Certificate { file: file.into(), problem };
    let read = |file: &Path| {
        let mut pem = Vec::new();
        let read =
            File::open(file).and_then(|open| open.take(MAX_FILE_BYTES).read_to_end(&mut pem));
        read.map(|_| pem).map_err(|error| problem(file, error.to_string()))
    };
    // The parser's own messages may quote the key.
    let chain = CertificateDer::pem_slice_iter(&read(certificate)?)
        .collect::<Result<Vec<_>, _>>()
        .unwrap_or_default();
    if chain.is_empty() {
        return Err(problem(certificate, "expected a certificate in PEM".into()));
    }
    let secret = PrivateKeyDer::from_pem_slice(&read(key)?)
        .map_err(|_| problem(key, "expected a key in PEM".into()))?;
    served(chain, secret)
        .map_err(|error| problem(key, format!("expected the certificate's key: {error}")))
}

fn served(chain: Chain, key: PrivateKeyDer<'static>) -> Result<Served, rustls::Error> {
    let builder = ServerConfig::builder_with_provider(PROVIDER.clone())
        .with_safe_default_protocol_versions()?;
    let mut config = builder
        .with_client_cert_verifier(Arc::new(AnyIssuer))
        .with_single_cert(chain.clone(), key)?;
    config.alpn_protocols = vec![b"http/1.1".into()];
    Ok(Served { config: Arc::new(config), chain })
}

#[derive(Debug)]
struct AnyIssuer;

impl ClientCertVerifier for AnyIssuer {
    /// So that a caller with none is told why it is refused.
    fn client_auth_mandatory(&self) -> bool {
        false
    }

    /// The names of the tenants' CAs are no stranger's business.
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, rustls::Error> {
        if intermediates.len() > MAX_INTERMEDIATES {
            return Err(rustls::Error::General(format!(
                "over {MAX_INTERMEDIATES} intermediate certificates"
            )));
        }
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(
            message,
            certificate,
            signature,
            &PROVIDER.signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(
            message,
            certificate,
            signature,
            &PROVIDER.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        PROVIDER.signature_verification_algorithms.supported_schemes()
    }
}

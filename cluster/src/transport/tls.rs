//! TLS as kubectl has it, where that takes more than rustls does by default.

use std::{fs, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use kube::{client::ConfigExt, config::AuthInfo};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, InconsistentKeys, RootCertStore,
    SignatureScheme,
    client::{
        Resumption, WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_name,
    },
    crypto::{CryptoProvider, aws_lc_rs},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
    sign::{CertifiedKey, SingleCertAndKey},
};
use secrecy::ExposeSecret;
use tower::BoxError;

/// The default has room for the sessions of many servers, and a connection has one.
const SESSIONS: usize = 16;

pub(super) fn config_of(config: &kube::Config) -> Result<ClientConfig, BoxError> {
    // kube takes the process's provider, and panics if a program links two and has chosen none.
    let _ = aws_lc_rs::default_provider().install_default();
    let mut rest = config.clone();
    let identity = take_identity(&mut rest.auth_info)?;
    let mut tls = rest.rustls_client_config()?;
    tls.resumption = Resumption::in_memory_sessions(SESSIONS);
    // A credential program's certificate comes first.
    if let Some(identity) = identity
        && !tls.client_auth_cert_resolver.has_certs()
    {
        tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity));
    }
    if let Some(roots) = config.root_cert.as_ref().filter(|roots| !roots.is_empty())
        && !config.accept_invalid_certs
        && config.root_cert_file.is_none()
    {
        let verifier = Verifier::new(roots, tls.crypto_provider().clone())?;
        tls.dangerous().set_certificate_verifier(Arc::new(verifier));
    }
    Ok(tls)
}

/// kube would refuse a certificate of X.509 version 1, which is only the server's to judge.
fn take_identity(user: &mut AuthInfo) -> Result<Option<CertifiedKey>, BoxError> {
    let load = |name: &str, data: Option<&str>, file: Option<String>| match (data, file) {
        (Some(data), _) => {
            let decoded = BASE64_STANDARD.decode(data.replace(['\r', '\n'], ""));
            decoded.map(Some).map_err(|_| format!("{name}-data is not base64"))
        }
        (None, Some(file)) => {
            fs::read(&file).map(Some).map_err(|error| format!("{name} {file}: {error}"))
        }
        (None, None) => Ok(None),
    };
    let data = user.client_certificate_data.take();
    let chain = load("client-certificate", data.as_deref(), user.client_certificate.take())?;
    let data = user.client_key_data.take();
    let data = data.as_ref().map(ExposeSecret::expose_secret);
    let (chain, key) = match (chain, load("client-key", data, user.client_key.take())?) {
        (Some(chain), Some(key)) => (chain, key),
        (Some(_), None) => return Err("client-certificate needs a client-key".into()),
        (None, _) => return Ok(None),
    };
    let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&chain).collect();
    let chain = chain.ok().filter(|chain| !chain.is_empty());
    let chain = chain.ok_or("client-certificate has no certificate in PEM")?;
    let key = PrivateKeyDer::from_pem_slice(&key).map_err(|_| "client-key has no key in PEM")?;
    let key = aws_lc_rs::sign::any_supported_type(&key).map_err(
        |_| "client-key is not RSA of 2048 to 8192 bits, P-256, P-384, P-521 or Ed25519",
    )?;
    let identity = CertifiedKey::new(chain, key);
    if identity.keys_match() == Err(InconsistentKeys::KeyMismatch.into()) {
        return Err("client-key is not the key of client-certificate".into());
    }
    Ok(Some(identity))
}

/// Also takes a server whose certificate is itself one of the kubeconfig's authorities.
#[derive(Debug)]
struct Verifier {
    roots: Vec<Vec<u8>>,
    usual: Arc<WebPkiServerVerifier>,
}

impl Verifier {
    fn new(roots: &[Vec<u8>], provider: Arc<CryptoProvider>) -> Result<Self, BoxError> {
        let mut store = RootCertStore::empty();
        for root in roots {
            store.add(root.as_slice().into())?;
        }
        let usual = WebPkiServerVerifier::builder_with_provider(store.into(), provider).build()?;
        Ok(Self { roots: roots.into(), usual })
    }
}

/// All that is checked of any server's certificate, but who signed it.
fn check_trusted(
    certificate: &CertificateDer<'_>,
    name: &ServerName<'_>,
    now: UnixTime,
) -> Result<(), rustls::Error> {
    let (_, parsed) = x509_parser::parse_x509_certificate(certificate)
        .map_err(|_| CertificateError::BadEncoding)?;
    let now = i64::try_from(now.as_secs()).unwrap_or(i64::MAX);
    if now < parsed.validity().not_before.timestamp() {
        return Err(CertificateError::NotValidYet.into());
    }
    if now > parsed.validity().not_after.timestamp() {
        return Err(CertificateError::Expired.into());
    }
    let purposes = parsed.extended_key_usage().map_err(|_| CertificateError::BadEncoding)?;
    if purposes.is_some_and(|purposes| !purposes.value.server_auth && !purposes.value.any) {
        return Err(CertificateError::InvalidPurpose.into());
    }
    verify_server_name(&ParsedCertificate::try_from(certificate)?, name)
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.roots.iter().any(|root| **root == **certificate) {
            return check_trusted(certificate, name, now).map(|()| ServerCertVerified::assertion());
        }
        self.usual.verify_server_cert(certificate, intermediates, name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.usual.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.usual.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}

/// What to change in the kubeconfig, if a failed request's message is about the server's certificate.
pub(super) fn cure_for(message: &str) -> Option<&'static str> {
    let cures = [
        ("UnknownIssuer", "give the kubeconfig the certificate-authority that signed it"),
        ("CaUsedAsEndEntity", "add the server's own certificate to certificate-authority"),
        ("not valid for name", "set tls-server-name to a name that it has"),
    ];
    cures.into_iter().find(|(cause, _)| message.contains(cause)).map(|(_, cure)| cure)
}

#[cfg(test)]
mod tests {
    use rcgen::{
        BasicConstraints, CertificateParams, ExtendedKeyUsagePurpose, IsCa, KeyPair, date_time_ymd,
    };

    use super::*;

    fn own_authority(change: fn(&mut CertificateParams)) -> CertificateDer<'static> {
        let mut params = CertificateParams::new(["api.test".into()]).unwrap();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        change(&mut params);
        params.self_signed(&KeyPair::generate().unwrap()).unwrap().into()
    }

    #[test]
    fn a_server_that_is_its_own_authority_is_still_checked_for_name_time_and_purpose() {
        let takes = |shown: &CertificateDer, root: &CertificateDer, name: &str| {
            let verifier =
                Verifier::new(&[root.to_vec()], aws_lc_rs::default_provider().into()).unwrap();
            let name = name.try_into().unwrap();
            verifier.verify_server_cert(shown, &[], &name, &[], UnixTime::now()).is_ok()
        };
        let good = own_authority(|_| {});
        assert!(takes(&good, &good, "api.test"));
        assert!(!takes(&good, &good, "other.test"));
        assert!(!takes(&own_authority(|_| {}), &good, "api.test"));
        for bad in [
            own_authority(|it| it.not_after = date_time_ymd(2001, 1, 1)),
            own_authority(|it| it.not_before = date_time_ymd(3001, 1, 1)),
            own_authority(|it| it.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth]),
        ] {
            assert!(!takes(&bad, &bad, "api.test"));
        }
    }
}

//! One raw request over TLS, for what no ordinary client sends.

use std::{
    io::{Read, Write},
    net::TcpStream,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result};
use rustls::{
    ClientConfig, ClientConnection, DigitallySignedStruct, Error, SignatureScheme, StreamOwned,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    pki_types::{CertificateDer, ServerName, UnixTime},
};

use crate::{Identity, pki::provider};

pub struct Caller<'a> {
    /// `host:port`.
    pub address: &'a str,
    /// The name that it asks for, in the handshake and in the request.
    pub server_name: &'a str,
    pub identity: Option<&'a Identity>,
}

impl Caller<'_> {
    /// Returns the status code, and all that the server sends until it closes the connection.
    pub fn send(&self, method: &str, path: &str, headers: &[&str]) -> Result<(u16, String)> {
        self.send_on(TcpStream::connect(self.address)?, method, path, headers)
    }

    /// Likewise, on a connection that is open already.
    pub fn send_on(
        &self,
        tcp: TcpStream,
        method: &str,
        path: &str,
        headers: &[&str],
    ) -> Result<(u16, String)> {
        let tls = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?;
        let tls = tls.dangerous().with_custom_certificate_verifier(Arc::new(AnyServer));
        let tls = match self.identity.map(Identity::der).transpose()? {
            Some((chain, key)) => tls.with_client_auth_cert(chain, key)?,
            None => tls.with_no_client_auth(),
        };
        tcp.set_read_timeout(Some(Duration::from_mins(1)))?;
        let connection =
            ClientConnection::new(Arc::new(tls), self.server_name.to_owned().try_into()?)?;
        let mut stream = StreamOwned::new(connection, tcp);
        let start = format!("{method} {path} HTTP/1.1\r\nhost: {}", self.server_name);
        stream.write_all([&[&*start], headers, &["", ""]].concat().join("\r\n").as_bytes())?;
        let mut reply = Vec::new();
        let ended = stream.read_to_end(&mut reply);
        let reply = String::from_utf8_lossy(&reply).into_owned();
        let code = reply.split(' ').nth(1).and_then(|code| code.parse().ok());
        Ok((code.with_context(|| format!("no reply: {ended:?}"))?, reply))
    }
}

/// An API server does not check a kubelet's certificate either, unless it is told to.
#[derive(Debug)]
struct AnyServer;

impl ServerCertVerifier for AnyServer {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        provider().signature_verification_algorithms.supported_schemes()
    }
}

//! Reads a caller's first TLS message, and keeps its bytes for whoever answers it.

use rustls::server::Acceptor;
use tokio::io::{AsyncRead, AsyncReadExt};

/// With post-quantum keys, one takes about 2 KiB.
const MAX_BYTES: u64 = 16 << 10;
const USUAL_BYTES: usize = 2048;

pub(crate) struct Hello {
    pub bytes: Vec<u8>,
    /// In lower case.
    pub server_name: Option<String>,
}

/// `None` if the caller sends anything else.
pub(crate) async fn read(caller: impl AsyncRead + Unpin) -> Option<Hello> {
    let mut caller = caller.take(MAX_BYTES);
    let mut acceptor = Acceptor::default();
    let mut bytes = Vec::with_capacity(USUAL_BYTES);
    loop {
        let read = caller.read_buf(&mut bytes).await.ok().filter(|read| *read > 0)?;
        let mut new = &bytes[bytes.len() - read..];
        while !new.is_empty() {
            acceptor.read_tls(&mut new).ok()?;
            if let Some(accepted) = acceptor.accept().ok()? {
                let hello = accepted.client_hello();
                let name = hello.server_name().map(|name| name.trim_end_matches('.'));
                return Some(Hello { server_name: name.map(str::to_ascii_lowercase), bytes });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use rustls::{ClientConfig, ClientConnection, RootCertStore};
    use tokio::io::AsyncWriteExt;

    use super::*;

    fn hello_to(host: &'static str) -> Vec<u8> {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let config =
            ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let config =
            config.unwrap().with_root_certificates(RootCertStore::empty()).with_no_client_auth();
        let mut bytes = Vec::new();
        let mut client = ClientConnection::new(Arc::new(config), host.try_into().unwrap()).unwrap();
        client.write_tls(&mut bytes).unwrap();
        bytes
    }

    #[tokio::test]
    async fn a_hello_is_read_however_it_is_cut_and_every_byte_is_kept() {
        for (host, expected) in [("ACME.example.com", Some("acme.example.com")), ("10.0.0.1", None)]
        {
            for piece in [1, 7, 4096] {
                let sent = hello_to(host);
                let (mut caller, door) = tokio::io::duplex(piece);
                let (_, hello) = tokio::join!(caller.write_all(&sent), read(door));
                let hello = hello.unwrap();
                assert_eq!((hello.server_name.as_deref(), hello.bytes), (expected, sent));
            }
        }
    }

    #[tokio::test]
    async fn anything_else_is_refused() {
        let endless = [&[22, 3, 1, 64, 0, 1, 0, 255, 0][..], &vec![0; 1 << 20]].concat();
        for sent in [&b"GET / HTTP/1.1\r\n\r\n"[..], &hello_to("a.test")[..50], &endless, b""] {
            assert!(read(sent).await.is_none());
        }
    }
}

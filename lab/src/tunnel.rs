//! What a kubeconfig's `proxy-url` names: it speaks HTTP's CONNECT and SOCKS 5, wants a password,
//! and leads to one server, whatever is asked for.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{Shutdown, TcpStream},
    sync::Arc,
    thread,
};

use anyhow::{Result, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use parking_lot::Mutex;

use crate::{Plane, Request, http::Server};

const LOGIN: [&str; 2] = ["sublet", "p@ss"];
const SOCKS: u8 = 5;

pub struct Tunnel {
    server: Server,
    /// `None` while it refuses all.
    clients: Arc<Mutex<Option<Vec<TcpStream>>>>,
}

impl Tunnel {
    pub fn before(plane: &Plane) -> Result<Self> {
        let target = plane.server().trim_start_matches("https://").to_owned();
        let clients = Arc::new(Mutex::new(Some(Vec::new())));
        let open = clients.clone();
        let server = Server::start(move |mut client| {
            let mut reader = BufReader::new(client.try_clone()?);
            if reader.fill_buf()?.first() == Some(&SOCKS) {
                greet_by_socks(&mut reader, &mut client)?;
            } else {
                greet_by_http(&mut reader, &mut client)?;
            }
            let Some(()) = open.lock().as_mut().map(|open| open.extend(client.try_clone())) else {
                return Ok(());
            };
            let mut server = TcpStream::connect(&target)?;
            let mut to_server = server.try_clone()?;
            thread::spawn(move || {
                let _ = io::copy(&mut reader, &mut to_server);
                to_server.shutdown(Shutdown::Both)
            });
            io::copy(&mut server, &mut client)?;
            Ok(client.shutdown(Shutdown::Both)?)
        })?;
        Ok(Self { server, clients })
    }

    /// `scheme` is `http` or `socks5`.
    pub fn url(&self, scheme: &str) -> String {
        format!("{scheme}://{}@127.0.0.1:{}", LOGIN.join(":").replace('@', "%40"), self.server.port)
    }

    /// Cuts all connections, and then either breaks off each handshake or lets it through.
    pub fn refuse(&self, refuses: bool) {
        let open = std::mem::replace(&mut *self.clients.lock(), (!refuses).then(Vec::new));
        open.into_iter().flatten().for_each(|client| drop(client.shutdown(Shutdown::Both)));
    }
}

fn greet_by_http(reader: &mut impl BufRead, client: &mut TcpStream) -> Result<()> {
    let request = Request::read(reader)?;
    let login = format!("Basic {}", BASE64_STANDARD.encode(LOGIN.join(":")));
    ensure!(request.method == "CONNECT");
    ensure!(request.headers.contains(&("proxy-authorization".into(), login)));
    Ok(client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?)
}

/// Only for a server that is asked for by name.
fn greet_by_socks(reader: &mut impl Read, client: &mut TcpStream) -> Result<()> {
    let mut read = |count: u8| {
        let mut bytes = vec![0; count.into()];
        reader.read_exact(&mut bytes).map(|()| bytes)
    };
    let methods = read(2)?[1];
    read(methods)?;
    client.write_all(&[SOCKS, 2])?;
    read(1)?;
    for expected in LOGIN {
        let length = read(1)?[0];
        ensure!(read(length)? == expected.as_bytes());
    }
    client.write_all(&[1, 0])?;
    let name = read(5)?[4];
    read(name)?;
    read(2)?;
    Ok(client.write_all(&[SOCKS, 0, 0, 1, 0, 0, 0, 0, 0, 0])?)
}

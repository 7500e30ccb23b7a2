//! Passes TCP connections on from a chosen loopback address, as a Service does for a pod.

use std::{
    io,
    net::{Shutdown, SocketAddr, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use anyhow::{Result, ensure};
use socket2::{Domain, Socket, Type};

use crate::http::Server;

/// Connects to `host:port` from the address `source`.
pub fn connect_from(source: &str, target: &str) -> Result<TcpStream> {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
    socket.bind(&SocketAddr::new(source.parse()?, 0).into())?;
    socket.connect(&target.parse::<SocketAddr>()?.into())?;
    Ok(socket.into())
}

/// Listens until it is dropped.
pub struct Forwarder {
    server: Server,
    is_open: Arc<AtomicBool>,
}

impl Forwarder {
    pub fn start(source: &'static str, target: &str) -> Result<Self> {
        let is_open = Arc::new(AtomicBool::new(true));
        let passes = is_open.clone();
        let target = target.to_owned();
        let server = Server::start(move |caller| {
            ensure!(passes.load(Ordering::SeqCst), "it is closed");
            let server = connect_from(source, &target)?;
            server.set_nodelay(true)?;
            thread::scope(|scope| {
                scope.spawn(|| copy(&caller, &server));
                copy(&server, &caller);
            });
            Ok(())
        })?;
        Ok(Self { server, is_open })
    }

    /// As `host:port`.
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.server.port)
    }

    /// While it is not, each new connection is closed at once.
    pub fn set_open(&self, is_open: bool) {
        self.is_open.store(is_open, Ordering::SeqCst);
    }
}

fn copy(mut from: &TcpStream, mut to: &TcpStream) {
    let _ = io::copy(&mut from, &mut to);
    let _ = to.shutdown(Shutdown::Write);
}

//! A caller and a server that speak no more TLS than the door reads.

use std::{
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    thread,
    time::Duration,
};

use sublet_lab::Caller;

use crate::harness::*;

const PATIENCE: Duration = Duration::from_mins(1);

/// The first bytes of a caller that asks for this name.
pub(super) fn hello_for(server_name: &str) -> Vec<u8> {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::scope(|scope| {
        scope.spawn(|| {
            Caller { address: &address, server_name, identity: None }.send("GET", "/", &[])
        });
        let mut stream = listener.accept().unwrap().0;
        let mut hello = vec![0; 5];
        stream.read_exact(&mut hello).unwrap();
        hello.resize(5 + usize::from(u16::from_be_bytes([hello[3], hello[4]])), 0);
        stream.read_exact(&mut hello[5..]).unwrap();
        hello
    })
}

pub(super) fn greet(door: &str, hello: &[u8]) -> TcpStream {
    let mut stream = TcpStream::connect(door).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(hello).unwrap();
    stream
}

/// Like a pod that has vanished, it never answers and never closes a connection.
pub(super) struct MuteServer(TcpListener);

impl MuteServer {
    pub(super) fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener)
    }

    pub(super) fn address(&self) -> String {
        self.0.local_addr().unwrap().to_string()
    }

    /// The next connection, which must begin with these very bytes.
    #[track_caller]
    pub(super) fn accept(&self, hello: &[u8]) -> TcpStream {
        let mut stream = eventually("a caller", || Ok(self.0.accept()?.0));
        let mut first = vec![0; hello.len()];
        stream.read_exact(&mut first).unwrap();
        assert_eq!(first, hello);
        stream
    }
}

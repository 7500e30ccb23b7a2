//! Just enough of an HTTP/1.1 server for the proxy and the webhook, which must be free to break the
//! protocol.

use std::{
    io::{BufRead, Write},
    net::{TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use anyhow::{Context, Result, ensure};

#[derive(Debug, Clone)]
pub struct Request {
    pub method: String,
    /// With its query.
    pub path: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Request {
    /// One of those by which Sublet checks that a watch has not fallen behind.
    pub fn is_probe(&self) -> bool {
        self.path.split(['?', '&']).any(|part| matches!(part, "limit=1" | "timeoutSeconds=1"))
    }

    pub(crate) fn read(stream: &mut impl BufRead) -> Result<Self> {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            ensure!(stream.read_until(b'\n', &mut head)? > 0, "the connection closed");
        }
        let mut headers = [httparse::EMPTY_HEADER; 32];
        let mut parsed = httparse::Request::new(&mut headers);
        parsed.parse(&head)?;
        let headers: Vec<_> = parsed
            .headers
            .iter()
            .map(|h| (h.name.to_lowercase(), String::from_utf8_lossy(h.value).into_owned()))
            .collect();
        let length = headers
            .iter()
            .find(|(name, _)| name == "content-length")
            .map_or(Ok(0), |(_, value)| value.parse())?;
        let mut body = vec![0; length];
        stream.read_exact(&mut body)?;
        Ok(Self {
            method: parsed.method.context("no method")?.into(),
            path: parsed.path.context("no path")?.into(),
            headers,
            body,
        })
    }

    pub fn is_write(&self) -> bool {
        self.method != "GET" && !self.path.contains("dryRun=")
    }

    pub fn is_watch(&self) -> bool {
        self.path.contains("watch=true")
    }

    pub fn is_list(&self) -> bool {
        self.path.contains("limit=")
    }

    /// Whether `text` is in its path or its body.
    pub fn mentions(&self, text: &str) -> bool {
        self.path.contains(text) || String::from_utf8_lossy(&self.body).contains(text)
    }
}

/// `headers` are whole lines, each with its line end.
pub(crate) fn respond(
    stream: &mut impl Write,
    code: u16,
    headers: &str,
    body: &[u8],
) -> Result<()> {
    let head = format!("HTTP/1.1 {code} Lab\r\n{headers}content-length: {}\r\n\r\n", body.len());
    stream.write_all(&[head.as_bytes(), body].concat())?;
    Ok(stream.flush()?)
}

/// Listens on loopback until dropped, with a thread for each connection.
pub(crate) struct Server {
    pub port: u16,
    stopped: Arc<AtomicBool>,
}

impl Server {
    pub(crate) fn start(
        serve: impl Fn(TcpStream) -> Result<()> + Send + Sync + 'static,
    ) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let server = Self { port: listener.local_addr()?.port(), stopped: Arc::default() };
        let serve = Arc::new(serve);
        let stopped = server.stopped.clone();
        thread::spawn(move || {
            for stream in
                listener.incoming().flatten().take_while(|_| !stopped.load(Ordering::SeqCst))
            {
                let serve = serve.clone();
                thread::spawn(move || {
                    stream.set_nodelay(true).map_err(Into::into).and_then(|()| serve(stream))
                });
            }
        });
        Ok(server)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

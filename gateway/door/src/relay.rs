//! Carries a connection's bytes. Tenants take turns, however many connections each has (rule 12).

use std::time::Duration;

use tokio::{
    io::{self, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::TcpStream,
    sync::{Mutex, Notify},
    task::yield_now,
    time::sleep,
};

const PIECE_BYTES: usize = 8 << 10;
/// A caller that never closes would keep its tenant awake for ever.
const CLOSE_DEADLINE: Duration = Duration::from_secs(2);

/// The line in which one tenant's connections wait.
#[derive(Default)]
pub(crate) struct Turns(Mutex<()>);

impl Turns {
    /// Returns for one of the tenant's connections at a time, after all others' work that is ready.
    pub(crate) async fn next(&self) {
        let _first_in_line = self.0.lock().await;
        yield_now().await;
    }

    /// Both ways, until both have ended, or the server has and the caller has had its time.
    pub(crate) async fn relay(&self, caller: &mut TcpStream, server: &mut TcpStream) {
        let (from_caller, to_caller) = caller.split();
        let (from_server, to_server) = server.split();
        let server_ended = Notify::new();
        let replies = async {
            self.carry(from_server, to_caller).await.inspect(|()| server_ended.notify_one())
        };
        let outstayed = async {
            server_ended.notified().await;
            sleep(CLOSE_DEADLINE).await;
        };
        tokio::select! {
            _ = async { tokio::try_join!(self.carry(from_caller, to_server), replies) } => {}
            () = outstayed => {}
        }
    }

    /// Until `from` ends. A piece waits for its turn only afterwards, which adds nothing to a small
    /// request.
    async fn carry(
        &self,
        mut from: impl AsyncRead + Unpin,
        mut to: impl AsyncWrite + Unpin,
    ) -> io::Result<()> {
        let mut piece = Vec::with_capacity(PIECE_BYTES);
        while from.read_buf(&mut piece).await? > 0 {
            to.write_all(&piece).await?;
            piece.clear();
            self.next().await;
        }
        to.shutdown().await
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    };

    use tokio_util::io::InspectWriter;

    use super::*;

    #[tokio::test]
    async fn a_tenant_with_many_busy_connections_gets_as_much_as_one_with_one() {
        const CONNECTIONS: usize = 100;
        const PIECES: usize = 50;
        let flooder = Arc::<Turns>::default();
        let flooded = Arc::<AtomicUsize>::default();
        for _ in 0..CONNECTIONS {
            let turns = flooder.clone();
            let flooded = flooded.clone();
            let count = move |piece: &[u8]| _ = flooded.fetch_add(piece.len(), Ordering::SeqCst);
            let server = InspectWriter::new(io::sink(), count);
            tokio::spawn(async move { turns.carry(io::repeat(0), server).await });
        }
        let quiet = tokio::spawn(async move {
            let sent: Vec<u8> = (0..=u8::MAX).cycle().take(PIECES * PIECE_BYTES).collect();
            let mut received = Vec::new();
            Turns::default().carry(&*sent, &mut received).await.unwrap();
            assert!(received == sent);
            flooded.load(Ordering::SeqCst) / PIECE_BYTES
        });
        // Each connection's first piece needs no turn.
        let beyond_the_first = quiet.await.unwrap() - CONNECTIONS;
        assert!((1..=2 * PIECES).contains(&beyond_the_first), "{beyond_the_first}");
    }
}

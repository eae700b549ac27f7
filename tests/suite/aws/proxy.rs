//! A TCP proxy that can drop its open connections without telling the client. That is what a
//! function finds when connections were closed while Lambda had it frozen.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use tokio::io::{self, AsyncReadExt};
use tokio::net::{TcpSocket, TcpStream};
use tokio::sync::broadcast;
use tokio::task::JoinHandle;

/// What a lost connection does with the next request.
#[derive(Clone, Copy, Debug)]
pub enum Loss {
    /// Resets, like a server that has closed the connection.
    Reset,
    /// Never answers, as behind a NAT that has forgotten it.
    Silence,
}

#[derive(Default)]
struct ProxyCounts {
    connections: AtomicUsize,
    swallowed: AtomicUsize,
}

/// A running proxy in front of one server. It stops accepting connections when dropped.
pub struct Proxy {
    /// The URL to use in place of the server's.
    pub url: String,
    counts: Arc<ProxyCounts>,
    losses: broadcast::Sender<Loss>,
    task: JoinHandle<()>,
}

impl Proxy {
    /// Forwards a free loopback port to the server at `server_url`.
    pub fn start(server_url: &str) -> Self {
        let server = server_url.trim_start_matches("http://").to_owned();
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let url = format!("http://{}", socket.local_addr().unwrap());
        let listener = socket.listen(4096).unwrap();
        let (counts, losses) = (Arc::<ProxyCounts>::default(), broadcast::Sender::new(8));
        let (counted, announced) = (counts.clone(), losses.clone());
        let task = tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                counted.connections.fetch_add(1, Relaxed);
                let losses = announced.subscribe();
                tokio::spawn(forward(client, server.clone(), losses, counted.clone()));
            }
        });
        Self {
            url,
            counts,
            losses,
            task,
        }
    }

    /// How many connections were ever opened.
    pub fn connections(&self) -> usize {
        self.counts.connections.load(Relaxed)
    }

    /// How many requests went into a silent connection.
    pub fn swallowed(&self) -> usize {
        self.counts.swallowed.load(Relaxed)
    }

    /// Drops the connections that are open now. Later ones work.
    pub fn lose_connections(&self, loss: Loss) {
        self.losses.send(loss).ok();
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn forward(
    mut client: TcpStream,
    server: String,
    mut losses: broadcast::Receiver<Loss>,
    counts: Arc<ProxyCounts>,
) -> io::Result<()> {
    let mut server = TcpStream::connect(server).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let loss = tokio::select! {
        biased;
        Ok(loss) = losses.recv() => loss,
        _ = io::copy_bidirectional(&mut client, &mut server) => return Ok(()),
    };
    client.read_u8().await?;
    match loss {
        // Closing a socket that has unread bytes sends a reset.
        Loss::Reset => Ok(()),
        Loss::Silence => {
            counts.swallowed.fetch_add(1, Relaxed);
            io::copy(&mut client, &mut io::sink()).await.map(drop)
        }
    }
}

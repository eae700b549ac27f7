//! An HTTP server on loopback that takes connections until it is dropped.

use std::io;
use std::net::Ipv4Addr;

use axum::Router;
use axum::serve::ListenerExt;
use tokio::net::TcpSocket;
use tokio::task::JoinHandle;

/// Room for every blob of several batches to connect at once.
const BACKLOG: u32 = 4096;

/// A running HTTP server on loopback.
pub struct Server {
    url: String,
    task: JoinHandle<io::Result<()>>,
}

impl Server {
    /// Serves on the current Tokio runtime. Port 0 picks a free one.
    pub fn start(port: u16, routes: Router) -> io::Result<Self> {
        let socket = TcpSocket::new_v4()?;
        socket.set_reuseaddr(port != 0)?;
        socket.bind((Ipv4Addr::LOCALHOST, port).into())?;
        let url = format!("http://{}", socket.local_addr()?);
        let listener = socket
            .listen(BACKLOG)?
            .tap_io(|stream| drop(stream.set_nodelay(true)));
        let task = tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(Self { url, task })
    }

    /// The server's base URL, without a trailing slash.
    pub fn url(&self) -> &str {
        &self.url
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}

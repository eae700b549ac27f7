//! Serves routes over TLS on loopback, so that handshakes and encryption are part of each figure.

use axum::Router;
use axum::serve::Listener;
use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::crypto::ring::kx_group::X25519;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::sync::Arc;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

/// Serves `routes` on a free port, and returns the URL. `folder` holds `server.pem` and
/// `server.key`.
pub fn serve(routes: Router, folder: &Path) -> io::Result<String> {
    let certificate = CertificateDer::from_pem_file(folder.join("server.pem"));
    let key = PrivateKeyDer::from_pem_file(folder.join("server.key"));
    // Given the choice, rustls turns a client's first key share down and asks for P-384.
    let crypto = CryptoProvider {
        kx_groups: vec![X25519],
        ..Arc::unwrap_or_clone(blobsync_cloud::https::crypto())
    };
    let config = ServerConfig::builder_with_provider(crypto.into())
        .with_safe_default_protocol_versions()
        .map_err(io::Error::other)?
        .with_no_client_auth()
        .with_single_cert(
            vec![certificate.map_err(io::Error::other)?],
            key.map_err(io::Error::other)?,
        )
        .map_err(io::Error::other)?;
    let socket = TcpSocket::new_v4()?;
    socket.set_nodelay(true)?;
    socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
    let url = format!("https://{}", socket.local_addr()?);
    let listener = TlsListener {
        tcp: socket.listen(4096)?,
        acceptor: Arc::new(config).into(),
        handshakes: JoinSet::new(),
    };
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(url)
}

/// A listener that runs TLS handshakes concurrently, so that no client waits for another.
struct TlsListener {
    tcp: TcpListener,
    acceptor: TlsAcceptor,
    handshakes: JoinSet<io::Result<(TlsStream<TcpStream>, SocketAddr)>>,
}

impl Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            tokio::select! {
                (stream, address) = Listener::accept(&mut self.tcp) => {
                    let handshake = self.acceptor.accept(stream);
                    self.handshakes.spawn(async move { Ok((handshake.await?, address)) });
                }
                Some(finished) = self.handshakes.join_next() => {
                    if let Ok(Ok(connection)) = finished {
                        return connection;
                    }
                }
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.tcp.local_addr()
    }
}

//! The connections that a process makes. Ballista lets only their address be changed, so each goes through a Unix
//! socket of its own, in a folder that no other user can enter.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use ballista_core::extension::EndpointOverrideFn;
use driftline::{Error, ErrorCode};
use rustls::pki_types::ServerName;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpStream;
use tokio::sync::Notify;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tonic::transport::Endpoint;

use super::{TIMEOUT, Tls, options};

/// A peer that has gone without a word is noticed by its silence.
const PING_EVERY: Duration = Duration::from_secs(30);

/// Why there is no connection.
pub(crate) enum Unreached {
    Absent(io::Error),
    /// One of the two does not accept the other.
    Refused(io::Error),
}

impl Unreached {
    /// `peer` is such as `the scheduler`.
    pub(crate) fn into_error(self, peer: &str) -> Error {
        match self {
            Self::Absent(error) => Error::new(ErrorCode::ClusterFailed, format!("{peer} does not answer: {error}"))
                .with_hint("check the address, and that it runs there"),
            Self::Refused(error) => Error::new(ErrorCode::ClusterFailed, format!("TLS with {peer} failed: {error}"))
                .with_hint(format!(
                    "give both {}, of one authority; a server's certificate must hold the name that it is reached by",
                    options()
                )),
        }
    }
}

impl Tls {
    pub(crate) async fn connect(&self, host: &str, port: u16) -> Result<BufReader<TlsStream<TcpStream>>, Unreached> {
        let host = host.trim_matches(['[', ']']);
        let connecting = async { tokio::time::timeout(TIMEOUT, TcpStream::connect((host, port))).await? };
        let socket = connecting.await.map_err(Unreached::Absent)?;
        let greeting = async { tokio::time::timeout(TIMEOUT, self.shake_hands(host, socket)).await? };
        greeting.await.map_err(Unreached::Refused)
    }

    async fn shake_hands(&self, host: &str, socket: TcpStream) -> io::Result<BufReader<TlsStream<TcpStream>>> {
        socket.set_nodelay(true)?;
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        let mut stream = BufReader::new(TlsConnector::from(Arc::clone(&self.client)).connect(name, socket).await?);
        // A server judges the client's certificate after the client is done. If it is content, its HTTP/2 speaks first.
        if stream.fill_buf().await?.is_empty() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(stream)
    }

    /// For Ballista's own connections. `ended` is told whenever one of them ends.
    pub(crate) fn redirection(&self, ended: Option<Arc<Notify>>) -> EndpointOverrideFn {
        let tls = self.clone();
        Arc::new(move |endpoint: Endpoint| {
            let uri = endpoint.uri();
            let (host, port) = uri.host().zip(uri.port_u16()).ok_or("the address has no host or no port")?;
            Ok(tls.endpoint(host, port, ended.clone())?)
        })
    }

    /// An address that leads to this peer, once.
    pub(crate) fn endpoint(&self, host: &str, port: u16, ended: Option<Arc<Notify>>) -> io::Result<Endpoint> {
        let endpoint = Endpoint::from_shared(self.tunnel(host.into(), port, ended)?).map_err(io::Error::other)?;
        Ok(endpoint.http2_keep_alive_interval(PING_EVERY).keep_alive_timeout(TIMEOUT).keep_alive_while_idle(true))
    }

    #[cfg(unix)]
    fn tunnel(&self, host: String, port: u16, ended: Option<Arc<Notify>>) -> io::Result<String> {
        use super::BUFFER_BYTES;

        let folder = driftline_store::private::temporary_folder()?;
        let path = folder.path().join("s");
        let listener = tokio::net::UnixListener::bind(&path)?;
        let tls = self.clone();
        let carrying = async move {
            let (mut inside, _) = tokio::time::timeout(TIMEOUT, listener.accept()).await.ok()?.ok()?;
            drop((listener, folder));
            let explain = |why: Unreached| tracing::warn!(%host, port, "{}", why.into_error("a peer"));
            let mut outside = tls.connect(&host, port).await.map_err(explain).ok()?;
            tokio::io::copy_bidirectional_with_sizes(&mut inside, &mut outside, BUFFER_BYTES, BUFFER_BYTES).await.ok()
        };
        tokio::spawn(async move {
            carrying.await;
            if let Some(ended) = ended {
                ended.notify_one();
            }
        });
        Ok(format!("unix://{}", path.display()))
    }

    #[cfg(not(unix))]
    fn tunnel(&self, _: String, _: u16, _: Option<Arc<Notify>>) -> io::Result<String> {
        Err(io::Error::other("a cluster's TLS needs Unix sockets, which this system lacks"))
    }
}

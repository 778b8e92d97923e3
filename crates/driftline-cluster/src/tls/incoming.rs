//! The connections that a scheduler or an executor takes.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures::{Stream, stream};
use tokio::io::{DuplexStream, copy_bidirectional_with_sizes, duplex};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc::{self, Sender};
use tokio_rustls::TlsAcceptor;

use super::{BUFFER_BYTES, TIMEOUT, Tls};

/// After a failure to accept, as when the process has run out of files.
const PAUSE: Duration = Duration::from_millis(100);

impl Tls {
    /// The insides of the connections whose peers have shown a certificate of the authority.
    pub(crate) fn incoming(&self, listener: TcpListener) -> impl Stream<Item = io::Result<DuplexStream>> + use<> {
        let acceptor = TlsAcceptor::from(Arc::clone(&self.server));
        let (sender, mut receiver) = mpsc::channel(16);
        tokio::spawn(async move {
            while !sender.is_closed() {
                let Ok((socket, peer)) = listener.accept().await else {
                    tokio::time::sleep(PAUSE).await;
                    continue;
                };
                // A peer that stalls holds up no other.
                let admitting = admit(acceptor.clone(), socket, sender.clone());
                tokio::spawn(async move {
                    if let Err(error) = admitting.await {
                        tracing::warn!(%peer, %error, "a peer was turned away");
                    }
                });
            }
        });
        stream::poll_fn(move |context| receiver.poll_recv(context).map(|inside| inside.map(Ok)))
    }
}

async fn admit(acceptor: TlsAcceptor, socket: TcpStream, server: Sender<DuplexStream>) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let mut outside = tokio::time::timeout(TIMEOUT, acceptor.accept(socket)).await??;
    let (mut ours, theirs) = duplex(BUFFER_BYTES);
    if server.send(theirs).await.is_ok() {
        // However it ends, each side sees that it has.
        let _ = copy_bidirectional_with_sizes(&mut outside, &mut ours, BUFFER_BYTES, BUFFER_BYTES).await;
    }
    Ok(())
}

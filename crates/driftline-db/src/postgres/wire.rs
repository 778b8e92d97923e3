//! The socket under tokio-postgres, which takes the rows of a `COPY TO` past it.
//!
//! tokio-postgres reads 8 KB at a time and hands over each row as a counted slice, which costs more than decoding
//! it. [`Wire`] reads in large blocks, sends each run of CopyData messages down a channel without copying it, and
//! shows tokio-postgres one empty row in its place. Order, errors and back pressure so stay its job.
//!
//! It also does two things for a `COPY FROM`. It shows a refusal at once, which tokio-postgres does only after the last
//! row. And if that comes before the first row is read, the server answers both of the Sync messages that
//! tokio-postgres sends, so it drops the second answer, which would be taken for that of the next statement.
//!
//! And it keeps tokio-postgres from looking up a result's types, for which it would prepare statements that it never
//! closes. Those break behind a pooler, and stay in its sessions. See [`type_oid`].
//!
//! The only place that it offers between itself and the socket is that of TLS, so [`Handshake`] poses as a TLS
//! connector, and does PostgreSQL's negotiation itself.

use std::cell::Cell;
use std::convert::Infallible;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::task::{Context, Poll, ready};
use std::{io, mem};

use bytes::{Bytes, BytesMut};
use futures::future::BoxFuture;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::sync::mpsc::UnboundedSender;
use tokio_postgres::tls::{ChannelBinding, MakeTlsConnect, TlsConnect, TlsStream};
use tokio_postgres::types::Type as Pg;

use super::tls::Encryption;

const BLOCK: usize = 256 << 10;
const LEAST_READ: usize = 16 << 10;
pub(super) const COPY_DATA: u8 = b'd';
const COPY_OUT: u8 = b'H';
const COPY_DONE: u8 = b'c';
const ERROR: u8 = b'E';
const KEY_DATA: u8 = b'K';
const ROW_DESCRIPTION: u8 = b'T';
const READY: u8 = b'Z';
const EMPTY_ROW: &[u8] = b"D\0\0\0\x06\0\0";
const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f];

pub(super) trait Socket: AsyncRead + AsyncWrite + Send + Unpin + 'static {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin + 'static> Socket for S {}

/// The first message's tag and body, and what follows it, if all of it is there.
#[inline]
pub(super) fn message(bytes: &[u8]) -> Option<(u8, &[u8], &[u8])> {
    let ([tag, length @ ..], rest) = bytes.split_first_chunk::<5>()?;
    let (body, rest) = rest.split_at_checked((u32::from_be_bytes(*length) as usize).saturating_sub(4))?;
    Some((*tag, body, rest))
}

/// The type of a result's column. tokio-postgres is shown it in the place of the column's table, and `text` for a
/// type that is not built in.
pub(crate) fn type_oid(column: &tokio_postgres::Column) -> u32 {
    column.table_oid().unwrap_or_default()
}

/// Rewrites a RowDescription for [`type_oid`]. Gives `None` for a malformed one, which tokio-postgres then refuses.
fn move_types(description: &mut [u8]) -> Option<()> {
    // The tag, the length and the count of columns.
    let mut rest = description.get_mut(7..)?;
    while !rest.is_empty() {
        let name_length = rest.iter().position(|byte| *byte == 0)? + 1;
        // The table (4 bytes), the column's number (2), the type (4), its size, its modifier and the format.
        let (column, after) = rest[name_length..].split_first_chunk_mut::<18>()?;
        column.copy_within(6..10, 0);
        if Pg::from_oid(u32::from_be_bytes(*column.first_chunk()?)).is_none() {
            column[6..10].copy_from_slice(&Pg::TEXT.oid().to_be_bytes());
        }
        rest = after;
    }
    Some(())
}

/// What a [`Wire`] has seen pass.
#[derive(Default)]
pub(super) struct WireState {
    /// Set when the server sends an error.
    pub refused: AtomicBool,
    /// The number of the server's process, as given at login.
    pub process: AtomicI32,
}

#[derive(Clone)]
pub(super) struct Handshake {
    pub host: String,
    pub encryption: Encryption,
    pub runs: UnboundedSender<Bytes>,
    pub state: Arc<WireState>,
    /// Set once the server has agreed to TLS.
    pub encrypted: Arc<AtomicBool>,
}

impl Handshake {
    async fn run<S: Socket>(self, mut socket: S) -> io::Result<Wire> {
        let wire = |socket: Box<dyn Socket>, binding| Wire {
            socket,
            binding: Cell::new(binding),
            received: BytesMut::new(),
            shown: Bytes::new(),
            last_tag: 0,
            runs: self.runs,
            state: self.state,
        };
        let (mut tls, is_required) = match self.encryption {
            Encryption::None => return Ok(wire(Box::new(socket), None)),
            Encryption::IfOffered(tls) => (tls, false),
            Encryption::Required(tls) => (tls, true),
        };
        socket.write_all(&SSL_REQUEST).await?;
        // Exactly one byte is read, so that nothing sent in the clear can pass for part of the encrypted stream.
        match socket.read_u8().await? {
            b'S' => self.encrypted.store(true, Ordering::Relaxed),
            b'N' if !is_required => return Ok(wire(Box::new(socket), None)),
            b'N' => return Err(io::Error::new(io::ErrorKind::InvalidData, "the server does not offer it")),
            _ => return Err(io::Error::other("what answers there is not a PostgreSQL server that takes connections")),
        }
        let connector = MakeTlsConnect::<S>::make_tls_connect(&mut tls, &self.host).map_err(io::Error::other)?;
        let socket = connector.connect(socket).await?;
        let binding = socket.channel_binding();
        Ok(wire(Box::new(socket), Some(binding)))
    }
}

impl<S: Socket> MakeTlsConnect<S> for Handshake {
    type Stream = Wire;
    type TlsConnect = Self;
    type Error = Infallible;

    fn make_tls_connect(&mut self, _host: &str) -> Result<Self, Infallible> {
        Ok(self.clone())
    }
}

impl<S: Socket> TlsConnect<S> for Handshake {
    type Stream = Wire;
    type Error = io::Error;
    type Future = BoxFuture<'static, io::Result<Wire>>;

    fn connect(self, socket: S) -> Self::Future {
        Box::pin(self.run(socket))
    }
}

pub(super) struct Wire {
    socket: Box<dyn Socket>,
    /// A login asks for it once.
    binding: Cell<Option<ChannelBinding>>,
    received: BytesMut,
    /// What tokio-postgres has yet to read.
    shown: Bytes,
    last_tag: u8,
    runs: UnboundedSender<Bytes>,
    state: Arc<WireState>,
}

impl Wire {
    /// Takes the whole message at the front, or a run of rows, and gives what is shown for it.
    fn take_run(&mut self) -> Option<Bytes> {
        let (first, body, mut rest) = message(&self.received)?;
        if let (KEY_DATA, Some(process)) = (first, body.first_chunk()) {
            self.state.process.store(i32::from_be_bytes(*process), Ordering::Relaxed);
        }
        let comes_in_runs = !matches!(first, READY | ROW_DESCRIPTION);
        while let Some((_, _, after)) = message(rest).filter(|(tag, ..)| *tag == first && comes_in_runs) {
            rest = after;
        }
        let mut run = self.received.split_to(self.received.len() - rest.len());
        if first == ROW_DESCRIPTION {
            move_types(&mut run);
        }
        let run = run.freeze();
        Some(match (mem::replace(&mut self.last_tag, first), first) {
            (_, COPY_DATA) => {
                // If nobody listens, the connection is being closed.
                self.runs.send(run).ok();
                Bytes::from_static(EMPTY_ROW)
            }
            (_, COPY_OUT | COPY_DONE) => Bytes::new(),
            (_, ERROR) => {
                self.state.refused.store(true, Ordering::Relaxed);
                run
            }
            (READY, READY) => Bytes::new(),
            _ => run,
        })
    }

    /// Reads all that has arrived and fits, as TLS gives one record a call. Gives false at the end of the stream.
    fn poll_receive(&mut self, context: &mut Context<'_>) -> Poll<io::Result<bool>> {
        let has_room = |received: &BytesMut| received.capacity() - received.len() >= LEAST_READ;
        if !has_room(&self.received) {
            self.received.reserve(BLOCK);
        }
        let mut read = |received: &mut BytesMut| pin!(self.socket.read_buf(received)).poll(context);
        let count = ready!(read(&mut self.received))?;
        // A broken socket fails or ends again on the next call, after the server's last words have been shown.
        while has_room(&self.received) && matches!(read(&mut self.received), Poll::Ready(Ok(1..))) {}
        Poll::Ready(Ok(count > 0))
    }
}

impl AsyncRead for Wire {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context<'_>, out: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        while self.shown.is_empty() {
            if let Some(run) = self.take_run() {
                self.shown = run;
            } else if !ready!(self.poll_receive(context))? {
                break;
            }
        }
        let count = self.shown.len().min(out.remaining());
        out.put_slice(&self.shown.split_to(count));
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Wire {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(context)
    }
}

impl TlsStream for Wire {
    fn channel_binding(&self) -> ChannelBinding {
        self.binding.take().unwrap_or_else(ChannelBinding::none)
    }
}

//! Where content that can only be read from its start is kept, so that it can be split like a file.
//!
//! All of an operation's content shares one temporary file that has no name, so it costs one
//! descriptor and goes when the process does. Writers claim a mebibyte of it at a time, and all threads
//! read it at once. A `SpooledTempFile` would cost a descriptor for each member of an archive, and has one cursor.

use std::fs::File;
use std::io::{self, BufRead};
use std::ops::Range;
#[cfg(unix)]
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use bytes::Bytes;
use driftline_core::{Error, ErrorCode, Result};

use crate::Blob;
use crate::hash::{LEAF_BYTES, Leaves};

#[cfg(windows)]
trait FileExt: std::os::windows::fs::FileExt {
    fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        (self.seek_write(bytes, offset)? == bytes.len()).then_some(()).ok_or(io::ErrorKind::WriteZero.into())
    }

    fn read_exact_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<()> {
        (self.seek_read(bytes, offset)? == bytes.len()).then_some(()).ok_or(io::ErrorKind::UnexpectedEof.into())
    }
}

#[cfg(windows)]
impl FileExt for File {}

const EXTENT_BYTES: usize = LEAF_BYTES as usize;
const SHORT_BYTES: usize = 16 << 10;

#[derive(Debug, Default)]
pub(crate) struct Spool {
    file: OnceLock<Result<File>>,
    size: AtomicU64,
}

impl Spool {
    fn file(&self) -> Result<&File> {
        self.file.get_or_init(|| tempfile::tempfile().map_err(failure)).as_ref().map_err(Error::clone)
    }
}

fn failure(cause: io::Error) -> Error {
    let folder = std::env::temp_dir();
    Error::new(ErrorCode::TemporaryFile, format!("cannot use a temporary file in {}: {cause}", folder.display()))
        .with_source(cause)
        .with_hint("set TMPDIR to a folder with room for the unpacked data")
}

pub(crate) struct Spooled {
    pub blob: Arc<dyn Blob>,
    pub hash: String,
}

/// Takes bytes in order, to be read by range afterwards.
#[derive(Debug)]
pub struct SpoolWriter {
    written: SpooledBlob,
    pending: Vec<u8>,
    leaves: Leaves,
}

impl SpoolWriter {
    pub(crate) fn new(spool: &Arc<Spool>) -> Self {
        let written = SpooledBlob { spool: Arc::clone(spool), extents: Vec::new(), size: 0 };
        Self { written, pending: Vec::new(), leaves: Leaves::default() }
    }

    pub fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        while let Some((fitting, rest)) = bytes.split_at_checked(EXTENT_BYTES - self.pending.len()) {
            self.pending.extend_from_slice(fitting);
            self.flush()?;
            bytes = rest;
        }
        self.pending.extend_from_slice(bytes);
        Ok(())
    }

    /// Writes all that `reader` gives, showing each piece to `inspect` first. The inner error is
    /// the reader's own, for the caller to explain.
    pub(crate) fn copy(
        &mut self,
        reader: &mut dyn BufRead,
        mut inspect: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<io::Result<()>> {
        loop {
            match reader.fill_buf() {
                Ok([]) => return Ok(Ok(())),
                Ok(piece) => {
                    inspect(piece)?;
                    self.write(piece)?;
                    let length = piece.len();
                    reader.consume(length);
                }
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                Err(cause) => return Ok(Err(cause)),
            }
        }
    }

    fn flush(&mut self) -> Result<()> {
        let spool = &self.written.spool;
        let length = self.pending.len() as u64;
        let offset = spool.size.fetch_add(length, Ordering::Relaxed);
        spool.file()?.write_all_at(&self.pending, offset).map_err(failure)?;
        self.written.extents.push(offset);
        self.written.size += length;
        self.leaves.append(Leaves::of(&self.pending));
        self.pending.clear();
        Ok(())
    }

    /// What is short enough stays in memory.
    pub fn into_blob(self) -> Result<Arc<dyn Blob>> {
        if self.written.extents.is_empty() && self.pending.len() <= SHORT_BYTES {
            return Ok(Arc::new(Bytes::from(self.pending)));
        }
        Ok(self.finish()?.blob)
    }

    pub(crate) fn finish(mut self) -> Result<Spooled> {
        self.flush()?;
        Ok(Spooled { blob: Arc::new(self.written), hash: self.leaves.finish() })
    }
}

#[derive(Debug)]
struct SpooledBlob {
    spool: Arc<Spool>,
    /// Where each extent is in the spool. All but the last are full.
    extents: Vec<u64>,
    size: u64,
}

#[async_trait]
impl Blob for SpooledBlob {
    fn size(&self) -> u64 {
        self.size
    }

    // The bytes were written moments ago, so handing this to another thread costs more than it saves.
    async fn read_exact(&self, range: Range<u64>) -> Result<Bytes> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        let mut done = 0;
        while done < bytes.len() {
            let position = range.start + done as u64;
            let extent = (position / LEAF_BYTES) as usize;
            let within = position % LEAF_BYTES;
            let end = bytes.len().min(done + EXTENT_BYTES - within as usize);
            self.spool.file()?.read_exact_at(&mut bytes[done..end], self.extents[extent] + within).map_err(failure)?;
            done = end;
        }
        Ok(bytes.into())
    }
}

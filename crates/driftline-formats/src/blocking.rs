//! Lends a [`Blob`] to libraries that read through `std::io`, on a thread that may block.

use std::io::{self, BufRead, Read, Seek, SeekFrom};
use std::sync::{Arc, OnceLock, Weak};

use bytes::Bytes;
use driftline_core::{Error, ErrorCode, Opt, Result};
use tokio::runtime::Handle;

use crate::Blob;

/// A fetch grows from the first size to the second for as long as reading goes straight on.
const LEAST_FETCH_BYTES: u64 = 64 << 10;
const MOST_FETCH_BYTES: u64 = 4 << 20;

/// Runs `job` off the runtime's threads. A failure of storage is reported as such, whatever the
/// library made of it, and a library's panic is taken for damage in the file.
pub(crate) async fn read_blocking<T: Send + 'static>(
    blob: &Arc<dyn Blob>,
    job: impl FnOnce(BlobReader) -> Result<T> + Send + 'static,
) -> Result<T> {
    let failure = Arc::new(OnceLock::new());
    let reader = BlobReader::new(Arc::clone(blob), Handle::current(), Arc::downgrade(&failure));
    let outcome = tokio::task::spawn_blocking(move || job(reader)).await;
    match (failure.get(), outcome) {
        (Some(error), _) => Err(error.clone()),
        (None, Ok(result)) => result,
        (None, Err(stopped)) if stopped.is_panic() => Err(damaged("the file", stopped)),
        (None, Err(stopped)) => Err(Error::wrap(ErrorCode::Internal, stopped)),
    }
}

pub(crate) fn damaged(what: &str, cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::DamagedFile, format!("{what} is cut off or damaged: {cause}"))
        .with_hint(format!("if it is still being written, wait for it with {}; if not, ask for it again", Opt::MinAge))
}

#[derive(Clone)]
pub(crate) struct BlobReader {
    blob: Arc<dyn Blob>,
    runtime: Handle,
    /// Gone once nobody waits for the job, which then ends at its next fetch.
    failure: Weak<OnceLock<Error>>,
    position: u64,
    fetched: Bytes,
    fetched_start: u64,
}

impl BlobReader {
    fn new(blob: Arc<dyn Blob>, runtime: Handle, failure: Weak<OnceLock<Error>>) -> Self {
        Self { blob, runtime, failure, position: 0, fetched: Bytes::new(), fetched_start: 0 }
    }

    /// A reader of another blob within the same job.
    pub(crate) fn of(&self, blob: &Arc<dyn Blob>) -> Self {
        Self::new(Arc::clone(blob), self.runtime.clone(), self.failure.clone())
    }

    pub(crate) fn size(&self) -> u64 {
        self.blob.size()
    }

    fn fetch(&mut self) -> io::Result<()> {
        let failure = self.failure.upgrade().ok_or_else(|| io::Error::other("reading was cancelled"))?;
        let goes_on = self.position == self.fetched_start + self.fetched.len() as u64;
        let length = if goes_on { 4 * self.fetched.len() as u64 } else { 0 };
        let range = self.position..self.position + length.clamp(LEAST_FETCH_BYTES, MOST_FETCH_BYTES);
        let fetched = self.runtime.block_on(self.blob.read(range));
        self.fetched = fetched.map_err(|error| io::Error::other(failure.get_or_init(|| error).clone()))?;
        self.fetched_start = self.position;
        Ok(())
    }
}

impl BufRead for BlobReader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.position >= self.size() {
            return Ok(&[]);
        }
        if !(self.fetched_start..self.fetched_start + self.fetched.len() as u64).contains(&self.position) {
            self.fetch()?;
        }
        Ok(&self.fetched[(self.position - self.fetched_start) as usize..])
    }

    fn consume(&mut self, amount: usize) {
        self.position += amount as u64;
    }
}

impl Read for BlobReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(buffer)?;
        self.consume(length);
        Ok(length)
    }
}

impl Seek for BlobReader {
    fn seek(&mut self, from: SeekFrom) -> io::Result<u64> {
        let position = match from {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.size().checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

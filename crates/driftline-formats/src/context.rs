//! What all the files of one operation share.

use std::collections::BTreeSet;
use std::io::{BufReader, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use driftline_core::cpu::{has_avx2, has_avx512};
use driftline_core::{Error, ErrorCode, Result};
use futures::stream::{self, BoxStream, StreamExt};

use crate::Blob;
use crate::spool::{Spool, SpoolWriter};

/// A file up to this size is fetched once and kept, until the files kept add up to `KEPT_BYTES`.
const SMALL_FILE_BYTES: u64 = 256 << 10;
const KEPT_BYTES: u64 = 8 << 20;

/// The settings and counters of one operation.
#[derive(Clone, Debug)]
pub struct Context {
    pub threads: usize,
    pub tuning: Tuning,
    /// A query reads what it can of a file whose structure a load refuses, and warns.
    pub forgiving: bool,
    /// Some column is a 32-bit float, so evidence must say whether values fit one.
    pub float32: bool,
    /// The normalized names that the contract or the target has, by which a header is known for sure.
    pub expected_names: Arc<BTreeSet<String>>,
    /// Counts the bytes that have been profiled, for a progress bar.
    pub profiled_bytes: Arc<AtomicU64>,
    pub(crate) spool: Arc<Spool>,
    kept_bytes: Arc<AtomicU64>,
}

/// Sizes and code paths. No result depends on them.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// How much of a file one task profiles, which becomes one split.
    pub chunk_bytes: u64,
    /// How much text becomes one batch. It should stay in the processor's cache with its index.
    pub block_bytes: usize,
    pub scanner: Scanner,
}

/// How the boundaries of fields are found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scanner {
    /// With the widest vector instructions that this processor has.
    Best,
    /// With none wider than AVX2.
    Avx2,
    /// Eight bytes at a time, on any processor.
    Portable,
    /// A byte at a time, and every value by the full parsers: the twin that the others must match.
    Plain,
}

impl Default for Tuning {
    fn default() -> Self {
        Self { chunk_bytes: 2 * crate::hash::LEAF_BYTES, block_bytes: 256 << 10, scanner: Scanner::Best }
    }
}

impl Tuning {
    /// Each column of each batch has a fixed cost, so wide rows need as many to a batch as narrow ones.
    pub(crate) fn block_bytes_for(self, columns: usize) -> usize {
        self.block_bytes * columns.div_ceil(512).max(1)
    }
}

impl Scanner {
    /// What [`Self::Best`] is on this processor.
    pub fn best_name() -> &'static str {
        match (has_avx512(), has_avx2()) {
            (true, _) => "avx512",
            (_, true) => "avx2",
            _ => "portable",
        }
    }

    pub(crate) fn value_path(self) -> driftline_values::Path {
        if self == Self::Plain { driftline_values::Path::Plain } else { driftline_values::Path::Fast }
    }
}

impl Context {
    pub fn new(threads: usize) -> Self {
        Self {
            threads,
            tuning: Tuning::default(),
            forgiving: false,
            float32: false,
            expected_names: Arc::default(),
            profiled_bytes: Arc::default(),
            spool: Arc::default(),
            kept_bytes: Arc::default(),
        }
    }

    /// Saves fetching a small file for its head, again for its profile, and again for its rows.
    pub(crate) async fn keep_if_small(&self, blob: Arc<dyn Blob>) -> Result<Arc<dyn Blob>> {
        let size = blob.size();
        let is_kept = size <= SMALL_FILE_BYTES && self.kept_bytes.fetch_add(size, Ordering::Relaxed) < KEPT_BYTES;
        Ok(if is_kept { Arc::new(blob.read(0..size).await?) } else { blob })
    }

    pub fn spool_writer(&self) -> SpoolWriter {
        SpoolWriter::new(&self.spool)
    }

    pub(crate) fn count_profiled(&self, bytes: u64) {
        self.profiled_bytes.fetch_add(bytes, Ordering::Relaxed);
    }

    /// Runs jobs on all threads, and gives their results in order. A lone job runs where it is.
    pub fn in_parallel<'a, T, Job>(
        &self,
        jobs: impl ExactSizeIterator<Item = Job> + Send + 'a,
    ) -> BoxStream<'a, Result<T>>
    where
        T: Send + 'static,
        Job: Future<Output = T> + Send + 'static,
    {
        if jobs.len() == 1 {
            return stream::iter(jobs).then(std::convert::identity).map(Ok).boxed();
        }
        // Jobs queue ahead, so that no thread waits for the consumer to be scheduled.
        let results = stream::iter(jobs).map(tokio::spawn).buffered(8 * self.threads);
        results.map(|joined| joined.map_err(|error| Error::wrap(ErrorCode::Internal, error))).boxed()
    }
}

/// Copies all that `reader` gives, such as standard input, to where it can be read by range.
pub async fn spool(reader: impl Read + Send + 'static, context: &Context) -> Result<Arc<dyn Blob>> {
    let mut writer = context.spool_writer();
    let copy = move || {
        if let Err(cause) = writer.copy(&mut BufReader::with_capacity(64 << 10, reader), |_| Ok(()))? {
            return Err(Error::new(ErrorCode::StorageFailed, format!("cannot be read: {cause}")).with_source(cause));
        }
        Ok(writer.finish()?.blob)
    };
    tokio::task::spawn_blocking(copy).await.map_err(|error| Error::wrap(ErrorCode::Internal, error))?
}

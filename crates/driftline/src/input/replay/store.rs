//! Rejects that wait in a temporary file for their replay. Memory holds only where each one is.

use std::sync::Arc;

use driftline_core::{Error, KeptReject, Reject, Result};
use driftline_formats::{Blob, Context, SpoolWriter};

/// About how much is read back at a time.
const BATCH_BYTES: u64 = 1 << 20;

/// One reject's place in the file.
#[derive(Clone, Copy, Debug)]
pub(super) struct Spilled {
    pub row_number: u64,
    start: u64,
    end: u64,
}

impl Spilled {
    pub(super) fn bytes(&self) -> u64 {
        self.end - self.start
    }
}

pub(super) struct RejectWriter {
    file: SpoolWriter,
    length: u64,
}

impl RejectWriter {
    pub(super) fn new() -> Self {
        Self { file: Context::new(1).spool_writer(), length: 0 }
    }

    pub(super) fn push(&mut self, reject: &KeptReject) -> Result<Spilled> {
        let record = serde_json::to_vec(&(&reject.raw_line, &reject.column_name, reject.reason_code, &reject.reason))
            .map_err(Error::internal)?;
        self.file.write(&record)?;
        let start = self.length;
        self.length += record.len() as u64;
        Ok(Spilled { row_number: reject.row_number, start, end: self.length })
    }

    pub(super) fn finish(self) -> Result<RejectStore> {
        self.file.into_blob().map(RejectStore)
    }
}

#[derive(Clone, Debug)]
pub(super) struct RejectStore(Arc<dyn Blob>);

impl RejectStore {
    pub(super) async fn read(&self, wanted: &[Spilled]) -> Result<Vec<Reject>> {
        let mut rejects = Vec::with_capacity(wanted.len());
        for run in wanted.chunk_by(|a, b| a.end == b.start) {
            let records = self.0.read(run[0].start..run[run.len() - 1].end).await?;
            for (spilled, record) in run.iter().zip(serde_json::Deserializer::from_slice(&records).into_iter()) {
                let (raw_line, column_name, code, reason) = record.map_err(Error::internal)?;
                rejects.push(Reject { row_number: spilled.row_number, raw_line, column_name, code, reason });
            }
        }
        Ok(rejects)
    }
}

/// Consecutive runs that are each small enough to hold.
pub(super) fn batches(rejects: &[Spilled]) -> Vec<&[Spilled]> {
    let mut bytes = 0;
    let is_last = |reject: &Spilled| {
        bytes += reject.bytes();
        let is_full = bytes >= BATCH_BYTES;
        if is_full {
            bytes = 0;
        }
        is_full
    };
    rejects.split_inclusive(is_last).collect()
}

//! Rows that wait in a nameless Arrow IPC file, sorted into a few buckets.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, BufWriter, Seek};

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use arrow::error::ArrowError;
use arrow::ipc::reader::FileReader;
use arrow::ipc::writer::FileWriter;
use driftline_core::{Error, ErrorCode, Result};

/// One file for all buckets, since many writers with a file for each would run out of descriptors.
pub(super) struct Spill {
    writer: FileWriter<BufWriter<File>>,
    batches: usize,
    pub(super) bytes: u64,
    /// The numbers of each bucket's batches, in the order of their rows.
    buckets: BTreeMap<u32, Vec<usize>>,
}

impl Spill {
    pub(super) fn new(schema: &Schema) -> Result<Self> {
        let writer = FileWriter::try_new_buffered(tempfile::tempfile().map_err(failed)?, schema).map_err(failed)?;
        Ok(Self { writer, batches: 0, bytes: 0, buckets: BTreeMap::new() })
    }

    pub(super) fn write(&mut self, bucket: u32, batch: &RecordBatch) -> Result<()> {
        self.writer.write(batch).map_err(failed)?;
        self.bytes = self.writer.get_mut().stream_position().map_err(failed)?;
        self.buckets.entry(bucket).or_default().push(self.batches);
        self.batches += 1;
        Ok(())
    }

    /// Gives the batches of each bucket by their numbers, and what reads them.
    pub(super) fn finish(self) -> Result<(Vec<Vec<usize>>, SpillReader)> {
        let file =
            self.writer.into_inner().map_err(failed)?.into_inner().map_err(|error| failed(error.into_error()))?;
        let reader = FileReader::try_new_buffered(file, None).map_err(failed)?;
        Ok((self.buckets.into_values().collect(), SpillReader(reader)))
    }
}

pub(super) struct SpillReader(FileReader<BufReader<File>>);

impl SpillReader {
    pub(super) fn read(&mut self, number: usize) -> Result<RecordBatch> {
        self.0.set_index(number).map_err(failed)?;
        self.0.next().ok_or_else(|| Error::internal("a spilled batch is missing"))?.map_err(failed)
    }
}

fn failed(cause: impl Into<ArrowError>) -> Error {
    let cause = cause.into();
    Error::new(
        ErrorCode::TemporaryFile,
        format!("rows that wait for their partition cannot be kept in a temporary file: {cause}"),
    )
    .with_source(cause)
    .in_file(std::env::temp_dir().display())
    .with_hint("make room there, or set TMPDIR to another folder")
}

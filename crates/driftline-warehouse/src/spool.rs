//! Rows and rejects that wait for a commit, in temporary files that have no name, and so outlive no process.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, BufWriter, Seek, Write};
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::RecordBatch;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use async_trait::async_trait;
use driftline_core::target::{DataFile, RejectFile, Sink, Writer, Written};
use driftline_core::{Error, ErrorCode, KeptReject, Result};

const BUFFER_BYTES: usize = 256 << 10;

/// A file's name is its position.
#[derive(Clone, Debug, Default)]
pub struct Spool(Arc<Mutex<Vec<File>>>);

fn lost(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::TemporaryFile, format!("rows cannot be kept until their commit: {cause}"))
        .in_file(std::env::temp_dir().display())
        .with_hint("make room there, or set TMPDIR to a folder that has room for the rows of one load")
}

fn failed(error: impl std::error::Error + Send + Sync + 'static) -> Error {
    lost(&error).with_source(error)
}

fn new_file() -> Result<BufWriter<File>> {
    Ok(BufWriter::with_capacity(BUFFER_BYTES, tempfile::tempfile().map_err(failed)?))
}

impl Spool {
    fn keep(&self, file: BufWriter<File>) -> Result<String> {
        let file = file.into_inner().map_err(|error| failed(error.into_error()))?;
        let mut files = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        files.push(file);
        Ok((files.len() - 1).to_string())
    }

    fn open(&self, name: &str) -> Result<BufReader<File>> {
        let files = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let file = name.parse().ok().and_then(|at: usize| files.get(at)).ok_or_else(|| lost("a file is gone"))?;
        let mut file = file.try_clone().map_err(failed)?;
        file.rewind().map_err(failed)?;
        Ok(BufReader::with_capacity(BUFFER_BYTES, file))
    }

    /// As they were written. A file can be read by only one reader at a time.
    pub fn batches(&self, data: &[DataFile]) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send + use<>> {
        let mut readers = Vec::new();
        for file in data {
            readers.push(StreamReader::try_new(self.open(&file.name)?, None).map_err(failed)?);
        }
        Ok(readers.into_iter().flatten().map(|batch| batch.map_err(failed)))
    }

    pub(crate) fn rows(&self, data: &[DataFile]) -> Result<Rows> {
        Ok(Rows { batches: Box::new(self.batches(data)?), rest: None })
    }

    /// Those of the files that still count.
    pub(crate) fn rejects<'a>(
        &self,
        file: &'a RejectFile,
    ) -> Result<impl Iterator<Item = Result<KeptReject>> + use<'a>> {
        let rejects = serde_json::Deserializer::from_reader(self.open(&file.name)?).into_iter::<KeptReject>();
        let counts = |reject: &Result<KeptReject>| match reject {
            Ok(reject) => file.counts.contains_key(&reject.source_file),
            Err(_) => true,
        };
        Ok(rejects.map(|reject| reject.map_err(failed)).filter(counts))
    }
}

/// A table's rows, in the order of their sources.
pub(crate) struct Rows {
    batches: Box<dyn Iterator<Item = Result<RecordBatch>> + Send>,
    rest: Option<RecordBatch>,
}

impl Rows {
    /// Some of the next rows, and at most `most`, which is not 0.
    pub(crate) fn take(&mut self, most: u64) -> Result<RecordBatch> {
        let batch = match self.rest.take() {
            Some(rest) => rest,
            None => self.batches.next().ok_or_else(|| lost("some are missing"))??,
        };
        let count = batch.num_rows().min(most as usize);
        self.rest = (count < batch.num_rows()).then(|| batch.slice(count, batch.num_rows() - count));
        Ok(batch.slice(0, count))
    }
}

impl Sink for Spool {
    fn writer(&self) -> Box<dyn Writer> {
        Box::new(SpoolWriter { spool: self.clone(), rows: None, count: 0, rejects: None, counts: BTreeMap::new() })
    }
}

struct SpoolWriter {
    spool: Spool,
    rows: Option<StreamWriter<BufWriter<File>>>,
    count: u64,
    rejects: Option<BufWriter<File>>,
    counts: BTreeMap<String, u64>,
}

#[async_trait]
impl Writer for SpoolWriter {
    async fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let file = match &mut self.rows {
            Some(file) => file,
            None => self.rows.insert(StreamWriter::try_new(new_file()?, batch.schema_ref()).map_err(failed)?),
        };
        self.count += batch.num_rows() as u64;
        file.write(batch).map_err(failed)
    }

    async fn reject(&mut self, rejects: &[KeptReject]) -> Result<()> {
        let file = match &mut self.rejects {
            Some(file) => file,
            None => self.rejects.insert(new_file()?),
        };
        for reject in rejects {
            serde_json::to_writer(&mut *file, reject).map_err(failed)?;
            file.write_all(b"\n").map_err(failed)?;
            *self.counts.entry(reject.source_file.clone()).or_default() += 1;
        }
        Ok(())
    }

    async fn finish(self: Box<Self>) -> Result<Written> {
        let mut written = Written::default();
        if let Some(rows) = self.rows {
            let name = self.spool.keep(rows.into_inner().map_err(failed)?)?;
            written.data.push(DataFile {
                name,
                bytes: 0,
                rows: self.count,
                statistics: None,
                partition_values: Vec::new(),
            });
        }
        if let Some(rejects) = self.rejects {
            written.rejects.push(RejectFile { name: self.spool.keep(rejects)?, counts: self.counts });
        }
        Ok(written)
    }
}

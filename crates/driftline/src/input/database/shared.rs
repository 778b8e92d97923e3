//! A database table as an executor reads it.

use std::sync::Arc;

use async_trait::async_trait;
use driftline_core::ipc::Ipc;
use driftline_core::source::{Decoded, Profile, ReadRequest, Source, Split};
use driftline_core::{Error, Result};
use driftline_db::SharedScan;
use futures::stream::BoxStream;
use serde::{Deserialize, Serialize};

use super::decoder::Decoder;
use super::{Incremental, Reading, TableSource};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SharedTable {
    name: String,
    columns: Ipc,
    hashes: bool,
    scan: SharedScan,
}

#[derive(Debug)]
struct Joined {
    scan: SharedScan,
    decoder: Arc<Decoder>,
}

impl SharedTable {
    /// What an executor needs to read a table, once that has been profiled.
    pub(crate) fn of(table: &TableSource) -> Option<Self> {
        let Decoder { name, columns, reading, .. } = &*table.decoder;
        let is_whole = table.scanned()?.is_whole || reading.mirror.is_none();
        let scan = table
            .scanned()?
            .scan
            .share()
            .filter(|_| is_whole && !reading.incremental.iter().any(Incremental::goes_by_values))?;
        Some(Self { name: name.clone(), columns: Ipc::of_columns(columns), hashes: reading.hashes, scan })
    }

    pub fn into_source(self) -> Arc<dyn Source> {
        let reading = Reading { hashes: self.hashes, ..Reading::default() };
        let decoder = Decoder::new(self.name, self.columns.columns(), reading, Arc::default());
        Arc::new(Joined { scan: self.scan, decoder })
    }
}

#[async_trait]
impl Source for Joined {
    fn name(&self) -> &str {
        &self.decoder.name
    }

    fn discover(&self) -> Option<Profile> {
        None
    }

    async fn profile(&self) -> Result<Profile> {
        Err(Error::internal("only the process that holds the snapshot profiles a table").in_file(self.name()))
    }

    async fn read(&self, split: &Split, request: ReadRequest) -> Result<BoxStream<'static, Result<Decoded>>> {
        self.decoder.begin_apart(split.first_line);
        self.decoder.decode_all(self.scan.read(split.first_line as usize).await, request)
    }

    fn counters(&self) -> Option<String> {
        serde_json::to_string(&self.decoder.tally()).ok()
    }
}

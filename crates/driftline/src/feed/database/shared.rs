//! A database table as an executor reads it.

use std::sync::Arc;

use async_trait::async_trait;
use driftline_core::ipc::Ipc;
use driftline_core::source::{Decoded, Profile, ReadRequest, Source, Split};
use driftline_core::{Error, Result};
use driftline_db::SharedScan;
use futures::stream::BoxStream;
use serde::{Deserialize, Serialize};

use super::Reading;
use super::source::Decoder;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SharedTable {
    pub(super) name: String,
    pub(super) columns: Ipc,
    pub(super) hashes: bool,
    pub(super) scan: SharedScan,
}

#[derive(Debug)]
struct Joined {
    scan: SharedScan,
    decoder: Arc<Decoder>,
}

impl SharedTable {
    pub(crate) fn into_source(self) -> Arc<dyn Source> {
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
        Err(Error::failed("only the process that holds the snapshot profiles a table").in_file(self.name()))
    }

    async fn read(&self, split: &Split, request: ReadRequest) -> Result<BoxStream<'static, Result<Decoded>>> {
        self.decoder.begin_apart(split.first_line);
        self.decoder.decode_all(self.scan.read(split.first_line as usize).await, request)
    }

    fn account(&self) -> Option<String> {
        serde_json::to_string(&self.decoder.tally()).ok()
    }
}

//! Where a load writes one table's files, in the process that commits or in another.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use driftline_core::ipc::Ipc;
use driftline_core::target::{Sink, WriteOptions, Writer, Written};
use driftline_core::{Error, Result};
use driftline_store::{LEDGER_FOLDER, Location};
use serde::{Deserialize, Serialize};

use super::journal::REJECTS;
use super::{DATA_PREFIX, partitioning};
use crate::write::{Drafts, FileLimits, FileSink, Names, PartitionedSink};

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Terms {
    /// The target's, as [`Location::under`] takes it.
    pub folder: [String; 3],
    pub table_prefix: String,
    pub load_id: u64,
    pub incoming: Ipc,
    pub stored: Ipc,
    pub options: WriteOptions,
    pub partition_places: Vec<usize>,
    pub partition_names: Vec<String>,
}

#[derive(Debug)]
struct TableSink {
    terms: Terms,
    files: Box<dyn Sink>,
    drafts: Arc<Drafts>,
    /// The columns that a file holds.
    file_schema: SchemaRef,
}

/// The sink that has these [`Sink::terms`]. Each of its files is synced when it is finished.
pub fn sink_on(terms: &str) -> Result<Arc<dyn Sink>> {
    let terms: Terms = serde_json::from_str(terms).map_err(Error::failed)?;
    let [root, path, shown] = &terms.folder;
    let folder = Location::under(root, path, shown)?;
    terms.sink(Drafts::new(folder.clone(), &folder))
}

impl Terms {
    pub(super) fn sink(self, drafts: Arc<Drafts>) -> Result<Arc<dyn Sink>> {
        let (load, table) = (format!("{DATA_PREFIX}{:06}-", self.load_id), self.table_prefix.clone());
        let whole = FileSink {
            drafts: drafts.clone(),
            incoming: self.incoming.schema(),
            stored: self.stored.schema(),
            options: self.options,
            reject_names: Names { prefix: format!("{LEDGER_FOLDER}/{REJECTS}/{load}"), extension: "jsonl" },
            data_names: Names { prefix: format!("{table}{load}"), extension: "parquet" },
            limits: FileLimits::LAKE,
        };
        let (file_schema, files): (_, Box<dyn Sink>) = if self.partition_places.is_empty() {
            (whole.stored.clone(), Box::new(whole))
        } else {
            let names = self.partition_names.clone();
            let prefix =
                move |values: &[Option<String>]| format!("{table}{}{load}", partitioning::folders(&names, values));
            let divided = PartitionedSink::new(whole, self.partition_places.clone(), Arc::new(prefix))?;
            (divided.file_schema(), Box::new(divided))
        };
        Ok(Arc::new(TableSink { terms: self, files, drafts, file_schema }))
    }
}

#[async_trait]
impl Sink for TableSink {
    fn writer(&self) -> Box<dyn Writer> {
        self.files.writer()
    }

    fn descriptor(&self) -> Option<String> {
        serde_json::to_string(&self.terms).ok()
    }

    async fn adopt(&self, written: &Written) -> Result<()> {
        for file in &written.data {
            self.drafts.add(&file.name, Some(self.file_schema.clone())).await?;
        }
        for file in &written.rejects {
            self.drafts.add(&file.name, None).await?;
        }
        Ok(())
    }
}

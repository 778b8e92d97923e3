//! Where a load writes one table's files, in the process that commits or in another.

use std::sync::Arc;

use arrow::compute::can_cast_types;
use arrow::datatypes::{Schema, SchemaRef};
use async_trait::async_trait;
use driftline_core::ipc::Ipc;
use driftline_core::target::{Sink, WriteOptions, Writer, Written};
use driftline_core::{Error, ErrorCode, Result};
use driftline_store::{LEDGER_FOLDER, Location};
use serde::{Deserialize, Serialize};

use super::{DATA_PREFIX, partitioning};
use crate::ledger::journal::REJECTS;
use crate::write::{FileLimits, FileSink, Names, PartitionedSink, Staging};

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct SinkDescriptor {
    /// The target's folder is these three, as [`Location::under`] takes them.
    pub root: String,
    pub path: String,
    pub shown: String,
    pub table_prefix: String,
    pub load_id: u64,
    pub incoming: Ipc,
    pub stored: Ipc,
    pub options: WriteOptions,
    pub partition_positions: Vec<usize>,
    pub partition_names: Vec<String>,
}

#[derive(Debug)]
struct TableSink {
    descriptor: SinkDescriptor,
    files: Box<dyn Sink>,
    staging: Arc<Staging>,
    /// The columns that a file holds.
    file_schema: SchemaRef,
}

/// The sink that has this [`Sink::descriptor`]. Each of its files is synced when it is finished.
pub fn sink_on(descriptor: &str) -> Result<Arc<dyn Sink>> {
    let descriptor: SinkDescriptor = serde_json::from_str(descriptor).map_err(Error::internal)?;
    let folder = Location::under(&descriptor.root, &descriptor.path, &descriptor.shown)?;
    descriptor.sink(Staging::new(folder.clone(), &folder))
}

impl SinkDescriptor {
    pub(super) fn sink(self, staging: Arc<Staging>) -> Result<Arc<dyn Sink>> {
        let load = format!("{DATA_PREFIX}{:06}-", self.load_id);
        let table = self.table_prefix.clone();
        let whole = FileSink {
            staging: staging.clone(),
            incoming: self.incoming.schema(),
            stored: self.stored.schema(),
            options: self.options,
            reject_names: Names { prefix: format!("{LEDGER_FOLDER}/{REJECTS}/{load}"), extension: "jsonl" },
            data_names: Names { prefix: format!("{table}{load}"), extension: "parquet" },
            limits: FileLimits::LAKE,
        };
        let (file_schema, files): (_, Box<dyn Sink>) = if self.partition_positions.is_empty() {
            (whole.stored.clone(), Box::new(whole))
        } else {
            let names = self.partition_names.clone();
            let prefix =
                move |values: &[Option<String>]| format!("{table}{}{load}", partitioning::folders(&names, values));
            let divided = PartitionedSink::new(whole, self.partition_positions.clone(), Arc::new(prefix))?;
            (divided.file_schema(), Box::new(divided))
        };
        Ok(Arc::new(TableSink { descriptor: self, files, staging, file_schema }))
    }
}

#[async_trait]
impl Sink for TableSink {
    fn writer(&self) -> Box<dyn Writer> {
        self.files.writer()
    }

    fn descriptor(&self) -> Option<String> {
        serde_json::to_string(&self.descriptor).ok()
    }

    async fn adopt(&self, written: &Written) -> Result<()> {
        for file in &written.data {
            self.staging.add(&file.name, Some(self.file_schema.clone())).await?;
        }
        for file in &written.rejects {
            self.staging.add(&file.name, None).await?;
        }
        Ok(())
    }
}

/// Another program's table may hold a type, such as a map, that ours cannot be turned back into.
pub(crate) fn check_storable(incoming: &Schema, stored: &Schema) -> Result<()> {
    let mut pairs = incoming.fields().iter().zip(stored.fields());
    match pairs.find(|(incoming, stored)| !can_cast_types(incoming.data_type(), stored.data_type())) {
        Some((_, field)) => Err(Error::new(
            ErrorCode::UnsupportedTarget,
            format!("column `{}` has the type {}, which Driftline cannot write", field.name(), field.data_type()),
        )
        .with_column(field.name())
        .with_hint("load into another folder")),
        None => Ok(()),
    }
}

//! The rows that one load takes from a lake table, as the ledger knows them.

use async_trait::async_trait;
use driftline_core::ledger::{Attempt, LedgerEntry, TableSlice};
use driftline_core::{Error, ErrorCode, ReadOptions, Result};
use driftline_formats::{OpenedFile, TableRows};
use driftline_lake::News;
use driftline_store::Location;
use xxhash_rust::xxh3::xxh3_64;

use crate::input::{Part, PartId};
use crate::request::OpenSettings;

#[derive(Debug)]
pub(super) struct Slice {
    id: PartId,
    bytes: u64,
    rows: TableRows,
    kept: TableSlice,
    is_ordered: bool,
}

impl Slice {
    pub(super) fn new(named: &Location, news: News, rows: TableRows) -> Self {
        let files: Vec<String> = news.slice.files.iter().map(|(name, count)| format!("{count} {name}")).collect();
        let version = format!("{}-{:016x}", news.slice.version, xxh3_64(files.join("\n").as_bytes()));
        let path = format!("{}@{version}", named.canonical());
        Self {
            id: PartId { name: named.shown.clone(), path, version },
            bytes: news.files.iter().map(|found| found.file.size).sum(),
            rows,
            kept: news.slice,
            is_ordered: news.is_order_known,
        }
    }
}

#[async_trait]
impl Part for Slice {
    fn id(&self) -> &PartId {
        &self.id
    }

    fn size(&self) -> u64 {
        self.bytes
    }

    async fn open(&self, options: &ReadOptions, settings: &OpenSettings) -> Result<OpenedFile> {
        if !settings.sections.is_empty() {
            let cause = "only text and workbooks have sections, and this is a lake table";
            let error = Error::new(ErrorCode::UnsupportedFile, cause).in_file(&self.id.name);
            return Err(error.with_hint("give a contract without `sections`"));
        }
        let source = self.rows.clone().into_source(&self.id.name, options, &settings.context)?;
        Ok(OpenedFile { sources: vec![source], hash: Some(self.id.version.clone()) })
    }

    fn is_slice_of_table(&self) -> bool {
        true
    }

    fn is_ordered(&self) -> bool {
        self.is_ordered
    }

    fn record(&self, mut entry: LedgerEntry, _: &[LedgerEntry], attempt: &mut Attempt) {
        entry.slice = Some(Box::new(self.kept.clone()));
        attempt.loaded.push(entry);
    }
}

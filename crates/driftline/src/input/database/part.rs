//! One reading of a table, as the ledger knows it.

use std::sync::Arc;

use async_trait::async_trait;
use driftline_core::ledger::{Attempt, LedgerEntry};
use driftline_core::target::Mode;
use driftline_core::{ReadOptions, Result, Warning};
use driftline_formats::OpenedFile;

use super::{OpenTable, Reading, TableSource};
use crate::input::{Part, PartId, would_repeat_rows};
use crate::request::{LoadOptions, OpenSettings, Runtime};

#[derive(Debug)]
pub(crate) struct TablePart {
    id: PartId,
    source: Arc<TableSource>,
}

impl TablePart {
    pub(crate) fn new(table: OpenTable, reading: Reading, runtime: &Runtime) -> Self {
        let id = PartId { name: table.name.clone(), path: table.canonical.clone(), version: reading.run.clone() };
        Self { id, source: Arc::new(TableSource::new(table, reading, Arc::clone(&runtime.monitor))) }
    }
}

#[async_trait]
impl Part for TablePart {
    fn id(&self) -> &PartId {
        &self.id
    }

    fn size(&self) -> u64 {
        self.source.tally().bytes
    }

    async fn open(&self, _: &ReadOptions, _: &OpenSettings) -> Result<OpenedFile> {
        Ok(OpenedFile { sources: vec![self.source.clone()], hash: None })
    }

    fn has_lines(&self) -> bool {
        false
    }

    fn database_table(&self) -> Option<&Arc<TableSource>> {
        Some(&self.source)
    }

    fn rows_read(&self) -> Option<u64> {
        Some(self.source.tally().rows)
    }

    fn warnings(&self) -> Vec<Warning> {
        self.source.warnings()
    }

    /// To append other rows than those that the target has needs to be asked for.
    fn is_known(&self, earlier: &[LedgerEntry], options: &LoadOptions) -> Result<bool> {
        let Some(last) = earlier.last().filter(|_| self.source.mirror().is_none()) else { return Ok(false) };
        let is_same = self.source.hash().is_some_and(|hash| hash == last.file.hash);
        if let (Some(cursor), Some(before)) = (self.source.cursor(), &last.cursor) {
            return Ok(cursor.columns == before.columns && (is_same || self.source.tally().rows == 0));
        }
        if options.mode() == Mode::Append && !is_same && last.rows_read > 0 && options.restated.is_none() {
            let cause = format!("it was loaded in load {}, and appending it would repeat rows", last.load_id);
            return Err(would_repeat_rows(cause).with_field("load_id", last.load_id));
        }
        Ok(is_same)
    }

    fn record(&self, mut entry: LedgerEntry, _: &[LedgerEntry], attempt: &mut Attempt) {
        entry.file.hash = self.source.hash().unwrap_or_default();
        entry.cursor = self.source.cursor();
        attempt.loaded.push(entry);
    }
}

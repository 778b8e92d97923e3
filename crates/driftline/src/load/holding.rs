//! Holds a load's rows back from the target until they are reconciled. Its rejects go there at once.

use std::sync::Arc;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use driftline_core::target::{Sink, Writer, Written};
use driftline_core::{KeptReject, Result, audit};
use driftline_warehouse::Spool;

/// Those of the table, and then any that it lacks of the two that tell where a row is from.
pub(super) fn audit_columns(of_table: &[&'static str]) -> Vec<&'static str> {
    let more = [audit::SOURCE_FILE, audit::SOURCE_ROW].into_iter().filter(|name| !of_table.contains(name));
    of_table.iter().copied().chain(more).collect()
}

#[derive(Debug)]
pub(super) struct Holding {
    pub rows: Spool,
    pub rejects: Arc<dyn Sink>,
}

impl Sink for Holding {
    fn writer(&self) -> Box<dyn Writer> {
        Box::new(HoldingWriter { rows: self.rows.writer(), rejects: self.rejects.writer() })
    }
}

struct HoldingWriter {
    rows: Box<dyn Writer>,
    rejects: Box<dyn Writer>,
}

#[async_trait]
impl Writer for HoldingWriter {
    async fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.rows.write(batch).await
    }

    async fn reject(&mut self, rejects: &[KeptReject]) -> Result<()> {
        self.rejects.reject(rejects).await
    }

    async fn finish(self: Box<Self>) -> Result<Written> {
        Ok(Written { data: self.rows.finish().await?.data, rejects: self.rejects.finish().await?.rejects })
    }
}

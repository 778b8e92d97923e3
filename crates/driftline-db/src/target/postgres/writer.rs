//! Gathers encoded rows into blocks for the session.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::RecordBatch;
use async_trait::async_trait;
use driftline_core::{Error, Result};
use driftline_ddl::TableName;
use tokio_postgres::types::Type as Pg;

use super::session::Block;
use super::{Postgres, binary, text};
use crate::postgres::sql::identifier;
use crate::{BulkWriter, LiveColumn};

/// Where writers of several tables take turns, each block is a `COPY` of its own.
const BLOCK_BYTES: usize = 512 << 10;

pub(super) struct Writer {
    postgres: Arc<Postgres>,
    target: Arc<str>,
    select: String,
    /// Binary values are not checked by the server, so their form follows its own word on the columns' types.
    types: Option<Arc<[Pg]>>,
    is_binary: bool,
    bytes: Vec<u8>,
    rows: u64,
    taken: Arc<AtomicU64>,
}

impl Writer {
    pub(super) fn new(postgres: Arc<Postgres>, table: &TableName, columns: &[LiveColumn]) -> Self {
        let names = columns.iter().map(|column| identifier(&column.definition.name)).collect::<Vec<_>>().join(", ");
        let target = format!("{table} ({names})").into();
        let select = format!("select {names} from only {table}");
        Self {
            postgres,
            target,
            select,
            types: None,
            is_binary: true,
            bytes: Vec::new(),
            rows: 0,
            taken: Arc::default(),
        }
    }

    async fn types(&mut self) -> Result<Arc<[Pg]>> {
        if let Some(types) = &self.types {
            return Ok(Arc::clone(types));
        }
        let types = self.postgres.session.lock().await.types(&self.select).await?;
        Ok(Arc::clone(self.types.insert(types)))
    }

    async fn flush(&mut self) -> Result<()> {
        if self.rows == 0 {
            return Ok(());
        }
        let block = Block {
            target: Arc::clone(&self.target),
            is_binary: self.is_binary,
            bytes: mem::take(&mut self.bytes).into(),
            rows: mem::take(&mut self.rows),
            taken: Arc::clone(&self.taken),
        };
        self.postgres.session.lock().await.send(block).await
    }

    async fn append(&mut self, is_binary: bool, rows: usize, encode: impl Fn(usize, &mut Vec<u8>)) -> Result<()> {
        if is_binary != self.is_binary {
            self.flush().await?;
            self.is_binary = is_binary;
        }
        for row in 0..rows {
            if self.rows == 0 {
                self.bytes.reserve(BLOCK_BYTES + BLOCK_BYTES / 8);
            }
            encode(row, &mut self.bytes);
            self.rows += 1;
            if self.bytes.len() >= BLOCK_BYTES {
                self.flush().await?;
            }
        }
        Ok(())
    }
}

#[async_trait]
impl BulkWriter for Writer {
    async fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let types = self.types().await?;
        if types.len() != batch.num_columns() {
            return Err(Error::internal(format!("the rows do not have the columns of {}", self.target))
                .in_file(&self.postgres.address));
        }
        if let Some(rows) = binary::Rows::new(batch.columns(), &types) {
            return self.append(true, batch.num_rows(), |row, out| rows.encode(row, out)).await;
        }
        let rows = text::Rows::new(batch.columns(), &types, self.postgres.server.money_mark.as_deref());
        let rows = rows.map_err(|error| error.in_file(&self.postgres.address))?;
        self.append(false, batch.num_rows(), |row, out| rows.encode(row, out)).await
    }

    async fn finish(mut self: Box<Self>) -> Result<u64> {
        self.flush().await?;
        self.postgres.session.lock().await.end_copy().await?;
        Ok(self.taken.load(Ordering::Relaxed))
    }
}

//! Takes the rows to write and the keys to delete, and counts them.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch, TimestampMicrosecondArray};
use arrow::compute::filter_record_batch;
use arrow::datatypes::SchemaRef;
use arrow::row::{RowConverter, RowParser, Rows, SortField};
use driftline_core::census::Census;
use driftline_core::target::{DataFile, Sink, Writer};
use driftline_core::{Changes, Column, Result, arrow_schema, audit};
use driftline_warehouse::Spool;

use super::Reconciled;
use super::events::{NO_TIME, Row};
use super::table::{Held, Table};
use super::tombstones::NewDeletes;
use crate::plan::RowHash;

const BATCH_ROWS: usize = 8192;
const BATCH_BYTES: usize = 4 << 20;

/// Encoded values of some columns, on their way back to arrays.
struct Buffer {
    converter: RowConverter,
    parser: RowParser,
    rows: Rows,
}

impl Buffer {
    fn new(columns: &[Column]) -> Result<Self> {
        let converter = RowConverter::new(columns.iter().map(|column| SortField::new(column.ty.to_arrow())).collect())?;
        Ok(Self { parser: converter.parser(), rows: converter.empty_rows(0, 0), converter })
    }

    fn push(&mut self, bytes: &[u8]) {
        self.rows.push(self.parser.parse(bytes));
    }

    fn take(&mut self) -> Result<Vec<ArrayRef>> {
        let arrays = self.converter.convert_rows(&self.rows)?;
        self.rows.clear();
        Ok(arrays)
    }
}

/// Keys in a temporary file.
pub(crate) struct KeyList {
    pub count: u64,
    /// For each of their columns.
    pub has_nulls: Vec<bool>,
    spool: Spool,
    data: Vec<DataFile>,
}

impl KeyList {
    pub(crate) fn batches(&self) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send + use<>> {
        self.spool.batches(&self.data)
    }
}

pub(super) struct KeyWriter {
    list: KeyList,
    schema: SchemaRef,
    buffer: Buffer,
    writer: Box<dyn Writer>,
}

impl KeyWriter {
    fn new(key: &[Column]) -> Result<Self> {
        let list = KeyList { count: 0, has_nulls: vec![false; key.len()], spool: Spool::default(), data: Vec::new() };
        Ok(Self { schema: arrow_schema(key), buffer: Buffer::new(key)?, writer: list.spool.writer(), list })
    }

    pub(super) fn push(&mut self, key: &[u8]) {
        self.list.count += 1;
        self.buffer.push(key);
    }

    async fn flush(&mut self) -> Result<()> {
        if self.buffer.rows.num_rows() == 0 {
            return Ok(());
        }
        let arrays = self.buffer.take()?;
        self.list
            .has_nulls
            .iter_mut()
            .zip(&arrays)
            .for_each(|(has_nulls, values)| *has_nulls |= values.null_count() > 0);
        self.writer.write(&RecordBatch::try_new(Arc::clone(&self.schema), arrays)?).await
    }

    async fn finish(self) -> Result<KeyList> {
        Ok(KeyList { data: self.writer.finish().await?.data, ..self.list })
    }
}

/// What one part of the load has done to the current rows.
#[derive(Clone, Default)]
pub(super) struct UnitCounts {
    pub added: u64,
    pub removed: u64,
    deletes: NewDeletes,
}

pub(super) struct Outcome {
    schema: SchemaRef,
    /// One for each column.
    buffers: Vec<Buffer>,
    /// For each buffered row, its `_valid_from`, `_valid_to` and `_deleted_at`.
    times: Vec<[i64; 3]>,
    /// Their positions, where the table has them.
    time_places: [Option<usize>; 3],
    /// How many columns come before the audit columns.
    own: usize,
    bytes: usize,
    writer: Box<dyn Writer>,
    pub gone: KeyWriter,
    pub replaced: KeyWriter,
    pub changes: Changes,
    /// The load's rows that have deleted a stored one.
    pub deleting_rows: u64,
    /// A stored key was deleted and has come back, without the values that the target still has for it.
    pub has_returned_keys: bool,
    pub units: Vec<UnitCounts>,
    noted_deletes: usize,
    /// By sender.
    moves: Vec<i64>,
}

impl Outcome {
    pub(super) fn new(table: &Table) -> Result<Self> {
        let load = table.load();
        let columns = &table.layout.columns;
        let key: Vec<Column> = table.layout.key.iter().map(|place| columns[*place].clone()).collect();
        let options =
            load.request.runtime.within_default_memory().write_options(columns.len(), load.options.compression);
        Ok(Self {
            schema: arrow_schema(columns),
            buffers: columns.chunks(1).map(Buffer::new).collect::<Result<_>>()?,
            times: Vec::new(),
            time_places: audit::VERSIONS.map(|name| table.audit_place(name)),
            own: table.staged.plan.columns.len(),
            bytes: 0,
            writer: table.merged.target.session.sink(0, columns, options)?.writer(),
            gone: KeyWriter::new(&key)?,
            replaced: KeyWriter::new(&key)?,
            changes: Changes::default(),
            deleting_rows: 0,
            has_returned_keys: false,
            units: vec![UnitCounts::default(); table.units.len()],
            noted_deletes: 0,
            moves: Vec::new(),
        })
    }

    pub(super) fn count_move(&mut self, sender: usize, rows: i64) {
        self.moves.resize(self.moves.len().max(sender + 1), 0);
        self.moves[sender] += rows;
    }

    pub(super) fn note_delete(&mut self, table: &Table, row: &Row) {
        self.units[table.unit_of(row)].deletes.note(
            row,
            table.priority(row).0,
            table.deleted.count + self.noted_deletes,
        );
        self.noted_deletes += 1;
    }

    pub(super) fn write(&mut self, row: &Row) {
        for (buffer, cell) in self.buffers.iter_mut().zip(&row.cells) {
            buffer.push(cell);
            self.bytes += cell.len();
        }
        self.times.push([row.time, row.valid_to, row.deleted_at]);
        self.count_move(row.sender, 1);
    }

    /// For rows that go in as they came, and that count as inserted.
    pub(super) async fn write_batch(&mut self, held: &Held, stays: &BooleanArray) -> Result<()> {
        let batch = filter_record_batch(&RecordBatch::try_new(Arc::clone(&self.schema), held.columns.clone())?, stays)?;
        self.changes.inserted += batch.num_rows() as u64;
        self.count_move(held.sender, batch.num_rows() as i64);
        if batch.num_rows() == 0 { Ok(()) } else { self.writer.write(&batch).await }
    }

    pub(super) async fn flush_if_full(&mut self) -> Result<()> {
        // Nothing here waits, so this is where a cancelled load stops.
        tokio::task::coop::consume_budget().await;
        let rows = self.times.len().max(self.gone.buffer.rows.num_rows()).max(self.replaced.buffer.rows.num_rows());
        if rows >= BATCH_ROWS || self.bytes >= BATCH_BYTES { self.flush().await } else { Ok(()) }
    }

    async fn flush(&mut self) -> Result<()> {
        self.gone.flush().await?;
        self.replaced.flush().await?;
        if self.times.is_empty() {
            return Ok(());
        }
        let mut arrays = self.buffers.iter_mut().map(Buffer::take).collect::<Result<Vec<_>>>()?.concat();
        for (at, place) in self.time_places.into_iter().enumerate() {
            if let Some(place) = place {
                let times = self.times.iter().map(|times| Some(times[at]).filter(|time| *time != NO_TIME));
                arrays[place] = Arc::new(times.collect::<TimestampMicrosecondArray>().with_timezone("UTC"));
            }
        }
        if let Ok(hash) = self.schema.index_of(audit::ROW_HASH) {
            let named = self.schema.fields().iter().map(|field| field.name().as_str()).zip(&arrays);
            arrays[hash] = RowHash::of_columns(self.times.len(), named.take(self.own))?;
        }
        self.times.clear();
        self.bytes = 0;
        self.writer.write(&RecordBatch::try_new(Arc::clone(&self.schema), arrays)?).await
    }

    pub(super) async fn finish(mut self, table: &Table<'_>) -> Result<Reconciled> {
        self.flush().await?;
        let mut changes = self.changes;
        let mut unchanged =
            table.staged.receipt.rows_written.saturating_sub(changes.inserted + changes.updated + self.deleting_rows);
        if table.database.is_none() {
            changes.superseded = std::mem::take(&mut unchanged);
        }
        let mut moves = Census::default();
        for (sender, rows) in table.senders.iter().zip(self.moves) {
            moves.add(sender.load_id, sender.file.as_deref(), rows);
        }
        let new = &table.senders[..table.staged.plan.sources.len()];
        let is_lacking =
            |place: &usize| new.iter().all(|sender| !sender.is_given[*place]) && table.layout.order != Some(*place);
        let deletes = table.units.iter().zip(self.units);
        Ok(Reconciled {
            data: self.writer.finish().await?.data,
            lacking: (0..table.staged.plan.columns.len()).filter(is_lacking).collect(),
            keeps_lacking: !table.is_whole && !table.load().options.history && !self.has_returned_keys,
            key: table.layout.key.clone(),
            gone: self.gone.finish().await?,
            replaced: self.replaced.finish().await?,
            changes,
            unchanged,
            moves: Some(moves),
            tombstones: deletes
                .filter_map(|(unit, counts)| Some((unit.path.clone(), counts.deletes.finish()?)))
                .collect(),
        })
    }
}

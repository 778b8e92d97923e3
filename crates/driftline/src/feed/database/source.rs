//! A table's scan as a [`Source`]: its chunks in the types of a plan, without the rejects.

use std::collections::HashSet;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow::array::{Array, ArrayRef, Int64Array, StructArray};
use arrow::datatypes::Field;
use async_trait::async_trait;
use driftline_core::ledger::Cursor;
use driftline_core::ipc::Ipc;
use driftline_core::source::{Decoded, Offer, Profile, ReadRequest, Source, SourceColumn, Split};
use driftline_core::{Column, Error, Result, Type};
use driftline_db::{Chunk, Narrowing, Selection, Table};
use driftline_formats::{as_misfit, columns_to_decode, sift};
use driftline_values::{Misfit, convert, json_texts};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use tokio::sync::{OnceCell, OwnedSemaphorePermit};

use super::scanned::Scanned;
use super::tally::Tally;
use super::{Incremental, Opened, Reading, SharedTable};
use crate::monitor::Monitor;

#[derive(Debug)]
pub(crate) struct TableSource {
    table: Arc<dyn Table>,
    selection: Selection,
    estimated_bytes: u64,
    scan: OnceCell<(Scanned, Option<OwnedSemaphorePermit>)>,
    pub(super) decoder: Arc<Decoder>,
}

/// What the streams of all splits share.
#[derive(Debug)]
pub(super) struct Decoder {
    pub name: String,
    /// As the catalogue has them.
    columns: Vec<Column>,
    reading: Reading,
    monitor: Arc<Monitor>,
    pass: Mutex<Pass>,
}

/// One reading of the whole scan.
#[derive(Debug, Default)]
struct Pass {
    begun: HashSet<u64>,
    /// The row numbers that are left to other processes.
    rows_before: u64,
    tally: Tally,
}

impl TableSource {
    pub(super) fn new(opened: Opened, reading: Reading, monitor: Arc<Monitor>) -> Self {
        let columns = opened.columns();
        Self {
            table: opened.table,
            selection: opened.selection,
            estimated_bytes: opened.bytes,
            scan: OnceCell::new(),
            decoder: Decoder::new(opened.name, columns, reading, monitor),
        }
    }

    pub(crate) fn tally(&self) -> Tally {
        let mut tally = self.decoder.tally();
        tally.bytes += if self.is_preview() { self.estimated_bytes } else { 0 };
        tally
    }

    /// The hash of the rows read, if it was asked for.
    pub(crate) fn hash(&self) -> Option<String> {
        self.decoder.reading.hashes.then(|| format!("{:032x}", self.tally().hash))
    }

    /// Where the rows read leave the cursor, if there is one.
    pub(crate) fn cursor(&self) -> Option<Cursor> {
        let scanned = self.scan.get().map(|(scanned, _)| scanned);
        Some(self.decoder.reading.incremental.as_ref()?.end(self.tally().greatest, scanned))
    }

    pub(crate) fn warnings(&self) -> Vec<String> {
        let Decoder { name, reading, .. } = &*self.decoder;
        let Some((Scanned { scan, .. }, _)) = self.scan.get() else { return Vec::new() };
        let of_cursor = reading.incremental.as_ref().and_then(|read| read.warning(&scan.columns()[read.column].ty));
        let of_types = scan.warnings().into_iter().map(|warning| format!("{name}: {warning}"));
        of_types.chain(self.decoder.warnings()).chain(of_cursor).collect()
    }

    /// What an executor needs to read it, once it has been profiled.
    pub(crate) fn share(&self) -> Option<SharedTable> {
        let Decoder { name, columns, reading, .. } = &*self.decoder;
        let scan =
            self.scan.get()?.0.scan.share().filter(|_| !reading.incremental.iter().any(Incremental::goes_by_values))?;
        Some(SharedTable { name: name.clone(), columns: Ipc::of_columns(columns), hashes: reading.hashes, scan })
    }

    pub(crate) fn is_preview(&self) -> bool {
        self.decoder.reading.is_preview
    }

    /// The same rows with a tally of their own, for queries that may read only some of them, or some twice.
    pub(crate) fn apart(&self) -> Self {
        let Decoder { name, columns, reading, .. } = &*self.decoder;
        let since = reading.incremental.as_ref().and_then(|incremental| incremental.since.clone());
        Self {
            table: Arc::clone(&self.table),
            selection: Selection { since, ..self.selection.clone() },
            estimated_bytes: self.estimated_bytes,
            scan: OnceCell::new_with(self.scan.get().map(|(scanned, _)| (scanned.clone(), None))),
            decoder: Decoder::new(name.clone(), columns.clone(), Reading::default(), Arc::default()),
        }
    }

    /// In the types in which the database sends them. There are none until it has been profiled.
    pub(crate) fn scanned_columns(&self) -> &[Column] {
        self.scan.get().map_or(&[], |(scanned, _)| scanned.scan.columns())
    }

    /// A part of it, as of the same moment and with a tally of its own.
    pub(super) fn narrowed(&self, narrowing: &Narrowing) -> Option<Self> {
        let Decoder { name, columns, monitor, .. } = &*self.decoder;
        let (whole, _) = self.scan.get()?;
        let scanned = Scanned { scan: whole.scan.narrowed(narrowing), measured: whole.measured.clone() };
        let columns = narrowing.columns.iter().filter_map(|at| columns.get(*at)).cloned().collect();
        Some(Self {
            table: Arc::clone(&self.table),
            selection: self.selection.clone(),
            estimated_bytes: self.estimated_bytes,
            scan: OnceCell::new_with(Some((scanned, None))),
            decoder: Decoder::new(name.clone(), columns, Reading::default(), Arc::clone(monitor)),
        })
    }

    async fn begin_scan(&self) -> Result<(Scanned, Option<OwnedSemaphorePermit>)> {
        let scanned = Scanned::plan(&*self.table, &self.selection, self.decoder.reading.incremental.as_ref()).await;
        let scanned = scanned.map_err(|error| error.in_file(self.name()))?;
        let Some(lanes) = &self.decoder.reading.lanes else { return Ok((scanned, None)) };
        let wanted = scanned.scan.splits().len().clamp(lanes.least, lanes.all) as u32;
        Ok((scanned, Some(Arc::clone(&lanes.free).acquire_many_owned(wanted).await.map_err(Error::failed)?)))
    }
}

fn outline(columns: impl Iterator<Item = Column>) -> Profile {
    let offer = |column: Column| SourceColumn { header: column.name.clone(), offer: Offer::Declared(Box::new(column)) };
    Profile { columns: columns.map(offer).collect(), ..Profile::default() }
}

#[async_trait]
impl Source for TableSource {
    fn name(&self) -> &str {
        &self.decoder.name
    }

    fn discover(&self) -> Option<Profile> {
        Some(outline(self.decoder.columns.iter().cloned().map(|mut column| {
            column.annotations.untyped |= column.annotations.measured && matches!(column.ty, Type::Decimal(..) | Type::TEXT);
            column
        })))
    }

    async fn profile(&self) -> Result<Profile> {
        if self.is_preview() {
            return Ok(self.discover().unwrap_or_default());
        }
        let (Scanned { scan, .. }, _) = self.scan.get_or_try_init(|| self.begin_scan()).await?;
        let settle = |(scanned, listed): (&Column, &Column)| {
            let mut column = listed.clone();
            column.annotations.untyped = scanned.annotations.untyped;
            // Where the values keep to the declared type, it stands as declared.
            column.annotations.measured &= scanned.ty != listed.ty;
            column.ty = if scanned.annotations.untyped { &listed.ty } else { &scanned.ty }.clone();
            column
        };
        // Only reading counts the rows, so no split is ever passed over.
        let number = |(at, split): (usize, Split)| Split { first_line: at as u64, rows: 0, irregular: true, ..split };
        let splits = scan.splits().into_iter().enumerate().map(number).collect();
        Ok(Profile { splits, ..outline(scan.columns().iter().zip(&self.decoder.columns).map(settle)) })
    }

    async fn read(&self, split: &Split, request: ReadRequest) -> Result<BoxStream<'static, Result<Decoded>>> {
        let (Scanned { scan, .. }, _) = self.scan.get_or_try_init(|| self.begin_scan()).await?;
        let own = scan.splits().get(split.first_line as usize).copied();
        let own = own.ok_or_else(|| Error::failed("it has no such split").in_file(self.name()))?;
        self.decoder.begin(split.first_line);
        self.decoder.decode_all(scan.read(&own).await, request)
    }

    fn settle(&self, accounts: &[&str]) -> Result<()> {
        let mut whole = Pass::default();
        for account in accounts {
            whole.tally.add(serde_json::from_str(account).map_err(Error::failed)?);
        }
        *self.decoder.pass() = whole;
        Ok(())
    }
}

impl Decoder {
    pub(super) fn new(name: String, columns: Vec<Column>, reading: Reading, monitor: Arc<Monitor>) -> Arc<Self> {
        Arc::new(Self { name, columns, reading, monitor, pass: Mutex::default() })
    }

    pub(super) fn decode_all(
        self: &Arc<Self>,
        chunks: Result<BoxStream<'static, Result<Chunk>>>,
        request: ReadRequest,
    ) -> Result<BoxStream<'static, Result<Decoded>>> {
        let (decoder, name) = (Arc::clone(self), self.name.clone());
        let decoded = chunks.map_err(|error| error.in_file(&name))?.map(move |chunk| decoder.decode(&chunk?, &request));
        Ok(decoded.map_err(move |error| error.in_file(&name)).boxed())
    }

    pub(super) fn tally(&self) -> Tally {
        self.pass().tally.clone()
    }

    /// What became of the special values that it has met.
    pub(super) fn warnings(&self) -> Vec<String> {
        self.tally().warnings(&self.columns).map(|warning| format!("{}: {warning}", self.name)).collect()
    }

    /// Keeps the numbers of its rows apart from those of other processes, which begin with other splits.
    pub(super) fn begin_apart(&self, split: u64) {
        let mut pass = self.pass();
        if pass.tally.rows == 0 {
            pass.rows_before = split << 32;
        }
    }

    fn pass(&self) -> MutexGuard<'_, Pass> {
        self.pass.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A split that comes a second time starts another pass.
    fn begin(&self, split: u64) {
        let mut pass = self.pass();
        if !pass.begun.insert(split) {
            *pass = Pass { begun: HashSet::from([split]), ..Pass::default() };
        }
    }

    fn decode(&self, chunk: &Chunk, request: &ReadRequest) -> Result<Decoded> {
        let lines = self.count(chunk)?;
        let (mut arrays, mut misfits, mut found) = (Vec::new(), Vec::new(), Vec::new());
        for (position, reading, wanted) in columns_to_decode(request) {
            let values = &chunk.columns[position];
            // The database holds its text to its length, and its JSON to the grammar.
            let is_checked = self.columns[position].ty == reading.ty && *values.data_type() == reading.ty.to_arrow();
            let array = if is_checked { Arc::clone(values) } else { convert(values, &reading.ty, &mut found)? };
            if reading.required && array.null_count() > 0 {
                found.extend((0..array.len()).filter(|row| array.is_null(*row)).map(Misfit::null));
            }
            arrays.extend(wanted.then_some(array));
            misfits.extend(found.drain(..).map(|misfit| (reading.name.as_str(), misfit)));
        }
        let objections = request.objections(&arrays, &lines, misfits.iter().map(|(_, misfit)| misfit.row))?;
        misfits.extend(objections.iter().map(as_misfit));
        let raw_lines = if misfits.is_empty() { Vec::new() } else { self.as_json(chunk)? };
        sift(arrays, lines, misfits, |row| raw_lines[row].clone().unwrap_or_default())
    }

    /// Tallies the rows, and numbers them in the order of their arrival.
    fn count(&self, chunk: &Chunk) -> Result<Int64Array> {
        let mut tally = Tally::of(&chunk.columns, &chunk.oddities, self.reading.hashes)?;
        if let Some(incremental) = &self.reading.incremental {
            tally.greatest = incremental.greatest_of(&chunk.columns[incremental.column])?;
        }
        let (before, after) = {
            let mut pass = self.pass();
            let before = pass.rows_before + pass.tally.rows;
            pass.tally.add(tally);
            (before, pass.rows_before + pass.tally.rows)
        };
        self.monitor.rows.store(after, Ordering::Relaxed);
        Ok(Int64Array::from_iter_values((before..after).map(|row| row.cast_signed() + 1)))
    }

    fn as_json(&self, chunk: &Chunk) -> Result<Vec<Option<String>>> {
        let named = self.columns.iter().zip(&chunk.columns);
        let fields = named.map(|(column, values)| Field::new(&column.name, values.data_type().clone(), true));
        let rows: ArrayRef = Arc::new(StructArray::try_new(fields.collect(), chunk.columns.clone(), None)?);
        Ok(json_texts(&rows, &mut Vec::new())?.into_iter().collect())
    }
}

//! A table's scan as a [`Source`].

use std::sync::Arc;

use async_trait::async_trait;
use driftline_core::ledger::Cursor;
use driftline_core::source::{Decoded, Offer, Profile, ReadRequest, Source, SourceColumn, Split};
use driftline_core::{Column, Error, Result, Type, Warning};
use driftline_db::{Change, Chunk, Narrowing, Rows, Selection, Table};
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use tokio::sync::{OnceCell, OwnedSemaphorePermit};

use super::decoder::Decoder;
use super::mirror::Mirror;
use super::scanned::Scanned;
use super::tally::Tally;
use super::{OpenTable, Reading};
use crate::request::Monitor;

#[derive(Debug)]
pub struct TableSource {
    table: Arc<dyn Table>,
    selection: Selection,
    estimated_bytes: u64,
    scan: OnceCell<(Scanned, Option<OwnedSemaphorePermit>)>,
    pub(super) decoder: Arc<Decoder>,
}

impl TableSource {
    pub(super) fn new(opened: OpenTable, reading: Reading, monitor: Arc<Monitor>) -> Self {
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
        let measured = self.scanned().map(|scanned| scanned.measured.clone()).unwrap_or_default();
        if let Some(mirror) = self.mirror() {
            return Some(mirror.end(measured, matches!(self.covered(), Rows::All).then(|| self.tally().rows)));
        }
        let incremental = self.decoder.reading.incremental.as_ref()?;
        let position = self.scanned().and_then(|scanned| scanned.scan.position());
        Some(incremental.end(self.tally().greatest, position, measured))
    }

    pub(crate) fn mirror(&self) -> Option<&Mirror> {
        self.decoder.reading.mirror.as_ref()
    }

    /// What a mirror's scan has turned out to cover.
    pub(crate) fn covered(&self) -> &Rows {
        let is_part = self.scanned().is_some_and(|scanned| !scanned.is_whole);
        self.mirror().filter(|_| is_part).map_or(&Rows::All, |mirror| &mirror.rows)
    }

    /// How many rows the whole table has, as far as a mirror knows.
    pub(crate) fn known_rows(&self) -> u64 {
        self.mirror().map_or(0, |mirror| mirror.state.rows)
    }

    /// The position among the selected columns of one among all.
    pub(crate) fn selected(&self, column: usize) -> usize {
        self.selection.columns.binary_search(&column).unwrap_or_default()
    }

    /// The keys of these changes, in their order. The columns are those of the table's own key.
    pub(crate) async fn keys_of(&self, changes: &[&Change]) -> Result<BoxStream<'static, Result<Chunk>>> {
        if changes.is_empty() {
            return Ok(stream::empty().boxed());
        }
        let all = self.table.columns();
        let columns = (0..all.len()).filter(|at| all[*at].key).collect();
        let rows = Rows::Given(changes.iter().map(|change| Arc::clone(&change.values)).collect());
        let scan = self.table.scan(&Selection { columns, rows, ..Selection::default() }).await?;
        scan.read(&scan.splits()[0]).await
    }

    /// The positions among the selected columns of those of the table's own key.
    pub(crate) fn key(&self) -> Vec<usize> {
        (0..self.decoder.columns.len()).filter(|at| self.decoder.columns[*at].key).collect()
    }

    pub(crate) fn warnings(&self) -> Vec<Warning> {
        let Decoder { name, reading, .. } = &*self.decoder;
        let Some((Scanned { scan, .. }, _)) = self.scan.get() else { return Vec::new() };
        let of_cursor = reading.incremental.as_ref().and_then(|read| read.warning(&scan.columns()[read.column].ty));
        let of_types = scan.warnings().into_iter().map(|warning| warning.in_file(name));
        of_types.chain(self.decoder.warnings()).chain(of_cursor).collect()
    }

    /// `None` until it has been profiled.
    pub(super) fn scanned(&self) -> Option<&Scanned> {
        self.scan.get().map(|(scanned, _)| scanned)
    }

    pub(crate) fn is_preview(&self) -> bool {
        self.decoder.reading.is_preview
    }

    /// The same rows with a tally of their own, for queries that may read only some of them, or some twice.
    pub(crate) fn apart(&self) -> Self {
        let Decoder { name, columns, reading, .. } = &*self.decoder;
        Self {
            table: Arc::clone(&self.table),
            selection: reading.part_of(&self.selection),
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
        let scanned = Scanned { scan: whole.scan.narrowed(narrowing), ..whole.clone() };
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
        let scanned = Scanned::plan(&*self.table, &self.selection, &self.decoder.reading).await;
        let scanned = scanned.map_err(|error| error.in_file(self.name()))?;
        let Some(slots) = &self.decoder.reading.slots else { return Ok((scanned, None)) };
        let wanted = scanned.scan.splits().len().clamp(slots.least, slots.all) as u32;
        Ok((scanned, Some(Arc::clone(&slots.free).acquire_many_owned(wanted).await.map_err(Error::internal)?)))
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
            column.annotations.untyped |=
                column.annotations.measured && matches!(column.ty, Type::Decimal(..) | Type::TEXT);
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

    fn rescues_values(&self) -> bool {
        true
    }

    async fn read(&self, split: &Split, request: ReadRequest) -> Result<BoxStream<'static, Result<Decoded>>> {
        let (Scanned { scan, .. }, _) = self.scan.get_or_try_init(|| self.begin_scan()).await?;
        let own = scan.splits().get(split.first_line as usize).copied();
        let own = own.ok_or_else(|| Error::internal("it has no such split").in_file(self.name()))?;
        self.decoder.begin(split.first_line);
        let mut chunks = scan.read(&own).await;
        if let Rows::InBuckets(buckets) = self.covered().clone() {
            let position = self.selected(buckets.column);
            let within = move |chunk: Result<Chunk>| {
                let chunk = chunk?;
                let stays = buckets.contain(&chunk.columns[position])?;
                chunk.filtered(&stays)
            };
            chunks = chunks.map(|chunks| chunks.map(within).boxed());
        }
        self.decoder.decode_all(chunks, request)
    }

    fn merge_counters(&self, counters: &[&str]) -> Result<()> {
        let mut whole = Tally::default();
        for tally in counters {
            whole.add(serde_json::from_str(tally).map_err(Error::internal)?);
        }
        self.decoder.set_tally(whole);
        Ok(())
    }
}

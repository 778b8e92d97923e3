//! Brings together, by key, the load's rows and the stored rows that they concern.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::compute::{cast, filter_record_batch};
use arrow::datatypes::{DataType, Int64Type};
use driftline_core::{Column, Result, audit};
use driftline_db::{Change, Logged, Rows};
use futures::TryStreamExt;

use super::events::{ByKey, Events, Kind, NO_TIME, Row, times};
use super::logged::logged_keys;
use super::table::{Held, Table};
use super::tombstones::key_hashes;
use crate::load::keys::{Encoded, KeyFilter};
use crate::load::stored::{Batches, rows_of, stored_rows};
use crate::plan::{StoredTable, some_columns};

struct Gathered {
    events: Events,
    /// Of the load's keys, unless it concerns stored rows that have none of those.
    filter: Option<KeyFilter>,
}

pub(super) async fn sorted_events(table: &mut Table<'_>) -> Result<ByKey> {
    let memory = table.load().request.runtime.memory();
    let key: Vec<Column> = table.layout.key.iter().map(|place| table.layout.columns[*place].clone()).collect();
    let logged = if let Rows::Logged(logged) = table.covered() { Some(&**logged) } else { None };
    let keys = table.staged.receipt.rows_written + logged.map_or(0, |logged| logged.keys.len() as u64);
    let files = table.merged.target.state().tables[0].files.as_ref();
    let is_by_key = table.has_stored_rows() && table.units.iter().all(|unit| !unit.is_complete);
    let filter = is_by_key.then(|| KeyFilter::new(&key, files, keys, memory / 8)).transpose()?;
    let mut gathered = Gathered { events: Events::new(memory / 4), filter };

    for held in table.held_rows()? {
        gathered.enter_new(table, &held?, logged)?;
        tokio::task::yield_now().await;
    }
    if let Some(logged) = logged {
        gathered.enter_logged(table, &logged.deletes, Kind::LoggedDelete).await?;
        gathered.enter_logged(table, &logged.keys, Kind::Changed).await?;
    }
    if table.database.is_none() {
        gathered.enter_rejects(table).await?;
    }
    if table.has_stored_rows() {
        find_loads_apart(table).await?;
        let mut batches = gathered.stored(table).await?;
        while let Some(batch) = batches.try_next().await? {
            gathered.enter_stored(table, batch)?;
        }
    }
    gathered.events.finish()
}

/// Several database tables may be merged into one target.
async fn find_loads_apart(table: &mut Table<'_>) -> Result<()> {
    let target = table.merged.target;
    if table.database.is_none() || table.load().owns_target {
        return Ok(());
    }
    let own = &table.units[0].path;
    if target.state().ledger.entries().any(|entry| entry.file.path != *own) {
        let entries = target.target.history().await?.into_iter().flat_map(|attempt| attempt.loaded);
        table.loads_apart = entries.filter(|entry| entry.file.path != *own).map(|entry| entry.load_id).collect();
    }
    Ok(())
}

impl Gathered {
    fn encode_keys(&mut self, key: &[ArrayRef]) -> Result<Encoded> {
        let keys = Encoded::new(key)?;
        self.filter.as_mut().map(|filter| filter.observe(key, &keys)).transpose()?;
        Ok(keys)
    }

    fn enter_new(
        &mut self,
        table: &Table,
        Held { sender, columns, lines }: &Held,
        logged: Option<&Logged>,
    ) -> Result<()> {
        if table.units[table.senders[*sender].unit].is_outdated {
            return Ok(());
        }
        let layout = &table.layout;
        let plan = &table.staged.plan;
        let key = layout.key_in(columns);
        let keys = self.encode_keys(&key)?;
        let cells = layout.cells(columns)?;
        let order = layout.order.map(|place| &columns[place]);
        let moments = order.filter(|_| layout.has_timed_order()).map(times).transpose()?;
        let deletes = plan.rules.deletes.as_ref().map(|rule| {
            let inputs: Vec<ArrayRef> =
                rule.expression.places.iter().map(|place| Arc::clone(&columns[*place])).collect();
            rule.evaluate(plan.sources[*sender].name(), &inputs, lines)
        });
        let hashes = (deletes.is_some() || !table.deleted.is_empty()).then(|| key_hashes(&key)).transpose()?;
        let texts = order.filter(|_| deletes.is_some()).map(|order| cast(order, &DataType::Utf8)).transpose()?;
        for at in 0..lines.len() {
            let mut row = Row::new(keys.get(at), Kind::Put, *sender);
            row.line = lines.value(at);
            row.time = moments.as_ref().map_or(NO_TIME, |moments| moments[at]);
            row.key_hash = hashes.as_ref().map_or(0, |hashes| hashes[at]);
            row.cells = cells.iter().map(|cell| cell.get(at)).collect();
            let is_delete = deletes.as_ref().is_some_and(|marks| marks[at] == Some(true));
            // A log's versions are the first rows of their table.
            if let Some(version) = logged.and_then(|logged| logged.versions.get(row.line as usize - 1)) {
                row.kind = if is_delete { Kind::LoggedDelete } else { Kind::LoggedPut };
                row.line = version.sequence;
                row.time = if row.time == NO_TIME { version.time } else { row.time };
            } else if is_delete {
                row.kind = Kind::Delete;
                row.cells.push(
                    texts
                        .as_ref()
                        .filter(|it| it.is_valid(at))
                        .map_or("", |it| it.as_string::<i32>().value(at))
                        .as_bytes(),
                );
            }
            self.events.push(&row)?;
        }
        Ok(())
    }

    async fn enter_logged(&mut self, table: &Table<'_>, changes: &[Change], kind: Kind) -> Result<()> {
        let mut batches = logged_keys(table, &Vec::from_iter(changes)).await?;
        let mut changes = changes.iter();
        while let Some(key) = batches.try_next().await? {
            let keys = self.encode_keys(&key)?;
            for (at, change) in (0..key[0].len()).zip(&mut changes) {
                self.events.push(&Row {
                    line: change.sequence,
                    time: change.time,
                    ..Row::new(keys.get(at), kind, 0)
                })?;
            }
        }
        Ok(())
    }

    /// A snapshot does not lack a key whose row is a reject.
    async fn enter_rejects(&mut self, table: &mut Table<'_>) -> Result<()> {
        let staged = table.staged;
        for (sender, source) in staged.plan.sources.iter().enumerate() {
            let unit = table.senders[sender].unit;
            if !table.units[unit].is_complete || staged.receipt.rejected_in(source.name()) == 0 {
                continue;
            }
            let key = &table.layout.key;
            let mut batches =
                some_columns(&table.load().request.runtime, &staged.plan.only_columns_of(source, key), key)?;
            let mut rows = 0;
            while let Some(batch) = batches.try_next().await? {
                let keys = Encoded::new(&batch.columns()[..key.len()])?;
                (0..batch.num_rows())
                    .try_for_each(|at| self.events.push(&Row::new(keys.get(at), Kind::Present, sender)))?;
                rows += batch.num_rows() as u64;
            }
            table.units[unit].hides_keys |= rows < source.rows();
        }
        Ok(())
    }

    /// Without the files that can hold none of the rows that the load concerns.
    async fn stored(&mut self, table: &Table<'_>) -> Result<Batches> {
        let runtime = &table.load().request.runtime;
        let columns = &table.layout.columns;
        let Some(mut stored) = StoredTable::of(&table.merged.target.state().tables[0]) else {
            return stored_rows(runtime, table.merged.target, 0, columns).await;
        };
        let mut is_wanted = vec![true; stored.files.live.len()];
        if let Some(filter) = &self.filter {
            let ruled_out = filter.ruled_out();
            is_wanted = (0..is_wanted.len()).map(|file| !ruled_out.contains(file as u64)).collect();
        } else if let (Rows::InBuckets(buckets), Some(place)) = (table.covered(), bucket_column(table))
            && let Some(bounds) = stored.files.statistics().bounds(&columns[place])
        {
            is_wanted = buckets.may_lie_within(&bounds.least, &bounds.greatest)?;
        }
        let mut is_wanted = is_wanted.into_iter();
        stored.files.live.retain(|_| is_wanted.next().unwrap_or(true));
        rows_of(runtime, stored, columns)
    }

    fn enter_stored(&mut self, table: &mut Table, mut batch: RecordBatch) -> Result<()> {
        if let Some(filter) = &self.filter {
            let keys = Encoded::new(&table.layout.key_in(batch.columns()))?;
            let is_concerned = (0..batch.num_rows()).map(|row| filter.may_be_staged(keys.get(row)));
            batch = filter_record_batch(&batch, &BooleanArray::new(is_concerned.collect(), None))?;
        } else if let (Rows::InBuckets(buckets), Some(place)) = (table.covered(), bucket_column(table)) {
            batch = filter_record_batch(&batch, &buckets.contain(batch.column(place))?)?;
        }
        if batch.num_rows() == 0 {
            return Ok(());
        }
        let senders = table.senders_of(&batch);
        let keys = Encoded::new(&table.layout.key_in(batch.columns()))?;
        let cells = table.layout.cells(batch.columns())?;
        let times_in = |name| {
            table.audit_place(name).map_or(Ok(vec![NO_TIME; batch.num_rows()]), |place| times(batch.column(place)))
        };
        let [starts, ends, deletes] =
            [times_in(audit::VALID_FROM)?, times_in(audit::VALID_TO)?, times_in(audit::DELETED_AT)?];
        // A row from before the history began has no start of its own.
        let order = table.layout.order.filter(|_| table.load().options.history && table.layout.has_timed_order());
        let own_times = order.map(|place| times(batch.column(place))).transpose()?;
        let lines = batch.column_by_name(audit::SOURCE_ROW).map(|lines| lines.as_primitive::<Int64Type>());
        for (at, sender) in senders.into_iter().enumerate() {
            let Some(sender) = sender else { continue };
            let row = Row {
                line: lines.filter(|lines| lines.is_valid(at)).map_or(0, |lines| lines.value(at)),
                time: own_times.as_ref().filter(|_| starts[at] == NO_TIME).map_or(starts[at], |times| times[at]),
                valid_to: ends[at],
                deleted_at: deletes[at],
                cells: cells.iter().map(|cell| cell.get(at)).collect(),
                ..Row::new(keys.get(at), Kind::Stored, sender)
            };
            table.live_rows += u64::from(row.is_current());
            self.events.push(&row)?;
        }
        Ok(())
    }
}

/// The position in the table of the column that decides a mirror's buckets.
fn bucket_column(table: &Table) -> Option<usize> {
    let Rows::InBuckets(buckets) = table.covered() else { return None };
    table.staged.plan.sources[0].places[table.database?.selected(buckets.column)]
}

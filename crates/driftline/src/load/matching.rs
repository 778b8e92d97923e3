//! Sorts a load's rows together with the stored ones that have the same values in some columns. It reads the sources, and
//! so serves before anything is staged, and for any kind of target.

use std::collections::HashMap;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::Int64Type;
use driftline_core::target::{Mode, TableState};
use driftline_core::{Column, Result, audit};
use futures::TryStreamExt;

use super::keys::{Encoded, Entry, KeyFilter, Origin, Place, Sorted, Sorter};
use super::retired::Retired;
use super::spec::Load;
use super::stored::{Batches, current_rows, endings, rows_of, stored_rows};
use super::transaction::Transaction;
use crate::input::database::position_of;
use crate::plan::{StoredTable, TablePlan, some_columns};

/// What the filter is made for where the rows have not been counted, as a database's have not.
const UNCOUNTED_ROWS: u64 = 1 << 22;

pub(super) struct Matching<'a> {
    pub load: &'a Load,
    pub target: &'a Transaction,
    pub index: usize,
    pub plan: &'a TablePlan,
    pub retired: &'a Retired,
}

impl Matching<'_> {
    pub(super) fn state(&self) -> &TableState {
        &self.target.state().tables[self.index]
    }

    pub(super) fn keeps_stored_rows(&self) -> bool {
        self.state().has_rows && !self.load.replaces(self.target.state())
    }

    /// The positions of the columns by which the load merges or replaces rows, if it does.
    pub(super) fn key(&self) -> Vec<usize> {
        let state = self.target.state();
        if !self.load.options.replace_by.is_empty() {
            return self
                .load
                .options
                .replace_by
                .iter()
                .filter_map(|name| position_of(name, &self.plan.columns))
                .collect();
        }
        let merges = (self.load.mode() == Mode::Merge && !self.load.replaces(state)) || self.load.is_reconciled(state);
        (0..self.plan.columns.len()).filter(|place| merges && self.plan.columns[*place].key).collect()
    }

    /// An entry's key is of the columns `by`, and its value of those `carried`. A new row's place is its source and its
    /// line. Rows with a null in `by` are left out, as are most stored rows that match none. `plan` is the table's own, or
    /// differs only in its defaults.
    pub(super) async fn entries(&self, plan: &TablePlan, by: &[usize], carried: &[usize]) -> Result<Sorted> {
        let runtime = &self.load.request.runtime;
        let memory = runtime.memory();
        // No column is read twice.
        let carried = carried.iter().filter(|place| !by.contains(place));
        let places: Vec<usize> = by.iter().chain(carried).copied().collect();
        let columns: Vec<Column> = places.iter().map(|place| plan.columns[*place].clone()).collect();
        let sought = match plan.sources.iter().map(|source| source.rows()).sum::<u64>() {
            _ if !self.keeps_stored_rows() => 0,
            0 => UNCOUNTED_ROWS,
            counted => counted,
        };
        let files = self.state().files.as_ref();
        let mut gathered = Gathered {
            width: by.len(),
            end: places.len(),
            filter: KeyFilter::new(&columns[..by.len()], files, sought, memory / 8)?,
            sorter: Sorter::new(memory / 4),
        };

        let positions: HashMap<&str, usize> = plan.sources.iter().map(|source| source.name()).zip(0..).collect();
        let mut new = some_columns(runtime, plan, &places)?;
        while let Some(batch) = new.try_next().await? {
            gathered.enter_new(&batch, &positions)?;
        }
        drop(new);
        if self.keeps_stored_rows() {
            let mut stored = self.stored(columns, &gathered.filter).await?;
            while let Some(batch) = stored.try_next().await? {
                gathered.enter_stored(&batch, self.retired)?;
            }
        }
        gathered.sorter.finish()
    }

    async fn stored(&self, mut columns: Vec<Column>, filter: &KeyFilter) -> Result<Batches> {
        let runtime = &self.load.request.runtime;
        if !self.retired.is_empty() {
            columns.extend([audit::LOAD_ID, audit::SOURCE_FILE].map(audit::column));
        }
        let endings = endings(self.target, self.index);
        columns.extend_from_slice(&endings);
        let Some(mut table) = StoredTable::of(self.state()) else {
            return Ok(current_rows(stored_rows(runtime, self.target, self.index, &columns).await?, endings.len()));
        };
        let ruled_out = filter.ruled_out();
        let mut positions = 0..;
        table.files.live.retain(|_| positions.next().is_some_and(|file| !ruled_out.contains(file)));
        Ok(current_rows(rows_of(runtime, table, &columns)?, endings.len()))
    }
}

struct Gathered {
    /// Where a batch's key ends, and where its value does.
    width: usize,
    end: usize,
    filter: KeyFilter,
    sorter: Sorter,
}

impl Gathered {
    fn enter_new(&mut self, batch: &RecordBatch, positions: &HashMap<&str, usize>) -> Result<()> {
        let key = &batch.columns()[..self.width];
        let keys = Encoded::new(key)?;
        let values = Encoded::new(&batch.columns()[self.width..self.end])?;
        let files = batch.column(self.end).as_string::<i32>();
        let lines = batch.column(self.end + 1).as_primitive::<Int64Type>();
        self.filter.observe(key, &keys)?;
        for row in whole_rows(key) {
            let file = positions.get(files.value(row)).copied().unwrap_or_default();
            let place = Place { file, row: lines.value(row).cast_unsigned() };
            entry(keys.get(row), Origin::Staged, place, values.get(row)).push_to(&mut self.sorter)?;
        }
        Ok(())
    }

    fn enter_stored(&mut self, batch: &RecordBatch, retired: &Retired) -> Result<()> {
        let key = &batch.columns()[..self.width];
        let keys = Encoded::new(key)?;
        let values = Encoded::new(&batch.columns()[self.width..self.end])?;
        let is_retired = retired.rows_of(batch);
        for row in whole_rows(key).filter(|row| self.filter.may_be_staged(keys.get(*row))) {
            let origin = if is_retired(row) { Origin::Retired } else { Origin::Stored };
            entry(keys.get(row), origin, Place { file: 0, row: 0 }, values.get(row)).push_to(&mut self.sorter)?;
        }
        Ok(())
    }
}

fn whole_rows(key: &[ArrayRef]) -> impl Iterator<Item = usize> {
    (0..key[0].len()).filter(move |row| key.iter().all(|values| values.is_valid(*row)))
}

fn entry<'a>(key: &'a [u8], origin: Origin, place: Place, value: &'a [u8]) -> Entry<'a> {
    Entry { key, origin, arrival: &[], place, shape: 0, value }
}

//! For each of some keys, the row that wins so far, and the values that the key has in some columns.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, UInt32Array};
use arrow::compute::{interleave, take};
use arrow::datatypes::Int64Type;
use driftline_core::{Result, audit};

use super::ranks::Ranks;
use crate::plan::{Encoded, MergeColumns, RowKeys, StandingRows};

/// A batch with some of the table's columns first, and then any audit columns.
pub(super) struct Rows<'a> {
    pub batch: &'a RecordBatch,
    /// The positions of those first columns among the table's. `None` if it has them all.
    places: Option<&'a [usize]>,
}

impl<'a> Rows<'a> {
    pub(super) fn of_table(batch: &'a RecordBatch) -> Self {
        Self { batch, places: None }
    }

    pub(super) fn of_places(batch: &'a RecordBatch, places: &'a [usize]) -> Self {
        Self { batch, places: Some(places) }
    }

    fn column(&self, place: usize) -> ArrayRef {
        let position = self.places.and_then(|places| places.iter().position(|own| *own == place));
        Arc::clone(self.batch.column(position.unwrap_or(place)))
    }

    pub(super) fn keys(&self, columns: &MergeColumns) -> Result<RowKeys> {
        columns.encode(|place| self.column(place))
    }

    /// For each stored row, its rank and its line, unless it is retired.
    pub(super) fn origins(&self, ranks: &Ranks) -> Vec<Option<(u32, i64)>> {
        let numbers = |name| self.batch.column_by_name(name).and_then(|values| values.as_primitive_opt::<Int64Type>());
        let [loads, lines] = [audit::LOAD_ID, audit::SOURCE_ROW].map(numbers);
        let files = self.batch.column_by_name(audit::SOURCE_FILE).and_then(|files| files.as_string_opt::<i32>());
        let origin = |row: usize| {
            let [load_id, line] =
                [loads, lines].map(|values| values.filter(|it| it.is_valid(row)).map(|it| it.value(row)));
            let file = files.filter(|files| files.is_valid(row)).map(|files| files.value(row));
            Some((ranks.of_stored(load_id, file)?, line.unwrap_or(0)))
        };
        (0..self.batch.num_rows()).map(origin).collect()
    }
}

/// A kept batch, and a row of it.
pub(super) type Cell = (usize, usize);

struct Leader {
    order: Encoded,
    /// Its rank and its line.
    origin: (u32, i64),
    /// One for each of [`Leaders::places`].
    cells: Box<[Cell]>,
}

pub(super) struct Leaders {
    /// The positions of the columns whose values are kept.
    places: Vec<usize>,
    /// For each of those, its values in each kept batch.
    values: Vec<Vec<ArrayRef>>,
    batches: usize,
    by_key: HashMap<Encoded, Leader>,
}

impl Leaders {
    pub(super) fn new(places: Vec<usize>) -> Self {
        Self { values: vec![Vec::new(); places.len()], places, batches: 0, by_key: HashMap::new() }
    }

    /// The columns that a row needs to be offered.
    pub(super) fn places_with(&self, columns: &MergeColumns) -> Vec<usize> {
        let mut places: Vec<usize> = columns.places().chain(self.places.iter().copied()).collect();
        places.sort_unstable();
        places.dedup();
        places
    }

    /// Keeps the values of some rows as a batch, and gives its number.
    pub(super) fn keep(&mut self, rows: &Rows, picked: &[usize]) -> Result<usize> {
        let picked = UInt32Array::from_iter_values(picked.iter().map(|row| *row as u32));
        for (place, values) in self.places.iter().zip(&mut self.values) {
            values.push(take(&rows.column(*place), &picked, None)?);
        }
        self.batches += 1;
        Ok(self.batches - 1)
    }

    /// Says whether the row wins. It then gives the columns that it has, and those in which its key has no value yet.
    /// With no `is_given`, it has them all.
    pub(super) fn offer(
        &mut self,
        key: &[u8],
        order: &[u8],
        origin: (u32, i64),
        cell: Cell,
        is_given: &[bool],
    ) -> bool {
        let Some(leader) = self.by_key.get_mut(key) else {
            self.by_key.insert(
                key.into(),
                Leader { order: order.into(), origin, cells: vec![cell; self.places.len()].into() },
            );
            return true;
        };
        if (order, origin) < (&leader.order, leader.origin) {
            return false;
        }
        leader.order = order.into();
        leader.origin = origin;
        for ((known, place), values) in leader.cells.iter_mut().zip(&self.places).zip(&self.values) {
            if is_given.get(*place).is_none_or(|is_given| *is_given) || values[known.0].is_null(known.1) {
                *known = cell;
            }
        }
        true
    }

    /// Offers those of some stored rows that are wanted and not retired.
    pub(super) fn offer_standing(
        &mut self,
        rows: &Rows,
        columns: &MergeColumns,
        ranks: &Ranks,
        is_wanted: impl Fn(&[u8]) -> bool,
    ) -> Result<()> {
        let keys = rows.keys(columns)?;
        let origins = rows.origins(ranks);
        let picked: Vec<usize> =
            (0..origins.len()).filter(|row| origins[*row].is_some() && is_wanted(keys.key(*row))).collect();
        if !picked.is_empty() {
            let batch = self.keep(rows, &picked)?;
            for (at, row) in picked.into_iter().enumerate() {
                self.offer(keys.key(row), keys.order(row), origins[row].unwrap_or_default(), (batch, at), &[]);
            }
        }
        Ok(())
    }

    pub(super) fn rank_of(&self, key: &[u8]) -> Option<u32> {
        Some(self.by_key.get(key)?.origin.0)
    }

    /// In order of key.
    pub(super) fn keys(&self) -> Vec<Encoded> {
        let mut keys: Vec<Encoded> = self.by_key.keys().cloned().collect();
        keys.sort_unstable();
        keys
    }

    /// The values that these keys have in a kept column. There is at least one key, and each has a leader.
    pub(super) fn values_of(&self, keys: &[Encoded], place: usize) -> Result<ArrayRef> {
        let position = self.places.iter().position(|own| *own == place).unwrap_or_default();
        let cells: Vec<Cell> = keys.iter().map(|key| self.by_key[key].cells[position]).collect();
        Ok(interleave(&self.values[position].iter().map(AsRef::as_ref).collect::<Vec<_>>(), &cells)?)
    }

    /// What a source of this rank, which has these keys and lacks these columns, must know of their leaders.
    pub(super) fn for_scan<'k>(
        &self,
        columns: &Arc<MergeColumns>,
        keys: impl Iterator<Item = &'k Encoded>,
        rank: u32,
        lacking: &[usize],
        writes_kept: bool,
    ) -> Result<StandingRows> {
        let keys: Vec<Encoded> = keys.filter(|key| self.by_key.contains_key(*key)).cloned().collect();
        let threshold = |key: &Encoded| {
            let Leader { order, origin: (other, line), .. } = &self.by_key[key];
            let least_line = match other.cmp(&rank) {
                std::cmp::Ordering::Less => i64::MIN,
                std::cmp::Ordering::Equal => *line,
                std::cmp::Ordering::Greater => i64::MAX,
            };
            (key.clone(), (order.clone(), least_line))
        };
        let thresholds = keys.iter().map(threshold).collect();
        let with_values = lacking.iter().filter(|_| !keys.is_empty());
        let kept: Vec<_> =
            with_values.map(|place| Ok((*place, self.values_of(&keys, *place)?))).collect::<Result<_>>()?;
        let positions = if kept.is_empty() { HashMap::new() } else { keys.into_iter().zip(0..).collect() };
        let written = if writes_kept { lacking.to_vec() } else { Vec::new() };
        Ok(StandingRows { columns: Arc::clone(columns), thresholds, kept, positions, written })
    }
}

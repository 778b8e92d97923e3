//! What reading a table has found.

use std::collections::BTreeMap;

use arrow::array::ArrayRef;
use arrow::row::{RowConverter, SortField};
use driftline_core::{Column, Result, Warning, WarningCode};
use driftline_db::{Replacement, SpecialValue};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::cursor::Watermark;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub rows: u64,
    pub bytes: u64,
    /// Some value has a text for `_rescued`.
    pub has_rescued: bool,
    /// The sum of the rows' hashes, which their order does not change.
    pub(super) hash: u128,
    #[serde(skip)]
    pub(super) greatest: Option<Watermark>,
    /// By column, and by what became of them.
    special_values: BTreeMap<usize, BTreeMap<String, u64>>,
}

impl Tally {
    pub(super) fn of(columns: &[ArrayRef], special_values: &[SpecialValue], hashes: bool) -> Result<Self> {
        let mut tally = Self { rows: columns.first().map_or(0, |column| column.len() as u64), ..Self::default() };
        for column in columns {
            tally.bytes += column.to_data().get_slice_memory_size()? as u64;
        }
        for SpecialValue { column, what, replacement, count } in special_values {
            let replacement = if let Replacement::StandIn(value) = replacement { value } else { "null" };
            tally.count(*column, format!("{what} became {replacement}"), *count);
        }
        if hashes {
            let fields = columns.iter().map(|column| SortField::new(column.data_type().clone())).collect();
            let rows = RowConverter::new(fields)?.convert_columns(columns)?;
            tally.hash = rows.iter().map(|row| xxh3_128(row.as_ref())).fold(0, u128::wrapping_add);
        }
        Ok(tally)
    }

    pub(super) fn add(&mut self, other: Self) {
        self.rows += other.rows;
        self.bytes += other.bytes;
        self.has_rescued |= other.has_rescued;
        self.hash = self.hash.wrapping_add(other.hash);
        self.greatest = self.greatest.max(other.greatest);
        for (column, changes) in other.special_values {
            changes.into_iter().for_each(|(change, count)| self.count(column, change, count));
        }
    }

    fn count(&mut self, column: usize, change: String, count: u64) {
        *self.special_values.entry(column).or_default().entry(change).or_default() += count;
    }

    pub(super) fn warnings(&self, columns: &[Column]) -> Vec<Warning> {
        let mut warnings = Vec::new();
        for (column, changes) in &self.special_values {
            for (change, count) in changes {
                let text = format!("column `{}`: {count} value(s) {change}", columns[*column].name);
                warnings.push(Warning::new(WarningCode::ValuesReplaced, text));
            }
        }
        warnings
    }
}

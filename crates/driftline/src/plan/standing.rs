//! What a merge's rows must know, as they are scanned, of the rows that their keys have already.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, Scalar, UInt32Array};
use arrow::compute::kernels::zip::zip;
use arrow::compute::{is_null, take};
use arrow::row::{RowConverter, Rows, SortField};
use driftline_core::Result;

use super::convert::convert_exactly;

/// A key, or a value of `merge_order`, as bytes that compare as the values do. Null is the least.
pub(crate) type Encoded = Box<[u8]>;

/// The columns that rows are matched and ordered by, each with its position and its default.
#[derive(Clone, Debug)]
pub(crate) struct MergeColumns {
    pub key: Vec<(usize, Option<ArrayRef>)>,
    pub order: Option<(usize, Option<ArrayRef>)>,
}

#[derive(Debug)]
pub(crate) struct StandingRows {
    pub columns: Arc<MergeColumns>,
    /// For each key, the least `merge_order` and line with which a row does not lose.
    pub thresholds: HashMap<Encoded, (Encoded, i64)>,
    /// The positions of columns that the source lacks, each with the values that keys have in it.
    pub kept: Vec<(usize, ArrayRef)>,
    /// Each key's position in those.
    pub positions: HashMap<Encoded, u32>,
    /// The positions of the columns that the rows are written with, and do not only show to the rules.
    pub written: Vec<usize>,
}

/// The keys and the orders of some rows.
pub(crate) struct RowKeys {
    keys: Rows,
    orders: Option<Rows>,
}

impl RowKeys {
    pub(crate) fn key(&self, row: usize) -> &[u8] {
        self.keys.row(row).data()
    }

    pub(crate) fn order(&self, row: usize) -> &[u8] {
        self.orders.as_ref().map_or(&[], |orders| orders.row(row).data())
    }
}

impl MergeColumns {
    pub(crate) fn places(&self) -> impl Iterator<Item = usize> {
        self.key.iter().chain(&self.order).map(|(place, _)| *place)
    }

    /// `column` gives the values at a position.
    pub(crate) fn encode(&self, column: impl Fn(usize) -> ArrayRef) -> Result<RowKeys> {
        let filled = |(place, default): &(usize, Option<ArrayRef>)| -> Result<ArrayRef> {
            let values = column(*place);
            let Some(default) = default.as_ref().filter(|_| values.null_count() > 0) else { return Ok(values) };
            let default = convert_exactly(default, &driftline_core::Type::from_arrow(values.data_type()))?;
            Ok(zip(&is_null(&values)?, &Scalar::new(default), &values)?)
        };
        let keys = encode(&self.key.iter().map(filled).collect::<Result<Vec<_>>>()?)?;
        Ok(RowKeys { keys, orders: self.order.as_ref().map(|order| encode(&[filled(order)?])).transpose()? })
    }
}

fn encode(arrays: &[ArrayRef]) -> Result<Rows> {
    let fields = arrays.iter().map(|array| SortField::new(array.data_type().clone())).collect();
    Ok(RowConverter::new(fields)?.convert_columns(arrays)?)
}

impl StandingRows {
    /// For each of these rows, the values that its key has in the columns that it lacks.
    pub(super) fn kept_values(&self, keys: &RowKeys, rows: usize) -> Result<Vec<(usize, ArrayRef)>> {
        let positions: UInt32Array = (0..rows).map(|row| self.positions.get(keys.key(row)).copied()).collect();
        self.kept.iter().map(|(place, values)| Ok((*place, take(values, &positions, None)?))).collect()
    }

    pub(super) fn losers(&self, keys: &RowKeys, lines: &Int64Array) -> Vec<usize> {
        let loses = |row: &usize| {
            let threshold = self.thresholds.get(keys.key(*row));
            threshold.is_some_and(|(order, line)| (keys.order(*row), lines.value(*row)) < (order, *line))
        };
        (0..lines.len()).filter(loses).collect()
    }
}

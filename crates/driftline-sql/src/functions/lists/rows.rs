//! What the kernels of lists share: reading each row's list, and making new lists of their items.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array, UInt32Builder, new_null_array};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{concat, take};
use arrow::datatypes::{DataType, Int64Type};
use arrow::row::{RowConverter, Rows, SortField};

use crate::value::Value;
use crate::value::arrays::{items_of, list_array};
use crate::value::cast::coerce;
use crate::value::compare::{NULLS_LAST, keys_of};
use crate::value::rows::check_length;
use crate::value::types::{INTEGER, item_of, list_of};
use crate::{Fault, Result};

/// In the lists that one function makes for a batch of rows.
const MOST_ITEMS: usize = 100_000_000;

pub(super) fn is_list(value: &Value) -> bool {
    item_of(&value.ty).is_some()
}

/// A null without a type counts as a list.
pub(super) fn as_list(value: &Value) -> Option<Value> {
    if value.ty.is_null() {
        return Value::null_of(&list_of(DataType::Null)).ok();
    }
    is_list(value).then(|| value.clone())
}

pub(super) fn item_type(list: &Value) -> DataType {
    item_of(&list.ty).cloned().unwrap_or(DataType::Null)
}

pub(super) fn is_whole(ty: &DataType) -> bool {
    ty.is_integer() || matches!(ty, DataType::Null | DataType::Decimal128(_, 0))
}

pub(super) fn as_integer(value: &Value) -> Option<Value> {
    coerce(value.clone(), &INTEGER).ok().filter(|_| is_whole(&value.ty))
}

/// A constant has one value, which stands for all rows.
pub(super) fn row_in(values: &dyn Array, row: usize) -> usize {
    if values.len() == 1 { 0 } else { row }
}

pub(super) fn integer_at(values: &ArrayRef, row: usize) -> Option<i64> {
    let integers = values.as_primitive::<Int64Type>();
    let row = row_in(integers, row);
    integers.is_valid(row).then(|| integers.value(row))
}

/// The lists of one argument.
pub(super) struct Lists {
    pub items: ArrayRef,
    offsets: OffsetBuffer<i32>,
    nulls: Option<NullBuffer>,
    item_nulls: Option<NullBuffer>,
}

impl Lists {
    pub(super) fn of(values: &ArrayRef) -> Result<Self> {
        let (offsets, items) = items_of(values.as_list())?;
        Ok(Self { item_nulls: items.logical_nulls(), items, offsets, nulls: values.nulls().cloned() })
    }

    /// Where the row's items are among all. `None` if its list is null.
    pub(super) fn span(&self, row: usize) -> Option<Range<usize>> {
        let row = if self.is_constant() { 0 } else { row };
        let is_valid = self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
        is_valid.then(|| self.offsets[row] as usize..self.offsets[row + 1] as usize)
    }

    pub(super) fn is_constant(&self) -> bool {
        self.offsets.len() == 2
    }

    pub(super) fn has_value(&self, item: usize) -> bool {
        self.item_nulls.as_ref().is_none_or(|nulls| nulls.is_valid(item))
    }
}

/// Bytes that are equal, and in order, where the values are.
pub(super) fn keys(values: &ArrayRef) -> Result<Rows> {
    let keys = keys_of(values)?;
    let converter = RowConverter::new(vec![SortField::new_with_options(keys.data_type().clone(), NULLS_LAST)])?;
    Ok(converter.convert_columns(&[keys])?)
}

/// One array of them all, and where each begins in it.
pub(super) fn pooled<'a>(arrays: impl IntoIterator<Item = &'a ArrayRef>) -> Result<(ArrayRef, Vec<usize>)> {
    let arrays: Vec<&dyn Array> = arrays.into_iter().map(AsRef::as_ref).collect();
    let starts = arrays.iter().scan(0, |next, array| Some(std::mem::replace(next, *next + array.len())));
    Ok((concat(&arrays)?, starts.collect()))
}

pub(super) fn check_count(count: usize) -> Result<()> {
    if count <= MOST_ITEMS {
        return Ok(());
    }
    Err(Fault::failed(format!("the lists of a batch of rows are past the limit of {MOST_ITEMS} items"))
        .with_hint("make shorter ones; range(n) in FROM gives any number of rows"))
}

/// A list for each row, of the items at the positions that `pick` gives for it. `None` is a null, at either level.
pub(super) fn picked<Positions: IntoIterator<Item = Option<usize>>>(
    items: &ArrayRef,
    rows: usize,
    mut pick: impl FnMut(usize) -> Result<Option<Positions>>,
) -> Result<ArrayRef> {
    let mut positions = UInt32Builder::new();
    let mut lengths = Vec::with_capacity(rows);
    for row in 0..rows {
        let before = positions.values_slice().len();
        let Some(of_row) = pick(row)?.map(IntoIterator::into_iter) else {
            lengths.push(None);
            continue;
        };
        check_count(before.saturating_add(of_row.size_hint().0))?;
        positions.extend(of_row.map(|position| position.map(|position| position as u32)));
        lengths.push(Some(positions.values_slice().len() - before));
    }
    take_lists(items, positions.finish(), &lengths)
}

fn take_lists(items: &ArrayRef, positions: UInt32Array, lengths: &[Option<usize>]) -> Result<ArrayRef> {
    check_count(positions.len())?;
    if items.is_empty() {
        return lists_of(lengths, new_null_array(items.data_type(), positions.len()));
    }
    if items.data_type().primitive_width().is_none() && positions.len() > items.len() {
        let bytes_per_item = items.to_data().get_slice_memory_size()? / items.len();
        check_length(bytes_per_item.saturating_mul(positions.len()))?;
    }
    lists_of(lengths, take(items, &positions, None)?)
}

/// A list without a length is null.
pub(super) fn lists_of(lengths: &[Option<usize>], items: ArrayRef) -> Result<ArrayRef> {
    let offsets = OffsetBuffer::from_lengths(lengths.iter().map(|length| length.unwrap_or(0)));
    list_array(offsets, items, Some(lengths.iter().map(Option::is_some).collect()))
}

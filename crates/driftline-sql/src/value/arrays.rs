//! Taking lists and structs apart, and putting them together.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int32Array, ListArray, StructArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{concat, is_null, nullif, take};
use arrow::datatypes::{DataType, Field};
use datafusion::common::ScalarValue;

use crate::Result;

/// Just the items of these lists, and where each list begins among them. Arrow may keep others beside them.
pub(crate) fn items_of(lists: &ListArray) -> Result<(OffsetBuffer<i32>, ArrayRef)> {
    let lengths = (0..lists.len()).map(|row| if lists.is_valid(row) { lists.value_length(row) as usize } else { 0 });
    let offsets = OffsetBuffer::<i32>::from_lengths(lengths);
    let count = offsets[lists.len()];
    let first = lists.offsets()[0];
    if lists.offsets()[lists.len()] - first == count {
        return Ok((offsets, lists.values().slice(first as usize, count as usize)));
    }
    let rows = (0..lists.len()).filter(|row| lists.is_valid(*row));
    let positions: Int32Array = rows.flat_map(|row| lists.offsets()[row]..lists.offsets()[row + 1]).collect();
    Ok((offsets, take(lists.values(), &positions, None)?))
}

/// Lists of the type that [`super::types::list_of`] gives.
pub(crate) fn list_array(offsets: OffsetBuffer<i32>, items: ArrayRef, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    let item = Field::new("element", items.data_type().clone(), true);
    Ok(Arc::new(ListArray::try_new(item.into(), offsets, items, nulls)?))
}

/// A field's values, which are null wherever the struct is.
pub(crate) fn field_of(structs: &StructArray, position: usize) -> Result<ArrayRef> {
    let values = structs.column(position);
    if structs.null_count() == 0 || values.data_type().is_null() {
        return Ok(Arc::clone(values));
    }
    Ok(nullif(values, &is_null(structs)?)?)
}

/// Values of one type, of which there is at least one.
pub(crate) fn array_of(values: &[ScalarValue]) -> Result<ArrayRef> {
    // `ScalarValue::iter_to_array` would be compiled here for all of Arrow's types. `new_list` is not, but it may panic.
    let ty = values.first().map_or(DataType::Null, ScalarValue::data_type);
    if !ty.is_nested() && values.iter().all(|value| value.data_type() == ty) {
        return Ok(Arc::clone(ScalarValue::new_list(values, &ty, true).values()));
    }
    let arrays = values.iter().map(ScalarValue::to_array).collect::<Result<Vec<_>, _>>()?;
    Ok(concat(&arrays.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
}

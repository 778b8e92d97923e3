//! Functions that collect a group's values, or count each of them.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Float64Array, Int64Array, MapArray, StringArray, StructArray, UInt32Array,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{sort_to_indices, take};
use arrow::datatypes::{DataType, Field};

use super::gathered::comparable_rows;
use super::{Entry, Request};
use crate::value::Value;
use crate::value::arrays::list_array;
use crate::value::cast::cast;
use crate::value::compare::order_keys_of;
use crate::value::conditions::coalesce;
use crate::value::rows::check_length;
use crate::value::types::{FLOAT, INTEGER, TEXT, concrete, list_of};
use crate::{Fault, Result};

pub(super) const ENTRIES: &[Entry] = &[
    ("list(value)", &["array_agg"], list),
    ("string_agg(value[, separator])", &["group_concat", "listagg"], joined),
    ("mode(value)", &[], mode),
    ("histogram(value)", &[], histogram),
    ("entropy(value)", &[], entropy),
];

/// Of the gathering aggregations, by their names.
pub(super) fn follows_row_order(name: &str) -> bool {
    ["list", "string_agg", "mode", "first", "last", "nth"].contains(&name.split(' ').next().unwrap_or(name))
}

fn list(request: &mut Request) -> Result<Option<Value>> {
    let Some(value) = request.only() else { return Ok(None) };
    if request.ignores_nulls {
        request.skip_nulls_of(&value);
    }
    let whole = |columns: &[ArrayRef], _: &_| {
        list_array(OffsetBuffer::from_lengths([columns[0].len()]), Arc::clone(&columns[0]), None)
    };
    Ok(Some(request.gathered("list", vec![value.clone()], list_of(value.ty.clone()), whole)?.taken_from([&value])))
}

fn joined(request: &mut Request) -> Result<Option<Value>> {
    let (value, separator) = match &request.arguments[..] {
        [value] => (value.clone(), ",".to_owned()),
        [value, separator] => {
            let separator =
                separator.constant_text().ok_or_else(|| Fault::unsupported("the separator must be constant text"))?;
            (value.clone(), separator.to_owned())
        }
        _ => return Ok(None),
    };
    request.skip_nulls_of(&value);
    let name = format!("string_agg {separator}");
    let join = move |columns: &[ArrayRef], _: &_| {
        let text = columns[0].as_string::<i32>().iter().flatten().collect::<Vec<_>>().join(&separator);
        check_length(text.len())?;
        Ok(Arc::new(StringArray::from(vec![text])) as ArrayRef)
    };
    request.gathered(&name, vec![cast(value, &TEXT)?], TEXT, join).map(Some)
}

/// For each distinct value, in the order of rows, its first row and its count.
fn tally(values: &ArrayRef) -> Result<Vec<(u32, i64)>> {
    let rows = comparable_rows(std::slice::from_ref(values))?;
    let mut tally: Vec<(u32, i64)> = Vec::new();
    let mut positions = HashMap::new();
    for (row, key) in rows.iter().enumerate() {
        let position = *positions.entry(key).or_insert_with(|| {
            tally.push((row as u32, 0));
            tally.len() - 1
        });
        tally[position].1 += 1;
    }
    Ok(tally)
}

fn mode(request: &mut Request) -> Result<Option<Value>> {
    let Some(value) = request.only() else { return Ok(None) };
    request.skip_nulls_of(&value);
    let commonest = |columns: &[ArrayRef], _: &_| {
        let first = tally(&columns[0])?.into_iter().min_by_key(|(_, count)| -count).map_or(0, |(row, _)| row);
        Ok(columns[0].slice(first as usize, 1))
    };
    Ok(Some(request.gathered("mode", vec![value.clone()], value.ty.clone(), commonest)?.taken_from([&value])))
}

fn histogram(request: &mut Request) -> Result<Option<Value>> {
    let Some(value) = request.only() else { return Ok(None) };
    request.skip_nulls_of(&value);
    let fields = vec![Field::new("key", concrete(&value.ty), false), Field::new("value", INTEGER, true)];
    let entries = Arc::new(Field::new_struct("entries", fields.clone(), false));
    let ty = DataType::Map(Arc::clone(&entries), false);
    let count_each = move |columns: &[ArrayRef], _: &_| {
        let (rows, counts): (Vec<u32>, Vec<i64>) = tally(&columns[0])?.into_iter().unzip();
        let keys = take(&columns[0], &UInt32Array::from(rows), None)?;
        let order = sort_to_indices(&order_keys_of(&keys)?, None, None)?;
        let columns = vec![take(&keys, &order, None)?, take(&Int64Array::from(counts), &order, None)?];
        let pairs = StructArray::try_new(fields.clone().into(), columns, None)?;
        let offsets = OffsetBuffer::from_lengths([pairs.len()]);
        Ok(Arc::new(MapArray::try_new(Arc::clone(&entries), offsets, pairs, None, false)?) as ArrayRef)
    };
    request.gathered("histogram", vec![value], ty, count_each).map(Some)
}

fn entropy(request: &mut Request) -> Result<Option<Value>> {
    let Some(value) = request.only() else { return Ok(None) };
    request.skip_nulls_of(&value);
    let bits = |columns: &[ArrayRef], _: &_| {
        let shares = tally(&columns[0])?.into_iter().map(|(_, count)| count as f64 / columns[0].len() as f64);
        Ok(Arc::new(Float64Array::from(vec![shares.map(|share| share * share.recip().log2()).sum::<f64>()]))
            as ArrayRef)
    };
    coalesce(vec![request.gathered("entropy", vec![value], FLOAT, bits)?, Value::literal(0.0)]).map(Some)
}

//! Functions that pick one row's value.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::buffer::OffsetBuffer;
use arrow::compute::SortOptions;
use arrow::datatypes::{Float64Type, Int64Type};
use datafusion::functions_aggregate::first_last::{first_value_udaf, last_value_udaf};
use datafusion::functions_aggregate::min_max::{max_udaf, min_udaf};
use datafusion::logical_expr::SortExpr;

use super::{Aggregation, Entry, OrderKey, Request};
use crate::value::Value;
use crate::value::arrays::list_array;
use crate::value::cast::coerce;
use crate::value::compare::order_key;
use crate::value::kernel::Kernel;
use crate::value::types::{FLOAT, INTEGER, INTERVAL, concrete, list_of};
use crate::{Fault, Result};

pub(super) const ENTRIES: &[Entry] = &[
    ("min(value[, count])", &[], extreme),
    ("max(value[, count])", &[], extreme),
    ("arg_min(value, key[, count])", &["argmin", "min_by", "arg_min_null"], by_key),
    ("arg_max(value, key[, count])", &["argmax", "max_by", "arg_max_null"], by_key),
    ("first(value)", &["arbitrary", "first_value"], first_or_last),
    ("last(value)", &["last_value"], first_or_last),
    ("any_value(value)", &[], first_or_last),
    ("nth_value(value, position)", &[], nth),
];

fn extreme(request: &mut Request) -> Result<Option<Value>> {
    let Some(value) = request.arguments.first().cloned() else { return Ok(None) };
    value.refuse_if_in_doubt("ordered")?;
    if request.arguments.len() > 1 || value.ty.is_nested() || value.ty == INTERVAL {
        request.arguments.insert(0, value);
        return by_key(request);
    } else if value.ty.is_null() {
        return request.native(min_udaf(), vec![coerce(value, &INTEGER)?]).map(Some);
    }
    request.is_distinct = false;
    let function = if request.name == "max" { max_udaf() } else { min_udaf() };
    if !value.ty.is_floating() {
        return request.native(function, vec![value]).map(Some);
    }
    // DataFusion's own lose a NaN or an infinity in some plans.
    let ty = value.ty.clone();
    let ranks = float_rank().call([coerce(value, &FLOAT)?], INTEGER);
    let rank = request.native(function, vec![ranks])?;
    coerce(float_of_rank().call([rank], FLOAT), &ty).map(Some)
}

/// Turns the bits of a float into an integer in the same order, and back.
fn flipped(bits: i64) -> i64 {
    bits ^ ((bits >> 63) & i64::MAX)
}

fn ranks_of(floats: &ArrayRef) -> ArrayRef {
    let rank = |value: f64| flipped(crate::value::rows::unsigned_nan(value).to_bits().cast_signed());
    Arc::new(floats.as_primitive::<Float64Type>().unary::<_, Int64Type>(rank))
}

fn floats_of(ranks: &ArrayRef) -> ArrayRef {
    Arc::new(
        ranks.as_primitive::<Int64Type>().unary::<_, Float64Type>(|it| f64::from_bits(flipped(it).cast_unsigned())),
    )
}

fn by_key(request: &mut Request) -> Result<Option<Value>> {
    let (value, key, count) = match &request.arguments[..] {
        [value, key] => (value.clone(), key.clone(), None),
        [value, key, count] => (value.clone(), key.clone(), Some(constant_count(count)?)),
        _ => return Ok(None),
    };
    request.skip_nulls_of(&key);
    if !request.name.ends_with("_null") {
        request.skip_nulls_of(&value);
    }
    let options = SortOptions { descending: request.name.contains("max"), nulls_first: false };
    request.order.insert(0, OrderKey { value: order_key(key)?, options });
    let Some(count) = count else { return pick(request, value, false).map(Some) };
    let ty = list_of(value.ty.clone());
    let firsts = move |columns: &[ArrayRef], _: &_| {
        let count = count.min(columns[0].len());
        list_array(OffsetBuffer::from_lengths([count]), columns[0].slice(0, count), None)
    };
    Ok(Some(request.gathered(&format!("first {count}"), vec![value.clone()], ty, firsts)?.taken_from([&value])))
}

fn constant_count(count: &Value) -> Result<usize> {
    let count = count.constant_integer().and_then(|count| usize::try_from(count).ok()).filter(|count| *count > 0);
    count.ok_or_else(|| Fault::invalid("the last argument must be a constant above zero"))
}

fn first_or_last(request: &mut Request) -> Result<Option<Value>> {
    let Some(value) = request.only() else { return Ok(None) };
    if request.ignores_nulls || request.name == "any_value" {
        request.skip_nulls_of(&value);
    }
    pick(request, value, request.name.starts_with("last")).map(Some)
}

fn pick(request: &mut Request, value: Value, is_last: bool) -> Result<Value> {
    let ty = concrete(&value.ty);
    let picked = if request.is_over_frames && !request.order.is_empty() || request.is_distinct && is_last {
        let end =
            move |columns: &[ArrayRef], _: &_| Ok(columns[0].slice(if is_last { columns[0].len() - 1 } else { 0 }, 1));
        request.gathered(if is_last { "last" } else { "first" }, vec![value.clone()], ty, end)?
    } else {
        let function = if is_last { last_value_udaf() } else { first_value_udaf() };
        let aggregation = request.aggregation(function, vec![value.clone()], ty)?;
        let mut order: Vec<SortExpr> = Vec::new();
        for key in &request.order {
            // DataFusion panics on a key that is repeated.
            if order.iter().all(|earlier| earlier.expr != key.value.expr) {
                order.push(key.to_sort());
            }
        }
        let follows_row_order = order.is_empty() && request.name != "any_value";
        (request.run)(Aggregation { order, is_distinct: false, follows_row_order, ..aggregation })?
    };
    Ok(picked.taken_from([&value]))
}

fn nth(request: &mut Request) -> Result<Option<Value>> {
    let [value, position] = &request.arguments.clone()[..] else { return Ok(None) };
    let position = constant_count(position)?;
    let nth = move |columns: &[ArrayRef], ty: &_| {
        Ok(if position <= columns[0].len() {
            columns[0].slice(position - 1, 1)
        } else {
            arrow::array::new_null_array(ty, 1)
        })
    };
    let picked = request.gathered(&format!("nth {position}"), vec![value.clone()], value.ty.clone(), nth)?;
    Ok(Some(picked.taken_from([value])))
}

pub(super) fn float_rank() -> Kernel {
    Kernel::new("float_rank", |it| Ok(ranks_of(&it.values[0]))).safe()
}

pub(super) fn float_of_rank() -> Kernel {
    Kernel::new("float_of_rank", |it| Ok(floats_of(&it.values[0]))).safe()
}

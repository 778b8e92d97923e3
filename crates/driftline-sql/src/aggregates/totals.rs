//! Counts, sums and means.

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::bit_xor;
use arrow::datatypes::{DataType, Int64Type};
use datafusion::functions_aggregate::average::avg_udaf;
use datafusion::functions_aggregate::count::count_udaf;
use datafusion::functions_aggregate::sum::sum_udaf;

use super::sums::{exact_mean, exact_sum};
use super::{Entry, Request, by_name};
use crate::Result;
use crate::functions::{self, nested};
use crate::value::Value;
use crate::value::cast::{cast, coerce};
use crate::value::compare::{equality_key, order_key};
use crate::value::conditions::{case, only_if, truth};
use crate::value::intervals::{DAYS_PER_MONTH, Interval, MICROS_PER_DAY};
use crate::value::rows::{Output, Overload, RowFunction, instant_of, micros_of_day, time_of};
use crate::value::types::{
    BOOLEAN, FLOAT, INTEGER, INTERVAL, TEXT, TIME, TIMESTAMP, decimal, digits, has_date, is_number,
};

pub(super) const ENTRIES: &[Entry] = &[
    ("count(value)", &["count_star"], count),
    ("count_if(test)", &["countif"], count_if),
    ("approx_count_distinct(value)", &["approx_distinct"], approximate_count),
    ("sum(value)", &["fsum", "kahan_sum", "sumkahan"], sum),
    ("avg(value)", &["mean", "favg"], mean),
    ("weighted_avg(value, weight)", &["wavg"], weighted_mean),
    ("geomean(value)", &["geometric_mean"], geometric_mean),
    ("bit_xor(value)", &[], exclusive_or),
    ("bool_and(test)", &["every"], |request| of_truths(request, "bool_and")),
    ("bool_or(test)", &[], |request| of_truths(request, "bool_or")),
];

fn count(request: &mut Request) -> Result<Option<Value>> {
    let counted = match &request.arguments[..] {
        [] => Value::literal(1_i64),
        [value] if value.ty.is_null() => cast(value.clone(), &TEXT)?,
        [value] if request.is_distinct => order_key(Value { doubt: None, ..value.clone() })?,
        [value] => value.clone(),
        several if request.is_distinct => {
            let fields = several.iter().enumerate().map(|(at, value)| (at.to_string(), equality_key(value.clone())));
            let row = nested::record(fields.collect())?;
            several.to_vec().iter().for_each(|value| request.skip_nulls_of(value));
            row
        }
        _ => return Ok(None),
    };
    request.native(count_udaf(), vec![counted]).map(Some)
}

fn count_if(request: &mut Request) -> Result<Option<Value>> {
    let Some(test) = request.only() else { return Ok(None) };
    request.native(exact_sum().into(), vec![cast(truth(test)?, &INTEGER)?]).map(Some)
}

fn approximate_count(request: &mut Request) -> Result<Option<Value>> {
    let Some(value) = request.only() else { return Ok(None) };
    let value = if value.ty.is_integer() { value } else { cast(equality_key(value), &TEXT)? };
    by_name(request, "approx_distinct", vec![value])?.map(|count| cast(count, &INTEGER)).transpose()
}

fn of_truths(request: &mut Request, name: &str) -> Result<Option<Value>> {
    let Some(test) = request.only() else { return Ok(None) };
    request.is_distinct = false;
    by_name(request, name, vec![truth(test)?])
}

fn exclusive_or(request: &mut Request) -> Result<Option<Value>> {
    let Some(value) = request.only().filter(|value| value.ty.is_integer() || value.ty.is_null()) else {
        return Ok(None);
    };
    if !request.is_distinct {
        return by_name(request, "bit_xor", vec![value]);
    }
    // DataFusion's own fails on a group without values.
    request.skip_nulls_of(&value);
    let combined = |columns: &[ArrayRef], _: &_| i64::to_array(vec![bit_xor(columns[0].as_primitive::<Int64Type>())]);
    request.gathered("bit_xor", vec![coerce(value, &INTEGER)?], INTEGER, combined).map(Some)
}

/// In the type that is added up.
fn summand(value: Value) -> Result<Option<Value>> {
    Ok(Some(match &value.ty {
        DataType::Decimal128(..) => value,
        ty if ty.is_floating() => coerce(value, &FLOAT)?,
        ty if ty.is_integer() || ty.is_null() || *ty == BOOLEAN => coerce(value, &INTEGER)?,
        _ => return Ok(None),
    }))
}

fn sum(request: &mut Request) -> Result<Option<Value>> {
    let Some(value) = request.only() else { return Ok(None) };
    if value.ty == INTERVAL {
        return of_intervals(request, &value, false);
    }
    summand(value)?.map(|value| sum_of(request, value)).transpose()
}

fn sum_of(request: &mut Request, value: Value) -> Result<Value> {
    let function = if value.ty == FLOAT { sum_udaf() } else { exact_sum().into() };
    request.native(function, vec![value])
}

fn mean(request: &mut Request) -> Result<Option<Value>> {
    let Some(value) = request.only() else { return Ok(None) };
    if value.ty == INTERVAL {
        return of_intervals(request, &value, true);
    } else if has_date(&value.ty) || value.ty == TIME {
        return mean_moment(request, value).map(Some);
    }
    let Some(value) = summand(value)? else { return Ok(None) };
    let function = if digits(&value.ty).is_some() { exact_mean().into() } else { avg_udaf() };
    request.native(function, vec![value]).map(Some)
}

fn apply<Parameters, R>(name: &str, function: impl RowFunction<Parameters, R>, arguments: Vec<Value>) -> Result<Value> {
    apply_overload(function.into_overload(name), arguments)
}

fn apply_overload(overload: Overload, arguments: Vec<Value>) -> Result<Value> {
    let arguments = arguments.into_iter().zip(&overload.parameters).map(|(argument, ty)| coerce(argument, ty));
    Ok(overload.kernel.call(arguments.collect::<Result<Vec<_>>>()?, overload.result))
}

fn mean_moment(request: &mut Request, value: Value) -> Result<Value> {
    let ty = if value.ty == DataType::Date32 { TIMESTAMP } else { value.ty.clone() };
    let micros = if ty == TIME {
        apply("micros_of_day", micros_of_day, vec![value])?
    } else {
        apply("micros_since_1970", |moment: chrono::NaiveDateTime| moment.and_utc().timestamp_micros(), vec![value])?
    };
    let total = sum_of(request, coerce(micros.clone(), &decimal(38, 0))?)?;
    let count = request.native(count_udaf(), vec![micros])?;
    let half = functions::call("//", [count.clone(), Value::literal(2_i64)])?;
    let is_negative = functions::call("<", [total.clone(), Value::literal(0_i64)])?;
    let half = case(vec![(is_negative, functions::call("negate", [half.clone()])?)], half)?;
    let mean = functions::call("//", [functions::call("+", [total, half])?, count])?;
    let mean =
        if ty == TIME { apply("time_of", time_of, vec![mean])? } else { apply("instant_of", instant_of, vec![mean])? };
    coerce(mean, &ty)
}

/// Months, days and time are each added up. In a mean, what is left of one goes to the next.
fn of_intervals(request: &mut Request, value: &Value, is_mean: bool) -> Result<Option<Value>> {
    if request.is_distinct {
        return Ok(None);
    }
    let parts = [
        apply("months_of", |length: Interval| length.months, vec![value.clone()])?,
        apply("days_of", |length: Interval| length.days, vec![value.clone()])?,
        apply("micros_of", |length: Interval| length.micros, vec![value.clone()])?,
    ];
    let mut totals = parts.into_iter().map(|part| sum_of(request, part)).collect::<Result<Vec<_>>>()?;
    totals.push(if is_mean { request.native(count_udaf(), vec![value.clone()])? } else { Value::literal(1_i64) });
    let divided = |months: i64, days: i64, micros: i64, count: i64| {
        let count = count.max(1);
        let days_of_months = months % count * DAYS_PER_MONTH;
        let days_left = days % count + days_of_months % count;
        let micros = i128::from(micros) + i128::from(days_left) * i128::from(MICROS_PER_DAY);
        Interval {
            months: months / count,
            days: days / count + days_of_months / count,
            micros: (micros / i128::from(count)) as i64,
        }
    };
    apply("interval_of_totals", divided, totals).map(Some)
}

fn weighted_mean(request: &mut Request) -> Result<Option<Value>> {
    let [value, weight] = &request.arguments.clone()[..] else { return Ok(None) };
    if !is_number(&value.ty) || !is_number(&weight.ty) || request.is_distinct {
        return Ok(None);
    }
    request.skip_nulls_of(value);
    let Some(weight) = summand(weight.clone())? else { return Ok(None) };
    let Some(weighted) = summand(functions::call("*", [value.clone(), weight.clone()])?)? else { return Ok(None) };
    let total = sum_of(request, weighted)?;
    let weights = sum_of(request, weight)?;
    let has_weight = functions::call("<>", [weights.clone(), Value::literal(0_i64)])?;
    only_if(has_weight, functions::call("/", [total, weights])?).map(Some)
}

fn geometric_mean(request: &mut Request) -> Result<Option<Value>> {
    let Some(value) = request.only().filter(|value| is_number(&value.ty)) else { return Ok(None) };
    let mean = request.native(avg_udaf(), vec![coerce(functions::call("ln", [value])?, &FLOAT)?])?;
    functions::call("exp", [mean]).map(Some)
}

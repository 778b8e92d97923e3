//! The operators, and the forms of SQL that the parser makes calls of. None is listed among the functions.

use arrow::datatypes::DataType;
use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Utc};
use datafusion::logical_expr::Operator;

use super::{Call, Library};
use crate::fault::{division_by_zero, out_of_range};
use crate::value::Value;
use crate::value::arithmetic::{self, Operation};
use crate::value::cast::{cast, coerce};
use crate::value::compare::{compare, is_among, operator_of};
use crate::value::conditions::{all, any, case, is_null, not, truth};
use crate::value::intervals::{Interval, MICROS_PER_DAY, MICROS_PER_SECOND};
use crate::value::rows::{micros_of_day, time_of};
use crate::value::types::{BOOLEAN, TEXT, is_number};
use crate::{Fault, Result};

pub(super) fn define(library: &mut Library) {
    library.section("");
    define_conditions(library);
    for operation in Operation::ALL {
        library.custom(operation.symbol(), calculate);
    }
    library.custom("negate", |call| match call.arguments {
        [value] if is_number(&value.ty) || value.ty.is_null() => arithmetic::negated(value.clone()).map(Some),
        _ => Ok(None),
    });
    library
        .custom("plus", |call| Ok(call.arguments.first().filter(|it| is_number(&it.ty) || it.ty.is_null()).cloned()));
    define_bits(library);
    define_moments(library);
    define_intervals(library);
    library.custom("||", concatenate);
}

fn define_conditions(library: &mut Library) {
    for symbol in ["=", "<>", "<", "<=", ">", ">=", "is distinct from"] {
        library.custom(symbol, |call| match (call.arguments, operator_of(call.name)) {
            ([left, right], Some(operator)) => compare(left.clone(), operator, right.clone()).map(Some),
            _ => Ok(None),
        });
    }
    library.custom("and", |call| Ok(Some(all(truths(call)?))));
    library.custom("or", |call| Ok(Some(any(truths(call)?))));
    library.custom("not", |call| Ok(truths(call)?.pop().map(not)));
    library.custom("is true", |call| Ok(truths(call)?.pop().map(|test| Value::new(test.expr.is_true(), BOOLEAN))));
    library.custom("is false", |call| Ok(truths(call)?.pop().map(|test| Value::new(test.expr.is_false(), BOOLEAN))));
    library.custom("is null", |call| Ok(call.arguments.first().cloned().map(is_null)));
    library.custom("in", |call| {
        call.arguments.split_first().map(|(value, candidates)| is_among(value.clone(), candidates.into())).transpose()
    });
    library.custom("between", |call| {
        let [value, low, high] = call.arguments else { return Ok(None) };
        let is_above = compare(value.clone(), Operator::GtEq, low.clone())?;
        Ok(Some(all(vec![is_above, compare(value.clone(), Operator::LtEq, high.clone())?])))
    });
    library.custom("case", |call| branches(call.arguments, Ok));
    library.custom("case of", |call| match call.arguments {
        [subject, rest @ ..] => branches(rest, |candidate| compare(subject.clone(), Operator::Eq, candidate)),
        [] => Ok(None),
    });
}

fn truths(call: &Call) -> Result<Vec<Value>> {
    call.arguments.iter().cloned().map(truth).collect()
}

/// `parts` are pairs of what is tested and its result, and then the result for the other rows.
fn branches(parts: &[Value], test: impl Fn(Value) -> Result<Value>) -> Result<Option<Value>> {
    let Some((otherwise, pairs)) = parts.split_last() else { return Ok(None) };
    let pairs = pairs.chunks_exact(2).map(|pair| Ok((test(pair[0].clone())?, pair[1].clone())));
    case(pairs.collect::<Result<_>>()?, otherwise.clone()).map(Some)
}

fn calculate(call: &Call) -> Result<Option<Value>> {
    let operation = Operation::ALL.into_iter().find(|operation| operation.symbol() == call.name);
    let ([left, right], Some(operation)) = (call.arguments, operation) else { return Ok(None) };
    let Some(shared) = arithmetic::shared_type(left, operation, right)? else { return Ok(None) };
    arithmetic::apply(left.clone(), operation, right.clone(), shared).map(Some)
}

fn define_bits(library: &mut Library) {
    library.scalar("&", |a: i64, b: i64| a & b);
    library.scalar("|", |a: i64, b: i64| a | b);
    library.custom("bit_not", |call| match call.arguments {
        [value] if value.is_unsigned => {
            Err(Fault::unsupported("`~` does not take an unsigned integer, whose width is not kept")
                .with_hint("write xor(n, 255) for one byte, or cast it to bigint"))
        }
        _ => Ok(None),
    });
    library.scalar("bit_not", |a: i64| !a);
    library.scalar(">>", |a: i64, by: i64| u32::try_from(by).ok().and_then(|by| a.checked_shr(by)).unwrap_or(0));
    library.scalar("<<", |a: i64, by: i64| {
        let shifted = u32::try_from(by).ok().and_then(|by| a.checked_shl(by).filter(|shifted| shifted >> by == a));
        shifted.or((a == 0 && by > 0).then_some(0)).ok_or_else(|| Fault::overflow(format!("{a} << {by}")))
    });
}

fn define_moments(library: &mut Library) {
    let days_after = |date: NaiveDate, days: i64| {
        TimeDelta::try_days(days).and_then(|days| date.checked_add_signed(days)).ok_or_else(out_of_range)
    };
    let time_after = |time: NaiveTime, micros: i64| {
        time_of((micros_of_day(time) + micros % MICROS_PER_DAY).rem_euclid(MICROS_PER_DAY))
    };

    library.scalar("+", days_after);
    library.scalar("+", move |days: i64, date: NaiveDate| days_after(date, days));
    library.scalar("+", |start: NaiveDateTime, length: Interval| length.after(start));
    library.scalar("+", |length: Interval, start: NaiveDateTime| length.after(start));
    library.scalar("+", instant_after);
    library.scalar("+", |length: Interval, start: DateTime<Utc>| instant_after(start, length));
    library.scalar("+", move |start: NaiveTime, length: Interval| time_after(start, length.micros));
    library.scalar("+", move |length: Interval, start: NaiveTime| time_after(start, length.micros));
    library.scalar("+", |date: NaiveDate, time: NaiveTime| date.and_time(time));
    library.scalar("+", |time: NaiveTime, date: NaiveDate| date.and_time(time));
    library.scalar("-", move |date: NaiveDate, days: i64| days_after(date, days.saturating_neg()));
    library.scalar("-", |later: NaiveDate, earlier: NaiveDate| (later - earlier).num_days());
    library.scalar("-", Interval::between);
    library.scalar("-", |end: NaiveDateTime, length: Interval| length.times(-1)?.after(end));
    library.scalar("-", |end: DateTime<Utc>, length: Interval| instant_after(end, length.times(-1)?));
    library.scalar("-", move |end: NaiveTime, length: Interval| time_after(end, -length.micros));
    library.scalar("-", |later: NaiveTime, earlier: NaiveTime| {
        Interval::of_micros(micros_of_day(later) - micros_of_day(earlier))
    });
}

/// Where any part of the interval is negative, DuckDB moves an instant by the time first, and then by months and days.
fn instant_after(start: DateTime<Utc>, length: Interval) -> Result<DateTime<Utc>> {
    let mut start = start.naive_utc();
    let mut rest = length;
    if length.has_negative_part() && length.months != 0 {
        start = Interval::of_micros(length.micros).after(start)?;
        rest.micros = 0;
    }
    Ok(rest.after(start)?.and_utc())
}

fn define_intervals(library: &mut Library) {
    library.scalar("+", Interval::plus);
    library.scalar("-", |a: Interval, b: Interval| a.plus(b.times(-1)?));
    library.scalar("negate", |length: Interval| length.times(-1));
    library.scalar("*", Interval::times);
    library.scalar("*", |factor: i64, length: Interval| length.times(factor));
    library.scalar("*", |length: Interval, factor: f64| length.scaled(|part| part * factor));
    library.scalar("*", |factor: f64, length: Interval| length.scaled(|part| part * factor));
    library.scalar(
        "/",
        |length: Interval, divisor: f64| {
            if divisor == 0.0 { Err(division_by_zero()) } else { length.scaled(|part| part / divisor) }
        },
    );
    library.scalar("interval of", |count: i64, unit: &str| Interval::unit(unit).unwrap_or_default().times(count));
    library.scalar("interval of", fraction_of_unit);
    library.scalar("interval of", |count: &str, unit: &str| {
        let count = count.trim().parse().map_err(|_| Fault::failed(format!("`{count}` is no number of {unit}")))?;
        fraction_of_unit(count, unit)
    });
}

/// DuckDB and PostgreSQL drop the fraction of any unit above a second, which is never what is meant.
fn fraction_of_unit(count: f64, word: &str) -> Result<Interval> {
    let unit = Interval::unit(word).unwrap_or_default();
    if count.fract() != 0.0 && !(1..=MICROS_PER_SECOND).contains(&unit.micros) {
        let hint = format!("write interval '{count} {word}', or multiply: interval 1 {word} * {count}");
        return Err(Fault::failed(format!("{count} is no whole number of {word}")).with_hint(hint));
    }
    unit.scaled(|part| part * count)
}

fn concatenate(call: &Call) -> Result<Option<Value>> {
    let [left, right] = call.arguments else { return Ok(None) };
    let is_list = |value: &Value| matches!(value.ty, DataType::List(_));
    if is_list(left) || is_list(right) {
        let both = all([left, right].map(|side| not(is_null(side.clone()))).into());
        return case(vec![(both, super::call("list_concat", call.arguments)?)], Value::null()).map(Some);
    }
    let are_bytes = left.ty == DataType::Binary && right.ty == DataType::Binary;
    let ty = if are_bytes { DataType::Binary } else { TEXT };
    let [left, right] =
        [left, right].map(|side| if are_bytes { coerce(side.clone(), &ty) } else { cast(side.clone(), &ty) });
    Ok(Some(Value::new(datafusion::logical_expr::binary_expr(left?.expr, Operator::StringConcat, right?.expr), ty)))
}

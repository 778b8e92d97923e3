//! Comparisons, and the keys by which values are ordered.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, make_comparator};
use arrow::buffer::NullBuffer;
use arrow::compute::{SortOptions, is_null, nullif};
use arrow::datatypes::{DataType, Decimal128Type, Float32Type, Float64Type, IntervalMonthDayNanoType};
use arrow::row::{RowConverter, SortField};
use datafusion::logical_expr::{Operator, binary_expr};
use driftline_core::MAX_DECIMAL_DIGITS;

use super::cast::{cast, coerce, constant_as, type_of_all};
use super::from_text::Moment;
use super::intervals::Interval;
use super::kernel::{Arguments, Kernel};
use super::rows::unsigned_nan;
use super::types::{BOOLEAN, INTERVAL, TEXT, digits, has_date, replace_scalars};
use super::{Value, arrays, conditions};
use crate::Result;

pub(crate) const NULLS_LAST: SortOptions = SortOptions { descending: false, nulls_first: false };
/// Of an interval, in microseconds.
pub(crate) const LENGTH: DataType = DataType::Decimal128(MAX_DECIMAL_DIGITS, 0);

pub(crate) fn operator_of(symbol: &str) -> Option<Operator> {
    Some(match symbol {
        "=" => Operator::Eq,
        "<>" => Operator::NotEq,
        "<" => Operator::Lt,
        "<=" => Operator::LtEq,
        ">" => Operator::Gt,
        ">=" => Operator::GtEq,
        "is distinct from" => Operator::IsDistinctFrom,
        _ => return None,
    })
}

pub(crate) fn compare(left: Value, operator: Operator, right: Value) -> Result<Value> {
    let is_ordering = matches!(operator, Operator::Lt | Operator::LtEq | Operator::Gt | Operator::GtEq);
    if is_ordering {
        left.refuse_if_in_doubt("compared")?;
        right.refuse_if_in_doubt("compared")?;
    }
    let mut sides = comparable(vec![left, right])?;
    let right = sides.remove(1);
    let left = sides.remove(0);
    if is_ordering && left.ty.is_nested() {
        return Ok(nested_ordering(operator).call([left, right], BOOLEAN));
    }
    Ok(Value::new(binary_expr(left.expr, operator, right.expr), BOOLEAN))
}

/// `value IN (candidates)`
pub(crate) fn is_among(value: Value, candidates: Vec<Value>) -> Result<Value> {
    let mut all = comparable([value].into_iter().chain(candidates).collect())?;
    let value = all.remove(0);
    if all.len() > 1 && all.iter().all(|it| it.constant().is_some()) && !value.ty.is_nested() {
        let candidates = all.into_iter().map(|candidate| signless(candidate).expr).collect();
        return Ok(Value::new(signless(value).expr.in_list(candidates, false), BOOLEAN));
    }
    let equals = |candidate: Value| Value::new(value.expr.clone().eq(candidate.expr), BOOLEAN);
    Ok(conditions::any(all.into_iter().map(equals).collect()))
}

/// In one type, and such that equal values have equal bits.
pub(crate) fn comparable(values: Vec<Value>) -> Result<Vec<Value>> {
    // Days whose order is unsettled are never written as a query writes one.
    if values.iter().filter_map(Value::constant_text).any(|text| Moment::parse(text).is_some() && text.contains('-')) {
        values
            .iter()
            .filter(|value| value.is_unsettled_date())
            .try_for_each(|value| value.refuse_if_in_doubt("compared"))?;
    }
    if let Some(values) = in_type_of_only_variable(&values) {
        return Ok(values);
    }
    // Text is read as what it is compared with.
    let typed = values.iter().filter(|value| value.ty != TEXT);
    let ty = Some(type_of_all(typed)?).filter(|ty| !ty.is_null()).unwrap_or(TEXT);
    let one = |value: Value| {
        if ty != TEXT && !ty.is_nested() {
            value.refuse_if_in_doubt("compared")?;
        }
        Ok(equality_key(coerce(value, &ty)?))
    };
    values.into_iter().map(one).collect()
}

/// A column that is not cast can be held against statistics, or compared by a database.
fn in_type_of_only_variable(values: &[Value]) -> Option<Vec<Value>> {
    let ty = &values.iter().find(|value| value.constant().is_none())?.ty;
    let is_same_kind =
        |other: &DataType| (digits(ty).is_some() && digits(other).is_some()) || (has_date(ty) && has_date(other));
    let one = |value: &Value| match value.constant() {
        _ if !is_same_kind(&value.ty) => None,
        Some(_) => constant_as(value, ty),
        None => {
            (value.ty == *ty && matches!(value.expr, datafusion::logical_expr::Expr::Column(_))).then(|| value.clone())
        }
    };
    values.iter().map(one).collect()
}

/// DataFusion takes 24 hours for another interval than a day, and within a list, -0.0 for another float than 0.0.
pub(crate) fn equality_key(value: Value) -> Value {
    let ty = replace_scalars(&value.ty, &|ty| if *ty == INTERVAL { LENGTH } else { ty.clone() });
    let holds_floats =
        ty.is_nested() && ty != replace_scalars(&ty, &|ty| if ty.is_floating() { TEXT } else { ty.clone() });
    if ty == value.ty && !holds_floats { value } else { key_kernel().call([value], ty) }
}

/// What to sort by.
pub(crate) fn order_key(value: Value) -> Result<Value> {
    value.refuse_if_in_doubt("ordered")?;
    let value = if value.ty.is_null() { cast(value, &TEXT)? } else { value };
    if value.ty.is_nested() {
        return Ok(bytes_kernel().call([equality_key(value)], DataType::Binary));
    }
    Ok(signless(equality_key(value)))
}

pub(crate) fn bytes_kernel() -> Kernel {
    Kernel::new("bytes", |arguments| bytes_of(&arguments.values[0])).safe()
}

/// As [`keys_of`], but lists and structs become bytes.
pub(crate) fn order_keys_of(values: &ArrayRef) -> Result<ArrayRef> {
    let keys = keys_of(values)?;
    if keys.data_type().is_nested() { bytes_of(&keys) } else { Ok(keys) }
}

/// In the same order. A null within a list or a struct is greater than any value, where Arrow's sorts put it first or last
/// as they do the nulls outside.
fn bytes_of(keys: &ArrayRef) -> Result<ArrayRef> {
    let converter = RowConverter::new(vec![SortField::new_with_options(keys.data_type().clone(), NULLS_LAST)])?;
    let bytes = converter.convert_columns(std::slice::from_ref(keys))?.try_into_binary()?;
    Ok(nullif(&bytes, &is_null(keys)?)?)
}

/// Without the sign of a zero or a NaN.
pub(crate) fn signless(value: Value) -> Value {
    let ty = value.ty.clone();
    if ty.is_floating() { key_kernel().call([value], ty) } else { value }
}

pub(crate) fn key_kernel() -> Kernel {
    Kernel::new("key", |arguments| keys_of(&arguments.values[0])).safe()
}

/// Values that are equal, and in order, where these are.
pub(crate) fn keys_of(values: &ArrayRef) -> Result<ArrayRef> {
    Ok(match values.data_type() {
        DataType::Float64 => {
            Arc::new(values.as_primitive::<Float64Type>().unary::<_, Float64Type>(|it| unsigned_nan(it + 0.0)))
        }
        DataType::Float32 => {
            let key = |value: f32| if value.is_nan() { f32::NAN } else { value + 0.0 };
            Arc::new(values.as_primitive::<Float32Type>().unary::<_, Float32Type>(key))
        }
        DataType::Interval(_) => {
            let intervals = values.as_primitive::<IntervalMonthDayNanoType>();
            Arc::new(intervals.unary::<_, Decimal128Type>(|it| Interval::from(it).length()).with_data_type(LENGTH))
        }
        DataType::List(_) => {
            let lists = values.as_list::<i32>();
            arrays::list_array(lists.offsets().clone(), keys_of(lists.values())?, values.nulls().cloned())?
        }
        DataType::Struct(fields) => {
            let columns = values.as_struct().columns().iter().map(keys_of).collect::<Result<Vec<_>>>()?;
            let retyped = fields.iter().zip(&columns);
            let fields = retyped.map(|(field, keys)| field.as_ref().clone().with_data_type(keys.data_type().clone()));
            Arc::new(arrow::array::StructArray::try_new(fields.collect(), columns, values.nulls().cloned())?)
        }
        _ => Arc::clone(values),
    })
}

/// Within a list or a struct, a null is greater than any value.
fn nested_ordering(operator: Operator) -> Kernel {
    let holds = match operator {
        Operator::Lt => Ordering::is_lt,
        Operator::LtEq => Ordering::is_le,
        Operator::Gt => Ordering::is_gt,
        _ => Ordering::is_ge,
    };
    let run = move |arguments: &Arguments| {
        let left = keys_of(&arguments.array(0)?)?;
        let right = keys_of(&arguments.array(1)?)?;
        let order = make_comparator(&left, &right, NULLS_LAST)?;
        let results = (0..arguments.rows).map(|row| holds(order(row, row))).collect();
        Ok(Arc::new(BooleanArray::new(results, NullBuffer::union(left.nulls(), right.nulls()))) as ArrayRef)
    };
    Kernel::new(&format!("nested {operator}"), run).safe()
}

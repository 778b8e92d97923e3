//! Casts that a query asks for, and those that bring operands to one type.

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;

use super::Value;
use super::convert::{Mode, convert, is_possible, to_own_type};
use super::kernel::Kernel;
use super::types::{TEXT, common, decimal, digits, innermost, is_number, name_of, own_type};
use crate::{Fault, Result};

pub(crate) fn kernels() -> [Kernel; 4] {
    [kernel(Mode::Strict), kernel(Mode::Try), kernel(Mode::Implicit), own_type_kernel()]
}

fn kernel(mode: Mode) -> Kernel {
    let name = match mode {
        Mode::Strict => "cast",
        Mode::Try => "try_cast",
        Mode::Implicit => "coerce",
    };
    Kernel::new(name, move |arguments| convert(&arguments.values[0], arguments.result, mode))
}

fn own_type_kernel() -> Kernel {
    Kernel::new("own_type", |arguments| to_own_type(&arguments.values[0])).safe()
}

/// `CAST`, which says what is meant, and so ends any doubt.
pub(crate) fn cast(value: Value, to: &DataType) -> Result<Value> {
    explicit_cast(value, to, Mode::Strict)
}

pub(crate) fn try_cast(value: Value, to: &DataType) -> Result<Value> {
    explicit_cast(value, to, Mode::Try)
}

fn explicit_cast(value: Value, to: &DataType, mode: Mode) -> Result<Value> {
    let plain = Value { doubt: None, is_json: false, json_fields: Vec::new(), ..value };
    Ok(Value { is_unsigned: innermost(to).is_unsigned_integer(), ..in_own_type(converted(plain, to, mode)?) })
}

/// A cast that the query did not ask for.
pub(crate) fn coerce(value: Value, to: &DataType) -> Result<Value> {
    if !to.is_nested() && *to != TEXT {
        value.refuse_if_in_doubt("computed with")?;
    }
    let doubt = value.doubt.clone();
    Ok(Value { doubt, is_unsigned: value.is_unsigned, ..converted(value, to, Mode::Implicit)? })
}

/// For a value from outside, which may have any Arrow type.
pub(crate) fn in_own_type(value: Value) -> Value {
    let own = own_type(&value.ty);
    if own == value.ty {
        return value;
    }
    let doubt = value.doubt.clone();
    Value { doubt, ..own_type_kernel().call([value], own) }
}

fn converted(value: Value, to: &DataType, mode: Mode) -> Result<Value> {
    if value.ty == *to {
        return Ok(if mode == Mode::Implicit { value } else { Value { origin: None, ..value } });
    } else if !is_possible(&value.ty, to) {
        let fault = Fault::invalid(format!("{} cannot be cast to {}", value.type_name(), name_of(to)));
        return Err(match (&value.ty, to) {
            (from, DataType::Timestamp(..)) if is_number(from) => {
                fault.with_hint("to_timestamp takes seconds since 1970")
            }
            (from, DataType::Interval(_)) if is_number(from) => {
                fault.with_hint("write interval (n) day, or to_days(n)")
            }
            (from, to) if from.is_temporal() && is_number(to) => fault.with_hint("epoch gives its seconds"),
            _ => fault,
        });
    }
    let widens = common(&value.ty, to).as_ref() == Some(to) || *to == TEXT;
    let kernel = if widens || mode == Mode::Try { kernel(mode).safe() } else { kernel(mode) };
    Ok(kernel.call([value], to.clone()))
}

/// Text in quotes takes the type of what it stands beside.
pub(crate) fn is_quoted_text(value: &Value) -> bool {
    value.ty == TEXT && value.constant().is_some() && !value.is_json
}

/// The constant in another type, if that holds it exactly.
pub(crate) fn constant_as(value: &Value, to: &DataType) -> Option<Value> {
    let original = value.constant()?;
    let there = converted(value.clone(), to, Mode::Implicit).ok().filter(|there| there.constant().is_some())?;
    let is_exact =
        value.ty == TEXT || converted(there.clone(), &value.ty, Mode::Try).ok()?.constant() == Some(original);
    is_exact.then_some(there)
}

/// As [`digits`], but a whole constant has only as many as it needs.
pub(crate) fn digits_of(value: &Value) -> Option<(u8, u8)> {
    match value.constant() {
        Some(ScalarValue::Int64(Some(number))) => {
            Some((number.unsigned_abs().checked_ilog10().unwrap_or(0) as u8 + 1, 0))
        }
        _ => digits(&value.ty),
    }
}

/// The type that holds all of these values.
pub(crate) fn type_of_all<'a>(values: impl IntoIterator<Item = &'a Value> + Clone) -> Result<DataType> {
    let has_decimal = values.clone().into_iter().any(|value| matches!(value.ty, DataType::Decimal128(..)));
    let mut all = DataType::Null;
    for value in values.clone().into_iter().filter(|value| !is_quoted_text(value)) {
        let as_decimal = digits_of(value).filter(|_| has_decimal).map(|(whole, places)| decimal(whole, places));
        let Some(both) = common(&all, as_decimal.as_ref().unwrap_or(&value.ty)) else {
            values.into_iter().try_for_each(|value| value.refuse_if_in_doubt("computed with"))?;
            return Err(do_not_mix(&all, &value.ty));
        };
        all = both;
    }
    Ok(if all.is_null() && values.into_iter().any(is_quoted_text) { TEXT } else { all })
}

pub(crate) fn do_not_mix(a: &DataType, b: &DataType) -> Fault {
    Fault::invalid(format!("{} and {} do not go together", name_of(a), name_of(b))).with_hint("cast them to one type")
}

/// The values in the one type that holds them all.
pub(crate) fn unify(values: Vec<Value>) -> Result<Vec<Value>> {
    let ty = type_of_all(&values)?;
    values.into_iter().map(|value| coerce(value, &ty)).collect()
}

//! The types of SQL's values, which are Driftline's and the interval, and which of them go together.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields, IntervalUnit, TimeUnit};
use driftline_core::{MAX_DECIMAL_DIGITS, Type};

use crate::names::is_same_key;

pub(crate) const BOOLEAN: DataType = DataType::Boolean;
pub(crate) const INTEGER: DataType = DataType::Int64;
pub(crate) const FLOAT: DataType = DataType::Float64;
pub(crate) const TEXT: DataType = DataType::Utf8;
pub(crate) const DATE: DataType = DataType::Date32;
pub(crate) const TIME: DataType = DataType::Time64(TimeUnit::Microsecond);
pub(crate) const TIMESTAMP: DataType = DataType::Timestamp(TimeUnit::Microsecond, None);
pub(crate) const INTERVAL: DataType = DataType::Interval(IntervalUnit::MonthDayNano);

/// The field of a map's entries that holds its values.
pub(crate) const MAP_VALUE: &str = "value";

pub(crate) fn timestamptz() -> DataType {
    Type::TimestampTz.to_arrow()
}

pub(crate) fn list_of(item: DataType) -> DataType {
    DataType::List(Arc::new(Field::new("element", item, true)))
}

pub(crate) fn item_of(list: &DataType) -> Option<&DataType> {
    if let DataType::List(item) = list { Some(item.data_type()) } else { None }
}

/// The type of the items of lists within lists, or else this type.
pub(crate) fn innermost(ty: &DataType) -> &DataType {
    item_of(ty).map_or(ty, innermost)
}

pub(crate) fn struct_of(fields: impl IntoIterator<Item = (String, DataType)>) -> DataType {
    DataType::Struct(fields.into_iter().map(|(name, ty)| Field::new(name, ty, true)).collect())
}

/// The name of a field that was given none, as in `(1, 'a')`.
pub(crate) fn tuple_field(position: usize) -> String {
    format!("c{position}")
}

pub(crate) fn is_tuple(fields: &Fields) -> bool {
    fields.iter().enumerate().all(|(position, field)| *field.name() == tuple_field(position))
}

/// At most 38 digits, of which the places come first.
pub(crate) fn decimal(whole_digits: u8, places: u8) -> DataType {
    DataType::Decimal128((whole_digits + places).clamp(1, MAX_DECIMAL_DIGITS), places.cast_signed())
}

/// The digits before and after the point, of an integer or a decimal.
pub(crate) fn digits(ty: &DataType) -> Option<(u8, u8)> {
    Some(match ty {
        DataType::Int8 | DataType::UInt8 => (3, 0),
        DataType::Int16 | DataType::UInt16 => (5, 0),
        DataType::Int32 | DataType::UInt32 => (10, 0),
        DataType::Int64 => (19, 0),
        DataType::UInt64 => (20, 0),
        DataType::Decimal128(all, places) => (all.saturating_sub(places.unsigned_abs()), places.unsigned_abs()),
        _ => return None,
    })
}

pub(crate) fn is_number(ty: &DataType) -> bool {
    ty.is_floating() || digits(ty).is_some()
}

pub(crate) fn has_date(ty: &DataType) -> bool {
    matches!(ty, DataType::Date32 | DataType::Timestamp(..))
}

/// The type of ours that holds the values of any Arrow type.
pub(crate) fn own_type(ty: &DataType) -> DataType {
    match ty {
        DataType::Null | DataType::Map(..) => ty.clone(),
        DataType::Duration(_) | DataType::Interval(_) => INTERVAL,
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            list_of(own_type(item.data_type()))
        }
        DataType::Struct(fields) => map_fields(fields, own_type),
        other => Type::from_arrow(other).to_arrow(),
    }
}

/// With text for whatever has no type, as a column must have one.
pub(crate) fn concrete(ty: &DataType) -> DataType {
    replace_scalars(ty, &|ty| if ty.is_null() { TEXT } else { ty.clone() })
}

pub(crate) fn replace_scalars(ty: &DataType, replace: &dyn Fn(&DataType) -> DataType) -> DataType {
    match ty {
        DataType::List(item) => list_of(replace_scalars(item.data_type(), replace)),
        DataType::Struct(fields) => map_fields(fields, |ty| replace_scalars(ty, replace)),
        scalar => replace(scalar),
    }
}

fn map_fields(fields: &Fields, map: impl Fn(&DataType) -> DataType) -> DataType {
    struct_of(fields.iter().map(|field| (field.name().clone(), map(field.data_type()))))
}

/// As Driftline spells it.
pub fn name_of(ty: &DataType) -> String {
    match ty {
        DataType::Null => "null".into(),
        DataType::Interval(_) => "interval".into(),
        DataType::Int8 | DataType::UInt8 | DataType::UInt16 | DataType::UInt32 | DataType::UInt64 => {
            ty.to_string().to_lowercase()
        }
        DataType::Map(..) => "map".into(),
        DataType::List(item) => format!("list<{}>", name_of(item.data_type())),
        other => Type::from_arrow(other).to_string(),
    }
}

/// The type that holds the values of both.
pub(crate) fn common(a: &DataType, b: &DataType) -> Option<DataType> {
    Some(match (a, b) {
        _ if a == b => a.clone(),
        (DataType::Null, other) | (other, DataType::Null) => other.clone(),
        (DataType::Boolean, other) | (other, DataType::Boolean) if other.is_integer() => other.clone(),
        _ if is_number(a) && is_number(b) => common_number(a, b),
        _ if has_date(a) && has_date(b) => {
            if [a, b].contains(&&timestamptz()) {
                timestamptz()
            } else {
                TIMESTAMP
            }
        }
        (DataType::List(a), DataType::List(b)) => list_of(common(a.data_type(), b.data_type())?),
        (DataType::Struct(a), DataType::Struct(b)) => common_struct(a, b)?,
        _ => return None,
    })
}

fn common_number(a: &DataType, b: &DataType) -> DataType {
    match (digits(a), digits(b)) {
        (Some(ours), Some(theirs)) if a.is_integer() && b.is_integer() => if ours > theirs { a } else { b }.clone(),
        (Some(ours), Some(theirs)) => decimal(ours.0.max(theirs.0), ours.1.max(theirs.1)),
        _ if [a, b].contains(&&FLOAT) => FLOAT,
        _ => DataType::Float32,
    }
}

fn common_struct(a: &Fields, b: &Fields) -> Option<DataType> {
    if is_tuple(a) || is_tuple(b) {
        let names = if is_tuple(a) { b } else { a }.iter().map(|field| field.name().clone());
        let types = a.iter().zip(b).map(|(a, b)| common(a.data_type(), b.data_type())).collect::<Option<Vec<_>>>()?;
        return (a.len() == b.len()).then(|| struct_of(names.zip(types)));
    }
    let mut fields: Vec<_> = a.iter().map(|field| (field.name().clone(), field.data_type().clone())).collect();
    for field in b {
        match fields.iter_mut().find(|(name, _)| is_same_key(name, field.name())) {
            Some((_, ty)) => *ty = common(ty, field.data_type())?,
            None => fields.push((field.name().clone(), field.data_type().clone())),
        }
    }
    Some(struct_of(fields))
}

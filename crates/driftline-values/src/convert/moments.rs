//! From one unit of time to another.

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Date32Type, Int64Type, Time64MicrosecondType, TimeUnit, TimestampMicrosecondType};
use driftline_core::{Result, Type};

use super::map_checked;
use crate::Misfit;
use crate::moment::MICROS_PER_DAY;

const NANOS_PER_MICRO: i64 = 1000;
const NANOS_PER_DAY: i64 = MICROS_PER_DAY * NANOS_PER_MICRO;

/// Gives `None` unless both types are times of day, both are instants, or both are dates or
/// timestamps without a zone.
pub(super) fn convert(array: &ArrayRef, to: &Type, misfits: &mut Vec<Misfit>) -> Result<Option<ArrayRef>> {
    use DataType as D;
    let from_nanos = match (array.data_type(), to) {
        (D::Date32, Type::Timestamp) => NANOS_PER_DAY,
        (D::Date64, Type::Date | Type::Timestamp) => nanos_in(TimeUnit::Millisecond),
        (D::Timestamp(unit, None), Type::Date | Type::Timestamp)
        | (D::Timestamp(unit, Some(_)), Type::TimestampTz)
        | (D::Time32(unit) | D::Time64(unit), Type::Time) => nanos_in(*unit),
        _ => return Ok(None),
    };
    let to_nanos = if *to == Type::Date { NANOS_PER_DAY } else { NANOS_PER_MICRO };
    let factor = from_nanos.max(to_nanos) / from_nanos.min(to_nanos);
    let rescale = |count: i64| {
        if from_nanos >= to_nanos { count.checked_mul(factor) } else { (count % factor == 0).then(|| count / factor) }
    };
    let counts = counts(array)?;
    let counts = counts.as_primitive::<Int64Type>();
    Ok(Some(match to {
        Type::Date => map_checked::<_, Date32Type>(array, counts, to, misfits, |n| rescale(n)?.try_into().ok()),
        Type::Time => map_checked::<_, Time64MicrosecondType>(array, counts, to, misfits, rescale),
        _ => map_checked::<_, TimestampMicrosecondType>(array, counts, to, misfits, rescale),
    }))
}

/// The integers that dates and times are stored as.
pub(super) fn counts(array: &ArrayRef) -> Result<ArrayRef> {
    let stored = if array.data_type().primitive_width() == Some(4) { DataType::Int32 } else { DataType::Int64 };
    Ok(cast(&cast(array, &stored)?, &DataType::Int64)?)
}

fn nanos_in(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => NANOS_PER_MICRO,
        TimeUnit::Nanosecond => 1,
    }
}

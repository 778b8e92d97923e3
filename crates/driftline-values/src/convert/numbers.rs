//! From one type of number to another.

use std::sync::Arc;

use arrow::array::{ArrayRef, ArrowPrimitiveType, AsArray, PrimitiveArray};
use arrow::compute::cast;
use arrow::datatypes::{
    DataType, Decimal32Type, Decimal64Type, Decimal128Type, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type,
    UInt64Type,
};
use driftline_core::{DecimalMark, MAX_DECIMAL_DIGITS, Result, Type};

use super::{map_checked, text};
use crate::Misfit;
use crate::number::{Fidelity, Float, Number};

/// Gives `None` where the number's text is the way to go.
pub(super) fn convert(array: &ArrayRef, to: &Type, misfits: &mut Vec<Misfit>) -> Result<Option<ArrayRef>> {
    use DataType as D;
    const MOST_PLACES: i8 = MAX_DECIMAL_DIGITS.cast_signed();
    Ok(match *array.data_type() {
        D::UInt64 => scaled::<UInt64Type>(array, 0, to, misfits),
        ref from if from.is_integer() => scaled::<Int64Type>(&cast(array, &D::Int64)?, 0, to, misfits),
        D::Decimal32(_, places @ 0..=MOST_PLACES) => scaled::<Decimal32Type>(array, places, to, misfits),
        D::Decimal64(_, places @ 0..=MOST_PLACES) => scaled::<Decimal64Type>(array, places, to, misfits),
        D::Decimal128(_, places @ 0..=MOST_PLACES) => scaled::<Decimal128Type>(array, places, to, misfits),
        _ if *to == Type::Float32 => Some(floats_by_text::<Float32Type>(array, to, misfits)?),
        _ if *to == Type::Float64 => Some(floats_by_text::<Float64Type>(array, to, misfits)?),
        _ => None,
    })
}

/// Converts integers that count units of `10^-places`.
fn scaled<T: ArrowPrimitiveType<Native: Into<i128>>>(
    array: &ArrayRef,
    places: i8,
    to: &Type,
    misfits: &mut Vec<Misfit>,
) -> Option<ArrayRef> {
    let values = array.as_primitive::<T>();
    let places = u32::from(places.unsigned_abs());
    let wanted_places = to.digits().map_or(0, |(_, places)| places);
    let factor = 10_i128.pow(places.abs_diff(wanted_places));
    let rescale = |value: T::Native| match value.into() {
        value if wanted_places >= places => value.checked_mul(factor),
        value => (value % factor == 0).then(|| value / factor),
    };
    let spell = |value: i128| format!("{value}e-{places}");
    Some(match *to {
        Type::Int16 => map_checked::<T, Int16Type>(array, values, to, misfits, |v| rescale(v)?.try_into().ok()),
        Type::Int32 => map_checked::<T, Int32Type>(array, values, to, misfits, |v| rescale(v)?.try_into().ok()),
        Type::Int64 => map_checked::<T, Int64Type>(array, values, to, misfits, |v| rescale(v)?.try_into().ok()),
        Type::Decimal(precision, _) => {
            let limit = 10_u128.pow(precision.into());
            let checked = |value| rescale(value).filter(|value| value.unsigned_abs() < limit);
            map_checked::<T, Decimal128Type>(array, values, to, misfits, checked)
        }
        Type::Float32 => map_checked::<T, Float32Type>(array, values, to, misfits, |v| same_float(&spell(v.into()))),
        Type::Float64 => map_checked::<T, Float64Type>(array, values, to, misfits, |value| {
            let value: i128 = value.into();
            // Both sides of the division are exact, so it rounds once, to the nearest float.
            let is_short = value.unsigned_abs() < 10_u128.pow(f64::DIGITS) && places <= f64::DIGITS;
            if is_short { Some(value as i64 as f64 / factor as i64 as f64) } else { same_float(&spell(value)) }
        }),
        _ => return None,
    })
}

fn floats_by_text<T: ArrowPrimitiveType<Native: Float>>(
    array: &ArrayRef,
    to: &Type,
    misfits: &mut Vec<Misfit>,
) -> Result<ArrayRef> {
    let texts = text::spell(array, misfits)?;
    let floats = texts.iter().enumerate().map(|(row, text)| {
        same_float(text?).or_else(|| {
            misfits.push(text::does_not_fit(array, row, to));
            None
        })
    });
    Ok(Arc::new(floats.collect::<PrimitiveArray<T>>()))
}

/// The nearest float, if it prints as the same number.
fn same_float<F: Float>(text: &str) -> Option<F> {
    let (float, fidelity) = Number::parse(text.as_bytes(), DecimalMark::Point)?.to_float();
    (fidelity == Fidelity::Exact).then_some(float)
}

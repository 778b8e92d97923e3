//! Rounding, which is exact for integers and decimals.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ArrowPrimitiveType, AsArray, PrimitiveArray, new_null_array};
use arrow::datatypes::{DataType, Decimal128Type, Float32Type, Float64Type, Int64Type};

use crate::functions::{Call, Library};
use crate::value::Value;
use crate::value::cast::{coerce, is_quoted_text};
use crate::value::kernel::{Arguments, Kernel};
use crate::value::types::{FLOAT, INTEGER, decimal, digits};
use crate::{Fault, Result};

/// More places than any type has, on either side of the point.
const MOST_PLACES: i64 = 400;
/// A float of this size has no fraction.
const WHOLE_FLOATS: f64 = (1_u64 << 52) as f64;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mode {
    HalfAway,
    HalfEven,
    TowardZero,
    Down,
    Up,
}

pub(super) fn define(library: &mut Library) {
    library.custom("round(number[, places])", |call| bind(call, Mode::HalfAway));
    library.custom("round_even(number[, places])", |call| bind(call, Mode::HalfEven));
    library.alias("round_even", &["roundbankers"]);
    library.custom("trunc(number[, places])", |call| bind(call, Mode::TowardZero));
    library.custom("floor(number)", |call| bind(call, Mode::Down));
    library.custom("ceil(number)", |call| bind(call, Mode::Up));
    library.alias("ceil", &["ceiling"]);
    for mode in [Mode::HalfAway, Mode::HalfEven, Mode::TowardZero, Mode::Down, Mode::Up] {
        library.share(kernel(mode));
    }
}

fn bind(call: &Call, mode: Mode) -> Result<Option<Value>> {
    let takes_places = !matches!(mode, Mode::Down | Mode::Up);
    let is_count = |it: &Value| it.ty.is_null() || is_quoted_text(it) || matches!(digits(&it.ty), Some((_, 0)));
    let (number, places) = match call.arguments {
        [number] => (number, Value::literal(0_i64)),
        [number, places] if takes_places && is_count(places) => (number, coerce(places.clone(), &INTEGER)?),
        _ => return Ok(None),
    };
    let ty = match &number.ty {
        DataType::Decimal128(..) | DataType::Float32 | DataType::Float64 => number.ty.clone(),
        ty if ty.is_integer() && takes_places => INTEGER,
        ty if ty.is_integer() || ty.is_null() || is_quoted_text(number) => FLOAT,
        _ => return Ok(None),
    };
    let result = match digits(&ty) {
        Some((whole, scale)) if ty != INTEGER => decimal_result(whole, scale, places.constant_integer()),
        _ => ty.clone(),
    };
    Ok(Some(kernel(mode).call([coerce(number.clone(), &ty)?, places], result)))
}

/// It has the places that are asked for, and room for a carry.
fn decimal_result(whole: u8, scale: u8, places: Option<i64>) -> DataType {
    let kept = places.map_or(scale, |places| places.clamp(0, scale.into()) as u8);
    let may_carry = places.is_none_or(|places| places < scale.into());
    decimal((whole + scale - kept).max(whole + u8::from(may_carry)), kept)
}

fn kernel(mode: Mode) -> Kernel {
    let name = match mode {
        Mode::HalfAway => "round",
        Mode::HalfEven => "round_even",
        Mode::TowardZero => "trunc",
        Mode::Down => "floor",
        Mode::Up => "ceil",
    };
    Kernel::new(name, move |arguments| rounded(arguments, mode)).safe()
}

fn rounded(arguments: &Arguments, mode: Mode) -> Result<ArrayRef> {
    let overflow = || Fault::overflow("a rounded number");
    match (arguments.values[0].data_type(), arguments.result) {
        (DataType::Decimal128(_, scale), DataType::Decimal128(precision, kept)) => {
            let limit = 10_u128.pow((*precision).into());
            each::<Decimal128Type>(arguments, |count, places| {
                let count = round_exactly(count, (*scale).into(), places, (*kept).into(), mode);
                count.filter(|count| count.unsigned_abs() < limit).ok_or_else(overflow)
            })
        }
        (DataType::Int64, _) => each::<Int64Type>(arguments, |number, places| {
            round_exactly(number.into(), 0, places, 0, mode).and_then(|it| it.try_into().ok()).ok_or_else(overflow)
        }),
        (DataType::Float32, _) => {
            each::<Float32Type>(arguments, |number, places| Ok(round_float(number.into(), places, mode) as f32))
        }
        _ => each::<Float64Type>(arguments, |number, places| Ok(round_float(number, places, mode))),
    }
}

fn each<T: ArrowPrimitiveType>(
    arguments: &Arguments,
    round: impl Fn(T::Native, i32) -> Result<T::Native>,
) -> Result<ArrayRef> {
    let round = |number, places: i64| round(number, places.clamp(-MOST_PLACES, MOST_PLACES) as i32);
    let numbers = arguments.array(0)?;
    let numbers = numbers.as_primitive::<T>();
    let places = arguments.values[1].as_primitive::<Int64Type>();
    let results: PrimitiveArray<T> = match places.values().as_ref() {
        [_] if places.is_null(0) => return Ok(new_null_array(arguments.result, arguments.rows)),
        [places] => numbers.try_unary(|number| round(number, *places))?,
        _ => {
            let pairs = numbers.iter().zip(places).map(|(number, places)| number.zip(places));
            pairs.map(|pair| pair.map(|(number, places)| round(number, places)).transpose()).collect::<Result<_>>()?
        }
    };
    Ok(Arc::new(results.with_data_type(arguments.result.clone())))
}

/// `count` has `scale` places, and the result has `kept`.
fn round_exactly(count: i128, scale: i32, places: i32, kept: i32, mode: Mode) -> Option<i128> {
    if places >= scale {
        return Some(count);
    }
    let Some(unit) = 10_i128.checked_pow(scale.abs_diff(places)) else { return Some(0) };
    let whole = count / unit;
    let rest = count - whole * unit;
    let goes_away = match (mode, rest.abs().cmp(&(unit / 2))) {
        (Mode::HalfAway, half) => half.is_ge(),
        (Mode::HalfEven, half) => half.is_gt() || (half.is_eq() && whole % 2 != 0),
        (Mode::TowardZero, _) => false,
        (Mode::Down, _) => rest < 0,
        (Mode::Up, _) => rest > 0,
    };
    let whole = if goes_away { whole + count.signum() } else { whole };
    whole.checked_mul(10_i128.checked_pow(kept.abs_diff(places))?)
}

fn round_float(number: f64, places: i32, mode: Mode) -> f64 {
    if places == 0 || !number.is_finite() {
        return whole_float(number, mode);
    }
    let unit = power_of_ten(places.abs());
    let scaled = if places > 0 { number * unit } else { number / unit };
    if !unit.is_finite() || scaled.abs() >= WHOLE_FLOATS {
        return if places < 0 && !unit.is_finite() { 0.0 } else { number };
    }
    // Scaling may make a half of what is not quite one: the float 2.675 is a little less than that.
    let lost = || number.mul_add(unit, -scaled);
    let is_half = places > 0 && mode != Mode::TowardZero && scaled.fract().abs() == 0.5;
    let whole = match is_half.then(lost).and_then(|lost| lost.partial_cmp(&0.0)) {
        Some(Ordering::Less) => scaled.floor(),
        Some(Ordering::Greater) => scaled.ceil(),
        _ => whole_float(scaled, mode),
    };
    if places > 0 { whole / unit } else { whole * unit }
}

/// `powi` is quick, but exact only as far as floats hold the powers.
fn power_of_ten(exponent: i32) -> f64 {
    const MOST_EXACT: i32 = 22;
    if exponent <= MOST_EXACT { 10_f64.powi(exponent) } else { 10_f64.powf(exponent.into()) }
}

fn whole_float(number: f64, mode: Mode) -> f64 {
    match mode {
        Mode::HalfAway => number.round(),
        Mode::HalfEven => number.round_ties_even(),
        Mode::TowardZero => number.trunc(),
        Mode::Down => number.floor(),
        Mode::Up => number.ceil(),
    }
}

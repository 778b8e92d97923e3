//! Functions of numbers.

mod floats;
mod integers;
mod rounding;

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{DataType, Decimal128Type, Float32Type, Float64Type, Int64Type};

use super::Library;
use crate::fault::division_by_zero;
use crate::value::cast::coerce;
use crate::value::kernel::Kernel;
use crate::value::types::{FLOAT, INTEGER, is_number};
use crate::{Fault, Result};

pub(super) fn define(library: &mut Library) {
    library.section("Numbers");
    library.custom("abs(number)", |call| {
        let [number] = call.arguments else { return Ok(None) };
        let ty = match &number.ty {
            ty if ty.is_integer() || ty.is_null() => INTEGER,
            ty if is_number(ty) => ty.clone(),
            _ => return Ok(None),
        };
        Ok(Some(absolute().call([coerce(number.clone(), &ty)?], ty)))
    });
    library.share(absolute());
    library.scalar("sign(number)", |number: f64| i64::from(number > 0.0) - i64::from(number < 0.0));
    define_operators(library);
    rounding::define(library);
    integers::define(library);
    floats::define(library);
}

fn define_operators(library: &mut Library) {
    library.in_sql("add(a, b)", "a + b");
    library.in_sql("subtract(a, b)", "a - b");
    library.in_sql("multiply(a, b)", "a * b");
    library.custom("divide(a, b)", |call| {
        let [a, b] = call.arguments else { return Ok(None) };
        let operator = if a.ty.is_integer() && b.ty.is_integer() { "//" } else { "/" };
        super::call(operator, [a.clone(), b.clone()]).map(Some)
    });
    library.in_sql("mod(a, b)", "a % b");
    library.in_sql("fdiv(a, b)", "floor(a / b)");
    library.scalar("fmod(a, b)", |a: f64, b: f64| match a % b {
        _ if b == 0.0 => Err(division_by_zero()),
        0.0 => Ok(0.0),
        rest => Ok(if (rest < 0.0) == (b < 0.0) { rest } else { rest + b }),
    });
}

fn absolute() -> Kernel {
    Kernel::new("abs", |arguments| absolute_values(&arguments.values[0])).safe()
}

fn absolute_values(numbers: &ArrayRef) -> Result<ArrayRef> {
    Ok(match numbers.data_type() {
        DataType::Int64 => {
            let size = |number: i64| number.checked_abs().ok_or_else(|| Fault::overflow(format!("abs({number})")));
            Arc::new(numbers.as_primitive::<Int64Type>().try_unary::<_, Int64Type, _>(size)?)
        }
        DataType::Float32 => Arc::new(numbers.as_primitive::<Float32Type>().unary::<_, Float32Type>(f32::abs)),
        ty if *ty == FLOAT => Arc::new(numbers.as_primitive::<Float64Type>().unary::<_, Float64Type>(f64::abs)),
        ty => {
            let sizes = numbers.as_primitive::<Decimal128Type>().unary::<_, Decimal128Type>(i128::wrapping_abs);
            Arc::new(sizes.with_data_type(ty.clone()))
        }
    })
}

//! Powers, logarithms and angles, which take any number as a float.

use std::f64::consts::PI;
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::Float64Type;

use crate::functions::Library;
use crate::value::kernel::Kernel;
use crate::value::rows::unsigned_nan;
use crate::value::types::FLOAT;

type OfOne = (&'static str, fn(f64) -> f64);

const OF_ONE: [OfOne; 24] = [
    ("exp(number)", f64::exp),
    ("ln(number)", f64::ln),
    ("log(number)", f64::log10),
    ("log10(number)", f64::log10),
    ("log2(number)", f64::log2),
    ("cbrt(number)", f64::cbrt),
    ("gamma(number)", libm::tgamma),
    ("lgamma(number)", libm::lgamma),
    ("even(number)", |number| (number.abs() / 2.0).ceil().copysign(number) * 2.0),
    ("sin(radians)", f64::sin),
    ("cos(radians)", f64::cos),
    ("tan(radians)", f64::tan),
    ("cot(radians)", |radians| 1.0 / radians.tan()),
    ("asin(number)", f64::asin),
    ("acos(number)", f64::acos),
    ("atan(number)", f64::atan),
    ("sinh(number)", f64::sinh),
    ("cosh(number)", f64::cosh),
    ("tanh(number)", f64::tanh),
    ("asinh(number)", libm::asinh),
    ("acosh(number)", |number| if number < 1.0 { f64::NAN } else { libm::acosh(number) }),
    ("atanh(number)", libm::atanh),
    ("degrees(radians)", |radians| radians * (180.0 / PI)),
    ("radians(degrees)", |degrees| degrees * (PI / 180.0)),
];

pub(super) fn define(library: &mut Library) {
    for (usage, function) in OF_ONE {
        let kernel = Kernel::new(usage.split('(').next().unwrap_or(usage), move |arguments| {
            let numbers = arguments.values[0].as_primitive::<Float64Type>();
            Ok(Arc::new(numbers.unary::<_, Float64Type>(|number| unsigned_nan(function(number)))))
        });
        library.kernel_form(usage, &[FLOAT], FLOAT, kernel.safe());
    }
    library.scalar("sqrt(number)", f64::sqrt);
    library.scalar("log(base, number)", |base: f64, number: f64| number.log10() / base.log10());
    library.scalar("pow(base, exponent)", f64::powf);
    library.alias("pow", &["power"]);
    library.scalar("atan2(y, x)", f64::atan2);
    library.scalar("nextafter(number, toward)", libm::nextafter);
    library.scalar("isnan(number)", f64::is_nan);
    library.scalar("isinf(number)", f64::is_infinite);
    library.scalar("isfinite(number)", f64::is_finite);
    library.scalar("signbit(number)", f64::is_sign_negative);
}

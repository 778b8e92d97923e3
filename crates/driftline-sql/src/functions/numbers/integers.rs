//! Functions of integers.

use crate::functions::Library;
use crate::value::Value;
use crate::value::cast::coerce;
use crate::value::types::INTEGER;
use crate::{Fault, Result};

pub(super) fn define(library: &mut Library) {
    library.scalar("gcd(a, b)", |a: i64, b: i64| fitted(gcd(a, b).into(), "the greatest common divisor"));
    library.alias("gcd", &["greatest_common_divisor"]);
    library.scalar("lcm(a, b)", |a: i64, b: i64| {
        let product = u128::from(a.unsigned_abs()) * u128::from(b.unsigned_abs());
        fitted(product.checked_div(gcd(a, b).into()).unwrap_or(0), "the least common multiple")
    });
    library.alias("lcm", &["least_common_multiple"]);
    library.scalar("factorial(integer)", factorial);
    library.scalar("binom(count, chosen)", binomial);
    library.scalar("xor(a, b)", |a: i64, b: i64| a ^ b);
    library.custom("bit_count(integer)", |call| match call.arguments {
        [number] if number.ty.is_integer() || number.ty.is_null() => {
            let bits = number.ty.primitive_width().unwrap_or(1) as i64 * 8;
            crate::functions::call("ones among", [coerce(number.clone(), &INTEGER)?, Value::literal(bits)]).map(Some)
        }
        _ => Ok(None),
    });
    library.section("");
    library.scalar("ones among", |number: i64, bits: i64| i64::from((number << (64 - bits.clamp(1, 64))).count_ones()));
    library.section("Numbers");
}

fn fitted(number: u128, what: &str) -> Result<i64> {
    i64::try_from(number).map_err(|_| too_large(what))
}

fn too_large(what: &str) -> Fault {
    Fault::failed(format!("{what} does not fit an int64"))
}

fn gcd(a: i64, b: i64) -> u64 {
    let mut pair = (a.unsigned_abs(), b.unsigned_abs());
    while pair.1 != 0 {
        pair = (pair.1, pair.0 % pair.1);
    }
    pair.0
}

fn factorial(number: i64) -> Result<i64> {
    if number < 0 {
        return Err(Fault::failed(format!("{number} is negative, and has no factorial")));
    }
    let product = (1..=number).try_fold(1_i64, i64::checked_mul);
    product
        .ok_or_else(|| too_large(&format!("the factorial of {number}")).with_hint("gamma(n + 1) gives it as a float"))
}

fn binomial(count: i64, chosen: i64) -> Result<i64> {
    let (Ok(count), Ok(chosen)) = (u128::try_from(count), u128::try_from(chosen)) else {
        return Err(Fault::failed("`binom` takes no negative number"));
    };
    let Some(others) = count.checked_sub(chosen) else { return Ok(0) };
    (0..chosen.min(others)).try_fold(1_i64, |ways, taken| {
        fitted(u128::from(ways.unsigned_abs()) * (count - taken) / (taken + 1), "the binomial coefficient")
    })
}

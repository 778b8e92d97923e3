//! Decimal arithmetic on values that fit 64 bits, as nearly all do. Their results cannot reach 38 digits, so nothing
//! need be checked.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Datum, Decimal128Array};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, Decimal128Type};
use datafusion::logical_expr::Operator;

/// `None` for whatever is left to Arrow's kernels. `ty` is the type that they would give.
pub(crate) fn narrow(left: &dyn Datum, operator: Operator, right: &dyn Datum, ty: &DataType) -> Option<ArrayRef> {
    let (left, left_is_one) = left.get();
    let (right, right_is_one) = right.get();
    let left = left.as_primitive_opt::<Decimal128Type>()?;
    let right = right.as_primitive_opt::<Decimal128Type>()?;
    let (sides, nulls) = match (left_is_one, right_is_one) {
        (false, false) => {
            (Sides::Columns(left.values(), right.values()), NullBuffer::union(left.nulls(), right.nulls()))
        }
        (true, false) => (Sides::OneLeft(left.iter().next()??, right.values()), right.nulls().cloned()),
        (false, true) => (Sides::OneRight(left.values(), right.iter().next()??), left.nulls().cloned()),
        (true, true) => return None,
    };
    let times = |a: i64, b: i64| i128::from(a) * i128::from(b);
    let places = left.scale().max(right.scale());
    let unit = |side: &Decimal128Array| 10_i64.checked_pow(places.abs_diff(side.scale()).into());
    let values = match (operator, unit(left)?, unit(right)?) {
        (Operator::Plus, left, right) => sides.combined(|a, b| times(a, left) + times(b, right)),
        (Operator::Minus, left, right) => sides.combined(|a, b| times(a, left) - times(b, right)),
        (Operator::Multiply, ..) => sides.combined(times),
        _ => None,
    }?;
    Some(Arc::new(Decimal128Array::new(values.into(), nulls).with_data_type(ty.clone())))
}

enum Sides<'a> {
    Columns(&'a [i128], &'a [i128]),
    OneLeft(i128, &'a [i128]),
    OneRight(&'a [i128], i128),
}

impl Sides<'_> {
    fn combined(self, combine: impl Fn(i64, i64) -> i128) -> Option<Vec<i128>> {
        match self {
            Self::Columns(left, right) => each(left.iter().copied().zip(right.iter().copied()), combine),
            Self::OneLeft(a, right) => each(right.iter().map(|b| (a, *b)), combine),
            Self::OneRight(left, b) => each(left.iter().map(|a| (*a, b)), combine),
        }
    }
}

fn each(pairs: impl ExactSizeIterator<Item = (i128, i128)>, combine: impl Fn(i64, i64) -> i128) -> Option<Vec<i128>> {
    let beyond_the_sign = |value: i128| (value >> 64) as i64 ^ (value as i64 >> 63);
    let mut values = vec![0; pairs.len()];
    let mut wide_bits = 0;
    for (value, (a, b)) in values.iter_mut().zip(pairs) {
        wide_bits |= beyond_the_sign(a) | beyond_the_sign(b);
        *value = combine(a as i64, b as i64);
    }
    (wide_bits == 0).then_some(values)
}

#[cfg(test)]
mod tests {
    use arrow::array::Scalar;
    use arrow::compute::kernels::numeric::{add, mul, sub};
    use driftline_testing::Chance;

    use super::*;

    #[test]
    fn what_is_not_left_to_arrow_is_as_arrow_has_it_and_fits_its_type() {
        let mut chance = Chance(1);
        let mut taken = 0;
        let least = i128::from(i64::MIN);
        let greatest = i128::from(i64::MAX);
        let values = [least - 1, least, -250, -1, 0, 7, 1 << 40, greatest, greatest + 1].map(Some);
        for _ in 0..3000 {
            let [left, right] = [(); 2].map(|()| -> Box<dyn Datum> {
                let length = chance.pick(&[1, 3, 3]);
                let places = chance.pick(&[0, 2, 4, 18, 19]);
                let array: Decimal128Array =
                    (0..length).map(|_| chance.pick(&values).filter(|_| chance.below(6) > 0)).collect();
                let array = array.with_precision_and_scale(20, places).unwrap();
                if length == 1 { Box::new(Scalar::new(array)) } else { Box::new(array) }
            });
            let (operator, plain) = match chance.below(3) {
                0 => (Operator::Plus, add(&*left, &*right)),
                1 => (Operator::Minus, sub(&*left, &*right)),
                _ => (Operator::Multiply, mul(&*left, &*right)),
            };
            let ty = plain.as_ref().map_or(DataType::Decimal128(38, 0), |plain| plain.data_type().clone());
            if let Some(fast) = narrow(&*left, operator, &*right, &ty) {
                assert_eq!(&fast, &plain.unwrap());
                fast.as_primitive::<Decimal128Type>().validate_decimal_precision(38).unwrap();
                taken += 1;
            }
        }
        assert!(taken > 300);
    }
}

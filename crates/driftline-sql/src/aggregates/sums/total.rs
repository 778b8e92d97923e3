//! A running total that cannot overflow, so that only its end must fit, whatever the order of its values.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Decimal128Array, Float64Array, Int64Array, PrimitiveArray};
use arrow::buffer::NullBuffer;
use arrow::compute::cast;
use arrow::datatypes::{ArrowPrimitiveType, DataType, Decimal128Type, DecimalType, Int64Type, UInt64Type};
use datafusion::error::Result;

use crate::Fault;

/// Carries any 128 bits from one stage of a plan to the next.
pub(super) const WIDE: DataType = DataType::Decimal128(38, 0);

/// Stands for `low + carries * 2^128`.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Total {
    low: i128,
    carries: i64,
    count: i64,
}

impl Total {
    pub(super) const PARTS: [(&str, DataType); 3] =
        [("low", WIDE), ("carries", DataType::Int64), ("count", DataType::Int64)];

    #[inline(always)]
    pub(super) fn add(&mut self, value: i128) {
        self.merge(Self { low: value, carries: 0, count: 1 });
    }

    pub(super) fn take_back(&mut self, value: i128) {
        let (low, has_wrapped) = self.low.overflowing_sub(value);
        let carry = if has_wrapped { value.signum() as i64 } else { 0 };
        *self = Self { low, carries: self.carries - carry, count: self.count - 1 };
    }

    #[inline(always)]
    pub(super) fn merge(&mut self, other: Self) {
        let has_wrapped;
        (self.low, has_wrapped) = self.low.overflowing_add(other.low);
        if has_wrapped {
            std::hint::cold_path();
            self.carries += other.low.signum() as i64;
        }
        self.carries += other.carries;
        self.count += other.count;
    }

    /// An array for each of [`Self::PARTS`].
    pub(super) fn to_parts(totals: &[Self]) -> Vec<ArrayRef> {
        let lows = Decimal128Array::from_iter_values(totals.iter().map(|total| total.low));
        vec![
            Arc::new(lows.with_data_type(WIDE)),
            Arc::new(Int64Array::from_iter_values(totals.iter().map(|total| total.carries))),
            Arc::new(Int64Array::from_iter_values(totals.iter().map(|total| total.count))),
        ]
    }

    pub(super) fn from_parts(parts: &[ArrayRef]) -> impl Iterator<Item = Self> {
        let [carries, counts] = [1, 2].map(|at| parts[at].as_primitive::<Int64Type>().values());
        let lows = parts[0].as_primitive::<Decimal128Type>().values();
        lows.iter().zip(carries).zip(counts).map(|((&low, &carries), &count)| Self { low, carries, count })
    }
}

/// Shows `take` the row and the units of each value that is not null, and is `chosen`.
#[inline(always)]
pub(super) fn each_value(values: &ArrayRef, chosen: Option<&NullBuffer>, take: impl FnMut(usize, i128)) -> Result<()> {
    #[inline(always)]
    fn each<T: Copy + Into<i128>>(values: &[T], valid: Option<NullBuffer>, mut take: impl FnMut(usize, i128)) {
        match valid.filter(|valid| valid.null_count() > 0) {
            Some(valid) => valid.valid_indices().for_each(|row| take(row, values[row].into())),
            None => values.iter().enumerate().for_each(|(row, value)| take(row, (*value).into())),
        }
    }
    let valid = NullBuffer::union(values.nulls(), chosen);
    match values.data_type() {
        DataType::Decimal128(..) => each(values.as_primitive::<Decimal128Type>().values(), valid, take),
        DataType::UInt64 => each(values.as_primitive::<UInt64Type>().values(), valid, take),
        _ => each(cast(values, &DataType::Int64)?.as_primitive::<Int64Type>().values(), valid, take),
    }
    Ok(())
}

/// What is made of a total in the end.
#[derive(Debug)]
pub(super) struct Outcome {
    pub ty: DataType,
    /// Those of the values.
    pub places: u8,
}

impl Outcome {
    pub(super) fn of(&self, totals: &[Total]) -> Result<ArrayRef> {
        Ok(match self.ty {
            DataType::Float64 => Arc::new(totals.iter().map(|total| self.mean(total)).collect::<Float64Array>()),
            DataType::Decimal128(digits, _) => {
                let fit = |sum| Decimal128Type::is_valid_decimal_precision(sum, digits).then_some(sum);
                Arc::new(self.narrowed::<Decimal128Type>(totals, fit)?.with_data_type(self.ty.clone()))
            }
            _ => cast(&self.narrowed::<Int64Type>(totals, |sum| sum.try_into().ok())?, &self.ty)?,
        })
    }

    fn mean(&self, total: &Total) -> Option<f64> {
        let sum = total.low as f64 + total.carries as f64 * 2_f64.powi(128);
        (total.count > 0).then(|| sum / (total.count as f64 * 10_f64.powi(self.places.into())))
    }

    fn narrowed<T: ArrowPrimitiveType>(
        &self,
        totals: &[Total],
        fit: impl Fn(i128) -> Option<T::Native>,
    ) -> Result<PrimitiveArray<T>, Fault> {
        let narrow = |total: &Total| {
            let sum = fit(total.low).filter(|_| total.carries == 0);
            sum.ok_or_else(|| Fault::overflow(format!("the sum of {} values", total.count)))
        };
        totals.iter().map(|total| (total.count > 0).then(|| narrow(total)).transpose()).collect()
    }
}

#[cfg(test)]
mod tests {
    use arrow::datatypes::i256;
    use driftline_testing::Chance;

    use super::*;

    #[test]
    fn a_total_is_the_sum_in_256_bits_however_it_is_put_together() {
        let mut chance = Chance(1);
        let extremes = [i128::MIN, i128::MIN / 2, -1, 0, 1, i128::MAX / 3, i128::MAX];
        let mut total = Total::default();
        let mut plain = i256::ZERO;
        for _ in 0..10_000 {
            let value = chance.pick(&extremes);
            match chance.below(4) {
                0 => total = Total::from_parts(&Total::to_parts(&[total])).next().unwrap(),
                1 => {
                    total.take_back(value);
                    plain -= i256::from_i128(value);
                }
                _ => {
                    let mut other = Total::default();
                    (0..3).for_each(|_| other.add(value));
                    total.merge(other);
                    plain += i256::from_i128(value) * i256::from_i128(3);
                }
            }
            assert_eq!(i256::from_i128(total.low) + i256::from_parts(0, total.carries.into()), plain);
        }
    }
}

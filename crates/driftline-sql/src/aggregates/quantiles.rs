//! Medians and other quantiles, which are exact for decimals.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Decimal128Array, Float64Array, Int64Array, UInt32Array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{SortOptions, cast as arrow_cast, sort_to_indices, take};
use arrow::datatypes::{DataType, Decimal128Type, DecimalType, Float64Type, Int64Type};
use datafusion::common::ScalarValue;

use super::{Entry, Request, by_name};
use crate::value::Value;
use crate::value::arrays::list_array;
use crate::value::cast::{cast, coerce};
use crate::value::compare::{keys_of, order_keys_of};
use crate::value::from_text::units;
use crate::value::intervals::Interval;
use crate::value::rows::Output;
use crate::value::types::{
    FLOAT, INTEGER, INTERVAL, TEXT, TIME, TIMESTAMP, decimal, digits, has_date, is_number, list_of,
};
use crate::{Fault, Result};

pub(super) const ENTRIES: &[Entry] = &[
    ("median(value)", &[], median),
    ("quantile_cont(value, fraction)", &["percentile_cont"], |request| quantile(request, true)),
    ("quantile_disc(value, fraction)", &["quantile", "percentile_disc"], |request| quantile(request, false)),
    ("approx_quantile(value, fraction)", &["approx_percentile_cont", "reservoir_quantile"], approximate),
    ("mad(value)", &[], median_deviation),
];

/// A fraction with more places is rounded.
const MOST_PLACES: u8 = 15;

#[derive(Clone, Debug)]
struct Fractions {
    /// Each is so many units of the last place.
    counts: Vec<i128>,
    places: u8,
    is_list: bool,
    is_descending: bool,
}

impl Fractions {
    fn half() -> Self {
        Self { counts: vec![5], places: 1, is_list: false, is_descending: false }
    }

    fn of(value: &Value, is_descending: bool) -> Result<Self> {
        let wrong = || Fault::invalid("a quantile's fraction must be a constant from 0 to 1, or a list of them");
        let is_list = value.ty.is_nested();
        let texts =
            match cast(value.clone(), &if is_list { list_of(TEXT) } else { TEXT })?.constant().ok_or_else(wrong)? {
                ScalarValue::List(lists) => lists.value(0),
                one => one.to_array()?,
            };
        let counts = texts.as_string::<i32>().iter().map(|text| Some(units(text?, MOST_PLACES)?.count));
        let counts = counts.collect::<Option<_>>().ok_or_else(wrong)?;
        let mut fractions = Self { counts, places: MOST_PLACES, is_list, is_descending };
        while fractions.places > 0 && fractions.counts.iter().all(|count| count % 10 == 0) {
            fractions.counts.iter_mut().for_each(|count| *count /= 10);
            fractions.places -= 1;
        }
        let are_fractions = fractions.counts.iter().all(|count| (0..=fractions.one()).contains(count));
        if are_fractions { Ok(fractions) } else { Err(wrong()) }
    }

    fn one(&self) -> i128 {
        10_i128.pow(self.places.into())
    }

    /// For each fraction, the ranks on either side of it, and how far it lies from the first.
    fn between(&self, length: usize) -> impl Iterator<Item = (usize, usize, i128)> {
        self.counts.iter().map(move |count| {
            let position = count * (length as i128 - 1);
            let low = (position / self.one()) as usize;
            (low, (low + 1).min(length - 1), position % self.one())
        })
    }
}

fn median(request: &mut Request) -> Result<Option<Value>> {
    let Some(value) = request.only() else { return Ok(None) };
    let is_continuous = is_continuous(&value.ty);
    gather(request, value, Fractions::half(), is_continuous).map(Some)
}

fn is_continuous(ty: &DataType) -> bool {
    is_number(ty) || has_date(ty) || [TIME, INTERVAL, DataType::Null].contains(ty)
}

fn quantile(request: &mut Request, interpolates: bool) -> Result<Option<Value>> {
    let [value, fractions] = &request.arguments.clone()[..] else { return Ok(None) };
    let fractions = Fractions::of(fractions, request.order.first().is_some_and(|key| key.options.descending))?;
    (!interpolates || is_continuous(&value.ty))
        .then(|| gather(request, value.clone(), fractions, interpolates))
        .transpose()
}

fn approximate(request: &mut Request) -> Result<Option<Value>> {
    let [value, fraction, ..] = &request.arguments.clone()[..] else { return Ok(None) };
    if !is_number(&value.ty) || fraction.ty.is_nested() || request.order.iter().any(|key| key.options.descending) {
        request.arguments.truncate(2);
        return quantile(request, false);
    }
    let arguments = vec![coerce(value.clone(), &FLOAT)?, coerce(fraction.clone(), &FLOAT)?];
    by_name(request, "approx_percentile_cont", arguments)?.map(|found| cast(found, &value.ty)).transpose()
}

fn gather(request: &mut Request, value: Value, fractions: Fractions, interpolates: bool) -> Result<Value> {
    value.refuse_if_in_doubt("ordered")?;
    request.order.clear();
    request.skip_nulls_of(&value);
    let value = match &value.ty {
        DataType::Date32 if interpolates => coerce(value, &TIMESTAMP)?,
        ty if interpolates && (ty.is_integer() || ty.is_floating() || ty.is_null()) => coerce(value, &FLOAT)?,
        _ => value,
    };
    let item = match digits(&value.ty).filter(|_| interpolates) {
        Some((whole, places)) if places + fractions.places <= 38 => decimal(whole, places + fractions.places),
        Some(_) => return gather(request, coerce(value, &FLOAT)?, fractions, interpolates),
        None => value.ty.clone(),
    };
    let ty = if fractions.is_list { list_of(item.clone()) } else { item.clone() };
    let name = format!("quantile {interpolates} {fractions:?}");
    request.gathered(&name, vec![value], ty, move |columns, _| {
        let options = SortOptions { descending: fractions.is_descending, nulls_first: false };
        let sorted = take(&columns[0], &sort_to_indices(&order_keys_of(&columns[0])?, Some(options), None)?, None)?;
        let found =
            if interpolates { interpolated(&sorted, &fractions, &item)? } else { nearest(&sorted, &fractions)? };
        if fractions.is_list { list_array(OffsetBuffer::from_lengths([found.len()]), found, None) } else { Ok(found) }
    })
}

/// The first value at or past each fraction of the rows.
fn nearest(sorted: &ArrayRef, fractions: &Fractions) -> Result<ArrayRef> {
    let rank = |count: &i128| (count * sorted.len() as i128 + fractions.one() - 1) / fractions.one();
    let ranks: UInt32Array = fractions.counts.iter().map(|count| rank(count).max(1) as u32 - 1).collect();
    Ok(take(sorted, &ranks, None)?)
}

fn interpolated(sorted: &ArrayRef, fractions: &Fractions, ty: &DataType) -> Result<ArrayRef> {
    let one = fractions.one();
    let between = fractions.between(sorted.len());
    let rounded = |low: i128, high: i128, part: i128| low + ((high - low) * part + one / 2).div_euclid(one);
    match ty {
        DataType::Float64 => {
            let values = sorted.as_primitive::<Float64Type>().values();
            let at = |(low, high, part): (usize, usize, i128)| {
                between_floats(values[low], values[high], part as f64 / one as f64)
            };
            f64::to_array(between.map(at).map(Some).collect())
        }
        DataType::Decimal128(digits, _) => {
            let values = sorted.as_primitive::<Decimal128Type>().values();
            let at = |(low, high, part): (usize, usize, i128)| {
                let exact = values[low].checked_mul(one - part)?.checked_add(values[high].checked_mul(part)?)?;
                Decimal128Type::is_valid_decimal_precision(exact, *digits).then_some(exact)
            };
            let found = between.map(at).collect::<Option<Vec<_>>>().ok_or_else(|| Fault::overflow("a quantile"))?;
            Ok(Arc::new(Decimal128Array::from(found).with_data_type(ty.clone())))
        }
        DataType::Interval(_) => {
            let lengths = keys_of(sorted)?;
            let lengths = lengths.as_primitive::<Decimal128Type>().values();
            let own = sorted.as_primitive::<arrow::datatypes::IntervalMonthDayNanoType>().values();
            let at = |(low, high, part): (usize, usize, i128)| match part {
                0 => Interval::from(own[low]),
                _ => Interval::of_length(rounded(lengths[low], lengths[high], part)),
            };
            Interval::to_array(between.map(at).map(Some).collect())
        }
        _ => {
            let micros = arrow_cast(sorted, &INTEGER)?;
            let micros = micros.as_primitive::<Int64Type>().values();
            let at =
                |(low, high, part): (usize, usize, i128)| rounded(micros[low].into(), micros[high].into(), part) as i64;
            Ok(arrow_cast(&between.map(at).collect::<Int64Array>(), ty)?)
        }
    }
}

fn between_floats(low: f64, high: f64, part: f64) -> f64 {
    if part == 0.0 || low == high { low } else { low * (1.0 - part) + high * part }
}

fn median_deviation(request: &mut Request) -> Result<Option<Value>> {
    fn middle(mut values: Vec<f64>) -> f64 {
        values.sort_by(f64::total_cmp);
        between_floats(values[(values.len() - 1) / 2], values[values.len() / 2], 0.5)
    }
    let Some(value) = request.only().filter(|value| is_number(&value.ty)) else { return Ok(None) };
    request.skip_nulls_of(&value);
    let deviation = |columns: &[ArrayRef], _: &_| {
        let values = columns[0].as_primitive::<Float64Type>().values();
        let median = middle(values.to_vec());
        Ok(Arc::new(Float64Array::from(vec![middle(values.iter().map(|it| (it - median).abs()).collect())]))
            as ArrayRef)
    };
    request.gathered("mad", vec![coerce(value, &FLOAT)?], FLOAT, deviation).map(Some)
}

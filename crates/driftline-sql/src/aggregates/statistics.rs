//! Measures of spread, shape and correlation.

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::Float64Type;

use super::{Entry, Request, by_name};
use crate::Result;
use crate::functions;
use crate::value::Value;
use crate::value::cast::coerce;
use crate::value::rows::Output;
use crate::value::types::{FLOAT, is_number};

pub(super) const ENTRIES: &[Entry] = &[
    ("stddev(value)", &["stddev_samp"], |request| spread(request, "var_samp", true)),
    ("stddev_pop(value)", &[], |request| spread(request, "var_pop", true)),
    ("variance(value)", &["var_samp", "var"], |request| spread(request, "var_samp", false)),
    ("var_pop(value)", &[], |request| spread(request, "var_pop", false)),
    ("product(value)", &[], |request| of_floats(request, "product", |values| Some(values.iter().product()))),
    ("sem(value)", &[], |request| of_floats(request, "sem", standard_error)),
    ("skewness(value)", &[], |request| of_floats(request, "skewness", skewness)),
    ("kurtosis(value)", &[], |request| of_floats(request, "kurtosis", kurtosis)),
    ("kurtosis_pop(value)", &[], |request| of_floats(request, "kurtosis_pop", population_kurtosis)),
    ("corr(y, x)", &[], |request| of_pairs(request, "corr", correlation)),
    ("regr_slope(y, x)", &[], |request| of_pairs(request, "regr_slope", slope)),
    ("regr_r2(y, x)", &[], |request| of_pairs(request, "regr_r2", explained_share)),
];

fn floats(request: &Request) -> Result<Option<Vec<Value>>> {
    if !request.arguments.iter().all(|argument| is_number(&argument.ty) || argument.ty.is_null()) {
        return Ok(None);
    }
    request.arguments.iter().map(|argument| coerce(argument.clone(), &FLOAT)).collect::<Result<_>>().map(Some)
}

fn spread(request: &mut Request, variance: &'static str, is_root: bool) -> Result<Option<Value>> {
    let found = match floats(request)? {
        Some(_) if request.is_distinct && variance == "var_pop" => {
            of_floats(request, variance, |it| Some(moment(it, 2)))?
        }
        Some(_) if request.is_distinct => of_floats(request, variance, sample_variance)?,
        Some(values) => by_name(request, variance, values)?,
        None => None,
    };
    found.map(|variance| if is_root { functions::call("sqrt", [variance]) } else { Ok(variance) }).transpose()
}

fn of_floats(request: &mut Request, name: &str, measure: fn(&[f64]) -> Option<f64>) -> Result<Option<Value>> {
    let Some(values) = floats(request)?.filter(|values| values.len() == 1) else { return Ok(None) };
    request.skip_nulls_of(&values[0]);
    let finish = move |columns: &[ArrayRef], _: &_| f64::to_array(vec![measure(values_of(&columns[0]))]);
    request.gathered(name, values, FLOAT, finish).map(Some)
}

fn of_pairs(request: &mut Request, name: &str, measure: fn(&[f64], &[f64]) -> Option<f64>) -> Result<Option<Value>> {
    let Some(values) = floats(request)?.filter(|values| values.len() == 2) else { return Ok(None) };
    values.iter().for_each(|value| request.skip_nulls_of(value));
    let finish =
        move |columns: &[ArrayRef], _: &_| f64::to_array(vec![measure(values_of(&columns[0]), values_of(&columns[1]))]);
    request.gathered(name, values, FLOAT, finish).map(Some)
}

fn values_of(floats: &ArrayRef) -> &[f64] {
    floats.as_primitive::<Float64Type>().values()
}

fn mean(values: &[f64]) -> f64 {
    // Equal values have just that mean, and no spread, whatever their sum is rounded to.
    values[0] + values.iter().map(|value| value - values[0]).sum::<f64>() / values.len() as f64
}

/// About the mean.
fn moment(values: &[f64], power: i32) -> f64 {
    let mean = mean(values);
    values.iter().map(|value| (value - mean).powi(power)).sum::<f64>() / values.len() as f64
}

fn sample_variance(values: &[f64]) -> Option<f64> {
    let count = values.len() as f64;
    (count > 1.0).then(|| moment(values, 2) * count / (count - 1.0))
}

fn standard_error(values: &[f64]) -> Option<f64> {
    Some((moment(values, 2) / values.len() as f64).sqrt())
}

fn skewness(values: &[f64]) -> Option<f64> {
    let count = values.len() as f64;
    let correction = (count * (count - 1.0)).sqrt() / (count - 2.0);
    (count > 2.0 && moment(values, 2) != 0.0).then(|| correction * moment(values, 3) / moment(values, 2).powf(1.5))
}

fn population_kurtosis(values: &[f64]) -> Option<f64> {
    let variance = moment(values, 2);
    (variance != 0.0).then(|| moment(values, 4) / variance.powi(2) - 3.0)
}

fn kurtosis(values: &[f64]) -> Option<f64> {
    let count = values.len() as f64;
    let excess = population_kurtosis(values).filter(|_| count > 3.0)?;
    Some((count - 1.0) * ((count + 1.0) * excess + 6.0) / ((count - 2.0) * (count - 3.0)))
}

fn covariance(ys: &[f64], xs: &[f64]) -> f64 {
    let mean_y = mean(ys);
    let mean_x = mean(xs);
    ys.iter().zip(xs).map(|(y, x)| (y - mean_y) * (x - mean_x)).sum::<f64>() / ys.len() as f64
}

/// NaN if either does not vary.
fn correlation(ys: &[f64], xs: &[f64]) -> Option<f64> {
    Some(covariance(ys, xs) / (moment(ys, 2).sqrt() * moment(xs, 2).sqrt()))
}

/// NaN if x does not vary.
fn slope(ys: &[f64], xs: &[f64]) -> Option<f64> {
    Some(covariance(ys, xs) / moment(xs, 2))
}

fn explained_share(ys: &[f64], xs: &[f64]) -> Option<f64> {
    let share = if moment(ys, 2) == 0.0 { 1.0 } else { correlation(ys, xs)?.powi(2) };
    (moment(xs, 2) != 0.0).then_some(share)
}

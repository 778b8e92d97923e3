//! Functions with a text that says what they do: a unit, a zone or a format. It is read once for a run of rows.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, new_null_array};
use arrow::compute::{concat, partition};
use arrow::datatypes::{DataType, TimestampMicrosecondType};
use chrono::NaiveDateTime;

use crate::Result;
use crate::functions::{Call, Library};
use crate::value::Value;
use crate::value::kernel::{Arguments, Kernel};
use crate::value::rows::{RowFunction, instant_of};
use crate::value::types::{TEXT, name_of};

/// Makes of a unit, a zone or a format a kernel of the other arguments.
type Prepare = fn(&str) -> Result<Kernel>;

/// The last text among the parameters is the one that is prepared.
pub(super) fn define_prepared(
    library: &mut Library,
    usage: &'static str,
    parameters: &[DataType],
    result: DataType,
    prepare: Prepare,
) {
    let position = parameters.iter().rposition(|ty| *ty == TEXT).unwrap_or_default();
    let kernel = Kernel::new(&kernel_name(usage, parameters), move |arguments| run(arguments, position, prepare));
    library.kernel_form(usage, parameters, result, kernel);
}

pub(super) fn kernel_name(usage: &str, parameters: &[DataType]) -> String {
    let types: Vec<String> = parameters.iter().map(name_of).collect();
    format!("{}/{}", usage.split('(').next().unwrap_or(usage), types.join("/"))
}

fn run(arguments: &Arguments, position: usize, prepare: Prepare) -> Result<ArrayRef> {
    let mut others = arguments.values.to_vec();
    let texts = others.remove(position);
    let run_with = |row: usize, values: &[ArrayRef], rows: usize| {
        if texts.is_null(row) {
            return Ok(new_null_array(arguments.result, rows));
        }
        prepare(texts.as_string::<i32>().value(row))?.apply(&Arguments { values, rows, result: arguments.result })
    };
    if texts.len() == 1 {
        return run_with(0, &others, arguments.rows);
    }
    let mut results = Vec::new();
    for rows in partition(std::slice::from_ref(&texts))?.ranges() {
        let slice = |all: &ArrayRef| if all.len() == 1 { Arc::clone(all) } else { all.slice(rows.start, rows.len()) };
        results.push(run_with(rows.start, &others.iter().map(slice).collect::<Vec<_>>(), rows.len())?);
    }
    Ok(concat(&results.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
}

/// A custom form that takes nothing. It refuses a wrong constant at once, whether or not there are rows.
pub(super) fn check<T>(call: &Call, position: usize, read: impl Fn(&str) -> Result<T>) -> Result<Option<Value>> {
    call.arguments.get(position).and_then(Value::constant_text).map(read).transpose()?;
    Ok(None)
}

pub(super) fn each_row<Parameters, R>(function: impl RowFunction<Parameters, R>) -> Result<Kernel> {
    Ok(function.into_overload("").kernel)
}

/// From timestamps to timestamps, with a zone or without, as microseconds since 1970.
pub(super) fn each_timestamp(function: impl Fn(i64) -> Result<i64> + Send + Sync + 'static) -> Result<Kernel> {
    Ok(Kernel::new("", move |arguments| {
        let timestamps = arguments.array(0)?;
        let timestamps = timestamps.as_primitive::<TimestampMicrosecondType>();
        let results = timestamps.try_unary::<_, TimestampMicrosecondType, _>(&function)?;
        Ok(Arc::new(results.with_data_type(arguments.result.clone())))
    }))
}

pub(super) fn moment_of(micros: i64) -> Result<NaiveDateTime> {
    Ok(instant_of(micros)?.naive_utc())
}

pub(super) fn micros_of(moment: NaiveDateTime) -> i64 {
    moment.and_utc().timestamp_micros()
}

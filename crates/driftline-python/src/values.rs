//! Arrow values as Python's own, for a caller with no library of frames.

use chrono::TimeDelta;
use driftline::arrow::array::{Array, ArrayRef, AsArray};
use driftline::arrow::compute::cast;
use driftline::arrow::datatypes::{
    DataType, Date32Type, Float64Type, Int64Type, IntervalMonthDayNanoType, IntervalUnit, Time64MicrosecondType,
    TimeUnit, TimestampMicrosecondType,
};
use driftline::arrow::util::display::{ArrayFormatter, FormatOptions};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList};

use crate::error::exception;
use crate::layout::length_of;

type Value<'py> = Bound<'py, PyAny>;

/// What Python's types cannot hold, such as a date past the year 9999 or an interval of months, is given as text.
pub(crate) fn of<'py>(py: Python<'py>, array: &ArrayRef) -> PyResult<Vec<Value<'py>>> {
    let printed = ArrayFormatter::try_new(array, &FormatOptions::new()).map_err(exception)?;
    let text = |row: usize| printed.value(row).try_to_string().map_err(exception)?.into_bound_py_any(py);
    let or_text =
        |row: usize, value: Option<PyResult<Value<'py>>>| value.and_then(Result::ok).map_or_else(|| text(row), Ok);
    let each = |value: &dyn Fn(usize) -> PyResult<Value<'py>>| {
        (0..array.len()).map(|row| if array.is_null(row) { Ok(py.None().into_bound(py)) } else { value(row) }).collect()
    };
    match array.data_type() {
        DataType::Null => each(&|_| Ok(py.None().into_bound(py))),
        DataType::Boolean => each(&|row| array.as_boolean().value(row).into_bound_py_any(py)),
        DataType::Int64 => each(&|row| array.as_primitive::<Int64Type>().value(row).into_bound_py_any(py)),
        DataType::Float64 => each(&|row| array.as_primitive::<Float64Type>().value(row).into_bound_py_any(py)),
        DataType::UInt64 => each(&|row| py.get_type::<pyo3::types::PyInt>().call1((text(row)?,))),
        ty if ty.is_integer() => of(py, &cast(array, &DataType::Int64).map_err(exception)?),
        ty if ty.is_floating() => of(py, &cast(array, &DataType::Float64).map_err(exception)?),
        DataType::Decimal128(..) | DataType::Decimal256(..) => {
            let decimal = py.import("decimal")?.getattr("Decimal")?;
            each(&|row| decimal.call1((text(row)?,)))
        }
        DataType::Utf8 => each(&|row| array.as_string::<i32>().value(row).into_bound_py_any(py)),
        DataType::Binary => each(&|row| Ok(PyBytes::new(py, array.as_binary::<i32>().value(row)).into_any())),
        DataType::Date32 => each(&|row| {
            or_text(row, array.as_primitive::<Date32Type>().value_as_date(row).map(|day| day.into_bound_py_any(py)))
        }),
        DataType::Time64(TimeUnit::Microsecond) => each(&|row| {
            let time = array.as_primitive::<Time64MicrosecondType>().value_as_time(row);
            or_text(row, time.map(|time| time.into_bound_py_any(py)))
        }),
        DataType::Timestamp(TimeUnit::Microsecond, zone) => each(&|row| {
            let moment = array.as_primitive::<TimestampMicrosecondType>().value_as_datetime(row);
            or_text(
                row,
                moment.map(
                    |it| if zone.is_some() { it.and_utc().into_bound_py_any(py) } else { it.into_bound_py_any(py) },
                ),
            )
        }),
        DataType::Interval(IntervalUnit::MonthDayNano) => each(&|row| {
            let length = length_of(array.as_primitive::<IntervalMonthDayNanoType>().value(row));
            or_text(row, length.map(|length| TimeDelta::microseconds(length).into_bound_py_any(py)))
        }),
        DataType::List(_) => each(&|row| Ok(PyList::new(py, of(py, &array.as_list::<i32>().value(row))?)?.into_any())),
        DataType::Struct(fields) => {
            let columns =
                array.as_struct().columns().iter().map(|column| of(py, column)).collect::<PyResult<Vec<_>>>()?;
            each(&|row| dict(py, fields.iter().zip(&columns).map(|(field, values)| (field.name(), &values[row]))))
        }
        DataType::Map(..) => each(&|row| {
            let entries = array.as_map().value(row);
            let keys = of(py, entries.column(0))?;
            let values = of(py, entries.column(1))?;
            // A key may be a list, which a dict cannot have.
            dict(py, keys.iter().zip(&values))
                .or_else(|_| keys.iter().zip(&values).collect::<Vec<_>>().into_bound_py_any(py))
        }),
        DataType::Dictionary(_, values) => of(py, &cast(array, values).map_err(exception)?),
        _ => each(&text),
    }
}

fn dict<'a, 'py: 'a>(
    py: Python<'py>,
    mut entries: impl Iterator<Item = (impl IntoPyObject<'py>, &'a Value<'py>)>,
) -> PyResult<Value<'py>> {
    let dict = PyDict::new(py);
    entries.try_for_each(|(key, value)| dict.set_item(key, value))?;
    Ok(dict.into_any())
}

//! Makes a kernel of a Rust function of one row's values, whose types say which SQL types it takes and gives.
//!
//! A null argument gives a null without a call, unless the parameter is an `Option`.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, BooleanArray, Date32Array, Float64Array, Int64Array,
    IntervalMonthDayNanoArray, ListArray, StringArray, Time64MicrosecondArray, TimestampMicrosecondArray,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Date32Type, Field};
use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Timelike, Utc};
use driftline_core::Error;

use super::intervals::{Interval, MICROS_PER_SECOND};
use super::kernel::{Arguments, Kernel};
use super::types::{BOOLEAN, DATE, FLOAT, INTEGER, INTERVAL, TEXT, TIME, TIMESTAMP, list_of, timestamptz};
use crate::fault::out_of_range;
use crate::{Fault, Result};

pub(crate) trait Input {
    type Array: Array + 'static;
    type Item<'a>;

    fn ty() -> DataType;

    /// For a row that is not null.
    fn read(array: &Self::Array, row: usize) -> Result<Self::Item<'_>>;

    /// `None` makes the result null.
    fn when_null<'a>() -> Option<Self::Item<'a>> {
        None
    }
}

pub(crate) trait Output: Sized {
    fn ty() -> DataType;

    fn to_array(values: Vec<Option<Self>>) -> Result<ArrayRef>;
}

/// An [`Output`], perhaps in an `Option` or a `Result`.
pub(crate) trait Outcome {
    type Value: Output;
    const CAN_FAIL: bool = false;

    fn into_result(self) -> Result<Option<Self::Value>>;
}

pub(crate) fn date_of(days: i32) -> Result<NaiveDate> {
    Date32Type::to_naive_date_opt(days).ok_or_else(out_of_range)
}

pub(crate) fn instant_of(micros: i64) -> Result<DateTime<Utc>> {
    DateTime::from_timestamp_micros(micros).ok_or_else(out_of_range)
}

pub(crate) fn time_of(micros: i64) -> Result<NaiveTime> {
    let seconds = u32::try_from(micros / MICROS_PER_SECOND).map_err(|_| out_of_range())?;
    let nanos = u32::try_from(micros % MICROS_PER_SECOND * 1000).map_err(|_| out_of_range())?;
    NaiveTime::from_num_seconds_from_midnight_opt(seconds, nanos).ok_or_else(out_of_range)
}

pub(crate) fn micros_of_day(time: NaiveTime) -> i64 {
    i64::from(time.num_seconds_from_midnight()) * MICROS_PER_SECOND + i64::from(time.nanosecond() / 1000)
}

/// Arrow would sort a NaN with a minus sign before every number.
pub(crate) fn unsigned_nan(value: f64) -> f64 {
    if value.is_nan() { f64::NAN } else { value }
}

macro_rules! input {
    ($rust:ty, $item:ty, $array:ty, $ty:expr, $read:expr) => {
        impl Input for $rust {
            type Array = $array;
            type Item<'a> = $item;

            fn ty() -> DataType {
                $ty
            }

            fn read(array: &Self::Array, row: usize) -> Result<Self::Item<'_>> {
                $read(array.value(row))
            }
        }
    };
}

input!(bool, bool, BooleanArray, BOOLEAN, Ok);
input!(i64, i64, Int64Array, INTEGER, Ok);
input!(f64, f64, Float64Array, FLOAT, Ok);
input!(&str, &'a str, StringArray, TEXT, Ok);
input!(&[u8], &'a [u8], BinaryArray, DataType::Binary, Ok);
input!(NaiveDate, NaiveDate, Date32Array, DATE, date_of);
input!(NaiveTime, NaiveTime, Time64MicrosecondArray, TIME, time_of);
input!(NaiveDateTime, NaiveDateTime, TimestampMicrosecondArray, TIMESTAMP, |it| Ok(instant_of(it)?.naive_utc()));
input!(DateTime<Utc>, DateTime<Utc>, TimestampMicrosecondArray, timestamptz(), instant_of);
input!(Interval, Interval, IntervalMonthDayNanoArray, INTERVAL, |it| Ok(Interval::from(it)));
input!(Vec<Option<String>>, Vec<Option<String>>, ListArray, list_of(TEXT), |items: ArrayRef| {
    Ok(items.as_string::<i32>().iter().map(|item| item.map(String::from)).collect())
});

impl<T: Input> Input for Option<T> {
    type Array = T::Array;
    type Item<'a> = Option<T::Item<'a>>;

    fn ty() -> DataType {
        T::ty()
    }

    fn read(array: &Self::Array, row: usize) -> Result<Self::Item<'_>> {
        T::read(array, row).map(Some)
    }

    fn when_null<'a>() -> Option<Self::Item<'a>> {
        Some(None)
    }
}

macro_rules! output {
    ($rust:ty, $ty:expr, |$values:ident| $to_array:expr) => {
        impl Output for $rust {
            fn ty() -> DataType {
                $ty
            }

            fn to_array(values: Vec<Option<Self>>) -> Result<ArrayRef> {
                let $values = values.into_iter();
                Ok(Arc::new($to_array))
            }
        }
    };
}

output!(bool, BOOLEAN, |values| values.collect::<BooleanArray>());
output!(i64, INTEGER, |values| values.collect::<Int64Array>());
output!(f64, FLOAT, |values| values.map(|it| it.map(unsigned_nan)).collect::<Float64Array>());
output!(String, TEXT, |values| {
    check_length(values.as_slice().iter().flatten().map(String::len).sum())?;
    values.collect::<StringArray>()
});
output!(Vec<u8>, DataType::Binary, |values| {
    check_length(values.as_slice().iter().flatten().map(Vec::len).sum())?;
    values.collect::<BinaryArray>()
});
output!(NaiveDate, DATE, |values| values.map(|it| it.map(Date32Type::from_naive_date)).collect::<Date32Array>());
output!(NaiveTime, TIME, |values| values.map(|it| it.map(micros_of_day)).collect::<Time64MicrosecondArray>());
output!(NaiveDateTime, TIMESTAMP, |values| {
    values.map(|it| Some(it?.and_utc().timestamp_micros())).collect::<TimestampMicrosecondArray>()
});
output!(DateTime<Utc>, timestamptz(), |values| {
    values.map(|it| Some(it?.timestamp_micros())).collect::<TimestampMicrosecondArray>().with_timezone("UTC")
});
output!(Interval, INTERVAL, |values| {
    values.map(|it| it.map(Interval::to_arrow).transpose()).collect::<Result<IntervalMonthDayNanoArray>>()?
});

/// Arrow counts the bytes of a batch's text, and the items of its lists, in 32 bits.
pub(crate) fn check_length(length: usize) -> Result<()> {
    match i32::try_from(length) {
        Ok(_) => Ok(()),
        Err(_) => Err(Fault::failed("the values of a batch of rows are longer than the limit of 2 GiB")),
    }
}

impl<T: Output> Output for Vec<Option<T>> {
    fn ty() -> DataType {
        list_of(T::ty())
    }

    fn to_array(lists: Vec<Option<Self>>) -> Result<ArrayRef> {
        check_length(lists.iter().flatten().map(Vec::len).sum())?;
        let offsets = OffsetBuffer::from_lengths(lists.iter().map(|list| list.as_ref().map_or(0, Vec::len)));
        let nulls = lists.iter().map(Option::is_some).collect();
        let items = T::to_array(lists.into_iter().flatten().flatten().collect())?;
        Ok(Arc::new(ListArray::try_new(Field::new("element", T::ty(), true).into(), offsets, items, Some(nulls))?))
    }
}

impl<T: Output> Outcome for T {
    type Value = T;

    fn into_result(self) -> Result<Option<T>> {
        Ok(Some(self))
    }
}

impl<T: Output> Outcome for Option<T> {
    type Value = T;

    fn into_result(self) -> Result<Option<T>> {
        Ok(self)
    }
}

impl<T: Outcome> Outcome for Result<T> {
    type Value = T::Value;
    const CAN_FAIL: bool = true;

    fn into_result(self) -> Result<Option<T::Value>> {
        self?.into_result()
    }
}

/// A kernel, and the types for which it is made.
#[derive(Clone, Debug)]
pub(crate) struct Overload {
    pub kernel: Kernel,
    pub parameters: Vec<DataType>,
    pub result: DataType,
}

impl Overload {
    /// The part of [`RowFunction::into_overload`] that need not be compiled for each function.
    fn new(kernel: Kernel, can_fail: bool, parameters: &[fn() -> DataType], result: fn() -> DataType) -> Self {
        let kernel = if can_fail { kernel } else { kernel.safe() };
        Self { kernel, parameters: parameters.iter().map(|ty| ty()).collect(), result: result() }
    }
}

pub(crate) trait RowFunction<Parameters, R> {
    fn into_overload(self, name: &str) -> Overload;
}

/// One argument's values.
struct Reader<'a, T: Input>(&'a T::Array);

impl<'a, T: Input> Reader<'a, T> {
    fn of(values: Option<&'a ArrayRef>) -> Result<Self> {
        let array = values.and_then(|values| values.as_any().downcast_ref());
        array
            .map(Self)
            .ok_or_else(|| Error::internal("a function was given a value of another type than it takes").into())
    }

    fn get(&self, row: usize) -> Result<Option<T::Item<'a>>> {
        let row = if self.0.len() == 1 { 0 } else { row };
        if self.0.is_null(row) { Ok(T::when_null()) } else { T::read(self.0, row).map(Some) }
    }
}

macro_rules! row_function {
    ($($parameter:ident $value:ident),+) => {
        // The first bound lets the parameters be inferred, and the second lets them borrow from an array.
        impl<F, R: Outcome, $($parameter: Input),+> RowFunction<($($parameter,)+), R> for F
        where
            F: Fn($($parameter),+) -> R + for<'a> Fn($($parameter::Item<'a>),+) -> R + Send + Sync + 'static,
        {
            fn into_overload(self, name: &str) -> Overload {
                fn apply<R, $($parameter),+>(function: impl Fn($($parameter),+) -> R, $($value: $parameter),+) -> R {
                    function($($value),+)
                }
                let kernel = Kernel::new(name, move |arguments: &Arguments| {
                    let mut arrays = arguments.values.iter();
                    $(let $value = Reader::<$parameter>::of(arrays.next())?;)+
                    let mut results = Vec::with_capacity(arguments.rows);
                    for row in 0..arguments.rows {
                        results.push(match ($($value.get(row)?,)+) {
                            ($(Some($value),)+) => apply::<R, $($parameter::Item<'_>),+>(&self, $($value),+).into_result()?,
                            _ => None,
                        });
                    }
                    R::Value::to_array(results)
                });
                Overload::new(kernel, R::CAN_FAIL, &[$($parameter::ty),+], R::Value::ty)
            }
        }
    };
}

row_function!(A a);
row_function!(A a, B b);
row_function!(A a, B b, C c);
row_function!(A a, B b, C c, D d);
row_function!(A a, B b, C c, D d, E e, G g);

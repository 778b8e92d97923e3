//! Rows in the types that data frames have.

use std::sync::Arc;

use driftline::arrow::array::{ArrayRef, AsArray, RecordBatch, RecordBatchOptions};
use driftline::arrow::datatypes::{
    DataType, DurationMicrosecondType, FieldRef, IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit, Schema,
    SchemaRef, TimeUnit,
};
use driftline::{Error, ErrorCode, Result};

const INTERVAL: DataType = DataType::Interval(IntervalUnit::MonthDayNano);
const DURATION: DataType = DataType::Duration(TimeUnit::Microsecond);
const MICROSECONDS_PER_DAY: i64 = 86_400_000_000;
/// For fewer, starting a thread costs more than it saves.
const BATCHES_PER_THREAD: usize = 16;

/// Polars would make views of text itself, but on one thread. They share the text's memory.
pub(crate) fn for_frames(
    schema: &SchemaRef,
    mut batches: Vec<RecordBatch>,
    for_polars: bool,
) -> Result<(SchemaRef, Vec<RecordBatch>)> {
    let field = |(at, field): (usize, &FieldRef)| {
        let has_lengths = |batch: &RecordBatch| {
            batch
                .column(at)
                .as_primitive::<IntervalMonthDayNanoType>()
                .iter()
                .flatten()
                .all(|it| length_of(it).is_some())
        };
        let ty = match field.data_type() {
            &INTERVAL if batches.iter().all(has_lengths) => DURATION,
            ty if for_polars && has_intervals(ty) => return Err(no_interval_in_polars(field.name())),
            DataType::Utf8 if for_polars => DataType::Utf8View,
            other => other.clone(),
        };
        Ok(field.as_ref().clone().with_data_type(ty))
    };
    let schema = Arc::new(Schema::new(schema.fields().iter().enumerate().map(field).collect::<Result<Vec<_>>>()?));

    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let share = batches.len().div_ceil(cores).max(BATCHES_PER_THREAD);
    let mut shares = batches.chunks_mut(share);
    let convert = |share: &mut [RecordBatch]| {
        share.iter_mut().try_for_each(|batch| converted(batch, &schema).map(|converted| *batch = converted))
    };
    std::thread::scope(|scope| {
        let own = shares.next().unwrap_or_default();
        let others: Vec<_> = shares.map(|share| scope.spawn(move || convert(share))).collect();
        convert(own)?;
        others.into_iter().try_for_each(|other| other.join().map_err(|_| driftline_cli::panic_as_error())?)
    })?;
    Ok((schema, batches))
}

/// In microseconds. A month has no one length, but in UTC a day has.
pub(crate) fn length_of(interval: IntervalMonthDayNano) -> Option<i64> {
    let IntervalMonthDayNano { months, days, nanoseconds } = interval;
    let length = i64::from(days).checked_mul(MICROSECONDS_PER_DAY)?.checked_add(nanoseconds / 1000);
    length.filter(|_| months == 0 && nanoseconds % 1000 == 0)
}

fn converted(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let column = |(array, field): (&ArrayRef, &FieldRef)| match (array.data_type(), field.data_type()) {
        (&INTERVAL, &DURATION) => {
            let intervals = array.as_primitive::<IntervalMonthDayNanoType>();
            Arc::new(intervals.unary_opt::<_, DurationMicrosecondType>(length_of)) as ArrayRef
        }
        (DataType::Utf8, DataType::Utf8View) => Arc::new(crate::views::of(array.as_string())),
        _ => Arc::clone(array),
    };
    let columns = batch.columns().iter().zip(schema.fields()).map(column).collect();
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(Arc::clone(schema), columns, &options)?)
}

fn has_intervals(ty: &DataType) -> bool {
    match ty {
        DataType::List(item) | DataType::Map(item, _) => has_intervals(item.data_type()),
        DataType::Struct(fields) => fields.iter().any(|field| has_intervals(field.data_type())),
        other => *other == INTERVAL,
    }
}

fn no_interval_in_polars(column: &str) -> Error {
    let cause = format!("Polars has no type for `{column}`, whose intervals count months or are nested");
    Error::new(ErrorCode::UnsupportedSql, cause).with_column(column).with_hint("cast it to text, or use to_arrow()")
}

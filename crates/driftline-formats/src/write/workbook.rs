//! Rows as a workbook. A value is a number or a date only if Excel would show it exactly, and else is text.

use std::panic::AssertUnwindSafe;

use arrow::array::{Array, ArrayRef, RecordBatch};
use arrow::datatypes::{DataType, Schema};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use chrono::{Datelike, NaiveDate, NaiveDateTime, NaiveTime};
use driftline_core::{Error, ErrorCode, Result};
use futures::stream::BoxStream;
use futures::{FutureExt, TryStreamExt};
use rust_xlsxwriter::{Format, Workbook, Worksheet, XlsxError};

const MOST_ROWS: usize = 1_048_575;
const MOST_COLUMNS: usize = 16_384;
/// Excel keeps no more digits of a number.
const MOST_DIGITS: usize = 15;
const WIDTHS: (usize, usize) = (8, 50);

fn too_large(cause: String) -> Error {
    Error::new(ErrorCode::ResultTooLarge, cause).with_hint("save it as .csv or .parquet, or select less")
}

fn format_of(ty: &DataType) -> Format {
    Format::new().set_num_format(match ty {
        DataType::Decimal128(_, places @ 1..) => {
            format!("0.{}", "0".repeat(usize::from(places.unsigned_abs()).min(30)))
        }
        DataType::Decimal128(..) => "0".into(),
        _ if ty.is_integer() => "0".into(),
        DataType::Date32 => "yyyy-mm-dd".into(),
        DataType::Timestamp(..) => "yyyy-mm-dd hh:mm:ss".into(),
        DataType::Time32(_) | DataType::Time64(_) => "hh:mm:ss".into(),
        _ => "General".into(),
    })
}

fn write(
    sheet: &mut Worksheet,
    (row, column): (u32, u16),
    text: &str,
    ty: &DataType,
    format: &Format,
) -> Result<(), XlsxError> {
    let digits = || text.trim_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit).count();
    // Excel's calendar is wrong before March 1900, and its clock has no microseconds.
    let is_known = |date: NaiveDate| (1901..=9999).contains(&date.year());
    let has_millis = || text.rsplit_once('.').is_none_or(|(_, fraction)| fraction.len() <= 3);
    match ty {
        DataType::Boolean => sheet.write_boolean(row, column, text == "true"),
        _ if ty.is_numeric()
            && (ty.is_floating() || digits() <= MOST_DIGITS)
            && let Some(number) = text.parse::<f64>().ok().filter(|number| number.is_finite()) =>
        {
            sheet.write_number_with_format(row, column, number, format)
        }
        DataType::Date32 if let Some(date) = text.parse::<NaiveDate>().ok().filter(|date| is_known(*date)) => {
            sheet.write_datetime_with_format(row, column, date, format)
        }
        DataType::Timestamp(_, None)
            if let Some(moment) =
                text.parse::<NaiveDateTime>().ok().filter(|it| is_known(it.date()) && has_millis()) =>
        {
            sheet.write_datetime_with_format(row, column, moment, format)
        }
        DataType::Time32(_) | DataType::Time64(_)
            if let Some(time) = text.parse::<NaiveTime>().ok().filter(|_| has_millis()) =>
        {
            sheet.write_datetime_with_format(row, column, time, format)
        }
        _ => sheet.write_string(row, column, text),
    }
    .map(drop)
}

/// Rows go to a temporary file as they come.
pub async fn to_workbook(schema: &Schema, rows: BoxStream<'_, Result<RecordBatch>>) -> Result<Vec<u8>> {
    // The library panics if it cannot write that file.
    let written = AssertUnwindSafe(write_rows(schema, rows)).catch_unwind().await;
    written.unwrap_or_else(|_| Err(no_temporary_file("it cannot be written")))
}

fn no_temporary_file(cause: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorCode::TemporaryFile,
        format!("cannot use a temporary file in {}: {cause}", std::env::temp_dir().display()),
    )
    .with_hint("set TMPDIR to a folder with room for the sheet")
}

async fn write_rows(schema: &Schema, mut rows: BoxStream<'_, Result<RecordBatch>>) -> Result<Vec<u8>> {
    let mut book = Workbook::new();
    let options = FormatOptions::new();
    if schema.fields().len() > MOST_COLUMNS {
        return Err(too_large(format!("a sheet holds at most {MOST_COLUMNS} columns")));
    }
    let sheet = book.add_worksheet_with_constant_memory().map_err(no_temporary_file)?;
    let formats: Vec<Format> = schema.fields().iter().map(|field| format_of(field.data_type())).collect();
    let mut widths: Vec<usize> = schema.fields().iter().map(|field| field.name().chars().count()).collect();
    for (column, field) in (0..).zip(schema.fields()) {
        sheet
            .write_string_with_format(0, column, field.name(), &Format::new().set_bold())
            .map_err(|error| Error::wrap(ErrorCode::OutputFailed, error))?;
    }
    sheet.set_freeze_panes(1, 0).map_err(|error| Error::wrap(ErrorCode::OutputFailed, error))?;
    let mut written = 0;
    while let Some(batch) = rows.try_next().await? {
        if written + batch.num_rows() > MOST_ROWS {
            return Err(too_large(format!("a sheet holds at most {MOST_ROWS} rows below its header")));
        }
        let texts = batch.columns().iter().map(|values| ArrayFormatter::try_new(values, &options));
        let texts = texts.collect::<Result<Vec<_>, _>>()?;
        let nulls: Vec<_> = batch.columns().iter().map(|values: &ArrayRef| values.logical_nulls()).collect();
        for row in 0..batch.num_rows() {
            written += 1;
            for (at, field) in schema.fields().iter().enumerate() {
                if nulls[at].as_ref().is_some_and(|nulls| nulls.is_null(row)) {
                    continue;
                }
                let text = texts[at].value(row).try_to_string()?;
                widths[at] = widths[at].max(text.len());
                write(sheet, (written as u32, at as u16), &text, field.data_type(), &formats[at])
                    .map_err(|error| too_large(format!("row {written} of `{}`: {error}", field.name())))?;
            }
        }
    }
    for (column, width) in (0..).zip(widths) {
        sheet
            .set_column_width(column, (width + 2).clamp(WIDTHS.0, WIDTHS.1) as f64)
            .map_err(|error| Error::wrap(ErrorCode::OutputFailed, error))?;
    }
    book.save_to_buffer().map_err(|error| Error::wrap(ErrorCode::OutputFailed, error))
}

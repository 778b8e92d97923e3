//! One batch as CSV or JSON.

use std::io::Write;
use std::sync::Arc;

use arrow::array::{Array, AsArray, Float64Array, RecordBatch, make_array};
use arrow::datatypes::{FieldRef, SchemaRef};
use arrow::error::ArrowError;
use arrow::json::writer::{Encoder, EncoderFactory, EncoderOptions, LineDelimited, NullableEncoder};
use driftline_core::{Result, Type};

pub fn to_csv(batch: &RecordBatch, with_header: bool, delimiter: u8) -> Result<Vec<u8>> {
    if batch.num_columns() == 0 {
        return Ok(Vec::new());
    }
    let flat = batch.schema_ref().fields().iter().zip(batch.columns()).map(|(field, values)| {
        let values = if values.data_type().is_nested() {
            driftline_values::convert(values, &Type::TEXT, &mut Vec::new())?
        } else {
            Arc::clone(values)
        };
        Ok((field.name(), values, true))
    });
    let mut writer =
        arrow::csv::WriterBuilder::new().with_header(with_header).with_delimiter(delimiter).build(Vec::new());
    writer.write(&RecordBatch::try_from_iter_with_nullable(flat.collect::<Result<Vec<_>>>()?)?)?;
    Ok(writer.into_inner())
}

pub fn to_json_lines(batch: &RecordBatch, schema: &SchemaRef) -> Result<Vec<u8>> {
    let mut writer = arrow::json::WriterBuilder::new()
        .with_explicit_nulls(true)
        .with_encoder_factory(Arc::new(NonFiniteAsText))
        .build::<_, LineDelimited>(Vec::new());
    if batch.num_rows() > 0 && batch.num_columns() > 0 {
        writer.write(&RecordBatch::try_new(Arc::clone(schema), batch.columns().to_vec())?)?;
    }
    Ok(writer.into_inner())
}

/// `rows_before` is `None` at the very start, where the array opens.
pub fn to_array_items(lines: &[u8], rows_before: Option<usize>) -> Vec<u8> {
    let mut text = if rows_before.is_none() { b"[".to_vec() } else { Vec::new() };
    for (row, line) in
        (rows_before.unwrap_or(0)..).zip(lines.split(|byte| *byte == b'\n').filter(|line| !line.is_empty()))
    {
        text.extend_from_slice(if row == 0 { b"\n" } else { b",\n" });
        text.extend_from_slice(line);
    }
    text
}

/// JSON has no NaN or infinity. Arrow would write null for them, which is another value.
#[derive(Debug)]
struct NonFiniteAsText;

impl EncoderFactory for NonFiniteAsText {
    fn make_default_encoder<'a>(
        &self,
        _: &'a FieldRef,
        array: &'a dyn Array,
        _: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        if !array.data_type().is_floating() {
            return Ok(None);
        }
        let floats = driftline_values::convert(&make_array(array.to_data()), &Type::Float64, &mut Vec::new());
        let floats = floats.map_err(|error| ArrowError::ExternalError(error.into()))?;
        Ok(Some(NullableEncoder::new(Box::new(Floats(floats.as_primitive().clone())), array.nulls().cloned())))
    }
}

struct Floats(Float64Array);

impl Encoder for Floats {
    fn encode(&mut self, row: usize, text: &mut Vec<u8>) {
        let value = self.0.value(row);
        let quote = if value.is_finite() { "" } else { "\"" };
        // Writing to a vector cannot fail.
        let _ = write!(text, "{quote}{value:?}{quote}");
    }
}

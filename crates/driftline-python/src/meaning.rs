//! What other libraries mean by some of their columns, where Arrow's plain types would say something else.

use std::sync::Arc;

use driftline::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions, StringArray};
use driftline::arrow::compute::cast;
use driftline::arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Field, FieldRef, Int64Type, Schema, SchemaRef,
};
use driftline::{Error, ErrorCode, Result};

const UUID: &str = "arrow.uuid";
const BOOLEAN_BYTE: &str = "arrow.bool8";

pub(crate) fn schema_of(given: &Schema) -> SchemaRef {
    let field = |field: &FieldRef| match field.extension_type_name() {
        Some(UUID) => Arc::new(Field::new(field.name(), DataType::Utf8, true)),
        Some(BOOLEAN_BYTE) => Arc::new(Field::new(field.name(), DataType::Boolean, true)),
        _ => Arc::clone(field),
    };
    Arc::new(Schema::new_with_metadata(given.fields().iter().map(field).collect::<Vec<_>>(), given.metadata().clone()))
}

/// `schema` is what [`schema_of`] gave.
pub(crate) fn rows_of(given: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let column = |(array, field): (&ArrayRef, &FieldRef)| {
        if let Some(value) = misfit(array) {
            let error = Error::new(ErrorCode::ValueDoesNotFit, format!("the column `{}` has {value}", field.name()));
            return Err(error.with_column(field.name()).with_hint("make it null, or cast the column to text"));
        }
        Ok(match (array.data_type(), field.data_type()) {
            (DataType::FixedSizeBinary(16), DataType::Utf8) => {
                Arc::new(array.as_fixed_size_binary().iter().map(|bytes| bytes.map(uuid)).collect::<StringArray>())
            }
            (_, ty) => cast(array, ty)?,
        })
    };
    let columns = given.columns().iter().zip(schema.fields()).map(column).collect::<Result<_>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(given.num_rows()));
    Ok(RecordBatch::try_new_with_options(Arc::clone(schema), columns, &options)?)
}

fn uuid(bytes: &[u8]) -> String {
    let digits = |(at, byte): (usize, &u8)| format!("{}{byte:02x}", if [4, 6, 8, 10].contains(&at) { "-" } else { "" });
    bytes.iter().enumerate().map(digits).collect()
}

/// DuckDB gives its infinities as the greatest counts, and its largest integers as decimals that cannot hold them.
fn misfit(array: &ArrayRef) -> Option<&'static str> {
    match array.data_type() {
        DataType::Date32 => {
            let mut days = array.as_primitive::<Date32Type>().iter().flatten();
            days.any(|day| day.unsigned_abs() >= i32::MAX as u32).then_some("an infinite date")
        }
        DataType::Timestamp(..) => {
            let counts = cast(array, &DataType::Int64).ok()?;
            let mut counts = counts.as_primitive::<Int64Type>().iter().flatten();
            counts.any(|count| count.unsigned_abs() >= i64::MAX as u64).then_some("an infinite time")
        }
        DataType::Decimal128(digits, _) => {
            let checked = array.as_primitive::<Decimal128Type>().validate_decimal_precision(*digits);
            checked.err().map(|_| "a number with more digits than its type")
        }
        DataType::Struct(_) => array.as_struct().columns().iter().find_map(misfit),
        DataType::List(_) => misfit(array.as_list::<i32>().values()),
        _ => None,
    }
}

//! Results for the formats that have no intervals and no maps.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef};

use crate::Result;
use crate::value::convert::{Mode, convert};
use crate::value::types::{INTERVAL, TEXT, replace_scalars};

/// With text for each of them, as a cast spells it.
pub fn printable_schema(schema: &Schema) -> SchemaRef {
    let plain = |ty: &DataType| if *ty == INTERVAL || matches!(ty, DataType::Map(..)) { TEXT } else { ty.clone() };
    let field = |field: &FieldRef| match replace_scalars(field.data_type(), &plain) {
        ty if ty.equals_datatype(field.data_type()) => Arc::clone(field),
        ty => Arc::new(field.as_ref().clone().with_data_type(ty)),
    };
    Arc::new(Schema::new_with_metadata(
        schema.fields().iter().map(field).collect::<Vec<_>>(),
        schema.metadata().clone(),
    ))
}

/// `schema` is what [`printable_schema`] gave.
pub fn printable(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let columns = batch
        .columns()
        .iter()
        .zip(schema.fields())
        .map(|(values, field)| convert(values, field.data_type(), Mode::Strict));
    Ok(RecordBatch::try_new(Arc::clone(schema), columns.collect::<Result<_>>()?)?)
}

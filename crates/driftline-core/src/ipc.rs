//! Arrow's schemas and values inside the JSON that goes to another process.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use crate::{Column, Result, arrow_schema};

#[derive(Clone, Debug)]
pub struct Ipc(RecordBatch);

impl Ipc {
    pub fn of_schema(schema: SchemaRef) -> Self {
        Self(RecordBatch::new_empty(schema))
    }

    pub fn of_columns(columns: &[Column]) -> Self {
        Self::of_schema(arrow_schema(columns))
    }

    pub fn of_array(values: &ArrayRef) -> Result<Self> {
        Ok(Self(RecordBatch::try_from_iter([("", Arc::clone(values))])?))
    }

    pub fn schema(&self) -> SchemaRef {
        self.0.schema()
    }

    pub fn columns(&self) -> Vec<Column> {
        self.0.schema_ref().fields().iter().map(|field| Column::from_field(field)).collect()
    }

    pub fn array(&self) -> Option<ArrayRef> {
        self.0.columns().first().cloned()
    }
}

impl Serialize for Ipc {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let bytes = || -> Result<Vec<u8>, ArrowError> {
            let mut writer = StreamWriter::try_new(Vec::new(), self.0.schema_ref())?;
            writer.write(&self.0)?;
            writer.into_inner()
        };
        bytes().map_err(ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Ipc {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = Vec::<u8>::deserialize(deserializer)?;
        let batch = StreamReader::try_new(&bytes[..], None).and_then(|mut batches| batches.next().transpose());
        batch.map_err(de::Error::custom)?.map(Self).ok_or_else(|| de::Error::custom("a batch is missing"))
    }
}

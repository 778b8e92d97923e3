//! A file of a partitioned table, with the partition's columns after its own.

use std::sync::Arc;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::{Schema, SchemaRef};
use driftline_core::Result;
use driftline_core::source::{Bounds, Split};
use futures::StreamExt;

use super::{Batches, Container};

#[derive(Debug)]
pub(super) struct Partitioned<C> {
    file: C,
    values: RecordBatch,
    schema: SchemaRef,
}

impl<C: Container> Partitioned<C> {
    /// Some writers put the partition's columns in the file too.
    pub(super) fn new(file: C, values: &RecordBatch) -> Result<Self> {
        let own = file.schema().fields();
        let is_lacking = |place: &usize| own.find(values.schema_ref().field(*place).name()).is_none();
        let values = values.project(&(0..values.num_columns()).filter(is_lacking).collect::<Vec<_>>())?;
        let fields: Vec<_> = own.iter().chain(values.schema_ref().fields()).cloned().collect();
        Ok(Self { file, values, schema: Arc::new(Schema::new(fields)) })
    }

    fn own(&self) -> usize {
        self.file.schema().fields().len()
    }
}

impl<C: Container> Container for Partitioned<C> {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn splits(&self) -> Vec<Split> {
        self.file.splits()
    }

    fn batches(&self, split: &Split, columns: &[usize]) -> Result<Batches> {
        let (own, added) = columns.split_at(columns.partition_point(|column| *column < self.own()));
        let values: Vec<_> = added.iter().map(|column| Arc::clone(self.values.column(column - self.own()))).collect();
        let names = self.schema.project(columns)?;
        let kept = own.len();
        // Some column must tell where the batches end.
        let batches = self.file.batches(split, if own.is_empty() { &[0] } else { own })?;
        let widen = move |batch: Result<RecordBatch>| {
            let batch = batch?;
            let mut arrays = batch.columns()[..kept].to_vec();
            let firsts = UInt32Array::from_value(0, batch.num_rows());
            for value in &values {
                arrays.push(take(value, &firsts, None)?);
            }
            Ok(RecordBatch::try_from_iter(names.fields().iter().map(|field| field.name()).zip(arrays))?)
        };
        Ok(batches.map(widen).boxed())
    }

    fn bounds(&self, column: usize) -> Option<Bounds> {
        (column < self.own()).then(|| self.file.bounds(column))?
    }

    fn hides_digits(&self, column: usize) -> bool {
        column < self.own() && self.file.hides_digits(column)
    }
}

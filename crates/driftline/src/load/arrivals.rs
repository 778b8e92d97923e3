//! What a merge must be able to tell of a staged row: when it came, and which columns its source has.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch, UInt32Array};
use arrow::datatypes::{Schema, SchemaRef};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use driftline_core::{Column, Error, Result, Type, audit};
use futures::{StreamExt, TryStreamExt, stream};

use crate::plan::{TablePlan, from_datafusion};

/// A column of staged files that are never committed.
const NUMBER: &str = "_driftline_arrival";

/// What gives the order of the staged rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Order {
    /// Their place in the files, as long as no sink has split them into partitions.
    Place,
    /// `_source_file` and `_source_row`.
    Line,
    /// [`NUMBER`].
    Number,
}

#[derive(Clone, Debug)]
pub(super) struct Arrivals {
    order: Order,
    /// The distinct sets of columns that the sources have. Names hold when a later round judges again.
    pub(super) shapes: Vec<BTreeSet<String>>,
    /// By name, each source's position and shape.
    sources: HashMap<String, (u32, usize)>,
    /// `_source_file` is staged only for the merge.
    carries_file: bool,
}

impl Arrivals {
    pub(super) fn new(table: &TablePlan, audit_columns: &[&str], is_partitioned: bool) -> Self {
        let mut known = HashMap::new();
        let mut shapes = Vec::new();
        let mut sources = HashMap::new();
        for (source, position) in table.sources.iter().zip(0..) {
            let shape = known.entry(source.given().collect::<Vec<_>>()).or_insert_with(|| {
                let names = table
                    .columns
                    .iter()
                    .zip(table.given_by(source))
                    .filter(|(_, is_given)| *is_given)
                    .map(|(column, _)| column.name.clone())
                    .collect();
                shapes.iter().position(|shape| *shape == names).unwrap_or_else(|| {
                    shapes.push(names);
                    shapes.len() - 1
                })
            });
            sources.insert(source.name().to_owned(), (position, *shape));
        }
        let has_file = audit_columns.contains(&audit::SOURCE_FILE);
        let has_lines = has_file && audit_columns.contains(&audit::SOURCE_ROW) && table.has_a_line_for_each_row();
        let order = match (is_partitioned, has_lines) {
            (false, _) => Order::Place,
            (true, true) => Order::Line,
            (true, false) => Order::Number,
        };
        Self { order, carries_file: shapes.len() > 1 && !has_file, shapes, sources }
    }

    /// Equal for two rounds that would stage their rows alike.
    pub(super) fn layout(&self) -> impl PartialEq + use<> {
        (self.order, self.carries_file)
    }

    /// The columns that are staged after the table's own. Files that have any are not committed.
    pub(super) fn carried(&self) -> Vec<Column> {
        let file = self.carries_file.then(|| audit::column(audit::SOURCE_FILE));
        file.into_iter().chain((self.order == Order::Number).then(number_column)).collect()
    }

    /// Plans the rows with the carried columns. `plan` takes audit columns, and puts them after `own` others.
    pub(super) fn plan(
        &self,
        own: usize,
        audit_columns: &[&str],
        plan: impl FnOnce(&[&str]) -> Result<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let names = [audit_columns, self.carries_file.then_some(audit::SOURCE_FILE).as_slice()].concat();
        let input = plan(&names)?;
        if self.order != Order::Number {
            return Ok(input);
        }
        let place = own + names.len();
        let mut fields = input.schema().fields().to_vec();
        fields.insert(place, Arc::new(number_column().to_field()));
        let schema = Arc::new(Schema::new(fields));
        let numbered = |partition| {
            Arc::new(Numbered { input: Arc::clone(&input), partition, place, schema: Arc::clone(&schema) }) as _
        };
        let partitions = (0..input.output_partitioning().partition_count()).map(numbered).collect();
        Ok(Arc::new(StreamingTableExec::try_new(schema, partitions, None, [], false, None).map_err(from_datafusion)?))
    }

    /// The columns that [`Self::of_rows`] reads.
    pub(super) fn ordering_columns(&self) -> Vec<&'static str> {
        let file = (self.shapes.len() > 1 || self.order == Order::Line).then_some(audit::SOURCE_FILE);
        let order = [(Order::Line, audit::SOURCE_ROW), (Order::Number, NUMBER)].into_iter();
        file.into_iter().chain(order.filter(|(order, _)| *order == self.order).map(|(_, name)| name)).collect()
    }

    /// For each staged row, what orders it ahead of its place, and its shape.
    pub(super) fn of_rows(&self, batch: &RecordBatch) -> Result<(Vec<ArrayRef>, Vec<usize>)> {
        let mut order = Vec::<ArrayRef>::new();
        let mut shapes = vec![0; batch.num_rows()];
        for name in self.ordering_columns() {
            let values = batch.column(batch.schema_ref().index_of(name)?);
            if name != audit::SOURCE_FILE {
                order.push(Arc::clone(values));
                continue;
            }
            let source = |name: Option<&str>| name.and_then(|name| self.sources.get(name)).copied();
            let sources: Option<(Vec<u32>, _)> = values.as_string::<i32>().iter().map(source).collect();
            let positions;
            (positions, shapes) =
                sources.ok_or_else(|| Error::internal("a staged row is from no source of this load"))?;
            order.extend((self.order == Order::Line).then(|| Arc::new(UInt32Array::from(positions)) as _));
        }
        Ok((order, shapes))
    }
}

fn number_column() -> Column {
    Column::new(NUMBER, Type::Int64)
}

/// A partition of a plan whose partitions are in the order of their rows, with rising numbers at `place`.
#[derive(Debug)]
struct Numbered {
    input: Arc<dyn ExecutionPlan>,
    partition: usize,
    place: usize,
    schema: SchemaRef,
}

impl PartitionStream for Numbered {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let schema = Arc::clone(&self.schema);
        let place = self.place;
        let mut next = (self.partition as i64) << 44;
        let batches = stream::iter([self.input.execute(self.partition, context)]).try_flatten().map(move |batch| {
            let batch = batch?;
            let mut arrays = batch.columns().to_vec();
            let first = next;
            next += batch.num_rows() as i64;
            arrays.insert(place, Arc::new(Int64Array::from_iter_values(first..next)));
            Ok(RecordBatch::try_new(Arc::clone(&schema), arrays)?)
        });
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.schema), batches))
    }
}

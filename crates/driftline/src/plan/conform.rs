//! From scanned rows to a table's rows: defaults, audit columns and the row hash, as expressions.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use datafusion::common::ScalarValue;
use datafusion::physical_expr::expressions::{Column as ColumnRef, case, is_null, lit};
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use driftline_core::{Result, audit};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use super::batches::Output;
use super::convert::convert_exactly;
use super::receipt::Receipt;
use super::rescued::with_rescued;
use super::row_hash::row_hash;
use super::scan::{Task, all_tasks, scan};
use super::table::TablePlan;
use super::write::{Nowhere, Stamp, write_table};
use super::{from_datafusion, to_datafusion};
use crate::request::Runtime;

type Expression = Arc<dyn PhysicalExpr>;
type Planned<T> = datafusion::error::Result<T>;

/// What the write node needs after a table's own columns, to keep a reject.
const FOR_REJECTS: [Output; 3] = [Output::SourceFile { dictionary: true }, Output::SourceRow, Output::Reject];

/// Each scanned column under its own name, with its default for its nulls.
fn filled(table: &TablePlan, outputs: &[Output], scanned: &Schema) -> Planned<Vec<(Expression, String)>> {
    let fill = |(index, output): (usize, &Output)| {
        let name = scanned.field(index).name();
        let value: Expression = Arc::new(ColumnRef::new(name, index));
        let Output::Column(place) = *output else { return Ok((value, name.clone())) };
        let Some(default) = &table.defaults[place] else { return Ok((value, name.clone())) };
        let default = ScalarValue::try_from_array(
            &convert_exactly(default, &table.columns[place].ty).map_err(to_datafusion)?,
            0,
        )?;
        Ok((case(None, vec![(is_null(Arc::clone(&value))?, lit(default))], Some(value))?, name.clone()))
    };
    outputs.iter().enumerate().map(fill).collect()
}

/// The rows of a query, in exactly the schema of their scan.
pub(super) fn with_defaults(
    table: &TablePlan,
    outputs: &[Output],
    scanned: Arc<dyn ExecutionPlan>,
) -> Planned<Arc<dyn ExecutionPlan>> {
    if table.defaults.iter().all(Option::is_none) {
        return Ok(scanned);
    }
    let schema = scanned.schema();
    Ok(Arc::new(ProjectionExec::try_new_with_schema_metadata(filled(table, outputs, &schema)?, scanned, &schema)?))
}

/// The table's columns, then these audit columns, then what the write node needs for rejects.
pub(crate) fn load_plan(
    runtime: &Runtime,
    table: &TablePlan,
    audit_columns: &[&str],
    stamp: &Stamp,
) -> Result<Arc<dyn ExecutionPlan>> {
    let own = table.columns.len();
    let extended = audit_columns.contains(&audit::RESCUED).then(|| with_rescued(table));
    let table = extended.as_ref().unwrap_or(table);
    let outputs: Vec<Output> = (0..table.columns.len()).map(Output::Column).chain(FOR_REJECTS).collect();
    let scanned = scan(runtime, table, outputs.clone(), &all_tasks(table).collect::<Vec<_>>(), None);
    let project = || -> Planned<Arc<dyn ExecutionPlan>> {
        let schema = scanned.schema();
        let mut columns = filled(table, &outputs, &schema)?;
        let for_rejects = columns.split_off(table.columns.len());
        let rescued = columns.split_off(own);
        let (values, names): (Vec<Expression>, Vec<String>) = columns.iter().cloned().unzip();
        for &name in audit_columns {
            let value = match name {
                audit::LOAD_ID => lit(stamp.load_id.cast_signed()),
                audit::LOADED_AT => {
                    lit(ScalarValue::TimestampMicrosecond(Some(stamp.loaded_at.timestamp_micros()), Some("UTC".into())))
                }
                audit::SOURCE_FILE => Arc::clone(&for_rejects[0].0),
                audit::SOURCE_ROW => Arc::clone(&for_rejects[1].0),
                audit::RESCUED => Arc::clone(&rescued[0].0),
                audit::VALID_FROM | audit::VALID_TO | audit::DELETED_AT => {
                    lit(ScalarValue::TimestampMicrosecond(None, Some("UTC".into())))
                }
                _ => {
                    let hash = row_hash(names.clone()).into();
                    Arc::new(ScalarFunctionExpr::try_new(hash, values.clone(), &schema, Arc::default())?)
                }
            };
            columns.push((value, name.into()));
        }
        columns.extend(
            for_rejects.into_iter().map(|(value, name)| (value, format!("\u{1}{}", name.trim_start_matches('\u{1}')))),
        );
        Ok(Arc::new(ProjectionExec::try_new(columns, scanned)?))
    };
    project().map_err(from_datafusion)
}

/// The columns at these positions and then `_source_row`, of the rows that pass, in their order.
pub(crate) fn read_columns(
    runtime: &Runtime,
    table: &TablePlan,
    places: &[usize],
) -> Result<BoxStream<'static, Result<RecordBatch>>> {
    let outputs: Vec<Output> = places.iter().copied().map(Output::Column).chain([Output::SourceRow]).collect();
    let scanned = scan(runtime, table, outputs.clone(), &all_tasks(table).collect::<Vec<_>>(), Some(1));
    let plan = with_defaults(table, &outputs, scanned).map_err(from_datafusion)?;
    Ok(driftline_sql::in_order(plan, &Arc::default())?.err_into().boxed())
}

/// These columns of the rows that are no rejects, then their `_source_file` and `_source_row`. They come in no order.
pub(crate) fn some_columns(
    runtime: &Runtime,
    table: &TablePlan,
    places: &[usize],
) -> Result<BoxStream<'static, Result<RecordBatch>>> {
    let tasks: Vec<Task> = all_tasks(table).collect();
    if tasks.is_empty() {
        return Ok(stream::empty().boxed());
    }
    let placed = [Output::SourceFile { dictionary: false }, Output::SourceRow];
    let outputs: Vec<Output> = places.iter().copied().map(Output::Column).chain(placed).collect();
    let scanned = scan(runtime, table, outputs.clone(), &tasks, None);
    let batches = with_defaults(table, &outputs, scanned).and_then(|plan| execute_stream(plan, Arc::default()));
    Ok(batches.map_err(from_datafusion)?.map_err(from_datafusion).boxed())
}

/// Counts a table's rejects, reading only the splits that can have any, and building no column.
pub(crate) async fn find_rejects(runtime: &Runtime, table: &TablePlan) -> Result<Receipt> {
    let may_reject =
        |task: &Task| task.split.irregular || !table.rules.is_empty() || table.sources[task.source].plan.may_reject();
    let tasks: Vec<Task> = all_tasks(table).filter(may_reject).collect();
    if tasks.is_empty() {
        return Ok(Receipt::default());
    }
    let plan = scan(runtime, table, FOR_REJECTS.into(), &tasks, None);
    write_table(runtime, table, plan, Arc::new(Nowhere), &Stamp::default()).await
}

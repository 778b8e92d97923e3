//! DataFusion plans. A load is one chain, with no exchange between its partitions:
//!
//! ```text
//! ScanExec (decode, derive, check) -> ProjectionExec (defaults, audit columns) -> WriteExec -> receipts
//! ```

mod batches;
mod conform;
mod contract;
mod controls;
mod convert;
mod deletes;
mod expression;
mod filters;
mod narrow;
mod provider;
mod prune;
mod receipt;
mod repeats;
mod rescued;
mod row_hash;
mod rules;
mod scan;
mod scanner;
mod standing;
mod stored;
mod table;
mod unique;
mod validate;
mod write;

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::error::DataFusionError;
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType, SchedulingType};
use datafusion::physical_plan::{Partitioning, PlanProperties};
use datafusion::prelude::DataFrame;
use driftline_core::{Error, Result};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};

pub use self::batches::Output;
pub(crate) use self::conform::{find_rejects, load_plan, read_columns, some_columns};
pub use self::contract::compile;
pub(crate) use self::contract::{compile_all, without_rows};
pub(crate) use self::convert::convert_exactly;
pub use self::convert::{Convert, converted};
pub(crate) use self::expression::{RowExpression, Scope};
pub(crate) use self::provider::FilesProvider;
pub(crate) use self::receipt::Receipt;
pub use self::repeats::Repeats;
pub use self::row_hash::{RowHash, row_hash};
pub use self::scan::{ScanExec, Task, runs_of};
pub(crate) use self::standing::{Encoded, MergeColumns, RowKeys, StandingRows};
pub(crate) use self::stored::StoredTable;
pub use self::table::TablePlan;
pub(crate) use self::unique::find_repeats;
pub(crate) use self::validate::{Threshold, refuse_failing_parts, validate, warn_of_padding};
pub use self::write::{Nowhere, Stamp, WriteExec};
pub(crate) use self::write::{write, write_table};
use crate::request::{Gathering, Request, Runtime, SourceOptions};

/// Reads the options' contract, and checks it.
pub(crate) async fn checked_request(runtime: &Runtime, options: &SourceOptions) -> Result<Request> {
    let request = Request::read(runtime, options).await?;
    check_contract(&request).await?;
    Ok(request)
}

/// Compiles all the SQL of a contract, before any data is read.
pub(crate) async fn check_contract(request: &Request) -> Result<()> {
    for contract in request.tables().into_iter().flatten() {
        without_rows(contract)?;
    }
    controls::check_sql(request).await
}

/// Runs a frame, on the cluster if there is one.
pub(crate) async fn rows_in_order(
    runtime: &Runtime,
    frame: DataFrame,
) -> Result<(SchemaRef, BoxStream<'static, Result<RecordBatch>>)> {
    let context = Arc::new(frame.task_ctx());
    let plan = frame.create_physical_plan().await.map_err(from_datafusion)?;
    let schema = plan.schema();
    let batches = match runtime.run_on_cluster(&plan, Gathering::Streamed) {
        Some(batches) => batches,
        None => driftline_sql::in_order(plan, &context)?.err_into().boxed(),
    };
    Ok((schema, batches))
}

pub fn to_datafusion(error: Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

/// Gives back an error of our own as it was.
pub fn from_datafusion(error: DataFusionError) -> Error {
    driftline_sql::Fault::from(error).into()
}

/// For a node that streams, and yields to the runtime now and then.
pub fn properties(schema: SchemaRef, partitions: usize) -> Arc<PlanProperties> {
    let equivalences = EquivalenceProperties::new(schema);
    let partitioning = Partitioning::UnknownPartitioning(partitions);
    let properties = PlanProperties::new(equivalences, partitioning, EmissionType::Incremental, Boundedness::Bounded);
    Arc::new(properties.with_scheduling_type(SchedulingType::Cooperative))
}

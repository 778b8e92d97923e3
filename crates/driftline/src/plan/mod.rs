//! DataFusion plans. A load is one chain, with no exchange between its partitions:
//!
//! ```text
//! splits (rows of a memory leaf) -> ScanExec -> ProjectionExec (conform) -> WriteExec -> receipts
//! ```

mod batches;
mod conform;
mod convert;
mod expression;
mod filters;
pub(crate) mod leaf;
mod narrow;
mod provider;
mod prune;
mod row_hash;
mod scan;
mod source;
pub(crate) mod stored;
mod write;

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::error::DataFusionError;
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, Partitioning, PlanProperties};
use driftline_core::Error;

pub(crate) use self::conform::{Stamp, find_rejects, load_plan};
pub(crate) use self::convert::{Convert, convert_exactly, converted};
pub(crate) use self::expression::{RowExpression, Scope};
pub(crate) use self::provider::FilesProvider;
pub(crate) use self::row_hash::{RowHash, row_hash};
pub(crate) use self::scan::{Output, ScanExec};
pub(crate) use self::source::ScanSource;
pub(crate) use self::write::{Nowhere, Receipt, WriteExec, write};

pub(crate) fn to_datafusion(error: Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

/// Gives back an error of our own as it was, even from an executor.
pub(crate) fn from_datafusion(error: DataFusionError) -> Error {
    match error.find_root() {
        DataFusionError::Execution(text) if let Some(ours) = crate::remote::error_in(text) => ours,
        _ => driftline_sql::Fault::from(error).into(),
    }
}

/// For a node that streams, and has a partition for each of its input's.
pub(crate) fn properties(schema: SchemaRef, input: &Arc<dyn ExecutionPlan>) -> Arc<PlanProperties> {
    let partitioning = Partitioning::UnknownPartitioning(input.output_partitioning().partition_count());
    Arc::new(PlanProperties::new(
        EquivalenceProperties::new(schema),
        partitioning,
        EmissionType::Incremental,
        Boundedness::Bounded,
    ))
}

/// The parts of [`ExecutionPlan`] that are the same for our nodes, which have the fields `input` and `properties`.
macro_rules! single_input_node {
    ($name:literal) => {
        fn name(&self) -> &str {
            $name
        }

        fn properties(&self) -> &Arc<PlanProperties> {
            &self.properties
        }

        fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
            vec![&self.input]
        }

        fn benefits_from_input_partitioning(&self) -> Vec<bool> {
            vec![false]
        }

        fn apply_expressions(
            &self,
            _: &mut dyn FnMut(
                &Arc<dyn datafusion::physical_expr::PhysicalExpr>,
            ) -> datafusion::error::Result<datafusion::common::tree_node::TreeNodeRecursion>,
        ) -> datafusion::error::Result<datafusion::common::tree_node::TreeNodeRecursion> {
            Ok(datafusion::common::tree_node::TreeNodeRecursion::Continue)
        }

        fn with_new_children(
            self: Arc<Self>,
            children: Vec<Arc<dyn ExecutionPlan>>,
        ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
            let input = children.into_iter().next().unwrap_or_else(|| Arc::clone(&self.input));
            Ok(Arc::new(Self {
                properties: $crate::plan::properties(self.schema(), &input),
                input,
                ..Self::clone(&self)
            }))
        }
    };
}
pub(crate) use single_input_node;

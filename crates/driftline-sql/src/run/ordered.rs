//! Runs all of a plan's partitions at once, but gives their rows in order, so that files keep theirs.

use std::pin::pin;
use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::stream::RecordBatchReceiverStream;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use futures::future::{Either, select};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use tokio_util::sync::CancellationToken;

use crate::{Fault, Result};

/// How many batches a later partition may have ready while an earlier one is being consumed.
const BATCHES_AHEAD: usize = 16;

/// The limit on how far partitions run ahead of their reader.
#[derive(Clone, Debug, Default)]
pub struct ReadAhead(CancellationToken);

pub fn in_order(
    plan: Arc<dyn ExecutionPlan>,
    context: &Arc<TaskContext>,
) -> Result<BoxStream<'static, Result<RecordBatch>>> {
    ReadAhead::default().in_order(plan, context)
}

impl ReadAhead {
    /// For a reader that is to hold all the rows anyway. No partition then waits for another.
    pub fn lift(&self) {
        self.0.cancel();
    }

    pub(super) fn in_order(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        context: &Arc<TaskContext>,
    ) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let mut partitions = Vec::new();
        for partition in 0..plan.output_partitioning().partition_count() {
            let mut batches = plan.execute(partition, Arc::clone(context))?;
            let mut ahead = RecordBatchReceiverStream::builder(plan.schema(), BATCHES_AHEAD);
            let sender = ahead.tx();
            let lifted = self.0.clone();
            ahead.spawn(async move {
                let mut rest = Vec::new();
                while let Some(batch) = batches.try_next().await? {
                    match select(pin!(sender.reserve()), pin!(lifted.cancelled())).await {
                        Either::Left((Err(_), _)) => return Ok(()),
                        Either::Left((Ok(room), _)) if rest.is_empty() => room.send(Ok(batch)),
                        _ => rest.push(batch),
                    }
                }
                for batch in rest {
                    let _ = sender.send(Ok(batch)).await;
                }
                Ok(())
            });
            partitions.push(ahead.build());
        }
        // A plan owns the tasks that feed its partitions, so it must outlive them.
        let batches = stream::iter(partitions).flatten().map_err(move |error| {
            let _ = &plan;
            Fault::from(error)
        });
        Ok(batches.boxed())
    }
}

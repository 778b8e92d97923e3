//! Keeps DataFusion's physical plans from its faults.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::logical_expr::{ExprSchemable, Join, JoinType};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;

use crate::value::compare::{bytes_kernel, key_kernel};

/// It moves a projection beneath a sort-merge join, and leaves the join's condition reading the old positions.
/// It can also lose the reason for which a key was left out of a sort.
const MOVES_PROJECTIONS: &str = "ProjectionPushdown";
/// Its plan fails if the order of the rows is not as it expects.
const LIMITS_GROUPS: &str = "LimitedDistinctAggregation";
/// Its plan panics on a group whose key is NaN.
const KEEPS_TOP_GROUPS: &str = "LimitAggregation";

pub(super) fn rules(has_merge_joins: bool, has_lost_order: bool) -> Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>> {
    let mut rules = PhysicalOptimizer::new().rules;
    rules.retain(|rule| match rule.name() {
        MOVES_PROJECTIONS => !has_merge_joins && !has_lost_order,
        LIMITS_GROUPS => !has_lost_order,
        KEEPS_TOP_GROUPS => false,
        _ => true,
    });
    rules
}

/// A sort-merge join sorts -0.0 before 0.0, and then merges them as equal, so floats lose that sign. One that only looks for
/// a match cannot compare keys of every type, so the others become bytes.
pub(super) fn fit_keys_to_merging(join: &mut Join) -> datafusion::error::Result<()> {
    let only_looks = matches!(join.join_type, JoinType::LeftSemi | JoinType::LeftAnti | JoinType::LeftMark);
    for (ours, theirs) in &mut join.on {
        let ty = ours.get_type(join.left.schema())?;
        let is_uncommon = ty.is_nested()
            || matches!(ty, DataType::Time64(_) | DataType::Interval(_) | DataType::Timestamp(_, Some(_)));
        let function = if ty.is_floating() {
            key_kernel().function(ty)
        } else if only_looks && is_uncommon {
            bytes_kernel().function(DataType::Binary)
        } else {
            continue;
        };
        for key in [ours, theirs] {
            *key = function.call(vec![std::mem::take(key)]);
        }
    }
    Ok(())
}

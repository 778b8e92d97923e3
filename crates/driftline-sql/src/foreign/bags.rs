//! `INTERSECT ALL` and `EXCEPT ALL`, in which a row on the right answers for one row on the left. DataFusion lets it
//! answer for all that are like it.

use std::sync::Arc;

use datafusion::common::NullEquality;
use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::functions_window::expr_fn::row_number;
use datafusion::logical_expr::{
    Expr, ExprFunctionExt, Join, JoinType, LogicalPlan, LogicalPlanBuilder, Projection, ident,
};

/// Numbers the repeats of each row, and matches on that too.
pub(super) fn counting_repeats(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    // Before a plan is optimized, only a set operation is such a join.
    let join = match plan {
        LogicalPlan::Join(join)
            if matches!(join.join_type, JoinType::LeftSemi | JoinType::LeftAnti)
                && join.null_equality == NullEquality::NullEqualsNull
                && !matches!(*join.left, LogicalPlan::Distinct(_)) =>
        {
            join
        }
        other => return Ok(Transformed::no(other)),
    };
    let numbered = |side: &Arc<LogicalPlan>, row: Vec<Expr>, name: &str| {
        let number = row_number().partition_by(row).build()?.alias(name);
        LogicalPlanBuilder::from(Arc::clone(side)).window([number])?.build().map(Arc::new)
    };
    let (ours, theirs) = join.on.iter().cloned().unzip();
    let [left, right] = ["\u{1}left repeat", "\u{1}right repeat"];
    let counting = Join::try_new(
        numbered(&join.left, ours, left)?,
        numbered(&join.right, theirs, right)?,
        join.on.into_iter().chain([(ident(left), ident(right))]).collect(),
        join.filter,
        join.join_type,
        join.join_constraint,
        join.null_equality,
        join.null_aware,
    )?;
    let without_numbers = Projection::new_from_schema(Arc::new(LogicalPlan::Join(counting)), join.schema);
    Ok(Transformed::yes(LogicalPlan::Projection(without_numbers)))
}

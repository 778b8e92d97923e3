//! DataFusion plans a subquery in a `WHERE`, but seldom one in an `ON`. For an inner join, the two mean the same.

use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{Expr, Filter, Join, JoinType, LogicalPlan};

use crate::tree;

pub(super) fn subqueries_after_join(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let LogicalPlan::Join(join @ Join { join_type: JoinType::Inner, filter: Some(on), .. }) = &plan else {
        return Ok(Transformed::no(plan));
    };
    let (after, kept): (Vec<Expr>, _) = split_conjunction(on).into_iter().cloned().partition(has_subquery);
    let Some(after) = conjunction(after) else { return Ok(Transformed::no(plan)) };
    let join = LogicalPlan::Join(Join { filter: conjunction(kept), ..join.clone() });
    Ok(Transformed::yes(LogicalPlan::Filter(Filter::try_new(after, join.into())?)))
}

/// Of the kinds that test for rows. DataFusion finds a place for a scalar one.
pub fn has_subquery(condition: &Expr) -> bool {
    tree::any_part(condition, &mut |part| {
        matches!(part, Expr::InSubquery(_) | Expr::Exists(_) | Expr::SetComparison(_))
    })
}

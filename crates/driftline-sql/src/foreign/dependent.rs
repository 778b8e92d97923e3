//! DataFusion lifts a subquery's tie to its outer query into a join, even past steps whose result depends on that tie.

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, JoinType, LogicalPlan, SkipType};

use crate::Fault;

pub(super) fn refuse_unliftable(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let (step, below) = match &plan {
        LogicalPlan::Limit(limit) if !matches!(limit.get_skip_type()?, SkipType::Literal(0)) => {
            ("OFFSET", plan.inputs())
        }
        LogicalPlan::Window(_) => ("a window function", plan.inputs()),
        LogicalPlan::Aggregate(groups) if matches!(groups.group_expr[..], [Expr::GroupingSet(_)]) => {
            ("ROLLUP, CUBE or GROUPING SETS", plan.inputs())
        }
        LogicalPlan::Join(join) => match join.join_type {
            JoinType::Left => ("an outer join", vec![&*join.right]),
            JoinType::Right => ("an outer join", vec![&*join.left]),
            JoinType::Full => ("an outer join", plan.inputs()),
            _ => return Ok(Transformed::no(plan)),
        },
        _ => return Ok(Transformed::no(plan)),
    };
    if below.into_iter().any(is_dependent) {
        let cause =
            format!("a subquery cannot use its outer query's columns beneath {step}: name it in WITH, and join that");
        return Err(Fault::unsupported(cause).into());
    }
    Ok(Transformed::no(plan))
}

/// Whether it uses a column of an outer query. What a `LATERAL` within it uses does not count.
pub(super) fn is_dependent(plan: &LogicalPlan) -> bool {
    let search = plan.apply(|part| {
        Ok(match part {
            LogicalPlan::Subquery(_) => TreeNodeRecursion::Jump,
            _ if part.contains_outer_reference() => TreeNodeRecursion::Stop,
            _ => TreeNodeRecursion::Continue,
        })
    });
    matches!(search, Ok(TreeNodeRecursion::Stop))
}

//! An aggregate without `GROUP BY` gives a row even for no rows. Under `IN`, `EXISTS`, `ANY` or `ALL`, DataFusion loses
//! that row if the subquery refers to its outer query. It keeps it in a scalar subquery, which these become.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::expr::{Exists, InSubquery, SetComparison, SetQuantifier};
use datafusion::logical_expr::{Expr, LogicalPlan, Operator, Projection, Subquery, binary_expr, lit};

use super::dependent::is_dependent;
use crate::{Fault, tree};

pub(super) fn as_scalars(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    match plan {
        LogicalPlan::Filter(_) | LogicalPlan::Join(_) => {
            tree::map_expressions(plan, &mut |it| tree::transform_up(it, &mut rewrite))
        }
        other => Ok(Transformed::no(other)),
    }
}

fn rewrite(test: Expr) -> Result<Transformed<Expr>> {
    // Each asks whether there is a row that compares so, or whether there is none.
    let (subquery, comparison, is_negated) = match &test {
        Expr::Exists(Exists { subquery, negated }) => (subquery, None, *negated),
        Expr::InSubquery(InSubquery { expr, subquery, negated }) => (subquery, Some((expr, Operator::Eq)), *negated),
        Expr::SetComparison(SetComparison { expr, subquery, op, quantifier }) => match (quantifier, op.negate()) {
            (SetQuantifier::All, Some(opposite)) => (subquery, Some((expr, opposite)), true),
            (SetQuantifier::All, None) => return Ok(Transformed::no(test)),
            (SetQuantifier::Any, _) => (subquery, Some((expr, *op)), false),
        },
        _ => return Ok(Transformed::no(test)),
    };
    if subquery.outer_ref_columns.is_empty() || !subquery.subquery.exists(|part| Ok(is_dependent_total(part)))? {
        return Ok(Transformed::no(test));
    }
    let Some((value, having, total)) = parts_of(&subquery.subquery) else {
        let cause = "this subquery over an aggregate is not supported: compare with (SELECT count(*) …)";
        return Err(Fault::unsupported(cause).into());
    };
    let has_row = having.map_or(Ok(lit(true)), |having| scalar(having, total, subquery).map(Expr::is_true))?;
    let holds = match comparison {
        Some((sought, op)) => has_row.and(binary_expr(*sought.clone(), op, scalar(value, total, subquery)?)),
        None => has_row,
    };
    Ok(Transformed::yes(if is_negated { Expr::Not(holds.into()) } else { holds }))
}

fn is_dependent_total(plan: &LogicalPlan) -> bool {
    matches!(plan, LogicalPlan::Aggregate(it) if it.group_expr.is_empty()) && is_dependent(plan)
}

/// The first column, the `HAVING` and the aggregate of a query that has nothing else.
fn parts_of(query: &LogicalPlan) -> Option<(&Expr, Option<&Expr>, &Arc<LogicalPlan>)> {
    let LogicalPlan::Projection(Projection { expr, input, .. }) = query else { return None };
    let (having, total) = match &**input {
        LogicalPlan::Filter(filter) => (Some(&filter.predicate), &filter.input),
        _ => (None, input),
    };
    is_dependent_total(total).then_some((expr.first()?, having, total))
}

/// As the outer query would put it, with a subquery for each aggregate.
fn scalar(value: &Expr, total: &Arc<LogicalPlan>, subquery: &Subquery) -> Result<Expr> {
    let outside = tree::transform_up(value.clone().unalias(), &mut |part| match part {
        Expr::OuterReferenceColumn(_, column) => Ok(Transformed::yes(Expr::Column(column))),
        Expr::Column(_) => {
            let row = Projection::try_new(vec![part.alias("value")], Arc::clone(total))?;
            Ok(Transformed::yes(Expr::ScalarSubquery(subquery.with_plan(LogicalPlan::Projection(row).into()))))
        }
        other => Ok(Transformed::no(other)),
    });
    Ok(outside?.data)
}

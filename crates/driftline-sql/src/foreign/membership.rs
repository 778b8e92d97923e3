//! `x IN (SELECT …)` is unknown, and not false, where a null might have been the match. DataFusion knows that only of a
//! `NOT IN` that stands alone, is asked of a column, and has no outer reference.

use std::sync::Arc;

use datafusion::common::ScalarValue;
use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::logical_expr::expr::{Exists, InSubquery, SetComparison};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Operator, Subquery, ident, lit};

use crate::tree;

/// No column of a source can have these names, which have a control character.
const CANDIDATE: &str = "\u{1}candidate";
const IS_NULL: &str = "\u{1}is null";

/// Where a part of a condition stands.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// Only `AND` is above it.
    Alone,
    /// Only `AND` and `OR` are, so that unknown is as good as false.
    Alternative,
    Inner,
}

pub(super) fn with_unknown(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    match plan {
        LogicalPlan::Filter(_) | LogicalPlan::Join(_) => {
            tree::map_expressions(plan, &mut |it| rewrite(it, Place::Alone))
        }
        other => Ok(Transformed::no(other)),
    }
}

fn rewrite(condition: Expr, place: Place) -> Result<Transformed<Expr>> {
    let below = match &condition {
        Expr::SetComparison(test) => {
            let subquery = with_named_candidate(&test.subquery)?;
            return Ok(Transformed::yes(Expr::SetComparison(SetComparison { subquery, ..test.clone() })));
        }
        Expr::InSubquery(test) => {
            let is_known = match place {
                Place::Alone => {
                    !test.negated || (test.subquery.outer_ref_columns.is_empty() && test.expr.any_column_refs())
                }
                Place::Alternative => !test.negated,
                Place::Inner => false,
            };
            let test = InSubquery { subquery: with_named_candidate(&test.subquery)?, ..test.clone() };
            return Ok(Transformed::yes(if is_known { Expr::InSubquery(test) } else { three_valued(&test)? }));
        }
        Expr::BinaryExpr(binary) if binary.op == Operator::And => place,
        Expr::BinaryExpr(binary) if binary.op == Operator::Or && place != Place::Inner => Place::Alternative,
        _ => Place::Inner,
    };
    tree::map_children(condition, &mut |part| rewrite(part, below))
}

/// DataFusion takes a subquery's column for the outer one of the same name, or trips over an aggregate's name.
fn with_named_candidate(subquery: &Subquery) -> Result<Subquery> {
    let candidate = Expr::from(subquery.subquery.schema().qualified_field(0)).alias(CANDIDATE);
    let named = LogicalPlanBuilder::from(Arc::clone(&subquery.subquery)).project([candidate])?.build()?;
    Ok(subquery.with_plan(named.into()))
}

fn three_valued(test: &InSubquery) -> Result<Expr> {
    let InSubquery { expr: value, subquery: candidates, negated } = test;
    let is_null = ident(CANDIDATE).is_null().alias(IS_NULL);
    // Grouped, so that an outer row meets two rows at most, and not each candidate.
    let kinds = LogicalPlanBuilder::from(Arc::clone(&candidates.subquery)).aggregate([is_null], [] as [Expr; 0])?;
    let any = |rows: LogicalPlanBuilder| -> Result<Expr> {
        Ok(Expr::Exists(Exists::new(candidates.with_plan(rows.build()?.into()), false)))
    };
    let meets_null = any(kinds.clone().filter(ident(IS_NULL))?)?.or(value.clone().is_null().and(any(kinds)?));
    // `IS TRUE` keeps a `NOT` from being moved back into it.
    let is_found = Expr::InSubquery(InSubquery { negated: false, ..test.clone() }).is_true();
    let is_in = is_found.or(meets_null.and(lit(ScalarValue::Boolean(None))));
    Ok(if *negated { Expr::Not(is_in.into()) } else { is_in })
}

//! A date and a part of a day make a timestamp. DataFusion drops the part. Where the query's text does not show one, the
//! result stays a date, and [`crate::plan::overflow`] refuses a part that turns up.

use arrow::datatypes::DataType;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::{Expr, ExprSchemable, cast};
use datafusion::sql::sqlparser::ast::BinaryOperator;
use driftline_core::Type;

use crate::plan::overflow::is_whole_days;

#[derive(Debug)]
pub(crate) struct TimeOfDay;

impl ExprPlanner for TimeOfDay {
    fn plan_binary_op(&self, mut sum: RawBinaryExpr, schema: &DFSchema) -> Result<PlannerResult<RawBinaryExpr>> {
        let widen = |date: &mut Expr, interval: &Expr| {
            if has_part_of_a_day(interval, schema) && matches!(date.get_type(schema), Ok(DataType::Date32)) {
                *date = cast(date.clone(), Type::Timestamp.to_arrow());
            }
        };
        if matches!(sum.op, BinaryOperator::Plus | BinaryOperator::Minus) {
            widen(&mut sum.left, &sum.right);
            widen(&mut sum.right, &sum.left);
        }
        Ok(PlannerResult::Original(sum))
    }
}

fn has_part_of_a_day(interval: &Expr, schema: &DFSchema) -> bool {
    let is_part = |part: &Expr| {
        let length = match part {
            Expr::Cast(cast) => cast.expr.as_literal().and_then(|text| text.cast_to(cast.field.data_type()).ok()),
            _ => part.as_literal().cloned(),
        };
        Ok(matches!(length, Some(ScalarValue::IntervalMonthDayNano(Some(it))) if !is_whole_days(it)))
    };
    interval.exists(is_part).unwrap_or(false) && matches!(interval.get_type(schema), Ok(DataType::Interval(_)))
}

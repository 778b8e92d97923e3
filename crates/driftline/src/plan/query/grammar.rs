//! What the parser accepts but groups wrongly, or the planner would pass over in silence.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, GroupByExpr, Select, TableFactor, UnaryOperator, VisitorMut,
};
use driftline_core::{Error, Result};

#[derive(Default)]
pub(super) struct Grammar {
    error: Option<Error>,
}

impl Grammar {
    pub(super) fn verdict(self) -> Result<()> {
        self.error.map_or(Ok(()), Err)
    }

    fn refuse_if(&mut self, is_there: bool, clause: &str, instead: &str) {
        if is_there {
            self.error = Some(Error::wrong_call(format!("{clause} is not supported")).with_hint(instead));
        }
    }
}

impl VisitorMut for Grammar {
    type Break = ();

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
        let (GroupByExpr::All(modifiers) | GroupByExpr::Expressions(_, modifiers)) = &select.group_by;
        self.refuse_if(!modifiers.is_empty(), "a clause after GROUP BY's columns", "write GROUP BY ROLLUP (a, b)");
        self.refuse_if(select.prewhere.is_some(), "PREWHERE", "write WHERE");
        self.refuse_if(!select.connect_by.is_empty(), "CONNECT BY", "write WITH RECURSIVE");
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<()> {
        if let TableFactor::Table { sample, .. } | TableFactor::Derived { sample, .. } = table {
            self.refuse_if(sample.is_some(), "TABLESAMPLE", "for a tenth of the rows, write WHERE random() < 0.1");
        }
        if let TableFactor::Table { with_ordinality, .. } = table {
            self.refuse_if(*with_ordinality, "WITH ORDINALITY", "select row_number() OVER ()");
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        regroup(expr);
        ControlFlow::Continue(())
    }
}

/// The parser takes all that follows `IS DISTINCT FROM` for its operand, even past an `AND` or an `OR`. This lifts such
/// an operator above each that binds more tightly.
fn regroup(expr: &mut Expr) {
    let (operand, lifts_and) = match expr {
        Expr::IsDistinctFrom(_, operand) | Expr::IsNotDistinctFrom(_, operand) => (operand, true),
        Expr::UnaryOp { op: UnaryOperator::Not, expr: operand } => (operand, true),
        Expr::BinaryOp { op: BinaryOperator::And, right: operand, .. } => (operand, false),
        _ => return,
    };
    if let Expr::BinaryOp { left, op, right } = &**operand
        && (*op == BinaryOperator::Or || (*op == BinaryOperator::And && lifts_and))
    {
        let (op, right) = (op.clone(), right.clone());
        *operand = left.clone();
        regroup(expr);
        *expr = Expr::BinaryOp { left: expr.clone().into(), op, right };
        regroup(expr);
    }
}

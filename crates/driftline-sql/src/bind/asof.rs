//! `ASOF JOIN`: each left row meets the right row that is nearest before it, or after it.
//!
//! Both sides are sorted together, so that each left row learns the time of its match. They are then joined on that.

use datafusion::common::ScalarValue;
use datafusion::functions_aggregate::min_max::{max_udaf, min_udaf};
use datafusion::logical_expr::expr::WindowFunction;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator, WindowFrame, WindowFrameBound, WindowFrameUnits, lit};

use super::Binder;
use crate::plan::{Node, Rel, Var, names_in};
use crate::value::Value;
use crate::value::compare::signless;
use crate::{Fault, Result};

/// A comparison, with the left side's expression first.
type Comparison = (Expr, Operator, Expr);

impl Binder<'_> {
    /// Gives the sides and the tests of an ordinary join.
    pub(super) fn asof(&mut self, left: Rel, right: Rel, tests: Vec<Expr>) -> Result<(Rel, Rel, Vec<Expr>)> {
        let comparisons = tests.into_iter().map(|test| comparison(test, &left, &right)).collect::<Option<Vec<_>>>();
        let (mut keys, times): (Vec<_>, Vec<_>) =
            comparisons.unwrap_or_default().into_iter().partition(|it| it.1 == Operator::Eq);
        let Ok([time]) = <[Comparison; 1]>::try_from(times) else {
            return Err(Fault::invalid(
                "an ASOF join takes one comparison of its sides by <, <=, > or >=, and any equalities",
            )
            .with_hint("put other conditions in WHERE, or in a subquery"));
        };
        let operator = time.1;
        keys.push(time);
        let (ours, theirs): (Vec<Expr>, Vec<Expr>) = keys.into_iter().map(|(ours, _, theirs)| (ours, theirs)).unzip();
        let (left, ours) = self.columns_of(left, ours)?;
        let (right, theirs) = self.columns_of(right, theirs)?;
        let right = self.vars.repeatable(right);
        let (left, matched) = self.with_time_of_match(left, &ours, &right, &theirs, operator)?;

        // Of right rows with the same time, one stands for all.
        let (right, number) = self.vars.number_rows(right, theirs.iter().map(Var::expr).collect(), Vec::new())?;
        let right = right.filter(vec![number.expr().eq(lit(1_u64))]);
        let ours = ours[..ours.len() - 1].iter().chain([&matched]);
        Ok((left, right, ours.zip(&theirs).map(|(ours, theirs)| ours.expr().eq(theirs.expr())).collect()))
    }

    /// A window would take -0.0 for another key than 0.0.
    fn columns_of(&mut self, rel: Rel, exprs: Vec<Expr>) -> Result<(Rel, Vec<Var>)> {
        let values = exprs.into_iter().map(|expr| self.vars.typed(expr).map(signless)).collect::<Result<Vec<_>>>()?;
        self.vars.columns_for(rel, values)
    }

    /// The last of `ours` and of `theirs` is the time.
    fn with_time_of_match(
        &mut self,
        left: Rel,
        ours: &[Var],
        right: &Rel,
        theirs: &[Var],
        operator: Operator,
    ) -> Result<(Rel, Var)> {
        let time = &theirs[theirs.len() - 1];
        let own = left.columns().to_vec();
        let left_values =
            own.iter().chain(ours).map(Var::value).chain([Value::null_of(&time.ty)?, Value::literal(true)]);
        let left_branch = self.vars.columns_for(left, left_values.collect::<Vec<_>>())?;
        let mut right_values = own.iter().map(|var| Value::null_of(&var.ty)).collect::<Result<Vec<_>>>()?;
        right_values.extend(theirs.iter().chain([time]).map(Var::value).chain([Value::literal(false)]));
        let right_branch = self.vars.columns_for(right.clone(), right_values)?;

        let mut keys: Vec<Var> = theirs.iter().map(|key| self.vars.fresh("key", key.ty.clone())).collect();
        let right_time = self.vars.fresh("time", time.ty.clone());
        let is_left = self.vars.fresh("is_left", crate::value::types::BOOLEAN);
        let vars = [own, keys.clone(), vec![right_time.clone(), is_left.clone()]].concat();
        let both = Rel::new(Node::Union { branches: vec![left_branch, right_branch], vars });

        let looks_back = matches!(operator, Operator::Gt | Operator::GtEq);
        let takes_same_time = matches!(operator, Operator::GtEq | Operator::LtEq);
        let mut call = WindowFunction::new(if looks_back { max_udaf() } else { min_udaf() }, vec![right_time.expr()]);
        let by_time = keys.pop().map(|time| time.expr().sort(looks_back, true));
        call.params.order_by = by_time.into_iter().chain([is_left.expr().sort(takes_same_time, true)]).collect();
        call.params.partition_by = keys.iter().map(Var::expr).collect();
        let start = WindowFrameBound::Preceding(ScalarValue::UInt64(None));
        call.params.window_frame = WindowFrame::new_bounds(WindowFrameUnits::Rows, start, WindowFrameBound::CurrentRow);
        let matched = self.vars.fresh("matched", time.ty.clone());
        Ok((both.window(vec![(matched.clone(), call.into())]).filter(vec![is_left.expr()]), matched))
    }
}

fn comparison(test: Expr, left: &Rel, right: &Rel) -> Option<Comparison> {
    use Operator::{Eq, Gt, GtEq, Lt, LtEq};
    let Expr::BinaryExpr(BinaryExpr { left: first, op: op @ (Eq | Lt | LtEq | Gt | GtEq), right: second }) = test
    else {
        return None;
    };
    let is_of = |expr: &Expr, side: &Rel| names_in([expr]).all(|name| side.has_column(name));
    if is_of(&first, left) && is_of(&second, right) {
        Some((*first, op, *second))
    } else {
        (is_of(&second, left) && is_of(&first, right)).then_some((*second, op.swap()?, *first))
    }
}

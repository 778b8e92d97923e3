//! Subqueries in expressions.

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use datafusion::logical_expr::{Expr as PlanExpr, Operator};

use super::level::{Clause, Level, Step};
use super::scope::Scope;
use super::{Binder, Bound};
use crate::aggregates::Aggregation;
use crate::functions::nested;
use crate::plan::Rel;
use crate::syntax::ast::{Expr, Kind, Query, Test};
use crate::value::Value;
use crate::value::cast::coerce;
use crate::value::compare::{comparable, compare, operator_of};
use crate::value::conditions::{all, any, case, coalesce, is_null, is_present};
use crate::value::kernel::Kernel;
use crate::value::types::{BOOLEAN, INTEGER, concrete};
use crate::{Fault, Result};

const WHAT: &str = "a subquery";

/// The rows of a subquery, and the tests by which one of them matches.
pub(super) type Matching = (Rel, Vec<PlanExpr>);

impl<'a> Binder<'a> {
    pub(super) fn subquery(&mut self, query: &'a Query, test: &'a Test) -> Result<Value> {
        if self.level().clause == Clause::Row {
            return Err(Clause::Row.refusal(WHAT));
        }
        let bound = self.query(query)?;
        match test {
            Test::Value => self.only_value(bound),
            Test::List => {
                let item = only_column(&bound)?;
                let list =
                    self.summary(bound.rel, |binder| Ok(vec![binder.aggregate_of("list", vec![item])?]))?.remove(0);
                coalesce(vec![list, nested::list(Vec::new())?])
            }
            Test::Exists if bound.rel.free().is_empty() => {
                let count = self.vars.fresh("count", INTEGER);
                let calls = vec![(count.clone(), Aggregation::count_of_rows().into_expr())];
                self.add_step(Step::Attach(bound.rel.limit(0, Some(1)).aggregate(Vec::new(), calls)), WHAT)?;
                compare(count.value(), Operator::Gt, Value::literal(0_i64))
            }
            Test::Exists => self.mark((bound.rel, Vec::new())),
            Test::Any { value, operator } => {
                let pairs = self.pairs(value, &bound)?;
                self.any(bound.rel, pairs, operator_of(operator).unwrap_or(Operator::Eq))
            }
        }
    }

    /// For a condition of a `WHERE` that just asks for a matching row, or for none: the rows, and whether one is wanted.
    pub(super) fn as_matching(&mut self, condition: &'a Expr) -> Result<Option<(Matching, bool)>> {
        let negated = condition.arguments_of("not").and_then(|arguments| arguments.first());
        let Kind::Subquery { query, test } = &negated.map_or(condition, |argument| &argument.value).kind else {
            return Ok(None);
        };
        match test {
            Test::Any { value, operator: "=" } if negated.is_none() => {
                let bound = self.query(query)?;
                let pairs = self.pairs(value, &bound)?;
                Ok(Some(((bound.rel, equalities(&pairs)?.into_iter().map(|test| test.expr).collect()), true)))
            }
            Test::Exists => Ok(Some(((self.query(query)?.rel, Vec::new()), negated.is_none()))),
            _ => Ok(None),
        }
    }

    fn mark(&mut self, (rows, tests): Matching) -> Result<Value> {
        let mark = self.vars.fresh("exists", BOOLEAN);
        self.add_step(Step::Mark(mark.clone(), rows, tests), WHAT).map(|()| mark.value())
    }

    /// Aggregates over all of these rows.
    fn summary(&mut self, rows: Rel, measure: impl FnOnce(&mut Self) -> Result<Vec<Value>>) -> Result<Vec<Value>> {
        let level = Level::new(rows.clone(), Scope::default(), Clause::Select);
        let (row, values) = self.within(level, |binder| {
            let values = measure(binder)?;
            Ok((binder.group(rows, Vec::new(), None)?.0, values))
        })?;
        self.add_step(Step::Attach(row), WHAT).map(|()| values)
    }

    fn only_value(&mut self, bound: Bound) -> Result<Value> {
        let value = only_column(&bound)?;
        if bound.rel.is_one_row() || value.ty.is_null() {
            return self.add_step(Step::Attach(bound.rel), WHAT).map(|()| Value { origin: None, ..value });
        }
        let ty = value.ty.clone();
        let first = self.vars.fresh("first", ty.clone());
        let count = self.vars.fresh("count", INTEGER);
        let calls =
            [(first.clone(), Aggregation::first_of(value.clone())), (count.clone(), Aggregation::count_of_rows())];
        let row = bound.rel.aggregate(Vec::new(), calls.map(|(var, call)| (var, call.into_expr())).into());
        self.add_step(Step::Attach(row), WHAT)?;
        let only = Kernel::new("only_row", |arguments| {
            if arguments.values[1].as_primitive::<Int64Type>().iter().flatten().any(|count| count > 1) {
                return Err(Fault::failed("a subquery that stands for one value gives more than one row")
                    .with_hint("aggregate it, or add ORDER BY and LIMIT 1"));
            }
            Ok(Arc::clone(&arguments.array(0)?))
        });
        Ok(only.call([first.value(), count.value()], ty).taken_from([&value]))
    }

    /// Each part of the value that is sought, with its column of the subquery.
    fn pairs(&mut self, sought: &'a Expr, bound: &Bound) -> Result<Vec<(Value, Value)>> {
        let parts = match sought.arguments_of("row").filter(|_| bound.columns.len() > 1) {
            Some(parts) => parts.iter().map(|part| self.expr(&part.value)).collect::<Result<_>>()?,
            None => vec![self.expr(sought)?],
        };
        if parts.len() != bound.columns.len() {
            let cause =
                format!("the subquery has {} columns, but is compared with {}", bound.columns.len(), parts.len());
            return Err(Fault::invalid(cause));
        }
        Ok(parts.into_iter().zip(bound.columns.iter().map(|(_, column)| column.clone())).collect())
    }

    /// True if it holds of a row, and else unknown if it is unknown of one.
    fn any(&mut self, rows: Rel, pairs: Vec<(Value, Value)>, operator: Operator) -> Result<Value> {
        let rows = if operator == Operator::Eq { self.vars.repeatable(rows) } else { rows };
        let (holds, is_unknown) = match &pairs[..] {
            [(sought, candidate)] => self.any_of_one(rows, sought.clone(), candidate.clone(), operator)?,
            _ if operator == Operator::Eq => {
                let tests = equalities(&pairs)?;
                let is_unknown = is_null(all(tests.clone()));
                let holds = self.mark((rows.clone(), tests.into_iter().map(|test| test.expr).collect()))?;
                (holds, self.mark((rows, vec![is_unknown.expr]))?)
            }
            _ => return Err(Fault::unsupported("several columns can be compared with a subquery only by IN or = ANY")),
        };
        case(vec![(holds, Value::literal(true)), (is_unknown, Value::null())], Value::literal(false))
    }

    fn any_of_one(&mut self, rows: Rel, sought: Value, candidate: Value, operator: Operator) -> Result<(Value, Value)> {
        compare(sought.clone(), operator, candidate.clone())?;
        let mut sides = comparable(vec![Value { doubt: None, ..sought }, Value { doubt: None, ..candidate }])?;
        let candidate = sides.remove(1);
        let candidate = coerce(candidate.clone(), &concrete(&candidate.ty))?;
        let sought = sides.remove(0);
        let measures = [("count", Vec::new()), ("count", vec![candidate.clone()])];
        let extremes = ["min", "max"].map(|name| (name, vec![candidate.clone()]));
        let measures = measures.into_iter().chain(extremes).take(if operator == Operator::Eq { 2 } else { 4 });
        let found =
            self.summary(rows.clone(), |binder| measures.map(|(name, of)| binder.aggregate_of(name, of)).collect())?;
        let holds = match operator {
            Operator::Eq => self.mark((rows, vec![compare(sought.clone(), operator, candidate)?.expr]))?,
            _ => any(found[2..]
                .iter()
                .map(|end| compare(sought.clone(), operator, end.clone()))
                .collect::<Result<_>>()?),
        };
        let has_rows = compare(found[0].clone(), Operator::Gt, Value::literal(0_i64))?;
        let has_null = compare(found[0].clone(), Operator::Gt, found[1].clone())?;
        Ok((holds, any(vec![has_null, all(vec![has_rows, crate::value::conditions::not(is_present(sought))])])))
    }
}

fn equalities(pairs: &[(Value, Value)]) -> Result<Vec<Value>> {
    pairs.iter().map(|(sought, candidate)| compare(sought.clone(), Operator::Eq, candidate.clone())).collect()
}

fn only_column(bound: &Bound) -> Result<Value> {
    match &bound.columns[..] {
        [(_, value)] => Ok(value.clone()),
        columns => {
            Err(Fault::invalid(format!("the subquery has {} columns, where one value is wanted", columns.len()))
                .with_hint("select one of them, or put the subquery in FROM"))
        }
    }
}

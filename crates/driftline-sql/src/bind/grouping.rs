//! `GROUP BY` and `DISTINCT`.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr as PlanExpr, Operator, binary_expr, lit};

use super::Binder;
use super::groups::Grouping;
use crate::aggregates::{Aggregation, is_count};
use crate::plan::{Definition, JoinKind, Rel, Var, label_of};
use crate::tree::ExprMap;
use crate::value::Value;
use crate::value::compare::{equality_key, is_among};
use crate::value::conditions::{case, coalesce, not, only_if};
use crate::value::types::BOOLEAN;
use crate::{Fault, Result};

impl Binder<'_> {
    /// Groups the rows for the level's aggregates, and tells by which column each key's expression is then replaced.
    /// `sets` have positions in `keys`.
    pub(super) fn group(
        &mut self,
        rel: Rel,
        keys: Vec<Value>,
        sets: Option<&[Vec<usize>]>,
    ) -> Result<(Rel, ExprMap<PlanExpr>)> {
        let Grouping { aggregations, flags, .. } = std::mem::take(&mut self.level().grouping);
        let calls: Vec<PlanExpr> = aggregations.iter().map(|(_, call)| call.clone().into_expr()).collect();
        let rel = self.prepare(rel, keys.iter().map(|key| &key.expr).chain(&calls))?;

        // A key that is written twice is one column.
        let firsts: ExprMap<usize> = keys.iter().enumerate().rev().map(|(at, key)| (key.expr.clone(), at)).collect();
        let (rel, vars) = self.vars.columns_for(rel, keys.iter().cloned())?;
        let vars: Vec<Var> =
            keys.iter().filter_map(|key| firsts.get(&key.expr)).map(|first| vars[*first].clone()).collect();
        let whole = [(0..keys.len()).collect()];
        let sets: Vec<HashSet<&Var>> =
            sets.unwrap_or(&whole).iter().map(|set| set.iter().map(|at| &vars[*at]).collect()).collect();

        let mut set_number = Value::literal(0_i64);
        let grouped = if sets.len() == 1 {
            self.aggregate(rel, vars.clone(), aggregations)?
        } else {
            let (grouped, number) = self.aggregate_sets(rel, &vars, &sets, aggregations)?;
            set_number = number.value();
            grouped
        };
        let mut definitions = Vec::new();
        for (var, asked) in flags {
            let var_of = |key: &PlanExpr| firsts.get(key).map(|first| &vars[*first]);
            let asked =
                asked.iter().map(var_of).collect::<Option<Vec<_>>>().filter(|asked| (1..63).contains(&asked.len()));
            let asked =
                asked.ok_or_else(|| Fault::invalid("the arguments of `grouping` must be keys of the GROUP BY"))?;
            let branch = |(number, set): (usize, &HashSet<&Var>)| {
                let bits = asked.iter().fold(0_i64, |bits, key| bits * 2 + i64::from(!set.contains(key)));
                Ok((is_among(set_number.clone(), vec![Value::literal(number as i64)])?, Value::literal(bits)))
            };
            definitions
                .push((var, case(sets.iter().enumerate().map(branch).collect::<Result<_>>()?, Value::null())?.expr));
        }
        Ok((grouped.extend(definitions), columns_of_keys(&keys, &vars)))
    }

    /// Each row goes to each set, with nulls for the keys that the set lacks.
    fn aggregate_sets(
        &mut self,
        rel: Rel,
        keys: &[Var],
        sets: &[HashSet<&Var>],
        aggregations: Vec<(Var, Aggregation)>,
    ) -> Result<(Rel, Var)> {
        let numbers_where = |is_wanted: &dyn Fn(&HashSet<&Var>) -> bool| -> Vec<i64> {
            (0..sets.len()).filter(|number| is_wanted(&sets[*number])).map(|number| number as i64).collect()
        };
        let (all_sets, number) = self.numbers(numbers_where(&|_| true))?;
        let mut definitions = Vec::new();
        let mut restored = Vec::new();
        for key in keys {
            if restored.iter().all(|(known, _)| known != key) {
                let with_key = numbers_where(&|set| set.contains(key)).into_iter().map(Value::literal).collect();
                let definition = self
                    .vars
                    .define(label_of(&key.name), only_if(is_among(number.value(), with_key)?, key.value())?)?;
                restored.push((key.clone(), definition.0.expr()));
                definitions.push(definition);
            }
        }
        let set_keys: Vec<Var> = definitions.iter().map(|(var, _)| var.clone()).chain([number.clone()]).collect();
        let rows = all_sets.join(rel, JoinKind::Inner, Vec::new()).extend(definitions);
        let mut counts = Vec::new();
        let rename_count = |(var, call): (Var, Aggregation)| {
            if !is_count(&call.clone().into_expr()) {
                return Ok((var, call));
            }
            let found = self.vars.fresh("count", var.ty.clone());
            let zero = Value::literal(ScalarValue::new_zero(&var.ty)?);
            counts.push((var, coalesce(vec![found.value(), zero])?.expr));
            Ok((found, call))
        };
        let aggregations = aggregations.into_iter().map(rename_count).collect::<Result<_>>()?;
        let grouped = self.aggregate(rows, set_keys, aggregations)?;

        // A set without keys has its row even if there are no rows.
        let (totals, total) = self.numbers(numbers_where(&|set| set.is_empty()))?;
        let either = coalesce(vec![number.value(), total.value()])?;
        let either = self.vars.define("set", either)?;
        let joined = totals.join(grouped, JoinKind::Full, vec![total.expr().eq(number.expr())]);
        let number = either.0.clone();
        Ok((joined.extend([restored, counts, vec![either]].concat()), number))
    }

    fn numbers(&mut self, numbers: Vec<i64>) -> Result<(Rel, Var)> {
        let (rel, mut vars) = self.constant_rows(vec![Arc::new(Int64Array::from(numbers)) as ArrayRef])?;
        Ok((rel, vars.remove(0)))
    }

    pub(super) fn distinct(&mut self, rel: Rel, keys: Vec<Var>) -> Result<Rel> {
        self.aggregate(rel, keys, Vec::new())
    }

    /// Equal intervals may be written differently, so they are grouped by their length, and one stands for its group.
    fn aggregate(&mut self, rel: Rel, keys: Vec<Var>, mut aggregations: Vec<(Var, Aggregation)>) -> Result<Rel> {
        let mut restored: Vec<Definition> = Vec::new();
        for key in keys.iter().filter(|key| equality_key(key.value()).expr != key.expr()) {
            if restored.iter().all(|(known, _)| known != key) {
                let first = self.vars.fresh("first", key.ty.clone());
                restored.push((key.clone(), first.expr()));
                aggregations.push((first, Aggregation::first_of(key.value())));
            }
        }
        let (rel, keys) = self.vars.columns_for(rel, keys.iter().map(|key| equality_key(key.value())))?;
        let (distinct, plain): (Vec<_>, Vec<_>) = aggregations.into_iter().partition(|(_, call)| call.is_distinct);
        let in_two_steps = self.context.saves_memory || (distinct.len() == 1 && plain.is_empty());
        if !in_two_steps || distinct.is_empty() {
            return Ok(rel.aggregate(keys, calls_of(plain.into_iter().chain(distinct))).extend(restored));
        }
        let rel = if distinct.len() + plain.len() > 1 { self.vars.repeatable(rel) } else { rel };
        let mut whole = (!plain.is_empty()).then(|| rel.clone().aggregate(keys.clone(), calls_of(plain)));
        for (var, call) in distinct {
            whole = Some(match whole {
                None => self.in_two_steps(rel.clone(), keys.clone(), var, call)?,
                Some(whole) => {
                    let copies: Vec<Definition> =
                        keys.iter().map(|key| (self.vars.fresh("key", key.ty.clone()), key.expr())).collect();
                    let own: Vec<Var> = copies.iter().map(|(copy, _)| copy.clone()).collect();
                    let tests = keys
                        .iter()
                        .zip(&own)
                        .map(|(a, b)| binary_expr(a.expr(), Operator::IsNotDistinctFrom, b.expr()));
                    let tests = tests.collect();
                    let part = self.in_two_steps(rel.clone().extend(copies), own, var, call)?;
                    whole.join(part, JoinKind::Inner, tests)
                }
            });
        }
        Ok(whole.unwrap_or(rel).extend(restored))
    }

    /// First the distinct values, as groups, since groups can spill and an aggregate's own set of values cannot.
    fn in_two_steps(&mut self, rel: Rel, keys: Vec<Var>, var: Var, mut call: Aggregation) -> Result<Rel> {
        let passes = Value::new(call.filter.take().unwrap_or(lit(true)), BOOLEAN);
        let mut values = Vec::new();
        for (argument, ty) in call.arguments.iter().zip(&call.types) {
            let value = Value::new(argument.clone(), ty.clone());
            values.push(if passes.expr == lit(true) { value } else { only_if(passes.clone(), value)? });
        }
        let (rel, arguments) = self.vars.columns_for(rel, values)?;
        call.arguments = arguments.iter().map(Var::expr).collect();
        call.is_distinct = false;
        Ok(rel.aggregate([&keys[..], &arguments].concat(), Vec::new()).aggregate(keys, vec![(var, call.into_expr())]))
    }
}

fn columns_of_keys(keys: &[Value], vars: &[Var]) -> ExprMap<PlanExpr> {
    // A constant is itself in every group.
    let varying = || keys.iter().zip(vars).filter(|(key, _)| key.constant().is_none());
    // The negation of a test such as `a IS NULL` does not hold that test.
    let tests = varying().filter(|(key, _)| key.ty == BOOLEAN);
    let negations = tests.map(|(key, var)| (not(key.clone()).expr, not(var.value()).expr));
    let columns = varying().map(|(key, var)| (key.expr.clone(), var.expr()));
    negations.chain(columns).collect()
}

fn calls_of(aggregations: impl IntoIterator<Item = (Var, Aggregation)>) -> Vec<Definition> {
    aggregations.into_iter().map(|(var, call)| (var, call.into_expr())).collect()
}

//! Calls of aggregates.

use arrow::compute::SortOptions;
use datafusion::logical_expr::Expr as PlanExpr;

use super::Binder;
use super::level::Clause;
use crate::aggregates::{Aggregation, OrderKey, Request};
use crate::plan::{names_in, ordering};
use crate::syntax::ast::{self, Call, Kind};
use crate::value::Value;
use crate::value::compare::order_key;
use crate::value::conditions::{all, truth};
use crate::value::types::INTEGER;
use crate::{Fault, Result};

/// With rows in another order, these give another result.
const FOLLOW_ROW_ORDER: [&str; 11] = [
    "list",
    "array_agg",
    "string_agg",
    "group_concat",
    "listagg",
    "first",
    "last",
    "first_value",
    "last_value",
    "arbitrary",
    "nth_value",
];

/// The parts of a call of an aggregate.
pub(super) struct Parts {
    pub arguments: Vec<Value>,
    pub filter: Option<Value>,
    pub order: Vec<OrderKey>,
}

impl<'a> Binder<'a> {
    pub(super) fn aggregate_call(&mut self, call: &'a Call) -> Result<Value> {
        let clause = self.level().clause;
        if !matches!(clause, Clause::Select | Clause::Having | Clause::Qualify | Clause::OrderBy | Clause::Window) {
            return Err(clause.refusal("an aggregate"));
        }
        let mut parts = self.in_clause(Clause::Aggregate, |binder| binder.parts(call))?;
        self.check_own_rows(&parts)?;
        let filters: Vec<Value> = parts.filter.take().into_iter().chain(self.level().grouping.filter.clone()).collect();
        parts.filter = (!filters.is_empty()).then(|| all(filters));
        self.request(&call.name, parts, call.is_distinct, call.ignores_nulls)
    }

    pub(super) fn aggregate_of(&mut self, name: &str, arguments: Vec<Value>) -> Result<Value> {
        self.request(name, Parts { arguments, filter: None, order: Vec::new() }, false, false)
    }

    /// The count of the rows that pass the filter of the level's `grouping`.
    pub(super) fn filtered_count(&mut self) -> Result<Value> {
        let filter = self.level().grouping.filter.clone();
        self.request("count", Parts { arguments: Vec::new(), filter, order: Vec::new() }, false, false)
    }

    fn request(&mut self, name: &str, mut parts: Parts, is_distinct: bool, ignores_nulls: bool) -> Result<Value> {
        if parts.order.is_empty() && FOLLOW_ROW_ORDER.contains(&name) {
            for key in ordering::sorted_by(&self.level().input) {
                let options = SortOptions { descending: !key.asc, nulls_first: key.nulls_first };
                parts.order.push(OrderKey { value: self.vars.typed(key.expr)?, options });
            }
        }
        let Parts { arguments, filter, order } = parts;
        let run = &mut |aggregation| Ok(self.add_aggregation(aggregation));
        Request { name, arguments, is_distinct, filter, order, ignores_nulls, is_over_frames: false, run }.answer()
    }

    pub(super) fn parts(&mut self, call: &'a Call) -> Result<Parts> {
        let is_of_rows = match &call.arguments[..] {
            [only] => matches!(&only.value.kind, Kind::Star(star) if star.of.is_none() && call.name == "count"),
            _ => false,
        };
        let (mut arguments, names) = if is_of_rows { (Vec::new(), Vec::new()) } else { self.arguments(call)? };
        if let Some(name) = names.into_iter().flatten().next() {
            return Err(Fault::invalid(format!("`{}` takes no argument `{name}`", call.name)));
        }
        let mut order = Vec::new();
        for key in &call.order {
            let value = self.key_value(key)?;
            let is_ordered_set =
                call.name.contains("percentile") || call.name.contains("quantile") || call.name == "mode";
            if call.is_within_group && is_ordered_set {
                arguments.insert(0, value.clone());
            }
            order.push(OrderKey { value: order_key(value)?, options: options_of(key) });
        }
        let filter = call.filter.as_ref().map(|filter| truth(self.expr(filter)?)).transpose()?;
        Ok(Parts { arguments, filter, order })
    }

    pub(super) fn key_value(&mut self, key: &'a ast::OrderKey) -> Result<Value> {
        self.expr(key.expr.as_ref().ok_or_else(|| Fault::invalid("ORDER BY ALL orders only a whole query"))?)
    }

    /// SQL makes an aggregate of just an outer query's columns a part of that query.
    fn check_own_rows(&mut self, parts: &Parts) -> Result<()> {
        let exprs = || parts.arguments.iter().map(|argument| &argument.expr);
        if names_in(exprs()).any(|name| name.starts_with("parameter#")) {
            return Err(Fault::unsupported("an aggregate cannot use a lambda's parameter")
                .with_hint("list_aggregate takes a list"));
        }
        let outer = &self.levels[..self.levels.len() - 1];
        let is_outer = |name: &str| outer.iter().any(|level| level.input.has_column(name));
        if !outer.is_empty() && names_in(exprs()).next().is_some() && names_in(exprs()).all(is_outer) {
            return Err(Fault::unsupported("an aggregate in a subquery must use a column of that subquery")
                .with_hint("work it out in the outer query, and give it an alias"));
        }
        Ok(())
    }

    fn add_aggregation(&mut self, aggregation: Aggregation) -> Value {
        self.notes.needs_file_order |= aggregation.follows_row_order && ordering::has_file_order(&self.level().input);
        let call = aggregation.clone().into_expr();
        let grouping = &self.level().grouping;
        if let Some(known) = grouping.positions.get(&call) {
            return grouping.aggregations[*known].0.value();
        }
        let var =
            self.vars.fresh(aggregation.function.name().split(' ').next().unwrap_or_default(), aggregation.ty.clone());
        let grouping = &mut self.level().grouping;
        grouping.positions.insert(call, grouping.aggregations.len());
        grouping.aggregations.push((var.clone(), aggregation));
        var.value()
    }

    pub(super) fn grouping_call(&mut self, call: &'a Call) -> Result<Value> {
        let clause = self.level().clause;
        if matches!(clause, Clause::From | Clause::Where | Clause::GroupBy | Clause::Aggregate | Clause::Row) {
            return Err(clause.refusal("`grouping`"));
        }
        let keys: Vec<PlanExpr> = self.arguments(call)?.0.into_iter().map(|key| key.expr).collect();
        if let Some((known, _)) = self.level().grouping.flags.iter().find(|(_, others)| *others == keys) {
            return Ok(known.value());
        }
        let var = self.vars.fresh("grouping", INTEGER);
        self.level().grouping.flags.push((var.clone(), keys));
        Ok(var.value())
    }
}

pub(super) fn options_of(key: &ast::OrderKey) -> SortOptions {
    SortOptions { descending: key.is_descending, nulls_first: key.nulls_first }
}

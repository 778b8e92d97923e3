//! `ORDER BY`.

use datafusion::logical_expr::SortExpr;

use super::aggregates::options_of;
use super::level::{Clause, Level};
use super::scope::Scope;
use super::{Binder, Bound};
use crate::aggregates::OrderKey;
use crate::plan::{Rel, ordering};
use crate::syntax::ast::{self, Expr, Kind};
use crate::value::Value;
use crate::value::compare::order_key;
use crate::{Fault, Result};

impl<'a> Binder<'a> {
    /// The `ORDER BY` of a query that is no `SELECT`.
    pub(super) fn sorted(&mut self, bound: Bound, order: &'a [ast::OrderKey]) -> Result<Bound> {
        let level = Level::new(bound.rel.clone(), Scope::of_columns(None, bound.columns.clone()), Clause::Where);
        self.within(level, |binder| {
            let keys = binder.order(order, &bound.columns, &[])?;
            let rel = binder.prepare(bound.rel, keys.iter().map(|key| &key.expr))?;
            Ok(Bound { rel: binder.sort(rel, keys)?, columns: bound.columns })
        })
    }

    pub(super) fn sort(&mut self, rel: Rel, keys: Vec<SortExpr>) -> Result<Rel> {
        let mut keys: Vec<SortExpr> = keys.into_iter().filter(|key| key.expr.as_literal().is_none()).collect();
        if keys.is_empty() {
            return Ok(rel);
        }
        keys.extend(ordering::item_positions(&rel));
        let values = keys.iter().map(|key| self.vars.typed(key.expr.clone())).collect::<Result<Vec<_>>>()?;
        let (rel, vars) = self.vars.columns_for(rel, values)?;
        Ok(rel.sort(keys.iter().zip(vars).map(|(key, var)| key.with_expr(var.expr())).collect()))
    }

    /// `aliases` are the positions of the columns that have one.
    pub(super) fn order(
        &mut self,
        keys: &'a [ast::OrderKey],
        columns: &[(String, Value)],
        aliases: &[usize],
    ) -> Result<Vec<SortExpr>> {
        let mut order = Vec::new();
        for key in keys {
            let values = match &key.expr {
                Some(expr) => self.order_values(expr, columns, aliases)?,
                None => columns.iter().map(|(_, value)| value.clone()).collect(),
            };
            for value in values {
                let value = order_key(value).map_err(|fault| fault.at_any(key.expr.as_ref().map(|expr| expr.place)))?;
                order.push(OrderKey { value, options: options_of(key) }.to_sort());
            }
        }
        Ok(order)
    }

    /// A bare name is first that of a column of the result.
    pub(super) fn order_values(
        &mut self,
        key: &'a Expr,
        columns: &[(String, Value)],
        aliases: &[usize],
    ) -> Result<Vec<Value>> {
        let by_name = key.bare_name().and_then(|name| {
            let is_named = |position: &usize| name.is(&columns[*position].0);
            aliases.iter().copied().rfind(is_named).or_else(|| (0..columns.len()).find(is_named))
        });
        if let Some(position) = by_name.map_or_else(|| ordinal(key, columns.len()), |position| Ok(Some(position)))? {
            let value = &columns[position].1;
            if by_name.is_some()
                && let Some(field) = &value.origin
            {
                self.notes.named.insert(field.name().clone());
            }
            return Ok(vec![value.clone()]);
        } else if matches!(key.kind, Kind::Text(_)) {
            return Err(Fault::invalid("text in single quotes orders nothing")
                .with_hint("a name goes in double quotes")
                .at(key.place));
        }
        self.expand_expr(key)?.iter().map(|item| self.source_value(&item.source)).collect()
    }
}

/// The position that a number stands for, as in `GROUP BY 1`.
pub(super) fn ordinal(key: &Expr, count: usize) -> Result<Option<usize>> {
    let number = match &key.kind {
        Kind::Number(digits) if let Ok(number) = digits.parse::<i64>() => number,
        Kind::Position(number) => *number as i64,
        _ => return Ok(None),
    };
    match usize::try_from(number).ok().filter(|number| (1..=count).contains(number)) {
        Some(number) => Ok(Some(number - 1)),
        None => {
            Err(Fault::no_column(number, format!("there is no column {number}: the result has {count}")).at(key.place))
        }
    }
}

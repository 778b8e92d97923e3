//! A `SELECT`, clause by clause.

use std::collections::HashSet;

use datafusion::logical_expr::{Expr as PlanExpr, SortExpr, lit};

use super::items::{Item, Naming, Source};
use super::level::{Clause, Level, Step};
use super::order::ordinal;
use super::scope::Scope;
use super::{Binder, Bound};
use crate::plan::{Rel, label_of, names_in, replaced};
use crate::syntax::ast::{self, Expr, GroupBy, Kind, Select};
use crate::value::Value;
use crate::value::compare::order_key;
use crate::{Fault, Result, tree};

const MOST_PARTS_TO_REPEAT: usize = 200;

/// The expressions of the clauses that come after `WHERE`.
#[derive(Default)]
struct Clauses {
    columns: Vec<(String, Value)>,
    having: Vec<PlanExpr>,
    qualify: Vec<PlanExpr>,
    distinct_on: Vec<PlanExpr>,
    order: Vec<SortExpr>,
}

impl Clauses {
    fn exprs_mut(&mut self) -> impl Iterator<Item = &mut PlanExpr> {
        let columns = self.columns.iter_mut().map(|(_, value)| &mut value.expr);
        let tests = self.having.iter_mut().chain(&mut self.qualify).chain(&mut self.distinct_on);
        columns.chain(tests).chain(self.order.iter_mut().map(|key| &mut key.expr))
    }
}

impl<'a> Binder<'a> {
    pub(super) fn select(&mut self, select: &'a Select, order: &'a [ast::OrderKey]) -> Result<Bound> {
        let (rel, scope) =
            select.from.as_ref().map_or_else(|| Ok((Rel::one_row(), Scope::default())), |it| self.source(it))?;
        let level = Level { windows: &select.windows, ..Level::new(rel.clone(), scope, Clause::Select) };
        self.within(level, |binder| binder.clauses(rel, select, order))
    }

    fn clauses(&mut self, mut rel: Rel, select: &'a Select, order: &'a [ast::OrderKey]) -> Result<Bound> {
        let mut items = Vec::new();
        for item in &select.items {
            items.extend(self.expand(item)?);
        }
        let aliases = items
            .iter()
            .filter(|item| item.naming == Naming::Alias)
            .map(|item| (item.name.to_lowercase(), item.source.clone()));
        self.level().aliases = aliases.collect();
        if let Some(condition) = &select.filter {
            rel = self.filter(rel, condition)?;
        }
        self.level().input = rel.clone();
        let mut keys = match &select.group {
            Some(GroupBy::Sets { keys, sets }) => self.keys(keys, &mut items, sets.len() > 1)?,
            _ => Vec::new(),
        };

        let mut clauses = Clauses::default();
        let mut aliases = Vec::new();
        self.level().aliases.clear();
        for item in &items {
            let first = clauses.columns.len();
            clauses.columns.extend(self.item(item)?);
            if item.naming == Naming::Alias && clauses.columns.len() == first + 1 {
                aliases.push(first);
                let source = self.for_reuse(item, &clauses.columns[first].1)?;
                self.level().aliases.insert(item.name.to_lowercase(), source);
            }
        }
        if matches!(select.group, Some(GroupBy::All)) {
            keys = self.keys_among(&clauses.columns);
        }
        clauses.having = self.in_clause(Clause::Having, |binder| binder.conditions(select.having.as_ref()))?;
        clauses.qualify = self.in_clause(Clause::Qualify, |binder| binder.conditions(select.qualify.as_ref()))?;
        self.level().clause = Clause::OrderBy;
        for key in &select.distinct_on {
            for value in self.order_values(key, &clauses.columns, &aliases)? {
                clauses.distinct_on.push(order_key(Value { doubt: None, ..value })?.expr);
            }
        }
        clauses.order = self.order(order, &clauses.columns, &aliases)?;

        let has_keys = matches!(select.group, Some(GroupBy::Sets { .. })) || !keys.is_empty();
        if has_keys || select.having.is_some() || self.level().grouping.results().next().is_some() {
            let sets = if let Some(GroupBy::Sets { sets, .. }) = &select.group { Some(&sets[..]) } else { None };
            rel = self.grouped(rel, keys, sets, &mut clauses)?;
        }
        self.result(rel, clauses, select.is_distinct)
    }

    fn result(&mut self, mut rel: Rel, mut clauses: Clauses, is_distinct: bool) -> Result<Bound> {
        rel = self.prepare(rel, &clauses.having)?.filter(std::mem::take(&mut clauses.having));
        if !clauses.qualify.is_empty() {
            // Every window sees the rows that QUALIFY then leaves out.
            let windows = self.level().steps.iter().filter(|step| matches!(step, Step::Window(_)));
            let windows: Vec<PlanExpr> = windows.flat_map(Step::outputs).map(|var| var.expr()).collect();
            rel =
                self.prepare(rel, windows.iter().chain(&clauses.qualify))?.filter(std::mem::take(&mut clauses.qualify));
        }
        let steps = std::mem::take(&mut self.level().steps);
        rel = self.apply(rel, steps)?;
        if !clauses.distinct_on.is_empty() {
            let (rows, arrival) = self.with_arrival(rel)?;
            let (numbered, number) =
                self.vars.number_rows(rows, clauses.distinct_on, [&clauses.order[..], &arrival].concat())?;
            rel = numbered.filter(vec![number.expr().eq(lit(1_u64))]);
        }
        let written: Vec<PlanExpr> = clauses.columns.iter().map(|(_, value)| value.expr.clone()).collect();
        let mut bound = self.with_columns(rel, clauses.columns)?;
        if !clauses.order.is_empty() {
            let selected = written.into_iter().zip(&bound.columns).filter(|(expr, _)| expr.as_literal().is_none());
            let selected: tree::ExprMap<_> = selected.map(|(expr, (_, column))| (expr, column.expr.clone())).collect();
            for key in &mut clauses.order {
                key.expr = replaced(std::mem::take(&mut key.expr), &selected)?;
            }
        }
        if is_distinct {
            let before = bound.rel.clone();
            let (rel, keys) = self.vars.columns_for(bound.rel, bound.columns.iter().map(|(_, value)| value.clone()))?;
            bound.rel = self.distinct(rel, keys)?;
            if let Some(name) = lost(&before, &bound.rel, names_in(clauses.order.iter().map(|key| &key.expr))) {
                let fault = Fault::invalid("after DISTINCT, rows can be ordered only by what is selected");
                return Err(self
                    .at_mention(fault.with_hint("select it too, or use GROUP BY and order by its min or max"), name));
            }
        }
        Ok(Bound { rel: self.sort(bound.rel, clauses.order)?, columns: bound.columns })
    }

    /// The plan with a column for each of these values, other than those that are null.
    pub(super) fn with_columns(&mut self, rel: Rel, mut columns: Vec<(String, Value)>) -> Result<Bound> {
        let is_typed = |value: &&mut Value| !value.ty.is_null();
        let values: Vec<&mut Value> = columns.iter_mut().map(|(_, value)| value).filter(is_typed).collect();
        let (rel, vars) = self.vars.columns_for(rel, values.iter().map(|value| (**value).clone()))?;
        for (value, var) in values.into_iter().zip(vars) {
            value.expr = var.expr();
            value.ty = var.ty;
        }
        Ok(Bound { rel, columns })
    }

    /// An item that is a key is bound here, and once.
    fn keys(&mut self, keys: &'a [Expr], items: &mut [Item<'a>], has_sets: bool) -> Result<Vec<Value>> {
        let mut values = Vec::new();
        for key in keys {
            let scope = &self.level().scope;
            let alias = key.bare_name().filter(|name| matches!(scope.position(None, &name.text), Ok(None)));
            let position = match alias {
                Some(name) => items.iter().rposition(|item| item.naming == Naming::Alias && name.is(&item.name)),
                None => ordinal(key, items.len())?,
            };
            let source = position.map_or(Source::Expr(key, None), |position| items[position].source.clone());
            let mut value = self.in_clause(Clause::GroupBy, |binder| binder.source_value(&source))?;
            if has_sets && position.is_some() && value.constant().is_some() {
                // Even a constant is null in the sets that lack it.
                let definition = self.vars.define("key", value)?;
                value = definition.0.value();
                self.add_step(Step::Define(definition), "a key")?;
            }
            if let Some(item) = position.map(|position| &mut items[position]) {
                if let Source::Expr(Expr { kind: Kind::Path(parts), .. }, _) = item.source
                    && item.naming == Naming::Text
                {
                    item.name = self.path(parts)?.0;
                }
                item.source = Source::Value(value.clone());
            }
            values.push(value);
        }
        self.level().grouping.key_columns =
            Some(names_in(values.iter().map(|key| &key.expr)).map(String::from).collect());
        Ok(values)
    }

    /// What an item's alias stands for. A large expression is worked out once, so that a chain of them does not multiply.
    fn for_reuse(&mut self, item: &Item<'a>, value: &Value) -> Result<Source<'a>> {
        let mut parts = 0;
        let is_large = tree::any_part(&value.expr, &mut |_| {
            parts += 1;
            parts > MOST_PARTS_TO_REPEAT
        });
        if is_large && !value.ty.is_null() {
            let definition = self.vars.define(&item.name, value.clone())?;
            let column = Value { expr: definition.0.expr(), ty: definition.0.ty.clone(), ..value.clone() };
            self.level().steps.push(Step::Define(definition));
            return Ok(Source::Value(column));
        }
        let steps = self.level().steps.iter().filter(|step| matches!(step, Step::Define(_)));
        let defined: HashSet<&str> = steps.flat_map(Step::outputs).map(|var| &*var.name).collect();
        let uses_defined = !defined.is_empty() && names_in([&value.expr]).any(|name| defined.contains(name));
        Ok(if uses_defined { Source::Value(value.clone()) } else { item.source.clone() })
    }

    /// For `GROUP BY ALL`.
    fn keys_among(&mut self, columns: &[(String, Value)]) -> Vec<Value> {
        let level = self.level();
        let mut later: HashSet<&str> = level.grouping.results().collect();
        for step in &level.steps {
            if matches!(step, Step::Window(_)) || step.inputs().iter().any(|name| later.contains(name)) {
                later.extend(step.outputs().iter().map(|var| &*var.name));
            }
        }
        let is_key =
            |value: &&Value| value.constant().is_none() && !names_in([&value.expr]).any(|name| later.contains(name));
        let keys: Vec<Value> = columns.iter().map(|(_, value)| value).filter(is_key).cloned().collect();
        level.grouping.key_columns = Some(names_in(keys.iter().map(|key| &key.expr)).map(String::from).collect());
        keys
    }

    pub(super) fn item(&mut self, item: &Item<'a>) -> Result<Vec<(String, Value)>> {
        let name = item.name.clone();
        match &item.source {
            Source::Expr(Expr { kind: Kind::Path(parts), .. }, None) if item.naming == Naming::Text => {
                Ok(vec![self.path(parts)?])
            }
            Source::Expr(Expr { kind: Kind::Call(call), place, .. }, None)
                if ["unnest", "unlist"].contains(&call.name.as_str()) =>
            {
                let columns = self.unnest(call).map_err(|fault| fault.at(*place))?;
                Ok(columns.into_iter().map(|(field, value)| (field.unwrap_or_else(|| name.clone()), value)).collect())
            }
            source => Ok(vec![(name, self.source_value(source)?)]),
        }
    }

    fn grouped(
        &mut self,
        rel: Rel,
        keys: Vec<Value>,
        sets: Option<&[Vec<usize>]>,
        clauses: &mut Clauses,
    ) -> Result<Rel> {
        let (grouped, replacements) = self.group(rel.clone(), keys, sets)?;
        for expr in clauses.exprs_mut() {
            *expr = replaced(std::mem::take(expr), &replacements)?;
        }
        // An alias that nothing has used is not worked out.
        let needed = self.level().take_steps_for(clauses.exprs_mut().map(|expr| &*expr));
        let steps = &mut self.level().steps;
        *steps = needed;
        steps.iter_mut().try_for_each(|step| step.replace(&replacements))?;
        let exprs = clauses.exprs_mut().map(|expr| &*expr);
        let names: Vec<String> = names_in(exprs).chain(steps.iter().flat_map(Step::inputs)).map(String::from).collect();
        self.check_grouped(&rel, &grouped, names.iter().map(String::as_str)).map(|()| grouped)
    }

    pub(super) fn check_grouped<'n>(
        &mut self,
        rows: &Rel,
        groups: &Rel,
        names: impl Iterator<Item = &'n str>,
    ) -> Result<()> {
        let Some(name) = lost(rows, groups, names) else { return Ok(()) };
        let is_it =
            |entry: &&super::scope::Entry| entry.value.expr.try_as_col().is_some_and(|column| column.name == name);
        let shown =
            self.level().scope.entries().iter().find(is_it).map_or(label_of(name), |entry| &entry.name).to_owned();
        let fault = Fault::invalid(format!("the column `{shown}` is neither in GROUP BY nor in an aggregate"));
        Err(self.at_mention(fault.with_hint(format!("write GROUP BY ALL, or any_value({shown})")), name))
    }

    fn at_mention(&mut self, fault: Fault, name: &str) -> Fault {
        fault.at_any(self.level().mentions.get(name).copied())
    }
}

/// The first of these columns that the rows had, and their groups have not.
fn lost<'n>(rows: &Rel, groups: &Rel, mut names: impl Iterator<Item = &'n str>) -> Option<&'n str> {
    let [had, kept] = [rows, groups].map(|rel| rel.columns().iter().map(|var| &*var.name).collect::<HashSet<_>>());
    names.find(|name| had.contains(name) && !kept.contains(name))
}

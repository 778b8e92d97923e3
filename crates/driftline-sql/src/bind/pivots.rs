//! `PIVOT`, which makes a column of each value, and `UNPIVOT`, which makes a row of each column.

use std::collections::HashSet;

use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator;

use super::items::{Naming, Source};
use super::level::{Clause, Level};
use super::scope::{Entry, Rows, Scope, Visibility};
use super::{Binder, Bound};
use crate::functions::nested;
use crate::plan::{Node, Rel, names_in, replaced};
use crate::syntax::ast::{self, Item, Kind, Pivot, PivotKey, PivotValues, Unpivot};
use crate::value::Value;
use crate::value::cast::cast;
use crate::value::compare::compare;
use crate::value::conditions::{all, is_present, not};
use crate::value::types::{INTEGER, TEXT};
use crate::{Fault, Result};

const MOST_COLUMNS: usize = 10_000;

/// A name for a result's column, and the tests that its rows pass.
type Case = (String, Vec<Value>);

impl<'a> Binder<'a> {
    pub(super) fn pivot(&mut self, pivot: &'a Pivot) -> Result<Bound> {
        let (rel, scope) = self.with_own_columns(&pivot.source)?;
        self.within(Level::new(rel.clone(), scope, Clause::Select), |binder| {
            let mut cases: Vec<Case> = vec![(String::new(), Vec::new())];
            for key in &pivot.on {
                let own = binder.in_clause(Clause::GroupBy, |binder| binder.cases(key))?;
                if cases.len() * own.len() * pivot.using.len().max(1) > MOST_COLUMNS {
                    return Err(Fault::past_limit(
                        MOST_COLUMNS,
                        format!("the pivot would have more than the limit of {MOST_COLUMNS} columns"),
                    )
                    .with_hint("list the values that are wanted, as in ON month IN (1, 2, 3)"));
                }
                let with =
                    |(name, tests): &Case, (more, test): &Case| (joined(name, more), [&tests[..], test].concat());
                cases = cases.iter().flat_map(|case| own.iter().map(move |more| with(case, more))).collect();
            }
            let measures = binder.measures(&pivot.using, &cases)?;
            let mut columns = binder.pivot_groups(pivot.group.as_deref())?;
            let keys = columns.iter().map(|(_, key)| key.clone()).collect();
            columns.extend(measures);
            let (grouped, replacements) = binder.group(rel.clone(), keys, None)?;
            for (_, value) in &mut columns {
                value.expr = replaced(std::mem::take(&mut value.expr), &replacements)?;
            }
            binder.check_grouped(&rel, &grouped, names_in(columns.iter().map(|(_, value)| &value.expr)))?;
            let grouped = binder.prepare(grouped, columns.iter().map(|(_, value)| &value.expr))?;
            binder.with_columns(grouped, columns)
        })
    }

    /// A column that is selected twice becomes two, since one may be pivoted and the other kept.
    fn with_own_columns(&mut self, source: &'a ast::Source) -> Result<Rows> {
        let (rel, scope) = self.source(source)?;
        let mut entries = scope.into_entries();
        let mut seen = HashSet::new();
        let mut copies = Vec::new();
        for entry in entries.iter_mut().filter(|entry| entry.visibility == Visibility::Shown) {
            if entry.value.expr.try_as_col().is_some_and(|column| !seen.insert(column.clone())) {
                let copy = self.vars.define(&entry.name, entry.value.clone())?;
                entry.value.expr = copy.0.expr();
                copies.push(copy);
            }
        }
        Ok((rel.extend(copies), Scope::new(entries)))
    }

    fn cases(&mut self, key: &'a PivotKey) -> Result<Vec<Case>> {
        let value = self.expr(&key.expr)?;
        let candidates = match &key.values {
            PivotValues::Listed(items) => items.iter().map(|item| self.listed_value(item)).collect::<Result<_>>()?,
            PivotValues::Query(query) => {
                let query = self.statement(query)?;
                self.values_of_query(query)?
            }
            PivotValues::Found => {
                let rows = self.level().input.clone();
                let steps = self.level().steps.clone();
                let rows = self.apply(rows, steps)?.filter(vec![is_present(value.clone()).expr]);
                let (rows, keys) = self.vars.columns_for(rows, [value.clone()])?;
                let rel = self.distinct(rows, keys.clone())?.limit(0, Some(MOST_COLUMNS + 1));
                let mut found = self.values_of_query(Bound { rel, columns: vec![(String::new(), keys[0].value())] })?;
                // As in DuckDB, they are in the order of their names.
                found.sort_by(|(a, _), (b, _)| a.cmp(b));
                found
            }
        };
        let case =
            |(name, candidate)| Ok((name, vec![not(compare(value.clone(), Operator::IsDistinctFrom, candidate)?)]));
        candidates.into_iter().map(case).collect()
    }

    fn values_of_query(&mut self, query: Bound) -> Result<Vec<(String, Value)>> {
        let values = self.ask(query, "the values of a pivot")?.column(0);
        let named = |row: usize| {
            let value = Value::literal(ScalarValue::try_from_array(values, row)?);
            Ok((name_of(&value)?, value))
        };
        (0..values.len()).map(named).collect()
    }

    /// A bare word is text here.
    fn listed_value(&mut self, item: &'a Item) -> Result<(String, Value)> {
        let value = match item.expr.bare_name() {
            Some(word) => Value::literal(word.text.as_str()),
            None => self.constant(&item.expr, "a value of a pivot")?,
        };
        Ok((item.alias.as_ref().map_or_else(|| name_of(&value), |alias| Ok(alias.text.clone()))?, value))
    }

    fn measures(&mut self, using: &'a [Item], cases: &[Case]) -> Result<Vec<(String, Value)>> {
        let mut items = Vec::new();
        for item in using {
            items.extend(self.expand(item)?);
        }
        let mut columns = Vec::new();
        for (name, tests) in cases {
            self.level().grouping.filter = (!tests.is_empty()).then(|| all(tests.clone()));
            if items.is_empty() {
                let count = self.filtered_count()?;
                columns.push((if name.is_empty() { "count(*)".into() } else { name.clone() }, count));
            }
            for item in &items {
                let has_own_name = item.naming == Naming::Alias || items.len() > 1 || tests.is_empty();
                columns.push((
                    if has_own_name { joined(name, &item.name) } else { name.clone() },
                    self.source_value(&item.source)?,
                ));
            }
        }
        if cases.is_empty() {
            // Their columns are no keys, though no value has a column.
            items.iter().try_for_each(|item| self.source_value(&item.source).map(drop))?;
        }
        Ok(columns)
    }

    /// Unless they are listed, they are all the columns that the pivot does not name.
    fn pivot_groups(&mut self, listed: Option<&'a [Item]>) -> Result<Vec<(String, Value)>> {
        let Some(listed) = listed else {
            let level = self.level();
            let is_unnamed = |value: &Value| !names_in([&value.expr]).any(|name| level.mentions.contains_key(name));
            let unnamed = level.scope.shown().filter(|entry| is_unnamed(&entry.value));
            return Ok(unnamed.map(|entry| (entry.name.clone(), entry.value.clone())).collect());
        };
        let mut columns = Vec::new();
        for item in listed {
            for item in self.expand(item)? {
                columns.extend(self.in_clause(Clause::GroupBy, |binder| binder.item(&item))?);
            }
        }
        Ok(columns)
    }

    pub(super) fn unpivot(&mut self, unpivot: &'a Unpivot) -> Result<Bound> {
        let (rel, scope) = self.with_own_columns(&unpivot.source)?;
        self.within(Level::new(rel.clone(), scope, Clause::From), |binder| {
            let mut entries = Vec::new();
            for item in &unpivot.on {
                entries.extend(binder.unpivoted(item, unpivot.values.len())?);
            }
            let values = || entries.iter().flat_map(|(_, values)| values);
            let taken: HashSet<&str> = names_in(values().map(|value| &value.expr)).collect();
            let untyped: HashSet<&str> =
                values().flat_map(|value| &value.origin).map(|field| field.name().as_str()).collect();
            let is_kept = |value: &Value| match &value.origin {
                Some(field) if value.ty.is_null() => !untyped.contains(field.name().as_str()),
                _ => !names_in([&value.expr]).any(|name| taken.contains(name)),
            };
            let kept = binder.level().scope.shown().filter(|entry| is_kept(&entry.value));
            let kept: Vec<_> = kept.map(|entry| (entry.name.clone(), entry.value.clone())).collect();

            let names = entries.iter().map(|(name, _)| Value::literal(name.as_str())).collect();
            let mut lists = vec![(unpivot.name.clone(), names)];
            let values_at = |position: usize| entries.iter().map(|(_, values)| values[position].clone()).collect();
            lists.extend(unpivot.values.iter().enumerate().map(|(position, name)| (name.clone(), values_at(position))));
            let rel = binder.prepare(rel, values().map(|value| &value.expr))?;
            let Bound { rel, columns } = binder.rows_of_lists(rel, lists)?;
            let present =
                columns[1..].iter().filter(|_| !unpivot.keeps_nulls).map(|(_, value)| is_present(value.clone()).expr);
            Ok(Bound { rel: rel.filter(present.collect()), columns: [kept, columns].concat() })
        })
    }

    /// A name, and a value for each of `count` columns, for each row that the item makes.
    fn unpivoted(&mut self, item: &'a Item, count: usize) -> Result<Vec<Case>> {
        if let Some(parts) = item.expr.arguments_of("row").filter(|parts| parts.len() == count) {
            let mut case: Case = Default::default();
            for part in parts {
                let value = self.expr(&part.value)?;
                case = (joined(&case.0, &self.first_column_in(&value)), [case.1, vec![value]].concat());
            }
            return Ok(vec![(item.alias.as_ref().map_or(case.0, |alias| alias.text.clone()), case.1)]);
        } else if count > 1 {
            return Err(Fault::invalid(format!("there must be {count} columns in brackets here")).at(item.expr.place));
        }
        let mut cases = Vec::new();
        for item in self.expand(item)? {
            let value = match &item.source {
                Source::Expr(expr, _) if let Kind::Text(text) = &expr.kind => {
                    self.path(&[crate::syntax::ast::Name { text: text.clone(), place: expr.place }])?.1
                }
                source => self.source_value(source)?,
            };
            let name = if item.naming == Naming::Text { self.first_column_in(&value) } else { item.header() };
            cases.push((name, vec![value]));
        }
        Ok(cases)
    }

    fn first_column_in(&mut self, value: &Value) -> String {
        let names: HashSet<&str> = names_in([&value.expr]).collect();
        let is_it = |other: &Value| match value.ty.is_null() {
            true => other.origin.is_some() && other.origin == value.origin,
            false => other.expr.try_as_col().is_some_and(|column| names.contains(column.name.as_str())),
        };
        self.level().scope.entries().iter().find(|entry| is_it(&entry.value)).map(Entry::header).unwrap_or_default()
    }

    /// For each row, a row for each position in these lists of values.
    pub(super) fn rows_of_lists(&mut self, input: Rel, lists: Vec<(String, Vec<Value>)>) -> Result<Bound> {
        let mut columns = Vec::new();
        let mut definitions = Vec::new();
        for (name, values) in lists {
            let (item, definition) = self.item_of_list(nested::list(values)?)?;
            columns.push((name, item));
            definitions.push(definition);
        }
        let position = self.vars.fresh("position", INTEGER);
        Ok(Bound { rel: Rel::new(Node::Unnest { input, lists: definitions, position }), columns })
    }
}

fn joined(first: &str, second: &str) -> String {
    if first.is_empty() { second.into() } else { format!("{first}_{second}") }
}

fn name_of(constant: &Value) -> Result<String> {
    Ok(cast(constant.clone(), &TEXT)?.constant_text().unwrap_or("NULL").into())
}

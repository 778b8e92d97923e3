//! The columns that a `*` or a `COLUMNS(…)` stands for.

use std::collections::HashMap;

use arrow::array::AsArray;
use datafusion::common::ScalarValue;
use driftline_core::ErrorCode;
use regex::Regex;

use super::Binder;
use super::scope::{Entry, Visibility};
use crate::functions::nested;
use crate::syntax::ast::{self, Expr, Kind, Name, Star};
use crate::value::Value;
use crate::value::conditions::truth;
use crate::value::types::{TEXT, list_of};
use crate::{Fault, Result};

#[derive(Clone, Debug)]
pub(super) enum Source<'a> {
    Value(Value),
    /// With the column for which any `COLUMNS(…)` in it stands.
    Expr(&'a Expr, Option<Value>),
}

/// Where an item's name comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Naming {
    Text,
    Column,
    Alias,
}

/// One column of a result, before it is bound.
#[derive(Clone, Debug)]
pub(super) struct Item<'a> {
    pub name: String,
    pub naming: Naming,
    pub source: Source<'a>,
}

impl Item<'_> {
    pub(super) fn header(&self) -> String {
        match &self.source {
            Source::Value(value) | Source::Expr(_, Some(value)) => super::scope::header_of(&self.name, value),
            Source::Expr(..) => self.name.clone(),
        }
    }
}

/// The first `COLUMNS(…)` in an expression.
#[recursive::recursive]
fn columns_in(expr: &Expr) -> Option<&Expr> {
    match &expr.kind {
        Kind::Columns(choice) => Some(choice),
        Kind::Unpacked(_) => None,
        _ => expr.children().into_iter().find_map(columns_in),
    }
}

/// The star, if it is one or a test of its names such as `* LIKE '%_id'`.
fn star_in(expr: &Expr) -> Option<&Star> {
    match &expr.kind {
        Kind::Star(star) => Some(star),
        Kind::Call(call) if ["like", "ilike", "similar to", "glob", "not"].contains(&call.name.as_str()) => {
            star_in(&call.arguments.first()?.value)
        }
        _ => None,
    }
}

impl<'a> Binder<'a> {
    pub(super) fn expand(&mut self, item: &'a ast::Item) -> Result<Vec<Item<'a>>> {
        let mut items = self.expand_expr(&item.expr)?;
        let choice = columns_in(&item.expr);
        if star_in(&item.expr).is_none() && choice.is_none() {
            items[0].name.clone_from(&item.text);
        }
        let Some(alias) = &item.alias else { return Ok(items) };
        let pattern = match choice.map(|choice| &choice.kind) {
            Some(Kind::Text(pattern)) => Some(regex(pattern)?),
            _ => None,
        };
        for each in &mut items {
            let header = each.header();
            let groups =
                pattern.as_ref().and_then(|pattern| pattern.captures(&header).or_else(|| pattern.captures(&each.name)));
            let mut name = alias.text.clone();
            for (number, group) in groups.iter().flat_map(|groups| groups.iter().enumerate().skip(1)) {
                name = name.replace(&format!("\\{number}"), group.map_or("", |group| group.as_str()));
            }
            each.name = if choice.is_some() { name.replace("\\0", &each.name) } else { name };
            each.naming = Naming::Alias;
        }
        Ok(items)
    }

    /// The expression once for each column that it stands for, with that column's name, or else just once.
    pub(super) fn expand_expr(&mut self, expr: &'a Expr) -> Result<Vec<Item<'a>>> {
        let expanded = match columns_in(expr) {
            _ if star_in(expr).is_some() => self.chosen(expr),
            Some(choice) if matches!(expr.kind, Kind::Columns(_)) => self.chosen(choice),
            Some(choice) => self.each_chosen(expr, choice),
            None => Ok(vec![Item {
                name: String::new(),
                naming: Naming::Text,
                source: Source::Expr(expr, self.starred.clone()),
            }]),
        };
        expanded.map_err(|fault| fault.at(expr.place))
    }

    fn each_chosen(&mut self, expr: &'a Expr, choice: &'a Expr) -> Result<Vec<Item<'a>>> {
        let mut items = self.chosen(choice)?;
        let mut waiting = vec![expr];
        while let Some(part) = waiting.pop() {
            match &part.kind {
                Kind::Columns(other)
                    if !self.chosen(other)?.iter().map(|it| &it.name).eq(items.iter().map(|it| &it.name)) =>
                {
                    return Err(Fault::invalid("each COLUMNS(…) in one expression must stand for the same columns"));
                }
                Kind::Columns(_) | Kind::Unpacked(_) => {}
                _ => waiting.extend(part.children()),
            }
        }
        for item in &mut items {
            item.source = Source::Expr(expr, Some(self.source_value(&item.source)?));
        }
        Ok(items)
    }

    fn chosen(&mut self, choice: &'a Expr) -> Result<Vec<Item<'a>>> {
        let mut items = match star_in(choice) {
            Some(star) => self.star(star)?,
            None => self.level().scope.shown().map(item_of).collect(),
        };
        match &choice.kind {
            Kind::Star(_) => {}
            Kind::Call(_) if star_in(choice).is_some() => {
                keep_matching(&mut items, |name| is_true(self.test_of_name(choice, name)?))?
            }
            Kind::Lambda { parameters, body } => keep_matching(&mut items, |name| {
                self.locals.push((parameters[0].text.clone(), Value::literal(name)));
                let test = self.expr(body);
                self.locals.pop();
                is_true(test?)
            })?,
            _ => return self.by_names(choice, items),
        }
        self.some(items)
    }

    fn some(&mut self, items: Vec<Item<'a>>) -> Result<Vec<Item<'a>>> {
        match items.is_empty() {
            true if self.level().scope.entries().is_empty() && self.level().input.is_one_row() => {
                Err(Fault::invalid("there is no table whose columns this could stand for").with_hint("add a FROM"))
            }
            true if !self.level().scope.entries().is_empty() && self.level().scope.shown().next().is_some() => {
                Err(Fault::new(ErrorCode::ColumnNotFound, "this stands for no column")
                    .with_hint("DESCRIBE shows a table's columns"))
            }
            _ => Ok(items),
        }
    }

    fn test_of_name(&mut self, test: &'a Expr, name: &str) -> Result<Value> {
        let Kind::Call(call) = &test.kind else { return Ok(Value::literal(name)) };
        let mut arguments = vec![self.test_of_name(&call.arguments[0].value, name)?];
        for argument in &call.arguments[1..] {
            arguments.push(self.expr(&argument.value)?);
        }
        self.scalar_call(&call.name, &arguments, &[])
    }

    /// By a pattern, or a list of names.
    fn by_names(&mut self, choice: &'a Expr, mut items: Vec<Item<'a>>) -> Result<Vec<Item<'a>>> {
        let value = self.expr(choice)?;
        match (value.constant_text(), value.constant()) {
            (Some(pattern), _) => {
                let pattern = regex(pattern)?;
                keep_matching(&mut items, |name| Ok(pattern.is_match(name)))?;
            }
            (_, Some(ScalarValue::List(lists))) if value.ty == list_of(TEXT) => {
                let names = lists.value(0);
                let names = names
                    .as_string::<i32>()
                    .iter()
                    .flatten()
                    .map(|text| Name { text: text.into(), place: choice.place });
                let mut positions = names.map(|name| self.position_of(&[name])).collect::<Result<Vec<_>>>()?;
                positions.sort_unstable();
                positions.dedup();
                items =
                    positions.into_iter().map(|position| item_of(&self.level().scope.entries()[position])).collect();
            }
            _ => return Err(Fault::invalid("COLUMNS takes *, a pattern in quotes, a list of names or a lambda")),
        }
        self.some(items)
    }

    fn position_of(&mut self, path: &[Name]) -> Result<usize> {
        let table = path.len().checked_sub(2).map(|at| path[at].text.as_str());
        let found = self.level().scope.find(table, &path[path.len() - 1].text)?;
        found.ok_or_else(|| self.no_such_column(path))
    }

    fn star(&mut self, star: &'a Star) -> Result<Vec<Item<'a>>> {
        let entries = self.entries_of(star)?;
        let scope = super::scope::Scope::new(entries);
        let positions_of = |path: &[Name]| {
            let table = path.len().checked_sub(2).map(|at| path[at].text.as_str());
            let name = &path[path.len() - 1];
            let is_meant = |entry: &Entry| name.is(&entry.name) && table.is_none_or(|table| entry.is_of(table));
            // A name that several tables have stands for each of theirs.
            match scope.find(table, &name.text) {
                Ok(None) => Err(self.no_such_column(path)),
                Ok(Some(position)) => Ok(vec![position]),
                Err(_) => Ok((0..scope.entries().len()).filter(|at| is_meant(&scope.entries()[*at])).collect()),
            }
        };
        let is_shown = |(_, entry): &(usize, &Entry)| entry.visibility == Visibility::Shown;
        let mut items: HashMap<usize, Item> =
            scope.entries().iter().enumerate().filter(is_shown).map(|(at, entry)| (at, item_of(entry))).collect();
        for path in &star.excluded {
            positions_of(path)?.into_iter().for_each(|position| drop(items.remove(&position)));
        }
        for (name, expr) in &star.replaced {
            for position in positions_of(std::slice::from_ref(name))? {
                items.entry(position).and_modify(|item| item.source = Source::Expr(expr, None));
            }
        }
        for (path, name) in &star.renamed {
            for position in positions_of(path)? {
                items.entry(position).and_modify(|item| {
                    item.name.clone_from(&name.text);
                    item.naming = Naming::Alias;
                });
            }
        }
        Ok((0..scope.entries().len()).filter_map(|position| items.remove(&position)).collect())
    }

    /// Those of all tables, of one, or of a struct.
    fn entries_of(&mut self, star: &'a Star) -> Result<Vec<Entry>> {
        let Some(holder) = &star.of else { return Ok(self.level().scope.entries().to_vec()) };
        if let Kind::Path(parts) = &holder.kind {
            let own = self.level().scope.entries().iter().filter(|entry| entry.is_of(&parts[parts.len() - 1].text));
            let shown = |entry: &Entry| match entry.visibility {
                Visibility::Qualified => Entry { visibility: Visibility::Shown, ..entry.clone() },
                _ => entry.clone(),
            };
            let own: Vec<Entry> = own.map(shown).collect();
            if !own.is_empty() {
                return Ok(own);
            }
        }
        let value = self.expr(holder)?;
        let fields = nested::fields_of(&value);
        let fields = fields
            .ok_or_else(|| Fault::invalid(format!("{} has no fields for `*` to stand for", value.type_name())))?;
        Ok(super::scope::Scope::of_columns(None, fields).into_entries())
    }
}

/// The test is of the headers, as in DuckDB, unless it tells none of them apart but does some of the names.
fn keep_matching(items: &mut Vec<Item>, mut test: impl FnMut(&str) -> Result<bool>) -> Result<()> {
    let by_header = items.iter().map(|item| test(&item.header())).collect::<Result<Vec<_>>>()?;
    let by_name = items.iter().map(|item| test(&item.name)).collect::<Result<Vec<_>>>()?;
    let tells_apart = |keeps: &[bool]| keeps.contains(&true) && keeps.contains(&false);
    let goes_by_name = !by_header.contains(&true) || (!tells_apart(&by_header) && tells_apart(&by_name));
    let mut keeps = if goes_by_name { by_name } else { by_header }.into_iter();
    items.retain(|_| keeps.next().unwrap_or(false));
    Ok(())
}

fn item_of<'a>(entry: &Entry) -> Item<'a> {
    Item { name: entry.name.clone(), naming: Naming::Column, source: Source::Value(entry.value.clone()) }
}

fn regex(pattern: &str) -> Result<Regex> {
    Regex::new(pattern).map_err(|_| Fault::invalid(format!("`{pattern}` is no regular expression")))
}

fn is_true(test: Value) -> Result<bool> {
    let constant = truth(test)?.constant().map(|truth| *truth == ScalarValue::Boolean(Some(true)));
    constant.ok_or_else(|| Fault::invalid("a test of a column's name can use only that name"))
}

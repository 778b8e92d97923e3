//! What a name in an expression means.

use driftline_contract::{choices_hint, nearest};
use driftline_core::audit::{SOURCE_FILE, SOURCE_NAME};

use super::Binder;
use super::items::Source;
use super::level::{Clause, Level, Step};
use super::scope::{Scope, Visibility};
use crate::functions::{self, borrowed, nested};
use crate::syntax::ast::Name;
use crate::value::Value;
use crate::{Fault, Result};

const MOST_NAMES_LISTED: usize = 30;
/// These are called without brackets.
const NILADIC: [&str; 5] = ["current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"];

type Lookup = fn(&Scope, Option<&str>, &str) -> Result<Option<usize>>;

/// A value, its name in a result, and how many parts of a path lead to it.
type Found = (String, Value, usize);

impl<'a> Binder<'a> {
    /// Gives its name in a result too.
    pub(super) fn path(&mut self, parts: &[Name]) -> Result<(String, Value)> {
        let first = &parts[0];
        let local = self.locals.iter().rev().find(|(name, _)| first.is(name));
        let (mut name, mut value, taken) = match local {
            Some((_, value)) => (first.text.clone(), value.clone(), 1),
            None => self.resolve(parts).map_err(|fault| fault.at(first.place))?,
        };
        for part in &parts[taken..] {
            value = functions::call("field", [value, Value::literal(part.text.as_str())])
                .map_err(|it| it.at(part.place))?;
            name.clone_from(&part.text);
        }
        Ok((name, value))
    }

    fn resolve(&mut self, parts: &[Name]) -> Result<Found> {
        let mut failed_alias = None;
        for depth in (0..self.levels.len()).rev() {
            let column = self.column(depth, parts, Scope::position);
            if matches!(&column, Ok(Some(found)) if self.hides_outer_table(depth, parts, found)) {
                continue;
            }
            if column.as_ref().is_ok_and(Option::is_none) || self.prefers_alias(depth, parts, &column) {
                match self.alias(depth, &parts[0]) {
                    Ok(Some(value)) => return Ok((parts[0].text.clone(), value, 1)),
                    Ok(None) => {}
                    Err(fault) => failed_alias = failed_alias.or(Some(fault)),
                }
            }
            if let Some(found) = column? {
                return Ok(self.mentioned(depth, found, parts[0].place));
            }
        }
        for depth in (0..self.levels.len()).rev() {
            if let Some(found) = self.column(depth, parts, Scope::position_by_spelling)? {
                return Ok(self.mentioned(depth, found, parts[0].place));
            }
        }
        if let Some(fault) = failed_alias {
            return Err(fault);
        }
        self.other_meaning(parts)?.ok_or_else(|| self.no_such_column(parts))
    }

    /// A schema, or a database and a schema, may stand before the table.
    fn column(&self, depth: usize, parts: &[Name], lookup: Lookup) -> Result<Option<Found>> {
        let scope = &self.levels[depth].scope;
        for taken in [2, 1, 3, 4].into_iter().filter(|taken| *taken <= parts.len()) {
            let table = taken.checked_sub(2).map(|at| parts[at].text.as_str());
            if let Some(position) = lookup(scope, table, &parts[taken - 1].text)? {
                let entry = &scope.entries()[position];
                return Ok(Some((entry.name.clone(), entry.value.clone(), taken)));
            }
        }
        Ok(None)
    }

    /// In `x.v`, a column `x` that has no fields gives way to an outer query's table `x`.
    fn hides_outer_table(&self, depth: usize, parts: &[Name], (_, value, taken): &Found) -> bool {
        let [table, column, ..] = parts else { return false };
        let has_column =
            |level: &Level| level.scope.position(Some(&table.text), &column.text).is_ok_and(|it| it.is_some());
        *taken == 1 && !value.ty.is_nested() && !value.is_document() && self.levels[..depth].iter().any(has_column)
    }

    /// After grouping, a column that is no key cannot be meant.
    fn prefers_alias(&self, depth: usize, parts: &[Name], column: &Result<Option<Found>>) -> bool {
        let level = &self.levels[depth];
        let is_late = matches!(level.clause, Clause::Having | Clause::Qualify | Clause::OrderBy);
        let is_no_key = |(_, value, _): &Found| level.grouping.leaves_out(value, level.clause == Clause::Having);
        parts.len() == 1 && is_late && column.as_ref().map_or(true, |column| column.as_ref().is_some_and(is_no_key))
    }

    /// Its expression is bound anew, as if it were written here.
    fn alias(&mut self, depth: usize, name: &Name) -> Result<Option<Value>> {
        let key = name.text.to_lowercase();
        let Some(source) = self.levels[depth].aliases.remove(&key) else { return Ok(None) };
        let inner_levels = self.levels.split_off(depth + 1);
        let locals = std::mem::take(&mut self.locals);
        let steps = self.level().steps.len();
        let value = self.source_value(&source);
        let is_volatile = self.level().steps.iter().skip(steps).any(|step| matches!(step, Step::Define(_)));
        self.level().aliases.insert(key, source);
        self.levels.extend(inner_levels);
        self.locals = locals;
        if is_volatile {
            return Err(Fault::invalid(format!(
                "`{}` has another value each time, so its alias cannot be used here",
                name.text
            ))
            .with_hint("select it in a subquery, and use that subquery's column"));
        }
        value.map(Some)
    }

    pub(super) fn source_value(&mut self, source: &Source<'a>) -> Result<Value> {
        match source {
            Source::Value(value) => Ok(value.clone()),
            Source::Expr(expr, starred) => {
                let before = std::mem::replace(&mut self.starred, starred.clone());
                let value = self.expr(expr);
                self.starred = before;
                value
            }
        }
    }

    fn mentioned(&mut self, depth: usize, found: Found, place: usize) -> Found {
        let value = &found.1;
        self.notes.named.extend(value.origin.as_ref().map(|field| field.name().clone()));
        let level = &mut self.levels[depth];
        if let Some(column) = value.expr.try_as_col() {
            let known = level.mentions.entry(column.name.clone()).or_insert(place);
            if matches!(level.clause, Clause::Select | Clause::Having | Clause::Qualify | Clause::OrderBy) {
                *known = place;
            }
        }
        found
    }

    fn other_meaning(&mut self, parts: &[Name]) -> Result<Option<Found>> {
        let last = &parts[parts.len() - 1];
        if last.is(SOURCE_NAME) {
            let of_file = [&parts[..parts.len() - 1], &[Name { text: SOURCE_FILE.into(), place: last.place }]].concat();
            let Ok((_, path, _)) = self.resolve(&of_file) else { return Ok(None) };
            let name = borrowed::call("substr_index", vec![path, Value::literal("/"), Value::literal(-1_i64)])?;
            return Ok(Some((SOURCE_NAME.into(), name, parts.len())));
        }
        // PostgreSQL counts the columns of VALUES from 1.
        if let Some(number @ 1..) = last.text.strip_prefix("column").and_then(|number| number.parse::<usize>().ok()) {
            let ours = Name { text: format!("col{}", number - 1), place: last.place };
            let found = self.resolve(&[&parts[..parts.len() - 1], &[ours]].concat()).ok();
            return Ok(found
                .filter(|(_, value, _)| value.origin.is_none())
                .map(|(_, value, taken)| (last.text.clone(), value, taken)));
        }
        let [only] = parts else { return Ok(None) };
        if let Some(function) = NILADIC.into_iter().find(|function| only.is(function)) {
            return Ok(Some((only.text.clone(), self.scalar_call(function, &[], &[])?, 1)));
        }
        let row = self.levels.iter().rev().map(|level| level.scope.of_table(&only.text)).find(|row| !row.is_empty());
        let fields = row.map(|row| row.into_iter().map(|entry| (entry.name.clone(), entry.value.clone())).collect());
        fields.map(|fields| Ok((only.text.clone(), nested::record(fields)?, 1))).transpose()
    }

    pub(super) fn no_such_column(&self, parts: &[Name]) -> Fault {
        let entries = || self.levels.iter().rev().flat_map(|level| level.scope.entries());
        let (table, wanted) = match parts {
            [table, column, ..] => (Some(table), column),
            _ => (None, &parts[0]),
        };
        if let Some(table) = table.filter(|table| !entries().any(|entry| entry.is_of(&table.text))) {
            let tables = entries().filter_map(|entry| entry.table.as_deref());
            let hint = match nearest(&table.text, tables.chain(entries().map(|entry| entry.name.as_str()))) {
                Some(known) => format!("did you mean `{known}`?"),
                None => "check the name or alias before the point".into(),
            };
            return Fault::no_column(&wanted.text, format!("there is no column `{}` in `{}`", wanted.text, table.text))
                .with_hint(hint);
        }
        let own = entries().filter(|entry| entry.visibility != Visibility::Hidden || wanted.text.starts_with('_'));
        let own = own.filter(|entry| table.is_none_or(|table| entry.is_of(&table.text)));
        let mut names: Vec<&str> = own.map(|entry| entry.name.as_str()).collect();
        if nearest(&wanted.text, names.iter().copied()).is_none() && names.len() > MOST_NAMES_LISTED {
            names.truncate(MOST_NAMES_LISTED);
            names.push("…");
        }
        let hint =
            if names.is_empty() { "text goes in single quotes".into() } else { choices_hint(&wanted.text, &names) };
        let within = table.map(|table| format!(" in `{}`", table.text)).unwrap_or_default();
        Fault::no_column(&wanted.text, format!("there is no column `{}`{within}", wanted.text))
            .with_hint(hint)
            .at(wanted.place)
    }
}

//! The tables of a `FROM`.

use std::sync::Arc;

use driftline_contract::nearest;
use driftline_core::Opt;

use super::ctes::too_many_names;
use super::scope::{Entry, Rows, Scope, Visibility};
use super::{Binder, Bound, Defined, Missing};
use crate::functions::borrowed;
use crate::plan::{Node, Origin, Rel, Scanned};
use crate::syntax::ast::{Alias, Limit, Name, Source};
use crate::value::Value;
use crate::value::cast::in_own_type;
use crate::{Fault, Result, Table, TableName};

impl Bound {
    pub(super) fn into_rows(self, table: Option<&str>) -> Rows {
        (self.rel, Scope::of_columns(table, self.columns))
    }
}

impl<'a> Binder<'a> {
    #[recursive::recursive]
    pub(super) fn source(&mut self, source: &'a Source) -> Result<Rows> {
        match source {
            Source::Table { parts, is_quoted } => {
                self.table(parts, *is_quoted).map_err(|fault| fault.at(parts[0].place))
            }
            Source::Function { call, place, has_ordinality } => {
                self.table_function(call, *place, *has_ordinality).map_err(|fault| fault.at(*place))
            }
            Source::Query(query) => Ok(self.query(query)?.into_rows(None)),
            Source::Join(join) => self.join(join).map_err(|fault| fault.at(join.place)),
            Source::Pivot(pivot) => Ok(self.pivot(pivot).map_err(|fault| fault.at(pivot.place))?.into_rows(None)),
            Source::Unpivot(unpivot) => {
                Ok(self.unpivot(unpivot).map_err(|fault| fault.at(unpivot.place))?.into_rows(None))
            }
            Source::Aliased(inner, alias) => {
                let (rel, scope) = self.source(inner)?;
                let makes_values = matches!(&**inner, Source::Function { call, .. } if super::table_functions::makes_values(&call.name));
                Ok((rel, aliased(scope, alias, makes_values)?))
            }
            Source::Sample(inner, size) => {
                let (rel, scope) = self.source(inner)?;
                Ok((self.sample(rel, size)?, scope))
            }
        }
    }

    fn table(&mut self, parts: &[Name], is_quoted: bool) -> Result<Rows> {
        let last = &parts[parts.len() - 1];
        let key = last.text.to_lowercase();
        if parts.len() == 1 && !is_quoted {
            if let Some(bound) = self.cte(last)? {
                return Ok(bound.into_rows(Some(&last.text)));
            } else if self.views.contains(&key) {
                return Err(Fault::invalid(format!("the view `{}` would read itself", last.text))
                    .with_hint("give it another name"));
            }
            match self.context.defined.get(&key) {
                Some(Defined::View(query)) => return Ok(self.view(last, query)?.into_rows(Some(&last.text))),
                Some(Defined::Table(_)) => {
                    return self.opened(TableName::of_word(&key), last.place)?.ok_or_else(|| self.no_such_table(parts));
                }
                None => {}
            }
        }
        let name = TableName::Path { parts: parts.iter().map(|part| part.text.clone()).collect(), is_quoted };
        self.opened(name, last.place)?.ok_or_else(|| self.no_such_table(parts))
    }

    /// `None` if the host has no such table.
    pub(super) fn opened(&mut self, name: TableName, place: usize) -> Result<Option<Rows>> {
        let Some(position) = self.context.opened.iter().position(|(known, _)| *known == name) else {
            return self.stop_for(Missing::Table(name, Some(place).filter(|_| !self.is_in_other_text)));
        };
        let Some(table) = &self.context.opened[position].1 else { return Ok(None) };
        self.scan(table, Origin::Opened(position)).map(Some)
    }

    pub(super) fn scan(&mut self, table: &Table, origin: Origin) -> Result<Rows> {
        let name = table.name.as_str();
        let provider = Arc::clone(&table.provider);
        let schema = provider.schema();
        let vars: Vec<_> =
            schema.fields().iter().map(|field| self.vars.fresh(field.name(), field.data_type().clone())).collect();
        let column = |(field, var): (&arrow::datatypes::FieldRef, &crate::plan::Var)| {
            (field.name().clone(), in_own_type(Value::of_field(&var.name, field)))
        };
        let mut columns: Vec<(String, Value)> = schema.fields().iter().zip(&vars).map(column).collect();
        for position in &table.empty_columns {
            columns[*position].1 = Value { origin: Some(Arc::clone(&schema.fields()[*position])), ..Value::null() };
        }
        self.count_operations(vars.len())?;
        let rel = Rel::new(Node::Scan { table: Arc::new(Scanned { name: name.into(), provider, origin }), vars });
        let Bound { rel, columns } = self.with_columns(rel, columns)?;
        let shown = columns.len() - table.hidden_columns;
        let entry = |(position, (column, value))| {
            let visibility = if position < shown { Visibility::Shown } else { Visibility::Hidden };
            Entry { table: Some(name.into()), name: column, value, visibility }
        };
        Ok((rel, Scope::new(columns.into_iter().enumerate().map(entry).collect())))
    }

    fn no_such_table(&self, parts: &[Name]) -> Fault {
        let name = parts.iter().map(|part| part.text.as_str()).collect::<Vec<_>>().join(".");
        let known = self.context.table_names.iter().chain(self.context.defined.keys()).map(String::as_str);
        let hint = match nearest(&name, known.chain(self.cte_names())) {
            Some(known) => format!("did you mean `{known}`?"),
            None => {
                let source = Opt::Source.with(format!("{}=PATH", parts[0].text));
                format!("put a path in single quotes, as in from '{name}', or give {source}")
            }
        };
        Fault::no_table(&name, format!("there is no table `{name}`")).with_hint(hint)
    }

    fn sample(&mut self, rel: Rel, size: &'a Limit) -> Result<Rel> {
        let (chance, random) = self.vars.define("random", borrowed::call("random", Vec::new())?)?;
        let rel = rel.extend(vec![(chance.clone(), random)]);
        if size.is_percent {
            let share = self.percentage(&size.count)? / 100.0;
            return Ok(rel.filter(vec![chance.expr().lt(datafusion::logical_expr::lit(share))]));
        }
        let count = self.limit_of(size, &rel)?;
        Ok(rel.sort(vec![chance.expr().sort(true, false)]).limit(0, count))
    }
}

/// The alias of a function that makes values, as in `unnest(tags) AS tag`, is that of its column too.
fn aliased(scope: Scope, alias: &Alias, makes_values: bool) -> Result<Scope> {
    let count = scope.shown().count();
    if let Some(extra) = alias.columns.get(count) {
        return Err(too_many_names(extra, count));
    }
    let takes_its_name = makes_values && count == 1 && alias.columns.is_empty();
    let mut names = if takes_its_name { std::slice::from_ref(&alias.name) } else { &alias.columns }.iter();
    let mut entries = Vec::new();
    for entry in scope.into_entries().into_iter().filter(|entry| entry.visibility != Visibility::Qualified) {
        let mut entry = Entry { table: Some(alias.name.text.clone()), ..entry };
        if entry.visibility == Visibility::Shown
            && let Some(name) = names.next()
        {
            let own = std::mem::replace(&mut entry.name, name.text.clone());
            if takes_its_name {
                entries.push(Entry { name: own, visibility: Visibility::Hidden, ..entry.clone() });
            }
        }
        entries.push(entry);
    }
    // A hidden column gives way to one that has taken its name.
    let shown: std::collections::HashSet<String> = entries
        .iter()
        .filter(|entry| entry.visibility == Visibility::Shown)
        .map(|entry| entry.name.to_lowercase())
        .collect();
    entries.retain(|entry| entry.visibility == Visibility::Shown || !shown.contains(&entry.name.to_lowercase()));
    Ok(Scope::new(entries))
}

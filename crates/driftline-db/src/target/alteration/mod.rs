//! What a change of a live table needs beside its own statements, and what stands in its way. The catalogue is asked
//! only when there is such a change, and a dry run asks too.

mod mysql;
mod postgres;
mod snowflake;

use driftline_core::{Error, Result};
use driftline_ddl::spec::{CatalogueCheck, Obstacles};
use driftline_ddl::{Definition, Table};

use crate::Warehouse;
use crate::warehouse::Texts;

/// A change of one column's type.
#[derive(Clone, Debug)]
pub struct Retyping {
    pub old: Definition,
    pub new: Definition,
    /// A new column takes the old one's place.
    pub is_replaced: bool,
    pub statements: Vec<String>,
}

/// Statements that create or alter a table.
#[derive(Clone, Copy, Debug)]
pub struct Alteration<'a> {
    /// As it will be.
    pub table: &'a Table,
    pub is_new: bool,
    pub statements: &'a [String],
    /// Those of them that change a type.
    pub retypings: &'a [Retyping],
}

impl Alteration<'_> {
    /// Whether [`Self::prepare`] has anything to ask the database.
    pub fn needs_preparing(self) -> bool {
        if self.statements.is_empty() {
            return false;
        }
        match self.table.dialect().spec().ddl().obstacles {
            Obstacles::Dependencies => !self.is_new,
            Obstacles::IndexesAndKeys => !self.retypings.is_empty() || self.table.check_uncertain_limits().is_err(),
            Obstacles::Listed(_) | Obstacles::PoliciesAndTags => !self.retypings.is_empty(),
        }
    }

    /// All the statements that make the change and damage nothing, or its refusal. It changes nothing itself, and must
    /// be called outside a transaction.
    pub async fn prepare(self, warehouse: &dyn Warehouse) -> Result<Vec<String>> {
        if !self.needs_preparing() {
            return Ok(self.statements.to_vec());
        }
        match self.table.dialect().spec().ddl().obstacles {
            Obstacles::Dependencies => return postgres::prepare(warehouse, self).await,
            Obstacles::IndexesAndKeys => mysql::check(warehouse, self).await?,
            Obstacles::PoliciesAndTags => snowflake::check(warehouse, self).await?,
            Obstacles::Listed(checks) => {
                for retyping in self.retypings {
                    let checks = checks(&retyping.old, &retyping.new, retyping.is_replaced);
                    retyping.check_listed(warehouse, self.table, &checks).await?;
                }
            }
        }
        Ok(self.statements.to_vec())
    }
}

impl Retyping {
    fn refusal(&self, table: &Table, why: &str) -> Error {
        table.cannot(&self.old, &self.new, why)
    }

    fn blocked_by(&self, table: &Table, what: &str) -> Error {
        let how = if self.is_replaced { "that takes a new column, and " } else { "" };
        self.refusal(table, &format!("{how}{what} is in the way"))
    }

    async fn check_listed(&self, warehouse: &dyn Warehouse, table: &Table, checks: &[CatalogueCheck]) -> Result<()> {
        for (what, place) in checks {
            let query = about(&format!("select 1 from {place}"), table, &self.old.name);
            if query_if_known(warehouse, &query).await?.is_some_and(|rows| !rows.is_empty()) {
                return Err(self.blocked_by(table, what));
            }
        }
        Ok(())
    }
}

/// `None` where this edition or version of the system has no such catalogue.
async fn query_if_known(warehouse: &dyn Warehouse, query: &str) -> Result<Option<Texts>> {
    let is_absent = |error: &Error| {
        let message = error.to_string();
        let says = |words: &[&str]| words.iter().any(|words| message.contains(words));
        says(&["does not exist", "Unsupported feature", "Invalid object name"]) && !says(&["not authorized"])
    };
    match warehouse.query(query).await {
        Err(error) if is_absent(&error) => Ok(None),
        rows => rows.map(Some),
    }
}

/// The values of a query's first column.
async fn column(warehouse: &dyn Warehouse, query: &str) -> Result<Vec<String>> {
    Ok(warehouse.query_own(query).await?.into_iter().filter_map(|row| row.into_iter().next()?).collect())
}

/// Gives each `$name` in our own SQL its value, in one pass, as a value may hold a `$` too.
fn filled(sql: &str, values: &[(&str, &str)]) -> String {
    let mut pieces = sql.split('$');
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |sql, piece| match values.iter().find(|(name, _)| piece.starts_with(name)) {
        Some((name, value)) => sql + value + &piece[name.len()..],
        None => sql + "$" + piece,
    })
}

/// As [`filled`], with the names of a column, its table and its schema as `$column`, `$name` and `$schema`, and the
/// table's whole name as `$table`. Each is a literal.
fn about(sql: &str, table: &Table, column: &str) -> String {
    let text = |text: &str| table.dialect().text(text);
    let schema = text(table.name.schema().unwrap_or_default());
    let whole = text(&table.name.to_string());
    filled(
        sql,
        &[("column", &text(column)), ("name", &text(table.name.name())), ("schema", &schema), ("table", &whole)],
    )
}

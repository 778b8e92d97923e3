//! A table, a view or a query that has been described.

use std::sync::Arc;

use driftline_core::{Column, Result, Type};
use driftline_ddl::Dialect;

use super::Sessions;
use super::catalogue::bare_default;
use super::connection::Connection;
use super::types::{Described, Field};
use crate::errors::unreadable_table;
use crate::{Listed, Relation, sql};

#[derive(Clone, Debug)]
pub(super) struct OdbcTable {
    pub sessions: Arc<Sessions>,
    pub columns: Vec<Column>,
    pub fields: Vec<Field>,
    pub from: String,
    /// It is a view or a query.
    pub is_derived: bool,
    /// A user's query, which is run as it is where that will do: not every SELECT may stand in brackets.
    pub query: Option<String>,
}

impl OdbcTable {
    pub(super) fn open(sessions: Arc<Sessions>, connection: &Connection, relation: &Relation) -> Result<Self> {
        let table = match relation {
            Relation::Table(listed) => Self::of_table(sessions, connection, listed)?,
            Relation::Query(query) => Self::of_query(sessions, connection, query)?,
        };
        if table.columns.is_empty() {
            return Err(unreadable_table(format!("the catalogue shows no columns of {}", table.from))
                .with_hint("the table was dropped, or this login may not read it"));
        }
        Ok(table)
    }

    fn of_table(sessions: Arc<Sessions>, connection: &Connection, listed: &Listed) -> Result<Self> {
        let Listed { schema, name, is_view, .. } = listed;
        connection.check_no_policy(schema, name)?;
        let from = connection.own_rows(schema, name)?;
        let mut columns = Vec::new();
        let mut fields = Vec::new();
        for entry in connection.columns(schema, name)? {
            let mut column = entry.described.column(connection.dialect);
            column.nullable = entry.nullable;
            column.key = entry.is_key;
            column.comment = entry.comment;
            column.default = entry.default.as_deref().map(bare_default);
            fields.push(field(connection, &entry.described, &column, &entry.described.name));
            columns.push(column);
        }
        Ok(Self { sessions, columns, fields, from, is_derived: *is_view, query: None })
    }

    fn of_query(sessions: Arc<Sessions>, connection: &Connection, query: &str) -> Result<Self> {
        let query = sql::only_select(query, sql::token)?;
        let results = connection.results(query)?;
        let columns: Vec<Column> = results.iter().map(|result| result.column(connection.dialect)).collect();
        let own_names: Vec<String> = results.iter().map(|result| result.name.clone()).collect();
        let distinct_names = sql::distinct_names(own_names.iter().map(String::as_str));
        let has_instants = columns.iter().any(|column| column.ty == Type::TimestampTz);
        // These drivers change some values that are selected bare, and any SELECT may stand in brackets.
        let is_renamed = matches!(connection.dialect, Some(Dialect::Postgres | Dialect::Sqlite))
            || (has_instants && own_names != distinct_names);
        let names = if is_renamed { distinct_names } else { own_names };
        let from = if is_renamed {
            let quoted: Vec<String> = names.iter().map(|name| connection.quote(name)).collect();
            format!("{} driftline_query", sql::with_names(query, &quoted))
        } else {
            format!("({query}\n) driftline_query")
        };
        let fields = (0..results.len()).map(|at| field(connection, &results[at], &columns[at], &names[at])).collect();
        let query = (!is_renamed && !has_instants).then(|| query.into());
        Ok(Self { sessions, columns, fields, from, is_derived: true, query })
    }
}

fn field(connection: &Connection, described: &Described, column: &Column, name: &str) -> Field {
    described.field(column, connection.quote(name), connection.dialect, &connection.locals)
}

//! The columns of tables, from ODBC's catalogue functions, and those of queries.

use driftline_core::Result;
use driftline_ddl::Dialect;
use odbc_api::handles::AsStatementRef;
use odbc_api::sys::SqlDataType;
use odbc_api::{ColumnDescription, DataType, ResultSetMetadata};

use super::buffers;
use super::connection::Connection;
use super::errors::explain;
use super::types::Described;
use crate::errors::invalid_sql;
use crate::postgres::locals::Settings;
use crate::sql::unquote;

/// The schema of a system that has none.
const NO_SCHEMA: &str = "main";

/// A table's column, with all that the catalogue says of it.
#[derive(Debug)]
pub(crate) struct Entry {
    pub described: Described,
    pub nullable: bool,
    pub is_key: bool,
    /// As SQL.
    pub default: Option<String>,
    pub comment: Option<String>,
}

pub(crate) fn text(row: &[Option<String>], at: usize) -> &str {
    row.get(at).and_then(Option::as_deref).unwrap_or_default()
}

impl Connection {
    /// The catalog and the schema by which ODBC knows a schema. MySQL's databases are catalogs.
    pub(super) fn scope<'a>(&'a self, schema: &'a str) -> (&'a str, &'a str) {
        match self.dialect {
            Some(Dialect::Mysql) if schema == "%" && !self.catalog.is_empty() => (&self.catalog, ""),
            Some(Dialect::Mysql) => (schema, ""),
            Some(Dialect::Sqlite) => ("", ""),
            Some(Dialect::Oracle | Dialect::Db2) => ("", schema),
            None if schema == NO_SCHEMA => (&self.catalog, ""),
            _ => (&self.catalog, schema),
        }
    }

    /// The schema of a row of a catalogue function.
    pub(super) fn schema_of<'a>(&self, row: &'a [Option<String>]) -> &'a str {
        let schema = text(row, usize::from(self.dialect != Some(Dialect::Mysql))).trim_end();
        if schema.is_empty() { NO_SCHEMA } else { schema }
    }

    pub(crate) fn qualified(&self, schema: &str, name: &str) -> String {
        match (self.dialect, schema) {
            (None, NO_SCHEMA) => self.quote(name),
            _ => format!("{}.{}", self.quote(schema), self.quote(name)),
        }
    }

    /// Empty if there is no such table.
    pub(crate) fn columns(&self, schema: &str, name: &str) -> Result<Vec<Entry>> {
        // The driver's own queries do not qualify their functions and operators.
        self.under(Settings::Ours, || {
            let mut entries = self.reported_columns(schema, name)?;
            if self.dialect == Some(Dialect::Postgres) {
                self.look_under_domains(&self.qualified(schema, name), &mut entries)?;
            }
            Ok(entries)
        })
    }

    /// The driver names a domain, but it is the type beneath that says how to read it.
    fn look_under_domains(&self, table: &str, entries: &mut [Entry]) -> Result<()> {
        let bases = format!(
            "with recursive under (attname, oid) as (
                 select attname, typbasetype from pg_attribute join pg_type t on t.oid = atttypid
                 where attrelid = to_regclass({}) and typtype = 'd'
                 union all
                 select attname, typbasetype from under join pg_type t using (oid) where typtype = 'd'
             )
             select attname, typname from under join pg_type t using (oid) where typtype <> 'd'",
            Dialect::Postgres.text(table)
        );
        for row in self.query(&bases)? {
            if let Some(entry) = entries.iter_mut().find(|entry| entry.described.name == text(&row, 0)) {
                entry.described.type_name = text(&row, 1).into();
            }
        }
        Ok(())
    }

    fn reported_columns(&self, schema: &str, name: &str) -> Result<Vec<Entry>> {
        let (catalog, scope) = self.scope(schema);
        let mut statement = self.driver.preallocate().map_err(explain)?;
        let rows = self.rows(statement.columns_cursor(catalog, scope, name, "%").map_err(explain)?)?;
        let given = |part| Some(part).filter(|part: &&str| !part.is_empty());
        let key = self.rows(statement.primary_keys_cursor(given(catalog), given(scope), name).map_err(explain)?)?;
        let is_own = |row: &&Vec<_>| text(row, 2) == name && self.schema_of(row) == schema;
        let entry = |row: &Vec<_>| {
            let number = |at| text(row, at).trim().parse::<i64>().unwrap_or(0);
            let size = usize::try_from(number(6)).unwrap_or(0);
            let data_type = DataType::new(SqlDataType(number(4) as i16), size, number(8) as i16);
            let said = |at| Some(text(row, at)).filter(|said| !said.is_empty()).map(String::from);
            Entry {
                described: Described {
                    name: text(row, 3).into(),
                    data_type,
                    type_name: text(row, 5).to_ascii_lowercase(),
                    is_computed: false,
                },
                nullable: text(row, 10) != "0",
                is_key: key.iter().any(|part| text(part, 3) == text(row, 3)),
                default: said(12).filter(|default| !default.eq_ignore_ascii_case("null")).map(|default| {
                    match self.dialect {
                        // This driver takes a literal's quotes off.
                        Some(Dialect::Sqlite) => format!("'{default}'"),
                        _ => default,
                    }
                }),
                comment: said(11),
            }
        };
        Ok(rows.iter().filter(is_own).map(entry).collect())
    }

    /// Has a query described, and does not run it.
    pub(super) fn results(&self, query: &str) -> Result<Vec<Described>> {
        let mut statement = self.driver.prepare(self.sendable(query)?).map_err(explain)?;
        let width = statement.num_result_cols().map_err(explain)?.cast_unsigned();
        if width == 0 {
            return Err(invalid_sql("the query gives no columns").with_hint("a query is one plain SELECT"));
        }
        let describe = |at| {
            let mut found = ColumnDescription::default();
            statement.describe_col(at, &mut found).map_err(explain)?;
            let type_name = buffers::type_name(&statement.as_stmt_ref(), at).to_ascii_lowercase();
            Ok(Described::of_query(String::from_utf16_lossy(&found.name), found.data_type, type_name, self.dialect))
        };
        // psqlODBC looks up the tables that the columns come from.
        self.under(Settings::Ours, || (1..=width).map(describe).collect())
    }
}

/// The value of a constant, which SQL Server puts in brackets and PostgreSQL follows with its type.
pub(super) fn bare_default(mut sql: &str) -> String {
    while let Some(inner) = sql.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')) {
        sql = inner;
    }
    let cast = sql.rfind('\'').map(|at| at + 1).filter(|end| sql[*end..].starts_with("::"));
    let literal = &sql[..cast.unwrap_or(sql.len())];
    unquote(literal.strip_prefix('N').unwrap_or(literal), "'").unwrap_or_else(|| sql.trim().into())
}

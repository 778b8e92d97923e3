//! What the columns of a live table take.

use driftline_core::{Error, ErrorCode, Result};
use driftline_ddl::{Definition, Dialect, TableName};
use rusqlite::{Connection, OptionalExtension, Row};

use super::dependents;
use crate::measure::UNSIZED;
use crate::sqlite::declared::Declared;
use crate::{LiveColumn, LiveTable};

pub(super) struct Found {
    schema: String,
    name: String,
    kind: String,
    columns: Vec<LiveColumn>,
}

pub(super) fn find(connection: &Connection, table: &TableName) -> rusqlite::Result<Option<Found>> {
    // A temporary table hides another of its name.
    const FIND: &str = "select schema, name, type from pragma_table_list(?1)
        where ?2 is null or schema = ?2 collate nocase order by schema <> 'temp'";
    // A primary key with no index of its own is the row's id, for which SQLite turns a null into the next number.
    const COLUMNS: &str = r#"select name, type, "notnull", dflt_value, pk > 0, hidden > 0,
               pk > 0 and not exists (select 1 from pragma_index_list(?1, ?2) where origin = 'pk'),
               (select strict from pragma_table_list(?1) where schema = ?2)
        from pragma_table_xinfo(?1, ?2) where hidden <> 1 order by cid"#;
    let found = connection.query_row(FIND, (table.name(), table.schema()), |row| row.try_into()).optional()?;
    let Some((schema, name, kind)): Option<(String, String, String)> = found else { return Ok(None) };
    let mut columns: Vec<_> =
        connection.prepare(COLUMNS)?.query_map([&name, &schema], column)?.collect::<rusqlite::Result<_>>()?;
    dependents::add(connection, &schema, &name, &mut columns)?;
    Ok(Some(Found { schema, name, kind, columns }))
}

fn column(row: &Row) -> rusqlite::Result<LiveColumn> {
    let name: String = row.get(0)?;
    let sql_type: String = row.get(1)?;
    let not_null: bool = row.get(2)?;
    let default: Option<String> = row.get(3)?;
    let primary_key: bool = row.get(4)?;
    let is_generated: bool = row.get(5)?;
    let is_row_id: bool = row.get(6)?;
    let is_strict: bool = row.get(7)?;
    let declared = Declared::parse(&sql_type);
    let is_unsized = declared == Declared::Numeric;
    let holds = if is_unsized { UNSIZED } else { declared.presumed() };
    let fixed_by = match (is_row_id, is_strict) {
        (true, _) => Some("it is the id of the row"),
        (_, true) => Some("the table is STRICT"),
        _ => None,
    };
    let definition = Definition {
        nullable: !not_null && !is_row_id,
        primary_key,
        is_unsized,
        fills_nulls: is_row_id,
        fixed_by: fixed_by.map(String::from),
        default: default.or_else(|| is_row_id.then(|| "NULL".into())),
        ..Definition::new(name, sql_type, holds)
    };
    Ok(LiveColumn { definition, is_generated, limit: None })
}

pub(super) fn table(asked: &TableName, found: Option<Found>) -> Result<Option<LiveTable>> {
    if asked.schema().is_some_and(|schema| !["main", "temp"].iter().any(|own| schema.eq_ignore_ascii_case(own))) {
        return Err(Error::new(
            ErrorCode::InvalidTarget,
            format!("SQLite has no schemas, so there can be no table {asked}"),
        )
        .with_hint("give the table's name alone, in double quotes if it holds a dot"));
    }
    let Some(Found { schema, name, kind, columns }) = found else { return Ok(None) };
    if !["table", "virtual"].contains(&kind.as_str()) {
        let what = if kind == "view" { "a view" } else { "part of a virtual table" };
        return Err(Error::new(ErrorCode::InvalidTarget, format!("{asked} is {what}"))
            .with_hint("name an ordinary table, or one that does not exist yet"));
    }
    let name = format!("{schema}.{}", Dialect::Sqlite.quote(&name));
    Ok(Some(LiveTable { name: TableName::parse(Dialect::Sqlite, &name)?, columns, is_transactional: true }))
}

/// Whether a table of this name may have an `ON CONFLICT` clause.
pub(super) fn has_conflict_policy(connection: &Connection, name: &str) -> rusqlite::Result<bool> {
    const FIND: &str = "select count(*) > 0 from sqlite_schema
        where type = 'table' and name = ?1 collate nocase and sql like '%conflict%'";
    connection.query_row(FIND, [name], |row| row.get(0))
}

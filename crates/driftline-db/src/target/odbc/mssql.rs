//! What SQL Server's driver does not tell of a table.

use std::ops::RangeInclusive;

use driftline_core::{Result, Type};
use driftline_ddl::{Dialect, TableName};
use xxhash_rust::xxh3::xxh3_64;

use super::describe::CodePages;
use crate::odbc::catalogue::text;
use crate::odbc::connection::Connection;
use crate::{Limit, LiveColumn, LiveTable};

const UTF8: &str = "65001";

pub(super) fn lock_statement(name: &str) -> String {
    let key = xxh3_64(name.as_bytes()).cast_signed();
    format!("exec sp_getapplock 'driftline {key}', 'Exclusive', 'Session', -1")
}

pub(super) fn amend(connection: &Connection, table: &mut LiveTable, code_pages: &mut CodePages) -> Result<()> {
    for column in &mut table.columns {
        let sql_type = &mut column.definition.sql_type;
        let is_unbounded = matches!(column.definition.holds, Type::String(None) | Type::Binary);
        if is_unbounded && sql_type.contains("var") && !sql_type.contains('_') {
            sql_type.push_str("(max)");
        }
        column.is_generated = sql_type.contains("identity") || sql_type == "timestamp";
    }
    add_collations(connection, &table.name, &mut table.columns, code_pages)
}

/// A change of type must repeat a column's collation, and the collation's code page says what a `varchar` takes.
fn add_collations(
    connection: &Connection,
    table: &TableName,
    columns: &mut [LiveColumn],
    code_pages: &mut CodePages,
) -> Result<()> {
    let list = format!(
        "select name, collation_name, type_name(system_type_id), max_length,
                cast(collationproperty(collation_name, 'CodePage') as int)
         from sys.columns where object_id = object_id({}) and collation_name is not null",
        Dialect::Mssql.text(&table.to_string())
    );
    for row in connection.query(&list)? {
        let [name, collation, base_type, bytes, code_page] = [0, 1, 2, 3, 4].map(|at| text(&row, at));
        let Some(column) = columns.iter_mut().find(|column| column.definition.name == name) else { continue };
        column.definition.attributes = format!(" COLLATE {collation}");
        if !["char", "varchar", "text"].contains(&base_type) {
            continue;
        }
        if code_page == UTF8 {
            // The length is -1 for `max`, and for `text` that of a pointer.
            column.definition.most_bytes = bytes.parse().ok().filter(|_| base_type != "text");
            continue;
        }
        if !code_pages.contains_key(code_page) {
            code_pages.insert(code_page.into(), letters(connection, collation)?);
        }
        column.limit = code_pages.get(code_page).cloned().map(Limit::Letters);
    }
    Ok(())
}

/// The server turns any other letter into `?` or a look-alike, without a word. So it is asked which come back the same.
fn letters(connection: &Connection, collation: &str) -> Result<Vec<RangeInclusive<char>>> {
    let digits: Vec<_> = (0..16).map(|digit| format!("({digit})")).collect();
    let runs = format!(
        "with digits (d) as (select d from (values {}) as given (d)),
              units (n) as (select a.d * 4096 + b.d * 256 + c.d * 16 + e.d from digits a, digits b, digits c, digits e),
              kept (n, run) as (
                  select n, n - row_number() over (order by n) from units
                  where unicode(cast(cast(nchar(n) collate {collation} as varchar(4)) as nvarchar(4))) = n
              )
         select min(n), max(n) from kept group by run order by 1",
        digits.join(", ")
    );
    let letter = |row: &[_], at| char::from_u32(text(row, at).parse().ok()?);
    Ok(connection.query(&runs)?.iter().filter_map(|row| Some(letter(row, 0)?..=letter(row, 1)?)).collect())
}

/// Such a trigger may drop rows, and the server counts them all the same.
pub(super) fn has_instead_of_insert(connection: &Connection, table: &TableName) -> Result<bool> {
    let find = format!(
        "select 1 from sys.triggers t join sys.trigger_events e on e.object_id = t.object_id
         where t.parent_id = object_id({}) and t.is_instead_of_trigger = 1 and t.is_disabled = 0
           and e.type_desc = 'INSERT'",
        Dialect::Mssql.text(&table.to_string())
    );
    Ok(!connection.query(&find)?.is_empty())
}

/// The lock keeps other sessions' rows out of the next count.
pub(super) fn count_rows(connection: &Connection, table: &TableName) -> Result<u64> {
    let count = connection.value(&format!("select count_big(*) from {table} with (tablock, holdlock)"))?;
    Ok(count.and_then(|count| count.parse().ok()).unwrap_or(0))
}

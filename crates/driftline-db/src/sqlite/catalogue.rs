//! Tables, views and their columns.

use driftline_core::{Column, Result, Type};
use driftline_ddl::Dialect::Sqlite;
use rusqlite::{Connection, OptionalExtension, Row, Statement};

use super::SCHEMA;
use super::declared::Declared;
use super::errors::explain;
use crate::errors::{invalid_sql, unreadable_table};
use crate::{Listed, sql};

/// Something to select from.
#[derive(Debug)]
pub(super) struct Described {
    pub columns: Vec<Column>,
    /// Each column's name in `from`, quoted.
    pub names: Vec<String>,
    pub from: String,
    /// It is an ordinary table, and no view, query or virtual table.
    pub is_stored: bool,
}

/// SQLite keeps no sizes, and to count a table's pages is to read them.
pub(super) fn tables(connection: &Connection) -> Result<Vec<Listed>> {
    const LIST: &str = r"select name, type = 'view' from pragma_table_list
        where schema = 'main' and type <> 'shadow' and name not like 'sqlite\_%' escape '\' order by name";
    let listed = |row: &Row| Ok(Listed { schema: SCHEMA.into(), name: row.get(0)?, is_view: row.get(1)?, bytes: 0 });
    connection.prepare(LIST).and_then(|mut list| list.query_map([], listed)?.collect()).map_err(explain)
}

pub(super) fn table(connection: &Connection, name: &str) -> Result<Described> {
    // A primary key with no index of its own is the row's id, which can only be an integer.
    const KIND: &str = "select type, strict, not exists (select 1 from pragma_index_list(?1) where origin = 'pk')
        from pragma_table_list(?1) where schema = 'main'";
    // A virtual table's hidden columns (1) are its parameters. Generated columns are 2 and 3.
    const COLUMNS: &str = r#"select name, type, "notnull", dflt_value, pk > 0, hidden > 0
        from pragma_table_xinfo(?1) where hidden <> 1 order by cid"#;
    let found = connection.query_row(KIND, [name], |row| <(String, bool, bool)>::try_from(row)).optional();
    let (kind, is_strict, key_is_row_id) = found
        .map_err(explain)?
        .ok_or_else(|| unreadable_table(format!("there is no table `{name}`")).with_field("table", name))?;
    let from = format!("{SCHEMA}.{}", Sqlite.quote(name));
    let described = |row: &Row| {
        let mut column = column(row.get(0)?, &row.get::<_, String>(1)?);
        column.key = row.get(4)?;
        let is_row_id = column.key && key_is_row_id && kind == "table";
        let is_enforced = is_strict && column.ty != Type::TEXT && !row.get(5)?;
        column.annotations.measured &= !is_row_id && !is_enforced;
        column.nullable = !is_row_id && !row.get(2)?;
        column.default = row.get::<_, Option<String>>(3)?.and_then(bare_default);
        Ok(column)
    };
    let columns: rusqlite::Result<Vec<Column>> = match kind.as_str() {
        // The catalogue makes up types for a view's columns that have none.
        "view" => connection.prepare(&format!("select * from {from}")).map(|select| results(&select)),
        _ => connection.prepare(COLUMNS).and_then(|mut select| select.query_map([name], described)?.collect()),
    };
    let columns = columns.map_err(explain)?;
    Ok(Described {
        names: columns.iter().map(|column| Sqlite.quote(&column.name)).collect(),
        columns,
        from,
        is_stored: kind == "table",
    })
}

pub(super) fn query(connection: &Connection, query: &str) -> Result<Described> {
    let query = sql::only_select(query, sql::token)?;
    let select = connection.prepare(query).map_err(explain)?;
    if !select.readonly() {
        return Err(invalid_sql("the query would write to the database").with_hint("a query is one SELECT"));
    }
    if select.parameter_count() > 0 {
        return Err(invalid_sql("the query has parameters").with_hint("write their values in their place"));
    }
    let names: Vec<_> = sql::distinct_names(select.column_names()).iter().map(|name| Sqlite.quote(name)).collect();
    Ok(Described { columns: results(&select), from: sql::with_names(query, &names), names, is_stored: false })
}

fn results(select: &Statement) -> Vec<Column> {
    select.columns().map(|result| column(result.name().into(), result.decl_type().unwrap_or_default())).collect()
}

fn column(name: String, db_type: &str) -> Column {
    let declared = Declared::parse(db_type);
    let mut column = Column::new(name, declared.presumed());
    column.db_type = (!db_type.is_empty()).then(|| db_type.into());
    // Any value can be text.
    column.annotations.measured = declared != Declared::As(Type::TEXT);
    column
}

fn bare_default(default: String) -> Option<String> {
    let unquoted = sql::unquote(&default, "'").or_else(|| sql::unquote(&default, "\""));
    unquoted.or_else(|| (!default.eq_ignore_ascii_case("null")).then_some(default))
}

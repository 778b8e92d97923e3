//! Tables and their columns, from `information_schema`, and the columns of queries.

use driftline_core::{Column, Result, Type};

use super::connection::{Connection, Server};
use super::errors::{READ_ONLY_TRANSACTION, TABLE_ACCESS_DENIED, code, explain, explain_reading};
use super::sql::{self, qualified, quote};
use super::types::{self, Field, Form};
use crate::Listed;
use crate::errors::{invalid_sql, unreadable_table};
use crate::sql::{distinct_names, only_select};

const LONGEST_NAME: usize = 64;

/// Something to select from.
#[derive(Debug, Default)]
pub(super) struct Described {
    pub columns: Vec<Column>,
    pub fields: Vec<Field>,
    /// Of a table's columns.
    pub charsets: Vec<Option<String>>,
    /// What comes before `select`.
    pub with: String,
    pub from: String,
    /// Whether `from` is a table that holds its own rows.
    pub is_stored: bool,
    pub bytes: u64,
    /// The first column of the primary key, if it is an integer.
    pub split_by: Option<usize>,
    /// The catalogue may have hidden invisible columns from this login.
    pub may_lack_columns: bool,
}

/// A condition on `table_schema`, and its parameters. The catalogue is quick only when it is given a name.
fn scope(database: Option<&str>) -> (&'static str, Vec<&str>) {
    match database {
        Some(name) => ("table_schema = ?", vec![name]),
        None => ("table_schema not in ('information_schema', 'mysql', 'performance_schema', 'sys')", Vec::new()),
    }
}

/// True of a table that holds its own rows, unlike a view, a sequence or a link to other tables.
const IS_STORED: &str = "table_type in ('BASE TABLE', 'SYSTEM VERSIONED')
    and lower(coalesce(engine, '')) not in ('federated', 'mrg_myisam', 'connect', 'spider')";

pub(super) async fn tables(connection: &mut Connection, database: Option<&str>) -> mysql_async::Result<Vec<Listed>> {
    let (scope, params) = scope(database);
    let sql = format!(
        "select table_schema, table_name, not ({IS_STORED}), coalesce(data_length, 0)
         from information_schema.tables where {scope} order by 1, 2"
    );
    let rows = connection.rows(&sql, params).await?;
    Ok(rows.into_iter().map(|(schema, name, is_view, bytes)| Listed { schema, name, is_view, bytes }).collect())
}

/// A table that holds its own rows.
#[derive(Clone, Debug)]
pub(super) struct Stored {
    pub schema: String,
    pub name: String,
    pub engine: String,
    pub has_transactions: bool,
    pub is_partitioned: bool,
    /// The value of [`CREATED`].
    pub created: String,
}

impl Stored {
    pub(super) fn quoted(&self) -> String {
        qualified(&self.schema, &self.name)
    }
}

/// When a table was created, or last rebuilt. In MariaDB, also when it was renamed or altered.
pub(super) const CREATED: &str = "coalesce(cast(create_time as char), '-')";

pub(super) async fn stored(connection: &mut Connection, database: Option<&str>) -> mysql_async::Result<Vec<Stored>> {
    const SAFE: &str = "select engine from information_schema.engines where transactions = 'YES'";
    let safe: Vec<String> = connection.rows(SAFE, ()).await?;
    let (scope, params) = scope(database);
    let sql = format!(
        "select table_schema, table_name, engine, (create_options like '%partitioned%') is true, {CREATED}
         from information_schema.tables where {scope} and {IS_STORED}"
    );
    let entry = |(schema, name, engine, is_partitioned, created): (_, _, Option<String>, _, _)| {
        let has_transactions = engine.as_ref().is_none_or(|engine| safe.contains(engine));
        Stored { schema, name, engine: engine.unwrap_or_default(), has_transactions, is_partitioned, created }
    };
    Ok(connection.rows(&sql, params).await?.into_iter().map(entry).collect())
}

/// Those that hold rows themselves.
pub(super) async fn partitions(connection: &mut Connection, table: &Stored) -> mysql_async::Result<Vec<String>> {
    const PARTITIONS: &str = "select coalesce(subpartition_name, partition_name) from information_schema.partitions
        where table_schema = ? and table_name = ? and partition_name is not null";
    connection.rows(PARTITIONS, (&table.schema, &table.name)).await
}

/// The users' databases.
pub(super) async fn databases(connection: &mut Connection) -> mysql_async::Result<Vec<String>> {
    let scope = scope(None).0.replace("table_schema", "schema_name");
    connection.rows(&format!("select schema_name from information_schema.schemata where {scope}"), ()).await
}

/// A view or a routine.
#[derive(Debug)]
pub(super) struct Derived {
    pub schema: String,
    pub name: String,
    /// Empty if the login may not see it.
    pub definition: String,
}

pub(super) async fn definitions(
    connection: &mut Connection,
    database: Option<&str>,
) -> mysql_async::Result<Vec<Derived>> {
    let (scope, params) = scope(database);
    let views = format!("select table_schema, table_name, view_definition from information_schema.views where {scope}");
    let routines = format!(
        "select routine_schema, routine_name, routine_definition from information_schema.routines where {}",
        scope.replace("table_schema", "routine_schema")
    );
    let mut rows: Vec<(String, String, Option<Vec<u8>>)> = connection.rows(&views, params.clone()).await?;
    rows.extend(connection.rows(&routines, params).await?);
    let text = |sql: Option<Vec<u8>>| String::from_utf8_lossy(&sql.unwrap_or_default()).into();
    Ok(rows.into_iter().map(|(schema, name, sql)| Derived { schema, name, definition: text(sql) }).collect())
}

pub(super) async fn table(connection: &mut Connection, server: &Server, listed: &Listed) -> Result<Described> {
    const COLUMNS: &str = "select column_name, column_type, character_set_name, is_nullable = 'YES', column_default,
        column_comment from information_schema.columns
        where table_schema = ? and table_name = ? order by ordinal_position";
    const KEY: &str = "select column_name from information_schema.statistics
        where table_schema = ? and table_name = ? and index_name = 'PRIMARY' order by seq_in_index";
    type Entry = (String, Vec<u8>, Option<String>, bool, Option<Vec<u8>>, String);

    let from = qualified(&listed.schema, &listed.name);
    let name = (&listed.schema, &listed.name);
    // The catalogue shows only the columns that the login has privileges on, whereas `*` is refused.
    connection.describe(&format!("select * from {from}")).await.map_err(|error| match code(&error) {
        Some(TABLE_ACCESS_DENIED | 1143) => {
            explain(error).with_hint("GRANT SELECT on the whole table, or copy a query of the columns that may be read")
        }
        Some(1146) => explain_reading(error),
        _ => explain(error),
    })?;
    let mut described = Described { is_stored: !listed.is_view, bytes: listed.bytes, ..Described::default() };
    let mut definition = String::new();
    let mut key = Vec::<String>::new();
    if described.is_stored {
        match connection.rows::<(String, Vec<u8>)>(&format!("show create table {from}"), ()).await {
            Ok(rows) => definition.extend(rows.iter().map(|(_, sql)| String::from_utf8_lossy(sql))),
            Err(error) if code(&error) == Some(TABLE_ACCESS_DENIED) => described.may_lack_columns = true,
            Err(error) => return Err(explain_reading(error)),
        }
        key = connection.rows(KEY, name).await.map_err(explain)?;
    }
    let entries: Vec<Entry> = connection.rows(COLUMNS, name).await.map_err(explain)?;
    for (name, db_type, charset, nullable, default, comment) in entries {
        let sql = quote(&name);
        let (mut column, form) = types::column(name, String::from_utf8_lossy(&db_type).into(), charset.as_deref());
        // MariaDB's JSON is text with this check.
        let is_checked = |name: &str| definition.contains(&format!(" CHECK (json_valid({name}))"));
        if column.ty == Type::TEXT && (is_checked(&sql) || is_checked(&sql.replace('`', "\""))) {
            column.ty = Type::Json;
        }
        if form == Form::Integer && key.first() == Some(&column.name) {
            described.split_by = Some(described.columns.len());
        }
        described.charsets.push(charset);
        column.key = key.contains(&column.name);
        column.nullable = nullable;
        column.default = default.and_then(|default| bare_default(String::from_utf8_lossy(&default).into(), server));
        column.comment = (!comment.is_empty()).then_some(comment);
        described.columns.push(column);
        described.fields.push(Field { sql, form });
    }
    if described.columns.is_empty() {
        return Err(unreadable_table(format!("the catalogue shows no columns of {from}"))
            .with_field("table", listed)
            .with_hint("the table was dropped, or is a view that this login may not see into"));
    }
    Ok(Described { from, ..described })
}

/// MySQL gives a constant bare, and MariaDB as SQL.
fn bare_default(default: String, server: &Server) -> Option<String> {
    match server.is_mariadb {
        true if default == "NULL" => None,
        true => sql::unquote(&default).or(Some(default)),
        false => Some(default),
    }
}

/// The query becomes a common table expression, where the server allows nothing but a SELECT without INTO.
pub(super) async fn query(connection: &mut Connection, query: &str) -> Result<Described> {
    let query = only_select(query, sql::token)?;
    let writes = || invalid_sql("the query would write or lock").with_hint("a query is one plain SELECT");
    let refusal = |error| {
        if code(&error) == Some(READ_ONLY_TRANSACTION) { writes() } else { explain(error) }
    };
    let alone = connection.describe(query).await.map_err(refusal)?;
    let results = alone.columns();
    if results.is_empty() {
        return Err(writes());
    }
    if alone.num_params() > 0 {
        return Err(invalid_sql("the query has parameters").with_hint("write their values in their place"));
    }
    let names: Vec<_> = results.iter().map(|result| result.name_str()).collect();
    // A column is named after its expression, which need not be a lawful name.
    let is_lawful = |name: &&str| {
        (1..=LONGEST_NAME).contains(&name.chars().count())
            && !name.ends_with(char::is_whitespace)
            && name.chars().all(|c| ('\u{1}'..='\u{ffff}').contains(&c))
    };
    let aliases = distinct_names(names.iter().map(|name| Some(name.as_ref()).filter(is_lawful).unwrap_or("unnamed")));
    let aliases: Vec<_> = aliases.iter().map(|alias| quote(alias)).collect();
    let with = format!("with driftline_query ({}) as ({query}) ", aliases.join(", "));
    let mut described = Described { with, from: "driftline_query".into(), ..Described::default() };
    let wrapped = connection.describe(&format!("{}select * from {}", described.with, described.from)).await;
    for ((original, result), sql) in results.iter().zip(wrapped.map_err(refusal)?.columns().iter()).zip(aliases) {
        let db_type = types::result_type(result, !original.org_table_ref().is_empty());
        let (column, form) = types::column(original.name_str().into(), db_type, None);
        described.columns.push(column);
        described.fields.push(Field { sql, form });
    }
    Ok(described)
}

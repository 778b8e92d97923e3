//! Small statements and answers that several steps need.

use driftline_core::Result;
use driftline_db::Warehouse;
use driftline_ddl::{Dialect, TableName};

/// Oracle's limit on a list.
pub(crate) const MOST_LISTED: usize = 1000;

/// A value of a query's answer, as a whole number.
pub(crate) fn number(text: Option<&Option<String>>) -> Option<u64> {
    text?.as_ref()?.parse().ok()
}

/// A query that gives a row if the table has one that passes the `WHERE` clause.
pub(crate) fn first_row(table: &TableName, clause: &str) -> String {
    first_row_of(table.dialect(), &format!("{table}{clause}"))
}

/// The same for any `rows` that may follow `FROM`.
pub(crate) fn first_row_of(dialect: Dialect, rows: &str) -> String {
    (dialect.spec().dml().first_row)(rows)
}

/// Keeps a table of Driftline's making writable, as in a database that publishes its changes.
pub(crate) async fn allow_deletes(database: &dyn Warehouse, table: &TableName) -> Result<()> {
    let Some(probe) = table.dialect().spec().dml().allow_deletes else { return Ok(()) };
    let probe = probe(table.parts());
    if !database.query_own(&probe.query).await?.is_empty() {
        database.execute(&probe.statement).await?;
    }
    Ok(())
}

//! A reader's session: its transaction, and what the server has to say of the rows that it gave.

use driftline_core::Result;
use driftline_ddl::Dialect;

use super::connection::Connection;
use crate::Address;
use crate::blocking::at_once;
use crate::mysql::WHOLE_RESULTS;
use crate::postgres::guard::check_touched;

/// A connection in a transaction that is never committed, and whether that sees a single moment.
pub(super) fn begin(address: &Address) -> Result<(Connection, bool)> {
    const ALLOWS_SNAPSHOTS: &str = "select snapshot_isolation_state from sys.databases where database_id = db_id()";
    let connection = Connection::open(address)?;
    if connection.dialect == Some(Dialect::Mysql) {
        connection.execute(WHOLE_RESULTS)?;
    }
    let for_session = match connection.dialect {
        Some(Dialect::Mysql) => Some("set session transaction isolation level repeatable read, read only"),
        Some(Dialect::Sqlite) => Some("pragma query_only = 1"),
        Some(Dialect::Mssql) if connection.value(ALLOWS_SNAPSHOTS)?.as_deref() == Some("1") => {
            Some("set transaction isolation level snapshot")
        }
        _ => None,
    };
    if let Some(statement) = for_session {
        connection.execute(statement)?;
    }
    // A driver with no transactions refuses this.
    let has_transaction = connection.driver.set_autocommit(false).is_ok();
    let for_transaction = match connection.dialect {
        Some(Dialect::Postgres) => Some("set transaction isolation level repeatable read, read only"),
        Some(Dialect::Oracle) => Some("set transaction read only"),
        _ => None,
    };
    if let Some(statement) = for_transaction {
        connection.execute(statement)?;
    }
    if connection.dialect == Some(Dialect::Postgres) {
        connection.open_transaction()?;
    }
    Ok((connection, has_transaction && for_session.or(for_transaction).is_some()))
}

impl Connection {
    /// psqlODBC can be set to end a transaction at its first error, and the snapshot and the settings go with it.
    pub(super) fn is_still_reading(&self) -> bool {
        let pinned = || self.value("select pg_catalog.current_setting('row_security')");
        self.dialect != Some(Dialect::Postgres) || pinned().is_ok_and(|setting| setting.as_deref() == Some("off"))
    }

    /// Does `read`, and fails if the rows that it was given may not be all. `is_open_ended` if a user's SQL chose them.
    pub(super) fn read_whole(&self, is_open_ended: bool, read: impl FnOnce() -> Result<()>) -> Result<()> {
        match self.dialect {
            Some(Dialect::Mysql) => {
                read()?;
                self.warnings()?.check_whole(is_open_ended)
            }
            // The check goes by the locks that are held, so each read gives its own up.
            Some(Dialect::Postgres) => {
                self.execute("savepoint driftline")?;
                let outcome = read().and_then(|()| at_once(check_touched(self)));
                let undone = self.execute("rollback to savepoint driftline; release savepoint driftline");
                outcome.and(undone.map(drop))
            }
            _ => read(),
        }
    }
}

//! What each system needs beside what ODBC has for all.

use driftline_core::Type;
use driftline_ddl::Definition;
use driftline_ddl::spec::OdbcDriver;

use super::describe::Amend;
use super::{mssql, oracle};
use crate::target::mysql;

#[derive(Debug)]
pub(super) struct Driver {
    /// Statements for the start of a session.
    pub setup: &'static [&'static str],
    /// As in PostgreSQL, Driftline's settings last only as long as a transaction.
    pub has_local_settings: bool,
    /// As in MySQL, instants go as the session's local times, and a value that was changed shows only as a warning.
    pub has_zones_and_warnings: bool,
    /// The query that takes a lock for the session, from the database and the lock's name.
    pub lock: Option<fn(&str, &str) -> String>,
    /// What stands for a column's value in an insert.
    pub parameter: fn(&Definition) -> &'static str,
    pub row_count: RowCount,
    pub catalogue: Catalogue,
}

/// How it is known how many rows a table took.
#[derive(Clone, Copy, Debug)]
pub(super) enum RowCount {
    Reported,
    /// A table takes a row or refuses it, and the driver's count may have a trigger's rows in it.
    AllSent,
    /// The same, but for a table with an `INSTEAD OF` trigger, whose rows are counted before and after.
    UnlessInsteadOf,
}

/// Where a table is described from.
#[derive(Clone, Copy, Debug)]
pub(super) enum Catalogue {
    Postgres,
    Mysql,
    /// ODBC's own functions, and then what they do not tell.
    Odbc(Amend),
}

const STANDARD: Driver = Driver {
    setup: &[],
    has_local_settings: false,
    has_zones_and_warnings: false,
    lock: None,
    parameter: |_| "?",
    row_count: RowCount::AllSent,
    catalogue: Catalogue::Odbc(|_, _, _| Ok(())),
};

const POSTGRES: Driver = Driver {
    setup: &[],
    has_local_settings: true,
    has_zones_and_warnings: false,
    // The session may be a pool's, and would keep the lock.
    lock: None,
    // Text would be read by a locale's rules as `money`.
    parameter: |column| if matches!(column.holds, Type::Decimal(..)) { "CAST(? AS NUMERIC)" } else { "?" },
    row_count: RowCount::Reported,
    catalogue: Catalogue::Postgres,
};

const MYSQL: Driver = Driver {
    setup: &[mysql::VARIABLES, mysql::ISOLATION],
    has_local_settings: false,
    has_zones_and_warnings: true,
    lock: Some(mysql::lock_statement),
    // Text would be read as its characters' codes.
    parameter: |column| if column.sql_type.starts_with("bit") { "CAST(? AS UNSIGNED)" } else { "?" },
    row_count: RowCount::Reported,
    catalogue: Catalogue::Mysql,
};

const MSSQL: Driver = Driver {
    setup: &["set xact_abort on", "set dateformat ymd", "set nocount off"],
    lock: Some(|_, name| mssql::lock_statement(name)),
    row_count: RowCount::UnlessInsteadOf,
    catalogue: Catalogue::Odbc(mssql::amend),
    ..STANDARD
};

const ORACLE: Driver = Driver { catalogue: Catalogue::Odbc(oracle::amend), ..STANDARD };

impl Driver {
    pub(super) fn of(kind: OdbcDriver) -> &'static Self {
        match kind {
            OdbcDriver::Standard => &STANDARD,
            OdbcDriver::Postgres => &POSTGRES,
            OdbcDriver::Mysql => &MYSQL,
            OdbcDriver::Mssql => &MSSQL,
            OdbcDriver::Oracle => &ORACLE,
        }
    }
}

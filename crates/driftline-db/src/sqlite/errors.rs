//! SQLite's errors, with their codes and remedies.

use driftline_core::{Error, ErrorCode};
use rusqlite::ErrorCode as Sqlite;

use crate::errors::database_failed;

pub(crate) fn explain(error: rusqlite::Error) -> Error {
    match &error {
        // Its own text quotes the whole statement, so it is not kept as the source.
        rusqlite::Error::SqlInputError { msg, .. } => describe(error.sqlite_error_code(), msg),
        _ => describe(error.sqlite_error_code(), &error.to_string()).with_source(error),
    }
}

fn describe(code: Option<Sqlite>, message: &str) -> Error {
    match code {
        Some(Sqlite::DatabaseBusy | Sqlite::DatabaseLocked | Sqlite::FileLockingProtocolFailed) => {
            database_failed("another program keeps the database locked")
                .with_hint("try again once it has committed; in WAL mode, writers do not hold up readers")
                .transient()
        }
        Some(Sqlite::NotADatabase) => database_failed("the file is not a SQLite database, or is encrypted")
            .with_hint("check the path; an SQL dump must first be loaded with `sqlite3 NEW.db < DUMP`"),
        Some(Sqlite::DatabaseCorrupt) => database_failed(format!("the database is damaged: {message}"))
            .with_hint("restore it from a backup, or save what is left with sqlite3's `.recover`"),
        Some(Sqlite::CannotOpen | Sqlite::PermissionDenied) => Error::new(ErrorCode::AccessDenied, message)
            .with_hint("check the permissions of the file and of its folder"),
        Some(Sqlite::ReadOnly) => database_failed("the database holds an unfinished write that must be rolled back")
            .with_hint("open it once with a program that may write to it, such as sqlite3"),
        Some(Sqlite::SystemIoFailure | Sqlite::DiskFull) => Error::new(ErrorCode::StorageFailed, message),
        _ if ["no such module", "no such function", "no such collation"].iter().any(|it| message.starts_with(it)) => {
            database_failed(message)
                .with_hint("Driftline loads no extensions: leave out the table or column that needs one")
        }
        _ => database_failed(message),
    }
}

//! SQLite's errors, with their remedies.

use driftline_core::Error;
use rusqlite::ErrorCode;

pub(crate) fn explain(error: rusqlite::Error) -> Error {
    let message = match &error {
        // Its own text quotes the whole statement.
        rusqlite::Error::SqlInputError { msg, .. } => msg.clone(),
        other => other.to_string(),
    };
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked | ErrorCode::FileLockingProtocolFailed) => {
            Error::failed("another program keeps the database locked")
                .with_hint("try again once it has committed; in WAL mode, writers do not hold up readers")
                .transient()
        }
        Some(ErrorCode::NotADatabase) => Error::failed("the file is not a SQLite database, or is encrypted")
            .with_hint("check the path; an SQL dump must first be loaded with `sqlite3 NEW.db < DUMP`"),
        Some(ErrorCode::DatabaseCorrupt) => Error::failed(format!("the database is damaged: {message}"))
            .with_hint("restore it from a backup, or save what is left with sqlite3's `.recover`"),
        Some(ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => {
            Error::failed(message).with_hint("check the permissions of the file and of its folder")
        }
        Some(ErrorCode::ReadOnly) => Error::failed("the database holds an unfinished write that must be rolled back")
            .with_hint("open it once with a program that may write to it, such as sqlite3"),
        _ if ["no such module", "no such function", "no such collation"].iter().any(|it| message.starts_with(it)) => {
            Error::failed(message)
                .with_hint("Driftline loads no extensions: leave out the table or column that needs one")
        }
        _ => Error::failed(message),
    }
}

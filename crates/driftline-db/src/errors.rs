//! The errors that every system can have.

use std::fmt::Display;

use driftline_core::{Error, ErrorCode};

/// The address, or a connection setting from anywhere else, is wrong.
pub(crate) fn invalid_address(cause: impl Display) -> Error {
    Error::new(ErrorCode::InvalidAddress, cause)
}

/// A user's query or filter is not one that may be sent.
pub(crate) fn invalid_sql(cause: impl Display) -> Error {
    Error::new(ErrorCode::InvalidSql, cause)
}

pub(crate) fn connection_failed(cause: impl Display) -> Error {
    Error::new(ErrorCode::ConnectionFailed, cause)
}

pub(crate) fn database_failed(cause: impl Display) -> Error {
    Error::new(ErrorCode::DatabaseFailed, cause)
}

pub(crate) fn unreadable_table(cause: impl Display) -> Error {
    Error::new(ErrorCode::UnreadableTable, cause)
}

pub(crate) fn source_changed(cause: impl Display) -> Error {
    Error::new(ErrorCode::SourceChanged, cause)
}

/// The code for a server's error, in PostgreSQL and through ODBC.
pub(crate) fn code_of_sqlstate(state: &str) -> ErrorCode {
    match state {
        "42501" => ErrorCode::AccessDenied,
        _ if state.starts_with("28") => ErrorCode::AccessDenied,
        // No such database, too many connections, a server that stops or starts, no such driver, and a timeout.
        "3D000" | "53300" | "IM002" | "HYT00" => ErrorCode::ConnectionFailed,
        _ if state.starts_with("08") || state.starts_with("57P") => ErrorCode::ConnectionFailed,
        _ => ErrorCode::DatabaseFailed,
    }
}

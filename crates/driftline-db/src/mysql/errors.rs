//! The server's and the driver's errors, with their codes and remedies.

use std::fmt::Display;
use std::io;

use driftline_core::{Error, ErrorCode};
use mysql_async::{DriverError, IoError, ServerError};

use crate::errors::{connection_failed, database_failed, source_changed};

pub(crate) const TABLE_ACCESS_DENIED: u16 = 1142;
pub(crate) const LOCK_WAIT_TIMEOUT: u16 = 1205;
pub(crate) const READ_ONLY_TRANSACTION: u16 = 1792;

const CHANGED: &str = "run the command again once the change is done";
const TLS: &str = "check `ssl-mode`, and that `ssl-ca` names the authority of a certificate made out to this host";

pub(crate) fn code(error: &mysql_async::Error) -> Option<u16> {
    match error {
        mysql_async::Error::Server(error) => Some(error.code),
        _ => None,
    }
}

pub(crate) fn tls_cause(error: &mysql_async::Error) -> Option<&rustls::Error> {
    match error {
        mysql_async::Error::Io(IoError::Io(error)) => error.get_ref()?.downcast_ref(),
        _ => None,
    }
}

/// An error on a connection that had been made.
pub(crate) fn explain(error: mysql_async::Error) -> Error {
    let explained = match &error {
        mysql_async::Error::Server(refusal) => refused(refusal),
        mysql_async::Error::Io(IoError::Io(cause)) => lost(cause),
        mysql_async::Error::Driver(cause @ DriverError::ConnectionClosed) => lost(cause),
        mysql_async::Error::Driver(cause) => database_failed(cause),
        other => database_failed(other),
    };
    caused_by(explained, error)
}

/// An error on the way to a connection.
pub(crate) fn explain_connecting(error: mysql_async::Error) -> Error {
    if let Some(cause) = tls_cause(&error) {
        return connection_failed(format!("TLS failed: {cause}")).with_hint(TLS).with_source(error);
    }
    let explained = match &error {
        mysql_async::Error::Io(IoError::Io(cause)) if cause.kind() == io::ErrorKind::InvalidData => {
            connection_failed("what answers there is not a MySQL server").with_hint("check the port")
        }
        mysql_async::Error::Io(IoError::Io(cause)) => unreachable(cause),
        mysql_async::Error::Io(IoError::Tls(cause)) => connection_failed(format!("TLS cannot be set up: {cause}"))
            .with_hint("`ssl-ca`, `ssl-cert` and `ssl-key` name PEM files, and the key has no passphrase"),
        mysql_async::Error::Driver(DriverError::NoClientSslFlagFromServer) => {
            connection_failed("the server does not offer TLS, which the URL or ~/.my.cnf asks for")
                .with_hint("turn it on there, or set `ssl-mode=DISABLED`")
        }
        mysql_async::Error::Driver(
            cause @ (DriverError::UnknownAuthPlugin { .. } | DriverError::CleartextPluginDisabled),
        ) => Error::new(ErrorCode::AccessDenied, cause)
            .with_hint("use a login with caching_sha2_password or mysql_native_password"),
        _ => return explain(error),
    };
    explained.with_source(error)
}

pub(crate) fn unreachable(cause: impl Display) -> Error {
    connection_failed(format!("the server cannot be reached: {cause}"))
        .with_hint("check the host and the port, and that the server is running and takes connections from here")
        .transient()
}

/// A table that is no longer as the catalogue described it.
pub(crate) fn altered(cause: impl Display) -> Error {
    source_changed(format!("the table was dropped or altered during the copy: {cause}")).with_hint(CHANGED)
}

/// An error in reading what the catalogue had described, so that a missing name is one that has gone since.
pub(crate) fn explain_reading(error: mysql_async::Error) -> Error {
    match &error {
        mysql_async::Error::Server(ServerError { code: 1049 | 1054 | 1146 | 1356, message, .. }) => {
            caused_by(altered(message), error)
        }
        _ => explain(error),
    }
}

/// Many errors share one SQLSTATE, so the server's own number is given too.
fn caused_by(mut error: Error, source: mysql_async::Error) -> Error {
    if let mysql_async::Error::Server(refusal) = &source {
        error = error.with_field("sqlstate", &refusal.state).with_field("error_number", refusal.code);
    }
    error.with_source(source)
}

fn lost(cause: impl Display) -> Error {
    connection_failed(format!("the connection was lost: {cause}"))
        .with_hint("check the network and the server's log, and run the command again")
        .transient()
}

fn refused(ServerError { code, message, .. }: &ServerError) -> Error {
    use ErrorCode::{AccessDenied, ConnectionFailed, DatabaseFailed, NotFound};
    let cause = format!("{message} (error {code})");
    let error = |code: ErrorCode, hint: &str| Error::new(code, &cause).with_hint(hint);
    match *code {
        1045 | 1698 => error(
            AccessDenied,
            "check the user and the password, which comes from the URL, ~/.my.cnf or MYSQL_PWD, and whether the login \
             needs TLS",
        ),
        1049 => error(NotFound, "check the database's name, which ends the URL"),
        1044 => error(AccessDenied, "check the database's name, and GRANT the login privileges on it"),
        1046 => error(DatabaseFailed, "end the URL with a database's name, or write DATABASE.TABLE"),
        TABLE_ACCESS_DENIED | 1143 | 1227 | 1370 => error(AccessDenied, "GRANT the login that privilege"),
        1130 => error(AccessDenied, "create a login for this host"),
        3159 => error(AccessDenied, "set `ssl-mode=REQUIRED`"),
        1040 | 1203 | 1226 => error(ConnectionFailed, "use fewer connections, or raise the server's limit").transient(),
        LOCK_WAIT_TIMEOUT | 1213 => error(DatabaseFailed, "another session holds a lock on the table").transient(),
        // A shutdown, a fault in the network, a KILL, and a session idle for too long.
        1053 | 1152 | 1158..=1161 | 1927 | 4031 => lost(&cause),
        1317 | 1969 | 3024 => {
            error(DatabaseFailed, "the query was stopped on the server, by KILL or a time limit").transient()
        }
        1412 => altered(&cause),
        1038 => error(DatabaseFailed, "raise the server's sort_buffer_size, or sort by fewer long texts"),
        _ => database_failed(&cause),
    }
}

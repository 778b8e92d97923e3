//! The driver's and the server's errors, with their codes and remedies.

use std::error::Error as _;
use std::fmt::Display;
use std::io;
use std::path::Path;

use driftline_core::{Error, ErrorCode};
use tokio_postgres::error::{DbError, ErrorPosition, Severity};

use crate::errors::{code_of_sqlstate, connection_failed, database_failed, invalid_address};

const PASSWORD_HINT: &str = "give the password in the URL, in PGPASSWORD or in ~/.pgpass";
const REACH_HINT: &str = "check the host and the port, and that the server is running and takes connections";
const LOST_HINT: &str = "check the network and the server's log, and run the command again";
const POOL_HINT: &str = "raise its pool size: a copy keeps one connection for its snapshot, and reads through others";
const GRANT_HINT: &str = "have the owner GRANT this user the privilege: reading takes CONNECT, USAGE and SELECT, and \
                          loading takes INSERT, UPDATE and DELETE too, and CREATE for new tables";
const TLS_HINT: &str = "check `sslmode`, that `sslrootcert` holds the authority of the server's certificate, and for \
                        verify-full that the certificate names this host";

/// An error of a connection that was open.
pub(crate) fn explain(error: &tokio_postgres::Error) -> Error {
    match error.as_db_error() {
        Some(refusal) if refusal.message() == "query_wait_timeout" => {
            let error = connection_failed("the pooler had no connection to spare (query_wait_timeout)");
            caused_by(error.with_hint(POOL_HINT), refusal)
        }
        Some(refusal) if !is_lost(error) => refused(refusal),
        Some(refusal) => caused_by(lost(format!(": {}", refusal.message())), refusal),
        None if is_lost(error) => lost(error.source().map_or(String::new(), |cause| format!(": {cause}"))),
        None => database_failed(with_cause(error)),
    }
}

/// As [`explain`], with the line of a user's query on which the server found the fault.
pub(super) fn explain_in_query(error: &tokio_postgres::Error, query: &str) -> Error {
    let explained = explain(error);
    let Some(refusal) = error.as_db_error() else { return explained };
    let Some(ErrorPosition::Original(at)) = refusal.position() else { return explained };
    let line = query.chars().take(*at as usize).filter(|c| *c == '\n').count() + 1;
    let mut located = Error::new(explained.code(), format!("{}, on line {line} of the query", refusal.message()));
    if let Some(hint) = explained.marked_hint() {
        located = located.with_hint(hint);
    }
    caused_by(located, refusal)
}

/// An error on the way to a connection with this host. `passfile_fault` is why the password file was passed over.
pub(super) fn explain_login(error: &tokio_postgres::Error, host: &str, passfile_fault: Option<&str>) -> Error {
    match (error.as_db_error(), io_cause(error)) {
        (Some(refusal), _) => refused(refusal),
        (_, Some(cause)) if is_tls(error) => {
            connection_failed(format!("TLS with {host} failed: {cause}")).with_hint(TLS_HINT)
        }
        (_, Some(cause)) => unreachable(host, cause),
        _ if error.is_closed() => unreachable(host, "it closed the connection"),
        _ if with_cause(error).contains("password missing") => {
            Error::new(ErrorCode::AccessDenied, "the server asks for a password, and none was given")
                .with_hint(passfile_fault.unwrap_or(PASSWORD_HINT))
        }
        _ => Error::new(ErrorCode::AccessDenied, format!("cannot log in to {host}: {}", with_cause(error))),
    }
}

pub(super) fn unreachable(host: &str, cause: impl Display) -> Error {
    connection_failed(format!("cannot connect to {host}: {cause}")).with_hint(REACH_HINT).transient()
}

/// For the file that a TLS option names.
pub(super) fn unreadable_pem(option: &str, path: &Path, cause: impl Display) -> Error {
    invalid_address(format!("{option} {} cannot be read: {cause}", path.display()))
        .with_hint("it must be a PEM file that is not encrypted")
}

pub(crate) fn is_lost(error: &tokio_postgres::Error) -> bool {
    let is_fatal = |refusal: &DbError| matches!(refusal.parsed_severity(), Some(Severity::Fatal | Severity::Panic));
    error.is_closed() || io_cause(error).is_some() || error.as_db_error().is_some_and(is_fatal)
}

pub(super) fn is_tls(error: &tokio_postgres::Error) -> bool {
    io_cause(error).is_some_and(|cause| cause.kind() == io::ErrorKind::InvalidData)
}

/// The five characters of a server's error, as in the manual's table of SQLSTATE codes.
pub(crate) fn state(error: &tokio_postgres::Error) -> &str {
    error.code().map_or("", |code| code.code())
}

fn caused_by(error: Error, refusal: &DbError) -> Error {
    error.with_field("sqlstate", refusal.code().code()).with_source(refusal.clone())
}

fn io_cause(error: &tokio_postgres::Error) -> Option<&io::Error> {
    error.source()?.downcast_ref()
}

fn with_cause(error: &tokio_postgres::Error) -> String {
    error.source().map_or(error.to_string(), |cause| format!("{error}: {cause}"))
}

fn lost(cause: String) -> Error {
    connection_failed(format!("the connection was lost{cause}")).with_hint(LOST_HINT).transient()
}

fn refused(refusal: &DbError) -> Error {
    let state = refusal.code().code();
    let mut error = Error::new(code_of_sqlstate(state), refusal.message());
    if let Some(column) = copied_column(refusal) {
        error = error.followed_by(format!(", in the column `{column}`")).with_column(column);
    }
    if let Some(detail) = refusal.detail() {
        error = error.followed_by(format!(" ({detail})"));
    }
    if let Some(hint) = remedy(refusal) {
        error = error.with_hint(hint);
    }
    // Too many connections, a conflict, a deadlock, a lock's timeout, a server that stops or starts, the network.
    let is_transient = matches!(state, "53300" | "40001" | "40P01" | "55P03" | "57P01" | "57P02" | "57P03")
        || (state.starts_with("08") && state != "08P01");
    caused_by(if is_transient { error.transient() } else { error }, refusal)
}

/// The column at which a `COPY` failed. The context also has a line, which is that of no file.
fn copied_column(refusal: &DbError) -> Option<&str> {
    let (_, rest) = refusal.where_()?.strip_prefix("COPY ")?.split_once(", column ")?;
    rest.split([':', '\n']).next()
}

fn remedy(refusal: &DbError) -> Option<&str> {
    match refusal.code().code() {
        "28P01" => Some("check the user's name and the password, which comes from the URL, PGPASSWORD or ~/.pgpass"),
        "28000" => Some("check the user's name, `sslmode`, and the server's pg_hba.conf"),
        "3D000" => Some("check the database's name, which follows the host in the URL; `psql -l` lists them"),
        "42501" if refusal.routine() == Some("check_enable_rls") => {
            Some("a policy could hide rows: connect as the table's owner, or as a user with BYPASSRLS")
        }
        "42501" => Some(GRANT_HINT),
        state if state.starts_with("23") => Some("correct the rows at their source, or change the table's constraint"),
        "53300" => Some("use fewer connections, or raise the limit of the server or the user"),
        "40001" if refusal.message().contains("recovery") => {
            Some("turn on hot_standby_feedback on the standby, or raise its max_standby_streaming_delay")
        }
        _ => refusal.hint(),
    }
}

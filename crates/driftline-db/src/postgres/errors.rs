//! The driver's and the server's errors, with their remedies.

use std::error::Error as _;
use std::io;

use driftline_core::Error;
use tokio_postgres::error::{DbError, Severity};

pub(crate) const PASSWORD_HINT: &str = "give the password in the URL, in PGPASSWORD or in ~/.pgpass";
pub(crate) const REACH_HINT: &str = "check the host and the port, and that the server is running and takes connections";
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
            Error::failed("the pooler had no connection to spare (query_wait_timeout)").with_hint(POOL_HINT)
        }
        Some(refusal) if !is_lost(error) => refused(refusal),
        Some(refusal) => lost(format!(": {}", refusal.message())),
        None if is_lost(error) => lost(error.source().map_or(String::new(), |cause| format!(": {cause}"))),
        None => Error::failed(with_cause(error)),
    }
}

/// An error on the way to a connection with this host.
pub(crate) fn explain_login(error: &tokio_postgres::Error, host: &str) -> Error {
    match (error.as_db_error(), io_cause(error)) {
        (Some(refusal), _) => refused(refusal),
        (_, Some(cause)) if is_tls(error) => {
            Error::failed(format!("TLS with {host} failed: {cause}")).with_hint(TLS_HINT)
        }
        (_, Some(cause)) => unreachable(host, cause),
        _ if error.is_closed() => unreachable(host, "it closed the connection"),
        _ if with_cause(error).contains("password missing") => {
            Error::failed("the server asks for a password, and none was given").with_hint(PASSWORD_HINT)
        }
        _ => Error::failed(format!("cannot log in to {host}: {}", with_cause(error))),
    }
}

pub(crate) fn unreachable(host: &str, cause: impl std::fmt::Display) -> Error {
    Error::failed(format!("cannot connect to {host}: {cause}")).with_hint(REACH_HINT).transient()
}

pub(crate) fn is_lost(error: &tokio_postgres::Error) -> bool {
    let is_fatal = |refusal: &DbError| matches!(refusal.parsed_severity(), Some(Severity::Fatal | Severity::Panic));
    error.is_closed() || io_cause(error).is_some() || error.as_db_error().is_some_and(is_fatal)
}

pub(crate) fn is_tls(error: &tokio_postgres::Error) -> bool {
    io_cause(error).is_some_and(|cause| cause.kind() == io::ErrorKind::InvalidData)
}

/// The five characters of a server's error, as in the manual's table of SQLSTATE codes.
pub(crate) fn state(error: &tokio_postgres::Error) -> &str {
    error.code().map_or("", |code| code.code())
}

fn io_cause(error: &tokio_postgres::Error) -> Option<&io::Error> {
    error.source()?.downcast_ref()
}

fn with_cause(error: &tokio_postgres::Error) -> String {
    error.source().map_or(error.to_string(), |cause| format!("{error}: {cause}"))
}

fn lost(cause: String) -> Error {
    Error::failed(format!("the connection was lost{cause}")).with_hint(LOST_HINT).transient()
}

fn refused(refusal: &DbError) -> Error {
    let detail = refusal.detail().map_or(String::new(), |detail| format!(" ({detail})"));
    // The context also has a line, which is that of no file.
    let copied = refusal.where_().and_then(|context| context.strip_prefix("COPY ")?.split_once(", column "));
    let column = copied.and_then(|(_, rest)| rest.split([':', '\n']).next());
    let column = column.map_or(String::new(), |column| format!(", in the column `{column}`"));
    let error = Error::failed(format!("{}{column}{detail}", refusal.message()));
    let code = refusal.code().code();
    let hint = match code {
        "28P01" => Some("check the user's name and the password, which comes from the URL, PGPASSWORD or ~/.pgpass"),
        "28000" => Some("check the user's name, `sslmode`, and the server's pg_hba.conf"),
        "3D000" => Some("check the database's name, which follows the host in the URL; `psql -l` lists them"),
        "42501" if refusal.routine() == Some("check_enable_rls") => {
            Some("a policy could hide rows: connect as the table's owner, or as a user with BYPASSRLS")
        }
        "42501" => Some(GRANT_HINT),
        _ if code.starts_with("23") => Some("correct the rows at their source, or change the table's constraint"),
        "53300" => Some("use fewer connections, or raise the limit of the server or the user"),
        "40001" if refusal.message().contains("recovery") => {
            Some("turn on hot_standby_feedback on the standby, or raise its max_standby_streaming_delay")
        }
        _ => refusal.hint(),
    };
    let error = hint.into_iter().fold(error, Error::with_hint);
    // Too many connections, a conflict, a deadlock, a lock's timeout, a server that stops or starts, the network.
    let is_transient = matches!(code, "53300" | "40001" | "40P01" | "55P03" | "57P01" | "57P02" | "57P03")
        || (code.starts_with("08") && code != "08P01");
    if is_transient { error.transient() } else { error }
}

//! The drivers' errors, with their codes and remedies.

use std::cmp::Reverse;

use driftline_core::{Error, ErrorCode};

use crate::address::{HIDDEN, is_secret};
use crate::errors::{code_of_sqlstate, database_failed};

/// To hide a shorter secret wherever it occurs would garble the message.
const SHORTEST_SECRET: usize = 4;

/// The driver's own message, with a remedy by its SQLSTATE.
pub(crate) fn explain(error: odbc_api::Error) -> Error {
    describe(&error, &[]).with_source(error)
}

/// A driver may quote a connection string that it cannot parse. So its secrets are hidden, and no source is kept.
pub(super) fn explain_connecting(error: &odbc_api::Error, attributes: &str) -> Error {
    describe(error, &secrets(attributes))
}

fn describe(error: &odbc_api::Error, secrets: &[&str]) -> Error {
    let odbc_api::Error::Diagnostics { record, .. } = error else {
        return database_failed(hide(&error.to_string(), secrets));
    };
    let state = record.state.as_str();
    let on_one_line = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let written = String::from_utf16_lossy(&record.message);
    let cause = format!("{} (SQLSTATE {state})", on_one_line(&hide(&written, secrets)));
    let error = Error::new(code_of_sqlstate(state), cause).with_field("sqlstate", state);
    // unixODBC and psqlODBC give these faults no SQLSTATE of their own.
    let message = on_one_line(&written);
    let lacks_driver = state == "IM002" || message.contains("Can't open lib");
    let is_login_refused = state.starts_with("28") || message.contains("authentication failed");
    match state {
        _ if lacks_driver => error.with_code(ErrorCode::ConnectionFailed).with_hint(
            "install the database's ODBC driver, and give Driver= its name in odbcinst.ini or the path of its library",
        ),
        _ if is_login_refused => {
            error.with_code(ErrorCode::AccessDenied).with_hint("check Uid and Pwd in the connection string")
        }
        "08001" | "08004" | "HYT00" => {
            error.with_hint("check the host and the port, and that the server is running").transient()
        }
        _ if state.starts_with("08") || state.starts_with("57P") => {
            error.with_hint("the connection was lost: check the network and the server's log").transient()
        }
        "40001" => error.with_hint("another session holds a lock on the table").transient(),
        "42501" if message.contains("row-level security") => {
            error.with_hint("a policy hides some of the table's rows: use its owner's login, or one with BYPASSRLS")
        }
        "42501" => error.with_hint("GRANT the login that privilege"),
        _ => error,
    }
}

/// The longest comes first, as one may be part of another.
fn secrets(attributes: &str) -> Vec<&str> {
    let mut secrets = Vec::new();
    for (at, _) in attributes.match_indices('=') {
        if !is_secret(attributes[..at].rsplit(';').next().unwrap_or_default()) {
            continue;
        }
        let value = attributes[at + 1..].trim_start();
        // In braces it may hold a `;`, at which a driver may split it all the same.
        let whole = match value.strip_prefix('{') {
            Some(braced) => braced.split("};").next(),
            None => value.split(';').next(),
        };
        let whole = whole.unwrap_or_default().trim_end_matches('}');
        secrets.push(whole);
        secrets.extend(whole.split(';'));
    }
    secrets.retain(|secret| secret.len() >= SHORTEST_SECRET);
    secrets.sort_by_key(|secret| Reverse(secret.len()));
    secrets
}

fn hide(message: &str, secrets: &[&str]) -> String {
    secrets.iter().fold(message.into(), |message: String, secret| message.replace(secret, HIDDEN))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_secret_of_a_quoted_connection_string_is_hidden() {
        let attributes = "DSN=crm;Pwd={hush;more};Uid=ann;Token=hush-token";
        let secrets = secrets(attributes);
        assert_eq!(hide(attributes, &secrets), "DSN=crm;Pwd={***};Uid=ann;Token=***");
        assert_eq!(hide("unknown attribute `more}`", &secrets), "unknown attribute `***}`");
    }
}

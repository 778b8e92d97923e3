//! A database as the user names it, with its password kept out of sight.

use std::fmt;

use driftline_core::urls::fill_variables;
use driftline_core::{Error, Result};

use crate::errors::database_failed;

pub(crate) const HIDDEN: &str = "***";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum System {
    Postgres,
    MySql,
    Sqlite,
    Odbc,
    Snowflake,
    Redshift,
}

const PREFIXES: [(&str, System); 8] = [
    ("postgres://", System::Postgres),
    ("postgresql://", System::Postgres),
    ("mysql://", System::MySql),
    ("mariadb://", System::MySql),
    ("snowflake://", System::Snowflake),
    ("redshift://", System::Redshift),
    ("sqlite:", System::Sqlite),
    ("odbc:", System::Odbc),
];

/// `Display` and `Debug` hide its password.
#[derive(Clone)]
pub struct Address {
    pub system: System,
    text: String,
    shown: String,
}

impl Address {
    /// Fills in `${NAME}`. Gives `None` for text that names no database, such as a path.
    pub fn parse(text: &str) -> Result<Option<Self>> {
        if system_of(text).is_none() && !text.starts_with("${") {
            return Ok(None);
        }
        let text = fill_variables(text)?;
        Ok(system_of(&text).map(|system| Self { system, shown: without_password(&text), text }))
    }

    /// All of it, password included.
    pub(crate) fn reveal(&self) -> &str {
        &self.text
    }

    /// A URL for another process, which finds the password as if none had been given. `None` if a secret has a place
    /// among the options.
    pub(crate) fn for_others(&self) -> Option<String> {
        Some(self.shown.replacen(&format!(":{HIDDEN}@"), "@", 1)).filter(|url| !url.contains(HIDDEN))
    }

    /// Another text for a driver, shown as this one is.
    pub(crate) fn respelled(&self, text: String) -> Self {
        Self { text, ..self.clone() }
    }

    /// A failure of this database's.
    pub(crate) fn failed(&self, cause: impl fmt::Display) -> Error {
        database_failed(cause).in_file(self)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown)
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown)
    }
}

/// Any text as it may be shown, in case it is a URL or a connection string.
pub fn without_password(text: &str) -> String {
    match system_of(text) {
        Some(System::Odbc) => hide_attributes(text),
        _ if text.contains("://") => hide_in_url(text),
        _ => text.into(),
    }
}

fn system_of(text: &str) -> Option<System> {
    let starts_with = |prefix: &str| text.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix));
    PREFIXES.iter().find(|(prefix, _)| starts_with(prefix)).map(|(_, system)| *system)
}

pub(crate) fn is_secret(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    ["pwd", "pass", "secret", "token", "key"].iter().any(|word| key.contains(word))
}

/// Works on the text, as a URL that does not parse is the likeliest to be shown. A password may hold a bare `@`,
/// `/` or `?`, so the login runs to the last `@`, unless that is in an option.
fn hide_in_url(url: &str) -> String {
    let (scheme, rest) = url.split_once("://").unwrap_or(("", url));
    let secret_option = rest
        .match_indices(['?', '&'])
        .map(|(at, _)| at)
        .find(|at| rest[at + 1..].split_once('=').is_some_and(|(key, _)| is_secret(key) && !key.contains(['&', '@'])));
    let (rest, ending) = match secret_option {
        Some(at) => (&rest[..at], format!("{}={HIDDEN}", rest[at..].split('=').next().unwrap_or_default())),
        None => (rest, String::new()),
    };
    match rest.rsplit_once('@').and_then(|(login, place)| Some((login.split_once(':')?.0, place))) {
        Some((user, place)) => format!("{scheme}://{user}:{HIDDEN}@{place}{ending}"),
        None => format!("{scheme}://{rest}{ending}"),
    }
}

/// A password may hold a bare `;`, so all from the first secret on is hidden.
fn hide_attributes(text: &str) -> String {
    let key_before = |at: usize| text[..at].rsplit([';', ':']).next().unwrap_or_default();
    match text.match_indices('=').find(|(at, _)| is_secret(key_before(*at))) {
        Some((at, _)) => format!("{}={HIDDEN}", &text[..at]),
        None => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_spelling_of_a_password_is_shown() {
        for (text, shown) in [
            ("postgres://ann:hush@db:5432/crm?sslmode=require", "postgres://ann:***@db:5432/crm?sslmode=require"),
            ("postgresql://ann:hu@s/h?x#@db/crm", "postgresql://ann:***@db/crm"),
            ("postgres://db:5432/crm?user=ann&password=hu@sh&x", "postgres://db:5432/crm?user=ann&password=***"),
            ("MYSQL://ann@db/crm", "MYSQL://ann@db/crm"),
            ("odbc:DSN=crm;Uid=ann;PWD={hu;sh};Port=1", "odbc:DSN=crm;Uid=ann;PWD=***"),
            ("sqlite:a/b.db", "sqlite:a/b.db"),
        ] {
            let address = Address::parse(text).unwrap().unwrap();
            assert_eq!((address.to_string(), format!("{address:?}")), (shown.into(), shown.into()));
        }
    }

    #[test]
    fn a_path_is_no_database() {
        assert!(Address::parse("drops/postgres.csv").unwrap().is_none());
    }
}

//! The settings that Driftline changes. Each change ends with its transaction, since behind a pooler the session goes
//! on to serve somebody else.
//!
//! Limits are lifted for the whole transaction. The search path, and the settings by which values are spelled, stay
//! the database's wherever a user's SQL can run: in views, queries, filters, defaults and triggers.

use std::collections::HashMap;

use driftline_core::Result;

use super::catalogue::Catalogue;
use super::sql::literal;

/// Long work is not cut short, and a policy cannot hide rows unseen.
const LIMITS: [(&str, &str); 6] = [
    ("array_nulls", "on"),
    ("statement_timeout", "0"),
    ("transaction_timeout", "0"),
    ("idle_in_transaction_session_timeout", "0"),
    ("row_security", "off"),
    ("jit", "off"),
];

/// Under these, every server prints a value alike.
const SPELLINGS: [(&str, &str); 5] = [
    ("DateStyle", "ISO"),
    ("IntervalStyle", "iso_8601"),
    ("TimeZone", "UTC"),
    ("extra_float_digits", "3"),
    ("bytea_output", "hex"),
];

const FACTS: [&str; 5] =
    ["server_version_num", "server_encoding", "search_path", "standard_conforming_strings", "idle_session_timeout"];

/// No name resolves to a user's object. Unless it is named, the temporary schema comes first.
const OWN_PATH: &str = "set local search_path = pg_catalog, pg_temp;";

/// What a statement runs under.
#[derive(Clone, Copy)]
pub(crate) enum Settings {
    /// The database's search path, time zone and styles.
    Theirs,
    /// Its search path only.
    OurSpellings,
    Ours,
}

#[derive(Debug)]
struct Spelling {
    name: &'static str,
    ours: &'static str,
    theirs: String,
}

#[derive(Debug, Default)]
pub(crate) struct Locals {
    /// The server's major version.
    pub version: u32,
    /// The session lasts as long as the connection and serves no other, as it does without a pooler.
    pub is_own: bool,
    /// A backslash is an escape in every string.
    pub has_escapes: bool,
    /// The database's, such as `UTF8`.
    pub encoding: String,
    /// The statements with which each transaction starts.
    pub opening: String,
    search_path: String,
    /// Those that may differ.
    spellings: Vec<Spelling>,
}

impl Locals {
    /// `more` are set beside [`LIMITS`]. A setting that the server lacks is left out. `process` is the number that
    /// was given at login, which an ODBC driver does not tell.
    pub(crate) async fn find(
        connection: &impl Catalogue,
        process: Option<i32>,
        more: &[(&'static str, &str)],
    ) -> Result<Self> {
        let limits = LIMITS.iter().chain(more);
        let names: Vec<&str> = limits.clone().chain(&SPELLINGS).map(|(name, _)| *name).chain(FACTS).collect();
        let values: String = names.iter().map(|name| format!(", pg_catalog.current_setting('{name}', true)")).collect();
        let select = format!("select pg_catalog.pg_backend_pid(), pg_catalog.current_schema(){values}");
        let mut row = connection.texts(&select).await?.into_iter().flatten();
        // A pooler makes up the number that it gives at login.
        let is_own = row.next().flatten() == process.map(|number| number.to_string());
        let has_schema = row.next().flatten().is_some();
        let current: HashMap<&str, String> =
            names.into_iter().zip(row).filter_map(|(name, value)| Some((name, value?))).collect();
        let fact = |name: &str| current.get(name).map_or("", String::as_str);
        // A pooler's other sessions may be set otherwise than this one.
        let may_differ =
            |name: &str, wanted: &str| current.get(name).is_some_and(|value| !is_own || !is_alike(name, value, wanted));

        let mut opening: String =
            limits.filter(|(name, value)| may_differ(name, value)).map(|(name, value)| set(name, value)).collect();
        // Such a database may hold any bytes, and would fail a whole statement for one that is not UTF-8.
        if process.is_some() && fact("server_encoding") == "SQL_ASCII" {
            opening += &set("client_encoding", "SQL_ASCII");
        }
        let mut search_path = fact("search_path").to_owned();
        // Temporary tables that others have left in a pooler's session must not hide the real ones.
        if !is_own && has_schema && !search_path.contains("pg_temp") {
            search_path += ", pg_temp";
            opening += &set_path(&search_path);
        }
        // This one counts between transactions, as while a load's files are read.
        if is_own && may_differ("idle_session_timeout", "0") {
            connection.texts("set idle_session_timeout = 0").await?;
        }
        let spellings = SPELLINGS.into_iter().filter(|(name, ours)| may_differ(name, ours));
        Ok(Self {
            version: fact("server_version_num").parse::<u32>().unwrap_or(0) / 10_000,
            is_own,
            has_escapes: fact("standard_conforming_strings") == "off",
            encoding: fact("server_encoding").into(),
            opening,
            search_path,
            spellings: spellings.map(|(name, ours)| Spelling { name, ours, theirs: fact(name).into() }).collect(),
        })
    }

    /// Statements that lead from the database's settings to these.
    pub(crate) fn change_to(&self, settings: Settings) -> String {
        match settings {
            Settings::Theirs => String::new(),
            Settings::OurSpellings => self.catalogue_first() + &self.our_spellings(),
            Settings::Ours => self.our_settings(),
        }
    }

    /// Statements after which values are spelled as on every server.
    pub(crate) fn our_spellings(&self) -> String {
        self.spellings.iter().map(|spelling| set(spelling.name, spelling.ours)).collect()
    }

    /// Statements that undo [`Self::our_spellings`].
    pub(crate) fn their_spellings(&self) -> String {
        self.spellings.iter().map(|spelling| set(spelling.name, &spelling.theirs)).collect()
    }

    /// Statements after which the server's own objects come before all others, if the user's path has them later.
    pub(crate) fn catalogue_first(&self) -> String {
        let is_catalogue = |schema: &&str| schema.trim().trim_matches('"').eq_ignore_ascii_case("pg_catalog");
        if !self.search_path.split(',').skip(1).any(|schema| is_catalogue(&schema)) {
            return String::new();
        }
        // Where it is not named it comes first, and still is not where tables are made.
        set_path(&self.search_path.split(',').filter(|schema| !is_catalogue(schema)).collect::<Vec<_>>().join(","))
    }

    /// Statements after which only the server's own objects have bare names, and values are spelled our way.
    pub(crate) fn our_settings(&self) -> String {
        format!("{OWN_PATH}{}", self.our_spellings())
    }

    /// Statements that undo [`Self::our_settings`].
    pub(crate) fn their_settings(&self) -> String {
        set_path(&self.search_path) + &self.their_spellings()
    }

    /// A query that gives the rows of `select` as one JSON array, and undoes [`Self::our_settings`] on its way.
    ///
    /// Its names are resolved before it runs. So it can run under the user's path, by which functions such as
    /// `to_regclass` and `format_type` find and print the user's names.
    pub(crate) fn as_json(&self, select: &str) -> String {
        let path = set_config("search_path", &self.search_path);
        let restore: String = self
            .spellings
            .iter()
            .map(|spelling| format!(", {}", set_config(spelling.name, &spelling.theirs)))
            .collect();
        format!("select {path}, (select textsend(coalesce(json_agg(r)::text, '[]')) from ({select}) as r){restore}")
    }

    /// An expression for `text` as it is under our spellings, within a statement that runs under theirs.
    pub(crate) fn spelled_our_way(&self, text: &str) -> String {
        let switch = |name: &str, value: &str| format!("pg_catalog.left({}, 0)", set_config(name, value));
        let ours = self.spellings.iter().map(|spelling| switch(spelling.name, spelling.ours));
        let theirs = self.spellings.iter().map(|spelling| switch(spelling.name, &spelling.theirs));
        format!("pg_catalog.concat({})", ours.chain([text.into()]).chain(theirs).collect::<Vec<_>>().join(", "))
    }
}

fn is_alike(name: &str, value: &str, wanted: &str) -> bool {
    match name {
        // The rest is the order in which dates are read.
        "DateStyle" => value.starts_with(wanted),
        "TimeZone" => value.trim_start_matches("Etc/") == wanted,
        // Any number above 0 gives the shortest exact digits.
        "extra_float_digits" => value.parse::<i32>().is_ok_and(|digits| digits > 0),
        _ => value == wanted,
    }
}

fn set(name: &str, value: &str) -> String {
    format!("set local {name} = {};", literal(value))
}

/// `SET` would take the list for one name. The query gives no row.
fn set_path(path: &str) -> String {
    format!("select where {} is null;", set_config("search_path", path))
}

fn set_config(name: &str, value: &str) -> String {
    format!("pg_catalog.set_config('{name}', {}, true)", literal(value))
}

//! What a series of alerts is about, and how its places may be shown.

use driftline_core::urls::fill_variables;
use driftline_db::without_password;
use driftline_store::Location;

#[derive(Clone, Copy, Debug)]
pub struct Subject<'a> {
    pub source: &'a str,
    /// The table, where the source or the target is a database.
    pub table: Option<&'a str>,
    /// `None` for a check.
    pub target: Option<&'a str>,
}

impl Subject<'_> {
    /// A text that tells it from others, even if its places cannot be reached. `None` if a variable is not set.
    pub(crate) fn filled(self) -> Option<String> {
        let filled = |place: &str| fill_variables(place).ok().map(|place| without_password(&place));
        Some(format!("{:?}", (filled(self.source)?, self.table, filled(self.target.unwrap_or_default())?)))
    }
}

/// A place as it is known however it is spelled.
pub(crate) fn canonical(place: &str) -> String {
    Location::parse(place).map_or_else(|_| without_password(place), |location| location.canonical())
}

/// A place as it was typed, with its variables unfilled, and with no login or options.
///
/// A failed call is the likeliest to be malformed, so this does not rely on knowing which parts are secret.
pub fn shown(place: &str) -> String {
    if place.to_lowercase().starts_with("odbc:") {
        return "odbc:…".into();
    }
    let Some((scheme, rest)) = place.split_once("://") else {
        // Such as `host=db password=…`, or a URL that lacks a slash. A folder such as `day=1` is neither.
        let is_login = place.contains('@') && place.contains(':') || place.contains('=') && place.contains([' ', ';']);
        return if is_login { "…".into() } else { place.into() };
    };
    let before_options = rest.split(['?', ';']).next().unwrap_or_default();
    match rest.rfind('@') {
        // In Azure's URLs, a container stands where a login would.
        Some(at) if at < before_options.len() && scheme.starts_with("abfs") && !rest[..at].contains(':') => {
            format!("{scheme}://{before_options}")
        }
        Some(at) => format!("{scheme}://{}", before_options.get(at + 1..).unwrap_or("…")),
        None => format!("{scheme}://{before_options}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_login_or_option_is_shown() {
        for (place, expected) in [
            ("drops/day=1", "drops/day=1"),
            ("postgres://me:a/b@c@db/shop?sslmode=require", "postgres://db/shop"),
            ("postgres://me:a?b@db/shop", "postgres://…"),
            ("postgres:/me:word@db", "…"),
            ("host=db password=word", "…"),
            ("az://box/drops?sv=1&sig=word", "az://box/drops"),
            ("abfss://box@acme.dfs.core.windows.net/a", "abfss://box@acme.dfs.core.windows.net/a"),
            ("ODBC:DSN=a;PWD=word", "odbc:…"),
        ] {
            assert_eq!(shown(place), expected);
        }
    }
}

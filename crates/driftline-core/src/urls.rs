//! Variables and passwords in the URLs that users give.

use crate::{Error, ErrorCode, Result};

/// Fills each `${NAME}` from the environment.
pub fn fill_variables(text: &str) -> Result<String> {
    fill(text, |name| std::env::var(name).ok())
}

fn fill(text: &str, lookup: impl Fn(&str) -> Option<String>) -> Result<String> {
    let (mut filled, mut rest) = (String::new(), text);
    while let Some((before, (name, after))) = rest.split_once("${").and_then(|(a, b)| Some((a, b.split_once('}')?))) {
        let value = lookup(name).ok_or_else(|| {
            Error::new(ErrorCode::InvalidAddress, format!("the environment variable `{name}` is not set"))
                .with_hint("export it first")
        })?;
        filled.push_str(before);
        let is_in_login = filled.split_once("://").is_some_and(|(_, authority)| !authority.contains(['/', '?']))
            && after.split(['/', '?']).next().is_some_and(|authority| authority.contains('@'));
        filled.push_str(&if is_in_login { escaped(&value) } else { value });
        rest = after;
    }
    Ok(filled + rest)
}

/// A password as a URL can hold it. Escapes that it already has are kept.
fn escaped(value: &str) -> String {
    let starts_escape =
        |at: usize| value.get(at + 1..at + 3).is_some_and(|hex| hex.bytes().all(|b| b.is_ascii_hexdigit()));
    let escape = |(at, c): (usize, char)| match c {
        '@' | '/' | '?' | '#' | '[' | ']' | ' ' | '\\' => format!("%{:02X}", c as u8),
        '%' if !starts_escape(at) => "%25".into(),
        _ => c.into(),
    };
    value.char_indices().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(text: &str) -> Result<String> {
        let known = [("PW", "p@ss/w%rd%40"), ("URL", "postgres://u:x@h/d"), ("DIR", "a/b")];
        fill(text, |name| known.iter().find(|(known, _)| *known == name).map(|(_, value)| (*value).into()))
    }

    #[test]
    fn a_variable_is_escaped_only_in_a_login() {
        assert_eq!(filled("postgres://u:${PW}@h/d").unwrap(), "postgres://u:p%40ss%2Fw%25rd%40@h/d");
        assert_eq!(filled("${URL}").unwrap(), "postgres://u:x@h/d");
        assert_eq!(filled("s3://bucket/${DIR}/x@y").unwrap(), "s3://bucket/a/b/x@y");
        assert_eq!(filled("odbc:DSN=d;PWD=${PW}").unwrap(), "odbc:DSN=d;PWD=p@ss/w%rd%40");
    }

    #[test]
    fn an_unset_variable_is_named() {
        assert!(filled("mysql://${NOBODY}@h").unwrap_err().to_string().contains("`NOBODY`"));
    }
}

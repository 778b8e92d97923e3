//! Quoting, and the little that must be known of a user's SQL to put it in brackets.

use driftline_core::Result;
use driftline_ddl::Dialect;

use crate::errors::invalid_sql;

pub(crate) fn identifier(name: &str) -> String {
    Dialect::Postgres.quote(name)
}

pub(crate) fn qualified(schema: &str, name: &str) -> String {
    format!("{}.{}", identifier(schema), identifier(name))
}

/// It reads the same whatever `standard_conforming_strings` is.
pub(crate) fn literal(text: &str) -> String {
    Dialect::Postgres.text(text)
}

/// The literal of an array of numbers.
pub(crate) fn numbers<T: ToString>(numbers: impl IntoIterator<Item = T>) -> String {
    format!("'{{{}}}'", numbers.into_iter().map(|number| number.to_string()).collect::<Vec<_>>().join(","))
}

/// The server's own operator, whatever the search path.
pub(crate) fn operator(symbol: &str) -> String {
    Dialect::Postgres.operator(symbol)
}

/// A user's query in brackets, without its closing `;`. Its lines keep their numbers.
pub(crate) fn subquery(text: &str, has_escapes: bool) -> Result<String> {
    let (query, first) = enclose(text, "query", has_escapes)?;
    if !["select", "with", "values", "table", "("].iter().any(|word| first.eq_ignore_ascii_case(word)) {
        return Err(invalid_sql("the query is not a SELECT").with_hint("a source is only ever read"));
    }
    Ok(query)
}

/// A user's condition in brackets, from which it cannot reach out.
pub(crate) fn condition(text: &str, has_escapes: bool) -> Result<String> {
    enclose(text, "condition", has_escapes).map(|(condition, _)| condition)
}

/// Also gives the first token. With `has_escapes`, a backslash is an escape in every string.
fn enclose<'a>(text: &'a str, what: &str, has_escapes: bool) -> Result<(String, &'a str)> {
    let text = text.trim_start_matches('\u{feff}');
    let wrong = |at: usize, fault: &str| {
        invalid_sql(format!("the {what} {fault}, on its line {}", text[..at].matches('\n').count() + 1))
    };
    let mut at = 0;
    let mut end = None;
    let mut first = None;
    let mut open = Vec::new();
    while at < text.len() {
        let rest = &text[at..];
        let length = token_length(rest, has_escapes);
        let token = &rest[..length.ok_or_else(|| wrong(at, "has a quote or a comment that never ends"))?];
        match token {
            _ if token.trim_ascii().is_empty() || token.starts_with("--") || token.starts_with("/*") => {}
            ";" => end = end.or(Some(at)),
            _ if end.is_some() => {
                return Err(wrong(at, "has a second statement").with_hint("keep one SELECT in each file"));
            }
            _ => {
                first.get_or_insert(token);
                if token == "(" {
                    open.push(at);
                } else if token == ")" && open.pop().is_none() {
                    return Err(wrong(at, "closes a bracket that is not open"));
                }
            }
        }
        at += token.len();
    }
    match (first, open.pop()) {
        (None, _) => Err(invalid_sql(format!("the {what} is empty"))),
        (_, Some(at)) => Err(wrong(at, "opens a bracket that is never closed")),
        (Some(first), None) => Ok((format!("({}\n)", &text[..end.unwrap_or(text.len())]), first)),
    }
}

/// Gives `None` for a token that never ends.
fn token_length(text: &str, has_escapes: bool) -> Option<usize> {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii();
    let bytes = text.as_bytes();
    match bytes {
        [b'-', b'-', ..] => Some(text.find(['\n', '\r']).unwrap_or(text.len())),
        [b'/', b'*', ..] => comment_length(bytes),
        [b'e' | b'E', b'\'', ..] => quoted_length(&bytes[1..], true).map(|length| length + 1),
        [b'\'', ..] => quoted_length(bytes, has_escapes),
        [b'"', ..] => quoted_length(bytes, false),
        [b'$', rest @ ..] => {
            let tag = rest.iter().take_while(|byte| is_word(byte)).count();
            match text.split_at_checked(tag + 2).filter(|(mark, _)| mark.ends_with('$')) {
                Some((mark, body)) => body.find(mark).map(|length| length + 2 * mark.len()),
                None => Some(1),
            }
        }
        _ => Some(bytes.iter().take_while(|byte| is_word(byte) || **byte == b'$').count().max(1)),
    }
}

fn quoted_length(bytes: &[u8], has_escapes: bool) -> Option<usize> {
    let quote = *bytes.first()?;
    let mut at = 1;
    loop {
        at += match *bytes.get(at)? {
            b'\\' if has_escapes => 2,
            byte if byte != quote => 1,
            _ if bytes.get(at + 1) == Some(&quote) => 2,
            _ => return Some(at + 1),
        };
    }
}

/// Comments nest.
fn comment_length(bytes: &[u8]) -> Option<usize> {
    let mut depth = 1;
    let mut at = 2;
    while depth > 0 {
        match bytes.get(at..at + 2)? {
            b"/*" => depth += 1,
            b"*/" => depth -= 1,
            _ => {
                at += 1;
                continue;
            }
        }
        at += 2;
    }
    Some(at)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_bare_semicolon_ends_a_query() {
        for query in [
            "-- a; b\nselect 1",
            "/* a /* ; */ ) */ WITH a as (select 1) table a",
            r#"select ';', 'a\', E'\';', "a;"")", $$;$$, $é$ $$; $é$, a$b$, date'(' -- ("#,
        ] {
            let closed = format!("\u{feff}{query}\n; -- done\n;");
            assert_eq!(subquery(&closed, false).unwrap(), format!("({query}\n\n)"));
        }
    }

    #[test]
    fn what_is_not_one_select_is_refused() {
        for (query, fault) in [
            ("select 1;\nselect 2", "a second statement, on its line 2"),
            ("select 1) as a, (select 2", "closes a bracket"),
            ("select (1", "never closed"),
            ("select 'a", "never ends"),
            ("select 1 /* a", "never ends"),
            ("delete from t returning *", "not a SELECT"),
            ("-- nothing\n;", "empty"),
        ] {
            assert!(subquery(query, false).unwrap_err().to_string().contains(fault), "{query}");
        }
    }
}

//! What the readers share of SQL: the bounds of a user's query, conditions and literals.

use std::collections::HashSet;

use driftline_core::Result;

use crate::errors::invalid_sql;

/// What a stretch of SQL is, and its length.
pub(crate) enum Token {
    Comment(usize),
    Code(usize),
}

/// The token that `rest` starts with, in SQLite and most others. A doubled quote reads as two strings, which comes to
/// the same.
pub(crate) fn token(rest: &[u8]) -> Token {
    match rest {
        [b'-', b'-', ..] => Token::Comment(through(rest, 2, b"\n")),
        [b'/', b'*', ..] => Token::Comment(through(rest, 2, b"*/")),
        [quote @ (b'\'' | b'"' | b'`'), ..] => Token::Code(through(rest, 1, &[*quote])),
        [b'[', ..] => Token::Code(through(rest, 1, b"]")),
        _ => Token::Code(1),
    }
}

/// The length up to and with the first `end` past `from`, or of all the text.
pub(crate) fn through(text: &[u8], from: usize, end: &[u8]) -> usize {
    text[from..].windows(end.len()).position(|found| found == end).map_or(text.len(), |at| from + at + end.len())
}

/// The query without the comments and semicolons around it, so that it can stand in brackets.
pub(crate) fn only_select(query: &str, token: impl Fn(&[u8]) -> Token) -> Result<&str> {
    let refuse = |cause| invalid_sql(cause).with_hint("a query is one SELECT, which may start with WITH");
    let query = query.trim_start_matches('\u{feff}');
    let mut at = 0;
    let mut start = None;
    let mut end = 0;
    let mut is_closed = false;
    while let rest @ [first, ..] = &query.as_bytes()[at..] {
        at += match token(rest) {
            Token::Comment(length) => length,
            Token::Code(_) if first.is_ascii_whitespace() || *first == b';' => {
                is_closed |= *first == b';' && start.is_some();
                1
            }
            Token::Code(_) if is_closed => return Err(refuse("the query has several statements")),
            Token::Code(length) => {
                start.get_or_insert(at);
                end = at + length;
                length
            }
        };
    }
    let select = &query[start.ok_or_else(|| refuse("the query is empty"))?..end];
    let verb = select.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default().to_ascii_lowercase();
    let is_select = select.starts_with('(') || ["select", "with", "values", "table"].contains(&verb.as_str());
    if is_select { Ok(select) } else { Err(refuse("the query is not a SELECT")) }
}

/// A name for each of a query's columns to be selected by: its own, unless an earlier column has that.
pub(crate) fn distinct_names<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut taken = HashSet::new();
    let distinct = |(at, name): (usize, &str)| match taken.insert(name.to_lowercase()) {
        true => name.into(),
        false => format!("driftline:{at}"),
    };
    names.enumerate().map(distinct).collect()
}

/// A query in brackets whose columns have these quoted names, in SQLite and PostgreSQL.
pub(crate) fn with_names(query: &str, names: &[String]) -> String {
    format!("(with driftline_query({}) as ({query}\n) select * from driftline_query)", names.join(", "))
}

/// The text within `mark`s, if `sql` is one literal in which they are doubled.
pub(crate) fn unquote(sql: &str, mark: &str) -> Option<String> {
    let inner = sql.strip_prefix(mark)?.strip_suffix(mark)?;
    let doubled = mark.repeat(2);
    (!inner.replace(&doubled, "").contains(mark)).then(|| inner.replace(&doubled, mark))
}

/// A `where` clause that asks for all the conditions, each of which may end in a comment.
pub(crate) fn where_all<'a>(conditions: impl IntoIterator<Item = &'a String>) -> String {
    let clause = |(at, condition)| format!(" {} ({condition}\n)", if at == 0 { "where" } else { "and" });
    conditions.into_iter().enumerate().map(clause).collect()
}

/// Whether `sql` has this name as a word of its own, in any letter case. It may be in a string or a comment.
pub(crate) fn mentions(sql: &str, name: &str) -> bool {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    // A name's own quotes are doubled in SQL, so only what comes before them is looked for.
    let [sql, name] = [sql, name].map(|text| text.to_lowercase().replace(['"', '`'], " "));
    let name = name.split_whitespace().next().unwrap_or_default();
    sql.match_indices(name).any(|(at, _)| !sql[..at].ends_with(is_word) && !sql[at + name.len()..].starts_with(is_word))
}

/// Whether a statement's first word is one of these.
pub(crate) fn starts_with_any(sql: &str, verbs: &[&str]) -> bool {
    let first = sql.split_whitespace().next().unwrap_or_default();
    verbs.iter().any(|verb| first.eq_ignore_ascii_case(verb))
}

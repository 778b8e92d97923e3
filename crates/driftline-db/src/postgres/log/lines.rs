//! The lines that the plugin `test_decoding` writes. No input makes this panic.

use std::borrow::Cow;

use chrono::DateTime;

#[derive(Debug, PartialEq)]
pub(super) enum Line<'a> {
    Begin {
        transaction: u32,
    },
    Commit {
        time: Option<i64>,
    },
    /// `table` is quoted as by the server. A truncation lists several.
    Change {
        table: &'a str,
        action: &'a str,
        tuples: &'a str,
    },
    Other,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Cell<'a> {
    Null,
    Text(Cow<'a, str>),
    /// A large value that an update has left alone.
    Unchanged,
}

/// Each value with the quoted name of its column.
pub(super) type Tuple<'a> = Vec<(&'a str, Cell<'a>)>;

pub(super) fn parse(line: &str) -> Line<'_> {
    let change = |rest| {
        let (table, rest) = split_outside_quotes(rest, ": ")?;
        let (action, tuples) = rest.split_once(':')?;
        Some(Line::Change { table, action, tuples })
    };
    let time = |rest: &str| {
        let text = rest.split_once("(at ")?.1.strip_suffix(')')?;
        Some(DateTime::parse_from_str(text, "%F %T%.f%#z").ok()?.timestamp_micros())
    };
    match line.split_once(' ') {
        Some(("table", rest)) => change(rest).unwrap_or(Line::Other),
        Some(("BEGIN", number)) => number.parse().map_or(Line::Other, |transaction| Line::Begin { transaction }),
        Some(("COMMIT", rest)) => Line::Commit { time: time(rest) },
        _ => Line::Other,
    }
}

/// The old key, if the line has one beside its own tuple, and then that. `None` if it has no values.
pub(super) fn tuples(text: &str) -> Option<(Tuple<'_>, Tuple<'_>)> {
    let mut old = Tuple::new();
    let mut own = Tuple::new();
    let mut rest = text.strip_prefix(" old-key:").unwrap_or(text);
    while !rest.is_empty() {
        if let Some(after) = rest.strip_prefix(" new-tuple:") {
            old = std::mem::take(&mut own);
            rest = after;
            continue;
        }
        let (name, typed) = split_outside_quotes(rest.strip_prefix(' ')?, "[")?;
        let cell;
        (cell, rest) = value(split_outside_quotes(typed, "]:")?.1)?;
        own.push((name, cell));
    }
    Some((old, own))
}

/// With what follows it.
fn value(text: &str) -> Option<(Cell<'_>, &str)> {
    let Some(quoted) = text.strip_prefix('\'').or_else(|| text.strip_prefix("B'")) else {
        let (word, rest) = text.split_at(text.find(' ').unwrap_or(text.len()));
        let cell = match word {
            "null" => Cell::Null,
            "unchanged-toast-datum" => Cell::Unchanged,
            _ => Cell::Text(word.into()),
        };
        return Some((cell, rest));
    };
    let mut end = quoted.find('\'')?;
    let mut has_quotes = false;
    while let Some(after) = quoted[end..].strip_prefix("''") {
        end += 2 + after.find('\'')?;
        has_quotes = true;
    }
    let inner = &quoted[..end];
    Some((Cell::Text(if has_quotes { inner.replace("''", "'").into() } else { inner.into() }), &quoted[end + 1..]))
}

/// `mark` is ASCII.
fn split_outside_quotes<'a>(text: &'a str, mark: &str) -> Option<(&'a str, &'a str)> {
    let first = mark.as_bytes()[0];
    let mut is_quoted = false;
    let is_mark = |(at, byte): &(usize, u8)| {
        is_quoted ^= *byte == b'"';
        *byte == first && !is_quoted && text[*at..].starts_with(mark)
    };
    let (at, _) = text.bytes().enumerate().find(is_mark)?;
    Some((&text[..at], &text[at + mark.len()..]))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn names_and_values_may_hold_the_marks_of_a_line() {
        let line = r#"table "a: b".t: UPDATE: old-key: "x[y"[text[]]:'it''s new-tuple:' new-tuple: n["]:"]:null b[bit]:B'01' l[text]:unchanged-toast-datum"#;
        let Line::Change { table, action, tuples: text } = parse(line) else { panic!("no change") };
        assert_eq!((table, action), (r#""a: b".t"#, "UPDATE"));
        let (old, new) = tuples(text).unwrap();
        assert_eq!(old, [(r#""x[y""#, Cell::Text("it's new-tuple:".into()))]);
        assert_eq!(new, [("n", Cell::Null), ("b", Cell::Text("01".into())), ("l", Cell::Unchanged)]);
        assert_eq!(tuples(" (no-tuple-data)"), None);
        assert_eq!(parse("COMMIT 7 (at 1970-01-01 01:00:00.5+01)"), Line::Commit { time: Some(500_000) });
    }

    proptest! {
        #[test]
        fn any_text_comes_back(text in "[a'é\" :\\[\\]]{0,12}") {
            let line = format!(" v[text]:'{}' n[integer]:1", text.replace('\'', "''"));
            prop_assert_eq!(tuples(&line).unwrap().1, [("v", Cell::Text(text.as_str().into())), ("n", Cell::Text("1".into()))]);
            let _ = tuples(&text);
        }
    }
}

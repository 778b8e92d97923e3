//! Quoting, and the tokens of MySQL's SQL.

use driftline_ddl::Dialect;

use crate::sql::{Token, through};

pub(crate) fn quote(name: &str) -> String {
    Dialect::Mysql.quote(name)
}

pub(crate) fn qualified(schema: &str, name: &str) -> String {
    format!("{}.{}", quote(schema), quote(name))
}

/// The token that `rest` starts with. The server runs what is in `/*! */`.
pub(crate) fn token(rest: &[u8]) -> Token {
    match rest {
        [b'#', ..] | [b'-', b'-'] | [b'-', b'-', ..=b' ', ..] => Token::Comment(through(rest, 1, b"\n")),
        [b'/', b'*', b'!', ..] | [b'/', b'*', b'M', b'!', ..] => Token::Code(through(rest, 2, b"*/")),
        [b'/', b'*', ..] => Token::Comment(through(rest, 2, b"*/")),
        [b'`', ..] => Token::Code(through(rest, 1, b"`")),
        [quote @ (b'\'' | b'"'), ..] => {
            let mut at = 1;
            while let Some(byte) = rest.get(at).filter(|byte| *byte != quote) {
                at += if *byte == b'\\' { 2 } else { 1 };
            }
            Token::Code(rest.len().min(at + 1))
        }
        _ => Token::Code(1),
    }
}

/// The text of a string literal as MariaDB's catalogue writes it, if `sql` is one.
pub(crate) fn unquote(sql: &str) -> Option<String> {
    let mut chars = sql.strip_prefix('\'')?.strip_suffix('\'')?.chars();
    let mut text = String::new();
    while let Some(next) = chars.next() {
        text.push(match next {
            '\'' => chars.next().filter(|second| *second == '\'')?,
            '\\' => match chars.next()? {
                'n' => '\n',
                'r' => '\r',
                '0' => '\0',
                'Z' => '\u{1a}',
                itself => itself,
            },
            plain => plain,
        });
    }
    Some(text)
}

//! Cuts SQL into tokens, each with its place.

use std::any::TypeId;

use datafusion::sql::sqlparser::dialect::{Dialect, DuckDbDialect};
use datafusion::sql::sqlparser::tokenizer::{self, Location, Tokenizer};

use crate::Fault;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    Word,
    QuotedName,
    Text,
    HexText,
    Number,
    Symbol,
    End,
}

#[derive(Clone, Debug)]
pub struct Token {
    pub kind: TokenKind,
    /// Without any quotes and escapes.
    pub text: String,
    /// Offsets in bytes.
    pub start: usize,
    pub end: usize,
}

impl Token {
    /// Whether it is this keyword or symbol.
    pub fn is(&self, text: &str) -> bool {
        matches!(self.kind, TokenKind::Word | TokenKind::Symbol) && self.text.eq_ignore_ascii_case(text)
    }

    pub fn is_name(&self) -> bool {
        matches!(self.kind, TokenKind::Word | TokenKind::QuotedName)
    }
}

#[derive(Debug)]
struct Spelling;

impl Dialect for Spelling {
    fn dialect(&self) -> TypeId {
        TypeId::of::<DuckDbDialect>()
    }

    fn is_identifier_start(&self, letter: char) -> bool {
        letter.is_alphabetic() || letter == '_'
    }

    fn is_identifier_part(&self, letter: char) -> bool {
        letter.is_alphanumeric() || matches!(letter, '_' | '$')
    }

    fn supports_string_escape_constant(&self) -> bool {
        true
    }

    fn supports_numeric_literal_underscores(&self) -> bool {
        true
    }

    fn supports_nested_comments(&self) -> bool {
        true
    }
}

/// Without spaces and comments, as far as the text can be read, and why it cannot be read further.
pub fn tokens(sql: &str) -> (Vec<Token>, Option<Fault>) {
    let mut found = Vec::new();
    let outcome = Tokenizer::new(&Spelling, sql).tokenize_with_location_into_buf(&mut found);
    let mut cursor = Cursor { sql, offset: 0, location: Location::new(1, 1) };
    let mut tokens: Vec<Token> = Vec::new();
    for token in found {
        let start = cursor.advance_to(token.span.start);
        let end = cursor.advance_to(token.span.end);
        let Some((kind, text)) = classify(token.token, &sql[start..end]) else { continue };
        match tokens.last_mut() {
            Some(last) if kind == TokenKind::Symbol && text == "*" && last.is("*") && last.end == start => {
                last.text = "**".into();
                last.end = end;
            }
            _ => tokens.push(Token { kind, text, start, end }),
        }
    }
    let fault = outcome.err().map(|error| {
        let is_open = error.message.contains("Unterminated") || error.message.contains("EOF");
        let cause = if is_open { "a quote or a comment is not closed" } else { "this cannot be read as SQL" };
        Fault::invalid(cause).at(cursor.offset)
    });
    (tokens, fault)
}

/// The tokens of a placeholder's value all have the placeholder's place, so that no message or header quotes the value.
pub(super) fn with_values(written: Vec<Token>, parameters: &[(usize, String)]) -> Vec<Token> {
    let mut all = Vec::with_capacity(written.len());
    for token in written {
        let Token { start, end, .. } = token;
        match value_at(parameters, start) {
            Some(value) => all.extend(tokens(value).0.into_iter().map(|own| Token { start, end, ..own })),
            None => all.push(token),
        }
    }
    all
}

/// `parameters` ascend.
pub(super) fn value_at(parameters: &[(usize, String)], offset: usize) -> Option<&str> {
    parameters.binary_search_by_key(&offset, |(offset, _)| *offset).ok().map(|at| parameters[at].1.as_str())
}

fn classify(token: tokenizer::Token, written: &str) -> Option<(TokenKind, String)> {
    use tokenizer::Token as Found;
    Some(match token {
        Found::Whitespace(_) => return None,
        Found::Word(word) if word.quote_style.is_some() => (TokenKind::QuotedName, word.value),
        Found::Word(word) => (TokenKind::Word, word.value),
        Found::Number(..) => (TokenKind::Number, written.replace('_', "")),
        Found::SingleQuotedString(text) | Found::EscapedStringLiteral(text) | Found::NationalStringLiteral(text) => {
            (TokenKind::Text, text)
        }
        Found::DollarQuotedString(quoted) => (TokenKind::Text, quoted.value),
        Found::HexStringLiteral(digits) => (TokenKind::HexText, digits),
        _ => (TokenKind::Symbol, written.into()),
    })
}

/// Turns lines and columns, which only go forward, into offsets.
struct Cursor<'a> {
    sql: &'a str,
    offset: usize,
    location: Location,
}

impl Cursor<'_> {
    fn advance_to(&mut self, wanted: Location) -> usize {
        let mut letters = self.sql[self.offset..].chars();
        while self.location < wanted
            && let Some(letter) = letters.next()
        {
            self.offset += letter.len_utf8();
            let Location { line, column } = self.location;
            self.location = if letter == '\n' { Location::new(line + 1, 1) } else { Location::new(line, column + 1) };
        }
        self.offset
    }
}

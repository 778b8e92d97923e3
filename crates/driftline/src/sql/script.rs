//! Cuts a script into statements, and shows where in it an error is.
// For the program alone, and hidden from the documentation.
#![allow(missing_docs)]

use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer};
use driftline_core::{Error, ErrorKind};
use driftline_db::without_password;

/// How much of a line is shown on each side of a fault.
const CONTEXT: usize = 50;

#[derive(Debug, Default)]
pub struct Script {
    pub statements: Vec<Statement>,
    /// Its last statement has a semicolon, and no quote or comment is open.
    pub is_ended: bool,
}

#[derive(Clone, Debug)]
pub struct Statement {
    pub(super) text: String,
    first_line: u64,
    file: Option<String>,
}

/// SQL without the passwords of the addresses in it. After a comment with an apostrophe, any piece may be one.
pub fn without_passwords(sql: &str) -> String {
    sql.split('\'').map(without_password).collect::<Vec<_>>().join("'")
}

/// Without spaces and comments, as far as it can be read, and whether that is to its end.
pub(super) fn tokens(sql: &str) -> (Vec<TokenWithSpan>, bool) {
    let mut tokens = Vec::new();
    let is_whole = Tokenizer::new(&GenericDialect, sql).tokenize_with_location_into_buf(&mut tokens).is_ok();
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    (tokens, is_whole)
}

fn line_starts(sql: &str) -> Vec<usize> {
    [0].into_iter().chain(sql.match_indices('\n').map(|(at, _)| at + 1)).collect()
}

fn offset(sql: &str, line_starts: &[usize], place: Location) -> usize {
    let start = line_starts.get((place.line as usize).saturating_sub(1)).copied().unwrap_or(sql.len());
    sql[start..].char_indices().nth((place.column as usize).saturating_sub(1)).map_or(sql.len(), |(at, _)| start + at)
}

impl Script {
    pub fn new(sql: &str, file: Option<&str>) -> Self {
        let ((tokens, is_whole), lines) = (tokens(sql), line_starts(sql));
        let statement = |start: Location, end: Option<Location>| Statement {
            text: sql[offset(sql, &lines, start)..end.map_or(sql.len(), |end| offset(sql, &lines, end))]
                .trim_end()
                .into(),
            first_line: start.line,
            file: file.map(String::from),
        };
        let (mut statements, mut start, mut after) = (Vec::new(), None, Location::new(1, 1));
        for token in &tokens {
            if token.token == Token::SemiColon {
                statements.extend(start.take().map(|start| statement(start, Some(token.span.start))));
                after = token.span.end;
            } else {
                start.get_or_insert(token.span.start);
            }
        }
        let rest = start.or((!is_whole).then_some(after));
        statements.extend(rest.map(|start| statement(start, None)));
        Self { statements, is_ended: rest.is_none() }
    }
}

impl Statement {
    /// Gives an error in the SQL itself its line, and a mark under its place.
    pub(super) fn locate(&self, error: Error) -> Error {
        if error.kind() != ErrorKind::WrongCall || error.file().is_some() {
            return error;
        }
        let cause = without_passwords(&error.to_string().replace("sql parser error: ", ""));
        let (cause, place) = match cause.rsplit_once(" at Line: ") {
            Some((cause, place)) => {
                let numbers = place.split_once(", Column: ").and_then(|(a, b)| a.parse().ok().zip(b.parse().ok()));
                (cause, numbers.map(|(line, column)| Location::new(line, column)))
            }
            None if cause.ends_with("found: EOF") => {
                (cause.as_str(), tokens(&self.text).0.last().map(|it| it.span.end))
            }
            None => (cause.as_str(), self.first_mention(&cause)),
        };
        let mut located =
            Error::wrong_call(cause.to_owned() + &place.map(|place| self.excerpt(place)).unwrap_or_default());
        if let Some(file) = &self.file {
            located = located.in_file(file);
        }
        if self.file.is_some() || self.first_line > 1 || self.text.contains('\n') {
            located = located.at_line(self.first_line + place.map_or(0, |place| place.line.saturating_sub(1)));
        }
        error.hint().into_iter().map(without_passwords).fold(located, Error::with_hint)
    }

    fn first_mention(&self, cause: &str) -> Option<Location> {
        let name = cause.strip_prefix("there is no ")?.split('`').nth(1)?;
        let is_it =
            |token: &&TokenWithSpan| matches!(&token.token, Token::Word(word) if word.value.eq_ignore_ascii_case(name));
        tokens(&self.text).0.iter().find(is_it).map(|token| token.span.start)
    }

    fn excerpt(&self, place: Location) -> String {
        let (before, after) = self.text.split_at(offset(&self.text, &line_starts(&self.text), place));
        let shown = |part: Option<&str>| without_passwords(part.unwrap_or_default()).replace(['\t', '\r'], " ");
        let before: Vec<char> = shown(before.rsplit('\n').next()).chars().collect();
        let before = &before[before.len().saturating_sub(CONTEXT)..];
        let after: String = shown(after.lines().next()).chars().take(CONTEXT).collect();
        format!("\n  {}{after}\n  {}^", String::from_iter(before), " ".repeat(before.len()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_bare_semicolon_ends_a_statement() {
        for (sql, statements, is_ended) in [
            ("select 'é;'; -- a;\n;select 2", &["select 'é;'", "select 2"][..], false),
            ("select /* ; */ \"a;b\";\n-- done", &["select /* ; */ \"a;b\""], true),
            ("select 1; 'open;", &["select 1", " 'open;"], false),
            (" \n", &[], true),
        ] {
            let script = Script::new(sql, None);
            assert_eq!(script.statements.iter().map(|it| it.text.as_str()).collect::<Vec<_>>(), statements);
            assert_eq!(script.is_ended, is_ended, "{sql}");
        }
    }
}

//! Cuts a script into statements, and shows where in it an error is.
// For the program alone, and hidden from the documentation.
#![allow(missing_docs)]

use driftline_core::{Error, ErrorKind};
use driftline_db::without_password;
use driftline_sql::{Fault, tokens};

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
    /// By offset, the value of each placeholder.
    pub(super) parameters: Vec<(usize, String)>,
    first_line: u64,
    file: Option<String>,
}

/// SQL without the passwords of the addresses in it. After a comment with an apostrophe, any piece may be one.
pub fn without_passwords(sql: &str) -> String {
    sql.split('\'').map(without_password).collect::<Vec<_>>().join("'")
}

fn count_lines(text: &str) -> u64 {
    text.matches('\n').count() as u64
}

impl Script {
    /// Whether what a load is given as its query is the path of a file.
    pub fn is_path(query: &str) -> bool {
        query.to_lowercase().ends_with(".sql") && !query.contains('\n')
    }

    pub fn new(sql: &str, file: Option<&str>) -> Self {
        let (tokens, unreadable) = tokens(sql);
        let mut ranges = Vec::new();
        let mut start = None;
        let mut after = 0;
        for token in &tokens {
            if token.is(";") {
                ranges.extend(start.take().map(|start| start..token.start));
                after = token.end;
            } else {
                start.get_or_insert(token.start);
            }
        }
        let rest = start.or(unreadable.map(|_| after));
        ranges.extend(rest.map(|start| start..sql.len()));

        let mut statements = Vec::new();
        let mut first_line = 1;
        let mut counted = 0;
        for range in ranges {
            first_line += count_lines(&sql[counted..range.start]);
            counted = range.start;
            statements.push(Statement {
                text: sql[range].trim_end().into(),
                parameters: Vec::new(),
                first_line,
                file: file.map(String::from),
            });
        }
        Self { statements, is_ended: rest.is_none() }
    }
}

impl Statement {
    /// Gives an error in the SQL itself its line, and a mark under its place.
    pub(super) fn locate(&self, fault: Fault) -> Error {
        let error = fault.error;
        let parts = fault.place.and_then(|place| self.text.split_at_checked(place));
        if error.file().is_some() || (parts.is_none() && error.kind() != ErrorKind::WrongCall) {
            return error;
        }
        let excerpt = parts.map(|(before, after)| excerpt(before, after)).unwrap_or_default();
        let hint = error.marked_hint().map(without_passwords);
        let cause = without_passwords(&error.marked());
        // Its source and its fields may hold what was masked.
        let mut located = if cause == error.marked() { error } else { Error::new(error.code(), "") };
        located = located.reworded(|_| cause + &excerpt);
        if let Some(file) = &self.file {
            located = located.in_file(file);
        }
        if self.file.is_some() || self.first_line > 1 || self.text.contains('\n') {
            located = located.at_line(self.first_line + parts.map_or(0, |(before, _)| count_lines(before)));
        }
        hint.into_iter().fold(located, Error::with_hint)
    }
}

fn excerpt(before: &str, after: &str) -> String {
    let shown = |part: Option<&str>| without_passwords(part.unwrap_or_default()).replace(['\t', '\r'], " ");
    let before: Vec<char> = shown(before.rsplit('\n').next()).chars().collect();
    let before = &before[before.len().saturating_sub(CONTEXT)..];
    let after: String = shown(after.lines().next()).chars().take(CONTEXT).collect();
    format!("\n  {}{after}\n  {}^", String::from_iter(before), " ".repeat(before.len()))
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

//! Finds a caller's value for each `?`, `$1` and `$name`.

use driftline_core::syntax::option_named;
use driftline_core::{Error, ErrorCode, Result};
use driftline_sql::{Token, TokenKind, tokens};

use super::script::Script;
use crate::request::Parameters;

/// Question marks are counted through the whole script.
pub(super) fn bind(mut script: Script, parameters: &Parameters) -> Result<Script> {
    let mut marks = 0;
    let mut is_used = vec![false; parameters.by_position.len()];
    for statement in &mut script.statements {
        for token in tokens(&statement.text).0.iter().filter(|token| is_placeholder(token)) {
            let key = &token.text[1..];
            marks += usize::from(key.is_empty());
            let position = if key.is_empty() { Some(marks) } else { key.parse().ok() };
            let value = match position.and_then(|position: usize| position.checked_sub(1)) {
                Some(at) => parameters.by_position.get(at).inspect(|_| is_used[at] = true),
                None => parameters.by_name.get(key),
            };
            let shown = if key.is_empty() { format!("question mark {marks}") } else { format!("`{}`", token.text) };
            let value = value.ok_or_else(|| mismatch(format!("no value is given for {shown}")))?;
            statement.parameters.push((token.start, value.clone()));
        }
    }
    match is_used.iter().position(|is_used| !is_used) {
        Some(at) => Err(mismatch(format!("the SQL has no placeholder for value {}", at + 1))),
        None => Ok(script),
    }
}

fn is_placeholder(token: &Token) -> bool {
    token.kind == TokenKind::Symbol && (token.text.starts_with('?') || token.text.starts_with('$') && token.text != "$")
}

fn mismatch(cause: String) -> Error {
    let params = option_named("params", None);
    Error::new(ErrorCode::InvalidSql, cause)
        .with_hint(format!("give {params} a list for ? and $1, or a dict for $name, and put no quotes around those"))
}

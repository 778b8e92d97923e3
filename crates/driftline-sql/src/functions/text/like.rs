//! `LIKE`, `SIMILAR TO` and `GLOB`.

use datafusion::logical_expr::{Expr, Like};

use super::as_texts;
use super::patterns::{Options, Syntax, compiled, ends_in_escape, escape_of};
use crate::Result;
use crate::functions::{self, Call, Library};
use crate::value::Value;
use crate::value::types::BOOLEAN;

pub(super) fn define(library: &mut Library) {
    library.section("");
    library.custom("like", like);
    library.custom("ilike", like);
    library.scalar("pattern of like", |pattern: &str| with_backslashes(pattern, None).ok());
    library.scalar("pattern of like", |pattern: &str, escape: &str| with_backslashes(pattern, escape_of(escape)?));
    library.scalar("similar to", |text: &str, pattern: &str| is_match(text, pattern, Syntax::Similar(Some('\\'))));
    library.scalar("similar to", |text: &str, pattern: &str, escape: &str| {
        is_match(text, pattern, Syntax::Similar(escape_of(escape)?))
    });
    library.scalar("glob", |text: &str, pattern: &str| is_match(text, pattern, Syntax::Glob));
    library.scalar("~*", |text: &str, pattern: &str| is_match(text, pattern, Syntax::Regex(Options::parse("i")?)));
    library.section("Patterns");
    library.in_sql("like_escape(text, pattern, mark)", "text like pattern escape mark");
    library.in_sql("ilike_escape(text, pattern, mark)", "text ilike pattern escape mark");
    library.in_sql("not_like_escape(text, pattern, mark)", "text not like pattern escape mark");
    library.in_sql("not_ilike_escape(text, pattern, mark)", "text not ilike pattern escape mark");
}

fn is_match(text: &str, pattern: &str, syntax: Syntax) -> Result<bool> {
    Ok(compiled(pattern, syntax)?.is_match(text))
}

/// It becomes DataFusion's own `LIKE`, by which files can be skipped.
fn like(call: &Call) -> Result<Option<Value>> {
    let texts = as_texts(call.arguments)?.filter(|texts| matches!(texts.len(), 2 | 3));
    let Some((text, pattern)) = texts.as_deref().and_then(<[Value]>::split_first) else { return Ok(None) };
    let pattern = functions::call("pattern of like", pattern)?;
    let in_one_case = |value: Value| if call.name == "ilike" { functions::call("lower", [value]) } else { Ok(value) };
    let text = in_one_case(text.clone())?.expr;
    let pattern = in_one_case(pattern)?.expr;
    Ok(Some(Value::new(Expr::Like(Like::new(false, text.into(), pattern.into(), None, false)), BOOLEAN)))
}

/// The same pattern for Arrow, whose escape is always a backslash.
fn with_backslashes(pattern: &str, escape: Option<char>) -> Result<String> {
    let mut result = String::with_capacity(pattern.len());
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        let is_escaped = Some(character) == escape;
        let character = if is_escaped { characters.next().ok_or_else(|| ends_in_escape(pattern))? } else { character };
        if character == '\\' || (is_escaped && matches!(character, '%' | '_')) {
            result.push('\\');
        }
        result.push(character);
    }
    Ok(result)
}

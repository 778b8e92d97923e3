//! A contract's own choice of a column's SQL type.

use driftline_core::{Column, Error, ErrorCode, Result, Type};

use crate::Dialect;
use crate::definition::SqlType;

/// The words that may follow the first in a type's name. Any other could be a constraint.
const FURTHER_WORDS: &str = "bit char character data day for large local month object precision raw second signed time \
                             to unsigned varying with without year zone";
/// Some systems let a column go without a type, and would take these for what they are.
const NOT_TYPES: &str = "as autoincrement check collate constraint default generated identity not null primary \
                         references unique";
/// Without a size, these hold one character, or no places, or are an error.
const SIZED: &str = "char character dec decimal nchar number numeric nvarchar nvarchar2 raw varbinary varchar varchar2";

/// The `db_type` that a contract `declared` for `column`, unless that would be narrower than the column is.
pub(crate) fn chosen(dialect: Dialect, column: &Column, declared: &Column) -> Result<Option<SqlType>> {
    let Some(sql) = declared.db_type.as_deref().map(str::trim).filter(|sql| !sql.is_empty()) else { return Ok(None) };
    let lower = sql.to_ascii_lowercase();
    if !is_type(&lower) {
        let cause = format!("column `{}`: the db_type `{}` is not the name of a type", column.name, sql.escape_debug());
        return Err(Error::new(ErrorCode::InvalidContract, cause)
            .with_column(&column.name)
            .with_hint("give only a name and its sizes, as in NUMERIC(12,2)"));
    }
    let types = dialect.spec().types();
    let would_round = types.sql_type(&column.ty).sql == types.text
        && types.affinity.is_some_and(|affinity| !(affinity.keeps_text)(sql));
    let known = lower.parse::<Type>().ok().filter(|known| known.widen_across_kinds(&column.ty).is_some());
    let holds = known.unwrap_or_else(|| declared.ty.clone());
    let is_fit = holds.holds(&column.ty) && !would_round && !is_among(&lower, SIZED);
    Ok(is_fit.then(|| SqlType::new(sql, holds)))
}

fn is_among(word: &str, words: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

/// Whether it is words and bracketed sizes, and nothing that could end the column's definition.
fn is_type(sql: &str) -> bool {
    let is_size = |size: &str| {
        let unit = size.trim().trim_start_matches(|c: char| c.is_ascii_digit()).trim_start();
        !size.trim().is_empty() && (unit.is_empty() || is_among(unit, "byte char codeunits32 g k m max octets"))
    };
    let mut pieces = sql.trim_end_matches("[]").split('(');
    let mut words: Vec<&str> = pieces.next().unwrap_or_default().split_terminator(' ').collect();
    let is_name = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.".contains(c))
    };
    if !words.first().is_some_and(|name| is_name(name) && !is_among(name, NOT_TYPES)) {
        return false;
    }
    for piece in pieces {
        match piece.split_once(')') {
            Some((sizes, after)) if sizes.split(',').all(is_size) => words.extend(after.split(' ')),
            _ => return false,
        }
    }
    words[1..].iter().all(|word| word.is_empty() || is_among(word, FURTHER_WORDS))
}

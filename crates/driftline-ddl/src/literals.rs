//! Comments and defaults as SQL.

use arrow::array::AsArray;
use driftline_core::source::Reading;
use driftline_core::{Column, Type};
use driftline_values::{Decoder, OwnedCells, Path, convert};

use crate::Dialect;
use crate::spec::Defaults;

impl Dialect {
    /// As much of a comment as the system keeps, as a literal.
    pub(crate) fn comment(self, comment: &str) -> String {
        const MORE: &str = "...";
        match self.spec().limits().longest_comment {
            longest if longest.fits(comment) => self.text(comment),
            longest => self.text(&format!("{}{MORE}", longest.prefix(comment, MORE.len()))),
        }
    }

    /// The column's default as a literal, if it is a value of the column's type that the system can spell.
    pub(crate) fn default_of(self, column: &Column, is_from_contract: bool) -> Option<String> {
        let types = self.spec().types();
        let defaults = types.defaults?;
        let given = column.default.as_deref().filter(|given| !given.contains('\0'))?;
        let literal = match &column.ty {
            Type::String(_) if !is_from_contract && is_expression(given) => return None,
            Type::String(_) if given.is_empty() => types.keeps.empty_text.then(|| self.text(""))?,
            Type::String(length) => {
                length.is_none_or(|length| given.chars().count() <= length as usize).then(|| self.text(given))?
            }
            Type::Json if !defaults.takes_json => return None,
            Type::Binary | Type::List(_) | Type::Struct(_) | Type::Null => return None,
            ty => {
                let value = spelled(given, ty, column.pattern.clone()).or_else(|| spelled(given, ty, None))?;
                self.typed(&defaults, &value, ty)?
            }
        };
        defaults.longest.fits(&literal).then_some(literal)
    }

    fn typed(self, defaults: &Defaults, value: &str, ty: &Type) -> Option<String> {
        let moment = || value.replace('T', " ").trim_end_matches("+00:00").trim_end_matches('Z').to_owned();
        Some(match ty {
            Type::Boolean => defaults.booleans[usize::from(value == "true")].into(),
            _ if self.keeps_as_text(ty) => self.text(value),
            // NaN and the infinities have no common spelling.
            _ if ty.is_number() => value.ends_with(|c: char| c.is_ascii_digit()).then(|| value.into())?,
            Type::Date => (defaults.date)(value),
            Type::Time => (defaults.time)(value),
            Type::Timestamp => (defaults.timestamp)(&moment()),
            Type::TimestampTz => (defaults.timestamp_tz)(&moment()),
            _ => self.text(value),
        })
    }
}

/// Reads a value as a contract's is read, and gives its one plain spelling.
fn spelled(given: &str, ty: &Type, pattern: Option<String>) -> Option<String> {
    let reading = Reading { pattern, declared: true, required: true, ..Reading::new("", ty.clone()) };
    let decoder = Decoder::new(&reading, Path::Plain).ok()?;
    let mut misfits = Vec::new();
    let value = decoder.decode(OwnedCells::from_iter([given]).cells(), &mut misfits).ok()?;
    let text = convert(&value, &Type::TEXT, &mut misfits).ok().filter(|_| misfits.is_empty())?;
    text.as_string_opt::<i32>()?.iter().next()?.map(String::from)
}

/// Whether a database's default for a text column looks like `uuid()` or `CURRENT_USER`.
fn is_expression(default: &str) -> bool {
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "_.".contains(c));
    let upper = default.to_ascii_uppercase();
    let is_call = default.split_once('(').is_some_and(|(function, rest)| is_name(function) && rest.contains(')'));
    is_call || upper.starts_with("CURRENT_") || ["SESSION_USER", "SYSTEM_USER", "SYSDATE"].contains(&upper.as_str())
}

//! Functions of regular expressions.

use arrow::array::{Array, AsArray};
use datafusion::common::ScalarValue;
use regex::{Captures, Regex};

use super::as_texts;
use super::columns::{Row, append, check_size, define_writer};
use super::patterns::{Options, Syntax, compiled};
use crate::functions::{self, Call, Library, nested};
use crate::value::Value;
use crate::value::conditions::{is_present, only_if};
use crate::value::types::{TEXT, item_of};
use crate::{Fault, Result};

type Texts = Vec<Option<String>>;

pub(super) fn define(library: &mut Library) {
    library.scalar("regexp_matches(text, pattern)", |text: &str, pattern: &str| matches(text, pattern, ""));
    library.scalar("regexp_matches(text, pattern, options)", matches);
    library.scalar("regexp_full_match(text, pattern)", |text: &str, pattern: &str| matches_all(text, pattern, ""));
    library.scalar("regexp_full_match(text, pattern, options)", matches_all);

    library.scalar("regexp_extract(text, pattern)", |text: &str, pattern: &str| extract(text, pattern, 0, ""));
    library.scalar("regexp_extract(text, pattern, group)", |text: &str, pattern: &str, group: i64| {
        extract(text, pattern, group, "")
    });
    library.scalar("regexp_extract(text, pattern, options)", |text: &str, pattern: &str, options: &str| {
        extract(text, pattern, 0, options)
    });
    library.scalar("regexp_extract(text, pattern, group, options)", extract);
    library.custom("regexp_extract(text, pattern, [name, …])", extract_named);

    library.scalar("regexp_extract_all(text, pattern)", |text: &str, pattern: &str| extract_all(text, pattern, 0, ""));
    library.scalar("regexp_extract_all(text, pattern, group)", |text: &str, pattern: &str, group: i64| {
        extract_all(text, pattern, group, "")
    });
    library.scalar("regexp_extract_all(text, pattern, group, options)", extract_all);

    define_writer(library, "regexp_replace(text, pattern, new)", &[TEXT, TEXT, TEXT], replace);
    define_writer(library, "regexp_replace(text, pattern, new, options)", &[TEXT, TEXT, TEXT, TEXT], replace);
    library
        .scalar("regexp_split_to_array(text, pattern)", |text: &str, pattern: Option<&str>| split(text, pattern, ""));
    library.scalar("regexp_split_to_array(text, pattern, options)", split);
    library.alias("regexp_split_to_array", &["string_split_regex", "str_split_regex"]);
    library.in_sql("regexp_split_to_table(text, pattern)", "unnest(regexp_split_to_array(text, pattern))");
    library.scalar("regexp_escape(text)", escape);
}

fn regex_of(pattern: &str, options: &str) -> Result<std::rc::Rc<Regex>> {
    compiled(pattern, Syntax::Regex(Options::parse(options)?))
}

fn matches(text: &str, pattern: &str, options: &str) -> Result<bool> {
    Ok(regex_of(pattern, options)?.is_match(text))
}

fn matches_all(text: &str, pattern: &str, options: &str) -> Result<bool> {
    Ok(compiled(pattern, Syntax::Whole(Options::parse(options)?))?.is_match(text))
}

fn no_such_group(pattern: &str, group: impl std::fmt::Display) -> Fault {
    Fault::failed(format!("the pattern `{pattern}` has no group {group}"))
        .with_hint("groups are in brackets and count from 1, and 0 is the whole match")
}

fn extract(text: &str, pattern: &str, group: i64, options: &str) -> Result<String> {
    let regex = regex_of(pattern, options)?;
    let found = match usize::try_from(group).map_err(|_| no_such_group(pattern, group))? {
        0 => regex.find(text).map(|found| found.as_str()),
        group => regex.captures(text).map(|groups| groups.get(group).map_or("", |found| found.as_str())),
    };
    let otherwise = if Options::parse(options)?.keeps_text { text } else { "" };
    Ok(found.unwrap_or(otherwise).into())
}

/// A struct with a field for each group.
fn extract_named(call: &Call) -> Result<Option<Value>> {
    let [text, pattern, names, options @ ..] = call.arguments else { return Ok(None) };
    if item_of(&names.ty) != Some(&TEXT) || options.len() > 1 || as_texts(&[text.clone(), pattern.clone()])?.is_none() {
        return Ok(None);
    }
    let names = constant_names(names)
        .ok_or_else(|| Fault::invalid("the groups' names must be constants").with_hint("write ['year', 'month']"))?;
    let letters = options.first().and_then(Value::constant_text).unwrap_or_default();
    if let Some(pattern) = pattern.constant_text()
        && regex_of(pattern, letters)?.captures_len() <= names.len()
    {
        return Err(no_such_group(pattern, names.len()));
    }
    let field = |(name, group): (String, i64)| {
        let arguments = [&[text.clone(), pattern.clone(), Value::literal(group)], options].concat();
        Ok((name, functions::call("regexp_extract", arguments)?))
    };
    let fields = names.into_iter().zip(1..).map(field).collect::<Result<_>>()?;
    only_if(is_present(text.clone()), nested::record(fields)?).map(Some)
}

fn constant_names(names: &Value) -> Option<Vec<String>> {
    let ScalarValue::List(list) = names.constant()? else { return None };
    let items = list.iter().next()?.filter(|items| !items.is_empty())?;
    items.as_string_opt::<i32>()?.iter().map(|name| name.map(String::from)).collect()
}

/// The offset after the character at this one, which at the end is past the text.
fn next_offset(text: &str, offset: usize) -> usize {
    offset + text[offset..].chars().next().map_or(1, char::len_utf8)
}

fn extract_all(text: &str, pattern: &str, group: i64, options: &str) -> Result<Texts> {
    let regex = regex_of(pattern, options)?;
    let mut results = Vec::new();
    let Ok(group) = usize::try_from(group) else { return Ok(results) };
    let mut groups = regex.capture_locations();
    let mut offset = 0;
    while offset <= text.len()
        && let Some(found) = regex.captures_read_at(&mut groups, text, offset)
    {
        if group >= groups.len() {
            return Err(no_such_group(pattern, group));
        }
        results.push(groups.get(group).map(|(start, end)| text[start..end].to_owned()));
        offset = if found.is_empty() { next_offset(text, found.end()) } else { found.end() };
    }
    Ok(results)
}

fn replace(row: Row, out: &mut String) -> Result<()> {
    let text = row.text(0);
    let new = row.text(2);
    let options = Options::parse(row.text(3))?;
    let regex = compiled(row.text(1), Syntax::Regex(options))?;
    let most = if options.is_global { usize::MAX } else { 1 };
    let mut offset = 0;
    if new.contains('\\') {
        for groups in regex.captures_iter(text).take(most) {
            out.push_str(&text[offset..groups.get_match().start()]);
            expand(out, new, &groups, row.text(1))?;
            offset = groups.get_match().end();
        }
    } else {
        for found in regex.find_iter(text).take(most) {
            out.push_str(&text[offset..found.start()]);
            append(out, new)?;
            offset = found.end();
        }
    }
    append(out, &text[offset..])
}

/// Writes `new` with the groups in place of `\1` and the like.
fn expand(out: &mut String, new: &str, groups: &Captures, pattern: &str) -> Result<()> {
    let mut characters = new.chars();
    while let Some(character) = characters.next() {
        if character != '\\' {
            out.push(character);
            continue;
        }
        let next = characters.next();
        match next.and_then(|digit| digit.to_digit(10)).map(|group| group as usize) {
            Some(group) if group >= groups.len() => return Err(no_such_group(pattern, group)),
            Some(group) => append(out, groups.get(group).map_or("", |found| found.as_str()))?,
            None if next == Some('\\') => out.push('\\'),
            None => {
                return Err(Fault::failed(format!("the replacement `{new}` has a backslash that means nothing"))
                    .with_hint(r"\1 is the first group, and \\ is a backslash"));
            }
        }
    }
    check_size(out.len())
}

fn split(text: &str, pattern: Option<&str>, options: &str) -> Result<Texts> {
    let Some(pattern) = pattern else { return Ok(vec![Some(text.into())]) };
    let regex = regex_of(pattern, options)?;
    let mut parts = Vec::new();
    let mut offset = 0;
    while offset < text.len()
        && let Some(found) = regex.find_at(text, offset)
    {
        // An empty match where a part begins parts off one character.
        let is_stuck = found.end() == offset;
        let end = if is_stuck { next_offset(text, offset) } else { found.start() };
        if is_stuck && end == text.len() {
            break;
        }
        parts.push(Some(text[offset..end].to_owned()));
        offset = end.max(found.end());
    }
    parts.push(Some(text[offset..].to_owned()));
    Ok(parts)
}

fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\0' => escaped.push_str(r"\x00"),
            _ if character.is_ascii_alphanumeric() || character == '_' || !character.is_ascii() => {
                escaped.push(character);
            }
            _ => escaped.extend(['\\', character]),
        }
    }
    escaped
}

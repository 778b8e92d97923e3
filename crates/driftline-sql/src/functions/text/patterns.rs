//! Compiles patterns. Regular expressions are RE2's, which the `regex` crate spells a little differently.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use regex::{Regex, RegexBuilder};

use crate::{Fault, Result};

const MOST_PATTERNS_KEPT: usize = 256;
const NEVER: &str = r"[^\s\S]";

/// One pattern, in each syntax that it was asked for in.
type Readings = Vec<(Syntax, Rc<Regex>)>;

thread_local! {
    static COMPILED: RefCell<HashMap<String, Readings>> = RefCell::default();
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Options {
    ignores_case: bool,
    is_literal: bool,
    dot_takes_newline: bool,
    pub is_global: bool,
    /// A text that does not match is its own result.
    pub keeps_text: bool,
}

impl Options {
    pub(super) fn parse(letters: &str) -> Result<Self> {
        let mut options = Self::default();
        for letter in letters.chars().filter(|letter| !letter.is_whitespace()) {
            match letter {
                'c' | 'i' => options.ignores_case = letter == 'i',
                'm' | 'n' | 'p' | 's' => options.dot_takes_newline = letter == 's',
                'l' => options.is_literal = true,
                'g' => options.is_global = true,
                'k' => options.keeps_text = true,
                _ => {
                    return Err(Fault::failed(format!("`{letter}` is no option of a regular expression"))
                        .with_hint("i ignores case, g replaces every match, and s lets a dot match a line break"));
                }
            }
        }
        Ok(options)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Syntax {
    Regex(Options),
    /// A regular expression that must match all of the text.
    Whole(Options),
    /// With its escape.
    Similar(Option<char>),
    Glob,
}

pub(super) fn compiled(pattern: &str, syntax: Syntax) -> Result<Rc<Regex>> {
    COMPILED.with_borrow_mut(|kept| {
        if let Some((_, regex)) = kept.get(pattern).into_iter().flatten().find(|(its, _)| *its == syntax) {
            return Ok(Rc::clone(regex));
        }
        let regex = Rc::new(compile(pattern, syntax)?);
        if kept.len() >= MOST_PATTERNS_KEPT {
            kept.clear();
        }
        kept.entry(pattern.into()).or_default().push((syntax, Rc::clone(&regex)));
        Ok(regex)
    })
}

fn compile(pattern: &str, syntax: Syntax) -> Result<Regex> {
    let wildcards = Options { dot_takes_newline: true, ..Options::default() };
    let (source, options) = match syntax {
        Syntax::Regex(options) | Syntax::Whole(options) if options.is_literal => (regex::escape(pattern), options),
        Syntax::Regex(options) | Syntax::Whole(options) => (from_re2(pattern), options),
        Syntax::Similar(escape) => (from_re2(&from_similar(pattern, escape)?), wildcards),
        Syntax::Glob => (from_glob(pattern).unwrap_or_else(|| NEVER.into()), wildcards),
    };
    let build = |source: &str| {
        let mut builder = RegexBuilder::new(source);
        builder.case_insensitive(options.ignores_case).dot_matches_new_line(options.dot_takes_newline);
        builder.build().map_err(|error| invalid(pattern, &error))
    };
    // It is first built as it is, since `a)(b` would pass within brackets.
    let regex = build(&source)?;
    if matches!(syntax, Syntax::Regex(_)) { Ok(regex) } else { build(&format!(r"\A(?:{source})\z")) }
}

fn invalid(pattern: &str, error: &regex::Error) -> Fault {
    let message = error.to_string();
    let cause = message.lines().last().unwrap_or_default().trim_start_matches("error: ");
    Fault::failed(format!("the pattern `{pattern}` is not valid: {cause}"))
        .with_hint("put a backslash before a character that stands for itself")
}

pub(super) fn escape_of(text: &str) -> Result<Option<char>> {
    let mut characters = text.chars();
    match (characters.next(), characters.next()) {
        (escape, None) => Ok(escape),
        _ => Err(Fault::failed(format!("the escape `{text}` is longer than one character"))),
    }
}

pub(super) fn ends_in_escape(pattern: &str) -> Fault {
    Fault::failed(format!("the pattern `{pattern}` ends in its escape character"))
        .with_hint("write it twice to match it")
}

fn take(rest: &mut &str) -> Option<char> {
    let mut characters = rest.chars();
    let first = characters.next();
    *rest = characters.as_str();
    first
}

fn eat(rest: &mut &str, start: char) -> bool {
    rest.strip_prefix(start).map(|after| *rest = after).is_some()
}

fn literal(character: char) -> String {
    regex::escape(character.encode_utf8(&mut [0; 4]))
}

fn from_re2(mut rest: &str) -> String {
    let mut source = String::new();
    while let Some(character) = take(&mut rest) {
        match character {
            '\\' => source.push_str(&escaped(&mut rest)),
            '[' => source.push_str(&class(&mut rest)),
            '{' if !begins_with_counts(rest) => source.push_str(r"\{"),
            other => source.push(other),
        }
    }
    source
}

/// As in `2}`, `2,}` or `2,5}`.
fn begins_with_counts(text: &str) -> bool {
    let is_digit = |character: char| character.is_ascii_digit();
    let rest = text.trim_start_matches(is_digit);
    rest.len() < text.len() && rest.strip_prefix(',').unwrap_or(rest).trim_start_matches(is_digit).starts_with('}')
}

/// What follows a backslash. RE2's digits, words and spaces are those of ASCII.
fn escaped(rest: &mut &str) -> String {
    match take(rest) {
        Some('d') => "[0-9]".into(),
        Some('D') => "[^0-9]".into(),
        Some('w') => "[0-9A-Za-z_]".into(),
        Some('W') => "[^0-9A-Za-z_]".into(),
        Some('s') => r"[\t\n\f\r ]".into(),
        Some('S') => r"[^\t\n\f\r ]".into(),
        Some(letter @ ('b' | 'B')) => format!(r"(?-u:\{letter})"),
        Some('Q') => {
            let (quoted, after) = rest.split_once(r"\E").unwrap_or((rest, ""));
            *rest = after;
            regex::escape(quoted)
        }
        Some(letter @ ('p' | 'P' | 'x')) if rest.starts_with('{') => {
            let (name, after) = rest.split_once('}').unwrap_or((rest, ""));
            *rest = after;
            format!(r"\{letter}{name}}}")
        }
        Some(other) if other.is_ascii_alphanumeric() => format!(r"\{other}"),
        Some(other) => literal(other),
        None => r"\".into(),
    }
}

/// What follows a `[`. RE2 has no classes within classes, and no operations on them.
fn class(rest: &mut &str) -> String {
    let mut source = String::from(if eat(rest, '^') { "[^" } else { "[" });
    let mut is_first = true;
    while !rest.is_empty() {
        if !std::mem::take(&mut is_first) && eat(rest, ']') {
            return source + "]";
        }
        let member = class_member(rest);
        source.push_str(&member);
        if !member.starts_with('[') && !rest.starts_with("-]") && eat(rest, '-') {
            source.push('-');
            source.push_str(&class_member(rest));
        }
    }
    source
}

fn class_member(rest: &mut &str) -> String {
    if let Some((name, after)) = rest.strip_prefix("[:").and_then(|named| named.split_once(":]")) {
        *rest = after;
        return format!("[:{name}:]");
    }
    match take(rest) {
        Some('\\') => escaped(rest),
        other => other.map(literal).unwrap_or_default(),
    }
}

fn from_similar(pattern: &str, escape: Option<char>) -> Result<String> {
    let mut rest = pattern;
    let mut source = String::new();
    let mut open_brackets = 0_usize;
    while let Some(character) = take(&mut rest) {
        match character {
            _ if Some(character) == escape => {
                source.push('\\');
                source.push(take(&mut rest).ok_or_else(|| ends_in_escape(pattern))?);
            }
            '\\' => source.push_str(r"\\"),
            '[' if open_brackets == 0 || rest.starts_with(':') => {
                open_brackets += 1;
                source.push('[');
                source.extend(['^', ']'].into_iter().filter(|leading| eat(&mut rest, *leading)));
            }
            _ if open_brackets > 0 => {
                open_brackets -= usize::from(character == ']');
                source.push(character);
            }
            '%' => source.push_str("(?:.*)"),
            '_' => source.push('.'),
            '.' | '^' | '$' => source.push_str(&literal(character)),
            other => source.push(other),
        }
    }
    Ok(source)
}

/// `None` if it breaks off, which makes it match nothing.
fn from_glob(mut rest: &str) -> Option<String> {
    let mut source = String::new();
    while let Some(character) = take(&mut rest) {
        match character {
            '*' => source.push_str(".*"),
            '?' => source.push('.'),
            '[' => source.push_str(&glob_class(&mut rest)?),
            '\\' => source.push_str(&literal(take(&mut rest)?)),
            other => source.push_str(&literal(other)),
        }
    }
    Some(source)
}

fn glob_class(rest: &mut &str) -> Option<String> {
    let mut source = format!("[{}{NEVER}", if eat(rest, '!') { "^" } else { "" });
    loop {
        let low = take(rest)?;
        let high = if !rest.starts_with("-]") && eat(rest, '-') { take(rest)? } else { low };
        if low <= high {
            source.push_str(&format!("{}-{}", literal(low), literal(high)));
        }
        if eat(rest, ']') {
            return Some(source + "]");
        }
    }
}

//! Reads JSON. As in DuckDB, it may have NaN, infinities, and a comma after the last item.

use std::borrow::Cow;

use super::tree::{Json, Member};
use crate::{Fault, Result};

/// Documents are walked by recursion.
const MOST_LEVELS: usize = 200;
const MOST_CHARS_SHOWN: usize = 60;

pub(super) fn parse(text: &str) -> Result<Json<'_>> {
    parse_if_valid(text)?.ok_or_else(|| {
        let mut shown: String = text.chars().take(MOST_CHARS_SHOWN).collect();
        if shown.len() < text.len() {
            shown.push('…');
        }
        Fault::failed(format!("`{shown}` is not valid JSON"))
            .with_hint("json_valid(text) finds such values; a string in JSON has double quotes, and ->> drops them")
    })
}

pub(super) fn parse_if_valid(text: &str) -> Result<Option<Json<'_>>> {
    let mut parser = Parser { rest: text, depth: 0 };
    let json = parser.value();
    if parser.depth > MOST_LEVELS {
        return Err(Fault::failed(format!("the JSON is nested deeper than the limit of {MOST_LEVELS} levels")));
    }
    Ok(json.filter(|_| parser.peek().is_none()))
}

struct Parser<'a> {
    rest: &'a str,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn peek(&mut self) -> Option<u8> {
        self.rest = self.rest.trim_start_matches([' ', '\t', '\n', '\r']);
        self.rest.bytes().next()
    }

    fn eat(&mut self, mark: u8) -> bool {
        let is_next = self.peek() == Some(mark);
        if is_next {
            self.take(1);
        }
        is_next
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    fn value(&mut self) -> Option<Json<'a>> {
        match self.peek()? {
            b'"' => self.string().map(Json::Text),
            b'[' => self.until(b']', Self::value).map(Json::Array),
            b'{' => self.until(b'}', Self::member).map(Json::Object),
            _ => self.word(),
        }
    }

    fn until<T>(&mut self, close: u8, entry: fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        self.take(1);
        self.depth += 1;
        if self.depth > MOST_LEVELS {
            return None;
        }
        let mut entries = Vec::new();
        while !self.eat(close) {
            entries.push(entry(self)?);
            if !self.eat(b',') && self.peek() != Some(close) {
                return None;
            }
        }
        self.depth -= 1;
        Some(entries)
    }

    fn member(&mut self) -> Option<Member<'a>> {
        self.peek().filter(|next| *next == b'"')?;
        let key = self.string()?;
        self.eat(b':').then_some(())?;
        Some((key, self.value()?))
    }

    fn string(&mut self) -> Option<Cow<'a, str>> {
        let mut end = 1;
        let mut has_escapes = false;
        loop {
            match self.rest.as_bytes().get(end)? {
                b'"' => break,
                b'\\' => {
                    has_escapes = true;
                    end += 2;
                }
                ..b' ' => return None,
                _ => end += 1,
            }
        }
        let quoted = self.take(end + 1);
        if has_escapes { serde_json::from_str(quoted).ok().map(Cow::Owned) } else { Some(quoted[1..end].into()) }
    }

    fn word(&mut self) -> Option<Json<'a>> {
        let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
        match self.take(self.rest.bytes().take_while(is_in_word).count()) {
            "null" => Some(Json::Null),
            "true" => Some(Json::Boolean(true)),
            "false" => Some(Json::Boolean(false)),
            word => is_number(word).then(|| Json::Number(word.into())),
        }
    }
}

fn is_number(word: &str) -> bool {
    let are_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let size = word.strip_prefix('-').unwrap_or(word);
    let (mantissa, exponent) = size.split_once(['e', 'E']).unwrap_or((size, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, "0"));
    let exponent = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
    ([whole, fraction, exponent].into_iter().all(are_digits) && (whole == "0" || !whole.starts_with('0')))
        || ["nan", "inf", "infinity"].iter().any(|name| size.eq_ignore_ascii_case(name))
}

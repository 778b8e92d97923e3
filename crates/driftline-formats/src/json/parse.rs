//! Checks one value, and files its parts in a tree.

use driftline_core::source::MAX_COLUMNS;
use driftline_values::Span;

use super::scalars::{Flaw, bare_end, string_end, unescape};
use super::tree::{Kind, ROOT, Tree, Value};
use crate::limits::MAX_LEVELS;

#[derive(Clone, Copy, Debug)]
pub(super) enum Stop {
    Malformed(Flaw),
    TooDeep,
    TooManyKeys,
}

impl From<Flaw> for Stop {
    fn from(flaw: Flaw) -> Self {
        Self::Malformed(flaw)
    }
}

/// A value that is well formed.
pub(super) struct Parsed {
    pub end: usize,
    /// The node of the first key that one of its objects has twice.
    pub repeated: Option<usize>,
}

/// Adds the value at `start` to the tree's records. After a failure the tree must be rolled back.
pub(super) fn parse(tree: &mut Tree, text: &[u8], start: usize) -> Result<Parsed, Stop> {
    let mut parser = Parser { tree, text, repeated: None };
    let end = parser.value(ROOT, 0, start, 0)?;
    Ok(Parsed { end, repeated: parser.repeated })
}

#[inline(always)]
pub(super) fn skip_space(text: &[u8], mut at: usize) -> usize {
    while matches!(text.get(at), Some(b' ' | b'\t' | b'\r' | b'\n')) {
        at += 1;
    }
    at
}

/// Each method takes the position of what it reads, and gives the position after it.
struct Parser<'a> {
    tree: &'a mut Tree,
    text: &'a [u8],
    repeated: Option<usize>,
}

impl Parser<'_> {
    #[inline(always)]
    fn value(&mut self, node: usize, owner: u32, at: usize, depth: usize) -> Result<usize, Stop> {
        let quotes = match self.text.get(at) {
            Some(b'"') => 1,
            Some(b'{') => return self.container(Kind::Object, node, owner, at, depth + 1),
            Some(b'[') => return self.container(Kind::List, node, owner, at, depth + 1),
            _ => 0,
        };
        let (end, kind) = if quotes == 1 { string_end(self.text, at + 1) } else { bare_end(self.text, at) }?;
        let span = Span { start: (at + quotes) as u32, end: end as u32 };
        self.tree.nodes[node].values.push(Value { span, owner, kind });
        Ok(end + quotes)
    }

    fn container(&mut self, kind: Kind, node: usize, owner: u32, start: usize, depth: usize) -> Result<usize, Stop> {
        if depth > MAX_LEVELS {
            return Err(Stop::TooDeep);
        }
        let position = self.tree.nodes[node].values.len() as u32;
        let first = skip_space(self.text, start + 1);
        let end = match (kind, self.text.get(first)) {
            (Kind::Object, Some(b'}')) | (Kind::List, Some(b']')) => first + 1,
            (Kind::Object, _) => self.members(node, position, first, depth)?,
            _ => self.items(node, position, first, depth)?,
        };
        self.tree.nodes[node].values.push(Value { span: Span { start: start as u32, end: end as u32 }, owner, kind });
        Ok(end)
    }

    fn items(&mut self, node: usize, list: u32, mut at: usize, depth: usize) -> Result<usize, Stop> {
        let item = self.tree.item(node);
        loop {
            at = skip_space(self.text, self.value(item, list, at, depth)?);
            match self.text.get(at) {
                Some(b',') => at = skip_space(self.text, at + 1),
                Some(b']') => return Ok(at + 1),
                _ => return Err(Flaw { at, why: "`,` or `]` is expected" }.into()),
            }
        }
    }

    #[inline(always)]
    fn members(&mut self, node: usize, object: u32, mut at: usize, depth: usize) -> Result<usize, Stop> {
        let text = self.text;
        let mut previous = ROOT;
        let mut field = self.tree.nodes[node].likely_first;
        loop {
            let written = &self.tree.nodes[field].written;
            if field != ROOT && text[at..].starts_with(written) {
                at += written.len();
            } else {
                (field, at) = self.unexpected_key(node, previous, at)?;
            }
            let found = &self.tree.nodes[field];
            let likely_next = found.likely_next;
            if found.values.last().is_some_and(|value| value.owner == object) {
                self.repeated.get_or_insert(field);
            }
            at = skip_space(text, self.value(field, object, skip_space(text, at), depth)?);
            match text.get(at) {
                Some(b',') => at = skip_space(text, at + 1),
                Some(b'}') => return Ok(at + 1),
                _ => return Err(Flaw { at, why: "`,` or `}` is expected" }.into()),
            }
            previous = field;
            field = likely_next;
        }
    }

    /// Reads a key and its colon, and expects that key after `previous` from now on.
    #[inline(never)]
    fn unexpected_key(&mut self, node: usize, previous: usize, at: usize) -> Result<(usize, usize), Stop> {
        let text = self.text;
        if text.get(at) != Some(&b'"') {
            return Err(Flaw { at, why: "a key in double quotes is expected" }.into());
        }
        let (end, kind) = string_end(text, at + 1)?;
        let colon = skip_space(text, end + 1);
        if text.get(colon) != Some(&b':') {
            return Err(Flaw { at: colon, why: "`:` is expected" }.into());
        }
        let mut key = &text[at + 1..end];
        let mut unescaped = Vec::new();
        if kind == Kind::Escaped {
            unescape(key, &mut unescaped);
            key = &unescaped;
        }
        let field = self.tree.field(node, &String::from_utf8_lossy(key), &text[at..=colon]);
        // Earlier records are within the limit, so this one is past it on its own.
        if self.tree.keys > 2 * MAX_COLUMNS {
            return Err(Stop::TooManyKeys);
        }
        match previous {
            ROOT => self.tree.nodes[node].likely_first = field,
            _ => self.tree.nodes[previous].likely_next = field,
        }
        Ok((field, colon + 1))
    }
}

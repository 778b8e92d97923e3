//! The texts of an xlsx workbook, shared or in their cells.

use std::io::BufRead;

use driftline_core::Result;

use super::regular;
use crate::workbook::xml::{Node, Xml};

#[derive(Default)]
pub(super) struct SharedStrings {
    text: String,
    ends: Vec<usize>,
}

impl SharedStrings {
    pub(super) fn read(mut xml: Xml<impl BufRead>, scans: bool) -> Result<Self> {
        let mut strings = Self::default();
        let mut runs = Runs::default();
        while let Some(node) = xml.next_node()? {
            match node {
                Node::Close(tag) if tag.name() == "si" => {
                    strings.ends.push(strings.text.len());
                    if scans && runs.is_idle() {
                        xml.scan(|bytes| Ok((strings.scan(bytes), ())))?;
                    }
                }
                node => runs.take(&node, &mut strings.text),
            }
        }
        Ok(strings)
    }

    /// Takes the regular texts that come first, and counts their bytes.
    fn scan(&mut self, xml: &[u8]) -> usize {
        let mut rest = xml;
        while let Some((text, after)) = regular::shared_text(rest) {
            push_unescaped(text, &mut self.text);
            self.ends.push(self.text.len());
            rest = after;
        }
        xml.len() - rest.len()
    }

    pub(super) fn get(&self, index: usize) -> Option<&str> {
        let end = *self.ends.get(index)?;
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        self.text.get(start..end)
    }
}

/// Joins the runs of a text that has several fonts, and leaves out its phonetic guide.
#[derive(Default)]
pub(super) struct Runs {
    run: String,
    is_in_run: bool,
    keeps_spaces: bool,
    is_phonetic: bool,
}

impl Runs {
    /// Whether every run and guide that has opened has closed.
    pub(super) fn is_idle(&self) -> bool {
        !self.is_in_run && !self.is_phonetic
    }

    /// Appends each run to `text` as it ends.
    pub(super) fn take(&mut self, node: &Node, text: &mut String) {
        match node {
            Node::Open(tag) if tag.name() == "t" => {
                self.run.clear();
                self.is_in_run = !self.is_phonetic;
                self.keeps_spaces = tag.get("space").is_some_and(|space| space == "preserve");
            }
            Node::Text(piece) if self.is_in_run => self.run.push_str(piece),
            Node::Close(tag) if self.is_in_run && tag.name() == "t" => {
                self.is_in_run = false;
                push_unescaped(if self.keeps_spaces { &self.run } else { self.run.trim_ascii() }, text);
            }
            Node::Open(tag) if tag.name() == "rPh" => self.is_phonetic = true,
            Node::Close(tag) if tag.name() == "rPh" => self.is_phonetic = false,
            _ => {}
        }
    }
}

/// Characters that XML cannot hold are written as in `_x000D_`.
pub(super) fn push_unescaped(escaped: &str, text: &mut String) {
    let mut rest = escaped;
    while let Some((before, after)) = rest.split_once('_') {
        text.push_str(before);
        let (character, after) = split_escape(after).unwrap_or(('_', after));
        text.push(character);
        rest = after;
    }
    text.push_str(rest);
}

fn split_escape(text: &str) -> Option<(char, &str)> {
    let (digits, rest) = text.strip_prefix('x')?.split_at_checked(4)?;
    let code = u32::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))?;
    Some((char::from_u32(code)?, rest.strip_prefix('_')?))
}

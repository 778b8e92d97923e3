//! Lists the members of a document's outer objects, in one pass that holds little of it at a time.
//!
//! It follows objects only. Of any other value it finds just the end.

use std::ops::Range;

use driftline_core::source::MAX_COLUMNS;
use driftline_core::{Error, Result};

use super::document::OpenValue;
use super::records::count_lines;
use super::scalars::unescape;
use super::{File, malformed};
use crate::hash::LEAF_BYTES;
use crate::limits::MAX_LEVELS;

/// The rest of a longer key is left out of its path.
const MAX_KEY_BYTES: usize = 1024;

#[derive(Debug, Default)]
pub(super) struct Outline {
    /// Those of the first outer object, at any depth, up to the limit of columns. A parent comes before its members.
    pub members: Vec<Member>,
    /// The values at the wanted path, in all the outer objects.
    pub wanted: Vec<(Kind, Range<u64>)>,
    /// The file holds more than one outer object.
    pub has_several: bool,
    /// It ended the pass. A value that was still open runs to the end of the file.
    pub fault: Option<Error>,
}

#[derive(Debug)]
pub(super) struct Member {
    pub key: String,
    /// The position of the member whose object holds it.
    pub parent: Option<usize>,
    pub kind: Kind,
    pub bytes: Range<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Object,
    /// An array whose first item is an object.
    Records,
    EmptyArray,
    OtherArray,
    Null,
    Scalar,
}

impl Outline {
    /// With no `wanted` path, it stops at a second outer value.
    pub(super) async fn of(file: &File, wanted: Option<&str>) -> Result<Self> {
        let size = file.blob.size();
        let mut outliner = Outliner { wanted, size, line: 1, ..Outliner::default() };
        for base in (file.layout.start..size).step_by(LEAF_BYTES as usize) {
            let text = file.blob.read(base..base + LEAF_BYTES).await?;
            if let Err(stop) = outliner.feed(&text, base) {
                return Ok(Self { fault: stop, ..outliner.outline });
            }
        }
        let fault =
            (outliner.expects != Expects::Outer).then(|| malformed("the file is cut off").at_line(outliner.line));
        Ok(Self { fault, ..outliner.outline })
    }

    /// The member at `position` and those that hold it, from the inside out.
    pub(super) fn lineage(&self, position: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(position), |at| self.members[*at].parent)
    }

    pub(super) fn path(&self, position: usize) -> String {
        let mut keys: Vec<&str> = self.lineage(position).map(|at| self.members[at].key.as_str()).collect();
        keys.reverse();
        keys.join(".")
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Expects {
    #[default]
    Outer,
    FirstKey,
    Key,
    RestOfKey {
        after_backslash: bool,
    },
    Colon,
    Value,
    FirstItem,
    RestOfValue,
    Comma,
}

/// A member whose value has started and not ended.
#[derive(Debug)]
struct OpenMember {
    /// Its positions in [`Outline::members`] and [`Outline::wanted`].
    listed: Option<usize>,
    wanted: Option<usize>,
    /// The length of the path without it.
    outer_path: usize,
}

/// Why the pass ends early: a fault, or else that nothing more is needed.
type Stop = Option<Error>;

#[derive(Debug, Default)]
struct Outliner<'a> {
    wanted: Option<&'a str>,
    size: u64,
    line: u64,
    expects: Expects,
    has_started: bool,
    key: Vec<u8>,
    /// The keys of the open members, each after a point.
    path: String,
    open: Vec<OpenMember>,
    skipped: OpenValue,
    outline: Outline,
}

impl Outliner<'_> {
    fn feed(&mut self, text: &[u8], base: u64) -> Result<(), Stop> {
        let mut at = 0;
        while at < text.len() {
            if self.expects != Expects::RestOfValue {
                self.step(text[at], base + at as u64)?;
                at += usize::from(self.expects != Expects::RestOfValue);
                continue;
            }
            let length = self.skipped.follow(&text[at..]);
            let end = length.map_or(text.len(), |length| at + length);
            self.line += count_lines(&text[at..end]);
            at = end;
            if length.is_some() {
                self.close(base + end as u64);
            }
        }
        Ok(())
    }

    /// Takes the byte, unless it leaves it for the rest of a value.
    fn step(&mut self, byte: u8, offset: u64) -> Result<(), Stop> {
        let line = self.line;
        let fault = |why| Err(Some(malformed(why).at_line(line)));
        match (self.expects, byte) {
            (Expects::RestOfKey { after_backslash: false }, b'"') => self.expects = Expects::Colon,
            (Expects::RestOfKey { after_backslash }, _) => {
                if self.key.len() < MAX_KEY_BYTES {
                    self.key.push(byte);
                }
                self.expects = Expects::RestOfKey { after_backslash: !after_backslash && byte == b'\\' };
            }
            (_, b'\n') => self.line += 1,
            (_, b' ' | b'\t' | b'\r') => {}
            (Expects::Outer, _) => return self.start_outer(byte),
            (Expects::FirstKey | Expects::Comma, b'}') => self.close(offset + 1),
            (Expects::FirstKey | Expects::Key, b'"') => {
                self.key.clear();
                self.expects = Expects::RestOfKey { after_backslash: false };
            }
            (Expects::FirstKey | Expects::Key, _) => return fault("a key in double quotes is expected"),
            (Expects::Colon, b':') => self.expects = Expects::Value,
            (Expects::Colon, _) => return fault("`:` is expected"),
            (Expects::Value, b',' | b'}' | b']') => return fault("a value is expected"),
            (Expects::Value, _) => self.start_value(byte, offset),
            (Expects::FirstItem, _) => self.start_items(byte),
            (Expects::Comma, b',') => self.expects = Expects::Key,
            (Expects::Comma | Expects::RestOfValue, _) => return fault("`,` or `}` is expected"),
        }
        Ok(())
    }

    fn start_outer(&mut self, byte: u8) -> Result<(), Stop> {
        self.outline.has_several = std::mem::replace(&mut self.has_started, true);
        self.expects = Expects::FirstKey;
        match (self.wanted, self.outline.has_several, byte) {
            (Some(_), _, b'{') | (None, false, b'{') => Ok(()),
            (Some(_), true, _) => Err(Some(malformed("an object is expected").at_line(self.line))),
            _ => Err(None),
        }
    }

    fn start_value(&mut self, byte: u8, start: u64) {
        let kind = match byte {
            b'{' => Kind::Object,
            b'[' => Kind::OtherArray,
            b'n' => Kind::Null,
            _ => Kind::Scalar,
        };
        self.open_member(kind, start..self.size);
        self.skipped = OpenValue::default();
        self.expects = match kind {
            Kind::Object if self.open.len() < MAX_LEVELS => Expects::FirstKey,
            Kind::OtherArray => Expects::FirstItem,
            _ => Expects::RestOfValue,
        };
    }

    fn open_member(&mut self, kind: Kind, bytes: Range<u64>) {
        let mut key = Vec::new();
        unescape(&self.key, &mut key);
        let key = String::from_utf8_lossy(&key).into_owned();
        let mut open = OpenMember { listed: None, wanted: None, outer_path: self.path.len() };
        self.path.extend([".", &key]);

        let outline = &mut self.outline;
        if self.wanted == self.path.strip_prefix('.') {
            open.wanted = Some(outline.wanted.len());
            outline.wanted.push((kind, bytes.clone()));
        }
        if !outline.has_several && outline.members.len() <= MAX_COLUMNS {
            open.listed = Some(outline.members.len());
            outline.members.push(Member { key, parent: self.open.last().and_then(|outer| outer.listed), kind, bytes });
        }
        self.open.push(open);
    }

    fn start_items(&mut self, first: u8) {
        let kind = match first {
            b'{' => Kind::Records,
            b']' => Kind::EmptyArray,
            _ => Kind::OtherArray,
        };
        if let Some(listed) = self.open.last().and_then(|open| open.listed) {
            self.outline.members[listed].kind = kind;
        }
        self.skipped.follow(b"[");
        self.expects = Expects::RestOfValue;
    }

    /// Ends the innermost open member, or else the outer object.
    fn close(&mut self, end: u64) {
        let Some(open) = self.open.pop() else { return self.expects = Expects::Outer };
        if let Some(listed) = open.listed {
            self.outline.members[listed].bytes.end = end;
        }
        if let Some(wanted) = open.wanted {
            self.outline.wanted[wanted].1.end = end;
        }
        self.path.truncate(open.outer_path);
        self.expects = Expects::Comma;
    }
}

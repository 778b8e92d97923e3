//! Scans rows, cells and texts that are written just as spreadsheets write nearly all of them, without an XML reader.
//!
//! Each function takes one item from the start of its bytes, and gives what follows. It declines anything else, such as a
//! formula, an entity, a prefix, or an item that is cut off. The XML reader takes that, and is the plain twin.

use crate::workbook::area::Position;

#[derive(Debug)]
pub(super) enum Item<'a> {
    /// With its number, from 1.
    RowStart(u32),
    RowEnd,
    Cell(Cell<'a>),
}

#[derive(Debug)]
pub(super) struct Cell<'a> {
    pub position: Position,
    pub style: u32,
    /// What its `t` says, if it has one.
    pub holds: &'a [u8],
    pub content: Content<'a>,
}

#[derive(Debug)]
pub(super) enum Content<'a> {
    Nothing,
    Stored(&'a str),
    /// Still with any `_x000D_`.
    Inline(&'a str),
}

type Scanned<'a, T> = Option<(T, &'a [u8])>;

#[inline(always)]
pub(super) fn item(xml: &[u8]) -> Scanned<'_, Item<'_>> {
    if let Some(rest) = xml.strip_prefix(b"<c r=\"") {
        cell(rest).map(|(cell, rest)| (Item::Cell(cell), rest))
    } else if let Some(rest) = xml.strip_prefix(b"</row>") {
        Some((Item::RowEnd, rest))
    } else {
        let (number, rest) = number(xml.strip_prefix(b"<row r=\"")?)?;
        Some((Item::RowStart(number), after_attributes(rest)?))
    }
}

pub(super) fn shared_text(xml: &[u8]) -> Scanned<'_, &str> {
    let (text, rest) = run(xml.strip_prefix(b"<si>")?)?;
    Some((text, rest.strip_prefix(b"</si>")?))
}

#[inline(always)]
fn cell(xml: &[u8]) -> Scanned<'_, Cell<'_>> {
    let (column, rest) = column(xml)?;
    let (row, mut rest) = number(rest)?;
    let mut cell = Cell { position: (row.checked_sub(1)?, column), style: 0, holds: b"", content: Content::Nothing };
    loop {
        if let Some(after) = rest.strip_prefix(b">") {
            rest = after;
            break;
        } else if let Some(after) = rest.strip_prefix(b" t=\"").filter(|_| cell.holds.is_empty()) {
            (cell.holds, rest) = after.split_at(after.iter().position(|byte| !byte.is_ascii_alphabetic())?);
            rest = rest.strip_prefix(b"\"")?;
        } else if let Some(after) = rest.strip_prefix(b" s=\"") {
            (cell.style, rest) = number(after)?;
        } else {
            return Some((cell, rest.strip_prefix(b"/>").or_else(|| rest.strip_prefix(b" />"))?));
        }
    }
    if let Some(after) = rest.strip_prefix(b"<v>") {
        let (stored, after) = text(after)?;
        cell.content = Content::Stored(stored);
        rest = after.strip_prefix(b"</v>")?;
    } else if let Some(after) = rest.strip_prefix(b"<is>") {
        let (inline, after) = run(after)?;
        cell.content = Content::Inline(inline);
        rest = after.strip_prefix(b"</is>")?;
    }
    Some((cell, rest.strip_prefix(b"</c>")?))
}

/// Up to three capitals, as a number from 0.
#[inline(always)]
fn column(xml: &[u8]) -> Scanned<'_, u32> {
    let mut number = 0;
    for (at, byte) in xml.iter().take(4).enumerate() {
        if !byte.is_ascii_uppercase() {
            return Some((u32::checked_sub(number, 1)?, &xml[at..]));
        }
        number = number * 26 + u32::from(byte - b'A') + 1;
    }
    None
}

/// Up to nine digits, and the quote that ends them.
#[inline(always)]
fn number(xml: &[u8]) -> Scanned<'_, u32> {
    let mut number = 0_u32;
    for (at, byte) in xml.iter().take(10).enumerate() {
        if !byte.is_ascii_digit() {
            return (at > 0 && *byte == b'"').then(|| (number, &xml[at + 1..]));
        }
        number = number.wrapping_mul(10).wrapping_add(u32::from(byte - b'0'));
    }
    None
}

/// Passes over the rest of a tag that opens, and does not also close.
fn after_attributes(xml: &[u8]) -> Option<&[u8]> {
    let mut is_quoted = false;
    for (at, byte) in xml.iter().enumerate() {
        match byte {
            b'"' => is_quoted = !is_quoted,
            b'>' if !is_quoted => return Some(&xml[at + 1..]),
            b'/' | b'\'' | 0x80.. => return None,
            _ => {}
        }
    }
    None
}

/// A `t` element's text, trimmed unless it keeps its spaces.
#[inline(always)]
fn run(xml: &[u8]) -> Scanned<'_, &str> {
    let (text, rest) = match xml.strip_prefix(b"<t>") {
        Some(after) => text(after).map(|(text, rest)| (text.trim_ascii(), rest))?,
        None => text(xml.strip_prefix(b"<t xml:space=\"preserve\">")?)?,
    };
    Some((text, rest.strip_prefix(b"</t>")?))
}

/// Up to the next tag, entity or CR. The caller finds its own closing tag only after the first of these.
#[inline(always)]
fn text(xml: &[u8]) -> Scanned<'_, &str> {
    const SHORT: usize = 16;
    let is_end = |byte: &u8| matches!(byte, b'<' | b'&' | b'\r');
    let length = xml.iter().take(SHORT).position(is_end).or_else(|| memchr::memchr3(b'<', b'&', b'\r', xml))?;
    let (text, rest) = xml.split_at(length);
    Some((str::from_utf8(text).ok()?, rest))
}

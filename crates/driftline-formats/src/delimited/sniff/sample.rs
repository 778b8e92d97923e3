//! The first rows of a file, as one dialect reads them.

use std::collections::BTreeSet;

use driftline_values::Shape;

use crate::Scanner;
use crate::delimited::Dialect;
use crate::delimited::structure::{Line, MAX_FIELDS, Row, is_typed};
use crate::delimited::tokenizer::{Block, Tokenizer};
use crate::text::Origin;

const SAMPLE_ROWS: usize = 50;
/// Fewer do for a file that starts as a plain table, which keeps the cost of a small file low.
const PLAIN_TABLE_ROWS: usize = 12;

/// The start of a file.
pub(super) struct Head<'a> {
    pub text: &'a [u8],
    pub origin: &'a Origin,
    pub expected_names: &'a BTreeSet<String>,
    pub is_whole: bool,
    /// Where the sample starts, after what is skipped outright.
    pub start: usize,
    /// The line ends before that.
    pub line: u64,
}

pub(super) struct Sample {
    pub dialect: Dialect,
    /// Blank rows are left out, as are rules, counts, and comments among the rows.
    pub rows: Vec<Row>,
    /// More text would add no row.
    pub is_complete: bool,
    pub next_start: usize,
    pub next_line: u64,
}

impl Sample {
    pub(super) fn take(head: &Head, dialect: Dialect) -> Self {
        let Head { text, is_whole, start: position, .. } = *head;
        let mut tokenizer = Tokenizer {
            text,
            is_whole,
            dialect: &dialect,
            full: 1..=usize::MAX,
            scanner: Scanner::Best,
            position,
            line: 0,
            runaway: None,
        };
        let mut rows = Vec::new();
        let mut block = Block::default();
        let mut after_blank = false;
        let mut more = true;
        let mut enough = SAMPLE_ROWS;
        while more && rows.len() < enough && tokenizer.position < text.len() {
            more = tokenizer.fill(&mut block, tokenizer.position + 1).is_ok();
            for record in &block.records {
                let line = Line { dialect: &dialect, text, block: &block, record };
                let row = Row { line: head.line + u64::from(record.line), after_blank, ..Row::of(line) };
                if row.values.iter().all(|value| value.trim_ascii().is_empty()) && row.width <= MAX_FIELDS {
                    after_blank = true;
                } else if !line.is_ornament(&row, &rows) {
                    after_blank = false;
                    rows.push(row);
                }
            }
            if rows.len() == PLAIN_TABLE_ROWS
                && !dialect.is_sheet()
                && is_plain_table(&rows)
                && memchr::memchr(b'\\', text).is_none()
            {
                enough = PLAIN_TABLE_ROWS;
            }
        }
        if dialect.is_sheet() {
            pad_to_widest(&mut rows);
        }
        let next_start = tokenizer.position;
        let next_line = head.line + u64::from(tokenizer.line);
        let is_too_wide = rows.first().is_some_and(|row| row.width > MAX_FIELDS);
        let is_complete = rows.len() == enough || (is_whole && more) || is_too_wide;
        Self { dialect, rows, is_complete, next_start, next_line }
    }
}

/// Whether a row of text is followed by rows as wide, with numbers or dates in the same places.
fn is_plain_table(rows: &[Row]) -> bool {
    let [header, first, rest @ ..] = rows else { return false };
    let typed = |row: &Row, column: usize| is_typed(row.shape(column));
    let is_alike = |row: &Row| {
        !row.after_blank
            && row.width == header.width
            && (0..row.width).all(|column| typed(row, column) == typed(first, column))
    };
    header.shapes.iter().all(|shape| *shape == Shape::Text)
        && (0..first.width).filter(|column| typed(first, *column)).count() >= 2
        && is_alike(first)
        && rest.iter().all(is_alike)
}

/// A sheet's rows are never short, so their widths say nothing of what they are.
fn pad_to_widest(rows: &mut [Row]) {
    let width = rows.iter().map(|row| row.width).max().unwrap_or(0);
    for row in rows {
        row.width = width;
        row.values.resize(width, Vec::new());
        row.shapes.resize(width, Shape::Null);
    }
}

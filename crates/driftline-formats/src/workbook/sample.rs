//! A sheet's first rows, and whether they are a table or notes.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use driftline_core::Result;
use driftline_core::names::{loose, normalize};

use super::book::Book;
use super::row::Row;
use super::value::CellKind;
use crate::delimited::is_column_name;

const MAX_ROWS: usize = 200;
const MAX_BYTES: usize = 8 << 20;
/// A header is looked for in this many rows.
const HEADER_ROWS: usize = 40;
/// One column of so many rows is a table, even if they are sentences.
const LONG_LIST_ROWS: usize = 50;
/// So many rows with no gap are a table, unless they are sentences.
const SHORT_LIST_ROWS: usize = 6;
const SENTENCE_WORDS: usize = 5;

/// What sheets of notes are called.
const NOTES_NAMES: &str = "about anleitung changelog contents copyright cover definitions dictionary disclaimer \
    documentation footnotes glossary guidance help hinweise index info information instructions intro introduction \
    legend legende meta metadata methodology notas note notes readme sommaire toc";
/// Those that a sheet of records could have too.
const RECORDS_NAMES: &str = "index info information notas note notes";
/// What a table that explains a workbook has a row for.
const EXPLAINED_WORDS: &str = "abbreviation attribute column field sheet symbol tab table term variable worksheet";
/// What else its columns are called.
const EXPLAINING_WORDS: &str = "code comment comments definition format item key label meaning name no number ref \
    reference text type unit units value";
/// The labels of facts about a workbook.
const LABEL_WORDS: &str = "author company contact copyright created date description email exported generated \
    licence license modified note notes owner period prepared published publisher report source title updated version";
const FILLER_WORDS: &str = "and at by data last name of on page sheet table the this";

#[derive(Default)]
pub(super) struct Sample {
    pub rows: Vec<Row>,
    bytes: usize,
}

impl Sample {
    pub(super) fn of(book: &mut dyn Book, sheet: usize, first_row: u32) -> Result<Self> {
        let mut sample = Self::default();
        book.visit(sheet, &mut |row| {
            if row.index >= first_row {
                sample.push(row.clone());
            }
            Ok(if sample.is_full() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        Ok(sample)
    }

    pub(super) fn push(&mut self, row: Row) {
        self.bytes += row.text_bytes() + size_of_val(&row.cells[..]);
        self.rows.push(row);
    }

    pub(super) fn is_full(&self) -> bool {
        self.rows.len() >= MAX_ROWS || (self.bytes >= MAX_BYTES && self.rows.len() >= 2)
    }

    /// In doubt it is a table, since a table that is taken for notes is lost.
    pub(super) fn holds_table(&self, sheet_name: &str) -> bool {
        let wide: Vec<&Row> = self.rows.iter().filter(|row| row.cells.len() >= 2).collect();
        let width = wide.iter().map(|row| row.cells.len()).max().unwrap_or(1);
        let has_values = |row: &&Row| row.cells.iter().skip(1).any(|cell| cell.kind != CellKind::Text);
        if is_named_as_notes(sheet_name) {
            let is_of_values = 2 * wide.iter().copied().filter(has_values).count() >= wide.len();
            let is_of_records =
                is_one_of(sheet_name, RECORDS_NAMES) && wide.first().is_some_and(|row| heads_records(row));
            return wide.len() >= 2 && (is_of_values || is_of_records) && !are_facts(&wide);
        }
        match wide[..] {
            [only] if width > 2 => has_values(&only) || self.rows.last().is_some_and(|last| last.index > only.index),
            [] | [_] => self.holds_list(),
            _ => width > 2 || !are_facts(&wide),
        }
    }

    /// Whether one column holds values, rather than titles or sentences.
    fn holds_list(&self) -> bool {
        let Some((first, below)) = self.rows.split_first().filter(|(_, below)| !below.is_empty()) else { return false };
        let is_value = |row: &&Row| !row.is_all_text() || row.texts().all(is_one_word);
        let sentences = self.rows.iter().filter(|row| row.texts().any(is_sentence)).count();
        let has_header = first.texts().all(|text| is_one_word(text) && !is_named_as_notes(text));
        let is_unbroken = self
            .rows
            .windows(SHORT_LIST_ROWS)
            .any(|rows| rows.windows(2).all(|pair| pair[1].index == pair[0].index + 1));
        self.rows.len() >= LONG_LIST_ROWS
            || 2 * below.iter().filter(is_value).count() > below.len()
            || ((has_header || is_unbroken) && 2 * sentences < self.rows.len())
    }

    /// Whether both start with the same row and are as wide, as sheets of one kind do.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        let width = |sample: &Self| sample.rows.iter().map(|row| row.cells.len()).max();
        let starts_alike = self.rows.first().zip(other.rows.first()).is_some_and(|(a, b)| a.texts().eq(b.texts()));
        self.rows.len() >= 2 && starts_alike && width(self) == width(other)
    }

    /// The [`Expected::fit`] of its best row.
    pub(super) fn fit(&self, expected: &Expected) -> usize {
        self.rows.iter().take(HEADER_ROWS).map(|row| expected.fit(row.texts())).max().unwrap_or(0)
    }
}

/// The names that the contract or the target has.
pub(super) struct Expected(BTreeSet<String>);

impl Expected {
    pub(super) fn new(names: &BTreeSet<String>) -> Self {
        Self(names.iter().map(|name| loose(name)).collect())
    }

    /// How many of these headers are expected, or 0 unless most are.
    pub(super) fn fit<'a>(&self, headers: impl Iterator<Item = &'a str>) -> usize {
        if self.0.is_empty() {
            return 0;
        }
        let names: BTreeSet<String> = headers.map(loose).collect();
        let found = names.intersection(&self.0).count();
        if 2 * found > names.len() && (found >= 2 || self.0.len() == 1) { found } else { 0 }
    }
}

/// Keeps those that fit about as well as the best does. If none fits, that is all of them.
pub(super) fn keep_fitting<T>(candidates: &mut Vec<T>, fit: impl Fn(&T) -> usize) {
    let best = candidates.iter().map(&fit).max().unwrap_or(0);
    candidates.retain(|candidate| best == 0 || 2 * fit(candidate) >= best);
}

fn has_word(text: &str, words: &str) -> bool {
    normalize(text).split('_').any(|word| words.split(' ').any(|known| known == word))
}

/// Whether a text has no other words but fillers. `Data dictionary` is one of the names of notes, but `Credit notes` is not.
fn is_one_of(text: &str, known: &str) -> bool {
    let text = normalize(text).replace("read_me", "readme");
    let mut words = text.split('_').filter(|word| !word.is_empty() && !has_word(word, FILLER_WORDS)).peekable();
    words.peek().is_some() && words.all(|word| has_word(word, known))
}

fn is_named_as_notes(name: &str) -> bool {
    is_one_of(name, NOTES_NAMES)
}

/// Whether a row names columns, and not those of a list of notes or of a data dictionary.
fn heads_records(row: &Row) -> bool {
    let known = row.texts().filter(|text| is_column_name(text.as_bytes())).count();
    let is_identifier = |text: &str| is_one_word(text) && text.starts_with(char::is_lowercase);
    let explains = |text: &str| has_word(text, EXPLAINING_WORDS) || has_word(text, LABEL_WORDS);
    (2 * known > row.cells.len() || row.texts().all(is_identifier))
        && !row.texts().any(|text| has_word(text, EXPLAINED_WORDS))
        && !row.texts().all(explains)
}

/// Whether most rows are a label and its value, as in `Author: | Quill`.
fn are_facts(rows: &[&Row]) -> bool {
    let is_label = |text: &&str| text.trim_end().ends_with(':') || is_one_of(text, LABEL_WORDS);
    let labels: BTreeSet<&str> = rows.iter().filter_map(|row| row.texts().next()).filter(is_label).collect();
    2 * labels.len() > rows.len()
}

fn is_one_word(text: &str) -> bool {
    !text.trim().contains(' ')
}

pub(super) fn is_sentence(text: &str) -> bool {
    text.split_whitespace().nth(SENTENCE_WORDS - 1).is_some()
        || text.contains(": ")
        || (!is_one_word(text) && text.ends_with(['.', ':', '!']))
}

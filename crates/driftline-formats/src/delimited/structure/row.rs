//! One record, as the rules of structure look at it.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use driftline_core::audit;
use driftline_core::source::MAX_COLUMNS;
use driftline_values::{Shape, Span, shape};

use crate::delimited::Dialect;
use crate::delimited::tokenizer::{Block, Record};

/// A load's output has audit columns besides those of its source.
pub(in crate::delimited) const MAX_FIELDS: usize = MAX_COLUMNS + audit::NAMES.len();
/// The numbers that may be years.
pub(super) const YEARS: RangeInclusive<u32> = 1900..=2100;

/// A record that is still in its block, so that looking at it copies nothing.
#[derive(Clone, Copy)]
pub(in crate::delimited) struct Line<'a> {
    pub dialect: &'a Dialect,
    pub text: &'a [u8],
    pub block: &'a Block,
    pub record: &'a Record,
}

impl<'a> Line<'a> {
    pub(in crate::delimited) fn raw(self) -> &'a [u8] {
        self.record.raw.of(self.text)
    }

    pub(in crate::delimited) fn value(self, column: usize) -> Cow<'a, [u8]> {
        self.dialect.value(self.text, self.block.field(self.record, column))
    }

    pub(super) fn values(self) -> impl Iterator<Item = Cow<'a, [u8]>> {
        (0..self.record.fields as usize).map(move |column| self.value(column))
    }

    pub(super) fn is_empty_from(self, column: usize) -> bool {
        (column..self.record.fields as usize).all(|column| self.value(column).trim_ascii().is_empty())
    }

    /// Whether it is a sentence that its own commas have cut up.
    pub(super) fn is_prose(self) -> bool {
        let raw = self.raw();
        self.dialect.delimiter == b","
            && self.value(0).contains(&b' ')
            && memchr::memchr_iter(b',', raw).all(|at| raw.get(at + 1) == Some(&b' '))
    }
}

/// A record with its values and their shapes.
#[derive(Clone)]
pub(in crate::delimited) struct Row {
    pub raw: Span,
    /// Counted from 0.
    pub line: u64,
    pub width: usize,
    /// Its quoting is broken, so its values are a guess.
    pub broken: bool,
    pub after_blank: bool,
    pub is_comment: bool,
    pub values: Vec<Vec<u8>>,
    pub shapes: Vec<Shape>,
}

impl Row {
    pub(in crate::delimited) fn of(line: Line) -> Self {
        let Line { dialect, record, .. } = line;
        let raw = line.raw();
        let broken = record.fields == 0;
        let unquoted =
            |part: &[u8]| part.trim_ascii().iter().copied().filter(|byte| Some(*byte) != dialect.quote).collect();
        let parts = || raw.split(|byte| *byte == dialect.delimiter[0]);
        let values: Vec<Vec<u8>> = if broken {
            parts().take(MAX_FIELDS).map(unquoted).collect()
        } else {
            line.values().take(MAX_FIELDS).map(Cow::into_owned).collect()
        };
        Self {
            raw: record.raw,
            line: 0,
            width: if broken { parts().count() } else { record.fields as usize },
            broken,
            after_blank: false,
            is_comment: raw.starts_with(b"#") && !dialect.is_sheet(),
            shapes: values.iter().map(|value| shape(value)).collect(),
            values,
        }
    }

    /// The values that are not empty, each after its column.
    pub(super) fn cells(&self) -> impl Iterator<Item = (usize, &[u8])> {
        self.values.iter().map(Vec::as_slice).enumerate().filter(|(_, value)| !value.is_empty())
    }

    pub(in crate::delimited) fn filled(&self) -> usize {
        self.cells().count()
    }

    /// The values up to the last that is not empty.
    pub(in crate::delimited) fn without_empty_end(&self) -> &[Vec<u8>] {
        &self.values[..self.values.iter().rposition(|value| !value.is_empty()).map_or(0, |last| last + 1)]
    }

    pub(in crate::delimited) fn shape(&self, column: usize) -> Shape {
        self.shapes.get(column).copied().unwrap_or(Shape::Null)
    }
}

pub(in crate::delimited) fn is_typed(shape: Shape) -> bool {
    !matches!(shape, Shape::Null | Shape::Text)
}

/// The commonest count of fields, or of those that tie, the first.
pub(in crate::delimited) fn usual_width(rows: &[Row]) -> usize {
    let count = |width: &usize| rows.iter().filter(|row| row.width == *width && !row.broken).count();
    rows.iter().rev().map(|row| row.width).max_by_key(count).unwrap_or(0)
}

/// The shape that nearly all of a column's values have, if that is not text.
pub(super) fn column_type(rows: &[Row], column: usize) -> Option<Shape> {
    let shapes = || rows.iter().map(|row| row.shape(column)).filter(|shape| *shape != Shape::Null);
    let candidate = shapes().find(|shape| is_typed(*shape))?;
    (shapes().filter(|shape| *shape == candidate).count() * 5 >= shapes().count() * 4).then_some(candidate)
}

pub(super) fn as_integer(value: &[u8]) -> Option<u32> {
    std::str::from_utf8(value).ok()?.parse().ok()
}

pub(super) fn is_year(value: &[u8]) -> bool {
    as_integer(value).is_some_and(|year| YEARS.contains(&year))
}

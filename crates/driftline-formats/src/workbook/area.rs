//! Rectangles of cells, and how they are spelled.

use std::fmt;

/// A row and a column, each from 0.
pub(super) type Position = (u32, u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Area {
    pub first: Position,
    pub last: Position,
}

impl Area {
    pub(super) const WHOLE_SHEET: Self = Self { first: (0, 0), last: (u32::MAX, u32::MAX) };

    /// Reads `A5:F15`. Without its row, a corner reaches the sheet's edge, as in `A5:F` and `A:F`.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (first, last) = text.split_once(':')?;
        let first = corner(first, 0)?;
        let last = corner(last, u32::MAX)?;
        (first.0 <= last.0 && first.1 <= last.1).then_some(Self { first, last })
    }

    /// Reads a range or one cell, as a workbook spells them.
    pub(super) fn of_reference(text: &str) -> Option<Self> {
        Self::parse(text).or_else(|| parse_cell(text).map(|cell| Self { first: cell, last: cell }))
    }

    pub(super) fn has_column(self, column: u32) -> bool {
        (self.first.1..=self.last.1).contains(&column)
    }

    pub(super) fn contains(self, (row, column): Position) -> bool {
        (self.first.0..=self.last.0).contains(&row) && self.has_column(column)
    }
}

impl fmt::Display for Area {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", cell_name(self.first), cell_name(self.last))
    }
}

fn corner(text: &str, edge_row: u32) -> Option<Position> {
    let text = text.trim().replace('$', "");
    match split_column(&text)? {
        (column, "") => Some((edge_row, column)),
        _ => parse_cell(&text),
    }
}

/// Reads `B5`.
pub(super) fn parse_cell(text: &str) -> Option<Position> {
    let (column, digits) = split_column(text)?;
    Some((digits.parse::<u32>().ok()?.checked_sub(1)?, column))
}

fn split_column(text: &str) -> Option<(u32, &str)> {
    let (letters, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_alphabetic).count());
    if !(1..=3).contains(&letters.len()) {
        return None;
    }
    let number =
        letters.bytes().fold(0, |number, letter| number * 26 + u32::from(letter.to_ascii_uppercase() - b'A') + 1);
    Some((number - 1, rest))
}

pub(super) fn cell_name((row, column): Position) -> String {
    let mut name = (u64::from(row) + 1).to_string();
    for rest in std::iter::successors(Some(column), |rest| (rest / 26).checked_sub(1)) {
        name.insert(0, char::from(b'A' + (rest % 26) as u8));
    }
    name
}

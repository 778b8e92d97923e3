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
        let (first, last) = (corner(first, 0)?, corner(last, u32::MAX)?);
        (first.0 <= last.0 && first.1 <= last.1).then_some(Self { first, last })
    }

    pub(super) fn contains(self, (row, column): Position) -> bool {
        (self.first.0..=self.last.0).contains(&row) && (self.first.1..=self.last.1).contains(&column)
    }

    pub(super) fn overlaps(self, other: Self) -> bool {
        let corner = (self.first.0.max(other.first.0), self.first.1.max(other.first.1));
        self.contains(corner) && other.contains(corner)
    }
}

impl fmt::Display for Area {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", cell_name(self.first), cell_name(self.last))
    }
}

fn corner(text: &str, edge_row: u32) -> Option<Position> {
    let text = text.trim().replace('$', "").to_ascii_uppercase();
    let (letters, digits) = text.split_at(text.bytes().take_while(u8::is_ascii_uppercase).count());
    if !(1..=3).contains(&letters.len()) {
        return None;
    }
    let column = letters.bytes().fold(0, |column, letter| column * 26 + u32::from(letter - b'A') + 1) - 1;
    let row = if digits.is_empty() { edge_row } else { digits.parse::<u32>().ok()?.checked_sub(1)? };
    Some((row, column))
}

pub(super) fn cell_name((row, column): Position) -> String {
    let mut name = (u64::from(row) + 1).to_string();
    for rest in std::iter::successors(Some(column), |rest| (rest / 26).checked_sub(1)) {
        name.insert(0, char::from(b'A' + (rest % 26) as u8));
    }
    name
}

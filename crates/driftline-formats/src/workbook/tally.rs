//! Cells of a sort that a message counts.

use driftline_core::{Warning, WarningCode};
use driftline_values::excerpt;

use super::row::{Cell, Row};

const QUOTED_CHARS: usize = 60;

#[derive(Clone, Debug, Default)]
pub(super) struct Tally {
    count: u64,
    first: Option<String>,
}

impl Tally {
    pub(super) fn add(&mut self, row: &Row, cell: &Cell) {
        self.count += 1;
        self.first.get_or_insert_with(|| match row.text(cell) {
            "" => row.name_of(cell),
            text => format!("{} (`{}`)", row.name_of(cell), excerpt(text.as_bytes(), QUOTED_CHARS)),
        });
    }

    /// Such as "3 cell(s) hold errors, the first A2 (`#REF!`)".
    pub(super) fn sentence(&self, what: &str) -> Option<String> {
        self.first.as_ref().map(|first| format!("{} cell(s) {what}, the first {first}", self.count))
    }

    pub(super) fn warning(&self, code: WarningCode, what: &str, remedy: impl FnOnce() -> String) -> Option<Warning> {
        self.sentence(what).map(|sentence| Warning::new(code, format!("{sentence}; {}", remedy())))
    }
}

//! The structure of a text file or a sheet: what each of its rows is.
//!
//! 1. `header` parts the first rows into titles, the header and data, and `preview` keeps what they show.
//! 2. `kind` sorts each later record by its own text: a row, a blank, a comment, a rule, a count or a header.
//! 3. Whether a row is a total, a note or part of another table depends on the rows around it. While a file is
//!    profiled, `signs` watches for rows that could be. Only if there is one does `walk` go through the file in
//!    order, asking `totals`, `notes` and `other_table`. Its answer is a [`Structure`], which any split can be read by.

mod above;
mod bare;
mod cell;
mod contrast;
mod finder;
mod findings;
pub(super) mod header;
mod kind;
mod notes;
mod other_table;
mod pivot;
mod preview;
mod row;
mod running_sums;
mod signs;
mod sums;
mod tables;
mod totals;
mod traits;
mod walk;
mod words;

use serde::{Deserialize, Serialize};

pub(super) use self::contrast::has_contrast;
pub(super) use self::finder::has_word_for_total;
pub(super) use self::kind::{Classifier, Kind, PROMPT};
pub(super) use self::preview::Preview;
pub(super) use self::row::{Line, MAX_FIELDS, Row, is_typed, usual_width};
pub(super) use self::signs::Signs;
pub(super) use self::walk::find;
pub(crate) use self::words::{is_column_name, names_summary};

/// The records that are not what they seem by themselves. Each is known by the byte at which it starts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Structure {
    /// Totals, notes, and titles and headers below the first. They are in order.
    set_aside: Vec<u64>,
    pub other_table: Option<Place>,
}

/// Where a record is in its file.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Place {
    pub start: u64,
    pub length: u32,
    pub line: u64,
}

impl Structure {
    pub(super) fn is_plain(&self) -> bool {
        self.set_aside.is_empty() && self.other_table.is_none()
    }

    /// What the record at `start` is, given what it seems to be.
    pub(super) fn overrule(&self, seeming: Kind, start: u64) -> Kind {
        if self.set_aside.binary_search(&start).is_ok() {
            Kind::SetAside
        } else if seeming.is_row() && self.other_table.is_some_and(|header| start > header.start) {
            Kind::OtherTable
        } else {
            seeming
        }
    }
}

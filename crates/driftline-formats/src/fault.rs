//! Why a record is a reject whatever its columns' types are.

use driftline_core::{Reject, RejectCode};

const ENDS_IN_IT: &str = "and the file ends in it";

#[derive(Debug)]
pub(crate) struct Fault {
    pub code: RejectCode,
    pub column: Option<String>,
    pub reason: String,
}

pub(crate) const BROKEN_QUOTE: &str = "a quote is not closed, or text follows a closing quote";

pub(crate) fn field_count(values: usize, columns: usize) -> String {
    format!("the row has {values} value(s) for {columns} column(s)")
}

impl Fault {
    pub(crate) fn new(code: RejectCode, reason: impl Into<String>) -> Self {
        Self { code, column: None, reason: reason.into() }
    }

    pub(crate) fn broken_quote() -> Self {
        Self::new(RejectCode::BrokenQuote, BROKEN_QUOTE)
    }

    pub(crate) fn wrong_count(values: usize, columns: usize) -> Self {
        Self::new(RejectCode::WrongFieldCount, field_count(values, columns))
    }

    pub(crate) fn cut_off_row(values: usize, columns: usize) -> Self {
        Self::new(RejectCode::CutOff, format!("{}, {ENDS_IN_IT}", field_count(values, columns)))
    }

    pub(crate) fn cut_off_value() -> Self {
        Self::new(RejectCode::CutOff, format!("the last value stops short of those above it, {ENDS_IN_IT}"))
    }

    pub(crate) fn lost_field(values: usize, columns: usize) -> Self {
        let why = "its last value is like those of the last column, so an earlier one is missing";
        Self::new(RejectCode::LostField, format!("{}, and {why}", field_count(values, columns)))
    }

    pub(crate) fn other_table(header_line: u64) -> Self {
        let remedy = "choose one with the setting `skip`, `range` or `sections`";
        let reason = format!("the row is in another table, which starts on line {header_line}; {remedy}");
        Self::new(RejectCode::OtherTable, reason)
    }

    pub(crate) fn into_reject(self, row_number: u64, raw_line: String) -> Reject {
        Reject { row_number, raw_line, column_name: self.column, code: self.code, reason: self.reason }
    }
}

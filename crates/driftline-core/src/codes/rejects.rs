//! The codes of the reasons why a row is a reject.

use super::codes;

codes! {
    /// Why a row is a reject.
    RejectCode {
        WrongFieldCount = "wrong_field_count", "The row has more or fewer values than there are columns.";
        BrokenQuote = "broken_quote", "A quote in the row is never closed, or is out of place.";
        CutOff = "cut_off", "The file ends in the middle of the row.";
        LostField = "lost_field", "The row is short, and its values are not under their columns.";
        OtherTable = "other_table", "The row belongs to another table in the same file.";
        InvalidRecord = "invalid_record", "The row is not a record of the file's format, or of any section.";
        InvalidValue = "invalid_value", "A value does not fit its column's type.";
        MissingValue = "missing_value", "A column that is not nullable has a null.";
        CheckFailed = "check_failed", "The row fails a `check`.";
        ExpressionFailed = "expression_failed", "A `check` or a `derive` cannot be worked out for the row.";
        NotUnique = "not_unique", "The value repeats in a `unique` column.";
        TargetLimit = "target_limit", "The target's column or row cannot hold the value.";
    }
}

impl RejectCode {
    /// For a reject that was stored without a code, from the words that its reason had then.
    #[doc(hidden)]
    pub fn of_stored_reason(reason: &str, has_column: bool) -> Self {
        const BY_ENDING: [(&str, RejectCode); 4] = [
            ("a quote is not closed, or text follows a closing quote", RejectCode::BrokenQuote),
            (", and the file ends in it", RejectCode::CutOff),
            (", so an earlier one is missing", RejectCode::LostField),
            ("the value is null, and the column is not nullable", RejectCode::MissingValue),
        ];
        const BY_BEGINNING: [(&str, RejectCode); 6] = [
            ("the value repeats in a unique column", RejectCode::NotUnique),
            ("the row fails the check", RejectCode::CheckFailed),
            ("the check `", RejectCode::ExpressionFailed),
            ("the derivation `", RejectCode::ExpressionFailed),
            ("the row is in another table", RejectCode::OtherTable),
            ("the row has ", RejectCode::WrongFieldCount),
        ];
        let by_ending = BY_ENDING.iter().find(|(words, _)| reason.ends_with(words));
        let by_beginning = BY_BEGINNING.iter().find(|(words, _)| reason.starts_with(words));
        let usual = if has_column { Self::InvalidValue } else { Self::InvalidRecord };
        by_ending.or(by_beginning).map_or(usual, |(_, code)| *code)
    }
}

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
        NotUnique = "not_unique", "The value repeats in a `unique` column, or is stored there already.";
        TargetLimit = "target_limit", "The target's column or row cannot hold the value.";
    }
}

impl RejectCode {
    /// For a reject that was stored without a code, from the words that its reason had then.
    #[doc(hidden)]
    pub fn of_stored_reason(reason: &str, has_column: bool) -> Self {
        if has_column { Self::of_column_reason(reason) } else { Self::of_record_reason(reason) }
    }

    /// Such a reason may end in a value, a file's name or another error, so its beginning counts first.
    fn of_column_reason(reason: &str) -> Self {
        let starts = |words: &str| reason.starts_with(words);
        let before_any_value = reason.split('`').next().unwrap_or_default();
        if starts("the value repeats in a unique column") {
            Self::NotUnique
        } else if starts("the row fails the check `") {
            Self::CheckFailed
        } else if starts("the check `") || starts("the derivation `") {
            Self::ExpressionFailed
        } else if starts("the row is too large for ") || before_any_value.contains(" cannot keep this value in ") {
            Self::TargetLimit
        } else if reason.ends_with("the value is null, and the column is not nullable") {
            Self::MissingValue
        } else {
            Self::InvalidValue
        }
    }

    fn of_record_reason(reason: &str) -> Self {
        if reason == "a quote is not closed, or text follows a closing quote" {
            Self::BrokenQuote
        } else if reason.ends_with(", and the file ends in it") {
            Self::CutOff
        } else if reason.ends_with(", so an earlier one is missing") {
            Self::LostField
        } else if reason.starts_with("the row is in another table") {
            Self::OtherTable
        } else if reason.starts_with("the row has ") {
            Self::WrongFieldCount
        } else {
            Self::InvalidRecord
        }
    }
}

#[cfg(test)]
mod tests {
    use super::RejectCode::{self, *};

    #[test]
    fn stored_reasons_about_a_record_get_their_codes() {
        for (code, reason) in [
            (BrokenQuote, "a quote is not closed, or text follows a closing quote"),
            (CutOff, "the row has 2 value(s) for 3 column(s), and the file ends in it"),
            (CutOff, "the last value stops short of those above it, and the file ends in it"),
            (
                LostField,
                "the row has 2 value(s) for 3 column(s), \
                 and its last value is like those of the last column, so an earlier one is missing",
            ),
            (WrongFieldCount, "the row has 4 value(s) for 3 column(s)"),
            (OtherTable, "the row is in another table, which starts on line 6; choose one"),
            (InvalidRecord, "the row repeats the section's header"),
            (InvalidRecord, "no section's `match` finds the line"),
            (InvalidRecord, "the line comes after the end of the last section"),
            (InvalidRecord, "the line is not valid JSON: the line should end at character 9"),
            (InvalidRecord, "the record is not a JSON object"),
            (InvalidRecord, "the key `a` occurs twice in one object"),
        ] {
            assert_eq!(RejectCode::of_stored_reason(reason, false), code, "{reason}");
        }
    }

    #[test]
    fn stored_reasons_about_a_column_get_their_codes() {
        for (code, reason) in [
            (InvalidValue, "`x` is not a valid int64"),
            (InvalidValue, "`we cannot keep this value in stock` does not fit string(5)"),
            (InvalidValue, "the row has 1 value(s) for 2 column(s), and `b` is not a valid int64"),
            (InvalidValue, "the line ends after 2 of the column's 6 characters"),
            (InvalidValue, "in `size`, the column's type has no field `unit`"),
            (MissingValue, "the value is null, and the column is not nullable"),
            (
                MissingValue,
                "the row has 1 value(s) for 2 column(s), and the value is null, and the column is not nullable",
            ),
            (CheckFailed, "the row fails the check `qty > 0`"),
            (ExpressionFailed, "the check `1 / qty > 0` cannot be worked out; Divide by zero"),
            (ExpressionFailed, "the derivation `f(note)` cannot be worked out; late, and the file ends in it"),
            (NotUnique, "the value repeats in a unique column; it is first on line 2 of a.csv"),
            (TargetLimit, "postgres cannot keep this value in a column of text: it has a NUL"),
            (TargetLimit, "the row is too large for mysql: it takes 9000 bytes of a page, and the limit is 8126"),
        ] {
            assert_eq!(RejectCode::of_stored_reason(reason, true), code, "{reason}");
        }
    }
}

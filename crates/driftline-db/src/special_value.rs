//! Special values that a column's type cannot hold.

/// The stand-ins for the infinities, in days and in microseconds since 1970: 0001-01-01 and 9999-12-31.
pub(crate) const FIRST_DAY: i32 = -719_162;
pub(crate) const LAST_DAY: i32 = 2_932_896;
pub(crate) const MICROS_PER_DAY: i64 = 86_400_000_000;
pub(crate) const FIRST_MOMENT: i64 = FIRST_DAY as i64 * MICROS_PER_DAY;
pub(crate) const LAST_MOMENT: i64 = LAST_DAY as i64 * MICROS_PER_DAY;

/// How often one sort of special value came in one column. It ends up in a warning.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpecialValue {
    /// A position in [`crate::Scan::columns`].
    pub column: usize,
    /// It follows a count and "value(s)", as in "3 value(s) of NaN" or "1 value(s) with a zero date".
    pub what: &'static str,
    pub replacement: Replacement,
    pub count: u64,
}

/// The text of a value that is not in its chunk as it was in the database.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Original {
    /// A position in [`crate::Scan::columns`].
    pub column: usize,
    pub row: usize,
    pub text: String,
}

/// Two digits for each byte.
pub(crate) fn hexadecimal(bytes: &[u8]) -> String {
    bytes
        .iter()
        .flat_map(|byte| [byte >> 4, byte & 15])
        .filter_map(|digit| char::from_digit(digit.into(), 16))
        .collect()
}

/// What a special value became.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Replacement {
    Null,
    /// It follows "became", as `9999-12-31` does.
    StandIn(&'static str),
}

/// Adds one to the count of its sort in this column.
#[cold]
pub(crate) fn count_special(
    counts: &mut Vec<SpecialValue>,
    column: usize,
    what: &'static str,
    replacement: Replacement,
) {
    match counts.iter_mut().find(|counted| counted.column == column && counted.what == what) {
        Some(counted) => counted.count += 1,
        None => counts.push(SpecialValue { column, what, replacement, count: 1 }),
    }
}

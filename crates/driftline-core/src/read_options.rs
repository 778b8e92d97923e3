//! Choices about reading, as given by flags or by a contract's `read:`.

use serde::{Deserialize, Serialize};

use crate::keyword_enum;

keyword_enum! {
    /// Which comes first in a date such as `04/05/2031`.
    DateOrder {
        /// The day.
        Dmy = "dmy",
        /// The month.
        Mdy = "mdy",
    }
}

keyword_enum! {
    /// What to do with a row that has too few values.
    ShortRows {
        /// Fill the missing values with nulls.
        Pad = "pad",
        /// Keep the row as a reject.
        Reject = "reject",
    }
}

keyword_enum! {
    /// What to do with a last row that sums the rows above it.
    Totals {
        /// Set it aside.
        Skip = "skip",
        /// Read it as data.
        Keep = "keep",
    }
}

keyword_enum! {
    /// How columns are named.
    NameStyle {
        /// Lower case, with `_` between words.
        Normalized = "normalized",
        /// As the header spells them.
        Original = "original",
    }
}

/// The character before a number's fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum DecimalMark {
    /// `1,234.5`
    #[serde(rename = ".", alias = "point", alias = "dot")]
    Point,
    /// `1.234,5`
    #[serde(rename = ",", alias = "comma")]
    Comma,
}

impl std::fmt::Display for DecimalMark {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if *self == Self::Point { "." } else { "," })
    }
}

impl std::str::FromStr for DecimalMark {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        match word {
            "." | "point" | "dot" => Ok(Self::Point),
            "," | "comma" => Ok(Self::Comma),
            _ => Err(format!("`{word}` is not a decimal mark: give `.` or `,`")),
        }
    }
}

macro_rules! read_options {
    ($($(#[$doc:meta])* $name:ident: $ty:ty,)+) => {
        /// How to read files. What is left unset is found from each file.
        #[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        #[non_exhaustive]
        pub struct ReadOptions {
            $($(#[$doc])* pub $name: Option<$ty>,)+
        }

        #[doc(hidden)]
        impl ReadOptions {
            /// These choices, and `fallback`'s where these are unset.
            #[must_use]
            pub fn or(&self, fallback: &Self) -> Self {
                Self { $($name: self.$name.clone().or_else(|| fallback.$name.clone()),)+ }
            }
        }
    };
}

read_options! {
    /// In a contract's list, the glob of the file names that these choices are for.
    #[doc(hidden)]
    files: String,
    /// The format, whatever the file's name says.
    read_as: String,
    /// What separates values. `\t` and `tab` mean a tab.
    delimiter: String,
    /// What encloses values. `none` or nothing turns quoting off.
    quote: String,
    /// What comes before a quote inside a quoted value, if not another quote.
    escape: String,
    /// The encoding of files with no byte order mark, such as `windows-1252`.
    encoding: String,
    /// Whether the first row names the columns.
    header: bool,
    /// How many lines come before the header.
    skip: u64,
    /// What to do with a totals row.
    totals: Totals,
    /// Values that are null in every column, in place of the usual markers.
    null_values: Vec<String>,
    /// The character before a number's fraction.
    decimal_mark: DecimalMark,
    /// Whether the day or the month comes first.
    date_order: DateOrder,
    /// What to do with a row that has too few values.
    short_rows: ShortRows,
    /// Whether spaces around unquoted values are dropped.
    trim: bool,
    /// The sheet of a workbook, by name or by number from 1.
    sheet: String,
    /// The cells of a sheet, such as `A5:F15`, or the name of a defined table.
    range: String,
    /// How columns are named.
    names: NameStyle,
    /// Whether every value is kept as written.
    all_text: bool,
}

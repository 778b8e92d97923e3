//! Choices about reading, as given by flags or by a contract's `read:`.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::names::{NameStyle, Spelling, match_columns};
use crate::{Error, ErrorCode, Opt, keyword_enum};

/// Each of the hundred years that start there has four digits.
const FIRST_YEARS: RangeInclusive<u16> = 1000..=9900;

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
    /// What to do with a row that looks like a total or a subtotal.
    Totals {
        /// Set it aside.
        Skip = "skip",
        /// Read it as data.
        Keep = "keep",
    }
}

keyword_enum! {
    /// Which rows get a number whose cell is merged down several.
    Merged {
        /// Each of them, as a year or a code would.
        Fill = "fill",
        /// Only the first, as an amount that they share would.
        First = "first",
    }
}

keyword_enum! {
    /// What to do with a workbook whose formulas were never calculated.
    Formulas {
        /// Read the results that the file holds, and nulls where it holds none.
        Saved = "saved",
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

/// Says that a header is another name of a column. It is written `HEADER=COLUMN`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
#[non_exhaustive]
pub struct Alias {
    /// The header as a file spells it, or its name as a column.
    pub header: String,
    /// The column that takes its values.
    pub column: String,
}

#[doc(hidden)]
impl Alias {
    pub fn new(header: &str, column: &str) -> Self {
        Self { header: header.into(), column: column.into() }
    }

    /// Whether it is about this header, in any spelling.
    pub fn is_for(&self, header: &str) -> bool {
        match_columns(&[Spelling::of_header(header, header)], &[Spelling::of_name(&self.header)])[0].is_some()
    }
}

impl std::fmt::Display for Alias {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}={}", self.header, self.column)
    }
}

impl std::str::FromStr for Alias {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // A header may hold an `=` of its own, as `Age >= 65` does.
        match text.rsplit_once('=').map(|(header, column)| (header.trim(), column.trim())) {
            Some((header, column)) if !header.is_empty() && !column.is_empty() => {
                Ok(Self { header: header.into(), column: column.into() })
            }
            _ => Err(format!("`{text}` is not an alias: write HEADER=COLUMN, as in net_amount=amount")),
        }
    }
}

impl TryFrom<String> for Alias {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Alias> for String {
    fn from(alias: Alias) -> Self {
        alias.to_string()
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
            /// These choices, and `fallback`'s where these are unset. Aliases are unset header by header.
            #[must_use]
            pub fn or(&self, fallback: &Self) -> Self {
                let mut options = Self { $($name: self.$name.clone().or_else(|| fallback.$name.clone()),)+ };
                if let (Some(ours), Some(theirs)) = (&self.alias, &fallback.alias) {
                    let is_open = |alias: &&Alias| ours.iter().all(|own| !own.is_for(&alias.header));
                    options.alias = Some(ours.iter().chain(theirs.iter().filter(is_open)).cloned().collect());
                }
                options
            }
        }
    };
}

#[doc(hidden)]
impl ReadOptions {
    pub fn is_unset(&self) -> bool {
        *self == Self::default()
    }

    /// Refuses a choice that no file could make sense of.
    pub fn check(&self) -> crate::Result<()> {
        let Some(year) = self.first_year.filter(|year| !FIRST_YEARS.contains(year)) else { return Ok(()) };
        let cause =
            format!("{} must be from {} to {}, not {year}", Opt::FirstYear, FIRST_YEARS.start(), FIRST_YEARS.end());
        let hint = format!("with {}, two-digit years are 1930 to 2029", Opt::FirstYear.with(1930));
        Err(Error::new(ErrorCode::InvalidOption, cause).with_hint(hint))
    }

    /// Those that are set, by their keys.
    pub fn given(&self) -> serde_json::Map<String, serde_json::Value> {
        let serde_json::Value::Object(mut all) = serde_json::json!(self) else { return serde_json::Map::new() };
        all.retain(|_, value| !value.is_null());
        all
    }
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
    /// What to do with rows that look like totals.
    totals: Totals,
    /// Values that are null in every column, in place of the usual markers.
    null_values: Vec<String>,
    /// The character before a number's fraction.
    decimal_mark: DecimalMark,
    /// Whether the day or the month comes first.
    date_order: DateOrder,
    /// The first of the hundred years that two-digit years fall in.
    first_year: u16,
    /// What to do with a row that has too few values.
    short_rows: ShortRows,
    /// Whether spaces around unquoted values are dropped.
    trim: bool,
    /// The sheet of a workbook, by name or by number from 1. A glob reads each sheet that it fits as a file.
    sheet: String,
    /// The cells of a sheet, such as `A5:F15`, or the name of a defined table.
    range: String,
    /// Which rows get a number whose cell is merged down several.
    merged: Merged,
    /// What to do with formulas that were never calculated.
    formulas: Formulas,
    /// The path to the records in a document, such as `data.items`. `$` is the document itself.
    records: String,
    /// How columns are named.
    names: NameStyle,
    /// Headers that are other names of columns.
    alias: Vec<Alias>,
    /// Whether every value is kept as written.
    all_text: bool,
}

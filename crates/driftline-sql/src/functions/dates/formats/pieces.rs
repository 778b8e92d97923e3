//! A format, once it is parsed.

use crate::functions::dates::units::{DAY_NAMES, MONTH_NAMES};

const HALVES_OF_DAY: [&str; 2] = ["AM", "PM"];
const SHORT_NAME_LENGTH: usize = 3;
/// Of a second, in a timestamp.
pub(super) const PLACES: usize = 6;

#[derive(Debug)]
pub(super) struct Format {
    pub pieces: Vec<Piece>,
    /// It is PostgreSQL's, where any separator stands for another and the text may end early.
    pub is_loose: bool,
}

impl Format {
    pub(super) fn has_zone(&self) -> bool {
        self.pieces.iter().any(|piece| matches!(piece, Piece::Offset(_) | Piece::Zone))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Piece {
    Literal(char),
    /// With zeros before it.
    Padded(Field),
    Bare(Field),
    /// So many digits of a second.
    Fraction(usize),
    Name(Name),
    /// From UTC, with how no offset is written.
    Offset(&'static str),
    Zone,
    /// The `st`, `nd`, `rd` or `th` of the number before.
    Ordinal(Case),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Field {
    Century,
    Year,
    ShortYear,
    IsoYear,
    ShortIsoYear,
    Quarter,
    Month,
    IsoWeek,
    /// The first begins on the year's first Sunday.
    SundayWeek,
    MondayWeek,
    /// The first begins on the year's first day.
    WeekOfYear,
    WeekOfMonth,
    Day,
    DayOfYear,
    DayOfIsoYear,
    JulianDay,
    /// Sunday is 0.
    Weekday,
    /// Sunday is 1.
    WeekdayFromOne,
    /// Monday is 1.
    IsoWeekday,
    Hour,
    /// From 1 to 12.
    HourOfHalf,
    Minute,
    Second,
    SecondOfDay,
}

impl Field {
    /// The digits that it is padded to, and the most that are read.
    pub(super) fn width(self) -> usize {
        match self {
            Self::Year | Self::IsoYear => 4,
            Self::DayOfYear | Self::DayOfIsoYear => 3,
            Self::Quarter | Self::WeekOfMonth | Self::JulianDay | Self::SecondOfDay => 1,
            Self::Weekday | Self::WeekdayFromOne | Self::IsoWeekday => 1,
            _ => 2,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Name {
    pub of: Named,
    pub is_short: bool,
    pub case: Case,
    /// Spaces follow up to this length.
    pub width: usize,
}

impl Name {
    pub(super) const fn short(of: Named) -> Self {
        Self { of, is_short: true, case: Case::Title, width: 0 }
    }

    pub(super) const fn full(of: Named) -> Self {
        Self { is_short: false, ..Self::short(of) }
    }

    pub(super) fn choices(self) -> impl Iterator<Item = &'static str> {
        let names: &[&str] = match self.of {
            Named::Month => &MONTH_NAMES,
            Named::Day => &DAY_NAMES,
            Named::HalfOfDay => &HALVES_OF_DAY,
        };
        names.iter().map(move |name| name.get(..SHORT_NAME_LENGTH).filter(|_| self.is_short).unwrap_or(name))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Named {
    Month,
    Day,
    HalfOfDay,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Case {
    Upper,
    Title,
    Lower,
}

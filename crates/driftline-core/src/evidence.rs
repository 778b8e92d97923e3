//! What a column's values say about its type. Evidence merges, so it is the same however the
//! values were divided among threads, and it is neutral: it records every reading that a value
//! has, and leaves the choice among them to the judge.

use serde::{Deserialize, Serialize};

use crate::names::positions_among;
use crate::{DateOrder, DecimalMark};

/// The spellings of a date whose order is in doubt: `/`, `.` or `-`, with a long or a short year.
pub const DATE_SPELLINGS: usize = 6;
pub const DOTTED_SPELLINGS: [usize; 2] = [2, 3];

/// A summary of every value in a column. There is one for each column of each file, so it is kept small.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub nulls: u64,
    /// Values such as `N/A`, which are null unless the column is text.
    pub markers: u64,
    /// All other values.
    pub values: u64,
    /// The most characters in a value or a marker.
    pub longest: u32,
    /// Values that are `true`, `false`, `yes` or `no`.
    pub booleans: u64,
    /// The values that are numbers with a decimal point, and those with a decimal comma.
    pub numbers: [Numbers; 2],
    /// The currency signs on numbers, in order of appearance.
    pub currencies: Vec<char>,
    /// The format itself holds fractions as numbers, so no decimal mark is in doubt.
    pub native_fractions: bool,
    /// The format calls these values text, and they are not plainly numbers. Only a contract or a target makes them so.
    pub text_as_numbers: bool,
    /// How the numbers that the format calls text are written, to be set against those of other files.
    pub quoted_places: Option<Places>,
    /// Values that are a number and a percent sign.
    pub percentages: u64,
    /// `None` if no value is a date or a time.
    pub moments: Option<Box<Moments>>,
    /// The first value that showed each trait.
    pub examples: Box<[Example]>,
    /// The values that are lists or objects.
    pub nested: Option<Box<Nested>>,
}

/// Something that a value shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Trait {
    /// It is nothing but text.
    Text,
    Yes,
    No,
    TrueOrFalse,
    Number,
    /// A zero comes before its other digits.
    LeadingZero,
    /// It is a whole number with a plus sign.
    Plus,
    /// It is a number only with a decimal point.
    PointMark,
    /// It is a number only with a decimal comma.
    CommaMark,
    /// It is one number with a point and another with a comma.
    EitherMark,
    Date,
    Time,
    Timestamp,
    /// It is a timestamp with an offset.
    Zoned,
    /// It is a date only with the day first.
    DayFirst,
    /// It is a date only with the month first.
    MonthFirst,
    /// It is one date with the day first and another with the month first.
    EitherOrder,
    TwoDigitYear,
    /// Its two-digit year could be of either century.
    EitherCentury,
    /// It is an IPv4 address as much as a number with thousands marks.
    Address,
    Percentage,
}

/// The places with which some numbers are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Places {
    pub fewest: u8,
    pub most: u8,
    /// The last place of one of them is a zero.
    pub ends_in_zero: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Example {
    pub shows: Trait,
    pub line: u64,
    /// The value, cut short if it is long.
    pub value: Box<str>,
}

/// The values that are numbers under one decimal mark.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Numbers {
    pub count: u64,
    /// The most digits before the mark.
    pub whole_digits: u8,
    /// The most places as written.
    pub places: u8,
    /// The most places without trailing zeros.
    pub needed_places: u8,
    /// The widest integer type that a whole value needs: 16, 32 or 64 bits.
    pub integer_bits: u8,
    /// A whole value is past 64 bits.
    pub past_int64: bool,
    /// A value has too many digits for any decimal, and has no say in the counts above.
    pub past_decimal: bool,
    pub negative: bool,
    pub exponent: bool,
    /// A value is NaN or infinite.
    pub non_finite: bool,
    /// A value's nearest float prints as another number.
    pub inexact_float: bool,
    /// A value is not even its nearest float written out to the same number of digits.
    pub lossy_float: bool,
    /// The same for 32-bit floats. Only looked for on request.
    pub lossy_float32: bool,
}

/// The values that are dates or times.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Moments {
    pub dates: u64,
    pub times: u64,
    pub timestamps: u64,
    pub zoned: u64,
    /// A timestamp is not at midnight.
    pub time_of_day: bool,
    /// For each spelling, what its values say about the order of day and month.
    pub orders: [Votes; DATE_SPELLINGS],
    #[serde(default)]
    pub short_dates: ShortDates,
}

/// The numbers in dates such as `24/03/13`, whose year could be at either end. Each place has a bit for each number
/// from 1 to 31 that was seen there, and its lowest bit for any other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ShortDates {
    pub firsts: u32,
    pub middles: u32,
    pub lasts: u32,
}

/// Whether values were seen that fit only the first choice, only the second, or both with
/// different results. The choices are day or month first, or a decimal point or comma.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Votes {
    pub first: bool,
    pub second: bool,
    pub either: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Nested {
    pub lists: u64,
    pub objects: u64,
    /// The items of all the lists.
    pub item: Evidence,
    /// The fields of all the objects, in order of appearance.
    pub fields: Vec<(String, Evidence)>,
    /// Each key that is not spelled as its field is named, with that name. They are of one file, and do not merge.
    #[serde(default)]
    pub keys: Vec<(String, String)>,
}

/// The choices that settle how one file's column is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conventions {
    pub mark: DecimalMark,
    /// For each spelling of dates, the order if it is settled.
    pub orders: [Option<DateOrder>; DATE_SPELLINGS],
    /// The first of the hundred years that two-digit years fall in, if it was given.
    pub first_year: Option<u16>,
}

impl Default for Conventions {
    fn default() -> Self {
        Self { mark: DecimalMark::Point, orders: [None; DATE_SPELLINGS], first_year: None }
    }
}

impl Evidence {
    pub fn example(&self, shows: Trait) -> Option<&Example> {
        self.examples.iter().find(|example| example.shows == shows)
    }

    pub fn add_example(&mut self, example: Example) {
        self.examples = std::mem::take(&mut self.examples).into_iter().chain([example]).collect();
    }

    pub fn shows(&self, shows: Trait) -> bool {
        self.example(shows).is_some()
    }

    pub fn numbers(&self, mark: DecimalMark) -> &Numbers {
        &self.numbers[mark as usize]
    }

    pub fn moments(&self) -> Moments {
        self.moments.as_deref().copied().unwrap_or_default()
    }

    /// Whether it has held nothing but nulls.
    pub fn is_blank(&self) -> bool {
        self.values == 0 && self.markers == 0
    }

    pub fn mark_votes(&self) -> Votes {
        let shows = |shows| self.shows(shows);
        Votes { first: shows(Trait::PointMark), second: shows(Trait::CommaMark), either: shows(Trait::EitherMark) }
    }

    /// Takes in the evidence of later values, whose lines are counted from `line_offset`.
    pub fn merge(&mut self, later: &Self, line_offset: u64) {
        self.nulls += later.nulls;
        self.markers += later.markers;
        self.values += later.values;
        self.longest = self.longest.max(later.longest);
        self.booleans += later.booleans;
        for (ours, theirs) in self.numbers.iter_mut().zip(&later.numbers) {
            ours.merge(theirs);
        }
        for sign in &later.currencies {
            if !self.currencies.contains(sign) {
                self.currencies.push(*sign);
            }
        }
        self.native_fractions |= later.native_fractions;
        self.quoted_places = Places::of_both(self.quoted_places, later.quoted_places);
        self.text_as_numbers |= later.text_as_numbers || self.quoted_places.is_some_and(Places::tell_values_apart);
        self.percentages += later.percentages;
        if let Some(theirs) = &later.moments {
            self.moments.get_or_insert_default().merge(theirs);
        }
        for example in &later.examples {
            if !self.shows(example.shows) {
                self.add_example(Example { line: example.line + line_offset, ..example.clone() });
            }
        }
        if let Some(theirs) = &later.nested {
            self.nested.get_or_insert_default().merge(theirs, line_offset);
        }
    }
}

impl Places {
    pub fn of_both(one: Option<Self>, other: Option<Self>) -> Option<Self> {
        one.into_iter().chain(other).reduce(|one, other| Self {
            fewest: one.fewest.min(other.fewest),
            most: one.most.max(other.most),
            ends_in_zero: one.ends_in_zero || other.ends_in_zero,
        })
    }

    /// Whether a last zero may be all that one value has over another, as with `3.1` and `3.10`.
    pub fn tell_values_apart(self) -> bool {
        self.ends_in_zero && self.fewest != self.most
    }
}

impl Numbers {
    /// Whether merging `other` would change nothing but the count.
    #[inline]
    pub fn allows_for(&self, other: &Self) -> bool {
        let mut merged = *self;
        merged.merge(&Self { count: 0, ..*other });
        merged == *self
    }

    #[inline]
    pub fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.whole_digits = self.whole_digits.max(other.whole_digits);
        self.places = self.places.max(other.places);
        self.needed_places = self.needed_places.max(other.needed_places);
        self.integer_bits = self.integer_bits.max(other.integer_bits);
        self.past_int64 |= other.past_int64;
        self.past_decimal |= other.past_decimal;
        self.negative |= other.negative;
        self.exponent |= other.exponent;
        self.non_finite |= other.non_finite;
        self.inexact_float |= other.inexact_float;
        self.lossy_float |= other.lossy_float;
        self.lossy_float32 |= other.lossy_float32;
    }
}

impl Moments {
    pub fn merge(&mut self, other: &Self) {
        self.dates += other.dates;
        self.times += other.times;
        self.timestamps += other.timestamps;
        self.zoned += other.zoned;
        self.time_of_day |= other.time_of_day;
        self.short_dates.merge(other.short_dates);
        for (ours, theirs) in self.orders.iter_mut().zip(other.orders) {
            *ours = ours.with(theirs);
        }
    }

    /// The values that hold a date.
    pub fn with_dates(&self) -> u64 {
        self.dates + self.timestamps + self.zoned
    }
}

impl ShortDates {
    pub fn of(numbers: [u32; 3]) -> Self {
        let [firsts, middles, lasts] = numbers.map(|number| 1_u32.checked_shl(number).unwrap_or(1));
        Self { firsts, middles, lasts }
    }

    pub fn merge(&mut self, other: Self) {
        self.firsts |= other.firsts;
        self.middles |= other.middles;
        self.lasts |= other.lasts;
    }
}

impl Votes {
    #[must_use]
    pub fn with(self, other: Self) -> Self {
        Self { first: self.first | other.first, second: self.second | other.second, either: self.either | other.either }
    }

    pub fn any(self) -> bool {
        self.first | self.second | self.either
    }

    /// The choice that some values need and none contradict.
    pub fn winner<T>(self, first: T, second: T) -> Option<T> {
        (self.first != self.second).then_some(if self.first { first } else { second })
    }
}

impl Nested {
    fn merge(&mut self, later: &Self, line_offset: u64) {
        self.lists += later.lists;
        self.objects += later.objects;
        self.item.merge(&later.item, line_offset);
        for ((name, theirs), known) in later.fields.iter().zip(positions_among(&self.fields, &later.fields)) {
            let index = known.unwrap_or_else(|| {
                self.fields.push((name.clone(), Evidence::default()));
                self.fields.len() - 1
            });
            self.fields[index].1.merge(theirs, line_offset);
        }
    }
}

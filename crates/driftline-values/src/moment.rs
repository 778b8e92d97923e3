//! Dates and times in their usual spellings.

use std::ops::Range;

use chrono::{Datelike, NaiveDate};
use driftline_core::DateOrder;
use driftline_core::evidence::{Conventions, ShortDates};

use crate::calendar::{MONTHS, Name, Names, WEEKDAYS, leading_name};
use crate::number::split_digits;

pub(crate) const MICROS_PER_SECOND: i64 = 1_000_000;
pub(crate) const MICROS_PER_DAY: i64 = 86_400 * MICROS_PER_SECOND;
/// The two-digit years that are as likely of one century as of the next. Those before are 20xx, and those after 19xx.
const OPEN_YEARS: Range<u32> = 40..90;
/// What may stand between a date and its time.
const TIME_JOINTS: [&str; 11] = [", ", " at ", " um ", " à ", " a las ", " a la ", " alle ", " às ", " om ", " ", "T"];
/// What may follow the number of a day.
const ORDINALS: [&str; 9] = ["st", "nd", "rd", "th", "er", "º", "°", ".º", ".°"];

/// A date, a time of day, or both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Moment {
    pub day: Option<Day>,
    /// Microseconds since midnight.
    pub time: Option<i64>,
    /// Seconds east of UTC.
    pub offset: Option<i32>,
    /// The year as written, if it has only two digits.
    pub short_year: Option<u32>,
}

/// Days since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Day {
    Certain(i32),
    /// The day under each order. At least one is a real day, and they differ.
    ByOrder {
        spelling: usize,
        dmy: Option<i32>,
        mdy: Option<i32>,
    },
}

impl Day {
    pub(crate) fn under(self, conventions: &Conventions) -> Option<i32> {
        match self {
            Self::Certain(day) => Some(day),
            Self::ByOrder { spelling, dmy, mdy } => match conventions.orders[spelling]? {
                DateOrder::Dmy => dmy,
                DateOrder::Mdy => mdy,
            },
        }
    }
}

impl Moment {
    /// `20310304`, which is a number unless a contract says that it is a date.
    pub(crate) fn parse_compact(value: &[u8]) -> Option<Self> {
        let mut text = Text(value);
        let day = epoch_day(text.fixed(4).filter(|year| *year >= 1900)?, text.fixed(2)?, text.fixed(2)?)?;
        text.0.is_empty().then(|| Self { day: Some(Day::Certain(day)), ..Self::default() })
    }

    /// Whether only a first year can say which century it is in.
    pub(crate) fn is_of_either_century(self) -> bool {
        self.short_year.is_some_and(|year| OPEN_YEARS.contains(&year))
    }

    /// The numbers of a date such as `24/03/13`, as they were written.
    pub(crate) fn as_short_date(self) -> Option<ShortDates> {
        let year = self.short_year?;
        let Day::ByOrder { dmy, mdy, .. } = self.day? else { return None };
        let date = NaiveDate::from_epoch_days(dmy.or(mdy)?)?;
        let numbers = if dmy.is_some() { [date.day(), date.month(), year] } else { [date.month(), date.day(), year] };
        Some(ShortDates::of(numbers))
    }

    /// Reads a trimmed value.
    pub(crate) fn parse(value: &[u8]) -> Option<Self> {
        Self::parse_from_year(value, None)
    }

    /// As [`Self::parse`], with two-digit years in the hundred that start with `first_year`.
    pub(crate) fn parse_from_year(value: &[u8], first_year: Option<u16>) -> Option<Self> {
        let mut text = Text(value);
        let mut moment = Self::default();
        let (lead, after) = split_digits(value);
        if matches!((lead.len(), after.first()), (1 | 2, Some(b':'))) {
            moment.time = Some(text.time()?);
            return text.0.is_empty().then_some(moment);
        }
        if lead.len() == 8 && text.0.get(8) == Some(&b'T') {
            moment.day = Some(Day::Certain(epoch_day(text.fixed(4)?, text.fixed(2)?, text.fixed(2)?)?));
            text.eat("T");
            moment.time = Some(micros_of_day(text.fixed(2)?, text.fixed(2)?, text.fixed(2)?)? + text.fraction()?);
        } else {
            moment.day = Some(text.date(first_year, &mut moment.short_year)?);
            if text.0.is_empty() {
                return Some(moment);
            }
            text.eat_any(&TIME_JOINTS).then_some(())?;
            text.skip_spaces();
            moment.time = Some(text.time()?);
        }
        if !text.0.is_empty() {
            text.skip_spaces();
            moment.offset = Some(text.offset()?);
            // Go writes both.
            if moment.offset == Some(0) {
                text.eat_any(&[" UTC", " GMT"]);
            }
        }
        text.0.is_empty().then_some(moment)
    }
}

pub(crate) fn epoch_day(year: u32, month: u32, day: u32) -> Option<i32> {
    NaiveDate::from_ymd_opt(year.cast_signed(), month, day).filter(|_| year > 0).map(|date| date.to_epoch_days())
}

pub(crate) fn micros_of_day(hour: u32, minute: u32, second: u32) -> Option<i64> {
    (hour < 24 && minute < 60 && second < 60).then(|| i64::from(hour * 3600 + minute * 60 + second) * MICROS_PER_SECOND)
}

pub(crate) fn full_year(two_digits: u32, first_year: Option<u16>) -> u32 {
    let first = first_year.map_or(1900 + OPEN_YEARS.start, u32::from);
    first + (two_digits + 100 - first % 100) % 100
}

pub(crate) fn hour_of_day(clock_hour: u32, afternoon: bool) -> Option<u32> {
    (1..=12).contains(&clock_hour).then_some(clock_hour % 12 + if afternoon { 12 } else { 0 })
}

/// What is left of a value, read from the front.
pub(crate) struct Text<'a>(pub &'a [u8]);

impl Text<'_> {
    /// Takes `word`, in any case, if it comes next.
    #[inline]
    pub(crate) fn eat(&mut self, word: &str) -> bool {
        let found = self.0.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word.as_bytes()));
        if found {
            self.0 = &self.0[word.len()..];
        }
        found
    }

    fn eat_any(&mut self, words: &[&str]) -> bool {
        words.iter().any(|word| self.eat(word))
    }

    fn skip_spaces(&mut self) {
        // Java and browsers put a narrow no-break space before AM and PM.
        while self.eat(" ") || self.eat("\u{202f}") || self.eat("\u{a0}") {}
    }

    /// A run of one to `most` digits: its value and its length.
    pub(crate) fn number(&mut self, most: usize) -> Option<(u32, usize)> {
        let length = split_digits(self.0).0.len();
        (1..=most).contains(&length).then(|| Some((self.fixed(length)?, length)))?
    }

    /// Exactly this many digits, whatever follows.
    pub(crate) fn fixed(&mut self, length: usize) -> Option<u32> {
        let (digits, rest) = self.0.split_at_checked(length)?;
        self.0 = rest;
        digits.iter().try_fold(0, |sum, digit| digit.is_ascii_digit().then(|| sum * 10 + u32::from(digit - b'0')))
    }

    /// One of `names`, whole or shortened.
    pub(crate) fn name(&mut self, names: &Names) -> Option<Name> {
        let name = leading_name(names, self.0)?;
        self.0 = &self.0[name.bytes..];
        Some(name)
    }

    /// The digits of a second's fraction, in microseconds. Finer digits must be zeros.
    pub(crate) fn micros(&mut self) -> Option<i64> {
        let (digits, rest) = split_digits(self.0);
        let kept = digits.len().min(6);
        let micros = self.fixed(kept)? * 10_u32.pow(6 - kept as u32);
        self.0 = rest;
        (kept > 0 && digits[kept..].iter().all(|digit| *digit == b'0')).then_some(micros.into())
    }

    /// True for PM and false for AM.
    pub(crate) fn meridiem(&mut self) -> Option<bool> {
        let afternoon = self.eat("pm") || self.eat("p.m.");
        (afternoon || self.eat("am") || self.eat("a.m.")).then_some(afternoon)
    }

    pub(crate) fn offset(&mut self) -> Option<i32> {
        let is_named = self.eat_any(&["Z", "UTC", "GMT"]);
        if is_named && !matches!(self.0, [b'+' | b'-', ..]) {
            return Some(0);
        }
        let sign = if self.eat("+") { 1 } else { self.eat("-").then_some(-1)? };
        let is_one_digit = is_named && split_digits(self.0).0.len() == 1;
        let hours = self.fixed(if is_one_digit { 1 } else { 2 })?;
        let minutes = if self.eat(":") || self.0.first().is_some_and(u8::is_ascii_digit) { self.fixed(2)? } else { 0 };
        (hours <= 18 && minutes < 60).then(|| sign * (hours * 3600 + minutes * 60).cast_signed())
    }

    fn fraction(&mut self) -> Option<i64> {
        if self.eat(".") || self.eat(",") { self.micros() } else { Some(0) }
    }

    fn time(&mut self) -> Option<i64> {
        let (mut hour, _) = self.number(2)?;
        self.eat(":").then_some(())?;
        let minute = self.fixed(2)?;
        let (second, micros) = if self.eat(":") { (self.fixed(2)?, self.fraction()?) } else { (0, 0) };
        let mut ahead = Text(self.0);
        ahead.skip_spaces();
        if let Some(afternoon) = ahead.meridiem() {
            hour = hour_of_day(hour, afternoon)?;
            self.0 = ahead.0;
        }
        Some(micros_of_day(hour, minute, second)? + micros)
    }

    fn date(&mut self, first_year: Option<u16>, short_year: &mut Option<u32>) -> Option<Day> {
        let start = self.0;
        if let Some(weekday) = self.name(WEEKDAYS) {
            self.eat("-feira");
            self.skip_joint();
            self.eat("den ");
            // `Don 4/3/31` is as likely a person, and `mar.` is a month as well.
            let day = if weekday.is_english || self.has_day_and_month() {
                self.date_after_weekday(first_year, short_year)
            } else {
                None
            };
            if day.is_some() {
                return day;
            }
            self.0 = start;
        }
        self.date_after_weekday(first_year, short_year)
    }

    /// Whether a day and the name of a month come next.
    fn has_day_and_month(&self) -> bool {
        let mut ahead = Text(self.0);
        ahead.number(2).and_then(|_| ahead.month_after_number()).is_some()
    }

    fn month_after_number(&mut self) -> Option<u32> {
        self.eat_any(&ORDINALS);
        self.skip_joint();
        self.name(MONTHS).map(|month| month.number)
    }

    fn date_after_weekday(&mut self, first_year: Option<u16>, short_year: &mut Option<u32>) -> Option<Day> {
        if let Some(month) = self.name(MONTHS) {
            self.skip_joint();
            let (day, _) = self.number(2)?;
            self.eat_any(&ORDINALS);
            self.skip_joint();
            let year = self.year(first_year, short_year)?;
            // `Set 1-12` and `Gen 3, 16` are not dates.
            let is_likely = month.is_english || short_year.is_none();
            return epoch_day(year, month.number, day).filter(|_| is_likely).map(Day::Certain);
        }
        let (first, first_length) = self.number(4).filter(|(_, length)| *length != 3)?;
        let [separator, b'0'..=b'9', ..] = *self.0 else {
            let month = self.month_after_number()?;
            self.skip_joint();
            let (year, day) = if first_length == 4 {
                (first, self.number(2)?.0)
            } else {
                (self.year(first_year, short_year)?, first)
            };
            return epoch_day(year, month, day).map(Day::Certain);
        };
        let separator_index = b"/.-".iter().position(|known| *known == separator)?;
        self.0 = &self.0[1..];
        let (second, second_length) = self.number(2)?;
        self.0 = self.0.strip_prefix(&[separator])?;
        if first_length == 4 {
            return epoch_day(first, second, self.number(2)?.0).map(Day::Certain);
        }
        let year = self.year(first_year, short_year)?;
        // `1.2.10` is a version far more often than a date.
        if separator == b'.' && short_year.is_some() && first_length + second_length < 4 {
            return None;
        }
        let dmy = epoch_day(year, second, first);
        let mdy = epoch_day(year, first, second);
        let spelling = 2 * separator_index + usize::from(short_year.is_some());
        if dmy == mdy { dmy.map(Day::Certain) } else { Some(Day::ByOrder { spelling, dmy, mdy }) }
    }

    fn year(&mut self, first_year: Option<u16>, short_year: &mut Option<u32>) -> Option<u32> {
        let (year, length) = self.number(4).filter(|(_, length)| length % 2 == 0)?;
        *short_year = (length == 2).then_some(year);
        Some(if length == 2 { full_year(year, first_year) } else { year })
    }

    /// Passes what stands beside a name, as in `5. Jan`, `Jan. 5, 2031`, `05-Jan-31` and `5 de enero del 2031`.
    fn skip_joint(&mut self) {
        self.eat(".");
        self.eat_any(&[",", "-", "/"]);
        self.skip_spaces();
        self.eat_any(&["de ", "del ", "of "]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn utc(text: &str, order: DateOrder) -> Option<String> {
        let moment = Moment::parse(text.as_bytes())?;
        let day = moment.day?.under(&Conventions { orders: [Some(order); 6], ..Conventions::default() })?;
        let offset = i64::from(moment.offset.unwrap_or(0)) * MICROS_PER_SECOND;
        let micros = i64::from(day) * MICROS_PER_DAY + moment.time.unwrap_or(0) - offset;
        Some(chrono::DateTime::from_timestamp_micros(micros)?.naive_utc().to_string())
    }

    #[test]
    fn usual_spellings_of_one_day() {
        for text in [
            "2031-03-04",
            "2031/3/4",
            "2031.03.04",
            "4/3/2031",
            "04.03.31",
            "04-03-2031",
            "4 March 2031",
            "04-Mar-31",
            "04MAR2031",
            "4th Mar, 2031",
            "March 4th, 2031",
            "Tue, 4 Mar 2031",
            "Tuesday, Mar. 4, 2031",
            "2031-Mar-04",
            "4th of March 2031",
            "4. März 2031",
            "04. MÄRZ 2031",
            "4. Maerz 2031",
            "04.Mrz.31",
            "Dienstag, den 4. März 2031",
            "mar. 4 mars 2031",
            "martes, 4 de marzo del 2031",
            "marzo 4, 2031",
            "martedì 4 marzo 2031",
            "terça-feira, 4 de março de 2031",
            "4 de mar. de 2031",
            "4 mrt. 2031",
            "dinsdag 4 maart 2031",
        ] {
            assert_eq!(utc(text, DateOrder::Dmy).as_deref(), Some("2031-03-04 00:00:00"), "{text}");
        }
    }

    #[test]
    fn times_fractions_and_offsets() {
        for (text, expected) in [
            ("3/4/90 5:06", "1990-03-04 05:06:00"),
            ("3/4/39 12:06 AM", "2039-03-04 00:06:00"),
            ("1er août 2031 à 5:06", "2031-08-01 05:06:00"),
            ("1º de dezembro de 2031 às 05:06", "2031-12-01 05:06:00"),
            ("2031-03-04 05:06 GMT+2", "2031-03-04 03:06:00"),
            ("2031-03-04 05:06:07 +0000 UTC", "2031-03-04 05:06:07"),
            ("3/4/2031, 1:06:07\u{202f}pm", "2031-03-04 13:06:07"),
            ("2031-03-04T05:06:07.120000000Z", "2031-03-04 05:06:07.120"),
            ("2031-03-04 05:06:07 -0430", "2031-03-04 09:36:07"),
            ("20310304T050607+09", "2031-03-03 20:06:07"),
            ("Tue, 04 Mar 2031 05:06:07 GMT", "2031-03-04 05:06:07"),
        ] {
            assert_eq!(utc(text, DateOrder::Mdy).as_deref(), Some(expected), "{text}");
        }
    }

    #[test]
    fn two_digit_years_fall_in_the_hundred_from_the_first() {
        assert_eq!([29, 30, 99, 0].map(|year| full_year(year, Some(1930))), [2029, 1930, 1999, 2000]);
        let is_open = |text: &str| Moment::parse(text.as_bytes()).unwrap().is_of_either_century();
        assert_eq!(
            ["1/1/39", "1/1/40", "1 May 89", "1/1/90", "1/1/1955"].map(is_open),
            [false, true, true, false, false]
        );
    }

    #[test]
    fn near_misses_are_not_moments() {
        for text in [
            "2031-02-30",
            "0000-01-01",
            "13/13/2031",
            "1/2/203",
            "1/2-2031",
            "1.2.10",
            "2031-03",
            "March 2031",
            "24:00",
            "13:00 PM",
            "10:00Z",
            "2031-03-04T05:06:07.1234567",
            "2031-03-04 05:06 EST",
            "2031-03-04x",
            "555-123-4567",
            "4 jui 2031",
            "Set 1-12",
            "Don 4/3/31",
        ] {
            assert_eq!(Moment::parse(text.as_bytes()), None, "{text}");
        }
    }
}

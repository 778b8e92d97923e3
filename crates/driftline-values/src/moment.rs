//! Dates and times in their usual spellings.

use chrono::NaiveDate;
use driftline_core::DateOrder;
use driftline_core::evidence::Conventions;

use crate::number::split_digits;
use crate::words::{MONTHS, WEEKDAYS, position};

pub(crate) const MICROS_PER_SECOND: i64 = 1_000_000;
pub(crate) const MICROS_PER_DAY: i64 = 86_400 * MICROS_PER_SECOND;

/// A date, a time of day, or both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Moment {
    pub day: Option<Day>,
    /// Microseconds since midnight.
    pub time: Option<i64>,
    /// Seconds east of UTC.
    pub offset: Option<i32>,
    pub two_digit_year: bool,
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

    /// Reads a trimmed value.
    pub(crate) fn parse(value: &[u8]) -> Option<Self> {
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
            moment.day = Some(text.date(&mut moment.two_digit_year)?);
            if text.0.is_empty() {
                return Some(moment);
            }
            ([", ", " at ", " ", "T"].iter().any(|joint| text.eat(joint))).then_some(())?;
            text.skip_spaces();
            moment.time = Some(text.time()?);
        }
        if !text.0.is_empty() {
            text.skip_spaces();
            moment.offset = Some(text.offset()?);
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

pub(crate) fn full_year(two_digits: u32) -> u32 {
    two_digits + if two_digits <= 68 { 2000 } else { 1900 }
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

    /// One of `names`, whole or shortened, counted from 1.
    pub(crate) fn name(&mut self, names: &[&str]) -> Option<u32> {
        let length = self.0.iter().take_while(|byte| byte.is_ascii_alphabetic()).count();
        let found = position(names, &self.0[..length])?;
        self.0 = &self.0[length..];
        Some(found as u32 + 1)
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
        if (self.eat("Z") || self.eat("UTC") || self.eat("GMT")) && !matches!(self.0, [b'+' | b'-', ..]) {
            return Some(0);
        }
        let sign = if self.eat("+") { 1 } else { self.eat("-").then_some(-1)? };
        let hours = self.fixed(2)?;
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
            (hour, self.0) = (hour_of_day(hour, afternoon)?, ahead.0);
        }
        Some(micros_of_day(hour, minute, second)? + micros)
    }

    fn date(&mut self, two_digit_year: &mut bool) -> Option<Day> {
        if self.name(&WEEKDAYS).is_some() {
            self.skip_joint();
        }
        if let Some(month) = self.name(&MONTHS) {
            self.skip_joint();
            let (day, _) = self.number(2)?;
            self.skip_ordinal();
            self.skip_joint();
            return epoch_day(self.year(two_digit_year)?, month, day).map(Day::Certain);
        }
        let (first, first_length) = self.number(4).filter(|(_, length)| *length != 3)?;
        let [separator, b'0'..=b'9', ..] = *self.0 else {
            self.skip_ordinal();
            self.skip_joint();
            let month = self.name(&MONTHS)?;
            self.skip_joint();
            let (year, day) =
                if first_length == 4 { (first, self.number(2)?.0) } else { (self.year(two_digit_year)?, first) };
            return epoch_day(year, month, day).map(Day::Certain);
        };
        let separator_index = b"/.-".iter().position(|known| *known == separator)?;
        self.0 = &self.0[1..];
        let (second, second_length) = self.number(2)?;
        self.0 = self.0.strip_prefix(&[separator])?;
        if first_length == 4 {
            return epoch_day(first, second, self.number(2)?.0).map(Day::Certain);
        }
        let year = self.year(two_digit_year)?;
        // `1.2.10` is a version far more often than a date.
        if separator == b'.' && *two_digit_year && first_length + second_length < 4 {
            return None;
        }
        let (dmy, mdy) = (epoch_day(year, second, first), epoch_day(year, first, second));
        let spelling = 2 * separator_index + usize::from(*two_digit_year);
        if dmy == mdy { dmy.map(Day::Certain) } else { Some(Day::ByOrder { spelling, dmy, mdy }) }
    }

    fn year(&mut self, two_digit_year: &mut bool) -> Option<u32> {
        let (year, length) = self.number(4).filter(|(_, length)| length % 2 == 0)?;
        *two_digit_year = length == 2;
        Some(if length == 2 { full_year(year) } else { year })
    }

    fn skip_ordinal(&mut self) {
        let _ = self.eat("st") || self.eat("nd") || self.eat("rd") || self.eat("th");
    }

    /// Passes what stands beside a name, as in `5. Jan`, `Jan. 5, 2031` and `05-Jan-31`.
    fn skip_joint(&mut self) {
        self.eat(".");
        let _ = self.eat(",") || self.eat("-") || self.eat("/");
        self.skip_spaces();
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
        ] {
            assert_eq!(utc(text, DateOrder::Dmy).as_deref(), Some("2031-03-04 00:00:00"), "{text}");
        }
    }

    #[test]
    fn times_fractions_and_offsets() {
        for (text, expected) in [
            ("3/4/69 5:06", "1969-03-04 05:06:00"),
            ("3/4/68 12:06 AM", "2068-03-04 00:06:00"),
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
        ] {
            assert_eq!(Moment::parse(text.as_bytes()), None, "{text}");
        }
    }
}

//! Reads a moment by a format.

use arrow::array::timezone::Tz;
use chrono::{Datelike, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Weekday};

use super::pieces::{Field, Format, Name, Named, PLACES, Piece};
use crate::value::from_text::{self, instant_in};
use crate::{Fault, Result};

const YEAR_IF_NONE: i32 = 1900;
/// The first year of two digits that is in the 1900s. In PostgreSQL it is the next one.
const FIRST_OLD_YEAR: u32 = 69;
const HOURS_PER_HALF: u32 = 12;

const BY_CALENDAR: [Field; 4] = [Field::Year, Field::ShortYear, Field::Month, Field::Day];
const BY_ISO_WEEK: [Field; 3] = [Field::IsoYear, Field::IsoWeek, Field::IsoWeekday];
const OTHERS: [Field; 8] = [
    Field::DayOfYear,
    Field::SundayWeek,
    Field::MondayWeek,
    Field::Weekday,
    Field::Hour,
    Field::HourOfHalf,
    Field::Minute,
    Field::Second,
];

/// Refuses a format that does not tell one moment.
pub(super) fn checked(format: Format) -> Result<Format> {
    let field_of = |piece: &Piece| match piece {
        Piece::Padded(field) | Piece::Bare(field) => Some(*field),
        Piece::Name(Name { of: Named::Month, .. }) => Some(Field::Month),
        _ => None,
    };
    let fields: Vec<Field> = format.pieces.iter().filter_map(field_of).collect();
    let has_any = |wanted: &[Field]| fields.iter().any(|field| wanted.contains(field));
    let is_readable = |field: &Field| BY_CALENDAR.iter().chain(&BY_ISO_WEEK).chain(&OTHERS).any(|it| it == field);
    if !fields.iter().all(is_readable) {
        return Err(Fault::invalid("the pattern has a part that can be written but not read")
            .with_hint("read a year, a month and a day, as in 'YYYY-MM-DD'"));
    } else if has_any(&[Field::IsoYear, Field::IsoWeek]) && has_any(&BY_CALENDAR) {
        return Err(Fault::invalid("the format mixes an ISO week or year with a calendar date")
            .with_hint("read an ISO week with its own year: '%G-%V', or 'IYYY-IW' in to_date"));
    }
    Ok(format)
}

/// In UTC, if the text has a zone.
pub(super) fn read(format: &Format, text: &str) -> Option<NaiveDateTime> {
    let mut reader = Reader { rest: text.trim_start(), is_loose: format.is_loose, ..Reader::default() };
    let mut before = None;
    for piece in &format.pieces {
        if format.is_loose && reader.rest.is_empty() && before.is_some() {
            break;
        }
        reader.piece(*piece, before)?;
        before = Some(*piece);
    }
    reader.rest.trim_start().is_empty().then(|| reader.moment())?
}

#[derive(Default)]
struct Reader<'a> {
    rest: &'a str,
    is_loose: bool,
    /// By the number of their field.
    numbers: [Option<u32>; Field::SecondOfDay as usize + 1],
    micros: u32,
    is_afternoon: Option<bool>,
    offset_seconds: i64,
    zone: Option<Tz>,
}

impl<'a> Reader<'a> {
    fn piece(&mut self, piece: Piece, before: Option<Piece>) -> Option<()> {
        if self.is_loose {
            // A separator may be missing, but not so that it would cut a number in two.
            let is_after_number = matches!(before, Some(Piece::Padded(_) | Piece::Bare(_)));
            let is_at_digit = self.rest.starts_with(|next: char| next.is_ascii_digit());
            if is_after_number && is_at_digit && matches!(piece, Piece::Literal(letter) if !letter.is_alphanumeric()) {
                return None;
            }
            self.rest = self.rest.trim_start();
        }
        match piece {
            Piece::Literal(letter) => self.literal(letter, before)?,
            Piece::Padded(field) | Piece::Bare(field) => {
                let number = self.digits(field.width())?.parse().ok()?;
                self.set(field, number)?;
            }
            Piece::Fraction(places) => {
                let digits = self.digits(places)?;
                self.micros = format!("{digits:0<PLACES$.PLACES$}").parse().ok()?;
            }
            Piece::Name(name) => self.name(name)?,
            Piece::Offset(_) => self.offset_seconds = self.offset()?,
            Piece::Zone => {
                let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || "/_+-:".contains(letter);
                let (name, rest) = self.rest.split_at(self.rest.find(|it| !is_in_name(it)).unwrap_or(self.rest.len()));
                self.zone = Some(from_text::zone(name)?);
                self.rest = rest;
            }
            Piece::Ordinal(_) => self.word(["st", "nd", "rd", "th"].into_iter()).map(drop)?,
        }
        Some(())
    }

    fn literal(&mut self, letter: char, before: Option<Piece>) -> Option<()> {
        if self.is_loose && !letter.is_alphanumeric() {
            // A sign after a space belongs to an offset.
            let is_separator = |it: char| !it.is_alphanumeric() && (letter != ' ' || !self.is_at_offset());
            self.rest = self.rest.strip_prefix(is_separator).unwrap_or(self.rest);
        } else if !letter.is_whitespace() {
            self.rest = self.rest.strip_prefix(letter)?;
        } else if !matches!(before, Some(Piece::Literal(space)) if space.is_whitespace()) {
            self.rest = self.rest.strip_prefix(char::is_whitespace)?.trim_start();
        }
        Some(())
    }

    fn is_at_offset(&self) -> bool {
        self.rest.starts_with(['+', '-']) && self.get(Field::Minute).is_some()
    }

    /// PostgreSQL refuses two values for one field, as `HH:mm` gives with a month. DuckDB takes the later.
    fn set(&mut self, field: Field, number: u32) -> Option<()> {
        let old = self.numbers.get_mut(field as usize)?.replace(number);
        (!self.is_loose || old.is_none_or(|old| old == number)).then_some(())
    }

    fn get(&self, field: Field) -> Option<u32> {
        *self.numbers.get(field as usize)?
    }

    fn digits(&mut self, most: usize) -> Option<&'a str> {
        let (digits, rest) = self.rest.split_at(self.rest.bytes().take(most).take_while(u8::is_ascii_digit).count());
        self.rest = rest;
        Some(digits).filter(|digits| !digits.is_empty())
    }

    /// The position of the one that comes next, in any case.
    fn word(&mut self, choices: impl Iterator<Item = &'static str>) -> Option<u32> {
        let is_next = |word: &str| self.rest.get(..word.len()).is_some_and(|next| next.eq_ignore_ascii_case(word));
        let (position, word) = (0..).zip(choices).find(|(_, word)| is_next(word))?;
        self.rest = &self.rest[word.len()..];
        Some(position)
    }

    fn name(&mut self, name: Name) -> Option<()> {
        let position = self.word(name.choices())?;
        match name.of {
            Named::Month => self.set(Field::Month, position + 1)?,
            Named::HalfOfDay => self.is_afternoon = Some(position == 1),
            Named::Day => {}
        }
        Some(())
    }

    /// In seconds, from `+05`, `+0530` or `+05:30:10`.
    fn offset(&mut self) -> Option<i64> {
        let sign = if self.word(["+", "-"].into_iter())? == 0 { 1 } else { -1 };
        let mut seconds = 0;
        for unit in [3600, 60, 1] {
            let rest = if unit == 3600 { self.rest } else { self.rest.strip_prefix(':').unwrap_or(self.rest) };
            match rest.split_at_checked(2).filter(|(digits, _)| digits.bytes().all(|it| it.is_ascii_digit())) {
                Some((digits, after)) => {
                    seconds += unit * digits.parse::<i64>().ok()?;
                    self.rest = after;
                }
                None if unit == 3600 => return None,
                None => break,
            }
        }
        Some(sign * seconds)
    }

    fn moment(&self) -> Option<NaiveDateTime> {
        let moment = self.date()?.and_time(self.time()?).checked_sub_signed(TimeDelta::seconds(self.offset_seconds))?;
        self.zone.map_or(Some(moment), |zone| Some(instant_in(zone, moment)?.naive_utc()))
    }

    fn time(&self) -> Option<NaiveTime> {
        let of_half = self.get(Field::HourOfHalf);
        if of_half.is_some_and(|hour| !(1..=HOURS_PER_HALF).contains(&hour)) {
            return None;
        }
        let hour = of_half.or(self.get(Field::Hour)).unwrap_or(0);
        // Without AM or PM, 12 is midnight in PostgreSQL.
        let hour = match self.is_afternoon.or((self.is_loose && of_half.is_some()).then_some(false)) {
            Some(_) if hour > HOURS_PER_HALF => return None,
            Some(is_afternoon) => hour % HOURS_PER_HALF + HOURS_PER_HALF * u32::from(is_afternoon),
            None => hour,
        };
        let minute = self.get(Field::Minute).unwrap_or(0);
        NaiveTime::from_hms_micro_opt(hour, minute, self.get(Field::Second).unwrap_or(0), self.micros)
    }

    fn year(&self) -> i32 {
        let first_old = FIRST_OLD_YEAR + u32::from(self.is_loose);
        let of_short = self.get(Field::ShortYear).map(|year| year + if year < first_old { 2000 } else { 1900 });
        let given = self.get(Field::Year).or(self.get(Field::IsoYear)).or(of_short);
        given.map_or(if self.is_loose { 0 } else { YEAR_IF_NONE }, u32::cast_signed)
    }

    fn date(&self) -> Option<NaiveDate> {
        let year = self.year();
        let by_calendar =
            NaiveDate::from_ymd_opt(year, self.get(Field::Month).unwrap_or(1), self.get(Field::Day).unwrap_or(1));
        if self.get(Field::IsoWeek).or(self.get(Field::IsoYear)).is_some() {
            let week = self.get(Field::IsoWeek).unwrap_or(1);
            let day = self.get(Field::IsoWeekday).unwrap_or(1);
            let is_valid = (1..=53).contains(&week) && (1..=7).contains(&day);
            let first = NaiveDate::from_isoywd_opt(year, 1, Weekday::Mon).filter(|_| is_valid)?;
            return days_after(first, week, day - 1);
        } else if self.get(Field::Month).or(self.get(Field::Day)).is_some() {
            // A day of the year beside them must agree.
            return by_calendar.filter(|date| self.get(Field::DayOfYear).is_none_or(|day| day == date.ordinal()));
        }
        match (self.get(Field::DayOfYear), self.get(Field::SundayWeek), self.get(Field::MondayWeek)) {
            (Some(day), ..) => NaiveDate::from_yo_opt(year, day),
            (_, Some(week), _) => self.in_week(week, Weekday::Sun),
            (_, _, Some(week)) => self.in_week(week, Weekday::Mon),
            _ => by_calendar,
        }
    }

    fn in_week(&self, week: u32, first_day: Weekday) -> Option<NaiveDate> {
        let first = NaiveDate::from_weekday_of_month_opt(self.year(), 1, first_day, 1).filter(|_| week <= 53)?;
        let day = match self.get(Field::Weekday) {
            Some(7..) => return None,
            Some(weekday) => (weekday + 7 - first_day.num_days_from_sunday()) % 7,
            None => 0,
        };
        days_after(first, week, day)
    }
}

/// `first` begins week 1.
fn days_after(first: NaiveDate, week: u32, days: u32) -> Option<NaiveDate> {
    first.checked_add_signed(TimeDelta::weeks(i64::from(week) - 1) + TimeDelta::days(days.into()))
}

//! Builds a column's array from its text. A value that the type cannot hold exactly is a misfit.

mod column;

use arrow::array::ArrayRef;
use driftline_core::source::Reading;
use driftline_core::{Error, ErrorCode, Opt, Result, Type};

use self::column::Column;
use crate::cells::{Cells, count_chars, tidy};
use crate::moment::{MICROS_PER_DAY, MICROS_PER_SECOND, Moment};
use crate::number::{Fidelity, Float, Number};
use crate::words::{Word, word};
use crate::{Misfit, Path, Pattern, Scan, Zone};

/// Why a value with a two-digit year is not read, to follow the value in a sentence.
pub const EITHER_CENTURY: &str = "has a two-digit year that could be of either century";

/// The remedy for [`EITHER_CENTURY`].
pub fn give_first_year() -> String {
    format!("give {}, the first of the hundred years that they fall in, such as 1930", Opt::FirstYear)
}

/// Why a value does not fit, to follow the value in a sentence.
type Parsed<T> = Result<T, String>;

/// Decodes one column as its [`Reading`] says.
#[derive(Clone, Debug)]
pub struct Decoder {
    reading: Reading,
    pattern: Option<Pattern>,
    zone: Option<Zone>,
    native_dates: bool,
    path: Path,
}

impl Decoder {
    pub fn new(reading: &Reading, path: Path) -> Result<Self> {
        let pattern = reading.pattern.as_deref().map(Pattern::new).transpose();
        let pattern = pattern.map_err(|why| Error::new(ErrorCode::InvalidContract, why).with_column(&reading.name))?;
        let zone = reading.time_zone.as_deref().map(Zone::named).transpose()?;
        Ok(Self { reading: reading.clone(), pattern, zone, native_dates: false, path })
    }

    /// For formats that hold dates as dates. Those arrive in ISO form, whatever the pattern says.
    #[must_use]
    pub fn with_native_dates(self) -> Self {
        Self { native_dates: true, ..self }
    }

    /// One value for each cell. Misfits are null in the array, and are added to `misfits`.
    pub fn decode(&self, cells: Cells, misfits: &mut Vec<Misfit>) -> Result<ArrayRef> {
        self.decode_scanned(cells, &Scan::of(cells, self.path), misfits)
    }

    /// As [`Self::decode`], with the scan of these same cells.
    pub fn decode_scanned(&self, cells: Cells, scan: &Scan, misfits: &mut Vec<Misfit>) -> Result<ArrayRef> {
        let earlier = misfits.len();
        let array = Column::new(cells, scan, self, misfits).array()?;
        if self.pattern.is_some() {
            self.refuse_either_century(cells, &misfits[earlier..])?;
        }
        if let Some(filled) = scan.filled.as_ref().filter(|_| self.reading.required) {
            misfits.extend((0..cells.spans.len()).filter(|row| filled.valid.is_null(*row)).map(Misfit::null));
            misfits[earlier..].sort_by_key(|misfit| misfit.row);
        }
        Ok(array)
    }

    /// Evidence cannot show where a pattern has its year, so such a value is first met here. Its row is no reject.
    fn refuse_either_century(&self, cells: Cells, misfits: &[Misfit]) -> Result<()> {
        if !matches!(self.reading.ty, Type::Date | Type::Time | Type::Timestamp | Type::TimestampTz) {
            return Ok(());
        }
        for misfit in misfits {
            let value = tidy(cells.spans[misfit.row].of(cells.text));
            if self.parse_moment(&value).is_some_and(|moment| self.lacks_century(moment)) {
                let name = &self.reading.name;
                let cause = format!("in the column `{name}`, {}", misfit.reason);
                return Err(Error::new(ErrorCode::AmbiguousValues, cause)
                    .with_column(name)
                    .with_hint(give_first_year()));
            }
        }
        Ok(())
    }

    fn not_of_type(&self) -> String {
        match &self.reading.pattern {
            Some(pattern) => format!("is not a valid {} in the pattern {pattern}", self.reading.ty),
            None => format!("is not a valid {}", self.reading.ty),
        }
    }

    fn too_wide(&self) -> String {
        format!("does not fit {}", self.reading.ty)
    }

    fn number(&self, value: &[u8]) -> Parsed<Number> {
        let number = Number::parse(value, self.reading.conventions.mark).ok_or_else(|| self.not_of_type())?;
        if number.leading_zero && !self.reading.declared {
            return Err("has a leading zero, which a number would lose".into());
        }
        match (number.currency, self.reading.currency) {
            (Some(found), Some(expected)) if found != expected => {
                Err(format!("is not in the column's currency, {expected}"))
            }
            _ => Ok(number),
        }
    }

    fn integer<T: TryFrom<i128>>(&self, value: &[u8]) -> Parsed<T> {
        let number = self.number(value)?;
        if number.needed_places() > 0 {
            return Err(format!("is not a whole number, as {} needs", self.reading.ty));
        }
        number.scaled(0).and_then(|whole| T::try_from(whole).ok()).ok_or_else(|| self.too_wide())
    }

    fn float<F: Float>(&self, value: &[u8]) -> Parsed<F> {
        match self.number(value)?.to_float() {
            (_, Fidelity::Lossy) => Err(format!("would be rounded in {}", self.reading.ty)),
            (float, _) => Ok(float),
        }
    }

    fn boolean(&self, value: &[u8]) -> Parsed<bool> {
        match (word(value), value) {
            (Some(word), _) => Ok(matches!(word, Word::True | Word::Yes)),
            (_, b"1" | b"Y" | b"y" | b"T" | b"t") if self.reading.declared => Ok(true),
            (_, b"0" | b"N" | b"n" | b"F" | b"f") if self.reading.declared => Ok(false),
            _ => Err(self.not_of_type()),
        }
    }

    #[inline(always)]
    fn parse_moment(&self, value: &[u8]) -> Option<Moment> {
        let native = || {
            Moment::parse(value)
                .filter(|_| self.native_dates && matches!(value.get(2..5), Some([b':', ..] | [.., b'-'])))
        };
        let first_year = self.reading.conventions.first_year;
        let compact = || Moment::parse_compact(value).filter(|_| self.reading.declared);
        match &self.pattern {
            Some(pattern) => pattern.parse(value, first_year).or_else(native),
            None => Moment::parse_from_year(value, first_year).or_else(compact),
        }
    }

    fn lacks_century(&self, moment: Moment) -> bool {
        self.reading.conventions.first_year.is_none() && moment.is_of_either_century()
    }

    fn moment(&self, value: &[u8]) -> Parsed<Moment> {
        match self.parse_moment(value) {
            Some(moment) if self.lacks_century(moment) => Err(EITHER_CENTURY.into()),
            moment => moment.ok_or_else(|| self.not_of_type()),
        }
    }

    fn day(&self, moment: Moment) -> Parsed<i32> {
        let day = moment.day.ok_or_else(|| self.not_of_type())?;
        day.under(&self.reading.conventions).ok_or_else(|| "does not fit the column's order of day and month".into())
    }

    fn date(&self, value: &[u8]) -> Parsed<i32> {
        match self.moment(value)? {
            moment @ Moment { time: None | Some(0), offset: None, .. } => self.day(moment),
            _ => Err("has a time of day, which a date would lose".into()),
        }
    }

    fn time(&self, value: &[u8]) -> Parsed<i64> {
        match self.moment(value)? {
            Moment { day: None, time: Some(time), offset: None, .. } => Ok(time),
            _ => Err(self.not_of_type()),
        }
    }

    fn timestamp(&self, value: &[u8]) -> Parsed<i64> {
        let moment = self.moment(value)?;
        let local = i64::from(self.day(moment)?) * MICROS_PER_DAY + moment.time.unwrap_or(0);
        match (moment.offset, self.reading.ty == Type::TimestampTz) {
            (Some(offset), true) => Ok(local - i64::from(offset) * MICROS_PER_SECOND),
            (None, false) => Ok(local),
            (Some(_), false) => Err("has an offset, which timestamp would lose and timestamptz would keep".into()),
            (None, true) => {
                let zone = self.zone.as_ref().ok_or("has no offset, which timestamptz needs")?;
                Ok(local - zone.offset_at(local)? * MICROS_PER_SECOND)
            }
        }
    }

    fn check_text(&self, value: &[u8]) -> Parsed<()> {
        match self.reading.ty {
            Type::String(Some(length)) if count_chars(value) > length as usize => Err(self.too_wide()),
            Type::Json => {
                serde_json::from_slice::<serde::de::IgnoredAny>(value).map(drop).map_err(|_| self.not_of_type())
            }
            _ => Ok(()),
        }
    }
}

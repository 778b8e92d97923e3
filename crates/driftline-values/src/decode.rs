//! Builds a column's array from its text. A value that the type cannot hold exactly is a misfit.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, ArrowPrimitiveType, BinaryArray, BooleanArray, BooleanBufferBuilder, PrimitiveArray, StringArray,
    new_null_array,
};
use arrow::buffer::{Buffer, NullBuffer, OffsetBuffer};
use arrow::datatypes::{
    Date32Type, Decimal128Type, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type, Time64MicrosecondType,
    TimestampMicrosecondType,
};
use driftline_core::source::Reading;
use driftline_core::{DecimalMark, Error, Result, Type};

use crate::cells::{Cells, Span, count_chars, excerpt, tidy};
use crate::moment::{MICROS_PER_DAY, MICROS_PER_SECOND, Moment};
use crate::number::{Fidelity, Float, Number};
use crate::quick::{self, POWERS_OF_TEN};
use crate::words::{Word, word};
use crate::{Path, Pattern};

/// A value that makes its row a reject.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Misfit {
    /// Its position among the cells.
    pub row: usize,
    pub reason: String,
}

/// Why a value does not fit, to follow the value in a sentence.
type Parsed<T> = Result<T, String>;

/// Decodes one column as its [`Reading`] says.
#[derive(Clone, Debug)]
pub struct Decoder {
    reading: Reading,
    pattern: Option<Pattern>,
    native_dates: bool,
    path: Path,
}

impl Decoder {
    pub fn new(reading: &Reading, path: Path) -> Result<Self> {
        let pattern = reading.pattern.as_deref().map(Pattern::new).transpose().map_err(Error::wrong_call)?;
        Ok(Self { reading: reading.clone(), pattern, native_dates: false, path })
    }

    /// For formats that hold dates as dates. Those arrive in ISO form, whatever the pattern says.
    #[must_use]
    pub fn with_native_dates(self) -> Self {
        Self { native_dates: true, ..self }
    }

    /// One value for each cell. Misfits are null in the array, and are added to `misfits`.
    pub fn decode(&self, cells: Cells, misfits: &mut Vec<Misfit>) -> Result<ArrayRef> {
        let mut column = Column { cells, decoder: self, misfits, nulls: None };
        let unpatterned = self.pattern.is_none();
        Ok(match self.reading.ty {
            Type::Int16 => column.integers::<Int16Type>(),
            Type::Int32 => column.integers::<Int32Type>(),
            Type::Int64 => column.integers::<Int64Type>(),
            Type::Decimal(precision, scale) => column.decimals(precision.into(), scale.into()),
            Type::Float32 => column.primitives::<Float32Type>(|_, _| None, |value| self.float(value)),
            Type::Float64 => column.floats(),
            Type::Date => column.primitives::<Date32Type>(
                |text, span| quick::date(text, span).filter(|_| unpatterned),
                |value| self.date(value),
            ),
            Type::Time => column.primitives::<Time64MicrosecondType>(|_, _| None, |value| self.time(value)),
            Type::Timestamp | Type::TimestampTz => {
                let plain = unpatterned && self.reading.ty == Type::Timestamp;
                column.primitives::<TimestampMicrosecondType>(
                    |text, span| quick::timestamp(text, span).filter(|_| plain),
                    |value| self.timestamp(value),
                )
            }
            Type::Boolean => {
                let values = column.values(|_, _| None, |value| self.boolean(value));
                Arc::new(BooleanArray::new(values.into(), column.finish_nulls()))
            }
            Type::Binary => {
                let (offsets, bytes) = column.texts();
                Arc::new(BinaryArray::try_new(offsets, bytes, column.finish_nulls())?)
            }
            Type::String(_) | Type::Json => {
                let (offsets, bytes) = column.texts();
                Arc::new(StringArray::try_new(offsets, bytes, column.finish_nulls())?)
            }
            _ => {
                column.values(|_, _| None::<()>, |_| Err(self.not_of_type()));
                new_null_array(&self.reading.ty.to_arrow(), cells.spans.len())
            }
        })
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

    fn moment(&self, value: &[u8]) -> Parsed<Moment> {
        let native = || {
            Moment::parse(value)
                .filter(|_| self.native_dates && matches!(value.get(2..5), Some([b':', ..] | [.., b'-'])))
        };
        let moment = match &self.pattern {
            Some(pattern) => pattern.parse(value).or_else(native),
            None => Moment::parse(value).or_else(|| Moment::parse_compact(value).filter(|_| self.reading.declared)),
        };
        moment.ok_or_else(|| self.not_of_type())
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
            (None, true) => Err("has no offset, which timestamptz needs".into()),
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

/// One call of [`Decoder::decode`].
struct Column<'a> {
    cells: Cells<'a>,
    decoder: &'a Decoder,
    misfits: &'a mut Vec<Misfit>,
    nulls: Option<BooleanBufferBuilder>,
}

impl Column<'_> {
    fn integers<T: ArrowPrimitiveType<Native: TryFrom<i128> + TryFrom<i64>>>(&mut self) -> ArrayRef {
        let decoder = self.decoder;
        self.primitives::<T>(
            |text, span| quick::number(text, span).filter(|bare| bare.places == 0)?.signed().try_into().ok(),
            |value| decoder.integer(value),
        )
    }

    fn decimals(&mut self, precision: u32, scale: u32) -> ArrayRef {
        let (decoder, mark) = (self.decoder, self.mark());
        self.primitives::<Decimal128Type>(
            |text, span| {
                let bare = quick::number(text, span)?;
                let unit = POWERS_OF_TEN.get(scale.checked_sub(bare.places)? as usize)?;
                let fits = ((bare.mark == mark) | (bare.places == 0)) & (bare.whole_digits + scale <= precision);
                fits.then(|| i128::from(bare.signed()) * i128::from(*unit))
            },
            |value| {
                let number = decoder.number(value)?;
                number
                    .scaled(scale)
                    .filter(|_| number.whole_digits() + scale <= precision)
                    .ok_or_else(|| decoder.too_wide())
            },
        )
    }

    fn floats(&mut self) -> ArrayRef {
        let (decoder, mark) = (self.decoder, self.mark());
        self.primitives::<Float64Type>(
            |text, span| {
                let bare = quick::number(text, span)?;
                // Both sides of the division are exact, so it rounds once, to the nearest float.
                let exact =
                    (bare.mark == mark || bare.places == 0) && bare.digits < POWERS_OF_TEN[f64::DIGITS as usize];
                let magnitude = bare.digits as f64 / POWERS_OF_TEN[bare.places as usize] as f64;
                exact.then_some(if bare.negative { -magnitude } else { magnitude })
            },
            |value| decoder.float(value),
        )
    }

    fn mark(&self) -> u8 {
        if self.decoder.reading.conventions.mark == DecimalMark::Point { b'.' } else { b',' }
    }

    fn primitives<T: ArrowPrimitiveType>(
        &mut self,
        quick: impl Fn(&[u8], Span) -> Option<T::Native>,
        plain: impl Fn(&[u8]) -> Parsed<T::Native>,
    ) -> ArrayRef {
        let values = self.values(quick, plain);
        Arc::new(
            PrimitiveArray::<T>::new(values.into(), self.finish_nulls())
                .with_data_type(self.decoder.reading.ty.to_arrow()),
        )
    }

    fn values<T: Default + Clone>(
        &mut self,
        quick: impl Fn(&[u8], Span) -> Option<T>,
        plain: impl Fn(&[u8]) -> Parsed<T>,
    ) -> Vec<T> {
        let Cells { text, spans } = self.cells;
        let mut values = vec![T::default(); spans.len()];
        let mut row = 0;
        while row < spans.len() {
            if self.decoder.path == Path::Fast {
                row += fill_while(&mut values[row..], &spans[row..], |span| quick(text, span));
            }
            match spans.get(row) {
                Some(span) if span.is_empty() => self.null(row),
                Some(_) => values[row] = self.slowly(row, &plain).unwrap_or_default(),
                None => {}
            }
            row += 1;
        }
        values
    }

    #[inline(never)]
    fn slowly<T>(&mut self, row: usize, plain: impl Fn(&[u8]) -> Parsed<T>) -> Option<T> {
        let value = &*tidy(self.cells.spans[row].of(self.cells.text));
        if word(value) == Some(Word::Marker) {
            self.null(row);
            return None;
        }
        plain(value).map_err(|why| self.misfit(row, &why)).ok()
    }

    fn texts(&mut self) -> (OffsetBuffer<i32>, Buffer) {
        let Cells { text, spans } = self.cells;
        let unchecked_length = match self.decoder.reading.ty {
            Type::String(Some(length)) => length as usize,
            Type::Json => 0,
            _ => u32::MAX as usize,
        };
        let lengths = spans.iter().map(|span| span.end - span.start);
        let (total, shortest, longest) = lengths.fold((0, u32::MAX, 0), |(total, shortest, longest), length| {
            (total + length, shortest.min(length), longest.max(length))
        });
        if shortest == 0 || longest as usize > unchecked_length {
            for (row, span) in spans.iter().enumerate() {
                if span.is_empty() {
                    self.null(row);
                } else if span.len() > unchecked_length
                    && let Err(why) = self.decoder.check_text(span.of(text))
                {
                    self.misfit(row, &why);
                }
            }
        }
        let concatenate = if longest <= 16 {
            concatenate::<16>
        } else if longest <= 32 {
            concatenate::<32>
        } else {
            concatenate::<64>
        };
        concatenate(self.cells, total as usize)
    }

    #[inline]
    fn null(&mut self, row: usize) {
        if self.decoder.reading.required {
            self.misfits.push(Misfit::null(row));
        }
        self.clear(row);
    }

    #[cold]
    fn misfit(&mut self, row: usize, why: &str) {
        let value = excerpt(self.cells.spans[row].of(self.cells.text), 60);
        self.misfits.push(Misfit { row, reason: format!("`{value}` {why}") });
        self.clear(row);
    }

    #[inline]
    fn clear(&mut self, row: usize) {
        let all_valid = || {
            let mut valid = BooleanBufferBuilder::new(self.cells.spans.len());
            valid.append_n(self.cells.spans.len(), true);
            valid
        };
        self.nulls.get_or_insert_with(all_valid).set_bit(row, false);
    }

    fn finish_nulls(&mut self) -> Option<NullBuffer> {
        self.nulls.take().map(|mut valid| valid.finish().into())
    }
}

/// Decodes values up to the first that `quick` declines, and says how many that was.
#[inline(always)]
fn fill_while<T>(values: &mut [T], spans: &[Span], quick: impl Fn(Span) -> Option<T>) -> usize {
    let declined =
        values.iter_mut().zip(spans).position(|(value, &span)| quick(span).map(|decoded| *value = decoded).is_none());
    declined.unwrap_or(spans.len())
}

/// A value of up to `BLOCK` bytes is copied as one block, whose end the next value overwrites.
fn concatenate<const BLOCK: usize>(Cells { text, spans }: Cells, total: usize) -> (OffsetBuffer<i32>, Buffer) {
    let (mut bytes, mut offsets, mut end) = (vec![0; total + BLOCK], vec![0; spans.len() + 1], 0);
    for (offset, span) in offsets[1..].iter_mut().zip(spans) {
        match (text[span.start as usize..].first_chunk::<BLOCK>(), bytes[end..].first_chunk_mut::<BLOCK>()) {
            (Some(block), Some(room)) if span.len() <= BLOCK => *room = *block,
            _ => bytes[end..end + span.len()].copy_from_slice(span.of(text)),
        }
        end += span.len();
        *offset = end as i32;
    }
    bytes.truncate(total);
    (OffsetBuffer::new(offsets.into()), Buffer::from_vec(bytes))
}

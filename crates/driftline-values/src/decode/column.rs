//! One call of [`Decoder::decode`]. Each value comes from the scan, or else from a quick kernel, or else from the full
//! parser.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, ArrowPrimitiveType, BinaryArray, BooleanArray, BooleanBufferBuilder, PrimitiveArray, new_null_array,
};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{
    Date32Type, Decimal128Type, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type, Time64MicrosecondType,
    TimestampMicrosecondType,
};
use driftline_core::cpu::vectorized;
use driftline_core::{DecimalMark, Result, Type};

use super::{Decoder, Parsed};
use crate::cells::{Cells, Span, excerpt, tidy};
use crate::fraction::fraction;
use crate::quick::{self, Bare, POWERS_OF_TEN};
use crate::scan::{Kind, Scan};
use crate::words::{Word, word};
use crate::{Misfit, Path, strings};

pub(super) struct Column<'a> {
    /// Without those that the scan found empty.
    cells: Cells<'a>,
    rows: usize,
    scan: &'a Scan,
    decoder: &'a Decoder,
    misfits: &'a mut Vec<Misfit>,
    /// Made when there is a null that the scan does not know.
    nulls: Option<BooleanBufferBuilder>,
}

impl<'a> Column<'a> {
    pub(super) fn new(cells: Cells<'a>, scan: &'a Scan, decoder: &'a Decoder, misfits: &'a mut Vec<Misfit>) -> Self {
        Self { cells: scan.filled_of(cells), rows: cells.spans.len(), scan, decoder, misfits, nulls: None }
    }

    pub(super) fn array(mut self) -> Result<ArrayRef> {
        let decoder = self.decoder;
        let unpatterned = decoder.pattern.is_none();
        Ok(match decoder.reading.ty {
            Type::Int16 => self.integers::<Int16Type>(|digits| digits as i16),
            Type::Int32 => self.integers::<Int32Type>(|digits| digits as i32),
            Type::Int64 => self.integers::<Int64Type>(|digits| digits),
            Type::Decimal(precision, scale) => self.decimals(precision.into(), scale.into()),
            Type::Float32 => self.primitives::<Float32Type>(None, |_, _| None, |value| decoder.float(value)),
            Type::Float64 => self.floats(),
            Type::Date => self.primitives::<Date32Type>(
                self.scanned(unpatterned && matches!(self.kind(), Some(Kind::Date)), |days| days as i32),
                |text, span| quick::date(text, span).filter(|_| unpatterned),
                |value| decoder.date(value),
            ),
            Type::Time => self.primitives::<Time64MicrosecondType>(None, |_, _| None, |value| decoder.time(value)),
            Type::Timestamp => self.primitives::<TimestampMicrosecondType>(
                self.scanned(unpatterned && matches!(self.kind(), Some(Kind::Timestamp)), |micros| micros),
                |text, span| quick::timestamp(text, span).filter(|_| unpatterned),
                |value| decoder.timestamp(value),
            ),
            Type::TimestampTz => self.primitives::<TimestampMicrosecondType>(
                self.scanned(unpatterned && matches!(self.kind(), Some(Kind::Zoned)), |micros| micros),
                |text, span| quick::zoned_timestamp(text, span).filter(|_| unpatterned),
                |value| decoder.timestamp(value),
            ),
            Type::Boolean => {
                let scanned = self.scanned(matches!(self.kind(), Some(Kind::Boolean)), |value| value == 1);
                let values = self.values(scanned, quick::boolean, |value| decoder.boolean(value));
                Arc::new(BooleanArray::new(values.into(), self.finish_nulls()))
            }
            Type::Binary => Arc::new(self.bytes()?),
            Type::String(_) | Type::Json => Arc::new(strings::as_text(self.bytes()?)?),
            _ => {
                self.values(None, |_, _| None::<()>, |_| Err(decoder.not_of_type()));
                new_null_array(&decoder.reading.ty.to_arrow(), self.rows)
            }
        })
    }

    fn kind(&self) -> Option<Kind> {
        self.scan.alike.as_ref().map(|alike| alike.kind)
    }

    /// The widest of the scanned numbers.
    fn widest(&self) -> Option<Bare> {
        if let Some(Kind::Number(widest)) = self.kind() { Some(widest) } else { None }
    }

    fn scanned<T>(&self, fits: bool, convert: impl Fn(i64) -> T) -> Option<Vec<T>> {
        let alike = self.scan.alike.as_ref().filter(|_| fits)?;
        Some(alike.values.iter().map(|value| convert(*value)).collect())
    }

    fn integers<T: ArrowPrimitiveType<Native: TryFrom<i128> + TryFrom<i64>>>(
        &mut self,
        narrow: impl Fn(i64) -> T::Native,
    ) -> ArrayRef {
        let decoder = self.decoder;
        let whole = |bare: Bare| Some(bare).filter(|bare| bare.places == 0)?.signed().try_into().ok();
        self.primitives::<T>(
            self.scanned(self.widest().and_then(|widest| whole(Bare { negative: false, ..widest })).is_some(), narrow),
            |text, span| whole(quick::number(text, span)?),
            |value| decoder.integer(value),
        )
    }

    fn decimals(&mut self, precision: u32, scale: u32) -> ArrayRef {
        let decoder = self.decoder;
        let mark = self.mark();
        let unit_of = |bare: Bare| {
            let unit = POWERS_OF_TEN.get(scale.checked_sub(bare.places)? as usize)?;
            let fits = ((bare.mark == mark) | (bare.places == 0)) & (bare.whole_digits + scale <= precision);
            fits.then_some(i128::from(*unit))
        };
        self.primitives::<Decimal128Type>(
            self.widest().and_then(unit_of).and_then(|unit| match unit {
                1 => self.scanned(true, i128::from),
                _ => self.scanned(true, |digits| i128::from(digits) * unit),
            }),
            |text, span| quick::number(text, span).and_then(|bare| Some(i128::from(bare.signed()) * unit_of(bare)?)),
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
        let decoder = self.decoder;
        let mark = self.mark();
        // Both sides of the division are exact, so it rounds once, to the nearest float.
        let divisor_of = |bare: Bare| {
            let exact = (bare.mark == mark || bare.places == 0) && bare.digits < POWERS_OF_TEN[f64::DIGITS as usize];
            exact.then(|| POWERS_OF_TEN[bare.places as usize] as f64)
        };
        let scanned = match self.kind() {
            Some(Kind::Float(_)) => self.scanned(mark == b'.', |bits| f64::from_bits(bits.cast_unsigned())),
            _ => self.widest().and_then(divisor_of).and_then(|by| self.scanned(true, |digits| digits as f64 / by)),
        };
        let short = |bare: Bare| Some(bare.digits as f64 / divisor_of(bare)? * if bare.negative { -1.0 } else { 1.0 });
        self.primitives::<Float64Type>(
            scanned,
            |text, span| {
                let long = || fraction(text, span).filter(|_| mark == b'.').map(|found| found.value);
                quick::number(text, span).and_then(short).or_else(long)
            },
            |value| decoder.float(value),
        )
    }

    fn mark(&self) -> u8 {
        if self.decoder.reading.conventions.mark == DecimalMark::Point { b'.' } else { b',' }
    }

    fn primitives<T: ArrowPrimitiveType>(
        &mut self,
        scanned: Option<Vec<T::Native>>,
        quick: impl Fn(&[u8], Span) -> Option<T::Native>,
        plain: impl Fn(&[u8]) -> Parsed<T::Native>,
    ) -> ArrayRef {
        let values = self.values(scanned, quick, plain);
        Arc::new(
            PrimitiveArray::<T>::new(values.into(), self.finish_nulls())
                .with_data_type(self.decoder.reading.ty.to_arrow()),
        )
    }

    /// One for each row.
    fn values<T: Default + Copy>(
        &mut self,
        scanned: Option<Vec<T>>,
        quick: impl Fn(&[u8], Span) -> Option<T>,
        plain: impl Fn(&[u8]) -> Parsed<T>,
    ) -> Vec<T> {
        let Cells { text, spans } = self.cells;
        let scan = self.scan;
        let is_fast = self.decoder.path == Path::Fast;
        let mut decode = |at: usize| {
            let found = if is_fast { quick(text, spans[at]) } else { None };
            found.or_else(|| self.slowly(at, &plain)).unwrap_or_default()
        };
        let values = match scanned.zip(scan.alike.as_ref()) {
            Some((mut values, alike)) => {
                alike.odd.iter().for_each(|at| values[*at] = decode(*at));
                values
            }
            None => (0..spans.len()).map(decode).collect(),
        };
        let Some(filled) = &scan.filled else { return values };
        let mut all = vec![T::default(); self.rows];
        filled.rows.iter().zip(values).for_each(|(row, value)| all[*row as usize] = value);
        all
    }

    #[inline(never)]
    fn slowly<T>(&mut self, at: usize, plain: impl Fn(&[u8]) -> Parsed<T>) -> Option<T> {
        let value = &*tidy(self.cells.spans[at].of(self.cells.text));
        if word(value) == Some(Word::Marker) {
            self.null(at);
            return None;
        }
        plain(value).map_err(|why| self.misfit(at, &why)).ok()
    }

    fn bytes(&mut self) -> Result<BinaryArray> {
        let Cells { text, spans } = self.cells;
        let unchecked_length = match self.decoder.reading.ty {
            Type::String(Some(length)) => length as usize,
            Type::Json => 0,
            _ => u32::MAX as usize,
        };
        vectorized(
            #[inline(always)]
            || {
                let mut shortest = u32::MAX;
                let mut longest = 0;
                for span in spans {
                    shortest = shortest.min(span.end - span.start);
                    longest = longest.max(span.end - span.start);
                }
                if shortest == 0 || longest as usize > unchecked_length {
                    for (at, span) in spans.iter().enumerate() {
                        if span.is_empty() {
                            self.null(at);
                        } else if span.len() > unchecked_length
                            && let Err(why) = self.decoder.check_text(span.of(text))
                        {
                            self.misfit(at, &why);
                        }
                    }
                }
                Ok(strings::concatenate(self.cells, longest, self.scan.filled.as_ref(), self.finish_nulls())?)
            },
        )
    }

    fn null(&mut self, at: usize) {
        if self.decoder.reading.required {
            self.misfits.push(Misfit::null(self.scan.row(at)));
        }
        self.clear(at);
    }

    #[cold]
    fn misfit(&mut self, at: usize, why: &str) {
        let value = excerpt(self.cells.spans[at].of(self.cells.text), 60);
        self.misfits.push(Misfit::new(self.scan.row(at), format!("`{value}` {why}")));
        self.clear(at);
    }

    fn clear(&mut self, at: usize) {
        let as_scanned = || {
            let mut valid = BooleanBufferBuilder::new(self.rows);
            match &self.scan.filled {
                Some(filled) => valid.append_buffer(filled.valid.inner()),
                None => valid.append_n(self.rows, true),
            }
            valid
        };
        self.nulls.get_or_insert_with(as_scanned).set_bit(self.scan.row(at), false);
    }

    fn finish_nulls(&mut self) -> Option<NullBuffer> {
        let as_scanned = || self.scan.filled.as_ref().map(|filled| filled.valid.clone());
        self.nulls.take().map(|mut valid| valid.finish().into()).or_else(as_scanned)
    }
}

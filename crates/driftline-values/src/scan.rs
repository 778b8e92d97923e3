//! The first look at a column's cells, which observing and decoding share: where the nulls are, and the values of the
//! rest if most are spelled alike.

use arrow::buffer::{BooleanBuffer, NullBuffer};
use driftline_core::cpu::vectorized;
use driftline_core::evidence::Numbers;

use crate::Path;
use crate::cells::{Cells, Span};
use crate::fraction::fraction;
use crate::lanes::{self, NumberShape, ODD, STRETCH};
use crate::quick::{self, Bare, POWERS_OF_TEN};

/// A shorter number is more likely a decimal than a float.
const LEAST_FLOAT_BYTES: usize = 13;

/// What is known of some [`Cells`] whatever their type is. The default knows nothing.
#[derive(Debug, Default)]
pub struct Scan {
    /// `None` if they have not been told from the empty ones, or if there are no empty ones.
    pub(crate) filled: Option<Filled>,
    pub(crate) alike: Option<Alike>,
}

/// The cells that are not empty.
#[derive(Debug)]
pub(crate) struct Filled {
    pub spans: Vec<Span>,
    pub rows: Vec<u32>,
    pub valid: NullBuffer,
}

/// The values of the filled cells.
#[derive(Debug)]
pub(crate) struct Alike {
    pub kind: Kind,
    /// Digits, the bits of a float, days, microseconds, or 1 for true. Zero for an odd one.
    pub values: Vec<i64>,
    /// The positions of those that are spelled otherwise.
    pub odd: Vec<usize>,
    /// The most bytes of any that is not odd.
    pub longest: u32,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Kind {
    /// As wide as the widest, and negative if any is.
    Number(Bare),
    /// With all that they may add to a column's evidence.
    Float(Numbers),
    Date,
    Timestamp,
    Zoned,
    Boolean,
}

impl Scan {
    pub fn of(cells: Cells, path: Path) -> Self {
        if path == Path::Plain {
            return Self::default();
        }
        vectorized(
            #[inline(always)]
            || {
                let filled = Filled::of(cells.spans);
                let spans = filled.as_ref().map_or(cells.spans, |filled| &filled.spans);
                Self { alike: Alike::of(Cells { spans, ..cells }), filled }
            },
        )
    }

    /// Whether `test` holds for any of the cells that were neither found empty nor understood.
    #[inline(always)]
    pub fn any_unread(&self, cells: Cells, test: impl Fn(Span) -> bool) -> bool {
        let spans = self.filled_of(cells).spans;
        match &self.alike {
            Some(alike) => alike.odd.iter().any(|at| test(spans[*at])),
            None => spans.iter().any(|span| test(*span)),
        }
    }

    #[inline]
    pub(crate) fn filled_of<'a>(&'a self, cells: Cells<'a>) -> Cells<'a> {
        self.filled.as_ref().map_or(cells, |filled| Cells { spans: &filled.spans, ..cells })
    }

    /// The row of the cell at this position in [`Self::filled_of`].
    #[inline]
    pub(crate) fn row(&self, at: usize) -> usize {
        self.filled.as_ref().map_or(at, |filled| filled.rows[at] as usize)
    }
}

impl Filled {
    #[inline(always)]
    fn of(spans: &[Span]) -> Option<Self> {
        let count = spans.iter().fold(0, |count: u32, span| count + u32::from(!span.is_empty())) as usize;
        if count == spans.len() {
            return None;
        }
        let mut words = Vec::with_capacity(spans.len().div_ceil(64));
        let mut rows = Vec::with_capacity(count);
        for (stretch, first_row) in spans.chunks(64).zip((0..).step_by(64)) {
            let mut word = 0_u64;
            for (bit, span) in stretch.iter().enumerate() {
                word |= u64::from(!span.is_empty()) << bit;
            }
            words.push(word.to_le());
            while word != 0 {
                rows.push(first_row + word.trailing_zeros());
                word &= word - 1;
            }
        }
        let valid = BooleanBuffer::new(words.into(), 0, spans.len()).into();
        Some(Self { spans: rows.iter().map(|row| spans[*row as usize]).collect(), rows, valid })
    }
}

impl Alike {
    /// Tries the spelling of the first value on all.
    #[inline(always)]
    fn of(cells: Cells) -> Option<Self> {
        let text = cells.text;
        let first = *cells.spans.first()?;
        if first.len() >= LEAST_FLOAT_BYTES && fraction(text, first).is_some() {
            Self::floats(cells)
        } else if let Some(bare) = quick::number(text, first) {
            Self::numbers(cells, bare)
        } else if quick::date(text, first).is_some() {
            Self::parsed(
                cells,
                Kind::Date,
                #[inline(always)]
                |spans, values| lanes::dates(text, spans, values),
            )
        } else if quick::timestamp(text, first).is_some() {
            Self::one_by_one(
                cells,
                Kind::Timestamp,
                #[inline(always)]
                |span| quick::timestamp(text, span),
            )
        } else if quick::zoned_timestamp(text, first).is_some() {
            Self::one_by_one(
                cells,
                Kind::Zoned,
                #[inline(always)]
                |span| quick::zoned_timestamp(text, span),
            )
        } else {
            quick::boolean(text, first)?;
            Self::one_by_one(
                cells,
                Kind::Boolean,
                #[inline(always)]
                |span| quick::boolean(text, span).map(i64::from),
            )
        }
    }

    #[inline(always)]
    fn numbers(cells: Cells, first: Bare) -> Option<Self> {
        let shape = NumberShape::new(first.places, first.mark)?;
        let alike = Self::parsed(
            cells,
            Kind::Number(first),
            #[inline(always)]
            |spans, values| {
                if longest_of(spans) > 8 {
                    shape.parse::<true>(cells.text, spans, values);
                } else {
                    shape.parse::<false>(cells.text, spans, values);
                }
            },
        )?;
        let mut least = 0;
        let mut greatest = 0;
        for value in &alike.values {
            least = least.min(*value);
            greatest = greatest.max(*value);
        }
        let digits = greatest.max(-least).cast_unsigned();
        let whole_digits = (digits / POWERS_OF_TEN[first.places as usize]).checked_ilog10().map_or(0, |log| log + 1);
        Some(Self { kind: Kind::Number(Bare { negative: least < 0, digits, whole_digits, ..first }), ..alike })
    }

    #[inline(always)]
    fn floats(cells: Cells) -> Option<Self> {
        let mut evidence = Numbers::default();
        let alike = Self::one_by_one(
            cells,
            Kind::Float(evidence),
            #[inline(always)]
            |span| {
                let found = fraction(cells.text, span)?;
                evidence.merge(&found.evidence);
                Some(found.value.to_bits().cast_signed())
            },
        )?;
        Some(Self { kind: Kind::Float(evidence), ..alike })
    }

    #[inline(always)]
    fn one_by_one(cells: Cells, kind: Kind, mut parse: impl FnMut(Span) -> Option<i64>) -> Option<Self> {
        Self::parsed(
            cells,
            kind,
            #[inline(always)]
            |spans, values| {
                for (value, span) in values.iter_mut().zip(spans) {
                    *value = parse(*span).unwrap_or(ODD);
                }
            },
        )
    }

    /// Gives up once more than a quarter are odd.
    #[inline(always)]
    fn parsed(cells: Cells, kind: Kind, mut parse: impl FnMut(&[Span], &mut [i64])) -> Option<Self> {
        let mut values = vec![0; cells.spans.len()];
        let mut odd = Vec::new();
        let mut longest = 0;
        for (index, (spans, values)) in cells.spans.chunks(STRETCH).zip(values.chunks_mut(STRETCH)).enumerate() {
            parse(spans, values);
            if !values.iter().fold(false, |any, value| any | (*value == ODD)) {
                longest = longest.max(longest_of(spans));
                continue;
            }
            for (at, (value, span)) in (index * STRETCH..).zip(values.iter_mut().zip(spans)) {
                if *value == ODD {
                    *value = 0;
                    odd.push(at);
                } else {
                    longest = longest.max(span.end - span.start);
                }
            }
            if odd.len() > (index + 1) * STRETCH / 4 {
                return None;
            }
        }
        Some(Self { kind, values, odd, longest })
    }
}

#[inline(always)]
fn longest_of(spans: &[Span]) -> u32 {
    spans.iter().fold(0, |longest, span| longest.max(span.end - span.start))
}

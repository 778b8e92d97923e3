//! Gathers the evidence for a column's type.

use driftline_core::evidence::{Evidence, Example, Numbers, Trait};
use driftline_core::{DecimalMark, MAX_DECIMAL_DIGITS};

use crate::Path;
use crate::cells::{Cells, Span, count_chars, excerpt, tidy};
use crate::moment::{Day, MICROS_PER_DAY, Moment};
use crate::number::{Fidelity, Number, is_dotted_quad};
use crate::quick::{self, Bare, NumberShape, POWERS_OF_TEN};
use crate::words::{Word, word};

/// `-infinity` is the longest number with no digit.
const LONGEST_WITHOUT_DIGITS: usize = 9;

/// Looks at every value of one column.
#[derive(Clone, Debug, Default)]
pub struct Observer {
    evidence: Evidence,
    /// A bit for each trait that has its example.
    seen: u32,
    path: Path,
    float32: bool,
    usual: Usual,
}

/// The shape that a column's values are expected to have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Usual {
    #[default]
    Unknown,
    Text,
    Date,
    Number(NumberShape),
}

/// Values that told nothing new, and only need counting.
#[derive(Default)]
struct Tally {
    nulls: u64,
    numbers: [u64; 2],
    dates: u64,
    timestamps: u64,
}

impl Observer {
    /// With `float32`, it also finds whether 32-bit floats hold the values, which is slower.
    pub fn new(path: Path, float32: bool) -> Self {
        Self { path, float32, ..Self::default() }
    }

    /// `lines` has the line of each cell.
    pub fn observe(&mut self, cells: Cells, lines: &[u64]) {
        let mut tally = Tally::default();
        let markers_before = self.evidence.markers;
        let mut row = 0;
        while row < cells.spans.len() {
            if self.path == Path::Fast {
                row += self.count_run(cells.text, &cells.spans[row..], &mut tally);
            }
            if let Some(&span) = cells.spans.get(row) {
                self.observe_one(cells.text, span, lines[row], &mut tally);
                row += 1;
            }
        }
        let evidence = &mut self.evidence;
        evidence.nulls += tally.nulls;
        evidence.values += cells.spans.len() as u64 - tally.nulls - (evidence.markers - markers_before);
        evidence.numbers[0].count += tally.numbers[0];
        evidence.numbers[1].count += tally.numbers[1];
        evidence.moments.dates += tally.dates;
        evidence.moments.timestamps += tally.timestamps;
    }

    pub fn finish(self) -> Evidence {
        self.evidence
    }

    #[inline(always)]
    fn has_seen(&self, shows: Trait) -> bool {
        self.seen & (1 << shows as u32) != 0
    }

    /// Counts the leading values that have the column's usual shape, without working out what they are.
    #[inline(always)]
    fn count_run(&self, text: &[u8], spans: &[Span], tally: &mut Tally) -> usize {
        let longest = self.evidence.longest as usize;
        let (run, nulls) = match self.usual {
            Usual::Unknown => return 0,
            Usual::Text => run_of(spans, |span| span.len() <= longest && quick::is_plain_text(text, span)),
            Usual::Date => run_of(spans, |span| quick::date(text, span).is_some()),
            Usual::Number(shape) => run_of(spans, |span| shape.matches(text, span)),
        };
        tally.nulls += nulls;
        let values = run as u64 - nulls;
        match self.usual {
            Usual::Date => tally.dates += values,
            Usual::Number(shape) => {
                tally.numbers[0] += if shape.mark() == Some(b',') { 0 } else { values };
                tally.numbers[1] += if shape.mark() == Some(b'.') { 0 } else { values };
            }
            Usual::Unknown | Usual::Text => {}
        }
        run
    }

    fn observe_one(&mut self, text: &[u8], span: Span, line: u64, tally: &mut Tally) {
        if span.is_empty() {
            return tally.nulls += 1;
        }
        if span.len() > self.evidence.longest as usize {
            self.evidence.longest = self.evidence.longest.max(count_chars(span.of(text)) as u32);
        }
        if self.path == Path::Plain || !self.count_if_familiar(text, span, tally) {
            self.examine(span.of(text), line);
            self.usual = self.usual_after(text, span).unwrap_or(self.usual);
        }
    }

    /// The shape of values like this one that the evidence already allows for.
    fn usual_after(&self, text: &[u8], span: Span) -> Option<Usual> {
        if quick::is_plain_text(text, span) {
            return (self.has_seen(Trait::Text) && self.usual == Usual::Unknown).then_some(Usual::Text);
        }
        if quick::date(text, span).is_some() {
            return Some(Usual::Date);
        }
        let Bare { places, mark, .. } = quick::number(text, span).filter(|_| !self.float32)?;
        let [point, comma] = &self.evidence.numbers;
        let readings = match mark {
            0 => [point, comma],
            // With three places, the mark could be one for thousands.
            _ if places == 3 => return None,
            b'.' => [point; 2],
            _ => [comma; 2],
        };
        let safe_digits = |numbers: &Numbers| match numbers.integer_bits {
            _ if u32::from(numbers.needed_places) < places => None,
            0 => None,
            16 => Some(numbers.whole_digits.min(4)),
            32 => Some(numbers.whole_digits.min(9)),
            _ => Some(numbers.whole_digits),
        };
        let whole_digits = readings.map(safe_digits).into_iter().min()??;
        let signed = readings.iter().all(|numbers| numbers.negative);
        NumberShape::new(signed, whole_digits.into(), mark, places, self.evidence.longest).map(Usual::Number)
    }

    /// Counts a value that would change nothing else in the evidence.
    #[inline(always)]
    fn count_if_familiar(&self, text: &[u8], span: Span, tally: &mut Tally) -> bool {
        if self.has_seen(Trait::Text) && quick::is_plain_text(text, span) {
            return true;
        }
        if self.has_seen(Trait::Number)
            && !self.float32
            && let Some(bare) = quick::number(text, span)
        {
            return self.count_number(bare, tally);
        }
        if self.has_seen(Trait::Date) && quick::date(text, span).is_some() {
            tally.dates += 1;
            return true;
        }
        let familiar = self.has_seen(Trait::Timestamp)
            && quick::timestamp(text, span)
                .is_some_and(|at| self.evidence.moments.time_of_day || at % MICROS_PER_DAY == 0);
        tally.timestamps += u64::from(familiar);
        familiar
    }

    #[inline(always)]
    fn count_number(&self, bare: Bare, tally: &mut Tally) -> bool {
        let numbers = &self.evidence.numbers;
        if bare.mark == 0 {
            let familiar = covers(&numbers[0], bare) & covers(&numbers[1], bare);
            tally.numbers = tally.numbers.map(|count| count + u64::from(familiar));
            return familiar;
        }
        let (own, shows) = if bare.mark == b'.' { (0, Trait::PointMark) } else { (1, Trait::CommaMark) };
        let could_be_thousands = bare.places == 3 && (1..=3).contains(&bare.whole_digits);
        let familiar = covers(&numbers[own], bare)
            && if could_be_thousands {
                let whole = Bare { whole_digits: bare.whole_digits + 3, places: 0, ..bare };
                self.has_seen(Trait::EitherMark) && covers(&numbers[1 - own], whole)
            } else {
                self.has_seen(shows)
            };
        tally.numbers[0] += u64::from(familiar & ((own == 0) | could_be_thousands));
        tally.numbers[1] += u64::from(familiar & ((own == 1) | could_be_thousands));
        familiar
    }

    #[inline(never)]
    fn examine(&mut self, written: &[u8], line: u64) {
        let value = &*tidy(written);
        let mut traits = Vec::new();
        let seen = self.seen;
        let mut note = |shows: Trait| {
            if seen & (1 << shows as u32) == 0 {
                traits.push(shows);
            }
        };
        let evidence = &mut self.evidence;
        if let Some(word) = word(value) {
            match word {
                Word::Marker => return evidence.markers += 1,
                Word::True | Word::False => note(Trait::TrueOrFalse),
                Word::Yes => note(Trait::Yes),
                Word::No => note(Trait::No),
            }
            evidence.booleans += 1;
        } else if self.path == Path::Fast
            && value.len() > LONGEST_WITHOUT_DIGITS
            && !value.iter().any(u8::is_ascii_digit)
        {
            note(Trait::Text);
        } else if let Some(moment) = Moment::parse(value) {
            examine_moment(evidence, moment, &mut note);
        } else if !examine_number(evidence, value, self.float32, &mut note) {
            note(Trait::Text);
        }
        for shows in traits {
            self.seen |= 1 << shows as u32;
            evidence.examples.push(Example { shows, line, value: excerpt(written, 40) });
        }
    }
}

/// How many leading spans are empty or pass `is_usual`, and how many of those are empty.
#[inline(always)]
fn run_of(spans: &[Span], is_usual: impl Fn(Span) -> bool) -> (usize, u64) {
    let mut nulls = 0;
    let unusual = spans.iter().position(|&span| {
        nulls += u64::from(span.is_empty());
        !(span.is_empty() | is_usual(span))
    });
    (unusual.unwrap_or(spans.len()), nulls)
}

/// Whether these numbers already take in all that `bare` would add to them.
#[inline(always)]
fn covers(numbers: &Numbers, bare: Bare) -> bool {
    let within = (bare.whole_digits <= numbers.whole_digits.into())
        & (bare.places <= numbers.places.into())
        & (numbers.negative | !bare.negative)
        & (numbers.lossy_float | (bare.digits < POWERS_OF_TEN[f64::DIGITS as usize]));
    // Shifting twice makes the limit zero while no integer has been seen.
    let limit = (1_u128 << numbers.integer_bits >> 1) as u64;
    if bare.places == 0 {
        return within & (bare.digits < limit);
    }
    let unit = POWERS_OF_TEN[bare.places as usize];
    let spare_places = bare.places.saturating_sub(numbers.needed_places.into());
    within
        && (spare_places == 0 || bare.digits.is_multiple_of(POWERS_OF_TEN[spare_places as usize]))
        && (bare.digits < limit.saturating_mul(unit) || !bare.digits.is_multiple_of(unit))
}

fn examine_number(evidence: &mut Evidence, value: &[u8], float32: bool, note: &mut impl FnMut(Trait)) -> bool {
    let has_mark = value.iter().any(|byte| matches!(byte, b'.' | b','));
    let point = Number::parse(value, DecimalMark::Point);
    let comma = if has_mark { Number::parse(value, DecimalMark::Comma) } else { point };
    let Some(number) = point.or(comma) else { return false };
    note(Trait::Number);
    match (point, comma) {
        (Some(_), Some(_)) if has_mark => note(Trait::EitherMark),
        (Some(_), None) => note(Trait::PointMark),
        (None, Some(_)) if !is_dotted_quad(value) => note(Trait::CommaMark),
        _ => {}
    }
    if number.leading_zero {
        note(Trait::LeadingZero);
    }
    if number.plus && number.places == 0 && !number.has_exponent && number.non_finite.is_none() {
        note(Trait::Plus);
    }
    if let Some(sign) = number.currency.filter(|sign| !evidence.currencies.contains(sign)) {
        evidence.currencies.push(sign);
    }
    for (numbers, reading) in evidence.numbers.iter_mut().zip([point, comma]) {
        if let Some(number) = reading {
            numbers.merge(&summarize(number, numbers, float32));
        }
    }
    true
}

/// What one number adds to those `so_far`.
fn summarize(number: Number, so_far: &Numbers, float32: bool) -> Numbers {
    let mut summary =
        Numbers { count: 1, negative: number.negative, exponent: number.has_exponent, ..Numbers::default() };
    if number.non_finite.is_some() {
        return Numbers { non_finite: true, ..summary };
    }
    if !so_far.lossy_float {
        let fidelity = number.fidelity::<f64>();
        (summary.inexact_float, summary.lossy_float) = (fidelity != Fidelity::Exact, fidelity == Fidelity::Lossy);
    }
    summary.lossy_float32 = float32 && !so_far.lossy_float32 && number.fidelity::<f32>() == Fidelity::Lossy;
    let (whole_digits, needed_places) = (number.whole_digits(), number.needed_places());
    let room = u32::from(MAX_DECIMAL_DIGITS).checked_sub(whole_digits);
    let Some(room) = room.filter(|room| needed_places <= *room) else {
        return Numbers { past_decimal: true, ..summary };
    };
    (summary.whole_digits, summary.needed_places) = (whole_digits as u8, needed_places as u8);
    summary.places = number.places.min(room) as u8;
    match number.scaled(0) {
        Some(whole) if i16::try_from(whole).is_ok() => summary.integer_bits = 16,
        Some(whole) if i32::try_from(whole).is_ok() => summary.integer_bits = 32,
        Some(whole) if i64::try_from(whole).is_ok() => summary.integer_bits = 64,
        Some(_) => summary.past_int64 = true,
        None => {}
    }
    summary
}

fn examine_moment(evidence: &mut Evidence, moment: Moment, note: &mut impl FnMut(Trait)) {
    let moments = &mut evidence.moments;
    let (count, shows) = match (moment.day, moment.time, moment.offset) {
        (None, ..) => (&mut moments.times, Trait::Time),
        (_, None, _) => (&mut moments.dates, Trait::Date),
        (_, _, None) => (&mut moments.timestamps, Trait::Timestamp),
        _ => (&mut moments.zoned, Trait::Zoned),
    };
    *count += 1;
    note(shows);
    moments.time_of_day |= shows == Trait::Timestamp && moment.time != Some(0);
    if moment.two_digit_year {
        note(Trait::TwoDigitYear);
    }
    if let Some(Day::ByOrder { spelling, dmy, mdy }) = moment.day {
        let votes = &mut moments.orders[spelling];
        let (vote, shows) = match (dmy, mdy) {
            (_, None) => (&mut votes.first, Trait::DayFirst),
            (None, _) => (&mut votes.second, Trait::MonthFirst),
            _ => (&mut votes.either, Trait::EitherOrder),
        };
        *vote = true;
        note(shows);
    }
}

/// The rough sort of one value, for telling a header from data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    /// Empty, or a null marker.
    Null,
    Boolean,
    Number,
    Moment,
    Text,
}

pub fn shape(value: &[u8]) -> Shape {
    let value = &*tidy(value);
    let whole = Span { start: 0, end: value.len() as u32 };
    let is_number = |mark| Number::parse(value, mark).is_some();
    match word(value) {
        Some(Word::Marker) => Shape::Null,
        Some(_) => Shape::Boolean,
        None if quick::is_plain_text(value, whole) => Shape::Text,
        None if quick::date(value, whole).is_some() => Shape::Moment,
        None if quick::long_number(value).is_some() => Shape::Number,
        None if is_number(DecimalMark::Point) => Shape::Number,
        None if Moment::parse(value).is_some() => Shape::Moment,
        None if is_number(DecimalMark::Comma) => Shape::Number,
        None => Shape::Text,
    }
}

//! Gathers the evidence for a column's type.

use driftline_core::evidence::{Evidence, Example, Moments, Numbers, Trait};
use driftline_core::{DecimalMark, MAX_DECIMAL_DIGITS};

use crate::Path;
use crate::cells::{Cells, Span, count_chars, excerpt, tidy, trim};
use crate::fraction::fraction;
use crate::moment::{Day, MICROS_PER_DAY, Moment};
use crate::number::{Fidelity, Number, is_dotted_quad};
use crate::quick::{self, Bare, POWERS_OF_TEN};
use crate::scan::{Alike, Kind, Scan};
use crate::words::{Word, word};

/// `-infinity` is the longest number with no digit.
const LONGEST_WITHOUT_DIGITS: usize = 9;

/// Looks at every value of one column.
#[derive(Clone, Debug, Default)]
pub struct Observer {
    /// Has no moments until the end.
    evidence: Evidence,
    moments: Moments,
    /// A bit for each trait that has its example.
    seen: u32,
    path: Path,
    float32: bool,
}

impl Observer {
    /// With `float32`, it also finds whether 32-bit floats hold the values, which is slower.
    pub fn new(path: Path, float32: bool) -> Self {
        Self { path, float32, ..Self::default() }
    }

    /// `lines` has the line of each cell.
    pub fn observe(&mut self, cells: Cells, lines: &[u64]) {
        self.observe_scanned(cells, &Scan::of(cells, self.path), lines);
    }

    /// As [`Self::observe`], with the scan of these same cells.
    pub fn observe_scanned(&mut self, cells: Cells, scan: &Scan, lines: &[u64]) {
        let rows = cells.spans.len() as u64;
        let Cells { text, spans } = scan.filled_of(cells);
        let no_values_before = self.evidence.nulls + self.evidence.markers;
        self.evidence.nulls += rows - spans.len() as u64;
        let observe_at = |observer: &mut Self, at: usize| observer.observe_one(text, spans[at], lines[scan.row(at)]);
        let mut at = 0;
        while at < spans.len() {
            match &scan.alike {
                // Once the widest of them has been seen, which is soon, the rest only need counting.
                Some(alike) if self.allows_for(alike) => {
                    let odd = &alike.odd[alike.odd.partition_point(|odd| *odd < at)..];
                    self.count(alike.kind, (spans.len() - at - odd.len()) as u64);
                    odd.iter().for_each(|at| observe_at(self, *at));
                    break;
                }
                Some(_) => {
                    let until = spans.len().min(at + at / 2 + 2);
                    (std::mem::replace(&mut at, until)..until).for_each(|at| observe_at(self, at));
                }
                None => {
                    observe_at(self, at);
                    at += 1 + self.run_of_text(text, &spans[at + 1..]);
                }
            }
        }
        self.evidence.values += rows - (self.evidence.nulls + self.evidence.markers - no_values_before);
    }

    /// It grows with each value that is a number under either mark.
    pub fn number_readings(&self) -> u64 {
        self.evidence.numbers.iter().map(|numbers| numbers.count).sum()
    }

    pub fn finish(self) -> Evidence {
        Evidence { moments: (self.moments != Moments::default()).then(|| Box::new(self.moments)), ..self.evidence }
    }

    #[inline(always)]
    fn has_seen(&self, shows: Trait) -> bool {
        self.seen & (1 << shows as u32) != 0
    }

    /// How many leading values are text that tells nothing new.
    #[inline(always)]
    fn run_of_text(&self, text: &[u8], spans: &[Span]) -> usize {
        if self.path == Path::Plain || !self.has_seen(Trait::Text) {
            return 0;
        }
        let longest = self.evidence.longest as usize;
        let is_usual = |span: &Span| span.len().wrapping_sub(1) < longest && quick::is_plain_text(text, *span);
        spans.iter().position(|span| !is_usual(span)).unwrap_or(spans.len())
    }

    fn observe_one(&mut self, text: &[u8], span: Span, line: u64) {
        if span.is_empty() {
            return self.evidence.nulls += 1;
        }
        if span.len() > self.evidence.longest as usize {
            self.evidence.longest = self.evidence.longest.max(count_chars(span.of(text)) as u32);
        }
        if self.path == Path::Plain || !self.count_if_familiar(text, span) {
            self.examine(span.of(text), line);
        }
    }

    /// Whether these values would change nothing but counts.
    fn allows_for(&self, alike: &Alike) -> bool {
        alike.longest <= self.evidence.longest && self.is_familiar(alike.kind)
    }

    #[inline(always)]
    fn is_familiar(&self, kind: Kind) -> bool {
        let [point, comma] = &self.evidence.numbers;
        match kind {
            Kind::Number(_) | Kind::Float(_) if self.float32 => false,
            Kind::Number(widest) => match (widest.mark, &at_most(widest)) {
                (0, most) => point.allows_for(most) && comma.allows_for(most),
                // With three places, the mark could be one for thousands.
                _ if widest.places == 3 => false,
                (b'.', most) => self.has_seen(Trait::PointMark) && point.allows_for(most),
                (_, most) => self.has_seen(Trait::CommaMark) && comma.allows_for(most),
            },
            Kind::Float(most) => self.has_seen(Trait::PointMark) && point.allows_for(&most),
            Kind::Date => self.has_seen(Trait::Date),
            Kind::Timestamp => self.moments.time_of_day,
            Kind::Zoned => self.has_seen(Trait::Zoned),
            Kind::Boolean => self.has_seen(Trait::TrueOrFalse),
        }
    }

    #[inline(always)]
    fn count(&mut self, kind: Kind, count: u64) {
        let Evidence { numbers: [point, comma], booleans, .. } = &mut self.evidence;
        let moments = &mut self.moments;
        match kind {
            Kind::Number(Bare { mark, .. }) => {
                point.count += if mark == b',' { 0 } else { count };
                comma.count += if mark == b'.' { 0 } else { count };
            }
            Kind::Float(_) => point.count += count,
            Kind::Date => moments.dates += count,
            Kind::Timestamp => moments.timestamps += count,
            Kind::Zoned => moments.zoned += count,
            Kind::Boolean => *booleans += count,
        }
    }

    /// Counts a value that would change nothing else in the evidence.
    #[inline(always)]
    fn count_if_familiar(&mut self, text: &[u8], span: Span) -> bool {
        if self.has_seen(Trait::Text) && quick::is_plain_text(text, span) {
            return true;
        }
        if self.has_seen(Trait::Number) && !self.float32 {
            if quick::number(text, span).is_some_and(|bare| self.count_number(bare)) {
                return true;
            }
            if let Some(found) = fraction(text, span) {
                return self.count_if(self.is_familiar(Kind::Float(found.evidence)), Kind::Float(found.evidence));
            }
        }
        let is_usual_timestamp = |at: i64| self.moments.time_of_day || at % MICROS_PER_DAY == 0;
        let is_timestamp =
            self.has_seen(Trait::Timestamp) && quick::timestamp(text, span).is_some_and(is_usual_timestamp);
        self.count_if(is_timestamp, Kind::Timestamp)
            || self.count_if(self.is_familiar(Kind::Date) && quick::date(text, span).is_some(), Kind::Date)
            || self.count_if(self.is_familiar(Kind::Zoned) && quick::zoned_timestamp(text, span).is_some(), Kind::Zoned)
    }

    #[inline(always)]
    fn count_if(&mut self, is_familiar: bool, kind: Kind) -> bool {
        self.count(kind, is_familiar.into());
        is_familiar
    }

    #[inline(always)]
    fn count_number(&mut self, bare: Bare) -> bool {
        let numbers = &self.evidence.numbers;
        if bare.mark == 0 {
            return self.count_if(covers(&numbers[0], bare) & covers(&numbers[1], bare), Kind::Number(bare));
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
        self.count_if(familiar, Kind::Number(if could_be_thousands { Bare { mark: 0, ..bare } } else { bare }))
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
        } else if self.path == Path::Fast && is_without_number(value) {
            note(Trait::Text);
        } else if let Some(moment) = Moment::parse(value) {
            examine_moment(&mut self.moments, moment, &mut note);
        } else if !examine_number(evidence, value, self.float32, &mut note) {
            note(Trait::Text);
            if is_percentage(value) {
                evidence.percentages += 1;
                note(Trait::Percentage);
            }
        }
        for shows in traits {
            self.seen |= 1 << shows as u32;
            evidence.add_example(Example { shows, line, value: excerpt(written, 40).into() });
        }
    }
}

/// Whether it has no digit, and so is no moment, and is too long for NaN or infinity or has no `n`, as both do.
fn is_without_number(value: &[u8]) -> bool {
    !value.iter().fold(false, |any, byte| any | byte.is_ascii_digit())
        && (value.len() > LONGEST_WITHOUT_DIGITS || !value.iter().any(|byte| byte.eq_ignore_ascii_case(&b'n')))
}

fn is_percentage(value: &[u8]) -> bool {
    let Some(rest) = value.strip_suffix(b"%") else { return false };
    let digits = trim(rest.strip_suffix("\u{202f}".as_bytes()).unwrap_or(rest));
    let is_number = |mark| Number::parse(digits, mark).is_some_and(|number| number.non_finite.is_none());
    is_number(DecimalMark::Point) || is_number(DecimalMark::Comma)
}

/// The most that numbers with these places, and no wider, can add to the evidence.
fn at_most(widest: Bare) -> Numbers {
    let whole = widest.digits / POWERS_OF_TEN[widest.places as usize];
    let may_round = widest.digits >= POWERS_OF_TEN[f64::DIGITS as usize];
    Numbers {
        whole_digits: widest.whole_digits as u8,
        places: widest.places as u8,
        needed_places: widest.places as u8,
        integer_bits: [16, 32].into_iter().find(|bits| whole >> (bits - 1) == 0).unwrap_or(64),
        negative: widest.negative,
        inexact_float: may_round,
        lossy_float: may_round,
        ..Numbers::default()
    }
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
        (None, Some(_)) if is_dotted_quad(value) => note(Trait::Address),
        (None, Some(_)) => note(Trait::CommaMark),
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
        summary.inexact_float = fidelity != Fidelity::Exact;
        summary.lossy_float = fidelity == Fidelity::Lossy;
    }
    summary.lossy_float32 = float32 && !so_far.lossy_float32 && number.fidelity::<f32>() == Fidelity::Lossy;
    let whole_digits = number.whole_digits();
    let needed_places = number.needed_places();
    let room = u32::from(MAX_DECIMAL_DIGITS).checked_sub(whole_digits);
    let Some(room) = room.filter(|room| needed_places <= *room) else {
        return Numbers { past_decimal: true, ..summary };
    };
    summary.whole_digits = whole_digits as u8;
    summary.needed_places = needed_places as u8;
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

fn examine_moment(moments: &mut Moments, moment: Moment, note: &mut impl FnMut(Trait)) {
    let (count, shows) = match (moment.day, moment.time, moment.offset) {
        (None, ..) => (&mut moments.times, Trait::Time),
        (_, None, _) => (&mut moments.dates, Trait::Date),
        (_, _, None) => (&mut moments.timestamps, Trait::Timestamp),
        _ => (&mut moments.zoned, Trait::Zoned),
    };
    *count += 1;
    note(shows);
    moments.time_of_day |= shows == Trait::Timestamp && moment.time != Some(0);
    if moment.short_year.is_some() {
        note(Trait::TwoDigitYear);
    }
    if let Some(numbers) = moment.as_short_date() {
        moments.short_dates.merge(numbers);
    }
    if moment.is_of_either_century() {
        note(Trait::EitherCentury);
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

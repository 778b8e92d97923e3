//! Numbers as people write them, held exactly.

use std::io::Write;

use driftline_core::{DecimalMark, MAX_DECIMAL_DIGITS};

use crate::cells::trim;

const MAX_DIGITS: u32 = MAX_DECIMAL_DIGITS as u32;
/// With more places than this, numbers are measurements rather than money.
pub const MAX_EXACT_PLACES: u8 = 9;
const CURRENCY_SIGNS: [&str; 12] = ["$", "€", "£", "¥", "₹", "₩", "₽", "₺", "₪", "₫", "₱", "฿"];
const MINUS_SIGNS: [&str; 2] = ["-", "\u{2212}"];
/// What may stand between thousands under either decimal mark.
const GROUP_MARKS: [&str; 6] = [" ", "'", "\u{a0}", "\u{202f}", "\u{2009}", "\u{2019}"];

/// A number: `significand × 10^exponent`, and how it was written.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Number {
    pub negative: bool,
    /// Has no trailing zeros. Meaningless if `digits` is past 38.
    significand: u128,
    digits: u32,
    exponent: i32,
    /// NaN or infinity.
    pub non_finite: Option<f64>,
    /// The places as written, trailing zeros included.
    pub places: u32,
    pub has_exponent: bool,
    pub plus: bool,
    pub leading_zero: bool,
    pub currency: Option<char>,
}

impl Number {
    /// Reads a trimmed value.
    pub(crate) fn parse(value: &[u8], mark: DecimalMark) -> Option<Self> {
        let mut number = Self::default();
        let body = number.take_affixes(value)?;
        if body.first()?.is_ascii_alphabetic() {
            (value.len() <= body.len() + 1).then_some(())?;
            let is = |word: &str| body.eq_ignore_ascii_case(word.as_bytes());
            // `Nan` is a name.
            let is_nan = matches!(body, b"NaN" | b"nan" | b"NAN");
            let special = if is_nan { f64::NAN } else { (is("inf") || is("infinity")).then_some(f64::INFINITY)? };
            number.non_finite = Some(if number.negative { -special } else { special });
        } else {
            number.take_digits(body, mark)?;
        }
        Some(number)
    }

    /// Takes the sign, brackets and currency off both ends.
    fn take_affixes<'a>(&mut self, mut rest: &'a [u8]) -> Option<&'a [u8]> {
        let mut signs = 0;
        while !(rest.first()?.is_ascii_digit() && rest.last()?.is_ascii_digit()) {
            if let [b'(', inner @ .., b')'] = rest {
                self.negative = true;
                signs += 1;
                rest = trim(inner);
            } else if let Some((_, inner)) = strip_either_end(rest, &MINUS_SIGNS) {
                self.negative = true;
                signs += 1;
                rest = inner;
            } else if let [b'+', inner @ ..] = rest {
                self.plus = true;
                signs += 1;
                rest = inner;
            } else if let Some((sign, inner)) =
                strip_either_end(rest, &CURRENCY_SIGNS).filter(|_| self.currency.is_none())
            {
                self.currency = sign.chars().next();
                rest = trim(inner);
            } else {
                break;
            }
        }
        (signs <= 1).then_some(rest)
    }

    fn take_digits(&mut self, body: &[u8], mark: DecimalMark) -> Option<()> {
        let (point, other) = if mark == DecimalMark::Point { (b'.', ",") } else { (b',', ".") };
        let mut zeros = 0;
        let (first, mut rest) = split_digits(body);
        self.push_digits(first, &mut zeros);
        self.leading_zero = first.len() > 1 && first[0] == b'0';

        let group_mark = GROUP_MARKS.into_iter().chain([other]).find(|mark| rest.starts_with(mark.as_bytes()));
        if let Some(group_mark) = group_mark {
            if !matches!(first, [b'1'..=b'9', ..]) || first.len() > 3 {
                return None;
            }
            let mut last = 0;
            while let Some(after) = rest.strip_prefix(group_mark.as_bytes()) {
                let group;
                (group, rest) = split_digits(after);
                // India groups by two, except for the last three digits: 12,34,567.
                let indian = group.len() == 2 && group_mark == "," && first.len() < 3 && last != 3;
                if group.len() != 3 && !indian {
                    return None;
                }
                last = group.len();
                self.push_digits(group, &mut zeros);
            }
            if last != 3 {
                return None;
            }
        }

        let mut places = 0;
        if let Some(after) = rest.strip_prefix(&[point]) {
            let fraction;
            (fraction, rest) = split_digits(after);
            // `.5` and `5.` are numbers; `,5` and `5,` are bits of a list.
            if (first.is_empty() || fraction.is_empty()) && (point == b',' || first.len() + fraction.len() == 0) {
                return None;
            }
            self.push_digits(fraction, &mut zeros);
            places = i32::try_from(fraction.len()).ok()?;
        } else if first.is_empty() {
            return None;
        }

        let power = match rest {
            [] => 0,
            [b'e' | b'E', power @ ..] if group_mark.is_none() && power.len() <= 5 => {
                self.has_exponent = true;
                std::str::from_utf8(power).ok()?.parse::<i32>().ok()?
            }
            _ => return None,
        };
        self.places = (places - power).max(0).unsigned_abs();
        self.exponent = if self.digits == 0 { 0 } else { i32::try_from(zeros).ok()? - places + power };
        Some(())
    }

    /// Zeros wait in `zeros` until another digit follows them.
    fn push_digits(&mut self, digits: &[u8], zeros: &mut u32) {
        for digit in digits {
            if *digit == b'0' {
                *zeros += u32::from(self.digits > 0);
                continue;
            }
            self.digits += *zeros + 1;
            if self.digits <= MAX_DIGITS {
                let shift = if *zeros == 0 { 10 } else { 10_u128.pow(*zeros + 1) };
                self.significand = self.significand * shift + u128::from(digit - b'0');
            }
            *zeros = 0;
        }
    }

    pub(crate) fn whole_digits(&self) -> u32 {
        self.digits.saturating_add_signed(self.exponent)
    }

    pub(crate) fn needed_places(&self) -> u32 {
        self.exponent.min(0).unsigned_abs()
    }

    /// The value in units of `10^-scale`, if that is exact and has at most 38 digits.
    pub(crate) fn scaled(&self, scale: u32) -> Option<i128> {
        let shift = scale.checked_add_signed(self.exponent)?;
        if self.non_finite.is_some() || (self.digits > 0 && self.digits + shift > MAX_DIGITS) {
            return None;
        }
        let magnitude = (self.significand * 10_u128.pow(shift)).cast_signed();
        Some(if self.negative { -magnitude } else { magnitude })
    }

    /// The nearest float, and how much of the number it keeps.
    pub(crate) fn to_float<F: Float>(self) -> (F, Fidelity) {
        let mut buffer = [0; 64];
        let sign = if self.negative { "-" } else { "" };
        let text = match self.non_finite {
            Some(special) => print(&mut buffer, format_args!("{special}")),
            None => print(&mut buffer, format_args!("{sign}{}e{}", self.significand, self.exponent)),
        };
        let float: F = fast_float2::parse(text).unwrap_or_default();
        let prints_as_self = |printed: std::fmt::Arguments| {
            let back = Self::parse(print(&mut [0; 64], printed), DecimalMark::Point);
            back.is_some_and(|back| (back.significand, back.exponent) == (self.significand, self.exponent))
        };
        let fidelity = if self.surely_fits::<F>() {
            Fidelity::Exact
        } else if self.digits > MAX_DIGITS {
            Fidelity::Lossy
        } else if prints_as_self(format_args!("{float:e}")) {
            Fidelity::Exact
        } else if self.is_printed::<F>() || prints_as_self(format_args!("{float:.*e}", self.digits as usize - 1)) {
            Fidelity::WrittenOut
        } else {
            Fidelity::Lossy
        };
        (float, fidelity)
    }

    pub(crate) fn fidelity<F: Float>(self) -> Fidelity {
        if self.surely_fits::<F>() { Fidelity::Exact } else { self.to_float::<F>().1 }
    }

    /// Whether it is written as programs print floats. Some get the last digit wrong, which no float then has.
    fn is_printed<F: Float>(&self) -> bool {
        let is_measurement = self.has_exponent || self.places > MAX_EXACT_PLACES.into();
        is_measurement && self.digits <= F::PRINTED_DIGITS && self.exponent.abs() <= F::SAFE_EXPONENT
    }

    fn surely_fits<F: Float>(&self) -> bool {
        self.digits <= F::SAFE_DIGITS && self.exponent.abs() <= F::SAFE_EXPONENT
    }
}

/// How much of a number its nearest float keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fidelity {
    /// The float prints as the same number.
    Exact,
    /// The number is the float with more digits than it needs, as `%.17g` writes 0.1.
    WrittenOut,
    Lossy,
}

pub(crate) trait Float: fast_float2::FastFloat + std::fmt::LowerExp + Default {
    /// Any number of this many digits comes back from the float, if its exponent is safe too.
    const SAFE_DIGITS: u32;
    const SAFE_EXPONENT: i32;
    /// The most digits that a number may have and still be taken for this float, printed.
    const PRINTED_DIGITS: u32;
}

impl Float for f32 {
    const SAFE_DIGITS: u32 = f32::DIGITS;
    const SAFE_EXPONENT: i32 = 30;
    // More are as likely those of a 64-bit float.
    const PRINTED_DIGITS: u32 = f32::DIGITS;
}

impl Float for f64 {
    const SAFE_DIGITS: u32 = f64::DIGITS;
    const SAFE_EXPONENT: i32 = 290;
    const PRINTED_DIGITS: u32 = 17;
}

/// Whether a value could be an IPv4 address, which must not pass for a number with thousands marks.
pub(crate) fn is_dotted_quad(value: &[u8]) -> bool {
    let is_octet = |part: &str| part.parse::<u8>().is_ok() && !part.starts_with('+');
    std::str::from_utf8(value).is_ok_and(|text| text.split('.').count() == 4 && text.split('.').all(is_octet))
}

pub(crate) fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().position(|byte| !byte.is_ascii_digit()).unwrap_or(text.len()))
}

fn strip_either_end<'a>(text: &'a [u8], affixes: &[&'static str]) -> Option<(&'static str, &'a [u8])> {
    if text.first()?.is_ascii_alphanumeric() && text.last()?.is_ascii_alphanumeric() {
        return None;
    }
    affixes.iter().find_map(|affix| {
        let rest = text.strip_prefix(affix.as_bytes()).or_else(|| text.strip_suffix(affix.as_bytes()))?;
        Some((*affix, rest))
    })
}

/// Formats without allocating. 38 digits, a sign and an exponent always fit.
fn print<'a>(buffer: &'a mut [u8; 64], arguments: std::fmt::Arguments) -> &'a [u8] {
    let mut unused = &mut buffer[..];
    let written = if unused.write_fmt(arguments).is_ok() { 64 - unused.len() } else { 0 };
    &buffer[..written]
}

#[cfg(test)]
mod tests {
    use DecimalMark::{Comma, Point};

    use super::*;

    fn cents(text: &str, mark: DecimalMark) -> Option<i128> {
        Number::parse(text.as_bytes(), mark)?.scaled(2)
    }

    #[test]
    fn numbers_as_people_write_them() {
        for (text, mark, expected) in [
            ("1,234.50", Point, 123_450),
            ("1.234,50", Comma, 123_450),
            ("1 234,5", Comma, 123_450),
            ("1\u{202f}234,5", Comma, 123_450),
            ("1'234.50", Point, 123_450),
            ("12,34,567", Point, 123_456_700),
            ("(15.25)", Point, -1525),
            ("($15.25)", Point, -1525),
            ("$(15.25)", Point, -1525),
            ("15.25-", Point, -1525),
            ("\u{2212}3", Point, -300),
            ("-$12.00", Point, -1200),
            ("-1.234,56 €", Comma, -123_456),
            (".5", Point, 50),
            ("1.5e3", Point, 150_000),
            ("2500E-4", Point, 25),
            ("0.000", Point, 0),
        ] {
            assert_eq!(cents(text, mark), Some(expected), "{text}");
        }
    }

    #[test]
    fn near_misses_are_not_numbers() {
        for text in [
            "", "-", ".", "$", "1,23", "0,123", "1234,567", "1,234,56", "1.2.3", "--1", "(-1)", "1e", "e5", "12%",
            "$1€", "1 2", "Nan",
        ] {
            assert_eq!(Number::parse(text.as_bytes(), Point), None, "{text}");
        }
    }

    #[test]
    fn nothing_is_rounded() {
        assert_eq!(cents("1.005", Point), None);
        assert_eq!(cents(&"9".repeat(37), Point), None);
    }

    #[test]
    fn floats_know_what_they_lose() {
        for (text, expected) in [
            ("30.295064899999996", Fidelity::Exact),
            ("0.10000000000000001", Fidelity::WrittenOut),
            ("0.10000000000000002", Fidelity::Exact),
            ("0.30000000000000005", Fidelity::WrittenOut),
            ("0.300000000000000059", Fidelity::Lossy),
            ("9007199254740993", Fidelity::Lossy),
            ("1e400", Fidelity::Lossy),
            ("1e-400", Fidelity::Lossy),
            ("-inf", Fidelity::Exact),
        ] {
            assert_eq!(Number::parse(text.as_bytes(), Point).unwrap().fidelity::<f64>(), expected, "{text}");
        }
    }
}

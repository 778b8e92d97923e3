//! PostgreSQL's patterns for numbers, such as `FM999,990.00`.

use super::patterns::{eat, quoted, unknown};
use crate::{Fault, Result};

/// In place of each digit of a number that is too long.
const OVERFLOW: char = '#';
/// Of a float, no more are written.
const SIGNIFICANT_DIGITS: usize = 15;

const WORDS: [(&str, Slot); 9] = [
    ("9", Slot::Digit),
    ("0", Slot::Zero),
    (".", Slot::Point),
    ("D", Slot::Point),
    (",", Slot::Comma),
    ("G", Slot::Comma),
    ("MI", Slot::Minus),
    ("SG", Slot::Sign),
    ("S", Slot::AnchoredSign),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Slot {
    Digit,
    /// A digit that is written even if it is a leading or a trailing zero.
    Zero,
    Point,
    Comma,
    /// A space unless the number is negative.
    Minus,
    Sign,
    /// Before the digits, it moves up to the first that is written.
    AnchoredSign,
    Literal(char),
}

impl Slot {
    fn is_digit(self) -> bool {
        matches!(self, Self::Digit | Self::Zero)
    }
}

#[derive(Debug)]
pub(super) struct NumberPattern {
    slots: Vec<Slot>,
    /// The slots for digits, before and after the point.
    whole: Vec<Slot>,
    fraction: Vec<Slot>,
    /// `FM` takes the padding away.
    is_bare: bool,
}

impl NumberPattern {
    pub(super) fn parse(pattern: &str) -> Result<Self> {
        let refusal = |rest: &str| unknown(pattern, rest, "'FM999,990.00'");
        let mut slots = Vec::new();
        let mut is_bare = false;
        let mut rest = pattern;
        while let Some(letter) = rest.chars().next() {
            if letter == '"' {
                slots.extend(quoted(&mut rest).chars().map(Slot::Literal));
            } else if eat(&mut rest, "FM").is_some() {
                is_bare = true;
            } else if let Some(slot) = WORDS.iter().find_map(|(word, slot)| eat(&mut rest, word).map(|_| *slot)) {
                slots.push(slot);
            } else if letter.is_ascii_alphanumeric() || letter == OVERFLOW {
                return Err(refusal(rest));
            } else {
                slots.push(Slot::Literal(letter));
                rest = &rest[letter.len_utf8()..];
            }
        }
        let sides = slots.split(|slot| *slot == Slot::Point);
        let mut sides = sides.map(|side| side.iter().copied().filter(|slot| slot.is_digit()).collect::<Vec<_>>());
        let whole = sides.next().unwrap_or_default();
        let fraction = sides.next().unwrap_or_default();
        if sides.next().is_some() || whole.is_empty() || fraction.len() > u8::MAX.into() {
            return Err(Fault::invalid(format!("the pattern '{pattern}' is not that of a number"))
                .with_hint("write one such as 'FM999,990.00', with a 9 or a 0 before its one point"));
        }
        Ok(Self { slots, whole, fraction, is_bare })
    }

    /// `number` is an integer or a decimal as text. Halves are rounded away from zero.
    pub(super) fn write_exact(&self, number: &str) -> String {
        let unsigned = number.trim_start_matches('-');
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let places = self.fraction.len();
        let mut digits = format!("0{whole}{fraction:0<places$.places$}").into_bytes();
        if fraction.as_bytes().get(places).is_some_and(|next| *next >= b'5') {
            round_up(&mut digits);
        }
        let digits = String::from_utf8_lossy(&digits);
        let (whole, fraction) = digits.split_at(digits.len() - places);
        self.write(number.starts_with('-') && digits.contains(|digit| digit != '0'), whole, fraction)
    }

    pub(super) fn write_float(&self, number: f64) -> Result<String> {
        let whole_digits = format!("{:.0}", number.abs()).len();
        let places = self.fraction.len();
        if !number.is_finite() || (places > 0 && whole_digits + places > SIGNIFICANT_DIGITS) {
            return Err(Fault::failed(format!(
                "the float {number:e} does not have the digits that the pattern asks for"
            ))
            .with_hint("ask for fewer places, or cast it to a decimal or to text"));
        }
        let digits = format!("{:.places$}", number.abs());
        let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
        Ok(self.write(number.is_sign_negative(), whole, fraction))
    }

    fn write(&self, is_negative: bool, whole: &str, fraction: &str) -> String {
        let sign = if is_negative { '-' } else { '+' };
        let mut digits = self.digits(whole, fraction).into_iter();
        let mut floating_sign = self.floating_sign(is_negative);
        let mut has_begun = false;
        let mut text = String::new();
        let padding = (!self.is_bare).then_some(' ');
        for slot in &self.slots {
            let digit = if slot.is_digit() { digits.next().flatten() } else { None };
            if digit.is_some() || *slot == Slot::Point {
                text.extend(floating_sign.take());
                has_begun = true;
            }
            text.extend(match slot {
                Slot::Digit | Slot::Zero => digit.or(padding),
                Slot::Point if self.fraction.is_empty() => None,
                Slot::Point => Some('.'),
                Slot::Comma => has_begun.then_some(',').or(padding),
                Slot::Minus => is_negative.then_some('-').or(padding),
                Slot::Sign => Some(sign),
                Slot::AnchoredSign => has_begun.then_some(sign),
                Slot::Literal(letter) => Some(*letter),
            });
        }
        text
    }

    /// What stands right before the first digit.
    fn floating_sign(&self, is_negative: bool) -> Option<char> {
        let is_sign = |slot: &Slot| matches!(slot, Slot::Minus | Slot::Sign | Slot::AnchoredSign);
        let is_leading = self.slots.iter().take_while(|slot| !slot.is_digit()).any(|slot| *slot == Slot::AnchoredSign);
        match (is_leading, self.slots.iter().any(is_sign), is_negative) {
            (false, true, _) => None,
            (_, _, true) => Some('-'),
            (true, ..) => Some('+'),
            _ => (!self.is_bare).then_some(' '),
        }
    }

    /// For each slot of a digit, with `None` for a zero that is not written.
    fn digits(&self, whole: &str, fraction: &str) -> Vec<Option<char>> {
        let whole = whole.trim_start_matches('0');
        let Some(unused) = self.whole.len().checked_sub(whole.len()) else {
            return vec![Some(OVERFLOW); self.whole.len() + self.fraction.len()];
        };
        let forced = self.fraction.iter().rposition(|slot| *slot == Slot::Zero).map_or(0, |last| last + 1);
        let places = if self.is_bare { fraction.trim_end_matches('0').len().max(forced) } else { fraction.len() };
        let first_zero = self.whole.iter().position(|slot| *slot == Slot::Zero).unwrap_or(usize::MAX);
        // A number is never left without a digit.
        let first_written = if places == 0 { first_zero.min(self.whole.len() - 1) } else { first_zero };
        let zeros = (0..unused).map(|position| (position >= first_written).then_some('0'));
        zeros.chain(whole.chars().chain(fraction.chars().take(places)).map(Some)).collect()
    }
}

/// The first digit is a zero, which takes the last carry.
fn round_up(digits: &mut [u8]) {
    for digit in digits.iter_mut().rev() {
        if *digit != b'9' {
            *digit += 1;
            return;
        }
        *digit = b'0';
    }
}

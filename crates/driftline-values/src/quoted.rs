//! Numbers that a format calls text: a sheet's text cells, and JSON's strings.

use driftline_core::DecimalMark;
use driftline_core::evidence::{Evidence, Places};

use crate::cells::{Span, tidy};
use crate::number::Number;
use crate::quick::is_plain_text;

/// Finds whether one column's texts are plainly numbers. `3.1` beside `3.10`, and `12E3`, are more likely names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct QuotedNumbers {
    places: Option<Places>,
    has_exponent: bool,
}

impl QuotedNumbers {
    /// A text that is no number has no say.
    pub fn add(&mut self, text: &str) {
        self.add_bytes(text.as_bytes());
    }

    pub fn add_bytes(&mut self, text: &[u8]) {
        if is_plain_text(text, Span { start: 0, end: text.len() as u32 })
            || !text.iter().any(|byte| byte.is_ascii_digit() || !byte.is_ascii())
        {
            return;
        }
        let text = &*tidy(text);
        let number = Number::parse(text, DecimalMark::Point).or_else(|| Number::parse(text, DecimalMark::Comma));
        let Some(number) = number.filter(|number| number.non_finite.is_none()) else { return };
        let count = u8::try_from(number.places).unwrap_or(u8::MAX);
        let places = Places { fewest: count, most: count, ends_in_zero: number.needed_places() < number.places };
        self.merge(&Self { places: Some(places), has_exponent: number.has_exponent });
    }

    pub fn merge(&mut self, other: &Self) {
        self.places = Places::of_both(self.places, other.places);
        self.has_exponent |= other.has_exponent;
    }

    /// Whether none has an exponent, and all have the same places or none has a zero last place.
    pub fn are_plain(&self) -> bool {
        !self.has_exponent && !self.places.is_some_and(Places::tell_values_apart)
    }

    /// Sets [`Evidence::text_as_numbers`], and leaves what it takes to set it for several files together.
    pub fn add_to(&self, evidence: &mut Evidence) {
        let own = Evidence { text_as_numbers: !self.are_plain(), quoted_places: self.places, ..Evidence::default() };
        evidence.merge(&own, 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(texts: &[&str]) -> QuotedNumbers {
        let mut numbers = QuotedNumbers::default();
        texts.iter().for_each(|text| numbers.add(text));
        numbers
    }

    #[test]
    fn a_last_zero_or_an_exponent_may_be_part_of_a_name() {
        for texts in [&["7.20", "15.00"][..], &["7.2", "100", "1.25"], &["1,000", "25"], &["n/a", "4.50"], &[]] {
            assert!(of(texts).are_plain(), "{texts:?}");
        }
        for texts in [&["7.2", "7.20"][..], &["7", "7.0"], &["7,2", "7,20"], &["40E1"]] {
            assert!(!of(texts).are_plain(), "{texts:?}");
        }
    }

    #[test]
    fn files_are_judged_together() {
        let mut evidence = Evidence::default();
        of(&["7.2"]).add_to(&mut evidence);
        assert!(!evidence.text_as_numbers);
        of(&["7.20"]).add_to(&mut evidence);
        assert!(evidence.text_as_numbers);
    }
}

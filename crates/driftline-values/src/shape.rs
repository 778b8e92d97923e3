//! The rough sort of one value, for telling a header from data.

use driftline_core::DecimalMark;

use crate::cells::{Span, tidy};
use crate::moment::Moment;
use crate::number::Number;
use crate::quick;
use crate::words::{Word, word};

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

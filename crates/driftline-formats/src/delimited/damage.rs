//! Knows a row that has lost part of itself, by how the first rows spell their last values.

use driftline_values::{Shape, shape};

use super::structure::{Line, Row};

/// How many of the last columns are studied.
const COLUMNS: usize = 4;
/// So many values that are spelled alike show how a column is written.
const VALUES_TO_SHOW_ENDING: usize = 5;
const VALUES_TO_SHOW_FORMS: usize = 2;
/// If more than one row in this many is short, the writer leaves out empty values at the end.
const RARITY: usize = 10;
/// A form is one of 64 bits. Whole numbers and fractions each have this many, by their digits, and text has the rest.
const MAGNITUDES: u32 = 12;
/// Longer values have no pattern.
const MAX_PATTERN_BYTES: usize = 40;

#[derive(Clone, Debug, Default)]
pub(super) struct DamageDetector {
    width: usize,
    /// From the last column leftwards, the forms that its values have. None if they are not known.
    forms: [u64; COLUMNS],
    ending: Option<Ending>,
}

/// How every value of the last column is written.
#[derive(Clone, Debug)]
enum Ending {
    /// Numbers that are padded with zeros to this many places, after this mark.
    Places(usize, u8),
    /// Dates or codes with this [`pattern`].
    Pattern(Vec<u8>),
}

impl DamageDetector {
    /// From first rows that have their line ends. A full row has `width` fields.
    pub(super) fn new(rows: &[Row], width: usize) -> Self {
        let full = || rows.iter().filter(|row| !row.broken && row.values.len() >= width);
        let values_from_end = |place: usize| -> Vec<&[u8]> {
            let Some(column) = width.checked_sub(place + 1) else { return Vec::new() };
            full().filter(|row| row.shape(column) != Shape::Null).map(|row| &row.values[column][..]).collect()
        };
        let short_rows = rows.len() - full().count();
        let is_ragged = short_rows > 1 && short_rows * RARITY > rows.len();
        let forms = std::array::from_fn(|place| match values_from_end(place) {
            values if is_ragged || values.len() < VALUES_TO_SHOW_FORMS => 0,
            values => values.into_iter().map(form).fold(0, |all, form| all | form),
        });
        Self { width, forms, ending: Ending::of(&values_from_end(0)) }
    }

    /// Whether a short row ends in a value that is unlike those of its column, and like those of the last.
    pub(super) fn has_lost_field(&self, line: Line) -> bool {
        let fields = line.record.fields as usize;
        let Some(own) = self.width.checked_sub(fields).and_then(|missing| self.forms.get(missing)) else {
            return false;
        };
        let value = line.value(fields.saturating_sub(1));
        let form = form(&value);
        // One digit more or less is no surprise.
        let near = if shape(&value) == Shape::Number { form << 1 | form | form >> 1 } else { form };
        !value.is_empty() && *own != 0 && own & near == 0 && self.forms[0] & form != 0
    }

    /// Whether a full row that has no line end stops before the end of its last value.
    pub(super) fn is_cut_short(&self, line: Line) -> bool {
        let Some(ending) = self.ending.as_ref().filter(|_| line.record.fields as usize == self.width) else {
            return false;
        };
        let value = line.value(self.width - 1);
        // A closing quote shows that all of it is there.
        !value.is_empty() && line.raw().ends_with(&value) && ending.is_more_than(&value)
    }
}

impl Ending {
    fn of(values: &[&[u8]]) -> Option<Self> {
        let first = *values.first().filter(|first| first.len() <= MAX_PATTERN_BYTES)?;
        if values.len() < VALUES_TO_SHOW_ENDING || !first.last()?.is_ascii_digit() {
            return None;
        }
        // Without a last zero, the places may be alike by chance.
        let is_padded = values.iter().any(|value| value.ends_with(b"0"));
        if shape(first) == Shape::Number {
            let (places, mark) = fraction(first)?;
            // Three digits may be thousands.
            let is_fixed = places != 3 && values.iter().all(|value| fraction(value) == Some((places, mark)));
            return (is_fixed && is_padded).then_some(Self::Places(places, mark));
        }
        let has_part_of_second = first.contains(&b':') && fraction(first).is_some();
        // Codes that count up, such as `A10` and `A9`, are as long as they need to be.
        let is_fixed = if shape(first) == Shape::Moment {
            is_padded || !has_part_of_second
        } else {
            values.iter().any(|value| last_digits(value).len() > 1 && last_digits(value).starts_with(b"0"))
        };
        let are_alike = || values.iter().all(|value| pattern(value).eq(pattern(first)));
        (is_fixed && are_alike()).then(|| Self::Pattern(pattern(first).collect()))
    }

    /// Whether a value is only the start of one that is written so.
    fn is_more_than(&self, value: &[u8]) -> bool {
        match self {
            Self::Places(places, mark) => {
                let written = fraction(value).filter(|(_, own)| own == mark).map_or(0, |(places, _)| places);
                let digits = value.strip_suffix(&[*mark]).unwrap_or(value);
                // Zero is often written bare.
                written < *places && shape(digits) == Shape::Number && !last_digits(digits).is_empty() && value != b"0"
            }
            Self::Pattern(whole) => {
                let is_start = value.len() < whole.len() && pattern(value).zip(whole).all(|(own, due)| own == *due);
                is_start && value.iter().any(u8::is_ascii_digit) && value != b"0"
            }
        }
    }
}

fn last_digits(value: &[u8]) -> &[u8] {
    &value[value.iter().rposition(|byte| !byte.is_ascii_digit()).map_or(0, |other| other + 1)..]
}

/// How many digits end a value, and the point or comma before them.
fn fraction(value: &[u8]) -> Option<(usize, u8)> {
    let places = last_digits(value).len();
    let mark = *value[..value.len() - places].last()?;
    matches!(mark, b'.' | b',').then_some((places, mark))
}

/// A value with `9` for each digit, `A` for each capital and `a` for each other letter.
fn pattern(value: &[u8]) -> impl Iterator<Item = u8> {
    value.iter().map(|byte| match byte {
        b'0'..=b'9' => b'9',
        b'A'..=b'Z' => b'A',
        b'a'..=b'z' | 0x80.. => b'a',
        other => *other,
    })
}

/// One bit: for a number by its size and whether it has a fraction, and for text by the sorts of character in it.
fn form(value: &[u8]) -> u64 {
    if shape(value) == Shape::Number {
        let places = fraction(value).map_or(0, |(places, _)| places);
        let digits = (value.iter().filter(|byte| byte.is_ascii_digit()).count() - places) as u32;
        return 1 << (digits.min(MAGNITUDES - 2) + if places > 0 { MAGNITUDES } else { 0 });
    }
    let sorts = [b'9', b'a', b'@'].map(|sort| u8::from(pattern(value).any(|own| own == sort)));
    let index = sorts.into_iter().fold(0, |index, has| 2 * index + u32::from(has));
    1 << (2 * MAGNITUDES + index)
}

//! One value, as far as totals are concerned.

use driftline_core::DecimalMark;
use driftline_values::{Amount, amount};
use xxhash_rust::xxh3::xxh3_64;

use super::row::as_integer;
use super::words::has_total;

const MAX_UNIT_BYTES: usize = 12;
/// What a unit may have besides letters.
const UNIT_SIGNS: [char; 6] = ['°', '²', '³', '/', '.', ' '];

/// The decimal mark is not known yet, so a figure is read with a point and then with a comma. Likewise `1:30` is read
/// as hours and minutes, and then as minutes and seconds.
pub(super) type Amounts = [Option<Amount>; 2];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Cell {
    Empty,
    Number(Amounts),
    /// A number with a unit, or a length of time.
    Measure(Amounts),
    /// The hash of any other value.
    Other(u64),
}

impl Cell {
    pub(super) fn of(value: &[u8]) -> Self {
        let value = value.strip_suffix(b"%").unwrap_or(value).trim_ascii();
        if value.is_empty() {
            Self::Empty
        } else if let Some(amounts) = number(value) {
            Self::Number(amounts)
        } else if let Some(amounts) = with_unit(value).or_else(|| duration(value)) {
            Self::Measure(amounts)
        } else {
            Self::Other(xxh3_64(value))
        }
    }

    /// Those of a figure, which is a number or a measure.
    pub(super) fn amounts(&self) -> Option<Amounts> {
        match self {
            Self::Number(amounts) | Self::Measure(amounts) => Some(*amounts),
            Self::Empty | Self::Other(_) => None,
        }
    }

    pub(super) fn is_number(&self) -> bool {
        matches!(self, Self::Number(_))
    }

    pub(super) fn is_other(&self) -> bool {
        matches!(self, Self::Other(_))
    }
}

/// Each way to read each figure of a row: its column, the position in its [`Amounts`], and the amount.
pub(super) fn readings(cells: &[Cell]) -> impl Iterator<Item = (usize, usize, Amount)> {
    cells.iter().enumerate().flat_map(|(column, cell)| {
        let amounts = cell.amounts().into_iter().flatten().enumerate();
        amounts.filter_map(move |(mark, amount)| Some((column, mark, amount?)))
    })
}

fn number(value: &[u8]) -> Option<Amounts> {
    let with_point = amount(value, DecimalMark::Point);
    let has_mark = value.iter().any(|byte| matches!(byte, b'.' | b','));
    let with_comma = if has_mark { amount(value, DecimalMark::Comma) } else { with_point };
    with_point.or(with_comma).map(|_| [with_point, with_comma])
}

/// Such as `15 kg` or `CHF 15`.
fn with_unit(value: &[u8]) -> Option<Amounts> {
    match value {
        [b'A'..=b'Z', b'A'..=b'Z', b'A'..=b'Z', b' ', rest @ ..] => number(rest),
        [b'0'..=b'9' | b'-', ..] => {
            let text = std::str::from_utf8(value).ok()?;
            let digits = text.trim_end_matches(|sign: char| sign.is_alphabetic() || UNIT_SIGNS.contains(&sign));
            let unit = &value[digits.len()..];
            let is_short = (1..=MAX_UNIT_BYTES).contains(&unit.len());
            // `2031 Total` is a label.
            is_short.then(|| number(digits.as_bytes())).flatten().filter(|_| !has_total(unit))
        }
        _ => None,
    }
}

/// Such as `1:30` or `41:15:00`, in seconds.
fn duration(value: &[u8]) -> Option<Amounts> {
    let seconds = |count: f64| Some(Amount { value: count, places: 0 });
    let mut parts = value.split(|byte| *byte == b':');
    let mut count = f64::from(as_integer(parts.next()?)?);
    let mut colons = 0;
    for part in parts {
        let sixtieths = as_integer(part).filter(|sixtieths| *sixtieths < 60 && part.len() == 2)?;
        count = 60.0 * count + f64::from(sixtieths);
        colons += 1;
    }
    match colons {
        1 => Some([seconds(60.0 * count), seconds(count)]),
        2 => Some([seconds(count); 2]),
        _ => None,
    }
}

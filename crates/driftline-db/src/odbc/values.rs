//! From a driver's text to a column's type.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringArray};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use driftline_core::source::Reading;
use driftline_core::{Column, Result, Type, Warning};
use driftline_values::{Decoder, OwnedCells, Path, excerpt};

use crate::measure::{Digits, retyped};
use crate::special_value::count_special;
use crate::{Chunk, Original, Replacement};

/// What a special value of this type is, and what it becomes.
fn special(text: &str, ty: &Type) -> Option<(&'static str, Replacement)> {
    let is = |word: &str| text.eq_ignore_ascii_case(word);
    match ty {
        Type::Decimal(..) if is("nan") || is("-nan") || is("snan") => Some(("of NaN", Replacement::Null)),
        Type::Decimal(..) if is("infinity") || is("-infinity") => Some(("of infinity", Replacement::Null)),
        _ if !ty.has_date() => None,
        _ if is("infinity") => Some(("of infinity", Replacement::StandIn("9999-12-31"))),
        _ if is("-infinity") => Some(("of -infinity", Replacement::StandIn("0001-01-01"))),
        _ => text.starts_with("0000-00-00").then_some(("with a zero date", Replacement::Null)),
    }
}

/// The values that fit, and the rows of those that do not.
fn parse(
    texts: &StringArray,
    ty: &Type,
    mut note: impl FnMut(usize, &'static str, Replacement),
) -> Result<(ArrayRef, Vec<usize>)> {
    let ordinary = texts.iter().enumerate().map(|(row, text)| {
        let text = text.unwrap_or_default();
        special(text, ty).map_or(text, |(what, replacement)| {
            note(row, what, replacement);
            if let Replacement::StandIn(value) = replacement { value } else { "" }
        })
    });
    let cells: OwnedCells = ordinary.collect();
    let read_as = if *ty == Type::TimestampTz { Type::Timestamp } else { ty.clone() };
    let reading = Reading { declared: true, ..Reading::new("", read_as) };
    let values = Decoder::new(&reading, Path::Fast)?.decode(cells.cells(), &mut Vec::new())?;
    // The decoder takes an empty text and `N/A` for nulls.
    let lost = (0..texts.len())
        .filter(|row| values.is_null(*row) && texts.is_valid(*row) && special(texts.value(*row), ty).is_none());
    Ok((cast(&values, &ty.to_arrow())?, lost.collect()))
}

/// The fetched arrays in their columns' types.
pub(super) fn chunk(fetched: Vec<ArrayRef>, columns: &[Column]) -> Result<Chunk> {
    let mut chunk = Chunk::default();
    for (array, column) in fetched.into_iter().zip(columns) {
        let values = typed(array, &column.ty, &mut chunk)?;
        chunk.columns.push(values);
    }
    Ok(chunk)
}

/// The chunk's next column. A date that no calendar here has is null. Any other misfit leaves the array text, which makes
/// its row a reject.
fn typed(fetched: ArrayRef, ty: &Type, chunk: &mut Chunk) -> Result<ArrayRef> {
    if ty.is_textual() || *fetched.data_type() == DataType::Float64 {
        return Ok(cast(&fetched, &ty.to_arrow())?);
    }
    let texts: &StringArray = fetched.as_string();
    let column = chunk.columns.len();
    let mut note = |row: usize, what, replacement| {
        count_special(&mut chunk.special_values, column, what, replacement);
        chunk.originals.push(Original { column, row, text: texts.value(row).into() });
    };
    let (values, misfits) = parse(texts, ty, &mut note)?;
    if ty.has_date() {
        for row in &misfits {
            note(*row, "outside the calendar of years 1 to 9999", Replacement::Null);
        }
    }
    Ok(if misfits.is_empty() || ty.has_date() { values } else { Arc::clone(&fetched) })
}

/// What the values of a measured column have shown.
#[derive(Debug, Default)]
pub(super) struct ValueStats {
    has_values: bool,
    digits: Digits,
    first_misfit: Option<String>,
}

impl ValueStats {
    pub(super) fn observe(&mut self, texts: &StringArray, ty: &Type) -> Result<()> {
        self.has_values |= texts.null_count() < texts.len();
        if self.first_misfit.is_some() {
            return Ok(());
        }
        if !matches!(ty, Type::Decimal(..)) {
            let (_, misfits) = parse(texts, ty, |_, _, _| {})?;
            self.first_misfit = misfits.first().map(|row| excerpt(texts.value(*row).as_bytes(), 40));
            return Ok(());
        }
        for text in texts.iter().flatten().filter(|text| special(text, ty).is_none()) {
            let Some(Digits { whole, places }) = digits(text) else {
                self.first_misfit = Some(excerpt(text.as_bytes(), 40));
                break;
            };
            self.digits = Digits { whole: self.digits.whole.max(whole), places: self.digits.places.max(places) };
        }
        Ok(())
    }

    /// Gives the column its type, and says why if that is text.
    pub(super) fn settle(self, column: &mut Column) -> Option<Warning> {
        column.annotations.untyped = !self.has_values && matches!(column.ty, Type::Decimal(..));
        let why = match (self.first_misfit, &column.ty) {
            (Some(value), ty) => format!("`{value}` does not fit {ty}"),
            (None, Type::Decimal(..)) if self.digits.to_type() == Type::TEXT => {
                "its values need more than 38 digits".into()
            }
            (None, Type::Decimal(..)) => {
                column.ty = self.digits.to_type();
                return None;
            }
            (None, _) => return None,
        };
        column.ty = Type::TEXT;
        Some(retyped(format!("column `{}` is read as string, since {why}", column.name)))
    }
}

/// Those that a number needs, which may have an exponent.
fn digits(text: &str) -> Option<Digits> {
    let (number, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let unsigned = number.trim_start_matches(['-', '+']);
    let (whole, places) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let is_number =
        whole.len() + places.len() > 0 && whole.bytes().chain(places.bytes()).all(|byte| byte.is_ascii_digit());
    let exponent: i16 = exponent.parse().ok().filter(|_| is_number)?;
    let shifted = |count: usize, by: i16| u32::try_from(count as i64 + i64::from(by)).unwrap_or(0);
    Some(Digits {
        whole: shifted(whole.trim_start_matches('0').len(), exponent),
        places: shifted(places.len(), exponent.checked_neg()?),
    })
}

//! Checked casts. Arrow's own round decimals, cut timestamps short and wrap integers.

mod moments;
mod nested;
mod numbers;
#[cfg(test)]
mod tests;
mod text;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ArrowPrimitiveType, BooleanArray, PrimitiveArray, new_null_array};
use arrow::compute::{cast, nullif};
use arrow::datatypes::DataType;
use driftline_core::{Result, Type};

pub use self::text::json_texts;
use crate::Misfit;

/// `array` as `to.to_arrow()`. A value that would change is null, and its row is added to
/// `misfits`, once and in order.
pub fn convert(array: &ArrayRef, to: &Type, misfits: &mut Vec<Misfit>) -> Result<ArrayRef> {
    let target = to.to_arrow();
    if *array.data_type() == target && !limits_text(to) {
        return Ok(Arc::clone(array));
    }
    if array.logical_null_count() == array.len() {
        return Ok(new_null_array(&target, array.len()));
    }
    let mut found = Vec::new();
    let converted = convert_values(&unpack(array)?, to, &mut found)?;
    if found.is_empty() {
        return Ok(converted);
    }
    found.sort_by_key(|misfit| misfit.row);
    found.dedup_by_key(|misfit| misfit.row);
    let mut is_misfit = vec![false; array.len()];
    found.iter().for_each(|misfit| is_misfit[misfit.row] = true);
    misfits.append(&mut found);
    Ok(nullif(&converted, &BooleanArray::from(is_misfit))?)
}

/// Whether the type asks more of a value than its Arrow form does.
fn limits_text(ty: &Type) -> bool {
    match ty {
        Type::String(Some(_)) | Type::Json => true,
        Type::List(item) => limits_text(item),
        Type::Struct(fields) => fields.iter().any(|(_, ty)| limits_text(ty)),
        _ => false,
    }
}

/// The same values in the plainest layout of their kind.
fn unpack(array: &ArrayRef) -> Result<ArrayRef> {
    use DataType as D;
    let plainer = match array.data_type() {
        D::Dictionary(_, values) => values.as_ref().clone(),
        D::RunEndEncoded(_, values) => values.data_type().clone(),
        D::Float16 => D::Float32,
        D::LargeUtf8 | D::Utf8View => D::Utf8,
        D::LargeBinary | D::BinaryView | D::FixedSizeBinary(_) => D::Binary,
        D::LargeList(item) | D::ListView(item) | D::LargeListView(item) | D::FixedSizeList(item, _) => {
            D::List(Arc::new(item.as_ref().clone().with_nullable(true)))
        }
        D::Map(..) => return nested::map_as_list(array),
        _ => return Ok(Arc::clone(array)),
    };
    unpack(&cast(array, &plainer)?)
}

/// What stands in a misfit's place is arbitrary.
fn convert_values(array: &ArrayRef, to: &Type, misfits: &mut Vec<Misfit>) -> Result<ArrayRef> {
    let direct = match (array.data_type(), to) {
        (from, _) if *from == to.to_arrow() && !limits_text(to) => Some(Arc::clone(array)),
        (DataType::List(_), Type::List(item)) => Some(nested::list(array, item, misfits)?),
        (DataType::Struct(_), Type::Struct(fields)) => Some(nested::structure(array, fields, misfits)?),
        _ if to.is_textual() => Some(text::to_text(array, to, misfits)?),
        (from, _) if from.is_numeric() && to.is_number() => numbers::convert(array, to, misfits)?,
        _ => moments::convert(array, to, misfits)?,
    };
    direct.map_or_else(|| text::through_text(array, to, misfits), Ok)
}

/// Maps the values of `array`, given as `values`. One that `checked` declines is a misfit.
fn map_checked<From: ArrowPrimitiveType, To: ArrowPrimitiveType>(
    array: &ArrayRef,
    values: &PrimitiveArray<From>,
    to: &Type,
    misfits: &mut Vec<Misfit>,
    checked: impl Fn(From::Native) -> Option<To::Native>,
) -> ArrayRef {
    let mapped = values.values().iter().enumerate().map(|(row, value)| {
        checked(*value).unwrap_or_else(|| {
            if values.is_valid(row) {
                misfits.push(text::does_not_fit(array, row, to));
            }
            To::Native::default()
        })
    });
    Arc::new(PrimitiveArray::<To>::new(mapped.collect(), values.nulls().cloned()).with_data_type(to.to_arrow()))
}

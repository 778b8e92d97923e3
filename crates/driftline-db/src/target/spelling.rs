//! Values as text that says all of them.

use arrow::array::{ArrayRef, AsArray, StringArray};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use driftline_core::{Error, ErrorCode, Result, Type};

/// Dates and times are in ISO 8601, and lists and structs in JSON.
pub(super) fn spell(array: &ArrayRef) -> Result<StringArray> {
    let mut misfits = Vec::new();
    let texts = driftline_values::convert(array, &Type::TEXT, &mut misfits)?;
    match misfits.first() {
        Some(misfit) => Err(Error::new(ErrorCode::ValueDoesNotFit, &misfit.reason)),
        None => Ok(texts.as_string().clone()),
    }
}

/// As SQL spells them: booleans as 1 and 0, a space before the time, and `zone` after an instant, which is in UTC.
pub(super) fn spell_as_sql(array: &ArrayRef, zone: &str) -> Result<StringArray> {
    match array.data_type() {
        DataType::Boolean => spell(&cast(array, &DataType::Int16)?),
        // A server reads a double first, and rounds that.
        DataType::Float32 => spell(&cast(array, &DataType::Float64)?),
        DataType::Timestamp(..) => {
            Ok(spell(array)?.iter().map(|text| text.map(|text| text.replace('T', " ").replace('Z', zone))).collect())
        }
        _ => spell(array),
    }
}

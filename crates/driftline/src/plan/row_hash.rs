//! `_row_hash`: 128 bits over a row's names and non-null values.
//!
//! Hashes are stored, so this must never change. Each value is hashed in a form that widening keeps
//! (a number as its digits and exponent, a date as its midnight), seeded by its column's name. The
//! row's hash is that of their sum, which no order of columns changes.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int64Type};
use arrow::error::ArrowError;
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128, xxh3_128_with_seed};

/// A function of the columns with these names.
pub fn row_hash(names: Vec<String>) -> ScalarUDF {
    RowHash { names, signature: Signature::variadic_any(Volatility::Immutable) }.into()
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct RowHash {
    pub names: Vec<String>,
    signature: Signature,
}

impl ScalarUDFImpl for RowHash {
    fn name(&self) -> &str {
        "driftline_row_hash"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> datafusion::error::Result<DataType> {
        Ok(DataType::Utf8)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> datafusion::error::Result<ColumnarValue> {
        let columns =
            call.args.iter().map(|values| values.to_array(call.number_rows)).collect::<Result<Vec<_>, _>>()?;
        let columns = self.names.iter().map(String::as_str).zip(&columns);
        Ok(ColumnarValue::Array(Self::of_columns(call.number_rows, columns)?))
    }
}

impl RowHash {
    /// The hashes of rows that have these named columns.
    pub(crate) fn of_columns<'a>(
        rows: usize,
        columns: impl Iterator<Item = (&'a str, &'a ArrayRef)>,
    ) -> Result<ArrayRef, ArrowError> {
        let mut sums = vec![0; rows];
        for (name, values) in columns {
            add_column(&mut sums, name, values)?;
        }
        let hashes = sums.iter().map(|sum| format!("{:032x}", xxh3_128(&sum.to_le_bytes())));
        Ok(Arc::new(StringArray::from_iter_values(hashes)))
    }
}

fn add_column(sums: &mut [u128], name: &str, array: &ArrayRef) -> Result<(), ArrowError> {
    if array.null_count() == array.len() {
        return Ok(());
    }
    match array.data_type() {
        DataType::Boolean => {
            add(sums, name, "boolean", array.as_boolean().iter().map(|value| Some([u8::from(value?)])))
        }
        DataType::Utf8 => add(sums, name, "text", array.as_string::<i32>().iter()),
        DataType::Binary => add(sums, name, "text", array.as_binary::<i32>().iter()),
        DataType::Float32 => {
            add(sums, name, "number", array.as_primitive::<Float32Type>().iter().map(|value| value.map(float)))
        }
        DataType::Float64 => {
            add(sums, name, "number", array.as_primitive::<Float64Type>().iter().map(|value| value.map(float)))
        }
        DataType::Decimal128(_, scale) => {
            let values = array.as_primitive::<Decimal128Type>().iter();
            add(sums, name, "number", values.map(|value| Some(number(value?, -i32::from(*scale)))));
        }
        DataType::Date32 => {
            let midnight = |day: i32| (i64::from(day).wrapping_mul(86_400_000_000)).to_le_bytes();
            add(sums, name, "moment", array.as_primitive::<Date32Type>().iter().map(|day| day.map(midnight)));
        }
        DataType::Struct(fields) => {
            let mut inner = vec![0; array.len()];
            for (field, values) in fields.iter().zip(array.as_struct().columns()) {
                add_column(&mut inner, field.name(), values)?;
            }
            add(
                sums,
                name,
                "struct",
                inner.iter().enumerate().map(|(row, sum)| array.is_valid(row).then(|| sum.to_le_bytes())),
            );
        }
        DataType::List(_) => {
            let lists = array.as_list::<i32>();
            let mut items = vec![0; lists.values().len()];
            add_column(&mut items, "", lists.values())?;
            let joined = |range: &[i32]| {
                items[range[0] as usize..range[1] as usize]
                    .iter()
                    .flat_map(|item| item.to_le_bytes())
                    .collect::<Vec<u8>>()
            };
            add(
                sums,
                name,
                "list",
                lists.offsets().windows(2).enumerate().map(|(row, range)| array.is_valid(row).then(|| joined(range))),
            );
        }
        other => {
            let wide = cast(array, &DataType::Int64)?;
            let values = wide.as_primitive::<Int64Type>().iter();
            match other {
                DataType::Timestamp(..) => add(sums, name, "moment", values.map(|value| value.map(i64::to_le_bytes))),
                DataType::Time64(_) => add(sums, name, "time", values.map(|value| value.map(i64::to_le_bytes))),
                _ => add(sums, name, "number", values.map(|value| Some(number(value?.into(), 0)))),
            }
        }
    }
    Ok(())
}

fn add(sums: &mut [u128], name: &str, kind: &str, values: impl Iterator<Item = Option<impl AsRef<[u8]>>>) {
    let seed = xxh3_64(format!("{kind}:{name}").as_bytes());
    for (sum, value) in sums.iter_mut().zip(values) {
        *sum = sum.wrapping_add(value.map_or(0, |value| xxh3_128_with_seed(value.as_ref(), seed)));
    }
}

/// `digits × 10^exponent`, without trailing zeros.
fn number(mut digits: i128, mut exponent: i32) -> [u8; 20] {
    while digits != 0 && digits % 10 == 0 {
        digits /= 10;
        exponent += 1;
    }
    let mut bytes = [0; 20];
    bytes[..16].copy_from_slice(&digits.to_le_bytes());
    bytes[16..].copy_from_slice(&(if digits == 0 { 0 } else { exponent }).to_le_bytes());
    bytes
}

/// The number that a float prints as. NaN and the infinities get exponents that no number has.
fn float(value: impl std::fmt::LowerExp) -> [u8; 20] {
    let text = format!("{value:e}");
    let finite = text.split_once('e').and_then(|(digits, exponent)| {
        let places = digits.split_once('.').map_or(0, |(_, places)| places.len() as i32);
        Some(number(digits.replace('.', "").parse().ok()?, exponent.parse::<i32>().ok()? - places))
    });
    finite.unwrap_or_else(|| {
        number(if text.starts_with('-') { -1 } else { 1 }, if text == "NaN" { i32::MIN } else { i32::MAX })
    })
}

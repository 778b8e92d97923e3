//! SQL's values as JSON.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{DataType, Decimal128Type, Float32Type, Float64Type};

use super::parse::parse;
use super::tree::Json;
use crate::functions::{self, Call, Library};
use crate::value::Value;
use crate::value::cast::cast;
use crate::value::convert::float_of_decimal;
use crate::value::kernel::{Arguments, Kernel};
use crate::value::rows::Output;
use crate::value::to_text::text_of;
use crate::value::types::{MAP_VALUE, TEXT, is_tuple};
use crate::{Fault, Result};

/// A float holds any decimal of this many digits, which is then written without its last zeros.
const DIGITS_IN_A_FLOAT: u8 = 15;
/// The floats that are written without an exponent.
const PLAIN_FLOATS: std::ops::Range<f64> = 1e-6..1e21;

pub(super) fn define(library: &mut Library) {
    library.custom("to_json(value)", |call| match call.arguments {
        [json] if json.is_document() => functions::call("json", [json.clone()]).map(Some),
        [value] => Ok(Some(to_json(value))),
        _ => Ok(None),
    });
    library.alias("to_json", &["json_quote", "array_to_json", "row_to_json"]);
    library.custom("json_array(value, …)", |call| {
        Ok(Some(array_kernel().call(call.arguments.iter().map(to_json).collect::<Vec<_>>(), TEXT).into_json()))
    });
    library.custom("json_object(key, value, …)", object);
    library.in_sql("json_group_array(item)", "('[' || string_agg(coalesce(to_json(item), 'null'), ',') || ']')::json");
    library.in_sql(
        "json_group_object(label, item)",
        "('{' || string_agg(json_object(label, item)[2:-2], ',') || '}')::json",
    );
    for kernel in [value_kernel(), documents_kernel(), array_kernel(), object_kernel()] {
        library.share(kernel);
    }
}

pub(super) fn to_json(value: &Value) -> Value {
    if value.is_document() {
        return value.clone();
    }
    let kernel = match value.json_fields.as_slice() {
        _ if value.is_json => documents_kernel(),
        [] => value_kernel(),
        paths => kernel_with_documents_at(paths.to_vec()),
    };
    kernel.call([value.clone()], TEXT).into_json()
}

fn object(call: &Call) -> Result<Option<Value>> {
    if !call.arguments.len().is_multiple_of(2) {
        return Ok(None);
    }
    let mut arguments = Vec::new();
    for pair in call.arguments.chunks_exact(2) {
        arguments.extend([cast(pair[0].clone(), &TEXT)?, to_json(&pair[1])]);
    }
    Ok(Some(object_kernel().call(arguments, TEXT).into_json()))
}

fn each(arguments: &Arguments, text: impl Fn(usize) -> Result<Option<String>>) -> Result<ArrayRef> {
    String::to_array((0..arguments.rows).map(text).collect::<Result<_>>()?)
}

fn value_kernel() -> Kernel {
    let kernel = Kernel::new("to_json", |arguments| {
        each(arguments, |row| Ok(json_of(&arguments.values[0], row, &[])?.unless_null().map(Json::to_string)))
    });
    kernel.safe()
}

fn kernel_with_documents_at(paths: Vec<Vec<String>>) -> Kernel {
    Kernel::new(&format!("to_json with documents at {paths:?}"), move |arguments| {
        each(arguments, |row| Ok(json_of(&arguments.values[0], row, &paths)?.unless_null().map(Json::to_string)))
    })
}

fn documents_kernel() -> Kernel {
    Kernel::new("to_json of documents", |arguments| each(arguments, |row| joined_documents(&arguments.values[0], row)))
}

/// A list of documents, as one.
fn joined_documents(values: &ArrayRef, row: usize) -> Result<Option<String>> {
    if values.is_null(row) {
        return Ok(None);
    }
    let Some(lists) = values.as_list_opt::<i32>() else { return Ok(Some(document_in(values, row)?.to_string())) };
    let items = lists.value(row);
    let texts = (0..items.len()).map(|at| Ok(joined_documents(&items, at)?.unwrap_or_else(|| "null".into())));
    Ok(Some(format!("[{}]", texts.collect::<Result<Vec<_>>>()?.join(","))))
}

fn text_in(texts: &ArrayRef, row: usize) -> Option<&str> {
    let row = row.min(texts.len() - 1);
    texts.is_valid(row).then(|| texts.as_string::<i32>().value(row))
}

fn document_in(texts: &ArrayRef, row: usize) -> Result<Json<'_>> {
    text_in(texts, row).map_or(Ok(Json::Null), parse)
}

fn array_kernel() -> Kernel {
    Kernel::new("json_array", |arguments| {
        each(arguments, |row| {
            let items = arguments.values.iter().map(|texts| document_in(texts, row));
            Ok(Some(Json::Array(items.collect::<Result<_>>()?).to_string()))
        })
    })
}

fn object_kernel() -> Kernel {
    let null_key = || Fault::failed("a key in JSON cannot be null").with_hint("write coalesce(key, '')");
    Kernel::new("json_object", move |arguments| {
        each(arguments, |row| {
            let members = arguments.values.chunks_exact(2).map(|pair| {
                let key = text_in(&pair[0], row).ok_or_else(null_key)?;
                Ok((key.into(), document_in(&pair[1], row)?))
            });
            Ok(Some(Json::Object(members.collect::<Result<_>>()?).to_string()))
        })
    })
}

/// Text at one of the `documents` paths is JSON already.
fn json_of(values: &ArrayRef, row: usize, documents: &[Vec<String>]) -> Result<Json<'static>> {
    if values.is_null(row) || values.data_type().is_null() {
        return Ok(Json::Null);
    }
    let text = || Ok::<_, Fault>(text_of(values, row)?.unwrap_or_default().into());
    Ok(match values.data_type() {
        DataType::Boolean => Json::Boolean(values.as_boolean().value(row)),
        DataType::Float32 => float(values.as_primitive::<Float32Type>().value(row).into()),
        DataType::Float64 => float(values.as_primitive::<Float64Type>().value(row)),
        DataType::Decimal128(..=DIGITS_IN_A_FLOAT, places) => {
            float(float_of_decimal(values.as_primitive::<Decimal128Type>().value(row), places.unsigned_abs()))
        }
        // A number's text is written as it stands, which is what a document needs.
        DataType::Utf8 if documents.iter().any(Vec::is_empty) => {
            Json::Number(document_in(values, row)?.to_string().into())
        }
        ty if ty.is_numeric() => Json::Number(text()?),
        DataType::List(_) => {
            let items = values.as_list::<i32>().value(row);
            Json::Array((0..items.len()).map(|at| json_of(&items, at, documents)).collect::<Result<_>>()?)
        }
        DataType::Struct(fields) => {
            let columns = fields.iter().zip(values.as_struct().columns());
            let values =
                columns.map(|(field, values)| json_of(values, row, &Value::paths_within(documents, field.name())));
            let values = values.collect::<Result<Vec<_>>>()?;
            let keys = fields.iter().map(|field| field.name().clone().into());
            if is_tuple(fields) { Json::Array(values) } else { Json::Object(keys.zip(values).collect()) }
        }
        DataType::Map(..) => {
            let entries = values.as_map().value(row);
            let documents = Value::paths_within(documents, MAP_VALUE);
            let member = |at| {
                let key = text_of(entries.column(0), at)?.unwrap_or_default();
                Ok((key.into(), json_of(entries.column(1), at, &documents)?))
            };
            Json::Object((0..entries.len()).map(member).collect::<Result<_>>()?)
        }
        _ => Json::Text(text()?),
    })
}

fn float(number: f64) -> Json<'static> {
    let digits = match number {
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        _ if number != 0.0 && !PLAIN_FLOATS.contains(&number.abs()) => format!("{number:e}"),
        _ if number.fract() == 0.0 => format!("{number}.0"),
        _ => number.to_string(),
    };
    Json::Number(digits.into())
}

//! JSON as lists, structs and typed values. Its scalars are taken out as text, and then cast.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StructArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field};

use super::document;
use super::parse::parse;
use super::tree::Json;
use crate::functions::{Call, Library, nested};
use crate::syntax::ast::{Kind, TypeName};
use crate::syntax::parse_expression;
use crate::value::Value;
use crate::value::arrays::list_array;
use crate::value::cast::{cast, try_cast};
use crate::value::kernel::Kernel;
use crate::value::rows::Output;
use crate::value::types::{TEXT, innermost, is_number, list_of, replace_scalars, struct_of};
use crate::{Fault, Result};

const EXAMPLE: &str = r#"write '{"id": "BIGINT", "tags": ["VARCHAR"]}'"#;

#[derive(Debug)]
enum Shape {
    Json,
    Scalar(DataType),
    List(Box<Shape>),
    Struct(Vec<(String, Shape)>),
}

pub(super) fn define(library: &mut Library) {
    library.custom("from_json(json, structure)", |call| from_json(call, false));
    library.alias("from_json", &["json_transform"]);
    library.custom("from_json_strict(json, structure)", |call| from_json(call, true));
    library.alias("from_json_strict", &["json_transform_strict"]);
}

/// For `CAST`, which is strict, and `TRY_CAST`.
pub(crate) fn cast_json(json: Value, to: &TypeName, is_strict: bool) -> Result<Value> {
    let json = if *innermost(&json.ty) == TEXT { json.into_json() } else { json };
    convert(document(&json)?, Shape::of_type(&to.ty, to.is_json), is_strict)
}

fn from_json(call: &Call, is_strict: bool) -> Result<Option<Value>> {
    let [json, structure] = call.arguments else { return Ok(None) };
    let not_constant = || Fault::invalid("the structure must be a constant").with_hint(EXAMPLE);
    let shape = Shape::of_structure(&parse(structure.constant_text().ok_or_else(not_constant)?)?)?;
    convert(document(json)?, shape, is_strict).map(Some)
}

fn convert(json: Value, shape: Shape, is_strict: bool) -> Result<Value> {
    let ty = shape.ty();
    let is_json = shape.is_json();
    let name = format!("from_json{} {shape:?}", if is_strict { "_strict" } else { "" });
    let kernel = Kernel::new(&name, move |arguments| {
        let texts = arguments.values[0].as_string::<i32>();
        let documents = texts.iter().map(|text| text.map_or(Ok(Json::Null), parse)).collect::<Result<Vec<_>>>()?;
        shape.texts(&Vec::from_iter(documents.iter().map(Json::unless_null)), is_strict)
    });
    let texts = kernel.call([json], replace_scalars(&ty, &|_| TEXT));
    Ok(Value { is_json, ..if is_strict { cast(texts, &ty)? } else { try_cast(texts, &ty)? } })
}

impl Shape {
    fn of_type(ty: &DataType, is_json: bool) -> Self {
        match ty {
            DataType::List(item) => Self::List(Self::of_type(item.data_type(), is_json).into()),
            DataType::Struct(fields) => Self::Struct(
                fields.iter().map(|it| (it.name().clone(), Self::of_type(it.data_type(), false))).collect(),
            ),
            _ if is_json => Self::Json,
            scalar => Self::Scalar(scalar.clone()),
        }
    }

    fn of_structure(structure: &Json) -> Result<Self> {
        let no_type = || Fault::invalid(format!("`{structure}` is no type in a structure")).with_hint(EXAMPLE);
        match (structure, structure.items()) {
            (_, [item]) => Ok(Self::List(Self::of_structure(item)?.into())),
            (Json::Object(members), _) if !members.is_empty() => {
                // This refuses a repeated name.
                nested::record(members.iter().map(|(key, _)| (key.to_string(), Value::null())).collect())?;
                let fields = members.iter().map(|(key, value)| Ok((key.to_string(), Self::of_structure(value)?)));
                fields.collect::<Result<_>>().map(Self::Struct)
            }
            (Json::Text(name), _) if name.eq_ignore_ascii_case("null") => Ok(Self::Scalar(TEXT)),
            (Json::Text(name), _) => match &parse_expression(&format!("null::{name}")).map_err(|_| no_type())?.kind {
                Kind::Cast { ty, .. } => Ok(Self::of_type(&ty.ty, ty.is_json)),
                _ => Err(no_type()),
            },
            _ => Err(no_type()),
        }
    }

    fn is_json(&self) -> bool {
        if let Self::List(item) = self { item.is_json() } else { matches!(self, Self::Json) }
    }

    fn ty(&self) -> DataType {
        match self {
            Self::Json => TEXT,
            Self::Scalar(ty) => ty.clone(),
            Self::List(item) => list_of(item.ty()),
            Self::Struct(fields) => struct_of(fields.iter().map(|(name, shape)| (name.clone(), shape.ty()))),
        }
    }

    /// Values of this shape, with text for each scalar.
    fn texts(&self, values: &[Option<&Json>], is_strict: bool) -> Result<ArrayRef> {
        if is_strict {
            values.iter().flatten().try_for_each(|json| self.check(json))?;
        }
        let values = values.iter().copied();
        match self {
            Self::Json => String::to_array(values.map(|json| json.map(Json::to_string)).collect()),
            Self::Scalar(ty) => String::to_array(values.map(|json| scalar_text(json?, ty)).collect()),
            Self::List(item) => {
                let offsets = OffsetBuffer::from_lengths(values.clone().map(|it| it.map_or(0, |it| it.items().len())));
                let nulls = values.clone().map(|json| matches!(json, Some(Json::Array(_)))).collect();
                let items: Vec<_> = values.flatten().flat_map(Json::items).map(Json::unless_null).collect();
                list_array(offsets, item.texts(&items, is_strict)?, Some(nulls))
            }
            Self::Struct(fields) => {
                let mut columns = Vec::new();
                for (name, shape) in fields {
                    let members: Vec<_> = values.clone().map(|json| json?.get(name)?.unless_null()).collect();
                    columns.push(shape.texts(&members, is_strict)?);
                }
                let fields = fields.iter().zip(&columns);
                let fields = fields.map(|((name, _), it)| Field::new(name, it.data_type().clone(), true));
                let nulls = values.map(|json| json.is_some()).collect();
                Ok(Arc::new(StructArray::try_new(fields.collect(), columns, Some(nulls))?))
            }
        }
    }

    fn check(&self, json: &Json) -> Result<()> {
        let cause = match (self, json) {
            (Self::Struct(fields), Json::Object(_)) => match fields.iter().find(|(name, _)| json.get(name).is_none()) {
                Some((name, _)) => format!("an object in the JSON has no key `{name}`"),
                None => return Ok(()),
            },
            (Self::Json | Self::Scalar(_), _) | (Self::List(_), Json::Array(_)) => return Ok(()),
            (Self::List(_), _) => "a value in the JSON is no array, and cannot be a list".into(),
            (Self::Struct(_), _) => "a value in the JSON is no object, and cannot be a struct".into(),
        };
        Err(Fault::failed(cause).with_hint("from_json and try_cast give a null for it"))
    }
}

/// Text that a cast to this type reads as the value.
fn scalar_text(json: &Json, ty: &DataType) -> Option<String> {
    match json {
        Json::Boolean(truth) if is_number(ty) => Some(u8::from(*truth).to_string()),
        Json::Number(digits) if *ty == DataType::Boolean => Some((digits.parse::<f64>() != Ok(0.0)).to_string()),
        other => other.to_text(),
    }
}

//! Making lists and structs, and reaching into them.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int32Array, StructArray, new_empty_array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{interleave, take};
use arrow::datatypes::{DataType, Fields, Int64Type};
use driftline_contract::choices_hint;
use driftline_core::Opt;
use driftline_core::names::{field_name, loose};

use super::{Call, Library};
use crate::names::{is_same_key, is_same_name};
use crate::value::Value;
use crate::value::arrays::{field_of, list_array};
use crate::value::cast::{coerce, unify};
use crate::value::kernel::{Arguments, Kernel};
use crate::value::rows::check_length;
use crate::value::types::{BOOLEAN, INTEGER, TEXT, innermost, item_of, list_of, struct_of, tuple_field};
use crate::{Fault, Result};

pub(super) fn define(library: &mut Library) {
    library.section("");
    library.custom("field", subscript);
    library.custom("subscript", subscript);
    library.custom("is any true", is_any_true);
    library.section("Lists");
    library.custom("list_value(item, …)", |call| list(call.arguments.into()).map(Some));
    library.alias("list_value", &["list_pack", "make_array", "make_list", "array_value"]);
    library.custom("list_extract(list, position)", subscript);
    library.alias("list_extract", &["list_element", "array_extract", "array_element"]);
    library.section("Structs and maps");
    library.custom("struct_pack(name := value, …)", pack);
    library.custom("row(value, …)", pack);
    library.alias("struct_pack", &["struct"]);
    library.custom("struct_extract(struct, name)", subscript);
    library.alias("struct_extract", &["get_field"]);
}

pub(crate) fn list(items: Vec<Value>) -> Result<Value> {
    let items = unify(items)?;
    let ty = list_of(items.first().map_or(DataType::Null, |first| first.ty.clone()));
    let kernel = Kernel::new("list_value", |arguments| {
        let width = arguments.values.len();
        check_length(width * arguments.rows)?;
        let sources: Vec<&dyn Array> = arguments.values.iter().map(AsRef::as_ref).collect();
        let of_row = |row: usize| sources.iter().enumerate().map(move |(at, values)| (at, row.min(values.len() - 1)));
        let items = match width {
            0 => new_empty_array(&DataType::Null),
            _ => interleave(&sources, &(0..arguments.rows).flat_map(of_row).collect::<Vec<_>>())?,
        };
        list_array(OffsetBuffer::from_repeated_length(width, arguments.rows), items, None)
    });
    Ok(kernel.safe().call(items.clone(), ty).taken_from(&items))
}

fn pack(call: &Call) -> Result<Option<Value>> {
    let name = |position: usize| call.name_of(position).map_or_else(|| tuple_field(position), String::from);
    let fields = call.arguments.iter().enumerate().map(|(position, value)| (name(position), value.clone()));
    (!call.arguments.is_empty()).then(|| record(fields.collect())).transpose()
}

pub(crate) fn record(fields: Vec<(String, Value)>) -> Result<Value> {
    let mut names = std::collections::HashSet::new();
    if let Some((name, _)) = fields.iter().find(|(name, _)| !names.insert(name.to_lowercase())) {
        return Err(Fault::invalid(format!("a struct cannot have two fields `{name}`")).with_hint("rename one"));
    }
    let ty = struct_of(fields.iter().map(|(name, value)| (name.clone(), value.ty.clone())));
    let kernel = Kernel::new("struct_pack", |arguments| {
        let fields = if let DataType::Struct(fields) = arguments.result { fields.clone() } else { Fields::empty() };
        Ok(Arc::new(StructArray::try_new(fields, arguments.arrays()?, None)?))
    });
    let doubt = fields.iter().find_map(|(_, value)| value.doubt.clone());
    let json_fields = fields.iter().flat_map(|(name, value)| json_paths(name, value)).collect();
    let values: Vec<Value> = fields.into_iter().map(|(_, value)| value).collect();
    Ok(Value { doubt, json_fields, ..kernel.safe().call(values, ty) })
}

fn subscript(call: &Call) -> Result<Option<Value>> {
    let [holder, key] = call.arguments else { return Ok(None) };
    let is_position = key.ty.is_integer() || key.ty.is_null() || matches!(key.ty, DataType::Decimal128(_, 0));
    Ok(Some(match (&holder.ty, key.constant_text(), key.constant_integer()) {
        (DataType::Null, ..) => Value::null(),
        _ if holder.is_document() => super::call("json_extract", [holder.clone(), key.clone()])?,
        (DataType::Struct(fields), Some(name), _) => field(holder, position_of_field(fields, name)?),
        (DataType::Struct(fields), _, Some(number)) if (1..=fields.len() as i64).contains(&number) => {
            field(holder, number as usize - 1)
        }
        (DataType::Map(..), ..) => super::call("map_extract_value", [holder.clone(), key.clone()])?,
        (DataType::List(item), ..) if is_position => {
            let arguments = [holder.clone(), coerce(key.clone(), &INTEGER)?];
            let item = Kernel::new("list_extract", item_at).safe().call(arguments, item.data_type().clone());
            Value {
                doubt: holder.doubt.clone(),
                is_json: holder.is_json,
                json_fields: holder.json_fields.clone(),
                ..item
            }
        }
        (DataType::Utf8, ..) if is_position => super::call("array_slice", [holder.clone(), key.clone(), key.clone()])?,
        (_, Some(name), _) => {
            let fault = Fault::invalid(format!("{} has no field `{name}`", holder.type_name()));
            return Err(match &holder.ty {
                DataType::List(_) => fault.with_hint("take an item first, as in lines[1].sku, or unnest the list"),
                ty if *ty == TEXT => fault.with_hint(format!("if it holds JSON, write text ->> '{name}'")),
                _ => fault,
            });
        }
        _ => return Ok(None),
    }))
}

/// A field answers to its spelling in the file too.
fn position_of_field(fields: &Fields, wanted: &str) -> Result<usize> {
    let names: Vec<&str> = fields.iter().map(|field| field.name().as_str()).collect();
    if let Some(exact) = names.iter().position(|name| *name == wanted) {
        return Ok(exact);
    }
    let is_alike = |name: &str, wanted: &str| loose(&field_name(name)) == loose(&field_name(wanted));
    let tests: [fn(&str, &str) -> bool; 3] = [is_same_name, is_same_key, is_alike];
    for test in tests {
        let mut found = (0..names.len()).filter(|position| test(names[*position], wanted));
        if let (Some(position), None) = (found.next(), found.next()) {
            refuse_if_shared(wanted, names[position], &names)?;
            return Ok(position);
        }
    }
    Err(Fault::no_column(wanted, format!("the struct has no field `{wanted}`")).with_hint(choices_hint(wanted, &names)))
}

/// Keys such as `p` and `P` get one name, and the later ones a number after it.
fn refuse_if_shared(key: &str, name: &str, names: &[&str]) -> Result<()> {
    let second = format!("{name}_2");
    if !names.contains(&second.as_str()) {
        return Ok(());
    }
    Err(Fault::no_column(key, format!("more than one field may be the key `{key}`")).with_hint(format!(
        "write {name} or {second}; {} keeps each key as it is written",
        Opt::Names.with("original")
    )))
}

/// The type whose fields are a JSON document's keys, if it is made of one.
pub(crate) fn keyed_type(document: &Value) -> Option<&DataType> {
    if document.ty.is_nested() { Some(&document.ty) } else { document.json_of.as_ref() }
}

/// A JSON path with each key of a file spelled as its field is. `None` if that changes nothing.
pub(crate) fn respelled(path: &Value, document: &Value) -> Result<Option<Value>> {
    let (Some(written), Some(keyed)) = (path.constant_text(), keyed_type(document)) else { return Ok(None) };
    let mut names = Vec::new();
    let mut waiting = vec![keyed];
    while let Some(ty) = waiting.pop() {
        waiting.extend(item_of(ty));
        if let DataType::Struct(fields) = ty {
            names.extend(fields.iter().map(|field| field.name().as_str()));
            waiting.extend(fields.iter().map(|field| field.data_type()));
        }
    }
    let is_steps = written.starts_with(['$', '/']);
    let is_mark = |letter: char| is_steps && "$./[]\"".contains(letter);
    let mut text = String::new();
    for piece in written.split_inclusive(is_mark) {
        let key = piece.trim_end_matches(is_mark);
        let name = field_name(key);
        let is_field = key.contains(char::is_alphabetic) && !names.contains(&key) && names.contains(&name.as_str());
        if is_field {
            refuse_if_shared(key, &name, &names)?;
        }
        text += if is_field { &name } else { key };
        text += &piece[key.len()..];
    }
    Ok((text != written).then(|| Value::literal(text.as_str())))
}

/// Each field of a struct, with its name.
pub(crate) fn fields_of(holder: &Value) -> Option<Vec<(String, Value)>> {
    let DataType::Struct(fields) = &holder.ty else { return None };
    Some(fields.iter().enumerate().map(|(position, it)| (it.name().clone(), field(holder, position))).collect())
}

fn field(holder: &Value, position: usize) -> Value {
    let DataType::Struct(fields) = &holder.ty else { return Value::null() };
    let name = fields[position].name();
    let kernel = Kernel::new(&format!("field {position}"), move |it| field_of(it.values[0].as_struct(), position));
    // Of a struct in doubt, only some fields are.
    let is_in_doubt = |column: &&Arc<driftline_core::Column>| {
        column.annotations.doubt.as_ref().is_some_and(|doubt| doubt.fields.is_empty() || doubt.fields.contains(name))
    };
    let ty = fields[position].data_type().clone();
    let doubt = holder.doubt.as_ref().filter(is_in_doubt).filter(|_| ty == TEXT || ty.is_nested()).cloned();
    with_json_of(holder, name, Value { doubt, ..kernel.safe().call([holder.clone()], ty) })
}

/// Positions count from 1, or back from -1.
fn item_at(arguments: &Arguments) -> Result<ArrayRef> {
    let lists = arguments.values[0].as_list::<i32>();
    let positions = arguments.array(1)?;
    let index = |(row, position): (usize, Option<i64>)| {
        let row = Some(row.min(lists.len() - 1)).filter(|row| lists.is_valid(*row))?;
        let length = i64::from(lists.value_length(row));
        let offset = if position? < 0 { length + position? } else { position? - 1 };
        (0..length).contains(&offset).then(|| lists.offsets()[row] + offset as i32)
    };
    let indices: Int32Array = positions.as_primitive::<Int64Type>().iter().enumerate().map(index).collect();
    Ok(take(lists.values(), &indices, None)?)
}

/// `OR` over a list.
fn is_any_true(call: &Call) -> Result<Option<Value>> {
    let [tests] = call.arguments else { return Ok(None) };
    let kernel = Kernel::new("is_any_true", |arguments| {
        let any = |tests: ArrayRef| {
            let is_found = tests.as_boolean().true_count() > 0;
            (is_found || tests.null_count() == 0).then_some(is_found)
        };
        Ok(Arc::new(arguments.values[0].as_list::<i32>().iter().map(|it| any(it?)).collect::<BooleanArray>()))
    });
    let is_list = item_of(&tests.ty).is_some() || tests.ty.is_null();
    is_list.then(|| Ok(kernel.safe().call([coerce(tests.clone(), &list_of(BOOLEAN))?], BOOLEAN))).transpose()
}

/// The paths to the JSON in a struct or a map that holds this value under `name`.
pub(crate) fn json_paths(name: &str, value: &Value) -> Vec<Vec<String>> {
    let mut paths = value.json_fields.clone();
    if value.is_json {
        paths.push(Vec::new());
    }
    for path in &mut paths {
        path.insert(0, name.into());
    }
    paths
}

/// The reverse of [`json_paths`]: `part` is what `holder` has under `name`.
pub(crate) fn with_json_of(holder: &Value, name: &str, part: Value) -> Value {
    let mut json_fields = Value::paths_within(&holder.json_fields, name);
    let is_json = json_fields.iter().any(Vec::is_empty) && *innermost(&part.ty) == TEXT;
    json_fields.retain(|path| !path.is_empty());
    Value { is_json, json_fields, ..part }
}

//! Structs that are made of the fields of others.

use arrow::datatypes::DataType;

use crate::Result;
use crate::functions::nested::{fields_of, list, record};
use crate::functions::{Call, Library};
use crate::names::is_same_key;
use crate::value::Value;
use crate::value::conditions::{is_present, only_if};
use crate::value::types::{is_tuple, tuple_field};

type Fields = Vec<(String, Value)>;

pub(super) fn define(library: &mut Library) {
    library.custom("struct_insert(struct, name := value, …)", |call| {
        with_new_fields(call).map(|(old, new)| record([old, new].concat())).transpose()
    });
    library.custom("struct_update(struct, name := value, …)", update);
    library.custom("struct_concat(struct, …)", concatenate);
    library.custom("struct_keys(struct)", |call| {
        of_fields(call, |fields| list(fields.iter().map(|(name, _)| Value::literal(name.as_str())).collect()))
    });
    library.custom("struct_values(struct)", |call| of_fields(call, tuple));
    library.alias("struct_extract", &["struct_extract_at"]);
}

/// The fields of the first argument, and the other arguments with their names.
fn with_new_fields(call: &Call) -> Option<(Fields, Fields)> {
    let named = |(position, value): (usize, &Value)| Some((call.name_of(position)?.to_owned(), value.clone()));
    let new = call.arguments.iter().enumerate().skip(1).map(named).collect::<Option<_>>()?;
    Some((fields_of(call.arguments.first()?)?, new))
}

fn update(call: &Call) -> Result<Option<Value>> {
    let Some((mut fields, new)) = with_new_fields(call) else { return Ok(None) };
    for field in new {
        match fields.iter_mut().find(|(name, _)| is_same_key(name, &field.0)) {
            Some(old) => *old = field,
            None => fields.push(field),
        }
    }
    record(fields).map(Some)
}

fn concatenate(call: &Call) -> Result<Option<Value>> {
    let fields = call.arguments.iter().map(fields_of).collect::<Option<Vec<_>>>();
    let Some(fields) = fields.filter(|fields| !fields.is_empty()) else { return Ok(None) };
    let are_tuples = call.arguments.iter().all(|it| matches!(&it.ty, DataType::Struct(fields) if is_tuple(fields)));
    if are_tuples { tuple(fields.concat()) } else { record(fields.concat()) }.map(Some)
}

fn tuple(fields: Fields) -> Result<Value> {
    record(fields.into_iter().enumerate().map(|(position, (_, value))| (tuple_field(position), value)).collect())
}

/// Null where the struct is.
fn of_fields(call: &Call, make: fn(Fields) -> Result<Value>) -> Result<Option<Value>> {
    let [holder] = call.arguments else { return Ok(None) };
    fields_of(holder).map(|fields| only_if(is_present(holder.clone()), make(fields)?)).transpose()
}

//! Maps. Most of their functions are those of the list of their keys and the list of their values.

use std::collections::hash_map::{Entry, HashMap};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, MapArray, StructArray};
use arrow::datatypes::{DataType, Field, FieldRef, Fields};
use arrow::row::Rows;

use super::rows::{Lists, as_list, item_type, keys, picked};
use super::shaping::two_lists;
use crate::functions::{self, Call, Library, nested};
use crate::value::Value;
use crate::value::arrays::{field_of, list_array};
use crate::value::cast::in_own_type;
use crate::value::conditions::{any, is_present, only_if};
use crate::value::kernel::{Arguments, Kernel};
use crate::value::to_text::text_of;
use crate::value::types::{MAP_VALUE, item_of, list_of};
use crate::{Fault, Result};

const KEYS: usize = 0;
const VALUES: usize = 1;

pub(super) fn define(library: &mut Library) {
    library.custom("map(keys, values)", |call| match two_lists(call) {
        [Some(keys), Some(values)] => Ok(Some(map(keys, values, Repeats::AreRefused))),
        _ => Ok(None),
    });
    library.in_sql("map()", "map([], [])");
    library.custom("make_map(key, value, …)", of_pairs);
    library.custom("map_from_entries(entries)", of_entries);
    library.custom("map_concat(map, …)", concatenate);
    library.custom("map_keys(map)", |call| Ok(only(call).and_then(|map| side_of(map, KEYS))));
    library.custom("map_values(map)", |call| Ok(only(call).and_then(|map| side_of(map, VALUES))));
    library.in_sql(
        "map_entries(map)",
        "case when map is not null then \
         list_transform(list_zip(map_keys(map), map_values(map)), lambda entry: {key: entry[1], value: entry[2]}) end",
    );
    library.custom("map_extract_value(map, key)", |call| {
        let Some(position) = in_keys(call, "list_position")? else { return Ok(None) };
        let values = call.arguments.first().and_then(|map| side_of(map, VALUES));
        values.map(|values| functions::call("list_extract", [values, position])).transpose()
    });
    library.in_sql(
        "map_extract(map, key)",
        "case when map_contains(map, key) then [map_extract_value(map, key)] when map is not null then [] end",
    );
    library.alias("map_extract", &["element_at"]);
    library.custom("map_contains(map, key)", |call| in_keys(call, "list_contains"));
    library.custom("contains(map, key)", |call| match call.arguments.first() {
        Some(Value { ty: DataType::Map(..), .. }) => in_keys(call, "list_contains"),
        _ => Ok(None),
    });
    library.in_sql("map_contains_value(map, value)", "list_contains(map_values(map), value)");
    library.in_sql("map_contains_entry(map, key, value)", "list_contains(map_entries(map), (key, value))");
    library.custom("cardinality(map)", |call| {
        let items = only(call).and_then(|holder| side_of(holder, KEYS).or_else(|| as_list(holder)));
        items.map(|items| functions::call("array_length", [items])).transpose()
    });
}

fn only<'a>(call: &Call<'a>) -> Option<&'a Value> {
    if let [only] = call.arguments { Some(only) } else { None }
}

fn fields_of_entries(entries: &DataType) -> Option<&Fields> {
    if let DataType::Struct(fields) = entries { Some(fields).filter(|fields| fields.len() == 2) } else { None }
}

/// The list of the keys or of the values.
fn side_of(map: &Value, side: usize) -> Option<Value> {
    let DataType::Map(entries, _) = &map.ty else { return as_list(map).filter(|_| map.ty.is_null()) };
    let ty = list_of(fields_of_entries(entries.data_type())?[side].data_type().clone());
    let kernel = Kernel::new(&format!("map side {side}"), move |arguments| {
        let maps = arguments.values[0].as_map();
        list_array(maps.offsets().clone(), Arc::clone(maps.entries().column(side)), maps.nulls().cloned())
    });
    let list = in_own_type(Value { doubt: map.doubt.clone(), ..kernel.safe().call([map.clone()], ty) });
    Some(if side == VALUES { nested::with_json_of(map, MAP_VALUE, list) } else { list })
}

/// Calls a function of a list and an item with the map's keys and the key.
fn in_keys(call: &Call, name: &str) -> Result<Option<Value>> {
    let [map, key] = call.arguments else { return Ok(None) };
    side_of(map, KEYS).map(|keys| functions::call(name, [keys, key.clone()])).transpose()
}

fn of_pairs(call: &Call) -> Result<Option<Value>> {
    let side = |side: usize| nested::list(call.arguments.iter().skip(side).step_by(2).cloned().collect());
    let make = || Ok(map(side(KEYS)?, side(VALUES)?, Repeats::AreRefused));
    call.arguments.len().is_multiple_of(2).then(make).transpose()
}

fn of_entries(call: &Call) -> Result<Option<Value>> {
    let Some(entries) = only(call).and_then(as_list) else { return Ok(None) };
    if item_type(&entries).is_null() {
        return Ok(Some(map(entries.clone(), entries, Repeats::AreRefused)));
    }
    let Some(fields) = item_of(&entries.ty).and_then(fields_of_entries) else { return Ok(None) };
    let [keys, values] = [KEYS, VALUES].map(|side| {
        let kernel = Kernel::new(&format!("entry side {side}"), move |arguments| {
            let lists = arguments.values[0].as_list::<i32>();
            list_array(lists.offsets().clone(), field_of(lists.values().as_struct(), side)?, lists.nulls().cloned())
        });
        let list = kernel.safe().call([entries.clone()], list_of(fields[side].data_type().clone()));
        nested::with_json_of(&entries, fields[side].name(), list)
    });
    Ok(Some(map(keys, values, Repeats::AreRefused)))
}

/// Null only if they all are.
fn concatenate(call: &Call) -> Result<Option<Value>> {
    let sides = |side: usize| call.arguments.iter().map(|map| side_of(map, side)).collect::<Option<Vec<_>>>();
    let Some((keys, values)) = sides(KEYS).zip(sides(VALUES)).filter(|_| !call.arguments.is_empty()) else {
        return Ok(None);
    };
    let has_any = any(call.arguments.iter().cloned().map(is_present).collect());
    let keys = only_if(has_any, functions::call("list_concat", keys)?)?;
    Ok(Some(map(keys, functions::call("list_concat", values)?, Repeats::TakeTheLastValue)))
}

/// What becomes of a key that is given twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Repeats {
    AreRefused,
    TakeTheLastValue,
}

fn map(keys: Value, values: Value, repeats: Repeats) -> Value {
    let fields = vec![Field::new("key", item_type(&keys), false), Field::new(MAP_VALUE, item_type(&values), true)];
    let fields = Fields::from(fields);
    let entries = Arc::new(Field::new_struct("entries", fields.clone(), false));
    let ty = DataType::Map(Arc::clone(&entries), false);
    let name = if repeats == Repeats::AreRefused { "map" } else { "map_concat" };
    let kernel = Kernel::new(name, move |arguments| make(arguments, &entries, &fields, repeats));
    Value { json_fields: nested::json_paths(MAP_VALUE, &values), ..kernel.call([keys, values], ty) }
}

fn make(arguments: &Arguments, entries: &FieldRef, fields: &Fields, repeats: Repeats) -> Result<ArrayRef> {
    let sides = [Lists::of(&arguments.values[KEYS])?, Lists::of(&arguments.values[VALUES])?];
    let comparable = keys(&sides[KEYS].items)?;
    let pairs_of = |row: usize| {
        let spans = sides[KEYS].span(row).zip(sides[VALUES].span(row));
        spans.map(|spans| paired(&sides[KEYS], &comparable, spans, repeats)).transpose()
    };
    let pairs = (0..arguments.rows).map(pairs_of).collect::<Result<Vec<_>>>()?;
    let side = |side: usize| {
        let of_row = |row: usize| pairs[row].as_ref().map(|pairs| pairs.iter().map(move |pair| Some(pair[side])));
        picked(&sides[side].items, arguments.rows, |row| Ok(of_row(row)))
    };
    let (_, offsets, keys, nulls) = side(KEYS)?.as_list::<i32>().clone().into_parts();
    let values = Arc::clone(side(VALUES)?.as_list::<i32>().values());
    let pairs = StructArray::try_new(fields.clone(), vec![keys, values], None)?;
    Ok(Arc::new(MapArray::try_new(Arc::clone(entries), offsets, pairs, nulls, false)?))
}

/// Where each key of one map is, and where its value is.
fn paired(
    keys: &Lists,
    comparable: &Rows,
    spans: (Range<usize>, Range<usize>),
    repeats: Repeats,
) -> Result<Vec<[usize; 2]>> {
    if spans.0.len() != spans.1.len() {
        return Err(Fault::failed(format!("a map cannot have {} keys and {} values", spans.0.len(), spans.1.len()))
            .with_hint("give two lists of one length"));
    }
    let mut pairs: Vec<[usize; 2]> = Vec::new();
    let mut places = HashMap::new();
    for (key, value) in spans.0.zip(spans.1) {
        if !keys.has_value(key) {
            return Err(Fault::failed("a key of a map cannot be null").with_hint("leave it out, or use coalesce"));
        }
        match places.entry(comparable.row(key)) {
            Entry::Vacant(place) => {
                place.insert(pairs.len());
                pairs.push([key, value]);
            }
            Entry::Occupied(place) if repeats == Repeats::TakeTheLastValue => pairs[*place.get()][VALUES] = value,
            Entry::Occupied(_) => {
                let key = text_of(&keys.items, key)?.unwrap_or_default();
                return Err(Fault::failed(format!("a map cannot have the key `{key}` twice"))
                    .with_hint("group by the key first"));
            }
        }
    }
    Ok(pairs)
}

//! A standard contract as its author spelled it. YAML alone would read the names `n` and `007` as false and 7, and
//! round a long bound.

use std::fmt;

use driftline_core::Result;
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use crate::contract::invalid;

/// The keys below which more of these keys are found.
const NESTING: [&str; 4] = ["schema", "properties", "items", "logicalTypeOptions"];
const TEXTS: [&str; 10] = [
    "name",
    "physicalName",
    "version",
    "format",
    "pattern",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
];
const SWITCHES: [&str; 6] = ["required", "unique", "primaryKey", "partitioned", "timezone", "uniqueItems"];

pub(super) fn read(source: &str) -> Result<Value> {
    let options = serde_saphyr::options! { strict_booleans: true };
    let document: Spelled = serde_saphyr::from_str_with_options(source, options).map_err(|error| {
        let cause = invalid(format!("this is neither an ODCS contract nor XML: {}", error.without_snippet()));
        match error.location() {
            Some(place) => cause.at_line(place.line()),
            None => cause,
        }
    })?;
    Ok(document.0)
}

/// With each spelling of YAML 1.1 too.
pub(super) fn switch(word: &str) -> Option<bool> {
    match word.to_ascii_lowercase().as_str() {
        "true" | "yes" | "y" | "on" => Some(true),
        "false" | "no" | "n" | "off" => Some(false),
        _ => None,
    }
}

/// An object or a list of them, in which the values of [`TEXTS`] are text and those of [`SWITCHES`] are booleans.
struct Spelled(Value);

impl<'de> Deserialize<'de> for Spelled {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(SpelledVisitor).map(Self)
    }
}

struct SpelledVisitor;

impl<'de> Visitor<'de> for SpelledVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("keys with their values, or a list of such")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E: de::Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(Spelled(item)) = list.next_element()? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some(key) = map.next_key::<String>()? {
            let value = match key.as_str() {
                key if NESTING.contains(&key) => map.next_value::<Spelled>()?.0,
                key if TEXTS.contains(&key) => map.next_value::<Option<String>>()?.into(),
                key if SWITCHES.contains(&key) => as_switch(key, map.next_value()?).map_err(de::Error::custom)?,
                _ => map.next_value()?,
            };
            object.insert(key, value);
        }
        Ok(object.into())
    }
}

fn as_switch(key: &str, value: Value) -> Result<Value, String> {
    let on = match &value {
        // Among an object's options, `required` lists names.
        Value::Array(_) if key == "required" => return Ok(value),
        Value::Null | Value::Bool(_) => return Ok(value),
        other => other.as_str().and_then(switch),
    };
    on.map(Value::from).ok_or_else(|| format!("`{key}` is true or false, and not {value}"))
}
